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

mod digest;
mod files;
mod finding;
mod fold;
mod html;
mod json;
mod junit;
mod known;
mod markdown;
mod merge;
mod report;
mod run;
mod shard;
mod terminal;
mod text;
mod verdict;
mod view;

pub use digest::Digest;
pub use files::{ReportError, write_atomically};
pub use finding::{Event, Finding, Kind};
pub use fold::{Folded, Grouping, fold};
pub use known::{Known, KnownError, KnownFinding};
pub use report::Report;
pub use run::{
    Engine, Inconclusive, Mutant, Refusal, Refused, Reruns, Rewrites, Rule, Run, Sample, Series, Status, Timing, Totals,
};
pub use shard::Shard;
pub use terminal::Style;
pub use text::{counted, printable};
pub use verdict::Verdict;
pub use view::{View, ViewState};
