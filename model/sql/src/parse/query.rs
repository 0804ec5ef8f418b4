//! Converts queries.

use sqlparser::ast as sp;

use super::{Parsed, Reader, ident, reject, unsupported};
use crate::ast::{Expr, From, Hint, Item, JoinKind, Limit, Query, Relation, Select, SetOp, SortKey, Source};
use crate::dialect::{Dialect, Family};
use crate::name::Name;
use crate::value::Value;

impl Reader {
    /// A query inside another, where no expression counts its level.
    fn nested_query(&mut self, source: &sp::Query) -> Parsed<Query> {
        self.deeper(1, |reader| reader.query(source))
    }

    pub(super) fn query(&mut self, source: &sp::Query) -> Parsed<Query> {
        reject(&[
            (source.with.as_ref().is_some_and(|with| with.recursive), "WITH RECURSIVE"),
            (source.fetch.is_some(), "FETCH FIRST"),
            (!source.pipe_operators.is_empty(), "the operator |>"),
            (source.for_clause.is_some(), "FOR after a query"),
            (source.settings.is_some(), "SETTINGS"),
            (source.format_clause.is_some(), "FORMAT"),
            (source.order_by.as_ref().is_some_and(|order| order.interpolate.is_some()), "INTERPOLATE"),
        ])?;
        if let Some(lock) = source.locks.first() {
            return unsupported(lock);
        }
        let mut query = self.body(&source.body)?;
        let has_clauses = |with: bool, order: bool, limit: bool| with || order || limit;
        if has_clauses(source.with.is_some(), source.order_by.is_some(), source.limit_clause.is_some())
            && has_clauses(!query.with.is_empty(), !query.order_by.is_empty(), query.limit.is_some())
        {
            let from = Some(From::derived(query, "_inner".into()));
            query = Select { items: vec![Item::Star(None)], from, ..Select::default() }.into();
        }
        for cte in source.with.iter().flat_map(|with| &with.cte_tables) {
            reject(&[(cte.from.is_some(), "FROM after a CTE")])?;
            let mut inner = self.nested_query(&cte.query)?;
            query.with.push((aliased(&mut inner, &cte.alias)?, inner));
        }
        match source.order_by.as_ref().map(|order| &order.kind) {
            Some(sp::OrderByKind::Expressions(keys)) => query.order_by = self.sort_keys(keys)?,
            Some(sp::OrderByKind::All(_)) => return unsupported("ORDER BY ALL"),
            None => {}
        }
        if let Some(clause) = &source.limit_clause {
            query.limit = Some(self.limit(clause)?);
        }
        Ok(query)
    }

    fn body(&mut self, body: &sp::SetExpr) -> Parsed<Query> {
        use sp::{SetOperator as O, SetQuantifier as Q};
        match body {
            sp::SetExpr::Select(select) => Ok(self.select(select)?.into()),
            sp::SetExpr::Query(query) => self.nested_query(query),
            sp::SetExpr::SetOperation { left, op, set_quantifier, right } => {
                let op = match (op, set_quantifier) {
                    (O::Union, Q::All) => SetOp::UnionAll,
                    (O::Union, Q::None | Q::Distinct) => SetOp::Union,
                    (O::Intersect, Q::None | Q::Distinct) => SetOp::Intersect,
                    (O::Except | O::Minus, Q::None | Q::Distinct) => SetOp::Except,
                    _ => return unsupported(format!("{op} {set_quantifier}")),
                };
                // `sqlparser` binds INTERSECT tighter than the other two, and these engines do not.
                let is_left_to_right = self.dialect == Dialect::OceanBase || self.dialect.family() == Family::Sqlite;
                if is_left_to_right && matches!(**right, sp::SetExpr::SetOperation { .. }) {
                    return unsupported("INTERSECT after another set operation");
                }
                self.deeper(1, |reader| Ok(reader.body(left)?.set(op, reader.body(right)?)))
            }
            sp::SetExpr::Values(_) => unsupported("VALUES as a query"),
            _ => unsupported(body),
        }
    }

