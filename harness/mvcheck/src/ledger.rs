//! Adds trials up, and turns the sum into a report.

use std::collections::{BTreeMap, BTreeSet};

use mvcheck_model::{Kind, Rule, Situation, Tally};
use mvcheck_reports::{self as reports, Digest, Finding, Inconclusive, Reruns, Run, Sample, Series, Status, Totals};
use mvcheck_sim::{Failure, Features, Trial};
use mvcheck_sql::{Action, Capability, Control, EngineError, Outcome, Profile, Row};
use strum::VariantArray;

use crate::interrupt;

/// A reason may quote an engine, and so a long run could have any number of them.
const REASONS_MAX: usize = 100;
const REASON_CHARACTERS_MAX: usize = 4000;
const UNJUDGED: &str = "a result that SQL leaves open, or that the model cannot compute";
const OTHERS_SET_ASIDE: &str = "other scenarios were set aside, for more reasons than are listed";
const OTHERS_GIVEN_UP: &str = "other work was given up, for more reasons than are listed";

#[derive(Clone, Default)]
pub struct Ledger {
    /// What was counted before the campaign was resumed.
    earlier: Run,
    totals: Totals,
    tally: Tally,
    digest: Digest,
    /// How often each reason came up, and whether it kept the run from doing its job.
    inconclusive: BTreeMap<(String, bool), u64>,
    series: Option<Series>,
    pub reruns: Reruns,
    pub findings: Vec<Finding>,
    pub notes: BTreeSet<String>,
    pub rewrite_cases: BTreeMap<u32, bool>,
    /// Whether scenarios were generated, so that a situation which never came up is worth saying.
    pub has_simulated: bool,
}

impl Ledger {
    pub fn continuing(mut earlier: Run) -> Self {
        let reasons = std::mem::take(&mut earlier.inconclusive);
        let mut ledger = Self { reruns: std::mem::take(&mut earlier.reruns), earlier, ..Self::default() };
        reasons.into_iter().for_each(|it| ledger.count_reason(&it.reason, it.fatal, it.count));
        ledger
    }

    pub fn scenarios(&self) -> u64 {
        self.earlier.totals.scenarios.saturating_add(self.totals.scenarios)
    }

    pub fn checks(&self) -> u64 {
        self.earlier.totals.checks.saturating_add(self.tally.checks)
    }

    /// Counts all but the trial's failures, which the caller makes findings of.
    pub fn count(&mut self, trial: &Trial) {
        self.totals.scenarios += u64::from(!trial.events.is_empty());
        self.totals.steps += trial.events.len() as u64;
        self.totals.simulated_seconds += trial.events.iter().map(|event| event.second.max(0) as u64).max().unwrap_or(0);
        self.tally.add(&trial.tally);
        self.digest += Digest(if trial.events.is_empty() { 0 } else { trial.digest });
        trial.stopped.iter().for_each(|error| self.stopped_by(error));
    }

    pub fn stopped_by(&mut self, error: &EngineError) {
        match error {
            EngineError::Interrupted => {
                self.notes.extend(interrupt::requested().then(|| "the run was interrupted".into()))
            }
            EngineError::Unsupported(_) => self.set_aside(error.to_string()),
            EngineError::Unavailable(_) => self.give_up(error.to_string()),
        }
    }

    /// Something could not be judged, and the run goes on.
    pub fn set_aside(&mut self, reason: String) {
        self.count_reason(&reason, false, 1);
    }

    /// The run could not do its job.
    pub fn give_up(&mut self, reason: String) {
        self.count_reason(&reason, true, 1);
    }

    /// Past the limit, those that sort last are counted together, so the order of arrival does not matter.
    fn count_reason(&mut self, reason: &str, is_fatal: bool, count: u64) {
        let reason = reason.chars().take(REASON_CHARACTERS_MAX).collect();
        let sum = self.inconclusive.entry((reason, is_fatal)).or_default();
        *sum = sum.saturating_add(count);
        let others = if is_fatal { OTHERS_GIVEN_UP } else { OTHERS_SET_ASIDE };
        let mut listed =
            self.inconclusive.keys().filter(|(it, fatal)| *fatal == is_fatal && it != others && it != UNJUDGED);
        if let Some(last) = listed.nth(REASONS_MAX).cloned() {
            let count = self.inconclusive.remove(&last).unwrap_or(0);
            self.count_reason(others, is_fatal, count);
        }
    }

