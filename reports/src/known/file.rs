//! Known findings, format 2: a TOML file, which is updated in place so that people's comments stay.

use std::collections::BTreeSet;

use serde::Deserialize;
use toml_edit::{Array, ArrayOfTables, DocumentMut, InlineTable, Item, Table, Value, value};

use super::{Known, KnownError, KnownFinding};
use crate::merging::shape::Shape;
use crate::report::Report;
use crate::results::run::Replay;

const FORMAT: i64 = 2;
const ENTRIES: &str = "finding";

const EMPTY: &str = "\
# Defects that mvcheck reports without failing. Each run replays them, and says which are fixed.
# Add comments, rename an entry, or give it a `link`: `mvcheck known DIR --update FILE` keeps them.
format = 2
";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "format")]
    _format: i64,
    #[serde(default)]
    finding: Vec<KnownFinding>,
}

/// A file's new text, and the names of the entries that have changed.
#[derive(Debug, Default)]
pub struct KnownUpdate {
    pub text: String,
    pub added: Vec<String>,
    /// These have gained a shape.
    pub widened: Vec<String>,
    pub fixed: Vec<String>,
}

/// Format 1 has `=` only in a comment, or in a feature after its first line.
pub(super) fn is_toml(text: &str) -> bool {
    let mut lines = text.lines().map(|line| line.split('#').next().unwrap_or_default().trim());
    lines.find(|line| !line.is_empty()).is_some_and(|first| first.contains(['=', '[']))
}

/// The error is a line, and what is wrong with it.
pub(super) fn parse(text: &str) -> Result<Vec<KnownFinding>, (usize, String)> {
    let line_at = |span: Option<std::ops::Range<usize>>| {
        1 + text.bytes().take(span.unwrap_or_default().start).filter(|byte| *byte == b'\n').count()
    };
    let document = toml_edit::Document::parse(text).map_err(|it| (line_at(it.span()), it.message().into()))?;
    let format = document.get("format");
    if format.and_then(Item::as_integer) != Some(FORMAT) {
        let message = format!("this version of mvcheck reads `format = {FORMAT}`, and the older `format 1`");
        return Err((line_at(format.and_then(Item::span)), message));
    }
    let file: File = toml_edit::de::from_str(text).map_err(|it| (line_at(it.span()), it.message().into()))?;
    let mut names = BTreeSet::new();
    match file.finding.iter().position(|entry| !names.insert(&entry.name)) {
        Some(index) => Err((line_at(document[ENTRIES][index].span()), "another entry has this name".into())),
        None => Ok(file.finding),
    }
}

/// Adds the report's new findings and shapes to a file, or to an empty one, and takes out what the run found fixed.
pub fn update(file: &str, text: Option<&str>, report: &Report) -> Result<KnownUpdate, KnownError> {
    let text = text.unwrap_or(EMPTY);
    let mut known = Known::parse(file, text)?;
    let mut document: DocumentMut = text.parse().ok().filter(|_| is_toml(text)).ok_or_else(|| KnownError {
        file: file.into(),
        line: 1,
        message: "only `format = 2` can be updated: write a new file with `mvcheck known DIR > FILE`".into(),
    })?;
    let entries = document.remove(ENTRIES).and_then(|item| item.into_array_of_tables().ok());
    let mut tables = Vec::from_iter(entries.unwrap_or_default());
    let mut update = KnownUpdate::default();

    for (run, finding) in report.findings() {
        let name = known.open_in(run).entry_for(finding).map(|entry| entry.name.clone());
        match known.entries.iter().position(|entry| Some(&entry.name) == name.as_ref()) {
            Some(index) => {
                let entry = &mut known.entries[index];
                let is_new = |shape: &Shape| !entry.shapes().any(|old| old.explains(shape) || old.is_same_as(shape));
                let new: Vec<Shape> = finding.shapes().filter(is_new).collect();
                if !new.is_empty() {
                    entry.also.extend(new);
                    tables[index]["also"] = shapes(&entry.also);
                    update.widened.push(entry.name.clone());
                }
            }
            None => {
                let mut entry = KnownFinding::of(finding, &run.engine);
                while known.entries.iter().any(|other| other.name == entry.name) {
                    entry.name.push_str("-again");
                }
                tables.push(table(&entry));
                update.added.push(entry.name.clone());
                known.entries.push(entry);
            }
        }
    }

    let mut kept = ArrayOfTables::new();
    for (entry, table) in known.entries.iter().zip(tables) {
        // A run on another engine says nothing of it.
        let replays = report.runs.iter().filter(|run| entry.is_of(&run.engine)).map(|run| run.known.get(&entry.name));
        if replays.max().flatten() == Some(&Replay::Fixed) {
            update.fixed.push(entry.name.clone());
        } else {
            kept.push(table);
        }
    }
    document[ENTRIES] = Item::ArrayOfTables(kept);
    Ok(KnownUpdate { text: document.to_string(), ..update })
}

fn table(entry: &KnownFinding) -> Table {
    let mut table = Table::new();
    let KnownFinding { name, title, engine, rule, kind, signature, .. } = entry;
    for (key, text) in [
        ("name", name),
        ("title", title),
        ("engine", engine),
        ("rule", rule),
        ("kind", &kind.to_string()),
        ("signature", signature),
    ] {
        table[key] = value(text);
    }
    table["conditions"] = value(Array::from_iter(&entry.conditions));
    if !entry.also.is_empty() {
        table["also"] = shapes(&entry.also);
    }
    if let Some(file) = &entry.file {
        table["file"] = value(file);
    }
    table["repro"] = value(&entry.repro);
    table
}

/// One to a line.
fn shapes(shapes: &[Shape]) -> Item {
    let mut list = Array::new();
    for Shape { rule, kind, signature, features } in shapes {
        let fields: [(&str, Value); 4] = [
            ("rule", rule.into()),
            ("kind", kind.to_string().into()),
            ("signature", signature.into()),
            ("conditions", Array::from_iter(features).into()),
        ];
        list.push_formatted(Value::from(InlineTable::from_iter(fields)).decorated("\n    ", ""));
    }
    list.set_trailing_comma(true);
    list.set_trailing("\n");
    value(list)
}
