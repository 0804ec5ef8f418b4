//! Turns a failure into a report's finding.

use mvcheck_model::{Kind, Rule};
use mvcheck_reports::{self as reports, Finding};
use mvcheck_sim::{Failure, Features};
use mvcheck_sql::{Action, Control, Outcome, Profile, Row};
use strum::VariantArray;

use crate::ledger::engine_of;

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

pub fn kind_of(kind: Kind) -> reports::Kind {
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
