//! The statistics of a run: adds histories up, and turns the sum into a report's terms.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use mvcheck_model::{Coverage, CoveragePoint, Refused, Rule, Unjudged};
use mvcheck_reports::{
    self as reports, BacklogSample, ClaimTally, Curve, Digest, Finding, Inconclusive, Refusal, Reruns, Run, Status,
    Totals,
};
use mvcheck_sim::{Contrast, Feature, Features, History};
use mvcheck_sql::{Capability, EngineError, Profile};
use strum::VariantArray;

use super::reasons::Reasons;

#[derive(Clone, Default)]
pub struct Statistics {
    /// What is already in a report's terms, such as the counts from before the campaign was resumed.
    pub earlier: Run,
    totals: Totals,
    coverage: Coverage,
    /// In how many scenarios each was tested.
    tested: BTreeMap<Feature, u64>,
    digest: Digest,
    /// Why the run could not do its job.
    fatal: Reasons,
    /// Why scenarios were set aside, and results went unjudged.
    unjudged: Reasons,
    refusals: BTreeMap<reports::RefusedKind, Reasons>,
    series: Option<Curve>,
    pub reruns: Reruns,
    pub findings: Vec<Finding>,
    pub notes: BTreeSet<String>,
    pub rewrite_cases: BTreeMap<u32, bool>,
    /// Whether scenarios were generated, so that a coverage point which was never reached is worth saying.
    pub has_simulated: bool,
}

impl Statistics {
    pub fn continuing(mut earlier: Run) -> Self {
        let reasons = mem::take(&mut earlier.inconclusive);
        let refusals = mem::take(&mut earlier.refusals);
        let mut statistics = Self { reruns: mem::take(&mut earlier.reruns), earlier, ..Self::default() };
        for Inconclusive { reason, count, fatal, first, .. } in reasons {
            if fatal { &mut statistics.fatal } else { &mut statistics.unjudged }.count(&reason, count, first);
        }
        for Refusal { what, reason, count } in refusals {
            statistics.refusals.entry(what).or_default().count(&reason, count, None);
        }
        statistics
    }

    pub fn scenarios(&self) -> u64 {
        self.earlier.totals.scenarios.saturating_add(self.totals.scenarios)
    }

    pub fn checks(&self) -> u64 {
        self.earlier.totals.checks.saturating_add(self.coverage.checks)
    }

    /// Counts all but the history's failures and what it left unjudged, which the caller can better place.
    pub fn count(&mut self, history: &History) {
        self.totals.scenarios += u64::from(!history.events.is_empty());
        self.totals.steps += history.events.len() as u64;
        self.totals.simulated_seconds +=
            history.events.iter().map(|event| event.second.max(0) as u64).max().unwrap_or(0);
        self.count_coverage(&history.coverage);
        for (contrast, what) in &history.contrasts {
            self.count_contrast(*contrast, what.clone(), 1);
        }
        self.digest += Digest(if history.events.is_empty() { 0 } else { history.digest });
        if let Some(error) = &history.stopped {
            self.stopped_by(error);
        }
    }

    pub fn count_contrast(&mut self, contrast: Contrast, what: String, count: u64) {
        let baseline = &mut self.earlier.baseline;
        let counts = match contrast {
            Contrast::Old => &mut baseline.old,
            Contrast::Fixed => &mut baseline.fixed,
            Contrast::Lost => &mut baseline.lost,
        };
        *counts.entry(what).or_default() += count;
    }

    pub fn count_coverage(&mut self, coverage: &Coverage) {
        self.coverage.add(coverage);
        for ((what, reason), count) in mem::take(&mut self.coverage.refusals) {
            let (what, total) = match what {
                Refused::View => (reports::RefusedKind::View, Some(&mut self.totals.views_refused)),
                Refused::Write => (reports::RefusedKind::Write, Some(&mut self.totals.writes_refused)),
                Refused::Housekeeping => (reports::RefusedKind::Housekeeping, None),
            };
            if let Some(total) = total {
                *total += count;
            }
            self.refusals.entry(what).or_default().count(&reason, count, None);
        }
    }

    /// As [`Self::count`], with what was left unjudged. The names of generated views mean nothing to the reader, so
    /// unless `are_views_given` they only say where a reason first came up.
    pub fn count_generated(&mut self, seed: u64, history: &History, are_views_given: bool) {
        for feature in history.tested() {
            *self.tested.entry(feature).or_default() += 1;
        }
        self.count(history);
        self.totals.seeds += 1;
        self.totals.set_aside += u64::from(history.is_set_aside());
        if let Some(why) = &history.inconclusive {
            self.set_aside(&format!("the rest of a scenario: {why}"), Some(format!("seed {seed}")));
        }
        for (_, unjudged) in &history.unjudged {
            match unjudged.views.first() {
                Some(view) if !are_views_given => {
                    self.set_aside(&unjudged.reason, Some(format!("{view} of seed {seed}")))
                }
                Some(_) => self.count_unjudged(unjudged, format!("seed {seed}")),
                None => self.set_aside(&unjudged.reason, Some(format!("seed {seed}"))),
            }
        }
    }

    /// So that those which no scenario tests are listed too.
    pub fn offer(&mut self, constructs: Features) {
        for feature in constructs {
            self.tested.entry(feature).or_default();
        }
    }

    pub fn count_unjudged(&mut self, Unjudged { views, reason, .. }: &Unjudged, place: String) {
        let views: Vec<&str> = views.iter().map(|view| view.as_str()).collect();
        let subject = if views.is_empty() { "a result".into() } else { format!("a result of {}", views.join(", ")) };
        self.set_aside(&format!("{subject}: {reason}"), Some(place));
    }

