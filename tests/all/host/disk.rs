//! A pause that the disk caused lasts only as long as its cause.

use hill::Input;

use super::rig::Rig;

const PUMP: &str = r#"output pump: bool to hub.publish("pump", value) { safe false; max_on 1h }
    instinct fill { hold pump = true }"#;

fn on_a_full_disk() -> Rig {
    let mut rig = Rig::new(PUMP);
    rig.is_disk_full = true;
    assert!(rig.wait(1000).heard().last().unwrap().ends_with("false"));
    rig
}

#[test]
fn the_pause_ends_once_the_state_is_saved() {
    let mut rig = on_a_full_disk();
    assert!(rig.reload(PUMP, false).wait(1000).host.engine().status().paused_for_disk);
    rig.is_disk_full = false;
    assert!(rig.wait(5000).heard().concat().ends_with("pump=true"));
}

#[test]
fn the_pause_is_not_saved() {
    let mut rig = on_a_full_disk();
    rig.is_disk_full = false;
    assert_eq!(rig.input(Input::Stop).wait(0).heard(), ["1000 pump=false"]);
    assert!(!rig.disk.parts.is_empty());
    assert_eq!(rig.restart(PUMP).wait(0).heard(), ["1000 pump=true"]);
}

#[test]
fn a_persons_pause_outlasts_the_disks() {
    let mut rig = on_a_full_disk();
    rig.input(Input::SetPaused(true)).is_disk_full = false;
    assert!(rig.wait(10_000).host.engine().is_paused());
    rig.restart(PUMP).is_disk_full = true;
    rig.wait(1000).is_disk_full = false;
    assert!(rig.wait(10_000).host.engine().is_paused());
}
