//! An anomaly as a report shows it: the few operations that prove it, on a timeline.

use std::collections::BTreeSet;

use mvcheck_model::history::Anomaly;
use mvcheck_reports::{Actor, Finding, ListedStep, TimelineEvent};
use mvcheck_sql::Profile;
use mvcheck_sql::history::{Call, Ending, LoadHistory, Micros, Operation, Upkeep};

use super::file;
use crate::report::kind_of;

pub(super) fn finding(anomaly: &Anomaly, history: &LoadHistory, engine: &Profile, seed: Option<u64>) -> Finding {
    let proof: Vec<&Operation> = anomaly.proof.iter().map(|index| &history.operations[*index]).collect();
    let last = proof[proof.len() - 1];
    let relation = last.call.relation().map(|relation| &history.relations[relation]);
    let subject = match last.call {
        Call::Read(_) if last.is_done() && relation.is_some_and(|it| it.upkeep == Upkeep::Table) => "a table",
        Call::Read(_) if last.is_done() => "a view",
        Call::Read(_) => "a read",
        Call::Commit { .. } | Call::Rollback => "a transaction",
        Call::Create(_) => "the creation of a view",
        Call::Refresh(_) => "a refresh",
        Call::Drop(_) => "dropping a view",
        Call::Purge(_) => "a purge",
        Call::Kill => "a restart",
    };
    let shown = |rows: &[Vec<Option<i64>>]| {
        let cell = |cell: &Option<i64>| cell.map_or("?".into(), |number| number.to_string());
        rows.iter().map(|row| Vec::from_iter(row.iter().map(cell)).join(", ")).collect()
    };
    let definition = relation.map(|it| ListedStep { sql: format!("{};", it.definition), ..ListedStep::default() });
    let signature = format!("{subject} {}", anomaly.signature);
    Finding {
        rule: anomaly.rule.id().into(),
        kind: kind_of(anomaly.kind),
        title: format!("Under concurrent load, {signature}"),
        signature,
        features: vec!["driver:threads".into()],
        count: 1,
        statements: proof.len(),
        seed,
        summary: anomaly.summary.clone(),
        missing: shown(&anomaly.missing),
        extra: shown(&anomaly.extra),
        steps: definition.into_iter().chain(proof.iter().map(|it| step(it, history))).collect(),
        timeline: timeline(&proof, history),
        script: file::write(&engine.name, &engine.version, history, &proof),
        ..Finding::default()
    }
}

fn seconds(moment: Micros) -> String {
    format!("{:.4} s", moment as f64 / 1e6)
}

/// The statement, and what it stands for.
fn described(operation: &Operation, history: &LoadHistory) -> (String, String) {
    let name = operation.call.relation().map_or("", |relation| &history.relations[relation].name);
    match operation.call {
        Call::Commit { writer, number } => ("COMMIT;".into(), format!("transaction {number} of writer {writer}, ")),
        Call::Rollback => (String::new(), "a transaction that rolls back, ".into()),
        Call::Read(_) => (format!("SELECT * FROM {name};"), String::new()),
        Call::Create(_) => (String::new(), format!("create {name}, ")),
        Call::Refresh(_) => (String::new(), format!("refresh {name}, ")),
        Call::Drop(_) => (String::new(), format!("drop {name}, ")),
        Call::Purge(_) => (String::new(), format!("purge the log of {name}, ")),
        Call::Kill => (String::new(), "kill the server and start it again, ".into()),
    }
}

fn ending(operation: &Operation) -> &'static str {
    match operation.ending {
        Ending::Done(_) => "done",
        Ending::Failed { .. } => "failed",
        Ending::Unknown => "unknown",
        Ending::Crashed(_) => "crashed",
        Ending::Hung => "hung",
    }
}

fn step(operation: &Operation, history: &LoadHistory) -> ListedStep {
    let (sql, about) = described(operation, history);
    let remark = format!(
        "{about}sent at {}, {} at {}",
        seconds(operation.invoked),
        ending(operation),
        seconds(operation.returned)
    );
    ListedStep { connection: Some(format!("c{}", operation.connection)), sql, remark }
}

/// Each operation has an event for its call and one for its reply, and its lane is busy between them.
fn timeline(proof: &[&Operation], history: &LoadHistory) -> Vec<TimelineEvent> {
    let mut moments: Vec<_> = proof.iter().flat_map(|it| [(it.invoked, *it), (it.returned, *it)]).collect();
    moments.sort_by_key(|(moment, _)| *moment);
    let mut busy = BTreeSet::new();
    let event = |(moment, operation): (Micros, &Operation)| {
        let lane = format!("c{}", operation.connection);
        let (sql, about) = described(operation, history);
        let step = if moment == operation.invoked {
            busy.insert(lane.clone());
            ListedStep { connection: None, sql, remark: format!("{about}sent at {}", seconds(moment)) }
        } else {
            busy.remove(&lane);
            ListedStep { remark: format!("{} at {}", ending(operation), seconds(moment)), ..ListedStep::default() }
        };
        let second = (moment / 1_000_000) as i64;
        let busy = busy.iter().cloned().collect();
        TimelineEvent { second, lane, text: step.text(), actor: Actor::Client, step, ending: None, busy }
    };
    moments.into_iter().map(event).collect()
}
