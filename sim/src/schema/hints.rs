//! The values that a user's SQL compares each column with. It goes by tokens, so that it serves any view.

use std::collections::{BTreeMap, BTreeSet};

use mvcheck_sql::ast::{Statement, TableDef};
use mvcheck_sql::tokens::{
    Token, TokenWithSpan, after, name_in, names, qualified_name, starts_with_any, text_in, tokenize,
};
use mvcheck_sql::{Dialect, Exotic, Name, Type, Value};

use super::written::Definition;
use crate::samples::neighbours;

/// After one of these, a constant has nothing to do with the last column.
const BREAKS: &[&str] =
    &["select", "from", "where", "when", "then", "else", "end", "as", "or", "on", "by", "limit", "check", "default"];

/// By the column's name, whichever table has it.
#[derive(Default)]
pub(crate) struct Hints {
    constants: BTreeMap<Name, Vec<Value>>,
    /// A view that casts a text fails unless the text spells a value of that type.
    casts: BTreeMap<Name, Type>,
    /// Every word of the views and of what they need.
    words: BTreeSet<Name>,
}

impl Hints {
    pub(super) fn of(
        definitions: &[&Definition],
        other_queries: impl Iterator<Item = String>,
        tables: &[TableDef],
        dialect: Dialect,
    ) -> Self {
        let columns: BTreeSet<&Name> =
            tables.iter().flat_map(|table| &table.columns).map(|column| &column.name).collect();
        let checks = tables.iter().flat_map(|table| &table.checks).map(|check| dialect.print(check));
        let queries = definitions.iter().filter(|it| tables.iter().all(|table| table.name != it.name));
        let enums = definitions.iter().filter_map(|it| match &it.statements[0].statement {
            Statement::CreateType(def) => Some((it.name.clone(), def.column.ty)),
            _ => None,
        });
        let plain = [
            ("integer", Type::INT),
            ("bigint", Type::INT),
            ("numeric", Type::INT),
            ("date", Type::Date),
            ("uuid", Type::Exotic(Exotic::Uuid)),
        ];
        let types: BTreeMap<Name, Type> = enums.chain(plain.map(|(name, ty)| (name.into(), ty))).collect();
        let queries =
            Vec::from_iter(queries.map(|it| it.statements[0].text(dialect).into_owned()).chain(other_queries));
        Self::of_queries(&queries, &Vec::from_iter(checks), &columns, &types, dialect)
    }

    /// `types` are those that a text may be cast to.
    pub(super) fn of_queries(
        queries: &[String],
        checks: &[String],
        columns: &BTreeSet<&Name>,
        types: &BTreeMap<Name, Type>,
        dialect: Dialect,
    ) -> Self {
        let words = queries.iter().flat_map(|text| Vec::from_iter(names(&tokenize(text, dialect).0))).collect();
        let mut hints = Self { words, ..Self::default() };
        for text in queries.iter().chain(checks) {
            let tokens = tokenize(text, dialect).0;
            let mut column = None;
            for (at, it) in tokens.iter().enumerate() {
                let is_next = |phrases| starts_with_any(&tokens[at..], phrases);
                let is_last = |phrases| at > 0 && starts_with_any(&tokens[at - 1..], phrases);
                let value = match &it.token {
                    _ if is_next(&["is null"]) => Some(Value::Null),
                    _ if is_next(&["true", "false"]) => Some(is_next(&["true"]).into()),
                    Token::Number(digits, _) => {
                        Value::parse_exact(&format!("{}{digits}", if is_last(&["-"]) { "-" } else { "" }))
                    }
                    Token::Word(word) if columns.contains(&name_in(word)) && !is_last(&["::"]) => {
                        column = Some(name_in(word));
                        None
                    }
                    token => text_in(token).map(Value::text),
                };
                if let Some(column) = &column
                    && follows(&tokens[..at], column)
                    && let Some(target) = after(&tokens[at..], "::")
                {
                    let ty = qualified_name(target, dialect).and_then(|it| types.get(&it.name));
                    hints.casts.extend(ty.map(|ty| (column.clone(), *ty)));
                }
                column.take_if(|_| is_next(BREAKS));
                if let Some((column, value)) = column.clone().zip(value) {
                    hints.constants.entry(column).or_default().extend(neighbours(&value));
                }
            }
        }
        hints
    }

    pub fn is_read(&self, column: &Name) -> bool {
        self.words.contains(column)
    }

    pub fn cast_of(&self, name: &Name) -> Option<Type> {
        self.casts.get(name).copied()
    }

    pub fn of_column(&self, name: &Name) -> &[Value] {
        self.constants.get(name).map_or(&[], Vec::as_slice)
    }
}

/// Whether the tokens end in the column, perhaps in parentheses.
fn follows(tokens: &[TokenWithSpan], column: &Name) -> bool {
    let end = tokens.iter().rposition(|it| it.token != Token::RParen);
    end.is_some_and(|end| names(&tokens[end..=end]).any(|name| name == *column))
}
