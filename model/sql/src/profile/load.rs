//! Reads a profile's text, fills in what it extends, and says where a mistake is.

use std::ops::Range;

use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::built_in;
use super::parts::Parts;
use crate::name::choose;
use crate::print::Words;
use crate::template::Template;

const FORMAT: &str = "1";

/// A mistake in a profile. It shows as the file, the line, and what would be right there.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file}:{line}: {message}")]
pub struct ProfileError {
    file: String,
    line: usize,
    message: String,
}

/// A message, and the bytes of the text that it is about.
type Complaint = (Range<usize>, String);

pub(super) fn load(file: &str, text: &str) -> Result<Parts, ProfileError> {
    let read = || {
        let table = merged(text)?;
        let parts = Parts::deserialize(toml::de::Deserializer::from(table.clone())).map_err(mistake)?;
        check_views(&parts, table.get_ref())?;
        check_templates(&parts)?;
        check_conditions(&parts)?;
        check_online(&parts, table.get_ref())?;
        check_triggering(&parts)?;
        Ok(parts)
    };
    read().map_err(|(span, message): Complaint| {
        // The mistake of one entry is given the place of its whole list.
        let quoted = message.split('`').nth(1).filter(|_| message.starts_with("unknown"));
        let within = quoted.and_then(|word| text.get(span.clone())?.find(word)).unwrap_or_default();
        let line = 1 + text.bytes().take(span.start + within).filter(|byte| *byte == b'\n').count();
        ProfileError { file: file.into(), line, message }
    })
}

/// The text of a valid profile as plain data, with what it extends filled in.
pub(super) fn table(text: &str) -> toml::Table {
    let table = merged(text).ok().and_then(|it| toml::Table::deserialize(toml::de::Deserializer::from(it)).ok());
    table.expect("the profile has been loaded before")
}

fn mistake(error: toml::de::Error) -> Complaint {
    (error.span().unwrap_or_default(), error.message().trim_end().into())
}

fn merged(text: &str) -> Result<Spanned<DeTable<'_>>, Complaint> {
    let mut own = DeTable::parse(text).map_err(mistake)?;
    match own.get_ref().get("format") {
        Some(format) if format.get_ref().as_integer().is_some_and(|it| it.as_str() == FORMAT) => {}
        Some(other) => return Err((other.span(), format!("this version of mvcheck reads only `format = {FORMAT}`"))),
        None => return Err((0..0, format!("a profile begins with `format = {FORMAT}`"))),
    }
    let Some(extends) = own.get_ref().get("extends") else {
        let Some(dialect) = own.get_ref().get("dialect") else {
            let names = Vec::from_iter(built_in::names()).join("`, `");
            return Err((0..0, format!("`extends` is missing: name one of `{names}`")));
        };
        // A built-in one is complete, and may be its dialect's own or the base of that.
        let is_built_in = built_in::names().any(|name| built_in::text(name) == Some(text));
        if let Some(usual) = dialect.get_ref().as_str().and_then(built_in::text).filter(|_| !is_built_in) {
            complete(own.get_mut(), merged(usual)?.into_inner());
        }
        return Ok(own);
    };
    let name = choose("profile", extends.get_ref().as_str().unwrap_or_default(), built_in::names());
    let name = name.map_err(|message| (extends.span(), message))?;
    let mut table = merged(built_in::text(name).unwrap_or_default())?.into_inner();
    // These are of the one engine that the parent describes.
    for field in ["name", "with", "settings", "online"] {
        table.remove(field);
    }
    for (part, field) in [("rewrite", "cases"), ("writes", "series")] {
        if let Some(DeValue::Table(part)) = table.get_mut(part).map(Spanned::get_mut) {
            part.remove(field);
        }
    }
    let span = own.span();
    let own = own.into_inner();
    // The kinds of view that a profile names are all that it has, in its own order.
    let own_kinds = own.get("views").and_then(|views| views.get_ref().as_table());
    if let Some((own_kinds, DeValue::Table(kinds))) = own_kinds.zip(table.get_mut("views").map(Spanned::get_mut)) {
        let empty = |name: &Spanned<_>| Spanned::new(name.span(), DeValue::Table(DeTable::new()));
        let inherited = |name: &Spanned<_>| kinds.get(name).cloned().unwrap_or_else(|| empty(name));
        *kinds = own_kinds.keys().map(|name| (name.clone(), inherited(name))).collect();
    }
    overlay(&mut table, own, 0);
    add_to_without(&mut table)?;
    Ok(Spanned::new(span, table))
}

