//! Takes each step on a baseline too, under a judge of its own, and says what the build does better or worse.

use mvcheck_model::{Difference, Judge, Kind, Objection, Violation};
use mvcheck_sql::ast::Statement;
use mvcheck_sql::{Outcome, Step, Value};

use super::failure::Standing;
use super::signature::{Symptom, label};
use crate::drive::DriverState;

/// The baseline's side of a scenario, between two steps.
pub(super) struct BaselineRun {
    pub driver: DriverState,
    pub judge: Judge,
}

/// What a step came to on the baseline.
#[derive(Clone, Debug)]
pub(crate) enum OnBaseline {
    /// The run has none.
    Absent,
    /// It has crashed, or lacks what an earlier step needed.
    Unknown,
    Took {
        outcome: Outcome,
        violation: Option<Box<Violation>>,
        is_judged: bool,
    },
}

/// Something that the comparison shows, and that fails no run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Contrast {
    Old,
    Fixed,
    /// Only the baseline accepts the view, or rewrites the query.
    Lost,
}

impl OnBaseline {
    pub fn took(outcome: Outcome, objection: Option<Objection>, is_judged: bool) -> Self {
        match objection {
            Some(Objection::Violation(violation)) => Self::Took { outcome, violation: Some(violation), is_judged },
            objection => Self::Took { outcome, violation: None, is_judged: is_judged && objection.is_none() },
        }
    }

    /// Whether it can take further steps.
    pub fn goes_on(&self) -> bool {
        let Self::Took { violation, .. } = self else { return false };
        !violation.as_ref().is_some_and(|it| matches!(it.kind, Kind::Crash | Kind::Hang))
    }

    pub fn standing(&self, own: &Violation, own_outcome: &Outcome) -> Standing {
        match self {
            Self::Absent | Self::Took { violation: None, is_judged: true, .. } => Standing::New,
            Self::Took { violation: None, outcome, .. } if outcome == own_outcome => Standing::Old,
            Self::Took { violation: Some(theirs), .. } if is_wrong_alike(own, theirs) || is_less_wrong(own, theirs) => {
                Standing::Old
            }
            Self::Took { .. } | Self::Unknown => Standing::Differs,
        }
    }

    /// What is worth telling of a step that the build has got right, or refused.
    pub fn contrast(&self, step: &Step, own: &Outcome) -> Option<(Contrast, String)> {
        let Self::Took { outcome, violation, .. } = self else { return None };
        match (violation, own, outcome) {
            (Some(theirs), Outcome::Done(_), _) => Some((Contrast::Fixed, label(theirs))),
            (None, Outcome::Failed(error), Outcome::Done(_))
                if matches!(step.statement(), Some(Statement::CreateView(_))) =>
            {
                Some((Contrast::Lost, format!("a view is now refused: {}", Symptom::of_error(error))))
            }
            (None, Outcome::Done(own), Outcome::Done(theirs))
                if own.views_used.is_empty() && !theirs.views_used.is_empty() =>
            {
                Some((Contrast::Lost, "a query is no longer answered from a view".into()))
            }
            _ => None,
        }
    }
}

/// The rule may differ, since it depends on what each judge has seen before.
pub(super) fn is_wrong_alike(own: &Violation, theirs: &Violation) -> bool {
    Symptom::of(own) == Symptom::of(theirs) && own.difference == theirs.difference
}

/// The build has mended one of two defects that show in one result.
fn is_less_wrong(own: &Violation, theirs: &Violation) -> bool {
    let is_within = |some: &[Vec<Value>], all: &[Vec<Value>]| {
        let count = |rows: &[Vec<Value>], row| rows.iter().filter(|it| *it == row).count();
        some.iter().all(|row| count(some, row) <= count(all, row))
    };
    own.rule == theirs.rule
        && own.difference != Difference::default()
        && is_within(&own.difference.missing, &theirs.difference.missing)
        && is_within(&own.difference.extra, &theirs.difference.extra)
}
