//! Modbus against pymodbus.

use std::process::Stdio;
use std::time::Duration;

use hill::plugins::{Health, Registry, Settings};
use hill::value::Value;
use tempfile::TempDir;

use super::{ChildGuard, Link, args, live};
use crate::servers::{free_port, wait_until};
use crate::support::{Project, tool};

fn server(wire: &str, place: &str) -> ChildGuard {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/all/plugins/modbus_server.py");
    // Debian's own Python is the one that sees its packages.
    ChildGuard::start(tool("/usr/bin/python3").args([script, wire, place]).stderr(Stdio::null()))
}

/// Links to units 1 and 2, and to 9, which is not there.
fn units(plugin: &str, settings: &[(&str, Value)]) -> [Link; 3] {
    let registry = Registry::standard();
    [(1, 10.0), (2, 10.0), (9, 0.2)].map(|(unit, patience)| {
        let own = [("unit", unit.into()), ("answer_within", patience.into())];
        Link(registry.open(plugin, &Settings::new(settings.iter().cloned().chain(own))).unwrap())
    })
}

async fn exercise([one, two, absent]: &[Link; 3]) {
    let first = || args![0, "u16", "big"];
    while one.0.call("holding", first()).await.is_err() {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    assert_eq!(one.call("input", args![0, "i16", "big"]).await, (-35.0).into());
    assert_eq!(one.call("input", args![2, "f32", "swap_words"]).await, 21.3.into());
    assert_eq!(one.call("inputs", args![0, 2]).await, Value::list([0xffdd.into(), 612.into()]));
    assert_eq!(one.call("discrete", args![1]).await, true.into());

    one.call("write", args![1, 7, "u16", "big"]).await;
    one.call("write", args![2, -2, "i32", "big"]).await;
    let written = Value::list([7.into(), 0xffff.into(), 0xfffe.into()]);
    assert_eq!(one.call("holdings", args![1, 3]).await, written);
    one.call("write_coil", args![1, true]).await;
    assert_eq!(one.call("coil", args![1]).await, true.into());
    assert_eq!(two.call("coil", args![1]).await, false.into());

    one.fails("write", args![1, 70_000, "u16", "big"], "does not fit").await;
    one.fails("holding", args![500, "u16", "big"], "Illegal data address").await;
    absent.is_cut_off("holding", first(), "no answer").await;
    let both = tokio::join!(one.call("holding", first()), two.call("holding", first()));
    assert_eq!(both, (1.0.into(), 2.0.into()));
}

fn listening(port: u16) -> ChildGuard {
    let server = server("tcp", &port.to_string());
    wait_until("pymodbus", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    server
}

#[test]
#[ignore = "needs pymodbus"]
fn a_program_says_what_is_not_on_the_wire() {
    let port = free_port();
    let _server = listening(port);
    let project = Project::with(&format!(
        r#"link probe = modbus_tcp("127.0.0.1", {port}, answer_within: 10s)
           sense temp: degC from probe.input(0, "i16") {{ every 1s; scale 0.1 }}
           sense humidity: % from probe.input(1) {{ every 1s; scale 0.1 }}
           sense swapped: float from probe.input(2, "f32", "swap_words") {{ every 1s }}
           action read(): list<float> timeout 1min {{
             wait until known(temp) and known(humidity) and known(swapped)
             return [temp / 1degC, humidity / 1%, swapped]
           }}"#
    ));
    let ran = project.hill(&["run", "main.hill", "--call", "read()"]).succeeds();
    assert_eq!(ran.stdout.trim(), "[-3.5,61.2,21.3]");
}

#[test]
#[ignore = "needs pymodbus"]
fn tcp_reads_and_writes_and_tells_of_a_restart() {
    let port = free_port();
    live(async {
        let server = listening(port);
        let units =
            units("modbus_tcp", &[("host", "127.0.0.1".into()), ("port", i64::from(port).into())]);
        exercise(&units).await;
        let health = units[0].0.health().unwrap();
        let Health::Up(before) = *health.borrow() else { panic!("it is down") };
        drop(server);
        let _server = listening(port);
        assert_eq!(units[0].call("coil", args![1]).await, false.into());
        assert_eq!(*health.borrow(), Health::Up(before + 1));
    });
}

#[test]
#[ignore = "needs socat and pymodbus"]
fn rtu_reads_and_writes_with_several_units_on_one_line() {
    let folder = TempDir::new().unwrap();
    let [ours, theirs] = ["ours", "theirs"].map(|name| folder.path().join(name));
    let _cable = ChildGuard::cable([&ours, &theirs]);
    let server = server("rtu", theirs.to_str().unwrap());
    let (files, pty) = (format!("/proc/{}/fd", server.0.id()), theirs.canonicalize().unwrap());
    wait_until("pymodbus", || {
        let mut files = std::fs::read_dir(&files).unwrap().flatten();
        files.any(|file| file.path().read_link().is_ok_and(|target| target == pty))
    });
    live(async {
        let line =
            [("port", ours.to_str().into()), ("baud", 9600.into()), ("format", "8N1".into())];
        exercise(&units("modbus_rtu", &line)).await;
    });
}
