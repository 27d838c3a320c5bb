use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::time::Duration;

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use tempfile::TempDir;

use super::{Link, args, live, open};

/// Makes a pseudo-terminal appear at `path`, and gives the device's end of it.
pub fn plug_in(path: &Path) -> File {
    let device = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    grantpt(&device).and_then(|()| unlockpt(&device)).unwrap();
    symlink(ptsname(&device, []).unwrap().to_str().unwrap(), path).unwrap();
    device.into()
}

fn link(path: &Path, baud: i64) -> Link {
    open(
        "serial",
        &[("port", path.to_str().into()), ("baud", baud.into()), ("format", "8n1".into())],
    )
}

#[test]
fn lines_arrive_whole_however_they_are_cut_and_the_port_may_come_and_go() {
    live(async {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("tty");
        let gps = link(&path, 9600);
        let mut streams = [(); 2].map(|()| gps.stream("lines", args![]));
        for _ in 0..2 {
            for stream in &mut streams {
                stream.expect_part("<down>").await;
            }
            gps.fails("write", args!["x"], "tty").await;
            let mut device = plug_in(&path);
            streams[0].expect(&["<up>"]).await;
            streams[1].expect(&["<up>"]).await;
            for piece in ["$GNRMC,08", "1531.00,V*6F\r", "\none\r\ntwo\r\ncut sh"] {
                device.write_all(piece.as_bytes()).unwrap();
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            for stream in &mut streams {
                stream.expect(&["$GNRMC,081531.00,V*6F", "one", "two"]).await;
            }
            std::fs::remove_file(&path).unwrap();
        }
    });
}

#[test]
fn a_line_whose_start_was_missed_is_dropped() {
    live(async {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("tty");
        let mut device = plug_in(&path);
        // At this speed, only a second's silence means that no line is under way.
        let mut lines = link(&path, 50).stream("lines", args![]);
        let chatter = async {
            loop {
                device.write_all(b"9").unwrap();
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        tokio::select! { () = lines.expect(&["<up>"]) => {}, () = chatter => {} }
        device.write_all(b"\n21.5\n").unwrap();
        lines.expect(&["21.5"]).await;
    });
}

#[test]
fn writes_and_questions_reach_the_device() {
    live(async {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("tty");
        let mut device = plug_in(&path);
        let board = link(&path, 115_200);
        board.call("write", args!["A"]).await;
        board.fails("write_line", args!["one\ntwo", "\n"], "line break").await;
        board.call("write_line", args![7, "\r\n"]).await;
        let answer = std::thread::spawn(move || {
            let mut received = [0; 7];
            device.read_exact(&mut received).unwrap();
            assert_eq!(&received, b"A7\r\nT?\n");
            device.write_all(b"21.5\r\n").unwrap();
            device
        });
        assert_eq!(board.call("ask", args!["T?", "\n"]).await, "21.5".into());
        answer.join().unwrap();
    });
}
