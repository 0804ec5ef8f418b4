//! Generates materialized views, from `create_view`: each one's query, refresh method and options.

use mvcheck_sql::ast::{Expr, From, LogDef, Maintenance, Query, SetOp, Statement, ViewDef};
use mvcheck_sql::profile::{Construct, Variants, ViewKind};
use mvcheck_sql::resolve::common_type;
use mvcheck_sql::{Action, Capability, Collation, FullProfile, Name, Type};

use crate::generate::query::select::{GroupDemand, QueryClass};
use crate::generate::query::spec::{QuerySpec, columns_of, output_name, union_of};
use crate::generate::query::term::Term;
use crate::generate::table::{Column, GeneratedTable, TimeColumn};
use crate::generate::{Generator, MAIN};

/// How many of the views' SELECTs are first sought in the corpus.
const CORPUS_PERCENT: usize = 30;

#[derive(Clone, Debug)]
pub(crate) struct GeneratedView {
    pub def: ViewDef,
    /// Its query, with one entry for each branch of a union. Empty for a view from `--schema`.
    pub branches: Vec<QuerySpec>,
    pub set_op: SetOp,
    pub maintenance: Maintenance,
    /// Its place among the profile's kinds of view.
    pub kind: usize,
    pub sources: Vec<Name>,
    /// There is a log on the view itself.
    pub has_log: bool,
    pub has_unique_index: bool,
    /// The model cannot compute it, so it can be checked only while it is fresh.
    pub is_opaque: bool,
    /// Its tables have changed in a way that the profile says the engine does not notice.
    pub has_unnoticed_change: bool,
    /// What it reads has been written or refreshed since it was.
    pub is_behind: bool,
}

impl GeneratedView {
    /// A view that has no log and no index yet.
    pub fn new(def: ViewDef, branches: Vec<QuerySpec>, profile: &FullProfile) -> Self {
        Self {
            maintenance: profile.meaning.maintenance_of(&def),
            kind: profile
                .kind_of(&def, &Variants::default())
                .and_then(|(name, _)| profile.views.get_index_of(name))
                .unwrap_or(0),
            sources: def.query.tables(),
            def,
            branches,
            set_op: SetOp::UnionAll,
            has_log: false,
            has_unique_index: false,
            is_opaque: false,
            has_unnoticed_change: false,
            is_behind: true,
        }
    }

    /// The view as a source for a query, with the columns whose values need no tolerance.
    pub fn as_table(&self) -> GeneratedTable {
        // In SQLite a plain view's column keeps NOCASE and a copied table's does not, so a view's may do either.
        let is_definite = |term: &Term| {
            !(term.domain.is_full_range && term.ty().is_float()) && term.ty().collation() != Collation::NoCase
        };
        let outputs = self
            .branches
            .iter()
            .take(usize::from(self.maintenance != Maintenance::Projection))
            .flat_map(|spec| &spec.outputs)
            .enumerate()
            .filter(|(_, term)| is_definite(term));
        let columns =
            outputs.map(|(index, term)| Column { name: output_name(index), domain: term.domain, not_null: false });
        let table = GeneratedTable::new(self.def.name.clone(), columns.collect());
        let time = self.def.query.time_bucket().filter(|_| self.maintenance == Maintenance::Windowed).and_then(
            |(output, unit)| {
                let position = table.columns.iter().position(|column| column.name == output_name(output))?;
                Some(TimeColumn { position, unit: Some(unit.into()) })
            },
        );
        GeneratedTable { time, ..table }
    }
}

