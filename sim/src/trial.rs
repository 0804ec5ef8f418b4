//! The `step` driver: runs a scenario from start to end, and keeps what happened.

use std::collections::BTreeSet;

use mvcheck_model::{Kind, Objection, Rule, Section, Tally, Violation};
use mvcheck_sql::ast::{Query, Statement};
use mvcheck_sql::system::{EPOCH, log_name};
use mvcheck_sql::{Action, Connection, Dialect, Engine, EngineError, Name, Outcome, Reply, Scenario, Seconds, Step};

use crate::features::step_features;
use crate::session::{Session, Stepped};
use crate::shrink::simplify_read;

/// A step that was taken.
#[derive(Clone, Debug)]
pub struct Event {
    pub step: Step,
    pub outcome: Outcome,
    /// Simulated, from the scenario's start.
    pub second: Seconds,
    /// As [`Judge::backlog`](mvcheck_model::Judge::backlog) gives it after the step.
    pub backlog: (u64, u64),
}

/// A violation, and all that led up to it.
#[derive(Clone, Debug)]
pub struct Failure {
    pub violation: Violation,
    pub dialect: Dialect,
    /// The last is the one that shows the violation.
    pub events: Vec<Event>,
}

#[derive(Clone, Debug, Default)]
pub struct Trial {
    pub events: Vec<Event>,
    pub failures: Vec<Failure>,
    /// Why the judge could not follow the scenario to its end.
    pub lost: Option<String>,
    /// Why the engine could not be driven to the scenario's end.
    pub stopped: Option<EngineError>,
    pub tally: Tally,
    pub digest: u128,
    /// The views that have gone wrong. Steps about them are passed over, so that the others still get checked.
    spoilt: BTreeSet<Name>,
    /// The connections whose `send` was passed over, and whose `await` must be too.
    unsent: BTreeSet<Connection>,
    /// From here on, only a loss of rows or a crash is worth a finding: the rest may be mere consequence.
    are_tables_wrong: bool,
    is_over: bool,
}

/// Runs the scenario until it ends, or until a violation leaves the engine's state in doubt.
pub fn run(engine: &mut dyn Engine, scenario: &Scenario) -> Trial {
    Trial::conduct(engine, scenario.dialect, |trial, session| {
        for step in &scenario.steps {
            let known = trial.failures.len();
            trial.take(session, step)?;
            if trial.failures.len() > known && !trial.is_over {
                trial.sharpen_last_failure(session)?;
            }
        }
        Ok(())
    })
}

impl Trial {
    /// Whether nothing more can be judged.
    pub fn is_over(&self) -> bool {
        self.is_over
    }

    fn passes_over(&self, step: &Step) -> bool {
        !self.spoilt.is_empty()
            && step.statement().is_some_and(|it| names(it).iter().any(|name| self.spoilt.contains(name)))
    }

    /// Takes the step, if it can still be judged.
    pub(crate) fn take<E: Engine>(&mut self, session: &mut Session<E>, step: &Step) -> Result<(), EngineError> {
        if matches!(step.action, Action::Await { .. }) && self.unsent.remove(&step.connection) {
            return Ok(());
        } else if self.passes_over(step) {
            self.unsent.extend(matches!(step.action, Action::Send { .. }).then_some(step.connection));
        } else if !self.is_over {
            let stepped = session.step(step)?;
            self.record(session, step, stepped);
        }
        Ok(())
    }

    /// A wrong rewrite is cheapest to cut down now, while its view is there. One that contains an earlier one's
    /// cut-down query is most likely the same, and is left as it is.
    fn sharpen_last_failure<E: Engine>(&mut self, session: &mut Session<E>) -> Result<(), EngineError> {
        let Some((last, earlier)) = self.failures.split_last_mut() else { return Ok(()) };
        let words = |failure: &Failure| step_features(failure.culprit(), failure.dialect);
        let repeats =
            earlier.iter().filter(|it| it.names() == last.names() && words(it).is_subset(&words(last))).count();
        if last.violation.rule.section() == Section::Rewrite && repeats < 2 {
            simplify_read(session, last)
        } else {
            Ok(())
        }
    }

