//! What people read: the results of a run, merged, judged and written out.
//!
//! A [`Run`] is what one engine did. A [`Report`] holds a run for each engine, and gives the [`Verdict`].
//!
//! ```
//! use mvcheck_reports::{EngineId, Report, Run, Verdict};
//!
//! let mut shard = Run::new(EngineId::new("sqlite", "3.50"));
//! assert_eq!(Report::from(shard.clone()).verdict(), Verdict::Inconclusive);
//!
//! shard.totals.checks = 20;
//! let mut report = Report::from(shard.clone());
//! report.add(shard);
//! assert_eq!((report.totals().checks, report.verdict().exit_code()), (40, 0));
//! ```

// The other forms share helpers with those that the feature adds.
#![cfg_attr(not(feature = "folder"), allow(dead_code))]

mod known;
mod merging;
mod output;
mod report;
mod results;
mod text;
mod verdict;

pub use known::{Known, KnownError, KnownFinding, KnownUpdate, update};
pub use merging::findings::joined;
pub use output::files::{ReportError, write_atomically};
pub use output::terminal::Style;
pub use report::Report;
pub use results::baseline::Baseline;
pub use results::digest::Digest;
pub use results::engine::EngineId;
pub use results::finding::{Finding, FindingKind, Fingerprint, Folded, Grouping, is_history};
pub use results::rule::{RuleResult, Status};
pub use results::run::{
    BacklogSample, ClaimTally, Curve, Inconclusive, MutantResult, Refusal, RefusedKind, Replay, Reruns, Rewrites, Run,
    Timing, Totals,
};
pub use results::shard::ShardRecord;
pub use results::step::{Actor, ListedStep, TimelineEvent};
pub use results::view::{ViewResult, ViewState};
pub use text::{counted, cut, printable};
pub use verdict::Verdict;

/// The text of each repro in `findings/`.
pub static PUBLISHED_REPROS: &[&str] = include!(concat!(env!("OUT_DIR"), "/published.rs"));
