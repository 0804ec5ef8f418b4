//! A user's tables and types as the model has them: with all that it can follow, and no more.

use mvcheck_model::insert_of;
use mvcheck_sql::ast::{Expr, ExprKind, ForeignKey, Function, ReferentialAction, Statement, TableDef};
use mvcheck_sql::header::Object;
use mvcheck_sql::profile::{Construct, Keys};
use mvcheck_sql::{Action, Capability, Name, Sql, resolve};

use super::written::{Definition, Written};
use super::{Loader, on_model};

const UNREAD_CHECKS: &str = "CHECK constraints that the model cannot compute";
/// As a CHECK that cannot be read, it lets the engine refuse any write to the table.
const OTHER_CONSTRAINTS: &str = "other_constraints()";

impl Loader {
    pub(super) fn add_type(&mut self, definition: &Definition) {
        let Statement::CreateType(mut def) = definition.statements[0].statement.clone() else {
            let unmade = definition.statements.iter().filter(|_| !definition.is_made);
            return self.schema.setup.extend(unmade.cloned().map(Action::Execute));
        };
        def.column.default.take_if(|default| !is_constant(default));
        if !self.is_as_written && def.checks.extract_if(.., |check| check.is_unread()).count() > 0 {
            self.leave_out(UNREAD_CHECKS, &definition.name);
        }
        let creation = Statement::CreateType(def);
        let _ = on_model(&mut self.schema.model, creation.clone());
        let adoption = Action::Adopt { definition: creation.clone().into(), unmodelled: None };
        self.schema.setup.push(if self.is_as_written { adoption } else { creation.into() });
    }

    pub(super) fn add_table(&mut self, definition: &Definition, written: &Written) -> Result<(), String> {
        let name = &definition.name;
        let Statement::CreateTable(whole) = &definition.statements[0].statement else {
            return Err(format!("mvcheck cannot read the columns of {name}"));
        };
        let table = self.simplified(whole.clone());
        on_model(&mut self.schema.model, Statement::CreateTable(table.clone())).map_err(|error| error.message)?;
        self.schema.tables.extend(self.schema.model.table(name).cloned());
        self.computable.insert(name.clone());
        if self.is_as_written {
            self.add_first_rows(whole, &table);
            self.adopted.push(table);
            return Ok(());
        }
        self.schema.setup.push(Statement::CreateTable(table).into());
        // The unique ones are in the table's definition.
        let is_plain = |sql: &Sql| matches!(sql.statement, Statement::CreateIndex { unique: false, .. });
        let indexes = written.additions_to(name, Object::Index).map(|it| it.sql.clone().portable()).filter(is_plain);
        let logs = self.logs_of(name, written);
        self.schema.setup.extend(indexes.chain(logs).map(Action::Execute));
        Ok(())
    }

    /// Tells the judge's model of each table that the set-up has made.
    pub(super) fn adopt_tables(&mut self, written: &Written) {
        for mut table in std::mem::take(&mut self.adopted) {
            let name = table.name.clone();
            if !self.schema.unmodelled.contains_key(&name) {
                let unmodelled = self.schema.unmodelled.clone();
                for key in Vec::from_iter(table.foreign_keys.extract_if(.., |key| unmodelled.contains_key(&key.parent)))
                {
                    self.do_without_key(&name, &key);
                }
            }
            if self.guarded.contains(&name) {
                table.checks.push(ExprKind::Unread(OTHER_CONSTRAINTS.into()).into());
            }
            let unmodelled = self.schema.unmodelled.get(&name).cloned();
            self.schema.setup.push(Action::Adopt { definition: Statement::CreateTable(table).into(), unmodelled });
            let logs = self.logs_of(&name, written);
            self.schema.setup.extend(logs.into_iter().map(Action::Execute));
        }
    }

    pub(super) fn logs_of(&self, name: &Name, written: &Written) -> Vec<Sql> {
        let logs = written.additions_to(name, Object::Log).filter(|_| self.profile.offers(Capability::Logs));
        logs.map(|it| it.sql.clone()).collect()
    }

