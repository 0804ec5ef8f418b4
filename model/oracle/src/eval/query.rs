//! A query, clause by clause in the order that SQL defines.

use std::collections::BTreeSet;

use foldhash::HashMap;
use itertools::Itertools;
use mvcheck_sql::ast::{Body, Expr, ExprKind, Query, Select, SetOp, SortKey};
use mvcheck_sql::{Type, Value};

use super::expr::{Env, Tuple};
use super::{Answer, Cell, CellRow, Evaluator, KeyList};
use crate::halt::Modelled;

/// An output row, and the values of its sort keys.
type Sortable = (CellRow, Vec<Cell>);

impl Evaluator<'_> {
    pub(super) fn query(&self, query: &Query, outer: Option<&Env>) -> Modelled<Answer> {
        let mut rows = match &query.body {
            Body::Select(select) => self.select(query, select, outer)?,
            Body::Set { op, left, right, fields } => {
                let types = fields.iter().map(|field| field.ty).collect_vec();
                let sortable = |row: CellRow| {
                    let sort = self.sort_values(query, &Env::new(&[Some(row.clone())], outer))?;
                    Ok((row, sort))
                };
                self.set(*op, left, right, &types, outer)?.into_iter().map(sortable).collect::<Modelled<_>>()?
            }
        };
        if query.order_by.is_empty() {
            let count = rows.len();
            return Ok(Answer::sorted(rows.into_iter().map(|(row, _)| row).collect(), vec![count], query.limit));
        }
        let order = |a: &Sortable, b: &Sortable| self.compare_sorted(&query.order_by, &a.1, &b.1);
        rows.sort_by(order);
        let ties = rows.chunk_by(|a, b| order(a, b).is_eq()).map(<[_]>::len).collect();
        Ok(Answer::sorted(rows.into_iter().map(|(row, _)| row).collect(), ties, query.limit))
    }

    /// The rows of an answer that another query reads.
    pub(super) fn rows<'r>(&self, answer: &'r Answer) -> &'r [CellRow] {
        if let Some(why) = answer.ambiguity_as_input() {
            self.mark_ambiguous(why);
        }
        answer.rows()
    }

    pub(super) fn keys(&self, exprs: &[Expr], env: &Env) -> Modelled<KeyList> {
        exprs.iter().map(|expr| Ok(self.key(&self.expr(expr, env)?, expr.ty))).collect()
    }

    fn sort_values(&self, query: &Query, env: &Env) -> Modelled<Vec<Cell>> {
        self.exprs(query.order_by.iter().map(|key| &key.expr), env)
    }

    fn select(&self, query: &Query, select: &Select, outer: Option<&Env>) -> Modelled<Vec<Sortable>> {
        let mut tuples = match &select.from {
            Some(from) => self.tuples(from, select.filter.as_ref(), outer)?,
            None => vec![Tuple::new()],
        };
        if let Some(filter) = &select.filter {
            tuples = self.passing(tuples.into_iter(), &[filter], outer)?;
        }

        let groups;
        let mut envs = Vec::new();
        if query.is_grouped() {
            groups = self.groups(tuples, &select.group_by, outer)?;
            for group in &groups {
                let first = Env::new(group.first().map_or(&[], Tuple::as_slice), outer);
                let env = Env { group: Some(group), keys: &select.group_by, ..first };
                if self.passes(select.having.as_ref(), &env)? {
                    envs.push(env);
                }
            }
        } else {
            envs.extend(tuples.iter().map(|tuple| Env::new(tuple, outer)));
        }

        let windows = self.windows(query, select, &envs)?;
        let mut rows = Vec::with_capacity(envs.len());
        let mut keys = Vec::new();
        for (index, env) in envs.iter().enumerate() {
            let env = Env { windows: windows.get(index).map_or(&[], Vec::as_slice), ..*env };
            rows.push((self.exprs(select.outputs(), &env)?.into(), self.sort_values(query, &env)?));
            if !select.distinct_on.is_empty() {
                keys.push(self.keys(&select.distinct_on, &env)?);
            }
        }
        if !select.distinct_on.is_empty() {
            return Ok(self.first_of_each(&query.order_by, keys.into_iter().zip(rows)));
        }
        if !select.distinct {
            return Ok(rows);
        }
        if query.order_by.iter().any(|key| !select.outputs().contains(&key.expr)) {
            self.mark_ambiguous("DISTINCT rows are ordered by something else");
        }
        let types = select.outputs().map(|output| output.ty).collect_vec();
        let distinct = rows.into_iter().unique_by(|(row, _): &Sortable| self.row_key(row, &types));
        Ok(distinct.map(|(row, sort)| (representative(&row, &types), sort)).collect())
    }

    /// `DISTINCT ON`.
    fn first_of_each(&self, order_by: &[SortKey], rows: impl Iterator<Item = (KeyList, Sortable)>) -> Vec<Sortable> {
        let first = |(_, rivals): (_, Vec<Sortable>)| {
            let mut firsts = rivals.into_iter().min_set_by(|a, b| self.compare_sorted(order_by, &a.1, &b.1));
            if !firsts.iter().map(|(row, _)| row).all_equal() {
                self.mark_ambiguous("DISTINCT ON chooses among tied rows");
            }
            firsts.pop()
        };
        rows.into_group_map().into_iter().sorted_by(|a, b| a.0.cmp(&b.0)).filter_map(first).collect()
    }

    /// Without keys there is one group, even of no rows.
    fn groups(&self, tuples: Vec<Tuple>, keys: &[Expr], outer: Option<&Env>) -> Modelled<Vec<Vec<Tuple>>> {
        if keys.is_empty() {
            return Ok(vec![tuples]);
        }
        let mut groups: HashMap<KeyList, Vec<Tuple>> = HashMap::default();
        for tuple in tuples {
            groups.entry(self.keys(keys, &Env::new(&tuple, outer))?).or_default().push(tuple);
        }
        Ok(groups.into_iter().sorted_unstable_by(|a, b| a.0.cmp(&b.0)).map(|(_, group)| group).collect())
    }

    /// For each row, the value of each window function. Empty if the query has none.
    fn windows<'q>(&self, query: &'q Query, select: &'q Select, rows: &[Env]) -> Modelled<Vec<Vec<(&'q Expr, Cell)>>> {
        let mut calls = Vec::new();
        for root in select.outputs().chain(&select.distinct_on).chain(query.order_by.iter().map(|key| &key.expr)) {
            root.walk(&mut |expr| {
                if let ExprKind::Window(window) = &expr.kind {
                    calls.push((expr, window));
                }
            });
        }
        let mut values = vec![Vec::new(); if calls.is_empty() { 0 } else { rows.len() }];
        for (expr, window) in calls {
            for (row, cell) in values.iter_mut().zip(self.window(window, expr.ty, rows)?) {
                row.push((expr, cell));
            }
        }
        Ok(values)
    }

    fn set(
        &self,
        op: SetOp,
        left: &Query,
        right: &Query,
        types: &[Type],
        outer: Option<&Env>,
    ) -> Modelled<Vec<CellRow>> {
        // In SQLite, a branch of integers can lend the column an affinity that turns whole floats into integers.
        let has_integers = (self.meaning.dynamic_types).then(|| {
            left.fields().iter().zip(right.fields()).map(|(a, b)| a.ty.is_integer() || b.ty.is_integer()).collect_vec()
        });
        let merged = |(column, cell): (usize, &Cell)| match cell.value {
            Value::Float(_) if has_integers.as_ref().is_some_and(|it| it[column]) => cell.clone().of_either_kind(),
            _ => self.widen(cell.clone(), types[column]),
        };
        let operand = |query| -> Modelled<Vec<CellRow>> {
            let widen = |row: &CellRow| row.iter().enumerate().map(merged).collect();
            Ok(self.rows(&self.query(query, outer)?).iter().map(widen).collect())
        };
        let mut rows = operand(left)?;
        let right = operand(right)?;
        match op {
            SetOp::UnionAll => return Ok([rows, right].concat()),
            SetOp::Union => rows.extend(right),
            SetOp::Intersect | SetOp::Except => {
                let others: BTreeSet<_> = right.iter().map(|row| self.row_key(row, types)).collect();
                rows.retain(|row| others.contains(&self.row_key(row, types)) == (op == SetOp::Intersect));
            }
        }
        Ok(rows.iter().unique_by(|row| self.row_key(row, types)).map(|row| representative(row, types)).collect())
    }

    fn row_key(&self, row: &CellRow, types: &[Type]) -> KeyList {
        row.iter().zip(types).map(|(cell, ty)| self.key(cell, *ty)).collect()
    }
}

fn representative(row: &CellRow, types: &[Type]) -> CellRow {
    row.iter().zip(types).map(|(cell, ty)| cell.clone().representative(*ty)).collect()
}