    fn select(&mut self, source: &sp::Select) -> Parsed<Select> {
        reject(&[
            (source.top.is_some(), "SELECT TOP"),
            (source.into.is_some(), "SELECT … INTO"),
            (source.exclude.is_some(), "EXCLUDE"),
            (source.prewhere.is_some(), "PREWHERE"),
            (source.qualify.is_some(), "QUALIFY"),
            (!source.lateral_views.is_empty(), "LATERAL VIEW"),
            (!source.connect_by.is_empty(), "CONNECT BY"),
            (!source.named_window.is_empty(), "a WINDOW clause"),
            (!source.cluster_by.is_empty(), "CLUSTER BY"),
            (!source.distribute_by.is_empty(), "DISTRIBUTE BY"),
            (!source.sort_by.is_empty(), "SORT BY"),
            (source.select_modifiers.is_some(), "a modifier of SELECT"),
            (source.value_table_mode.is_some(), "SELECT AS"),
            (source.flavor != sp::SelectFlavor::Standard, "FROM before SELECT"),
        ])?;
        let (keys, rollup): (Vec<&sp::Expr>, bool) = match &source.group_by {
            sp::GroupByExpr::Expressions(keys, modifiers) => match (&keys[..], &modifiers[..]) {
                ([sp::Expr::Rollup(sets)], []) if sets.iter().all(|set| set.len() == 1) => {
                    (sets.iter().flatten().collect(), true)
                }
                (_, [] | [sp::GroupByWithModifier::Rollup]) => (keys.iter().collect(), !modifiers.is_empty()),
                (_, [.., modifier]) => return unsupported(format!("GROUP BY … {modifier}")),
            },
            sp::GroupByExpr::All(_) => return unsupported("GROUP BY ALL"),
        };
        let distinct_on = if let Some(sp::Distinct::On(keys)) = &source.distinct { &keys[..] } else { &[] };
        let mut from: Option<From> = None;
        for (index, table) in source.from.iter().enumerate().filter(|(_, table)| !is_dual(table)) {
            // A chain leans left, so its first two tables lie deepest.
            let next = self.deeper(source.from.len() - index.max(1), |reader| reader.joined(table))?;
            let pads_left = |join: &sp::Join| {
                use sp::JoinOperator as J;
                matches!(join.join_operator, J::Right(_) | J::RightOuter(_) | J::FullOuter(_))
            };
            from = Some(match from {
                Some(_) if self.dialect.family() == Family::Sqlite && table.joins.iter().any(pads_left) => {
                    return unsupported("a comma before an outer join, which SQLite takes from left to right");
                }
                Some(from) => from.join(JoinKind::Inner, next, None),
                None => next,
            });
        }
        Ok(Select {
            hint: source.optimizer_hints.iter().find_map(|hint| rewrite_hint(&hint.text)),
            distinct: source.distinct == Some(sp::Distinct::Distinct),
            items: source.projection.iter().map(|item| self.item(item)).collect::<Parsed<_>>()?,
            from,
            filter: self.optional_expr(source.selection.as_ref())?,
            distinct_on: distinct_on.iter().map(|key| self.key(key)).collect::<Parsed<_>>()?,
            group_by: keys.into_iter().map(|key| self.key(key)).collect::<Parsed<_>>()?,
            rollup,
            having: self.optional_expr(source.having.as_ref())?,
        })
    }

    fn item(&mut self, item: &sp::SelectItem) -> Parsed<Item> {
        match item {
            sp::SelectItem::UnnamedExpr(expr) => Ok(self.expr(expr)?.into()),
            sp::SelectItem::ExprWithAlias { expr, alias } => {
                Ok(Item::Expr { expr: self.expr(expr)?, alias: Some(ident(alias)) })
            }
            sp::SelectItem::Wildcard(options) if options.to_string().is_empty() => Ok(Item::Star(None)),
            sp::SelectItem::QualifiedWildcard(sp::SelectItemQualifiedWildcardKind::ObjectName(table), options)
                if options.to_string().is_empty() =>
            {
                Ok(Item::Star(Some(self.split_object(table)?.1.without_schema())))
            }
            _ => unsupported(item),
        }
    }

