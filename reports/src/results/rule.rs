//! How a rule fared in a run.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RuleResult {
    pub id: String,
    pub checks: u64,
    pub status: Status,
    pub section: u8,
    pub section_title: String,
    pub text: String,
    /// A law binds every engine with the feature. Any other rule is one vendor's.
    pub law: bool,
}

/// Where shards disagree, the later variant wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    #[default]
    Unreached,
    Unsupported,
    Pass,
    Deviates,
    Fail,
}
