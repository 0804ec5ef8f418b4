//! How many of HetuEngine's 47 documented cases an engine rewrites. Rewriting more or fewer is no fault.

use mvcheck_rewrite::decisions::{CASES, Case, INSERTS, TABLES};
use mvcheck_sim::{History, run};
use mvcheck_sql::ast::{SessionSetting, Statement, ViewDef};
use mvcheck_sql::{Capability, Connection, FullProfile, Outcome, ParseError, Scenario, Step, parse, parse_query};

use crate::report::Statistics;
use crate::report::finding;
use crate::workers::Workers;

/// The judge checks each result too.
pub fn measure(workers: &mut Workers) -> Result<Statistics, ParseError> {
    let profile = workers.profile().clone();
    let mut statistics = Statistics::default();
    if !profile.summary().has(Capability::Rewrite) {
        return Ok(statistics);
    }
    let mut cases: Vec<&Case> = CASES.iter().collect();
    cases.sort_by_key(|case| case.view);
    let groups: Vec<&[&Case]> = cases.chunk_by(|a, b| a.view == b.view).collect();
    let scenarios = groups.iter().map(|group| scenario(group, &profile)).collect::<Result<Vec<_>, _>>()?;
    for (group, history) in groups.iter().zip(workers.map(&scenarios, run)) {
        statistics.count(&history);
        for (_, unjudged) in &history.unjudged {
            statistics.count_unjudged(unjudged, format!("HetuEngine's case {}", group[0].number));
        }
        statistics.rewrite_cases.extend(group.iter().map(|case| case.number.into()).zip(rewritten(&history)));
        statistics
            .findings
            .extend(history.failures.iter().map(|failure| finding(failure, failure.features(), None, &profile)));
    }
    Ok(statistics)
}

/// One view, and the query of each case that has it.
fn scenario(cases: &[&Case], profile: &FullProfile) -> Result<Scenario, ParseError> {
    let dialect = profile.dialect;
    let mut statements = Vec::new();
    for text in TABLES.iter().chain(INSERTS.iter()) {
        statements.push(parse(text, dialect)?.statement);
    }
    let view = ViewDef::new("summary".into(), parse_query(cases[0].view, dialect)?);
    statements.push(Statement::CreateView(ViewDef { rewrite: !profile.rewrite.every_view, ..view }));
    statements.extend([SessionSetting::Rewrite(true), SessionSetting::StaleTolerated(true)].map(Statement::Set));
    for case in cases {
        statements.push(Statement::Select(parse_query(case.query, dialect)?));
    }
    Ok(Scenario { dialect, steps: statements.into_iter().map(|it| Step::new(Connection::default(), it)).collect() })
}

fn rewritten(history: &History) -> impl Iterator<Item = bool> {
    let queries = history.events.iter().filter(|event| matches!(event.step.statement(), Some(Statement::Select(_))));
    queries.map(|event| matches!(&event.outcome, Outcome::Done(reply) if !reply.views_used.is_empty()))
}
