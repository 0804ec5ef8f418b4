//! A line is read as an adapter's answer and as its greeting.
//!
//! What is accepted must say what the JSON says, and an answer must survive being written as the protocol's manual has it.

use mvcheck::engines::{read_answer, read_greeting};
use mvcheck_sql::{Capability, Outcome, Uncertainty, Value};
use serde_json::{Value as Json, json};

const ID: u64 = 1;

pub fn check(bytes: &[u8]) -> bool {
    let json = || serde_json::from_slice::<Json>(bytes).expect("what is accepted is JSON");
    match (read_answer(bytes, ID), read_greeting(bytes, ID)) {
        (Err(_), Err(_)) => return false,
        (Ok(_), Ok(_)) => panic!("the line is both an answer and a greeting"),
        (Ok(outcome), _) => check_answer(&json(), &outcome),
        (_, Ok(profile)) => {
            assert_eq!((&json()["protocol"], &json()["name"]), (&json!(1), &json!(profile.name)));
            assert!(!profile.has(Capability::Simulated));
        }
    }
    assert!(read_answer(bytes, ID + 1).is_err() && read_greeting(bytes, ID + 1).is_err());
    true
}

fn check_answer(sent: &Json, outcome: &Outcome) {
    let written = written(outcome);
    assert_eq!(written["outcome"], sent["outcome"]);
    assert_eq!(shape(&written["rows"]), shape(&sent["rows"]));
    let again = read_answer(written.to_string().as_bytes(), ID).unwrap_or_else(|why| panic!("{written}: {why}"));
    // As text, since a NaN has many forms.
    assert_eq!(format!("{again:?}"), format!("{outcome:?}"));
}

/// For each cell of each row, whether it is NULL, and its text if it is text.
fn shape(rows: &Json) -> Vec<Vec<(bool, Option<&str>)>> {
    let rows = rows.as_array().into_iter().flatten();
    rows.map(|row| row.as_array().into_iter().flatten().map(|cell| (cell.is_null(), cell.as_str())).collect()).collect()
}

fn written(outcome: &Outcome) -> Json {
    match outcome {
        Outcome::Done(reply) => json!({
            "id": ID,
            "outcome": "done",
            "rows": reply.rows.iter().map(|row| row.iter().map(cell).collect()).collect::<Vec<Json>>(),
            "refreshed_by": reply.refreshed_by.map(|method| method.to_string().to_lowercase()),
            "views_used": reply.views_used.iter().map(|view| view.as_str()).collect::<Json>(),
        }),
        Outcome::Failed(error) => json!({
            "id": ID,
            "outcome": "failed",
            "kind": error.kind.to_string(),
            "code": error.code,
            "message": error.message,
        }),
        Outcome::Unknown(Uncertainty::Crashed(message)) => {
            json!({ "id": ID, "outcome": "unknown", "message": message })
        }
        Outcome::Unknown(other) => panic!("no answer stands for {other:?}"),
        Outcome::Waiting => json!({ "id": ID, "outcome": "waiting" }),
    }
}

fn cell(value: &Value) -> Json {
    match value {
        Value::Null => Json::Null,
        Value::Text(text) => json!(**text),
        Value::Int(_) => json!({ "decimal": value.to_string() }),
        // The decimal point keeps a whole number from reading as an integer.
        Value::Decimal(decimal) => {
            json!({ "decimal": format!("{decimal}{}", if decimal.scale() == 0 { "." } else { "" }) })
        }
        Value::Float(float) => json!({ "float": float.to_string() }),
        Value::Bytes(bytes) => json!({ "bytes": bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>() }),
        Value::Date(date) => json!({ "date": date.to_string() }),
        Value::Timestamp(moment) => json!({ "timestamp": moment.to_string() }),
    }
}
