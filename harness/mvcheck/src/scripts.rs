//! Runs the built-in suites, and scripts that users name.

use mvcheck_sim::features;
use mvcheck_slt::{Played, Script, ScriptError};
use mvcheck_sql::{Engine, Profile};

use crate::ledger::{Ledger, finding};
use crate::workers::Workers;

/// Those that the engine can run. The others' rules come out as unsupported or unreached.
pub fn run_suites(workers: &mut Workers) -> Result<Ledger, ScriptError> {
    let profile = workers.profile().clone();
    let all = mvcheck_slt::suites()
        .iter()
        .map(|suite| Ok((suite, suite.script(&profile.name)?)))
        .collect::<Result<Vec<_>, _>>()?;
    let (runnable, skipped): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|(_, script)| script.unmet_need(&profile).is_none());

    let mut ledger = Ledger::default();
    let played = workers.map(&runnable, |engine, (_, script)| script.play(engine));
    for ((suite, _), played) in runnable.iter().zip(played) {
        // A suite's steps are not shrunk, so it is known by its name and not by all that it happens to use.
        record(&mut ledger, &played, &profile, Some((suite.name, suite.text)));
    }
    if !skipped.is_empty() {
        ledger.notes.insert(format!(
            "{} of {} suites need what the engine lacks",
            skipped.len(),
            skipped.len() + runnable.len()
        ));
    }
    Ok(ledger)
}

/// A script that the engine cannot run, or that checks nothing, makes the run inconclusive.
pub fn run_scripts(workers: &mut Workers, scripts: &[Script]) -> (Ledger, Vec<Option<Played>>) {
    let profile = workers.profile().clone();
    let played = workers.map(scripts, |engine, script| {
        script.unmet_need(engine.profile()).is_none().then(|| script.play(engine))
    });
    let mut ledger = Ledger::default();
    for (script, played) in scripts.iter().zip(&played) {
        let Some(played) = played else {
            let need = script.unmet_need(&profile).unwrap_or_default();
            ledger.give_up(format!("{} needs {need}, which {} lacks", script.name, profile.name));
            continue;
        };
        record(&mut ledger, played, &profile, None);
        if script.entries.is_empty() {
            ledger.give_up(format!("{} has no statements", script.name));
        } else if let Some(error @ mvcheck_sql::EngineError::Unsupported(_)) = &played.trial.stopped
        {
            ledger.give_up(format!("{} was cut short: {error}", script.name));
        }
        if let Some(why) = &played.trial.lost {
            ledger
                .set_aside(format!("the model could not follow {} to its end: {why}", script.name));
        }
    }
    (ledger, played)
}

fn record(ledger: &mut Ledger, played: &Played, profile: &Profile, suite: Option<(&str, &str)>) {
    ledger.count(&played.trial);
    for (failure, (location, mismatch)) in played.trial.failures.iter().zip(&played.sites) {
        let features =
            suite.map_or_else(|| features(failure), |(name, _)| [format!("suite:{name}")].into());
        let mut finding = finding(failure, features, None, profile);
        finding.summary = format!("{location}: {}", finding.summary);
        if let Some(mismatch) = mismatch.clone() {
            (finding.expected, finding.actual) = (mismatch.expected, mismatch.actual);
            (finding.missing, finding.extra) = (mismatch.missing, mismatch.extra);
            // The judge has no objection, so only the script's own results can show it again.
            let own_text = || {
                std::fs::read_to_string(&*location.file)
                    .ok()
                    .filter(|_| location.file.ends_with(".slt"))
            };
            finding.script =
                suite.map(|(_, text)| text.to_owned()).or_else(own_text).unwrap_or(finding.script);
        }
        ledger.findings.push(finding);
    }
}
