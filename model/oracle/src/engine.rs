//! The model, run as an engine: for trying scripts and suites against the rules themselves.

use std::collections::BTreeMap;
use std::sync::Arc;

use mvcheck_sql::ast::{Maintenance, Query, Statement, TableDef};
use mvcheck_sql::oceanbase::log_name;
use mvcheck_sql::{
    Capability, Connection, Control, Dialect, Engine, EngineError, ErrorKind, FullProfile, Isolation, Name, Outcome,
    Point, Profile, Reply, Row, Sql, SqlError, Value, resolve,
};

use crate::eval::values;
use crate::halt::{Halt, Modelled, unmodelled};
use crate::model::{AllowedErrors, Model, View};
use crate::rule::Rule;

/// It accepts every view that it can compute, and has no clock, no jobs and no rewrite.
#[derive(Clone)]
pub struct ModelEngine {
    profile: FullProfile,
    model: Model,
    /// DDL that is waiting for a writer.
    waiting: BTreeMap<Connection, Sql>,
}

impl Default for ModelEngine {
    fn default() -> Self {
        use Capability as C;
        let capabilities = [
            C::Connections,
            C::Savepoints,
            C::Logs,
            C::NestedViews,
            C::RealTimeViews,
            C::Partitions,
            C::PartitionRefresh,
            C::AutomaticLogs,
            C::RecycleBin,
            C::TableRestore,
            C::Users,
            C::Disposable,
            C::AnyDialect,
            C::Restart,
            C::Crash,
            C::LogMetadata,
            C::RowBinlog,
            C::ViewDependencies,
            C::ExternalTables,
            C::EveryWriteViews,
            C::EventualViews,
            C::InsertOnlyViews,
            C::Projections,
            C::RefreshWindows,
            C::OnReadViews,
            C::ViewsByPartition,
            C::Housekeeping,
        ];
        let profile = Profile {
            name: "model".into(),
            version: env!("CARGO_PKG_VERSION").into(),
            dialect: Dialect::default(),
            isolation: Isolation::ReadCommitted,
            capabilities: capabilities.into(),
        };
        let profile = FullProfile::simulated(None, &profile);
        Self { model: Model::new(&profile), profile, waiting: BTreeMap::new() }
    }
}

impl ModelEngine {
    /// With this profile's dialect and meaning, and only its capabilities.
    pub fn with_profile(profile: &FullProfile) -> Self {
        let profile = FullProfile::simulated(Some(profile), Self::default().profile());
        Self { model: Model::new(&profile), profile, waiting: BTreeMap::new() }
    }

    pub fn is_in_transaction(&self, connection: Connection) -> bool {
        self.model.transaction(connection).is_some()
    }

    pub fn resolved_profile(&self) -> &FullProfile {
        &self.profile
    }

    /// With the constraints that were added later, and its enums and domains filled in.
    pub fn table(&self, name: &Name) -> Option<&TableDef> {
        self.model.tables.get(name).map(|table| &*table.def)
    }

    /// As the judge takes in an [`Action::Adopt`](mvcheck_sql::Action::Adopt).
    pub fn adopt(&mut self, definition: &Sql, unmodelled: Option<&str>, rows: &[Row]) {
        self.model.adopt(Connection::default(), definition, unmodelled, rows);
    }

    pub fn resolve(&self, query: &Query) -> Result<Query, SqlError> {
        resolve::query(query, &self.model, self.model.meaning)
    }

    /// The last rows to have been inserted and committed, oldest first. It costs the same however large the table is.
    pub fn newest_rows(&self, table: &Name, count: usize) -> Vec<Row> {
        let rows = self.model.tables.get(table).into_iter().flat_map(|table| table.rows().rev().take(count));
        let mut rows: Vec<Row> = rows.map(|(_, row)| values(row)).collect();
        rows.reverse();
        rows
    }

    fn run(&mut self, connection: Connection, sql: &Sql) -> Modelled<Reply> {
        self.model.before_statement(connection, &sql.statement);
        self.model.events.clear();
        let result = match &sql.statement {
            Statement::Select(_) | Statement::Describe(_) => self
                .read(connection, sql)
                .map(|rows| Reply { views_used: self.projections_of(sql), ..Reply::rows(rows) }),
            _ => self.change(connection, sql).map(|()| Reply::default()),
        };
        let is_unknown = matches!(&result, Err(Halt::Unspecified(error)) if error.kind == ErrorKind::Refused);
        if result.is_err() && !is_unknown {
            self.model.after_failure(connection, &sql.statement);
        }
        result
    }

