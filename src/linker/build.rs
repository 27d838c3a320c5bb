//! Has the linker put the functions that `hill run` needs side by side.
//!
//! They are a small part of the code. The kernel maps code in blocks of 64 KiB or more, so
//! scattered they would bring most of the rest into memory with them.

use std::env;
use std::error::Error;
use std::fs;
use std::path::Path;
use std::process::Command;

/// The beginnings of their names, from `scripts/order-functions`. A stale one only costs memory.
const FUNCTIONS: &str = include_str!("functions.txt");

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=src/linker");
    if env::var("PROFILE")? != "release" {
        return Ok(());
    }
    let out = env::var("OUT_DIR")?;
    let pattern = |name| format!("*(.text.{name}* .text.unlikely.{name}*)\n");
    let patterns: String = FUNCTIONS.lines().map(pattern).collect();
    // Assembly has no section for each function, so it all comes along.
    let section = format!(".text.run : {{ *(.text)\n{patterns}}}");
    let script = format!("{out}/order.ld");
    fs::write(&script, format!("SECTIONS {{ {section} }} INSERT BEFORE .text;"))?;
    if links_with(&script, Path::new(&out))? {
        println!("cargo::rustc-link-arg-bins=-T{script}");
    }
    Ok(())
}

/// GNU ld and lld take the script, but mold and gold would fail the build.
fn links_with(script: &str, out: &Path) -> Result<bool, Box<dyn Error>> {
    let source = out.join("empty.rs");
    fs::write(&source, "fn main() {}")?;
    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc.arg(source).args(["--target", &env::var("TARGET")?, "--out-dir"]).arg(out);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(env::var("CARGO_ENCODED_RUSTFLAGS")?.split_terminator('\x1f'));
    Ok(rustc.arg(format!("-Clink-arg=-T{script}")).output()?.status.success())
}
