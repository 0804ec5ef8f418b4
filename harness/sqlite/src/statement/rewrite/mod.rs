//! Answering queries from views: which views may be used, and when. `mvcheck_rewrite` does the rewriting.

mod mutants;

use mvcheck_rewrite::hetu::{self, Declined};
use mvcheck_rewrite::{Reason, RewriteOptions};
use mvcheck_sql::ast::{Hint, Maintenance, Query};
use mvcheck_sql::{ErrorKind, Name, Reply, Seconds};

use crate::catalog::{StoredTable, StoredView};
use crate::error::refused;
use crate::executor::Executor;
use crate::maintenance::shape;
use crate::session::ConnectionState;
use crate::{Mutant, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Staleness {
    Fresh,
    Stale,
}

/// The system's settings, which a session's own override. See [`mvcheck_sql::Setting`].
#[derive(Default)]
pub struct RewriteSettings {
    pub enabled: bool,
    pub timeout: Option<Seconds>,
    /// The simulated time that trying one view takes.
    pub cost: Seconds,
}

pub struct Rewriter<'a> {
    pub executor: Executor<'a>,
    pub settings: &'a RewriteSettings,
}

impl Rewriter<'_> {
    /// Runs a query, from the oldest view that may and can answer it, or else from its own tables.
    pub fn answer(&self, query: &Query, session: &ConnectionState) -> Result<Reply> {
        let query = self.executor.catalog.resolve(query)?;
        let is_projection = |name: &&Name| self.executor.catalog.view(name).is_ok_and(|(_, view)| is_projection(view));
        if let Some(name) = query.tables().iter().find(is_projection) {
            return refused(format!("the projection {name} cannot be read by name"));
        }
        if let Some((view, rewritten)) = self.choose_view(&query, session)?
            && let Ok(rows) = self.executor.select(&rewritten, session.writes())
        {
            return Ok(Reply { views_used: vec![view], ..Reply::rows(rows) });
        }
        let rows = self.executor.select(&query, session.writes())?;
        Ok(Reply {
            views_used: query.tables().into_iter().filter(|name| self.has_stored_part(name)).collect(),
            ..Reply::rows(rows)
        })
    }

    fn has_stored_part(&self, name: &Name) -> bool {
        let Executor { store, catalog, .. } = self.executor;
        catalog.view(name).is_ok_and(|(table, view)| {
            view.maintenance == Maintenance::OnRead && store.scan(table.heap).is_ok_and(|rows| !rows.is_empty())
        })
    }

    pub fn verify(&self, view: &Name, query: &Query) -> Result<Reply> {
        let catalog = self.executor.catalog;
        let answers = self.rewrite(&catalog.resolve(query)?, catalog.view(view)?.1, Staleness::Fresh)?.is_some();
        Ok(Reply::rows(vec![vec![answers.into()]]))
    }

    fn choose_view(&self, query: &Query, session: &ConnectionState) -> Result<Option<(Name, Query)>> {
        let (named, is_on) = match &query.first_select().hint {
            Some(Hint::NoRewrite) => return Ok(None),
            Some(Hint::Rewrite(name)) => (name.as_ref(), true),
            None => (None, session.settings.rewrite.unwrap_or(self.settings.enabled)),
        };
        let timeout = session.settings.rewrite_timeout.or(self.settings.timeout);
        let mut spent = 0;
        for (table, view) in self.executor.catalog.views() {
            let is_open = is_on && (view.def.rewrite || self.executor.catalog.profile.rewrite.every_view);
            if named.is_some_and(|name| name != table.name()) || !(is_open || is_projection(view)) {
                continue;
            }
            let Some(freshness) = self.usable(table, view, session)? else { continue };
            spent += self.settings.cost;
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
    fn usable(&self, table: &StoredTable, view: &StoredView, session: &ConnectionState) -> Result<Option<Staleness>> {
        if view.is_real_time_by_log() || is_projection(view) || view.maintenance == Maintenance::OnRead {
            return Ok(Some(Staleness::Fresh));
        }
        let Executor { store, catalog, planted, .. } = self.executor;
        let refresh_state = store.refresh_state(table.id)?;
        let Ok(sources) = view.reads.iter().map(|name| catalog.table(name)).collect::<Result<Vec<_>>>() else {
            return Ok(None);
        };
        let written = !session.writes().is_empty() && sources.iter().any(|source| may_have_written(session, source));
        let unchanged = |source: &&StoredTable| {
            source.changed_at.get() <= refresh_state.position
                && source.view.as_ref().is_none_or(|inner| !inner.is_computed_on_read())
        };
        let watched = if planted.has(Mutant::FreshnessFromFirstTable) { 1 } else { sources.len() };
        let fresh = (view.is_always_fresh() || sources.iter().take(watched).all(unchanged))
            && !shape::reads_clock(&view.def.query);
        let tolerant = session.settings.stale_tolerated || planted.has(Mutant::StalenessAlwaysTolerated);
        let allowed = if catalog.profile.rewrite.every_view { fresh } else { tolerant };
        if !allowed || refresh_state.needs_full_refresh || written {
            return Ok(None);
        }
        Ok(Some(if fresh { Staleness::Fresh } else { Staleness::Stale }))
    }

    /// Base rows can make up for those that a view's filter left out only if the view is fresh.
    fn rewrite(&self, query: &Query, view: &StoredView, freshness: Staleness) -> Result<Option<Query>> {
        let Executor { catalog, planted, views, .. } = self.executor;
        let Ok(definition) = views.plan(view).and_then(|_| catalog.resolve(&view.def.query)) else { return Ok(None) };
        let union = freshness == Staleness::Fresh || planted.has(Mutant::CompensationOverStaleView);
        let options = RewriteOptions { union, meaning: catalog.meaning };
        let rewritten = mutants::around(catalog, planted, query, &definition, |query, definition| {
            let view = mvcheck_rewrite::CandidateView { name: &view.def.name, query: definition };
            match catalog.profile.rewrite.every_view {
                true => hetu::rewrite(query, view, catalog.meaning),
                false => Ok(mvcheck_rewrite::rewrite(query, view, options)?),
            }
        });
        match rewritten {
            Err(Declined::Unsound(reason @ Reason::MissingColumn(_)))
                if planted.has(Mutant::UnusableViewFailsQuery) =>
            {
                ErrorKind::NoSuchObject.fail(reason.to_string())
            }
            _ => Ok(rewritten.ok()),
        }
    }
}

fn is_projection(view: &StoredView) -> bool {
    view.maintenance == Maintenance::Projection
}

/// Whether the connection's open transaction may have changed what it sees of this relation.
fn may_have_written(session: &ConnectionState, table: &StoredTable) -> bool {
    session.writes().has_written(table.id) || table.view.as_ref().is_some_and(StoredView::is_always_fresh)
}
