//! Moves a view of the corpus, and its queries, onto a scenario's own tables. They then get the scenario's rows, writes
//! and kinds of view, and are varied as its own are.

use std::collections::BTreeMap;
use std::mem::discriminant;

use itertools::Itertools;
use mvcheck_sql::ast::{Expr, ExprKind, Item, Query, Relation, Select, Source};
use mvcheck_sql::profile::Construct;
use mvcheck_sql::{Field, Name, Type, resolve};

use super::spec::{QuerySpec, columns_of};
use super::term::{INEXACT, Term};
use crate::generate::corpus::Example;
use crate::generate::table::GeneratedTable;
use crate::generate::{Generator, is_offered};

impl Generator<'_> {
    /// `None` if the example that is drawn does not suit these tables, or this engine.
    pub fn branch_from_corpus(&mut self, tables: &[GeneratedTable]) -> Option<QuerySpec> {
        let example = self.choices.pick(&self.options.corpus.as_ref()?.examples)?;
        let names = self.stand_ins(example, tables)?;
        let mut moved = |query: &Query| {
            let mut query = query.clone();
            query.rename(&mut |name| *name = names.get(name).unwrap_or(name).clone());
            self.spec_of(&query, tables)
        };
        let mut spec = moved(&example.view)?;
        spec.known_queries = example.queries.iter().filter_map(moved).collect();
        if self.choices.percent(50) {
            self.vary(&mut spec, true);
        }
        Some(spec)
    }

    /// One of the tables for each of the example's, and for each column that it reads, one of the same sort of type.
    fn stand_ins(&mut self, example: &Example, tables: &[GeneratedTable]) -> Option<BTreeMap<Name, Name>> {
        let mut names = BTreeMap::new();
        let mut stand_in = |name: &Name, candidates: Vec<&Name>| {
            let unused = candidates.iter().filter(|it| !names.values().contains(**it)).copied().collect_vec();
            let chosen = self.choices.pick(if unused.is_empty() { candidates } else { unused })?;
            Some(names.entry(name.clone()).or_insert(chosen.clone()).clone())
        };
        let exprs = example.queries.iter().chain([&example.view]).flat_map(Query::all_exprs);
        let read = exprs.filter_map(|expr| Some(&expr.as_column()?.name)).collect_vec();
        for def in &example.tables {
            let name = stand_in(&def.name, tables.iter().map(|it| &it.name).collect())?;
            let table = tables.iter().find(|it| it.name == name)?;
            for column in def.columns.iter().filter(|it| read.contains(&&it.name)) {
                let alike = table.columns.iter().filter(|it| discriminant(&it.domain.ty) == discriminant(&column.ty));
                stand_in(&column.name, alike.filter(|it| !it.domain.is_full_range).map(|it| &it.name).collect())?;
            }
        }
        Some(names)
    }

    fn spec_of(&mut self, query: &Query, tables: &[GeneratedTable]) -> Option<QuerySpec> {
        let is_allowed = |construct| self.admits(construct) && is_offered(construct, self.profile);
        let select = query.as_select().filter(|_| Construct::of_query(query).into_iter().all(is_allowed))?;
        let mut spec = QuerySpec::over(select.from.clone()?, Vec::new());
        for source in select.sources() {
            self.add_source(&mut spec, source, tables)?;
        }
        let columns = spec.columns.clone();
        let qualified = |expr: &Expr| qualified(expr, &columns, select);
        let outputs = select.items.iter().flat_map(|item| match item {
            Item::Expr { expr, .. } => vec![qualified(expr)],
            Item::Star(_) => columns.iter().map(|column| column.expr.clone()).collect(),
        });
        let keys = select.group_by.iter().map(qualified).collect_vec();
        if keys.iter().any(|key| key.as_literal().is_some()) {
            return None;
        }
        spec.from.conditions_mut().into_iter().for_each(|condition| *condition = qualified(condition));
        spec.filters = select.filter.iter().flat_map(Expr::conjuncts).map(qualified).collect();
        spec.having = select.having.as_ref().map(qualified);
        (spec.distinct, spec.rollup) = (select.distinct, select.rollup);
        let untyped = |exprs: Vec<Expr>| exprs.into_iter().map(|expr| Term::new(expr, Type::Unknown)).collect_vec();
        spec.keys = select.is_grouped().then(|| untyped(keys));
        spec.outputs = untyped(outputs.collect());

        self.assign_domains(&mut spec, tables)?;
        self.move_bounds(&mut spec);
        if query.limit.is_some() {
            self.sort(&mut spec);
        }
        Some(spec)
    }

    fn add_source(&self, spec: &mut QuerySpec, source: &Source, tables: &[GeneratedTable]) -> Option<()> {
        let label = source.label()?;
        match &source.relation {
            Relation::Named(read) => {
                let table = tables.iter().find(|it| it.name == read.name && read.partitions.is_empty())?;
                let columns = columns_of(table, Some(label.clone()));
                let keys = columns.iter().zip(&table.columns).filter(|(_, column)| table.is_key(column));
                spec.identity.extend(keys.map(|(term, _)| term.clone()));
                spec.columns.extend(columns);
            }
            Relation::Derived(query) => {
                let term = |field: Field| computed(Expr::qualified(label.clone(), field.name), field.ty);
                spec.columns.extend(self.fields_of(query, tables)?.into_iter().map(term));
            }
        }
        Some(())
    }

    /// `None` if the query is not valid over these tables, in this dialect.
    fn assign_domains(&self, spec: &mut QuerySpec, tables: &[GeneratedTable]) -> Option<()> {
        let outputs = spec.outputs.iter().chain(spec.keys.iter().flatten()).cloned().collect();
        let fields = self.fields_of(&QuerySpec { outputs, ..spec.clone() }.query(), tables)?;
        for (term, field) in spec.outputs.iter_mut().chain(spec.keys.iter_mut().flatten()).zip(fields) {
            let column = spec.columns.iter().find(|column| column.expr == term.expr);
            *term = column.cloned().unwrap_or_else(|| computed(term.expr.clone(), field.ty));
        }
        Some(())
    }

    fn fields_of(&self, query: &Query, tables: &[GeneratedTable]) -> Option<Vec<Field>> {
        let catalog: BTreeMap<_, _> = tables.iter().map(|it| (it.name.clone(), it.def().fields())).collect();
        Some(resolve::query(query, &catalog, self.profile.meaning).ok()?.fields())
    }

    /// The script's constants were chosen for its own rows.
    fn move_bounds(&mut self, spec: &mut QuerySpec) {
        for filter in &mut spec.filters {
            filter.walk_mut(&mut |expr| {
                if let ExprKind::Binary(left, operator, right) = &mut expr.kind
                    && operator.is_comparison()
                    && right.as_literal().is_some()
                    && let Some(column) = spec.columns.iter().find(|column| column.expr == **left)
                {
                    **right = self.bound(column.domain);
                }
            });
        }
    }
}

fn computed(expr: Expr, ty: Type) -> Term {
    Term::new(expr, if ty.is_numeric() && !ty.is_integer() && ty != Type::Boolean { INEXACT } else { ty.into() })
}

/// With each column under its source's name, and each alias replaced by its output, since a variation may add a
/// table or drop an output.
fn qualified(expr: &Expr, columns: &[Term], select: &Select) -> Expr {
    let mut expr = expr.clone();
    expr.walk_mut(&mut |part| {
        let Some(name) = part.as_column().filter(|it| it.table.is_none()).map(|it| it.name.clone()) else { return };
        let column = columns.iter().find(|it| it.expr.as_column().is_some_and(|it| it.name == name));
        let output = || {
            select.items.iter().find_map(|item| match item {
                Item::Expr { expr, alias } if alias.as_ref() == Some(&name) => {
                    Some(qualified(expr, columns, &Select::default()))
                }
                _ => None,
            })
        };
        if let Some(whole) = column.map(|it| it.expr.clone()).or_else(output) {
            *part = whole;
        }
    });
    expr
}
