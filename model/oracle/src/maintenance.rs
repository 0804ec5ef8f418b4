//! One table, its log and two views, moved one step at a time, for exhaustive exploration.
//!
//! Every move is the model's own. A state stands for all that an engine might then hold: each version that a view
//! might have, and each point between the least and the most that the log might have been purged to.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use itertools::Itertools;
use mvcheck_sql::ast::Refresh;
use mvcheck_sql::{Connection, Control, Name, SchemaStage, Sql, SqlError, Value, parse};

use crate::engine::ModelEngine;
use crate::eval::CellRow;
use crate::halt::{Halt, Modelled};
use crate::model::oceanbase::Log;
use crate::model::{CommitPoint, Model, Owner, Version, View};

const TABLE: &str = "t";
const SET_UP: [&str; 5] = [
    "CREATE TABLE t (id INT PRIMARY KEY, a INT)",
    "INSERT INTO t VALUES (1, 0)",
    "CREATE MATERIALIZED VIEW LOG ON t WITH PRIMARY KEY (a) INCLUDING NEW VALUES",
    "CREATE MATERIALIZED VIEW v REFRESH FAST AS SELECT id, a FROM t",
    "CREATE MATERIALIZED VIEW w REFRESH FAST AS SELECT id, a FROM t",
];

#[derive(Clone, Debug, PartialEq)]
pub enum Move {
    /// In a transaction that stays open.
    Write(Arc<Sql>),
    Commit,
    BeginRefresh(Name),
    FinishRefresh(Name),
    BeginPurge,
    FinishPurge,
    Crash,
}

/// A wrong way to make a move. Each shows that some property can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Misstep {
    /// A commit leaves its last change out of the log.
    CommitUnlogged,
    /// A refresh installs its first snapshot even if another has overtaken it.
    OvertakenRefreshLands,
    /// A purge goes as far as the view that is furthest ahead.
    PurgeIgnoresSlowestView,
    /// A purge ends without deleting anything.
    PurgeDeletesNothing,
}

/// Equal states behave alike, and hash alike.
#[derive(Clone)]
pub struct MaintenanceState {
    model: Model,
    misstep: Option<Misstep>,
}

impl MaintenanceState {
    /// `t (id, a)` holds the row (1, 0), and the views `v` and `w` are up to date with it.
    pub fn new(misstep: Option<Misstep>) -> Self {
        let profile = ModelEngine::default().resolved_profile().clone();
        let mut model = Model::new(&profile);
        model.simulated = true;
        for text in SET_UP {
            let sql = parse(text, profile.dialect).expect("the set-up is valid SQL");
            model.execute(Connection::default(), &sql).expect("the set-up breaks no rule");
        }
        Self { model, misstep }
    }

    /// The state after the connection has made the move.
    pub fn after(&self, connection: Connection, next: &Move) -> Result<Self, SqlError> {
        let mut after = self.clone();
        after.make(connection, next).map_err(Halt::into_error)?;
        after.model.catch_up();
        after.model.events.clear();
        after.apply_mistake(self, connection, next);
        Ok(after)
    }

    fn make(&mut self, connection: Connection, next: &Move) -> Modelled<()> {
        let model = &mut self.model;
        let owner = Owner::Connection(connection);
        match next {
            Move::Write(sql) => {
                model.begin_unless_open(connection);
                model.execute(connection, sql)?;
            }
            Move::Commit => model.commit(connection),
            Move::BeginRefresh(view) => {
                model.begin_refresh(owner, &Refresh::new(view.clone(), None))?;
            }
            Move::FinishRefresh(view) => model.finish_refresh(owner, view),
            Move::BeginPurge => _ = model.begin_purge(owner, &TABLE.into())?,
            Move::FinishPurge => model.finish_purge(owner, &TABLE.into()),
            Move::Crash => model.control(connection, &Control::Crash(SchemaStage::User))?,
        }
        Ok(())
    }

