//! The profiles in `profiles/`, which are built into the binary.

use std::sync::OnceLock;

use super::FullProfile;
use crate::ast::Maintenance;
use crate::dialect::Dialect;
use crate::meaning::{Fault, Meaning};

macro_rules! files {
    ($($name:literal)*) => {
        [$(($name, include_str!(concat!("../../profiles/", $name, ".toml")))),*]
    };
}

const FILES: [(&str, &str); 13] = files!(
    "clickhouse" "doris" "hetu" "oceanbase" "pg_ivm" "postgres" "sqlite" "starrocks" "timescaledb" "turso"
    "embedded-doris" "embedded-kinds" "embedded-starrocks"
);

/// What an engine that takes any dialect runs beside its own: each profile, and its share of 50 scenarios.
pub const MIXTURE: [(&str, usize); 5] =
    [("embedded-doris", 4), ("embedded-starrocks", 3), ("turso", 2), ("hetu", 3), ("embedded-kinds", 4)];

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

/// Points of meaning in the dialect's own profile.
impl Dialect {
    /// Whether a new view holds no rows until its first refresh.
    pub fn views_start_empty(self) -> bool {
        Meaning::from(self).starts_empty(Maintenance::Complete)
    }

    /// Whether `7 / 2` is 3.
    pub fn division_truncates(self) -> bool {
        Meaning::from(self).division_truncates
    }

    /// Whether a query's `x / 0` is NULL. Otherwise it is an error.
    pub fn division_by_zero_is_null(self) -> bool {
        Meaning::from(self).division_by_zero == Fault::Null
    }

    /// Whether NULL comes first in this direction of an ORDER BY that does not say.
    pub fn nulls_first(self, descending: bool) -> bool {
        Meaning::from(self).nulls_first(descending)
    }

    /// Whether DDL, refresh, purge and BEGIN first commit the connection's open transaction, even if they then fail.
    pub fn commits_implicitly(self) -> bool {
        Meaning::from(self).commits_implicitly
    }

    /// Whether an error leaves the transaction accepting only ROLLBACK and ROLLBACK TO.
    pub fn error_aborts_transaction(self) -> bool {
        Meaning::from(self).error_aborts_transaction
    }
}
