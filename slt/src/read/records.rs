//! `.slt` and `.test` files: the sqllogictest crate parses the records, and this gives them their meaning.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::path::{Path, PathBuf};

use mvcheck_model::Rule;
use mvcheck_model::literal::{Expected, Layout, Lines, Notation, Results, SortMode, Want};
use mvcheck_sql::limits::SPAN_SECONDS_MAX;
use mvcheck_sql::{Connection, Control, Seconds, Step};
use sqllogictest::{Condition, ParseErrorKind, QueryExpect, ResultMode, RetryConfig, StatementExpect};

use super::builder::Builder;
use super::header::{Letter, sort_mode, wanted_error};
use super::tidy::{SORT_MODES, SPACE_IN_PATH, Tidied, tidy};
use crate::error::{Cause, FILE_BYTES_MAX, Location, ScriptError};
use crate::results;
use crate::script::{RUNNER, Retry, Script};
use crate::text::{read_text, with_plain_lines};
use crate::variables::Variables;

type SltRecord = sqllogictest::Record<Letter>;

const INCLUDE_DEPTH_MAX: usize = 16;
/// Even an empty file counts for this much, so that includes cannot multiply without end.
const INCLUDE_BYTES_MIN: usize = 4096;

/// Names that scripts commonly test for. A name that is nearly one of these is taken for a mistake.
const ENGINES: [&str; 17] = [
    "clickhouse",
    "doris",
    "duckdb",
    "hetu",
    "model",
    "mssql",
    RUNNER,
    "mysql",
    "oceanbase",
    "oracle",
    "pg_ivm",
    "postgres",
    "postgresql",
    "seekdb",
    "sqlite",
    "starrocks",
    "turso",
];

pub(crate) fn read(
    mut builder: Builder,
    file: &Location,
    text: &str,
    path: Option<&Path>,
    notation: Notation,
    engine: &str,
) -> Result<Script, ScriptError> {
    builder.style.notation = notation;
    let mut reader = RecordReader {
        builder,
        engine: engine.to_ascii_lowercase(),
        sort: SortMode::NoSort,
        connections: SessionNames::default(),
        labelled: BTreeMap::new(),
        including: Vec::new(),
        bytes: 0,
        halted: false,
        substitutes: false,
        variables: Variables::default(),
    };
    reader.file(file, text, path)?;
    Ok(Script { folder: reader.variables.into_folder(), ..reader.builder.finish() })
}

struct RecordReader {
    builder: Builder,
    engine: String,
    sort: SortMode,
    connections: SessionNames,
    labelled: BTreeMap<String, Results>,
    including: Vec<PathBuf>,
    bytes: usize,
    halted: bool,
    substitutes: bool,
    variables: Variables,
}

impl RecordReader {
    fn file(&mut self, file: &Location, text: &str, path: Option<&Path>) -> Result<(), ScriptError> {
        self.bytes += text.len().max(INCLUDE_BYTES_MIN);
        if self.bytes > FILE_BYTES_MAX {
            return Err(Cause::FileTooLarge.at(file));
        }
        let tidied = tidy(text, file)?;
        let records = parse(file, &tidied.text)?;
        self.connections.reserve(&records);

        // The parser attaches these to statements and queries only, so that `onlyif` would pass over a `halt`.
        let mut conditions = Vec::new();
        let mut connection = None;
        for record in records {
            let location = file.on(line_of(&record));
            match record {
                _ if self.halted => return Ok(()),
                SltRecord::Newline | SltRecord::Comment(_) => {}
                SltRecord::Condition(condition) => conditions.push(condition),
                SltRecord::Connection(name) => connection = Some(name),
                SltRecord::Subtest { name, .. } => self.builder.rule = Some(name),
                SltRecord::System { .. } if !tidied.skipped.contains(&location.line) => {
                    return Err(Cause::Unsupported("system").at(&location));
                }
                record => {
                    let at = |cause: Cause| cause.at(&location);
                    let connection = self.connections.number(connection.take().unwrap_or_default()).map_err(at)?;
                    if self.applies(&mem::take(&mut conditions)).map_err(at)?
                        && !tidied.skipped.contains(&location.line)
                    {
                        self.record(record, &location, connection, path, &tidied)?;
                    } else {
                        self.builder.skip();
                    }
                }
            }
        }
        if conditions.is_empty() && connection.is_none() {
            Ok(())
        } else {
            Err(Cause::Dangling.at(&file.on(text.trim_end().lines().count())))
        }
    }

