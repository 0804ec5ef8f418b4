//! A materialized view, as the set of versions that it might hold.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use itertools::Itertools;
use mvcheck_sql::ast::{
    Build, Expr, ExprKind, From, Item, Maintenance, PartitionKey, Query, Refresh, RefreshWindow, Relation, Source,
    TableRef, ViewDef,
};
use mvcheck_sql::profile::{StaleWhen, Variants};
use mvcheck_sql::{ErrorKind, Field, Meaning, NaiveDateTime, Name, resolve};

use crate::coverage::CoveragePoint;
use crate::eval::{Answer, Evaluator};
use crate::halt::{Modelled, must_fail, unmodelled};
use crate::model::oceanbase::{LogCover, Timer};
use crate::model::tables::table::rows_of;
use crate::model::{AllowedErrors, CommitPoint, Model, Owner, Success, Table};
use crate::rule::Rule;

#[derive(Clone)]
pub(crate) struct View {
    pub def: Arc<ViewDef>,
    /// No two views, live or dropped, have the same.
    pub created_at: CommitPoint,
    pub maintenance: Maintenance,
    /// Resolved. `None` while, after DDL, it does not resolve or has other types than the view.
    pub query: Option<Arc<Query>>,
    /// Its query as it last resolved.
    pub(crate) last_resolved: Arc<Query>,
    pub fields: Arc<[Field]>,
    /// For each table or view that it reads.
    pub columns_used: Arc<BTreeMap<Name, BTreeSet<Name>>>,
    /// What the view might hold if no refresh in flight has committed, oldest first. Never empty.
    pub versions: Vec<Arc<Version>>,
    pub in_flight: Vec<InFlightRefresh>,
    pub timer: Option<Timer>,
    /// When its rows were last computed from scratch.
    pub rebuilt_at: CommitPoint,
    /// Its oldest possible position from before it came to need a full refresh.
    pub last_valid_position: CommitPoint,
    /// DDL or a partial refresh means that its logs no longer apply. A refresh may fail until a complete one succeeds.
    pub needs_full_refresh: bool,
    /// The engine has said that it refreshed this view from logs.
    pub known_incremental: bool,
    pub has_unique_index: bool,
    pub(crate) may_be_ill_typed: bool,
    /// What its profile says of [incremental float sums](mvcheck_sql::profile::ViewKind::incremental_floats).
    incremental_floats: Option<bool>,
    /// For an insert-only view, every row that it has seen. `None` once DDL has put that in doubt.
    pub(crate) inserted: Option<Table>,
    /// For a real-time view with refresh windows, the latest bucket that it has ever stored.
    pub(crate) last_bucket_ever: Option<NaiveDateTime>,
    pub(crate) stale_when: StaleWhen,
    /// Its tables as they were when its stored rows were computed, unless the engine notices every change.
    pub(crate) refreshed_from: Vec<Table>,
    /// The rules that the next refresh will test.
    pub rules_for_next_refresh: BTreeSet<Rule>,
    /// The rules that the next read will test: those that have affected the rows since the last correct read.
    pub rules_for_next_read: BTreeSet<Rule>,
}

/// A view's query over its inputs at one commit point.
pub(crate) struct Version {
    pub point: CommitPoint,
    /// Empty if the rows are not the query's at any one point, as after a partial refresh.
    pub inputs: BTreeMap<Name, Input>,
    query: Arc<Query>,
    meaning: Meaning,
    rebuilt_at: CommitPoint,
    answer: OnceLock<Modelled<Answer>>,
}

#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "most inputs are tables")]
pub(crate) enum Input {
    Table(Table),
    View(Arc<Version>),
}

/// A refresh in flight.
#[derive(Clone)]
pub(crate) struct InFlightRefresh {
    pub owner: Owner,
    pub started_at: CommitPoint,
    pub method: Maintenance,
    pub part: Extent,
    /// The versions that it might install, oldest first.
    pub versions: Vec<Arc<Version>>,
    pub followed_to: CommitPoint,
    /// It has overlapped with DDL or another refresh, and may fail.
    pub is_conflicted: bool,
    /// A read has seen its result, so it is too late for it to fail.
    pub is_visible: bool,
}

