//! Resolves the clauses of a query, in the order in which SQL scopes them.

use super::{Catalog, common_type, divergence, limit, lowering, with_stack};
use crate::ast::{Body, ColumnRef, Expr, ExprKind, From, Item, Query, Relation, Select, Slot, SortKey, Source};
use crate::error::{ErrorKind, SqlError};
use crate::limits::{EXPANDED_DEPTH_MAX, EXPANSIONS_MAX, JOINED_TABLES_MAX};
use crate::meaning::Meaning;
use crate::name::Name;
use crate::types::{Field, Type};
use crate::value::Value;

/// How the error ends for a column that has a value of its own in each row of a group.
pub const UNGROUPED: &str = "is neither grouped nor aggregated";

pub(super) struct Resolver<'a> {
    pub catalog: &'a dyn Catalog,
    pub meaning: Meaning,
    /// One for each enclosing SELECT, innermost last.
    pub scopes: Vec<Scope>,
    ctes: Vec<(Name, Query)>,
    nesting: usize,
    inlined: usize,
    /// Of the expression in hand, through every query around it.
    pub depth: usize,
}

#[derive(Default)]
pub(super) struct Scope {
    pub sources: Vec<(Name, Vec<Field>)>,
    /// An ON condition sees only the sources of its own join.
    pub first_visible: usize,
    /// The select list, for the clauses that may use its aliases.
    pub outputs: Vec<(Name, Expr)>,
}

impl<'a> Resolver<'a> {
    pub fn new(catalog: &'a dyn Catalog, meaning: Meaning) -> Self {
        Self { catalog, meaning, scopes: Vec::new(), ctes: Vec::new(), nesting: 0, inlined: 0, depth: 0 }
    }

    pub fn row_expr(&mut self, expr: &mut Expr, table: &Name, fields: &[Field]) -> Result<(), SqlError> {
        self.scopes.push(Scope { sources: vec![(table.clone(), fields.to_vec())], ..Scope::default() });
        self.scalar(expr, "a write")
    }

    pub fn query(&mut self, query: &mut Query) -> Result<(), SqlError> {
        // The parser's limit does not see into CTEs and plain views, and views can come to define each other.
        if self.nesting > EXPANDED_DEPTH_MAX {
            return limit(format!("queries may nest {EXPANDED_DEPTH_MAX} deep, with CTEs and views expanded"));
        }
        self.nesting += 1;
        with_stack(|| self.clauses(query))?;
        self.nesting -= 1;
        Ok(())
    }

    fn clauses(&mut self, query: &mut Query) -> Result<(), SqlError> {
        let outer_ctes = self.ctes.len();
        self.ctes.append(&mut query.with);
        match &mut query.body {
            Body::Select(select) => self.select(select, &mut query.order_by)?,
            Body::Set { left, right, fields, .. } => {
                self.query(left)?;
                self.query(right)?;
                *fields = merged_fields(left.fields(), right.fields(), self.meaning)?;
                for key in &mut query.order_by {
                    order_by_field(&mut key.expr, fields)?;
                }
            }
        }
        self.ctes.truncate(outer_ctes);
        divergence::check_order(query, self.nesting > 1)?;
        lowering::rollup(query, self.meaning)
    }

    fn select(&mut self, select: &mut Select, order_by: &mut [SortKey]) -> Result<(), SqlError> {
        let mut scope = Scope::default();
        if let Some(from) = &mut select.from {
            for source in from.sources_mut() {
                let is_named = source.label().is_some();
                let label = self.source(source)?;
                if scope.sources.iter().any(|(other, _)| *other == label) {
                    if !is_named {
                        return limit("only one derived table in a FROM may lack an alias");
                    }
                    return ErrorKind::Invalid.fail(format!("the name {label} stands for two tables"));
                }
                if scope.sources.len() == JOINED_TABLES_MAX {
                    return limit(format!("one FROM may have at most {JOINED_TABLES_MAX} tables"));
                }
                scope.sources.push((label, source.fields.clone()));
            }
        }
        self.scopes.push(scope);
        if let Some(from) = &mut select.from {
            self.join_conditions(from, 0)?;
            self.scope().first_visible = 0;
        }
        if let Some(filter) = &mut select.filter {
            self.scalar(filter, "WHERE")?;
        }

        let shown: Vec<usize> = select.sources().into_iter().map(Source::columns_behind_star).collect();
        let outputs = self.select_list(std::mem::take(&mut select.items), &shown)?;
        let item = |(name, expr): &(Name, Expr)| Item::Expr { expr: expr.clone(), alias: Some(name.clone()) };
        select.items = outputs.iter().map(item).collect();
        self.scope().outputs = outputs;

        for key in &mut select.group_by {
            self.key(key, false)?;
            forbid_aggregates(key, "GROUP BY")?;
        }
        if let Some(having) = &mut select.having {
            self.expr(having)?;
        }
        for key in order_by.iter_mut().map(|key| &mut key.expr).chain(&mut select.distinct_on) {
            self.key(key, true)?;
        }
        self.scopes.pop();

        let sort_exprs = || order_by.iter().map(|key| &key.expr);
        if select.is_grouped() || sort_exprs().any(Expr::has_aggregate) {
            let mut results = select.outputs().chain(&select.having).chain(&select.distinct_on).chain(sort_exprs());
            results.try_for_each(|expr| require_grouped(expr, &select.group_by))?;
        }
        divergence::check_select(select)
    }

