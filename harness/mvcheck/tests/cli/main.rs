//! The `mvcheck` command, run as its users run it.

mod baseline;
mod broken_adapters;
mod browser;
mod campaigns;
mod clickhouse_server;
mod cross_checks;
mod defects;
mod discovery;
mod failures;
mod fitting;
mod histories;
mod kept;
mod known;
mod limits;
mod machine;
mod meaning;
mod mutants;
mod oddities;
mod overriding;
mod own_sql;
mod page;
mod profiles;
mod reach;
mod replay;
mod sandbox;
mod schemas;
mod simulation;
#[path = "../support/mod.rs"]
mod support;
mod threads;
mod usage;
mod verdict;
mod wrong_profiles;
