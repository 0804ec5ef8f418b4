//! Doris's table streams: a name for the part of a row binlog that has not been consumed.

use mvcheck_sql::ast::{Access, IncrementRead, Statement, StreamDef, TableRef};
use mvcheck_sql::{Connection, Field, Name};

use crate::eval::Answer;
use crate::halt::{Modelled, unmodelled};
use crate::model::{AllowedErrors, Model, Success};

#[derive(Clone)]
pub(super) struct Stream {
    def: StreamDef,
    /// How many of the binlog's records lie before it. `None` once that is not known.
    offset: Option<usize>,
}

fn increments(def: &StreamDef) -> (TableRef, IncrementRead) {
    let read = IncrementRead { mode: def.mode, ..IncrementRead::default() };
    (TableRef { access: Some(Access::Increments(read)), ..TableRef::new(def.table.clone()) }, read)
}

impl Model {
    pub fn create_stream(&mut self, def: &StreamDef) -> Modelled<Success> {
        self.check_name_is_free(&def.name)?;
        if self.binlog_fields(&increments(def).0).is_err() {
            return unmodelled(format!("{} has no binlog that can serve the stream", def.table));
        }
        let offset = self.tables.get(&def.table).map(|table| table.binlog.len());
        self.doris.streams.insert(def.name.clone(), Stream { def: def.clone(), offset });
        // A server may have the binlog and not streams.
        Ok(Success::PLAIN.allowing(AllowedErrors::Any))
    }

    pub fn is_stream(&self, name: &Name) -> bool {
        self.doris.streams.contains_key(name)
    }

    pub fn stream_fields(&self, name: &Name) -> Option<Vec<Field>> {
        Some(self.tables.get(&self.doris.streams.get(name)?.def.table)?.def.fields())
    }

    pub fn stream_rows(&self, reader: Connection, name: &Name) -> Modelled<Answer> {
        let Some(Stream { def, offset: Some(offset) }) = self.doris.streams.get(name) else {
            return unmodelled(format!("the offset of the stream {name} is not known"));
        };
        let (table, read) = increments(def);
        let binlog = self.binlog(reader, &table)?;
        let rows = binlog.increments(&read, *offset)?;
        let width = binlog.table.def.columns.len();
        Ok(Answer::bag(rows.iter().map(|row| row[..width].into()).collect()))
    }

    /// Moves the offsets that a statement has moved, before its own changes commit.
    pub fn follow_streams(&mut self, statement: &Statement, is_certain: bool) {
        let read = statement.written_table().and(statement.query()).map(|query| query.tables()).unwrap_or_default();
        for (name, Stream { def, offset }) in &mut self.doris.streams {
            if read.contains(name) {
                *offset = self.tables.get(&def.table).filter(|_| is_certain).map(|table| table.binlog.len());
            } else if *statement == Statement::DropTable(def.table.clone()) || *statement == Statement::Opaque {
                *offset = None;
            }
        }
    }
}
