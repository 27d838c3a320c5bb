//! GPIO and I²C against the kernel's simulated devices. `scripts/test-kernel` sets them up in a
//! virtual machine, and runs these there.

use std::fs;
use std::time::Duration;

use hill::value::Value;

use super::{args, live, open};

const CHIP: &str = "gpiochip0";

fn simulated(pin: u8, file: &str) -> String {
    format!("/sys/devices/platform/gpio-sim.0/{CHIP}/sim_gpio{pin}/{file}")
}

fn is_high(pin: u8) -> bool {
    fs::read_to_string(simulated(pin, "value")).unwrap().trim() == "1"
}

async fn pull(pin: u8, high: bool, millis: u64) {
    fs::write(simulated(pin, "pull"), if high { "pull-up" } else { "pull-down" }).unwrap();
    tokio::time::sleep(Duration::from_millis(millis)).await;
}

#[test]
#[ignore = "needs the kernel's gpio-sim: run scripts/test-kernel"]
fn pins_are_written_and_read() {
    assert!(!is_high(17));
    live(async {
        let gpio = open("gpio", &[]);
        for level in [true, false, true] {
            gpio.call("write", args![17, level, ""]).await;
            assert_eq!(is_high(17), level);
            assert_eq!(gpio.call("read", args![17, "", CHIP]).await, level.into());
            pull(4, level, 0).await;
            assert_eq!(gpio.call("read", args![4, "", ""]).await, level.into());
        }
        assert_eq!(gpio.call("read", args![5, "up", ""]).await, true.into());
        open("gpio", &[]).fails("write", args![17, false, ""], "busy").await;
        gpio.fails("write", args![99, false, ""], "pin 99").await;
        gpio.stream("edges", args![17, "both", 0.0, "", ""]).expect_part("as an output").await;
    });
}

#[test]
#[ignore = "needs the kernel's gpio-sim: run scripts/test-kernel"]
fn edges_are_debounced_and_shared() {
    assert!(!is_high(6));
    live(async {
        let gpio = open("gpio", &[]);
        let [mut both, mut rising] =
            ["both", "rising"].map(|edge| gpio.stream("edges", args![6, edge, 0.5, "", ""]));
        both.expect(&["<up>", "<retained> false"]).await;
        for level in [true, false, true, false, true] {
            pull(6, level, 1).await;
        }
        both.expect(&["true"]).await;
        pull(6, false, 0).await;
        both.expect(&["false"]).await;
        gpio.fails("write", args![6, true, ""], "as an input").await;
        drop(both);
        pull(6, true, 0).await;
        rising.expect(&["<up>", "true", "true"]).await;
    });
}

#[test]
#[ignore = "needs the kernel's i2c-stub: run scripts/test-kernel"]
fn registers_are_written_and_read() {
    let bus = fs::read_to_string("/sys/bus/i2c/devices/i2c-0/name").unwrap();
    assert_eq!(bus.trim(), "SMBus stub driver");
    live(async {
        let device = |address: i64| open("i2c", &[("address", address.into()), ("bus", 0.into())]);
        let sensor = device(0x76);
        sensor.call("write", args![16, -35, "i16", "big"]).await;
        let bytes = Value::list([0xff.into(), 0xdd.into()]);
        assert_eq!(sensor.call("registers", args![16, 2]).await, bytes);
        assert_eq!(sensor.call("read", args![16, "u16", "little"]).await, 56_831.0.into());
        device(0x20).fails("read", args![0, "u8", "big"], "device 0x20").await;
    });
}
