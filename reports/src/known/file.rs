//! The TOML of a known-findings file. An older file is brought to the present format as it is read, comments and all.

use std::collections::BTreeSet;

use serde::Deserialize;
use toml_edit::{Array, ArrayOfTables, Document, DocumentMut, Item, Table, value};

use super::{KnownError, KnownFinding, Problem, format_1};

const FORMAT: i64 = 3;
pub(super) const ENTRIES: &str = "finding";

pub(super) const EMPTY: &str = "\
# Defects that mvcheck reports without failing. Each run replays them, and says which are fixed.
# Add comments, rename an entry, or give it a `link`, and leave the rest to `mvcheck known DIR --update FILE`.
format = 3
";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "format")]
    _format: i64,
    #[serde(default)]
    finding: Vec<KnownFinding>,
}

pub(super) fn read(file: &str, text: &str) -> Result<(DocumentMut, Vec<KnownFinding>), KnownError> {
    let read = if is_toml(text) { parse(text) } else { format_1::parse(text).and_then(|it| parse(&from_format_1(it))) };
    read.map_err(|(line, message)| KnownError { file: file.into(), line, message })
}

/// Format 1 has `=` only in a comment, or in a feature after its first line.
fn is_toml(text: &str) -> bool {
    let mut lines = text.lines().map(|line| line.split('#').next().unwrap_or_default().trim());
    lines.find(|line| !line.is_empty()).is_some_and(|first| first.contains(['=', '[']))
}

fn parse(text: &str) -> Result<(DocumentMut, Vec<KnownFinding>), Problem> {
    let line_at = |span: Option<std::ops::Range<usize>>| {
        1 + text.bytes().take(span.unwrap_or_default().start).filter(|byte| *byte == b'\n').count()
    };
    let document = Document::parse(text.to_owned()).map_err(|it| (line_at(it.span()), it.message().into()))?;
    let format = document.get("format");
    match format.and_then(Item::as_integer) {
        Some(FORMAT) => {}
        Some(2) => return parse(&from_format_2(document.into_mut())),
        _ => {
            let message = format!("this version of mvcheck reads `format = {FORMAT}`, `format = 2` and `format 1`");
            return Err((line_at(format.and_then(Item::span)), message));
        }
    }
    let file: File = toml_edit::de::from_str(text).map_err(|it| (line_at(it.span()), it.message().into()))?;
    let mut names = BTreeSet::new();
    match file.finding.iter().position(|entry| !names.insert(&entry.name)) {
        Some(index) => Err((line_at(document[ENTRIES][index].span()), "another entry has this name".into())),
        None => Ok((document.into_mut(), file.finding)),
    }
}

fn from_format_1(lines: Vec<format_1::Line>) -> String {
    let mut text = EMPTY.to_owned();
    for line in lines {
        match line {
            format_1::Line::Comment(comment) => text += &format!("#{comment}\n"),
            format_1::Line::Pattern(entry) => {
                let mut table = Table::new();
                write(&entry, &mut table);
                text += &format!("\n[[{ENTRIES}]]\n{table}");
            }
        }
    }
    text
}

/// An `also` line had no repro, and so becomes a comment. Every line keeps its number.
fn from_format_2(mut document: DocumentMut) -> String {
    set(document.as_table_mut(), "format", Some(value(FORMAT)));
    let entries = document.get_mut(ENTRIES).and_then(Item::as_array_of_tables_mut);
    for table in entries.into_iter().flat_map(ArrayOfTables::iter_mut) {
        let signature = table.get("signature").and_then(Item::as_str);
        if let Some(plain) = signature.and_then(|it| it.strip_suffix(", in a new view")).map(value) {
            set(table, "signature", Some(plain));
        }
        let next = table.iter().map(|(key, _)| key.to_owned()).skip_while(|key| key != "also").nth(1);
        let Some((key, also)) = table.remove_entry("also") else { continue };
        let above = key.leaf_decor().prefix().and_then(|it| it.as_str()).unwrap_or_default();
        let lines: String = format!("also ={also}").lines().map(|line| format!("# {line}\n")).collect();
        if let Some(mut key) = table.key_mut(next.as_deref().unwrap_or("name")) {
            let own = key.leaf_decor().prefix().and_then(|it| it.as_str()).unwrap_or_default().to_owned();
            key.leaf_decor_mut().set_prefix(format!("{above}{lines}{own}"));
        }
    }
    document.to_string()
}

/// Whatever is right already stays as it was written.
pub(super) fn write(entry: &KnownFinding, table: &mut Table) {
    let text = |text: &str| (!text.is_empty()).then(|| value(text));
    let list = |words: &[String]| value(Array::from_iter(words));
    let fields = [
        ("name", Some(value(&entry.name))),
        ("title", Some(value(&entry.title))),
        ("link", entry.link.as_ref().map(value)),
        ("engine", text(&entry.engine)),
        ("rule", Some(value(&entry.rule))),
        ("kind", Some(value(entry.kind.to_string()))),
        ("signature", text(&entry.signature)),
        ("mistake", entry.mistake.as_ref().map(value)),
        ("cures", entry.cures.as_deref().map(list)),
        ("conditions", entry.cures.is_none().then(|| list(&entry.conditions))),
        ("file", entry.file.as_ref().map(value)),
        ("repro", entry.repro.as_ref().map(value)),
    ];
    let order = fields.each_ref().map(|(key, _)| *key);
    for (key, item) in fields {
        set(table, key, item);
    }
    let rank = |key: &toml_edit::Key| order.iter().position(|it| *it == key.get());
    table.sort_values_by(|a, _, b, _| rank(a).cmp(&rank(b)));
}

/// The comments beside a value stay. Those of a value that goes move to the top of its entry.
fn set(table: &mut Table, key: &str, item: Option<Item>) {
    match (table.get_mut(key).and_then(Item::as_value_mut), item.and_then(|it| it.into_value().ok())) {
        (Some(old), Some(new)) if old.as_str().is_some() && old.as_str() == new.as_str() => {}
        (Some(old), Some(mut new)) => {
            *new.decor_mut() = old.decor().clone();
            *old = new;
        }
        (None, Some(new)) => table[key] = Item::Value(new),
        (_, None) => {
            let Some((key, Item::Value(old))) = table.remove_entry(key) else { return };
            let parts = [table.decor().prefix(), key.leaf_decor().prefix(), old.decor().suffix()];
            let [top, above, beside] = parts.map(|part| part.and_then(|it| it.as_str()).unwrap_or_default());
            let beside = if beside.contains('#') { format!("{}\n", beside.trim()) } else { String::new() };
            let prefix = format!("{top}{above}{beside}");
            table.decor_mut().set_prefix(prefix);
        }
    }
}
