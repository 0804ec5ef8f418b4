//! Replays each finding's repro from an empty database, as its reader will.

use std::path::Path;

use mvcheck_model::Rule;
use mvcheck_reports::{Finding, Kind};
use mvcheck_sim::{Failure, LiteralResults, run_script};
use mvcheck_slt::{Options, Script};
use mvcheck_sql::{Capability, Dialect, Engine, EngineError};

use crate::report::kind_of;
use crate::workers::Workers;

/// `dialect` is the one that the user chose for scripts that do not name their own.
pub fn confirm(workers: &mut Workers, findings: &mut [Finding], dialect: Option<Dialect>) {
    let results = workers.map(findings, |engine, it| it.confirmed.or_else(|| fails_again(engine, it, dialect)));
    for (finding, confirmed) in findings.iter_mut().zip(results) {
        finding.confirmed = confirmed;
    }
}

/// `None` if the engine could not be asked.
fn fails_again(engine: &mut dyn Engine, finding: &Finding, dialect: Option<Dialect>) -> Option<bool> {
    let profile = engine.profile().clone();
    let dialect = if profile.has(Capability::AnyDialect) { dialect } else { Some(profile.dialect) };
    let options = Options { engine: &profile.name, dialect };
    let script = match &finding.replay_file {
        Some(path) => Script::read(Path::new(path), options),
        None => Script::parse("repro.slt", &finding.script, options),
    };
    let Ok(script) = script else { return Some(false) };
    let history = run_script(&script, engine, LiteralResults::Compare).history;
    match history.stopped {
        _ if history.failures.iter().any(|failure| is_same(finding, failure)) => Some(true),
        Some(EngineError::Interrupted | EngineError::Unavailable(_)) => None,
        _ => Some(false),
    }
}

/// Without the steps that were left out of the repro, the judge may put the same wrong rows down to a related rule.
fn is_same(finding: &Finding, Failure { violation, .. }: &Failure) -> bool {
    let is_related = |rule: Rule| rule.reduces_to(violation.rule) || violation.rule.reduces_to(rule);
    let plain = |kind| if kind == Kind::DataLoss { Kind::WrongResult } else { kind };
    finding.rule.parse().is_ok_and(is_related) && plain(finding.kind) == plain(kind_of(violation.kind))
}
