//! Prints a control step as `CALL mvcheck.name(…)`.

use std::fmt;
use std::time::Duration;

use super::control::{Control, Job, SchemaStage, Setting};
use crate::ast::ExternalChange;
use crate::dialect::Dialect;
use crate::value::{Seconds, Value};

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refresh(view) => write!(f, "refresh {view}"),
            Self::Purge(table) => write!(f, "purge {table}"),
            Self::Gc => f.write_str("gc"),
        }
    }
}

fn quoted(text: &dyn fmt::Display) -> Value {
    Value::text(text.to_string())
}

fn span(seconds: Seconds) -> Value {
    let sign = if seconds < 0 { "-" } else { "" };
    Value::text(format!("{sign}{}", humantime::format_duration(Duration::from_secs(seconds.unsigned_abs()))))
}

impl Setting {
    fn name_and_value(self) -> (&'static str, Value) {
        match self {
            Self::AutomaticLogs(on) => ("mlog.automatic", on.into()),
            Self::DiskLogRecords(records) => ("disk.log_records", records.map(i64::from).into()),
            Self::TenantUpgraded(on) => ("tenant.upgraded", on.into()),
            Self::SchemaLagging(on) => ("schema.lagging", on.into()),
            Self::GcRunning(on) => ("gc.running", on.into()),
            Self::GcTick(seconds) => ("gc.tick", span(seconds)),
            Self::GcRound(seconds) => ("gc.round", span(seconds)),
            Self::GcBatch(ids) => ("gc.batch", i64::from(ids).into()),
            Self::RewriteEnabled(on) => ("materialized.view.rewrite.enabled", on.into()),
            Self::RewriteTimeout(seconds) => ("materialized.view.rewrite.timeout", span(seconds)),
            Self::RewriteCost(seconds) => ("rewrite.cost", span(seconds)),
        }
    }
}

impl Control {
    /// The procedure's name and arguments.
    fn call(&self) -> (&'static str, Vec<Value>) {
        let staged = |stage: &SchemaStage| {
            if *stage == SchemaStage::User { vec![] } else { vec![quoted(stage)] }
        };
        match self {
            Self::Restart(stage) => ("restart", staged(stage)),
            Self::Crash(stage) => ("crash", staged(stage)),
            Self::LoadSchema => ("load_schema", vec![]),
            Self::Disconnect => ("disconnect", vec![]),
            Self::Login(user) => ("login", vec![quoted(user)]),
            Self::Advance(seconds) => ("advance", vec![span(*seconds)]),
            Self::Jump(seconds) => ("jump", vec![span(*seconds)]),
            Self::Job { job, until } => {
                ("job", [quoted(job)].into_iter().chain(until.map(|point| quoted(&point))).collect())
            }
            Self::Fail { point, severity } => ("fail", vec![quoted(point), quoted(severity)]),
            Self::Configure(setting) => {
                let (name, value) = setting.name_and_value();
                ("configure", vec![name.into(), value])
            }
            Self::Meddle { meddling, table } => ("meddle", vec![quoted(meddling), quoted(table)]),
            Self::Outside(ExternalChange::Create { name, fields }) => {
                let d = Dialect::StarRocks;
                let columns: Vec<String> =
                    (fields.iter()).map(|field| format!("{} {}", d.show(&field.name), d.show(&field.ty))).collect();
                ("create_external", vec![quoted(name), quoted(&columns.join(", "))])
            }
            Self::Outside(ExternalChange::Drop(name)) => ("drop_external", vec![quoted(name)]),
            Self::Calm => ("calm", vec![]),
            Self::LogMetadata => ("log_metadata", vec![]),
            Self::Changes(table) => ("changes", vec![quoted(table)]),
            Self::RestoreTable { table, copy } => ("restore_table", vec![quoted(table), quoted(copy)]),
        }
    }
}

impl fmt::Display for Control {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, arguments) = self.call();
        let arguments: Vec<String> = arguments.iter().map(Value::to_string).collect();
        write!(f, "CALL mvcheck.{name}({})", arguments.join(", "))
    }
}
