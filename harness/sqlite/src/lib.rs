//! The embedded engine: materialized views, their logs and their background jobs, on in-memory SQLite.
//!
//! It is a second implementation, which shares no evaluation with the oracle. SQLite runs every query, logs
//! are tables, and a FAST refresh is SQL over those tables. A [`Mutant`] plants one fault in it.
//!
//! ```
//! use mvcheck_sql::{Connection, Dialect, Engine, Outcome, Value, parse};
//! use mvcheck_sqlite::SqliteEngine;
//!
//! let mut engine = SqliteEngine::new(None)?;
//! let mut run = |text| engine.execute(Connection(0), &parse(text, Dialect::OceanBase).unwrap());
//! run("CREATE TABLE sales (id INT PRIMARY KEY, amount INT)")?;
//! run("CREATE MATERIALIZED VIEW LOG ON sales WITH (amount)")?;
//! run("CREATE MATERIALIZED VIEW top REFRESH FAST AS SELECT MAX(amount) AS amount FROM sales")?;
//! run("INSERT INTO sales VALUES (1, 30), (2, 40)")?;
//! run("CALL DBMS_MVIEW.REFRESH('top', 'f')")?;
//!
//! let Outcome::Done(reply) = run("SELECT * FROM top")? else { panic!() };
//! assert_eq!(reply.rows, [[Value::Int(40)]]);
//! # Ok::<(), mvcheck_sql::EngineError>(())
//! ```
//!
//! The layers, from the top down. A module imports only from the rows below its own, and from those to its right.
//!
//! | Modules | Job |
//! |---|---|
//! | `engine`, `database` | The server: connections, waiting statements and jobs. It owns all the state |
//! | `statement` | One module for each kind of statement |
//! | `session`, `recovery` | A connection's transaction, and crash recovery |
//! | `executor` | Runs queries and commits write sets |
//! | `maintenance` | Works out how a view must change |
//! | `translate` | From resolved queries to SQLite's SQL |
//! | `admin` | Purge, GC, users, the recycle bin and the map of dependencies |
//! | `rows`, `catalog` | Tables and views, and storing a change in them |
//! | `logs`, `table` | Materialized view logs and binlogs; partitions, key models and external tables |
//! | `transaction`, `store` | Write sets, and SQLite itself with the heaps and the system tables |
//! | `functions`, `cell` | Typed rows on untyped SQLite |
//! | `failpoint`, `mutant`, `limits`, `error` | Failpoints, planted faults and errors |

mod admin;
mod catalog;
mod cell;
mod database;
mod engine;
mod error;
mod executor;
mod failpoint;
mod functions;
mod limits;
mod logs;
mod maintenance;
mod mutant;
mod recovery;
mod rows;
mod session;
mod statement;
mod store;
mod table;
mod transaction;
mod translate;

pub use engine::SqliteEngine;
pub use mutant::Mutant;
pub use store::Recording;

type Result<T, E = mvcheck_sql::SqlError> = std::result::Result<T, E>;
