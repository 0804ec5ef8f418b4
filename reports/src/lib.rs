//! What people read: the results of a run, merged, judged and written out.
//!
//! A [`Run`] is what one engine did. A [`Report`] holds a run for each engine, and gives the [`Verdict`].
//!
//! ```
//! use mvcheck_reports::{Engine, Report, Run, Verdict};
//!
//! let mut shard = Run::new(Engine::new("sqlite", "3.50"));
//! assert_eq!(Report::from(shard.clone()).verdict(), Verdict::Inconclusive);
//!
//! shard.totals.checks = 20;
//! let mut report = Report::from(shard.clone());
//! report.add(shard);
//! assert_eq!((report.totals().checks, report.verdict().exit_code()), (40, 0));
//! ```

// The other forms share helpers with those that the feature adds.
#![cfg_attr(not(feature = "folder"), allow(dead_code))]

mod combine;
mod digest;
mod engine;
mod figures;
mod files;
mod finding;
#[cfg(feature = "folder")]
mod folder;
mod grouping;
#[cfg(feature = "folder")]
mod html;
mod json;
#[cfg(feature = "folder")]
mod junit;
mod known;
mod markdown;
mod merge;
mod report;
mod rule;
mod run;
mod seconds;
mod shape;
mod shard;
mod step;
mod terminal;
mod text;
mod verdict;
mod view;
mod wording;

pub use digest::Digest;
pub use engine::EngineId;
pub use files::{ReportError, write_atomically};
pub use finding::{Finding, FindingKind, Folded, Grouping, is_history};
pub use grouping::fold;
pub use known::{Known, KnownError, KnownFinding, KnownUpdate, Pattern, update};
pub use report::Report;
pub use rule::{RuleResult, Status};
pub use run::{
    BacklogSample, ClaimTally, Inconclusive, MutantResult, Refusal, RefusedKind, Replay, Reruns, Rewrites, Run, Series,
    Timing, Totals,
};
pub use shape::Shape;
pub use shard::ShardRecord;
pub use step::{Actor, ListedStep, TimelineEvent};
pub use terminal::Style;
pub use text::{counted, printable};
pub use verdict::Verdict;
pub use view::{ViewResult, ViewState};
