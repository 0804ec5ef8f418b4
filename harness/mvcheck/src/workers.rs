//! One engine for each job, kept for the whole run, since a server takes seconds to start.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use mvcheck_sql::{
    Connection, Control, Dialect, Engine, EngineError, FullProfile, Job, Outcome, Point, Profile, Seconds, Sql,
};

use crate::interrupt;

/// The model recurses over expressions, whose depth the parser limits.
const STACK_BYTES: usize = 64 << 20;

pub type Open<'a> = &'a (dyn Fn() -> Result<Box<dyn Engine + Send>, EngineError> + Sync);

/// An engine whose time is measured, and which stops answering when the run is to stop.
pub struct Worker {
    engine: Box<dyn Engine + Send>,
    spent: Duration,
    pub stop_at: Option<Instant>,
}

/// Never empty.
pub struct Workers(Vec<Worker>);

impl Workers {
    pub fn open(open: Open, jobs: usize) -> Result<Self, EngineError> {
        let opened = in_parallel(0..jobs.max(1), |_| open());
        let metered = |engine| Worker { engine, spent: Duration::ZERO, stop_at: None };
        opened.into_iter().map(|engine| engine.map(metered)).collect::<Result<_, _>>().map(Self)
    }

    pub fn profile(&self) -> &Profile {
        self.0[0].profile()
    }

    pub fn jobs(&self) -> u32 {
        self.0.len() as u32
    }

    pub fn full_profile(&self) -> FullProfile {
        FullProfile::of(&self.0[0])
    }

    /// Inside engine calls, summed over the jobs.
    pub fn engine_time(&self) -> Duration {
        self.0.iter().map(|engine| engine.spent).sum()
    }

    /// Runs `work` once on every engine, side by side.
    pub fn each<T: Send>(&mut self, work: impl Fn(&mut Worker) -> T + Sync) -> Vec<T> {
        in_parallel(&mut self.0, |engine| {
            let result = work(engine);
            engine.stop_at = None;
            result
        })
    }

    /// Runs `work` on each item, on whichever engine is free. The results are in the items' order.
    pub fn map<I: Sync, T: Send>(&mut self, items: &[I], work: impl Fn(&mut Worker, &I) -> T + Sync) -> Vec<T> {
        let next = AtomicUsize::new(0);
        let results = self.each(|engine| {
            let indexes = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            indexes.map_while(|index| Some((index, work(engine, items.get(index)?)))).collect::<Vec<_>>()
        });
        let mut results: Vec<_> = results.into_iter().flatten().collect();
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }
}

fn in_parallel<I: Send, T: Send>(items: impl IntoIterator<Item = I>, work: impl Fn(I) -> T + Sync) -> Vec<T> {
    std::thread::scope(|scope| {
        let spawn = |item| std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || work(item));
        let threads: Vec<_> = items.into_iter().map(|item| spawn(item).expect("a thread can be started")).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}

impl Worker {
    pub fn must_stop(&self) -> bool {
        interrupt::requested() || self.stop_at.is_some_and(|end| Instant::now() >= end)
    }

    pub fn time_spent(&self) -> Duration {
        self.spent
    }

    fn timed<T>(&mut self, call: impl FnOnce(&mut dyn Engine) -> Result<T, EngineError>) -> Result<T, EngineError> {
        let start = Instant::now();
        if interrupt::requested() || self.stop_at.is_some_and(|end| start >= end) {
            return Err(EngineError::Interrupted);
        }
        let result = call(&mut self.engine);
        self.spent += start.elapsed();
        result
    }
}

impl Engine for Worker {
    fn profile(&self) -> &Profile {
        self.engine.profile()
    }

    fn full_profile(&self) -> Option<&FullProfile> {
        self.engine.full_profile()
    }

    fn reset(&mut self, dialect: Dialect) -> Result<(), EngineError> {
        self.timed(|engine| engine.reset(dialect))
    }

    fn execute(&mut self, connection: Connection, sql: &Sql) -> Result<Outcome, EngineError> {
        self.timed(|engine| engine.execute(connection, sql))
    }

    fn submit(&mut self, connection: Connection, sql: &Sql, until: Option<Point>) -> Result<Outcome, EngineError> {
        self.timed(|engine| engine.submit(connection, sql, until))
    }

    fn poll(&mut self, connection: Connection, until: Option<Point>) -> Result<Outcome, EngineError> {
        self.timed(|engine| engine.poll(connection, until))
    }

    fn launch(&mut self, connection: Connection, sql: &Sql) -> Result<Outcome, EngineError> {
        self.timed(|engine| engine.launch(connection, sql))
    }

    fn glance(&mut self, connection: Connection) -> Result<Outcome, EngineError> {
        self.timed(|engine| engine.glance(connection))
    }

    fn row_count(&mut self, connection: Connection) -> Option<u64> {
        self.engine.row_count(connection)
    }

    fn control(&mut self, connection: Connection, control: &Control) -> Result<Outcome, EngineError> {
        self.timed(|engine| engine.control(connection, control))
    }

    fn jobs(&mut self) -> Result<Vec<(Job, Seconds)>, EngineError> {
        self.timed(|engine| engine.jobs())
    }
}