/// How much of a view a refresh covers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Extent {
    Whole,
    Partition(Name),
    Partitions(Partitions),
    Window(RefreshWindow),
}

/// Some of a view's partitions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Partitions {
    /// Those whose keys pass. It is resolved.
    Where(Expr),
    /// Those that hold any moment of the window. That of NULL holds none.
    Touching(RefreshWindow),
}

/// Engines differ in what else they take for a key.
pub(crate) fn has_keys(fields: &[Field], keys: &[PartitionKey]) -> bool {
    keys.iter().all(|key| fields.iter().any(|it| it.name == key.column && (key.unit.is_none() || it.ty.is_temporal())))
}

impl Version {
    pub(crate) fn new(view: &View, point: CommitPoint, inputs: BTreeMap<Name, Input>, meaning: Meaning) -> Self {
        let query = view.last_resolved.clone();
        let rebuilt_at = view.rebuilt_at;
        Self { point, inputs, query, meaning, rebuilt_at, answer: OnceLock::new() }
    }

    pub(crate) fn given(view: &View, point: CommitPoint, answer: Modelled<Answer>, meaning: Meaning) -> Self {
        Self { answer: answer.into(), ..Self::new(view, point, BTreeMap::new(), meaning) }
    }

    pub(crate) fn rebuilt(self) -> Self {
        Self { rebuilt_at: self.point, ..self }
    }

    /// Computed at first use: most versions that a view might have held are never looked at.
    pub fn answer(&self) -> Modelled<Answer> {
        let compute = || {
            let inputs = |table: &TableRef| self.input(table, None);
            Evaluator::new(self.meaning, &inputs).with_drift(self.drift()).answer(&self.query).map(Answer::stored)
        };
        self.answer.get_or_init(compute).clone()
    }

    /// A float aggregate may carry the rounding of every value that it has had applied since it was rebuilt.
    pub fn drift(&self) -> f64 {
        let sums_floats = |expr: &&Expr| {
            matches!(expr.kind, ExprKind::Aggregate(_)) && expr.children().iter().any(|input| input.ty.is_float())
        };
        if self.rebuilt_at == self.point || !self.query.all_exprs().iter().any(sums_floats) {
            return 0.0;
        }
        let inputs = |table: &TableRef| self.input(table, Some(self.rebuilt_at));
        // Each former value has been both added and taken away.
        4.0 * Evaluator::new(self.meaning, &inputs).float_error(&self.query)
    }

    fn input(&self, name: &TableRef, with_former_since: Option<CommitPoint>) -> Modelled<Answer> {
        match self.inputs.get(&name.name) {
            // An external table has no rows.
            _ if !name.is_local() => Ok(Answer::bag(Vec::new())),
            Some(Input::View(version)) => version.answer(),
            Some(Input::Table(table)) => {
                let former =
                    with_former_since.iter().flat_map(|since| table.former_rows.iter().filter(|it| it.0 > *since));
                rows_of(&table.def, name, table.rows().map(|(_, row)| row).chain(former.map(|(_, row)| row)))
            }
            None => unmodelled("a view reads a log or a catalog table"),
        }
    }

    /// The same for versions whose inputs have not changed in between.
    pub fn inputs_changed_at(&self) -> CommitPoint {
        let inputs_changed_at = |input: &Input| match input {
            Input::Table(table) => table.changed_at,
            Input::View(version) => version.inputs_changed_at(),
        };
        self.inputs.values().map(inputs_changed_at).max().unwrap_or(self.point)
    }
}

impl View {
    /// Every version that a read might find.
    pub fn possible(&self) -> impl Iterator<Item = &Arc<Version>> {
        let uncommitted = self.in_flight.iter().flat_map(|running| &running.versions);
        self.versions.iter().chain(uncommitted.filter(|version| version.point >= self.oldest()))
    }

    pub fn oldest(&self) -> CommitPoint {
        debug_assert!(self.versions.is_sorted_by_key(|version| version.point), "versions are oldest first");
        self.versions.first().expect("a view has at least one version").point
    }

