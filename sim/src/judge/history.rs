//! What happened in one scenario, and which steps are still worth taking after a refusal or a failure.

use std::collections::BTreeSet;

use mvcheck_model::{Coverage, Kind, Objection, Rule, Section, TrackedView, Unjudged, Violation};
use mvcheck_sql::ast::{Query, Statement};
use mvcheck_sql::oceanbase::log_name;
use mvcheck_sql::system::EPOCH;
use mvcheck_sql::{Action, Connection, Dialect, EngineError, Name, Outcome, Scenario, Step};

use super::baseline::Contrast;
use super::failure::{Event, Failure, Standing, names};
use super::judging::{Judging, RaceResult, StepResult};
use super::signature::Symptom;
use crate::database::Database;

/// Of a result that was right.
const KEPT_ROWS_MAX: usize = 500;

#[derive(Clone, Debug, Default)]
pub struct History {
    pub dialect: Dialect,
    pub events: Vec<Event>,
    pub failures: Vec<Failure>,
    /// The failures that the baseline has too.
    pub old: Vec<Failure>,
    /// What the comparison with the baseline showed, beside the failures.
    pub contrasts: Vec<(Contrast, String)>,
    /// Why the judge could not follow the scenario to its end.
    pub inconclusive: Option<String>,
    /// Why the engine could not be driven to the scenario's end.
    pub stopped: Option<EngineError>,
    pub coverage: Coverage,
    pub digest: u128,
    /// Every view that a step tried to create.
    pub views: Vec<TrackedView>,
    /// Each result that was compared with nothing, after the index of its event.
    pub unjudged: Vec<(usize, Unjudged)>,
    /// The views that broke a law, whether or not each has a failure of its own.
    pub wrong_views: BTreeSet<Name>,
    /// The views that have gone wrong. Steps about them are skipped, so that the others still get checked.
    tainted: BTreeSet<Name>,
    /// The views that the engine has refused, and those that would have read them. Their steps are skipped too.
    refused: BTreeSet<Name>,
    /// The connections whose `send` was skipped, and whose `await` must be too.
    unsent: BTreeSet<Connection>,
    /// From here on, only a loss of rows or a crash is worth a finding: the rest may be mere consequence.
    are_tables_wrong: bool,
    is_over: bool,
}

/// Runs the scenario until it ends, or until a violation leaves the engine's state in doubt.
pub fn run(engine: &mut Database, scenario: &Scenario) -> History {
    History::record_with(engine, scenario.dialect, |history, session| {
        let mut steps = scenario.steps.iter().enumerate();
        steps.try_for_each(|(index, step)| history.take_before(session, step, &scenario.steps[index + 1..]))
    })
}

impl History {
    /// Whether it ended early for a reason that is no finding, and that is not the run's own end.
    pub fn is_set_aside(&self) -> bool {
        self.inconclusive.is_some() || matches!(self.stopped, Some(EngineError::Unsupported(_)))
    }

    /// The first failure that passes the test, or else the first such that the baseline has too.
    pub fn into_failure(self, is_wanted: impl Fn(&Failure) -> bool) -> Option<Failure> {
        self.failures.into_iter().chain(self.old).find(is_wanted)
    }

    /// Whether nothing more can be judged.
    pub fn is_over(&self) -> bool {
        self.is_over
    }

    fn skips(&mut self, step: &Step) -> bool {
        let Some(statement) = step.statement().filter(|_| !self.tainted.is_empty() || !self.refused.is_empty()) else {
            return false;
        };
        let created = if let Statement::CreateView(view) = statement { Some(&view.name) } else { None };
        let names = names(statement);
        let needs_refused = names.iter().any(|name| self.refused.contains(name) && Some(name) != created);
        if needs_refused {
            self.refused.extend(created.cloned());
        }
        needs_refused || names.iter().any(|name| self.tainted.contains(name))
    }

