//! A saved history: JSON lines, with a header and then one operation to a line.

use mvcheck_sql::history::{Call, History, Operation};
use serde::{Deserialize, Serialize};

const FORMAT: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Header {
    /// The format's version. It comes first, and so marks the file.
    history: u64,
    engine: String,
    version: String,
    #[serde(flatten)]
    subjects: History,
}

pub struct Saved {
    pub engine: String,
    pub version: String,
    pub history: History,
}

pub fn write<'a>(
    engine: &str,
    version: &str,
    history: &History,
    operations: impl IntoIterator<Item = &'a Operation>,
) -> String {
    let subjects =
        History { writers: history.writers.clone(), relations: history.relations.clone(), operations: Vec::new() };
    let header =
        serde_json::to_string(&Header { history: FORMAT, engine: engine.into(), version: version.into(), subjects });
    let lines = [header].into_iter().chain(operations.into_iter().map(serde_json::to_string));
    lines.map(|line| line.expect("a history has no maps") + "\n").collect()
}

/// `name` is for messages.
pub fn read(name: &str, text: &str) -> Result<Saved, String> {
    let mut lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
    let malformed =
        |number: usize, why: &dyn std::fmt::Display| format!("{name}:{number}: not an mvcheck history: {why}");
    let (number, first) = lines.next().unwrap_or((1, ""));
    let header: serde_json::Value = serde_json::from_str(first).map_err(|error| malformed(number, &error))?;
    if let Some(other) = header["history"].as_u64().filter(|format| *format != FORMAT) {
        return Err(format!(
            "{name}: the history has format {other}, and this version of mvcheck reads format {FORMAT}"
        ));
    }
    let Header { engine, version, subjects: mut history, .. } =
        serde_json::from_value(header).map_err(|error| malformed(number, &error))?;
    for (number, line) in lines {
        let operation: Operation = serde_json::from_str(line).map_err(|error| malformed(number, &error))?;
        if operation.call.relation().is_some_and(|relation| relation >= history.relations.len())
            || matches!(operation.call, Call::Commit { writer, .. } if writer >= history.writers.len())
        {
            return Err(malformed(number, &"the header has no such relation or writer"));
        } else if operation.returned <= operation.invoked {
            return Err(malformed(number, &"it returns before it is invoked"));
        }
        history.operations.push(operation);
    }
    history.operations.sort_by_key(|operation| operation.returned);
    Ok(Saved { engine, version, history })
}
