//! Rows and errors, from what the server has answered.

use std::sync::LazyLock;

use mvcheck_sql::{ErrorKind, Row, SqlError, Value};
use regex::Regex;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::http::HttpAnswer;
use crate::engines::decode;
use crate::engines::remote::ClientError;

pub const FORMAT: &str = "JSONCompact";

/// UNKNOWN_USER, WRONG_PASSWORD, REQUIRED_PASSWORD, IP_ADDRESS_NOT_ALLOWED and AUTHENTICATION_FAILED.
const LOGIN_REFUSED: [&str; 5] = ["192", "193", "194", "195", "516"];
/// READONLY, QUOTA_EXCEEDED, SETTING_CONSTRAINT_VIOLATION and ACCESS_DENIED. None is about the statement's meaning.
const NOT_PERMITTED: [&str; 4] = ["164", "201", "452", "497"];
const SESSION_NOT_FOUND: &str = "372";

static EXCEPTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)Code: (?<code>\d+)[.,] (?:.*?DB::\w*Exception: )?(?<message>.*?)(?: \(version \d.*)?\s*$")
        .expect("the pattern is a constant")
});
/// The types whose values are those of the type inside.
static WRAPPERS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:Nullable\(|LowCardinality\(|SimpleAggregateFunction\(\w+, )*").expect("the pattern is a constant")
});

#[derive(Deserialize)]
struct JsonResult<'a> {
    #[serde(default)]
    meta: Vec<JsonColumn>,
    /// Kept as text, since an integer may have 128 bits.
    #[serde(default, borrow)]
    data: Vec<Vec<&'a RawValue>>,
    exception: Option<String>,
}

#[derive(Deserialize)]
struct JsonColumn {
    #[serde(rename = "type")]
    ty: String,
}

pub fn rows(HttpAnswer { status, body }: &HttpAnswer) -> Result<Vec<Row>, ClientError> {
    match serde_json::from_str(body) {
        Ok(JsonResult { exception: Some(text), .. }) => Err(error(*status, &text)),
        _ if *status != 200 => Err(error(*status, body)),
        Ok(JsonResult { meta, data, .. }) if !meta.is_empty() => {
            let types: Vec<_> = meta.iter().map(|column| WRAPPERS.replace(&column.ty, "")).collect();
            Ok(data.iter().map(|row| types.iter().zip(row).map(|(ty, cell)| value(ty, cell.get())).collect()).collect())
        }
        _ if body.trim().is_empty() => Ok(Vec::new()),
        _ => Err(ClientError::Unsupported(format!("a result that is not in the format {FORMAT}"))),
    }
}

fn error(status: u16, text: &str) -> ClientError {
    let Some(found) = EXCEPTION.captures(text) else {
        // A proxy has answered, or the port is that of the native protocol.
        return ClientError::Lost(format!("HTTP status {status}: {:.200}", text.trim()));
    };
    let code = &found["code"];
    let error = SqlError { kind: ErrorKind::Other, code: Some(code.into()), message: found["message"].into() };
    match code {
        SESSION_NOT_FOUND => ClientError::Lost(error.message),
        _ if LOGIN_REFUSED.contains(&code) => ClientError::Closed(error),
        _ if NOT_PERMITTED.contains(&code) => ClientError::Unsupported(format!("what this user may not do: {error}")),
        _ => ClientError::Sql(error),
    }
}

/// An array, a tuple or a map is its JSON.
fn value(ty: &str, json: &str) -> Value {
    let text = serde_json::from_str::<String>(json).unwrap_or_else(|_| json.into());
    let is = |families: &[&str]| families.iter().any(|family| ty.starts_with(family));
    let typed = match json {
        "null" => Some(Value::Null),
        "true" | "false" => Some((json == "true").into()),
        _ if is(&["Int", "UInt", "Decimal"]) => decode::exact(&text),
        _ if is(&["Float", "BFloat"]) => decode::double(&text),
        _ if is(&["DateTime"]) => Value::parse_instant(&text),
        _ if is(&["Date"]) => Value::parse_temporal(&text),
        _ => None,
    };
    typed.unwrap_or_else(|| Value::text(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(status: u16, body: &str) -> Result<Vec<Row>, ClientError> {
        rows(&HttpAnswer { status, body: body.into() })
    }

    #[test]
    fn values_keep_their_types() {
        for (ty, json, shown) in [
            ("Nullable(Int32)", "null", "NULL"),
            ("Int128", "18446744073709551617", "18446744073709551617"),
            ("UInt64", r#""7""#, "7"),
            ("SimpleAggregateFunction(sum, Nullable(Decimal(38, 2)))", r#""1.50""#, "1.50"),
            ("Float64", "1", "1e0"),
            ("Float64", r#""-inf""#, "-inf"),
            ("LowCardinality(String)", r#""null""#, "'null'"),
            ("Enum8('Date' = 1)", r#""Date""#, "'Date'"),
            ("Date32", r#""2024-02-29""#, "DATE '2024-02-29'"),
            ("DateTime64(6)", r#""2024-02-29 12:00:00.000000""#, "TIMESTAMP '2024-02-29 12:00:00'"),
            ("Array(Date)", "[1,2]", "'[1,2]'"),
        ] {
            let body = format!(r#"{{"meta": [{{"name": "a", "type": "{ty}"}}], "data": [[{json}]], "rows": 1}}"#);
            assert_eq!(read(200, &body).unwrap()[0][0].to_string(), shown, "{ty}");
        }
    }

    #[test]
    fn an_error_is_read_in_each_of_its_forms() {
        for (status, body) in [
            (404, "Code: 60. DB::Exception: No t. (UNKNOWN_TABLE) (version 25.3.1.1 (official build))\n"),
            (200, r#"{"meta": [], "data": [], "exception": "Code: 60. DB::Exception: No t. (UNKNOWN_TABLE)"}"#),
            (404, "Code: 60, e.displayText() = DB::Exception: No t. (UNKNOWN_TABLE)"),
        ] {
            let Err(ClientError::Sql(error)) = read(status, body) else { panic!("{body}") };
            assert_eq!((error.code.as_deref(), &*error.message), (Some("60"), "No t. (UNKNOWN_TABLE)"));
        }
    }

    #[test]
    fn what_is_not_about_the_statement_is_no_error_of_it() {
        assert!(matches!(read(502, "Bad Gateway"), Err(ClientError::Lost(_))));
        assert!(matches!(read(403, "Code: 516. DB::Exception: No."), Err(ClientError::Closed(_))));
        assert!(matches!(read(500, "Code: 497. DB::Exception: No."), Err(ClientError::Unsupported(_))));
        assert!(matches!(read(200, "1\t2\n"), Err(ClientError::Unsupported(_))));
    }
}
