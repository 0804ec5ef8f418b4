//! `sim --driver threads`, and `replay` of the histories that it saves.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use mvcheck_reports::{Report, Verdict};
use mvcheck_sql::ast::Maintenance;
use mvcheck_sql::profile::Construct;
use mvcheck_sql::{Dialect, Isolation, Profile};

use super::arguments::{Sim, is_history};
use super::{Context, Stop, bad_usage};
use crate::campaign::{FailFast, Shard};
use crate::threads::{Rounds, file, of_saved};

const DURATION: Duration = Duration::from_secs(60);
const OPERATIONS_MAX: u32 = 100_000;

impl Context {
    pub(super) fn threads(&self, sim: &Sim) -> Result<Verdict, Stop> {
        if !sim.schema.is_empty() {
            return Err(bad_usage("the threads driver has tables and views of its own: leave out --schema"));
        }
        let mut rounds = Rounds {
            seeds: sim.seeds.clone().unwrap_or(0..u64::MAX),
            shard: sim.shard.unwrap_or(Shard { index: 0, count: 1 }),
            duration: sim.duration.or(sim.seeds.is_none().then_some(DURATION)),
            operations_max: sim.steps.unwrap_or(OPERATIONS_MAX).max(1) as usize,
            deadline: self.common.deadline,
            fail_fast: None,
            folder: self.out().join("histories"),
        };
        // One round already keeps several cores busy.
        self.with_engines(self.common.jobs.map_or(1, usize::from), |workers, known| {
            sim.driver.check_available(workers.profile().summary()).map_err(bad_usage)?;
            let profile = workers.profile().clone();
            if [Construct::Transaction, Construct::Update, Construct::Delete].into_iter().any(|it| profile.lacks(it))
                || matches!(profile.views[0].maintenance(), Maintenance::InsertOnly | Maintenance::Projection)
            {
                return Err(bad_usage(
                    "the threads driver needs transactions, UPDATE, DELETE, and a first kind of view that follows them",
                ));
            }
            rounds.fail_fast =
                sim.fail_fast.then(|| FailFast { known: known.open.clone(), strict: self.common.strict });
            Ok(rounds.run(workers))
        })
    }

    /// It needs no engine.
    pub(super) fn check_histories(&self, paths: &[PathBuf]) -> Result<Verdict, Stop> {
        let mut report = Report::default();
        for path in paths {
            let start = Instant::now();
            let name = path.to_string_lossy();
            if !is_history(path) {
                return Err(bad_usage(format!("{name} is no history, and so needs an engine: replay it on its own")));
            }
            let text = mvcheck_slt::read_long_text(path).map_err(bad_usage)?;
            let file::SavedHistory { engine, version, history } = file::read(&name, &text).map_err(bad_usage)?;
            let dialect = Dialect::default();
            let isolation = Isolation::ReadCommitted;
            let profile = Profile { name: engine, version, dialect, isolation, capabilities: [].into() };
            let mut run = of_saved(&name, &history, &profile).into_run(&profile);
            run.timing.wall = start.elapsed();
            self.add_replay_commands(&mut run, &[]);
            report.merge(run.into());
        }
        self.publish(report)
    }
}
