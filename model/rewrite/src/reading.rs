//! The ways to read one view: as it is, or without its padded rows.

use mvcheck_sql::ast::{Expr, ExprKind, Function, Relation, Source, TableRef};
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
    table: TableRef,
    fields: Vec<Field>,
    /// The positions of the columns that must not be NULL.
    witnesses: Vec<usize>,
}

impl Reading {
    /// The view as it is, and then with each choice of its outer joins narrowed.
    pub fn all(view: View<'_>, labels: &mut Labels) -> Result<Vec<Self>, Reason> {
        let whole = Self::whole(view, labels)?;
        let sides = outer_join::witnesses(&whole.block);
        let mut readings = vec![whole];
        for witnesses in sides {
            let narrowed =
                readings.iter().flat_map(|reading| witnesses.iter().map(|&witness| reading.narrowed(witness)));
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
        let table = TableRef::new(view.name.clone());
        Ok(Self { block, table, fields, witnesses: Vec::new() })
    }

    /// The rows in which a column from a padded side is not NULL. None of them is padded on that side.
    fn narrowed(&self, witness: usize) -> Self {
        let mut reading = self.clone();
        reading.witnesses.push(witness);
        reading.block.conjuncts.extend(self.block.values().nth(witness).cloned().map(is_present));
        reading.block.flatten();
        reading
    }

    pub fn source(&self, label: Name) -> Source {
        Source { relation: Relation::Named(self.table.clone()), alias: Some(label), fields: self.fields.clone() }
    }

    /// What a row of the source must pass to belong to this reading.
    pub fn guards(&self, source: &Source) -> Vec<Expr> {
        self.witnesses.iter().map(|&witness| is_present(labels::column(source, &self.fields[witness]))).collect()
    }
}

fn is_present(column: Expr) -> Expr {
    Expr { ty: Type::Boolean, ..!Expr { ty: Type::Boolean, ..column.is_null() } }
}
