//! One line out and one line back, within a deadline, on the caller's own thread.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::process::{ChildStdin, ChildStdout};

use mvcheck_sql::EngineError;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::ioctl_fionbio;

use crate::engines::deadline::Deadline;

pub const LINE_BYTES_MAX: usize = 64 << 20;

pub struct Pipes {
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Pipes {
    pub fn new(input: ChildStdin, output: ChildStdout) -> io::Result<Self> {
        ioctl_fionbio(&input, true)?;
        ioctl_fionbio(&output, true)?;
        Ok(Self { input, output: BufReader::new(output) })
    }

    /// `None` if the deadline passes. The line lacks its end if it is too long, or if the output has closed.
    pub fn exchange(&mut self, mut request: &[u8], deadline: Deadline) -> Result<Option<Vec<u8>>, EngineError> {
        while !request.is_empty() {
            match self.input.write(request) {
                Ok(written) => request = &request[written..],
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    if !wait(&self.input, PollFlags::OUT, deadline)? {
                        return Ok(None);
                    }
                }
                // An adapter that has stopped reading may still have left output that says why.
                Err(_) => break,
            }
        }
        let mut line = Vec::new();
        loop {
            let room = (LINE_BYTES_MAX - line.len()) as u64;
            match self.output.by_ref().take(room).read_until(b'\n', &mut line) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    if !wait(self.output.get_ref(), PollFlags::IN, deadline)? {
                        return Ok(None);
                    }
                }
                _ => return Ok(Some(line)),
            }
        }
    }
}

/// Waits a little for the pipe to be ready, and returns whether there was time left.
fn wait(pipe: &impl AsFd, ready: PollFlags, deadline: Deadline) -> Result<bool, EngineError> {
    let Some(pause) = deadline.next_pause()? else { return Ok(false) };
    let _ = poll(&mut [PollFd::new(pipe, ready)], pause.try_into().ok().as_ref());
    Ok(true)
}
