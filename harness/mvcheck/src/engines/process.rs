//! A child process that cannot outlive its owner, and neither can its own children.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, ExitStatus};

use mvcheck_sql::EngineError;
use rustix::process::{Pid, Signal, kill_process_group};

use super::deadline::Deadline;
use super::mask::mask_passwords;

pub struct Process {
    child: Child,
    ended: Option<ExitStatus>,
}

impl Process {
    /// The child leads a new process group. That also keeps a terminal's Ctrl-C from it, which would look like a crash.
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        Ok(Self { child: command.process_group(0).spawn()?, ended: None })
    }

    /// The three standard streams, if all were piped.
    pub fn take_pipes(&mut self) -> Option<(ChildStdin, ChildStdout, ChildStderr)> {
        Some((self.child.stdin.take()?, self.child.stdout.take()?, self.child.stderr.take()?))
    }

    /// How the process ended, if it has.
    pub fn status(&mut self) -> Option<ExitStatus> {
        if self.ended.is_none()
            && let Ok(Some(status)) = self.child.try_wait()
        {
            self.signal(Signal::KILL);
            self.ended = Some(status);
        }
        self.ended
    }

    pub fn wait(&mut self, deadline: Deadline) -> Result<Option<ExitStatus>, EngineError> {
        deadline.poll(|| Ok(self.status()))
    }

    /// Signals the whole group, unless it has ended and its id may be another's.
    pub fn signal(&self, signal: Signal) {
        if self.ended.is_none() {
            let _ = kill_process_group(Pid::from_child(&self.child), signal);
        }
    }

    pub fn kill(&mut self) {
        self.signal(Signal::KILL);
        self.ended = self.child.wait().ok();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// The last lines of a program's output, for a message. A program may quote its own arguments, passwords included.
pub fn tail(output: &[u8]) -> String {
    const LINES: usize = 12;
    const BYTES: usize = 2000;
    let text = String::from_utf8_lossy(&output[output.len().saturating_sub(BYTES)..]);
    let lines: Vec<&str> = text.trim().lines().collect();
    mask_passwords(&lines[lines.len().saturating_sub(LINES)..].join("\n"))
}
