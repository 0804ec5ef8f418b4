//! What a view's stored rows may have been during a span of time in a race.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use mvcheck_sql::Name;
use mvcheck_sql::ast::{Build, Maintenance};
use mvcheck_sql::profile::Construct;

use super::Checker;
use super::events::RacingRefresh;
use super::spans::{Span, Spans};
use super::states::{Cut, TableState};
use crate::halt::unmodelled;
use crate::model::{CommitPoint, Model, Owner, Version, View};
use crate::rule::Rule;

/// A view's query over the commits of a cut.
#[derive(Clone)]
pub(super) struct HeldVersion {
    pub cut: Cut,
    pub version: Arc<Version>,
}

impl View {
    /// A schedule, or whatever keeps an eventual view fresh.
    pub(super) fn is_refreshed_unseen(&self) -> bool {
        self.in_flight.iter().any(|running| running.owner == Owner::Clock)
    }
}

impl Checker<'_> {
    /// Puts in the model what these views, and those beneath them, may hold during the span.
    pub(super) fn install(&self, model: &mut Model, names: impl IntoIterator<Item = Name>, span: Span) {
        let mut waiting = Vec::from_iter(names);
        let mut seen = BTreeSet::new();
        while let Some(name) = waiting.pop() {
            let Some(view) = self.start.views.get(&name).filter(|_| seen.insert(name.clone())) else { continue };
            waiting.extend(view.columns_used.keys().filter(|_| view.is_live()).cloned());
            if !view.maintenance.needs_no_refresh() {
                set_versions(model, &name, &self.held(view, span));
            }
        }
    }

    /// Never empty.
    pub(super) fn held(&self, view: &View, span: Span) -> Vec<HeldVersion> {
        let name = &view.def.name;
        let has_begun = self.refreshes(name).is_some_and(|it| !it.begun_before(span.until).is_empty());
        let why_unknown = match &self.states {
            _ if !has_begun && !view.is_refreshed_unseen() => return self.first_versions(view),
            Err(why) => why,
            Ok(_) if !self.has_snapshots() => "a refresh in a race has no snapshot on this engine",
            Ok(_) if self.is_piecewise(view) => "a view is refreshed piece by piece in a race",
            Ok(_) => return self.refreshed_versions(view, span),
        };
        // They keep the view's position between where it was and where it can have got to.
        let points = self.states.iter().flat_map(|it| it.all()).map(|(_, state)| state.model.point);
        let last = points.max().unwrap_or(self.start.point);
        [view.oldest(), last].map(|point| self.unknown_version(view, point, why_unknown)).into()
    }

    pub(super) fn unknown_version(&self, view: &View, point: CommitPoint, why: &str) -> HeldVersion {
        self.before_all(Version::given(view, point, unmodelled(why), self.start.meaning).into())
    }

    /// The last refresh that had ended before the span replaces those that had ended before it began.
    fn refreshed_versions(&self, view: &View, span: Span) -> Vec<HeldVersion> {
        let runs = self.refreshes(&view.def.name);
        let has_ended = |(own, run): &&(Span, RacingRefresh)| run.is_done && own.until <= span.from;
        let last = runs.and_then(|runs| runs.begun_before(span.from).iter().rfind(has_ended));
        let since = Span { from: last.map_or(0, |(own, _)| own.from), until: span.until };
        let mut spans = runs.into_iter().flat_map(|it| it.overlapping(since)).map(|(own, _)| *own).collect_vec();
        spans.extend(view.is_refreshed_unseen().then_some(since));

        let is_empty_at_first = self.start.meaning.starts_empty(view.maintenance) || view.def.build == Build::Deferred;
        let is_only_created = self.events.redefined.contains(&view.def.name)
            && last.is_some_and(|(own, _)| runs.is_some_and(|it| it.all()[0].0 == *own));
        let first = (last.is_none() || (is_empty_at_first && is_only_created)).then(|| self.first_versions(view));
        let computed = spans.into_iter().flat_map(|own| self.computed(view, own.ending_by(span.until)));
        first.into_iter().flatten().chain(computed).unique_by(|it| Arc::as_ptr(&it.version)).collect()
    }

    /// Every version that any of its rows may come from, if it is refreshed piece by piece.
    pub(super) fn sources_of_pieces(&self, view: &View, span: Span) -> Vec<HeldVersion> {
        let runs = self.refreshes(&view.def.name).map(|it| it.begun_before(span.until)).unwrap_or_default();
        let spans = runs.iter().map(|(own, _)| own.ending_by(span.until)).chain(view.is_live().then_some(span));
        self.first_versions(view).into_iter().chain(spans.flat_map(|own| self.computed(view, own))).collect()
    }

    /// A refresh of a window may take several transactions.
    pub(super) fn is_piecewise(&self, view: &View) -> bool {
        let runs = self.refreshes(&view.def.name).map(Spans::all).unwrap_or_default();
        match view.maintenance {
            Maintenance::Windowed => !runs.is_empty(),
            _ if view.def.partitioning.is_none() && view.def.partitioned_by.is_empty() => false,
            _ => runs.iter().any(|(_, run)| !run.is_whole),
        }
    }

    /// Without transactions, a query may see a write in one part of a table and not in another.
    pub(super) fn has_snapshots(&self) -> bool {
        !self.start.profile.lacks(Construct::Transaction)
    }

    pub(super) fn refreshes(&self, view: &Name) -> Option<&Spans<RacingRefresh>> {
        self.events.refreshes.get(view)
    }

    fn first_versions(&self, view: &View) -> Vec<HeldVersion> {
        view.possible().map(|version| self.before_all(version.clone())).collect()
    }

    fn before_all(&self, version: Arc<Version>) -> HeldVersion {
        HeldVersion { cut: Cut::empty(self.events.commits.len()), version }
    }

    /// What a refresh gives if it takes its snapshot during the span.
    fn computed(&self, view: &View, span: Span) -> Vec<HeldVersion> {
        let is_nested = view.columns_used.keys().any(|name| self.start.views.contains_key(name));
        let over = |model: &Model| model.versions_now(view, None).into_iter().map(Arc::new).collect_vec();
        let of_state = |state: &TableState| {
            if is_nested {
                let mut model = state.model.clone();
                self.install(&mut model, view.columns_used.keys().cloned(), span);
                return over(&model);
            }
            let key = (view.def.name.clone(), state.id);
            self.computed.borrow_mut().entry(key).or_insert_with(|| over(&state.model)).clone()
        };
        let states = self.states.iter().flat_map(|it| it.overlapping(span));
        let held = |(_, state): &(Span, TableState)| {
            Vec::from_iter(of_state(state).into_iter().map(|version| HeldVersion { cut: state.cut.clone(), version }))
        };
        states.flat_map(held).collect()
    }
}

pub(super) fn set_versions(model: &mut Model, name: &Name, held: &[HeldVersion]) {
    let Some(view) = model.view_mut(name) else { return };
    view.versions = held.iter().map(|it| it.version.clone()).sorted_by_key(|version| version.point).collect();
    view.in_flight.iter_mut().for_each(|running| running.versions.clear());
    // So that a race breaks one rule, whether a read shows it under load or at rest.
    view.rules_for_next_read = [Rule::RefreshEqualsRecompute].into();
}
