//! The forms that the engine, saved state and editors rely on.

use std::io;

use hill::check::{NoFiles, SymbolKind, check, check_with_call};
use hill::program::{ExprKind, Live, SignalKind};
use hill::value::{Type, Value};

use super::{accepted, error_codes, in_world};

#[test]
fn a_threshold_converts_and_the_reading_does_not() {
    let program = accepted(in_world(
        "fn twice(t: cm): cm = t * 2\nagent A(v: m, limit: cm) { invariant i = v > twice(limit) + 1mm }\n\
         agent a = A(gap, 3.45cm)\ninvariant j = x > 1",
    ));
    for (invariant, limit) in program.invariants.iter().zip([1.0, 0.07]) {
        let [reading, constant] = Vec::from_iter(invariant.condition.children())[..] else {
            panic!()
        };
        assert!(matches!(reading.kind, ExprKind::Live(Live::Sense(_))));
        assert_eq!(constant.as_constant(), Some(&Value::Float(limit)));
    }
}

#[test]
fn memory_is_named_by_its_owner_and_position() {
    let program = accepted(in_world(
        "agent A() { instinct r { when (door for 1s) until (door for 2s); hold lamp = true } }\n\
         agent bed = A()\nlet fixed = 1\nlet recent = door within 1s",
    ));
    let mut names: Vec<_> = program.signals.iter().map(|it| &*it.item.name).collect();
    names.sort_unstable();
    assert_eq!(names, ["bed.r#for0", "bed.r#for1", "bed.r#until0", "recent", "recent#within0"]);
}

#[test]
fn an_agent_without_instances_leaves_nothing_behind() {
    let program =
        accepted(in_world("agent A(o: output<int>) { sense s: int; let v = s.mean(1s) }"));
    assert_eq!((program.outputs.len(), program.signals.len()), (1, 0));
}

#[test]
fn a_task_takes_parameters_then_results_then_its_item() {
    let program = accepted(in_world(
        "plan p(k: int) {\n task z by crew after b each i in a { log(i + k) }\n\
         task a: list<int> by crew { let b = 1; return [b] }\n task b by crew\n}",
    ));
    let tasks = &program.plans.first().unwrap().tasks;
    assert_eq!((&tasks[0].needs[..], &tasks[1].needs[..]), (&[1, 2][..], &[][..]));
    let params = &program.actions[tasks[0].action.unwrap()].params;
    assert_eq!(params.iter().map(|(name, _)| &**name).collect::<Vec<_>>(), ["k", "a", "b", "i"]);
}

#[test]
fn a_file_is_read_once_from_its_importers_folder() {
    let files = |path: &str| match path {
        "farm/lib/zones.hill" => Ok("use \"../shared.hill\"\nlet dry = shared.soil < 30%".into()),
        "farm/shared.hill" => Ok("use \"./lib/zones.hill\"\nsense soil: %".into()),
        _ => Err(io::Error::from(io::ErrorKind::NotFound)),
    };
    let main =
        "use \"lib/zones.hill\"\nuse \"shared.hill\" as s\ninvariant i = zones.dry or s.soil > 1%";
    let program = accepted(check("farm/main.hill", main, &files));
    assert_eq!(program.senses.iter().map(|it| &*it.item.name).collect::<Vec<_>>(), ["s.soil"]);
    assert!(
        matches!(&*program.signals, [dry] if dry.item.name == "zones.dry" && matches!(dry.kind, SignalKind::Let(_)))
    );
}

#[test]
fn a_call_from_the_command_line_is_checked_and_wrapped() {
    let source = "action greet(who: string): int { return who.len }";
    let checked = check_with_call("main.hill", source, &NoFiles, Some("greet(\"ants\")"));
    let call = checked.call.unwrap();
    let action = &accepted(checked).actions[call];
    assert_eq!((action.params.len(), &action.returns), (0, &Type::Int));
    let wrong = check_with_call("main.hill", source, &NoFiles, Some("greet(1)"));
    assert_eq!(error_codes(&wrong), ["type-mismatch"]);
}

#[test]
fn variables_are_listed_except_for_those_of_tests() {
    let program = accepted(in_world(
        "link l = mqtt(env(\"B\"), password: secret(\"A\"))\ntest \"t\" { log(env(\"C\")) }",
    ));
    let variables: Vec<_> = program.variables.iter().map(|it| (&*it.name, it.is_secret)).collect();
    assert_eq!(variables, [("A", true), ("B", false)]);
}

#[test]
fn the_index_leads_from_a_use_to_its_declaration() {
    let source = "/// Inside.\nsense t: degC\naction a(n: int) { log(t * n) }";
    let checked = check("main.hill", source, &NoFiles);
    let at = |text| {
        let start = source.rfind(text).unwrap() as u32;
        checked.index.iter().find(|it| it.span.file.0 == 0 && it.span.start == start).unwrap()
    };
    let (sense, parameter) = (at("t * n"), at("n)"));
    assert_eq!(
        (sense.declaration, sense.kind, &*sense.doc),
        (at("t: degC").span, SymbolKind::Sense, "Inside.")
    );
    assert_eq!((parameter.declaration, &parameter.ty), (at("n: int").span, &Some(Type::Int)));
}
