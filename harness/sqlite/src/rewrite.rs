//! Answering queries from views: which views may be used, and when. How is `mvcheck_rewrite`'s business.

use mvcheck_rewrite::hetu::{self, Declined};
use mvcheck_rewrite::{Options, Reason};
use mvcheck_sql::ast::{Hint, Query};
use mvcheck_sql::{Dialect, ErrorKind, Name, Reply};

use crate::catalog::Table;
use crate::database::Database;
use crate::session::Session;
use crate::view::{View, shape};
use crate::{Mutant, Result, mutant};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Freshness {
    Fresh,
    Stale,
}

impl Database {
    /// Runs a query, from the oldest view that may and can answer it, or else from its own tables.
    pub fn answer(&self, query: &Query, session: &Session) -> Result<Reply> {
        let query = self.resolve(query)?;
        if let Some((view, rewritten)) = self.choose_view(&query, session)?
            && let Ok(rows) = self.select(&rewritten, session.writes())
        {
            return Ok(Reply { views_used: vec![view], ..Reply::rows(rows) });
        }
        self.select(&query, session.writes()).map(Reply::rows)
    }

    pub fn verify(&self, view: &Name, query: &Query) -> Result<Reply> {
        let answers = self.rewrite(&self.resolve(query)?, self.catalog.view(view)?.1, Freshness::Fresh)?.is_some();
        Ok(Reply::rows(vec![vec![answers.into()]]))
    }

    fn choose_view(&self, query: &Query, session: &Session) -> Result<Option<(Name, Query)>> {
        let named = match &query.first_select().hint {
            Some(Hint::Rewrite(name)) => name.as_ref(),
            None if session.settings.rewrite.unwrap_or(self.settings.rewrite) => None,
            _ => return Ok(None),
        };
        let (timeout, mut spent) = (session.settings.rewrite_timeout.or(self.settings.rewrite_timeout), 0);
        for (table, view) in self.catalog.views() {
            if named.is_some_and(|name| name != table.name()) || !(view.def.rewrite || self.dialect == Dialect::Hetu) {
                continue;
            }
            let Some(freshness) = self.usable(table, view, session)? else { continue };
            spent += self.settings.rewrite_cost;
            if timeout.is_some_and(|timeout| spent > timeout) {
                break;
            }
            if let Some(rewritten) = self.rewrite(query, view, freshness)? {
                return Ok(Some((table.name().clone(), rewritten)));
            }
        }
        Ok(None)
    }

    /// How fresh the view is, if this connection may use it at all.
    fn usable(&self, table: &Table, view: &View, session: &Session) -> Result<Option<Freshness>> {
        if view.def.real_time {
            return Ok(Some(Freshness::Fresh));
        }
        let progress = self.store.progress(table.id)?;
        let Ok(sources) = view.reads.iter().map(|name| self.catalog.table(name)).collect::<Result<Vec<_>>>() else {
            return Ok(None);
        };
        let written = !session.writes().is_empty() && sources.iter().any(|source| self.has_written(session, source));
        let unchanged = |source: &&Table| {
            source.changed_at.get() <= progress.position
                && source.view.as_ref().is_none_or(|inner| !inner.def.real_time)
        };
        let watched = if self.has(Mutant::FreshnessFromFirstTable) { 1 } else { sources.len() };
        let fresh = (view.is_always_fresh() || sources.iter().take(watched).all(unchanged))
            && !shape::reads_clock(&view.def.query);
        let tolerant = session.settings.stale_tolerated || self.has(Mutant::StalenessAlwaysTolerated);
        let allowed = if self.dialect == Dialect::Hetu { fresh } else { tolerant };
        Ok((allowed && progress.coherent && !written).then_some(if fresh {
            Freshness::Fresh
        } else {
            Freshness::Stale
        }))
    }

    /// Whether the connection's open transaction may have changed what it sees of this relation.
    fn has_written(&self, session: &Session, table: &Table) -> bool {
        session.writes().has_written(table.id) || table.view.as_ref().is_some_and(View::is_always_fresh)
    }

    /// Base rows can make up for those that a view's filter left out only if the view is fresh.
    fn rewrite(&self, query: &Query, view: &View, freshness: Freshness) -> Result<Option<Query>> {
        let Ok(definition) = self.plan(view).and_then(|_| self.resolve(&view.def.query)) else { return Ok(None) };
        let union = freshness == Freshness::Fresh || self.has(Mutant::CompensationOverStaleView);
        let rewritten = mutant::rewrite::around(self, query, &definition, |query, definition| {
            let view = mvcheck_rewrite::View { name: &view.def.name, query: definition };
            match self.dialect {
                Dialect::Hetu => hetu::rewrite(query, view),
                _ => Ok(mvcheck_rewrite::rewrite(query, view, Options { union, ..Options::new(self.dialect) })?),
            }
        });
        match rewritten {
            Err(Declined::Unsound(reason @ Reason::MissingColumn(_))) if self.has(Mutant::UnusableViewFailsQuery) => {
                ErrorKind::NoSuchObject.fail(reason.to_string())
            }
            _ => Ok(rewritten.ok()),
        }
    }
}
