//! The exported names. Most of what is tested is that this compiles.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::process::ExitCode;
use std::sync::Arc;

use mvcheck::{
    Capability, Connection, Control, Dialect, Engine, EngineError, ErrorKind, Isolation, Maintenance, Name, Outcome,
    Point, Profile, Reply, Row, Sql, SqlError, Uncertainty, Value,
};

use crate::example::Recomputing;

mvcheck::test_engine!(|| Recomputing::open().map(Overriding),);

pub fn run_test_engine() -> ExitCode {
    main()
}

/// It has every method but `jobs`, whose result has a type that release 1 gave no name.
struct Overriding(Recomputing);

impl Engine for Overriding {
    fn profile(&self) -> &Profile {
        self.0.profile()
    }

    fn reset(&mut self, dialect: Dialect) -> Result<(), EngineError> {
        self.0.reset(dialect)
    }

    fn execute(&mut self, connection: Connection, sql: &Sql) -> Result<Outcome, EngineError> {
        self.0.execute(connection, sql)
    }

    fn submit(&mut self, connection: Connection, sql: &Sql, until: Option<Point>) -> Result<Outcome, EngineError> {
        self.0.submit(connection, sql, until)
    }

    fn poll(&mut self, connection: Connection, until: Option<Point>) -> Result<Outcome, EngineError> {
        self.0.poll(connection, until)
    }

    fn control(&mut self, connection: Connection, control: &Control) -> Result<Outcome, EngineError> {
        self.0.control(connection, control)
    }
}

/// It has only the methods that release 1 required.
struct Least(Profile);

impl Engine for Least {
    fn profile(&self) -> &Profile {
        &self.0
    }

    fn reset(&mut self, _: Dialect) -> Result<(), EngineError> {
        Ok(())
    }

    fn execute(&mut self, _: Connection, sql: &Sql) -> Result<Outcome, EngineError> {
        let text: Cow<str> = sql.text(self.0.dialect);
        Ok(Outcome::Done(Reply::rows(vec![vec![Value::text(text)]])))
    }
}

#[test]
fn an_engine_gets_its_default_methods_and_can_be_boxed_or_borrowed() {
    fn drive(mut engine: impl Engine) {
        let connection = Connection(0);
        let sql = Sql::opaque("ping");
        assert!(engine.profile().has(Capability::Logs) && !engine.profile().has(Capability::Crash));
        assert_eq!(engine.reset(Dialect::Postgres), Ok(()));
        let echo = Ok(Outcome::Done(Reply::rows(vec![vec!["ping".into()]])));
        assert_eq!(engine.execute(connection, &sql), echo);
        assert_eq!(engine.submit(connection, &sql, Some(Point::CommitLogged)), echo);
        assert!(matches!(engine.poll(connection, None), Err(EngineError::Unsupported(_))));
        assert!(matches!(engine.control(connection, &Control::LoadSchema), Err(EngineError::Unsupported(_))));
        let due: Vec<i64> = engine.jobs().unwrap().into_iter().map(|(_, due)| due).collect();
        assert!(due.is_empty());
    }
    let mut engine = Least(Profile {
        name: String::from("least"),
        version: String::new(),
        dialect: Dialect::Postgres,
        isolation: Isolation::ReadCommitted,
        capabilities: BTreeSet::from([Capability::Logs]),
    });
    drive(&mut engine);
    drive(Box::new(engine) as Box<dyn Engine + Send>);
}

#[test]
fn replies_and_errors_are_built_by_literal() {
    let rows: Vec<Row> = vec![vec![Value::Null]];
    let reply = Reply { rows: rows.clone(), refreshed_by: None::<Maintenance>, views_used: Vec::<Name>::new() };
    assert_eq!(reply, Reply::rows(rows));
    assert_eq!(Outcome::from(Ok(reply.clone())), Outcome::Done(reply));
    assert_eq!(Outcome::done(), Outcome::Done(Reply::default()));

    let error = SqlError { kind: ErrorKind::Data, code: Some(String::from("22")), message: String::from("too long") };
    assert_eq!(error, SqlError::new(ErrorKind::Data, "too long").with_code(22));
    assert_eq!(ErrorKind::Data.fail::<()>("too long"), Err(SqlError { code: None, ..error.clone() }));
    assert_eq!(Outcome::from(Err(error.clone())), Outcome::Failed(error.clone()));
    let errors: [Box<dyn std::error::Error + Send + Sync>; 2] =
        [error.into(), EngineError::Unavailable("too long".into()).into()];
    assert!(errors.iter().all(|error| error.to_string().contains("too long")));
}

#[test]
fn values_and_names_convert() {
    assert_eq!([Value::from(true), 1_i64.into(), Some(1_i64).into()], [const { Value::Int(1_i128) }; 3]);
    assert!(Value::from(None::<i64>).is_null());
    assert_eq!(Value::parse_exact("12").unwrap().as_int(), Some(12));
    assert_eq!(Value::Text(Arc::<str>::from("a")).as_text(), Some("a"));
    assert_ne!(Value::Bytes(Arc::<[u8]>::from([1])), Value::Float(1_f64));
    assert!(matches!(Value::parse_exact("1.50"), Some(Value::Decimal(it)) if it.scale() == 2));
    assert!(matches!(Value::parse_temporal("2024-02-29"), Some(Value::Date(it)) if it.to_string() == "2024-02-29"));
    assert!(matches!(Value::parse_temporal("2024-02-29 12:00:00"), Some(Value::Timestamp(_))));
    assert_eq!(Value::Int(7).to_string(), "7");

    let name = Name::new("Orders");
    assert!(name.is("ORDERS") && name.as_str() == "Orders" && name.to_string() == "Orders");
    assert_eq!(BTreeSet::from([name, "orders".into(), String::from("ORDERS").into()]).len(), 1);
    assert_eq!(Connection::default(), Connection(0_u8));
}

