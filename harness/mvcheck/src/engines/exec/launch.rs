//! How each adapter is started.

use std::env;
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use mvcheck_sql::EngineError;
use tempfile::TempDir;

use super::new_directory;
use crate::engines::install::{CALCITE, CLICKHOUSE, PG_IVM, PRESTO, Package, TRINO, TURSO, java, node, python};
use crate::engines::options::EngineOptions;
use crate::engines::process::tail;
use crate::engines::remote::scratch_name;

macro_rules! adapter {
    ($file:expr) => {
        include_str!(concat!("../../../adapters/", $file))
    };
}
macro_rules! class {
    ($name:literal) => {
        ($name, adapter!(concat!("jdbc/", $name, ".java")))
    };
}

/// How long an adapter gets to end by itself, once its input has closed.
const EXIT_TIME: Duration = Duration::from_secs(2);

pub struct Launch {
    pub(super) command: Command,
    pub(super) exit_time: Duration,
    /// Whether it can run a list of statements all or none, given an engine with transactions.
    pub(super) takes_batches: bool,
    /// Its server's files or its classes, which must go even if it is killed.
    home: Option<TempDir>,
}

impl From<Command> for Launch {
    fn from(command: Command) -> Self {
        Self { command, exit_time: EXIT_TIME, takes_batches: true, home: None }
    }
}

impl Launch {
    pub fn command(words: &[String]) -> Self {
        let mut command = Command::new(words.first().map_or("", String::as_str));
        command.args(words.iter().skip(1));
        command.into()
    }

    pub fn turso(options: &EngineOptions) -> Result<Self, EngineError> {
        let mut command = in_python(&TURSO, adapter!("turso_adapter.py"), options)?;
        // Without a backtrace, a panic's message comes last.
        command.env("RUST_BACKTRACE", "0");
        Ok(command.into())
    }

    pub fn clickhouse(options: &EngineOptions) -> Result<Self, EngineError> {
        let mut command = in_python(&CLICKHOUSE, adapter!("clickhouse_adapter.py"), options)?;
        command.env("TZ", "UTC");
        Ok(command.into())
    }

    pub fn pg_ivm(options: &EngineOptions) -> Result<Self, EngineError> {
        let mut command = Command::new(node());
        command.args(["--input-type=module", "--eval", adapter!("pg_ivm_adapter.mjs")]);
        command.current_dir(PG_IVM.locate(options.release.as_ref())?);
        Ok(command.into())
    }

    /// It opens ports on every interface whatever it is told, so it gets a network namespace with none but loopback.
    pub fn presto(options: &EngineOptions) -> Result<Self, EngineError> {
        let isolated = || {
            let mut command = Command::new("unshare");
            command.args(["--map-root-user", "--net"]);
            command
        };
        PRESTO.locate(options.release.as_ref())?;
        run(
            isolated().arg("true"),
            "Presto starts only in a network namespace of its own, which needs Linux, its `unshare`, and leave to use it",
        )?;
        let mut command = isolated();
        command.arg(python());
        Self::server(command, &PRESTO, options)
    }

    pub fn trino(options: &EngineOptions) -> Result<Self, EngineError> {
        Self::server(Command::new(python()), &TRINO, options)
    }

    fn server(mut python: Command, package: &Package, options: &EngineOptions) -> Result<Self, EngineError> {
        let home = new_directory()?;
        python.args(["-P", "-S", "-c", adapter!("presto_adapter.py"), package.name]);
        python.arg(package.locate(options.release.as_ref())?).arg(home.path());
        Ok(Self { home: Some(home), ..python.into() })
    }

    pub fn calcite(options: &EngineOptions) -> Result<Self, EngineError> {
        Self::in_java(class!("Calcite"), CALCITE.locate(options.release.as_ref())?.join("*").into())
    }

    pub fn jdbc(url: &str, options: &EngineOptions) -> Result<Self, EngineError> {
        let (Some(profile), Some(classpath)) = (&options.profile, &options.classpath) else {
            return Err(EngineError::Unsupported("a JDBC URL without `--classpath` and `--profile`".into()));
        };
        let mut launch = Self::in_java(class!("Jdbc"), classpath.clone())?;
        let home = launch.home.as_ref().map(TempDir::path);
        launch.command.env("MVCHECK_JDBC_URL", url).args([profile.dialect.to_string(), scratch_name()]).args(home);
        // It has a scratch schema to drop.
        Ok(Self { exit_time: options.deadline, ..launch })
    }

    /// Compiles the adapter, since Java before 22 runs only one file of source.
    fn in_java(main: (&str, &str), jars: OsString) -> Result<Self, EngineError> {
        let home = new_directory()?;
        let classpath = env::join_paths([home.path().to_owned()].into_iter().chain(env::split_paths(&jars)));
        let classpath = classpath.map_err(|error| EngineError::Unavailable(format!("the class path: {error}")))?;
        let mut compiler = Command::new(java("javac"));
        compiler.args(["--release", "17", "-proc:none", "-classpath"]).arg(&classpath).arg("-d").arg(home.path());
        for (name, source) in [class!("Adapter"), class!("Database"), class!("Json"), main] {
            let file = home.path().join(Path::new(name).with_extension("java"));
            fs::write(&file, source)
                .map_err(|error| EngineError::Unavailable(format!("cannot write {}: {error}", file.display())))?;
            compiler.arg(file);
        }
        run(&mut compiler, "the adapter needs JDK 17 or later, on the PATH or in JAVA_HOME")?;
        let mut command = Command::new(java("java"));
        command
            .args([
                "-XX:+UseSerialGC",
                "-XX:TieredStopAtLevel=1",
                "-XX:-UsePerfData",
                "-Duser.timezone=UTC",
                "-classpath",
            ])
            .arg(classpath)
            .arg(main.0);
        Ok(Self { home: Some(home), takes_batches: false, ..command.into() })
    }
}

fn in_python(package: &Package, adapter: &str, options: &EngineOptions) -> Result<Command, EngineError> {
    let mut command = Command::new(python());
    // `-P` keeps the current folder off the module path.
    command.args(["-P", "-S", "-c", adapter]).env("PYTHONPATH", package.locate(options.release.as_ref())?);
    Ok(command)
}

fn run(command: &mut Command, need: &str) -> Result<(), EngineError> {
    let why = match command.stdin(Stdio::null()).output() {
        Ok(output) if output.status.success() => return Ok(()),
        Ok(output) => tail(&output.stderr),
        Err(error) => format!("{}: {error}", command.get_program().display()),
    };
    Err(EngineError::Unavailable(format!("{need}\n{why}")))
}
