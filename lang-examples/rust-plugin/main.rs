//! The whole `hill` command, with one more plugin.
//!
//!     cargo run --example rust-plugin -- run lang-examples/rust-plugin/main.hill

use std::cell::Cell;
use std::process::ExitCode;
use std::time::Duration;

use hill::Value;
use hill::plugins::{Args, Error, Feed, Pending, Plugin, Registry, Settings};

const SIGNATURES: &str = "
/// A pretend kettle.
plugin kettle(start: degC = 20degC) {
  needs gpio

  /// The water's temperature, ten times a second.
  stream temperature(): degC

  /// Switches the element.
  call heat(on: bool) repeatable timeout 1s
}";

struct Kettle {
    degrees: Cell<f64>,
    is_heating: Cell<bool>,
}

impl Kettle {
    fn open(settings: &Settings) -> Result<Self, Error> {
        let start = settings.value("start").as_float().ok_or(Error::new("`start` is unknown"))?;
        Ok(Self { degrees: Cell::new(start), is_heating: Cell::new(false) })
    }
}

impl Plugin for Kettle {
    fn call<'a>(&'a self, _heat: &'a str, args: Args) -> Pending<'a, Value> {
        Box::pin(async move {
            self.is_heating.set(args.bool(0)?);
            Ok(Value::Unknown)
        })
    }

    fn stream<'a>(&'a self, _temperature: &'a str, _: Args, feed: Feed) -> Pending<'a, ()> {
        Box::pin(async move {
            feed.up();
            loop {
                feed.value(&self.degrees.get().into());
                tokio::time::sleep(Duration::from_millis(100)).await;
                self.degrees.update(|now| now + if self.is_heating.get() { 5.0 } else { -1.0 });
            }
        })
    }
}

fn main() -> ExitCode {
    hill::cli::main(Registry::standard().with("kettle", SIGNATURES, Kettle::open))
}
