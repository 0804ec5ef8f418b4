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
//! From the top down:
//!
//! | Modules | Job |
//! |---|---|
//! | `engine`, `session`, `activity` | Connections, statements that wait, jobs and faults: what a crash loses |
//! | `read`, `write`, `ddl`, `rewrite`, `users`, `describe` | Statements |
//! | `view`, `log`, `purge`, `gc` | Refresh, and a log's life |
//! | `binlog`, `olap`, `dependencies` | Doris's row binlog and key models, and StarRocks's dependency map |
//! | `database`, `catalog`, `transaction`, `ledger`, `store` | Durable state, and write sets over it |
//! | `connection`, `recording` | SQLite itself |
//! | `translate`, `formula`, `functions`, `cell`, `partition` | Typed SQL on untyped SQLite |

mod activity;
mod binlog;
mod catalog;
mod cell;
mod connection;
mod database;
mod ddl;
mod dependencies;
mod describe;
mod engine;
mod formula;
mod functions;
mod gc;
mod ledger;
mod limits;
mod log;
mod mutant;
mod olap;
mod partition;
mod purge;
mod read;
mod recording;
mod rewrite;
mod session;
mod store;
mod transaction;
mod translate;
mod users;
mod view;
mod write;

pub use engine::SqliteEngine;
pub use mutant::Mutant;
pub use recording::Recording;

type Result<T, E = mvcheck_sql::SqlError> = std::result::Result<T, E>;
