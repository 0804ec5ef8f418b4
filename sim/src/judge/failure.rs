//! A violation, with the steps that led up to it.

use std::sync::Arc;

use itertools::Itertools;
use mvcheck_model::{Section, Violation};
use mvcheck_sql::ast::Statement;
use mvcheck_sql::profile::Construct;
use mvcheck_sql::{Action, Dialect, ErrorKind, KeptView, Name, Outcome, Reply, Scenario, Seconds, Step};

use crate::drive::RaceRun;
use crate::features::{Feature, Features, row_features, scenario_features};

/// A step that was taken.
#[derive(Clone, Debug)]
pub struct Event {
    pub step: Step,
    pub outcome: Outcome,
    /// Its result was large and right, and has not been kept.
    pub is_abridged: bool,
    /// Simulated, from the scenario's start.
    pub second: Seconds,
    /// As [`Judge::backlog`](mvcheck_model::Judge::backlog) gives it after the step. Scripts have no chart, and go without.
    pub backlog: (u64, u64),
    /// What the clients did, if the step is a race.
    pub race: Option<Arc<RaceRun>>,
}

/// In how many runs of its repro a race has shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    pub failures: usize,
    pub runs: usize,
}

/// How a violation stands to the baseline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// The baseline is wrong in the same way.
    Old,
    /// It is wrong in another way, or could not be judged. Only the shrunk scenario can tell.
    Differs,
    /// It is right, or the run has no baseline.
    New,
}

impl Event {
    pub fn new(step: Step, outcome: Outcome) -> Self {
        Self { step, outcome, is_abridged: false, second: 0, backlog: (0, 0), race: None }
    }

    pub(crate) fn is_refused_view(&self) -> bool {
        matches!(self.step.statement(), Some(Statement::CreateView(_))) && matches!(self.outcome, Outcome::Failed(_))
    }

    /// Whether a view answered it that it does not name.
    pub fn is_rewritten(&self) -> bool {
        let named = self.step.statement().map(names).unwrap_or_default();
        matches!(&self.outcome, Outcome::Done(reply) if reply.views_used.iter().any(|view| !named.contains(view)))
    }

    pub(crate) fn is_failed_write(&self) -> bool {
        self.step.statement().is_some_and(|statement| statement.written_table().is_some())
            && matches!(&self.outcome, Outcome::Failed(error) if error.kind == ErrorKind::Constraint)
    }
}

/// A violation, and all that led up to it.
#[derive(Clone, Debug)]
pub struct Failure {
    pub violation: Violation,
    pub dialect: Dialect,
    /// The last is the one that shows the violation.
    pub events: Vec<Event>,
    pub standing: Standing,
    /// Nothing after it could be judged.
    pub ends_scenario: bool,
    /// The later steps that it kept from being judged, with those that they depend on.
    pub cut_off: Vec<Step>,
    /// The last event is no step of the scenario, but the operation that went wrong in the race before it.
    pub is_under_load: bool,
    /// `None` unless it is a race whose repro has been run many times.
    pub rate: Option<Rate>,
}

/// The tables and views that a statement names.
pub(super) fn names(statement: &Statement) -> Vec<Name> {
    statement
        .subject()
        .cloned()
        .into_iter()
        .chain(statement.query().into_iter().flat_map(|query| query.tables()))
        .collect()
}

impl Failure {
    pub fn new(violation: Violation, dialect: Dialect, events: Vec<Event>) -> Self {
        Self {
            violation,
            dialect,
            events,
            standing: Standing::New,
            ends_scenario: false,
            cut_off: Vec::new(),
            is_under_load: false,
            rate: None,
        }
    }

    pub fn last_race(&self) -> Option<&RaceRun> {
        self.events.iter().rev().find_map(|event| event.race.as_deref())
    }

    pub fn scenario(&self) -> Scenario {
        Scenario { dialect: self.dialect, steps: self.events.iter().map(|event| event.step.clone()).collect() }
    }

    pub fn features(&self) -> Features {
        // There are many ways for a view to be refused, and which it was is no condition of what follows.
        let (last, earlier) = self.events.split_last().expect("a violation is of some step");
        let steps = earlier.iter().filter(|event| !event.is_refused_view()).chain([last]).map(|it| it.step.clone());
        let scenario = Scenario { dialect: self.dialect, steps: steps.collect() };
        let mut found = &scenario_features(&scenario) | &row_features(&scenario);
        if earlier.iter().any(Event::is_refused_view) {
            found.insert(Construct::RefusedView.into());
        }
        if !scenario.steps.iter().filter(|step| step.statement().is_some()).map(|step| step.connection).all_equal() {
            found.insert(Construct::SecondConnection.into());
        }
        let has_view = scenario.steps.iter().any(|step| matches!(step.statement(), Some(Statement::CreateView(_))));
        if has_view && self.violation.rule.section() == Section::AnyEngine {
            found.insert(Construct::AnyView.into());
        }
        let writes = |event: &Event| event.step.statement().is_some_and(|it| it.written_table().is_some());
        if earlier.iter().any(Event::is_failed_write) {
            found.insert(Construct::FailingWrite.into());
        }
        if !self.events.iter().any(writes) {
            found.insert(Construct::NoRows.into());
        }
        if let Some(code) = self.violation.error.as_ref().and_then(|error| error.code.as_ref()) {
            found.insert(Feature::Named(format!("error:{code}")));
        }
        found
    }

    /// The most rows that one table is given, and the characters of the longest text.
    pub fn sizes(&self) -> (usize, usize) {
        let statements = || self.events.iter().filter_map(|event| event.step.statement());
        let inserts = statements().filter_map(|it| if let Statement::Insert(it) = it { Some(it) } else { None });
        let rows = inserts.map(|insert| (&insert.table, insert.source.count())).into_grouping_map().sum();
        let texts = statements().flat_map(Statement::all_exprs).filter_map(|expr| expr.as_literal()?.as_text());
        (rows.into_values().max().unwrap_or(0), texts.map(|text| text.chars().count()).max().unwrap_or(0))
    }

    /// The step that shows the violation.
    pub fn failing_step(&self) -> &Step {
        &self.events.last().expect("a violation is of some step").step
    }

    pub fn kept_views(&self) -> impl Iterator<Item = &KeptView> {
        self.events.iter().filter_map(|it| if let Action::Keep(view) = &it.step.action { Some(&**view) } else { None })
    }

    /// The kept view that the failing step reads.
    pub fn kept_view(&self) -> Option<&KeptView> {
        let read = self.failing_step().action.sql()?;
        self.kept_views().find(|view| view.is_read_by(read, self.dialect))
    }

    /// What the failing step names, and the views that answered it.
    pub fn names(&self) -> Vec<Name> {
        if let Some(view) = self.kept_view() {
            return vec![view.name(self.dialect)];
        }
        let used = self.events.iter().rev().take(2).flat_map(|event| match &event.outcome {
            Outcome::Done(reply) => reply.views_used.as_slice(),
            _ => &[],
        });
        let is_rewrite = self.violation.rule.section() == Section::Rewrite;
        self.failing_step()
            .statement()
            .into_iter()
            .flat_map(names)
            .chain(used.filter(|_| is_rewrite).cloned())
            .collect()
    }

    /// What should have happened at each step: what did, except where the judge objected.
    pub fn right_outcomes(&self) -> Vec<Option<Outcome>> {
        let mut outcomes: Vec<_> =
            self.events.iter().map(|event| (!event.is_abridged).then(|| event.outcome.clone())).collect();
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
