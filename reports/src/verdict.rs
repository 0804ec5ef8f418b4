//! When a run passes: it has finished the work that was asked of it, has really checked views, and has no finding.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::results::rule::{RuleResult, Status};
use crate::results::run::{Inconclusive, Rewrites, Run, Totals};
use crate::results::shard::missing;
use crate::text::{counted, grouped};

/// With fewer attempts, a sound engine may have declined every one by chance.
const ATTEMPTS_MIN: u64 = 20;
const NOT_JUDGED_SAYS_WHY: &str = "the lines of `not judged` say why";

/// The later variant outranks the earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Pass,
    Inconclusive,
    Fail,
}

impl Verdict {
    /// 2 is left for bad usage or input, which has no report.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Pass => 0,
            Self::Fail => 1,
            Self::Inconclusive => 3,
        }
    }
}

/// A reason for an inconclusive verdict that follows from a run's figures, and so may go when runs are merged.
pub(crate) struct Shortfall {
    pub headline: String,
    pub advice: String,
}

impl Run {
    pub fn verdict(&self, strict: bool) -> Verdict {
        if self.fails(strict) {
            Verdict::Fail
        } else if self.is_unfinished() || !self.shortfalls(strict).is_empty() {
            Verdict::Inconclusive
        } else {
            Verdict::Pass
        }
    }

    fn fails(&self, strict: bool) -> bool {
        self.rules.iter().any(|rule| self.is_failing(rule, strict))
            || self.findings.iter().any(|finding| finding.fails(strict))
            || self.mutants.iter().any(|mutant| !mutant.caught)
    }

    /// A broken rule fails the run, unless it is old, or has findings and all of them are excused.
    pub(crate) fn is_failing(&self, rule: &RuleResult, strict: bool) -> bool {
        let is_broken = rule.status == Status::Fail || (strict && rule.status == Status::Deviates);
        let mut findings = self.findings.iter().filter(|finding| finding.rules().any(|id| id == rule.id)).peekable();
        let is_unexplained = findings.peek().is_none() && !self.baseline.is_old(&rule.id);
        is_broken && (is_unexplained || findings.any(|finding| finding.fails(strict)))
    }

    pub(crate) fn is_unfinished(&self) -> bool {
        self.inconclusive.iter().any(|reason| reason.fatal)
    }

    /// Everything that was not judged, with whatever makes the run inconclusive first.
    pub(crate) fn reasons(&self, strict: bool) -> Vec<Inconclusive> {
        let derived = self.shortfalls(strict).into_iter().map(|Shortfall { headline, advice }| Inconclusive {
            derived: true,
            ..Inconclusive::fatal(format!("{headline}: {advice}"))
        });
        let mut reasons: Vec<_> = self.inconclusive.iter().cloned().chain(derived).collect();
        reasons.sort_by_key(|it| (!it.fatal, std::cmp::Reverse(it.count)));
        reasons
    }

    pub(crate) fn shortfalls(&self, strict: bool) -> Vec<Shortfall> {
        let mut shortfalls = Vec::new();
        let mut add = |headline: String, advice: String| shortfalls.push(Shortfall { headline, advice });
        let unchecked: Vec<&str> = self.views.iter().filter(|it| it.prevents_pass()).map(|it| &*it.name).collect();
        if !unchecked.is_empty() {
            let distinct: BTreeSet<&str> = unchecked.iter().copied().collect();
            let names: Vec<_> = distinct.iter().filter_map(|name| shlex::try_quote(name).ok()).collect();
            let names = names.join(",");
            let advice = format!("the list of views says why. To pass all the same, add `--allow-unchecked {names}`");
            add(format!("{} went unchecked", counted(unchecked.len(), "view")), advice);
        }
        for shards in self.shards.chunk_by(|a, b| a.campaign == b.campaign).filter(|_| self.is_merged) {
            if let Some(missing) = missing(shards) {
                add(
                    format!("the merge lacks {missing}"),
                    format!("run it with `{}`, and merge again", shards[0].campaign),
                );
            }
        }
        // A failure may have ended the work early, and is reason enough.
        if self.fails(strict) {
            return shortfalls;
        }
        if self.shards.iter().any(|shard| shard.stopped_early) {
            let advice = "run it again with this `--known`, or without `--fail-fast`";
            add("the search stopped at a finding that turned out not to fail the run".into(), advice.into());
        }
        if self.totals.unexamined > 0 && self.findings.iter().any(|finding| finding.known_as.is_some()) {
            let headline = format!("{} only looked like known findings", counted(self.totals.unexamined, "failure"));
            add(headline, "give `--shrink-time` enough to examine them".into());
        }
        if let unseen @ [_, ..] = &self.unseen_claims()[..] {
            let advice = "mend the profile, or take out of it what the engine lacks";
            add(format!("the engine was never seen to do what its profile says: {}", unseen.join("; ")), advice.into());
        }
        if let Some((headline, advice)) = self.what_simulation_missed() {
            add(headline, advice.into());
        } else if !self.checked_something() && !self.is_unfinished() && unchecked.is_empty() {
            add("nothing was checked".into(), "add a view, or a query with its expected result".into());
        }
        shortfalls
    }

    /// What a simulation has asked for often, and always in vain.
    fn unseen_claims(&self) -> Vec<String> {
        let is_unseen = |tried: u64, seen: u64| self.totals.seeds > 0 && tried >= ATTEMPTS_MIN && seen == 0;
        let failed = self.claims.iter().filter(|(_, it)| is_unseen(it.tried, it.seen));
        let failed = failed.map(|(claim, it)| format!("{claim} failed all {} times", grouped(it.tried)));
        let Rewrites { asked, rewritten, .. } = self.rewrites;
        let rewrite = is_unseen(asked, rewritten) && !self.engine.is_built_in();
        failed.chain(rewrite.then(|| format!("it rewrote none of {} queries", grouped(asked)))).collect()
    }

    fn what_simulation_missed(&self) -> Option<(String, &'static str)> {
        let Totals { seeds, set_aside, writes, writes_refused, view_checks, view_reads, unjudged_view_reads, .. } =
            self.totals;
        let most =
            |part: u64, whole: u64| (part > whole / 2).then(|| format!("{} of {}", grouped(part), grouped(whole)));
        if seeds == 0 && self.shards.is_empty() {
            None
        } else if let Some(share) = most(set_aside, seeds) {
            Some((format!("{share} scenarios were set aside"), NOT_JUDGED_SAYS_WHY))
        } else if let Some(share) = most(writes_refused, writes) {
            Some((format!("the engine refused {share} writes"), "its views cannot be tested until it takes them"))
        } else if let Some(share) = most(unjudged_view_reads, view_reads).filter(|_| self.views.is_empty()) {
            Some((format!("{share} reads of views were not judged"), NOT_JUDGED_SAYS_WHY))
        } else if view_checks == 0 {
            let advice = "see what the engine refused, or run more seeds for longer";
            Some(("no view result with rows was compared".into(), advice))
        } else {
            None
        }
    }

    fn checked_something(&self) -> bool {
        self.totals.checks > 0
            || self.rules.iter().any(|rule| rule.checks > 0)
            || !self.findings.is_empty()
            || !self.mutants.is_empty()
    }
}
