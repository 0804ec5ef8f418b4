//! Scenarios over a user's own tables and views: their schema, with generated writes, refreshes and faults.

mod kept;
mod pattern;
mod rows;
mod witness;

use itertools::Itertools;
use mvcheck_sql::ast::{
    Assignment, BinaryOp, Build, ColumnDef, Delete, Expr, Query, Refresh, Statement, TableDef, Update,
};
use mvcheck_sql::{Action, Name, Sql, Step, Type};

use self::rows::{Draft, PartialRow};
use super::table::{Column, GeneratedTable};
use super::views::view::GeneratedView;
use super::{Generator, MAIN};
use crate::schema::{Schema, UserView};

/// How many updates and deletes are of whichever rows pass a test, and not of one.
const SEVERAL_ROWS_PERCENT: usize = 20;
/// How many rows each table is given at first.
const FIRST_ROWS: usize = 5;
/// How many writes are proposed in search of one that the constraints allow.
const PROPOSALS_MAX: usize = 20;

impl<'a> Generator<'a> {
    pub fn set_up_user_schema(&mut self, schema: &'a Schema) {
        for def in &schema.tables {
            let column = |it: &ColumnDef| Column { name: it.name.clone(), domain: it.ty.into(), not_null: it.not_null };
            let logged = schema.setup.iter().find_map(|action| match &action.sql()?.statement {
                Statement::CreateLog(log) if log.table == def.name => Some(log.columns.clone()),
                _ => None,
            });
            let table = GeneratedTable::new(def.name.clone(), def.columns.iter().map(column).collect());
            self.tables.push(GeneratedTable {
                key: def.primary_key.clone(),
                partitioning: def.partitioning.clone(),
                olap: def.olap.clone(),
                logged,
                ..table
            });
        }
        self.steps.extend(schema.setup.iter().map(|action| Step::new(MAIN, action.clone())));
        // Some views are built over rows, and others get all theirs by being maintained.
        let is_filled_first = self.choices.percent(70)
            || self.has_slow_ddl()
            || schema.views.iter().any(|it| it.def.build == Build::Once);
        if is_filled_first {
            self.fill(schema);
        }
        schema.views.iter().for_each(|view| self.create_user_view(view));
        if !is_filled_first {
            self.fill(schema);
            for view in 0..self.views.len() {
                self.refresh(view);
                self.read_view(view);
            }
        }
        self.declare_kept_views();
        self.check_kept_views();
        self.switch_rewrite_on();
    }

    fn any_written_table(&mut self, schema: &'a Schema) -> Option<&'a TableDef> {
        self.choices.pick(schema.written_tables().filter(|table| !schema.frozen.contains(&table.name)))
    }

    /// Whatever the profile lacks, since the user has asked for them.
    fn run_as_written(&mut self, statements: &[Sql]) {
        self.steps.extend(statements.iter().map(|sql| Step::new(MAIN, Action::Execute(sql.clone()))));
    }

    fn create_user_view(&mut self, user: &UserView) {
        self.run_as_written(&user.before);
        self.steps.push(Step::new(MAIN, user.creation.clone()));
        let mut view = GeneratedView::new(user.def.clone(), Vec::new(), self.profile);
        view.is_opaque = !user.is_modelled;
        view.has_unique_index =
            user.after.iter().any(|sql| matches!(sql.statement, Statement::CreateIndex { unique: true, .. }));
        if user.def.build == Build::Deferred || self.profile.meaning.starts_empty(view.maintenance) {
            self.run(Statement::Refresh(Refresh::new(user.def.name.clone(), None)));
        }
        if !self.profile.views[view.kind].projection {
            self.run(Statement::Select(Query::star(user.def.name.clone())));
        }
        self.views.push(view);
        self.run_as_written(&user.after);
    }

    /// Rows for every table, and then rows that reach each view.
    fn fill(&mut self, schema: &'a Schema) {
        self.write_draft(|generator, draft| {
            for table in schema.written_tables().flat_map(|table| [table; FIRST_ROWS]) {
                (0..PROPOSALS_MAX).find(|_| generator.insert_row(draft, table, PartialRow::new()).is_some());
            }
            schema
                .views
                .iter()
                .flat_map(|view| &view.resolved)
                .for_each(|query| generator.insert_witness(draft, query));
        });
    }

    /// Gives a view new rows to show, since random writes seldom pass its joins and filters.
    pub(super) fn feed_user_view(&mut self) {
        let Some(view) = self.any_view() else { return };
        if let Some(query) = self.options.schema.as_ref().and_then(|schema| schema.views[view].resolved.as_ref()) {
            self.end_blocking_transactions();
            self.write_draft(|generator, draft| generator.insert_witness(draft, query));
            self.refresh(view);
            self.read_view(view);
        }
    }

    /// Views must follow their tables down to no rows. That comes last, since the user's own rows do not come back.
    pub(super) fn empty_user_tables(&mut self) {
        let Some(schema) = self.options.schema.as_ref().filter(|it| !it.only_appends && self.choices.percent(50))
        else {
            return;
        };
        for table in schema.written_tables().rev() {
            self.run(Statement::Delete(Delete { table: table.name.clone(), filter: None }));
        }
        for view in 0..self.views.len() {
            self.refresh(view);
            self.read_view(view);
        }
        self.check_kept_views();
    }

    fn draft(&mut self) -> Option<Draft<'a>> {
        Some(Draft {
            schema: self.options.schema.as_ref()?,
            model: self.user_rows.clone()?,
            writes: Vec::new(),
            aims_at_views: false,
            is_recent: false,
        })
    }