    pub fn newest(&self) -> CommitPoint {
        self.possible().map(|version| version.point).max().unwrap_or(0)
    }

    /// Whether what a read shows follows from the tables as they are, with no refresh.
    pub fn is_live(&self) -> bool {
        self.def.real_time || self.maintenance.needs_no_refresh()
    }

    pub fn is_real_time_by_window(&self) -> bool {
        self.def.real_time && self.maintenance == Maintenance::Windowed
    }

    pub fn is_real_time_by_log(&self) -> bool {
        self.def.real_time && self.maintenance != Maintenance::Windowed
    }

    /// Whether this method computes float sums afresh.
    pub(crate) fn is_rebuilt_by(&self, method: Maintenance) -> bool {
        let by_default = matches!(method, Maintenance::Complete | Maintenance::Windowed | Maintenance::OnRead);
        self.incremental_floats.map_or(by_default, |is_incremental| !is_incremental)
    }

    pub fn require_full_refresh(&mut self) {
        if !self.needs_full_refresh {
            self.needs_full_refresh = true;
            self.last_valid_position = self.oldest();
        }
    }

    pub(crate) fn may_apply_logs(&self) -> bool {
        self.is_real_time_by_log() || matches!(self.maintenance, Maintenance::Fast | Maintenance::Force)
    }

    /// A FORCE view may have a shape that the engine can only recompute.
    pub(crate) fn applies_logs(&self) -> bool {
        self.is_real_time_by_log()
            || self.maintenance == Maintenance::Fast
            || (self.may_apply_logs() && self.known_incremental)
    }
}

impl Model {
    pub(crate) fn create_view(&mut self, def: &ViewDef, variants: &Variants) -> Modelled<Success> {
        self.check_name_is_free(&def.name)?;
        let query = Arc::new(resolve::query(&def.query, self, self.meaning)?);
        let fields = query.fields();
        let partition_column = def.partitioning.as_ref().map(|it| &it.column);
        if !fields.iter().map(|field| &field.name).all_unique()
            || !has_keys(&fields, &def.partitioned_by)
            || partition_column.is_some_and(|name| !fields.iter().any(|it| it.name == *name && it.ty.is_integer()))
        {
            return unmodelled("the view's columns are flawed");
        }
        let maintenance = self.meaning.maintenance_of(def);
        let kind = self.profile.kind_of(def, variants).map(|(_, kind)| kind);
        let inserted = match (maintenance, &query.table_refs()[..]) {
            (Maintenance::InsertOnly, [table]) => self.tables.get(&table.name).cloned(),
            (Maintenance::Windowed, _) if query.time_bucket().is_none() => {
                return unmodelled("a view that is refreshed by window selects no time bucket");
            }
            _ => None,
        };
        let mut view = View {
            def: def.clone().into(),
            created_at: 0,
            maintenance,
            columns_used: columns_used(&query).into(),
            fields: fields.into(),
            query: Some(query.clone()),
            last_resolved: query,
            versions: Vec::new(),
            in_flight: Vec::new(),
            timer: def.schedule.map(|schedule| Timer::new(schedule, self.now)),
            rebuilt_at: 0,
            last_valid_position: 0,
            needs_full_refresh: false,
            known_incremental: false,
            has_unique_index: false,
            may_be_ill_typed: false,
            incremental_floats: kind.and_then(|kind| kind.incremental_floats),
            stale_when: kind.map(|kind| kind.stale_when).unwrap_or_default(),
            refreshed_from: Vec::new(),
            inserted,
            last_bucket_ever: None,
            rules_for_next_refresh: BTreeSet::new(),
            rules_for_next_read: [Rule::RefreshEqualsRecompute].into(),
        };
        view.check_can_refresh(view.maintenance)?;
        if view.applies_logs() && self.oceanbase.automatic_logs {
            for (table, columns) in view.columns_used.iter() {
                self.provide_log(table, &columns.iter().cloned().collect_vec())?;
            }
        }
        view.created_at = self.next_point();
        view.rebuilt_at = view.created_at;
        view.versions = if self.meaning.starts_empty(maintenance) {
            view.needs_full_refresh = true;
            vec![Version::given(&view, self.point, Ok(Answer::bag(Vec::new())), self.meaning).into()]
        } else if maintenance == Maintenance::OnRead {
            vec![Version::given(&view, self.point, Ok(Answer::bag(Vec::new())), self.meaning).into()]
        } else if def.build == Build::Deferred && maintenance.is_on_demand() {
            view.needs_full_refresh = true;
            vec![
                Version::given(&view, self.point, unmodelled("the view has not been refreshed yet"), self.meaning)
                    .into(),
            ]
        } else {
            self.note_refreshed_from(&mut view, &Extent::Whole);
            self.versions_now(&view, None).into_iter().map(Arc::new).collect()
        };
        view.note_stored_buckets();
        self.next_point();
        let lacks_logs =
            view.applies_logs() && view.columns_used.keys().any(|it| self.log_cover(&view, it) != LogCover::Whole);
        let may_raise = view.versions.iter().any(|version| version.answer().is_err());

        self.mark_open_writers(&view, CoveragePoint::CommitAcrossViewCreation);
        let sources = view.columns_used.clone();
        self.views.insert(def.name.clone(), view.into());
        for table in sources.keys() {
            self.allow_purge(table);
        }
        self.invalidate_readers(&def.name);
        if maintenance == Maintenance::Eventual || (def.schedule.is_some() && !self.simulated) {
            let method = def.schedule.map(|_| Maintenance::Force);
            // Its outcome is never seen, so whether it must refuse does not matter.
            let _ = self.begin_refresh(Owner::Clock, &Refresh::new(def.name.clone(), method));
        }
        let success = Success::required_by(Rule::RefreshAdmitsOrRefuses);
        Ok(if lacks_logs || may_raise || def.partitioning.is_some() {
            success.allowing(AllowedErrors::Any)
        } else {
            success.allowing_refusal()
        })
    }

