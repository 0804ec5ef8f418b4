//! Expressions over one row: defaults, generated columns, checks and assignments.

use mvcheck_sql::ast::{Expr, TableDef};
use mvcheck_sql::{ErrorKind, SqlError, Type, resolve};

use crate::Result;
use crate::catalog::StoredTable;
use crate::cell::{self, Cell, Cells};
use crate::executor::Executor;
use crate::store::Store;
use crate::table::partition;
use crate::translate::Translator;

pub enum RowExpr {
    Constant(Cell),
    /// The first parameters are for the row, and the next for the row that an upsert tried to insert.
    Query {
        sql: String,
        parameters: Cells,
    },
}

impl RowExpr {
    /// An expression whose value is to be stored as this type.
    pub fn value(executor: Executor, def: &TableDef, expr: &Expr, ty: Type) -> Result<Self> {
        match expr.as_literal() {
            Some(value) => cell::encode(value, ty).map(Self::Constant),
            None => Self::compile(executor, def, expr, |translator, expr| translator.stored(expr, ty)),
        }
    }

    /// A value that may not name any column.
    pub fn constant(executor: Executor, def: &TableDef, expr: &Expr, ty: Type) -> Result<Cell> {
        if let Some(value) = expr.as_literal() {
            return cell::encode(value, ty);
        }
        Self::value(executor, &TableDef::new(def.name.clone(), Vec::new(), Vec::new()), expr, ty)?
            .on(executor.store, &[])
    }

    fn compile(
        executor: Executor,
        def: &TableDef,
        expr: &Expr,
        translate: impl FnOnce(&mut Translator, &Expr) -> Result<String>,
    ) -> Result<Self> {
        let expr = resolve::row_expr(expr, &def.name, &def.fields(), executor.catalog, executor.catalog.meaning)?;
        executor.prepare_subqueries(&expr)?;
        let mut translator = Translator::over_row(executor.schema(), def.columns.len());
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

/// A table's generated columns, and the constraints that one row decides alone.
pub struct RowConstraints {
    generated: Vec<(usize, RowExpr)>,
    checks: Vec<RowExpr>,
}

impl RowConstraints {
    pub fn of(executor: Executor, def: &TableDef) -> Result<Self> {
        let mut generated = Vec::new();
        for (index, column) in def.columns.iter().enumerate() {
            if let Some(expr) = &column.generated {
                generated.push((index, RowExpr::value(executor, def, expr, column.ty)?));
            }
        }
        let checks =
            def.checks.iter().map(|check| RowExpr::compile(executor, def, check, |sql, check| sql.condition(check)));
        Ok(Self { generated, checks: checks.collect::<Result<_>>()? })
    }

    /// Fills in the generated columns, and checks the row.
    pub fn complete(&self, store: &Store, table: &StoredTable, mut row: Cells) -> Result<Cells> {
        for (column, expr) in &self.generated {
            row[*column] = expr.on(store, &row)?;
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
pub fn default_of(executor: Executor, def: &TableDef, column: usize) -> Result<Cell> {
    let column = &def.columns[column];
    column.default.as_ref().map_or(Ok(Cell::Null), |default| RowExpr::constant(executor, def, default, column.ty))
}
