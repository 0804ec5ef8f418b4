//! The commands of `psql` that read another file, and the rows of a COPY.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use mvcheck_sql::Value;
use regex::Regex;

use crate::error::{Cause, Location, ScriptError};
use crate::text::{read_text, regex, with_plain_lines};

/// How many rows of a COPY go into one INSERT.
pub(super) const ROWS_PER_INSERT: usize = 100;

static INCLUDE: LazyLock<Regex> = LazyLock::new(|| regex(r"^\\(i|ir|include|include_relative)\s+'?(?<file>.+?)'?;?$"));
static COPY: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?i)^\\copy\s+(?<target>.+?)\s+from\s+(?:'(?<quoted>[^']+)'|(?<bare>[^\s;]+))(?<options>.*)$")
});
static OPTION: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?i)(?<name>delimiter|null)\s+(as\s+)?e?'(?<value>[^']*)'|header\s+(false|off|0)|(?<word>\w+)")
});
/// A field of CSV with what ends it. In PostgreSQL's CSV, only a field without quotes can be NULL.
const CSV_FIELD: &str = r#"(?:"(?<quoted>(?:[^"]|"")*)"|(?<bare>[^DELIMITER\n]*))(?<end>[DELIMITER\n])"#;

pub(super) enum MetaCommand {
    Include(PathBuf),
    /// The INSERTs of a `\copy`.
    Copy(Vec<String>),
}

pub(super) fn reads_a_file(command: &str) -> bool {
    ["\\i", "\\ir", "\\include", "\\include_relative", "\\copy"].contains(&command)
}

impl MetaCommand {
    /// `script` is the file that has the line.
    pub fn of(line: &str, location: &Location, script: Option<&Path>) -> Result<Self, ScriptError> {
        let problem = |why: String| Cause::Syntax(why).at(location);
        let found = |name: &str| {
            // `psql` may have been run from any folder above the script.
            let script = script.and_then(|it| std::path::absolute(it).ok());
            let mut places = script.iter().flat_map(|it| it.ancestors().skip(1)).map(|folder| folder.join(name));
            places.find(|it| it.is_file()).ok_or_else(|| problem(format!("there is no file {name} beside this one")))
        };
        if let Some(include) = INCLUDE.captures(line) {
            return Ok(Self::Include(found(&include["file"])?));
        }
        let copy = COPY.captures(line).ok_or_else(|| problem("only `\\copy TABLE FROM FILE` is supported".into()))?;
        let (mut is_csv, mut header_rows, mut delimiter, mut null) = (false, 0, None, None);
        for option in OPTION.captures_iter(&copy["options"]) {
            let word = option.name("name").or(option.name("word")).map(|it| it.as_str().to_ascii_lowercase());
            match word.as_deref() {
                Some("csv") => is_csv = true,
                Some("header") => header_rows = 1,
                Some("delimiter") if let Some(value) = option.name("value") => {
                    delimiter = value.as_str().replace("\\t", "\t").chars().next()
                }
                Some("null") if let Some(value) = option.name("value") => null = Some(value.as_str()),
                None | Some("with" | "format" | "text" | "true" | "on") => {}
                Some(other) => return Err(problem(format!("`\\copy` is not supported with {other}"))),
            }
        }
        let name = copy.name("quoted").or(copy.name("bare")).map_or("", |it| it.as_str());
        let text = with_plain_lines(&read_text(&found(name)?)?);
        let rows: Vec<Vec<String>> = match null {
            _ if is_csv => csv_rows(&text, delimiter.unwrap_or(','), null.unwrap_or("")),
            None => text.lines().map(|row| text_row(row, delimiter.unwrap_or('\t'))).collect(),
            Some(_) => return Err(problem("`\\copy` is supported with NULL only for CSV".into())),
        };
        let rows = rows.get(header_rows..).unwrap_or_default();
        Ok(Self::Copy(rows.chunks(ROWS_PER_INSERT).map(|rows| insert(&copy["target"], rows.iter().cloned())).collect()))
    }
}

fn literal(text: &str) -> String {
    Value::text(text).to_string()
}

/// The literals of a row in COPY's text format.
pub(super) fn text_row(row: &str, delimiter: char) -> Vec<String> {
    let cell = |cell: &str| match cell {
        "\\N" => "NULL".into(),
        _ if cell.contains('\\') => format!("E{}", literal(cell)),
        _ => literal(cell),
    };
    row.split(delimiter).map(cell).collect()
}

fn csv_rows(text: &str, delimiter: char, null: &str) -> Vec<Vec<String>> {
    let field = regex(&CSV_FIELD.replace("DELIMITER", &regex::escape(&delimiter.to_string())));
    let (mut rows, mut row) = (Vec::new(), Vec::new());
    for found in field.captures_iter(&format!("{}\n", text.trim_end_matches('\n'))).filter(|_| !text.is_empty()) {
        row.push(match found.name("quoted") {
            Some(quoted) => literal(&quoted.as_str().replace("\"\"", "\"")),
            None if &found["bare"] == null => "NULL".into(),
            None => literal(&found["bare"]),
        });
        if &found["end"] == "\n" {
            rows.push(std::mem::take(&mut row));
        }
    }
    rows
}

pub(super) fn insert(target: &str, rows: impl Iterator<Item = Vec<String>>) -> String {
    format!(
        "INSERT INTO {target} VALUES {}",
        Vec::from_iter(rows.map(|row| format!("({})", row.join(", ")))).join(", ")
    )
}
