//! Replays a finding's repro from an empty database, as its reader will.

use std::path::Path;

use mvcheck_model::{Difference, Rule};
use mvcheck_reports::{Finding, FindingKind, Run};
use mvcheck_sim::{Database, Failure, LiteralResults, Symptom, run_script};
use mvcheck_slt::{Options, Script};
use mvcheck_sql::{Capability, Dialect, EngineError, Profile};

use crate::report::{engine_of, kind_of};
use crate::workers::Workers;

/// A real engine need not fail every time.
const TRIES: usize = 5;
/// A defect that shows one time in five is missed in one run of a hundred.
const TRIES_ON_BASELINE: usize = 20;
/// A failure that there was no time to shrink has dozens of views, and each replay of it would take minutes.
const STEPS_MAX_IF_SLOW: usize = 500;

pub enum Recurrence {
    Fails(Box<Failure>),
    Gone,
    /// Why the engine could not be asked.
    NotRun(String),
}

/// `dialect` is the one that the user chose for scripts that do not name their own.
pub fn confirm(workers: &mut Workers, run: &mut Run, dialect: Option<Dialect>) {
    if let Some(baseline) = workers.baseline() {
        run.baseline.engines.insert(engine_of(baseline.summary()).to_string());
        drop_what_is_old(workers, run, dialect);
    }
    let findings = &mut run.findings;
    let results = workers.map(findings, |engine, finding| {
        if engine.profile().cost.slow_ddl && finding.statements > STEPS_MAX_IF_SLOW {
            return finding.confirmed;
        }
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

/// A defect that comes and goes may have spared the baseline by chance, so each repro is run many times there.
fn drop_what_is_old(workers: &mut Workers, run: &mut Run, dialect: Option<Dialect>) {
    let tries = if workers.profile().cost.slow_ddl { TRIES } else { TRIES_ON_BASELINE };
    let are_old = workers.map(&run.findings, |engine, finding| {
        let Ok(script) = script_of(finding, engine.profile().summary(), dialect) else { return false };
        // A script with a race is run many times anyway, and its rows differ from one time to the next.
        let has_race = script.scenario().has_race();
        let wrong_rows = |engine: &mut Database| -> Vec<Difference> {
            let runs = 0..if has_race { 1 } else { tries };
            let histories = runs.map(|_| run_script(&script, engine, LiteralResults::Compare).history);
            let failures = histories.filter_map(|history| history.into_failure(|it| is_same(finding, it)));
            failures.map(|failure| failure.violation.difference).collect()
        };
        let baseline = engine.baseline().filter(|it| has_race || !it.profile().summary().has(Capability::Simulated));
        let theirs = baseline.map(wrong_rows).unwrap_or_default();
        !theirs.is_empty() && (has_race || !is_worse(&wrong_rows(engine), &theirs, tries))
    });
    for (finding, is_old) in std::mem::take(&mut run.findings).into_iter().zip(are_old) {
        if is_old {
            *run.baseline.old.entry(format!("{}: {}", finding.rule, finding.signature)).or_default() += finding.count;
        } else {
            run.findings.push(finding);
        }
    }
}

/// Both fail. The build is worse if it always does, where the baseline seldom does or always gives other rows.
fn is_worse(own: &[Difference], theirs: &[Difference], tries: usize) -> bool {
    let is_steady = |failures: &[Difference]| failures.len() == tries && failures.iter().all(|it| *it == failures[0]);
    (own.len() == tries && 2 * theirs.len() <= tries) || (is_steady(own) && is_steady(theirs) && own[0] != theirs[0])
}

fn script_of(finding: &Finding, profile: &Profile, dialect: Option<Dialect>) -> Result<Script, String> {
    let dialect = if profile.has(Capability::AnyDialect) { dialect } else { Some(profile.dialect) };
    let options = Options { engine: &profile.name, dialect };
    let script = match &finding.replay_file {
        Some(path) => Script::read(Path::new(path), options),
        None => Script::parse("repro.slt", &finding.script, options),
    };
    let script = script.map_err(|error| format!("its repro cannot be read: {error}"))?;
    script.unmet_need(profile).map_or(Ok(script), |need| Err(format!("its repro needs {need}")))
}

pub fn replay(engine: &mut Database, finding: &Finding, dialect: Option<Dialect>) -> Recurrence {
    let profile = engine.profile().summary().clone();
    let script = match script_of(finding, &profile, dialect) {
        Ok(script) => script,
        Err(why) => return Recurrence::NotRun(why),
    };
    for _ in 0..if profile.has(Capability::Simulated) || script.scenario().has_race() { 1 } else { TRIES } {
        let mut history = run_script(&script, engine, LiteralResults::Compare).history;
        let stopped = history.stopped.take();
        if let Some(failure) = history.into_failure(|failure| is_same(finding, failure)) {
            return Recurrence::Fails(failure.into());
        } else if let Some(
            error @ (EngineError::Interrupted | EngineError::Unavailable(_) | EngineError::Unsupported(_)),
        ) = stopped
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
    let symptom = Symptom::of(violation);
    let shows_alike = |stored: Symptom| stored == symptom || (stored.is_of_rows() && symptom.is_of_rows());
    finding.rule.parse().is_ok_and(is_related)
        && finding.subject.as_ref().is_none_or(|subject| failure.names().iter().any(|it| it.to_string() == *subject))
        && plain(finding.kind) == plain(kind_of(violation.kind))
        && (finding.signature.is_empty() || finding.signature.parse().is_ok_and(shows_alike))
}
