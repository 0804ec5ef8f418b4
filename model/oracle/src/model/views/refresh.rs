//! Refresh. One that is in flight may take its snapshot at any commit point between its start and its end.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use mvcheck_sql::ast::{Build, Maintenance, Refresh};
use mvcheck_sql::profile::StaleWhen;
use mvcheck_sql::{Connection, ErrorKind, Name};

use super::view::{Extent, InFlightRefresh, Input, Version, View};
use crate::coverage::CoveragePoint;
use crate::eval::{Answer, CellRow};
use crate::halt::{Modelled, must_fail, unmodelled};
use crate::model::oceanbase::LogCover;
use crate::model::tables::table::partition_of;
use crate::model::{AllowedErrors, Model, Owner, Success, edit_where};
use crate::rule::Rule;

/// Past this many combinations of inner views' versions, an outer view's rows go unjudged.
const COMBINATIONS_MAX: usize = 64;

impl Model {
    /// The view's query over what the reader sees: a version for each state that its inner views might be in.
    pub(crate) fn versions_now(&self, view: &View, reader: Option<Connection>) -> Vec<Version> {
        let unjudged = |why: &str| vec![Version::given(view, self.point, unmodelled(why), self.meaning)];
        let states = |name: &Name| -> Vec<Input> {
            match (self.visible_table(reader, name), self.views.get(name)) {
                _ if view.maintenance == Maintenance::InsertOnly => {
                    self.inserted_rows(view, reader).map(Input::Table).into_iter().collect()
                }
                (Some(table), _) => vec![Input::Table(table)],
                (_, Some(inner)) if inner.maintenance.needs_no_refresh() => {
                    self.versions_now(inner, reader).into_iter().map(|version| Input::View(version.into())).collect()
                }
                (_, Some(inner)) if inner.def.real_time && (view.def.real_time || inner.is_real_time_by_window()) => {
                    Vec::new()
                }
                (_, Some(inner)) => inner.possible().cloned().map(Input::View).collect(),
                _ => Vec::new(),
            }
        };
        if view.query.is_none() {
            return unjudged("DDL has changed what the view's query means");
        }
        let mut combinations = vec![BTreeMap::new()];
        for name in view.columns_used.keys() {
            let extend = |(mut inputs, state): (BTreeMap<_, _>, Input)| {
                inputs.insert(name.clone(), state);
                inputs
            };
            combinations = combinations.into_iter().cartesian_product(states(name)).map(extend).collect();
            if !(1..=COMBINATIONS_MAX).contains(&combinations.len()) {
                return unjudged("the state of the view's inputs is not known");
            }
        }
        let version = |inputs| Version::new(view, self.point, inputs, self.meaning);
        combinations.into_iter().map(version).collect()
    }

    /// The versions that a refresh would install if it took its snapshot now.
    fn versions_to_install(&self, view: &View, method: Maintenance, part: &Extent) -> Vec<Arc<Version>> {
        let fresh = self.versions_now(view, None).into_iter();
        let fresh = fresh.map(|version| if view.is_rebuilt_by(method) { version.rebuilt() } else { version });
        let is_inside = |row: &CellRow| match (part, &view.def.partitioning) {
            (Extent::Partition(name), Some(by)) => partition_of(by, &view.fields, row).as_ref() == Some(name),
            (Extent::Partitions(partitions), _) => self.is_among(view, partitions, row),
            (Extent::Window(window), _) => view.is_inside(*window, row),
            _ => true,
        };
        if *part == Extent::Whole {
            return fresh.map(Arc::new).collect();
        }
        // A refresh of this same part leaves the other rows as it found them.
        let others = view.in_flight.iter().filter(|it| it.part != *part);
        let olds = view.versions.iter().chain(others.flat_map(|it| &it.versions));
        let olds = olds.filter(|version| version.point >= view.oldest()).collect_vec();
        if olds.len() > COMBINATIONS_MAX {
            let answer = unmodelled("the rest of the view could be in too many states");
            return vec![Version::given(view, self.point, answer, self.meaning).into()];
        }
        fresh
            .map(Arc::new)
            .cartesian_product(olds)
            .map(|(new, old)| self.spliced(view, old, &new, &is_inside))
            .collect()
    }

    /// The new version's rows that pass the test, and the old one's that do not.
    pub(crate) fn spliced(
        &self,
        view: &View,
        old: &Version,
        new: &Version,
        is_new: &dyn Fn(&CellRow) -> bool,
    ) -> Arc<Version> {
        let answer = old.answer().and_then(|old| {
            let new = new.answer()?;
            let rows = old.rows().iter().filter(|row| !is_new(row)).chain(new.rows().iter().filter(|row| is_new(row)));
            Ok(Answer::bag(rows.cloned().collect())
                .with_ambiguity(old.ambiguity_as_input().or(new.ambiguity_as_input())))
        });
        Version::given(view, self.point, answer, self.meaning).into()
    }

