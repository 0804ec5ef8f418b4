//! A folder to run the command in, and what a run leaves there.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

pub const PASS: i32 = 0;
pub const FAIL: i32 = 1;
pub const BAD_USAGE: i32 = 2;
pub const INCONCLUSIVE: i32 = 3;

/// A profile for SQLite, whose views are copies.
pub const ONLY_TEMPLATES: &str = r#"
format = 1
extends = "sqlite"
[views.copy]
fresh = "on-refresh"
create = ["CREATE TABLE {name} ({columns})", "INSERT INTO {name} {query}"]
refresh = ["DELETE FROM {name}", "INSERT INTO {name} {query}"]
drop = "DROP TABLE {name}"
"#;

pub const PLAIN_SQLITE: &str = concat!("'exec:python3 ", env!("CARGO_MANIFEST_DIR"), "/adapters/sqlite_adapter.py'");

pub struct Sandbox(TempDir);

/// Standard output, and then standard error.
pub struct Printed(pub String);

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        fs::create_dir(sandbox.temporary()).unwrap();
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Where the command keeps its temporary files.
    pub fn temporary(&self) -> PathBuf {
        self.path("tmp")
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn report(&self, folder: &str) -> Value {
        serde_json::from_str(&self.read(&format!("{folder}/report.json"))).unwrap()
    }

    /// The arguments are split as a shell would split them.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mvcheck"));
        command.args(shlex::split(arguments).unwrap());
        command.current_dir(self.0.path()).env("TMPDIR", self.temporary());
        command
    }

    #[track_caller]
    pub fn run(&self, arguments: &str, code: i32) -> Printed {
        expect(&mut self.command(arguments), code)
    }

    /// Copies a file of `tests/cases/verdict`, `own-sql` or `reach` here.
    pub fn case<'a>(&self, name: &'a str) -> &'a str {
        let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
        let path = ["verdict", "own-sql", "reach"]
            .map(|folder| cases.join(folder).join(name))
            .into_iter()
            .find(|it| it.exists());
        fs::copy(path.unwrap_or_else(|| panic!("no case {name}")), self.path(name)).unwrap();
        name
    }

    /// The `--engine` option for `faulty_adapter.py` with these arguments.
    pub fn faulty_adapter(&self, arguments: &str) -> String {
        format!("--engine 'exec:python3 {} {arguments}'", self.case("faulty_adapter.py"))
    }

    /// The tutorial's adapter, which gives this answer to each statement that meets a condition. Both are in Python,
    /// and may use `sql`, and `seen` for how many statements there have been.
    pub fn adapter_that_answers(&self, answer: &str, condition: &str) -> &'static str {
        let execute = r#"elif request["op"] == "execute":"#;
        let bind = r#"(sql := request["statements"][-1], seen := request["id"])"#;
        let own =
            format!("elif request[\"op\"] == \"execute\" and {bind} and ({condition}):\n            answer = {answer}");
        self.altered_adapter(execute, &format!("{own}\n        {execute}"))
    }

    /// The tutorial's adapter with one change, as a value for `--engine`.
    pub fn altered_adapter(&self, old: &str, new: &str) -> &'static str {
        let adapter = include_str!("../../adapters/sqlite_adapter.py");
        assert!(adapter.contains(old), "the adapter has no `{old}`");
        self.write("adapter.py", &adapter.replace(old, new));
        "'exec:python3 adapter.py'"
    }
}

#[track_caller]
pub fn expect(command: &mut Command, code: i32) -> Printed {
    let output = command.output().unwrap();
    let status = output.status;
    let printed = Printed::from(output);
    assert_eq!(status.code(), Some(code), "{command:?}\n{}", printed.0);
    printed
}

impl From<Output> for Printed {
    fn from(output: Output) -> Self {
        Self(String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    }
}

impl Printed {
    #[track_caller]
    pub fn says(&self, words: &str) -> &Self {
        assert!(self.0.contains(words), "`{words}` is not in:\n{}", self.0);
        self
    }
}

pub fn findings(report: &Value) -> &[Value] {
    report["findings"].as_array().unwrap()
}

/// The state of each view, by name.
pub fn views(report: &Value) -> Vec<(&str, &str)> {
    report["views"].as_array().unwrap().iter().map(|view| (text(&view["name"]), text(&view["state"]))).collect()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

/// Every file below the folder, in order. There are none if it is missing.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<_> = paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect();
    files.sort();
    files
}