    fn record(
        &mut self,
        record: SltRecord,
        location: &Location,
        connection: Connection,
        path: Option<&Path>,
        tidied: &Tidied,
    ) -> Result<(), ScriptError> {
        match record {
            SltRecord::Statement { sql, expected, retry, .. } => {
                let expected = match expected {
                    StatementExpect::Ok => Want::Success.into(),
                    StatementExpect::Count(count) => Expected { row_count: Some(count), ..Want::Success.into() },
                    StatementExpect::Error(error) => wanted_error(error).into(),
                };
                self.statement(location, connection, &sql, expected, retry)?;
            }
            SltRecord::Query { sql, expected, retry, .. } => {
                let expected = self.expected_of_query(expected, location.line, tidied).map_err(|it| it.at(location))?;
                self.statement(location, connection, &sql, expected, retry)?;
            }
            SltRecord::Sleep { duration, .. } if duration.as_secs() >= SPAN_SECONDS_MAX => {
                return Err(Cause::SleepTooLong.at(location));
            }
            SltRecord::Sleep { duration, .. } => {
                let step = Step::new(connection, Control::Advance(duration.as_secs_f64().ceil() as Seconds));
                self.builder.step(location.clone(), step, Expected::default(), None);
            }
            SltRecord::Include { filename, .. } => {
                self.include(location, path, &filename.replace(SPACE_IN_PATH, " "))?
            }
            SltRecord::Halt { .. } => self.halted = true,
            SltRecord::Control(sqllogictest::Control::SortMode(sort)) => self.sort = sort_mode(sort),
            SltRecord::Control(sqllogictest::Control::ResultMode(mode)) => self.builder.style.result_mode = Some(mode),
            // A hashed result says so itself.
            SltRecord::HashThreshold { .. } => {}
            SltRecord::Control(sqllogictest::Control::Substitution(on)) => self.substitutes = on,
            _ => return Err(Cause::Unsupported("let").at(location)),
        }
        Ok(())
    }

    fn statement(
        &mut self,
        location: &Location,
        connection: Connection,
        sql: &str,
        expected: Expected,
        retry: Option<RetryConfig>,
    ) -> Result<(), ScriptError> {
        let retry = retry.map(|RetryConfig { attempts, backoff }| Retry { attempts, backoff });
        let sql: Vec<&str> = sql.lines().filter(|line| !line.starts_with('#')).collect();
        if sql.is_empty() {
            return Err(Cause::MissingSql.at(location));
        }
        let mut sql = sql.join("\n");
        if self.substitutes {
            sql = self.variables.substitute(&sql).map_err(|why| Cause::Syntax(why).at(location))?;
        }
        self.builder.statement(location.clone(), connection, &sql, expected, retry)
    }

    fn expected_of_query(
        &mut self,
        expected: QueryExpect<Letter>,
        line: usize,
        tidied: &Tidied,
    ) -> Result<Expected, Cause> {
        let is_mistyped = |word: &str| SORT_MODES.iter().any(|mode| strsim::damerau_levenshtein(mode, word) <= 2);
        let (columns, sort, label, mut lines) = match expected {
            QueryExpect::Error(error) => return Ok(wanted_error(error).into()),
            QueryExpect::Results { sort_mode: None, label: Some(word), .. } if is_mistyped(&word) => {
                return Err(Cause::BadSortMode(word));
            }
            QueryExpect::Results { types, sort_mode, label, results, .. } => (types, sort_mode, label, results),
        };
        let style = self.builder.style;
        let columns = columns.into_iter().map(|Letter(column)| column).collect();
        lines.retain(|line| style.notation == Notation::Classic || !line.starts_with('#'));
        if tidied.with_column_names.contains(&line) && !lines.is_empty() {
            lines.remove(0);
        }
        let layout = Layout { notation: style.notation, columns, sort: sort.map_or(self.sort, sort_mode) };
        let mut results = results::read(&layout, &lines, style.result_mode)?;
        if let Some(label) = label {
            if !tidied.with_results.contains(&line) && !self.labelled.contains_key(&label) {
                return Ok(Want::SameAs(layout, label).into());
            }
            let first = self.labelled.entry(label.clone()).or_insert_with(|| results.clone());
            if !lines.is_empty() && *first != results {
                return Err(Cause::LabelDisagrees(label));
            }
            results = first.clone();
        }
        let is_of_a_rule = self.builder.rule.as_ref().is_some_and(|name| name.parse::<Rule>().is_ok());
        let is_by_value = layout.sort == SortMode::ValueSort || style.result_mode == Some(ResultMode::ValueWise);
        let lines = (!is_of_a_rule && !lines.is_empty() && matches!(results, Results::Listed(_))).then_some(Lines {
            lines,
            is_ordered: layout.sort == SortMode::NoSort,
            is_by_value,
        });
        Ok(Expected { lines, ..Want::Rows(layout, results).into() })
    }

