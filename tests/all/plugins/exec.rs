use std::fs;

use hill::value::Value;
use tempfile::TempDir;

use super::{args, eventually, live, open, words};

#[test]
fn a_program_gets_its_arguments_input_and_folder_as_they_are() {
    live(async {
        let (exec, folder) = (open("exec", &[]), TempDir::new().unwrap());
        let text = "$HOME; echo * 'two words'";
        assert_eq!(exec.call("run", args!["echo", words([text]), "", ""]).await, text.into());
        let large = "x".repeat(1 << 20);
        assert!(exec.call("run", args!["cat", words([]), &*large, ""]).await == large.into());
        fs::write(folder.path().join("here"), [0xff]).unwrap();
        let bytes =
            exec.call("run_bytes", args!["cat", words(["here"]), "", folder.path().to_str()]);
        assert_eq!(bytes.await, Value::Bytes(vec![0xff].into()));
    });
}

#[test]
fn failures_name_their_cause() {
    live(async {
        let exec = open("exec", &[]);
        let failing = words(["-c", "echo no sensor >&2; exit 3"]);
        exec.fails("run", args!["sh", failing, "", ""], "(exit status: 3): no sensor").await;
        exec.fails("run", args!["no-such-program", words([]), "", ""], "cannot run").await;
        let flood = words(["-c", "20000000", "/dev/zero"]);
        exec.is_cut_off("run", args!["head", flood, "", ""], "16 MiB").await;
        exec.is_cut_off("run", args!["sh", words(["-c", "kill $$"]), "", ""], "SIGTERM").await;
    });
}

#[test]
fn lines_come_as_they_are_printed_and_cancelling_kills_the_whole_group() {
    live(async {
        let exec = open("exec", &[]);
        let mut short = exec.stream("lines", args!["printf", words(["a\\r\\nb"]), ""]);
        short.expect(&["<up>", "a", "b", "<end>"]).await;

        let script = words(["-c", "sleep 200 & echo $!; wait"]);
        let mut long = exec.stream("lines", args!["sh", script, ""]);
        long.expect(&["<up>"]).await;
        let status = format!("/proc/{}/status", long.next().await);
        let is_running = || fs::read_to_string(&status).is_ok_and(|it| !it.contains("zombie"));
        assert!(is_running());
        drop(long);
        eventually(|| !is_running()).await;
    });
}
