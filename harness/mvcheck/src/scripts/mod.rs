//! Runs the built-in suites, and scripts that users name.

mod errors;
mod overriding;

use std::collections::BTreeSet;
use std::path::Path;

use mvcheck_reports::counted;
use mvcheck_sim::{Basis, Feature, LiteralResults, ScriptResult, run_script};
use mvcheck_slt::{Script, ScriptError, Suite};
use mvcheck_sql::{EngineError, FullProfile, Outcome, Speller};

use crate::report::Statistics;
use crate::report::finding;
use crate::report::views;
use crate::workers::Workers;
pub use overriding::override_scripts;

/// Those that the engine can run. The others' rules come out as unsupported or unreached.
pub fn run_suites(workers: &mut Workers, suites: &[Suite]) -> Result<Statistics, ScriptError> {
    let profile = workers.profile().clone();
    let mut runnable = Vec::new();
    for suite in suites {
        runnable.extend(suite.script_for(&profile)?.ok().map(|script| (suite, script)));
    }

    let mut statistics = Statistics::default();
    let run = workers.map(&runnable, |engine, (_, script)| run_script(script, engine, LiteralResults::Compare));
    for ((suite, script), run) in runnable.iter().zip(run) {
        record(&mut statistics, script, &run, &profile, Some(suite));
        if let Some(reason) = errors::first_limit(script, &run) {
            statistics.give_up(reason);
        }
    }
    if let skipped @ 1.. = suites.len() - runnable.len() {
        statistics
            .notes
            .insert(format!("{skipped} of {} suites were skipped, for features that the engine lacks", suites.len()));
    }
    Ok(statistics)
}

/// A script that the engine cannot run, or whose views go unchecked, makes the run inconclusive.
pub fn run_scripts(workers: &mut Workers, scripts: &[Script]) -> Statistics {
    run_all(workers, scripts, LiteralResults::Compare).0
}

fn run_all(
    workers: &mut Workers,
    scripts: &[Script],
    results: LiteralResults,
) -> (Statistics, Vec<Option<ScriptResult>>) {
    let profile = workers.profile().clone();
    let run = workers.map(scripts, |engine, script| {
        script.unmet_need(profile.summary()).is_none().then(|| run_script(script, engine, results))
    });
    let mut statistics = Statistics::default();
    for (script, run) in scripts.iter().zip(&run) {
        if let Some(run) = run {
            record_script(&mut statistics, &script.as_meant(&profile), run.clone(), &profile, results);
        } else {
            let need = script.unmet_need(profile.summary()).unwrap_or_default();
            statistics.give_up(format!("{} needs {need}, which {} lacks", script.name, profile.summary().name));
        }
    }
    (statistics, run)
}

/// Beside its findings, accounts for the script's views and for every statement that did not do its work.
fn record_script(
    statistics: &mut Statistics,
    script: &Script,
    mut run: ScriptResult,
    profile: &FullProfile,
    results: LiteralResults,
) {
    let name = &script.name;
    let refusal = run.history.stopped.take_if(|error| matches!(error, EngineError::Unsupported(_)));
    record(statistics, script, &run, profile, None);
    statistics.earlier.views.extend(views::of_script(script, &run));
    if script.skipped > 0 && !script.is_repro {
        statistics.notes.insert(format!("{name} skips {}", counted(script.skipped, "record")));
    }
    statistics.notes.extend(moves(script, &run, profile));
    if let (true, Some(place), Some(why)) = (run.ends_unjudged(), &run.inconclusive_at, &run.history.inconclusive) {
        statistics.give_up(format!("{place}: no result after this was checked, since the model stopped here: {why}"));
    }
    if script.entries.is_empty() {
        statistics.give_up(format!("{name} has no statements"));
    } else if let Some(error) = refusal {
        let next = script.entries.get(run.outcomes.len());
        let place = next.map_or_else(|| name.clone(), |entry| entry.location.to_string());
        statistics.give_up(match error {
            EngineError::Unsupported(what) if what.ends_with("--allow-global") => {
                format!("{place}: a script runs in a scratch database, and mvcheck does not send {what}")
            }
            error => format!("{place}: the script was cut short: {error}"),
        });
    } else if let Some(reason) = errors::first_limit(script, &run) {
        statistics.give_up(reason);
    } else if results == LiteralResults::Compare {
        errors::record(statistics, script, &run);
    }
}

/// Shows each of the user's views that the profile has put in other words.
fn moves(script: &Script, run: &ScriptResult, profile: &FullProfile) -> Vec<String> {
    let taken = || script.entries.iter().zip(&run.outcomes);
    let steps = taken().map(|(entry, outcome)| (&entry.step, matches!(outcome, Outcome::Done(_))));
    let spelt = Speller::new(profile, script.dialect).transcribe(steps);
    let mut seen = BTreeSet::new();
    let moved = taken().zip(spelt).filter_map(|((entry, _), spelt)| {
        let text = entry.step.action.sql()?.verbatim().filter(|text| seen.insert(*text))?;
        let sent = spelt.statements?.join("; ");
        let sent_as = if sent.is_empty() { "needs no statement".into() } else { format!("is sent as `{sent}`") };
        (sent != text).then(|| format!("{} {sent_as}", entry.location))
    });
    moved.collect()
}

pub fn record(
    statistics: &mut Statistics,
    script: &Script,
    run: &ScriptResult,
    profile: &FullProfile,
    suite: Option<&Suite>,
) {
    statistics.count(&run.history);
    if let (Some(why), Some(place), None) = (&run.history.inconclusive, &run.inconclusive_at, suite) {
        statistics.set_aside(&format!("the model could follow no further: {why}"), Some(place.to_string()));
    }
    if !run.history.old.is_empty() && run.history.failures.is_empty() && run.outcomes.len() < script.entries.len() {
        let place = run.locations.last().map(ToString::to_string);
        statistics.set_aside("the rest of a script, after a failure that the baseline has too", place);
    }
    for (event, unjudged) in &run.history.unjudged {
        statistics.count_unjudged(unjudged, run.locations[*event].to_string());
    }
    for (failure, (location, basis)) in run.history.failures.iter().zip(&run.sites) {
        // A suite's steps are not shrunk, so it is known by its name and not by all that it happens to use.
        let features =
            suite.map_or_else(|| failure.features(), |it| [Feature::Named(format!("suite:{}", it.name))].into());
        let mut finding = finding(failure, features, None, profile);
        finding.summary = format!("{location}: {}", finding.summary);
        finding.confirmed = script.is_repro.then_some(true);
        if let Basis::Literal(mismatch) = basis.clone() {
            finding.expected = mismatch.expected;
            finding.actual = mismatch.actual;
            finding.missing = mismatch.missing;
            finding.extra = mismatch.extra;
            // The judge has no objection, so only the script's own results can show it again.
            match suite.map(|suite| suite.text.to_owned()).or_else(|| self_contained_text(script)) {
                Some(text) => finding.script = text,
                None => finding.replay_file = Some(script.name.clone()),
            }
        }
        statistics.findings.push(finding);
    }
}

/// The script's text, if that would mean the same as a `.slt` file in another folder.
fn self_contained_text(script: &Script) -> Option<String> {
    let includes_nothing = script.entries.iter().all(|entry| *entry.location.file == script.name);
    (script.name.ends_with(".slt") && includes_nothing).then(|| mvcheck_slt::read_text(Path::new(&script.name)).ok())?
}