    /// Alters the move just made, if it is the one that the misstep is in.
    fn apply_mistake(&mut self, before: &Self, connection: Connection, made: &Move) {
        let Some(misstep) = self.misstep else { return };
        let furthest = self.views().map(View::oldest).max().unwrap_or(0);
        let Some(log) = self.model.oceanbase.logs.get_mut(&TABLE.into()).map(Arc::make_mut) else { return };
        match (misstep, made) {
            (Misstep::CommitUnlogged, Move::Commit) => _ = log.changes.pop_back(),
            (Misstep::PurgeIgnoresSlowestView, Move::FinishPurge) => log.purged_at_least = furthest,
            (Misstep::PurgeDeletesNothing, Move::FinishPurge) => log.purged_at_least = before.log().purged_at_least,
            (Misstep::OvertakenRefreshLands, Move::FinishRefresh(name)) => {
                let running = before.model.clone().end_refresh(Owner::Connection(connection), name);
                if let Some((view, running)) = self.model.view_mut(name).zip(running) {
                    view.versions = running.versions.into_iter().take(1).collect();
                }
            }
            _ => {}
        }
    }

    /// No record must go that a view might need, and none may go that a view certainly needs.
    pub fn keeps_needed_records(&self) -> bool {
        let log = self.log();
        let unapplied = |position| log.changes_after(position).count();
        self.views().all(|view| {
            unapplied(view.oldest()) <= unapplied(log.purged_at_least)
                && unapplied(view.newest()) <= unapplied(log.purged_at_most)
        })
    }

    /// Whichever version a view holds, applying what remains of the log to its rows gives the table's.
    pub fn views_and_log_add_up(&self) -> bool {
        let log = self.log();
        let table = &self.model.tables[&Name::from(TABLE)];
        let adds_up = |version: &Arc<Version>| {
            let Ok(answer) = version.answer() else { return false };
            let mut rows = answer.values();
            for change in log.changes_after(version.point.max(log.purged_at_least)) {
                if let Some(old) = change.old.as_ref().map(values) {
                    let Some(index) = rows.iter().position(|row| *row == old) else { return false };
                    rows.swap_remove(index);
                }
                rows.extend(change.new.as_ref().map(values));
            }
            rows.into_iter().counts() == table.rows().map(|(_, row)| values(row)).counts()
        };
        self.views().flat_map(View::possible).all(adds_up)
    }

    /// Whether each view's position, and the purge point, are at least what they were.
    pub fn is_no_further_back_than(&self, earlier: &Self) -> bool {
        self.views().zip(earlier.views()).all(|(now, then)| now.oldest() >= then.oldest())
            && self.log().purged_at_least >= earlier.log().purged_at_least
    }

    pub fn log_is_empty(&self) -> bool {
        self.log().changes_after(self.log().purged_at_least).next().is_none()
    }

    fn log(&self) -> &Log {
        &self.model.oceanbase.logs[&TABLE.into()]
    }

    fn views(&self) -> impl Iterator<Item = &View> {
        self.model.views.values().map(Arc::as_ref)
    }

    /// All that a later move or a property can depend on. The table's rows follow from the changes.
    fn identity(&self) -> impl Hash + Eq {
        let connection = |owner| if let Owner::Connection(it) = owner { Some(it) } else { None };
        let points = |versions: &[Arc<Version>]| -> Vec<CommitPoint> {
            versions.iter().map(|version| version.point).sorted().dedup().collect()
        };
        let view = |view: &View| {
            let in_flight = view.in_flight.iter();
            let in_flight = in_flight.map(|it| (connection(it.owner), points(&it.versions)));
            (points(&view.versions), in_flight.sorted().collect_vec())
        };
        let log = self.log();
        let changes = log.changes.iter().map(|(at, change)| (*at, change.new.as_ref().map(values)));
        let purges = log.purges.iter().map(|purge| (connection(purge.owner), purge.watermark));
        let open = self.model.sessions.iter();
        let open = open.filter_map(|(on, it)| Some((*on, it.transaction.as_ref()?.changes.len())));
        (
            (self.model.point, self.model.tables[&Name::from(TABLE)].changed_at, open.collect_vec()),
            (changes.collect_vec(), log.purged_at_least, log.purged_at_most),
            (purges.sorted().collect_vec(), self.views().map(view).collect_vec()),
        )
    }
}

fn values(row: &CellRow) -> Vec<Value> {
    row.iter().map(|cell| cell.value.clone()).collect()
}

impl Hash for MaintenanceState {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl PartialEq for MaintenanceState {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}
