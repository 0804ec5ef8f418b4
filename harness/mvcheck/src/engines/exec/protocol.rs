//! The messages of the adapter protocol. `docs/adapters.md` is its reference.

use std::fmt::Display;
use std::path::Path;
use std::str::FromStr;

use mvcheck_sql::ast::Maintenance;
use mvcheck_sql::profile::built_in;
use mvcheck_sql::{
    Capability, Dialect, ErrorKind, FullProfile, Isolation, Name, Outcome, Profile, Reply, SqlError, Uncertainty, Value,
};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value as Json};

use crate::engines::decode;

pub const VERSION: u32 = 1;

#[derive(Serialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum AdapterRequest<'a> {
    Hello { protocol: u32 },
    Open { directory: &'a Path, fresh: bool, dialect: String },
    Execute { connection: u8, statements: Vec<String> },
    Submit { connection: u8, statements: Vec<String> },
    Poll { connection: u8 },
    Disconnect { connection: u8 },
    Login { connection: u8, user: &'a str },
    Restart,
    Crash,
    Changes { table: &'a str },
    LogMetadata,
    RestoreTable { table: &'a str, copy: &'a str },
    AutomaticLogs { on: bool },
}

/// The id keeps a stray line from being taken for the answer to the next request.
pub fn parse<T: DeserializeOwned>(line: &[u8], id: u64) -> Result<T, String> {
    let mut fields: Map<String, Json> = serde_json::from_slice(line).map_err(|_| "expected a JSON object")?;
    if fields.remove("id") != Some(id.into()) {
        return Err(format!("expected \"id\": {id}"));
    }
    serde_json::from_value(fields.into()).map_err(|error| error.to_string())
}

/// The answer to `hello`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Greeting {
    #[serde(rename = "protocol")]
    _protocol: ProtocolVersion,
    name: Option<String>,
    #[serde(default)]
    pub version: String,
    dialect: Option<Spelled<Dialect>>,
    pub profile: Option<CarriedProfile>,
    pub isolation: Option<Spelled<Isolation>>,
    #[serde(default)]
    pub capabilities: Vec<DeclaredCapability>,
    /// Whether the adapter takes `submit` and `poll`.
    #[serde(default)]
    pub waits: bool,
    /// Whether the adapter can take `open` after it has answered `unknown`.
    #[serde(default)]
    pub survives: bool,
    /// The server's other schemas and catalogs, if it is the user's own.
    #[serde(default)]
    pub outside: Vec<String>,
}

impl Greeting {
    /// A profile stands in for the name and the dialect.
    pub fn declared(&self) -> Result<Profile, String> {
        let carried = self.profile.as_ref().map(|profile| &profile.0);
        let name = self.name.clone().or_else(|| carried?.name.clone()).ok_or("missing field `name`")?;
        let dialect = match (self.dialect.as_ref().map(|dialect| dialect.0), carried) {
            (Some(own), Some(carried)) if own != carried.dialect => {
                return Err(format!("its dialect is {own}, and its profile's is {}", carried.dialect));
            }
            (own, _) => own.or(carried.map(|it| it.dialect)).ok_or("missing field `dialect` or `profile`")?,
        };
        Ok(Profile {
            name,
            version: self.version.clone(),
            dialect,
            isolation: self.isolation.as_ref().map_or(Isolation::SingleWriter, |isolation| isolation.0),
            capabilities: self.capabilities.iter().map(|declared| declared.0).collect(),
        })
    }
}

/// The name of a built-in profile, or the text of a profile.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct CarriedProfile(pub FullProfile);

impl TryFrom<String> for CarriedProfile {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match built_in::get(&text) {
            Some(profile) => Ok(Self(profile.clone())),
            None if !text.contains('=') => Err(format!("there is no profile `{text}`; `mvcheck profile` lists them")),
            None => FullProfile::parse("its profile", &text).map(Self).map_err(|error| error.to_string()),
        }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "u32")]
struct ProtocolVersion;

impl TryFrom<u32> for ProtocolVersion {
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        (version == VERSION)
            .then_some(Self)
            .ok_or(format!("it speaks protocol {version}, and mvcheck speaks {VERSION}"))
    }
}

/// A capability that the protocol can carry.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct DeclaredCapability(pub Capability);

impl TryFrom<String> for DeclaredCapability {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        match name.parse() {
            Ok(Capability::Simulated) => Err("only an engine written in Rust can be `simulated`".into()),
            Ok(capability) => Ok(Self(capability)),
            Err(_) => Err(format!("there is no capability `{name}`")),
        }
    }
}

