//! Stands in for plugins and models. A call succeeds with an unknown result unless a test has mocked it.

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashMap;

use super::actor;
use crate::chat::Prompt;
use crate::engine::{CallId, EffectKind, Engine, Input, Request, RunId};
use crate::payload::{Decoded, Decoder};
use crate::program::eval::eval;
use crate::program::{
    ActionId, Millis, Mocked, Origin, Outcome, OutputId, Part, Program, Source, TestCall,
};
use crate::value::{Text, Value};

type Answer = Result<Value, Text>;

#[derive(Default)]
pub(super) struct Mocks {
    actions: FxHashMap<Mocked, ActionId>,
    running: BTreeMap<RunId, Caller>,
    /// The requests that models' mocks are answering.
    prompts: BTreeMap<CallId, Box<Prompt>>,
    /// Models' mocks that wait for a tool, by the call that they wait on. They outlive a restart.
    using: BTreeMap<CallId, ActionId>,
    /// Each gets a step of its own, in order.
    jobs: VecDeque<Job>,
    /// When each source whose call is mocked is next polled.
    polls: BTreeMap<Part, Millis>,
    /// What tests and mocks wait for. The newest is served first, so that a mock has settled
    /// before the test that caused it goes on.
    pub requests: Vec<(CallId, TestCall, Vec<Value>)>,
}

/// Who gets a mock's answer.
#[derive(Clone, Copy, PartialEq)]
enum Caller {
    Run(CallId),
    Sink(OutputId),
    Poll(Part),
}

enum Job {
    Tell(Input),
    Start(ActionId, Vec<Value>, Caller),
}

impl Mocks {
    pub fn add(&mut self, engine: &Engine, mocked: Mocked, action: ActionId) {
        self.actions.insert(mocked, action);
        let program = engine.program();
        let parts =
            program.senses.ids().map(Part::Sense).chain(program.events.ids().map(Part::Event));
        for part in parts {
            let polled = source(program, part).filter(|source| source.every.is_some());
            if polled.is_some_and(|source| mocked == Mocked::Plugin(source.endpoint.target)) {
                self.polls.entry(part).or_insert(engine.now());
            }
        }
    }

    pub fn next_poll(&self) -> Option<Millis> {
        self.polls.values().copied().min()
    }

    /// Calls in flight died with the crash, and polling begins afresh.
    pub fn restart(&mut self, engine: &mut Engine) {
        while let Some((run, _)) = self.running.pop_first() {
            engine.interrupt(run);
        }
        self.prompts.clear();
        self.polls.values_mut().for_each(|next| *next = engine.now());
    }

    pub fn notice(&mut self, engine: &Engine, effect: EffectKind) {
        match effect {
            EffectKind::Call { call, request } => self.send(engine, *request, Caller::Run(call)),
            EffectKind::Ask { call, prompt } => self.ask(engine, call, prompt),
            EffectKind::Write { output, value, .. } if !self.actions.is_empty() => {
                if let Some(Ok(request)) = engine.sink_request(output, &value) {
                    self.send(engine, request, Caller::Sink(output));
                }
            }
            EffectKind::Cancel { call } => {
                self.prompts.remove(&call);
                self.requests.retain(|(waiting, ..)| *waiting != call);
                self.jobs
                    .retain(|job| !matches!(job, Job::Start(_, _, Caller::Run(c)) if *c == call));
                let runs = self.running.extract_if(.., |_, caller| *caller == Caller::Run(call));
                self.jobs.extend(runs.map(|(run, _)| Job::Tell(Input::Interrupt(run))));
            }
            EffectKind::Test { call, request } => match *request {
                (TestCall::Tool(action), args) => self.use_tool(engine, call, action, args),
                (request, args) => self.requests.push((call, request, args)),
            },
            EffectKind::Ended { run, outcome, value, .. } => {
                if let Some(caller) = self.running.remove(&run) {
                    let failure = || value.to_string().into();
                    let answer = if outcome == Outcome::Done { Ok(value) } else { Err(failure()) };
                    self.answer(engine, caller, answer);
                }
            }
            _ => {}
        }
    }

    /// Gives the engine the next thing that is due now. False if there is none.
    #[inline]
    pub fn act(&mut self, engine: &mut Engine) -> bool {
        if self.jobs.is_empty() && !self.polls.is_empty() {
            self.poll(engine);
        }
        match self.jobs.pop_front() {
            Some(Job::Tell(input)) => engine.apply(input),
            Some(Job::Start(action, args, caller)) => {
                self.running.insert(engine.call(action, args), caller);
            }
            None => return false,
        }
        true
    }

