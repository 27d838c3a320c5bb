use hill::program::facts::Placement;
use hill::program::{DeviceId, OutputId, Placed, SenseId};

use super::{assert_finds, checked};

const PRELUDE: &str = r#"
link mesh = nats("nats://localhost")
link hub = mqtt("mqtt://localhost")
sense gap: cm
output motor: bool { safe false }
"#;

#[test]
fn unplaced() {
    let wrong = ["agent Zone() { sense wet: bool; output valve: bool { safe false } }
             agent bed = Zone()
             device pi { runs gap, motor }"];
    let right = ["let near = gap < 5cm; device pi { runs gap, motor }"];
    assert_finds("unplaced", PRELUDE, &wrong, &right);
}

#[test]
fn placed_twice() {
    let wrong = [
        "device a { runs gap, motor }
             device b { runs gap }",
        "device a { runs * }
             device b { runs * }",
    ];
    let right = ["worker w; device a { runs w, gap }; device b { runs w, * }"];
    assert_finds("placed-twice", PRELUDE, &wrong, &right);
}

#[test]
fn no_route() {
    let wrong = ["instinct go { when gap > 5cm; hold motor = true }
             device a { via hub; runs gap, motor }
             device b { via mesh; runs go }"];
    let right = [
        "device a { runs gap }; device b { runs motor }",
        "instinct go { when gap > 5cm; hold motor = true }
         device a { via hub, mesh; runs * }; device b { via mesh; runs go }",
    ];
    assert_finds("no-route", PRELUDE, &wrong, &right);
}

#[test]
fn not_allowed() {
    let wrong = ["action save() { file.write(\"a\", gap); file.write(\"b\", gap) }
             device pi { runs *; allow read }"];
    let right = ["action save() { file.write(\"a\", gap) }
         device pi { via mesh; runs *; allow read }; device nas { via mesh; runs save; allow write }"];
    assert_finds("not-allowed", PRELUDE, &wrong, &right);
}

#[test]
fn no_store() {
    let wrong = [
        "pheromone food { decay never }
             instinct mark { do food.deposit() }
             instinct seek { when food.strength > 0.5; do log(\"food\") }
             device a { via mesh; runs * }
             device b { via mesh; runs seek }",
        "worker w
             plan p() { task t by w { wait 1s } }
             instinct go { do p() }
             device a { via mesh; runs * }
             device b { via mesh; runs w }",
        "store hub
             pheromone food { decay never }
             action eat() { let meal = food.take() }",
    ];
    let right = [
        "store hub; pheromone food { decay never }; instinct mark { do food.deposit() }",
        "store mesh; worker w; plan p() { task t by w { wait 1s } }; instinct go { do p() }
         device a { via mesh; runs * }; device b { via mesh; runs w }",
    ];
    assert_finds("no-store", PRELUDE, &wrong, &right);
}

#[test]
fn reflex_not_colocated() {
    let wrong = [
        "let near = gap < 5cm
             let stuck = near for 1s
             reflex halt { when stuck; hold motor = false }
             device eye { via mesh; runs gap }
             device body { via mesh; runs * }",
        "action brake() { hold motor = false; wait 1s }
             reflex halt { when gap < 5cm; do brake() }
             device wheel { via mesh; runs motor }
             device body { via mesh; runs * }",
        "agent Guard(x: cm) { reflex halt { when x < 5cm; do log(\"halt\") } }
             agent guard = Guard(gap)
             device eye { via mesh; runs * }
             device body { via mesh; runs guard }",
    ];
    let right = ["reflex alone { when not eye.online; hold motor = false }
         device eye { via mesh; runs gap }; device body { via mesh; runs * }"];
    assert_finds("reflex-not-colocated", PRELUDE, &wrong, &right);
}

#[test]
fn exclusive_not_colocated() {
    let wrong = ["output brake: bool { safe false }
             exclusive motor, brake
             device a { via mesh; runs brake }
             device b { via mesh; runs * }"];
    assert_finds("exclusive-not-colocated", PRELUDE, &wrong, &[]);
}

#[test]
fn a_device_needs_what_it_reads_through_lets_and_what_it_holds() {
    let text = "let near = gap < 5cm; instinct go { when not near; hold motor = true }
                device a { via mesh; runs * }; device b { via mesh; runs go }";
    let program = checked(&format!("{PRELUDE}{text}")).program;
    let placement = Placement::new(&program);
    let (a, b) = (DeviceId(0), DeviceId(1));
    let (gap, motor) = (Placed::Sense(SenseId(0)), Placed::Output(OutputId(0)));
    assert_eq!(placement.homes(gap), [a]);
    let needs = |device| {
        let uses = placement.uses(device).iter();
        std::collections::BTreeSet::from_iter(
            uses.filter_map(|it| Some((it.used.thing(&program)?, it.remote?))),
        )
    };
    assert_eq!(needs(a), [].into());
    assert_eq!(needs(b), [(gap, a), (motor, a)].into());
}

#[test]
fn placement_is_judged_only_when_all_that_decides_it_was_understood() {
    for (mistake, codes) in [
        ("device pi { runs gap, moter }", &["unknown-name"][..]),
        ("device pi { runs gap\n  run motor }", &["syntax"]),
        ("device pi { runs gap }\ndevice pi { runs motor }", &["duplicate-name"]),
        ("device pi { runs gap }\ndevise other { runs motor }", &["syntax"]),
        ("device pi { runs gap }\nlet _near = gap < 5", &["unplaced", "unit-mismatch"]),
    ] {
        let found = checked(&format!("{PRELUDE}{mistake}")).diagnostics;
        assert_eq!(Vec::from_iter(found.iter().map(|it| it.code)), codes, "{mistake}");
    }
}