#[test]
fn dialects_points_and_controls_describe_themselves() {
    let dialect = Dialect::default();
    assert_eq!((dialect, dialect.default_maintenance()), (Dialect::OceanBase, Maintenance::Force));
    assert!(Point::CommitDurable.is_durable());
    assert_eq!(Point::CommitDurable.activity(), Point::CommitLogged.activity());
    assert_eq!(Control::Restart(Default::default()).needs(), Some(Capability::Restart));
    assert_eq!(Control::Changes("t".into()).to_string(), "CALL mvcheck.changes('t')");
}

/// Each variant keeps its spelling. The enums were released as open to new variants.
macro_rules! spelt {
    ($type:ident: $($variant:ident $text:literal)*) => {
        for text in [$($text),*] {
            let value: $type = text.parse().unwrap();
            assert!([$(($type::$variant, $text)),*].contains(&(value, text)));
            assert_eq!(value.to_string(), text);
        }
    };
}

#[test]
fn variants_keep_their_spelling() {
    spelt!(Isolation: ReadCommitted "read-committed" Snapshot "snapshot" SingleWriter "single-writer");
    spelt!(Dialect: OceanBase "oceanbase" Sqlite "sqlite" Turso "turso" Postgres "postgres" Hetu "hetu" Doris "doris"
        StarRocks "starrocks");
    spelt!(ErrorKind: Invalid "invalid" NoSuchObject "no-such-object" AlreadyExists "already-exists"
        Constraint "constraint" Data "data" Refused "refused" NeedsLog "needs-log" Denied "denied" Conflict "conflict"
        DiskFull "disk-full" Injected "injected" NotDue "not-due" Internal "internal" Other "other");
    spelt!(Point: CommitRowsWritten "commit.rows-written" CommitLogged "commit.logged" CommitDurable "commit.durable"
        RefreshPlanned "refresh.planned" RefreshComputed "refresh.computed" RefreshApplied "refresh.applied"
        RefreshDurable "refresh.durable" PurgePlanned "purge.planned" PurgeDeleted "purge.deleted"
        GcPreparing "gc.preparing" GcFetching "gc.fetching" GcExamining "gc.examining" GcCondemned "gc.condemned"
        GcJobRemoved "gc.job-removed");
    spelt!(Capability: Connections "connections" Savepoints "savepoints" Logs "logs" ChangeFeed "change-feed"
        ReportsRefreshMethod "reports-refresh-method" ConcurrentRefresh "concurrent-refresh" NestedViews "nested-views"
        RealTimeViews "real-time-views" Schedules "schedules" Partitions "partitions"
        PartitionRefresh "partition-refresh" AutomaticLogs "automatic-logs" RecycleBin "recycle-bin"
        TableRestore "table-restore" Users "users" Disposable "disposable" Rewrite "rewrite" AnyDialect "any-dialect"
        Restart "restart" Crash "crash" LogMetadata "log-metadata" RowBinlog "row-binlog"
        ViewDependencies "view-dependencies" ExternalTables "external-tables" Simulated "simulated");
}

/// The value matches the first pattern, and none of the rest.
macro_rules! first_of {
    ($value:expr, $first:pat, $($rest:pat),*) => {
        assert!(matches!(&$value, $first) && !matches!(&$value, $($rest)|*))
    };
}

#[test]
fn variants_keep_their_shapes() {
    use {Control as C, Maintenance as M, Uncertainty as U, Value as V};
    first_of!(M::Fast, M::Fast, M::Complete, M::Force, M::EveryWrite);
    first_of!(U::Hung { after: 1_i64 }, U::Hung { after: _ }, U::LostReply, U::Crashed(_));
    let crashed = Outcome::Unknown(U::Crashed(String::new()));
    assert_eq!(HashSet::from([crashed.clone(), crashed.clone()]).len(), 1);
    first_of!(crashed, Outcome::Unknown(_), Outcome::Done(_), Outcome::Failed(_), Outcome::Waiting);
    let unsupported = EngineError::Unsupported(String::new());
    first_of!(unsupported, EngineError::Unsupported(_), EngineError::Unavailable(_), EngineError::Interrupted);
    first_of! {
        V::from(1_i64), V::Int(_), V::Null, V::Decimal(_), V::Float(_), V::Text(_), V::Bytes(_), V::Date(_),
        V::Timestamp(_)
    };
    first_of! {
        C::Advance(1_i64), C::Advance(_), C::Restart(_), C::Crash(_), C::LoadSchema, C::Disconnect, C::Login(_),
        C::Jump(_), C::Job { job: _, until: _ }, C::Fail { point: _, severity: _ }, C::Configure(_),
        C::Meddle { meddling: _, table: _ }, C::Calm, C::LogMetadata, C::Changes(_),
        C::RestoreTable { table: _, copy: _ }, C::Outside(_)
    };
}
