//! Sorts the operations of a race into commits, refreshes and DDL.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;
use mvcheck_sql::ast::Statement;
use mvcheck_sql::race::{Micros, Operation, RaceHistory, transactions};
use mvcheck_sql::{Action, Connection, Control, Effect, ErrorKind, Name, Outcome, Sql};

use super::inconclusive;
use super::spans::{Span, Spans};
use crate::halt::{Halt, Modelled};
use crate::model::{AllowedErrors, Model};
use crate::violation::Objection;

pub(super) struct RaceEvents<'a> {
    history: &'a RaceHistory,
    /// Each writer's, in its own order.
    pub commits: Vec<Vec<Commit<'a>>>,
    /// Those of each view that did not fail. The creation of a view is its first refresh.
    pub refreshes: BTreeMap<Name, Spans<RacingRefresh>>,
    /// The tables and views that DDL in the race is about.
    pub redefined: BTreeSet<&'a Name>,
    /// For each operation inside a transaction: the transaction up to there.
    inside: HashMap<(Connection, Micros), Vec<&'a Operation>>,
}

/// A transaction, or a write outside one, that has or may have committed.
pub(super) struct Commit<'a> {
    pub operations: Vec<&'a Operation>,
    /// When it took effect. If that is unknown, it has no end.
    pub span: Span,
}

pub(super) struct RacingRefresh {
    pub is_done: bool,
    pub is_whole: bool,
}

impl<'a> Commit<'a> {
    fn of(operations: &[&'a Operation]) -> Option<Self> {
        let last = operations.last()?;
        let is_commit = last.statement() == Some(&Statement::Commit) || operations.len() == 1;
        let until = match &last.outcome {
            Outcome::Done(_) => last.returned,
            // A timeout, for one, does not say that the commit had no effect.
            Outcome::Failed(error) if error.kind != ErrorKind::Other => return None,
            _ => Micros::MAX,
        };
        let commit = Self { operations: operations.to_vec(), span: Span { from: last.invoked, until } };
        (is_commit && commit.writes().next().is_some()).then_some(commit)
    }

    pub fn is_certain(&self) -> bool {
        self.span.until != Micros::MAX
    }

    pub fn connection(&self) -> Connection {
        self.operations[0].step.connection
    }

    pub fn writes(&self) -> impl Iterator<Item = (&'a Name, &'a Statement)> {
        self.operations.iter().filter_map(|it| Some((it.statement()?.written_table()?, it.statement()?)))
    }
}

/// Runs a transaction's writes, and leaves it open. Returns the errors that they may give.
pub(super) fn carry_out(model: &mut Model, operations: &[&Operation]) -> Modelled<AllowedErrors> {
    let mut allowed = AllowedErrors::None;
    for (connection, sql) in operations.iter().filter_map(|it| Some((it.step.connection, it.sql()?))) {
        model.begin_unless_open(connection);
        if !matches!(sql.statement, Statement::Begin | Statement::Commit | Statement::Select(_)) {
            allowed = allowed.or(model.execute(connection, sql)?.allowed_errors);
        }
    }
    Ok(allowed)
}

impl<'a> RaceEvents<'a> {
    pub fn of(history: &'a RaceHistory) -> Self {
        let mut commits = Vec::new();
        let mut inside = HashMap::new();
        let clients = history.operations.iter().into_group_map_by(|it| it.step.connection);
        for (connection, operations) in clients.into_iter().sorted_by_key(|(connection, _)| *connection) {
            let all = transactions(&operations, |it| it.statement());
            for (transaction, at) in all.iter().flat_map(|it| (1..it.len()).map(move |at| (it, at))) {
                inside.insert((connection, transaction[at].invoked), transaction[..=at].to_vec());
            }
            commits.push(all.into_iter().filter_map(Commit::of).collect_vec());
        }
        commits.retain(|own| !own.is_empty());

        let crashes = history.operations.iter().filter(|it| is_crash(it)).map(|it| it.returned).collect_vec();
        let mut refreshes: BTreeMap<Name, Vec<_>> = BTreeMap::new();
        let mut redefined = BTreeSet::new();
        for operation in &history.operations {
            let Some(statement) = operation.statement() else { continue };
            redefined.extend(statement.subject().filter(|_| is_creation(statement) || is_drop(statement)));
            let (view, is_whole) = match statement {
                _ if matches!(operation.outcome, Outcome::Failed(_)) => continue,
                Statement::Refresh(refresh) => (&refresh.view, refresh.is_whole()),
                Statement::CreateView(view) => (&view.name, true),
                _ => continue,
            };
            let is_done = operation.is_done();
            let crash = crashes.iter().copied().find(|it| *it >= operation.returned);
            let until = if is_done { operation.returned } else { crash.unwrap_or(Micros::MAX) };
            let span = Span { from: operation.invoked, until };
            refreshes.entry(view.clone()).or_default().push((span, RacingRefresh { is_done, is_whole }));
        }
        let refreshes = refreshes.into_iter().map(|(view, runs)| (view, runs.into_iter().collect())).collect();
        Self { history, commits, refreshes, redefined, inside }
    }

