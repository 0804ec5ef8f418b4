//! Types, tables and views that the engine has made from a user's own DDL, and that the model is only told of.

use mvcheck_sql::ast::{Constraint, Expr, Insert, InsertSource, OnConflict, Statement, TableChange, TableDef};
use mvcheck_sql::{Connection, Name, Row, Sql};

use super::Model;
use crate::halt::Modelled;

impl Model {
    /// `rows` are a table's, as the engine holds them. What cannot be followed becomes unknown.
    pub fn adopt(&mut self, connection: Connection, definition: &Sql, unmodelled: Option<&str>, rows: &[Row]) {
        let mut adopted = self.clone();
        let result = match (unmodelled, &definition.statement) {
            (Some(why), _) => Err(why.to_owned()),
            (None, Statement::CreateTable(table)) => {
                adopted.adopt_table(connection, table, rows).map_err(|halt| halt.into_error().message)
            }
            (None, _) => adopted.execute(connection, definition).map(drop).map_err(|halt| halt.into_error().message),
        };
        match result {
            Ok(()) => *self = adopted,
            Err(why) => _ = self.give_up_on(connection, definition, &why),
        }
    }

    /// Gives a table the rows that the engine has, whatever wrote them. `None` if they break its constraints.
    pub fn replace_rows(&mut self, name: &Name, rows: &[Row]) -> Option<()> {
        let old = self.tables.get(name)?.clone();
        let mut scratch = Self { types: self.types.clone(), counter: self.counter, ..Self::new(&self.profile) };
        let bare = TableDef { foreign_keys: Vec::new(), ..TableDef::clone(&old.def) };
        scratch.adopt_table(Connection::default(), &bare, rows).ok()?;
        self.counter = scratch.counter;

        let mut table = old.with_rows_of(&scratch.tables[name]);
        table.changed_at = self.next_point();
        table.former_rows = old.former_rows.clone();
        table.former_rows.extend(old.rows().map(|(_, row)| (table.changed_at, row.clone())));
        self.tables.insert(name.clone(), table);
        Some(())
    }

    /// The foreign keys come last, since a row may refer to a later one.
    fn adopt_table(&mut self, connection: Connection, table: &TableDef, rows: &[Row]) -> Modelled<()> {
        let bare = Statement::CreateTable(TableDef { foreign_keys: Vec::new(), ..table.clone() });
        self.execute(connection, &bare.into())?;
        let insert = insert_of(&self.tables[&table.name].def, rows);
        let keys = table.foreign_keys.iter().map(|key| Statement::AlterTable {
            table: table.name.clone(),
            change: TableChange::AddConstraint(Constraint::ForeignKey(key.clone())),
        });
        for statement in insert.into_iter().chain(keys) {
            self.execute(connection, &statement.into())?;
        }
        Ok(())
    }
}

/// The INSERT that gives a table these whole rows, if there are any.
pub fn insert_of(table: &TableDef, rows: &[Row]) -> Option<Statement> {
    let stored = || table.columns.iter().enumerate().filter(|(_, column)| column.generated.is_none());
    let literals =
        |row: &Row| stored().filter_map(|(at, it)| Some(Expr::literal_of(it.ty, row.get(at)?.clone()))).collect();
    let has_generated = stored().count() < table.columns.len();
    (!rows.is_empty()).then(|| {
        Statement::Insert(Insert {
            table: table.name.clone(),
            columns: stored().filter(|_| has_generated).map(|(_, column)| column.name.clone()).collect(),
            source: InsertSource::Values(rows.iter().map(literals).collect()),
            on_conflict: OnConflict::Fail,
        })
    })
}
