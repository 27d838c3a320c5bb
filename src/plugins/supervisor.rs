//! Kills the process groups of hill's children when hill ends, even by SIGKILL.
//!
//! A process that is killed can do nothing more, but the kernel closes its pipes. So one shell,
//! started with the first child, reads the list of groups from a pipe, and kills them when that
//! closes. On a system with no `/bin/sh`, children run without it.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, test_kill_process_group};

/// Each line is the whole list.
const SCRIPT: &str = r#"trap '' HUP INT QUIT TERM
while read -r line; do groups=$line; done
for group in $groups; do kill -s KILL -- "-$group"; done"#;

/// How soon a group that has ended is taken off the list, before another can get its number.
const PRUNE_INTERVAL: Duration = Duration::from_millis(500);

struct Supervisor {
    shell: Option<Child>,
    groups: Vec<Pid>,
    is_pruning: bool,
}

fn supervisor() -> MutexGuard<'static, Supervisor> {
    static SUPERVISOR: Mutex<Supervisor> =
        Mutex::new(Supervisor { shell: None, groups: Vec::new(), is_pruning: false });
    SUPERVISOR.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts a program in a process group of its own, which ends when hill does. It may block.
pub fn spawn(command: &mut tokio::process::Command) -> io::Result<tokio::process::Child> {
    // The shell comes first, so that the child is not left unwatched while that starts.
    supervisor().start_shell();
    let child = command.process_group(0).spawn()?;
    let mut supervisor = supervisor();
    supervisor.groups.extend(child.id().and_then(|id| Pid::from_raw(id as i32)));
    supervisor.send_list();
    if !supervisor.is_pruning {
        let thread = thread::Builder::new().name("children".into());
        supervisor.is_pruning = thread.spawn(prune_until_empty).is_ok();
    }
    Ok(child)
}

/// A group outlasts the child if that has left something running in the background.
fn prune_until_empty() {
    loop {
        thread::sleep(PRUNE_INTERVAL);
        let mut supervisor = supervisor();
        if supervisor.prune() | supervisor.start_shell() {
            supervisor.send_list();
        }
        if supervisor.groups.is_empty() {
            supervisor.is_pruning = false;
            return;
        }
    }
}

impl Supervisor {
    /// Starts the shell unless it is running. True if it had to.
    fn start_shell(&mut self) -> bool {
        if self.shell.as_mut().is_some_and(|shell| matches!(shell.try_wait(), Ok(None))) {
            return false;
        }
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", SCRIPT, "hill-supervisor"]).env_clear().current_dir("/");
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        self.shell = shell.process_group(0).spawn().ok();
        true
    }

    /// Forgets the groups that have ended. True if there were any.
    fn prune(&mut self) -> bool {
        let before = self.groups.len();
        self.groups.retain(|&group| test_kill_process_group(group).is_ok());
        self.groups.len() < before
    }

    fn send_list(&mut self) {
        self.prune();
        let groups = self.groups.iter().map(|group| format!("{} ", group.as_raw_nonzero()));
        if let Some(pipe) = self.shell.as_mut().and_then(|shell| shell.stdin.as_mut()) {
            let _ = pipe.write_all((String::from_iter(groups) + "\n").as_bytes());
        }
    }
}
