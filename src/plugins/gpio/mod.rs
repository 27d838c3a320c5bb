//! Pins, through Linux's GPIO character device (Linux 5.10 and later).

mod pwm;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use gpiocdev::line::{Bias, EdgeDetection, EdgeKind, Value as Level};
use gpiocdev::request::Builder;
use gpiocdev::tokio::AsyncRequest;
use gpiocdev::{Chip, Request};
use tokio::sync::Mutex;

use super::listeners::Listeners;
use super::task::BlockingQueues;
use super::{Args, Error, Feed, Payload, Pending, Plugin, Update};
use crate::value::Value;

#[derive(Default)]
pub struct Gpio {
    /// The path of each chip, by the name that the program gave.
    chips: RefCell<HashMap<String, PathBuf>>,
    /// The pins in use. They are never given back, because the kernel may then reset them.
    pins: RefCell<HashMap<(PathBuf, u32), Rc<Pin>>>,
    blocking: BlockingQueues,
}

struct Pin {
    request: AsyncRequest,
    mode: Mode,
    /// The streams, each with the one level that it wants, or `None` for both.
    watchers: Listeners<(Feed, Option<bool>)>,
    /// Held by the watcher that reads edges for all.
    reading: Mutex<()>,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Output,
    Input(Option<Bias>),
    Watched(Option<Bias>, Duration),
}

impl Gpio {
    fn chip(&self, name: &str) -> PathBuf {
        if let Some(path) = self.chips.borrow().get(name) {
            return path.clone();
        }
        let path = if name.is_empty() { header() } else { Path::new("/dev").join(name) };
        if let Ok(found) = path.canonicalize() {
            self.chips.borrow_mut().insert(name.to_owned(), found.clone());
            return found;
        }
        path
    }

    /// Takes a pin, or finds it taken. A new output starts at `level`, with no glitch before.
    fn pin(&self, chip: &Path, number: u32, mode: Mode, level: Level) -> Result<Rc<Pin>, Error> {
        let (mut pins, key) = (self.pins.borrow_mut(), (chip.to_owned(), number));
        if let Some(pin) = pins.get(&key) {
            let is_watched = Rc::strong_count(pin) > 1;
            match (pin.mode, mode) {
                (old, new) if old == new => return Ok(pin.clone()),
                (Mode::Output | Mode::Watched(..), Mode::Input(_)) => return Ok(pin.clone()),
                (Mode::Output, _) => return Err(Error::new("it is in use as an output")),
                (_, Mode::Output) if is_watched => {
                    return Err(Error::new("it is in use as an input"));
                }
                _ if is_watched => return Err(Error::new("it has another `pull` or `debounce`")),
                _ => pins.remove(&key),
            };
        }
        let request = configure(Request::builder().on_chip(chip).with_line(number), mode, level)
            .with_consumer("hill")
            .request()
            .map_err(Error::new)?;
        let (watchers, reading) = Default::default();
        let pin = Rc::new(Pin { request: request.into(), mode, watchers, reading });
        pins.insert(key, pin.clone());
        Ok(pin)
    }

    /// Does `work` with a pin, and names it in any error.
    async fn with<T>(
        &self,
        (chip, number): (&str, u32),
        (mode, level): (Mode, Level),
        work: impl AsyncFnOnce(&Pin) -> Result<T, gpiocdev::Error>,
    ) -> Result<T, Error> {
        let chip = self.chip(chip);
        let failed = |why: Error| Error::new(format!("pin {number} of {}: {why}", chip.display()));
        let pin = self.pin(&chip, number, mode, level).map_err(failed)?;
        work(&pin).await.map_err(|why| {
            // The chip may have been unplugged, so the next use starts afresh.
            self.pins.borrow_mut().remove(&(chip.clone(), number));
            failed(Error::new(why))
        })
    }
}

impl Pin {
    fn level(&self) -> Result<Value, gpiocdev::Error> {
        Ok((self.request.as_ref().lone_value()? == Level::Active).into())
    }

