//! What one engine did, in one scenario or in a whole campaign.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::baseline::Baseline;
use super::digest::Digest;
use super::engine::EngineId;
use super::finding::{Finding, Fingerprint};
use super::rule::RuleResult;
use super::seconds;
use super::shard::ShardRecord;
use super::view::ViewResult;
use crate::text::{counted, grouped};

/// The lists may hold repeats in any order: [`Run::merge`] and [`Report::add`](crate::Report::add) combine them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Run {
    pub engine: EngineId,
    pub digest: Digest,
    pub totals: Totals,
    pub timing: Timing,
    pub rules: Vec<RuleResult>,
    pub findings: Vec<Finding>,
    /// What came of replaying each known finding, by name.
    pub known: BTreeMap<String, Replay>,
    /// Those of the known findings whose entries lack one, by name.
    pub fingerprints: BTreeMap<String, Fingerprint>,
    pub mutants: Vec<MutantResult>,
    /// Those of a user's scripts or schema.
    pub views: Vec<ViewResult>,
    pub refusals: Vec<Refusal>,
    /// By what the profile says that the engine can do.
    pub claims: BTreeMap<String, ClaimTally>,
    /// The parts of campaigns that it is made of.
    pub shards: Vec<ShardRecord>,
    /// It comes from `mvcheck merge`, and so stands for whole campaigns.
    pub is_merged: bool,
    /// How often each coverage point was reached. A count of 0 says that it never was.
    pub coverage: BTreeMap<String, u64>,
    /// In how many scenarios the engine carried out each construct, as in `view:outer-join`.
    pub constructs: BTreeMap<String, u64>,
    pub baseline: Baseline,
    pub rewrites: Rewrites,
    pub reruns: Reruns,
    pub inconclusive: Vec<Inconclusive>,
    pub notes: BTreeSet<String>,
    pub series: Option<Curve>,
}

impl Run {
    pub fn new(engine: EngineId) -> Self {
        Self { engine, ..Self::default() }
    }

    /// As they are to be shown.
    pub(crate) fn concluded_views(&self) -> Vec<ViewResult> {
        self.views.iter().map(ViewResult::concluded).collect()
    }

    pub fn rule(&self, id: &str) -> Option<&RuleResult> {
        self.rules.iter().find(|rule| rule.id == id)
    }

    /// A rule in words, or nothing if the run does not list it.
    pub(crate) fn rule_text(&self, id: &str) -> &str {
        self.rule(id).map_or("", |rule| &rule.text)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    pub scenarios: u64,
    /// The scenarios that were generated, and how many of those could not be followed to their end.
    #[serde(default)]
    pub seeds: u64,
    #[serde(default)]
    pub set_aside: u64,
    pub steps: u64,
    /// Those that were made.
    pub views: u64,
    #[serde(default)]
    pub views_refused: u64,
    /// Those that were sent, the refused ones included.
    #[serde(default)]
    pub writes: u64,
    #[serde(default)]
    pub writes_refused: u64,
    #[serde(default)]
    pub commits: u64,
    pub simulated_seconds: u64,
    /// Results that were compared. A repeat on unchanged inputs does not count.
    pub checks: u64,
    pub nonempty_checks: u64,
    /// Those of the non-empty ones that read a view, or that rewrite answered from one.
    #[serde(default)]
    pub view_checks: u64,
    /// The steps that read a view, and how many of those were compared with nothing.
    #[serde(default)]
    pub view_reads: u64,
    #[serde(default)]
    pub unjudged_view_reads: u64,
    /// Failures that are counted with a finding only because they look like it.
    #[serde(default)]
    pub unexamined: u64,
}

/// How often something was asked of the engine, and how often it was done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClaimTally {
    pub tried: u64,
    pub seen: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timing {
    /// Merging keeps the longest, since shards run side by side.
    #[serde(rename = "wall_seconds", with = "seconds")]
    pub wall: Duration,
    /// Inside adapter calls, summed over jobs.
    #[serde(rename = "engine_seconds", with = "seconds")]
    pub engine: Duration,
    /// The part of `wall` that went on shrinking.
    #[serde(rename = "shrink_seconds", with = "seconds", default)]
    pub shrink: Duration,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct MutantResult {
    pub name: String,
    pub caught: bool,
    /// Until it was caught, or until the search gave up. Likewise `time`.
    pub scenarios: u64,
    #[serde(rename = "seconds", with = "seconds")]
    pub time: Duration,
    /// The rule that caught it.
    pub rule: Option<String>,
    /// The size of the shrunk repro.
    pub statements: Option<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rewrites {
    /// Queries that a view might have answered, and how many of them the engine answered from a view.
    pub asked: u64,
    pub rewritten: u64,
    /// For each of HetuEngine's documented cases that was tried, by number, whether the engine rewrote it.
    pub cases: BTreeMap<u32, bool>,
    /// Reads of views that compute what they lack, and how many of those took any stored rows.
    #[serde(default)]
    pub computed_reads: u64,
    #[serde(default)]
    pub stored_reads: u64,
}

impl Rewrites {
    /// Empty if no view was of that kind.
    pub(crate) fn stored_share(&self) -> String {
        match self.computed_reads {
            0 => String::new(),
            all => {
                format!("{} of {} reads of views that compute what they lack", grouped(self.stored_reads), grouped(all))
            }
        }
    }
}

impl fmt::Display for Rewrites {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let queries =
            (self.asked > 0).then(|| format!("{} of {} queries", grouped(self.rewritten), grouped(self.asked)));
        let covered = self.cases.values().filter(|rewritten| **rewritten).count();
        let cases = (!self.cases.is_empty()).then(|| format!("{covered} of {} documented cases", self.cases.len()));
        f.write_str(&queries.into_iter().chain(cases).collect::<Vec<_>>().join(" and "))
    }
}

/// The seeds that ran twice, to test an engine's claim to be deterministic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reruns {
    pub seeds: u64,
    /// How many of them gave another digest the second time, and the lowest that did.
    pub differing: u64,
    pub first_differing: Option<u64>,
}

impl fmt::Display for Reruns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seeds = counted(self.seeds, "seed");
        match self.first_differing {
            Some(first) => write!(f, "{seeds}, of which {} differed, first seed {first}", self.differing),
            None if self.seeds > 0 => write!(f, "{seeds}, with the same digest both times"),
            None => Ok(()),
        }
    }
}

