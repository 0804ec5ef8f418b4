//! The values that a column of each of ClickHouse's types is given.

use itertools::Itertools;
use mvcheck_sql::tokens::{Cursor, Token, split_at_commas, tokenize};
use mvcheck_sql::{Collation, TextKind, Type, Value};

use super::lexicon::LEXICON;
use crate::samples::uuid;

/// How many values a column has to choose from, where the generator has no type for it.
const CHOICES: usize = 4;

/// What is inside `name(…)`.
pub(super) fn parameters_of<'a>(name: &str, ty: &'a str) -> Option<&'a str> {
    ty.strip_prefix(name)?.strip_prefix('(')?.strip_suffix(')')
}

fn listed(parameters: &str) -> Vec<&str> {
    let tokens = tokenize(parameters, LEXICON).0;
    let mut cursor = Cursor::new(parameters);
    split_at_commas(&tokens).filter_map(|it| cursor.text_of(it)).collect()
}

/// Without what changes only how it is stored.
fn bare(ty: &str) -> &str {
    let simple = || listed(parameters_of("SimpleAggregateFunction", ty)?).pop();
    parameters_of("Nullable", ty).or(parameters_of("LowCardinality", ty)).or_else(simple).map_or(ty, bare)
}

pub(super) fn is_number(ty: &str) -> bool {
    ["Int", "UInt", "Float", "Decimal"].iter().any(|it| bare(ty).starts_with(it))
        && !ty.contains("Aggregate")
        && !ty.contains("Interval")
}

/// A type whose values the column takes, and all the values that it may be given if not any of that type. `None` if it
/// is left to its default. `hints` are the constants that the views use with the column.
///
/// Numbers are whole, small and not negative, so that no sum depends on its order and each fits any target.
pub(crate) fn stand_in(ty: &str, hints: &[Value]) -> Option<(Type, Vec<Value>)> {
    let text = |kind| Type::Text { kind, collation: Collation::Binary };
    let ty = bare(ty);
    let own = match ty.split('(').next()? {
        "Bool" => Type::Boolean,
        "Int8" | "UInt8" => {
            return Some((
                Type::INT,
                [0, 1, 1, 2, 100]
                    .map(Value::from)
                    .into_iter()
                    .chain(hints.iter().filter(|it| it.as_int().is_some_and(|it| (0..128).contains(&it))).cloned())
                    .collect(),
            ));
        }
        _ if is_number(ty) => Type::Integer { bits: 16, unsigned: true },
        "String" => text(TextKind::Lob),
        "FixedString" => text(TextKind::Varchar(parameters_of("FixedString", ty)?.parse().ok()?)),
        "Date" | "Date32" => Type::Date,
        "DateTime" | "DateTime64" => Type::Timestamp,
        _ => {
            let texts: Vec<&str> = hints.iter().filter_map(Value::as_text).unique().collect();
            let count =
                if ty.starts_with("Enum") { listed(ty.split_once('(')?.1.strip_suffix(')')?).len() } else { CHOICES };
            let choices =
                (1..=count.max(texts.len())).map(|number| Some(Value::text(sample(ty, number, &texts)?.text)));
            return Some((text(TextKind::Lob), choices.collect::<Option<_>>()?));
        }
    };
    Some((own, Vec::new()))
}

/// A value as ClickHouse reads it from a text.
struct SampleText {
    text: String,
    /// Inside an array, a map or a tuple.
    needs_quotes: bool,
}

impl SampleText {
    fn nested(self) -> String {
        if self.needs_quotes {
            format!("'{}'", self.text.replace('\\', "\\\\").replace('\'', "\\'"))
        } else {
            self.text
        }
    }
}

fn sample(ty: &str, number: usize, hints: &[&str]) -> Option<SampleText> {
    let ty = bare(ty);
    let (family, parameters) = ty.strip_suffix(')').and_then(|it| it.split_once('(')).unwrap_or((ty, ""));
    let parts = listed(parameters);
    let nested = |ty: &str, number| sample(ty, number, hints).map(SampleText::nested);
    let day = 1 + number % 9;
    let (text, needs_quotes) = match (family, &parts[..]) {
        // The columns of a nested table must be as long as each other.
        ("Array", [element]) => (format!("[{}, {}]", nested(element, number)?, nested(element, 2 * number)?), false),
        ("Map", [key, value]) => {
            let entry = |at: usize| Some(format!("{}: {}", nested(key, at)?, nested(value, at + number)?));
            let count = if bare(key) == "String" { hints.len().max(2) } else { 2 };
            (format!("{{{}}}", (1..=count).map(entry).collect::<Option<Vec<_>>>()?.join(", ")), false)
        }
        ("Tuple", fields) => {
            let field = |it: &&str| nested(it, number).or_else(|| nested(it.split_once(' ')?.1, number));
            (format!("({})", fields.iter().map(field).collect::<Option<Vec<_>>>()?.join(", ")), false)
        }
        ("Enum8" | "Enum16", labels) => {
            match tokenize(labels.get(number % labels.len().max(1))?, LEXICON).0.first()?.token.clone() {
                Token::SingleQuotedString(label) => (label.replace("\\'", "'"), true),
                _ => return None,
            }
        }
        ("String", _) => {
            (hints.get(number % hints.len().max(1)).map_or(format!("k{number}"), |it| it.to_string()), true)
        }
        ("FixedString", _) => (day.to_string(), true),
        ("UUID", _) => (uuid(number).as_text()?.into(), true),
        ("IPv4", _) => (format!("192.0.2.{day}"), true),
        ("IPv6", _) => (format!("2001:db8::{day}"), true),
        ("JSON", _) => (format!("{{\"a\": {number}}}"), true),
        ("Date" | "Date32", _) => (format!("2024-01-0{day}"), true),
        ("DateTime" | "DateTime64", _) => (format!("2024-01-0{day} 12:00:00"), true),
        ("Bool", _) => (number.is_multiple_of(2).to_string(), false),
        _ if is_number(ty) => (day.to_string(), false),
        _ => return None,
    };
    Some(SampleText { text, needs_quotes })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_composite_value_is_a_text_that_clickhouse_reads() {
        let first =
            |ty, hints: &[Value]| stand_in(ty, hints).map(|(_, choices)| choices[0].as_text().unwrap().to_owned());
        assert_eq!(
            first("Array(Tuple(at Date, n Nullable(UInt8)))", &[]).unwrap(),
            "[('2024-01-02', 2), ('2024-01-03', 3)]"
        );
        assert_eq!(
            first("Map(LowCardinality(String), Float64)", &["it's".into(), "b".into()]).unwrap(),
            r"{'b': 3, 'it\'s': 4}"
        );
        assert_eq!(first("Enum8('a' = 1, 'b, c' = 2)", &[]).unwrap(), "b, c");
        assert_eq!(first("AggregateFunction(sum, Int64)", &[]), None);
    }
}