    /// Gives the generator's model the rows that the engine has, as far as it can store them.
    fn add_first_rows(&mut self, whole: &TableDef, table: &TableDef) {
        let mut rows = self.first_rows.remove(&table.name).unwrap_or_default();
        for row in &mut rows {
            let mut columns = whole.columns.iter();
            row.retain(|_| columns.next().is_some_and(|it| table.column(&it.name).is_some()));
        }
        if table.row_binlog().is_some() && !rows.is_empty() {
            self.give_up_on(&table.name, "the first records of its binlog");
        }
        let mut trial = self.schema.model.clone();
        let _ = on_model(&mut trial, Statement::DropTable(table.name.clone()));
        trial.adopt(&Statement::CreateTable(table.clone()).into(), None, &rows);
        if trial.table(&table.name).is_some() {
            self.schema.model = trial;
            return;
        }
        self.give_up_on(&table.name, "it has rows that the model cannot store");
        let typed = self.schema.model.table(&table.name).unwrap_or(table).clone();
        for insert in rows.chunks(1).filter_map(|row| insert_of(&typed, row)) {
            let _ = on_model(&mut self.schema.model, insert);
        }
    }

    fn simplified(&mut self, mut table: TableDef) -> TableDef {
        let name = table.name.clone();
        let typed = self.with_types(&table);
        let meaning = self.profile.meaning;
        let is_unknown = |expr: &Expr| {
            !is_constant(expr)
                || resolve::row_expr(expr, &name, &typed.fields(), &std::collections::BTreeMap::new(), meaning).is_err()
        };
        let mut generated = self.counters_of(&table);
        for column in &mut table.columns {
            // Each generated write gives every column its value.
            column.default.take_if(|default| is_unknown(default));
            column.auto_increment &= !self.profile.lacks(Construct::AutoIncrement);
            if column.on_update.take().is_some() {
                self.give_up_on(&name, format!("the ON UPDATE of {}", column.name));
            }
            if column.generated.take_if(|it| is_unknown(it)).is_some() {
                self.give_up_on(&name, format!("the expression of the generated column {}", column.name));
                generated.push(column.name.clone());
            }
        }
        // The engine fills such a column in, and no write may name it.
        generated.retain(|_| self.is_as_written);
        let has_generated = |columns: &[Name]| columns.iter().any(|column| generated.contains(column));
        table.columns.retain(|column| !generated.contains(&column.name));
        table.primary_key = if has_generated(&table.primary_key) { Vec::new() } else { table.primary_key };
        table.unique_keys.retain(|key| !has_generated(key));
        table.foreign_keys.retain(|key| !has_generated(&key.columns));
        let reads_generated = |it: &Expr| it.as_column().is_some_and(|it| generated.contains(&it.name));
        if table.checks.extract_if(.., |check| is_unknown(check) || check.any(&reads_generated)).count() > 0 {
            self.do_without_rule(&name, UNREAD_CHECKS);
        }
        // A table's partitions are made only by the user's own DDL.
        if table.partition_key.take().is_some() {
            self.do_without_rule(&name, "partitioning");
        }
        let is_made = |key: &ForeignKey| {
            let parent = if key.parent == name { Some(&typed) } else { self.schema.model.table(&key.parent) };
            parent.is_some_and(|parent| parent.keys().any(|own| own == key.referred(parent)))
        };
        let circular = Vec::from_iter(table.foreign_keys.extract_if(.., |key| !is_made(key)));
        let lacking = Vec::from_iter(table.foreign_keys.extract_if(.., |_| self.profile.lacks(Construct::ForeignKey)));
        circular.iter().chain(&lacking).for_each(|key| self.do_without_key(&name, key));
        self.schema.unenforced.insert(name, lacking);
        if self.profile.tables.keys == Keys::None {
            table.primary_key.clear();
            table.unique_keys.clear();
        }
        table
    }

    /// For what can only refuse a write.
    fn do_without_rule(&mut self, table: &Name, what: &str) {
        if self.is_as_written {
            self.guarded.insert(table.clone());
        } else {
            self.leave_out(what, table);
        }
    }

    fn do_without_key(&mut self, table: &Name, key: &ForeignKey) {
        if [key.on_delete, key.on_update] == [ReferentialAction::NoAction; 2] {
            self.do_without_rule(table, "foreign keys that close a circle, or that the profile lacks");
        } else {
            self.give_up_on(table, format!("the cascade from {}", key.parent));
        }
        self.guarded.insert(key.parent.clone());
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
