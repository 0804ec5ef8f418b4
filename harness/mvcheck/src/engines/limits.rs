//! The limit on the size of a result.

use mvcheck_sql::limits::ROWS_MAX;
use mvcheck_sql::{EngineError, Outcome};

/// A result that is too long to judge makes its scenario inconclusive. It is not an engine defect.
pub fn within_limits(outcome: Outcome) -> Result<Outcome, EngineError> {
    match outcome {
        Outcome::Done(reply) if reply.rows.len() > ROWS_MAX => {
            Err(EngineError::Unsupported(format!("results past mvcheck's limit of {ROWS_MAX} rows")))
        }
        outcome => Ok(outcome),
    }
}
