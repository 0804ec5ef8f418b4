//! A user's tables and types as a scenario makes them: with all that the model can follow, and no more.

use mvcheck_sql::ast::{Expr, ExprKind, ForeignKey, Function, Statement, TableDef};
use mvcheck_sql::header::Object;
use mvcheck_sql::profile::{Construct, Keys};
use mvcheck_sql::{Capability, Name, Sql, resolve};

use super::written::{Definition, Written};
use super::{Loader, on_model};

const UNREAD_CHECKS: &str = "CHECK constraints that the model cannot compute";

impl Loader {
    pub(super) fn add_type(&mut self, definition: &Definition) {
        let Statement::CreateType(mut def) = definition.statements[0].statement.clone() else {
            return self.schema.setup.extend(definition.statements.clone());
        };
        if def.checks.extract_if(.., |check| check.is_unread()).count() > 0 {
            self.leave_out(UNREAD_CHECKS, &definition.name);
        }
        def.column.default.take_if(|default| !is_constant(default));
        let _ = on_model(&mut self.schema.model, Statement::CreateType(def.clone()));
        self.schema.setup.push(Statement::CreateType(def).into());
    }

    pub(super) fn add_table(&mut self, definition: &Definition, written: &Written) -> Result<(), String> {
        let (name, (first, partitions)) = (&definition.name, definition.statements.split_first().expect("it was made"));
        let Statement::CreateTable(mut table) = first.statement.clone() else {
            return Err(format!("mvcheck cannot read the columns of {name}"));
        };
        self.simplify(&mut table);
        on_model(&mut self.schema.model, Statement::CreateTable(table.clone())).map_err(|error| error.message)?;
        self.schema.tables.extend(self.schema.model.table(name).cloned());
        self.modelled.insert(name.clone());
        self.schema.setup.push(Statement::CreateTable(table).into());
        self.schema.setup.extend_from_slice(partitions);
        // The unique ones are in the table's definition.
        let is_plain = |sql: &Sql| matches!(sql.statement, Statement::CreateIndex { unique: false, .. });
        self.schema.setup.extend(written.additions_to(name, Object::Index).map(|it| it.sql.clone()).filter(is_plain));
        let logs = self.logs_of(name, written);
        self.schema.setup.extend(logs);
        if written.additions_to(name, Object::Trigger).next().is_some() {
            self.leave_out("triggers", name);
        }
        for (_, location) in written.failed_changes.iter().filter(|(table, _)| table == name) {
            self.leave_out("ALTER TABLE statements that failed, or that mvcheck cannot read", location);
        }
        Ok(())
    }

    pub(super) fn logs_of(&self, name: &Name, written: &Written) -> Vec<Sql> {
        let logs = written.additions_to(name, Object::Log).filter(|_| self.profile.offers(Capability::Logs));
        logs.map(|it| it.sql.clone()).collect()
    }

    fn simplify(&mut self, table: &mut TableDef) {
        let name = table.name.clone();
        let typed = self.with_types(table);
        let is_unknown = |expr: &Expr| {
            let resolved = || {
                resolve::row_expr(
                    expr,
                    &name,
                    &typed.fields(),
                    &std::collections::BTreeMap::new(),
                    self.profile.meaning,
                )
            };
            !is_constant(expr) || resolved().is_err()
        };
        let checks = table.checks.extract_if(.., |check| is_unknown(check)).count();
        let generated =
            table.columns.iter_mut().filter_map(|column| column.generated.take_if(|it| is_unknown(it))).count();
        for column in &mut table.columns {
            // Each generated write gives every column its value.
            column.default.take_if(|default| is_unknown(default));
            column.on_update = None;
            column.auto_increment &= !self.profile.lacks(Construct::AutoIncrement);
        }
        let is_made = |key: &ForeignKey| {
            let parent = if key.parent == name { Some(&typed) } else { self.schema.model.table(&key.parent) };
            parent.is_some_and(|parent| parent.keys().any(|own| own == key.referred(parent)))
        };
        let circular = table.foreign_keys.extract_if(.., |key| !is_made(key)).count();
        let lacking = if self.profile.lacks(Construct::ForeignKey) {
            std::mem::take(&mut table.foreign_keys)
        } else {
            Vec::new()
        };
        for (count, what) in [
            (checks, UNREAD_CHECKS),
            (generated, "the expressions of generated columns that the model cannot compute"),
            (circular, "foreign keys that close a circle, or refer to no key"),
            (lacking.len(), "foreign keys, which shape the rows and which the profile lacks"),
        ] {
            if count > 0 {
                self.leave_out(what, &name);
            }
        }
        self.schema.unenforced.insert(name, lacking);
        if self.profile.tables.keys == Keys::None {
            (table.primary_key, table.unique_keys) = Default::default();
        }
    }

    /// With its enums and domains filled in.
    fn with_types(&self, table: &TableDef) -> TableDef {
        let mut model = self.schema.model.clone();
        let _ = on_model(&mut model, Statement::CreateTable(TableDef { foreign_keys: Vec::new(), ..table.clone() }));
        model.table(&table.name).unwrap_or(table).clone()
    }
}

/// Whether it gives the same at every write.
fn is_constant(expr: &Expr) -> bool {
    !expr.any(&|part| part.is_unread() || matches!(part.kind, ExprKind::Call(Function::Now, _)))
}
