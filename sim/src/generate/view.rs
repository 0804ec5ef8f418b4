//! Materialized views.

use mvcheck_sql::ast::{Expr, From, LogDef, Maintenance, Query, SetOp, Statement, ViewDef};
use mvcheck_sql::{Capability, Collation, Dialect, Name, Type};

use super::draft::{Draft, Reach, output_name};
use super::schema::{Column, Table};
use super::term::Term;
use super::{Generator, Trait, has_slow_ddl};

#[derive(Clone, Debug)]
pub(super) struct View {
    pub def: ViewDef,
    /// One for each branch of a union.
    pub drafts: Vec<Draft>,
    pub set_op: SetOp,
    pub maintenance: Maintenance,
    pub sources: Vec<Name>,
    pub has_log: bool,
    pub has_unique_index: bool,
}

pub(super) fn combined(drafts: &[Draft], op: SetOp) -> Query {
    drafts[1..].iter().fold(drafts[0].query(), |left, right| left.set(op, right.query()))
}

impl View {
    /// The view as a source for a query, with the columns whose values are definite.
    fn as_table(&self) -> Table {
        // In SQLite a plain view's column keeps NOCASE and a copied table's does not, so a view's may do either.
        let is_definite =
            |term: &Term| !(term.domain.is_wide && term.ty().is_float()) && term.ty().collation() != Collation::NoCase;
        let outputs = self
            .drafts
            .iter()
            .take(1)
            .flat_map(|draft| &draft.outputs)
            .enumerate()
            .filter(|(_, term)| is_definite(term));
        let columns =
            outputs.map(|(index, term)| Column { name: output_name(index), domain: term.domain, not_null: false });
        let name = self.def.name.clone();
        Table {
            name,
            columns: columns.collect(),
            key: Vec::new(),
            partitioning: None,
            olap: None,
            logged: None,
            ids: Default::default(),
        }
    }
}