    pub fn begin_refresh(&mut self, owner: Owner, refresh: &Refresh) -> Modelled<Success> {
        let Some(view) = self.views.get(&refresh.view) else {
            return must_fail(ErrorKind::NoSuchObject, format!("no materialized view {}", refresh.view));
        };
        let method = refresh.method.unwrap_or(view.maintenance);
        view.check_can_refresh(method)?;
        let partitions = view.def.partitioning.iter().flat_map(|it| it.names()).collect_vec();
        if refresh.partition.as_ref().is_some_and(|partition| !partitions.contains(partition)) {
            return unmodelled("the view has no such partition");
        }
        let part = match &refresh.partition {
            Some(partition) => Extent::Partition(partition.clone()),
            None if refresh.is_whole() => Extent::Whole,
            None if view.maintenance == Maintenance::Windowed && refresh.filter.is_none() => {
                Extent::Window(refresh.window)
            }
            None => Extent::Partitions(self.partitions_named(view, refresh)?),
        };
        let wants_logs = refresh.is_whole() && matches!(method, Maintenance::Fast | Maintenance::Force);
        let cover =
            view.columns_used.keys().map(|source| self.log_cover(view, source)).max().unwrap_or(LogCover::Whole);
        let is_fast = wants_logs && method == Maintenance::Fast;
        if is_fast && cover == LogCover::Gap {
            return Rule::RefreshNeedsLog.forbids(ErrorKind::NeedsLog, "a log does not cover the view's changes");
        }
        let allowed_errors = if view.needs_full_refresh && !self.meaning.starts_empty(view.maintenance)
            || view.query.is_none()
            || view.def.build == Build::Once
            || view.maintenance.is_on_write()
            || (is_fast && !view.applies_logs())
            || (refresh.concurrently && !view.has_unique_index)
        {
            AllowedErrors::Any
        } else if is_fast && cover == LogCover::Uncertain {
            AllowedErrors::Only(ErrorKind::NeedsLog)
        } else if refresh.concurrently {
            // PostgreSQL calls a duplicate a cardinality violation, and refuses an index that does not suit it.
            AllowedErrors::AnyOf(&[ErrorKind::Constraint, ErrorKind::Data, ErrorKind::Refused])
        } else if view.may_be_ill_typed {
            AllowedErrors::Either(ErrorKind::Invalid, ErrorKind::Refused)
        } else if matches!(part, Extent::Window(_)) {
            // The window may hold no whole bucket.
            AllowedErrors::Only(ErrorKind::Refused)
        } else if view.has_unique_index {
            AllowedErrors::Only(ErrorKind::Constraint)
        } else if view.def.partitioning.is_some() {
            AllowedErrors::Only(ErrorKind::Data)
        } else {
            AllowedErrors::None
        };

        let versions = self.versions_to_install(view, method, &part);
        // What keeps an eventual view fresh is not in the way of a statement that waits for it.
        let is_rival = |other: &InFlightRefresh| other.owner != Owner::Clock || method != Maintenance::Eventual;
        let is_conflicted = view.in_flight.iter().any(is_rival);
        let started_at = self.point;
        let followed_to = self.point;
        let running = InFlightRefresh {
            owner,
            started_at,
            method,
            part,
            versions,
            followed_to,
            is_conflicted,
            is_visible: false,
        };
        let mut view = View::clone(view);
        for other in &mut view.in_flight {
            other.is_conflicted = true;
        }
        view.in_flight.push(running);
        if is_conflicted {
            view.rules_for_next_read.insert(Rule::RefreshAtomic);
            self.emit(CoveragePoint::OverlappingRefreshes);
        }
        if wants_logs && cover == LogCover::Gap {
            view.rules_for_next_refresh.insert(Rule::RefreshNeedsLog);
            self.emit(CoveragePoint::RefreshWithoutLog);
        }
        self.mark_open_writers(&view, CoveragePoint::CommitAcrossRefresh);
        self.views.insert(refresh.view.clone(), view.into());
        self.mark_refreshes_conflicted(&refresh.view);
        Ok(Success { rule: Rule::RefreshAdmitsOrRefuses, allowed_errors })
    }

    /// Takes the refresh off those in flight. `None` if its view has been dropped meanwhile.
    pub fn end_refresh(&mut self, owner: Owner, name: &Name) -> Option<InFlightRefresh> {
        let view = Arc::make_mut(self.views.get_mut(name)?);
        let index = view.in_flight.iter().position(|running| running.owner == owner)?;
        Some(view.in_flight.remove(index))
    }

    /// The refresh has succeeded, so the view is no older than the refresh's start.
    pub fn finish_refresh(&mut self, owner: Owner, name: &Name) {
        match self.end_refresh(owner, name) {
            Some(running) => self.install(name, running, true),
            // A view of that name made since may or may not have been refreshed in its place.
            None if self.begin_refresh(owner, &Refresh::new(name.clone(), Some(Maintenance::Force))).is_ok() => {
                self.abandon_refreshes(&|other| other == owner);
            }
            None => {}
        }
    }