    /// As [`Self::take`]. A failure at this step is told which of the `later` ones it cuts off.
    pub(crate) fn take_before(
        &mut self,
        session: &mut Judging<'_>,
        step: &Step,
        later: &[Step],
    ) -> Result<(), EngineError> {
        let count = self.failures.len();
        let tainted_before = self.tainted.clone();
        self.take(session, step)?;
        let Some(failure) = self.failures.get_mut(count) else { return Ok(()) };
        failure.ends_scenario = self.is_over || self.are_tables_wrong;
        let tainted = &self.tainted - &tainted_before;
        let is_cut_off = |step: &&Step| {
            let names = step.statement().map(names).unwrap_or_default();
            let is_own_check = matches!(step.statement(), Some(Statement::Select(_) | Statement::CreateView(_)));
            let names_any = |views: &BTreeSet<Name>| names.iter().any(|name| views.contains(name));
            !names_any(&tainted_before) && (failure.ends_scenario || !is_own_check || names_any(&tainted))
        };
        if failure.ends_scenario || !tainted.is_empty() {
            // What follows is for the next generation of views.
            let ends_its_view = |step: &&Step| {
                !failure.ends_scenario
                    && session.profile.cost.slow_ddl
                    && matches!(step.statement(), Some(Statement::DropView(view)) if tainted.contains(view))
            };
            failure.cut_off = later.iter().take_while(|it| !ends_its_view(it)).filter(is_cut_off).cloned().collect();
        }
        Ok(())
    }

    /// Takes the step, if it can still be judged.
    pub(crate) fn take(&mut self, session: &mut Judging<'_>, step: &Step) -> Result<(), EngineError> {
        if matches!(step.action, Action::Await { .. }) && self.unsent.remove(&step.connection) {
            return Ok(());
        } else if self.skips(step) {
            if matches!(step.action, Action::Send { .. }) {
                self.unsent.insert(step.connection);
            }
        } else if !self.is_over {
            let views_before = session.judge.views().len();
            let result = session.step(step)?;
            for view in &session.judge.views()[views_before..] {
                match view.refusal {
                    Some(_) => self.refused.insert(view.name.clone()),
                    None => self.refused.remove(&view.name),
                };
            }
            let backlog = session.judge.backlog();
            self.record(session, step, result, backlog);
        }
        Ok(())
    }

