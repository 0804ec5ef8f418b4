//! Merging is associative and ignores order: each field is a sum, a union, or the best of a total order.

use std::mem;

use super::combine::{Merge, add_counts, join};
use super::findings::joined;
use crate::results::baseline::Baseline;
use crate::results::rule::RuleResult;
use crate::results::run::{Curve, Inconclusive, MutantResult, Refusal, Reruns, Rewrites, Run, Timing, Totals};
use crate::results::view::ViewResult;

impl Merge for Totals {
    fn merge(&mut self, other: Self) {
        self.scenarios.merge(other.scenarios);
        self.seeds.merge(other.seeds);
        self.set_aside.merge(other.set_aside);
        self.views_refused.merge(other.views_refused);
        self.writes.merge(other.writes);
        self.writes_refused.merge(other.writes_refused);
        self.commits.merge(other.commits);
        self.view_checks.merge(other.view_checks);
        self.view_reads.merge(other.view_reads);
        self.unjudged_view_reads.merge(other.unjudged_view_reads);
        self.unexamined.merge(other.unexamined);
        self.steps.merge(other.steps);
        self.views.merge(other.views);
        self.simulated_seconds.merge(other.simulated_seconds);
        self.checks.merge(other.checks);
        self.nonempty_checks.merge(other.nonempty_checks);
    }
}

impl Merge for Baseline {
    fn merge(&mut self, other: Self) {
        self.engines.extend(other.engines);
        add_counts(&mut self.old, other.old);
        add_counts(&mut self.fixed, other.fixed);
        add_counts(&mut self.lost, other.lost);
    }
}

impl Merge for Timing {
    fn merge(&mut self, other: Self) {
        self.wall = self.wall.max(other.wall);
        self.shrink = self.shrink.max(other.shrink);
        self.engine = self.engine.saturating_add(other.engine);
    }
}

impl Merge for Rewrites {
    fn merge(&mut self, other: Self) {
        self.asked.merge(other.asked);
        self.rewritten.merge(other.rewritten);
        self.computed_reads.merge(other.computed_reads);
        self.stored_reads.merge(other.stored_reads);
        for (case, rewritten) in other.cases {
            *self.cases.entry(case).or_default() |= rewritten;
        }
    }
}

impl Merge for Inconclusive {
    fn merge(&mut self, other: Self) {
        self.count.merge(other.count);
        self.fatal |= other.fatal;
        // By length first, so that line 9 comes before line 10.
        self.first = self.first.take().into_iter().chain(other.first).min_by_key(|it| (it.len(), it.clone()));
    }
}

impl Merge for Refusal {
    fn merge(&mut self, other: Self) {
        self.count.merge(other.count);
    }
}

/// The reason goes with the state. That of a part which read the view says more than that of one which did not.
impl Merge for ViewResult {
    fn merge(&mut self, other: Self) {
        let rank = |view: &Self| (view.is_doubtful, view.state, view.checks > 0, view.reason.clone());
        (self.is_doubtful, self.state, _, self.reason) = rank(self).max(rank(&other));
        self.definition = self.definition.take().max(other.definition);
        self.reads.merge(other.reads);
        self.unjudged_reads.merge(other.unjudged_reads);
        self.why_unjudged = self.why_unjudged.take().max(other.why_unjudged);
        self.wrong.merge(other.wrong);
        self.checks.merge(other.checks);
        self.nonempty_checks.merge(other.nonempty_checks);
        self.allowed &= other.allowed;
    }
}

impl Merge for RuleResult {
    fn merge(&mut self, other: Self) {
        self.checks.merge(other.checks);
        self.status = self.status.max(other.status);
        self.section = self.section.max(other.section);
        self.section_title = mem::take(&mut self.section_title).max(other.section_title);
        self.text = mem::take(&mut self.text).max(other.text);
        self.law |= other.law;
    }
}

/// The quickest catch wins.
impl Merge for MutantResult {
    fn merge(&mut self, other: Self) {
        if (!other.caught, &other) < (!self.caught, &*self) {
            *self = other;
        }
    }
}

impl Merge for Reruns {
    fn merge(&mut self, other: Self) {
        self.seeds.merge(other.seeds);
        self.differing.merge(other.differing);
        self.first_differing = self.first_differing.into_iter().chain(other.first_differing).min();
    }
}

impl Run {
    /// Adds another run of the same engine.
    pub fn merge(&mut self, other: Self) {
        self.digest += other.digest;
        self.totals.merge(other.totals);
        self.timing.merge(other.timing);
        self.rewrites.merge(other.rewrites);
        self.reruns.merge(other.reruns);
        self.notes.extend(other.notes);
        add_counts(&mut self.constructs, other.constructs);
        add_counts(&mut self.coverage, other.coverage);
        self.baseline.merge(other.baseline);
        for (name, replay) in other.known {
            self.known.entry(name).and_modify(|own| *own = replay.max(*own)).or_insert(replay);
        }
        for (name, fingerprint) in other.fingerprints {
            let own = self.fingerprints.entry(name).or_insert_with(|| fingerprint.clone());
            *own = fingerprint.min(own.clone());
        }
        self.series = Curve::liveliest([self.series.take(), other.series]);

        join(&mut self.inconclusive, other.inconclusive, |a, b| a.reason.cmp(&b.reason));
        join(&mut self.mutants, other.mutants, |a, b| a.name.cmp(&b.name));
        join(&mut self.refusals, other.refusals, |a, b| (a.what, &a.reason).cmp(&(b.what, &b.reason)));
        join(&mut self.views, other.views, |a, b| {
            (&a.file, a.line, a.statement, &a.name).cmp(&(&b.file, b.line, b.statement, &b.name))
        });
        for (claim, attempts) in other.claims {
            let own = self.claims.entry(claim).or_default();
            own.tried.merge(attempts.tried);
            own.seen.merge(attempts.seen);
        }
        self.shards.extend(other.shards);
        self.shards.sort();
        self.is_merged |= other.is_merged;
        self.findings.extend(other.findings);
        self.findings = joined(mem::take(&mut self.findings));
        self.merge_rules(other.rules);
    }

    /// No rule with a finding may show as passed.
    fn merge_rules(&mut self, mut others: Vec<RuleResult>) {
        for finding in &self.findings {
            let broken =
                |id: &str| RuleResult { id: id.into(), status: finding.kind.status(), ..RuleResult::default() };
            others.extend(finding.rules().map(broken));
        }
        join(&mut self.rules, others, |a, b| a.id.cmp(&b.id));
        self.rules.sort_by_key(|rule| rule.section);
    }
}