    fn scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("a SELECT is being resolved")
    }

    /// Fills in the source's fields and alias, and returns the alias.
    fn source(&mut self, source: &mut Source) -> Result<Name, SqlError> {
        let label = source.label().cloned().unwrap_or_else(|| "_derived".into());
        source.alias = Some(label.clone());
        match &mut source.relation {
            Relation::Derived(query) => self.query(query)?,
            Relation::Named(table) if table.access.is_some() => {
                source.fields = self.catalog.accessed_fields(table)?;
            }
            Relation::Named(table) => {
                let cte = self.ctes.iter().rposition(|(name, _)| table.qualifiers.is_empty() && *name == table.name);
                if let Some(index) = cte {
                    source.relation = self.inline(self.ctes[index].1.clone(), index)?;
                } else if let Some(fields) = self.catalog.fields(table) {
                    source.fields = fields;
                } else if let Some(query) = self.catalog.plain_view(&table.name) {
                    source.relation = self.inline(query, 0)?;
                } else {
                    return Err(super::missing("table", &table.name));
                }
            }
        }
        if let Relation::Derived(query) = &source.relation {
            source.fields = query.fields();
            let repeated = |index: &usize| source.fields[..*index].iter().any(|f| f.name == source.fields[*index].name);
            if let Some(index) = (0..source.fields.len()).find(repeated) {
                let message = format!("{label} has two columns named {}", source.fields[index].name);
                let is_invalid = self.meaning.repeated_names_fail;
                return if is_invalid { ErrorKind::Invalid.fail(message) } else { limit(message) };
            }
        }
        Ok(label)
    }

    /// Resolves a CTE or a plain view where it is used, with only the CTEs that its definition could see.
    fn inline(&mut self, mut query: Query, visible_ctes: usize) -> Result<Relation, SqlError> {
        self.inlined += 1;
        if self.inlined > EXPANSIONS_MAX {
            return limit(format!("a query may use CTEs and plain views at most {EXPANSIONS_MAX} times"));
        }
        let hidden = self.ctes.split_off(visible_ctes);
        self.query(&mut query)?;
        self.ctes.extend(hidden);
        Ok(Relation::Derived(query.into()))
    }

    /// Returns the index after the last source of `from`, whose first source has index `first`.
    fn join_conditions(&mut self, from: &mut From, first: usize) -> Result<usize, SqlError> {
        let From::Join(join) = from else { return Ok(first + 1) };
        let middle = self.join_conditions(&mut join.left, first)?;
        let end = self.join_conditions(&mut join.right, middle)?;
        let later = self.scope().sources.split_off(end);
        self.scope().first_visible = first;
        if let Some(on) = &mut join.on {
            self.scalar(on, "ON")?;
        }
        self.scope().sources.extend(later);
        Ok(end)
    }

    /// `shown` has how many of each source's columns `*` stands for.
    fn select_list(&mut self, items: Vec<Item>, shown: &[usize]) -> Result<Vec<(Name, Expr)>, SqlError> {
        let mut outputs = Vec::new();
        for item in items {
            match item {
                Item::Expr { mut expr, alias } => {
                    self.expr(&mut expr)?;
                    let name = alias.or_else(|| expr.as_column().map(|column| column.name.clone()));
                    outputs.push((name.unwrap_or_else(|| format!("_col{}", outputs.len()).into()), expr));
                }
                Item::Star(of) => {
                    let before = outputs.len();
                    for (source, (label, fields)) in self.scope().sources.iter().enumerate() {
                        if of.as_ref().is_none_or(|of| of == label) {
                            outputs.extend(fields.iter().take(shown[source]).enumerate().map(|(column, field)| {
                                (field.name.clone(), bound(Some(label), field, Slot { depth: 0, source, column }))
                            }));
                        }
                    }
                    if outputs.len() == before {
                        return ErrorKind::NoSuchObject.fail("* names no table");
                    }
                }
            }
        }
        Ok(outputs)
    }

    /// A GROUP BY or ORDER BY key, which may be an ordinal. In ORDER BY an alias outranks a column.
    fn key(&mut self, key: &mut Expr, alias_first: bool) -> Result<(), SqlError> {
        let outputs = &self.scope().outputs;
        let output = match &key.kind {
            ExprKind::Literal(Value::Int(ordinal)) => Some(&outputs[ordinal_index(*ordinal, outputs.len())?]),
            ExprKind::Column(ColumnRef { table: None, name, .. }) if alias_first => {
                let mut named = outputs.iter().filter(|(alias, _)| alias == name);
                let first = named.next();
                if named.any(|other| Some(other) != first) {
                    return ErrorKind::Invalid.fail(format!("column {name} is ambiguous"));
                }
                first
            }
            _ => None,
        };
        match output {
            Some((_, expr)) => *key = expr.clone(),
            None => self.expr(key)?,
        }
        if let ExprKind::Literal(Value::Int(_)) = key.kind {
            // Bare, it would be read as an ordinal next time.
            *key = Expr { kind: ExprKind::Cast(key.clone().into(), Type::BIGINT), ty: Type::BIGINT };
        }
        Ok(())
    }

    fn scalar(&mut self, expr: &mut Expr, clause: &str) -> Result<(), SqlError> {
        self.expr(expr)?;
        forbid_aggregates(expr, clause)
    }
}

