//! Errors in a script that are no finding, and may yet mean that it did not test what it was written to test.

use mvcheck_reports::counted;
use mvcheck_sim::ScriptResult;
use mvcheck_slt::{Entry, Script};
use mvcheck_sql::ast::Statement;
use mvcheck_sql::oceanbase::CATALOG_DATABASE;
use mvcheck_sql::system::DATABASE;
use mvcheck_sql::tokens::first_odd_space;
use mvcheck_sql::{Dialect, Effect, ErrorKind, Outcome, Sql, SqlError};

use crate::report::Statistics;

/// The failed statements that the script does not expect to fail, and that are no findings.
fn unexpected<'a>(
    script: &'a Script,
    run: &'a ScriptResult,
) -> impl Iterator<Item = (&'a Entry, &'a Sql, &'a SqlError)> {
    let is_finding = |entry: &Entry| run.sites.iter().any(|(place, _)| *place == entry.location);
    script.entries.iter().zip(&run.outcomes).filter_map(move |(entry, outcome)| match outcome {
        Outcome::Failed(error) if !entry.expected.expects(outcome) && !is_finding(entry) => {
            Some((entry, entry.step.action.sql()?, error))
        }
        _ => None,
    })
}

/// Names the first record whose stated result a built-in engine could not compute.
pub(super) fn first_limit(script: &Script, run: &ScriptResult) -> Option<String> {
    let (entry, _, error) =
        unexpected(script, run).find(|(entry, _, error)| error.is_limit() && entry.expected.is_stated())?;
    let advice = "run the script on a server, with `--engine`";
    Some(format!("{}: this engine cannot run the statement: {}; {advice}", entry.location, error.message))
}

pub(super) fn record(statistics: &mut Statistics, script: &Script, run: &ScriptResult) {
    let errors: Vec<_> = unexpected(script, run).collect();
    let Some((first, _, first_error)) = errors.first() else { return };
    let has_succeeded = |effect: &Effect| {
        let mut done = script.entries.iter().zip(&run.outcomes).filter(|(_, it)| matches!(it, Outcome::Done(_)));
        done.any(|(entry, _)| entry.step.action.sql().is_some_and(|sql| Effect::of(sql, script.dialect) == *effect))
    };
    let is_about_views = !run.history.views.is_empty() || run.history.coverage.checks == 0;
    let why_inconclusive = |sql: &Sql, error: &SqlError| {
        let effect = Effect::of(sql, script.dialect);
        let unreadable = why_unreadable(sql, script.dialect);
        let what = match effect {
            Effect::Write => "write",
            Effect::Refresh { .. } => "refresh",
            Effect::Commit => "commit",
            // The table of views accounts for it.
            Effect::CreateView { .. } => return unreadable.filter(|_| sql.statement != Statement::Opaque),
            _ => return unreadable.filter(|_| !is_meant(error)),
        };
        if !is_meant(error) {
            unreadable.or_else(|| is_about_views.then(|| format!("the {what} failed, and so tested nothing")))
        } else {
            // A script may be about a write that breaks a constraint, if it has others that do not.
            (is_about_views && !has_succeeded(&effect) && run.history.inconclusive.is_some())
                .then(|| format!("every {what} like this one failed"))
        }
    };
    let has_failed_query = errors.iter().any(|(_, sql, _)| Effect::of(sql, script.dialect) == Effect::Query);
    let has_no_result = run.history.coverage.checks == 0 && (has_failed_query || errors.len() == run.outcomes.len());
    let is_of_refused_view = |sql: &Sql| {
        let mut refused = run.history.views.iter().filter(|view| view.refusal.is_some());
        matches!(sql.statement, Statement::Refresh(_))
            && refused.any(|view| sql.statement.subject() == Some(&view.name))
    };
    let mut candidates = errors.iter().filter(|(_, sql, _)| !is_of_refused_view(sql));
    if let Some((entry, why, error)) =
        candidates.find_map(|(entry, sql, error)| Some((entry, why_inconclusive(sql, error)?, error)))
    {
        statistics.give_up(format!("{}: {why}: {error}; correct the statement, or take it out", entry.location));
    } else if has_no_result {
        statistics
            .give_up(format!("{}: a statement failed, and no result was compared: {first_error}", first.location));
    } else {
        let failed = counted(errors.len(), "statement");
        statistics
            .notes
            .insert(format!("{failed} failed with an allowed error, first {}: {first_error}", first.location));
    }
}

/// Whether a script might provoke the error on purpose. Any other is a typing mistake, or a missing feature.
fn is_meant(error: &SqlError) -> bool {
    use ErrorKind as E;
    !error.is_limit()
        && matches!(
            error.kind,
            E::Constraint | E::Data | E::Conflict | E::DiskFull | E::Injected | E::NeedsLog | E::Denied
        )
}

fn why_unreadable(sql: &Sql, dialect: Dialect) -> Option<String> {
    if let Some(database) = sql.databases.iter().find(|it| !it.is(DATABASE) && !it.is(CATALOG_DATABASE)) {
        Some(format!("a script runs in a scratch database, and this names the schema or the database `{database}`"))
    } else if let Some((_, space)) = sql.user_text.as_ref().and_then(|text| first_odd_space(text, dialect)) {
        Some(format!("the statement has {space}, and it failed"))
    } else {
        (sql.statement == Statement::Opaque).then(|| "mvcheck cannot read the statement, and it failed".into())
    }
}
