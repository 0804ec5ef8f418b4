//! Reads a step of a script, and gives each `CALL mvcheck.name(…)` its meaning.

use std::str::FromStr;

use super::{Action, Race};
use crate::ast::{ExternalChange, ExternalName};
use crate::dialect::Dialect;
use crate::engine::{self, Control, Job, Point, Setting, Sql};
use crate::kept::KeptView;
use crate::limits::SPAN_SECONDS_MAX;
use crate::parse::{ParseError, external_name, parse_call, parse_fields};
use crate::value::{Seconds, Value};

type ScenarioReading<T> = Result<T, ParseError>;

/// Reads one step of a script: a statement or a `CALL mvcheck.…`.
pub fn parse_action(text: &str, dialect: Dialect) -> Result<Action, ParseError> {
    parse_call(text, |name, arguments| action(name, arguments, dialect))
        .unwrap_or_else(|| engine::parse(text, dialect).map(Action::Execute))
}

fn bad<T>(message: String) -> ScenarioReading<T> {
    Err(ParseError::Control(message))
}

fn action(name: &str, arguments: &[&str], dialect: Dialect) -> ScenarioReading<Action> {
    let sql = |text: &str| match engine::parse(text, dialect) {
        Err(ParseError::Sql(_)) => Ok(Sql::opaque(text)),
        parsed => parsed,
    };
    let until = |rest: &[&str]| rest.first().map(|point| one_of::<Point>(point, "point")).transpose();
    let stage = |rest: &[&str]| rest.first().map_or(Ok(Default::default()), |stage| one_of(stage, "schema stage"));
    let control = match (name, arguments) {
        ("send", [text, rest @ ..]) if rest.len() < 2 => {
            return Ok(Action::Send { sql: sql(text)?, until: until(rest)? });
        }
        ("await", [] | [_]) => return Ok(Action::Await { until: until(arguments)? }),
        ("lose_reply", [text]) => return Ok(Action::LoseReply(sql(text)?)),
        ("queue", [text]) => return Ok(Action::Queue(sql(text)?)),
        ("race", []) => return Ok(Action::Race(Race::default())),
        ("race", [seed, rest @ ..]) if rest.len() < 2 => {
            if let Some(other) = rest.first().filter(|it| !it.eq_ignore_ascii_case("crash")) {
                return bad(format!("mvcheck.race takes 'crash' after its seed, and not {}", Value::text(other)));
            }
            return Ok(Action::Race(Race { seed: one_of(seed, "seed")?, crashes: !rest.is_empty() }));
        }
        ("set_up", [text]) => return Ok(Action::SetUp((*text).into())),
        ("adopt", [text, why @ ..]) if why.len() < 2 => {
            let mut definition = sql(text)?;
            definition.forget_printed_text(dialect);
            return Ok(Action::Adopt { definition, unmodelled: why.first().map(|why| (*why).into()) });
        }
        ("view", [relation, query, rest @ ..]) if rest.len() < 4 => {
            let text = |text: &str| text.trim().trim_end_matches(';').to_owned();
            let [refresh, read, suspicion] =
                [0, 1, 2].map(|at| rest.get(at).map(|it| text(it)).filter(|it| !it.is_empty()));
            let view = KeptView { relation: text(relation), query: text(query), refresh, read, suspicion };
            return match view.table(dialect) {
                None => bad(format!("mvcheck.view takes a table's name first, and {} is none", Value::text(relation))),
                Some(_) if view.query.is_empty() => bad("mvcheck.view takes a query after the table's name".into()),
                Some(_) => Ok(Action::Keep(view.into())),
            };
        }
        ("restart", [] | [_]) => Control::Restart(stage(arguments)?),
        ("crash", [] | [_]) => Control::Crash(stage(arguments)?),
        ("load_schema", []) => Control::LoadSchema,
        ("disconnect", []) => Control::Disconnect,
        ("login", [user]) => Control::Login((*user).into()),
        ("advance", [time]) => Control::Advance(span(time)?),
        ("jump", [time]) => Control::Jump(time.strip_prefix('-').map_or_else(|| span(time), |back| Ok(-span(back)?))?),
        ("job", [name, rest @ ..]) if rest.len() < 2 => Control::Job { job: job(name)?, until: until(rest)? },
        ("fail", [point, severity]) => match one_of::<Point>(point, "point")? {
            point if point.is_durable() => {
                return bad(format!("nothing can fail at {point}: it has taken effect"));
            }
            point => Control::Fail { point, severity: one_of(severity, "severity")? },
        },
        ("configure", [name, value]) => Control::Configure(setting(name, value)?),
        ("meddle", [what, table]) => Control::Meddle { meddling: one_of(what, "meddling")?, table: (*table).into() },
        ("create_external", [name, columns]) => {
            Control::Outside(ExternalChange::Create { name: external(name)?, fields: parse_fields(columns)? })
        }
        ("drop_external", [name]) => Control::Outside(ExternalChange::Drop(external(name)?)),
        ("calm", []) => Control::Calm,
        ("log_metadata", []) => Control::LogMetadata,
        ("changes", [table]) => Control::Changes((*table).into()),
        ("restore_table", [table, copy]) => Control::RestoreTable { table: (*table).into(), copy: (*copy).into() },
        _ => return bad(format!("there is no mvcheck.{name} with {} arguments", arguments.len())),
    };
    Ok(control.into())
}