    /// Checking a user's tables says nothing of their views, if the engine refused them all.
    pub fn require_views(&mut self, file: &str) {
        if self.tally.views == 0 && self.earlier.totals.views == 0 && self.findings.is_empty() {
            self.give_up(format!("the engine accepted no view of {file}; `mvcheck replay` on it shows why"));
        }
    }

    /// Keeps one scenario's course as an example.
    pub fn sample(&mut self, seed: u64, trial: &Trial) {
        let sample = |event: &mvcheck_sim::Event| Sample {
            second: event.second,
            log_records: event.backlog.0,
            view_lag: event.backlog.1,
        };
        let series = Some(Series { seed, samples: trial.events.iter().take(400).map(sample).collect() });
        self.series = Series::liveliest([self.series.take(), series]);
    }

    pub fn add(&mut self, other: Self) {
        self.totals.scenarios += other.totals.scenarios;
        self.totals.steps += other.totals.steps;
        self.totals.simulated_seconds += other.totals.simulated_seconds;
        self.tally.add(&other.tally);
        self.digest += other.digest;
        other.inconclusive.into_iter().for_each(|((reason, fatal), count)| self.count_reason(&reason, fatal, count));
        self.earlier.merge(Run { reruns: other.reruns, ..other.earlier });
        self.series = Series::liveliest([self.series.take(), other.series]);
        self.findings.extend(other.findings);
        self.notes.extend(other.notes);
        self.rewrite_cases.extend(other.rewrite_cases);
        self.has_simulated |= other.has_simulated;
    }

    pub fn into_run(mut self, profile: &Profile) -> Run {
        let Tally { checks, nonempty_checks, views, unjudged, probes, probes_rewritten, .. } = self.tally;
        if unjudged > 0 {
            self.count_reason(UNJUDGED, false, unjudged);
        }
        // Most situations need an engine that can be paused.
        let is_reachable = self.has_simulated && profile.has(Capability::Simulated);
        let situations =
            Situation::VARIANTS.iter().map(|it| (it.to_string(), self.tally.situations.get(it).copied().unwrap_or(0)));
        let mut run = Run {
            reruns: self.reruns,
            digest: self.digest,
            totals: Totals { checks, nonempty_checks, views, ..self.totals },
            rules: Rule::VARIANTS.iter().map(|rule| self.rule(*rule, profile)).collect(),
            situations: situations.filter(|(_, count)| is_reachable || *count > 0).collect(),
            rewrites: reports::Rewrites { asked: probes, rewritten: probes_rewritten, cases: self.rewrite_cases },
            inconclusive: self
                .inconclusive
                .into_iter()
                .map(|((reason, fatal), count)| Inconclusive { reason, count, fatal })
                .collect(),
            findings: self.findings,
            notes: self.notes,
            series: self.series,
            ..Run::new(engine_of(profile))
        };
        run.merge(self.earlier);
        run
    }

