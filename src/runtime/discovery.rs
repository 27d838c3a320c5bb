//! Lets Home Assistant's discovery see and override the running program.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use super::driver::{Driver, Handle};
use super::links::Links;
use crate::compile::Compiled;
use crate::engine::Input;
use crate::host::{Event, Host, RateLimitedErrors, Severity};
use crate::plugins::discovery::{Controller, Publishers};
use crate::program::eval::World;
use crate::program::{Live, Millis, OutputId};
use crate::redact::Redact;
use crate::value::{Value, with_unit};

pub struct Discovery {
    handle: Handle,
    publishers: Publishers,
}

impl Discovery {
    pub fn new(handle: Handle) -> Self {
        Self { handle, publishers: Publishers::default() }
    }

    #[inline]
    pub fn on_step(&self) {
        self.publishers.on_step();
    }

    /// Starts afresh, for the program that the host now runs.
    pub fn configure(&mut self, host: &Host, links: &Links) {
        let (handle, compiled) = (self.handle.clone(), host.engine().compiled().clone());
        let controller = Rc::new(Running { handle, compiled, errors: RefCell::default() });
        let declared = host.program_links().declared().iter();
        let open =
            declared.filter_map(|it| Some((&*it.plugin, links.settings(it), links.get(it)?)));
        self.publishers.restart(host.engine().program(), open, controller);
    }
}

/// One version of the program, for as long as it runs.
struct Running {
    handle: Handle,
    compiled: Arc<Compiled>,
    errors: RefCell<RateLimitedErrors>,
}

impl Running {
    /// Uses the driver, unless the program is stopping, or a reload has made our ids void.
    fn with<T>(&self, act: impl FnOnce(&mut Driver) -> T) -> Option<T> {
        self.handle.with(|driver| {
            let is_ours = Arc::ptr_eq(driver.host().engine().compiled(), &self.compiled);
            (is_ours && !driver.host().is_stopping()).then(|| act(driver))
        })?
    }
}

impl Controller for Running {
    fn is_running(&self) -> bool {
        self.with(|_| ()).is_some()
    }

    fn value(&self, live: Live) -> Option<Value> {
        self.with(|driver| driver.host().engine().live(live).hidden(driver.host().redactor()))
    }

    fn is_overridden(&self, output: OutputId) -> Option<bool> {
        self.with(|driver| driver.host().engine().is_overridden(output))
    }

    fn set_override(&self, output: OutputId, value: Option<Value>, length: Millis) {
        self.with(|driver| {
            let engine = driver.host().engine();
            let value = value.unwrap_or_else(|| engine.live(Live::Output(output)));
            let declared = &self.compiled.program.outputs[output];
            let (name, shown) = (&declared.item.name, with_unit(&value, &declared.ty));
            let note = format!("Home Assistant overrode `{name}` with {shown}");
            driver.change(Input::SetOverride(output, Some((value, length))), &note)
        });
    }

    fn end_override(&self, output: OutputId) {
        let note = format!(
            "Home Assistant let go of `{}`",
            self.compiled.program.outputs[output].item.name
        );
        self.with(|driver| driver.change(Input::SetOverride(output, None), &note));
    }

    fn report(&self, why: &str) {
        self.with(|driver| {
            driver.handle([]);
            if let Some(text) = self.errors.borrow_mut().report(driver.host().now(), why) {
                driver.handle([Event::Note(Severity::Fault, &format!("Home Assistant: {text}"))]);
            }
        });
    }
}