/// An enum value, read by its name.
pub struct Spelled<T>(pub T);

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Spelled<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let word = String::deserialize(deserializer)?;
        let what = std::any::type_name::<T>().rsplit("::").next().unwrap_or_default();
        word.parse().map(Self).map_err(|_| D::Error::custom(format!("there is no {what} `{word}`")))
    }
}

/// The answer to every other request.
#[derive(Deserialize)]
#[serde(tag = "outcome", rename_all = "snake_case", deny_unknown_fields)]
pub enum AdapterAnswer {
    Done {
        #[serde(default)]
        rows: Vec<Vec<JsonValue>>,
        refreshed_by: Option<RefreshMethod>,
        #[serde(default)]
        views_used: Vec<String>,
        row_count: Option<u64>,
    },
    Failed {
        kind: Option<Spelled<ErrorKind>>,
        code: Option<String>,
        message: String,
    },
    Unknown {
        message: String,
    },
    /// With braces, since serde lets a unit variant have any fields.
    Waiting {},
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RefreshMethod {
    Fast,
    Complete,
}

impl From<AdapterAnswer> for Outcome {
    fn from(answer: AdapterAnswer) -> Self {
        match answer {
            AdapterAnswer::Done { rows, refreshed_by, views_used, .. } => Self::Done(Reply {
                rows: rows.into_iter().map(|row| row.into_iter().map(|cell| cell.0).collect()).collect(),
                refreshed_by: refreshed_by.map(|method| match method {
                    RefreshMethod::Fast => Maintenance::Fast,
                    RefreshMethod::Complete => Maintenance::Complete,
                }),
                views_used: views_used.into_iter().map(Name::from).collect(),
            }),
            AdapterAnswer::Failed { kind, code, message } => {
                Self::Failed(SqlError { kind: kind.map_or(ErrorKind::Other, |kind| kind.0), code, message })
            }
            AdapterAnswer::Unknown { message } => Self::Unknown(Uncertainty::Crashed(message)),
            AdapterAnswer::Waiting {} => Self::Waiting,
        }
    }
}

/// A value: JSON's own where it has one, and otherwise `{"type": "text of the value"}`.
#[derive(Deserialize)]
#[serde(try_from = "Json")]
pub struct JsonValue(Value);

impl TryFrom<Json> for JsonValue {
    type Error = String;

    fn try_from(json: Json) -> Result<Self, String> {
        let value = match &json {
            Json::Null => Some(Value::Null),
            Json::Bool(truth) => Some((*truth).into()),
            Json::Number(number) => number.as_i128().map(Value::Int).or_else(|| number.as_f64().map(Value::Float)),
            Json::String(text) => Some(Value::text(text)),
            Json::Object(fields) if fields.len() == 1 => {
                fields.iter().find_map(|(ty, text)| tagged(ty, text.as_str()?))
            }
            Json::Object(_) | Json::Array(_) => None,
        };
        value.map(Self).ok_or_else(|| format!("{:.80} is not a value", json.to_string()))
    }
}

fn tagged(ty: &str, text: &str) -> Option<Value> {
    match ty {
        "decimal" => decode::exact(text),
        "float" => decode::double(text),
        "bytes" => decode::hexadecimal(text),
        "date" => Value::parse_temporal(text).filter(|value| matches!(value, Value::Date(_))),
        "timestamp" => Value::parse_instant(text).filter(|value| matches!(value, Value::Timestamp(_))),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(json: &str) -> Option<String> {
        serde_json::from_str::<JsonValue>(json).ok().map(|cell| cell.0.to_string())
    }

    #[test]
    fn values_keep_their_types() {
        for (json, shown) in [
            ("null", "NULL"),
            ("true", "1"),
            ("18446744073709551615", "18446744073709551615"),
            ("1.0", "1e0"),
            (r#""1""#, "'1'"),
            (r#"{"decimal": "1.50"}"#, "1.50"),
            (r#"{"float": "-inf"}"#, "-inf"),
            (r#"{"bytes": "00ff"}"#, "X'00FF'"),
            (r#"{"date": "2024-02-29"}"#, "DATE '2024-02-29'"),
            (r#"{"timestamp": "2024-02-29 12:00:00"}"#, "TIMESTAMP '2024-02-29 12:00:00'"),
            (r#"{"timestamp": "2024-02-29 12:00:00+05:30"}"#, "TIMESTAMP '2024-02-29 06:30:00'"),
        ] {
            assert_eq!(read(json).as_deref(), Some(shown));
        }
    }

    #[test]
    fn malformed_values_are_refused() {
        for json in ["[1]", "{}", r#"{"decimal": 1.5}"#, r#"{"date": "2023-02-29"}"#, r#"{"money": "1"}"#] {
            assert_eq!(read(json), None, "{json}");
        }
    }
}
