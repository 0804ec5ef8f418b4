//! DESC.

use mvcheck_sql::ast::Query;
use mvcheck_sql::{Field, Name, Row, TextKind, Type, Value, oceanbase};

use super::row_expr::default_of;
use crate::executor::Executor;
use crate::{Result, cell};

pub fn describe(executor: Executor, name: &Name) -> Result<Vec<Row>> {
    let catalog = executor.catalog;
    let table = catalog.tables.get(name);
    let log = catalog.log_named(name);
    let owner = table.or(log.map(|(table, _)| table));
    let mut rows = Vec::new();
    for Field { name, ty, .. } in catalog.resolve(&Query::star(name.clone()))?.fields() {
        let column = owner.and_then(|owner| Some((owner, owner.def.column_index(&name)?)));
        let numbers_records = log.is_some() && (name.is(oceanbase::SEQUENCE) || name.is(oceanbase::ROW_ID));
        let required = numbers_records || column.is_some_and(|(owner, column)| owner.is_required(column));
        let primary = numbers_records || column.is_some_and(|(owner, column)| owner.primary_key().contains(&column));
        let mut key = if primary { "PRI" } else { "" };
        let mut default = Value::Null;
        let mut extra = "";
        if let Some((table, column)) = column.filter(|_| table.is_some()) {
            if !primary && table.keys.contains(&vec![column]) {
                key = "UNI";
            }
            let text = Type::text(catalog.dialect.default_collation());
            default = cell::decode(cell::convert(default_of(executor, &table.def, column)?, ty, text)?, text)?;
            extra = if table.def.columns[column].generated.is_some() { "VIRTUAL GENERATED" } else { "" };
        }
        let nullable = if required { "NO" } else { "YES" };
        rows.push(vec![
            name.as_str().into(),
            Value::text(type_name(ty)),
            nullable.into(),
            key.into(),
            default,
            extra.into(),
        ]);
    }
    Ok(rows)
}

/// A type as MySQL's DESC prints it, with its display width.
fn type_name(ty: Type) -> String {
    match ty {
        Type::Unknown => "binary(0)".into(),
        Type::Boolean => "tinyint(1)".into(),
        Type::Integer { bits, unsigned } => {
            let (name, signed_width, unsigned_width) = match bits {
                8 => ("tinyint", 4, 3),
                16 => ("smallint", 6, 5),
                24 => ("mediumint", 9, 8),
                32 => ("int", 11, 10),
                _ => ("bigint", 20, 20),
            };
            if unsigned { format!("{name}({unsigned_width}) unsigned") } else { format!("{name}({signed_width})") }
        }
        Type::Decimal { precision, scale } => format!("decimal({precision},{scale})"),
        Type::Real => "float".into(),
        Type::Double => "double".into(),
        Type::Text { kind: TextKind::Char(length), .. } => format!("char({length})"),
        Type::Text { kind: TextKind::Varchar(length), .. } => format!("varchar({length})"),
        Type::Text { .. } => "text".into(),
        Type::Binary { length: Some(length) } => format!("varbinary({length})"),
        Type::Binary { length: None } => "blob".into(),
        Type::Date => "date".into(),
        Type::Timestamp | Type::Instant => "datetime".into(),
        Type::Exotic(exotic) => exotic.to_string().to_lowercase(),
    }
}