    pub fn stopped_by(&mut self, error: &EngineError) {
        match error {
            // The end of `--duration` is no failure, and Ctrl-C is reported once, for the whole run.
            EngineError::Interrupted => {}
            EngineError::Unsupported(_) => self.set_aside(&error.to_string(), None),
            EngineError::Unavailable(_) => self.give_up(error.to_string()),
        }
    }

    /// Something could not be judged, and the run goes on.
    pub fn set_aside(&mut self, reason: &str, place: Option<String>) {
        self.set_aside_many(reason, 1, place);
    }

    pub fn set_aside_many(&mut self, reason: &str, count: u64, place: Option<String>) {
        self.unjudged.count(reason, count, place);
    }

    /// The run could not do its job.
    pub fn give_up(&mut self, reason: String) {
        self.fatal.count(&reason, 1, None);
    }

    /// Keeps one scenario's course as an example.
    pub fn sample(&mut self, seed: u64, history: &History) {
        let sample = |event: &mvcheck_sim::Event| BacklogSample {
            second: event.second,
            log_records: event.backlog.0,
            view_lag: event.backlog.1,
        };
        let series = Some(Curve { seed, samples: history.events.iter().take(400).map(sample).collect() });
        self.series = Curve::liveliest([self.series.take(), series]);
    }

    pub fn add(&mut self, other: Self) {
        self.coverage.add(&other.coverage);
        for (feature, count) in other.tested {
            *self.tested.entry(feature).or_default() += count;
        }
        self.digest += other.digest;
        self.fatal.add(other.fatal);
        self.unjudged.add(other.unjudged);
        for (what, reasons) in other.refusals {
            self.refusals.entry(what).or_default().add(reasons);
        }
        self.earlier.merge(other.earlier);
        self.earlier.merge(Run { reruns: other.reruns, totals: other.totals, ..Run::default() });
        self.series = Curve::liveliest([self.series.take(), other.series]);
        self.findings.extend(other.findings);
        self.notes.extend(other.notes);
        self.rewrite_cases.extend(other.rewrite_cases);
        self.has_simulated |= other.has_simulated;
    }

    pub fn into_run(self, profile: &Profile) -> Run {
        let Coverage {
            checks,
            nonempty_checks,
            view_checks,
            view_reads,
            unjudged_view_reads,
            views,
            writes,
            commits,
            rewrite_queries,
            rewritten_queries,
            computed_reads,
            stored_reads,
            ..
        } = self.coverage;
        let rules = Rule::VARIANTS.iter().map(|rule| self.rule(*rule, profile)).collect();
        let inconclusive = |reasons: Reasons, fatal| {
            reasons.into_counts().map(move |(reason, count, first)| Inconclusive {
                reason,
                count,
                fatal,
                first,
                derived: false,
            })
        };
        let refusals = |(what, reasons): (_, Reasons)| {
            reasons.into_counts().map(move |(reason, count, _)| Refusal { what, reason, count })
        };
        // Most coverage points need an engine that can be paused.
        let is_reachable = self.has_simulated && profile.has(Capability::Simulated);
        let points = CoveragePoint::VARIANTS
            .iter()
            .map(|it| (it.to_string(), self.coverage.points.get(it).copied().unwrap_or(0)));
        let mut run = Run {
            reruns: self.reruns,
            digest: self.digest,
            totals: Totals {
                checks,
                nonempty_checks,
                view_checks,
                view_reads,
                unjudged_view_reads,
                views,
                writes,
                commits,
                ..self.totals
            },
            claims: self
                .coverage
                .claims
                .iter()
                .map(|(claim, it)| (claim.clone(), ClaimTally { tried: it.tried, seen: it.seen }))
                .collect(),
            rules,
            constructs: self.tested.iter().map(|(feature, count)| (feature.to_string(), *count)).collect(),
            coverage: points.filter(|(_, count)| is_reachable || *count > 0).collect(),
            rewrites: reports::Rewrites {
                asked: rewrite_queries,
                rewritten: rewritten_queries,
                cases: self.rewrite_cases,
                computed_reads,
                stored_reads,
            },
            inconclusive: inconclusive(self.fatal, true).chain(inconclusive(self.unjudged, false)).collect(),
            refusals: self.refusals.into_iter().flat_map(refusals).collect(),
            findings: self.findings,
            notes: self.notes,
            series: self.series,
            ..Run::new(engine_of(profile))
        };
        run.merge(self.earlier);
        run
    }

    fn rule(&self, rule: Rule, profile: &Profile) -> reports::RuleResult {
        let checks = self.coverage.rules.get(&rule).copied().unwrap_or(0);
        let broken =
            self.findings.iter().filter(|finding| finding.rule == rule.id()).map(|finding| finding.kind.status()).max();
        let status = match broken {
            Some(status) => status,
            None if self.earlier.baseline.is_old(rule.id()) && rule.is_law() => Status::Fail,
            None if self.earlier.baseline.is_old(rule.id()) => Status::Deviates,
            None if checks > 0 => Status::Pass,
            None if rule.applies_to(profile) => Status::Unreached,
            None => Status::Unsupported,
        };
        let section = rule.section() as u8 + 1;
        let section_title = rule.section().to_string();
        reports::RuleResult {
            id: rule.id().into(),
            checks,
            status,
            section,
            section_title,
            text: rule.text().into(),
            law: rule.is_law(),
        }
    }
}

pub fn engine_of(profile: &Profile) -> reports::EngineId {
    reports::EngineId::new(&profile.name, &profile.version)
}
