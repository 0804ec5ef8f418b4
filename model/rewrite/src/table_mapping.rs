//! The ways in which a view's tables can stand for tables of a query.

use mvcheck_sql::ast::{Expr, From, JoinKind, Relation, Source};

use crate::block::Block;
use crate::conditions::canonical::{EquivalenceClasses, same_query, split};
use crate::labels::{self, walk_deep};

/// A table joined to itself n times maps in n! ways. Past this many, the rest are not tried.
const MAPPINGS_MAX: usize = 120;

#[derive(Clone, Default)]
pub struct TableMapping<'a> {
    /// The positions of the query's factors that the view covers.
    covered: Vec<usize>,
    /// Each source of the view, and its partner in the query.
    sources: Vec<(&'a Source, &'a Source)>,
}

impl<'a> TableMapping<'a> {
    pub fn all(view: &'a Block, query: &'a Block) -> Vec<Self> {
        view.factors.iter().fold(vec![Self::default()], |mappings, factor| {
            mappings.iter().flat_map(|mapping| mapping.extended(factor, query)).take(MAPPINGS_MAX).collect()
        })
    }

    fn extended(&self, factor: &'a From, query: &'a Block) -> Vec<Self> {
        let free = query.factors.iter().enumerate().filter(|(index, _)| !self.covered.contains(index));
        let extend = |(index, candidate): (usize, &'a From)| {
            let taken = Self { covered: vec![index], sources: Vec::new() };
            align(factor, candidate).into_iter().map(move |aligned| self.and(&taken).and(&aligned))
        };
        free.flat_map(extend).collect()
    }

    fn and(&self, other: &Self) -> Self {
        Self { covered: [&*self.covered, &other.covered].concat(), sources: [&*self.sources, &other.sources].concat() }
    }

    /// The query's factors: those that the view covers, and the others.
    pub fn partition(&self, query: &Block) -> (Vec<From>, Vec<From>) {
        let pick = |covered: bool| {
            let factors = query.factors.iter().enumerate();
            factors.filter(|(index, _)| self.covered.contains(index) == covered).map(|(_, f)| f.clone()).collect()
        };
        (pick(true), pick(false))
    }

    /// The view, written in the query's columns.
    pub fn translated(&self, view: &Block, query: &Block) -> Block {
        let mut view = Block { factors: Vec::new(), ..view.clone() };
        view.replace(|expr| self.partner(expr));
        Block { factors: self.partition(query).0, ..view }
    }

    fn partner(&self, expr: &Expr) -> Option<Expr> {
        self.sources.iter().find_map(|(ours, theirs)| {
            let position = labels::position(ours, expr)?;
            // A table's columns keep their names through DDL; a derived table's keep only their order.
            let field = match ours.relation {
                Relation::Named(_) => ours.fields.get(position),
                Relation::Derived(_) => theirs.fields.get(position),
            };
            Some(labels::column(theirs, field?))
        })
    }

    fn same_condition(&self, view: Option<&Expr>, query: Option<&Expr>) -> bool {
        let mut view = split(view);
        for conjunct in &mut view {
            walk_deep(conjunct, &mut |expr| {
                if let Some(partner) = self.partner(expr) {
                    *expr = partner;
                }
            });
        }
        EquivalenceClasses::default().same_set(&view, &split(query))
    }
}

/// The mappings of sources under which two factors give the same rows.
fn align<'a>(view: &'a From, query: &'a From) -> Vec<TableMapping<'a>> {
    match (view, query) {
        (From::Source(view), From::Source(query)) if same_relation(&view.relation, &query.relation) => {
            vec![TableMapping { covered: Vec::new(), sources: vec![(view, query)] }]
        }
        (From::Join(view), From::Join(query)) if view.kind == query.kind => {
            let mut orders = vec![(&query.left, &query.right)];
            if matches!(view.kind, JoinKind::Inner | JoinKind::Full) {
                orders.push((&query.right, &query.left));
            }
            let mut mappings = Vec::new();
            for (left, right) in orders {
                let rights = align(&view.right, right);
                for left in align(&view.left, left) {
                    mappings.extend(rights.iter().map(|right| left.and(right)));
                }
            }
            mappings.retain(|mapping| mapping.same_condition(view.on.as_ref(), query.on.as_ref()));
            mappings.truncate(MAPPINGS_MAX);
            mappings
        }
        _ => Vec::new(),
    }
}

fn same_relation(view: &Relation, query: &Relation) -> bool {
    match (view, query) {
        (Relation::Named(view), Relation::Named(query)) => {
            // A qualifier that one of them leaves out is taken to be the current one.
            let same_place = view.qualifiers.iter().rev().zip(query.qualifiers.iter().rev()).all(|(a, b)| a == b);
            view.name == query.name && view.partitions == query.partitions && same_place
        }
        (Relation::Derived(view), Relation::Derived(query)) => same_query(view, query),
        _ => false,
    }
}
