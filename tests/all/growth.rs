//! Jobs that take a moment if time grows in step with their size, and far too long otherwise.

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
          return added.len == 7500000 and written.lines.len == 150000 and kept == items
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
