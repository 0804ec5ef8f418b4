//! Runs a script. The judge follows every step, and the script's literal results are checked beside it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use mvcheck_model::literal::{Mismatch, Results, Want};
use mvcheck_model::{DueRead, Kind, Objection, Rule, Unjudged, Violation};
use mvcheck_slt::{Entry, Location, Script};
use mvcheck_sql::{Action, Dialect, Effect, EngineError, Outcome, Reply, Step};

use super::baseline::OnBaseline;
use super::failure::{Failure, Standing};
use super::history::History;
use super::judging::{Judging, StepResult};
use super::listing::Listing;
use crate::database::Database;

/// A race that shows one time in twenty is then missed in one replay of 170.
const RACE_ATTEMPTS_MAX: u64 = 100;
const RACE_TIME_MAX: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default)]
pub struct ScriptResult {
    pub history: History,
    /// Where each of the history's events is in the script.
    pub locations: Vec<Location>,
    /// For each of the history's failures: where it is, and what shows it to be one.
    pub sites: Vec<(Location, Basis)>,
    /// Of each entry, as far as the script got.
    pub outcomes: Vec<Outcome>,
    /// Where the model lost track of the engine.
    pub inconclusive_at: Option<Location>,
    checks_before_stop: u64,
    unjudged_before_stop: usize,
    /// One for each of the history's views.
    pub views: Vec<ScriptView>,
}

impl ScriptResult {
    /// Whether results came after the model had lost track, and none of them was compared with anything.
    pub fn ends_unjudged(&self) -> bool {
        self.inconclusive_at.is_some()
            && self.history.coverage.checks == self.checks_before_stop
            && self.history.unjudged.len() > self.unjudged_before_stop
    }
}

#[derive(Clone, Debug)]
pub struct ScriptView {
    /// The index of the entry that creates it.
    pub entry: usize,
    /// Why the last read that mvcheck added for it was compared with nothing, if it was not.
    pub unchecked: Option<String>,
    /// It would only be found wrong again at every write.
    is_wrong: bool,
}

/// What a result was found to differ from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Basis {
    /// The model's answer, or the engine's own.
    Judge,
    /// What the script says.
    Literal(Mismatch),
}

/// What becomes of a script's literal results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LiteralResults {
    Compare,
    /// The judge alone decides, as it does for any repro.
    Ignore,
}

/// A script with a race is run again with other interleavings, until one fails or the time is up.
pub fn run_script(script: &Script, engine: &mut Database, results: LiteralResults) -> ScriptResult {
    let start = Instant::now();
    let scenario = script.scenario();
    let mut run = run_once(script, engine, results);
    for attempt in (1..RACE_ATTEMPTS_MAX).take_while(|_| scenario.has_race() && start.elapsed() < RACE_TIME_MAX) {
        if !run.history.failures.is_empty() || run.history.stopped.is_some() {
            break;
        }
        let mut reseeded = script.clone();
        reseeded.entries.iter_mut().zip(scenario.reseeded(attempt).steps).for_each(|(entry, step)| entry.step = step);
        run = run_once(&reseeded, engine, results);
    }
    run
}

/// Goes on after a finding of the judge's, unless the engine is gone. A literal result that differs ends the script,
/// since the results after it were written for another state, unless the baseline has it too.
fn run_once(script: &Script, engine: &mut Database, results: LiteralResults) -> ScriptResult {
    let mut run = ScriptResult::default();
    let compares = results == LiteralResults::Compare && !script.is_repro;
    let profile = engine.profile().in_dialect(script.dialect);
    let script = &script.as_meant(&profile);
    let mut listing = Listing::new(&profile, &script.scenario());
    let mut history = History::record_with(engine, script.dialect, |history, session| {
        listing.begin(session)?;
        // What the first query gave, of each label whose results the script does not list.
        let mut labelled: BTreeMap<&str, Results> = BTreeMap::new();
        for written in &script.entries {
            let settled = with_labelled_rows(written, &labelled);
            let entry = settled.as_ref().unwrap_or(written);
            let mut entry_run = EntryRun { entry, history, session, run: &mut run, is_last: false };
            let outcome = entry_run.take(compares)?;
            if !entry_run.is_last {
                listing.after(entry_run.session, &entry.step, &outcome)?;
            }
            let created = ScriptView { entry: entry_run.run.outcomes.len(), unchecked: None, is_wrong: false };
            entry_run.run.views.resize(entry_run.session.judge.views().len(), created);
            if script.watches_views {
                entry_run.read_views()?;
            }
            let is_last = entry_run.is_last;
            if let (Want::SameAs(layout, label), Outcome::Done(reply)) = (&written.expected.want, &outcome) {
                labelled.entry(label).or_insert_with(|| Results::Listed(layout.show(&reply.rows)));
            }
            run.outcomes.push(outcome);
            if is_last {
                break;
            }
        }
        Ok(())
    });
    if compares && history.failures.is_empty() && history.old.is_empty() && history.stopped.is_none() {
        let taken = script.entries.iter().zip(&run.outcomes);
        for rule in taken.filter_map(|(entry, outcome)| shown_rule(entry, outcome)) {
            *history.coverage.rules.entry(rule).or_default() += 1;
        }
    }
    ScriptResult { history, ..run }
}

