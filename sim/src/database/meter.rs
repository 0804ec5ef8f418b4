//! Times the calls to an engine, and makes no more once the run is to stop.

use std::time::{Duration, Instant};

use mvcheck_sql::EngineError;

pub struct Meter {
    spent: Duration,
    pub stop_at: Option<Instant>,
    /// Whether the user has asked the run to stop.
    pub is_interrupted: fn() -> bool,
}

impl Default for Meter {
    fn default() -> Self {
        Self { spent: Duration::ZERO, stop_at: None, is_interrupted: || false }
    }
}

impl Meter {
    pub fn spent(&self) -> Duration {
        self.spent
    }

    pub fn must_stop(&self) -> bool {
        (self.is_interrupted)() || self.stop_at.is_some_and(|end| Instant::now() >= end)
    }

    pub(super) fn time<T>(&mut self, call: impl FnOnce() -> Result<T, EngineError>) -> Result<T, EngineError> {
        if self.must_stop() {
            return Err(EngineError::Interrupted);
        }
        let start = Instant::now();
        let result = call();
        self.spent += start.elapsed();
        result
    }
}
