//! Logs as tables, and their rows in `DBA_MVIEW_LOGS`.

use chrono::DateTime;
use mvcheck_sql::ast::{Moment, TableRef};
use mvcheck_sql::oceanbase::{DML_TYPE, OLD_NEW, ROW_ID, SEQUENCE, log_name, logged_table};
use mvcheck_sql::system::DATABASE;
use mvcheck_sql::{Catalog, Collation, Connection, Dialect, ErrorKind, Field, Name, Seconds, TextKind, Type, Value};

use super::mlog::{Log, LogRecord};
use crate::eval::{Answer, Cell, CellRow};
use crate::halt::{Modelled, must_fail, unmodelled};
use crate::model::tables::table::partition_filter;
use crate::model::{Change, CommitPoint, Model};

const FLAG: Type = Type::Text { kind: TextKind::Varchar(1), collation: Collation::CaseInsensitive };

impl Model {
    /// `mlog.columns`.
    pub fn log_fields(&self, table: &Name) -> Option<Vec<Field>> {
        let log = self.oceanbase.logs.get(table)?;
        let base = self.log_base(table).ok()?;
        let mut own = vec![(SEQUENCE, Type::BIGINT), (DML_TYPE, FLAG), (OLD_NEW, FLAG)];
        if base.primary_key.is_empty() {
            own.push((ROW_ID, Type::BIGINT_UNSIGNED));
        }
        let logged = base.fields().into_iter().filter(|field| log.columns.contains_key(&field.name));
        Some(logged.chain(own.into_iter().map(|(name, ty)| Field::new(name, ty))).collect())
    }

    /// The records that a reader finds in a log that has been purged up to a point, its own uncommitted ones last.
    pub fn log_records(&self, reader: Connection, table: &Name, purged: CommitPoint) -> Modelled<Vec<LogRecord>> {
        let Some(log) = self.oceanbase.logs.get(table).filter(|log| !log.has_unknown_records) else {
            return unmodelled("the model does not know this log's records");
        };
        let widened_at = log.columns.values().map(|logged| logged.since).max().unwrap_or(0);
        if log.changes.iter().any(|(point, _)| purged < *point && *point < widened_at) {
            return unmodelled("the log has records from before it had all its columns");
        }
        if purged < log.unordered_until {
            return unmodelled("the log has records from a race, whose order is not known");
        }
        let own = self.transaction(reader).into_iter().flat_map(|own| own.changes_to(table));
        Ok(log.changes_after(purged).chain(own).flat_map(Change::records).collect())
    }

    /// A record as a row with [`Self::log_fields`].
    pub fn log_row(&self, table: &Name, record: &LogRecord, sequence: usize) -> CellRow {
        let (Some(log), Some(base)) = (self.oceanbase.logs.get(table), self.tables.get(table)) else {
            return CellRow::default();
        };
        let columns = base.def.columns.iter().zip(record.image.iter());
        let logged = columns.filter(|(column, _)| log.columns.contains_key(&column.name)).map(|(_, cell)| cell.clone());
        let flags = [record.dml_type, record.old_new].map(|flag| Value::text(flag).into());
        let row_id = base.def.primary_key.is_empty().then(|| Cell::any(Value::Int(record.row.into())));
        logged.chain([Cell::any(Value::Int(sequence as i128 + 1))]).chain(flags).chain(row_id).collect()
    }

    pub fn log_rows(
        &self,
        reader: Connection,
        table: &Name,
        purged: CommitPoint,
        named: &TableRef,
    ) -> Modelled<Answer> {
        let base = self.log_base(table)?;
        let is_named = partition_filter(&base, named)?;
        let mut records = self.log_records(reader, table, purged)?;
        records.sort_by_key(|record| record.statement);
        let shown = records.iter().enumerate().filter(|(_, record)| is_named(&record.image));
        Ok(Answer::bag(shown.map(|(sequence, record)| self.log_row(table, record, sequence)).collect()))
    }

    /// `mlog.catalog`.
    pub fn log_catalog(&self) -> Answer {
        Answer::bag(self.oceanbase.logs.iter().map(|(table, log)| self.log_catalog_row(table, log)).collect())
    }

    fn log_catalog_row(&self, table: &Name, log: &Log) -> CellRow {
        let text = |text: &str| Cell::from(Value::text(text));
        let flag = |on: bool| text(if on { "YES" } else { "NO" });
        let number = |number: usize| Value::Int(number as i128);
        let moment =
            |at: Seconds| DateTime::from_timestamp(at, 0).map_or(Value::Null, |it| Value::Timestamp(it.naive_utc()));
        let has_key = self.tables.get(table).is_some_and(|table| !table.def.primary_key.is_empty());
        let interval = log.timer.and_then(|timer| timer.every).map(|every| Moment::FromNow(Some(every)));
        CellRow::from([
            Cell::any(DATABASE.into()),
            text(table.as_str()),
            text(log_name(table).as_str()),
            Cell::NULL,
            flag(!has_key),
            flag(has_key),
            flag(false),
            flag(true),
            flag(true),
            flag(true),
            flag(false),
            flag(log.timer.is_some()),
            log.timer.and_then(|timer| timer.start).map_or(Cell::NULL, |start| Cell::any(moment(start))),
            interval.map_or(Cell::NULL, |next| Cell::any(Value::text(Dialect::OceanBase.print(&next)))),
            Cell::any(moment(log.last_purge.0)),
            number(0).into(),
            Cell::any(number(log.last_purge.1)),
            flag(true),
            flag(false),
            number(log.parallel as usize).into(),
            Cell::any(number(0)),
        ])
    }

    /// What DESC shows: Field, Type, Null, Key, Default and Extra.
    pub fn describe(&self, name: &Name) -> Modelled<Answer> {
        let named = TableRef::new(name.clone());
        let Some(fields) = self.fields(&named) else {
            return must_fail(ErrorKind::NoSuchObject, format!("no table {name}"));
        };
        let logged = logged_table(name).filter(|_| !self.tables.contains_key(name));
        let base = self.log_base(logged.as_ref().unwrap_or(name)).ok();
        let describe = |field: &Field| -> CellRow {
            let column = base.as_ref().and_then(|base| Some(&base.columns[base.column_index(&field.name)?]));
            let in_key = base.as_ref().is_some_and(|base| base.primary_key.contains(&field.name))
                || (logged.is_some() && (field.name.is(SEQUENCE) || field.name.is(ROW_ID)));
            let not_null = in_key || column.is_some_and(|column| column.not_null);
            let texts = [field.name.as_str(), &type_name(field.ty), if not_null { "NO" } else { "YES" }];
            let rest = [if in_key { "PRI" } else { "" }.into(), Value::Null, "".into()];
            texts.map(Value::text).into_iter().chain(rest).map(Cell::from).collect()
        };
        let is_documented = logged.is_some() && base.as_ref().is_some_and(|base| !base.primary_key.is_empty());
        let answer = Answer::bag(fields.iter().map(describe).collect());
        Ok(answer
            .with_ambiguity((!is_documented).then_some("the manual shows DESC only for the log of a table with a key")))
    }
}

/// In lower case, and with an integer's display width.
fn type_name(ty: Type) -> String {
    let name = Dialect::OceanBase.print(&ty).to_lowercase();
    let (Some((least, greatest)), true) = (ty.integer_range(), ty != Type::Boolean) else {
        return name;
    };
    let width = least.to_string().len().max(greatest.to_string().len());
    match name.split_once(' ') {
        Some((signed, unsigned)) => format!("{signed}({width}) {unsigned}"),
        None => format!("{name}({width})"),
    }
}
