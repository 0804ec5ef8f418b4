//! Queries over base tables that an engine may have answered from a view.
//!
//! The judge never rewrites anything itself. A rewritten query must simply give what the tables give.

use itertools::Itertools;
use mvcheck_sql::ast::{Hint, Maintenance, Query, TableRef};
use mvcheck_sql::{Connection, Reply};

use super::read::{Read, certain, without_rewrite};
use super::{Candidate, Judged};
use crate::coverage::{CoverageEvent, CoveragePoint, Unjudged};
use crate::eval::Evaluator;
use crate::model::{Choice, Input, Table, Version, View, rows_of};
use crate::rule::Rule;
use crate::violation::{Kind, Violation};

/// Past this many ways to mix stale tables with fresh ones, a result goes unjudged.
const MIXTURES_MAX: usize = 512;
const UNKNOWN_MIXTURE: &str = "a query was rewritten to a view whose rows the model does not know";

fn is_projection(view: &View) -> bool {
    view.maintenance == Maintenance::Projection
}

impl Candidate {
    pub(super) fn has_projections(&self) -> bool {
        self.model.views.values().any(|view| is_projection(view))
    }

    pub(super) fn is_rewrite_on(&self, connection: Connection) -> bool {
        self.model
            .sessions
            .get(&connection)
            .and_then(|session| session.rewrite)
            .unwrap_or(self.model.rewrite_by_default)
    }

    pub(super) fn tolerates_stale(&self, connection: Connection) -> bool {
        self.model.sessions.get(&connection).is_some_and(|session| session.stale_tolerated)
    }

    fn is_rewrite_allowed(&self, read: Read) -> bool {
        match read.query.first_select().hint {
            Some(Hint::NoRewrite) => false,
            Some(Hint::Rewrite(_)) => true,
            None => self.is_rewrite_on(read.connection) || self.rewritable(read).any(is_projection),
        }
    }

    /// The views that are open to rewrite and share a table with the query.
    fn rewritable<'a>(&'a self, read: Read<'a>) -> impl Iterator<Item = &'a View> {
        let views = self.model.views.values().map(|view| &**view);
        let open =
            views.filter(|view| view.def.rewrite || self.model.profile.rewrite.every_view || is_projection(view));
        open.filter(move |view| read.tables.iter().any(|table| view.columns_used.contains_key(table)))
    }

    /// Whether the query can be asked again in a way that may keep it from the views.
    pub(super) fn can_bypass_rewrite(&self, read: Read) -> bool {
        let profile = &self.model.profile;
        read.query.first_select().hint != Some(Hint::NoRewrite)
            && !self.reads_real_time_view(read)
            && (!profile.is_spelt() || profile.rewrite.can_bypass())
    }

    /// OceanBase's hint against rewrite also keeps such a view from applying its logs.
    pub(super) fn reads_real_time_view(&self, read: Read) -> bool {
        read.tables.iter().filter_map(|name| self.model.views.get(name)).any(|view| view.is_real_time_by_log())
    }

    pub(super) fn may_rewrite(&self, read: Read) -> bool {
        self.is_rewrite_allowed(read) && self.rewritable(read).next().is_some()
    }

    /// Whether the rows may come from a view that the engine wrongly takes for fresh, as its profile allows.
    pub(super) fn may_miss_change(&self, read: Read, reply: &Reply) -> bool {
        let named = read.tables.iter().filter_map(|name| self.model.views.get(name)).map(|view| &**view);
        let is_used = |view: &&View| reply.views_used.contains(&view.def.name);
        let mut views = named.filter(|view| view.is_live()).chain(self.rewritable(read).filter(is_used));
        views.any(|view| self.model.has_unnoticed_change(view))
    }

