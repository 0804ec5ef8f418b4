//! Prints a step of a script.

use std::fmt::{self, Formatter};

use super::{Action, Race};
use crate::engine::{Point, Sql};
use crate::print::{Print, Printer};
use crate::value::Value;

impl Print for Action {
    fn print(&self, f: &mut Formatter<'_>, printer: Printer) -> fmt::Result {
        let d = printer.dialect;
        let quoted = |sql: &Sql| Value::text(sql.script_text(d));
        let point = |comma: &str, until: &Option<Point>| until.map(|at| format!("{comma}'{at}'")).unwrap_or_default();
        match self {
            Self::Execute(sql) => f.write_str(&sql.script_text(d)),
            Self::Send { sql, until } => {
                write!(f, "CALL mvcheck.send({}{})", quoted(sql), point(", ", until))
            }
            Self::Await { until } => write!(f, "CALL mvcheck.await({})", point("", until)),
            Self::LoseReply(sql) => write!(f, "CALL mvcheck.lose_reply({})", quoted(sql)),
            Self::Queue(sql) => write!(f, "CALL mvcheck.queue({})", quoted(sql)),
            Self::Race(Race { seed, crashes }) => {
                write!(f, "CALL mvcheck.race({seed}{})", if *crashes { ", 'crash'" } else { "" })
            }
            Self::Control(control) => write!(f, "{control}"),
            Self::SetUp(text) => write!(f, "CALL mvcheck.set_up({})", Value::text(text)),
            Self::Keep(view) => {
                let mut optional = vec![&view.refresh, &view.read, &view.suspicion];
                while optional.pop_if(|it| it.is_none()).is_some() {}
                write!(f, "CALL mvcheck.view({}, {}", Value::text(&view.relation), Value::text(&view.query))?;
                for text in optional {
                    write!(f, ", {}", Value::text(text.as_deref().unwrap_or_default()))?;
                }
                f.write_str(")")
            }
            Self::Adopt { definition, unmodelled } => {
                let why = unmodelled.as_ref().map(|why| format!(", {}", Value::text(why))).unwrap_or_default();
                write!(f, "CALL mvcheck.adopt({}{why})", quoted(definition))
            }
        }
    }
}
