//! Reads a script, by the kind of file that its name says it is.

use std::path::Path;

use mvcheck_model::literal::Notation;
use mvcheck_sql::Dialect;

use super::builder::Builder;
use super::folders::forward_part;
use super::{plain, records};
use crate::error::{Cause, FILE_BYTES_MAX, Location, ScriptError};
use crate::script::{REPRO_FORMAT, REPRO_MARK, Script};
use crate::text::{read_text, with_plain_lines};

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

    /// Reads a file of DDL as a dump, whatever it is called, unless it is sqllogictest.
    pub fn read_schema(path: &Path, options: Options) -> Result<Self, ScriptError> {
        if path.extension().is_some_and(|it| it.eq_ignore_ascii_case("slt") || it.eq_ignore_ascii_case("test")) {
            return Self::read(path, options);
        }
        let name = path.to_string_lossy().into_owned();
        let dialect = options.dialect.unwrap_or_default();
        let file = Location::of(&name);
        let text = with_plain_lines(&read_text(path)?);
        plain::read(
            Builder::new(Self { name, dialect, ..Self::default() }),
            &file,
            forward_part(&text),
            Some(path),
            true,
        )
    }

    /// Reads text as a file of this name would be read. It touches no file, and so refuses `include`.
    pub fn parse(name: &str, text: &str, options: Options) -> Result<Self, ScriptError> {
        Self::load(name, text, None, options)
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
            Some("sql") => plain::read(builder(Dialect::default()), &file, &text, path, false),
            _ => Err(Cause::UnknownExtension.at(&file)),
        }
    }
}

fn is_repro(text: &str) -> Result<bool, Cause> {
    match text.lines().next().and_then(|line| line.strip_prefix(REPRO_MARK)).map(str::trim) {
        None => Ok(false),
        // Format 2 added the records for other runners.
        Some("1" | REPRO_FORMAT) => Ok(true),
        Some(other) => Err(Cause::UnknownFormat(other.into())),
    }
}