pub(super) fn bound(label: Option<&Name>, field: &Field, slot: Slot) -> Expr {
    let column = ColumnRef { table: label.cloned(), name: field.name.clone(), slot: Some(slot) };
    Expr { kind: ExprKind::Column(column), ty: field.ty }
}

fn ordinal_index(ordinal: i128, count: usize) -> Result<usize, SqlError> {
    match usize::try_from(ordinal) {
        Ok(ordinal) if (1..=count).contains(&ordinal) => Ok(ordinal - 1),
        _ => ErrorKind::NoSuchObject.fail(format!("the select list has no column {ordinal}")),
    }
}

fn merged_fields(left: Vec<Field>, right: Vec<Field>, meaning: Meaning) -> Result<Vec<Field>, SqlError> {
    if left.len() != right.len() {
        return ErrorKind::Invalid.fail(format!("a set operation joins {} columns to {}", left.len(), right.len()));
    }
    for (left, right) in left.iter().zip(&right) {
        divergence::check_merge(left.ty, right.ty, meaning)?;
    }
    let merge = |(left, right): (Field, Field)| Ok(Field { ty: common_type(left.ty, right.ty)?, name: left.name });
    left.into_iter().zip(right).map(merge).collect()
}

fn order_by_field(key: &mut Expr, fields: &[Field]) -> Result<(), SqlError> {
    let column = match &key.kind {
        ExprKind::Literal(Value::Int(ordinal)) => ordinal_index(*ordinal, fields.len())?,
        ExprKind::Column(ColumnRef { name, .. }) => match fields.iter().position(|field| field.name == *name) {
            Some(column) => column,
            None => return ErrorKind::NoSuchObject.fail(format!("no column {name}")),
        },
        _ => return limit("a set operation is ordered by an expression"),
    };
    *key = bound(None, &fields[column], Slot { depth: 0, source: 0, column });
    Ok(())
}

fn forbid_aggregates(expr: &Expr, clause: &str) -> Result<(), SqlError> {
    if expr.has_aggregate() || expr.has_window() {
        return ErrorKind::Invalid.fail(format!("{clause} holds an aggregate or a window function"));
    }
    Ok(())
}

/// MySQL and SQLite pick any row's value for an ungrouped column, which leaves nothing to check.
fn require_grouped(expr: &Expr, keys: &[Expr]) -> Result<(), SqlError> {
    match &expr.kind {
        _ if keys.contains(expr) => Ok(()),
        ExprKind::Aggregate(_) => Ok(()),
        ExprKind::Column(ColumnRef { name, slot: Some(Slot { depth: 0, .. }), .. }) => {
            limit(format!("{name} {UNGROUPED}"))
        }
        _ => expr.children().into_iter().try_for_each(|child| require_grouped(child, keys)),
    }
}
