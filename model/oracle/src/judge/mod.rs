//! The judge keeps every state that the engine could rightly be in, and objects when none is left.
//!
//! Each such state is a [`World`]. There is one, until a commit's or a DDL's outcome is unknown; reads then narrow
//! the worlds down again. Uncertainty about views and logs is kept inside each world's model.

mod accounting;
mod binlog;
mod binlog_query;
mod cross_check;
mod dependencies;
mod excuse;
mod flight;
mod jobs;
mod log;
mod read;
mod rewrite;
mod source;
mod statement;
mod typed;

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};

use mvcheck_sql::ast::{Query, Statement};
use mvcheck_sql::{
    Action, Capability, Connection, Control, Dialect, ErrorKind, Job, Name, Outcome, Profile, Seconds, Step,
    Uncertainty,
};

use crate::coverage::{Coverage, CoveragePoint, Note, Unjudged};
use crate::cross_check::Volatility;
use crate::halt::{Halt, Modelled};
use crate::model::{Done, Model};
use crate::rule::Rule;
use crate::tracking::{TrackedView, Tracker};
use crate::violation::{Kind, Objection, Violation};
use statement::Pending;

/// Past this many possible states, a scenario is inconclusive.
const WORLDS_MAX: usize = 512;

type Judged = Result<(), Objection>;

#[derive(Clone)]
struct World {
    model: Model,
    /// Statements that were sent and have not ended.
    pending: BTreeMap<Connection, Pending>,
    /// How each job that is under way is expected to end.
    jobs: BTreeMap<Job, Modelled<Done>>,
}

#[derive(Clone)]
pub struct Judge {
    /// Never empty. The first is the one in which the least has happened unseen.
    worlds: Vec<World>,
    coverage: Coverage,
    checked: HashSet<u64>,
    /// The model has lost track of the engine. Views are still tracked, and cross-checked.
    lost: Option<String>,
    tracker: Tracker,
    volatility: Volatility,
    can_rewrite: bool,
    /// Some statement has mentioned staleness, and so may have let rewrite use a stale view.
    may_tolerate_stale: bool,
    /// Why the last step's result was not judged, if it was not.
    unjudged: Option<Unjudged>,
}

impl Judge {
    pub fn new(profile: &Profile, dialect: Dialect) -> Self {
        let world = World { model: Model::new(profile, dialect), pending: BTreeMap::new(), jobs: BTreeMap::new() };
        Self {
            worlds: vec![world],
            coverage: Coverage::default(),
            checked: HashSet::new(),
            lost: None,
            tracker: Tracker::new(dialect),
            volatility: Volatility::default(),
            can_rewrite: profile.has(Capability::Rewrite),
            may_tolerate_stale: false,
            unjudged: None,
        }
    }

    /// Takes in what a step came to.
    ///
    /// A lost reply is to be followed by its disconnect. On a simulated engine, an `advance` comes after the jumps
    /// and job steps that made it up. An `await` of a statement that has already ended is not to be shown.
    pub fn observe(&mut self, step: &Step, outcome: &Outcome) -> Result<(), Objection> {
        self.unjudged = None;
        let mut judged = match self.lost {
            Some(_) => self.observe_without_model(step, outcome),
            None => self.observe_with_model(step, outcome),
        };
        if let Err(Objection::Inconclusive(why)) = &judged {
            self.lost = Some(why.clone());
        } else if let Outcome::Failed(error) = outcome
            && error.is_limit()
        {
            (judged, self.unjudged) = (Ok(()), Some(Unjudged::because(&error.message)));
        }
        self.account_for(step, outcome);
        judged
    }

    fn observe_with_model(&mut self, step: &Step, outcome: &Outcome) -> Judged {
        let (mut kept, mut rejected) = (Vec::new(), Vec::new());
        for mut world in std::mem::take(&mut self.worlds) {
            let mut forks = Vec::new();
            match world.observe(step, outcome, &mut forks) {
                Ok(()) => kept.extend([world].into_iter().chain(forks)),
                Err(objection) => rejected.push((world, objection)),
            }
        }
        // A world that cannot be followed may be the true one, so no other can convict.
        let lost = rejected.iter().find(|(_, objection)| matches!(objection, Objection::Inconclusive(_)));
        let objection = lost.or(rejected.first().filter(|_| kept.is_empty())).map(|(_, objection)| objection.clone());
        self.worlds = if kept.is_empty() { rejected.into_iter().map(|(world, _)| world).collect() } else { kept };

        self.settle();
        self.take_notes(objection.is_none());
        match objection {
            Some(objection) => Err(objection),
            None if self.worlds.len() > WORLDS_MAX => {
                Err(Objection::Inconclusive(format!("the engine could be in more than {WORLDS_MAX} states")))
            }
            None => Ok(()),
        }
    }

