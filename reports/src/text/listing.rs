//! A finding's script as SQL that any client can run. What is not SQL becomes a comment that says what to do.

use crate::finding::Finding;
use crate::text::one_line;

pub(crate) struct Listing {
    /// The last is the step that goes wrong.
    pub lines: Vec<Line>,
    /// What the last step should return, as the script writes it, if that is known.
    pub right_rows: Option<Vec<String>>,
}

#[derive(Default)]
pub(crate) struct Line {
    /// Given only if the script has several.
    pub connection: Option<String>,
    /// With its semicolon. It is empty for a step that is not SQL.
    pub sql: String,
    /// It has no line break, and so cannot leave its comment.
    pub remark: String,
}

/// As much of a sqllogictest record as a reader needs.
struct Record<'a> {
    first_line: usize,
    connection: Option<&'a str>,
    conditions: Vec<&'a str>,
    header: &'a str,
    body: String,
    rows: Option<Vec<&'a str>>,
}

impl Listing {
    pub fn of(finding: &Finding) -> Self {
        let mut records = records(&finding.script);
        // A repro ends at its failure. A suite, or a user's own script, goes on.
        if let (Some(line), _) = finding.line_and_complaint()
            && !finding.script.starts_with("# mvcheck repro")
        {
            records.retain(|record| record.first_line <= line);
        }
        if records.is_empty() {
            let lines = finding.sql().into_iter().map(|sql| Line { sql, ..Line::default() }).collect();
            return Self { lines, right_rows: None };
        }
        let has_connections = records.iter().any(|record| record.connection.is_some());
        // A query that should merely have succeeded is written with no rows too.
        let is_known = |rows: &&Vec<&str>| !rows.is_empty() || !finding.extra.is_empty();
        let right_rows = records.last().and_then(|last| last.rows.as_ref()).filter(is_known);
        Self {
            lines: records.iter().filter_map(|record| record.line(has_connections)).collect(),
            right_rows: right_rows.map(|rows| rows.iter().map(ToString::to_string).collect()),
        }
    }
}

impl Line {
    /// One step, as a timeline has it.
    pub fn of_step(text: &str) -> Self {
        let Step { sql, remarks, .. } = Step::read(text).unwrap_or_default();
        Self { connection: None, sql, remark: one_line(&remarks.join("; ")) }
    }

    pub fn text(&self) -> String {
        let mark = self.connection.as_ref().map(|name| format!("/* {name} */ ")).unwrap_or_default();
        match (self.sql.as_str(), self.remark.as_str()) {
            (sql, "") => format!("{mark}{sql}"),
            ("", remark) => format!("{mark}-- {remark}"),
            (sql, remark) => format!("{mark}{sql}  -- {remark}"),
        }
    }
}

fn records(script: &str) -> Vec<Record<'_>> {
    let lines: Vec<(usize, &str)> = (1..).zip(script.lines()).collect();
    lines.split(|(_, line)| line.trim().is_empty()).filter_map(Record::read).collect()
}

