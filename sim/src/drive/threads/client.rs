//! A client on a connection of its own, and what it does next.

use std::collections::VecDeque;

use mvcheck_sql::ast::Statement;
use mvcheck_sql::history::{Call, LoadHistory, Micros, RelationShape, Upkeep};
use mvcheck_sql::{Connection, Sql};

use super::workload::Workload;
use crate::choices::Choices;

const BACKOFF_MICROSECONDS: usize = 50;
/// The longest backoff is then 0.4 s.
const SETBACKS_MAX: u32 = 13;

pub(super) enum ClientRole {
    /// With the number of its last commit.
    Writer {
        writer: usize,
        number: i64,
    },
    Refresher(Vec<usize>),
    Reader(Vec<usize>),
    Purger,
    /// It makes a view, reads it, refreshes it, reads it again and drops it. These are the calls that are left.
    Ddl(Vec<Call>),
}

/// Statements that are sent one after another, until one fails.
pub(super) struct Task {
    /// `None` for the rollback that follows a failure, which may rightly fail too.
    pub call: Option<Call>,
    pub statements: VecDeque<Sql>,
    pub invoked: Option<Micros>,
    /// When the statement in flight was sent.
    pub sent: Option<Micros>,
}

pub(super) struct LoadClient {
    pub connection: Connection,
    pub role: ClientRole,
    pub task: Option<Task>,
    /// It sends nothing before this.
    pub resumes: Micros,
    /// Rises by two with each failure, and falls by one with each success.
    setbacks: u32,
}

impl LoadClient {
    pub fn new(connection: Connection, role: ClientRole) -> Self {
        Self { connection, role, task: None, resumes: 0, setbacks: 0 }
    }

    pub fn note_ending(&mut self, is_done: bool) {
        self.setbacks = if is_done { self.setbacks.saturating_sub(1) } else { (self.setbacks + 2).min(SETBACKS_MAX) };
    }

    /// The longest extra pause before its next task, in microseconds. A client backs off while more than a third of
    /// its calls fail, so that an engine with coarse locks still gets most of its work done.
    pub fn backoff_max(&self) -> usize {
        BACKOFF_MICROSECONDS << self.setbacks
    }
}

impl Task {
    pub fn new(call: Option<Call>, statements: impl IntoIterator<Item = Sql>) -> Self {
        Self { call, statements: statements.into_iter().collect(), invoked: None, sent: None }
    }

    /// For any call but a commit or a creation, which take more than the history knows.
    pub fn of(call: Call, history: &LoadHistory, workload: &Workload, choices: &mut Choices) -> Self {
        let name = call.relation().map_or("", |relation| &history.relations[relation].name);
        let sql = match call {
            Call::Refresh(_) => workload.refresh(name, workload.refreshes_concurrently() && choices.percent(60)),
            Call::Drop(_) => Statement::DropView(name.into()).into(),
            Call::Purge(_) => Statement::PurgeLog(name.into()).into(),
            _ => workload.read(name),
        };
        Self::new(Some(call), [sql])
    }

    pub fn commit(writer: usize, number: i64, workload: &Workload, choices: &mut Choices) -> Self {
        let statements = workload.transaction(writer, number, choices).into_iter().chain([Statement::Commit.into()]);
        Self::new(Some(Call::Commit { writer, number }), statements)
    }

    pub fn create(shape: RelationShape, history: &mut LoadHistory, workload: &Workload, choices: &mut Choices) -> Self {
        let word = match shape {
            RelationShape::Rows(_) => "copies",
            RelationShape::Totals => "totals",
            RelationShape::Groups => "groups",
            RelationShape::Pairs => "pairs",
        };
        let index = history.relations.len();
        let name = format!("{word}{}", history.relations.len());
        let (relation, statements) = workload.view(&name, shape, choices);
        history.relations.push(relation);
        Self::new(Some(Call::Create(index)), statements)
    }
}

impl ClientRole {
    /// The longest pause before a statement, in microseconds. Pauses inside transactions are what let others in.
    pub fn pause_max(&self) -> usize {
        match self {
            Self::Writer { .. } => 1_500,
            Self::Refresher(_) | Self::Reader(_) => 6_000,
            Self::Purger => 50_000,
            Self::Ddl(_) => 200_000,
        }
    }

    pub fn next_task(&mut self, history: &mut LoadHistory, workload: &Workload, choices: &mut Choices) -> Option<Task> {
        let call = match self {
            Self::Writer { writer, number } if choices.percent(8) => {
                let statements = workload.transaction(*writer, *number + 1, choices);
                return Some(Task::new(
                    Some(Call::Rollback),
                    statements.into_iter().chain([Statement::Rollback.into()]),
                ));
            }
            Self::Writer { writer, number } => return Some(Task::commit(*writer, *number + 1, workload, choices)),
            Self::Refresher(views) => Call::Refresh(*choices.pick(&*views)?),
            Self::Reader(relations) => Call::Read(*choices.pick(&*relations)?),
            Self::Purger => Call::Purge(
                choices
                    .pick((0..history.relations.len()).filter(|it| history.relations[*it].upkeep == Upkeep::Table))?,
            ),
            Self::Ddl(calls) if !calls.is_empty() => calls.pop()?,
            Self::Ddl(_) => {
                let shape =
                    choices.pick(workload.shapes().into_iter().filter(|shape| *shape != RelationShape::Groups))?;
                return Some(Task::create(shape, history, workload, choices));
            }
        };
        Some(Task::of(call, history, workload, choices))
    }
}