    pub fn transaction_up_to(&self, operation: &Operation) -> Option<&[&'a Operation]> {
        self.inside.get(&(operation.step.connection, operation.invoked)).map(Vec::as_slice)
    }

    pub fn refreshed(&self) -> impl Iterator<Item = &Name> {
        self.refreshes.keys()
    }

    pub fn all_commits(&self) -> impl Iterator<Item = &Commit<'a>> {
        self.commits.iter().flatten()
    }

    /// Whether or not they committed.
    pub fn attempted_writes(&self) -> impl Iterator<Item = (Connection, &'a Name, &'a Statement)> {
        let steps = self.history.operations.iter().map(|it| &it.step);
        steps.filter_map(|step| Some((step.connection, step.statement()?.written_table()?, step.statement()?)))
    }

    pub fn written(&self) -> BTreeSet<&'a Name> {
        self.all_commits().flat_map(Commit::writes).map(|(table, _)| table).collect()
    }

    /// The statements that did not fail, in the order in which they returned.
    pub fn carried_out(&self) -> impl Iterator<Item = (&'a Operation, &'a Sql)> {
        let operations = self.history.operations.iter().filter(|it| !matches!(it.outcome, Outcome::Failed(_)));
        operations.filter_map(|it| Some((it, it.sql()?)))
    }

    /// The model with all that the race sets or creates. What it drops stays until the end, so that whatever was there
    /// at any moment can be read.
    pub fn prepared(&self, model: &Model, is_kept_refresh: &dyn Fn(&Sql) -> bool) -> Result<Model, Objection> {
        let mut model = model.clone();
        for (operation, sql) in self.carried_out() {
            let statement = &sql.statement;
            match statement {
                _ if is_kept_refresh(sql) => model.forget_tables("a refresh in a race may write to any table"),
                Statement::Set(_) | Statement::Housekeeping(_) => _ = model.execute(operation.step.connection, sql),
                Statement::Refresh(refresh) if refresh.partition.is_some() => {
                    model.view_mut(&refresh.view).into_iter().for_each(|view| view.require_full_refresh())
                }
                Statement::CreateLog(_) | Statement::DropLog(_) => {
                    // Whether the log covers a view's changes depends on when it was there.
                    for name in statement.subject().map(|table| model.readers(table)).unwrap_or_default() {
                        model.view_mut(&name).into_iter().for_each(|view| view.require_full_refresh());
                    }
                }
                _ => {}
            }
            if let Some(table) = statement.written_table() {
                if model.tables.get(table).is_some_and(|it| it.def.row_binlog().is_some()) {
                    return Err(inconclusive("a race writes a table whose binlog would tell the order of its commits"));
                }
            } else if is_creation(statement) {
                follow(&mut model, operation, sql)?;
            } else if !is_drop(statement) && !is_kept_refresh(sql) && !is_plain(sql, &model) {
                give_up(&mut model, operation, sql, "the model does not follow such a statement in a race")?;
            }
        }
        model.events.clear();
        Ok(model)
    }
}

/// Carries out DDL, or else does without what it touches.
pub(super) fn follow(model: &mut Model, operation: &Operation, sql: &Sql) -> Result<(), Objection> {
    let mut after = model.clone();
    match after.execute(operation.step.connection, sql) {
        _ if !operation.is_done() => give_up(model, operation, sql, "DDL in a race has an unknown outcome"),
        Ok(_) => {
            *model = after;
            Ok(())
        }
        Err(Halt::Unspecified(why)) => give_up(model, operation, sql, &why.message),
        Err(Halt::MustFail(..)) => Err(inconclusive("the order of the DDL in a race is not known")),
    }
}

pub(super) fn give_up(model: &mut Model, operation: &Operation, sql: &Sql, why: &str) -> Result<(), Objection> {
    model.give_up_on(operation.step.connection, sql, why).ok_or_else(|| inconclusive(why))
}

fn is_creation(statement: &Statement) -> bool {
    matches!(statement, Statement::CreateView(_) | Statement::CreateLog(_) | Statement::CreateIndex { .. })
}

pub(super) fn is_drop(statement: &Statement) -> bool {
    matches!(statement, Statement::DropView(_) | Statement::DropLog(_))
}

pub(super) fn is_crash(operation: &Operation) -> bool {
    matches!(operation.step.action, Action::Control(Control::Crash(_)))
}

/// Whether it changes no definition, and writes no table.
fn is_plain(sql: &Sql, model: &Model) -> bool {
    match &sql.statement {
        Statement::Refresh(_) | Statement::PurgeLog(_) | Statement::Housekeeping(_) => true,
        Statement::Opaque => Effect::of(sql, model.dialect) == Effect::Query,
        other => !other.is_administrative(),
    }
}
