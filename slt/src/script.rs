//! A script, whichever kind of file it came from.

use std::path::Path;

use mvcheck_sql::{Capability, Dialect, Profile, Scenario, Step};

use crate::builder::Builder;
use crate::cell::Notation;
use crate::error::{Cause, Location, ScriptError};
use crate::expected::Expected;
use crate::text::{FILE_BYTES_MAX, read_text, with_plain_lines};
use crate::{plain, records};

/// The first line of a repro, before its format's number.
pub(crate) const REPRO_MARK: &str = "# mvcheck repro, format ";
pub(crate) const REPRO_FORMAT: &str = "1";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Script {
    pub name: String,
    pub dialect: Dialect,
    /// What the script declares, and what its connections and control steps imply.
    pub needs: Vec<Capability>,
    /// The judge decides a repro. Its literal results are for people, and for other runners.
    pub is_repro: bool,
    /// Each view is read whenever it should equal its query, as in a `.sql` file.
    pub watches_views: bool,
    pub entries: Vec<Entry>,
    /// How many records `onlyif` and `skipif` left out.
    pub skipped: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub location: Location,
    pub step: Step,
    pub expected: Expected,
    /// The name of the last `subtest`.
    pub rule: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    /// The name that `onlyif` and `skipif` test.
    pub engine: &'a str,
    /// For a script that does not name its own. `None` is SQLite's for a `.test` file, and otherwise the default.
    pub dialect: Option<Dialect>,
}

impl<'a> Options<'a> {
    pub fn for_engine(engine: &'a str) -> Self {
        Self { engine, dialect: None }
    }
}

impl Script {
    /// Reads a `.slt`, `.test` or `.sql` file.
    pub fn read(path: &Path, options: Options) -> Result<Self, ScriptError> {
        Self::load(&path.to_string_lossy(), &read_text(path)?, Some(path), options)
    }

    /// Reads text as a file of this name would be read. It touches no file, and so refuses `include`.
    pub fn parse(name: &str, text: &str, options: Options) -> Result<Self, ScriptError> {
        Self::load(name, text, None, options)
    }

    pub fn scenario(&self) -> Scenario {
        Scenario { dialect: self.dialect, steps: self.entries.iter().map(|entry| entry.step.clone()).collect() }
    }

    /// What the engine would need to run this script, if it lacks anything.
    pub fn unmet_need(&self, profile: &Profile) -> Option<String> {
        if self.dialect != profile.dialect && !profile.has(Capability::AnyDialect) {
            return Some(format!("the {} dialect", self.dialect));
        }
        self.needs.iter().find(|need| !profile.has(**need)).map(|need| format!("the capability `{need}`"))
    }

    fn load(name: &str, text: &str, path: Option<&Path>, options: Options) -> Result<Self, ScriptError> {
        let file = Location::of(name);
        if text.len() > FILE_BYTES_MAX {
            return Err(Cause::FileTooLarge.at(&file));
        }
        let text = with_plain_lines(text);
        let is_repro = is_repro(&text).map_err(|cause| cause.at(&file.on(1)))?;
        let builder = |default| {
            Builder::new(Self {
                name: name.into(),
                dialect: options.dialect.unwrap_or(default),
                is_repro,
                ..Self::default()
            })
        };
        let read_records =
            |notation, dialect| records::read(builder(dialect), &file, &text, path, notation, options.engine);
        match Path::new(name).extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("slt") => read_records(Notation::Exact, Dialect::default()),
            Some("test") => read_records(Notation::Classic, Dialect::Sqlite),
            Some("sql") => plain::read(builder(Dialect::default()), &file, &text),
            _ => Err(Cause::UnknownExtension.at(&file)),
        }
    }
}

fn is_repro(text: &str) -> Result<bool, Cause> {
    match text.lines().next().and_then(|line| line.strip_prefix(REPRO_MARK)).map(str::trim) {
        None => Ok(false),
        Some(REPRO_FORMAT) => Ok(true),
        Some(other) => Err(Cause::UnknownFormat(other.into())),
    }
}
