//! Why the judge rejects a step: a broken rule, or a state that the model cannot follow.

use mvcheck_sql::{Row, SqlError, Step};

use crate::eval::Difference;
use crate::rule::Rule;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    WrongResult,
    DataLoss,
    Crash,
    Hang,
    Error,
    /// The engine differs from its manual and breaks no law.
    Deviation,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub rule: Rule,
    pub kind: Kind,
    /// What went wrong, in a line.
    pub summary: String,
    pub difference: Difference,
    /// A right result, if the step is a read.
    pub expected: Option<Vec<Row>>,
    /// The engine's error, if that is what is wrong.
    pub error: Option<SqlError>,
    /// Reads that look for a deeper cause. If the judge objects to one of them, that is the better finding.
    pub diagnostic_reads: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Objection {
    /// The judge goes on from the state that the engine should have been in.
    Violation(Box<Violation>),
    /// The model can no longer tell what state the engine is in, and why. Nothing after this step can be judged.
    Inconclusive(String),
}

impl Violation {
    /// `kind` is what breaking a law in this way would be called.
    pub fn new(rule: Rule, kind: Kind, summary: impl Into<String>) -> Self {
        let kind = if rule.is_law() || matches!(kind, Kind::Crash | Kind::Hang) { kind } else { Kind::Deviation };
        Self {
            rule,
            kind,
            summary: summary.into(),
            difference: Default::default(),
            expected: Default::default(),
            error: Default::default(),
            diagnostic_reads: Default::default(),
        }
    }

    pub(crate) fn failed(rule: Rule, what: &str, error: &SqlError) -> Self {
        Self { error: Some(error.clone()), ..Self::new(rule, Kind::Error, format!("{what} failed: {error}")) }
    }

    pub(crate) fn wrong_rows(
        rule: Rule,
        summary: impl Into<String>,
        difference: Difference,
        expected: Vec<Row>,
    ) -> Self {
        let only_order = difference == Difference::default();
        let summary = summary.into() + if only_order { ": the rows are in the wrong order" } else { "" };
        Self { difference, expected: Some(expected), ..Self::new(rule, Kind::WrongResult, summary) }
    }

    pub(crate) fn with_diagnostic_reads(self, diagnostic_reads: Vec<Step>) -> Self {
        Self { diagnostic_reads, ..self }
    }
}

impl From<Violation> for Objection {
    fn from(violation: Violation) -> Self {
        Self::Violation(violation.into())
    }
}
