//! Random programs that pass the checker.

use std::sync::Arc;

use hill::check::NoFiles;
use hill::compile::Compiled;
use hill::program::Program;

use super::actions::{BodyGenerator, Context};
use super::colony;
use super::expressions::{Generator, OUTPUTS, SENSES};
use super::oracle::{Gate, Limits};

const ACTIONS: usize = 4;

#[derive(Clone)]
pub struct Sample {
    pub seed: u64,
    pub declarations: Vec<String>,
    pub program: Program,
    /// Of `o0`, `o1` and so on.
    pub limits: Vec<Limits>,
    /// Whether readings that come together are given as a panel.
    pub has_panel: bool,
}

impl Sample {
    pub fn new(seed: u64) -> Self {
        let mut generator = Generator(fastrand::Rng::with_seed(seed));
        let mut errors = Vec::new();
        while errors.len() < 10 {
            let are_plain = generator.one_in(5);
            let mut limits: Vec<_> = (0..OUTPUTS)
                .map(
                    |index| {
                        if are_plain { Limits::default() } else { limits(&mut generator, index) }
                    },
                )
                .collect();
            let declarations = declarations(&mut generator, &mut limits, are_plain);
            match check(&declarations) {
                Ok(program) => {
                    return Self { seed, declarations, program, limits, has_panel: true };
                }
                Err(error) => errors.push(error),
            }
        }
        panic!("seed {seed} gives no valid program: {errors:#?}");
    }

    pub fn compiled(&self) -> Arc<Compiled> {
        Arc::new(Compiled::new(self.program.clone()))
    }
}

/// All on one line, so that the places in failures do not depend on the order.
pub fn check(declarations: &[String]) -> Result<Program, String> {
    let checked = hill::check::check("sample.hill", &declarations.join("; "), &NoFiles);
    match checked.diagnostics.iter().find(|finding| finding.is_error()) {
        Some(error) => Err(error.to_json(&checked.program.sources).to_string()),
        None => Ok(checked.program),
    }
}

fn limits(generator: &mut Generator, index: usize) -> Limits {
    let [max_on, min_off, min_on, allowed] =
        [(); 4].map(|()| generator.one_in(3).then(|| generator.millis()));
    let gate = match generator.0.u8(..8) {
        0 => Some(Gate::Door),
        1 | 2 if index > 0 => Some(Gate::Output(generator.0.usize(..index), !generator.one_in(4))),
        _ => None,
    };
    Limits {
        max_on,
        min_off,
        min_on: min_on.filter(|&least| max_on.into_iter().chain(allowed).all(|most| least <= most)),
        quota: allowed.map(|allowed| (allowed, allowed + generator.millis())),
        gate,
        exclusive_with: Vec::new(),
        is_always_wanted: generator.one_in(5),
    }
}

