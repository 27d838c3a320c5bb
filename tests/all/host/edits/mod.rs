//! An edit destroys nothing, whether it comes by a reload or by a start.

mod aside;
mod latches;
mod moves;
mod random;
mod report;
mod units;

use hill::{Input, Value};

use super::rig::Rig;

const DAY: i64 = 86_400_000;

/// How a program takes up an edit.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Way {
    Reload,
    /// It is killed, once its state is on the disk.
    Crash,
    Stop,
}

const WAYS: [Way; 3] = [Way::Reload, Way::Crash, Way::Stop];

impl Way {
    /// Offers the edit, and gives it a moment.
    fn offer<'a>(self, rig: &'a mut Rig, program: &str) -> &'a mut Rig {
        rig.wait(1000);
        match self {
            Self::Reload => rig.reload(program, false),
            Self::Crash => rig.restart(program),
            Self::Stop => rig.input(Input::Stop).wait(0).restart(program),
        };
        rig.wait(1)
    }

    /// The same for an edit that must be taken up.
    #[track_caller]
    fn edit<'a>(self, rig: &'a mut Rig, program: &str) -> &'a mut Rig {
        self.offer(rig, program);
        assert!(runs(rig, program), "{self:?}: {:?} {:#?}\n{program}", rig.reloaded, rig.trace);
        rig
    }
}

fn runs(rig: &Rig, program: &str) -> bool {
    rig.host.engine().program().sources.files()[0].text.ends_with(program)
}

fn set<'a>(rig: &'a mut Rig, state: &str, value: impl Into<Value>) -> &'a mut Rig {
    rig.input(Input::SetState(rig.host.engine().state(state).unwrap(), value.into()))
}

fn state(rig: &Rig, name: &str) -> String {
    rig.host.engine().state_value(rig.host.engine().state(name).unwrap()).to_string()
}

/// What the rule `tell` logs on the event `ask`.
fn ask(rig: &mut Rig) -> String {
    let from = rig.trace.len();
    rig.emit("ask").wait(0).trace[from].split_once(' ').unwrap().1.into()
}

/// A program that can be [asked](ask) for this text.
fn telling(text: &str, program: &str) -> String {
    format!("{program}\nevent ask\ninstinct tell {{ on ask; do log(\"{text}\") }}")
}

fn times_heard(rig: &mut Rig, write: &str) -> usize {
    rig.heard().iter().filter(|line| line.ends_with(write)).count()
}
