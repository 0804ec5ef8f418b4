//! Turns statements into a script's entries, and carries out the calls that speak of the script itself.

use mvcheck_model::literal::{Expected, Results, Want, unquote};
use mvcheck_sql::ast::{Maintenance, Statement};
use mvcheck_sql::tokens::{Cursor, Token, TokenWithSpan, after, tokenize};
use mvcheck_sql::{Action, Capability, Connection, Dialect, Name, ParseError, Sql, Step, parse_action};

use crate::error::{Cause, Location, STATEMENT_BYTES_MAX, ScriptError};
use crate::script::{AS_WRITTEN, Entry, ResultStyle, Retry, Script};

pub(crate) struct Builder {
    script: Script,
    pub rule: Option<String>,
    pub style: ResultStyle,
    /// The statements are in mvcheck's own SQL, for a profile to spell.
    is_portable: bool,
}

impl Builder {
    pub fn new(script: Script) -> Self {
        Self { is_portable: script.is_repro, script, rule: None, style: ResultStyle::default() }
    }

    pub fn dialect(&self) -> Dialect {
        self.script.dialect
    }

    pub fn skip(&mut self) {
        self.script.skipped += 1;
    }

    pub fn statement(
        &mut self,
        location: Location,
        connection: Connection,
        text: &str,
        expected: Expected,
        retry: Option<Retry>,
    ) -> Result<(), ScriptError> {
        match self.interpret(text, &expected) {
            Ok(Some(action)) => self.step(location, Step { connection, action }, expected, retry),
            Ok(None) => {}
            Err(cause) => return Err(cause.at(&location)),
        }
        Ok(())
    }

    pub fn step(&mut self, location: Location, step: Step, mut expected: Expected, retry: Option<Retry>) {
        self.script.needs.extend(implied_needs(&step));
        // `statement ok` cannot ask for the reply of a step that does not wait for one.
        if expected.want == Want::Success && matches!(step.action, Action::Send { .. } | Action::LoseReply(_)) {
            expected.want = Want::NoFailure;
        }
        self.script.entries.push(Entry { location, step, expected, retry, style: self.style, rule: self.rule.clone() });
    }

    pub fn finish(mut self) -> Script {
        self.script.needs.sort();
        self.script.needs.dedup();
        self.script
    }

    /// The action that the text stands for, unless it is a call about the script.
    fn interpret(&mut self, text: &str, expected: &Expected) -> Result<Option<Action>, Cause> {
        if text.len() > STATEMENT_BYTES_MAX {
            return Err(Cause::StatementTooLarge);
        }
        let Some((name, arguments)) = script_call(text) else { return self.action(text).map(Some) };
        match (name, arguments.as_deref()) {
            ("escaped", Some([text])) => return self.action(text).map(Some),
            ("dialect", Some([_])) if !self.script.entries.is_empty() => {
                return Err(Cause::BadCall("dialect() comes before the first step".into()));
            }
            ("dialect", Some([dialect])) => self.script.dialect = named(dialect, "dialect")?,
            ("needs", Some(capabilities)) => {
                for capability in capabilities {
                    self.script.needs.push(named(&capability.to_ascii_lowercase(), "capability")?);
                }
            }
            ("portable", Some([])) => self.is_portable = true,
            ("watch_views", Some([])) => self.script.watches_views = true,
            ("views_used", Some([])) => {
                let (previous, views) = self.about_previous(name, expected)?;
                previous.views_used = Some(views.into_iter().collect());
            }
            ("refreshed_by", Some([])) => {
                let (previous, methods) = self.about_previous(name, expected)?;
                previous.refreshed_by = Some(match &methods[..] {
                    [method] if method.is("fast") => Maintenance::Fast,
                    [method] if method.is("complete") => Maintenance::Complete,
                    _ => {
                        return Err(Cause::BadCall("refreshed_by() gives FAST or COMPLETE".into()));
                    }
                });
            }
            _ => return Err(Cause::BadCall(format!("wrong arguments for {name}()"))),
        }
        Ok(None)
    }

