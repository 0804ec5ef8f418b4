//! Turns a failure into a report's finding.

use std::collections::BTreeSet;

use mvcheck_model::{Kind, Rule};
use mvcheck_reports::{Finding, Grouping};
use mvcheck_sim::{Diagnosis, Failure, Feature, Features, Mistake, Rate};
use mvcheck_sql::{FullProfile, Row, Seconds, Speller, Step};
use strum::VariantArray;

use super::fingerprint::{fingerprint_of, kind_of};
use super::statistics::engine_of;
use super::steps::{StepEnding, listing, timeline};
use super::title::title;

const TIMELINE_EVENTS_MAX: usize = 60;
/// In a longer failure, guessing how the rows are wrong is slow and seldom fits.
const GUESSED_STEPS_MAX: usize = 12;

/// A failure as a report shows it. The replay command is left for whoever knows where the repro will be put.
pub fn finding(failure: &Failure, features: Features, seed: Option<u64>, profile: &FullProfile) -> Finding {
    let violation = &failure.violation;
    let shown = |rows: &[Row]| {
        rows.iter().map(|row| row.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")).collect()
    };
    let missing: Vec<String> = shown(&violation.difference.missing);
    let extra: Vec<String> = shown(&violation.difference.extra);

    let summary = summary(failure);
    let mut comments =
        vec![format!("engine: {}", engine_of(profile.summary())), format!("rule: {}", violation.rule), summary.clone()];
    comments.extend(missing.iter().take(10).map(|row| format!("missing: {row}")));
    comments.extend(extra.iter().take(10).map(|row| format!("extra: {row}")));
    let mut scenario = failure.scenario();
    scenario.steps.truncate(failure.events.len() - usize::from(failure.is_under_load));
    let outcomes = failure.right_outcomes();
    let endings = outcomes.iter().map(|outcome| outcome.as_ref().and_then(StepEnding::of));
    let speller = Speller::new(profile, failure.dialect);
    let steps: Vec<_> = scenario.steps.iter().zip(endings).collect();
    let mut timeline = timeline(happenings(failure).into_iter(), failure.dialect);
    Finding {
        steps: listing(&steps, speller.clone(), failure.dialect),
        right_rows: violation.expected.as_deref().filter(|_| !failure.is_under_load).map(mvcheck_slt::listed_rows),
        title: title(
            failure,
            (failure.events.len() <= GUESSED_STEPS_MAX).then(|| Mistake::of(failure)).flatten(),
            None,
        ),
        summary,
        missing,
        extra,
        script: mvcheck_slt::write_repro(&scenario, speller, &comments, &outcomes),
        timeline: timeline.split_off(timeline.len().saturating_sub(TIMELINE_EVENTS_MAX)),
        ..outline(failure, features, seed)
    }
}

fn summary(failure: &Failure) -> String {
    let step = failure.failing_step();
    let blamed = failure
        .is_under_load
        .then(|| format!("; it was {}'s `{}`", step.connection, failure.dialect.print(&step.action)));
    let rate = failure.rate.map(|Rate { failures, runs }| format!("; the race recurred in {failures} of {runs} runs"));
    [Some(failure.violation.summary.clone()), blamed, rate].into_iter().flatten().collect()
}

/// The steps, with what really happened in place of each race's queue.
fn happenings(failure: &Failure) -> Vec<(Seconds, &Step, Option<StepEnding>)> {
    let mut all = Vec::new();
    for event in &failure.events[..failure.events.len() - usize::from(failure.is_under_load)] {
        match &event.race {
            Some(run) => {
                all.extend(run.trace.iter().map(|(step, outcome)| (event.second, step, StepEnding::of(outcome))))
            }
            None if event.step.is_queued() => {}
            None => all.push((event.second, &event.step, StepEnding::of(&event.outcome))),
        }
    }
    all
}

/// The same for a failure from which nothing more can be taken.
pub fn shrunk_finding(
    failure: &Failure,
    diagnosis: Option<&Diagnosis>,
    seed: Option<u64>,
    profile: &FullProfile,
) -> Finding {
    let example = finding(failure, failure.features(), seed, profile);
    Finding {
        title: diagnosis.map_or(example.title, |it| title(failure, it.mistake, Some(&it.cures))),
        fingerprint: diagnosis.map(fingerprint_of),
        grouping: if failure.violation.kind == Kind::Deviation { Grouping::Rule } else { Grouping::Conditions },
        ..example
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
        features: Vec::from_iter(BTreeSet::from_iter(features.iter().map(Feature::stored))),
        count: 1,
        statements: failure.events.len(),
        seed,
        first_seed: seed,
        signature: failure.signature(),
        subject: failure.names().first().map(ToString::to_string),
        title: title(failure, None, None),
        summary: failure.violation.summary.clone(),
        ..Finding::default()
    }
}
