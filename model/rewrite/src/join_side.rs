//! Rewrites one side of an outer join on its own, when the join cannot be matched whole.

use mvcheck_sql::Name;
use mvcheck_sql::ast::{BinaryOp, Expr, From, Join, JoinKind, Query};

use crate::block::{Block, placeholder};
use crate::conditions::canonical::split;
use crate::labels::{self, Labels, columns, is_column_of, labels};

#[derive(Clone, Copy, PartialEq)]
pub enum JoinSide {
    Left,
    Right,
}

/// Makes one side of an outer join a derived table, with the conditions that may filter it before the join,
/// and lets `rewrite` work on that. `None` if the factor is no join, or `rewrite` gives nothing.
pub fn rewrite_side(
    block: &Block,
    factor: usize,
    side: JoinSide,
    rewrite: impl FnOnce(Query) -> Option<Query>,
    label: Name,
) -> Option<Block> {
    let mut block = block.clone();
    let Some(From::Join(join)) = block.factors.get_mut(factor) else { return None };
    let operand = std::mem::replace(side.of(join), From::table(label.clone(), None));
    let inside = labels([&operand]);
    let local = |expr: &mut Expr| columns(expr).into_iter().all(|column| is_column_of(column, &inside));
    let conjuncts = match (join.kind, side) {
        (JoinKind::Left, JoinSide::Left) => block.conjuncts.extract_if(.., local).collect(),
        (JoinKind::Left, JoinSide::Right) => {
            let mut on = split(join.on.as_ref());
            let pushed = on.extract_if(.., local).collect();
            join.on = Some(Expr::all(on).unwrap_or_else(|| Expr::literal(1).binary(BinaryOp::Equal, Expr::literal(1))));
            pushed
        }
        _ => Vec::new(),
    };

    let mut names = Labels::default();
    let mut outputs: Vec<(Name, Expr)> = Vec::new();
    block.replace(|expr| {
        let column = expr.as_column().filter(|_| is_column_of(expr, &inside))?;
        let name = outputs.iter().find(|(_, output)| output == expr).map(|(name, _)| name.clone());
        let name = name.unwrap_or_else(|| {
            let name = names.fresh(column.name.as_str());
            outputs.push((name.clone(), expr.clone()));
            name
        });
        Some(Expr { ty: expr.ty, ..Expr::qualified(label.clone(), name) })
    });
    if outputs.is_empty() {
        outputs.push(placeholder());
    }

    let derived = rewrite(Block { factors: vec![operand], conjuncts, outputs, ..Block::default() }.into_query())?;
    let Some(From::Join(join)) = block.factors.get_mut(factor) else { return None };
    *side.of(join) = From::Source(labels::derived(label, derived));
    Some(block)
}

impl JoinSide {
    fn of(self, join: &mut Join) -> &mut From {
        match self {
            Self::Left => &mut join.left,
            Self::Right => &mut join.right,
        }
    }
}