    pub(super) fn table_read(&mut self, read: Read, reply: &Reply) -> Judged {
        let answer = match certain(self.model.answer(read.connection, read.query, &Choice::default())) {
            Ok(answer) => answer,
            Err(why) => return self.leave_unjudged(why),
        };
        // It may be a projection, which answers with rewrite off.
        let names_unknown_view = reply.views_used.iter().any(|view| self.model.unknown.has(view));
        if names_unknown_view || (self.model.unknown.has_views() && self.is_rewrite_allowed(read)) {
            return self
                .leave_unjudged(Unjudged::because("a view that the model does not know may have answered the query"));
        }
        let is_rewritten = !reply.views_used.is_empty();
        self.emit_check_of(reply.views_used.clone(), read, &reply.views_used, !answer.is_empty());
        if !is_rewritten && !self.may_rewrite(read) {
            let is_switched_off = self.rewritable(read).next().is_some() && read.query.first_select().hint.is_none();
            if is_switched_off {
                self.model.emit(Rule::RewriteSwitch);
            }
            return self.plain_read(read, &answer, &reply.rows);
        }
        self.model.emit(CoverageEvent::RewriteQuery { rewritten: is_rewritten });

        // An adapter can miss a rewrite, so where it names no view, any might have been used.
        let used = self.rewritable(read).filter(|view| !is_rewritten || reply.views_used.contains(&view.def.name));
        let (projections, stored): (Vec<&View>, Vec<&View>) = used.partition(|view| is_projection(view));
        let versions = stored.iter().flat_map(|view| view.possible()).collect_vec();
        let has_own_writes = self.model.transaction(read.connection).is_some_and(|own| !own.changes.is_empty());
        let is_by_projection = stored.is_empty() && !projections.is_empty();
        let is_stitched = is_rewritten && stored.iter().all(|view| view.maintenance == Maintenance::OnRead);
        let is_stale =
            !is_by_projection && !is_stitched && (has_own_writes || self.model.is_stale(versions.iter().copied()));
        let tolerates_stale = self.tolerates_stale(read.connection);
        let rule = match (is_by_projection, is_stale) {
            (true, _) => Rule::RewriteProjection,
            (_, true) => Rule::RewriteFreshness,
            _ => Rule::RewriteSound,
        };

        if let Some(difference) = answer.difference(&reply.rows) {
            let versions = versions.into_iter().map(|version| &**version).collect_vec();
            match self.fits_some_mixture(read, &versions, tolerates_stale, reply) {
                None => return self.leave_unjudged(Unjudged::unspecified(UNKNOWN_MIXTURE)),
                Some(true) if is_stale => self.model.emit(CoveragePoint::RewriteFromStaleView),
                Some(true) => {}
                Some(false) => {
                    let views = if is_rewritten { reply.views_used.iter().join(", ") } else { "a view".into() };
                    let summary = format!("a query answered from {views} differs from the base tables");
                    // A view that is wrong in itself is no fault of the rewrite.
                    let readable =
                        reply.views_used.iter().filter(|name| projections.iter().all(|it| it.def.name != **name));
                    let stored = readable.map(|view| self.read_of(Query::star(view.clone())));
                    let plain = self.can_bypass_rewrite(read).then(|| without_rewrite(read));
                    let diagnostic_reads = plain.into_iter().chain(stored).collect();
                    return Err(Violation::wrong_rows(rule, summary, difference, answer.values())
                        .with_diagnostic_reads(diagnostic_reads)
                        .into());
                }
            }
        }
        if is_rewritten && !self.is_rewrite_allowed(read) {
            return Err(
                Violation::new(Rule::RewriteSwitch, Kind::Deviation, "a query was rewritten with rewrite off").into()
            );
        }
        self.model.emit(Rule::RewriteNeverFailsQuery);
        if is_rewritten || is_stale {
            self.model.emit(rule);
        }
        Ok(())
    }

    /// Whether the reply is right with the tolerance that these versions bring: their float drift and, if staleness is
    /// tolerated, their older tables. A view may cover part of a query, so each mention of a table can be either.
    fn fits_some_mixture(
        &self,
        read: Read,
        versions: &[&Version],
        tolerates_stale: bool,
        reply: &Reply,
    ) -> Option<bool> {
        if versions.iter().any(|it| certain(it.answer()).is_err() || (tolerates_stale && it.inputs.is_empty())) {
            return None;
        }
        let mentions = read.query.table_refs();
        let states = |mention: &&TableRef| -> Vec<Table> {
            let older =
                versions.iter().filter(|_| tolerates_stale).filter_map(|it| match it.inputs.get(&mention.name) {
                    Some(Input::Table(table)) => Some(table.clone()),
                    _ => None,
                });
            let visible = self.model.visible_table(Some(read.connection), &mention.name);
            visible.into_iter().chain(older.unique_by(|table| table.changed_at)).collect()
        };
        let drift = versions.iter().map(|version| version.drift()).fold(0.0, f64::max);
        let mut is_known = true;
        for (count, mixture) in mentions.iter().map(states).multi_cartesian_product().enumerate() {
            let inputs = |named: &TableRef| {
                let table = &mixture[mentions.iter().position(|mention| std::ptr::eq(*mention, named)).unwrap_or(0)];
                rows_of(&table.def, named, table.rows().map(|(_, row)| row))
            };
            let is_same_shape =
                mixture.iter().all(|it| self.model.tables.get(&it.def.name).is_some_and(|now| now.def == it.def));
            let evaluate = || Evaluator::new(self.model.meaning, &inputs).with_drift(drift).answer(read.query);
            match is_same_shape.then(evaluate).and_then(|answer| certain(answer).ok()) {
                Some(answer) if answer.difference(&reply.rows).is_none() => return Some(true),
                _ if count == MIXTURES_MAX => return None,
                answer => is_known &= answer.is_some(),
            }
        }
        is_known.then_some(false)
    }
}
