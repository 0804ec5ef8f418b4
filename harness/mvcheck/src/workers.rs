//! One engine for each job, kept for the whole run, since a server takes seconds to start.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use mvcheck_sim::Database;
use mvcheck_sql::{EngineError, FullProfile};

use crate::interrupt;

/// The model recurses over expressions, whose depth the parser limits.
const STACK_BYTES: usize = 64 << 20;

pub type Open<'a> = &'a (dyn Fn() -> Result<Database, EngineError> + Sync);

/// Never empty.
pub struct Workers(Vec<Database>);

impl Workers {
    pub fn open(open: Open, jobs: usize) -> Result<Self, EngineError> {
        let mut databases: Vec<_> = in_parallel(0..jobs.max(1), |_| open()).into_iter().collect::<Result<_, _>>()?;
        for database in &mut databases {
            database.meter().is_interrupted = interrupt::requested;
        }
        Ok(Self(databases))
    }

    pub fn profile(&self) -> &FullProfile {
        self.0[0].profile()
    }

    pub fn baseline(&mut self) -> Option<&FullProfile> {
        Some(self.0[0].baseline()?.profile())
    }

    pub fn jobs(&self) -> u32 {
        self.0.len() as u32
    }

    /// Inside engine calls, summed over the jobs.
    pub fn engine_time(&mut self) -> Duration {
        self.0.iter_mut().map(|database| database.meter().spent()).sum()
    }

    /// Runs `work` once on every engine, side by side.
    pub fn each<T: Send>(&mut self, work: impl Fn(&mut Database) -> T + Sync) -> Vec<T> {
        in_parallel(&mut self.0, |engine| {
            let result = work(engine);
            engine.meter().stop_at = None;
            result
        })
    }

    /// Runs `work` on each item, on whichever engine is free. The results are in the items' order.
    pub fn map<I: Sync, T: Send>(&mut self, items: &[I], work: impl Fn(&mut Database, &I) -> T + Sync) -> Vec<T> {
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
