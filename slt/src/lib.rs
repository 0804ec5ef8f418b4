//! Scripts: sqllogictest and plain SQL files in, repros out, and the conformance suites.
//!
//! A [`Script`] is a list of steps, each with what is [`Expected`] of it.
//! `docs/formats.md` describes the files.
//!
//! ```
//! use mvcheck_slt::{Options, Script};
//! use mvcheck_sql::{Outcome, Reply};
//!
//! let text = "query IT\nSELECT 1, 'a b'\n----\n1 'a b'\n";
//! let script = Script::parse("example.slt", text, Options::for_engine("sqlite"))?;
//! let answer = Outcome::Done(Reply::rows(vec![vec![1.into(), "a b".into()]]));
//! assert!(script.entries[0].expected.check(&answer).is_ok());
//! # Ok::<(), mvcheck_slt::ScriptError>(())
//! ```

mod builder;
mod cell;
mod error;
mod expected;
mod plain;
mod port;
mod quote;
mod records;
mod results;
mod script;
mod suites;
mod text;
mod tidy;
mod write;

pub use error::{Cause, Location, ScriptError};
pub use expected::{Expected, Mismatch, Retry};
pub use script::{Entry, Options, Script};
pub use suites::{Suite, suites};
pub use text::{FILE_BYTES_MAX, STATEMENT_BYTES_MAX, read_text};
pub use write::{override_results, write_repro};
