//! This machine's load, in per cent.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use sysinfo::{MINIMUM_CPU_UPDATE_INTERVAL, MemoryRefreshKind};

use super::task::BlockingQueues;
use super::{Args, Error, Pending, Plugin};
use crate::value::Value;

#[derive(Default)]
pub struct System {
    blocking: BlockingQueues,
    cpu: Arc<Mutex<Cpu>>,
}

#[derive(Default)]
struct Cpu {
    system: Option<sysinfo::System>,
    sampled: Option<Instant>,
}

impl Plugin for System {
    fn call<'a>(&'a self, function: &'a str, args: Args) -> Pending<'a, Value> {
        Box::pin(async move {
            let percent = match function {
                "cpu" => {
                    let cpu = self.cpu.clone();
                    self.blocking
                        .run("cpu", move || Ok(cpu.lock().map_err(Error::new)?.usage()))
                        .await
                }
                "memory" => self.blocking.run("memory", || Ok(memory())).await,
                "disk" => {
                    let path = args.text(0)?.to_owned();
                    self.blocking.run(args.text(0)?, move || disk(&path)).await
                }
                _ => Err(Error::no_function(function)),
            };
            Ok(((percent? * 10.0).round() / 10.0).into())
        })
    }
}

impl Cpu {
    /// The CPU's usage. It is the difference of two samples, so the first call waits for a second
    /// one.
    fn usage(&mut self) -> f64 {
        let system = self.system.get_or_insert_with(|| {
            let mut system = sysinfo::System::new();
            system.refresh_cpu_usage();
            std::thread::sleep(MINIMUM_CPU_UPDATE_INTERVAL);
            system
        });
        if self.sampled.is_none_or(|then| then.elapsed() > MINIMUM_CPU_UPDATE_INTERVAL) {
            system.refresh_cpu_usage();
            self.sampled = Some(Instant::now());
        }
        system.global_cpu_usage().into()
    }
}

fn memory() -> f64 {
    let mut system = sysinfo::System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    100.0 * system.used_memory() as f64 / system.total_memory() as f64
}

fn disk(path: &str) -> Result<f64, Error> {
    let disk = rustix::fs::statvfs(path)
        .map_err(|why| Error::new(format!("cannot look at {path}: {why}")))?;
    let used = disk.f_blocks.saturating_sub(disk.f_bfree) as f64;
    Ok(100.0 * used / (used + disk.f_bavail as f64))
}
