//! What happens to a program in one try, and how a `test` block says it.

use crate::program::{
    EventId, FaultKind, FaultScope, InjectedFault, Millis, Mocked, Program, SenseId,
};
use crate::trace::target_name;
use crate::value::{Type, Value, duration, literal, quoted};

/// Longer than any call's timeout.
pub const FOR_EVER: Millis = 3650 * 86_400_000;
pub const FAILURE: &str = "it does not work";

#[derive(Debug, Clone)]
pub struct Story {
    /// When it begins, in milliseconds since 1970.
    pub from: Option<i64>,
    /// Of `random()` and random decisions.
    pub seed: u64,
    pub steps: Vec<Step>,
}

/// A timestamp among these values counts from the moment at which it is given.
pub type Readings = Vec<(SenseId, Value)>;

#[derive(Debug, Clone)]
pub enum Step {
    Give(Readings),
    /// The same readings again and again, so that time passes and they stay fresh.
    Steady {
        readings: Readings,
        times: i64,
        pause: Millis,
    },
    Emit(EventId, Value),
    Wait(Millis),
    Restart(Millis),
    Mock(Mocked, Conduct),
    Inject(InjectedFault, Millis),
}

/// How a plugin's call or a model behaves.
#[derive(Debug, Clone)]
pub enum Conduct {
    Fail,
    Hang,
    Answer { after: Millis, value: Value, ty: Type },
}

impl Story {
    pub fn to_text(&self, program: &Program, title: &str) -> String {
        let mut text = format!("test {}", quoted(title));
        text.extend(self.from.map(|from| format!(" from \"{}\"", Value::Timestamp(from))));
        text += " {\n";
        if self.seed != 0 {
            text += &format!("  // Chance plays a part: run it with `--seed {}`.\n", self.seed);
        }
        text.extend(self.steps.iter().map(|step| format!("  {}\n", step.to_text(program))));
        text + "}\n"
    }
}

impl Step {
    fn to_text(&self, program: &Program) -> String {
        match self {
            Self::Give(readings) => give(program, readings),
            Self::Steady { readings, times: 1, pause } => {
                format!("{}; wait {}", give(program, readings), duration(*pause))
            }
            Self::Steady { readings, times, pause } => {
                format!(
                    "repeat {times} {{ {}; wait {} }}",
                    give(program, readings),
                    duration(*pause)
                )
            }
            Self::Emit(event, value) => match &program.events[*event] {
                event if event.ty == Type::Nothing => format!("emit {}", event.item.name),
                event => format!("emit {}({})", event.item.name, literal(value, &event.ty, 0)),
            },
            Self::Wait(length) => format!("wait {}", duration(*length)),
            Self::Restart(0) => "restart()".into(),
            Self::Restart(down) => format!("restart(down: {})", duration(*down)),
            Self::Mock(Mocked::Plugin(target), conduct) => {
                format!("mock {}() {{ {} }}", target_name(program, *target), conduct.to_text())
            }
            Self::Mock(Mocked::Model(model), conduct) => {
                format!(
                    "mock {}.ask() {{ {} }}",
                    program.models[*model].item.name,
                    conduct.to_text()
                )
            }
            Self::Inject(fault, length) => inject(program, fault, *length),
        }
    }
}

impl Conduct {
    fn to_text(&self) -> String {
        match self {
            Self::Fail => format!("fail {}", quoted(FAILURE)),
            Self::Hang => format!("wait {}d", FOR_EVER / 86_400_000),
            Self::Answer { after, value, ty } => {
                let wait = (*after > 0).then(|| format!("wait {}", duration(*after)));
                let answer = value.is_known().then(|| format!("return {}", literal(value, ty, 0)));
                Vec::from_iter(wait.into_iter().chain(answer)).join("; ")
            }
        }
    }
}

fn give(program: &Program, readings: &Readings) -> String {
    let senses = readings.iter().map(|(sense, value)| (&program.senses[*sense], value));
    let (names, values): (Vec<_>, Vec<_>) =
        senses.map(|(sense, value)| (&*sense.item.name, literal(value, &sense.ty, 0))).unzip();
    match names.len() {
        1 => format!("{} = {}", names[0], values[0]),
        _ => format!("({}) = ({})", names.join(", "), values.join(", ")),
    }
}

fn inject(program: &Program, fault: &InjectedFault, length: Millis) -> String {
    let whom = match fault.scope {
        FaultScope::All => String::new(),
        FaultScope::Pair(one, other) => {
            format!("{}, {}", program.devices[one].item.name, program.devices[other].item.name)
        }
        FaultScope::Device(_) | FaultScope::Link(_) => fault.subject(&program.devices),
    };
    match fault.kind {
        FaultKind::Delay => format!("delay({whom}, {})", duration(length)),
        FaultKind::Crash => format!("crash({whom}, down: {})", duration(length)),
        FaultKind::Cut | FaultKind::Heal => format!("{}({whom})", fault.kind.word()),
    }
}
