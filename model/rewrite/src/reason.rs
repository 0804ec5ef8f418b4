//! Why a view does not answer a query.

use mvcheck_sql::ast::Expr;
use mvcheck_sql::{Dialect, Name, SqlError};

/// What stood in the way. The rewriter is sound, not complete: a cleverer one might have found a way round.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Reason {
    #[error("no part of the query reads the view's tables, joined as the view joins them")]
    OtherTables,
    #[error("the view's rows depend on the time of its refresh")]
    Volatile,
    #[error("a change log, an external table or the catalog is read")]
    SpecialSource,
    #[error("the view has two columns named {0}")]
    AmbiguousColumn(Name),
    #[error("the view keeps only rows where {}, and the query may need others", shown(.0))]
    MissingRows(Box<Expr>),
    #[error("the view keeps only groups where {}, and the query may need others", shown(.0))]
    MissingGroups(Box<Expr>),
    #[error("the query or the view has DISTINCT ON")]
    DistinctOn,
    #[error("the view's LIMIT may have cut rows that the query needs")]
    Limited,
    #[error("the view has merged rows that the query tells apart")]
    MergedRows,
    #[error("the view does not keep {}", shown(.0))]
    MissingColumn(Box<Expr>),
    #[error("{} cannot be computed from the view's groups", shown(.0))]
    NoRollUp(Box<Expr>),
    #[error("the view keeps one spelling of {0} for each group, and the query depends on the others")]
    LostSpelling(Name),
    #[error("reading the view would change the type of {0}")]
    ChangedType(Name),
    #[error("the query over the view would not be valid: {0}")]
    Invalid(SqlError),
}

fn shown(expr: &Expr) -> String {
    Dialect::default().print(expr)
}
