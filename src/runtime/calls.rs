//! The plugin calls that runs make. The engine times them out.

use rustc_hash::FxHashMap;
use tokio::sync::oneshot;

use super::job::{Answer, Job, Leash};
use super::turn::Core;
use crate::engine::{CallId, Input, Request};
use crate::plugins::Error;
use crate::value::Value;

#[derive(Default)]
pub struct Calls {
    open: FxHashMap<CallId, Leash>,
}

impl Calls {
    /// For a call that is no [`Job`]. What it gives is ready once the call is cancelled.
    pub fn add(&mut self, call: CallId) -> oneshot::Receiver<()> {
        let (leash, cancelled) = oneshot::channel();
        self.open.insert(call, leash);
        cancelled
    }

    pub fn count(&self) -> usize {
        self.open.len()
    }

    pub fn cancel(&mut self, call: CallId) {
        self.open.remove(&call);
    }
}

impl Core {
    pub fn call(&mut self, call: CallId, request: &Request) {
        let program = self.engine.program();
        let function = &program.functions[request.target.function];
        let only_reads = function.repeatable && function.needs.as_deref() == Some("read");
        let needs_disk = !function.repeatable && !request.urgent;
        let what = match self.life.is_dry_run && !only_reads {
            true => Err(Ok(Value::Unknown)),
            false => {
                self.links.invocation(program, request.target, request.args.clone()).map_err(Err)
            }
        };
        let (mut job, leash) = Job::new(what, None, move |core, answer| core.answer(call, answer));
        self.calls.open.insert(call, leash);
        if !needs_disk {
            return self.jobs.push_back(job);
        }
        self.once_saved(move |core, saved| {
            if let Err(why) = saved {
                job.refuse(Error::new(format!("not sent, as a crash could repeat it: {why}")));
            }
            core.jobs.push_back(job);
        });
    }

    pub fn answer(&mut self, call: CallId, answer: Option<Answer>) {
        if let (Some(_), Some(answer)) = (self.calls.open.remove(&call), answer) {
            // The reason may be stored, so it loses its secrets on the way in.
            let answer = answer.map_err(|why| self.journal.hide(&why.to_string()).into());
            self.engine.feed(Input::Answer(call, answer));
        }
    }
}
