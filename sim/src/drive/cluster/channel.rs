//! The channel between the simulation, which has a thread of its own, and the engine.
//!
//! madsim's tasks cannot borrow, and inside its runtime `Instant` gives simulated time, which would break the deadlines
//! and timings around the engine. So the engine and the judge stay on the caller's thread. The simulation blocks on
//! each call to them, which keeps it deterministic.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, Weak};

use mvcheck_sql::{EngineError, Job, Outcome, Seconds, Step};

/// Whatever takes the simulation's steps, one at a time.
pub trait Target {
    /// `None` once it wants no more steps.
    fn take(&mut self, step: &Step) -> Result<Option<Outcome>, EngineError>;

    /// Each job, with how long it is from the engine's present until the job is due.
    fn jobs(&mut self) -> Result<Vec<(Job, Seconds)>, EngineError>;
}

/// The scenario has ended, and no more steps will be taken.
#[derive(Clone, Copy, Debug)]
pub struct Stopped;

enum TargetCall {
    Take(Box<Step>),
    Jobs,
}

enum TargetAnswer {
    Taken(Outcome),
    Jobs(Vec<(Job, Seconds)>),
}

/// The simulation's end of the channel. It is weak so that a task which madsim leaks cannot keep the caller waiting.
pub struct Channel(Weak<Mutex<(Sender<TargetCall>, Receiver<TargetAnswer>)>>);

impl Channel {
    pub fn take(&self, step: Step) -> Result<Outcome, Stopped> {
        match self.call(TargetCall::Take(step.into()))? {
            TargetAnswer::Taken(outcome) => Ok(outcome),
            TargetAnswer::Jobs(_) => Err(Stopped),
        }
    }

    /// Each job, with how long it is from the engine's present until the job is due.
    pub fn jobs(&self) -> Result<Vec<(Job, Seconds)>, Stopped> {
        match self.call(TargetCall::Jobs)? {
            TargetAnswer::Jobs(jobs) => Ok(jobs),
            TargetAnswer::Taken(_) => Err(Stopped),
        }
    }

    fn call(&self, call: TargetCall) -> Result<TargetAnswer, Stopped> {
        let endpoints = self.0.upgrade().ok_or(Stopped)?;
        let (calls, answers) = &*endpoints.lock().map_err(|_| Stopped)?;
        calls.send(call).map_err(|_| Stopped)?;
        answers.recv().map_err(|_| Stopped)
    }
}

/// Answers the simulation's calls until it ends or the target wants no more.
pub fn serve(target: &mut dyn Target, simulation: impl FnOnce(Channel) + Send) -> Result<(), EngineError> {
    std::thread::scope(|scope| {
        let (call, calls) = mpsc::channel();
        let (answer, answers) = mpsc::channel();
        scope.spawn(|| {
            let endpoints = Arc::new(Mutex::new((call, answers)));
            simulation(Channel(Arc::downgrade(&endpoints)));
        });
        for call in calls {
            let answered = match call {
                TargetCall::Take(step) => target.take(&step)?.map(TargetAnswer::Taken),
                TargetCall::Jobs => Some(TargetAnswer::Jobs(target.jobs()?)),
            };
            if answered.is_none_or(|answered| answer.send(answered).is_err()) {
                break;
            }
        }
        Ok(())
    })
}
