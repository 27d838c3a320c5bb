//! What is renamed or moved is found again, and nothing gets another's memory.

use hill::Input;

use super::{WAYS, Way, ask, set, state, telling, times_heard};
use crate::host::rig::Rig;

const TEMP: &str = "sense temp: degC from hub.topic(\"temp\") { stale 1d }\n";
const HOT: &str = "(temp > 40degC until temp < 20degC)";
const COLD: &str = "(temp < -30degC until temp > 60degC)";

/// What `text` says at 35 degrees after an edit, when it was 50 degrees before.
fn after_heat(way: Way, before: &str, after: &str, text: &str) -> String {
    let mut rig = Rig::started(&format!("{TEMP}{before}"));
    rig.publish("temp", "50", false).publish("temp", "35", false);
    ask(way.edit(&mut rig, &telling(text, &format!("{TEMP}{after}"))).publish("temp", "35", false))
}

#[test]
fn a_latch_is_found_by_its_expression() {
    let other = "(temp > 90degC until temp < 10degC)";
    let agent =
        "agent Guard(t: degC) { let a = t > 40degC until t < 20degC }\nagent g = Guard(temp)";
    let edits = [
        (format!("let b = {HOT}"), "{b}", "true"),
        (format!("let a = {COLD} or {HOT}"), "{a}", "true"),
        (format!("let a = {other} or {HOT}"), "{a}", "true"),
        (format!("let a = {COLD} or {}", HOT.replace("40", "45")), "{a}", "true"),
        (format!("let a = {}", HOT.replace("40", "45")), "{a}", "true"),
        (format!("let a = {}", HOT.replace('>', ">=")), "{a}", "true"),
        ("let over = temp > 40degC\nlet b = over until temp < 20degC".into(), "{b}", "true"),
        (agent.into(), "{g.a}", "true"),
        // The name stands for another expression.
        (format!("let a = {COLD}"), "{a}", "false"),
        (format!("let a = {other}\nlet b = {HOT}"), "{a} {b}", "false true"),
    ];
    for (way, (after, text, wanted)) in
        WAYS.iter().flat_map(|way| edits.iter().map(move |it| (way, it)))
    {
        assert_eq!(
            after_heat(*way, &format!("let a = {HOT}"), after, text),
            *wanted,
            "{way:?} {after}"
        );
    }
}

#[test]
fn two_latches_that_swap_their_names_keep_their_own_memories() {
    let lets = |a: &str, b: &str| format!("let {a} = {HOT}\nlet {b} = {}", HOT.replace("40", "90"));
    for way in WAYS {
        assert_eq!(after_heat(way, &lets("a", "b"), &lets("b", "a"), "{a} {b}"), "false true");
    }
}

#[test]
fn a_rule_keeps_its_latch_when_another_takes_up_its_old_threshold() {
    let rules = |a: &str, b: &str| {
        let rule = |name, limit| {
            let latch = HOT.replace("40", limit);
            format!(
                "output {name}_on: bool {{ safe false }}\ninstinct {name} {{ when {latch}; hold {name}_on = true }}\n"
            )
        };
        rule("a", a) + &rule("b", b)
    };
    for way in WAYS {
        assert_eq!(
            after_heat(way, &rules("36", "40"), &rules("40", "45"), "{a_on} {b_on}"),
            "true true"
        );
    }
}

#[test]
fn a_latch_follows_a_sense_that_is_renamed_with_it() {
    for way in WAYS {
        let mut rig = Rig::started(&format!("{TEMP}let a = {HOT}"));
        rig.publish("temp", "50", false).publish("temp", "35", false);
        let after =
            format!("{TEMP}let b = {HOT}").replace("temp:", "heat:").replace("temp ", "heat ");
        assert_eq!(
            ask(way.edit(&mut rig, &telling("{b}", &after)).publish("temp", "35", false)),
            "true"
        );
    }
}

#[test]
fn a_renamed_timer_and_window_go_on() {
    let program = |a: &str, b: &str| {
        let lets = format!("{TEMP}let {a} = temp > 0degC for 1min\nlet {b} = temp.max(1h)");
        telling(&format!("{{{a}}} {{{b}}}"), &lets)
    };
    for way in [Way::Reload, Way::Stop] {
        let mut rig = Rig::started(&program("a", "b"));
        rig.publish("temp", "50", false).wait(40_000);
        way.edit(&mut rig, &program("b", "a")).publish("temp", "10", false);
        assert_eq!(ask(&mut rig), "false 50");
        assert_eq!(ask(rig.wait(20_000)), "true 50");
    }
}

#[test]
fn a_window_over_another_sense_begins_again() {
    let program =
        |of| telling("{top}", &format!("sense a: degC\nsense b: degC\nlet top = {of}.max(1h)"));
    let mut rig = Rig::started(&program("a"));
    rig.give("a", 50.0);
    assert_eq!(ask(Way::Reload.edit(&mut rig, &program("b")).give("b", 10.0)), "10");
}

