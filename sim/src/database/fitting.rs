//! Fits a profile to the engine at hand, before any scenario. What the engine lacks and what the profile has wrong
//! would otherwise be taken for the engine's defects.

use mvcheck_sql::ast::{Housekeeping, SessionSetting, Statement};
use mvcheck_sql::profile::Variants;
use mvcheck_sql::{Connection, Dialect, EngineError, ErrorKind, FullProfile, Outcome, Sql, Template, parse};

use super::session::{Session, SessionState, Shared};
use super::transport::Wait;

/// Asks the queries of `requires` and `only_if`. They come before `setup`, which may need what is required.
pub(super) fn leave_out_unmet(shared: &mut Shared) -> Result<(), EngineError> {
    let profile = shared.profile.clone();
    if profile.requires.is_empty() && profile.only_if.is_empty() {
        return Ok(());
    }
    shared.transport.reset(profile.dialect)?;
    for (need, query) in &profile.requires {
        if !gives_row(shared, query)? {
            return Err(EngineError::Unavailable(format!("the profile requires {need}")));
        }
    }
    for (name, query) in &profile.only_if {
        if !gives_row(shared, query)? {
            shared.profile = shared.profile.clone().edited(|parts| parts.leave_out(name));
        }
    }
    Ok(())
}

fn gives_row(shared: &mut Shared, query: &Template) -> Result<bool, EngineError> {
    let mut has_row = false;
    for text in shared.speller.catalog_query(query, &[]) {
        let reply = shared.send(Connection::default(), &Sql::of_profile(text.clone()), Wait::ToTheEnd)?.reply();
        let failed = |why| EngineError::Unavailable(format!("the profile's query `{text}` failed: {why}"));
        has_row = !reply.map_err(failed)?.rows.is_empty();
    }
    Ok(has_row)
}

/// Sends each alternative and each kind of housekeeping once, to a plain table. Only malformed SQL is an error here:
/// any other failure is for the judge, when a scenario meets it.
pub(super) fn try_spellings(shared: &mut Shared) -> Result<(), EngineError> {
    let trials = trials(&shared.profile);
    let dialect = shared.profile.dialect;
    if !trials.is_empty() {
        shared.reset(dialect)?;
    }
    for Trial { field, table, sql } in trials {
        let mut state = SessionState::default();
        let mut session = Session::new(shared, Connection::default(), &mut state);
        if let Some(table) = table
            && !matches!(session.execute(&table)?, Outcome::Done(_))
        {
            return Ok(());
        }
        match session.execute(&sql)? {
            Outcome::Failed(error) if error.kind == ErrorKind::Invalid => {
                return Err(EngineError::Unsupported(format!(
                    "the profile's `{field}`: {error}\nCorrect it, or give it an `[only_if]` if only some versions have it."
                )));
            }
            Outcome::Unknown(_) => shared.reset(dialect)?,
            _ => {}
        }
    }
    Ok(())
}

struct Trial {
    /// Where the profile has it.
    field: String,
    /// What makes its table, unless it does so itself.
    table: Option<Sql>,
    sql: Sql,
}

/// Each has a table of its own.
fn trials(profile: &FullProfile) -> Vec<Trial> {
    let (time, moment) = if profile.tables.time_column {
        (", tm DATETIME NOT NULL", ", TIMESTAMP '2024-01-01 00:00:00'")
    } else {
        ("", "")
    };
    let creation = |table: &str| statement(&format!("CREATE TABLE {table} (id INT NOT NULL, a INT{time})"));
    let using =
        |group: &str, name: &str, sql: Sql| Sql { variants: Variants([(group.into(), name.into())].into()), ..sql };
    let mut tables = (1..).map(|number| format!("t{number}"));
    let mut trials = Vec::new();
    for (group, alternatives) in &profile.tables.options {
        for (name, table) in alternatives.keys().zip(&mut tables) {
            let sql = using(&group.0, &name.0, creation(&table));
            trials.push(Trial { field: format!("tables.options.{group}.{name}"), table: None, sql });
        }
    }
    for (group, alternatives) in profile.writes.groups() {
        for (name, table) in alternatives.keys().zip(&mut tables) {
            let write = match group {
                "insert" => format!("INSERT INTO {table} VALUES (1, 1{moment})"),
                "update" => format!("UPDATE {table} SET a = 2 WHERE id = 1"),
                _ => format!("DELETE FROM {table} WHERE id = 1"),
            };
            let sql = using(group, &name.0, statement(&write));
            trials.push(Trial { field: format!("writes.{group}.{name}"), table: Some(creation(&table)), sql });
        }
    }
    for (name, table) in profile.housekeeping.keys().zip(&mut tables) {
        let work = Housekeeping {
            operation: name.to_string().into(),
            object: table.as_str().into(),
            column: Some("a".into()),
        };
        let sql = Statement::Housekeeping(work).into();
        trials.push(Trial { field: format!("housekeeping.{name}"), table: Some(creation(&table)), sql });
    }
    for name in profile.settings.keys() {
        let sql = Statement::Set(SessionSetting::OfProfile(name.to_string().into())).into();
        trials.push(Trial { field: format!("settings.{name}"), table: None, sql });
    }
    for (_, table) in profile.writes.series.iter().zip(&mut tables) {
        let sql = statement(&format!("INSERT INTO {table} SELECT i, 1{moment} FROM generate_series(1, 2) AS i"));
        trials.push(Trial { field: "writes.series".into(), table: Some(creation(&table)), sql });
    }
    trials.retain(|trial| profile.admits(&trial.sql.statement, &trial.sql.variants));
    trials
}

/// It is printed in the engine's own dialect.
fn statement(text: &str) -> Sql {
    parse(text, Dialect::default()).expect("a trial is valid SQL").statement.into()
}