/// Why something could not be judged.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inconclusive {
    pub reason: String,
    pub count: u64,
    /// The run could not do its job, as when the engine is unreachable. Otherwise only scenarios were set aside.
    pub fatal: bool,
    /// Where it first came up.
    #[serde(default)]
    pub first: Option<String>,
    /// It follows from the run's figures, and is worked out afresh after reading.
    #[serde(default)]
    pub derived: bool,
}

impl Inconclusive {
    pub fn fatal(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), count: 1, fatal: true, ..Self::default() }
    }
}

impl fmt::Display for Inconclusive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.first, self.count) {
            (None, 0 | 1) => f.write_str(&self.reason),
            (None, count) => write!(f, "{} ({} times)", self.reason, grouped(count)),
            (Some(place), 0 | 1) => write!(f, "{place}: {}", self.reason),
            (Some(place), count) => write!(f, "{} ({} times, first {place})", self.reason, grouped(count)),
        }
    }
}

/// How often the engine refused a view or a write for one reason.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    pub what: RefusedKind,
    pub reason: String,
    pub count: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum RefusedKind {
    #[default]
    View,
    Write,
    #[strum(to_string = "housekeeping step")]
    Housekeeping,
}

/// One scenario's course.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Curve {
    pub seed: u64,
    pub samples: Vec<BacklogSample>,
}

impl Curve {
    /// The one in which logs drain and views catch up most often. Their order does not matter.
    pub fn liveliest(candidates: [Option<Self>; 2]) -> Option<Self> {
        candidates.into_iter().flatten().max_by(|a, b| (a.liveliness(), a).cmp(&(b.liveliness(), b)))
    }

    fn liveliness(&self) -> (usize, usize, usize) {
        let falls = |measure: fn(&BacklogSample) -> u64| {
            self.samples.windows(2).filter(|pair| measure(&pair[1]) < measure(&pair[0])).count()
        };
        (falls(|sample| sample.log_records), falls(|sample| sample.view_lag), self.samples.len())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct BacklogSample {
    /// Simulated, from the scenario's start.
    pub second: i64,
    pub log_records: u64,
    /// The commits that the stalest view has yet to apply.
    pub view_lag: u64,
}

/// What came of replaying a known finding. In a merge, the later variant wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Replay {
    /// The engine could not run its repro.
    NotRun,
    Fixed,
    StillFails,
}

impl Run {
    /// Where the user's schema has the view that a finding is about, and its text before any shrinking.
    pub(crate) fn users_view(&self, finding: &Finding) -> Option<(String, &str)> {
        let view = self.views.iter().find(|view| finding.subject.as_ref() == Some(&view.name))?;
        Some((format!("{}:{}", view.file, view.line), view.definition.as_deref()?))
    }
}
