//! An adapter's process, which is not trusted: it may die, hang, flood either stream or print malformed output.

use std::io::{self, Read};
use std::process::{ChildStderr, Command, Stdio};
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use mvcheck_sql::EngineError;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::pipes::{LINE_BYTES_MAX, Pipes};
use super::protocol::{AdapterRequest, parse};
use crate::engines::deadline::Deadline;
use crate::engines::process::{Process, tail};
use crate::engines::worker::Worker;

const STDERR_BYTES_KEPT: usize = 4096;
/// How long an adapter takes at most to end, once its output has closed.
const EXIT_TIME: Duration = Duration::from_secs(2);

/// Why a request has no answer. The adapter has been stopped by then.
pub enum NoAnswer {
    /// How it ended.
    Died(String),
    Hung,
    /// What was wrong with its output.
    Malformed(String),
}

pub struct Child {
    process: Process,
    pipes: Option<Pipes>,
    stderr: Arc<Mutex<Vec<u8>>>,
    stderr_closed: Receiver<()>,
    requests: u64,
    /// How long it gets to clean up, once its input has closed.
    exit_time: Duration,
}

#[derive(Serialize)]
struct Numbered<'a> {
    id: u64,
    #[serde(flatten)]
    request: &'a AdapterRequest<'a>,
}

impl Child {
    pub fn spawn(command: &mut Command, exit_time: Duration) -> io::Result<Self> {
        let mut process = Process::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()))?;
        let (input, output, errors) = process.take_pipes().ok_or(io::ErrorKind::BrokenPipe)?;
        let stderr = Arc::default();
        let kept = Arc::clone(&stderr);
        let stderr_closed = Worker::new(errors).start(move |errors| keep_tail(errors, &kept));
        let pipes = Some(Pipes::new(input, output)?);
        Ok(Self { process, pipes, stderr, stderr_closed, requests: 0, exit_time })
    }

    pub fn ask<T: DeserializeOwned>(
        &mut self,
        request: &AdapterRequest,
        deadline: Deadline,
    ) -> Result<Result<T, NoAnswer>, EngineError> {
        self.requests += 1;
        let mut line = serde_json::to_vec(&Numbered { id: self.requests, request })
            .map_err(|error| EngineError::Unavailable(format!("cannot write to the adapter: {error}")))?;
        line.push(b'\n');
        let Some(pipes) = &mut self.pipes else { return Ok(Err(self.died()?)) };
        let no_answer = match pipes.exchange(&line, deadline)? {
            None => NoAnswer::Hung,
            Some(line) if line.ends_with(b"\n") => match parse(&line, self.requests) {
                Ok(answer) => return Ok(Ok(answer)),
                Err(why) => {
                    let start: String = String::from_utf8_lossy(&line).trim_end().chars().take(200).collect();
                    NoAnswer::Malformed(format!("{why}, in the line: {start}"))
                }
            },
            Some(line) if line.len() == LINE_BYTES_MAX => {
                NoAnswer::Malformed(format!("a line is longer than {} MiB", LINE_BYTES_MAX >> 20))
            }
            Some(_) => self.died()?,
        };
        self.kill();
        Ok(Err(no_answer))
    }

    pub fn is_alive(&self) -> bool {
        self.pipes.is_some()
    }

    /// Waits until its standard error has been read to the end, so that a message can quote all of it.
    pub fn kill(&mut self) {
        self.process.kill();
        self.pipes = None;
        let _ = self.stderr_closed.recv_timeout(EXIT_TIME);
    }

    fn died(&mut self) -> Result<NoAnswer, EngineError> {
        let status = self.process.wait(Deadline::after(EXIT_TIME))?;
        Ok(NoAnswer::Died(status.map_or("closed its output".into(), |status| format!("ended with {status}"))))
    }

    /// The end of its input tells the adapter to clean up and exit.
    pub fn stop(&mut self) {
        self.pipes = None;
        let _ = self.process.wait(Deadline::for_cleanup(self.exit_time));
        self.process.kill();
    }

    /// The end of what it has written to standard error.
    pub fn stderr(&self) -> String {
        tail(&self.stderr.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.stop();
    }
}

fn keep_tail(errors: &mut ChildStderr, kept: &Mutex<Vec<u8>>) {
    let mut buffer = [0; STDERR_BYTES_KEPT];
    while let Ok(length @ 1..) = errors.read(&mut buffer) {
        let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
        kept.extend(&buffer[..length]);
        let excess = kept.len().saturating_sub(STDERR_BYTES_KEPT);
        kept.drain(..excess);
    }
}
