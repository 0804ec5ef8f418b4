//! What follows from an operation that gives no rows: a success, an error, a crash or a hang.

use itertools::Itertools;
use mvcheck_sql::ErrorKind;
use mvcheck_sql::history::{Call, Ending, Operation, Side};

use super::{Anomaly, Checker};
use crate::coverage::{CoveragePoint, Refused};
use crate::rule::Rule;
use crate::violation::Kind;

/// Calls that do the same work on the same relation.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum CallGroup {
    Write(Side),
    Read(usize),
    Refresh(usize),
}

impl CallGroup {
    pub fn of(call: Call) -> Option<Self> {
        match call {
            Call::Commit { writer, .. } => Some(Self::Write(Side::of(writer))),
            Call::Read(relation) => Some(Self::Read(relation)),
            Call::Refresh(relation) => Some(Self::Refresh(relation)),
            _ => None,
        }
    }
}

impl Checker<'_> {
    pub(super) fn follow_recovery(&mut self, operation: &Operation) {
        if operation.call == Call::Kill {
            self.killed = Some(operation.returned);
        } else if let Some(activity) = CallGroup::of(operation.call).filter(|_| operation.is_done()) {
            self.succeeded.insert(activity, operation.invoked);
        }
    }

    /// A server that was killed may give any error until the same work has succeeded again.
    fn is_recovering(&self, call: Call) -> bool {
        let succeeded = CallGroup::of(call).and_then(|activity| self.succeeded.get(&activity).copied());
        succeeded < self.killed
    }

    pub(super) fn ending(&mut self, index: usize, operation: &Operation) {
        let coverage = &mut self.checked.coverage;
        coverage.writes += u64::from(matches!(operation.call, Call::Commit { .. }));
        match (operation.call, &operation.ending) {
            (Call::Commit { .. }, Ending::Done(_)) => coverage.commits += 1,
            (Call::Create(_), Ending::Done(_)) => coverage.views += 1,
            (Call::Purge(_), Ending::Done(_)) => self.held(Rule::PurgeKeepsNeeded),
            (_, Ending::Done(_)) => self.held(Rule::EngineResponds),
            (_, Ending::Unknown) if is_ended_by_kill(&self.history.operations[index..]) => {
                self.killed_inside(operation.call)
            }
            (_, Ending::Unknown) => self.leave_unjudged("its outcome is unknown"),
            (_, Ending::Crashed(output)) => {
                let summary = output.clone();
                self.report(Anomaly::new(Rule::EngineResponds, Kind::Crash, "crashes the engine", summary, [index]));
            }
            (_, Ending::Hung) => {
                let summary = "there was no answer, with nothing else running".into();
                self.report(Anomaly::new(Rule::EngineResponds, Kind::Hang, "hangs", summary, [index]));
            }
            (call, Ending::Failed { kind, message }) => {
                let kind = kind.parse().unwrap_or(ErrorKind::Other);
                match self.law_broken_by(operation, kind) {
                    Some((rule, signature)) => {
                        self.report(Anomaly::new(rule, Kind::Error, &signature, message.clone(), [index]))
                    }
                    None => self.count_failure(call, kind, message),
                }
            }
        }
    }

    /// The rule that a failure breaks, if it breaks one, and its signature.
    fn law_broken_by(&self, operation: &Operation, kind: ErrorKind) -> Option<(Rule, String)> {
        use ErrorKind as E;
        // The same statement succeeds alone, and each writer has rows of its own.
        let is_race =
            operation.is_under_load() && matches!(kind, E::Constraint | E::Data | E::NoSuchObject | E::AlreadyExists);
        let plain = format!("fails with an error of the kind {kind}");
        Some(match (operation.call, kind) {
            // A history in format 1 may have one.
            (_, E::DiskFull) => return None,
            (_, E::Internal) => (Rule::EngineResponds, "fails with an internal error".into()),
            (Call::Refresh(_), E::NeedsLog) => (Rule::PurgeKeepsNeeded, "lacks log records".into()),
            _ if operation.is_final => (Rule::RefreshAdmitsOrRefuses, "fails with nothing else running".into()),
            (call, _) if kind == E::Conflict || self.is_recovering(call) => return None,
            (Call::Read(relation), _) => (self.rule_of(relation, Rule::RefreshSnapshot), plain),
            (Call::Refresh(_), _) if is_race => (Rule::RefreshAdmitsOrRefuses, plain),
            (Call::Commit { .. } | Call::Rollback, _) if is_race => (Rule::TableMatchesModel, plain),
            _ => return None,
        })
    }

    fn count_failure(&mut self, call: Call, kind: ErrorKind, message: &str) {
        let message = without_numbers(message);
        match (call, kind) {
            (_, ErrorKind::Conflict) => self.reach(CoveragePoint::LockConflict),
            (Call::Create(_), _) => *self.checked.coverage.refusals.entry((Refused::View, message)).or_default() += 1,
            _ => self.leave_unjudged(&message),
        }
    }

    fn killed_inside(&mut self, call: Call) {
        match call {
            Call::Commit { .. } => self.reach(CoveragePoint::CrashInsideCommit),
            Call::Refresh(_) => self.reach(CoveragePoint::CrashInsideRefresh),
            Call::Purge(_) => self.reach(CoveragePoint::CrashInsidePurge),
            _ => {}
        }
    }

    fn reach(&mut self, point: CoveragePoint) {
        *self.checked.coverage.points.entry(point).or_default() += 1;
    }

    fn leave_unjudged(&mut self, reason: &str) {
        *self.checked.errors.entry(reason.into()).or_default() += 1;
    }
}

/// The operations that a kill abandons come just before it, one for each connection.
fn is_ended_by_kill(operations: &[Operation]) -> bool {
    let mut next = operations.iter().take(u8::MAX.into());
    next.find(|it| it.ending != Ending::Unknown).is_some_and(|it| it.call == Call::Kill)
}

/// Keeps the code, and leaves out any other word that has a digit, so that errors with one cause count together.
fn without_numbers(error: &str) -> String {
    let words = error.lines().next().unwrap_or_default().split_whitespace();
    let shown = words.enumerate().map(|(place, word)| {
        let is_code = place == 0 && word.ends_with(':');
        if !is_code && word.contains(char::is_numeric) { "…" } else { word }
    });
    shown.dedup().join(" ")
}