    fn read(&self, connection: Connection, sql: &Sql) -> Modelled<Vec<Row>> {
        self.model.admit(connection, sql)?;
        let answer = match &sql.statement {
            Statement::Select(query) => {
                let query = self.resolve(query)?;
                let choices = self.model.choices(connection, &query)?;
                // Any of them is right. A view stays as it was until something is seen to refresh it.
                let Some(choice) = choices.iter().min_by_key(|it| it.versions.values().map(|v| v.point).sum::<u64>())
                else {
                    return unmodelled("the query has no answer");
                };
                self.model.answer(connection, &query, choice)?
            }
            Statement::Describe(name) => self.model.describe(name)?,
            _ => return unmodelled("the statement is not a read"),
        };
        Ok(answer.values())
    }

    /// A projection is its query here, so it answers just that.
    fn projections_of(&self, sql: &Sql) -> Vec<Name> {
        let is_it = |view: &&Arc<View>| {
            view.maintenance == Maintenance::Projection && sql.statement.query() == Some(&view.def.query)
        };
        self.model.views.values().filter(is_it).map(|view| view.def.name.clone()).collect()
    }

    fn change(&mut self, connection: Connection, sql: &Sql) -> Modelled<()> {
        let mut changed = self.model.clone();
        let success = changed.execute(connection, sql)?;
        // Where the rules leave the choice, the manual's way is to refuse.
        let lacks_logs = match &sql.statement {
            Statement::CreateView(view) => changed.lacks_logs(&view.name),
            Statement::Refresh(refresh) => {
                success.allowed_errors == AllowedErrors::Only(ErrorKind::NeedsLog)
                    && self.model.lacks_logs(&refresh.view)
            }
            _ => false,
        };
        if lacks_logs {
            return Rule::RefreshNeedsLog.forbids(ErrorKind::NeedsLog, "a log does not cover the view");
        }
        self.model = changed;
        Ok(())
    }
}

/// Where the model cannot say what an engine does, it has met a limit of its own.
fn outcome(result: Modelled<Reply>) -> Outcome {
    let error = |halt| match halt {
        Halt::MustFail(_, error) => error,
        Halt::Unspecified(error) => SqlError { kind: error.kind, ..SqlError::limit(error.message) },
    };
    result.map_err(error).into()
}

impl Engine for ModelEngine {
    fn profile(&self) -> &Profile {
        self.profile.summary()
    }

    fn full_profile(&self) -> Option<&FullProfile> {
        Some(&self.profile)
    }

    fn reset(&mut self, dialect: Dialect) -> Result<(), EngineError> {
        self.model = Model::new(&self.profile.in_dialect(dialect));
        // With no clock, nothing runs in the background.
        self.model.simulated = true;
        self.waiting.clear();
        Ok(())
    }

    fn execute(&mut self, connection: Connection, sql: &Sql) -> Result<Outcome, EngineError> {
        Ok(outcome(self.run(connection, sql)))
    }

    fn submit(&mut self, connection: Connection, sql: &Sql, _: Option<Point>) -> Result<Outcome, EngineError> {
        let result = self.run(connection, sql);
        if matches!(result, Err(Halt::MustFail(Rule::MlogDdlWaits, _))) {
            self.waiting.insert(connection, sql.clone());
            return Ok(Outcome::Waiting);
        }
        Ok(outcome(result))
    }

    fn poll(&mut self, connection: Connection, until: Option<Point>) -> Result<Outcome, EngineError> {
        match self.waiting.remove(&connection) {
            Some(sql) => self.submit(connection, &sql, until),
            None => Err(EngineError::Unsupported("awaiting a statement that was not sent".into())),
        }
    }

    fn control(&mut self, connection: Connection, control: &Control) -> Result<Outcome, EngineError> {
        match control {
            Control::Restart(_) | Control::Crash(_) => self.waiting.clear(),
            Control::Disconnect | Control::Login(_) => drop(self.waiting.remove(&connection)),
            Control::LogMetadata => {
                let metadata = &self.model.oceanbase.collector.metadata;
                let row = |(log, table)| {
                    let name =
                        if metadata.live.contains(log) { Value::text(log_name(table).as_str()) } else { Value::Null };
                    vec![name, true.into(), metadata.jobs.contains(log).into()]
                };
                return Ok(Outcome::Done(Reply::rows(metadata.rows.iter().map(row).collect())));
            }
            _ => {}
        }
        Ok(outcome(self.model.control(connection, control).map(|()| Reply::default())))
    }
}
