//! Expressions over one row: defaults, generated columns, checks and assignments.

use mvcheck_sql::ast::{Expr, TableDef};
use mvcheck_sql::{ErrorKind, SqlError, Type, resolve};

use crate::catalog::Table;
use crate::cell::{self, Cell, Cells};
use crate::database::Database;
use crate::store::Store;
use crate::translate::Translator;
use crate::{Result, partition};

pub enum Formula {
    Constant(Cell),
    /// The first parameters are for the row, and the next for the row that an upsert tried to insert.
    Query {
        sql: String,
        parameters: Cells,
    },
}

impl Formula {
    /// An expression whose value is to be stored as this type.
    pub fn value(db: &Database, def: &TableDef, expr: &Expr, ty: Type) -> Result<Self> {
        match expr.as_literal() {
            Some(value) => cell::encode(value, ty).map(Self::Constant),
            None => Self::compile(db, def, expr, |translator, expr| translator.stored(expr, ty)),
        }
    }

    /// A value that may not name any column.
    pub fn constant(db: &Database, def: &TableDef, expr: &Expr, ty: Type) -> Result<Cell> {
        Self::value(db, &TableDef::new(def.name.clone(), Vec::new(), Vec::new()), expr, ty)?.on(&db.store, &[])
    }

    fn compile(
        db: &Database,
        def: &TableDef,
        expr: &Expr,
        translate: impl FnOnce(&mut Translator, &Expr) -> Result<String>,
    ) -> Result<Self> {
        let expr = resolve::row_expr(expr, &def.name, &def.fields(), &db.catalog, db.dialect)?;
        db.prepare_subqueries(&expr)?;
        let mut translator = Translator::over_row(db, def.columns.len());
        let sql = format!("SELECT {}", translate(&mut translator, &expr)?);
        Ok(Self::Query { sql, parameters: translator.into_parameters() })
    }

    pub fn on(&self, store: &Store, row: &[Cell]) -> Result<Cell> {
        match self {
            Self::Constant(cell) => Ok(cell.clone()),
            Self::Query { sql, parameters } => {
                let rows = store.query(sql, &[row, &parameters[row.len()..]].concat())?;
                Ok(rows.into_iter().flatten().next().unwrap_or(Cell::Null))
            }
        }
    }
}

/// What a table asks of each row on its own.
pub struct RowRules {
    generated: Vec<(usize, Formula)>,
    checks: Vec<Formula>,
}

impl RowRules {
    pub fn of(db: &Database, def: &TableDef) -> Result<Self> {
        let mut generated = Vec::new();
        for (index, column) in def.columns.iter().enumerate() {
            if let Some(expr) = &column.generated {
                generated.push((index, Formula::value(db, def, expr, column.ty)?));
            }
        }
        let checks = def.checks.iter().map(|check| Formula::compile(db, def, check, |sql, check| sql.condition(check)));
        Ok(Self { generated, checks: checks.collect::<Result<_>>()? })
    }

    /// Fills in the generated columns, and checks the row.
    pub fn complete(&self, store: &Store, table: &Table, mut row: Cells) -> Result<Cells> {
        for (column, formula) in &self.generated {
            row[*column] = formula.on(store, &row)?;
        }
        if let Some(column) = (0..row.len()).find(|&column| row[column] == Cell::Null && table.is_required(column)) {
            let message = format!("column {} cannot be NULL", table.def.columns[column].name);
            return Err(SqlError::new(ErrorKind::Constraint, message).with_code(1048));
        }
        for check in &self.checks {
            if check.on(store, &row)? == Cell::Integer(0) {
                return Err(SqlError::new(ErrorKind::Constraint, "a check constraint is violated").with_code(3819));
            }
        }
        partition::of_row(&table.def, &row)?;
        Ok(row)
    }
}

/// A column's value in a row that does not give one.
pub fn default_of(db: &Database, def: &TableDef, column: usize) -> Result<Cell> {
    let column = &def.columns[column];
    column.default.as_ref().map_or(Ok(Cell::Null), |default| Formula::constant(db, def, default, column.ty))
}
