//! Finds what the materialized views need, however indirectly.

use std::collections::BTreeSet;

use mvcheck_sql::Name;
use mvcheck_sql::ast::Statement;
use mvcheck_sql::header::Object;

use super::written::{Definition, Part, Role, Written};

/// Each after those that it needs, as far as no circle forbids that.
pub(super) fn needed(written: &Written) -> Vec<&Definition> {
    let mut seen = Vec::new();
    let mut ordered = Vec::new();
    // No name tells which extension a type or a function is from.
    for object in [Object::Schema, Object::Extension, Object::MaterializedView] {
        for root in written.definitions.iter().filter(|it| it.object == object) {
            visit(root, written, &mut seen, &mut ordered);
        }
    }
    let is_declared =
        |name: &Name| written.kept.iter().any(|it| it.sources.contains(name) || it.targets.contains(name));
    for root in written.definitions.iter().filter(|it| is_declared(&it.name)) {
        visit(root, written, &mut seen, &mut ordered);
    }
    ordered
}

/// The objects with these names, and all that they need.
pub(super) fn reach<'a>(names: &BTreeSet<Name>, written: &'a Written) -> Vec<&'a Definition> {
    let (mut seen, mut ordered) = (Vec::new(), Vec::new());
    for root in written.definitions.iter().filter(|it| names.contains(&it.name)) {
        visit(root, written, &mut seen, &mut ordered);
    }
    ordered
}

/// The objects that the user's own statements make on the way to those that the views need.
pub(super) fn involved(written: &Written) -> BTreeSet<Name> {
    let mut names: BTreeSet<Name> =
        needed(written).iter().flat_map(|it| it.mentions.iter().chain([&it.name])).cloned().collect();
    let mut left: Vec<&Part> = written.parts.iter().collect();
    loop {
        let taken = Vec::from_iter(left.extract_if(.., |part| is_involved(part, &names)));
        if taken.is_empty() {
            return names;
        }
        // What dynamic SQL calls or writes to cannot be told.
        let is_dynamic = |part: &&Part| {
            matches!(part.role, Role::Ddl(_, Object::Routine)) && part.mentions.contains(&"execute".into())
        };
        if !written.kept.is_empty() && taken.iter().any(is_dynamic) {
            names.extend(left.iter().flat_map(|part| &part.subjects).cloned());
        }
        names.extend(taken.into_iter().flat_map(|part| part.subjects.iter().chain(&part.mentions)).cloned());
    }
}

pub(super) fn is_involved(part: &Part, involved: &BTreeSet<Name>) -> bool {
    part.subjects.is_empty() || part.subjects.iter().any(|name| involved.contains(name))
}

fn visit<'a>(
    definition: &'a Definition,
    written: &'a Written,
    seen: &mut Vec<&'a Definition>,
    ordered: &mut Vec<&'a Definition>,
) {
    if !seen.iter().any(|it| std::ptr::eq(*it, definition)) {
        seen.push(definition);
        needs(definition, written).for_each(|needed| visit(needed, written, seen, ordered));
        ordered.push(definition);
    }
}

/// Where mvcheck cannot parse a statement, a column may pass for the object of the same name. That costs only time.
pub(super) fn needs<'a>(definition: &'a Definition, written: &'a Written) -> impl Iterator<Item = &'a Definition> {
    let statement = &definition.statements[0].statement;
    let relations = match statement {
        Statement::CreateTable(table) => Some(table.foreign_keys.iter().map(|key| key.parent.clone()).collect()),
        _ => statement.query().map(|query| query.tables()),
    };
    written.definitions.iter().filter(move |other| {
        let is_mentioned = definition.mentions.contains(&other.name);
        let is_read = |name| relations.as_ref().map_or(definition.mentions.contains(name), |it| it.contains(name));
        match other.object {
            _ if std::ptr::eq(*other, definition) => false,
            Object::Table => is_read(&other.name) || written.family(&other.name).any(is_read),
            Object::Type => is_mentioned,
            // Its defaults and checks call nothing once it has been made plain.
            _ if definition.object == Object::Table => false,
            Object::PlainView | Object::MaterializedView
                if relations.is_none() && definition.object != Object::Routine =>
            {
                is_mentioned && other.first < definition.last
            }
            Object::PlainView | Object::MaterializedView => is_read(&other.name),
            _ => is_mentioned,
        }
    })
}