#[test]
fn a_renamed_rule_does_not_fire_again_and_its_run_goes_on() {
    let program = |name| {
        format!(
            r#"instinct {name} {{ do {{ hub.publish("dose", "1"); wait 1min; hub.publish("end", "1") }} }}"#
        )
    };
    for way in [Way::Reload, Way::Crash] {
        let mut rig = Rig::started(&program("feed"));
        assert_eq!(way.edit(&mut rig, &program("dose")).wait(120_000).heard(), ["60000 end=1"]);
    }
}

#[test]
fn a_renamed_rule_keeps_its_cooldown() {
    let program = |name| {
        format!(
            "event go\ninstinct {name} {{ on go; cooldown 1h; do hub.publish(\"dose\", \"1\") }}"
        )
    };
    for way in WAYS {
        let mut rig = Rig::started(&program("a"));
        way.edit(rig.emit("go"), &program("b")).emit("go").wait(1000);
        assert_eq!(times_heard(&mut rig, "dose=1"), 1);
    }
}

#[test]
fn a_state_moves_with_its_agent_but_not_to_a_new_one() {
    let counter = "agent Counter(bell: event) { state n: int = 0; instinct add { on bell; do { n = n + 1 } } }";
    let with = |instances: &str| format!("event x\nevent y\nevent z\n{counter}\n{instances}");
    for way in WAYS {
        let mut rig = Rig::started("state n: int = 0");
        way.edit(set(&mut rig, "n", 7), &with("agent a = Counter(x)"));
        way.edit(&mut rig, &with("agent a = Counter(x)\nagent b = Counter(y)")).emit("y");
        way.edit(&mut rig, &with("agent d = Counter(y)\nagent c = Counter(x)"));
        assert_eq!([state(&rig, "c.n"), state(&rig, "d.n")], ["7", "1"]);
        way.edit(&mut rig, &with("agent d = Counter(y)\nagent e = Counter(z)"));
        assert_eq!(state(&rig, "e.n"), "0");
    }
}

fn pump(name: &str, topic: &str, limit: &str) -> String {
    format!(
        "output {name}: bool to hub.publish(\"{topic}\", value) {{ safe false; {limit} }}
        instinct fill_{name} {{ hold {name} = true }}\n"
    )
}

#[test]
fn limits_follow_the_place_of_a_renamed_output_and_the_name_of_a_moved_one() {
    for (way, limit) in
        WAYS.into_iter().flat_map(|way| [(way, "quota 2s per 1d"), (way, "max_on 2s")])
    {
        let mut rig = Rig::started(&pump("a", "one", limit));
        way.edit(rig.wait(5000), &pump("b", "one", limit));
        way.edit(&mut rig, &pump("b", "two", limit)).wait(60_000);
        // A stop lets go of the output, which clears `max_on` as ever.
        if way != Way::Stop || limit.starts_with("quota") {
            assert_eq!(times_heard(&mut rig, "true"), 0, "{way:?} {limit}");
        }
    }
}

#[test]
fn an_override_stays_with_its_device_when_two_outputs_swap_names() {
    let program = |a, b| {
        let output = |name, topic| {
            format!("output {name}: bool to hub.publish(\"{topic}\", value) {{ safe false }}\n")
        };
        telling("{a} {b}", &(output(a, "one") + &output(b, "two")))
    };
    for way in WAYS {
        let mut rig = Rig::started(&program("a", "b"));
        rig.input(Input::SetOverride(
            rig.host.engine().output("a").unwrap(),
            Some((true.into(), 60_000)),
        ));
        assert_eq!(ask(way.edit(&mut rig, &program("b", "a"))), "false true");
        assert_eq!(times_heard(&mut rig, "two=true"), 0);
    }
}

#[test]
fn a_reading_stays_with_its_source() {
    let program = |name: &str, source: &str| {
        telling(&format!("{{known({name})}}"), &format!("sense {name}: degC from {source}"))
    };
    let edits = [
        ("heat", r#"hub.topic("a") { path "t"; stale 2h }"#, "true"),
        ("temp", r#"hub.topic("b") { path "t"; stale 1h }"#, "false"),
        ("temp", r#"hub.topic("a") { path "u"; stale 1h }"#, "false"),
        (
            "temp",
            "hub.topic(\"a\") { path \"t\"; stale 1h }\nlink hub = mqtt(\"mqtt://b\")",
            "false",
        ),
    ];
    for ((name, source, is_known), way) in
        edits.into_iter().flat_map(|it| [(it, Way::Reload), (it, Way::Stop)])
    {
        let mut rig = Rig::started(&program("temp", r#"hub.topic("a") { path "t"; stale 1h }"#));
        rig.publish("a", r#"{"t": 5}"#, false);
        assert_eq!(ask(way.edit(&mut rig, &program(name, source))), is_known, "{way:?} {source}");
    }
}
