//! `hill sim --plot` and `hill graph`.

use std::fs;

use crate::support::{Project, Ran, files, tool};

const FIRST_COLOUR: &str = "#0072B2";

fn plot(program: &str, input: &str, length: &str) -> String {
    let project = Project::with(program);
    project.write("in.jsonl", input);
    project
        .hill(&["sim", "main.hill", "-i", "in.jsonl", "--for", length, "--plot", "out.svg"])
        .succeeds();
    fs::read_to_string(project.path("out.svg")).unwrap()
}

fn attribute<'a>(element: &'a str, name: &str) -> &'a str {
    element.split(&format!(" {name}=\"")).nth(1).unwrap().split('"').next().unwrap()
}

fn elements<'a>(svg: &'a str, tag: &'a str, colour: &'a str) -> impl Iterator<Item = &'a str> {
    svg.lines().filter(move |line| line.starts_with(tag) && line.contains(colour))
}

/// The points of each line in the first colour.
fn lines(svg: &str) -> Vec<Vec<(i32, i32)>> {
    let point =
        |text: &str| text.split_once(',').map(|(x, y)| (x.parse().unwrap(), y.parse().unwrap()));
    let points = |line| attribute(line, "points").split(' ').filter_map(point).collect();
    elements(svg, "<polyline", FIRST_COLOUR).map(points).collect()
}

/// The widths of the blocks of a colour, to the nearest of the 9 seconds that these plots last.
fn blocks(svg: &str, colour: &str) -> Vec<i32> {
    let seconds = |block| (attribute(block, "width").parse::<i32>().unwrap() + 50) / 100;
    elements(svg, "<rect", colour).map(seconds).collect()
}

#[test]
fn a_stale_sense_and_a_crash_are_gaps() {
    let input = "{\"t\":0,\"x\":1}\n{\"t\":4,\"x\":2}\n{\"t\":5,\"$restart\":2}\n{\"t\":8,\"x\":3}";
    let lines = lines(&plot("sense x: float { stale 2s }", input, "9s"));
    let second = |x: i32| (x - lines[0][0].0 + 50) / 100;
    let spans = lines.iter().map(|line| (second(line[0].0), second(line.last().unwrap().0)));
    assert_eq!(Vec::from_iter(spans), [(0, 2), (4, 5), (8, 9)]);
}

#[test]
fn outputs_and_runs_are_bands_and_a_failure_is_marked() {
    let program = "
        event go
        output pump: bool { safe false }
        instinct water { on go; do { hold pump = true; wait 3s; fail \"dry\" } }";
    let svg = plot(program, "{\"t\":2,\"go\":true}", "9s");
    assert_eq!(blocks(&svg, FIRST_COLOUR), [3]);
    assert_eq!(blocks(&svg, "#6E7896"), [3]);
    assert_eq!(blocks(&svg, "#C62828"), [0]);
}

#[test]
fn a_pheromone_fades_and_ends_between_steps() {
    let program = |decay| {
        format!(
            "pheromone p {{ decay {decay} }}\nevent go\ninstinct mark {{ on go; do p.deposit() }}"
        )
    };
    let heights = |decay| {
        let line = lines(&plot(&program(decay), "{\"t\":0,\"go\":true}", "9s")).remove(0);
        let mut heights: Vec<_> = line.into_iter().map(|(_, y)| y).collect();
        heights.dedup();
        assert!(heights.is_sorted(), "{heights:?}");
        heights.len()
    };
    assert!(heights("half_life(2s)") > 50 && heights("linear(4s)") > 50);
    assert!((2..=3).contains(&heights("ttl(4s)")));
}

#[test]
fn devices_that_are_apart_are_plotted_too() {
    let program = "
        link mesh = nats(\"nats://localhost\")
        sense dark: bool
        output lamp: bool { safe false }
        instinct light { when dark; hold lamp = true }
        device eye { via mesh; runs dark }
        device hall { via mesh; runs * }";
    let svg = plot(program, "{\"t\":0,\"dark\":true}\n{\"t\":2,\"$cut\":\"eye\"}", "9s");
    let blocks = blocks(&svg, FIRST_COLOUR);
    assert!(matches!(blocks[..], [9, 4 | 5]), "{blocks:?}");
}

#[test]
fn text_stays_text() {
    let svg = plot("sense 状態: string", "{\"t\":0,\"状態\":\"<script>&\\u0001\"}", "9s");
    assert!(svg.contains("状態") && svg.contains("&lt;script&gt;&amp; \n"), "{svg}");
}

#[test]
fn the_size_does_not_grow_with_the_readings() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut row = |t| format!("{{\"t\":{t},\"x\":{},\"on\":{}}}\n", random.f64(), random.bool());
    let input: String = (0..20_000).map(&mut row).collect();
    assert!(plot("sense x: float\nsense on: bool", &input, "20000s").len() < 40_000);
}

#[test]
fn a_failed_simulation_is_plotted_and_only_an_svg_is_written() {
    let project = Project::with("sense x: int\ninvariant small = x < 5");
    project.write("in.jsonl", "{\"t\":0,\"x\":1}\n{\"t\":3,\"x\":9}");
    project.hill(&["sim", "main.hill", "-i", "in.jsonl", "--plot", "out.svg"]).fails(1, "`small`");
    assert_eq!(lines(&fs::read_to_string(project.path("out.svg")).unwrap()).len(), 1);
    project.hill(&["sim", "main.hill", "--for", "1s", "--plot", "main.hill"]).fails(2, ".svg");
    project
        .hill(&["sim", "main.hill", "--for", "0s", "--plot", "no/out.svg"])
        .fails(1, "cannot write");
}

const TWO_DEVICES: &str = "
    link mesh = nats(\"nats://localhost\")
    sense 温度: degC
    sense end: bool
    output node: bool { safe false; only_if end }
    let hot = 温度 > 40degC for 5s
    action warm() { hold node = true; wait 1min }
    instinct chauffé { when end; do warm() }
    reflex стоп { when hot; hold node = false }
    device graph { via mesh; runs chauffé }
    device subgraph { via mesh; runs * }";

#[test]
fn the_graph_as_mermaid() {
    let expected = r#"flowchart LR
  subgraph device0 ["graph"]
    rule0("chauffé<br>instinct 50")
  end
  subgraph device1 ["subgraph"]
    sense0(["温度<br>sense"])
    sense1(["end<br>sense"])
    output0[["node<br>output"]]
    rule1("стоп<br>reflex 200"):::reflex
  end
  sense0 ==> rule1
  sense1 -. only_if .-> output0
  sense1 --> rule0
  rule0 --> output0
  rule1 ==> output0
  classDef reflex stroke:#c62828,stroke-width:3px;
  linkStyle 0,4 stroke:#c62828;
"#;
    assert_eq!(
        Project::with(TWO_DEVICES).hill(&["graph", "main.hill"]).succeeds().stdout,
        expected
    );
}

#[test]
#[ignore = "needs graphviz"]
fn graphviz_reads_the_dot() {
    let project = Project::with(TWO_DEVICES);
    let layout = |path: &str| {
        project
            .write("out.dot", project.hill(&["graph", path, "--format", "dot"]).succeeds().stdout);
        Ran::of(tool("dot").arg("-Tplain").arg(project.path("out.dot"))).succeeds().stdout
    };
    let ours = layout("main.hill");
    assert!(ours.contains("温度") && ours.matches("\nedge ").count() == 5, "{ours}");
    let colony = layout(files("lang-examples/colony/ants.hill", "hill")[0].to_str().unwrap());
    assert!(colony.contains("scent\\npheromone"), "{colony}");
}