impl Generator<'_> {
    pub(super) fn create_view(&mut self) {
        for _ in 0..8 {
            let view = self.view();
            if view.maintenance != Maintenance::Complete && self.uses(Trait::Logs) {
                view.sources.iter().for_each(|source| self.log_view(source));
            }
            if self.run(Statement::CreateView(view.def.clone())) {
                self.views.push(view);
                let index = self.views.len() - 1;
                self.index_view(index);
                if self.options.dialect.views_start_empty() {
                    self.refresh(index);
                }
                if self.choices.percent(50) || has_slow_ddl(&self.options.profile) {
                    self.read_view(index);
                }
                // It is fresh now, and a view that only a rebuild can refresh may never be again.
                let probes = if has_slow_ddl(&self.options.profile) { 60 } else { 4 };
                return (0..probes).for_each(|_| self.probe(index));
            }
        }
    }

    /// A view is also filtered, grouped and joined, and an engine may push that work down into it.
    pub(super) fn query_view(&mut self) {
        let view = self.any_view().map(|view| self.views[view].as_table());
        let Some(view) = view.filter(|view| !view.columns.is_empty()) else { return };
        let mut sources = vec![view];
        if self.sometimes(Trait::Joins, 45) {
            let table = self.tables[self.choices.below(self.tables.len())].clone();
            sources.insert(self.choices.below(2), table);
        }
        let (reader, draft) = (self.reader(), self.draft(&sources, Reach::Anything));
        self.emit(reader, Statement::Select(draft.query()));
    }

    /// A concurrent refresh needs a unique index. A view's groups, or its tables' keys, can have one.
    fn index_view(&mut self, index: usize) {
        let view = &self.views[index];
        let ([draft], true) = (&view.drafts[..], self.can(Capability::ConcurrentRefresh)) else {
            return;
        };
        let unique = draft.keys.as_ref().unwrap_or(&draft.identity);
        let position = |term: &Term| draft.outputs.iter().position(|output| output == term).map(output_name);
        if let Some(columns) = unique.iter().map(position).collect::<Option<Vec<_>>>().filter(|it| !it.is_empty()) {
            let table = view.def.name.clone();
            self.views[index].has_unique_index =
                self.run(Statement::CreateIndex { name: None, table, columns, unique: true });
        }
    }

    /// Gives a view a log, if the name is a view's and it has none.
    fn log_view(&mut self, name: &Name) {
        let Some(inner) = self.views.iter_mut().find(|view| view.def.name == *name && !view.has_log) else {
            return;
        };
        inner.has_log = true;
        let columns = (0..inner.drafts[0].outputs.len()).map(output_name).collect();
        self.run(Statement::CreateLog(LogDef::new(name.clone(), columns)));
    }

    fn view(&mut self) -> View {
        let default = self.options.dialect.default_maintenance();
        let is_incremental = match default {
            Maintenance::EveryWrite => self.choices.percent(92),
            _ => self.uses(Trait::Logs) && self.choices.percent(if self.uses(Trait::Rewrite) { 50 } else { 80 }),
        };
        let reach = if is_incremental { self.incremental_reach() } else { Reach::Anything };
        let mut drafts = vec![self.any_draft(reach)];
        let mut set_op = SetOp::UnionAll;
        if self.sometimes(Trait::Unions, 30) {
            set_op = if is_incremental && self.uses(Trait::Logs) {
                set_op
            } else {
                self.choices.one_of([set_op, SetOp::Union])
            };
            drafts.push(self.any_draft(reach));
            self.align(&mut drafts, reach == Reach::Strict);
        }
        let mut query = combined(&drafts, set_op);
        if reach == Reach::Anything && self.sometimes(Trait::Subqueries, 25) {
            query = self.enclosed(query);
        }

        let mut def = ViewDef::new(self.fresh_name("v"), query);
        let sources: Vec<Name> = def.query.tables().into_iter().filter(|name| !name.is("cte")).collect();
        let is_nested = sources.iter().any(|source| self.views.iter().any(|view| view.def.name == *source));
        if self.uses(Trait::Logs) {
            def.maintenance = Some(match self.choices.below(20) {
                // Whatever the engine accepts, it must maintain.
                0 => Maintenance::Fast,
                1..=3 if is_incremental || !has_slow_ddl(&self.options.profile) => Maintenance::Force,
                _ if is_incremental => Maintenance::Fast,
                _ => Maintenance::Complete,
            });
            let is_simple = is_incremental && drafts.len() == 1 && !drafts[0].has_outer_join() && !is_nested;
            def.real_time = is_simple && self.sometimes(Trait::RealTime, 50);
            def.schedule = self.sometimes(Trait::Schedules, 50).then(|| self.schedule());
        }
        def.rewrite = self.options.dialect != Dialect::Hetu && !is_nested && self.sometimes(Trait::Rewrite, 90);
        if self.can(Capability::PartitionRefresh) && self.sometimes(Trait::Partitions, 35 * drafts.len()) {
            let is_plain = |term: &Term| term.expr.as_column().is_some() || term.expr.as_literal().is_some();
            let is_plain_int = |index: usize| {
                drafts[0].outputs[index].expr.as_column().is_some()
                    && drafts.iter().all(|it| it.outputs[index].ty() == Type::INT && is_plain(&it.outputs[index]))
            };
            let column = (0..drafts[0].outputs.len()).find(|index| is_plain_int(*index));
            def.partitioning = column.map(|index| self.partitioning(output_name(index)));
        }
        View {
            maintenance: def.maintenance.unwrap_or(default),
            def,
            drafts,
            set_op,
            sources,
            has_log: false,
            has_unique_index: false,
        }
    }

    fn any_draft(&mut self, reach: Reach) -> Draft {
        let count = if self.sometimes(Trait::Joins, 55) { self.choices.one_of([2, 2, 2, 3]) } else { 1 };
        let keyed: Vec<Table> = self.tables.iter().filter(|table| !table.key.is_empty()).cloned().collect();
        let mut open = if reach == Reach::Strict && !keyed.is_empty() && self.choices.percent(90) {
            keyed
        } else {
            self.tables.clone()
        };
        let inner = self
            .views
            .iter()
            .filter(|view| !view.def.real_time)
            .map(View::as_table)
            .filter(|it| !it.columns.is_empty());
        let inner: Vec<Table> = inner.collect();
        if !inner.is_empty() && self.sometimes(Trait::Nested, 60) {
            open = if count == 1 { inner } else { [open, inner].concat() };
        }
        let sources: Vec<Table> = (0..count).map(|_| open[self.choices.below(open.len())].clone()).collect();
        self.draft(&sources, reach)
    }

    /// Makes two branches agree in their columns. `marks` gives each the constant that OceanBase tells them apart by.
    fn align(&mut self, drafts: &mut [Draft], marks: bool) {
        let [left, right] = drafts else { return };
        let family = self.family();
        let fits = |a: &Term, b: &Term| {
            a.meets(b, family) && !a.domain.is_wide && !b.domain.is_wide && a.ty().is_float() == b.ty().is_float()
        };
        let (mut unpaired, mut paired) = (std::mem::take(&mut right.outputs), Vec::new());
        for output in &mut left.outputs {
            match unpaired.iter().position(|other| other.domain == output.domain || fits(output, other)) {
                Some(index) => {
                    output.domain.ty =
                        mvcheck_sql::resolve::common_type(output.ty(), unpaired[index].ty()).unwrap_or(output.ty());
                    paired.push(unpaired.remove(index));
                }
                None => paired.push(Term::new(self.constant(output.ty().into()), output.ty())),
            }
        }
        // A branch that is an aggregate, or must show its keys, keeps all that it selects.
        for other in unpaired.into_iter().filter(|_| marks || right.keys.is_some()) {
            left.outputs.push(Term::new(self.constant(other.ty().into()), other.domain));
            paired.push(other);
        }
        right.outputs = paired;
        for (mark, draft) in [(101, left), (102, right)] {
            (draft.order, draft.limit) = (Vec::new(), None);
            draft.outputs.extend(marks.then(|| Term::new(Expr::literal(mark), Type::INT)));
        }
    }

    /// The same query, read through a CTE or a derived table.
    pub(super) fn enclosed(&mut self, query: Query) -> Query {
        let mut outer = Query::star("cte".into());
        if self.choices.percent(50) {
            outer.with.push(("cte".into(), query));
        } else {
            outer.first_select_mut().from = Some(From::derived(query, "sub".into()));
        }
        outer
    }
}