    pub(super) fn record(&mut self, session: &mut Judging<'_>, step: &Step, result: StepResult, backlog: (u64, u64)) {
        session.judge.count_read(step, &result.outcome, result.is_judged());
        let second = session.driver.now() - EPOCH;
        let dialect = session.dialect;
        let standing = result.standing().unwrap_or(Standing::New);
        if result.objection.is_none() && result.unjudged.is_none() {
            self.contrasts.extend(result.on_baseline.contrast(step, &result.outcome));
        }
        self.unjudged.extend(result.unjudged.map(|unjudged| (self.events.len(), unjudged)));
        let mut event = Event { second, backlog, ..Event::new(step.clone(), result.outcome) };
        let is_under_load = result.race.as_ref().is_some_and(|race| race.is_under_load);
        if let Some(RaceResult { run, unjudged, .. }) = result.race {
            self.unjudged.extend(unjudged.into_iter().map(|it| (self.events.len(), it)));
            event.race = Some(run);
        }
        if let (Outcome::Done(reply), None) = (&mut event.outcome, &result.objection)
            && reply.rows.len() > KEPT_ROWS_MAX
        {
            (reply.rows, event.is_abridged) = (Vec::new(), true);
        }
        self.events.push(event);
        let violation = match result.objection {
            None => return,
            Some(Objection::Inconclusive(why)) => {
                self.inconclusive = Some(why);
                self.is_over = true;
                return;
            }
            Some(Objection::Violation(violation)) => *violation,
        };
        let mut events = self.events.clone();
        events.extend(result.extra_read.map(|step| Event { second, backlog, ..Event::new(step, Outcome::done()) }));
        let failure = Failure { standing, is_under_load, ..Failure::new(violation, dialect, events) };

        let is_view = |name: &Name| session.judge.view_query(name).is_some() || session.judge.has_view(name);
        let views: Vec<Name> = failure.names().into_iter().filter(is_view).collect();
        let is_read = matches!(failure.failing_step().statement(), Some(Statement::Select(_) | Statement::Describe(_)))
            || failure.kept_view().is_some();
        let Violation { rule, kind, .. } = failure.violation;
        // A rewritten query does not name its view, and so is not skipped.
        let is_tainted =
            rule.section() == Section::Refresh && !views.is_empty() && views.iter().all(|it| self.tainted.contains(it));
        let is_about_tables = matches!(rule, Rule::TableMatchesModel | Rule::TableDurable);
        let is_consequence = self.are_tables_wrong && !(is_about_tables && kind == Kind::DataLoss);
        if kind != Kind::Deviation && !self.are_tables_wrong && standing != Standing::Old {
            self.wrong_views.extend(views.iter().cloned());
        }
        if rule == Rule::RefreshAtomic {
            // The view's position is not known now, and so neither is what a purge may take from its logs.
            let tables = views.iter().filter_map(|view| session.judge.view_query(view)).flat_map(Query::tables);
            self.tainted.extend(tables.map(|table| log_name(&table)));
        }
        match (kind, rule.section()) {
            (Kind::Crash | Kind::Hang, _) => self.is_over = true,
            // An engine may end the transaction at a fault of its own.
            _ if rule == Rule::EngineResponds && session.judge.is_in_transaction(step.connection) => {
                self.is_over = true
            }
            // The rows are right, so the view can be followed.
            _ if rule == Rule::RefreshIncremental || has_wrong_types(&failure) => {}
            (_, Section::Refresh) if !views.is_empty() && (is_read || kind == Kind::Error) => {
                self.tainted.extend(views)
            }
            // A wrong answer changes nothing.
            (Kind::Deviation | Kind::Error, _) | (_, Section::Rewrite) if is_read => {}
            _ if rule == Rule::QueryMatchesModel => {}
            // Its consequences will be old too, and anything else is worth seeing.
            _ if standing == Standing::Old => {}
            // A lost write or a refused commit may be the start of something worse, such as the loss of later rows.
            _ if is_about_tables => self.are_tables_wrong = true,
            _ => self.is_over = true,
        }
        let is_repeat = matches!(kind, Kind::Deviation | Kind::DataLoss)
            && self.failures.iter().any(|earlier| (earlier.violation.rule, earlier.violation.kind) == (rule, kind));
        let is_same_view = |earlier: &Failure| has_wrong_types(earlier) && earlier.names() == failure.names();
        let is_repeat =
            is_repeat || (has_wrong_types(&failure) && self.failures.iter().chain(&self.old).any(is_same_view));
        if !is_repeat && !is_tainted && (!is_consequence || kind == Kind::Crash) {
            if standing == Standing::Old {
                self.contrasts.push((Contrast::Old, failure.label()));
                self.old.push(failure);
            } else {
                self.failures.push(failure);
            }
        }
    }

    /// Resets the engine and lets `drive` take steps on it. What was found before an engine error is kept.
    pub(crate) fn record_with(
        engine: &mut Database,
        dialect: Dialect,
        drive: impl FnOnce(&mut Self, &mut Judging<'_>) -> Result<(), EngineError>,
    ) -> Self {
        let mut history = Self::default();
        let mut session = Judging::idle(engine);
        history.stopped = session.reset(dialect).and_then(|()| drive(&mut history, &mut session)).err();
        history.coverage.add(session.judge.coverage());
        Self { dialect, digest: session.driver.digest(), views: session.judge.views().to_vec(), ..history }
    }
}

fn has_wrong_types(failure: &Failure) -> bool {
    Symptom::of(&failure.violation) == Symptom::WrongTypes
}