    fn write_draft(&mut self, write: impl FnOnce(&mut Self, &mut Draft<'a>)) {
        let Some(mut draft) = self.draft() else { return };
        draft.aims_at_views = true;
        write(self, &mut draft);
        // One row that is refused must not take the others with it.
        let writes = if draft.schema.is_wary() { std::mem::take(&mut draft.writes) } else { draft.merged_writes() };
        for statement in writes {
            self.run(statement);
        }
        self.user_rows = Some(draft.model);
    }

    /// A write that the constraints allow, if one can be found. `None` without a user's schema.
    pub fn user_write(&mut self) -> Option<Statement> {
        for _ in 0..PROPOSALS_MAX {
            let mut draft = self.draft()?;
            let table = self.any_written_table(draft.schema)?;
            // An INSERT that needs a new parent is two writes.
            if self.propose_write(&mut draft, table).is_some() && draft.writes.len() == 1 {
                self.user_rows = Some(draft.model);
                return draft.writes.pop();
            }
        }
        let filter = Some(Expr::literal(1).binary(BinaryOp::Equal, Expr::literal(0)));
        Some(Statement::Delete(Delete { table: self.tables[0].name.clone(), filter }))
    }

    fn propose_write(&mut self, draft: &mut Draft, table: &TableDef) -> Option<()> {
        let rows = draft.rows(table);
        let changes = if draft.schema.only_appends { 0 } else { 30 + 5 * rows.len().min(8) };
        let Some(old) = self.choices.pick(&rows).filter(|_| self.choices.percent(changes)) else {
            return self.insert_row(draft, table, PartialRow::new()).map(drop);
        };
        let identifies = |column: &&ColumnDef| match table.primary_key.is_empty() {
            true => !old[&column.name].is_null() && !column.ty.is_float() && !column.ty.is_opaque(),
            false => table.primary_key.contains(&column.name),
        };
        let is_it = |it: &ColumnDef| {
            Expr::column(it.name.clone()).binary(BinaryOp::Equal, Expr::literal_of(it.ty, old[&it.name].clone()))
        };
        let name = table.name.clone();
        let mut filter = Expr::all(table.columns.iter().filter(identifies).map(is_it));
        let mut is_held = draft.is_held_by_unenforced_key(table, old);
        let is_plain = |it: &&ColumnDef| it.ty.is_exact() && it.ty != Type::Boolean && !old[&it.name].is_null();
        if let Some(column) = self.choices.pick(table.columns.iter().filter(is_plain))
            && self.choices.percent(SEVERAL_ROWS_PERCENT)
        {
            let operator = self.choices.one_of([BinaryOp::Equal, BinaryOp::GreaterOrEqual]);
            let bound = Expr::literal_of(column.ty, old[&column.name].clone());
            filter = Some(Expr::column(column.name.clone()).binary(operator, bound));
            is_held = rows.iter().any(|row| draft.is_held_by_unenforced_key(table, row));
        }
        if self.choices.percent(35) {
            return draft.write(Statement::Delete(Delete { table: name, filter })).filter(|()| !is_held);
        }
        let fresh = self.new_row(draft, table, PartialRow::new())?;
        let chosen = self.choices.pick(fresh.keys().filter(|it| !(is_held && table.keys().flatten().contains(it))))?;
        // A foreign key's columns change together.
        let keys = draft.foreign_keys(table).filter(|key| key.columns.contains(chosen));
        let assign = |column: &Name| {
            Some(Assignment {
                column: column.clone(),
                value: Expr::literal_of(table.column(column)?.ty, fresh.get(column)?.clone()),
            })
        };
        let assignments = keys.flat_map(|key| &key.columns).chain([chosen]).unique().filter_map(assign).collect();
        draft.write(Statement::Update(Update { table: name, assignments, filter }))
    }
}