fn with_labelled_rows(entry: &Entry, labelled: &BTreeMap<&str, Results>) -> Option<Entry> {
    let Want::SameAs(layout, label) = &entry.expected.want else { return None };
    let mut settled = entry.clone();
    settled.expected.want = Want::Rows(layout.clone(), labelled.get(label.as_str())?.clone());
    Some(settled)
}

/// One entry's step, and the reads that are added after it.
struct EntryRun<'a, 'd> {
    entry: &'a Entry,
    history: &'a mut History,
    session: &'a mut Judging<'d>,
    run: &'a mut ScriptResult,
    is_last: bool,
}

impl EntryRun<'_, '_> {
    fn take(&mut self, compares: bool) -> Result<Outcome, EngineError> {
        let Entry { step, expected, retry, .. } = self.entry;
        let mut retries = retry.iter().flat_map(|it| std::iter::repeat_n(it.backoff, it.attempts.saturating_sub(1)));
        let (mut result, mismatch) = loop {
            let mut result = self.session.step(step)?;
            let check = || expected.check(&result.outcome).and_then(|()| self.check_row_count(&mut result)).err();
            let mismatch = compares.then(check).flatten();
            match retries.next().filter(|_| mismatch.is_some() && result.violation().is_none()) {
                Some(backoff) => std::thread::sleep(backoff),
                None => break (result, mismatch),
            }
        };
        let outcome = result.outcome.clone();
        let mut basis = Basis::Judge;
        match (&outcome, mismatch) {
            // No result is wrong here, but if the statement was to change something, all later ones would be.
            (Outcome::Failed(error), Some(_)) if error.is_limit() => self.is_last = !expected.has_rows(),
            (_, Some(mismatch)) => {
                if result.violation().is_none_or(|it| it.kind == Kind::Deviation) {
                    result.objection = Some(literal_violation(self.entry, &mismatch, &outcome).into());
                    result.extra_read = None;
                    self.check_on_baseline(&mut result.on_baseline, &mismatch);
                    basis = Basis::Literal(mismatch);
                }
                self.is_last = result.standing() != Some(Standing::Old);
            }
            (_, None) => {}
        }
        match &outcome {
            Outcome::Done(reply) if compares && expected.has_rows() && result.unjudged.take().is_some() => {
                self.session.judge.count_literal_check(step, reply);
            }
            Outcome::Failed(_) if compares && expected.expects(&outcome) => {
                result.unjudged = None;
                result.is_expected_failure = true;
            }
            _ => {}
        }
        self.record(step, result, basis);
        Ok(outcome)
    }

    /// Compares the count of `statement count`, or else leaves the step unjudged.
    fn check_row_count(&mut self, result: &mut StepResult) -> Result<(), Mismatch> {
        let (Some(_), Outcome::Done(reply)) = (self.entry.expected.row_count, &result.outcome) else { return Ok(()) };
        let count = row_count(&self.entry.step, reply, self.session.dialect, self.session.driver.engine());
        if count.is_none() {
            result.unjudged = Some(Unjudged::because("the engine does not tell the count of `statement count`"));
        }
        count.map_or(Ok(()), |count| self.entry.expected.check_row_count(count))
    }

    /// Gives the baseline the build's violation, if it differs from the script in just the same way.
    fn check_on_baseline(&mut self, on_baseline: &mut OnBaseline, own: &Mismatch) {
        let Entry { step, expected, .. } = self.entry;
        let OnBaseline::Took { outcome, violation, .. } = on_baseline else { return };
        let dialect = self.session.dialect;
        let count = match (&*outcome, self.session.driver.engine().baseline()) {
            (Outcome::Done(reply), Some(baseline)) => row_count(step, reply, dialect, baseline),
            _ => None,
        };
        let theirs = expected.check(outcome).and_then(|()| count.map_or(Ok(()), |it| expected.check_row_count(it)));
        if theirs.is_err_and(|it| it == *own) {
            *violation = Some(literal_violation(self.entry, own, outcome).into());
        }
    }

