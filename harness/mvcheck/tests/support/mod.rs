//! What the tests of real engines share. Each test binary uses its own part.
#![allow(dead_code)]

pub mod certificate;
pub mod clickhouse;
pub mod mysql;
pub mod postgres;

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use mvcheck::engines::{EngineOptions, EngineSpec};
use mvcheck::interrupt;
use mvcheck_sim::{Database, Wait};
use mvcheck_sql::{Connection, Control, EngineError, ErrorKind, Outcome, Reply, Sql};
use rustix::process::{Pid, Signal, kill_process};

/// An engine with a scenario begun, driven by SQL text.
pub struct Driver(pub Database);

impl Driver {
    pub fn open(spec: &str) -> Self {
        Self::open_with(spec, &EngineOptions::default())
    }

    pub fn open_with(spec: &str, options: &EngineOptions) -> Self {
        let engine = spec.parse::<EngineSpec>().unwrap().open(options).unwrap_or_else(|error| panic!("{error}"));
        let mut driver = Self(engine);
        driver.reset();
        driver
    }

    pub fn reset(&mut self) {
        let dialect = self.0.profile().dialect;
        self.0.reset(dialect).unwrap_or_else(|error| panic!("{error}"));
    }

    pub fn sql(&self, text: &str) -> Sql {
        mvcheck_sql::parse(text, self.0.profile().dialect).unwrap_or_else(|_| Sql::opaque(text))
    }

    pub fn try_on(&mut self, connection: u8, text: &str) -> Result<Outcome, EngineError> {
        let sql = self.sql(text);
        self.0.session(Connection(connection)).execute(&sql)
    }

    /// Runs statements that must succeed, separated by `;`, and gives the last reply.
    #[track_caller]
    pub fn run_on(&mut self, connection: u8, script: &str) -> Reply {
        let mut last = Reply::default();
        for text in script.split(';') {
            match self.try_on(connection, text.trim()) {
                Ok(Outcome::Done(reply)) => last = reply,
                other => panic!("{text}: {other:?}"),
            }
        }
        last
    }

    #[track_caller]
    pub fn run(&mut self, script: &str) -> Reply {
        self.run_on(0, script)
    }

    #[track_caller]
    pub fn rows(&mut self, query: &str) -> String {
        shown(&self.run(query))
    }

    #[track_caller]
    pub fn error(&mut self, text: &str) -> ErrorKind {
        match self.try_on(0, text) {
            Ok(Outcome::Failed(error)) => error.kind,
            other => panic!("{text}: {other:?}"),
        }
    }

    pub fn submit(&mut self, connection: u8, text: &str) -> Outcome {
        let sql = self.sql(text);
        self.0.session(Connection(connection)).send(&sql, Wait::Briefly(None)).unwrap()
    }

    pub fn poll(&mut self, connection: u8) -> Outcome {
        self.0.session(Connection(connection)).resume(Wait::ToTheEnd).unwrap()
    }

    #[track_caller]
    pub fn control(&mut self, connection: u8, control: Control) -> Reply {
        match self.0.control(Connection(connection), &control) {
            Ok(Outcome::Done(reply)) => reply,
            other => panic!("{control}: {other:?}"),
        }
    }
}

/// Rows as `1, 'a'; 2, NULL`.
pub fn shown(reply: &Reply) -> String {
    let row = |row: &Vec<_>| row.iter().map(ToString::to_string).collect::<Vec<String>>().join(", ");
    reply.rows.iter().map(row).collect::<Vec<_>>().join("; ")
}

/// Why the engine cannot be opened.
#[track_caller]
pub fn unavailable(spec: &str, options: &EngineOptions) -> String {
    match spec.parse::<EngineSpec>().unwrap().open(options).map(|engine| engine.profile().summary().clone()) {
        Err(EngineError::Unavailable(message)) => message,
        other => panic!("{other:?}"),
    }
}

/// The live processes that have this path in their command line.
pub fn processes_naming(path: &Path) -> Vec<Pid> {
    let named = |entry: fs::DirEntry| {
        let command = fs::read(entry.path().join("cmdline")).ok()?;
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        String::from_utf8_lossy(&command).contains(path.to_str()?).then_some(pid)
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(named).collect()
}

const CHILD_VARIABLE: &str = "MVCHECK_TEST_CHILD";
const READY: &str = "ready for the signal";

/// A command that runs the calling test again in a process of its own, or `None` in that process.
/// Signals and the environment belong to a whole process, so tests of them cannot share one.
pub fn rerun_alone() -> Option<Command> {
    env::var_os(CHILD_VARIABLE).is_none().then(|| {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args([std::thread::current().name().unwrap(), "--exact", "--include-ignored", "--nocapture"]);
        command.env(CHILD_VARIABLE, "1");
        command
    })
}

/// In the process of its own: runs a statement that never ends, and expects Ctrl-C to end it.
pub fn expect_interruption(mut driver: Driver, endless: &str) {
    interrupt::install_handler().unwrap();
    println!("{READY}");
    assert_eq!(driver.try_on(0, endless), Err(EngineError::Interrupted));
}

/// Sends Ctrl-C to a test that is in [`expect_interruption`], and checks that it leaves no file and no process.
pub fn interrupt_and_check(mut test: Command) {
    let temporary = tempfile::tempdir().unwrap();
    let mut child = test.env("TMPDIR", temporary.path()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains(READY)));
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert!(child.wait().unwrap().success());
    assert_eq!(fs::read_dir(temporary.path()).unwrap().count(), 0);
    assert_eq!(processes_naming(temporary.path()), []);
}
