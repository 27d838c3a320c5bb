use std::process::Command;

use super::{args, live, open};
use crate::servers::run;

#[test]
fn loads_are_percentages_and_the_disk_agrees_with_df() {
    live(async {
        let system = open("system", &[]);
        for function in ["cpu", "cpu", "memory"] {
            let percent = system.call(function, args![]).await.as_float().unwrap();
            assert!((0.0..=100.0).contains(&percent), "{function}: {percent}");
        }
        let ours = system.call("disk", args!["/"]).await.as_float().unwrap();
        let df = run(Command::new("df").args(["--output=pcent", "/"]));
        let theirs: f64 = df.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap();
        assert!((ours - theirs).abs() < 3.0, "{ours} against {theirs}");
        system.fails("disk", args!["/no/such/place"], "/no/such/place").await;
    });
}