    fn rule(&self, rule: Rule, profile: &Profile) -> reports::Rule {
        let checks = self.tally.rules.get(&rule).copied().unwrap_or(0);
        let broken =
            self.findings.iter().filter(|finding| finding.rule == rule.id()).map(|finding| finding.kind.status()).max();
        let status = match broken {
            Some(status) => status,
            None if checks > 0 => Status::Pass,
            None if rule.applies_to(profile) => Status::Unreached,
            None => Status::Unsupported,
        };
        let (section, section_title) = (rule.section() as u8 + 1, rule.section().to_string());
        reports::Rule {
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

pub fn engine_of(profile: &Profile) -> reports::Engine {
    reports::Engine::new(&profile.name, &profile.version)
}

/// A failure as a report shows it. The replay command is left for whoever knows where the repro will be put.
pub fn finding(failure: &Failure, features: Features, seed: Option<u64>, profile: &Profile) -> Finding {
    let violation = &failure.violation;
    let shown = |rows: &[Row]| {
        rows.iter().map(|row| row.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")).collect()
    };
    let (missing, extra): (Vec<String>, Vec<String>) =
        (shown(&violation.difference.missing), shown(&violation.difference.extra));

    let mut comments =
        vec![format!("engine: {}", engine_of(profile)), format!("rule: {}", violation.rule), violation.summary.clone()];
    comments.extend(missing.iter().take(10).map(|row| format!("missing: {row}")));
    comments.extend(extra.iter().take(10).map(|row| format!("extra: {row}")));
    Finding {
        missing,
        extra,
        script: mvcheck_slt::write_repro(&failure.scenario(), &comments, &failure.right_outcomes()),
        timeline: failure.events.iter().rev().take(60).rev().map(|event| timeline_event(event, failure)).collect(),
        ..outline(failure, features, seed)
    }
}

/// A finding without the parts that are long, or slow to make.
pub fn outline(failure: &Failure, features: Features, seed: Option<u64>) -> Finding {
    let rule = failure.violation.rule;
    let plainer = Rule::VARIANTS.iter().find(|other| rule.reduces_to(**other) && !other.reduces_to(rule));
    Finding {
        rule: rule.id().into(),
        special_case_of: plainer.map(|it| it.id().into()),
        kind: kind_of(failure.violation.kind),
        features: features.into_iter().collect(),
        count: 1,
        statements: failure.events.len(),
        seed,
        summary: failure.violation.summary.clone(),
        ..Finding::default()
    }
}

fn kind_of(kind: Kind) -> reports::Kind {
    match kind {
        Kind::WrongResult => reports::Kind::WrongResult,
        Kind::DataLoss => reports::Kind::DataLoss,
        Kind::Crash => reports::Kind::Crash,
        Kind::Hang => reports::Kind::Hang,
        Kind::Error => reports::Kind::Error,
        Kind::Deviation => reports::Kind::Deviation,
    }
}

fn timeline_event(event: &mvcheck_sim::Event, failure: &Failure) -> reports::Event {
    let lane = match &event.step.action {
        Action::Control(Control::Job { job, .. }) => job.to_string(),
        Action::Control(Control::Advance(_) | Control::Jump(_)) => "clock".into(),
        Action::Control(Control::Disconnect | Control::Login(_) | Control::LogMetadata | Control::Changes(_)) => {
            event.step.connection.to_string()
        }
        Action::Control(_) => "faults".into(),
        _ => event.step.connection.to_string(),
    };
    let ending = match &event.outcome {
        Outcome::Failed(error) => format!(" → {}", error.kind),
        Outcome::Unknown(_) => " → unknown".into(),
        Outcome::Waiting => " → waiting".into(),
        Outcome::Done(_) => String::new(),
    };
    reports::Event { second: event.second, lane, text: failure.dialect.print(&event.step.action) + &ending }
}

#[cfg(test)]
mod tests {
    use mvcheck_model::ModelEngine;
    use mvcheck_sql::Engine;

    use super::*;

    #[test]
    fn endless_reasons_are_all_counted_and_a_few_listed_whatever_their_order() {
        let listed = |numbers: Vec<usize>| {
            let mut ledger = Ledger::default();
            numbers.iter().for_each(|number| ledger.set_aside(format!("row {} is odd", number / 2)));
            ledger.give_up("the server has gone".into());
            ledger.into_run(ModelEngine::default().profile()).inconclusive
        };
        let reasons = listed((0..1000).collect());
        assert_eq!((reasons.len(), reasons.iter().map(|it| it.count).sum()), (REASONS_MAX + 2, 1001));
        assert!(reasons.iter().any(|it| it.fatal && it.reason == "the server has gone"));
        assert_eq!(reasons, listed((0..1000).rev().collect()));
    }
}
