//! SIGHUP, which a terminal sends when it closes.
#![cfg(feature = "mysql")]

mod support;

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use support::mysql::{Answer, StandIn};

const MVCHECK: &str = env!("CARGO_BIN_EXE_mvcheck");

/// Sends SIGHUP during a statement that takes two seconds. Gives what was printed, and what the server got after it.
fn hang_up(mut command: Command) -> (String, Vec<String>) {
    let (sender, statements) = mpsc::channel();
    let server = StandIn::start(move |text| {
        let _ = sender.send(text.to_owned());
        if text.contains("slow") {
            thread::sleep(Duration::from_secs(2));
        }
        Answer::Done
    });
    let folder = tempfile::tempdir().unwrap();
    let script = "statement ok\nCREATE TABLE slow (a INT)\n\nstatement ok\nCREATE TABLE next (a INT)\n";
    fs::write(folder.path().join("two.slt"), script).unwrap();
    command.current_dir(folder.path()).args(["replay", "two.slt", "--engine", &server.url("doris")]);
    let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    while !statements.recv_timeout(Duration::from_secs(60)).unwrap().contains("slow") {}
    kill_process(Pid::from_child(&child), Signal::HUP).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.code().is_some(), "{output:?}");
    (String::from_utf8([output.stdout, output.stderr].concat()).unwrap(), statements.try_iter().collect())
}

#[test]
#[expect(unsafe_code, reason = "the tests may themselves run under nohup, and a shell cannot undo that")]
fn it_stops_the_run_and_drops_the_scratch_database() {
    let mut command = Command::new(MVCHECK);
    // SAFETY: `signal` may be called between fork and exec.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGHUP, libc::SIG_DFL);
            Ok(())
        })
    };
    let (printed, later) = hang_up(command);
    assert!(printed.contains("interrupted"), "{printed}");
    assert!(later.iter().any(|text| text.starts_with("DROP DATABASE IF EXISTS mvcheck_")), "{later:?}");
    assert!(!later.iter().any(|text| text.contains("next")), "{later:?}");
}

#[test]
fn under_nohup_the_run_goes_on() {
    let mut command = Command::new("nohup");
    command.arg(MVCHECK);
    let (printed, later) = hang_up(command);
    assert!(!printed.contains("interrupted"), "{printed}");
    assert!(later.iter().any(|text| text.contains("next")), "{later:?}");
}
