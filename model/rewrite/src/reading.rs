//! The ways to read one view: as it is, without its padded rows, or topped up from the base tables.

use mvcheck_sql::ast::{BinaryOp, Expr, ExprKind, From, Function, Query, Relation, SetOp, Source, TableRef};
use mvcheck_sql::{Field, Name, Type};

use crate::block::Block;
use crate::labels::{self, Labels};
use crate::{Reason, View, outer_join};

/// A view with many outer joins can be narrowed in very many ways. Past this many, the rest are not tried.
const READINGS_MAX: usize = 64;

/// Rows that can be had from a view, and the block that defines them.
#[derive(Clone)]
pub struct Reading {
    pub block: Block,
    relation: Relation,
    fields: Vec<Field>,
    /// The positions of the columns that must not be NULL.
    witnesses: Vec<usize>,
    /// Whether the rows come in two parts, each of which may have a share of any group.
    pub split_groups: bool,
}

impl Reading {
    /// The view as it is, and then with each choice of its outer joins narrowed.
    pub fn all(view: View<'_>, labels: &mut Labels) -> Result<Vec<Self>, Reason> {
        let whole = Self::whole(view, labels)?;
        let sides = outer_join::witnesses(&whole.block);
        let mut readings = vec![whole];
        for witnesses in sides {
            let narrowed = readings.iter().flat_map(|reading| witnesses.iter().map(|&witness| reading.narrowed(witness)));
            let narrowed: Vec<Self> = narrowed.take(READINGS_MAX - readings.len()).collect();
            readings.extend(narrowed);
        }
        Ok(readings)
    }

    fn whole(view: View<'_>, labels: &mut Labels) -> Result<Self, Reason> {
        let fields = view.query.fields();
        if let Some(name) = labels::repeated(&fields) {
            return Err(Reason::AmbiguousColumn(name.clone()));
        }
        if view.query.all_exprs().iter().any(|expr| matches!(expr.kind, ExprKind::Call(Function::Now, _))) {
            return Err(Reason::Volatile);
        }
        let block = Block::of(&labels.relabelled(view.query), labels);
        let mut block = block.filter(|block| !block.factors.is_empty()).ok_or(Reason::OtherTables)?;
        if block.limit.is_none() {
            // Stored rows have no order.
            block.order_by.clear();
            if block.distinct && block.keys.is_none() && !block.has_window() {
                (block.keys, block.distinct) = (Some(block.values().cloned().collect()), false);
            }
        }
        let table = TableRef { qualifiers: Vec::new(), name: view.name.clone(), partitions: Vec::new() };
        Ok(Self { block, relation: Relation::Named(table), fields, witnesses: Vec::new(), split_groups: false })
    }

    /// The rows in which a column from a padded side is not NULL. None of them is padded on that side.
    fn narrowed(&self, witness: usize) -> Self {
        let mut reading = self.clone();
        reading.witnesses.push(witness);
        reading.block.conjuncts.extend(self.block.values().nth(witness).cloned().map(is_present));
        reading.block.flatten();
        reading
    }

    /// The view's rows, and those that fail the conjuncts at these positions, computed afresh.
    /// `None` if the view does something that cannot be done in two parts.
    pub fn topped_up(&self, lifted: &[usize], label: Name) -> Option<Self> {
        let block = &self.block;
        let whole_only = block.distinct || block.limit.is_some() || block.has_window() || !block.having.is_empty();
        if whole_only || !self.witnesses.is_empty() {
            return None;
        }
        let conjuncts = |wanted: bool| {
            let conjuncts = block.conjuncts.iter().enumerate();
            conjuncts.filter(move |(index, _)| lifted.contains(index) == wanted).map(|(_, conjunct)| conjunct.clone())
        };
        let passed = Expr::all(conjuncts(true))?;
        // NOT alone would lose the rows for which the filter is NULL.
        let failed = (!passed.clone()).binary(BinaryOp::Or, passed.is_null());
        let rest = Block { conjuncts: conjuncts(false).chain([failed]).collect(), hint: None, ..block.clone() };

        let source = self.source(label);
        let outputs = self.fields.iter().map(|field| (field.name.clone(), labels::column(&source, field))).collect();
        let stored = Block { factors: vec![From::Source(source)], outputs, ..Block::default() };
        let union: Query = stored.into_query().set(SetOp::UnionAll, rest.into_query());
        Some(Self {
            block: Block { conjuncts: conjuncts(false).collect(), ..block.clone() },
            relation: Relation::Derived(union.into()),
            split_groups: true,
            ..self.clone()
        })
    }

    pub fn source(&self, label: Name) -> Source {
        Source { relation: self.relation.clone(), alias: Some(label), fields: self.fields.clone() }
    }

    /// What a row of the source must pass to belong to this reading.
    pub fn guards(&self, source: &Source) -> Vec<Expr> {
        self.witnesses.iter().map(|&witness| is_present(labels::column(source, &self.fields[witness]))).collect()
    }
}

fn is_present(column: Expr) -> Expr {
    Expr { ty: Type::Boolean, ..!Expr { ty: Type::Boolean, ..column.is_null() } }
}
