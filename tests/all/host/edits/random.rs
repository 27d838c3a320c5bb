//! A program that is edited at random, in ways that keep its meaning, does what it would have done.

use fastrand::Rng;

use super::{WAYS, Way, ask, telling};
use crate::host::rig::Rig;
use crate::support::seeds;

const ZONES: usize = 3;

/// One way to write the program. Each zone has a latch, a count, a quota, a total and a window.
fn written(rng: &mut Rng) -> String {
    let mut names = ["a", "b", "c", "d"];
    rng.shuffle(&mut names);
    let (mut lines, mut text) = (Vec::new(), String::new());
    for (zone, name) in names.into_iter().take(ZONES).enumerate() {
        let [volume, tank] = [(); 2].map(|()| ["mL", "L", "gal"][rng.usize(..3)]);
        let mut latches = [
            format!("(level{zone} > 60L until level{zone} < 20L)"),
            format!("(level{zone} > 500L until level{zone} < 5L)"),
        ];
        rng.shuffle(&mut latches);
        let mut body = [
            format!("state poured{zone}: {{ sum: {volume} }} = {{ sum: 0L }}"),
            format!("let {name}_full = {}", latches.join(" or ")),
            format!("let {name}_top: {tank} = level{zone}.max(1d)"),
            format!(
                "instinct {name}_pour {{ when {name}_full; do {{ poured{zone} = {{ sum: poured{zone}.sum + 1L }} }} }}"
            ),
            format!(
                "output {name}_pump: bool to hub.publish(\"p{zone}\", value) {{ safe false; quota 1s per 1d }}"
            ),
            format!("instinct {name}_run {{ when {name}_full; hold {name}_pump = true }}"),
        ];
        rng.shuffle(&mut body);
        let (body, scope) = match rng.bool() {
            true => (
                format!("agent Z{zone}() {{\n{}\n}}\nagent {name} = Z{zone}()", body.join("\n")),
                format!("{name}."),
            ),
            false => (body.join("\n"), String::new()),
        };
        lines.extend([
            format!("sense level{zone}: L from hub.topic(\"l{zone}\") {{ stale 1d }}"),
            body,
        ]);
        text += &format!(
            "{{{scope}{name}_full}} {{{scope}poured{zone}.sum / 1L:.3}} {{{scope}{name}_top / 1L:.3}} {{{scope}{name}_pump}}; "
        );
    }
    rng.shuffle(&mut lines);
    telling(&text, &lines.join("\n"))
}

#[test]
fn edits_that_keep_the_meaning_change_nothing() {
    for seed in seeds(12) {
        let mut rng = Rng::with_seed(seed);
        let mut text = written(&mut rng);
        let (mut edited, mut untouched) = (Rig::started(&text), Rig::started(&text));
        for round in 0..8 {
            let levels = [(); ZONES].map(|()| rng.u8(..100).to_string());
            let told = [&mut edited, &mut untouched].map(|rig| {
                for (zone, level) in levels.iter().enumerate() {
                    rig.publish(&format!("l{zone}"), level, false);
                }
                let at_once = ask(rig.wait(500));
                // Windows reach the disk within three minutes.
                rig.wait(200_000);
                at_once
            });
            assert_eq!(told[0], told[1], "seed {seed}, round {round}: {:#?}", edited.trace);
            let mut way = || WAYS[rng.usize(..WAYS.len())];
            let (cut, mend): (Way, Way) = (way(), way());
            if rng.u8(..3) == 0 {
                // A state that is set aside comes back only under its full name.
                mend.edit(cut.edit(&mut edited, ""), &text);
            }
            text = written(&mut rng);
            mend.edit(&mut edited, &text);
        }
    }
}
