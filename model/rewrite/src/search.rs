//! Looks through a query, from the outside in, for the parts that a view can answer.

use mvcheck_sql::Name;
use mvcheck_sql::ast::{Expr, From, Query};

use crate::block::Block;
use crate::conditions::canonical::EquivalenceClasses;
use crate::conditions::implication::Premises;
use crate::join_side::{self, JoinSide};
use crate::labels::Labels;
use crate::matching::Match;
use crate::table_mapping::TableMapping;
use crate::view_variant::ViewVariant;
use crate::{CandidateView, Reason, RewriteOptions, union_compensation};

/// The rewritten query, not yet resolved again.
pub fn rewrite(query: &Query, view: CandidateView<'_>, options: RewriteOptions) -> Result<Query, Reason> {
    let needed = view.query.tables();
    let read = query.tables();
    if !needed.iter().any(|table| read.contains(table)) || needed.contains(view.name) {
        return Err(Reason::OtherTables);
    }
    let mut labels = Labels::default();
    let mut query = labels.relabelled(query);
    let variants = ViewVariant::all(view, &mut labels)?;
    let mut search =
        Search { view: view.name, variants: &variants, options, labels, mode: Mode::Plain, obstacle: None };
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
    variants: &'a [ViewVariant],
    options: RewriteOptions,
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
                block = rewritten;
                changed = true;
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
            for side in [JoinSide::Left, JoinSide::Right] {
                let label = self.labels.fresh("side");
                let rewrite = |mut operand| self.query(&mut operand).then_some(operand);
                if let Some(rewritten) = join_side::rewrite_side(block, factor, side, rewrite, label) {
                    *block = rewritten;
                    changed = true;
                }
            }
        }
        changed
    }

    fn block(&mut self, query: &Block) -> Option<Block> {
        if self.mode == Mode::Done {
            return None;
        }
        let classes = EquivalenceClasses::of(&query.conjuncts);
        for variant in self.variants {
            for mapping in TableMapping::all(&variant.block, query) {
                match self.attempt(query, &classes, variant, &mapping) {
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
        classes: &EquivalenceClasses,
        variant: &ViewVariant,
        mapping: &TableMapping<'_>,
    ) -> Result<Block, Reason> {
        let view = mapping.translated(&variant.block, query);
        let wanted = Premises::new(&query.conjuncts, classes);
        let unmet: Vec<Expr> = view.conjuncts.iter().filter(|conjunct| !wanted.imply(conjunct)).cloned().collect();
        let source = variant.source(self.labels.fresh(self.view.as_str()));
        let found = Match {
            query,
            classes,
            view: &view,
            source: &source,
            guards: variant.guards(&source),
            split_groups: false,
            others: mapping.partition(query).1,
            meaning: self.options.meaning,
        };
        match unmet.first() {
            None => found.answer(),
            Some(_) if self.mode == Mode::Union && union_compensation::is_possible(&found) => {
                union_compensation::answer(found, unmet, self.labels.fresh("stored"))
            }
            Some(conjunct) => Err(Reason::MissingRows(conjunct.clone().into())),
        }
    }
}
