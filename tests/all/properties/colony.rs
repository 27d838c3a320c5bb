//! Random pheromones, workers and plans, and the rules that set them going.

use super::actions::{BodyGenerator, Context};
use super::expressions::{BOARDS, Generator};

const TASKS: usize = 4;

pub fn pheromones(generator: &mut Generator) -> Vec<String> {
    let pheromone = |name| {
        let decay = match generator.pick(&["half_life", "linear", "ttl", "never"]) {
            "never" => "never".into(),
            curve => format!("{curve}({})", generator.length()),
        };
        let bounds = generator.pick(&["", "", "; floor 0.25", "; limit 3"]);
        format!("pheromone {name}: int {{ decay {decay}{bounds} }}")
    };
    BOARDS.map(pheromone).into()
}

/// A statement that changes a pheromone. It may declare `name`.
pub fn touch(generator: &mut Generator, name: &str) -> String {
    let (board, place) = (generator.pick(&BOARDS), generator.place());
    let at = if generator.one_in(3) { String::new() } else { format!("at: {place}") };
    match generator.0.u8(..6) {
        0 => format!("{board}.clear({at})"),
        1 => format!("{board}.reinforce(at: {place}, by: {})", generator.pick(&["0.5", "2.0"])),
        2 => format!("let {name} = {board}.take({at}); log(\"took {{{name}.value}}\")"),
        _ => {
            let strength = generator.pick(&["1.0", "1.0", "2.5", "4.0", "-1.0"]);
            format!("{board}.deposit(serial, at: {place}, strength: {strength})")
        }
    }
}

/// Rules that keep the boards in use, and one that follows a board.
pub fn foragers(generator: &mut Generator) -> Vec<String> {
    let forager = |(index, event)| {
        let [first, second] = ["t0", "t1"].map(|name| touch(generator, name));
        format!("instinct forager{index} {{ on {event}; do {{ {first}; {second} }} }}")
    };
    let mut all = Vec::from_iter(["press", "knock", "door"].into_iter().enumerate().map(forager));
    let said = "log(\"follows {trace.value} from {trace.by} at {trace.place}\")";
    all.push(format!("instinct follower {{ on {} as trace; do {said} }}", generator.pick(&BOARDS)));
    all
}

pub fn plan(author: &mut BodyGenerator, callees: usize) -> Vec<String> {
    let mut all = Vec::new();
    for worker in ["w0", "w1"] {
        let clauses = ["slots 1", "slots 2", "half_life 2s", "half_life 1s; wake 0.9"];
        all.push(format!("worker {worker} {{ {} }}", author.generator.pick(&clauses)));
    }
    let tasks = Vec::from_iter((0..TASKS).map(|index| task(author, index, callees)));
    all.push(format!("plan job(items: list<int>) {{ {} }}", tasks.join("; ")));
    for index in 0..2 {
        let generator = &mut *author.generator;
        let start = match generator.0.u8(..4) {
            0 => format!("when {}; keep", generator.condition(1, true)),
            1 => "on start; do".into(),
            _ => format!(
                "on knock; {}; do",
                generator.pick(&["busy drop", "busy restart", "slots 2"])
            ),
        };
        let body = "{ let results = job([level, 1]); log(\"planned {results}\") }";
        all.push(format!("instinct planner{index} {{ {start} {body} }}"));
    }
    all
}

fn task(author: &mut BodyGenerator, index: usize, callees: usize) -> String {
    let body = match author.generator.one_in(2) {
        true => author.block(Context { depth: 0, callees, may_checkpoint: true, is_undo: false }),
        false => "wait 500ms".into(),
    };
    let generator = &mut *author.generator;
    let mut head =
        format!("task t{index}: int by {} priority {}", generator.pick(&["w0", "w1"]), 11 + index);
    if index > 0 && !generator.one_in(3) {
        head += &format!(" after t{}", generator.0.usize(..index));
    }
    // Nobody finishes a task that has no body.
    if generator.one_in(12) {
        return format!("{head} timeout {}", generator.length());
    }
    let more = generator.pick(&["", "", "each _item in items", "retry 1", "timeout 3s"]);
    let ending = "log(\"kept {run}\"); return run";
    format!("{head} {more} {{ serial = serial + 1; let run = serial; {body}; {ending} }}")
}
