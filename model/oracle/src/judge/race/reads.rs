//! Reads in a race. The step judge's own check is tried on each state that real time allows, and one must pass.

use std::sync::Arc;

use itertools::Itertools;
use mvcheck_sql::ast::{Insert, Maintenance, OnConflict, Query, Statement};
use mvcheck_sql::oceanbase::logged_table;
use mvcheck_sql::race::{Micros, Operation};
use mvcheck_sql::{Name, Outcome, Row};

use super::Checker;
use super::spans::Span;
use super::states::Cut;
use super::versions::{HeldVersion, set_versions};
use crate::coverage::{CoverageEvent, Unjudged};
use crate::eval::Difference;
use crate::judge::read::certain;
use crate::judge::{Candidate, Judged};
use crate::model::{Model, View};
use crate::rule::Rule;
use crate::violation::{Objection, Violation};

/// What earlier reads have shown, in the order in which they returned. No later read may go back on one, and those
/// that overlap must agree on the order of commits.
#[derive(Default)]
pub(super) struct Sightings(Vec<Sighting>);

struct Sighting {
    returned: Micros,
    /// The commits that it must have held, and those that it may have.
    least: Cut,
    most: Cut,
    /// The commits that it, or any before it, must have held.
    floor: Cut,
}

impl Sightings {
    fn allow(&self, cut: &Cut, read: Span) -> bool {
        let (before, beside) = self.0.split_at(self.0.partition_point(|it| it.returned < read.from));
        before.last().is_none_or(|it| it.floor.is_within(cut))
            && beside.iter().all(|it| it.least.is_within(cut) || cut.is_within(&it.most))
    }

    fn add(&mut self, returned: Micros, matching: &[&Cut]) {
        let merged = |pick| matching.iter().copied().cloned().reduce(|all, cut| all.merged(&cut, pick));
        let (Some(least), Some(most)) = (merged(u32::min), merged(u32::max)) else { return };
        let floor = self.0.last().map_or(least.clone(), |last| last.floor.merged(&least, u32::max));
        self.0.push(Sighting { returned, least, most, floor });
    }
}

