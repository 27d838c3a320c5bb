//! What a person's commands act on: the live runtime, or a simulation.

use std::time::Duration;

use tokio::time::timeout;

use super::{Command, Reply, colony, commands, status};
use crate::engine::{Engine, Input, TaskId};
use crate::host::{Host, STOPPING};
use crate::runtime::driver::Handle;

/// How far this process's copy of a shared store may be behind another's.
const STORE_LAG: Duration = Duration::from_secs(3);
/// How long a command waits for a shared store.
const STORE_TIMEOUT: Duration = Duration::from_secs(20);

/// What was done, and whether it reached the disk.
pub type Changed = (String, Result<(), String>);

/// A program that takes commands.
pub trait Controllable {
    /// Whether senses' sources are running, which leaves those senses to them.
    const HAS_SOURCES: bool;

    /// Looks at the program as it is at this instant.
    fn look<T>(&self, look: impl FnOnce(&Engine) -> Result<T, String>) -> Result<T, String>;

    /// Explains how something came to be as it is.
    fn why(&self, name: &str) -> Result<String, String> {
        self.look(|engine| engine.why(name))
    }

    /// Gives the engine the input that `decide` chooses, and puts its words in the trace.
    fn change(
        &self,
        decide: impl FnOnce(&Engine) -> Result<(Input, String), String>,
    ) -> impl Future<Output = Result<Changed, String>>;

    /// Waits a little for a task that another process may know of already.
    fn expect_task(&self, _task: TaskId) -> impl Future<Output = ()> {
        std::future::ready(())
    }

    /// Claims or ends a task, and waits until that is kept. The inner error is a shared store's refusal.
    fn update_task(
        &self,
        _task: TaskId,
        input: Input,
        done: String,
    ) -> impl Future<Output = Result<Result<Reply, String>, String>> {
        update_local_task(self, input, done)
    }
}

async fn update_local_task(
    program: &(impl Controllable + ?Sized),
    input: Input,
    done: String,
) -> Result<Result<Reply, String>, String> {
    program.change(|_| Ok((input, done))).await.map(commands::saved_or_not).map(Ok)
}

/// Carries out any of the commands that need nothing but an engine.
pub async fn obey(program: &impl Controllable, command: Command) -> Result<Reply, String> {
    match command {
        Command::Why { name } => program.why(&name).map(Reply::ok),
        Command::Set { name, value, duration } => {
            commands::set(program, &name, value, duration).await
        }
        Command::Emit { name, value } => commands::emit(program, &name, value).await,
        Command::TaskDone { id, value } => {
            colony::finish_task(program, TaskId(id), Ok(value)).await
        }
        Command::TaskFailed { id, why } => colony::finish_task(program, TaskId(id), Err(why)).await,
        Command::Pause => commands::set_paused(program, true).await,
        Command::Resume => commands::set_paused(program, false).await,
        _ => Err("only the control socket takes that command".into()),
    }
}

impl Controllable for Handle {
    const HAS_SOURCES: bool = true;

    fn look<T>(&self, look: impl FnOnce(&Engine) -> Result<T, String>) -> Result<T, String> {
        self.now(|driver| look(driver.host().engine()))
    }

    fn why(&self, name: &str) -> Result<String, String> {
        self.now(|driver| status::why(driver.host(), name))
    }

    async fn change(
        &self,
        decide: impl FnOnce(&Engine) -> Result<(Input, String), String>,
    ) -> Result<Changed, String> {
        let (saved, done) = self.now(|driver| {
            if driver.host().is_stopping() {
                return Err(STOPPING.into());
            }
            let (input, done) = decide(driver.host().engine())?;
            Ok((driver.change(input, &done), done))
        })?;
        Ok((done, saved.await.unwrap_or(Err(STOPPING.into())).map_err(|why| why.to_string())))
    }

    async fn expect_task(&self, task: TaskId) {
        let is_settled =
            |host: &Host| !has_store(host) || host.engine().outside_task(task).is_some();
        let _ = timeout(STORE_LAG, self.until(is_settled)).await;
    }

    async fn update_task(
        &self,
        task: TaskId,
        input: Input,
        done: String,
    ) -> Result<Result<Reply, String>, String> {
        if !self.now(|driver| Ok(has_store(driver.host())))? {
            return update_local_task(self, input, done).await;
        }
        let verdict = self.now(|driver| Ok(driver.update_shared_task(task, input)))?;
        let silent = "the store has not answered; it will be told when it is back";
        let verdict = timeout(STORE_TIMEOUT, verdict).await;
        Ok(verdict.ok().and_then(Result::ok).ok_or(silent)?.map(|()| Reply::ok(done)))
    }
}

fn has_store(host: &Host) -> bool {
    host.program_links().store(host.engine()).is_some()
}
