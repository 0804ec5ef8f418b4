//! The variants of one view: as it is, or without the NULL-padded rows of some outer joins.

use mvcheck_sql::ast::{Expr, ExprKind, From, Function, JoinKind, Relation, Source, TableRef};
use mvcheck_sql::{Field, Name, Type};

use crate::block::Block;
use crate::labels::{self, Labels};
use crate::{CandidateView, Reason};

/// A view with many outer joins can be narrowed in very many ways. Past this many, the rest are not tried.
const VARIANTS_MAX: usize = 64;

/// Rows that can be had from a view, and the block that defines them.
#[derive(Clone)]
pub struct ViewVariant {
    pub block: Block,
    table: TableRef,
    fields: Vec<Field>,
    /// The positions of the columns that must not be NULL.
    null_markers: Vec<usize>,
}

impl ViewVariant {
    /// The view as it is, and then with each choice of its outer joins narrowed.
    pub fn all(view: CandidateView<'_>, labels: &mut Labels) -> Result<Vec<Self>, Reason> {
        let whole = Self::whole(view, labels)?;
        let sides = null_markers(&whole.block);
        let mut variants = vec![whole];
        for null_markers in sides {
            let narrowed = variants
                .iter()
                .flat_map(|variant| null_markers.iter().map(|&null_marker| variant.narrowed(null_marker)));
            let narrowed: Vec<Self> = narrowed.take(VARIANTS_MAX - variants.len()).collect();
            variants.extend(narrowed);
        }
        Ok(variants)
    }

    fn whole(view: CandidateView<'_>, labels: &mut Labels) -> Result<Self, Reason> {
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
                block.keys = Some(block.values().cloned().collect());
                block.distinct = false;
            }
        }
        let table = TableRef::new(view.name.clone());
        Ok(Self { block, table, fields, null_markers: Vec::new() })
    }

    /// The rows in which a column from a padded side is not NULL. None of them is padded on that side.
    fn narrowed(&self, null_marker: usize) -> Self {
        let mut variant = self.clone();
        variant.null_markers.push(null_marker);
        variant.block.conjuncts.extend(self.block.values().nth(null_marker).cloned().map(is_present));
        variant.block.flatten();
        variant
    }

    pub fn source(&self, label: Name) -> Source {
        Source { relation: Relation::Named(self.table.clone()), alias: Some(label), fields: self.fields.clone() }
    }

    /// What a row of the source must pass to belong to this variant.
    pub fn guards(&self, source: &Source) -> Vec<Expr> {
        self.null_markers
            .iter()
            .map(|&null_marker| is_present(labels::column(source, &self.fields[null_marker])))
            .collect()
    }
}

fn is_present(column: Expr) -> Expr {
    Expr { ty: Type::Boolean, ..!Expr { ty: Type::Boolean, ..column.is_null() } }
}

/// For each padded side of the block's joins, the positions of the outputs that copy a column of it.
fn null_markers(block: &Block) -> Vec<Vec<usize>> {
    let sides = block.factors.iter().flat_map(From::joins).flat_map(|join| match join.kind {
        JoinKind::Inner => vec![],
        JoinKind::Left => vec![&join.right],
        JoinKind::Right => vec![&join.left],
        JoinKind::Full => vec![&join.left, &join.right],
    });
    let copies = |side: Vec<Name>| {
        block
            .values()
            .enumerate()
            .filter(|(_, expr)| labels::is_column_of(expr, &side))
            .map(|(index, _)| index)
            .collect()
    };
    sides.map(|side| copies(labels::labels([side]))).collect()
}