/// `without` replaces the parent's list, and `also_without` adds to it.
fn add_to_without(table: &mut DeTable) -> Result<(), Complaint> {
    let Some(added) = table.remove("also_without") else { return Ok(()) };
    let span = added.span();
    let DeValue::Array(mut all) = added.into_inner() else { return Err((span, "`also_without` is a list".into())) };
    if let Some(DeValue::Array(inherited)) = table.remove("without").map(Spanned::into_inner) {
        inherited.into_iter().for_each(|construct| all.push(construct));
    }
    table.insert(Spanned::new(span.clone(), "without".into()), Spanned::new(span, DeValue::Array(all)));
    Ok(())
}

/// Gives a profile that extends nothing its dialect's meaning, where it has none of its own. So one that was written
/// before a field was added means what it meant.
fn complete<'a>(own: &mut DeTable<'a>, dialects: DeTable<'a>) {
    for (part, fields) in dialects {
        let DeValue::Table(fields) = fields.into_inner() else { continue };
        let is_settled_by_dialect = |field: &str| part.get_ref() == "meaning" || field == "hints";
        for (field, value) in fields.into_iter().filter(|(field, _)| is_settled_by_dialect(field.get_ref())) {
            let own_part = own.entry(part.clone()).or_insert(Spanned::new(0..0, DeValue::Table(DeTable::new())));
            if let DeValue::Table(own_fields) = own_part.get_mut() {
                own_fields.entry(field).or_insert(value);
            }
        }
    }
}

/// Tables merge, and any other value replaces. Each place that `own` mentions takes its position in the text.
fn overlay<'a>(base: &mut DeTable<'a>, own: DeTable<'a>, depth: usize) {
    for (key, value) in own {
        // `{ scale-plus = 4 }` is one value.
        let is_whole = depth == 0 && key.get_ref() == "meaning";
        let span = value.span();
        let value = match (base.get(&key).map(|old| old.get_ref().clone()), value.into_inner()) {
            (Some(DeValue::Table(mut table)), DeValue::Table(own)) => {
                if is_whole {
                    table.extend(own)
                } else {
                    overlay(&mut table, own, depth + 1)
                }
                DeValue::Table(table)
            }
            (_, value) => value,
        };
        base.insert(key, Spanned::new(span, value));
    }
}

fn check_views(parts: &Parts, table: &DeTable) -> Result<(), Complaint> {
    let views = table.get("views");
    if parts.views.is_empty() {
        return Err((views.map_or(0..0, Spanned::span), "a profile needs a kind of view, as in `[views.NAME]`".into()));
    }
    let span_of = |name: &str| Some(views?.get_ref().as_table()?.get(name)?.span());
    for (name, kind) in &parts.views {
        kind.check().map_err(|message| (span_of(&name.0).unwrap_or_default(), message.into()))?;
    }
    match (&parts.rewrite.explain, &parts.rewrite.used) {
        (Some(_), Some(used)) if used.0.captures_len() > 1 => Ok(()),
        (None, None) => Ok(()),
        _ => Err((
            table.get("rewrite").map_or(0..0, Spanned::span),
            "`explain` and `used` go together, and `used` has a group for the view's name".into(),
        )),
    }
}

fn check_online(parts: &Parts, table: &DeTable) -> Result<(), Complaint> {
    let groups = || parts.views.values().map(|kind| &kind.housekeeping).chain([&parts.housekeeping]);
    match parts.online.iter().find(|name| !groups().any(|group| group.contains_key(*name))) {
        Some(name) => {
            let span = table.get("online").map_or(0..0, Spanned::span);
            Err((span, format!("`online` names `{name}`, which is no housekeeping of this profile")))
        }
        None => Ok(()),
    }
}

