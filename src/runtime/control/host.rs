//! What a person's commands act on: the live runtime, or a simulation.

use std::time::Duration;

use tokio::sync::oneshot;

use super::{Command, Reply, colony, commands};
use crate::engine::{Engine, Input, TaskId};
use crate::program::Part;
use crate::runtime::turn::{Core, Handle};

/// How far this process's copy of a shared store may be behind another's.
const STORE_LAG: Duration = Duration::from_secs(3);
const STOPPING: &str = "the program is stopping";

/// What was done, and whether it reached the disk.
pub type Changed = (String, Result<(), String>);

pub trait Host {
    /// Whether senses' sources are running, which leaves those senses to them.
    const HAS_SOURCES: bool;

    /// Looks at the program as it is at this instant.
    fn look<T>(&self, look: impl FnOnce(&Engine) -> Result<T, String>) -> Result<T, String>;

    /// Gives the engine the input that `decide` chooses, and puts its words in the trace.
    fn change(
        &self,
        decide: impl FnOnce(&Engine) -> Result<(Input, String), String>,
    ) -> impl Future<Output = Result<Changed, String>>;

    /// Waits a little for a task that another process may know of already.
    fn expect_task(&self, _task: TaskId) -> impl Future<Output = ()> {
        std::future::ready(())
    }

    /// Gives the engine a word on a task, and waits until that is kept. The inner error is a shared
    /// store's refusal.
    fn tell_of_task(
        &self,
        _task: TaskId,
        input: Input,
        done: String,
    ) -> impl Future<Output = Result<Result<Reply, String>, String>> {
        tell(self, input, done)
    }
}

async fn tell(
    host: &(impl Host + ?Sized),
    input: Input,
    done: String,
) -> Result<Result<Reply, String>, String> {
    host.change(|_| Ok((input, done))).await.map(commands::saved_or_not).map(Ok)
}

/// Carries out any of the commands that need nothing but an engine.
pub async fn obey(host: &impl Host, command: Command) -> Result<Reply, String> {
    match command {
        Command::Why { name } => host.look(|engine| engine.why(&name)).map(Reply::ok),
        Command::Set { name, value, duration } => commands::set(host, &name, value, duration).await,
        Command::Emit { name, value } => commands::emit(host, &name, value).await,
        Command::TaskDone { id, value } => colony::finish_task(host, TaskId(id), Ok(value)).await,
        Command::TaskFailed { id, why } => colony::finish_task(host, TaskId(id), Err(why)).await,
        Command::Pause => commands::set_paused(host, true).await,
        Command::Resume => commands::set_paused(host, false).await,
        _ => Err("only the control socket takes that command".into()),
    }
}

impl Host for Handle {
    const HAS_SOURCES: bool = true;

    fn look<T>(&self, look: impl FnOnce(&Engine) -> Result<T, String>) -> Result<T, String> {
        after_step(self, |core| look(&core.engine))
    }

    async fn change(
        &self,
        decide: impl FnOnce(&Engine) -> Result<(Input, String), String>,
    ) -> Result<Changed, String> {
        let changed = change(self, |core| {
            let (input, done) = decide(&core.engine)?;
            match input {
                Input::Emit(event, value) => core.take_in(Part::Event(event), value),
                Input::Give(sense, value) => core.take_in(Part::Sense(sense), value),
                input => core.engine.feed(input),
            }
            Ok(done)
        });
        changed.await
    }

    async fn expect_task(&self, task: TaskId) {
        let is_settled =
            |core: &mut Core| core.sharing.is_none() || core.engine.outside_task(task).is_some();
        self.until(STORE_LAG, is_settled).await;
    }

    async fn tell_of_task(
        &self,
        task: TaskId,
        input: Input,
        done: String,
    ) -> Result<Result<Reply, String>, String> {
        let Some(verdict) = after_step(self, |core| Ok(core.verdict_on(task)))? else {
            return tell(self, input, done).await;
        };
        self.turn(|core| core.engine.feed(input));
        let silent = "the store has not answered; it will be told when it is back";
        let verdict = tokio::time::timeout(colony::PATIENCE, verdict).await;
        Ok(verdict.ok().and_then(Result::ok).ok_or(silent)?.map(|()| Reply::ok(done)))
    }
}

pub fn after_step<T>(
    handle: &Handle,
    look: impl FnOnce(&mut Core) -> Result<T, String>,
) -> Result<T, String> {
    handle.turn(|_| {});
    handle.with(look).ok_or(STOPPING)?
}

/// Makes a change, puts it in the trace, and waits for the disk.
async fn change(
    handle: &Handle,
    act: impl FnOnce(&mut Core) -> Result<String, String>,
) -> Result<Changed, String> {
    let (tell, saved) = oneshot::channel();
    let done = handle.turn(|core| {
        let done = if core.life.is_stopping { Err(STOPPING.into()) } else { act(core) }?;
        core.remark(done.clone());
        core.once_saved(|_, saved| drop(tell.send(saved.map_err(String::from))));
        Ok::<_, String>(done)
    });
    let done = done.ok_or(STOPPING)??;
    Ok((done, saved.await.unwrap_or(Err(STOPPING.into()))))
}
