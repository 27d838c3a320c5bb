//! Jobs that take a moment if time grows in step with their size, and far too long otherwise.

use hill::engine::{EffectKind, Saved};
use hill::{Engine, Setup};

use crate::support::Project;

#[track_caller]
fn passes(program: &str) {
    Project::with(program).hill(&["test"]).succeeds();
}

#[test]
fn text_and_lists_grow_in_place() {
    passes(
        r#"
        state notes: string = ""
        state kept: list<int> = []
        action build(): bool {
          let added = ""
          let written = ""
          let items: list<int> = []
          for i in 1..150000 {
            added = added + "Fifty characters, with an é to make it no ASCII.." + "\n"
            written = "{written}{added.len} is its length, which is not counted again\n"
            notes = notes + "Fifty characters, all of which are in plain ASCII."
            items = items + [i]
            kept = concat(kept, [items.len])
            if notes.slice(50 * i - 2, 50 * i) != "I." { return false }
          }
          let are_same = kept == items
          while items.len > 1 { items = items.take(items.len - 1) }
          return added.len == 7500000 and written.lines.len == 150000 and are_same and items == [1]
        }
        test "builds" { expect build() }"#,
    );
}

#[test]
fn growing_in_place_changes_nothing_else() {
    passes(
        r#"
        sense none: string
        state kept: list<int> = [1]
        state notes: string = "é"
        let count = kept.len
        test "copies, readers and unknowns" {
          let before = kept
          kept = kept + [2] + kept
          expect before == [1] and kept == [1, 2, 1] and count == 3
          restart(down: 1s)
          expect kept == [1, 2, 1]
          kept = kept + [3, 4]
          kept = kept.skip(1)
          kept = kept.slice(1, 3)
          expect kept == [1, 3] and count == 2

          repeat 9 { notes = notes + notes }
          let old = notes
          notes = "{notes}{notes.len}"
          expect old.len == 512 and notes.skip(511) == "é512" and notes.slice(1, 3) == "éé"
          try { notes = notes + "x" + none } catch why { log("refused") }
          expect logs == ["refused"] and notes.len == 515
          old = old + none
          expect not known(old)

          let most = 1..1000000
          most = most + [0]
          expect not known(most)
        }"#,
    );
}

#[test]
fn a_test_reads_its_logs_without_copying_them() {
    passes(r#"test "logs" { for i in 1..60000 { log("{i}"); expect logs.len == i } }"#);
}

#[test]
fn many_runs_hold_one_output() {
    passes(
        r#"
        event go: int
        output level: int { safe 0 }
        instinct each { on go as i; slots 20000; do { hold level = i; wait 1s * (20001 - i) } }
        test "the latest hold wins" {
          for i in 1..20000 { emit go(i) }
          expect level == 20000
          wait 19999s
          expect level == 1
        }"#,
    );
}

#[test]
fn starts_that_wait_for_other_resources_are_left_alone() {
    let cells = (0..2000).map(|i| format!("sense s{i}: bool; agent c{i} = Cell(s{i})\n"));
    let steps = (0..2000).map(|i| format!("s{i} = true\n"));
    passes(&format!(
        r#"
        agent Cell(go: bool) {{
          resource arm
          action work() uses arm {{ wait 1h }}
          instinct first {{ when go; do work() }}
          instinct second priority 40 {{ when go; do work() }}
        }}
        {}
        test "each waits its turn" {{ {} wait 1h; expect c0.work.runs == 2 }}"#,
        cells.collect::<String>(),
        steps.collect::<String>()
    ));
}

#[test]
fn a_deposit_wakes_only_those_who_watch_its_place() {
    let rules = (0..3000).map(|i| {
        format!("instinct r{i} {{ when p.at(\"{i}\") > 0.5; do {{ seen = seen + 1 }} }}\n")
    });
    passes(&format!(
        r#"
        pheromone p {{ decay half_life(1h) }}
        state seen: int = 0
        {}
        test "each" {{
          repeat 10 {{ for i in 0..2999 {{ p.deposit(at: "{{i}}"); p.clear(at: "{{i}}") }} }}
          expect seen == 30000
        }}"#,
        rules.collect::<String>()
    ));
}

/// With a crash now and then, after which each item must still be logged once and in order.
#[test]
fn a_save_writes_neither_a_whole_queue_nor_a_whole_list_again() {
    let program = r#"
        event item: int
        instinct fill { on start; when one.runs == 0; do { for i in 1..500 { emit item(i) } } }
        instinct each { on item as i; do one(i) }
        instinct rest { on one.done; when one.runs == 500 and many.runs == 0; do many() }
        action one(i: int) { log("{i}"); wait 1s }
        action many() { let items = 501..1500; for i in items { log("{i}"); wait 1s } }"#;
    let compiled = hill::compile("main.hill", program).unwrap();
    let mut engine = Engine::new(compiled.clone(), Setup::default());
    let (mut disk, mut logs, mut written) = (Saved::default(), Vec::new(), 0);
    for second in 0..1510 {
        engine.advance(second * 1000);
        engine.step();
        logs.extend(engine.effects().filter_map(|effect| match effect.kind {
            EffectKind::Log(text) => text.parse::<i32>().ok(),
            _ => None,
        }));
        let changes = engine.take_changes(false);
        written += changes.iter().flat_map(|(_, part)| part).map(String::len).sum::<usize>();
        disk.apply(changes);
        if second % 101 == 100 {
            assert_eq!(disk, engine.save());
            engine = Engine::restore(compiled.clone(), Setup::default(), &disk, 0).unwrap();
        }
    }
    assert_eq!(logs, Vec::from_iter(1..=1500));
    assert!(disk.parts.keys().all(|name| Saved::owner(name) == name));
    assert!(written < 1500 * 3000, "{written} bytes");
}
