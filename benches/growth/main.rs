//! The CPU time of each command, plugin and language feature, at one size and at ten times that.
//!
//! `cargo bench --bench growth [WORD...]` runs the workloads whose titles hold one of the words.
//! `HILL` names another binary, and `KEEP` a folder in which to leave the generated files.
//! It needs Linux, bash, and the servers that `scripts/test` installs.

mod mocks;
mod workload;

use std::error::Error;
use std::net::TcpListener;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use workload::Workload;

type Outcome<T> = Result<T, Box<dyn Error>>;

const TABLES: [&str; 3] =
    [include_str!("commands.txt"), include_str!("plugins.txt"), include_str!("language.txt")];

fn main() -> Outcome<()> {
    if env::args().any(|arg| arg == "--plugin") {
        return Ok(mocks::plugin()?);
    }
    let words: Vec<_> = env::args().skip(1).filter(|arg| !arg.starts_with("--")).collect();
    let is_wanted = |title: &str| words.is_empty() || words.iter().any(|it| title.contains(it));
    let scratch = tempfile::tempdir()?;
    let root = env::var_os("KEEP").map_or(scratch.path().into(), PathBuf::from);
    let hill = path::absolute(env::var("HILL").unwrap_or(env!("CARGO_BIN_EXE_hill").into()))?;
    let ports = [("WEB", mocks::serve(mocks::web)?), ("MODBUS", mocks::serve(mocks::modbus)?)];

    println!("| Workload | N | CPU at N | At 10 N | Ratio | Each further one |");
    println!("|---|--:|--:|--:|--:|--:|");
    let mut failures = 0;
    for workload in TABLES.into_iter().flat_map(Workload::all).filter(|it| is_wanted(it.title)) {
        let Workload { title, size, items, .. } = workload;
        let name = title.replace(|c: char| !c.is_alphanumeric(), "_");
        let at = |n| measure(&workload, n, &root.join(format!("{name}-{n}")), &hill, &ports);
        match at(size).and_then(|small| Ok((small, at(10 * size)?))) {
            Ok((small, large)) => println!(
                "| {title} | {size} {items} | {small:.0} ms | {large:.0} ms | {:.1} | {:.2} µs |",
                large / small,
                (large - small).max(0.0) * 1000.0 / (9 * size) as f64
            ),
            Err(why) => {
                failures += 1;
                println!("| {title} | {size} {items} | failed | | | |");
                eprintln!("{why}");
            }
        }
    }
    if failures == 0 { Ok(()) } else { Err(format!("{failures} failed").into()) }
}

/// In milliseconds, of user and system time together.
fn measure(
    workload: &Workload,
    size: usize,
    folder: &Path,
    hill: &Path,
    ports: &[(&str, u16)],
) -> Outcome<f64> {
    let _ = fs::remove_dir_all(folder);
    fs::create_dir_all(folder)?;
    for (name, text) in workload.files(size) {
        fs::write(folder.join(name), text)?;
    }
    let free_port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
    let ran = Command::new("bash")
        .args(["-c", include_str!("steps.sh")])
        .current_dir(folder)
        .env("HILL", hill)
        .env("BENCH", env::current_exe()?)
        .env("PORT", free_port.to_string())
        .envs(ports.iter().map(|(name, port)| (name, port.to_string())))
        .output()?;
    if !ran.status.success() {
        let printed = fs::read_to_string(folder.join("out")).unwrap_or_default();
        let printed: String = printed.chars().take(1000).collect();
        return Err(format!("at {size}: {}{printed}", String::from_utf8_lossy(&ran.stderr)).into());
    }
    let seconds = fs::read_to_string(folder.join("seconds"))?;
    Ok(1000.0 * seconds.split_whitespace().map(str::parse::<f64>).sum::<Result<f64, _>>()?)
}
