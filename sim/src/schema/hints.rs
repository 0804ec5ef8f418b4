//! The values that a user's SQL compares each column with. It goes by tokens, so that it serves any view.

use std::collections::{BTreeMap, BTreeSet};

use mvcheck_sql::ast::TableDef;
use mvcheck_sql::tokens::{Token, starts_with_any, text_in, tokenize};
use mvcheck_sql::{Dialect, Name, Value};

use super::written::Definition;
use crate::samples::neighbours;

/// After one of these, a constant has nothing to do with the last column.
const BREAKS: &[&str] =
    &["select", "from", "where", "when", "then", "else", "end", "as", "or", "on", "by", "limit", "check", "default"];

/// By the column's name, whichever table has it.
#[derive(Default)]
pub(crate) struct Hints(BTreeMap<Name, Vec<Value>>);

impl Hints {
    pub(super) fn of(definitions: &[&Definition], tables: &[TableDef], dialect: Dialect) -> Self {
        let columns: BTreeSet<&Name> =
            tables.iter().flat_map(|table| &table.columns).map(|column| &column.name).collect();
        let checks = tables.iter().flat_map(|table| &table.checks).map(|check| dialect.print(check));
        let queries = definitions.iter().filter(|it| tables.iter().all(|table| table.name != it.name));
        let mut hints = Self::default();
        for text in queries.map(|it| it.statements[0].text(dialect).into_owned()).chain(checks) {
            let (tokens, mut column) = (tokenize(&text, dialect).0, None);
            for (at, it) in tokens.iter().enumerate() {
                let (is_next, is_last) = (
                    |phrases| starts_with_any(&tokens[at..], phrases),
                    |phrases| at > 0 && starts_with_any(&tokens[at - 1..], phrases),
                );
                let value = match &it.token {
                    _ if is_next(&["is null"]) => Some(Value::Null),
                    _ if is_next(&["true", "false"]) => Some(is_next(&["true"]).into()),
                    Token::Number(digits, _) => {
                        Value::parse_exact(&format!("{}{digits}", if is_last(&["-"]) { "-" } else { "" }))
                    }
                    Token::Word(word) if columns.contains(&Name::new(&word.value)) && !is_last(&["::"]) => {
                        column = Some(Name::new(&word.value));
                        None
                    }
                    token => text_in(token).map(Value::text),
                };
                column.take_if(|_| is_next(BREAKS));
                if let Some((column, value)) = column.clone().zip(value) {
                    hints.0.entry(column).or_default().extend(neighbours(&value));
                }
            }
        }
        hints
    }

    pub fn of_column(&self, name: &Name) -> &[Value] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }
}
