//! Runs the programs in `tests/cases`, whose comments say what goes in and what must come out.
//!
//! ```text
//! //: for 10min          options for `hill sim`: for, from, seed
//! //: ordered            writes at one instant must come in the order given
//! //> 10 temp=5 on=true  at 10 s, these readings arrive together (values are JSON)
//! //> 30 $restart=60     at 30 s, crash; start again 60 s later
//! //< 10 heater=true     at 10 s, these outputs are written
//! //< 10 log some text   at 10 s, this is logged
//! code //! priority-tie  `hill check` reports this error on this line
//! //! task-cycle         alone on a line: it reports this error, on any line
//! ```
//!
//! Every write, log and error must be listed. Logs keep their order. Times may be 2 ms off.

use std::fs;
use std::path::Path;

use serde_json::{Deserializer, Map, Value as Json};

use crate::support::{Project, files};

/// A time in seconds, an output's name or `log`, and a value.
type Line = (f64, String, Json);

#[test]
fn rules() {
    run_folder("rules");
}

#[test]
fn checks() {
    run_folder("checks");
}

#[test]
fn actions() {
    run_folder("actions");
}

#[test]
fn restart() {
    run_folder("restart");
}

#[test]
fn colony() {
    run_folder("colony");
}

#[test]
fn devices() {
    run_folder("devices");
}

fn run_folder(folder: &str) {
    let cases = files(Path::new("tests/cases").join(folder), "hill");
    assert!(!cases.is_empty());
    let faults = cases.iter().filter_map(|case| {
        let text = fs::read_to_string(case).unwrap();
        let run = if text.contains("//!") { check_errors } else { check_trace };
        Some(format!("{}: {}", case.display(), run(&text).err()?))
    });
    let faults: Vec<_> = faults.collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

/// These programs say what they expect in `test` blocks.
#[test]
fn tested() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases/tested");
    let results = Project::with("").hill(&["test", folder, "--json"]).succeeds().rows();
    assert!(results.len() >= 8, "{results:?}");
}

fn check_errors(text: &str) -> Result<(), String> {
    let marks = text.lines().zip(1..).filter_map(|(line, number)| {
        let (code, mark) = line.split_once("//!")?;
        Some((mark.trim(), (!code.trim().is_empty()).then_some(number)))
    });
    let wanted: Vec<_> = marks.collect();
    let ran = Project::with(text).hill(&["check", "main.hill", "--json"]);
    let errors: Vec<_> = ran.rows().into_iter().filter(|row| row["severity"] == "error").collect();
    let is_found = |(code, line): &(&str, Option<u64>)| {
        errors.iter().any(|row| row["code"] == *code && line.is_none_or(|line| row["line"] == line))
    };
    let is_right =
        ran.status == Some(1) && errors.len() == wanted.len() && wanted.iter().all(is_found);
    is_right.then_some(()).ok_or_else(|| format!("wanted {wanted:?}, got {ran:?}"))
}

fn check_trace(text: &str) -> Result<(), String> {
    let case = Case::read(text);
    assert!(!case.writes.is_empty() || !case.logs.is_empty(), "the case expects nothing");
    let mut args = vec!["sim", "main.hill", "--input", "in.jsonl", "--json"];
    args.extend(case.options.iter().map(String::as_str));
    let ran = Project::with(text).write("in.jsonl", &case.input).hill(&args);
    if ran.status != Some(0) {
        return Err(format!("exit {:?}: {}", ran.status, ran.stderr));
    }
    let (mut writes, mut logs) = (Vec::new(), Vec::new());
    for row in ran.rows() {
        let time = row["t"].as_f64().unwrap();
        if let Some(output) = row["output"].as_str() {
            writes.push((time, output.to_owned(), row["value"].clone()));
        } else if let Some(text) = row.get("log") {
            logs.push((time, "log".to_owned(), text.clone()));
        }
    }
    let mut wanted = case.writes;
    if !case.is_ordered {
        for lines in [&mut wanted, &mut writes] {
            lines.sort_by_key(|(time, name, _)| ((time * 100.0).round() as i64, name.clone()));
        }
    }
    compare(&wanted, &writes).and(compare(&case.logs, &logs))
}

fn compare(wanted: &[Line], got: &[Line]) -> Result<(), String> {
    let is_same = |(a, b): (&Line, &Line)| {
        let are_close = |(x, y): (f64, f64)| (x - y).abs() <= 1e-9 + 1e-6 * x.abs();
        let values_agree = a.2.as_f64().zip(b.2.as_f64()).map_or(a.2 == b.2, are_close);
        (a.0 - b.0).abs() <= 0.002 && a.1 == b.1 && values_agree
    };
    let mut pairs = (0..wanted.len().max(got.len())).map(|at| (wanted.get(at), got.get(at)));
    match pairs.find(|(wanted, got)| !wanted.zip(*got).is_some_and(is_same)) {
        Some((wanted, got)) => Err(format!("wanted {wanted:?}, got {got:?}")),
        None => Ok(()),
    }
}

#[derive(Default)]
pub struct Case {
    pub options: Vec<String>,
    is_ordered: bool,
    pub input: String,
    writes: Vec<Line>,
    logs: Vec<Line>,
}

impl Case {
    pub fn read(text: &str) -> Self {
        let mut case = Self::default();
        for line in text.lines() {
            let mut words = line.splitn(3, ' ');
            let [mark, head, rest] = [(); 3].map(|()| words.next().unwrap_or_default());
            let time = || head.parse::<f64>().unwrap();
            match (mark, rest.strip_prefix("log ")) {
                ("//:", _) if head == "ordered" => case.is_ordered = true,
                ("//:", _) => case.options.extend([format!("--{head}"), rest.into()]),
                ("//>", _) => {
                    let mut step = Map::from_iter([("t".into(), head.parse().unwrap())]);
                    step.extend(pairs(rest));
                    case.input += &format!("{}\n", Json::Object(step));
                }
                ("//<", Some(log)) => case.logs.push((time(), "log".into(), log.into())),
                ("//<", None) => {
                    case.writes.extend(pairs(rest).into_iter().map(|(name, v)| (time(), name, v)));
                }
                _ => {}
            }
        }
        case
    }
}

/// `a=1 b="two words"`.
fn pairs(mut text: &str) -> Vec<(String, Json)> {
    let mut pairs = Vec::new();
    while let Some((name, rest)) = text.split_once('=') {
        let mut values = Deserializer::from_str(rest).into_iter();
        pairs.push((name.trim().to_owned(), values.next().unwrap().unwrap()));
        text = &rest[values.byte_offset()..];
    }
    pairs
}
