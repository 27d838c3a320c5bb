//! The engine inside a host's own loop, with no runtime, threads or plugins.
//!
//!     cargo run --example embedding --no-default-features

use std::error::Error;

use hill::{EffectKind, Engine, Setup, Value};

fn main() -> Result<(), Box<dyn Error>> {
    let program = hill::compile("main.hill", include_str!("main.hill"))?;
    let mut engine = Engine::new(program, Setup::default());
    let distance = engine.sense("distance").ok_or("there is no `distance`")?;
    let drive = engine.output("drive").ok_or("there is no `drive`")?;
    engine.step();

    // The host's world: a cart, ten metres from a wall.
    let (mut metres, mut speed) = (10.0, 0.0);
    for now in (0..=15_000).step_by(100) {
        metres -= speed / 10.0;
        engine.advance(now);
        engine.give(distance, metres);
        engine.step();
        for effect in engine.effects() {
            if let EffectKind::Write { output, value: Value::Float(value), .. } = effect.kind
                && output == drive
            {
                speed = value;
                println!(
                    "{:4.1} s  {metres:4.1} m from the wall: {speed} m/s",
                    now as f64 / 1000.0
                );
            }
        }
    }
    Ok(())
}