impl<'a> Record<'a> {
    fn read(lines: &[(usize, &'a str)]) -> Option<Self> {
        let is = |line: &str, words: &[&str]| {
            line.split_whitespace().next().is_some_and(|first| words.iter().any(|it| it.eq_ignore_ascii_case(first)))
        };
        let start = lines.iter().position(|(_, line)| is(line, &["statement", "query", "sleep", "include"]))?;
        let before = lines[..start].iter().map(|(_, line)| *line);
        let after: Vec<&str> = lines[start + 1..].iter().map(|(_, line)| *line).collect();
        let mut parts = after.splitn(2, |line| line.trim() == "----");
        Some(Self {
            first_line: lines[0].0,
            connection: before.clone().find(|it| is(it, &["connection"])).and_then(|it| it.split_whitespace().nth(1)),
            conditions: before.filter(|line| is(line, &["onlyif", "skipif"])).collect(),
            header: lines[start].1.trim(),
            body: parts.next()?.join("\n"),
            rows: parts.next().filter(|_| is(lines[start].1, &["query"])).map(<[&str]>::to_vec),
        })
    }

    fn line(&self, has_connections: bool) -> Option<Line> {
        let mut step = if self.body.is_empty() { Step::for_all(self.header) } else { Step::read(&self.body)? };
        step.remarks.extend(self.expectation());
        step.remarks.extend(self.conditions.iter().map(ToString::to_string));
        // Any other character might close the comment that the name is shown in.
        let safe = |name: &str| name.replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
        Some(Line {
            connection: (has_connections && !step.is_for_all).then(|| safe(self.connection.unwrap_or("c0"))),
            sql: terminated(&step.sql),
            remark: one_line(&step.remarks.join("; ")),
        })
    }

    fn expectation(&self) -> Option<String> {
        let pattern = self.header.strip_prefix("statement error")?.trim();
        Some(match pattern.trim_start_matches('^') {
            "" => "fails".into(),
            "maybe" => "may fail".into(),
            "waiting" => "does not finish yet".into(),
            "unknown" => return None,
            cause => format!("fails: {cause}"),
        })
    }
}

#[derive(Default)]
struct Step {
    sql: String,
    remarks: Vec<String>,
    /// It happens to the server, and not on a connection.
    is_for_all: bool,
}

impl Step {
    fn for_all(remark: impl Into<String>) -> Self {
        Self { is_for_all: true, ..Self::on_connection("", remark) }
    }

    fn on_connection(sql: &str, remark: impl Into<String>) -> Self {
        Self { sql: sql.into(), remarks: vec![remark.into()], is_for_all: false }
    }

    /// There is none for a call that is about the script itself.
    fn read(body: &str) -> Option<Self> {
        let Some((name, inside)) = call(body) else { return Some(Self { sql: body.into(), ..Self::default() }) };
        let arguments = quoted_arguments(inside);
        let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
        Some(match (name, arguments.as_slice()) {
            ("dialect" | "needs" | "watch_views", _) => return None,
            ("escaped", [text]) => match unescaped(text) {
                inner if call(&inner).is_some_and(|(name, _)| name != "escaped") => return Self::read(&inner),
                sql => Self { sql, ..Self::default() },
            },
            ("send", [sql]) => Self::on_connection(sql, "go on without its reply"),
            ("send", [sql, point]) => Self::on_connection(sql, format!("pause it at {point}")),
            ("await", []) => Self::on_connection("", "let the statement end"),
            ("await", [point]) => Self::on_connection("", format!("let the statement go on to {point}")),
            ("lose_reply", [sql]) => Self::on_connection(sql, "drop the connection before the reply comes"),
            ("disconnect", []) => Self::on_connection("", "close the connection and open it again"),
            ("login", [user]) => Self::on_connection("", format!("connect again as {user}")),
            ("changes", [table]) => Self::on_connection("", format!("read the change feed of {table}")),
            ("log_metadata", []) => Self::on_connection("", "read the logs' metadata"),
            ("views_used", []) => Self::on_connection("", "ask which views answered that query"),
            ("refreshed_by", []) => Self::on_connection("", "ask whether that refresh was FAST or COMPLETE"),
            ("restart", []) => Self::for_all("stop the server cleanly, and start it again"),
            ("crash", []) => Self::for_all("kill the server, and start it again"),
            ("restart", [stage]) => Self::for_all(format!("restart the server, with only the {stage} schema loaded")),
            ("crash", [stage]) => {
                Self::for_all(format!("kill the server, and start it with only the {stage} schema loaded"))
            }
            ("advance", [time]) => Self::for_all(format!("wait {time}")),
            ("jump", [time]) => Self::for_all(format!("move the clock by {time}")),
            ("job", [job]) => Self::for_all(format!("run the job '{job}'")),
            ("job", [job, point]) => Self::for_all(format!("run the job '{job}' as far as {point}")),
            ("fail", [point, severity]) => Self::for_all(format!("arm a {severity} fault at {point}")),
            _ => Self::for_all(format!("mvcheck.{name}({inside})")),
        })
    }
}

/// The name in `CALL mvcheck.name(…)`, and what is between the brackets.
fn call(body: &str) -> Option<(&str, &str)> {
    const OPENING: &str = "CALL mvcheck.";
    let (opening, rest) = body.trim().split_at_checked(OPENING.len())?;
    let rest = rest.trim_end_matches(';').strip_suffix(')')?;
    rest.split_once('(').filter(|_| opening.eq_ignore_ascii_case(OPENING))
}

fn quoted_arguments(inside: &str) -> Vec<String> {
    let (mut arguments, mut characters) = (Vec::new(), inside.chars().peekable());
    while characters.any(|character| character == '\'') {
        let mut text = String::new();
        while let Some(character) = characters.next() {
            if character == '\'' && characters.next_if_eq(&'\'').is_none() {
                break;
            }
            text.push(character);
        }
        arguments.push(text);
    }
    arguments
}

/// Undoes the escapes of `escaped('…')`.
fn unescaped(text: &str) -> String {
    let (mut plain, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('\\') {
        let unicode = || {
            let (digits, after) = after.strip_prefix("u{")?.split_once('}')?;
            Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, after))
        };
        let short = [('n', '\n'), ('r', '\r'), ('t', '\t'), ('\\', '\\')];
        let short = short.into_iter().find_map(|(letter, meant)| Some((meant, after.strip_prefix(letter)?)));
        let (character, after) = short.or_else(unicode).unwrap_or(('\\', after));
        plain.extend(before.chars().chain([character]));
        rest = after;
    }
    plain + rest
}

/// A comment at the statement's end would swallow a semicolon on the same line.
fn terminated(sql: &str) -> String {
    let sql = sql.trim_end().trim_end_matches(';');
    match sql.lines().last() {
        None => String::new(),
        Some(last) if last.contains("--") || last.contains('#') => format!("{sql}\n;"),
        Some(_) => format!("{sql};"),
    }
}
