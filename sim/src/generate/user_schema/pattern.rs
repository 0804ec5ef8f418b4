//! Flattens a view's query into the rows that one row of its result needs, and the conditions on them.
//!
//! It is a guess: it drops what it does not understand, and the model then tells whether the rows were enough.

use mvcheck_sql::Name;
use mvcheck_sql::ast::{AggregateFunction, BinaryOp, Body, ColumnRef, Expr, ExprKind, From, Query, Relation, Slot};

use crate::choices::Choices;

/// A row of the pattern, and a column of its table.
pub(super) type PatternCell = (usize, usize);

#[derive(Default)]
pub(super) struct RowPattern {
    /// The table of each row.
    pub rows: Vec<Name>,
    /// Their columns are cells.
    pub conditions: Vec<Expr>,
}

/// For each source of a SELECT, its columns in terms of cells.
type SourceColumns = Vec<Vec<Option<Expr>>>;

pub(super) fn cell_of(expr: &Expr) -> Option<PatternCell> {
    expr.as_column()?.slot.map(|slot| (slot.source, slot.column))
}

pub(super) fn cells_in(condition: &Expr) -> Vec<PatternCell> {
    let mut cells = Vec::new();
    condition.walk(&mut |expr| cells.extend(cell_of(expr)));
    cells
}

impl RowPattern {
    /// The query is resolved. Of each OR and each UNION, one side is taken.
    pub fn of(query: &Query, choices: &mut Choices) -> Self {
        let mut pattern = Self::default();
        pattern.query(query, &[], choices);
        pattern
    }

    /// Returns its outputs.
    fn query(&mut self, query: &Query, outer: &[&SourceColumns], choices: &mut Choices) -> Vec<Option<Expr>> {
        let select = match &query.body {
            Body::Select(select) => select,
            Body::Set { left, right, .. } => return self.query(choices.one_of([left, right]), outer, choices),
        };
        let mut scope = SourceColumns::new();
        for source in select.sources() {
            scope.push(match &source.relation {
                Relation::Derived(inner) => self.query(inner, outer, choices),
                Relation::Named(table) => {
                    let row = self.rows.len();
                    self.rows.push(table.name.clone());
                    let cell = |column| ColumnRef {
                        table: None,
                        name: "cell".into(),
                        slot: Some(Slot { depth: 0, source: row, column }),
                    };
                    (0..source.fields.len()).map(|column| Some(ExprKind::Column(cell(column)).into())).collect()
                }
            });
        }
        let scopes = [&[&scope], outer].concat();
        for condition in select.from.iter().flat_map(From::conditions).chain(&select.filter).chain(&select.having) {
            self.require(condition, &scopes, choices);
        }
        select.outputs().map(|output| self.translate(output, &scopes, choices)).collect()
    }

    fn require(&mut self, condition: &Expr, scopes: &[&SourceColumns], choices: &mut Choices) {
        let translated = match &condition.kind {
            ExprKind::Binary(left, BinaryOp::And, right) => {
                return [left, right].into_iter().for_each(|it| self.require(it, scopes, choices));
            }
            ExprKind::Binary(left, BinaryOp::Or, right) => {
                return self.require(choices.one_of([left, right]), scopes, choices);
            }
            ExprKind::Exists(query) => return drop(self.query(query, scopes, choices)),
            ExprKind::InSubquery(value, query) => {
                let member = self.query(query, scopes, choices).swap_remove(0);
                self.translate(value, scopes, choices)
                    .zip(member)
                    .map(|(value, member)| value.binary(BinaryOp::Equal, member))
            }
            _ => self.translate(condition, scopes, choices),
        };
        self.conditions.extend(translated);
    }

    /// Each group is taken to have one row.
    fn translate(&mut self, expr: &Expr, scopes: &[&SourceColumns], choices: &mut Choices) -> Option<Expr> {
        use AggregateFunction as A;
        match &expr.kind {
            ExprKind::Column(ColumnRef { slot: Some(slot), .. }) => {
                scopes.get(slot.depth)?.get(slot.source)?.get(slot.column)?.clone()
            }
            ExprKind::Aggregate(call) if matches!(call.function, A::Sum | A::Avg | A::Min | A::Max) => {
                self.translate(&call.arguments[0], scopes, choices)
            }
            ExprKind::Subquery(query) => self.query(query, scopes, choices).swap_remove(0),
            ExprKind::Aggregate(_) | ExprKind::Window(_) | ExprKind::Exists(_) | ExprKind::InSubquery(..) => None,
            _ => {
                let mut translated = expr.clone();
                for child in translated.children_mut() {
                    *child = self.translate(child, scopes, choices)?;
                }
                Some(translated)
            }
        }
    }

    /// The cell, and those that must equal it.
    pub fn equal_cells(&self, cell: PatternCell) -> Vec<PatternCell> {
        let plain = |expr: &Expr| match &expr.kind {
            ExprKind::Cast(inner, _) => cell_of(inner),
            _ => cell_of(expr),
        };
        let mut equal = vec![cell];
        let mut next = 0;
        while let Some(&cell) = equal.get(next) {
            for condition in &self.conditions {
                if let ExprKind::Binary(left, BinaryOp::Equal, right) = &condition.kind
                    && let Some(pair) =
                        plain(left).zip(plain(right)).map(<[PatternCell; 2]>::from).filter(|pair| pair.contains(&cell))
                {
                    equal.extend(Vec::from_iter(pair.into_iter().filter(|it| !equal.contains(it))));
                }
            }
            next += 1;
        }
        equal
    }
}