    /// Whether any of these versions is behind its inputs.
    pub fn is_stale<'a>(&self, mut versions: impl Iterator<Item = &'a Arc<Version>>) -> bool {
        let has_moved = |(name, input): (&Name, &Input)| match input {
            Input::Table(then) => self.tables.get(name).is_none_or(|now| now.changed_at != then.changed_at),
            Input::View(_) => true,
        };
        versions.any(|version| version.inputs.is_empty() || version.inputs.iter().any(has_moved))
    }

    pub(crate) fn drop_view(&mut self, name: &Name) -> Modelled<Success> {
        let Some(view) = self.views.remove(name) else {
            let exists = self.tables.contains_key(name) || self.plain_views.contains_key(name);
            return if exists {
                unmodelled("DROP of the wrong kind")
            } else {
                must_fail(ErrorKind::NoSuchObject, "no such view")
            };
        };
        for table in view.columns_used.keys() {
            self.allow_purge(table);
        }
        for transaction in self.sessions.values_mut().flat_map(|it| &mut it.transaction) {
            transaction.missed_by.remove(name);
        }
        let log = self.oceanbase.logs.remove(name);
        if let Some(log) = &log {
            self.collector_mut().metadata.drop_log(log.id);
        }
        let is_depended_on = log.is_some() || !self.readers(name).is_empty() || !self.plain_views.is_empty();
        self.invalidate_readers(name);
        Ok(Success::PLAIN.allowing(if is_depended_on { AllowedErrors::Any } else { AllowedErrors::None }))
    }

    /// Its rows and its position stay as they are.
    pub(crate) fn rename_view(&mut self, from: &Name, to: &Name) -> Modelled<Success> {
        self.check_name_is_free(to)?;
        let is_named_elsewhere =
            self.oceanbase.logs.contains_key(from) || !self.readers(from).is_empty() || self.is_in_plain_view(from);
        let is_idle = |view: &Arc<View>| view.in_flight.is_empty() && view.timer.is_none();
        let Some(mut view) = self.views.remove(from).filter(|view| is_idle(view) && !is_named_elsewhere) else {
            return unmodelled(format!("{from} is renamed while a view, a log or a job depends on its name"));
        };
        Arc::make_mut(&mut Arc::make_mut(&mut view).def).name = to.clone();
        self.views.insert(to.clone(), view);
        self.invalidate_readers(to);
        Ok(Success::PLAIN.allowing(AllowedErrors::Any))
    }

    /// Makes the views of a table read it under its new name. Their columns go on naming it by the old one.
    pub(crate) fn move_readers(&mut self, from: &Name, to: &Name) {
        let mut follow = |query: &mut Query| {
            for source in query.as_select_mut().into_iter().flat_map(|it| &mut it.from).flat_map(From::sources_mut) {
                if let Relation::Named(table) = &mut source.relation
                    && table.name == *from
                {
                    source.alias.get_or_insert(from.without_schema());
                    table.name = to.clone();
                }
            }
        };
        for name in self.readers(from) {
            let Some(view) = self.view_mut(&name) else { continue };
            Arc::make_mut(&mut view.def).query.walk_mut(&mut follow);
            Arc::make_mut(&mut view.last_resolved).walk_mut(&mut follow);
            view.columns_used = columns_used(&view.last_resolved).into();
        }
    }

    /// Resolves again the queries of the views that read this name.
    pub(crate) fn rebind_readers(&mut self, source: &Name) {
        for name in self.readers(source) {
            self.check_still_inserted(&name);
            let query = resolve::query(&self.views[&name].last_resolved, self, self.meaning);
            let Some(view) = self.views.get_mut(&name).map(Arc::make_mut) else { continue };
            // Such a view is still of the table or column that was renamed, and not of a new one with that name.
            if self.meaning.views_follow_renames && !self.simulated && view.query.is_none() {
                continue;
            }
            view.query = query.ok().filter(|query| query.fields() == *view.fields).map(Arc::new);
            view.last_resolved = view.query.clone().unwrap_or_else(|| view.last_resolved.clone());
        }
        self.mark_refreshes_conflicted(source);
    }

    /// An engine that keeps a view's query as text finds one column too many behind `*`, and may fail its refresh.
    pub(crate) fn note_added_column(&mut self, table: &Name) {
        let has_star =
            |query: &&Query| query.as_select().is_some_and(|it| it.items.iter().any(|it| matches!(it, Item::Star(_))));
        for name in self.readers(table) {
            if let Some(view) = self.view_mut(&name).filter(|view| view.def.query.all_queries().iter().any(has_star)) {
                view.require_full_refresh();
            }
        }
    }

    /// `refresh.base-ddl`: this name now stands for other rows, or for nothing.
    pub(crate) fn invalidate_readers(&mut self, source: &Name) {
        self.rebind_readers(source);
        for name in self.readers(source) {
            let Some(view) = self.views.get_mut(&name).map(Arc::make_mut) else { continue };
            view.require_full_refresh();
            view.rules_for_next_refresh.insert(Rule::RefreshBaseDdl);
        }
    }
}

/// For each relation that a resolved query names, the columns that it reads.
fn columns_used(query: &Query) -> BTreeMap<Name, BTreeSet<Name>> {
    let mut used = query.tables().into_iter().map(|table| (table, BTreeSet::new())).collect();
    collect_columns(query, &[], &mut used);
    used
}

/// `outer` has the sources of each enclosing SELECT, innermost first, as a column's slot counts them.
fn collect_columns(query: &Query, outer: &[Vec<&Source>], used: &mut BTreeMap<Name, BTreeSet<Name>>) {
    for operand in query.operands() {
        collect_columns(operand, outer, used);
    }
    let Some(select) = query.as_select() else { return };
    let scopes = [&[select.sources()], outer].concat();
    for root in query.exprs() {
        root.walk(&mut |expr| {
            if let Some(subquery) = expr.subquery() {
                collect_columns(subquery, &scopes, used);
            }
            if let Some(column) = expr.as_column()
                && let Some(table) = column.slot.and_then(|slot| scopes.get(slot.depth)?.get(slot.source)?.table())
                && table.is_local()
            {
                used.entry(table.name.clone()).and_modify(|columns| _ = columns.insert(column.name.clone()));
            }
        });
    }
}
