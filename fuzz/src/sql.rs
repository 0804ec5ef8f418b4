//! Text is read as a step, in every dialect. What is read must print as text that reads back and prints the same.

use std::collections::BTreeMap;

use mvcheck_sql::ast::{Query, Statement};
use mvcheck_sql::{
    Connection, Dialect, Field, Name, ParseError, Step, TextKind, Type, parse_action, parse_query, parse_table_outline,
    resolve,
};
use strum::VariantArray;

pub fn check(bytes: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(bytes) else { return false };
    Dialect::VARIANTS.iter().filter(|dialect| check_in(text, **dialect)).count() > 0
}

fn check_in(text: &str, dialect: Dialect) -> bool {
    let outline = parse_table_outline(text, dialect);
    let Ok(step) = read(text, dialect) else { return false };
    let printed = dialect.print(&step.action);
    match read(&printed, dialect) {
        Ok(again) => assert_eq!(dialect.print(&again.action), printed, "{dialect}"),
        // Printing adds parentheses.
        Err(ParseError::TooDeep) => {}
        Err(error) => panic!("{dialect}: {printed}: {error}"),
    }
    match step.statement() {
        Some(Statement::Select(query)) => check_resolution(query, dialect),
        Some(Statement::CreateView(view)) => check_resolution(&view.query, dialect),
        Some(Statement::CreateTable(table)) if let Ok(outline) = outline => {
            assert_eq!(outline.fields(), table.fields(), "{dialect}");
        }
        _ => {}
    }
    true
}

/// Without its user-written text, a step prints by the syntax that was read.
fn read(text: &str, dialect: Dialect) -> Result<Step, ParseError> {
    let mut step = Step::new(Connection::default(), parse_action(text, dialect)?);
    step.statement_mut();
    Ok(step)
}

/// A resolved query can be resolved again to the same columns, and prints as SQL.
fn check_resolution(query: &Query, dialect: Dialect) {
    let catalog = catalog(dialect);
    let Ok(once) = resolve::query(query, &catalog, dialect) else { return };
    let printed = dialect.print(&once);
    let twice = resolve::query(&once, &catalog, dialect).unwrap_or_else(|error| panic!("{printed}: {error}"));
    assert_eq!(twice.fields(), once.fields(), "{dialect}: {printed}");
    match parse_query(&printed, dialect) {
        Ok(_) | Err(ParseError::TooDeep) => {}
        Err(error) => panic!("{dialect}: {printed}: {error}"),
    }
}

fn catalog(dialect: Dialect) -> BTreeMap<Name, Vec<Field>> {
    let text = Type::Text { kind: TextKind::Lob, collation: dialect.default_collation() };
    let columns = [
        ("a", Type::INT),
        ("b", Type::BIGINT),
        ("d", Type::Decimal { precision: 8, scale: 2 }),
        ("f", Type::Double),
        ("s", text),
        ("w", Type::Date),
    ];
    let fields = columns.map(|(name, ty)| Field::new(name, ty));
    ["t", "u"].into_iter().map(|table| (table.into(), fields.to_vec())).collect()
}
