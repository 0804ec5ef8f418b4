//! Finds what the materialized views need, however indirectly.

use mvcheck_sql::ast::Statement;
use mvcheck_sql::header::Object;

use super::written::{Definition, Written};

/// Each after those that it needs, as far as no circle forbids that.
pub(super) fn needed(written: &Written) -> Vec<&Definition> {
    let (mut seen, mut ordered) = (Vec::new(), Vec::new());
    // No name tells which extension a type or a function is from.
    for object in [Object::Schema, Object::Extension, Object::MaterializedView] {
        for root in written.definitions.iter().filter(|it| it.object == object) {
            visit(root, written, &mut seen, &mut ordered);
        }
    }
    ordered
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
        let is_read = relations.as_ref().map_or(is_mentioned, |names| names.contains(&other.name));
        match other.object {
            _ if std::ptr::eq(*other, definition) => false,
            Object::Table => is_read,
            Object::Type => is_mentioned,
            // Its defaults and checks call nothing once it has been made plain.
            _ if definition.object == Object::Table => false,
            Object::PlainView | Object::MaterializedView
                if relations.is_none() && definition.object != Object::Routine =>
            {
                is_mentioned && other.first < definition.last
            }
            Object::PlainView | Object::MaterializedView => is_read,
            _ => is_mentioned,
        }
    })
}