    fn install(&mut self, name: &Name, running: InFlightRefresh, is_certain: bool) {
        if let Some(mut view) = self.views.get(name).filter(|it| it.stale_when != StaleWhen::Changed).cloned() {
            self.note_refreshed_from(Arc::make_mut(&mut view), &running.part);
            self.views.insert(name.clone(), view);
        }
        let Some(view) = self.views.get_mut(name).map(Arc::make_mut) else { return };
        if matches!(running.part, Extent::Partition(_)) {
            view.require_full_refresh();
        } else if is_certain && !running.is_conflicted {
            view.needs_full_refresh &= running.method == Maintenance::Fast || view.query.is_none();
            if running.part == Extent::Whole && view.is_rebuilt_by(running.method) {
                view.rebuilt_at = running.started_at;
            }
        }
        let floor = view.oldest().max(if is_certain { running.started_at } else { 0 });
        view.versions.extend(running.versions);
        view.versions.retain(|version| version.point >= floor);
        view.versions.sort_by_key(|version| version.point);
        debug_assert!(!view.versions.is_empty(), "a view has at least one version");

        view.note_stored_buckets();
        let is_nested = view.versions.iter().flat_map(|it| it.inputs.values()).any(|it| matches!(it, Input::View(_)));
        view.rules_for_next_read.append(&mut view.rules_for_next_refresh);
        view.rules_for_next_read.insert(Rule::RefreshEqualsRecompute);
        if matches!(running.part, Extent::Window(_)) {
            view.rules_for_next_read.insert(Rule::RefreshWindow);
        }
        if !view.def.partitioned_by.is_empty() {
            view.rules_for_next_read.insert(Rule::RefreshPartitions);
        }
        if is_nested {
            view.rules_for_next_read.insert(Rule::RefreshNested);
        }
        if !is_certain {
            view.rules_for_next_read.insert(Rule::RefreshAtomic);
            // The next refresh is what shows whether the position moved with the rows.
            view.rules_for_next_refresh.insert(Rule::RefreshAtomic);
        }
        let sources = view.columns_used.clone();
        // A refresh that was overtaken, or had long since committed, may have purged earlier than now.
        let purges_now =
            is_certain && !running.is_conflicted && running.started_at == self.point && running.part == Extent::Whole;
        self.next_point();
        for table in sources.keys() {
            self.purge_after_refresh(table, purges_now);
        }
        self.mark_refreshes_conflicted(name);
    }

    pub(crate) fn abandon_refreshes(&mut self, owned: &dyn Fn(Owner) -> bool) {
        let in_flight =
            self.views.iter().flat_map(|(name, view)| view.in_flight.iter().map(move |it| (name.clone(), it.owner)));
        for (name, owner) in in_flight.filter(|(_, owner)| owned(*owner)).collect_vec() {
            if let Some(running) = self.end_refresh(owner, &name) {
                self.install(&name, running, false);
            }
            if owner == Owner::Job
                && let Some(timer) = self.view_mut(&name).and_then(|view| view.timer.as_mut())
            {
                timer.abandon();
            }
        }
    }

    /// Each new commit point is another snapshot that a refresh in flight might have taken.
    pub(crate) fn follow_refreshes(&mut self) {
        let refreshing = self.views.iter().filter(|(_, view)| !view.in_flight.is_empty());
        for (name, mut view) in refreshing.map(|(name, view)| (name.clone(), View::clone(view))).collect_vec() {
            for index in 0..view.in_flight.len() {
                let running = &view.in_flight[index];
                if running.followed_to == self.point {
                    continue;
                }
                let later = self.versions_to_install(&view, running.method, &running.part);
                if later.first().map(|it| it.inputs_changed_at())
                    != running.versions.last().map(|it| it.inputs_changed_at())
                {
                    self.emit(CoveragePoint::CommitDuringRefresh);
                }
                view.in_flight[index].versions.extend(later);
                view.in_flight[index].followed_to = self.point;
                debug_assert!(view.in_flight[index].versions.is_sorted_by_key(|it| it.point), "oldest first");
            }
            let sources = view.columns_used.clone();
            self.views.insert(name, view.into());
            for table in sources.keys() {
                self.allow_purge(table);
            }
        }
    }

    /// Something has happened to this table or view that the refreshes which read it may fail on.
    pub(crate) fn mark_refreshes_conflicted(&mut self, source: &Name) {
        let is_reading = |view: &Arc<View>| !view.in_flight.is_empty() && view.columns_used.contains_key(source);
        edit_where(&mut self.views, is_reading, |view| {
            Arc::make_mut(view).in_flight.iter_mut().for_each(|running| running.is_conflicted = true);
        });
    }

    /// `refresh.late-commit`: these transactions' changes are not in the snapshot that the view is taking.
    pub(crate) fn mark_open_writers(&mut self, view: &View, coverage_point: CoveragePoint) {
        for transaction in self.sessions.values_mut().flat_map(|session| &mut session.transaction) {
            if transaction.changes.iter().any(|(table, _)| view.columns_used.contains_key(table)) {
                transaction.missed_by.entry(view.def.name.clone()).or_insert(coverage_point);
            }
        }
    }
}
