//! How a statement or a control step ended.

use crate::ast::Maintenance;
use crate::error::SqlError;
use crate::name::Name;
use crate::value::{Row, Seconds};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    Done(Reply),
    /// It failed for certain and had no effect.
    Failed(SqlError),
    /// It may or may not have taken effect.
    Unknown(Uncertainty),
    Waiting,
}

impl Outcome {
    /// The reply, or in words why there is none.
    #[doc(hidden)]
    pub fn reply(self) -> Result<Reply, String> {
        match self {
            Self::Done(reply) => Ok(reply),
            Self::Failed(error) => Err(error.to_string()),
            Self::Unknown(Uncertainty::Crashed(output)) => Err(output),
            Self::Unknown(_) | Self::Waiting => Err("the engine did not answer".into()),
        }
    }

    /// Success without rows.
    pub fn done() -> Self {
        Self::Done(Reply::default())
    }
}

impl From<Result<Reply, SqlError>> for Outcome {
    fn from(result: Result<Reply, SqlError>) -> Self {
        result.map_or_else(Self::Failed, Self::Done)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Uncertainty {
    /// The scenario asked for the reply to be lost. The connection is closed.
    LostReply,
    /// The engine crashed, and no step asked it to. The text is its crash output.
    Crashed(String),
    /// There was no answer by the deadline.
    Hung { after: Seconds },
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Reply {
    pub rows: Vec<Row>,
    /// For a refresh: `Fast` or `Complete`, whichever really ran, if the engine can tell.
    pub refreshed_by: Option<Maintenance>,
    /// For a query: the views that rewrite put in place of its tables, and those that it names if their stored rows
    /// were read.
    pub views_used: Vec<Name>,
}

impl Reply {
    pub fn rows(rows: Vec<Row>) -> Self {
        Self { rows, ..Self::default() }
    }
}