fn declarations(generator: &mut Generator, limits: &mut [Limits], are_plain: bool) -> Vec<String> {
    let mut all = Vec::from(
        [
            "sense door: bool",
            "event press",
            "event knock: int",
            "event ping",
            "state serial: int = 0",
            "state level: int = 0",
            "state flag: bool = false",
            "resource r0",
            "resource r1",
            "let blend = a + b",
            "output gauge: float { safe 0.0 }",
            "output lamp: bool { safe false }",
            "output chart: float { safe 0.0 }",
            "output high: bool { safe false }",
            "output aroma: float { safe 0.0 }",
        ]
        .map(String::from),
    );
    let strategies =
        ["greedy", "greedy", "weighted", "random", "inference(beta: 9.0, temperature: 1.0)"];
    all.push(format!("decide {}", generator.pick(&strategies)));
    for sense in SENSES {
        let clauses =
            ["stale never", "stale 3s", "stale 5s; valid 1..3", "stale 5s; confidence 0.5"];
        all.push(format!("sense {sense}: float {{ {} }}", generator.pick(&clauses)));
    }
    for _ in 0..if are_plain { 0 } else { generator.0.u8(..3) } {
        let first = generator.0.usize(..OUTPUTS);
        let second = (first + generator.0.usize(1..OUTPUTS)) % OUTPUTS;
        limits[first].exclusive_with.push(second);
        limits[second].exclusive_with.push(first);
        all.push(format!("exclusive o{first}, o{second}"));
    }
    for (index, limits) in limits.iter().enumerate() {
        let refresh = if are_plain {
            ""
        } else {
            generator.pick(&["", "", "", "; refresh 3s", "; refresh never"])
        };
        all.push(format!("output o{index}: bool {{ safe false{}{refresh} }}", limits.clauses()));
        if limits.is_always_wanted {
            all.push(format!("instinct hog{index} priority 1 {{ hold o{index} = true }}"));
        }
    }
    let (number, condition) = (generator.number(3, true), generator.condition(3, true));
    all.push(format!(
        "instinct show priority 2 {{ hold gauge = {number}; hold lamp = {condition} }}"
    ));
    // One window is read at each reading, and the other only compared.
    let (shown, compared, scent) = (generator.window(), generator.window(), generator.scent());
    all.push(format!("instinct trend {{ hold chart = {shown}; hold high = {compared} > 2.0 }}"));
    all.push(format!("instinct sniff {{ hold aroma = {scent} * a }}"));
    all.push(format!("invariant calm = {}", generator.condition(1, true)));
    all.push("invariant sighted = known(a) and known(b)".into());
    // Things that happen together must not go in the order in which they are written.
    if generator.one_in(3) {
        let events = [
            "press",
            "door",
            "daily(00:00:12)",
            "cron(\"12 * * * * *\")",
            "sighted.broken",
            "calm.broken",
        ];
        for index in 0..3 {
            let (event, run) = (generator.pick(&events), "{ undo { log(\"echo\") }; wait 9s }");
            all.push(format!("instinct echo{index} {{ on {event}; busy restart; do {run} }}"));
            all.push(format!("instinct stay{index} {{ when door; keep {run} }}"));
        }
    }
    // Formulas of one shape are worked out together.
    for index in 0..if generator.one_in(3) { 12 } else { 0 } {
        let when = format!("a * {index}.0 - b > c or door");
        all.push(format!(
            "instinct alike{index} priority {} {{ when {when}; hold gauge = {index}.5 }}",
            30 - index
        ));
    }

    all.extend(colony::pheromones(generator));
    if !generator.one_in(3) {
        all.extend(colony::foragers(generator));
    }

    let mut author = BodyGenerator { generator, names: 0 };
    if author.generator.one_in(2) {
        all.extend(colony::plan(&mut author, ACTIONS));
    }
    for index in 0..ACTIONS {
        let body = author.block(Context {
            depth: 2,
            callees: index,
            may_checkpoint: index % 2 == 1,
            is_undo: false,
        });
        let uses = author.generator.pick(&[
            "",
            "uses r0",
            "uses r0",
            "uses r1",
            "uses r1 timeout 4s retry 1",
        ]);
        all.push(format!("action act{index}(run: int) {uses} {{ {body} }}"));
    }
    for index in 0..author.generator.0.u32(4..9) {
        all.push(rule(&mut author, index));
    }
    all
}

fn rule(author: &mut BodyGenerator, index: u32) -> String {
    let priority = [40, 50, 50, 70, 70, 100, 200][author.generator.0.usize(..7)] + index;
    let head = format!(
        "{} rule{index} priority {priority}",
        if priority < 200 { "instinct" } else { "reflex" }
    );
    let more =
        author.block(Context { depth: 1, callees: ACTIONS, may_checkpoint: true, is_undo: false });
    let generator = &mut *author.generator;
    let call = format!("act{}(run); {more}", generator.0.usize(..ACTIONS));
    let body = |opening: &str| {
        format!(
            "{{ {opening}serial = serial + 1; let run = serial; {call}; log(\"kept {{run}}\") }}"
        )
    };
    let depth = generator.0.u32(..3);
    let when = format!("when {}", generator.condition(depth, true));
    let hold = format!(
        "hold {} = {}",
        generator.output(),
        generator.pick(&["true", "true", "true", "false", "door"])
    );
    let pace = generator.pick(&["", "", "every 3s; ", "cooldown 2s; "]);
    let busy = generator.pick(&[
        "",
        "busy drop; ",
        "busy restart; ",
        "slots 2; ",
        "expires 1s; ",
        "cooldown 1s; ",
    ]);
    let clauses = match generator.0.u8(..10) {
        0..3 => format!("{when}; {hold}"),
        3 => format!("{when}; {hold}; {pace}do {}", body("")),
        4 | 5 => format!("{when}; {pace}do {}", body("")),
        6 => format!("{when}; keep {}", body("")),
        7 => format!(
            "on {}; {busy}do {}",
            generator.pick(&["press", "press, knock", "start", "stop"]),
            body("")
        ),
        8 => format!("on {}; {busy}do {}", generator.condition(1, true), body("")),
        // What a run can cause begins with a wait, so that activity is never endless.
        _ => {
            let events =
                ["ping", "act0.failed", "act1.interrupted", "calm.broken", "daily(00:00:12)"];
            format!("on {}; {busy}do {}", generator.pick(&events), body("wait 500ms; "))
        }
    };
    format!("{head} {{ {clauses} }}")
}
