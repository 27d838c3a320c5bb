//! Programs that span devices: simulated, bundled, and live over real brokers.

mod bundles;
mod live;
mod proxy;
mod simulated;