impl Generator<'_> {
    pub(crate) fn any_view(&mut self) -> Option<usize> {
        self.choices.pick(0..self.views.len())
    }

    pub(crate) fn is_read_by_a_view(&self, view: usize) -> bool {
        self.views.iter().any(|other| other.sources.contains(&self.views[view].def.name))
    }

    pub(crate) fn create_any_view(&mut self) {
        if self.sometimes(Construct::RowBinlog, 65) { self.create_binlog_view() } else { self.create_view() }
    }

    /// Creates a view, with the logs and the index that it needs, and makes the first checks on it.
    pub(crate) fn create_view(&mut self) {
        // The profile may not admit the step.
        for _ in 0..8 {
            let Some(view) = self.any_admitted_view() else { continue };
            if view.maintenance != Maintenance::Complete && self.uses(Construct::Log) {
                for source in &view.sources {
                    self.create_view_log(source);
                }
            }
            if self.add_view(view) {
                return;
            }
        }
    }

    /// Returns whether the profile admits it.
    pub(crate) fn add_view(&mut self, view: GeneratedView) -> bool {
        if !self.emit(MAIN, Action::Execute(self.creation(&view))) {
            return false;
        }
        let maintenance = view.maintenance;
        let index = self.views.len();
        self.views.push(view);
        self.index_view(index);
        if self.profile.meaning.starts_empty(maintenance)
            || (maintenance == Maintenance::OnRead && self.choices.percent(90))
        {
            self.refresh(index);
        } else if maintenance == Maintenance::Projection && self.choices.percent(70) {
            // It may not cover the rows that its table already has until it has been built.
            self.view_housekeeping(index);
        }
        if self.choices.percent(50) || self.has_slow_ddl() || self.bulk.is_some() {
            self.read_view(index);
        }
        // Query it while it is fresh: a view that needs a complete refresh may never be fresh again.
        for _ in 0..self.at_most_for_size(self.first_queries(index)) {
            self.rewrite_query(index);
        }
        true
    }

    /// Some columns and rows of a table, for materialized views to read in its place.
    pub(crate) fn create_plain_view(&mut self) {
        if !self.uses(Construct::PlainView) {
            return;
        }
        let table = self.tables[self.choices.below(self.tables.len())].clone();
        let columns = columns_of(&table, None);
        let mut query = table.def().read();
        query.first_select_mut().filter = self.choices.percent(60).then(|| self.predicate(&columns));
        let name = self.fresh_name("plain");
        if self.run(Statement::CreatePlainView { name: name.clone(), query }) {
            self.plain_views.push((GeneratedTable::new(name, table.columns), table.name));
        }
    }

    /// A concurrent refresh needs a unique index. A view's groups, or its tables' keys, can have one.
    fn index_view(&mut self, index: usize) {
        let view = &self.views[index];
        let ([spec], true) =
            (&view.branches[..], self.can(Capability::ConcurrentRefresh) && view.maintenance.is_on_demand())
        else {
            return;
        };
        if spec.rollup {
            return;
        }
        let unique = spec.keys.as_ref().unwrap_or(&spec.identity);
        let position = |term: &Term| spec.outputs.iter().position(|output| output == term).map(output_name);
        if let Some(columns) = unique.iter().map(position).collect::<Option<Vec<_>>>().filter(|it| !it.is_empty()) {
            let table = view.def.name.clone();
            self.views[index].has_unique_index =
                self.run(Statement::CreateIndex { name: None, table, columns, unique: true });
        }
    }

    /// Gives a view a log, if the name is a view's and it has none.
    fn create_view_log(&mut self, name: &Name) {
        let Some(inner) = self.views.iter_mut().find(|view| view.def.name == *name && !view.has_log) else {
            return;
        };
        inner.has_log = true;
        let columns = (0..inner.branches[0].outputs.len()).map(output_name).collect();
        self.run(Statement::CreateLog(LogDef::new(name.clone(), columns)));
    }

    /// A random definition, with the options that the swarm flags allow.
    pub(crate) fn any_view_definition(&mut self, kind_index: usize) -> GeneratedView {
        let kind = &self.profile.views[kind_index];
        let is_incremental = match kind.maintenance() {
            // Where the profile does not say what such a view may hold, most keep to what any engine can maintain.
            Maintenance::EveryWrite | Maintenance::InsertOnly if kind.without.is_empty() => self.choices.percent(92),
            // A server is too slow to recompute a view again and again.
            _ if self.options.races && self.has_slow_ddl() => self.uses(Construct::Log) && self.choices.percent(90),
            _ => self.uses(Construct::Log) && self.choices.percent(if self.uses(Construct::Rewrite) { 50 } else { 80 }),
        };
        let class = if is_incremental { self.incremental_class(kind) } else { QueryClass::Any };
        let mut branches = vec![self.any_branch(class, kind_index)];
        let mut set_op = SetOp::UnionAll;
        if self.sometimes(Construct::Union, 30) {
            if !(is_incremental && self.uses(Construct::Log)) {
                set_op = self.choices.one_of([SetOp::UnionAll, SetOp::Union]);
                for (construct, op) in [(Construct::Except, SetOp::Except), (Construct::Intersect, SetOp::Intersect)] {
                    if !is_incremental && self.sometimes(construct, 30) {
                        set_op = op;
                    }
                }
            }
            branches.push(self.any_branch(class, kind_index));
            self.align(&mut branches, class == QueryClass::WithSupport);
        }
        let partitioned_by = kind.partitioned_by.map(|by| self.partition_view(&mut branches, by)).unwrap_or_default();
        let mut query = union_of(&branches, set_op);
        if !self.admits(Construct::TableAlias) || self.choices.percent(if self.is_declined(&query) { 90 } else { 30 }) {
            query = self.without_table_alias(query);
        }
        self.respell(&mut query);
        if class == QueryClass::Any && self.sometimes(Construct::Subquery, 25) {
            query = self.read_through_subquery(query);
        }

        let name = self.dropped_view.clone().unwrap_or_else(|| self.fresh_name("v"));
        let mut def = ViewDef::new(name, query);
        def.maintenance = self.stated_maintenance(kind);
        def.real_time = kind.real_time;
        def.partitioned_by = partitioned_by;
        if self.options.dialect.is_olap() {
            def = as_olap_has_it(def, &branches[0], kind);
        }
        let beneath = |name: Name| self.plain_views.iter().find(|it| it.0.name == name).map_or(name, |it| it.1.clone());
        let sources: Vec<Name> = def.query.tables().into_iter().filter(|name| !name.is("cte")).map(beneath).collect();
        let is_nested = sources.iter().any(|source| self.views.iter().any(|view| view.def.name == *source));
        if self.uses(Construct::Log) && kind.maintenance().is_on_demand() {
            def.maintenance = Some(match self.choices.below(20) {
                // Whatever the engine accepts, it must maintain.
                0 => Maintenance::Fast,
                1..=3 if is_incremental || !self.has_slow_ddl() => Maintenance::Force,
                _ if is_incremental => Maintenance::Fast,
                _ => Maintenance::Complete,
            });
            let is_simple = is_incremental && branches.len() == 1 && !branches[0].has_outer_join() && !is_nested;
            def.real_time = is_simple && self.sometimes(Construct::RealTime, 50);
            def.schedule = self.sometimes(Construct::Schedule, 50).then(|| self.schedule());
            if def.maintenance == Some(Maintenance::Fast) {
                def.schedule = def.schedule.or_else(|| self.schedule_for_races());
            }
        }
        def.rewrite = !self.profile.rewrite.every_view
            && !kind.projection
            && !is_nested
            && self.sometimes(Construct::Rewrite, 90);
        if self.can(Capability::PartitionRefresh) && self.sometimes(Construct::Partitions, 35 * branches.len()) {
            let is_plain = |term: &Term| term.expr.as_column().is_some() || term.expr.as_literal().is_some();
            let is_plain_int = |index: usize| {
                branches[0].outputs[index].expr.as_column().is_some()
                    && branches.iter().all(|it| it.outputs[index].ty() == Type::INT && is_plain(&it.outputs[index]))
            };
            let column = (0..branches[0].outputs.len()).find(|index| is_plain_int(*index));
            def.partitioning = column.map(|index| self.partitioning(output_name(index)));
        }
        GeneratedView { set_op, sources, kind: kind_index, ..GeneratedView::new(def, branches, self.profile) }
    }

    fn any_branch(&mut self, class: QueryClass, kind_index: usize) -> QuerySpec {
        let kind = &self.profile.views[kind_index];
        let count = if self.sometimes(Construct::Join, 55) { self.choices.one_of([2, 2, 2, 3]) } else { 1 };
        let keyed: Vec<GeneratedTable> = self.tables.iter().filter(|table| !table.key.is_empty()).cloned().collect();
        let mut candidates = if class == QueryClass::WithSupport && !keyed.is_empty() && self.choices.percent(90) {
            keyed
        } else {
            self.tables.clone()
        };
        if class == QueryClass::Any && kind.maintenance().is_on_demand() {
            candidates.extend(self.plain_views.iter().map(|(view, _)| view.clone()));
        }
        if let Some(by) = kind.partitioned_by {
            candidates.retain(|table| table.is_partitioned_by(by));
        }
        // A script's view would lack the columns that this class must select.
        if self.options.corpus.is_some()
            && class != QueryClass::WithSupport
            && self.choices.percent(CORPUS_PERCENT)
            && let Some(mut spec) = self.branch_from_corpus(&candidates)
        {
            self.complete_for(kind, &mut spec);
            return spec;
        }
        let inner = self
            .views
            .iter()
            .filter(|view| !view.def.real_time && may_nest(&self.profile.views[view.kind], kind))
            .map(GeneratedView::as_table)
            .filter(|it| !it.columns.is_empty());
        let inner: Vec<GeneratedTable> = inner.collect();
        if !inner.is_empty() && self.sometimes(Construct::NestedView, 60) {
            candidates = if count == 1 { inner } else { [candidates, inner].concat() };
        }
        let mut sources = Vec::new();
        while sources.len() < count && !candidates.is_empty() {
            let index = self.choices.below(candidates.len());
            sources.push(if self.admits(Construct::SelfJoin) {
                candidates[index].clone()
            } else {
                candidates.remove(index)
            });
        }
        let grouping = match kind {
            _ if kind.windows || kind.requires.contains(&Construct::TimeBucket) => GroupDemand::ByTime,
            _ if kind.requires.contains(&Construct::GroupBy) => GroupDemand::ByKeys,
            _ if kind.requires.contains(&Construct::Aggregate) => GroupDemand::Any,
            _ => GroupDemand::Optional,
        };
        let mut spec = self.grouped_query_spec(&sources, class, grouping);
        self.complete_for(kind, &mut spec);
        spec
    }

    /// Gives two branches matching columns. `adds_branch_ids` adds the constant by which OceanBase tells them apart.
    fn align(&mut self, branches: &mut [QuerySpec], adds_branch_ids: bool) {
        let [left, right] = branches else { return };
        let meaning = self.profile.meaning;
        let fits = |a: &Term, b: &Term| {
            a.is_comparable_with(b, meaning)
                && !a.domain.is_full_range
                && !b.domain.is_full_range
                && a.ty().is_float() == b.ty().is_float()
        };
        let mut unpaired = std::mem::take(&mut right.outputs);
        let mut paired = Vec::new();
        for output in &mut left.outputs {
            match unpaired.iter().position(|other| other.domain == output.domain || fits(output, other)) {
                Some(index) => {
                    output.domain.ty = common_type(output.ty(), unpaired[index].ty()).unwrap_or(output.ty());
                    paired.push(unpaired.remove(index));
                }
                None => paired.push(Term::new(self.constant(output.ty().into()), output.ty())),
            }
        }
        // A branch that is an aggregate, or must select its keys, keeps all that it selects.
        for other in unpaired.into_iter().filter(|_| adds_branch_ids || right.keys.is_some()) {
            left.outputs.push(Term::new(self.constant(other.ty().into()), other.domain));
            paired.push(other);
        }
        right.outputs = paired;
        for (branch_id, spec) in [(101, left), (102, right)] {
            spec.order = Vec::new();
            spec.limit = None;
            spec.keeps_first = false;
            if adds_branch_ids {
                spec.outputs.push(Term::new(Expr::literal(branch_id), Type::INT));
            }
        }
    }

    /// The same query, read through a CTE or a derived table.
    fn read_through_subquery(&mut self, query: Query) -> Query {
        let mut outer = Query::star("cte".into());
        if self.choices.percent(50) {
            outer.with.push(("cte".into(), query));
        } else {
            outer.first_select_mut().from = Some(From::derived(query, "sub".into()));
        }
        outer
    }
}

/// A rollup lists columns in its table's order, and Doris refreshes by partition only a view that says AUTO.
fn as_olap_has_it(def: ViewDef, spec: &QuerySpec, kind: &ViewKind) -> ViewDef {
    if def.maintenance == Some(Maintenance::Projection) && spec.keys.is_none() {
        let selected = spec.columns.iter().filter(|column| spec.outputs.contains(column));
        let columns: Vec<Name> = selected.filter_map(|it| Some(it.expr.as_column()?.name.clone())).collect();
        if let (Some(table), false) = (def.query.tables().pop(), columns.is_empty()) {
            return ViewDef::rollup(def.name, table, columns);
        }
    }
    ViewDef { maintenance: kind.says_auto.then_some(Maintenance::Force).or(def.maintenance), ..def }
}

/// Whether a view of the outer kind is made over one of the inner kind.
fn may_nest(inner: &ViewKind, outer: &ViewKind) -> bool {
    inner.maintenance() == outer.maintenance()
        && outer.partitioned_by.is_none()
        && !outer.reads_one_table()
        && outer.maintenance() != Maintenance::Eventual
}
