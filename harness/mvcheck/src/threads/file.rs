//! A saved history: JSON lines, with a header and then one operation to a line.

use mvcheck_sql::history::{Call, LoadHistory, Operation};
use serde::{Deserialize, Serialize};

const FORMAT: u64 = 2;

#[derive(Serialize, Deserialize)]
struct HistoryHeader {
    /// The format's version. It comes first, and so marks the file.
    history: u64,
    engine: String,
    version: String,
    /// How many lines follow. Format 1 does not say.
    #[serde(default)]
    operations: Option<usize>,
    #[serde(flatten)]
    subjects: LoadHistory,
}

pub struct SavedHistory {
    pub engine: String,
    pub version: String,
    pub history: LoadHistory,
}

pub fn write(engine: &str, version: &str, history: &LoadHistory, operations: &[&Operation]) -> String {
    let subjects = LoadHistory {
        writers: history.writers.clone(),
        relations: history.relations.clone(),
        begin: history.begin.clone(),
        is_cut_short: history.is_cut_short,
        operations: Vec::new(),
    };
    let header = HistoryHeader {
        history: FORMAT,
        engine: engine.into(),
        version: version.into(),
        operations: Some(operations.len()),
        subjects,
    };
    let lines = [serde_json::to_string(&header)].into_iter().chain(operations.iter().map(serde_json::to_string));
    lines.map(|line| line.expect("a history has no maps") + "\n").collect()
}

/// `name` is for messages.
pub fn read(name: &str, text: &str) -> Result<SavedHistory, String> {
    let mut lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()).peekable();
    let malformed =
        |number: usize, why: &dyn std::fmt::Display| format!("{name}:{number}: not an mvcheck history: {why}");
    let (number, first) = lines.next().unwrap_or((1, ""));
    let header: serde_json::Value = serde_json::from_str(first).map_err(|error| malformed(number, &error))?;
    if let Some(other) = header["history"].as_u64().filter(|format| !(1..=FORMAT).contains(format)) {
        return Err(format!(
            "{name}: the history has format {other}, and this version of mvcheck reads formats 1 to {FORMAT}"
        ));
    }
    let HistoryHeader { engine, version, operations, subjects: mut history, .. } =
        serde_json::from_value(header).map_err(|error| malformed(number, &error))?;
    while let Some((number, line)) = lines.next() {
        let operation: Operation = match serde_json::from_str(line) {
            Err(error) if error.is_eof() && lines.peek().is_none() => {
                history.is_cut_short = true;
                break;
            }
            parsed => parsed.map_err(|error| malformed(number, &error))?,
        };
        if operation.call.relation().is_some_and(|relation| relation >= history.relations.len())
            || matches!(operation.call, Call::Commit { writer, .. } if writer >= history.writers.len())
        {
            return Err(malformed(number, &"the header has no such relation or writer"));
        } else if operation.returned <= operation.invoked {
            return Err(malformed(number, &"it returns before it is invoked"));
        }
        history.operations.push(operation);
    }
    history.is_cut_short |= operations.is_some_and(|count| history.operations.len() < count);
    history.operations.sort_by_key(|operation| operation.returned);
    Ok(SavedHistory { engine, version, history })
}
