//! `replay --override`: writes an engine's results into scripts, and into the files that they include.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use mvcheck_model::Kind;
use mvcheck_reports::ViewResult;
use mvcheck_sim::{LiteralResults, ScriptResult};
use mvcheck_slt::{Entry, Script, override_results, read_text};
use mvcheck_sql::Outcome;
use mvcheck_sql::ast::Statement;

use super::run_all;
use crate::report::{Statistics, views};
use crate::workers::Workers;

/// A file is left alone if a script that reads it breaks a law, has an error that may be mvcheck's own, or leaves a
/// view unchecked that is not among the `allowed`.
pub fn override_scripts(workers: &mut Workers, scripts: &[Script], allowed: &[String]) -> Result<Statistics, String> {
    let (mut statistics, run) = run_all(workers, scripts, LiteralResults::Ignore);
    // By the real path: replacing a symbolic link would cut it off from its file.
    let mut files: BTreeMap<PathBuf, Vec<(&Entry, &Outcome)>> = BTreeMap::new();
    let checks_its_views = |script, run| {
        let is_allowed = |view: &ViewResult| allowed.iter().any(|name| view.name.eq_ignore_ascii_case(name.trim()));
        views::of_script(script, run).iter().all(|view| !view.prevents_pass() || is_allowed(view))
    };
    let mut untouchable = BTreeSet::new();
    for (script, run) in scripts.iter().zip(&run) {
        let run =
            run.as_ref().filter(|run| can_be_trusted(script, run, &mut statistics) && checks_its_views(script, run));
        if run.is_none() {
            statistics.notes.insert(format!("{} was left as it is", script.name));
        }
        for (index, entry) in script.entries.iter().enumerate() {
            let file = &*entry.location.file;
            let path = std::fs::canonicalize(file).map_err(|error| format!("{file}: {error}"))?;
            match run.and_then(|run| run.outcomes.get(index)) {
                Some(outcome) => files.entry(path).or_default().push((entry, outcome)),
                None => drop(untouchable.insert(path)),
            }
        }
    }
    for (path, records) in files.iter().filter(|(path, _)| !untouchable.contains(*path)) {
        let name = &records[0].0.location.file;
        let old = read_text(path).map_err(|error| error.to_string())?;
        match override_results(&old, records.iter().copied()) {
            Ok(new) if new.lines().eq(old.lines()) => {}
            Ok(new) => {
                mvcheck_reports::write_atomically(path, &new).map_err(|error| error.to_string())?;
                statistics.notes.insert(format!("{name} has new results"));
                for (entry, outcome) in records.iter().filter(|(entry, outcome)| !entry.expected.expects(outcome)) {
                    if let Outcome::Failed(error) = outcome {
                        statistics.notes.insert(format!("{} now expects an error: {error}", entry.location));
                    }
                }
            }
            Err(place) => statistics.give_up(format!(
                "{place}: the record ran more than once, with different results, so its file was left as it is"
            )),
        }
    }
    Ok(statistics)
}

fn can_be_trusted(
    script: &Script,
    ScriptResult { history, outcomes, locations, .. }: &ScriptResult,
    statistics: &mut Statistics,
) -> bool {
    let is_unknown = |entry: &Entry| {
        entry.step.statement() == Some(&Statement::Opaque)
            || history.unjudged.iter().any(|(event, _)| locations[*event] == entry.location)
    };
    for (entry, outcome) in script.entries.iter().zip(outcomes).filter(|(entry, it)| !entry.expected.expects(it)) {
        match outcome {
            // That the engine cannot run it has been said already.
            Outcome::Failed(error) if error.is_limit() => return false,
            Outcome::Failed(error) if is_unknown(entry) => {
                statistics.give_up(format!(
                    "{}: mvcheck cannot tell whether the statement should fail, and it did: {error}; if it should, write \
                     `statement error` yourself",
                    entry.location
                ));
                return false;
            }
            _ => {}
        }
    }
    history.stopped.is_none() && history.failures.iter().all(|failure| failure.violation.kind == Kind::Deviation)
}