    fn action(&self, text: &str) -> Result<Action, Cause> {
        let dialect = self.dialect();
        let as_written = text.strip_prefix(AS_WRITTEN);
        let text = as_written.unwrap_or(text);
        let mut action = match parse_action(text, dialect) {
            Ok(action) => action,
            Err(ParseError::Control(why)) => return Err(Cause::BadCall(why)),
            Err(ParseError::TooDeep) => return Err(Cause::StatementTooDeep),
            Err(ParseError::Sql(_)) => Action::Execute(Sql::opaque(text)),
        };
        match action.sql_mut().filter(|_| self.is_portable && as_written.is_none()) {
            Some(sql) if self.script.is_repro => sql.forget_printed_text(dialect),
            Some(sql) => sql.is_portable = true,
            None => {}
        }
        Ok(action)
    }

    /// For a call that asks about the step before it: that step's expectation, and the names that the call lists.
    fn about_previous(&mut self, call: &str, expected: &Expected) -> Result<(&mut Expected, Vec<Name>), Cause> {
        let (Want::Rows(_, Results::Listed(rows)), Some(previous)) = (&expected.want, self.script.entries.last_mut())
        else {
            return Err(Cause::BadCall(format!("{call}() is a `query T` record after the step that it asks about")));
        };
        let name = |cell: &String| unquote(cell).map_or_else(|| Name::new(cell), |(text, _)| text.into());
        Ok((&mut previous.expected, rows.iter().flatten().map(name).collect()))
    }
}

fn named<T: std::str::FromStr>(name: &str, what: &str) -> Result<T, Cause> {
    name.parse().map_err(|_| Cause::BadCall(format!("there is no {what} called `{name}`")))
}

fn implied_needs(step: &Step) -> impl Iterator<Item = Capability> {
    let of_action = match &step.action {
        Action::Control(control) => control.needs(),
        Action::Race(race) => race.crashes.then_some(Capability::Crash),
        Action::SetUp(_) | Action::Adopt { .. } | Action::Keep(_) => None,
        Action::Send { until, .. } | Action::Await { until } => until.map(|_| Capability::Simulated),
        Action::Execute(sql) | Action::LoseReply(sql) | Action::Queue(sql) => match &sql.statement {
            Statement::Housekeeping(_) => Some(Capability::Housekeeping),
            // Some vendors have `REFRESH ON COMMIT` too, and may refuse it themselves.
            Statement::CreateView(view) => {
                view.maintenance.filter(|it| *it != Maintenance::EveryWrite).and_then(Maintenance::needs)
            }
            _ => None,
        },
    };
    of_action.into_iter().chain((step.connection != Connection::default()).then_some(Capability::Connections))
}

/// The name of a call about the script, and its arguments if they are well formed.
fn script_call(text: &str) -> Option<(&'static str, Option<Vec<String>>)> {
    if !text.as_bytes().windows(7).any(|window| window.eq_ignore_ascii_case(b"mvcheck")) {
        return None;
    }
    let (tokens, error) = tokenize(text, Dialect::Sqlite);
    let call = after(&tokens, "CALL mvcheck .")?;
    let (name, arguments) = ["dialect", "needs", "portable", "watch_views", "views_used", "refreshed_by", "escaped"]
        .into_iter()
        .find_map(|name| Some((name, after(call, name)?)))?;
    Some((name, quoted_list(text, arguments).filter(|_| error.is_none())))
}

fn quoted_list(text: &str, tokens: &[TokenWithSpan]) -> Option<Vec<String>> {
    let close = tokens.iter().rposition(|token| token.token != Token::SemiColon)?;
    let inside = after(&tokens[..close], "(").filter(|_| tokens[close].token == Token::RParen)?;
    let mut cursor = Cursor::new(text);
    let item = |tokens| unquote(cursor.text_of(tokens)?).filter(|(_, rest)| rest.is_empty()).map(|(item, _)| item);
    if inside.is_empty() { Some(Vec::new()) } else { inside.split(|it| it.token == Token::Comma).map(item).collect() }
}