    /// Reads each view that may have changed, and whose rows can be checked.
    fn read_views(&mut self) -> Result<(), EngineError> {
        let connection = self.entry.step.connection;
        // A read would first wait for the statement, and the script means it to go on waiting.
        if self.entry.step.is_queued() || self.session.driver.sent(connection) == Some(&Outcome::Waiting) {
            return Ok(());
        }
        for DueRead { index, sql, is_fresh } in self.session.judge.take_views_to_read(connection) {
            let view = &self.session.judge.views()[index];
            let is_refreshed = self.entry.step.statement().is_some_and(|it| it.subject() == Some(&view.name));
            if self.is_last || (self.run.views[index].is_wrong && !is_refreshed) {
                continue;
            }
            let read = Step::new(connection, Action::Execute(sql));
            let result = self.session.step(&read)?;
            let view = &mut self.run.views[index];
            view.is_wrong = result.violation().is_some();
            match (&result.outcome, &result.unjudged) {
                _ if !is_fresh => {}
                (_, Some(unjudged)) => view.unchecked = Some(unjudged.reason.clone()),
                (Outcome::Done(_), None) => view.unchecked = None,
                // In a transaction that an error has aborted, nothing can be read.
                (Outcome::Failed(error), None) if self.history.inconclusive.is_some() => {
                    view.unchecked = Some(format!("it could not be read: {error}"));
                }
                _ => {}
            }
            self.record(&read, result, Basis::Judge);
        }
        Ok(())
    }

    fn record(&mut self, step: &Step, mut result: StepResult, basis: Basis) {
        let location = &self.entry.location;
        if let Some(violation) = result.violation() {
            self.is_last |= matches!(violation.kind, Kind::Crash | Kind::Hang);
            // A script often reads a view that has just been read for it.
            let repeats = |earlier: &Failure| {
                let earlier = &earlier.violation;
                (&earlier.summary, &earlier.difference) == (&violation.summary, &violation.difference)
            };
            if basis == Basis::Judge && self.history.failures.iter().any(repeats) {
                result.objection = None;
                result.on_baseline = OnBaseline::Absent;
            }
        }
        if let Some(Objection::Inconclusive(_)) = result.objection {
            self.run.inconclusive_at = Some(location.clone());
            self.run.checks_before_stop = self.session.judge.coverage().checks;
            self.run.unjudged_before_stop = self.history.unjudged.len();
        }
        self.history.record(self.session, step, result, (0, 0));
        self.run.locations.push(location.clone());
        self.run.sites.resize(self.history.failures.len(), (location.clone(), basis));
    }
}

fn row_count(step: &Step, reply: &Reply, dialect: Dialect, engine: &mut Database) -> Option<u64> {
    match step.action.sql().map(|sql| Effect::of(sql, dialect)) {
        Some(Effect::Query) => Some(reply.rows.len() as u64),
        _ => engine.session(step.connection).row_count(),
    }
}

/// The rule that a record puts to the test, by listing rows or by expecting an error.
fn shown_rule(entry: &Entry, outcome: &Outcome) -> Option<Rule> {
    let shows = match outcome {
        Outcome::Done(_) => entry.expected.has_rows(),
        _ => entry.expected.expects(outcome),
    };
    shows.then(|| rule_of(entry))
}

fn rule_of(entry: &Entry) -> Rule {
    let plain = if entry.expected.has_rows() { Rule::QueryMatchesModel } else { Rule::TableMatchesModel };
    entry.rule.as_ref().and_then(|rule| rule.parse().ok()).unwrap_or(plain)
}

fn literal_violation(entry: &Entry, mismatch: &Mismatch, outcome: &Outcome) -> Violation {
    let first_line = |text: &str| text.lines().next().unwrap_or("nothing").to_owned();
    let (kind, summary) = match outcome {
        Outcome::Failed(_) => (Kind::Error, format!("the step gave {}", first_line(&mismatch.actual))),
        _ if entry.expected.has_rows() => (Kind::WrongResult, "the rows are not those that the script lists".into()),
        _ => (Kind::WrongResult, format!("the step should have given {}", first_line(&mismatch.expected))),
    };
    Violation::new(rule_of(entry), kind, summary)
}