    /// For a driver that takes steps itself.
    pub fn record<E: Engine>(&mut self, session: &Session<E>, step: &Step, stepped: Stepped) {
        let (second, dialect) = (session.judge().now() - EPOCH, session.dialect());
        let backlog = session.judge().backlog();
        self.events.push(Event { step: step.clone(), outcome: stepped.outcome, second, backlog });
        let violation = match stepped.objection {
            None => return,
            Some(Objection::Lost(why)) => {
                (self.lost, self.is_over) = (Some(why), true);
                return;
            }
            Some(Objection::Violation(violation)) => *violation,
        };
        let mut events = self.events.clone();
        events.extend(stepped.witness.map(|step| Event { step, outcome: Outcome::done(), second, backlog }));
        let failure = Failure { violation, dialect, events };

        let views: Vec<Name> =
            failure.names().into_iter().filter(|it| session.judge().view_query(it).is_some()).collect();
        let is_read = matches!(failure.culprit().statement(), Some(Statement::Select(_) | Statement::Describe(_)));
        let Violation { rule, kind, .. } = failure.violation;
        let is_about_tables = matches!(rule, Rule::TableMatchesModel | Rule::TableDurable);
        let is_aftermath = self.are_tables_wrong && !(is_about_tables && kind == Kind::DataLoss);
        if rule == Rule::RefreshAtomic {
            // The view's position is not known now, and so neither is what a purge may take from its logs.
            let tables = views.iter().filter_map(|view| session.judge().view_query(view)).flat_map(Query::tables);
            self.spoilt.extend(tables.map(|table| log_name(&table)));
        }
        match (kind, rule.section()) {
            (Kind::Crash | Kind::Hang, _) => self.is_over = true,
            _ if rule == Rule::RefreshIncremental => {}
            (_, Section::Refresh) if !views.is_empty() && (is_read || kind == Kind::Error) => self.spoilt.extend(views),
            // A wrong answer changes nothing.
            (Kind::Deviation | Kind::Error, _) | (_, Section::Rewrite) if is_read => {}
            _ if rule == Rule::QueryMatchesModel => {}
            // A lost write or a refused commit may be the start of something worse, such as the loss of later rows.
            _ if is_about_tables => self.are_tables_wrong = true,
            _ => self.is_over = true,
        }
        let is_repeat = matches!(kind, Kind::Deviation | Kind::DataLoss)
            && self.failures.iter().any(|earlier| (earlier.violation.rule, earlier.violation.kind) == (rule, kind));
        self.failures.extend((!is_repeat && (!is_aftermath || kind == Kind::Crash)).then_some(failure));
    }

    /// Resets the engine and lets `drive` take steps on it. What was found before an engine error is kept.
    pub fn conduct<E: Engine>(
        engine: E,
        dialect: Dialect,
        drive: impl FnOnce(&mut Self, &mut Session<E>) -> Result<(), EngineError>,
    ) -> Self {
        let (mut trial, mut session) = (Self::default(), Session::idle(engine));
        trial.stopped = session.reset(dialect).and_then(|()| drive(&mut trial, &mut session)).err();
        trial.tally.add(session.judge().tally());
        Self { digest: session.digest(), ..trial }
    }
}

/// The tables and views that a statement names.
pub(crate) fn names(statement: &Statement) -> Vec<Name> {
    statement
        .subject()
        .cloned()
        .into_iter()
        .chain(statement.query().into_iter().flat_map(|query| query.tables()))
        .collect()
}

impl Failure {
    pub fn scenario(&self) -> Scenario {
        Scenario { dialect: self.dialect, steps: self.events.iter().map(|event| event.step.clone()).collect() }
    }

    /// The step that shows the violation.
    pub fn culprit(&self) -> &Step {
        &self.events.last().expect("a violation is of some step").step
    }

    /// What the culprit names, and the views that answered it.
    pub(crate) fn names(&self) -> Vec<Name> {
        let used = self.events.iter().rev().take(2).flat_map(|event| match &event.outcome {
            Outcome::Done(reply) => reply.views_used.as_slice(),
            _ => &[],
        });
        let is_rewrite = self.violation.rule.section() == Section::Rewrite;
        self.culprit().statement().into_iter().flat_map(names).chain(used.filter(|_| is_rewrite).cloned()).collect()
    }

    /// What should have happened at each step: what did, except where the judge objected.
    pub fn right_outcomes(&self) -> Vec<Option<Outcome>> {
        let mut outcomes: Vec<_> = self.events.iter().map(|event| Some(event.outcome.clone())).collect();
        if let Some(last) = outcomes.last_mut() {
            *last = match (&self.violation.expected, &*last) {
                (Some(rows), _) => Some(Outcome::Done(Reply::rows(rows.clone()))),
                (None, Some(Outcome::Failed(_) | Outcome::Unknown(_))) => Some(Outcome::done()),
                (None, _) => None,
            };
        }
        outcomes
    }
}
