//! Runs the built-in suites, and scripts that users name.

use std::path::Path;

use mvcheck_model::Kind;
use mvcheck_sim::features;
use mvcheck_slt::{Basis, Entry, Played, Script, ScriptError, Suite, override_results, watching_views};
use mvcheck_sql::ast::Statement;
use mvcheck_sql::system::{CATALOG_DATABASE, DATABASE};
use mvcheck_sql::{EngineError, ErrorKind, Outcome, Profile, Sql, SqlError};

use crate::ledger::{Ledger, finding};
use crate::workers::Workers;

/// Those that the engine can run. The others' rules come out as unsupported or unreached.
pub fn run_suites(workers: &mut Workers, suites: &[Suite]) -> Result<Ledger, ScriptError> {
    let profile = workers.profile().clone();
    let all = suites.iter().map(|suite| Ok((suite, suite.script_for(&profile)?))).collect::<Result<Vec<_>, _>>()?;
    let (runnable, skipped): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|(_, script)| script.unmet_need(&profile).is_none());

    let mut ledger = Ledger::default();
    let played = workers.map(&runnable, |engine, (_, script)| script.play(engine));
    for ((suite, _), played) in runnable.iter().zip(played) {
        // A suite's steps are not shrunk, so it is known by its name and not by all that it happens to use.
        record(&mut ledger, &played, &profile, Some(suite));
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
pub fn run_scripts(workers: &mut Workers, scripts: &[Script]) -> Ledger {
    play_all(workers, scripts).0
}

/// Writes the engine's results into the scripts' files, unless they break a law.
pub fn override_scripts(workers: &mut Workers, scripts: &[Script]) -> Result<Ledger, String> {
    let bare: Vec<Script> = scripts.iter().map(Script::without_results).collect();
    let (mut ledger, played) = play_all(workers, &bare);
    for (script, played) in scripts.iter().zip(played) {
        let is_sound = |Played { trial, .. }: &Played| {
            trial.stopped.is_none() && trial.failures.iter().all(|failure| failure.violation.kind == Kind::Deviation)
        };
        let Some(played) = played.filter(is_sound) else {
            ledger.notes.insert(format!("{} was left as it is", script.name));
            continue;
        };
        let path = Path::new(&script.name);
        let old = mvcheck_slt::read_text(path).map_err(|error| error.to_string())?;
        let new = override_results(&old, script.entries.iter().zip(&played.outcomes));
        if !new.lines().eq(old.lines()) {
            mvcheck_reports::write_atomically(path, &new).map_err(|error| error.to_string())?;
            ledger.notes.insert(format!("{} has new results", script.name));
        }
    }
    Ok(ledger)
}

fn play_all(workers: &mut Workers, scripts: &[Script]) -> (Ledger, Vec<Option<Played>>) {
    let profile = workers.profile().clone();
    let played =
        workers.map(scripts, |engine, script| script.unmet_need(&profile).is_none().then(|| script.play(engine)));
    let mut ledger = Ledger::default();
    for (script, played) in scripts.iter().zip(&played) {
        match played {
            Some(played) => record_script(&mut ledger, script, played.clone(), &profile),
            None => ledger.give_up(format!(
                "{} needs {}, which {} lacks",
                script.name,
                script.unmet_need(&profile).unwrap_or_default(),
                profile.name
            )),
        }
    }
    (ledger, played)
}

/// Beside its findings, says what kept any part of the script from the model.
fn record_script(ledger: &mut Ledger, script: &Script, mut played: Played, profile: &Profile) {
    let name = &script.name;
    let refusal = played.trial.stopped.take_if(|error| matches!(error, EngineError::Unsupported(_)));
    record(ledger, &played, profile, None);
    if script.entries.is_empty() {
        ledger.give_up(format!("{name} has no statements"));
    } else if let Some(error) = refusal {
        let next = script.entries.get(played.outcomes.len());
        let place = next.map_or_else(|| name.clone(), |entry| entry.location.to_string());
        ledger.give_up(match error {
            EngineError::Unsupported(what) if what.ends_with("--allow-global") => {
                format!("{place}: a script runs in a scratch database, and mvcheck does not send {what}")
            }
            error => format!("{place}: the script was cut short: {error}"),
        });
    }
    if script.watches_views {
        record_errors(ledger, script, &played);
    }
    if let (Some(why), Some(place)) = (&played.trial.lost, &played.lost_at) {
        ledger.set_aside(format!("{place}: the model could follow no further: {why}"));
    }
    if played.own_answers > 0 {
        ledger.notes.insert(format!(
            "{name}: {} read(s) of a view were beyond the model, and were compared with the engine's own \
             answer to the view's query",
            played.own_answers
        ));
    }
}

/// Plain SQL does not say what should fail. An error that is no finding may yet mean that the views which the script
/// was written to check were never made.
fn record_errors(ledger: &mut Ledger, script: &Script, played: &Played) {
    let is_finding = |entry: &Entry| {
        let mut failures = played.trial.failures.iter().zip(&played.sites);
        failures.any(|(it, (place, _))| *place == entry.location && it.violation.error.is_some())
    };
    let taken = script.entries.iter().zip(&played.outcomes).filter(|(entry, _)| !is_finding(entry));
    let errors: Vec<_> = taken
        .filter_map(|(entry, outcome)| match outcome {
            Outcome::Failed(error) => Some((&entry.location, entry.step.action.sql()?, error)),
            _ => None,
        })
        .collect();
    let spoiler =
        errors.iter().find_map(|(place, sql, error)| Some(format!("{place}: {}: {error}", why_it_spoils(sql, error)?)));
    match (spoiler, errors.first()) {
        (Some(reason), _) => ledger.give_up(reason),
        (None, Some((place, _, error))) => {
            let count = errors.len();
            ledger.notes.insert(format!("{count} statement(s) failed as they may, first {place}: {error}"));
        }
        (None, None) => {}
    }
}

fn why_it_spoils(sql: &Sql, error: &SqlError) -> Option<String> {
    let foreign = sql.databases.iter().find(|it| !it.is(DATABASE) && !it.is(CATALOG_DATABASE));
    let has_odd_space = |text: &String| text.contains(|c: char| c.is_whitespace() && !c.is_ascii());
    Some(match (&sql.statement, foreign) {
        _ if matches!(error.kind, ErrorKind::Constraint | ErrorKind::Data) => return None,
        (_, Some(database)) => format!(
            "a script runs in a scratch database, and this names the database `{database}`; take that off its names"
        ),
        _ if sql.typed.as_ref().is_some_and(has_odd_space) => {
            "the statement has a space that is not ASCII, such as a no-break space, and it failed".into()
        }
        (Statement::Opaque, _) => "mvcheck cannot read the statement, and it failed".into(),
        (Statement::CreateView(view), _) => {
            format!("{} was not created, and so goes unchecked", view.name)
        }
        _ => return None,
    })
}

fn record(ledger: &mut Ledger, played: &Played, profile: &Profile, suite: Option<&Suite>) {
    ledger.count(&played.trial);
    for (failure, (location, basis)) in played.trial.failures.iter().zip(&played.sites) {
        let features = suite.map_or_else(|| features(failure), |it| [format!("suite:{}", it.name)].into());
        let mut finding = finding(failure, features, None, profile);
        finding.summary = format!("{location}: {}", finding.summary);
        match basis.clone() {
            Basis::Model => {}
            Basis::OwnAnswer => finding.script = watching_views(&finding.script),
            Basis::Literal(mismatch) => {
                (finding.expected, finding.actual) = (mismatch.expected, mismatch.actual);
                (finding.missing, finding.extra) = (mismatch.missing, mismatch.extra);
                // The judge has no objection, so only the script's own results can show it again.
                let own_text = || {
                    let is_slt = location.file.ends_with(".slt");
                    is_slt.then(|| mvcheck_slt::read_text(Path::new(&*location.file)).ok()).flatten()
                };
                let text = suite.map(|suite| suite.text.to_owned()).or_else(own_text);
                finding.script = text.unwrap_or(finding.script);
            }
        }
        ledger.findings.push(finding);
    }
}
