//! What the engine adds to SQLite: collations, typed scalar functions and exact aggregates.
//!
//! A scalar function is called as `name(value, type, value, type, …, result type)`, with each type a
//! [tag](crate::cell::tag). It gives NULL if any value is NULL.

mod aggregate;
mod calendar;
mod number;
mod text;

pub use calendar::truncated;

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use mvcheck_sql::{Collation, ErrorKind, SqlError, Type};
use rusqlite::Connection;
use rusqlite::functions::{Context, FunctionFlags};

use crate::Result;
use crate::cell::{self, Cell, collation, tag};

/// Begins the name of each scalar function, to keep it apart from SQLite's own.
pub const PREFIX: &str = "mv_";

/// These begin the message of an error on its way through SQLite, which carries nothing but text.
const DATA_ERROR: &str = "data error: ";
const LIMIT: &str = "limit: ";

const PURE: FunctionFlags = FunctionFlags::SQLITE_UTF8.union(FunctionFlags::SQLITE_DETERMINISTIC);

type Scalar = fn(&ScalarCall) -> Result<Cell>;

/// The arguments of a scalar function, none of them NULL.
struct ScalarCall {
    arguments: Vec<(Cell, Type)>,
    result: Type,
}

impl ScalarCall {
    fn argument(&self, index: usize) -> Result<&(Cell, Type)> {
        self.arguments.get(index).ok_or_else(|| SqlError::new(ErrorKind::Invalid, "too few arguments"))
    }

    fn get(&self, index: usize, ty: Type) -> Result<Cell> {
        let (cell, from) = self.argument(index)?;
        cell::convert(cell.clone(), *from, ty)
    }

    fn integer(&self, index: usize) -> Result<i64> {
        cell::integer(&self.get(index, Type::BIGINT)?)
    }

    fn text(&self, index: usize) -> Result<String> {
        match self.get(index, Type::text(Collation::Binary))? {
            Cell::Text(text) => Ok(text),
            _ => ErrorKind::Data.fail("the argument is not a text"),
        }
    }

    /// Brings a computed cell to the result's type.
    fn give(&self, cell: impl Into<Cell>, ty: Type) -> Result<Cell> {
        cell::convert(cell.into(), ty, self.result)
    }
}

pub fn register(connection: &Connection, now: Arc<AtomicI64>) -> rusqlite::Result<()> {
    for padded in [Collation::CaseInsensitive, Collation::PaddedBinary] {
        connection.create_collation(collation::name(padded), move |a, b| collation::compare(a, b, padded))?;
    }
    let convert: (&str, Scalar) = ("convert", |call| call.get(0, call.result));
    for &(name, function) in [number::FUNCTIONS, text::FUNCTIONS, calendar::FUNCTIONS, &[convert]].concat().iter() {
        let name = format!("{PREFIX}{name}");
        connection.create_scalar_function(name.as_str(), -1, PURE, move |context| invoke(function, context))?;
    }
    connection.create_scalar_function(format!("{PREFIX}now").as_str(), -1, FunctionFlags::SQLITE_UTF8, move |_| {
        Ok(now.load(Ordering::Relaxed).saturating_mul(cell::MICROSECONDS_A_SECOND))
    })?;
    aggregate::register(connection)
}

fn invoke(function: Scalar, context: &Context) -> rusqlite::Result<Cell> {
    let ty = |index| context.get(index).map(tag::to_type);
    let mut arguments = Vec::with_capacity(context.len() / 2);
    for index in 0..context.len() / 2 {
        match context.get(2 * index)? {
            Cell::Null => return Ok(Cell::Null),
            cell => arguments.push((cell, ty(2 * index + 1)?)),
        }
    }
    function(&ScalarCall { arguments, result: ty(context.len().saturating_sub(1))? }).map_err(raise)
}

fn raise(error: SqlError) -> rusqlite::Error {
    let prefix = if error.is_limit() { LIMIT } else { DATA_ERROR };
    rusqlite::Error::UserFunctionError(format!("{prefix}{}", error.message).into())
}

/// The error that one of these functions raised, if that is what SQLite's message carries.
pub fn raised(message: &str) -> Option<SqlError> {
    let data_error = message.strip_prefix(DATA_ERROR).map(|message| SqlError::new(ErrorKind::Data, message));
    data_error.or_else(|| message.strip_prefix(LIMIT).map(SqlError::limit))
}