/// The first alternative of a group is what the others fall back on, so it cannot be left out.
fn check_conditions(parts: &Parts) -> Result<(), Complaint> {
    let groups = || parts.writes.groups().map(|(_, group)| group).into_iter().chain(parts.tables.options.values());
    for (name, query) in &parts.only_if {
        let places: Vec<usize> = groups().filter_map(|group| group.get_index_of(name)).collect();
        let is_optional = parts.housekeeping.contains_key(name) || parts.settings.contains_key(name);
        if places.contains(&0) || (places.is_empty() && !is_optional) {
            let message = format!(
                "`{name}` must name housekeeping, a setting, or an alternative that is not the first of its group"
            );
            return Err((query.span.clone(), message));
        }
    }
    Ok(())
}

fn check_triggering(parts: &Parts) -> Result<(), Complaint> {
    parts.writes.triggering.iter().try_for_each(|(name, group)| {
        let span = group.values().next().map(|it| it.span.clone()).unwrap_or_default();
        choose("group", &name.0, parts.writes.groups().map(|it| it.0)).map(drop).map_err(|message| (span, message))
    })
}

fn check_templates(parts: &Parts) -> Result<(), Complaint> {
    const OF_TABLE: &[&str] = &["table", "columns", "first_column", "time_column", "partitioning"];
    const OF_VIEW: &[&str] = &[
        "name",
        "helper",
        "query",
        "method",
        "table",
        "columns",
        "keys",
        "read_columns",
        "projection",
        "partition_keys",
        "partition_column",
    ];
    const OF_WRITES: [&[&str]; 3] = [
        &["table", "columns", "rows", "typed_rows", "csv_rows"],
        &["table", "assignments", "filter"],
        &["table", "filter"],
    ];
    const OF_HOUSEKEEPING: &[&str] = &["table", "column", "type", "wider_type"];

    let words = parts.words();
    let tables = &parts.tables;
    let writes = &parts.writes;
    let rewrite = &parts.rewrite;
    let of_create: Vec<&str> = OF_TABLE.iter().copied().chain(tables.options.keys().map(|name| &*name.0)).collect();
    let of_refresh = [OF_VIEW, &["from", "to", "filter"]].concat();
    let mut all: Vec<(&Template, &[&str])> =
        words.templates().map(|(template, keys)| (template, keys as &[_])).collect();
    let mut add = |templates: Vec<_>, keys| all.extend(templates.into_iter().map(|template| (template, keys)));
    add(
        [&parts.setup, &parts.session, &rewrite.on, &rewrite.off].into_iter().flatten().chain(&parts.begin).collect(),
        &[][..],
    );
    add(parts.requires.values().chain(parts.only_if.values()).chain(parts.settings.values()).collect(), &[]);
    add(writes.series.iter().collect(), &["count"]);
    add(tables.create.iter().collect(), &of_create);
    add(tables.options.values().flat_map(|group| group.values()).collect(), OF_TABLE);
    add(tables.drop.iter().chain(&tables.truncate).collect(), &["table"]);
    add(tables.index.iter().collect(), &["name", "table", "columns"]);
    add(tables.partition_by_hash.iter().collect(), &["column", "count"]);
    add(tables.truncate_partition.iter().collect(), &["table", "partition", "number"]);
    for ((name, group), keys) in writes.groups().into_iter().zip(OF_WRITES) {
        add(group.values().chain(writes.triggering.get(name).into_iter().flat_map(|it| it.values())).collect(), keys);
    }
    add(rewrite.bypass.iter().chain(&rewrite.explain).collect(), &["query"]);
    add(parts.housekeeping.values().collect(), OF_HOUSEKEEPING);
    let catalog = &parts.catalog;
    add([&catalog.setup, &catalog.views, &catalog.objects].into_iter().flatten().collect(), &[]);
    add([&catalog.definition, &catalog.effects, &catalog.unlock].into_iter().flatten().collect(), &["name"]);
    add(catalog.sample.iter().collect(), &["value", "type"]);
    for kind in parts.views.values() {
        add(
            [&kind.create, &kind.drop, &kind.read].into_iter().flatten().chain(kind.housekeeping.values()).collect(),
            OF_VIEW,
        );
        add(kind.refresh.iter().chain(&kind.refresh_partitions).collect(), &of_refresh);
        add(kind.functions.values().collect(), Words::OF_CALL);
        add(kind.read_functions.values().collect(), &["1"]);
    }
    all.into_iter()
        .try_for_each(|(template, keys)| template.check(keys).map_err(|message| (template.span.clone(), message)))
}