    fn joined(&mut self, table: &sp::TableWithJoins) -> Parsed<From> {
        let mut from = self.deeper(table.joins.len(), |reader| reader.factor(&table.relation))?;
        for (index, join) in table.joins.iter().enumerate() {
            from = self.deeper(table.joins.len() - index, |reader| reader.join(from, join))?;
        }
        Ok(from)
    }

    fn join(&mut self, left: From, join: &sp::Join) -> Parsed<From> {
        use sp::JoinOperator as J;
        let (kind, constraint) = match &join.join_operator {
            _ if join.global => return unsupported("GLOBAL JOIN"),
            J::Join(on) | J::Inner(on) | J::CrossJoin(on) => (JoinKind::Inner, on),
            J::Left(on) | J::LeftOuter(on) => (JoinKind::Left, on),
            J::Right(on) | J::RightOuter(on) => (JoinKind::Right, on),
            J::FullOuter(on) => (JoinKind::Full, on),
            _ => return unsupported(join),
        };
        let on = match constraint {
            sp::JoinConstraint::On(on) => Some(self.expr(on)?),
            sp::JoinConstraint::None => None,
            sp::JoinConstraint::Using(_) | sp::JoinConstraint::UsingAlias(..) => return unsupported("JOIN … USING"),
            sp::JoinConstraint::Natural => return unsupported("NATURAL JOIN"),
        };
        Ok(left.join(kind, self.factor(&join.relation)?, on))
    }

    pub(super) fn factor(&mut self, factor: &sp::TableFactor) -> Parsed<From> {
        let (mut relation, alias) = match factor {
            sp::TableFactor::Table {
                name,
                alias,
                args,
                with_hints,
                version: None,
                with_ordinality: false,
                partitions,
                json_path: None,
                sample: None,
                index_directives,
                inheritance: None,
            } if with_hints.is_empty() && index_directives.is_empty() => {
                (Relation::Named(self.table_ref(name, args.as_ref(), partitions)?), alias)
            }
            sp::TableFactor::Derived { lateral: false, subquery, alias, sample: None } => {
                (Relation::Derived(self.nested_query(subquery)?.into()), alias)
            }
            sp::TableFactor::NestedJoin { table_with_joins, alias: None } => {
                return self.deeper(1, |reader| reader.joined(table_with_joins));
            }
            sp::TableFactor::Derived { lateral: true, .. } => return unsupported("LATERAL"),
            sp::TableFactor::NestedJoin { .. } => return unsupported("an alias for a join in parentheses"),
            _ => return unsupported(factor),
        };
        let alias = match (&mut relation, alias) {
            (_, Some(alias)) if alias.at.is_some() => return unsupported(alias),
            // To ClickHouse it is a keyword, and merges the table's rows.
            (_, Some(alias)) if !alias.explicit && alias.name.value.eq_ignore_ascii_case("final") => {
                return unsupported("FINAL");
            }
            (Relation::Derived(query), Some(alias)) => Some(aliased(query, alias)?),
            (_, Some(alias)) if !alias.columns.is_empty() => {
                return unsupported(format!("the column list of the alias {}", alias.name));
            }
            (Relation::Named(table), None) if table.name.schema().is_some() => Some(table.name.without_schema()),
            (_, alias) => alias.as_ref().map(|alias| ident(&alias.name)),
        };
        Ok(From::Source(Source { relation, alias, fields: Vec::new() }))
    }

