//! Checks a [`LoadHistory`] of free-running clients. It costs a sort of the reads, and is otherwise linear.
//!
//! Each read's rows must be those of one commit point. Real time must allow that point, and the points of one relation
//! must form a chain that no later read goes back on.

mod ending;
mod gaps;
mod order;
mod point;

use std::collections::BTreeMap;

use itertools::{EitherOrBoth, Itertools};
use mvcheck_sql::history::{Call, Ending, LoadHistory, Micros, RelationShape, Side, Upkeep};

use self::ending::CallGroup;
use self::point::{Cut, Numbers, point_of, rows_at};
use crate::coverage::Coverage;
use crate::rule::Rule;
use crate::violation::Kind;

#[derive(Clone, Debug, PartialEq)]
pub struct Anomaly {
    pub rule: Rule,
    pub kind: Kind,
    /// What is wrong, in words that are the same for every history.
    pub signature: String,
    pub summary: String,
    pub missing: Vec<Numbers>,
    pub extra: Vec<Numbers>,
    /// The operations that are enough to show it. The last is the one that goes wrong.
    pub proof: Vec<usize>,
}

#[derive(Debug, Default)]
pub struct Checked {
    /// The first to have happened. Later ones may be its consequences.
    pub anomaly: Option<Anomaly>,
    pub coverage: Coverage,
    /// How often an operation failed with each error that breaks no law, and that no lock explains.
    pub errors: BTreeMap<String, u64>,
    /// Why a history without an anomaly is no pass: what it has too little of.
    pub gaps: Vec<String>,
}

/// A read whose rows are those of a commit point.
struct PlacedRead {
    index: usize,
    relation: usize,
    point: Cut,
}

struct Checker<'a> {
    history: &'a LoadHistory,
    checked: Checked,
    /// When the server was last killed.
    killed: Option<Micros>,
    /// When the latest success of each activity was invoked.
    succeeded: BTreeMap<CallGroup, Micros>,
}

/// Each call must name a relation and a writer that the history has.
pub fn check(history: &LoadHistory) -> Checked {
    let mut checker = Checker { history, checked: Checked::default(), killed: None, succeeded: BTreeMap::new() };
    let mut reads = Vec::new();
    for (index, operation) in history.operations.iter().enumerate() {
        checker.follow_recovery(operation);
        match (operation.call, &operation.ending) {
            (Call::Read(relation), Ending::Done(rows)) => reads.extend(checker.read(index, relation, rows, &reads)),
            _ => checker.ending(index, operation),
        }
    }
    checker.check_order(&reads);
    if checker.checked.anomaly.is_none() {
        checker.checked.gaps = gaps::of(history, &reads);
    }
    checker.checked
}

impl Anomaly {
    fn new(rule: Rule, kind: Kind, signature: &str, summary: String, proof: impl IntoIterator<Item = usize>) -> Self {
        Self {
            rule,
            kind,
            signature: signature.into(),
            summary,
            missing: Vec::new(),
            extra: Vec::new(),
            proof: proof.into_iter().collect(),
        }
    }
}

impl Checker<'_> {
    fn report(&mut self, anomaly: Anomaly) {
        if self.checked.anomaly.as_ref().is_none_or(|first| anomaly.proof.last() < first.proof.last()) {
            self.checked.anomaly = Some(anomaly);
        }
    }

    fn held(&mut self, rule: Rule) {
        *self.checked.coverage.rules.entry(rule).or_default() += 1;
    }

    fn rule_of(&self, relation: usize, of_view: Rule) -> Rule {
        if self.history.relations[relation].upkeep == Upkeep::Table { Rule::TableMatchesModel } else { of_view }
    }

    fn read(&mut self, index: usize, relation: usize, rows: &[Numbers], earlier: &[PlacedRead]) -> Option<PlacedRead> {
        let relations = &self.history.relations;
        let mut proof = vec![index];
        let name = &relations[relation].name;
        let shape = relations[relation].shape;
        let point = if shape == RelationShape::Groups {
            // Only once the load has stopped does its table tell what it should hold.
            let is_table = |it: &&PlacedRead| {
                (relations[it.relation].shape, relations[it.relation].upkeep)
                    == (RelationShape::Rows(Side::Left), Upkeep::Table)
            };
            let table = earlier.iter().rfind(is_table).filter(|it| self.history.operations[it.index].is_final)?;
            proof.insert(0, table.index);
            table.point.clone()
        } else {
            point_of(shape, rows, self.history.writers.len())
        };
        let rule = self.rule_of(relation, Rule::RefreshEqualsRecompute);
        let coverage = &mut self.checked.coverage;
        coverage.checks += 1;
        coverage.nonempty_checks += u64::from(!rows.is_empty());
        coverage.view_checks += u64::from(!rows.is_empty() && rule != Rule::TableMatchesModel);
        let mut missing = Vec::new();
        let mut extra = Vec::new();
        for pair in rows_at(shape, &point).into_iter().merge_join_by(rows.iter().sorted(), |a, b| a.cmp(b)) {
            match pair {
                EitherOrBoth::Left(row) => missing.push(row),
                EitherOrBoth::Right(row) => extra.push(row.clone()),
                EitherOrBoth::Both(..) => {}
            }
        }
        if missing.is_empty() && extra.is_empty() {
            self.held(rule);
            return Some(PlacedRead { index, relation, point });
        }
        let summary =
            format!("the rows of {name} are those of no commit point; they are compared here with the nearest");
        self.report(Anomaly {
            missing,
            extra,
            ..Anomaly::new(rule, Kind::WrongResult, "holds rows of no commit point", summary, proof)
        });
        None
    }
}
