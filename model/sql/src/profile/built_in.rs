//! The profiles in `profiles/`, which are built into the binary.

use std::sync::OnceLock;

use super::FullProfile;
use crate::dialect::Dialect;
use crate::meaning::Meaning;

macro_rules! files {
    ($($name:literal)*) => {
        [$(($name, include_str!(concat!("../../profiles/", $name, ".toml")))),*]
    };
}

const FILES: [(&str, &str); 18] = files!(
    "calcite" "clickhouse" "doris" "hetu" "oceanbase" "pg_ivm" "postgres" "presto" "presto-family" "sqlite" "starrocks"
    "timescaledb" "trino" "turso"
    "embedded-doris" "embedded-hetu" "embedded-kinds" "embedded-starrocks"
);

/// What an engine that takes any dialect runs: each profile after its share of the scenarios. `None` is its own.
pub const MIXTURE: [(usize, Option<&str>); 6] = [
    (65, None),
    (8, Some("embedded-doris")),
    (6, Some("embedded-starrocks")),
    (4, Some("turso")),
    (9, Some("embedded-hetu")),
    (8, Some("embedded-kinds")),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    FILES.into_iter().map(|(name, _)| name)
}

pub fn text(name: &str) -> Option<&'static str> {
    FILES.into_iter().find_map(|(other, text)| (other == name).then_some(text))
}

pub fn get(name: &str) -> Option<&'static FullProfile> {
    static LOADED: [OnceLock<FullProfile>; FILES.len()] = [const { OnceLock::new() }; _];
    let index = FILES.iter().position(|(other, _)| *other == name)?;
    let load =
        || FullProfile::parse(name, FILES[index].1).unwrap_or_else(|error| panic!("a built-in profile: {error}"));
    Some(LOADED[index].get_or_init(load))
}

/// The profile of the engine that the dialect is named after.
pub fn of(dialect: Dialect) -> &'static FullProfile {
    get(dialect.into()).expect("each dialect has a profile")
}

/// The same for an engine that takes any dialect, and so lacks nothing that the dialect can say.
pub(super) fn embedded(dialect: Dialect) -> &'static FullProfile {
    get(&format!("embedded-{dialect}")).unwrap_or_else(|| of(dialect))
}

impl From<Dialect> for Meaning {
    fn from(dialect: Dialect) -> Self {
        of(dialect).meaning
    }
}
