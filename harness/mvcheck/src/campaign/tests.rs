//! Campaigns on engines that no command line can name.

use mvcheck_reports::{Finding, FindingKind, Report, Reruns, Verdict};
use mvcheck_sim::{Choices, generate};
use mvcheck_sql::{Connection, Control, Dialect, Engine, Job, Outcome, Point, Reply, Seconds, Sql};
use mvcheck_sqlite::SqliteEngine;

use super::queue::{KEPT_MAX, Queue};
use super::seeds::Seeds;
use mvcheck_sim::Database;
use mvcheck_sql::EngineError;

use super::*;

/// The embedded engine, but for the order of its rows, which SQL leaves open: it turns with every scenario.
struct Flaky {
    sound: SqliteEngine,
    is_reversed: bool,
}

impl Engine for Flaky {
    fn profile(&self) -> &Profile {
        self.sound.profile()
    }

    fn reset(&mut self, dialect: Dialect) -> Result<(), EngineError> {
        self.is_reversed = !self.is_reversed;
        self.sound.reset(dialect)
    }

    fn execute(&mut self, connection: Connection, sql: &Sql) -> Result<Outcome, EngineError> {
        let mut outcome = self.sound.execute(connection, sql)?;
        let is_unordered = sql.statement.query().is_some_and(|query| query.order_by.is_empty());
        if let (Outcome::Done(Reply { rows, .. }), true) = (&mut outcome, self.is_reversed && is_unordered) {
            rows.reverse();
        }
        Ok(outcome)
    }

    fn submit(&mut self, connection: Connection, sql: &Sql, until: Option<Point>) -> Result<Outcome, EngineError> {
        self.sound.submit(connection, sql, until)
    }

    fn poll(&mut self, connection: Connection, until: Option<Point>) -> Result<Outcome, EngineError> {
        self.sound.poll(connection, until)
    }

    fn control(&mut self, connection: Connection, control: &Control) -> Result<Outcome, EngineError> {
        self.sound.control(connection, control)
    }

    fn jobs(&mut self) -> Result<Vec<(Job, Seconds)>, EngineError> {
        self.sound.jobs()
    }
}

/// Every seed of it is one that runs twice.
fn sampled_campaign(workers: &Workers) -> Campaign {
    Campaign {
        shard: Shard { index: 0, count: 101 },
        ..Campaign::new(GeneratorOptions::new(workers.profile().clone()), 0..808)
    }
}

#[test]
fn an_engine_that_is_right_but_not_deterministic_does_not_pass() {
    let mut workers =
        Workers::open(&|| Ok(Database::of(Flaky { sound: SqliteEngine::new(None)?, is_reversed: false })), 1).unwrap();
    let report = Report::from(sampled_campaign(&workers).run(&mut workers).into_run(workers.profile().summary()));
    let Reruns { seeds, differing, first_differing } = report.runs[0].reruns;
    let summary = report.summary(Default::default());
    assert_eq!((report.verdict(), report.findings().len(), seeds), (Verdict::Inconclusive, 0, 8), "{summary}");
    assert!(differing > 0 && summary.contains("must be deterministic"), "{summary}");
    assert!(
        summary
            .contains(&format!("seed {} gave another result when it ran again, from step", first_differing.unwrap()))
    );
}

#[test]
fn a_second_run_adds_nothing_to_the_totals_or_the_digest() {
    let mut workers = Workers::open(&|| Ok(Database::of(SqliteEngine::new(None)?)), 1).unwrap();
    let campaign = sampled_campaign(&workers);
    let mut once = Statistics::default();
    let twice = campaign.run(&mut workers).into_run(workers.profile().summary());
    for seed in campaign.seeds.clone().step_by(101) {
        let scenario = generate(&campaign.generator, Choices::from_seed(seed));
        once.count_generated(
            seed,
            &mvcheck_sim::run(&mut Database::of(SqliteEngine::new(None).unwrap()), &scenario),
            false,
        );
    }
    let once = once.into_run(workers.profile().summary());
    assert_eq!((twice.totals, twice.digest), (once.totals, once.digest));
    assert_eq!((twice.reruns, twice.verdict(true)), (Reruns { seeds: 8, ..Reruns::default() }, Verdict::Pass));
}

#[test]
fn a_later_run_takes_the_seeds_that_were_running_and_then_the_rest() {
    let shard = Shard { index: 1, count: 3 };
    let mut first = Seeds::new(shard, 5..20, [].into());
    assert_eq!([(); 3].map(|()| first.take(u64::MAX)), [Some(7), Some(10), Some(13)]);
    first.finish(10);
    let mut later = Seeds::new(shard, first.next()..20, first.unfinished());
    assert_eq!(std::iter::from_fn(|| later.take(u64::MAX)).collect::<Vec<_>>(), [7, 13, 16, 19]);

    let mut last = Seeds::new(shard, u64::MAX - 2..u64::MAX, [].into());
    assert_eq!([(); 2].map(|()| last.take(u64::MAX)), [Some(u64::MAX - 2), None]);
}

#[test]
fn past_the_limit_failures_are_counted_and_only_a_new_sort_is_kept() {
    let mut queue = Queue::default();
    let mut add = |seed: usize, kind, looks_known| {
        let failure = Finding { kind, count: 1, seed: Some(seed as u64), ..Finding::default() };
        match queue.counted_with(&seed.to_string(), &failure, looks_known) {
            Some(other) => queue.count_with(&other, 1),
            None => queue.keep(seed.to_string(), failure, None),
        }
        queue.shrunk_of_kept().1
    };
    let kept = (0..KEPT_MAX).map(|seed| add(seed, FindingKind::Error, true)).max();
    assert_eq!(kept, Some(KEPT_MAX / 2), "known defects leave room for others");
    assert_eq!((KEPT_MAX..2 * KEPT_MAX).map(|seed| add(seed, FindingKind::Error, false)).max(), Some(KEPT_MAX));
    assert_eq!(add(2 * KEPT_MAX, FindingKind::Crash, false), KEPT_MAX + 1);
    let counts: Vec<_> = queue.findings(|_| None).iter().map(|line| line.count).collect();
    assert_eq!(counts, [2 * KEPT_MAX as u64, 1]);
}
