//! The mutants that lie between the start and the end of a query, or of a view's creation.
//!
//! The sound engine does all the work of these once it has passed their failpoint. A mutant does some of it before.

use mvcheck_sql::ast::Statement;
use mvcheck_sql::{Connection, ErrorKind, Name, Outcome, Reply, Sql, SqlError};

use super::SqliteEngine;
use crate::Mutant;
use crate::store::{RefreshState, Stamp};

const READING_EARLY: [Mutant; 4] =
    [Mutant::ScanChangesSnapshot, Mutant::ResultCachedAtEnd, Mutant::RefreshFreesRowsInUse, Mutant::RewriteLocksNoView];
const BUILDING_EARLY: [Mutant; 2] = [Mutant::BuildPositionAtEnd, Mutant::PurgeIgnoresBuild];

/// What the statement came to before its failpoint.
pub struct EarlyWork {
    outcome: Outcome,
    at: Stamp,
}

pub struct CachedResult {
    sql: Sql,
    reply: Reply,
    valid_at: Stamp,
}

impl SqliteEngine {
    pub(super) fn work_early(&mut self, connection: Connection, sql: &Sql) -> Option<EarlyWork> {
        let mutants = if let Statement::CreateView(_) = sql.statement { &BUILDING_EARLY[..] } else { &READING_EARLY };
        if !mutants.iter().any(|it| self.db.planted.has(*it)) {
            return None;
        }
        let outcome = self.run(connection, sql, None);
        self.mark_building(sql, self.db.planted.has(Mutant::PurgeIgnoresBuild));
        Some(EarlyWork { outcome, at: self.db.store.last_stamp() })
    }

    pub(super) fn finish_early_work(&mut self, connection: Connection, sql: &Sql, early: &EarlyWork) -> Outcome {
        let Outcome::Done(reply) = &early.outcome else { return early.outcome.clone() };
        let has = |mutant| self.db.planted.has(mutant);
        let gone = |what: &str| Outcome::Failed(SqlError::new(ErrorKind::NoSuchObject, what).with_code(4725));
        let is_dropped = |view: &Name| self.db.catalog.view(view).is_err();
        let is_refreshed = |view: &Name| self.refresh_state_of(view).is_some_and(|(_, it)| it.refreshed_at > early.at);
        match &sql.statement {
            Statement::Select(_) if has(Mutant::RewriteLocksNoView) && reply.views_used.iter().any(is_dropped) => {
                return gone("the plan's view does not exist");
            }
            Statement::Select(query)
                if has(Mutant::RefreshFreesRowsInUse) && query.tables().iter().any(is_refreshed) =>
            {
                return gone("the tablet does not exist");
            }
            Statement::Select(_) if has(Mutant::ResultCachedAtEnd) => {
                let valid_at = self.db.store.last_stamp();
                self.cached = Some(CachedResult { sql: sql.clone(), reply: reply.clone(), valid_at });
            }
            Statement::Select(_) if has(Mutant::ScanChangesSnapshot) => {
                if let Outcome::Done(late) = self.run(connection, sql, None) {
                    let half = reply.rows.len() / 2;
                    let rows = reply.rows.iter().take(half).chain(late.rows.iter().skip(half)).cloned().collect();
                    return Outcome::Done(Reply { rows, ..late });
                }
            }
            Statement::CreateView(view) if has(Mutant::BuildPositionAtEnd) => {
                if let Some((id, state)) = self.refresh_state_of(&view.name) {
                    let moved = RefreshState { position: self.db.store.last_stamp(), ..state };
                    let _ = self.db.store.set_refresh_state(id, moved);
                }
            }
            _ => self.mark_building(sql, false),
        }
        early.outcome.clone()
    }

    pub(super) fn cached_result(&self, sql: &Sql) -> Option<Reply> {
        let cached = self.cached.as_ref().filter(|it| it.sql == *sql && it.valid_at == self.db.store.last_stamp());
        cached.map(|it| it.reply.clone())
    }

    fn refresh_state_of(&self, view: &Name) -> Option<(Stamp, RefreshState)> {
        let (table, _) = self.db.catalog.view(view).ok()?;
        Some((table.id, self.db.store.refresh_state(table.id).ok()?))
    }

    fn mark_building(&self, sql: &Sql, is_building: bool) {
        if let Statement::CreateView(def) = &sql.statement
            && let Ok((_, view)) = self.db.catalog.view(&def.name)
        {
            view.is_hidden_from_purge.set(is_building);
        }
    }
}
