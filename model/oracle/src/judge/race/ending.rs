//! The end of a race: which state the tables are in, and the model that the scenario goes on from.

use std::sync::Arc;

use itertools::Itertools;
use mvcheck_sql::ast::Maintenance;
use mvcheck_sql::oceanbase::logged_table;
use mvcheck_sql::race::Operation;
use mvcheck_sql::{Action, Name, Outcome};

use super::events::{follow, give_up, is_drop};
use super::reads::trial;
use super::spans::Span;
use super::versions::set_versions;
use super::{Checker, inconclusive};
use crate::coverage::CoveragePoint;
use crate::halt::Halt;
use crate::judge::Judged;
use crate::model::Model;
use crate::violation::Objection;

const NOT_READ: &str = "a table could not be read after a race";

impl Checker<'_> {
    /// The states that the race may have ended in. There is at least one.
    pub(super) fn ends(&self) -> Result<Vec<Model>, Objection> {
        let mut ends = match &self.states {
            Ok(states) => states.overlapping(Span::AFTER_ALL).map(|(_, it)| it.model.clone()).collect(),
            Err(_) => vec![self.guessed_end()?],
        };
        for operation in self.history.operations.iter().filter(|it| it.is_done()) {
            let Action::Control(control) = &operation.step.action else { continue };
            for model in &mut ends {
                model
                    .control(operation.step.connection, control)
                    .map_err(|it| inconclusive(&it.into_error().message))?;
            }
        }
        Ok(ends)
    }

    /// Its rows will be replaced by the engine's. It only tells what the writes reach, and which floats have been summed.
    fn guessed_end(&self) -> Result<Model, Objection> {
        let mut model = self.start.clone();
        for commit in self.events.all_commits().sorted_by_key(|commit| commit.span.from) {
            for (operation, sql) in commit.operations.iter().filter_map(|it| Some((*it, it.sql()?))) {
                let mut after = model.clone();
                match sql.statement.written_table().map(|_| after.execute(commit.connection(), sql)) {
                    Some(Ok(_)) => model = after,
                    Some(Err(Halt::Unspecified(why))) => give_up(&mut model, operation, sql, &why.message)?,
                    _ => {}
                }
            }
        }
        Ok(model)
    }

    /// Rules out the ends that differ from the read. If the order of commits is not known, the read is believed.
    pub(super) fn read_at_rest(&mut self, read: &Operation, ends: &mut Vec<Model>) -> Judged {
        let Some(name) = read.statement().and_then(|it| it.query()?.tables().pop()) else { return Ok(()) };
        match (&read.outcome, &self.states) {
            (Outcome::Done(_), Ok(_)) if logged_table(&name).is_some() => return self.read(read),
            (Outcome::Done(_), Err(_)) if logged_table(&name).is_some() => return Ok(()),
            (Outcome::Done(reply), Err(_)) => {
                if ends[0].replace_rows(&name, &reply.rows).is_none() {
                    ends[0].forget(&name, "the rows of a table after a race break its constraints");
                }
                return Ok(());
            }
            (_, Err(_)) => ends[0].forget(&name, NOT_READ),
            _ => {}
        }
        let (passed, mut failed): (Vec<Model>, Vec<_>) =
            ends.iter().map(|it| trial(it.clone(), read)).partition_result();
        if passed.is_empty() {
            return Err(failed.swap_remove(0));
        }
        *ends = passed;
        self.coverage.append(&mut ends[0].events);
        Ok(())
    }

    pub(super) fn finish(&self, mut model: Model) -> Result<Model, Objection> {
        model.events.clear();
        let written = self.events.written();
        let changed = model
            .tables
            .iter()
            .filter(|(name, it)| written.contains(name) || self.start.tables[*name].changed_at != it.changed_at);
        let changed: Vec<Name> = changed.map(|(name, _)| name.clone()).collect();
        for name in &changed {
            self.lose_order(&mut model, name);
        }
        for (name, view) in self.start.views.iter().filter(|(_, view)| !view.maintenance.needs_no_refresh()) {
            if self.refreshes(name).is_none() && !view.is_refreshed_unseen() {
                continue;
            }
            if view.is_real_time_by_window() {
                set_versions(&mut model, name, &self.sources_of_pieces(view, Span::AFTER_ALL));
                model.view_mut(name).into_iter().for_each(|it| it.note_stored_buckets());
            }
            let mut held = self.last_held(view);
            // It may have got as far as the rows that were read at rest.
            held.extend(self.states.as_ref().err().map(|why| self.unknown_version(view, model.point, why)));
            set_versions(&mut model, name, &held);
            self.count_overlaps(&mut model, name);
        }
        // A version from another order of the commits may have a later point than this order has reached.
        model.point = model.views.values().map(|view| view.newest()).fold(model.point, u64::max);
        model.next_point();
        for (operation, sql) in self.events.carried_out().filter(|(_, sql)| is_drop(&sql.statement)) {
            follow(&mut model, operation, sql)?;
        }
        for table in Vec::from_iter(model.oceanbase.logs.keys().cloned()) {
            model.allow_purge(&table);
        }
        Ok(model)
    }

    /// What depends on the order of the table's commits.
    fn lose_order(&self, model: &mut Model, name: &Name) {
        let is_read =
            |it: &Operation| it.statement().and_then(|it| it.query()).is_some_and(|it| it.tables() == [name.clone()]);
        if self.states.is_err() && !self.history.at_rest.iter().any(is_read) {
            return model.forget(name, NOT_READ);
        }
        model.tables.get_mut(name).into_iter().for_each(|table| table.next_number = None);
        let point = model.point;
        if let Some(log) = model.oceanbase.logs.get_mut(name).map(Arc::make_mut) {
            log.unordered_until = point;
        }
        for reader in model.readers(name) {
            let is_unknown = self.states.is_err() || self.events.redefined.contains(&reader);
            let view = model.view_mut(&reader).filter(|it| it.maintenance == Maintenance::InsertOnly && is_unknown);
            view.into_iter().for_each(|view| view.inserted = None);
        }
    }

    fn count_overlaps(&self, model: &mut Model, view: &Name) {
        let runs = self.refreshes(view).map(|it| it.all()).unwrap_or_default();
        if runs.windows(2).any(|pair| pair[0].0.overlaps(pair[1].0)) {
            model.emit(CoveragePoint::OverlappingRefreshes);
        }
        if runs.iter().any(|(span, _)| self.events.all_commits().any(|commit| commit.span.overlaps(*span))) {
            model.emit(CoveragePoint::CommitDuringRefresh);
        }
    }
}

/// The ends have the same rows. But a commit that may be lost, and that deletes what it inserts, still feeds a view of inserts.
pub(super) fn common_end(mut ends: Vec<Model>) -> Model {
    let mut end = ends.swap_remove(0);
    for name in Vec::from_iter(end.views.keys().cloned()) {
        let inserted = |model: &Model| Some(model.views.get(&name)?.inserted.as_ref()?.rows().count());
        if ends.iter().any(|other| inserted(other) != inserted(&end)) {
            end.view_mut(&name).into_iter().for_each(|view| view.inserted = None);
        }
    }
    end
}
