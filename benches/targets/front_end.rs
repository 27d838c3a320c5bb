//! `hill check`, `hill fmt`, and an edit in `hill lsp`, each as a user starts it.
//!
//! The programs are generated. Their conditions are drawn at random, so that the parser cannot get
//! by on lines that it has seen before.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::process::{Child, ChildStdout, Stdio};

use criterion::{BenchmarkId, SamplingMode, Throughput};
use fastrand::Rng;
use lsp_server::{Message, Notification, Request};
use serde_json::{Value as Json, json};

use crate::tools::{criterion, finish, folder, hill, seconds};
use crate::verdict::{at_least, at_most};

const SIZES: [usize; 3] = [1_000, 10_000, 100_000];
const URI: &str = "untitled:main";

/// About zone `n` and the one before it.
fn condition(random: &mut Rng, n: usize, depth: u32) -> String {
    let zone = n.saturating_sub(random.usize(..2));
    let (number, sign) = (random.u32(5..40), ["<", ">", "<=", ">="][random.usize(..4)]);
    let mut part = || condition(&mut random.fork(), n, depth - 1);
    match (depth, number % 8) {
        (1.., 0..3) => format!("{} or {}", part(), part()),
        (1.., 3) => format!("not ({})", part()),
        (1.., 4) => format!("(({}) for {number}min)", part()),
        (_, 0 | 5) => format!("temp_{zone} {sign} {number}degC"),
        (_, 1 | 6) => format!("soil_{zone}.mean(1h) {sign} {number}.5%"),
        (_, 2) => format!("abs(temp_{zone} - temp_{n}) {sign} 2degC"),
        (_, 3) => format!("clock in 06:00..22:{}", number + 10),
        _ => format!("doses_{zone} {sign} {number}"),
    }
}

fn zone(random: &mut Rng, n: usize) -> String {
    let [cold, dry, hot, tired] = [(); 4].map(|()| condition(random, n, 2));
    format!(
        r#"
/// The air in zone {n}.
sense temp_{n}: degC from hub.topic("zones/{n}/air") {{
  path "temperature"
  stale 30min
}}
sense soil_{n}: % from hub.topic("zones/{n}/soil") {{ stale 2h; valid 0%..100% }}
output heater_{n}: bool to hub.publish("zones/{n}/heat", if value then "ON" else "OFF") {{
  safe false
  min_off 2min
}}
output valve_{n}: bool {{ safe false; max_on 10min }}
state doses_{n}: int = 0
let dry_{n} = {dry}

// It waters in pulses, so that the soil can take it up.
action dose_{n}(length: duration) uses water {{
  repeat 3 {{
    hold valve_{n} = true
    wait length / 3
  }}
  doses_{n} = doses_{n} + 1
  log("Zone {n} has had {{doses_{n}}} doses")
}}

instinct warm_{n} priority 60 {{
  when {cold}
  hold heater_{n} = true
}}

instinct water_{n} {{
  when dry_{n} and not ({tired})
  every 1h
  do dose_{n}(20s)
}}

reflex overheat_{n} {{
  when {hot} until temp_{n} < 30degC
  hold heater_{n} = false
}}
"#
    )
}

/// A program of about this many lines, with no error in it.
fn program(lines: usize) -> String {
    let mut random = Rng::with_seed(1);
    let zones = lines / zone(&mut random, 0).lines().count();
    let zones: String = (0..zones).map(|n| zone(&mut random, n)).collect();
    format!("link hub = mqtt(\"mqtt://localhost\")\nresource water\n{zones}")
}

/// A language server with one file open.
struct Editor {
    server: Child,
    answers: BufReader<ChildStdout>,
    version: u32,
}

impl Editor {
    fn open(folder: &Path, text: &str) -> Self {
        let mut command = hill(folder, &["lsp"]);
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(server.stdout.take().unwrap());
        let mut editor = Self { server, answers, version: 0 };
        editor.send(Request::new(0.into(), "initialize".into(), json!({})).into());
        editor.notify("initialized", json!({}));
        editor.notify(
            "textDocument/didOpen",
            json!({ "textDocument": { "uri": URI, "text": text } }),
        );
        editor.diagnostics();
        editor
    }

    fn send(&mut self, message: Message) {
        message.write(self.server.stdin.as_mut().unwrap()).unwrap();
    }

    fn notify(&mut self, method: &str, params: Json) {
        self.send(Notification::new(method.into(), params).into());
    }

    fn diagnostics(&mut self) -> Json {
        loop {
            if let Message::Notification(mut it) =
                Message::read(&mut self.answers).unwrap().unwrap()
            {
                return it.params["diagnostics"].take();
            }
        }
    }

    /// Retypes a letter of the first `stale`, wrongly every other time, and waits for the verdict.
    fn edit(&mut self) {
        self.version += 1;
        let is_wrong = self.version % 2 == 1;
        let at = |character| json!({ "line": 6, "character": character });
        let change = json!({ "range": { "start": at(2), "end": at(3) }, "text": if is_wrong { "x" } else { "s" } });
        let document = json!({ "uri": URI, "version": self.version });
        self.notify(
            "textDocument/didChange",
            json!({ "textDocument": document, "contentChanges": [change] }),
        );
        assert_eq!(self.diagnostics()[0]["severity"] == 1, is_wrong);
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        // That closes its input, which ends it.
        let _ = self.server.wait();
    }
}

pub fn run() {
    let (folder, mut criterion) = (folder(), criterion());
    let (folder, file) = (folder.path(), folder.path().join("main.hill"));
    let mut group = criterion.benchmark_group("front_end");
    group.sampling_mode(SamplingMode::Flat);
    let lines = SIZES.map(|size| {
        let text = program(size);
        std::fs::write(&file, &text).unwrap();
        group.throughput(Throughput::Elements(text.lines().count() as u64));
        group.bench_function(BenchmarkId::new("check", size), |bencher| {
            bencher.iter(|| finish(&mut hill(folder, &["check", "main.hill"])));
        });
        group.bench_function(BenchmarkId::new("fmt", size), |bencher| {
            bencher.iter(|| finish(hill(folder, &["fmt", "-"]).stdin(File::open(&file).unwrap())));
        });
        let mut editor = Editor::open(folder, &text);
        group.bench_function(BenchmarkId::new("edit", size), |bencher| {
            bencher.iter(|| editor.edit());
        });
        text.lines().count() as f64
    });
    group.finish();
    for name in ["check", "fmt", "edit"] {
        let speeds =
            [0, 1, 2].map(|at| lines[at] / seconds(&format!("front_end/{name}/{}", SIZES[at])));
        at_least(
            &format!("front_end, {name}: lines a second, from 10,000 lines up"),
            speeds[1].min(speeds[2]),
            200_000.0,
        );
        let growth = 10.0 * (speeds[0] / speeds[1]).max(speeds[1] / speeds[2]);
        at_most(&format!("front_end, {name}: time for ten times the lines"), growth, 12.0);
    }
}
