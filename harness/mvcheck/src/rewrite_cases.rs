//! Which of HetuEngine's 47 documented cases an engine rewrites. It is free to choose, unless its profile pins them.

use mvcheck_model::literal::Expected;
use mvcheck_rewrite::decisions::{CASES, Case, INSERTS, TABLES};
use mvcheck_sim::{LiteralResults, run_script};
use mvcheck_slt::{Entry, Location, Port, Script};
use mvcheck_sql::ast::{Maintenance, Refresh, SessionSetting, Statement, ViewDef};
use mvcheck_sql::{Capability, Connection, FullProfile, Name, ParseError, Step, parse, parse_query};

use crate::report::Statistics;
use crate::scripts::record;
use crate::workers::Workers;

const VIEW: &str = "summary";

/// The judge checks each result too.
pub fn measure(workers: &mut Workers) -> Result<Statistics, ParseError> {
    let profile = workers.profile().clone();
    let mut statistics = Statistics::default();
    if !profile.summary().has(Capability::Rewrite) {
        return Ok(statistics);
    }
    let mut cases: Vec<&Case> = CASES.iter().collect();
    cases.sort_by_key(|case| case.view);
    let scripts = cases.chunk_by(|a, b| a.view == b.view).map(|group| script(group, &profile));
    let scripts = scripts.filter_map(Result::transpose).collect::<Result<Vec<_>, _>>()?;
    statistics.rewrite_cases.extend(CASES.iter().map(|case| (case.number.into(), false)));
    let runs = workers.map(&scripts, |engine, script| run_script(script, engine, LiteralResults::Compare));
    for (script, run) in scripts.iter().zip(runs) {
        record(&mut statistics, script, &run, &profile, None);
        let rewritten = run.history.events.iter().zip(&run.locations).filter(|(event, _)| event.is_rewritten());
        statistics.rewrite_cases.extend(rewritten.map(|(_, location)| (location.line as u32, true)));
    }
    Ok(statistics)
}

/// One view, and the query of each case that has it, on the line of its number. `None` if the engine has no such view.
fn script(cases: &[&Case], profile: &FullProfile) -> Result<Option<Script>, ParseError> {
    let dialect = profile.dialect;
    let name = "HetuEngine's cases";
    let entry = |case: &Case, statement, expected| {
        let location = Location { file: name.into(), line: case.number.into() };
        Entry::new(location, Step::new(Connection::default(), statement), expected)
    };
    let mut port = Port::to(profile);
    let mut set_up = Vec::new();
    for text in TABLES.iter().chain(INSERTS.iter()) {
        set_up.extend(port.statements(parse(text, dialect)?.statement));
    }
    let view = ViewDef::new(VIEW.into(), parse_query(cases[0].view, dialect)?);
    let Some(Statement::CreateView(view)) =
        port.statements(Statement::CreateView(ViewDef { rewrite: !profile.rewrite.every_view, ..view })).pop()
    else {
        return Ok(None);
    };
    let maintenance = profile.meaning.maintenance_of(&view);
    set_up.push(Statement::CreateView(view));
    if profile.meaning.starts_empty(maintenance) || maintenance == Maintenance::OnRead {
        set_up.push(Statement::Refresh(Refresh::new(VIEW.into(), None)));
    }
    for setting in [SessionSetting::Rewrite(true), SessionSetting::StaleTolerated(true)] {
        set_up.extend(port.statements(Statement::Set(setting)));
    }
    let mut entries = Vec::from_iter(set_up.into_iter().map(|it| entry(cases[0], it, Expected::default())));
    for case in cases {
        let pinned = profile.rewrite.cases.as_ref().map(|pinned| pinned.contains(&case.number));
        let views_used = pinned.map(|is_rewritten| is_rewritten.then(|| Name::new(VIEW)).into_iter().collect());
        let query = Statement::Select(parse_query(case.query, dialect)?);
        entries.push(entry(case, query, Expected { views_used, ..Expected::default() }));
    }
    Ok(Some(Script { name: name.into(), dialect, entries, ..Script::default() }))
}

#[cfg(all(test, feature = "sqlite"))]
mod tests {
    use super::*;
    use crate::engines::{EngineOptions, EngineSpec};

    /// The cases that the embedded engine rewrites, and how many findings there are.
    fn measured(pin: &str) -> (Vec<u32>, usize) {
        let text = format!("format = 1\nextends = 'embedded-hetu'\n[rewrite]\n{pin}");
        let options =
            EngineOptions { profile: Some(FullProfile::parse("pinned", &text).unwrap()), ..Default::default() };
        let mut workers = Workers::open(&|| "sqlite".parse::<EngineSpec>().unwrap().open(&options), 1).unwrap();
        let statistics = measure(&mut workers).unwrap();
        let rewritten = statistics.rewrite_cases.iter().filter(|(_, is)| **is).map(|(number, _)| *number).collect();
        (rewritten, statistics.into_run(workers.profile().summary()).findings.len())
    }

    #[test]
    fn a_pin_fails_for_a_case_that_is_lost_and_for_one_that_is_gained() {
        let (rewritten, findings) = measured("");
        assert_eq!(findings, 0);
        assert_eq!(measured(&format!("cases = {rewritten:?}")).1, 0);
        assert_ne!(measured(&format!("cases = {:?}", &rewritten[1..])).1, 0);
        assert_ne!(measured(&format!("cases = {:?}", Vec::from_iter(1..=47))).1, 0);
    }
}
