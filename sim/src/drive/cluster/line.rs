//! Lends an engine to the simulation, which runs on a thread of its own.
//!
//! madsim's tasks cannot borrow, and inside its runtime `Instant` tells simulated time, which would spoil the
//! deadlines and timings of whoever wraps the engine. So the engine and the judge stay on the caller's thread, and
//! the simulation calls them over a line. It stands still until the answer comes, which keeps it deterministic.

use std::sync::mpsc::{Receiver, Sender, channel};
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
pub struct Over;

enum Call {
    Take(Box<Step>),
    Jobs,
}

enum Answer {
    Taken(Outcome),
    Jobs(Vec<(Job, Seconds)>),
}

/// The simulation's end. It is weak so that a task which madsim leaks cannot keep the caller waiting.
pub struct Line(Weak<Mutex<(Sender<Call>, Receiver<Answer>)>>);

impl Line {
    pub fn take(&self, step: Step) -> Result<Outcome, Over> {
        match self.call(Call::Take(step.into()))? {
            Answer::Taken(outcome) => Ok(outcome),
            Answer::Jobs(_) => Err(Over),
        }
    }

    /// Each job, with how long it is from the engine's present until the job is due.
    pub fn jobs(&self) -> Result<Vec<(Job, Seconds)>, Over> {
        match self.call(Call::Jobs)? {
            Answer::Jobs(jobs) => Ok(jobs),
            Answer::Taken(_) => Err(Over),
        }
    }

    fn call(&self, call: Call) -> Result<Answer, Over> {
        let ends = self.0.upgrade().ok_or(Over)?;
        let (calls, answers) = &*ends.lock().map_err(|_| Over)?;
        calls.send(call).map_err(|_| Over)?;
        answers.recv().map_err(|_| Over)
    }
}

/// Answers the simulation's calls until it ends or the target wants no more.
pub fn lend(target: &mut dyn Target, simulation: impl FnOnce(Line) + Send) -> Result<(), EngineError> {
    std::thread::scope(|scope| {
        let ((call, calls), (answer, answers)) = (channel(), channel());
        scope.spawn(|| {
            let ends = Arc::new(Mutex::new((call, answers)));
            simulation(Line(Arc::downgrade(&ends)));
        });
        for call in calls {
            let answered = match call {
                Call::Take(step) => target.take(&step)?.map(Answer::Taken),
                Call::Jobs => Some(Answer::Jobs(target.jobs()?)),
            };
            if answered.is_none_or(|answered| answer.send(answered).is_err()) {
                break;
            }
        }
        Ok(())
    })
}
