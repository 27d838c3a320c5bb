//! Programs that span devices: simulated, bundled, and live over real brokers.

mod simulated;