fn one_of<T: FromStr>(text: &str, what: &str) -> ScenarioReading<T> {
    text.parse().or_else(|_| bad(format!("{} is not a {what}", Value::text(text))))
}

fn external(text: &str) -> ScenarioReading<ExternalName> {
    let name = external_name(&text.split('.').collect::<Vec<_>>());
    name.map_or_else(|| bad(format!("'{text}' is not an external 'catalog.database.table'")), Ok)
}

fn span(text: &str) -> ScenarioReading<Seconds> {
    match humantime::parse_duration(text) {
        Ok(span) if span.as_secs() > SPAN_SECONDS_MAX => bad(format!("'{text}' is over 1,000 years of 365 days")),
        Ok(span) if span.subsec_nanos() == 0 => Ok(span.as_secs() as Seconds),
        _ => bad(format!("'{text}' is not a time in whole seconds, such as '90s' or '1h 30m'")),
    }
}

fn job(text: &str) -> ScenarioReading<Job> {
    let (kind, object) = text.split_once(' ').unwrap_or((text, ""));
    match (kind.to_ascii_lowercase().as_str(), object.trim()) {
        ("gc", "") => Ok(Job::Gc),
        ("refresh", view) if !view.is_empty() => Ok(Job::Refresh(view.into())),
        ("purge", table) if !table.is_empty() => Ok(Job::Purge(table.into())),
        _ => bad(format!("'{text}' is not 'refresh VIEW', 'purge TABLE' or 'gc'")),
    }
}

fn setting(name: &str, value: &str) -> ScenarioReading<Setting> {
    let switch = || match value.to_ascii_lowercase().as_str() {
        "1" | "true" | "on" => Ok(true),
        "0" | "false" | "off" => Ok(false),
        _ => bad(format!("{name} is 1 or 0, not '{value}'")),
    };
    let seconds = || value.parse::<u32>().map_or_else(|_| span(value), |seconds| Ok(seconds.into()));
    let positive = |number: Seconds| {
        if number > 0 { Ok(number) } else { bad(format!("{name} must be above 0")) }
    };
    Ok(match name.to_ascii_lowercase().as_str() {
        "mlog.automatic" => Setting::AutomaticLogs(switch()?),
        "disk.log_records" if value.eq_ignore_ascii_case("null") => Setting::DiskLogRecords(None),
        "disk.log_records" => Setting::DiskLogRecords(Some(one_of(value, "count")?)),
        "tenant.upgraded" => Setting::TenantUpgraded(switch()?),
        "schema.lagging" => Setting::SchemaLagging(switch()?),
        "gc.running" => Setting::GcRunning(switch()?),
        "gc.tick" => Setting::GcTick(positive(seconds()?)?),
        "gc.round" => Setting::GcRound(positive(seconds()?)?),
        "gc.batch" => Setting::GcBatch(one_of::<std::num::NonZeroU32>(value, "count above 0")?.get()),
        "materialized.view.rewrite.enabled" => Setting::RewriteEnabled(switch()?),
        "materialized.view.rewrite.timeout" => Setting::RewriteTimeout(seconds()?),
        "rewrite.cost" => Setting::RewriteCost(seconds()?),
        _ => return bad(format!("there is no setting '{name}'")),
    })
}