    /// What an included file sets with `control` ends with it.
    fn include(&mut self, location: &Location, from: Option<&Path>, name: &str) -> Result<(), ScriptError> {
        let folder = from.and_then(Path::parent).ok_or_else(|| Cause::Unsupported("include").at(location))?;
        for path in named_by(folder, name) {
            let identity = path.canonicalize().map_err(|it| Cause::Unreadable(format!("{name}: {it}")).at(location))?;
            if self.including.contains(&identity) || self.including.len() == INCLUDE_DEPTH_MAX {
                return Err(Cause::IncludeCycle.at(location));
            }
            let controls = (self.sort, self.builder.style, self.substitutes);
            self.including.push(identity);
            self.file(&Location::of(&path.to_string_lossy()), &with_plain_lines(&read_text(&path)?), Some(&path))?;
            self.including.pop();
            (self.sort, self.builder.style, self.substitutes) = controls;
        }
        Ok(())
    }

    fn applies(&self, conditions: &[Condition]) -> Result<bool, Cause> {
        conditions.iter().try_fold(true, |applies, condition| match condition {
            Condition::OnlyIf { label } => Ok(self.is_engine(label)? && applies),
            Condition::SkipIf { label } => Ok(!self.is_engine(label)? && applies),
        })
    }

    fn is_engine(&self, label: &str) -> Result<bool, Cause> {
        let mut names = ENGINES.into_iter().chain([self.engine.as_str()]);
        if !names.clone().any(|name| name == label)
            && let Some(meant) = names.find(|name| strsim::damerau_levenshtein(name, label) == 1)
        {
            return Err(Cause::MistypedEngine { written: label.into(), meant: meant.into() });
        }
        Ok(label == self.engine || label == RUNNER || (label, self.engine.as_str()) == ("postgresql", "postgres"))
    }
}

/// The files that match a pattern, in order. Otherwise the name is taken as it stands.
fn named_by(folder: &Path, name: &str) -> Vec<PathBuf> {
    let path = folder.join(name);
    let pattern = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(name);
    let matches: Vec<PathBuf> = glob::glob(&pattern.to_string_lossy()).into_iter().flatten().flatten().collect();
    if path.exists() || matches.is_empty() { vec![path] } else { matches }
}

fn parse(file: &Location, text: &str) -> Result<Vec<SltRecord>, ScriptError> {
    sqllogictest::parse(text).map_err(|error| {
        let cause = match error.kind() {
            ParseErrorKind::InvalidType(_) => Cause::BadColumnTypes,
            ParseErrorKind::UnexpectedEOF => Cause::MissingSql,
            other => Cause::Syntax(other.to_string()),
        };
        cause.at(&file.on(error.location().line() as usize))
    })
}

fn line_of(record: &SltRecord) -> usize {
    match record {
        SltRecord::Statement { loc, .. }
        | SltRecord::Query { loc, .. }
        | SltRecord::Sleep { loc, .. }
        | SltRecord::Include { loc, .. }
        | SltRecord::Halt { loc }
        | SltRecord::HashThreshold { loc, .. }
        | SltRecord::System { loc, .. }
        | SltRecord::Let { loc, .. } => loc.line() as usize,
        _ => 0,
    }
}

/// `cN` is connection N. Any other name gets the lowest number that is free at its first use.
#[derive(Default)]
struct SessionNames {
    named: BTreeMap<String, u8>,
    taken: BTreeSet<u8>,
}

impl SessionNames {
    fn reserve(&mut self, records: &[SltRecord]) {
        for record in records {
            if let SltRecord::Connection(sqllogictest::Connection::Named(name)) = record {
                self.taken.extend(explicit_number(name));
            }
        }
    }

    fn number(&mut self, connection: sqllogictest::Connection) -> Result<Connection, Cause> {
        let sqllogictest::Connection::Named(name) = connection else {
            return Ok(Connection::default());
        };
        if let Some(number) = explicit_number(&name).or_else(|| self.named.get(&name).copied()) {
            return Ok(Connection(number));
        }
        let free = (1..=u8::MAX).find(|number| !self.taken.contains(number)).ok_or(Cause::TooManyConnections)?;
        self.taken.insert(free);
        self.named.insert(name, free);
        Ok(Connection(free))
    }
}

fn explicit_number(name: &str) -> Option<u8> {
    name.strip_prefix('c')?.parse().ok()
}
