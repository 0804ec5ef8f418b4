//! Runs a few statements in an empty database, and says how they ended.

use mvcheck_sql::ast::{Distribution, Insert, KeyModel, Olap, OnConflict, Statement};
use mvcheck_sql::{Connection, Dialect, Engine, EngineError, ErrorKind, Outcome, Row, Sql, Type, Uncertainty, parse};

/// The rows of the last statement, or the first line of the first error.
pub type Answer = Result<Vec<Row>, String>;

pub struct Prober<'a> {
    engine: &'a mut dyn Engine,
    dialect: Dialect,
    /// What the last error was taken for.
    pub last_kind: ErrorKind,
}

/// What every probe may use.
const TABLE: [&str; 2] =
    ["CREATE TABLE t (id INT NOT NULL, a INT)", "INSERT INTO t VALUES (1, 1), (2, 1), (3, 2), (4, NULL)"];

impl<'a> Prober<'a> {
    /// An engine that cannot hold a table and read it back has nothing to discover.
    pub fn new(engine: &'a mut dyn Engine, dialect: Dialect) -> Result<Self, EngineError> {
        let mut prober = Self { engine, dialect, last_kind: ErrorKind::Other };
        let why = match prober.probe("SELECT * FROM t")? {
            Ok(rows) if rows.len() == 4 => return Ok(prober),
            Ok(rows) => format!("it gave {} of 4 rows", rows.len()),
            Err(error) => error,
        };
        Err(EngineError::Unavailable(format!(
            "the engine cannot create, fill and read a plain table: {why}\nGive its spelling of `[tables]` and `[types]` in a --profile."
        )))
    }

    pub fn reset(&mut self) -> Result<(), EngineError> {
        self.engine.reset(self.dialect)
    }

    /// The statements are in MySQL's syntax, and apart by semicolons. One that begins with `!` may fail.
    pub fn probe(&mut self, statements: &str) -> Result<Answer, EngineError> {
        self.reset()?;
        let mut rows = Vec::new();
        for text in TABLE.into_iter().chain(statements.split("; ")) {
            match self.execute(&self.in_dialect(text.trim_start_matches('!')).into())? {
                Ok(answer) => rows = answer,
                Err(_) if text.starts_with('!') => {}
                error => return Ok(error),
            }
        }
        Ok(Ok(rows))
    }

    pub fn execute(&mut self, sql: &Sql) -> Result<Answer, EngineError> {
        let message = match self.engine.execute(Connection::default(), sql) {
            Ok(Outcome::Done(reply)) => return Ok(Ok(reply.rows)),
            Ok(Outcome::Failed(error)) => {
                self.last_kind = error.kind;
                error.message
            }
            Ok(Outcome::Unknown(Uncertainty::Crashed(_))) => "the engine crashed".into(),
            Ok(_) => "the engine did not answer".into(),
            Err(EngineError::Unsupported(what)) => what,
            Err(error) => return Err(error),
        };
        Ok(Err(message.lines().next().unwrap_or_default().into()))
    }

    fn in_dialect(&self, text: &str) -> Statement {
        let read = parse(text, Dialect::OceanBase).or_else(|_| parse(text, Dialect::Postgres));
        let mut statement = read.expect("a probe is valid SQL").statement;
        match &mut statement {
            Statement::CreateTable(table) => {
                for column in &mut table.columns {
                    if let Type::Text { collation, .. } = &mut column.ty {
                        *collation = self.dialect.default_collation();
                    }
                }
                if self.dialect.is_olap() {
                    let columns = vec![table.columns[0].name.clone()];
                    let distribution = Some(Distribution { columns: columns.clone(), buckets: 1 });
                    table.primary_key = columns;
                    table.olap = Some(Olap { model: KeyModel::Unique, distribution, properties: Vec::new() });
                }
            }
            Statement::Insert(Insert { on_conflict: OnConflict::Update { key, .. }, .. }) => *key = vec!["id".into()],
            _ => {}
        }
        statement
    }
}