impl Checker<'_> {
    pub(super) fn read(&mut self, operation: &Operation) -> Judged {
        let (Some(Statement::Select(query)), Outcome::Done(reply)) = (operation.statement(), &operation.outcome) else {
            return Ok(());
        };
        let names = query.tables();
        let view =
            names.first().filter(|it| *query == Query::star((*it).clone())).and_then(|it| self.start.views.get(it));
        if let Err(why) = &self.states {
            return self.leave_unjudged(&why.clone());
        } else if self.events.transaction_up_to(operation).is_some() {
            return self.leave_unjudged("a read in a race is part of a transaction");
        } else if !self.has_snapshots() && !self.is_atomic(query) {
            return self.leave_unjudged("a read in a race has no snapshot on this engine");
        } else if let Some(table) = names.iter().find_map(logged_table) {
            return self.log_read(operation, &table);
        }
        match view.cloned() {
            Some(view) if self.is_piecewise(&view) => self.read_of_pieces(operation, &view, &reply.rows),
            Some(view) if !view.is_live() => self.read_of_stored(operation, &view),
            _ => self.read_of_tables(operation, names),
        }
    }

    /// A read of one table sees whole inserts, unless one goes to several partitions.
    fn is_atomic(&self, query: &Query) -> bool {
        let [table] = query.table_refs()[..] else { return false };
        let Some(def) = self.start.tables.get(&table.name).map(|it| &it.def) else { return false };
        let writes = self.events.all_commits().flat_map(|it| it.writes()).filter(|(name, _)| **name == def.name);
        writes.into_iter().all(|(_, write)| match write {
            Statement::Insert(Insert { source, on_conflict: OnConflict::Fail, .. }) => {
                source.count() == 1 || (def.partitioning.is_none() && def.partitioned_by.is_empty())
            }
            _ => false,
        })
    }

    fn read_of_tables(&mut self, operation: &Operation, mut names: Vec<Name>) -> Judged {
        let span = Span::of(operation);
        let may_be_rewritten = |view: &Arc<View>| view.def.rewrite || self.start.profile.rewrite.every_view;
        names.extend(self.start.views.values().filter(|it| may_be_rewritten(it)).map(|it| it.def.name.clone()));
        let mut with_views = self.start.clone();
        self.install(&mut with_views, names, span);

        let states = self.states.iter().flat_map(|it| it.overlapping(span)).map(|(_, state)| state).collect_vec();
        let mut trials = Vec::new();
        for state in self.unrefuted(&None, states, span, |it| &it.cut) {
            let mut model = state.model.clone();
            // An insert-only view follows the state by itself.
            let stored = with_views.views.iter().filter(|(_, view)| !view.maintenance.needs_no_refresh());
            model.views.extend(stored.map(|(name, view)| (name.clone(), view.clone())));
            trials.push((state.cut.clone(), trial(model, operation)));
        }
        let matching = trials.iter().filter(|(_, it)| it.is_ok()).map(|(cut, _)| cut).collect_vec();
        self.sightings.entry(None).or_default().add(operation.returned, &matching);
        self.conclude(trials.into_iter().map(|(_, it)| it))
    }

    fn read_of_stored(&mut self, operation: &Operation, view: &View) -> Judged {
        let span = Span::of(operation);
        let subject = Some(view.def.name.clone());
        let held = self.unrefuted(&subject, self.held(view, span), span, |it| &it.cut);
        let mut model = self.start.clone();
        set_versions(&mut model, &view.def.name, &held);
        let trial = trial(model, operation);
        if let Ok(narrowed) = &trial
            && !self.may_go_back(view)
        {
            let is_left = |it: &&HeldVersion| {
                narrowed.views[&view.def.name].versions.iter().any(|version| Arc::ptr_eq(version, &it.version))
            };
            let matching = held.iter().filter(is_left).map(|it| &it.cut).collect_vec();
            self.sightings.entry(subject).or_default().add(operation.returned, &matching);
        }
        self.conclude([trial])
    }

    /// Of two recomputations that overlap, the one with the older snapshot may end last.
    fn may_go_back(&self, view: &View) -> bool {
        let runs = self.refreshes(&view.def.name).map(|it| it.all()).unwrap_or_default();
        !view.applies_logs()
            && view.maintenance != Maintenance::Eventual
            && (view.is_refreshed_unseen() || runs.windows(2).any(|pair| pair[0].0.overlaps(pair[1].0)))
    }

    /// What a view may still hold when the race is over.
    pub(super) fn last_held(&self, view: &View) -> Vec<HeldVersion> {
        let held = self.held(view, Span::AFTER_ALL);
        self.unrefuted(&Some(view.def.name.clone()), held, Span::AFTER_ALL, |it| &it.cut)
    }

    /// Those that the earlier reads allow. If there are none, an earlier read has been found wrong already.
    fn unrefuted<T>(&self, subject: &Option<Name>, mut all: Vec<T>, read: Span, cut_of: fn(&T) -> &Cut) -> Vec<T> {
        let is_allowed = |it: &T| self.sightings.get(subject).is_none_or(|seen| seen.allow(cut_of(it), read));
        if all.iter().any(is_allowed) {
            all.retain(is_allowed);
        }
        all
    }

    /// Each row must be from some version, and a row that every version has must be there.
    fn read_of_pieces(&mut self, operation: &Operation, view: &View, rows: &[Row]) -> Judged {
        let held = self.sources_of_pieces(view, Span::of(operation));
        let answers: Result<Vec<_>, Unjudged> = held.iter().map(|it| certain(it.version.answer())).collect();
        let answers = match answers {
            Ok(answers) => answers,
            Err(why) => return self.leave_unjudged(&why.reason),
        };
        let common = |mut all: Difference, own: Difference| {
            all.missing.retain(|row| own.missing.contains(row));
            all.extra.retain(|row| own.extra.contains(row));
            all
        };
        let difference = answers.iter().map(|it| it.difference(rows).unwrap_or_default()).reduce(common);
        let name = view.def.name.clone();
        let identity = operation.invoked ^ self.start.point.rotate_left(32);
        self.coverage.push(CoverageEvent::Checked { identity, nonempty: !rows.is_empty(), views: vec![name.clone()] });
        match difference.filter(|it| *it != Difference::default()).zip(answers.last()) {
            Some((difference, nearest)) => {
                let summary = format!("{name} does not equal its query");
                Err(in_race(Violation::wrong_rows(Rule::RefreshEqualsRecompute, summary, difference, nearest.values())))
            }
            None => Ok(()),
        }
    }

    /// Counts the best of the trials: one that was judged and passed, or else the nearest miss.
    fn conclude(&mut self, trials: impl IntoIterator<Item = Result<Model, Objection>>) -> Judged {
        let is_unjudged = |model: &Model| model.events.iter().any(|it| matches!(it, CoverageEvent::Unjudged(_)));
        let rank = |trial: &Result<Model, Objection>| match trial {
            Ok(model) => usize::from(is_unjudged(model)),
            Err(Objection::Inconclusive(_)) => 2,
            Err(Objection::Violation(it)) => 3 + it.difference.missing.len() + it.difference.extra.len(),
        };
        match trials.into_iter().min_by_key(rank) {
            Some(Ok(model)) => self.coverage.extend(model.events),
            Some(Err(Objection::Violation(violation))) => return Err(in_race(*violation)),
            Some(Err(other)) => return Err(other),
            None => return self.leave_unjudged("no order of the commits in a race leads up to a read"),
        }
        Ok(())
    }
}

/// The model after the read, if the step judge finds it right there.
pub(super) fn trial(model: Model, operation: &Operation) -> Result<Model, Objection> {
    let mut candidate = Candidate::new(model);
    candidate.observe(&operation.step, &operation.outcome, &mut Vec::new()).map(|()| candidate.model)
}

pub(super) fn in_race(violation: Violation) -> Objection {
    Violation { summary: format!("{}, in any state that real time allows", violation.summary), ..violation }.into()
}
