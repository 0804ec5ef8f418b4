//! What the engine says of its own objects: DESC, `DBA_MVIEW_LOGS` and the log metadata.

use mvcheck_sql::ast::Query;
use mvcheck_sql::{Field, Name, Row, Seconds, TextKind, Type, Value, system};

use crate::Result;
use crate::catalog::Table;
use crate::cell::{self, Cell, Cells};
use crate::database::Database;
use crate::formula::default_of;
use crate::log::Log;

impl Database {
    pub fn describe(&self, name: &Name) -> Result<Vec<Row>> {
        let (table, log) = (self.catalog.tables.get(name), self.catalog.log_named(name));
        let owner = table.or(log.map(|(table, _)| table));
        let mut rows = Vec::new();
        for Field { name, ty } in self.resolve(&Query::star(name.clone()))?.fields() {
            let column = owner.and_then(|owner| Some((owner, owner.def.column_index(&name)?)));
            let numbers_records = log.is_some() && (name.is(system::SEQUENCE) || name.is(system::ROW_ID));
            let required = numbers_records || column.is_some_and(|(owner, column)| owner.is_required(column));
            let primary =
                numbers_records || column.is_some_and(|(owner, column)| owner.primary_key().contains(&column));
            let (mut key, mut default, mut extra) = (if primary { "PRI" } else { "" }, Value::Null, "");
            if let Some((table, column)) = column.filter(|_| table.is_some()) {
                if !primary && table.keys.contains(&vec![column]) {
                    key = "UNI";
                }
                let text = Type::text(self.dialect.default_collation());
                default = cell::decode(cell::convert(default_of(self, &table.def, column)?, ty, text)?, text)?;
                extra = if table.def.columns[column].generated.is_some() { "VIRTUAL GENERATED" } else { "" };
            }
            let nullable = if required { "NO" } else { "YES" };
            rows.push(vec![
                name.as_str().into(),
                Value::text(spelling(ty)),
                nullable.into(),
                key.into(),
                default,
                extra.into(),
            ]);
        }
        Ok(rows)
    }

    pub fn fill_log_catalog(&self) -> Result<()> {
        self.store.clear(self.catalog.log_catalog)?;
        for (table, log) in self.catalog.logs() {
            self.store.put(self.catalog.log_catalog, log.id, Cell::Null, &self.log_catalog_row(table, log)?)?;
        }
        Ok(())
    }

    fn log_catalog_row(&self, table: &Table, log: &Log) -> Result<Cells> {
        let metadata = self.metadata_of(log)?;
        let (start, every) = log.schedule.unwrap_or_default();
        let flag = |on: bool| Cell::Text(if on { "YES" } else { "NO" }.into());
        let moment = |seconds: Seconds| seconds.saturating_mul(cell::MICROSECONDS_A_SECOND);
        let cell = |&(column, _): &(&str, _)| match column {
            "LOG_OWNER" => system::DATABASE.to_string().into(),
            "MASTER" => table.name().to_string().into(),
            "LOG_TABLE" => system::log_name(table.name()).to_string().into(),
            "LOG_TRIGGER" => Cell::Null,
            "ROWIDS" => flag(table.primary_key().is_empty()),
            "PRIMARY_KEY" => flag(!table.primary_key().is_empty()),
            "FILTER_COLUMNS" | "SEQUENCE" | "INCLUDE_NEW_VALUES" | "COMMIT_SCN_BASED" => flag(true),
            "PURGE_DEFERRED" => flag(log.schedule.is_some()),
            "PURGE_START" => start.map(moment).into(),
            "PURGE_INTERVAL" => {
                every.map(|every| format!("sysdate() + INTERVAL {} {}", every.count, every.unit)).into()
            }
            "LAST_PURGE_DATE" => moment(metadata.purge_date).into(),
            "LAST_PURGE_STATUS" | "LAST_PURGE_TIME" => 0.into(),
            "NUM_ROWS_PURGED" => metadata.rows_purged.into(),
            "PURGE_DOP" => log.parallel.into(),
            _ => flag(false),
        };
        Ok(system::LOG_CATALOG_COLUMNS.iter().map(cell).collect())
    }

    /// The rows of [`Control::LogMetadata`](mvcheck_sql::Control::LogMetadata), oldest log first.
    pub fn log_metadata_rows(&self) -> Result<Vec<Row>> {
        let row = |id| {
            let live = self.catalog.logs().find(|(_, log)| log.id == id);
            let name = live.map(|(table, _)| Value::text(system::log_name(table.name()).as_str()));
            Ok(vec![name.into(), self.store.log_metadata(id)?.is_some().into(), self.store.timer(id)?.is_some().into()])
        };
        self.store.known_log_ids()?.into_iter().map(row).collect()
    }
}

/// A type as MySQL's DESC spells it, display width and all.
fn spelling(ty: Type) -> String {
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
        Type::Timestamp => "datetime".into(),
        Type::Exotic(exotic) => exotic.to_string().to_lowercase(),
    }
}