    /// Keeps the rewrite switches, and objects only if the engine does not respond.
    fn observe_without_model(&mut self, step: &Step, outcome: &Outcome) -> Judged {
        let world = &mut self.worlds[0];
        if let (Some(Statement::Set(setting)), Outcome::Done(_)) = (step.statement(), outcome) {
            world.model.set(step.connection, setting);
        }
        match outcome {
            Outcome::Failed(error) if error.kind == ErrorKind::Internal => {
                Err(Violation::failed(Rule::EngineResponds, "the statement", error).into())
            }
            Outcome::Unknown(Uncertainty::Crashed(_) | Uncertainty::Hung { .. }) => {
                world.observe(step, outcome, &mut Vec::new())
            }
            _ => Ok(()),
        }
    }

    /// Brings the worlds up to date after a step, and adds those in which pending statements have run, in every
    /// order. Many orders come to the same thing, and are kept once.
    fn settle(&mut self) {
        let mut waiting = VecDeque::from(std::mem::take(&mut self.worlds));
        while let Some(mut world) = waiting.pop_front().filter(|_| self.worlds.len() <= WORLDS_MAX) {
            world.model.settle();
            if !self.worlds.iter().any(|other| other.looks_like(&world)) {
                waiting.extend(world.successors());
                self.worlds.push(world);
            }
        }
    }

    /// Reads of the tables on which the possible states disagree. A driver runs them after an unknown outcome.
    pub fn read_backs(&self) -> Vec<Step> {
        if self.lost.is_some() {
            return Vec::new();
        }
        let (first, others) = (&self.worlds[0].model, &self.worlds[1..]);
        let names: BTreeSet<&Name> = others.iter().flat_map(|world| world.model.tables.keys()).collect();
        let changed_at = |model: &Model, name: &Name| model.tables.get(name).map(|table| table.changed_at);
        let differs =
            |name: &&Name| others.iter().any(|other| changed_at(&other.model, name) != changed_at(first, name));
        names.into_iter().filter(differs).map(|name| self.worlds[0].read_of(Query::star(name.clone()))).collect()
    }

    /// The query of a materialized view, as it was written.
    pub fn view_query(&self, view: &Name) -> Option<&Query> {
        self.worlds[0].model.views.get(view).map(|view| &view.def.query)
    }

    pub fn coverage(&self) -> &Coverage {
        &self.coverage
    }

    /// Every view that a step has tried to create, in order.
    pub fn views(&self) -> &[TrackedView] {
        &self.tracker.views
    }

    /// The indexes in [`Self::views`] of those that should now equal their queries, and have had reason to change
    /// since this was last asked.
    pub fn take_views_to_read(&mut self, reader: Connection) -> Vec<usize> {
        self.tracker.take_due(reader)
    }

    /// Why the result of the step just observed was not judged, if it was not.
    pub fn take_unjudged(&mut self) -> Option<Unjudged> {
        self.unjudged.take()
    }

    /// How many committed changes the logs hold, and how many commit points the stalest view is behind.
    pub fn backlog(&self) -> (u64, u64) {
        let model = &self.worlds[0].model;
        let logged = model.logs.values().map(|log| log.changes_after(log.purged_at_least).len() as u64).sum();
        let stale = model.views.values().filter(|view| model.is_stale(view.possible()));
        (logged, stale.map(|view| model.point - view.newest()).max().unwrap_or(0))
    }
}

impl World {
    fn looks_like(&self, other: &Self) -> bool {
        self.pending.keys().eq(other.pending.keys())
            && self.pending.values().zip(other.pending.values()).all(|(ours, theirs)| ours.is_at_same_stage(theirs))
            && self.model.looks_like(&other.model)
    }

