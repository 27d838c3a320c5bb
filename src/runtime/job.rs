//! One call of a plugin, which may fail, hang or panic without harm to anything else.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use futures_util::FutureExt;
use tokio::sync::oneshot;

use super::clock::duration;
use super::turn::{Core, Handle};
use crate::plugins::{Args, Error, Plugin};
use crate::program::Millis;
use crate::value::{Text, Value};

/// A plugin's function with its arguments. It does not depend on the program, so it outlasts a
/// reload.
#[derive(Clone)]
pub struct Invocation {
    pub plugin: Rc<dyn Plugin>,
    pub function: Text,
    pub args: Vec<Value>,
}

impl PartialEq for Invocation {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.plugin, &other.plugin)
            && self.function == other.function
            && self.args == other.args
    }
}

impl Invocation {
    pub async fn call(self, timeout: Option<Millis>) -> Answer {
        let call = contain(async { self.plugin.call(&self.function, Args(self.args)).await });
        let Some(timeout) = timeout else { return call.await };
        tokio::time::timeout(duration(timeout), call).await.unwrap_or_else(|_| {
            Err(Error::new(format!("no answer in {} s", timeout as f64 / 1000.0)))
        })
    }
}

pub type Answer = Result<Value, Error>;

/// Dropping it cancels its job.
pub type Leash = oneshot::Sender<()>;

/// Is given the answer in a turn of its own, or `None` once a cancelled job has been dropped.
type Finish = Box<dyn FnOnce(&mut Core, Option<Answer>)>;

pub struct Job {
    /// An answer that is known already takes the same way back as any other.
    what: Result<Invocation, Answer>,
    timeout: Option<Millis>,
    cancelled: oneshot::Receiver<()>,
    finish: Finish,
}

impl Job {
    pub fn new(
        what: Result<Invocation, Answer>,
        timeout: Option<Millis>,
        finish: impl FnOnce(&mut Core, Option<Answer>) + 'static,
    ) -> (Self, Leash) {
        let (leash, cancelled) = oneshot::channel();
        (Self { what, timeout, cancelled, finish: Box::new(finish) }, leash)
    }

    /// It will not be sent after all.
    pub fn refuse(&mut self, why: Error) {
        self.what = Err(Err(why));
    }

    /// Enters the plugin now, and leaves the rest to a task.
    pub fn begin(self, handle: &Handle) {
        let Self { what, timeout, cancelled, finish } = self;
        let mut work = Box::pin(async move {
            match what {
                Err(answer) => Some(answer),
                Ok(invocation) => tokio::select! {
                    biased;
                    _ = cancelled => None,
                    answer = invocation.call(timeout) => Some(answer),
                },
            }
        });
        let early = work.as_mut().now_or_never();
        let handle = handle.clone();
        tokio::task::spawn_local(async move {
            let answer = match early {
                Some(answer) => answer,
                None => work.await,
            };
            handle.turn(|core| finish(core, answer));
        });
    }
}

/// Turns a plugin's panic into its failure.
pub async fn contain<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(panicked)
}

pub fn contain_now<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(panicked)
}

fn panicked<T>(panic: Box<dyn Any + Send>) -> Result<T, Error> {
    Err(Error::new(format!("the plugin panicked: {}", panic_message(&*panic))))
}

pub fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no reason given")
}
