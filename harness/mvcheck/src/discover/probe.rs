//! Runs a few statements in an empty database, and says how they ended and what a failure is evidence of.

use mvcheck_sim::Database;
use mvcheck_sql::ast::{Distribution, Insert, KeyModel, Olap, OnConflict, Statement};
use mvcheck_sql::{Connection, Dialect, EngineError, ErrorKind, Outcome, Row, Sql, Type, Uncertainty, parse};

/// The rows of the last statement, or the first failure.
pub type ProbeAnswer = Result<Vec<Row>, ProbeFailure>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProbeFailure {
    pub kind: ErrorKind,
    /// Its first line.
    pub message: String,
    /// It came every time, in the same way.
    pub is_repeated: bool,
}

pub struct Prober<'a> {
    engine: &'a mut Database,
    dialect: Dialect,
    /// The kinds of error by which this engine says that it lacks or refuses something.
    refusals: Vec<ErrorKind>,
    progress: &'a dyn Fn(&str),
}

/// What every probe may use.
const TABLE: [&str; 2] =
    ["CREATE TABLE t (id INT NOT NULL, a INT)", "INSERT INTO t VALUES (1, 1), (2, 1), (3, 2), (4, NULL)"];
const CONTROL: &str = "SELECT * FROM t";
/// What no engine has.
const NONSENSE: [&str; 3] =
    ["SELECT a FROM t WHERE", "SELECT no_such_function(a) FROM t", "CREATE TABLE p (a no_such_type)"];
const TRIES: usize = 3;

impl ProbeFailure {
    /// Whether it tells of the statement, and not of the moment or of a defect.
    pub fn is_definite(&self) -> bool {
        use ErrorKind as E;
        self.is_repeated && !matches!(self.kind, E::Conflict | E::Denied | E::DiskFull | E::Injected | E::Internal)
    }
}

impl<'a> Prober<'a> {
    /// An engine that cannot hold a table and read it back has nothing to discover.
    pub fn new(engine: &'a mut Database, dialect: Dialect, progress: &'a dyn Fn(&str)) -> Result<Self, EngineError> {
        let refusals = vec![ErrorKind::Invalid, ErrorKind::Refused, ErrorKind::NoSuchObject];
        let mut prober = Self { engine, dialect, refusals, progress };
        let why = match prober.start()?.and(prober.run(CONTROL)?) {
            Ok(rows) if rows.len() == 4 => return prober.calibrated(),
            Ok(rows) => format!("it gave {} of 4 rows", rows.len()),
            Err(failure) => failure.message,
        };
        Err(EngineError::Unavailable(format!(
            "the engine cannot create, fill and read a plain table: {why}\nGive its spelling of `[tables]` and `[types]` in a --profile."
        )))
    }

    /// An error without a kind counts as a refusal only if that is how the engine answers plain nonsense.
    fn calibrated(mut self) -> Result<Self, EngineError> {
        for text in NONSENSE {
            self.start()?.map_err(|failure| unsteady(&failure))?;
            if self.execute(&Sql::opaque(text))?.is_err_and(|failure| failure.kind == ErrorKind::Other) {
                self.refusals.push(ErrorKind::Other);
            }
        }
        Ok(self)
    }

    pub fn is_refusal(&self, failure: &ProbeFailure) -> bool {
        failure.is_repeated && self.refusals.contains(&failure.kind)
    }

    pub fn say(&self, line: &str) {
        (self.progress)(line);
    }

    pub fn reset(&mut self) -> Result<(), EngineError> {
        self.engine.reset(self.dialect)
    }

    /// The statements are in MySQL's syntax, and apart by semicolons. One that begins with `!` may fail.
    /// After a failure they are tried again, each time once the plain table has been made and read.
    pub fn probe(&mut self, statements: &str) -> Result<ProbeAnswer, EngineError> {
        let mut failures: Vec<ProbeFailure> = Vec::new();
        while failures.len() < TRIES {
            self.start()?.map_err(|failure| unsteady(&failure))?;
            if !failures.is_empty() {
                self.run(CONTROL)?.map_err(|failure| unsteady(&failure))?;
            }
            match self.run(statements)? {
                Ok(rows) => return Ok(Ok(rows)),
                Err(failure) => failures.push(failure),
            }
        }
        let first = failures.remove(0);
        let is_repeated = failures.iter().all(|other| other.kind == first.kind);
        Ok(Err(ProbeFailure { is_repeated, ..first }))
    }

    /// For a creation, which can be sent again as it is. `control` is a plain statement that must work meanwhile.
    pub fn offer(&mut self, sql: &Sql, control: &Sql) -> Result<ProbeAnswer, EngineError> {
        let first = match self.execute(sql)? {
            // The engine may be gone.
            Err(failure) if failure.kind != ErrorKind::Internal => failure,
            answer => return Ok(answer),
        };
        self.execute(control)?.map_err(|failure| unsteady(&failure))?;
        Ok(self.execute(sql)?.map_err(|second| ProbeFailure { is_repeated: second.kind == first.kind, ..first }))
    }

    pub fn execute(&mut self, sql: &Sql) -> Result<ProbeAnswer, EngineError> {
        let (kind, message) = match self.engine.session(Connection::default()).execute(sql) {
            Ok(Outcome::Done(reply)) => return Ok(Ok(reply.rows)),
            Ok(Outcome::Failed(error)) => (error.kind, error.message),
            Ok(Outcome::Unknown(Uncertainty::Crashed(_))) => (ErrorKind::Internal, "the engine crashed".into()),
            Ok(_) => (ErrorKind::Internal, "the engine did not answer".into()),
            Err(EngineError::Unsupported(what)) => (ErrorKind::Refused, what),
            Err(error) => return Err(error),
        };
        let message = message.lines().next().unwrap_or_default().into();
        Ok(Err(ProbeFailure { kind, message, is_repeated: false }))
    }

    /// An empty database with the plain table.
    fn start(&mut self) -> Result<ProbeAnswer, EngineError> {
        self.reset()?;
        self.run(&TABLE.join("; "))
    }

    fn run(&mut self, statements: &str) -> Result<ProbeAnswer, EngineError> {
        let mut rows = Vec::new();
        for text in statements.split("; ") {
            match self.execute(&self.in_dialect(text.trim_start_matches('!')).into())? {
                Ok(answer) => rows = answer,
                Err(_) if text.starts_with('!') => {}
                failure => return Ok(failure),
            }
        }
        Ok(Ok(rows))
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

fn unsteady(failure: &ProbeFailure) -> EngineError {
    EngineError::Unavailable(format!(
        "a plain statement that had worked now fails, so no other failure tells what the engine lacks: {}",
        failure.message
    ))
}