    /// Other states that explain the step as well go into `forks`.
    fn observe(&mut self, step: &Step, outcome: &Outcome, forks: &mut Vec<World>) -> Judged {
        let connection = step.connection;
        match outcome {
            Outcome::Unknown(Uncertainty::Crashed(crash_output)) => {
                return Err(Violation::new(
                    Rule::EngineResponds,
                    Kind::Crash,
                    format!("the engine died: {crash_output}"),
                )
                .into());
            }
            Outcome::Unknown(Uncertainty::Hung { after }) => {
                let statement = step.statement().or(self.pending.get(&connection).map(Pending::statement));
                return Err(self.hang(connection, statement, *after));
            }
            // It was never run, and so has aborted no transaction.
            Outcome::Failed(error) if error.is_limit() && error.kind == ErrorKind::Refused => {
                if let Action::Execute(sql) = &step.action {
                    self.model.before_statement(connection, &sql.statement);
                    return Ok(());
                }
            }
            Outcome::Unknown(Uncertainty::LostReply) => self.model.note(CoveragePoint::ReplyLost),
            _ => {}
        }
        let judged = match &step.action {
            Action::Execute(sql) | Action::LoseReply(sql) => self.run(connection, sql, outcome, forks),
            Action::Send { sql, until } => self.send(connection, sql, *until, outcome, forks),
            Action::Await { until } => self.resume(connection, *until, outcome, forks),
            Action::Control(control) => self.control(connection, control, outcome, forks),
        };
        match outcome {
            Outcome::Failed(error) if error.kind == ErrorKind::Internal => {
                let probes =
                    if let Err(Objection::Violation(own)) = judged { own.diagnostic_reads } else { Vec::new() };
                Err(Violation::failed(Rule::EngineResponds, "the statement", error)
                    .with_diagnostic_reads(probes)
                    .into())
            }
            _ => {
                self.model.notes.extend(step.action.sql().map(|_| Note::Kept(Rule::EngineResponds)));
                judged
            }
        }
    }

    fn hang(&self, connection: Connection, statement: Option<&Statement>, after: Seconds) -> Objection {
        if statement.is_some_and(|statement| self.may_wait(connection, statement)) {
            return Objection::Inconclusive("a statement waits for a transaction that the scenario leaves open".into());
        }
        let replaces = matches!(statement, Some(Statement::CreateLog(log)) if log.or_replace);
        let rule = if replaces { Rule::MlogReplace } else { Rule::EngineResponds };
        Violation::new(rule, Kind::Hang, format!("there was no answer after {after} s")).into()
    }

    fn control(
        &mut self,
        connection: Connection,
        control: &Control,
        outcome: &Outcome,
        forks: &mut Vec<World>,
    ) -> Judged {
        match (control, outcome) {
            (Control::Job { job, until }, _) => return self.job(job, *until, outcome),
            (Control::Advance(_), _) => return self.check_nothing_overdue(),
            (Control::LogMetadata, Outcome::Done(reply)) => return self.log_metadata(&reply.rows),
            (Control::Changes(table), Outcome::Done(reply)) => {
                return self.change_feed(table, &reply.rows);
            }
            (Control::Restart(_) | Control::Crash(_), Outcome::Failed(error)) => {
                return Err(Violation::failed(Rule::TableDurable, "starting again", error).into());
            }
            (_, Outcome::Failed(_)) => return Ok(()),
            _ => {}
        }
        let closes = |other: &Connection| match control {
            Control::Restart(_) | Control::Crash(_) => true,
            Control::Disconnect | Control::Login(_) => *other == connection,
            _ => false,
        };
        let lost = |halt: Halt| Objection::Inconclusive(halt.into_error().message);
        if !self.pending.keys().any(closes) {
            return self.model.control(connection, control).map_err(lost);
        }
        let mut worlds = vec![self.clone()];
        for closed in self.pending.keys().copied().filter(closes) {
            worlds = worlds.into_iter().flat_map(|world| world.abandon(closed)).collect();
        }
        for world in &mut worlds {
            world.model.control(connection, control).map_err(lost)?;
        }
        *self = worlds.remove(0);
        forks.extend(worlds);
        Ok(())
    }

    /// A read on a connection that is root's, and has no transaction, no rewrite and nothing pending.
    fn read_of(&self, query: Query) -> Step {
        let is_idle = |it: &Connection| !self.pending.contains_key(it) && self.model.is_idle(*it);
        Step::new((0..=u8::MAX).map(Connection).find(is_idle).unwrap_or_default(), Statement::Select(query))
    }
}
