//! Looks through a query, from the outside in, for the parts that a view can answer.

use mvcheck_sql::Name;
use mvcheck_sql::ast::{Expr, From, Query};

use crate::answer::Match;
use crate::block::Block;
use crate::canonical::Classes;
use crate::facts::Facts;
use crate::labels::Labels;
use crate::outer_join::{self, Side};
use crate::pairing::Pairing;
use crate::reading::Reading;
use crate::{Options, Reason, View, union};

/// The rewritten query, not yet resolved again.
pub fn rewrite(query: &Query, view: View<'_>, options: Options) -> Result<Query, Reason> {
    let (needed, read) = (view.query.tables(), query.tables());
    if !needed.iter().any(|table| read.contains(table)) || needed.contains(view.name) {
        return Err(Reason::OtherTables);
    }
    let mut labels = Labels::default();
    let mut query = labels.relabelled(query);
    let readings = Reading::all(view, &mut labels)?;
    let mut search =
        Search { view: view.name, readings: &readings, options, labels, mode: Mode::Plain, obstacle: None };
    if search.query(&mut query) {
        return Ok(query);
    }
    search.mode = Mode::Union;
    if options.union && search.query(&mut query) {
        return Ok(query);
    }
    Err(search.obstacle.unwrap_or(Reason::OtherTables))
}

#[derive(PartialEq)]
enum Mode {
    /// Use the view wherever it has all the rows.
    Plain,
    /// Use it once, in a union with the rows that it lacks.
    Union,
    /// The union is made. Going on would rewrite its base part too, without end.
    Done,
}

struct Search<'a> {
    view: &'a Name,
    readings: &'a [Reading],
    options: Options,
    labels: Labels,
    mode: Mode,
    /// Why the first part that reads the view's tables could not use it.
    obstacle: Option<Reason>,
}

impl Search<'_> {
    /// Rewrites the query in place, and says whether anything changed.
    fn query(&mut self, query: &mut Query) -> bool {
        if self.mode == Mode::Done {
            return false;
        }
        let mut changed = false;
        if let Some(mut block) = Block::of(query, &mut self.labels) {
            // Each round takes base tables away, so this ends.
            while let Some(rewritten) = self.block(&block) {
                (block, changed) = (rewritten, true);
            }
            changed |= self.outer_join_sides(&mut block);
            if changed {
                *query = block.into_query();
            }
        }
        for operand in query.operands_mut() {
            changed |= self.query(operand);
        }
        for root in query.exprs_mut() {
            root.walk_mut(&mut |expr| changed |= expr.subquery_mut().is_some_and(|subquery| self.query(subquery)));
        }
        changed
    }

    fn outer_join_sides(&mut self, block: &mut Block) -> bool {
        let mut changed = false;
        for factor in 0..block.factors.len() {
            if matches!(block.factors[factor], From::Source(_)) {
                continue;
            }
            for side in [Side::Left, Side::Right] {
                let label = self.labels.fresh("side");
                let rewrite = |mut operand| self.query(&mut operand).then_some(operand);
                if let Some(rewritten) = outer_join::rewrite_side(block, factor, side, rewrite, label) {
                    (*block, changed) = (rewritten, true);
                }
            }
        }
        changed
    }

    fn block(&mut self, query: &Block) -> Option<Block> {
        if self.mode == Mode::Done {
            return None;
        }
        let classes = Classes::of(&query.conjuncts);
        for reading in self.readings {
            for pairing in Pairing::all(&reading.block, query) {
                match self.attempt(query, &classes, reading, &pairing) {
                    Ok(block) => {
                        if self.mode == Mode::Union {
                            self.mode = Mode::Done;
                        }
                        return Some(block);
                    }
                    Err(reason) => _ = self.obstacle.get_or_insert(reason),
                }
            }
        }
        None
    }

    fn attempt(
        &mut self,
        query: &Block,
        classes: &Classes,
        reading: &Reading,
        pairing: &Pairing<'_>,
    ) -> Result<Block, Reason> {
        let view = pairing.translated(&reading.block, query);
        let wanted = Facts::new(&query.conjuncts, classes);
        let unmet: Vec<Expr> = view.conjuncts.iter().filter(|conjunct| !wanted.imply(conjunct)).cloned().collect();
        let source = reading.source(self.labels.fresh(self.view.as_str()));
        let found = Match {
            query,
            classes,
            view: &view,
            source: &source,
            guards: reading.guards(&source),
            split_groups: false,
            others: pairing.partition(query).1,
            dialect: self.options.dialect,
        };
        match unmet.first() {
            None => found.answer(),
            Some(_) if self.mode == Mode::Union && union::is_possible(&found) => {
                union::answer(found, unmet, self.labels.fresh("stored"))
            }
            Some(conjunct) => Err(Reason::MissingRows(conjunct.clone().into())),
        }
    }
}
