//! Scripts: sqllogictest and plain SQL files in, repros out, and the conformance suites.
//!
//! A [`Script`] is a list of steps, each with what is expected of it. The oracle compares, and `mvcheck-sim` runs it.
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

mod error;
mod port;
mod read;
mod repro;
mod results;
mod script;
mod suites;
mod text;
mod variables;
mod write;

pub use error::{Cause, FILE_BYTES_MAX, Location, STATEMENT_BYTES_MAX, ScriptError};
pub use port::Port;
pub use read::dump::with_own_scratch_schema;
pub use read::folders::{migrations_at, scripts_at};
pub use read::load::Options;
pub use repro::write_repro;
pub use script::{Entry, Retry, Script};
pub use suites::{Suite, suites};
pub use text::{read_long_text, read_text};
pub use write::{listed_rows, override_results};
