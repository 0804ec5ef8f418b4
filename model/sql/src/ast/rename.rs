//! Gives tables, views, columns and aliases other names, wherever a statement has them.

use super::{
    ColumnDef, Expr, ExprKind, From, InsertSource, Item, KeyModel, OnConflict, PartitionKey, Partitioning, Query,
    Relation, Statement, TableChange, TableDef,
};
use crate::name::Name;
use crate::oceanbase::{log_name, logged_table};

/// It is shown each name, and may change it.
pub(crate) type Renamer<'a> = &'a mut dyn FnMut(&mut Name);

impl Statement {
    /// Users, partitions, indexes and types keep their names, and so does whatever is named inside a text.
    pub fn rename(&mut self, rename: Renamer) {
        self.query_mut().into_iter().for_each(|query| query.rename(rename));
        match self {
            Self::Insert(insert) => {
                rename(&mut insert.table);
                insert.columns.iter_mut().for_each(&mut *rename);
                if let InsertSource::Values(rows) = &mut insert.source {
                    rows.iter_mut().flatten().for_each(|value| value.rename(rename));
                }
                if let OnConflict::Update { key, assignments } = &mut insert.on_conflict {
                    key.iter_mut().for_each(&mut *rename);
                    for assignment in assignments {
                        rename(&mut assignment.column);
                        assignment.value.rename(rename);
                    }
                }
            }
            Self::Update(update) => {
                rename(&mut update.table);
                update.assignments.iter_mut().for_each(|assignment| rename(&mut assignment.column));
                let values = update.assignments.iter_mut().map(|assignment| &mut assignment.value);
                values.chain(&mut update.filter).for_each(|expr| expr.rename(rename));
            }
            Self::Delete(delete) => {
                rename(&mut delete.table);
                delete.filter.iter_mut().for_each(|filter| filter.rename(rename));
            }
            Self::CreateTable(table) => table.rename(rename),
            Self::AlterTable { table, change } => {
                rename(table);
                match change {
                    TableChange::AddColumn(column) => column.rename(rename),
                    TableChange::DropColumn(name) | TableChange::Rename(name) => rename(name),
                    TableChange::RenameColumn { from, to } => [from, to].into_iter().for_each(rename),
                    _ => {}
                }
            }
            Self::CreateIndex { table, columns, .. } => columns.iter_mut().chain([table]).for_each(rename),
            Self::CreateLog(log) => log.columns.iter_mut().chain([&mut log.table]).for_each(rename),
            Self::CreateStream(stream) => [&mut stream.name, &mut stream.table].into_iter().for_each(rename),
            Self::CreateView(view) => {
                rename(&mut view.name);
                rename_partitions(&mut view.partitioning, &mut view.partitioned_by, rename);
            }
            Self::Refresh(refresh) => {
                rename(&mut refresh.view);
                refresh.filter.iter_mut().for_each(|filter| filter.rename(rename));
            }
            Self::Housekeeping(work) => work.column.iter_mut().chain([&mut work.object]).for_each(rename),
            Self::DropTable(name)
            | Self::Flashback(name)
            | Self::CreatePlainView { name, .. }
            | Self::DropPlainView(name)
            | Self::Describe(name)
            | Self::AlterLog { table: name, .. }
            | Self::DropLog(name)
            | Self::PurgeLog(name)
            | Self::DropView(name)
            | Self::Verify { view: name, .. } => rename(name),
            _ => {}
        }
    }
}

impl TableDef {
    fn rename(&mut self, rename: Renamer) {
        rename(&mut self.name);
        self.columns.iter_mut().for_each(|column| column.rename(rename));
        self.primary_key.iter_mut().chain(self.unique_keys.iter_mut().flatten()).for_each(&mut *rename);
        self.checks.iter_mut().for_each(|check| check.rename(rename));
        for key in &mut self.foreign_keys {
            key.columns.iter_mut().chain(&mut key.parent_columns).chain([&mut key.parent]).for_each(&mut *rename);
        }
        rename_partitions(&mut self.partitioning, &mut self.partitioned_by, rename);
        if let Some(olap) = &mut self.olap {
            olap.distribution.iter_mut().flat_map(|it| &mut it.columns).for_each(&mut *rename);
            if let KeyModel::Duplicate(key) | KeyModel::Aggregate(key) = &mut olap.model {
                key.iter_mut().for_each(rename);
            }
        }
    }
}

impl ColumnDef {
    fn rename(&mut self, rename: Renamer) {
        rename(&mut self.name);
        self.generated.iter_mut().for_each(|expr| expr.rename(rename));
    }
}

fn rename_partitions(partitioning: &mut Option<Partitioning>, keys: &mut [PartitionKey], rename: Renamer) {
    partitioning.iter_mut().map(|it| &mut it.column).chain(keys.iter_mut().map(|it| &mut it.column)).for_each(rename);
}

impl Query {
    pub fn rename(&mut self, rename: Renamer) {
        self.with.iter_mut().for_each(|(name, _)| rename(name));
        self.operands_mut().into_iter().for_each(|inner| inner.rename(rename));
        self.exprs_mut().into_iter().for_each(|expr| expr.rename(rename));
        let Some(select) = self.as_select_mut() else { return };
        for item in &mut select.items {
            let (Item::Star(name) | Item::Expr { alias: name, .. }) = item;
            name.iter_mut().for_each(&mut *rename);
        }
        for source in select.from.iter_mut().flat_map(From::sources_mut) {
            source.alias.iter_mut().for_each(&mut *rename);
            let Relation::Named(table) = &mut source.relation else { continue };
            match logged_table(&table.name) {
                Some(mut logged) => {
                    rename(&mut logged);
                    table.name = log_name(&logged);
                }
                None if table.is_local() => rename(&mut table.name),
                None => {}
            }
        }
    }
}

impl Expr {
    fn rename(&mut self, rename: Renamer) {
        self.walk_mut(&mut |expr| {
            if let ExprKind::Column(column) | ExprKind::Excluded(column) = &mut expr.kind {
                rename(&mut column.name);
                if let Some(table) = &mut column.table {
                    rename(table);
                    *table = table.without_schema();
                }
            }
            expr.subquery_mut().into_iter().for_each(|query| query.rename(rename));
        });
    }
}
