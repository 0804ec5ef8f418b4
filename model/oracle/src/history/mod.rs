//! Checks a [`History`] of free-running clients. It costs a sort of the reads, and is otherwise linear.
//!
//! Each read's rows must be those of one commit point. Real time must allow that point, and the points of one relation
//! must form a chain that no later read goes back on.

mod order;
mod point;

use std::collections::BTreeMap;

use itertools::{EitherOrBoth, Itertools};
use mvcheck_sql::ErrorKind;
use mvcheck_sql::history::{Call, Ending, History, Operation, Shape, Side, Upkeep};

use self::point::{Point, Row, point_of, rows_at};
use crate::coverage::{Coverage, CoveragePoint, Refused};
use crate::rule::Rule;
use crate::violation::Kind;

#[derive(Clone, Debug, PartialEq)]
pub struct Anomaly {
    pub rule: Rule,
    pub kind: Kind,
    /// What is wrong, in words that are the same for every history.
    pub signature: String,
    pub summary: String,
    pub missing: Vec<Row>,
    pub extra: Vec<Row>,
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
}

/// A read whose rows are those of a commit point.
struct Read {
    index: usize,
    relation: usize,
    point: Point,
}

struct Checker<'a> {
    history: &'a History,
    checked: Checked,
}

/// Each call must name a relation and a writer that the history has.
pub fn check(history: &History) -> Checked {
    let (mut checker, mut reads) = (Checker { history, checked: Checked::default() }, Vec::new());
    for (index, operation) in history.operations.iter().enumerate() {
        match (operation.call, &operation.ending) {
            (Call::Read(relation), Ending::Done(rows)) => reads.extend(checker.read(index, relation, rows, &reads)),
            _ => checker.ending(index, operation),
        }
    }
    checker.check_order(&reads);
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

    fn read(&mut self, index: usize, relation: usize, rows: &[Row], earlier: &[Read]) -> Option<Read> {
        let (relations, mut proof) = (&self.history.relations, vec![index]);
        let (name, shape) = (&relations[relation].name, relations[relation].shape);
        let point = if shape == Shape::Groups {
            // Only once the load has stopped does its table tell what it should hold.
            let is_table = |it: &&Read| {
                (relations[it.relation].shape, relations[it.relation].upkeep)
                    == (Shape::Rows(Side::Left), Upkeep::Table)
            };
            let table = earlier.iter().rfind(is_table).filter(|it| self.history.operations[it.index].is_final)?;
            proof.insert(0, table.index);
            table.point.clone()
        } else {
            point_of(shape, rows, self.history.writers.len())
        };
        let (rule, coverage) = (self.rule_of(relation, Rule::RefreshEqualsRecompute), &mut self.checked.coverage);
        coverage.checks += 1;
        coverage.nonempty_checks += u64::from(!rows.is_empty());
        coverage.view_checks += u64::from(!rows.is_empty() && rule != Rule::TableMatchesModel);
        let (mut missing, mut extra) = (Vec::new(), Vec::new());
        for pair in rows_at(shape, &point).into_iter().merge_join_by(rows.iter().sorted(), |a, b| a.cmp(b)) {
            match pair {
                EitherOrBoth::Left(row) => missing.push(row),
                EitherOrBoth::Right(row) => extra.push(row.clone()),
                EitherOrBoth::Both(..) => {}
            }
        }
        if missing.is_empty() && extra.is_empty() {
            self.held(rule);
            return Some(Read { index, relation, point });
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

    fn ending(&mut self, index: usize, operation: &Operation) {
        let coverage = &mut self.checked.coverage;
        coverage.writes += u64::from(matches!(operation.call, Call::Commit { .. }));
        let mut reach = |point| *coverage.points.entry(point).or_default() += 1;
        let (rule, kind, signature, summary) = match (operation.call, &operation.ending) {
            (Call::Commit { .. }, Ending::Done(_)) => return coverage.commits += 1,
            (Call::Create(_), Ending::Done(_)) => return coverage.views += 1,
            (Call::Purge(_), Ending::Done(_)) => return self.held(Rule::PurgeKeepsNeeded),
            (Call::Commit { .. }, Ending::Unknown) => return reach(CoveragePoint::CrashInsideCommit),
            (Call::Refresh(_), Ending::Unknown) => return reach(CoveragePoint::CrashInsideRefresh),
            (Call::Purge(_), Ending::Unknown) => return reach(CoveragePoint::CrashInsidePurge),
            (_, Ending::Done(_)) => return self.held(Rule::EngineResponds),
            (_, Ending::Unknown) => return,
            (_, Ending::Crashed(output)) => (Rule::EngineResponds, Kind::Crash, "crashes the engine", output.clone()),
            (_, Ending::Hung) => {
                (Rule::EngineResponds, Kind::Hang, "hangs", "there was no answer, with nothing else running".into())
            }
            (call, Ending::Failed { kind, message }) => match (call, kind.parse().unwrap_or(ErrorKind::Other)) {
                (_, ErrorKind::Internal) => {
                    (Rule::EngineResponds, Kind::Error, "fails with an internal error", message.clone())
                }
                (Call::Refresh(_), ErrorKind::NeedsLog) => {
                    (Rule::PurgeKeepsNeeded, Kind::Error, "lacks log records", message.clone())
                }
                _ if operation.is_final => {
                    (Rule::RefreshAdmitsOrRefuses, Kind::Error, "fails with nothing else running", message.clone())
                }
                (_, ErrorKind::Conflict) => return reach(CoveragePoint::LockConflict),
                (Call::Create(_), _) => {
                    return *coverage.refusals.entry((Refused::View, message.clone())).or_default() += 1;
                }
                _ => return *self.checked.errors.entry(message.replace(char::is_numeric, "")).or_default() += 1,
            },
        };
        self.report(Anomaly::new(rule, kind, signature, summary, [index]));
    }
}
