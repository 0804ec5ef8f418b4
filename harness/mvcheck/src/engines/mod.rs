//! The systems that mvcheck can test, and how to reach each.
//!
//! An [`EngineSpec`] is what `--engine` names. Each worker thread [opens](EngineSpec::open) its own engine from it,
//! and dropping that engine removes every process, file and database that it made.

// Each server client uses only a part of the shared code.
#![cfg_attr(
    not(all(feature = "clickhouse", feature = "mysql", feature = "postgres")),
    allow(dead_code, unused_imports)
)]

mod address;
#[cfg(feature = "clickhouse")]
mod clickhouse;
mod deadline;
mod decode;
mod disk;
mod exec;
mod install;
mod limits;
mod mask;
#[cfg(feature = "mysql")]
mod mysql;
#[cfg(feature = "mysql")]
mod oceanbase;
#[cfg(feature = "mysql")]
mod olap;
mod options;
#[cfg(feature = "postgres")]
mod postgres;
mod process;
mod release;
mod remote;
mod spec;
mod spec_error;
mod worker;

pub use address::Address;
pub use exec::{read_answer, read_greeting};
pub use install::{CACHE_VARIABLE, InstallError, install, installable};
pub use mask::mask_passwords;
pub use options::EngineOptions;
pub use release::Release;
pub use remote::guard::clickhouse as clickhouse_guard;
pub use spec::EngineSpec;
pub use spec_error::SpecError;