    async fn watch(&self, feed: &Feed, wanted: Option<bool>) -> Result<(), gpiocdev::Error> {
        // Edges from while nobody watched are history.
        while self.watchers.snapshot().is_empty() && self.request.as_ref().has_edge_event()? {
            self.request.as_ref().read_edge_event()?;
        }
        let _registration = self.watchers.add((feed.clone(), wanted));
        feed.up();
        if wanted.is_none() {
            // As it is retained, the level at the start is a sense's reading but no event.
            feed.send(Update::Message { payload: Payload::Value(&self.level()?), retained: true });
        }
        let _turn = self.reading.lock().await;
        loop {
            let is_high = self.request.read_edge_event().await?.kind == EdgeKind::Rising;
            for watcher in self.watchers.snapshot().iter() {
                if watcher.1.is_none_or(|level| level == is_high) {
                    watcher.0.value(&is_high.into());
                }
            }
            tokio::task::coop::consume_budget().await;
        }
    }
}

impl Plugin for Gpio {
    fn call<'a>(&'a self, function: &'a str, args: Args) -> Pending<'a, Value> {
        Box::pin(async move {
            match function {
                "read" => {
                    let setup = (Mode::Input(pull(args.text(1)?)?), Level::Inactive);
                    self.with((args.text(2)?, args.int(0)?), setup, async |pin| pin.level()).await
                }
                "write" => {
                    let level = if args.bool(1)? { Level::Active } else { Level::Inactive };
                    let write = async |pin: &Pin| pin.request.as_ref().set_lone_value(level);
                    self.with((args.text(2)?, args.int(0)?), (Mode::Output, level), write).await?;
                    Ok(Value::Unknown)
                }
                "pwm" => {
                    let (channel, chip) = (args.int(0)?, args.text(3)?);
                    let wave = pwm::Wave::new(args.float(1)?, args.float(2)?)?;
                    let folder = Path::new("/sys/class/pwm").join(chip);
                    self.blocking.run(chip, move || wave.send(&folder, channel)).await?;
                    Ok(Value::Unknown)
                }
                _ => Err(Error::no_function(function)),
            }
        })
    }

    fn stream<'a>(&'a self, function: &'a str, args: Args, feed: Feed) -> Pending<'a, ()> {
        Box::pin(async move {
            if function != "edges" {
                return Err(Error::no_function(function));
            }
            let wanted = match args.text(1)? {
                "both" => None,
                "rising" => Some(true),
                "falling" => Some(false),
                _ => return Err(Error::new("`edge` must be both, rising or falling")),
            };
            let setup = (Mode::Watched(pull(args.text(3)?)?, args.duration(2)?), Level::Inactive);
            let watch = async |pin: &Pin| pin.watch(&feed, wanted).await;
            self.with((args.text(4)?, args.int(0)?), setup, watch).await
        })
    }
}

fn configure(line: &mut Builder, mode: Mode, level: Level) -> &mut Builder {
    match mode {
        Mode::Output => line.as_output(level),
        Mode::Input(bias) => line.as_input().with_bias(bias),
        Mode::Watched(bias, debounce) => line
            .as_input()
            .with_bias(bias)
            .with_edge_detection(EdgeDetection::BothEdges)
            .with_debounce_period(debounce),
    }
}

fn pull(name: &str) -> Result<Option<Bias>, Error> {
    match name {
        "" => Ok(None),
        "none" => Ok(Some(Bias::Disabled)),
        "up" => Ok(Some(Bias::PullUp)),
        "down" => Ok(Some(Bias::PullDown)),
        _ => Err(Error::new("`pull` must be up, down or none")),
    }
}

/// The chip behind a Raspberry Pi's header, whose number varies with the model and the kernel.
fn header() -> PathBuf {
    let is_header = |path: &PathBuf| {
        let chip = Chip::from_path(path).and_then(|chip| chip.info());
        chip.is_ok_and(|chip| chip.label.starts_with("pinctrl-"))
    };
    let chips = gpiocdev::chip::chips().unwrap_or_default();
    chips.into_iter().find(is_header).unwrap_or_else(|| "/dev/gpiochip0".into())
}