    pub(super) fn sort_keys(&mut self, keys: &[sp::OrderByExpr]) -> Parsed<Vec<SortKey>> {
        let convert = |key: &sp::OrderByExpr| {
            let descending = match key.options.sort {
                _ if key.with_fill.is_some() => return unsupported("WITH FILL"),
                None | Some(sp::OrderBySort::Asc) => false,
                Some(sp::OrderBySort::Desc) => true,
                Some(_) => return unsupported(key),
            };
            Ok(SortKey { expr: self.key(&key.expr)?, descending, nulls_first: key.options.nulls_first })
        };
        keys.iter().map(convert).collect()
    }

    /// A plus sign is dropped elsewhere. Here it would turn a constant into an ordinal, or a column into an alias.
    fn key(&mut self, key: &sp::Expr) -> Parsed<Expr> {
        if matches!(key, sp::Expr::UnaryOp { op: sp::UnaryOperator::Plus, .. }) {
            unsupported(key)
        } else {
            self.expr(key)
        }
    }

    fn limit(&mut self, clause: &sp::LimitClause) -> Parsed<Limit> {
        let (count, offset) = match clause {
            sp::LimitClause::OffsetCommaLimit { offset, limit } => (limit, Some(offset)),
            sp::LimitClause::LimitOffset { limit: Some(limit), offset, limit_by } if limit_by.is_empty() => {
                (limit, offset.as_ref().map(|offset| &offset.value))
            }
            _ => return unsupported(clause),
        };
        let mut number = |expr: &sp::Expr| {
            let int = self.expr(expr)?.as_literal().and_then(Value::as_int);
            int.and_then(|int| u64::try_from(int).ok()).map_or_else(|| unsupported(clause), Ok)
        };
        Ok(Limit { count: number(count)?, offset: offset.map(number).transpose()?.unwrap_or(0) })
    }
}

fn is_dual(table: &sp::TableWithJoins) -> bool {
    let is_named = table.joins.is_empty() && matches!(table.relation, sp::TableFactor::Table { .. });
    is_named && table.to_string().eq_ignore_ascii_case("dual")
}

/// The alias's name. Its column list renames the query's outputs.
fn aliased(query: &mut Query, alias: &sp::TableAlias) -> Parsed<Name> {
    reject(&[(alias.columns.iter().any(|column| column.data_type.is_some()), "a type in a column list")])?;
    rename_outputs(query, alias.columns.iter().map(|column| ident(&column.name)).collect())?;
    Ok(ident(&alias.name))
}

pub(super) fn rename_outputs(query: &mut Query, columns: Vec<Name>) -> Parsed<()> {
    // A clause that names an output would come to mean another, or none.
    let select = query.first_select();
    let clauses = query.order_by.iter().map(|key| &key.expr).chain(&select.group_by).chain(&select.having);
    let mut named = Vec::new();
    for clause in clauses.chain(&select.distinct_on) {
        clause
            .walk(&mut |expr| named.extend(expr.as_column().filter(|it| it.table.is_none()).map(|it| it.name.clone())));
    }
    let is_set = query.as_select().is_none() && !query.order_by.is_empty();
    let items = &mut query.first_select_mut().items;
    reject(&[(columns.len() > items.len(), "a column list that is longer than the select list")])?;
    for (item, name) in items.iter_mut().zip(columns) {
        let Item::Expr { expr, alias } = item else { return unsupported("a column list over *") };
        let old = alias.as_ref().or(expr.as_column().map(|column| &column.name));
        let is_named = named.contains(&name) || alias.as_ref().is_some_and(|alias| named.contains(alias));
        reject(&[(old != Some(&name) && (is_named || is_set), "a column list that renames what a clause names")])?;
        *alias = Some(name);
    }
    Ok(())
}

/// Other hints change no result, and are passed over.
fn rewrite_hint(text: &str) -> Option<Hint> {
    let text = text.to_ascii_lowercase();
    if text.contains("no_mv_rewrite") {
        return Some(Hint::NoRewrite);
    }
    let (_, rest) = text.split_once("mv_rewrite")?;
    let view = rest.trim_start().strip_prefix('(').and_then(|rest| rest.split_once(')'));
    Some(Hint::Rewrite(view.map(|(view, _)| view.trim().into())))
}
