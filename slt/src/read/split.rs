//! Splits a `.sql` file into statements, as `psql` and `mysql` do.

use std::sync::LazyLock;

use mvcheck_sql::header::{Header, Object, Verb};
use mvcheck_sql::tokens::{Cursor, Token, TokenWithSpan, starts_with_any, tokenize};
use mvcheck_sql::{Dialect, Family};
use regex::{Captures, Regex};

use super::psql::{self, ROWS_PER_INSERT};
use crate::text::regex;

static COPY: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i)^\s*COPY\s+(?<target>.+?)\s+FROM\s+stdin\s*;\s*$"));
static IDENTITY: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i)GENERATED\s+ALWAYS\s+AS\s+IDENTITY"));
static DELIMITER: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i)^\s*DELIMITER\s+(?<delimiter>\S+)\s*$"));
/// MySQL runs what is inside `/*!50001 … */`. Quotes and other comments are matched so as to be passed over.
static VERSIONED: LazyLock<Regex> = LazyLock::new(|| {
    regex(r#"(?s)'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`|(?:--\s|#)[^\n]*|/\*!\d*(?<code>.*?)\*/|/\*.*?\*/"#)
});

#[derive(Default)]
pub(crate) struct Split {
    /// Each with its first line. One of `psql`'s commands that reads a file stays as it was written.
    pub statements: Vec<(usize, String)>,
    /// The line at which the text could be split no further, and why.
    pub error: Option<(usize, String)>,
}

pub(crate) fn split(text: &str, dialect: Dialect) -> Split {
    let is_mysql = dialect.family() == Family::MySql;
    let unwrap = |found: &Captures| found.name("code").map_or(found[0].into(), |code| format!(" {} ", code.as_str()));
    let text = if is_mysql && text.contains("/*!") { VERSIONED.replace_all(text, unwrap) } else { text.into() };
    let mut splitter = Splitter { dialect, split: Split::default(), pending: String::new(), first_line: 1 };
    // COPY may fill such a column, and a plain INSERT may not.
    let overriding = if IDENTITY.is_match(&text) { " OVERRIDING SYSTEM VALUE" } else { "" };
    let mut lines = (1..).zip(text.lines());
    let mut delimiter = ";".to_owned();
    while let Some((number, line)) = lines.next() {
        let is_whole = delimiter != ";";
        if line.trim_start().starts_with('\\') && splitter.is_outside_quotes() {
            splitter.take_client_line(number, line);
        } else if let Some(found) = DELIMITER.captures(line).filter(|_| is_mysql && splitter.is_outside_quotes()) {
            splitter.flush(is_whole, number + 1);
            delimiter = found["delimiter"].into();
        } else if let Some(found) = COPY.captures(line).filter(|_| splitter.is_outside_quotes()) {
            let rows: Vec<_> = lines.by_ref().take_while(|(_, row)| *row != "\\.").collect();
            splitter.flush(false, number + rows.len() + 2);
            splitter.take_copy(&format!("{}{overriding}", &found["target"]), &rows);
        } else {
            let end = line.trim_end().strip_suffix(&delimiter).filter(|_| is_whole);
            splitter.pending.extend([end.unwrap_or(line), "\n"]);
            if end.is_some() {
                splitter.flush(true, number + 1);
            }
        }
    }
    splitter.flush(delimiter != ";", 0);
    splitter.split
}

struct Splitter {
    dialect: Dialect,
    split: Split,
    /// The lines that are yet to be split.
    pending: String,
    first_line: usize,
}

impl Splitter {
    fn is_outside_quotes(&self) -> bool {
        tokenize(&self.pending, self.dialect).1.is_none()
    }

    /// Most of `psql`'s commands change only what it shows. To pass over these would lose statements, or run wrong ones.
    fn take_client_line(&mut self, number: usize, line: &str) {
        self.flush(false, number + 1);
        let command = line.split_whitespace().next().unwrap_or_default();
        if psql::reads_a_file(command) && self.split.error.is_none() {
            self.split.statements.push((number, line.trim().into()));
        } else if ["\\if", "\\gexec"].contains(&command) {
            self.split
                .error
                .get_or_insert((number, format!("psql's `{command}` is not supported: put the SQL in its place")));
        }
    }

    fn take_copy(&mut self, target: &str, rows: &[(usize, &str)]) {
        for rows in rows.chunks(ROWS_PER_INSERT).filter(|_| self.split.error.is_none()) {
            self.split
                .statements
                .push((rows[0].0, psql::insert(target, rows.iter().map(|(_, row)| psql::text_row(row, '\t')))));
        }
    }

    /// `is_whole` if another delimiter is in force, so that a semicolon ends nothing.
    fn flush(&mut self, is_whole: bool, next_line: usize) {
        let text = std::mem::take(&mut self.pending);
        let offset = self.first_line.saturating_sub(1);
        self.first_line = next_line;
        if self.split.error.is_some() {
            return;
        }
        let (tokens, error) = tokenize(&text, self.dialect);
        let mut cursor = Cursor::new(&text);
        let mut rest = &tokens[..];
        while let Some(first) = rest.first() {
            let end = statement_end(rest, self.dialect).filter(|_| !is_whole);
            if let Some(statement) =
                cursor.text_of(&rest[..end.unwrap_or(rest.len())]).filter(|_| end.is_some() || error.is_none())
            {
                self.split.statements.push((offset + first.span.start.line as usize, statement.into()));
            }
            rest = end.map_or(&[], |end| &rest[end + 1..]);
        }
        self.split.error = error.map(|error| (offset + error.location.line as usize, error.message));
    }
}

/// The first semicolon that is not inside the `BEGIN … END` of a trigger or a routine.
fn statement_end(tokens: &[TokenWithSpan], dialect: Dialect) -> Option<usize> {
    let first = tokens.iter().position(|it| it.token == Token::SemiColon)?;
    let header = Header::of(&tokens[..first], dialect);
    if !header.is_some_and(|it| it.verb == Verb::Create && matches!(it.object, Object::Routine | Object::Trigger)) {
        return Some(first);
    }
    let mut depth = 0;
    (0..tokens.len()).find(|at| {
        let is_next = |phrases| starts_with_any(&tokens[*at..], phrases);
        let follows_end = *at > 0 && starts_with_any(&tokens[at - 1..], &["end"]);
        depth += i32::from(is_next(&["begin", "case"]) && !follows_end);
        depth -= i32::from(is_next(&["end"]) && !is_next(&["end if", "end loop", "end while", "end repeat"]));
        depth <= 0 && tokens[*at].token == Token::SemiColon
    })
}