    fn poll(&mut self, engine: &Engine) {
        let due = self.polls.iter().filter(|(_, next)| **next <= engine.now());
        for part in due.map(|(part, _)| *part).collect::<Vec<_>>() {
            let Some(Source { endpoint, every: Some(every), .. }) = source(engine.program(), part)
            else {
                continue;
            };
            self.polls.insert(part, engine.now() + (*every).max(1));
            if !self.running.values().any(|caller| *caller == Caller::Poll(part)) {
                let args = endpoint.args.iter().map(|arg| eval(arg, &mut Vec::new(), engine));
                let request =
                    Request { target: endpoint.target, args: args.collect(), urgent: false };
                self.send(engine, request, Caller::Poll(part));
            }
        }
    }

    fn send(&mut self, engine: &Engine, mut request: Request, caller: Caller) {
        match (self.actions.get(&Mocked::Plugin(request.target)), caller) {
            (Some(&action), _) => {
                request.args.truncate(engine.program().actions[action].params.len());
                self.jobs.push_back(Job::Start(action, request.args, caller));
            }
            (None, Caller::Run(_)) => self.answer(engine, caller, Ok(Value::Unknown)),
            (None, _) => {}
        }
    }

    fn ask(&mut self, engine: &Engine, call: CallId, prompt: Box<Prompt>) {
        let (program, caller) = (engine.program(), Caller::Run(call));
        let Some(&mock) = self.actions.get(&Mocked::Model(prompt.model)) else {
            return self.answer(engine, caller, Ok(Value::Unknown));
        };
        if let Some((waiting, result)) = actor::awaited(&prompt)
            && let (Some(tool), Some(run)) = (self.using.remove(&waiting), engine.caller(waiting))
        {
            self.running.insert(run, caller);
            let result = actor::read_result(&program.actions[tool], result);
            self.jobs.push_back(Job::Tell(Input::Answer(waiting, result)));
        } else {
            let mut args = actor::cue(&prompt);
            args.truncate(program.actions[mock].params.len());
            self.jobs.push_back(Job::Start(mock, args, caller));
        }
        self.prompts.insert(call, prompt);
    }

    /// A model's mock has called an action. That is its reply, and the next request its answer.
    fn use_tool(&mut self, engine: &Engine, waiting: CallId, tool: ActionId, args: Vec<Value>) {
        if let Some(Caller::Run(call)) =
            engine.caller(waiting).and_then(|run| self.running.remove(&run))
            && let Some(prompt) = self.prompts.remove(&call)
        {
            let reply = actor::use_tool(engine.program(), &prompt, waiting, tool, args);
            self.using.insert(waiting, tool);
            self.jobs.push_back(Job::Tell(Input::Answer(call, Ok(reply))));
        }
    }

    fn answer(&mut self, engine: &Engine, caller: Caller, answer: Answer) {
        let is_ok = answer.is_ok();
        let inputs = match caller {
            Caller::Run(call) => {
                let answer = match self.prompts.remove(&call) {
                    Some(prompt) => answer.map(|value| actor::say(&prompt, value)),
                    None => answer,
                };
                [Some(Input::Answer(call, answer)), None]
            }
            Caller::Sink(output) => [Some(Input::SetHealthy(Part::Output(output), is_ok)), None],
            Caller::Poll(part) => [
                Some(Input::SetHealthy(part, is_ok)),
                decode(engine, part, &answer.unwrap_or_default()),
            ],
        };
        self.jobs.extend(inputs.into_iter().flatten().map(Job::Tell));
    }
}

/// What a payload for a sense or an event tells the engine, if anything.
pub(super) fn decode(engine: &Engine, part: Part, payload: &Value) -> Option<Input> {
    let program = engine.program();
    match part {
        Part::Sense(id) => {
            let sense = &program.senses[id];
            match Decoder::new(&sense.ty, &sense.decoding).decode(payload, engine) {
                Decoded::Reading(value) => Some(Input::Give(id, value)),
                Decoded::Ignored(_) if payload.is_known() => None,
                _ => Some(Input::Give(id, Value::Unknown)),
            }
        }
        Part::Event(id) if payload.is_known() => {
            let event = &program.events[id];
            let Origin::Declared { decoding, .. } = &event.origin else { return None };
            match Decoder::for_event(&event.ty, decoding).decode(payload, engine) {
                Decoded::Reading(value) => Some(Input::Emit(id, value)),
                _ => None,
            }
        }
        _ => None,
    }
}

fn source(program: &Program, part: Part) -> Option<&Source> {
    match part {
        Part::Sense(sense) => program.senses[sense].source.as_ref(),
        Part::Event(event) => match &program.events[event].origin {
            Origin::Declared { source, .. } => source.as_deref(),
            _ => None,
        },
        Part::Output(_) | Part::Link(_) => None,
    }
}
