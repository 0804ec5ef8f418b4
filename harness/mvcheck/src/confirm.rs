//! Replays a finding's repro from an empty database, as its reader will.

use std::path::Path;

use mvcheck_model::Rule;
use mvcheck_reports::{Finding, FindingKind};
use mvcheck_sim::Database;
use mvcheck_sim::{Failure, LiteralResults, run_script};
use mvcheck_slt::{Options, Script};
use mvcheck_sql::{Capability, Dialect, EngineError};

use crate::report::kind_of;
use crate::workers::Workers;

/// A real engine need not fail every time.
const TRIES: usize = 5;

pub enum Recurrence {
    Fails(Box<Failure>),
    Gone,
    /// Why the engine could not be asked.
    NotRun(String),
}

/// `dialect` is the one that the user chose for scripts that do not name their own.
pub fn confirm(workers: &mut Workers, findings: &mut [Finding], dialect: Option<Dialect>) {
    let results = workers.map(findings, |engine, finding| {
        // Without the steps that were left out, the rows may be wrong in another way.
        let any_symptom = Finding { signature: String::new(), ..finding.clone() };
        finding.confirmed.or_else(|| match replay(engine, &any_symptom, dialect) {
            Recurrence::Fails(_) => Some(true),
            Recurrence::Gone => Some(false),
            Recurrence::NotRun(_) => None,
        })
    });
    for (finding, confirmed) in findings.iter_mut().zip(results) {
        finding.confirmed = confirmed;
    }
}

pub fn replay(engine: &mut Database, finding: &Finding, dialect: Option<Dialect>) -> Recurrence {
    let profile = engine.profile().summary().clone();
    let dialect = if profile.has(Capability::AnyDialect) { dialect } else { Some(profile.dialect) };
    let options = Options { engine: &profile.name, dialect };
    let script = match &finding.replay_file {
        Some(path) => Script::read(Path::new(path), options),
        None => Script::parse("repro.slt", &finding.script, options),
    };
    let script = match script {
        Ok(script) => script,
        Err(error) => return Recurrence::NotRun(format!("its repro cannot be read: {error}")),
    };
    if let Some(need) = script.unmet_need(&profile) {
        return Recurrence::NotRun(format!("its repro needs {need}"));
    }
    for _ in 0..if profile.has(Capability::Simulated) { 1 } else { TRIES } {
        let history = run_script(&script, engine, LiteralResults::Compare).history;
        if let Some(failure) = history.failures.into_iter().find(|failure| is_same(finding, failure)) {
            return Recurrence::Fails(failure.into());
        } else if let Some(
            error @ (EngineError::Interrupted | EngineError::Unavailable(_) | EngineError::Unsupported(_)),
        ) = history.stopped
        {
            return Recurrence::NotRun(format!("its repro was cut short: {error}"));
        }
    }
    Recurrence::Gone
}

/// Without the steps that were left out of the repro, the judge may put the same wrong rows down to a related rule.
fn is_same(finding: &Finding, failure: &Failure) -> bool {
    let violation = &failure.violation;
    let is_related = |rule: Rule| rule.reduces_to(violation.rule) || violation.rule.reduces_to(rule);
    let plain = |kind| if kind == FindingKind::DataLoss { FindingKind::WrongResult } else { kind };
    finding.rule.parse().is_ok_and(is_related)
        && plain(finding.kind) == plain(kind_of(violation.kind))
        && (finding.signature.is_empty() || finding.signature == failure.signature())
}
