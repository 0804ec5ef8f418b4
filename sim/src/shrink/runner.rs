//! Runs the variants of one failure, and keeps what it can of the last one's database, since DDL on a server is slow.

use std::collections::HashMap;

use crate::database::Database;
use mvcheck_sql::ast::{Delete, Maintenance, Query, Refresh, Statement};
use mvcheck_sql::{Action, Capability, Connection, EngineError, FullProfile, Scenario, Step};

use super::compare::{is_same_failure, keeps};
use super::data::listed_rows;
use super::edit::is_definition;
use crate::judge::{Failure, History, Judging, Rate};

/// Of the steps and the listed rows of a scenario whose run is remembered.
const REMEMBERED_SIZE_MAX: usize = 60;

pub(crate) struct Runner<'a> {
    session: Judging<'a>,
    /// The steps that brought the engine to its present state, and their history.
    before_last_read: Option<(Vec<Step>, History)>,
    /// The tables, logs and views that the engine has, if other rows can be put in them.
    standing: Option<Vec<Step>>,
    /// The shrinker's rounds and the cures come upon the same short scenarios.
    passed: HashMap<Scenario, History>,
}

/// A scenario that makes its objects, and then only writes, refreshes and reads.
struct SplitScenario {
    definitions: Vec<Step>,
    /// The writes that the views are built over.
    first_writes: Vec<Step>,
    rest: Vec<Step>,
}

impl<'a> Runner<'a> {
    pub fn new(engine: &'a mut Database) -> Self {
        Self { session: Judging::idle(engine), before_last_read: None, standing: None, passed: HashMap::new() }
    }

    pub fn profile(&self) -> &FullProfile {
        &self.session.profile
    }

    /// Scenarios that differ only in their last query share a run, and one that has passed is not run again.
    pub fn history(&mut self, scenario: &Scenario) -> Result<History, EngineError> {
        if let Some(history) = self.passed.get(scenario) {
            return Ok(history.clone());
        }
        let mut history = History::default();
        self.standing = None;
        match self.take_all(scenario, &mut history) {
            Ok(()) => self.standing = self.parts(scenario).filter(|_| !history.is_over()).map(|it| it.definitions),
            Err(error @ EngineError::Unsupported(_)) => history.stopped = Some(error),
            Err(error) => return Err(error),
        }
        let is_short = scenario.steps.len() + listed_rows(scenario) <= REMEMBERED_SIZE_MAX;
        if is_short && history.failures.is_empty() && history.old.is_empty() {
            self.passed.insert(scenario.clone(), history.clone());
        }
        Ok(history)
    }

    pub fn history_from_empty(&mut self, scenario: &Scenario) -> Result<History, EngineError> {
        self.before_last_read = None;
        self.passed.remove(scenario);
        self.history(scenario)
    }

    fn take_all(&mut self, scenario: &Scenario, history: &mut History) -> Result<(), EngineError> {
        let Some((last, before)) = scenario.steps.split_last() else { return Ok(()) };
        let is_read = matches!(last.statement(), Some(Statement::Select(_)));
        match self.before_last_read.take() {
            Some((steps, so_far)) if is_read && steps == before => *history = so_far,
            _ => {
                self.session.reset(scenario.dialect)?;
                for (index, step) in before.iter().enumerate() {
                    history.take_before(&mut self.session, step, &scenario.steps[index + 1..])?;
                }
            }
        }
        let reusable = (is_read && !history.is_over()).then(|| (before.to_vec(), history.clone()));
        history.take_before(&mut self.session, last, &[])?;
        self.before_last_read = reusable.filter(|_| !history.is_over());
        Ok(())
    }

    /// The same failure as `wanted`, if the scenario has one.
    pub fn run(&mut self, scenario: &Scenario, wanted: &Failure) -> Result<Option<Failure>, EngineError> {
        Ok(recurrence(self.history(scenario)?, wanted))
    }

    pub fn run_from_empty(&mut self, scenario: &Scenario, wanted: &Failure) -> Result<Option<Failure>, EngineError> {
        Ok(recurrence(self.history_from_empty(scenario)?, wanted))
    }

    /// On a simulated engine one interleaving that fails is enough, since its seed repeats it. On a server a race must
    /// show twice, or shrinking would drift to one that hardly ever does.
    ///
    /// Every run may wait out a hang, so the budget can end them. Then `None` says nothing.
    pub fn run_race(
        &mut self,
        scenario: &Scenario,
        wanted: &Failure,
        has_budget: &mut dyn FnMut() -> bool,
    ) -> Result<Option<Failure>, EngineError> {
        let runs = self.race_runs();
        let mut has_failed = self.profile().offers(Capability::Simulated) || self.profile().cost.slow_ddl;
        let mut attempts = 0..runs;
        while let Some(attempt) = attempts.next().filter(|_| has_budget()) {
            match recurrence(self.history_from_empty(&scenario.reseeded(attempt))?, wanted) {
                found @ Some(_) if has_failed => return Ok(found),
                Some(_) => (has_failed, attempts) = (true, attempt + 1..2 * runs),
                None => {}
            }
        }
        Ok(None)
    }

