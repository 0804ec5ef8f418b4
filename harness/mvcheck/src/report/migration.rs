//! Fills in what the first release's findings lack: their title and their steps, which they held only as text.

use mvcheck_model::literal::Want;
use mvcheck_reports::{Finding, Report};
use mvcheck_slt::{Entry, Options, Script};
use mvcheck_sql::{Action, Connection, Dialect, Speller, Sql, Step, parse_action};

use super::steps::{StepEnding, listing, timeline};

/// For each report as it is read.
pub fn migrated(mut report: Report) -> Report {
    for run in &mut report.runs {
        for finding in run.findings.iter_mut().filter(|finding| finding.title.is_empty()) {
            fill_in(finding, &run.engine.name);
        }
    }
    report
}

fn fill_in(finding: &mut Finding, engine: &str) {
    let (line, complaint) = split_place(&finding.summary).unwrap_or((usize::MAX, &finding.summary));
    finding.title = complaint.lines().next().unwrap_or(&finding.rule).into();
    let Ok(mut script) = Script::parse("repro.slt", &finding.script, Options::for_engine(engine)) else { return };
    // A repro ends at its failure. A suite, or a user's own script, goes on.
    script.entries.retain(|entry| script.is_repro || entry.location.line <= line);
    let steps: Vec<_> = script.entries.iter().map(|entry| (&entry.step, expected_ending(entry))).collect();
    finding.steps = listing(&steps, Speller::of(script.dialect), script.dialect);
    if let Some(Want::Rows(_, rows)) = script.entries.last().map(|last| &last.expected.want) {
        // A query that should merely have succeeded is written with no rows too.
        finding.right_rows = Some(rows.lines()).filter(|rows| !rows.is_empty() || !finding.extra.is_empty());
    }
    let events: Vec<_> =
        finding.timeline.iter().map(|it| (it.second, read_event(&it.lane, &it.text, script.dialect))).collect();
    finding.timeline =
        timeline(events.iter().map(|(second, (step, ending))| (*second, step, ending.clone())), script.dialect);
}

/// The summary of a script's finding begins with `file:line: `.
fn split_place(summary: &str) -> Option<(usize, &str)> {
    let (place, complaint) = summary.split_once(": ")?;
    let (file, line) = place.rsplit_once(':')?;
    [".slt", ".sql", ".test"].iter().any(|it| file.ends_with(it)).then_some((line.parse().ok()?, complaint))
}

fn expected_ending(entry: &Entry) -> Option<StepEnding> {
    match entry.expected.want {
        Want::AnyError | Want::Error(_) => Some(StepEnding::Failed(None, None)),
        Want::Waiting => Some(StepEnding::Waiting),
        _ => None,
    }
}

fn read_event(lane: &str, text: &str, dialect: Dialect) -> (Step, Option<StepEnding>) {
    let ending = |word: &str| match word {
        "waiting" => Some(StepEnding::Waiting),
        "unknown" => Some(StepEnding::Unknown),
        kind => kind.parse().ok().map(|kind| StepEnding::Failed(Some(kind), None)),
    };
    let ended = text.rsplit_once(" → ").and_then(|(step, word)| Some((step, Some(ending(word)?))));
    let (text, ending) = ended.unwrap_or((text, None));
    let connection = Connection(lane.strip_prefix('c').and_then(|number| number.parse().ok()).unwrap_or(0));
    (Step::new(connection, parse_action(text, dialect).unwrap_or_else(|_| Action::Execute(Sql::opaque(text)))), ending)
}
