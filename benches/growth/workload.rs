//! Reads the tables of workloads, and writes a workload out at a size.
//!
//! | In a table | Meaning |
//! |---|---|
//! | `== TITLE / 100 things` | Begins a workload, with its N |
//! | `$ COMMAND` | A step, for `steps.sh`. With none, `hill test p.hill` is timed, and must pass |
//! | `-- NAME` | The lines that follow go to this file, and not to `p.hill` |
//! | `* LINE`, `<<TEXT>>` | The line or the text, once for each `#i` from 0 up to the size |
//! | `#N`, `#j`, `#b`, `#r` | The size; `#i + 1`; 0 and 1 in turn; a scattered number under 100 |
//! | `@NAME` | The lines after `== @NAME`, which is no workload itself |

use std::collections::BTreeMap;

pub struct Workload {
    pub title: &'static str,
    pub size: usize,
    pub items: &'static str,
    lines: Vec<&'static str>,
}

impl Workload {
    pub fn all(table: &'static str) -> Vec<Self> {
        let parts: Vec<_> =
            table.split("\n== ").skip(1).filter_map(|part| part.split_once('\n')).collect();
        let shared = |line: &'static str| {
            parts.iter().find(|(head, _)| *head == line).map_or(line, |(_, body)| body).lines()
        };
        let workloads = parts.iter().filter_map(|(head, body)| {
            let (title, amount) = head.split_once(" / ")?;
            let (size, items) = amount.split_once(' ')?;
            let size = size.parse().expect("a size is a number");
            Some(Self { title, size, items, lines: body.lines().flat_map(shared).collect() })
        });
        workloads.collect()
    }

    pub fn files(&self, size: usize) -> BTreeMap<&str, String> {
        let (mut files, mut name) = (BTreeMap::<_, String>::new(), "p.hill");
        for line in &self.lines {
            if let Some(next) = line.strip_prefix("-- ") {
                name = next;
            } else {
                let (name, line) =
                    line.strip_prefix("$ ").map_or((name, *line), |it| ("steps", it));
                files.entry(name).or_default().push_str(&expand(line, size));
            }
        }
        files.entry("steps").or_insert("timed hill test p.hill; want 1 ' 0 failed'".into());
        files
    }
}

fn expand(line: &str, size: usize) -> String {
    let line = line.replace("#N", &size.to_string()) + "\n";
    if let Some(line) = line.strip_prefix("* ") {
        return repeat(line, size);
    }
    let mut pieces = line.split("<<");
    let start = pieces.next().unwrap_or_default().to_owned();
    let parts = pieces.map(|piece| piece.split_once(">>").expect("a `<<` has its `>>`"));
    parts.fold(start, |all, (text, rest)| all + &repeat(text, size) + rest)
}

fn repeat(text: &str, size: usize) -> String {
    let mut scatter = fastrand::Rng::with_seed(1);
    let copy = |i: usize| {
        let numbers = [("#i", i), ("#j", i + 1), ("#b", i % 2), ("#r", scatter.usize(..100))];
        numbers.iter().fold(text.to_owned(), |text, (mark, n)| text.replace(mark, &n.to_string()))
    };
    (0..size).map(copy).collect()
}
