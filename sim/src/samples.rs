//! Values for the columns of a user's tables, whatever their types.

use chrono::{NaiveDate, TimeDelta};
use mvcheck_sql::{Decimal, Exotic, TextKind, Type, Value};

/// For each type that the model does not compute with, by a word of its name. `#` stands for a small number.
const OPAQUE: [(&str, &str); 19] = [
    ("[]", "{}"),
    ("json", r#"{"a": #}"#),
    ("xml", "<a>#</a>"),
    ("interval", "# days"),
    ("timestamp", "2024-01-0# 12:00:00+00"),
    ("time", "12:00:0#"),
    ("year", "202#"),
    ("inet", "192.0.2.#"),
    ("cidr", "192.0.2.#/32"),
    ("macaddr", "00:00:5e:00:53:0#"),
    ("daterange", "[2024-01-0#,2024-02-01)"),
    ("tsrange", "[2024-01-0#,2024-02-01)"),
    ("tstzrange", "[2024-01-0#,2024-02-01)"),
    ("range", "[#,10)"),
    ("hstore", "a=>#"),
    ("geo", "(#,1)"),
    ("bit", "1"),
    ("set(", ""),
    ("", "#"),
];

/// What is tried besides, where the engine can say which texts are values of a type.
const OTHER_FORMS: [&str; 9] =
    ["#", "0/#", "(#,1)", "((#,1),(2,3))", "((#,1),(2,3),(0,4))", "<(#,1),2>", "{#,1,1}", "{}", "empty"];
/// The most fields of a composite type, or dimensions of a vector, that are tried.
const PARTS_MAX: usize = 16;

/// Texts that may be values of a type that the model does not compute with, the likeliest first.
pub fn candidates(ty: Type, number: usize) -> Vec<String> {
    let usual = nth(ty, number).as_text().map(String::from);
    let binary = format!("{number:b}");
    let lists = (1..=PARTS_MAX).flat_map(|parts| {
        let numbers = vec!["#"; parts].join(",");
        [format!("({numbers})"), format!("[{numbers}]"), format!("({})", ",".repeat(parts - 1))]
    });
    let others = OTHER_FORMS.into_iter().map(String::from).chain(lists).map(|it| it.replace('#', &number.to_string()));
    usual.into_iter().chain([binary]).chain(others).collect()
}

pub fn uuid(number: usize) -> Value {
    Value::text(format!("00000000-0000-4000-8000-{number:012x}"))
}

/// The type's values in a fixed order, from 1. Every table counts alike, so its keys meet those of the others.
pub fn nth(ty: Type, number: usize) -> Value {
    let day = || NaiveDate::from_ymd_opt(2024, 1, 1).unwrap_or_default() + TimeDelta::days(number as i64);
    match ty {
        Type::Boolean => (number % 2 == 1).into(),
        Type::Real | Type::Double => Value::Float(number as f64),
        Type::Text { kind: TextKind::Char(1) | TextKind::Varchar(1), .. } => Value::text((number % 10).to_string()),
        Type::Text { .. } => Value::text(format!("k{number}")),
        Type::Binary { .. } => Value::Bytes(number.to_string().as_bytes().into()),
        Type::Date => Value::Date(day()),
        Type::Timestamp | Type::Instant => Value::Timestamp(day().into()),
        Type::Exotic(Exotic::Uuid) => uuid(number),
        Type::Exotic(Exotic::Enum(named)) => {
            named.labels.iter().cycle().nth(number - 1).map_or(Value::Null, Value::text)
        }
        Type::Exotic(exotic) => opaque(&exotic.to_string().to_lowercase(), number),
        _ => Value::Int(number as i128),
    }
}

fn opaque(type_name: &str, number: usize) -> Value {
    if type_name.ends_with("ltree") {
        // Each is an ancestor of the next.
        return Value::text(vec!["a"; number].join("."));
    }
    let sample = OPAQUE.iter().find(|(word, _)| type_name.contains(word)).map(|(_, sample)| sample);
    sample.map_or(Value::Null, |sample| Value::text(sample.replace('#', &(1 + (number - 1) % 9).to_string())))
}

/// The value as the type has it, if no engine would have to round it or cut it.
pub fn as_type(value: &Value, ty: Type) -> Option<Value> {
    let fits = match (value, ty) {
        (Value::Text(text), _) if ty.is_temporal() => return as_type(&Value::parse_instant(text)?, ty),
        (Value::Text(text), _) if ty.is_numeric() => return as_type(&Value::parse_exact(text)?, ty),
        (Value::Date(date), Type::Timestamp | Type::Instant) => return Some(Value::Timestamp((*date).into())),
        (Value::Timestamp(moment), Type::Date) => return Some(Value::Date(moment.date())),
        (Value::Int(int), _) if let Some((least, greatest)) = ty.integer_range() => (least..=greatest).contains(int),
        (Value::Int(int), Type::Decimal { .. }) => {
            return as_type(&Value::Decimal(Decimal::try_from_i128_with_scale(*int, 0).ok()?), ty);
        }
        (Value::Decimal(decimal), Type::Decimal { precision, scale }) => {
            let whole_digits = decimal.abs().trunc().to_string().trim_start_matches('0').len();
            decimal.normalize().scale() <= scale.into() && whole_digits <= (precision - scale).into()
        }
        (Value::Int(_) | Value::Decimal(_) | Value::Float(_), _) => ty.is_float(),
        (Value::Text(text), Type::Text { kind: TextKind::Char(length @ 1..) | TextKind::Varchar(length), .. }) => {
            text.chars().count() <= length as usize
        }
        (Value::Text(text), Type::Exotic(exotic)) => exotic.is_canonical(text),
        (Value::Text(_), _) => ty.is_text(),
        (Value::Date(_), _) => ty == Type::Date,
        (Value::Timestamp(_), _) => ty.is_temporal(),
        (Value::Bytes(_), _) => matches!(ty, Type::Binary { .. }),
        (Value::Null, _) => true,
    };
    fits.then(|| value.clone())
}

/// The value, and those just either side of it. For a pattern, some texts that match.
pub fn neighbours(value: &Value) -> Vec<Value> {
    let around = |at: &dyn Fn(i32) -> Option<Value>| [0, 0, -1, 1].into_iter().filter_map(at).collect();
    match value {
        Value::Int(int) => around(&|step| Some(Value::Int(int.checked_add(step.into())?))),
        Value::Decimal(decimal) => {
            around(&|step| decimal.checked_add(Decimal::new(step.into(), decimal.scale())).map(Value::Decimal))
        }
        Value::Float(float) => around(&|step| Some(Value::Float(float + f64::from(step) / 2.0))),
        Value::Date(date) => around(&|step| date.checked_add_signed(TimeDelta::days(step.into())).map(Value::Date)),
        Value::Timestamp(at) => {
            around(&|step| at.checked_add_signed(TimeDelta::seconds(step.into())).map(Value::Timestamp))
        }
        Value::Text(text) if let Some(moment) = Value::parse_instant(text) => neighbours(&moment),
        Value::Text(text) => [text.replace('%', ""), text.replace('%', "x")].map(Value::text).into(),
        Value::Null | Value::Bytes(_) => vec![value.clone()],
    }
}
