//! The channel between the simulation, which has a thread of its own, and the engine.
//!
//! madsim's tasks cannot borrow, and inside its runtime `Instant` gives simulated time, which would break the deadlines
//! and timings around the engine. So the engine stays on the caller's thread. The simulation blocks on each call to
//! it, which keeps it deterministic.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, Weak};

use mvcheck_sql::{EngineError, Outcome, Step};

use crate::drive::race::Link;

/// The simulation's end of the channel. It is weak so that a task which madsim leaks cannot keep the caller waiting.
pub struct Channel(Weak<Mutex<(Sender<Step>, Receiver<Outcome>)>>);

impl Channel {
    /// `None` once the engine can take no more.
    pub fn take(&self, step: Step) -> Option<Outcome> {
        let endpoints = self.0.upgrade()?;
        let (steps, outcomes) = &*endpoints.lock().ok()?;
        steps.send(step).ok()?;
        outcomes.recv().ok()
    }
}

/// Takes the simulation's steps until it ends.
pub(super) fn serve<T: Send>(link: &mut Link, simulation: impl FnOnce(Channel) -> T + Send) -> Result<T, EngineError> {
    std::thread::scope(|scope| {
        let (step, steps) = mpsc::channel();
        let (outcome, outcomes) = mpsc::channel();
        let simulating = scope.spawn(|| {
            let endpoints = Arc::new(Mutex::new((step, outcomes)));
            simulation(Channel(Arc::downgrade(&endpoints)))
        });
        for step in steps {
            let _ = outcome.send(link.take(step)?);
        }
        Ok(simulating.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
