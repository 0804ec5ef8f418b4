//! Waiting that ends on time, and at Ctrl-C.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use mvcheck_sql::{EngineError, Outcome, Seconds, Uncertainty};

use crate::interrupt;

/// How often a wait checks whether it should end.
const POLL_INTERVAL: Duration = Duration::from_millis(25);
const SLEEP_MAX: Duration = Duration::from_secs(86_400);

#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    start: Instant,
    length: Duration,
    interruptible: bool,
}

impl Deadline {
    pub fn after(length: Duration) -> Self {
        Self { start: Instant::now(), length, interruptible: true }
    }

    /// A deadline for cleaning up, which has to go on after Ctrl-C.
    pub fn for_cleanup(length: Duration) -> Self {
        Self { interruptible: false, ..Self::after(length) }
    }

    /// A deadline of the same kind that starts now.
    pub fn with_length(self, length: Duration) -> Self {
        Self { start: Instant::now(), length, ..self }
    }

    /// The time to wait before checking again, or `None` once the deadline has passed.
    pub fn next_pause(self) -> Result<Option<Duration>, EngineError> {
        if self.interruptible && interrupt::requested() {
            return Err(EngineError::Interrupted);
        }
        Ok(self.length.checked_sub(self.start.elapsed()).map(|left| left.min(POLL_INTERVAL)))
    }

    /// Asks again and again until there is an answer, or the deadline passes.
    pub fn poll<T>(self, mut ask: impl FnMut() -> Result<Option<T>, EngineError>) -> Result<Option<T>, EngineError> {
        loop {
            if let Some(answer) = ask()? {
                return Ok(Some(answer));
            }
            let Some(pause) = self.next_pause()? else { return Ok(None) };
            thread::sleep(pause);
        }
    }

    /// The next message, unless the deadline passes first.
    pub fn receive<T>(self, messages: &Receiver<T>) -> Result<Option<T>, EngineError> {
        while let Some(pause) = self.next_pause()? {
            match messages.recv_timeout(pause) {
                Ok(message) => return Ok(Some(message)),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(EngineError::Unavailable("the engine's client panicked; please report this".into()));
                }
            }
        }
        Ok(messages.try_recv().ok())
    }

    /// The outcome of a statement that outlasted this deadline.
    pub fn hung(self) -> Outcome {
        Outcome::Unknown(Uncertainty::Hung { after: self.length.as_secs_f64().ceil() as Seconds })
    }
}

/// Lets real time pass.
pub fn sleep(seconds: Seconds) -> Result<Outcome, EngineError> {
    let length = Duration::from_secs(seconds.try_into().unwrap_or(0));
    if length > SLEEP_MAX {
        return Err(EngineError::Unsupported(
            "an `advance` of more than a day, since it runs on the real clock".into(),
        ));
    }
    Deadline::after(length).poll(|| Ok(None::<()>))?;
    Ok(Outcome::done())
}