    pub fn rate(&mut self, race: &Failure, has_budget: &mut dyn FnMut() -> bool) -> Result<Option<Rate>, EngineError> {
        let scenario = race.scenario();
        let mut rate = Rate { failures: 0, runs: 0 };
        for attempt in (0..3 * self.race_runs()).take_while(|_| has_budget()) {
            let found = recurrence(self.history_from_empty(&scenario.reseeded(attempt))?, race);
            rate.failures += usize::from(found.is_some());
            rate.runs += 1;
        }
        Ok((rate.runs > 0).then_some(rate))
    }

    /// How many interleavings may pass before a race counts as gone.
    fn race_runs(&self) -> u64 {
        match self.profile() {
            profile if profile.offers(Capability::Simulated) => 40,
            profile if profile.cost.slow_ddl => 3,
            _ => 10,
        }
    }

    /// Whether the scenario fails in the objects that are there, with only their rows reset. `None` if it needs others.
    pub fn fails_in_place(&mut self, scenario: &Scenario, wanted: &Failure) -> Result<Option<bool>, EngineError> {
        let Some(parts) = self.parts(scenario).filter(|parts| self.standing.as_ref() == Some(&parts.definitions))
        else {
            return Ok(None);
        };
        self.before_last_read = None;
        let reset = self.take(&parts.reset())?;
        // The defect may have left a view that no refresh mends.
        if reset.is_over() || !reset.failures.is_empty() || !reset.old.is_empty() {
            self.standing = None;
            return Ok(None);
        }
        let history = self.take(&parts.rest)?;
        self.standing.take_if(|_| history.is_over());
        Ok(Some(recurrence(history, wanted).is_some()))
    }

    fn take(&mut self, steps: &[Step]) -> Result<History, EngineError> {
        let mut history = History::default();
        for step in steps {
            history.take(&mut self.session, step)?;
        }
        Ok(history)
    }

    /// `None` unless resetting the rows is cheaper than starting again: a complete refresh costs as much as a new view.
    fn parts(&self, scenario: &Scenario) -> Option<SplitScenario> {
        let mut parts = SplitScenario { definitions: Vec::new(), first_writes: Vec::new(), rest: Vec::new() };
        let mut has_view = false;
        for step in scenario.steps.iter().take_while(|_| self.profile().cost.slow_ddl) {
            let Action::Execute(sql) = &step.action else { return None };
            let part = match &sql.statement {
                Statement::CreateView(view) if view.maintenance != Some(Maintenance::Fast) => return None,
                statement if is_definition(statement) && parts.rest.is_empty() => &mut parts.definitions,
                Statement::Insert(_) | Statement::Update(_) | Statement::Delete(_) if !has_view => {
                    &mut parts.first_writes
                }
                Statement::Insert(_) | Statement::Update(_) | Statement::Delete(_) => &mut parts.rest,
                Statement::Refresh(_) | Statement::Select(_) => &mut parts.rest,
                _ => return None,
            };
            part.push(step.clone());
            has_view |= matches!(sql.statement, Statement::CreateView(_));
        }
        (has_view && !parts.rest.is_empty()).then_some(parts)
    }
}

fn recurrence(history: History, wanted: &Failure) -> Option<Failure> {
    history.into_failure(|found| {
        is_same_failure(&wanted.violation, &found.violation) && keeps(wanted.standing, found.standing)
    })
}

impl SplitScenario {
    /// Brings the tables and the views to the rows that they would have when the last view is new.
    fn reset(&self) -> Vec<Step> {
        let step = |statement| Step::new(Connection::default(), statement);
        let mut emptying = Vec::new();
        let mut refreshing = Vec::new();
        for definition in self.definitions.iter().filter_map(Step::statement) {
            match definition {
                Statement::CreateTable(table) => {
                    emptying.push(step(Statement::Delete(Delete { table: table.name.clone(), filter: None })))
                }
                Statement::CreateView(view) => refreshing.extend([
                    step(Statement::Refresh(Refresh::new(view.name.clone(), None))),
                    step(Statement::Select(Query::star(view.name.clone()))),
                ]),
                _ => {}
            }
        }
        [emptying, self.first_writes.clone(), refreshing].concat()
    }
}
