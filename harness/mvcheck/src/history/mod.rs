//! Saved histories. Each is migrated to a race, and judged as any other is.

mod file;
mod migration;

use mvcheck_model::{Judge, Objection};
use mvcheck_reports::{Finding, Run};
use mvcheck_sim::{Event, Failure, Feature};
use mvcheck_sql::profile::built_in;
use mvcheck_sql::{Dialect, Outcome, Profile};

use self::file::SavedHistory;
use crate::report::{Statistics, finding};

/// `name` is for messages. The error says where the text is damaged.
pub fn check(name: &str, text: &str) -> Result<Run, String> {
    let saved = SavedHistory::read(name, text)?;
    let (set_up, race) = migration::migrated(&saved);
    let profile = built_in::of(Dialect::Postgres);
    let mut judge = Judge::new(profile);
    for step in &set_up {
        judge
            .observe(step, &Outcome::done())
            .map_err(|_| format!("{name}: not an mvcheck history: its relations clash"))?;
    }
    let ruling = judge.observe_race(&race);

    let mut statistics = Statistics::default();
    statistics.count_coverage(judge.coverage());
    statistics.earlier.totals.scenarios = 1;
    statistics.earlier.totals.steps = saved.operations.len() as u64;
    ruling.unjudged.iter().for_each(|it| statistics.count_unjudged(it, name.into()));
    match (ruling.objection, ruling.blamed) {
        (Some(Objection::Violation(violation)), Some(blamed)) => {
            let steps = set_up.into_iter().filter(|it| it.statement().is_some_and(|it| it.is_administrative()));
            let events = steps.chain([blamed.step]).map(|step| Event::new(step, Outcome::done())).collect();
            let features = [Feature::Named("driver:threads".into())].into();
            let found = finding(&Failure::new(*violation, profile.dialect, events), features, None, profile);
            statistics.findings.push(Finding { script: text.into(), right_rows: None, ..found });
        }
        (Some(Objection::Inconclusive(why)), _) => statistics.give_up(format!("{name}: {why}")),
        _ if judge.coverage().checks == 0 => {
            statistics.give_up(format!("{name}: nothing was read that could be judged"))
        }
        _ if !saved.is_whole() => statistics.give_up(format!("{name}: the history is cut short")),
        _ => {}
    }
    let SavedHistory { engine, version, .. } = saved;
    Ok(statistics.into_run(&Profile { name: engine, version, capabilities: [].into(), ..profile.summary().clone() }))
}
