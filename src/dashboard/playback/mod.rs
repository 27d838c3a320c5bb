//! Plays a simulation or a recording at a chosen speed, and answers a dashboard meanwhile.

mod recorded;
mod simulated;

use std::cell::RefCell;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use futures_util::future::OptionFuture;

pub use recorded::Recorded;
pub use simulated::Simulated;

use super::Activity;
use crate::engine::{Effect, Engine, Input};
use crate::program::Millis;
use crate::runtime::control::{Changed, Command, Controllable, Question, Questions, Reply, obey};
use crate::runtime::{History, View};
use crate::sim::Watcher;
use crate::trace::TracePrinter;

/// The highest speed. At 0, time stands still.
pub const FASTEST: f64 = 1e6;
/// How long it plays without a look at the questions, when it cannot keep up.
const STRETCH: Duration = Duration::from_millis(50);

/// What is being played. Its times are in milliseconds, on any one clock.
pub trait Stage {
    type Error: ToString;
    const IS_CHANGEABLE: bool;

    fn parts(&mut self) -> (&Engine, &mut Audience);

    fn now(&self) -> Millis;

    /// When something next happens; `None` at the end.
    fn due(&mut self) -> Option<Millis>;

    fn play_to(&mut self, time: Millis) -> Result<(), Self::Error>;

    /// Takes a person's input now, if it is changeable.
    fn give(&mut self, _input: Input) -> Result<(), Self::Error> {
        Ok(())
    }
}

/// Follows a stage for the page, and prints its trace.
pub struct Audience {
    pub trace: TracePrinter,
    history: History,
    activity: Activity,
    out: Box<dyn Write>,
}

impl Audience {
    pub fn new(trace: TracePrinter, activity: Activity, out: impl Write + 'static) -> Self {
        Self { trace, history: History::default(), activity, out: Box::new(out) }
    }

    /// The show goes on if nobody reads the trace.
    fn print(
        &mut self,
        write: impl Fn(&TracePrinter, &mut Vec<u8>) -> io::Result<()>,
    ) -> io::Result<()> {
        let (mut words, mut line) = (Vec::new(), Vec::new());
        write(&TracePrinter { json: false, ..self.trace.clone() }, &mut words)?;
        self.activity.add(&words);
        write(&self.trace, &mut line)?;
        let _ = self.out.write_all(&line);
        Ok(())
    }
}

impl Watcher for Audience {
    fn effect(&mut self, engine: &Engine, effect: &Effect) -> io::Result<()> {
        self.print(|trace, out| trace.write(out, engine.program(), effect))
    }

    fn crash(&mut self, engine: &Engine, down: Millis) -> io::Result<()> {
        self.note(engine.now(), "crash", &format!("down for {}s", down as f64 / 1000.0))
    }

    fn note(&mut self, at: Millis, kind: &str, text: &str) -> io::Result<()> {
        self.print(|trace, out| trace.note(out, at, kind, text))
    }

    fn settled(&mut self, engine: &Engine) {
        self.history.note_all(engine);
    }
}

/// Plays to the end, calls `ended`, and shows how it ended until `leave` is ready.
pub async fn play<S: Stage>(
    stage: S,
    speed: f64,
    mut questions: Questions,
    ended: impl FnOnce(Option<&S::Error>),
    leave: impl Future<Output = ()>,
) -> Result<(), S::Error> {
    let mark = (Instant::now(), stage.now());
    let show = RefCell::new(Show { stage, speed, mark, end: None });
    let (mut ended, mut leave) = (Some(ended), std::pin::pin!(leave));
    loop {
        let pause = show.borrow_mut().catch_up();
        if let Some(end) = &show.borrow().end
            && let Some(ended) = ended.take()
        {
            ended(end.as_ref().err());
        }
        tokio::select! {
            () = &mut leave => return show.into_inner().end.unwrap_or(Ok(())),
            Some(()) = OptionFuture::from(pause.map(tokio::time::sleep)) => {}
            Some(question) = questions.recv() => answer(&show, question).await,
        }
    }
}

struct Show<S: Stage> {
    stage: S,
    speed: f64,
    /// An instant, and the stage's time then.
    mark: (Instant, Millis),
    end: Option<Result<(), S::Error>>,
}

impl<S: Stage> Show<S> {
    fn time(&self) -> Millis {
        self.mark.1 + (self.mark.0.elapsed().as_secs_f64() * 1000.0 * self.speed) as Millis
    }

    /// Plays what is due, and says how long it is until more will be.
    fn catch_up(&mut self) -> Option<Duration> {
        let (began, time) = (Instant::now(), self.time());
        while self.end.is_none() {
            let Some(due) = self.stage.due() else {
                self.end = Some(Ok(()));
                break;
            };
            self.end = self.stage.play_to(due.min(time)).err().map(Err);
            // A recording leaps over the time for which the program was down.
            if self.stage.now() > time || began.elapsed() > STRETCH {
                self.mark = (Instant::now(), self.stage.now());
                return Some(Duration::ZERO);
            }
            if due > time {
                let seconds = (due - self.time()).max(0) as f64 / 1000.0 / self.speed;
                return Duration::try_from_secs_f64(seconds).ok();
            }
        }
        None
    }

    fn view(&mut self) -> View {
        let (engine, audience) = self.stage.parts();
        View {
            is_changeable: S::IS_CHANGEABLE && self.end.is_none(),
            speed: self.end.is_none().then_some(self.speed),
            problem: self.end.as_ref().and_then(|end| Some(end.as_ref().err()?.to_string())),
            ..View::new(engine, &mut audience.history, audience.trace.clone())
        }
    }
}

async fn answer<S: Stage>(show: &RefCell<Show<S>>, question: Question) {
    show.borrow_mut().catch_up();
    let (reply, asker) = match question {
        Question::View(asker) => return drop(asker.send(show.borrow_mut().view())),
        Question::Speed(speed, asker) if (0.0..=FASTEST).contains(&speed) => {
            let show = &mut *show.borrow_mut();
            (show.mark, show.speed) = ((Instant::now(), show.time()), speed);
            (Ok(Reply::ok(format!("playing at {speed}×"))), asker)
        }
        Question::Speed(_, asker) => (Err(format!("a speed is from 0 to {FASTEST}")), asker),
        Question::Command(Command::Stop { .. }, asker) => {
            let halted = show.change(|_| Ok((Input::Halt, "emergency stop".into()))).await;
            (halted.and_then(|_| Reply::of_stop(&[])), asker)
        }
        Question::Command(command, asker) => (obey(show, command).await, asker),
    };
    let _ = asker.send(reply.unwrap_or_else(Reply::error));
}

impl<S: Stage> Controllable for RefCell<Show<S>> {
    const HAS_SOURCES: bool = false;

    fn look<T>(&self, look: impl FnOnce(&Engine) -> Result<T, String>) -> Result<T, String> {
        look(self.borrow_mut().stage.parts().0)
    }

    async fn change(
        &self,
        decide: impl FnOnce(&Engine) -> Result<(Input, String), String>,
    ) -> Result<Changed, String> {
        let show = &mut *self.borrow_mut();
        if !S::IS_CHANGEABLE {
            return Err("a recording cannot be changed".into());
        } else if show.end.is_some() {
            return Err("the simulation has ended".into());
        }
        let (input, done) = decide(show.stage.parts().0)?;
        let (engine, audience) = show.stage.parts();
        // The host notes an emergency stop itself.
        if input != Input::Halt {
            let _ = audience.note(engine.now(), "note", &done);
        }
        show.end = show.stage.give(input).err().map(Err);
        Ok((done, Ok(())))
    }
}
