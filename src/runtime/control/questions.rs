//! Commands from another thread of this process, such as a dashboard's.

use tokio::sync::{mpsc, oneshot};
use tokio::task::{spawn_local, yield_now};

use super::host::{after_step, obey};
use super::{Command, Reply};
use crate::runtime::View;
use crate::runtime::turn::{Core, Handle};

/// The engine's thread never waits for whoever asks.
pub enum Question {
    View(oneshot::Sender<View>),
    Command(Command, oneshot::Sender<Reply>),
    /// How many times faster than life a simulation or a recording should play.
    Speed(f64, oneshot::Sender<Reply>),
}

pub type Questions = mpsc::Receiver<Question>;

pub async fn answer_all(handle: Handle, mut questions: Questions) {
    while let Some(question) = questions.recv().await {
        match question {
            Question::View(asker) => {
                if let Ok(view) = after_step(&handle, |core| Ok(core.view())) {
                    let _ = asker.send(view);
                }
            }
            Question::Command(Command::Stop { now }, asker) => {
                handle.with(|core| core.monitor.as_mut().map(|it| it.stoppers.push(asker)));
                handle.turn(if now { Core::halt } else { Core::stop });
            }
            Question::Command(command, asker) => {
                spawn_local(answer(handle.clone(), command, asker));
            }
            Question::Speed(_, asker) => drop(asker.send(Reply::error("this is a live run"))),
        }
        // Reflexes come between questions.
        yield_now().await;
    }
}

async fn answer(handle: Handle, command: Command, asker: oneshot::Sender<Reply>) {
    let reply = match command {
        Command::Why { name } => after_step(&handle, |core| core.why(&name)),
        other => obey(&handle, other).await,
    };
    let mut reply = reply.unwrap_or_else(Reply::error);
    if handle.with(|core| core.hide_in_reply(&mut reply)).is_some() {
        let _ = asker.send(reply);
    }
}

impl Core {
    /// Answers those who asked for the stop.
    pub fn tell_of_stop(&mut self, problems: &[String]) {
        for asker in self.monitor.iter_mut().flat_map(|monitor| monitor.stoppers.drain(..)) {
            let _ = asker.send(Reply::of_stop(problems).unwrap_or_else(Reply::error));
        }
    }
}
