//! DDL on tables and plain views.

use std::sync::Arc;

use itertools::Itertools;
use mvcheck_sql::ast::{PartitionScheme, Partitioning, Query, RangePartition, TableChange, TableDef, TypeDef};
use mvcheck_sql::oceanbase::NAME_CHARACTERS_MAX;
use mvcheck_sql::profile::Construct;
use mvcheck_sql::{Connection, ErrorKind, Name, resolve};

use super::doris::check_key_model;
use super::tables::table::{Table, partition_of};
use super::views::view::has_keys;
use super::{AllowedErrors, Model, Success, edit_where};
use crate::eval::{Cell, CellRow, store};
use crate::halt::{Modelled, must_fail, unmodelled};
use crate::rule::Rule;

/// An engine may lack a type, a kind of partitioning or a kind of change.
const MAY_BE_REFUSED: Success = Success::PLAIN.allowing_refusal();

impl Model {
    pub(super) fn create_table(&mut self, def: &TableDef) -> Modelled<Success> {
        self.check_name_is_free(&def.name)?;
        if self.is_in_plain_view(&def.name) && self.meaning.dynamic_types {
            return unmodelled("a plain view may or may not follow a change to its table");
        }
        let def = &def.clone().with_types(&self.types);
        self.check_foreign_keys(def)?;
        check_key_model(def)?;
        check_definition(def)?;
        let table = Table::new(def.clone(), self.next_point());
        self.tables.insert(def.name.clone(), table);
        self.invalidate_readers(&def.name);
        Ok(MAY_BE_REFUSED)
    }

    pub(super) fn create_type(&mut self, def: &TypeDef) -> Modelled<Success> {
        if Arc::make_mut(&mut self.types).insert(def.column.name.clone(), def.clone()).is_some() {
            return must_fail(ErrorKind::AlreadyExists, format!("the type {} already exists", def.column.name));
        }
        Ok(MAY_BE_REFUSED)
    }

    pub(super) fn is_in_plain_view(&self, table: &Name) -> bool {
        self.plain_views.values().any(|query| query.tables().contains(table))
    }

    /// A table that is about to be changed or dropped.
    fn idle_table(&self, connection: Connection, name: &Name) -> Modelled<Table> {
        let Some(table) = self.tables.get(name) else { return self.refuse_as_table(name) };
        if self.has_other_writer(connection, name) {
            return Rule::MlogDdlWaits.forbids(ErrorKind::Conflict, format!("a transaction has written {name}"));
        }
        Ok(table.clone())
    }

    pub(super) fn alter_table(
        &mut self,
        connection: Connection,
        name: &Name,
        change: &TableChange,
    ) -> Modelled<Success> {
        if let (TableChange::Rename(to), true) = (change, self.views.contains_key(name)) {
            return self.rename_view(name, to);
        }
        let table = self.idle_table(connection, name)?;
        if matches!(change, TableChange::AddConstraint(_) | TableChange::SetDefault(..)) {
            return self.constrain(&table, change);
        }
        if !self.references_to(name).is_empty() && !matches!(change, TableChange::AddColumn(_)) {
            return unmodelled("a table that a foreign key refers to is altered");
        }
        if self.is_in_plain_view(name) && *change != TableChange::Truncate {
            return unmodelled("a plain view may or may not follow a change to its table");
        }
        let altered = self.altered(&table, change)?;
        let new_name = altered.def.name.clone();
        self.tables.remove(name);
        self.tables.insert(new_name.clone(), altered);

        // A new column or partition touches no row that a log or a view knows.
        if matches!(change, TableChange::AddColumn(_) | TableChange::AddPartition(_)) {
            self.rebind_readers(name);
            if matches!(change, TableChange::AddColumn(_)) {
                self.note_added_column(name);
            }
            return Ok(MAY_BE_REFUSED);
        }
        let is_depended_on = self.oceanbase.logs.contains_key(name) || !self.readers(name).is_empty();
        self.invalidate_log(name, &new_name);
        // Elsewhere only some kinds of view may follow.
        let is_followed = self.meaning.views_follow_renames && self.profile.with.contains(&Construct::ReplaceTable);
        if is_followed && !self.simulated && new_name != *name {
            self.move_readers(name, &new_name);
        }
        self.invalidate_readers(name);
        self.invalidate_readers(&new_name);
        Ok(if is_depended_on {
            Success::required_by(Rule::RefreshBaseDdl).allowing(AllowedErrors::Any)
        } else {
            MAY_BE_REFUSED
        })
    }

    /// A change that bears only on later writes.
    fn constrain(&mut self, table: &Table, change: &TableChange) -> Modelled<Success> {
        let mut def = TableDef::clone(&table.def);
        match change {
            TableChange::AddConstraint(constraint) => def.add(constraint.clone()),
            TableChange::SetDefault(name, value) if let Some(index) = def.column_index(name) => {
                (def.columns[index].default, def.columns[index].auto_increment) = (Some(value.clone()), false)
            }
            _ => return must_fail(ErrorKind::NoSuchObject, "no such column"),
        }
        check_definition(&def)?;
        self.check_foreign_keys(&def)?;
        let mut constrained = table.redefined(def, table.changed_at, |row| Some(row.clone()))?;
        constrained.former_rows = table.former_rows.clone();
        self.tables.insert(table.def.name.clone(), constrained);
        // The rows that are there may break it, and an engine may not take it on a table that has a log.
        Ok(Success::PLAIN.allowing(AllowedErrors::Any))
    }

    fn altered(&mut self, table: &Table, change: &TableChange) -> Modelled<Table> {
        let mut def = TableDef::clone(&table.def);
        let fields = table.def.fields();
        let at = self.next_point();
        let column = |name: &Name| match table.def.column_index(name) {
            Some(_) if is_constrained(&table.def, name) => unmodelled("a column that a constraint may use is changed"),
            Some(index) => Ok(index),
            None => must_fail(ErrorKind::NoSuchObject, format!("no column {name}")),
        };
        let altered = match change {
            TableChange::AddColumn(_) if !def.partitioned_by.is_empty() && def.olap.is_none() => {
                return unmodelled("a new column goes before a Hive table's partition columns");
            }
            TableChange::AddColumn(added) => {
                let cell = match (&added.default, &added.generated, added.not_null) {
                    (None, None, false) => Cell::NULL,
                    (Some(default), None, _) if let Some(value) = default.as_literal() => {
                        store(value.clone().into(), added.ty, self.meaning)?
                    }
                    _ => return unmodelled("a new column's values are the engine's to choose"),
                };
                def.columns.push(added.clone());
                let extend = |row: &CellRow| -> CellRow { row.iter().cloned().chain([cell.clone()]).collect() };
                let former_rows = table.former_rows.iter().map(|(point, row)| (*point, extend(row))).collect();
                let mut extended = table.redefined(def, at, |row| Some(extend(row)))?;
                extended.former_rows = former_rows;
                extended
            }
            TableChange::DropColumn(name) => {
                let index = column(name)?;
                def.columns.remove(index);
                table.redefined(def, at, |row| Some([&row[..index], &row[index + 1..]].concat().into()))?
            }
            TableChange::RenameColumn { from, to } => {
                def.columns[column(from)?].name = to.clone();
                table.redefined(def, at, |row| Some(row.clone()))?
            }
            TableChange::Rename(name) => {
                self.check_name_is_free(name)?;
                table.redefined(TableDef { name: name.clone(), ..def }, at, |row| Some(row.clone()))?
            }
            TableChange::Truncate => {
                let mut emptied = Table::new(def, at);
                emptied.next_number = None;
                emptied
            }
            TableChange::AddConstraint(_) | TableChange::SetDefault(..) => table.clone(),
            TableChange::AddPartition(added) => {
                range_partitions(&mut def)?.push(added.clone());
                let mut extended = table.clone();
                extended.def = def.into();
                extended
            }
            TableChange::DropPartition(name) | TableChange::TruncatePartition(name) => {
                let Some(partitioning) = table.def.partitioning.as_ref().filter(|it| it.names().contains(name)) else {
                    return must_fail(ErrorKind::NoSuchObject, format!("no partition {name}"));
                };
                if matches!(change, TableChange::DropPartition(_)) {
                    range_partitions(&mut def)?.retain(|partition| partition.name != *name);
                }
                let stays = |row: &CellRow| partition_of(partitioning, &fields, row).as_ref() != Some(name);
                table.redefined(def, at, |row| stays(row).then(|| row.clone()))?
            }
        };
        check_definition(&altered.def)?;
        Ok(altered)
    }

    pub(super) fn drop_table(&mut self, connection: Connection, name: &Name) -> Modelled<Success> {
        if self.oceanbase.logs.contains_key(name) {
            return Rule::MlogDropOrder.forbids(ErrorKind::Refused, format!("{name} has a log"));
        }
        let table = self.idle_table(connection, name)?;
        if self.references_to(name).iter().any(|(child, _)| child != name) {
            return unmodelled("a table that a foreign key refers to is dropped");
        }
        self.tables.remove(name);
        self.recycle(connection, table);
        let is_read = !self.readers(name).is_empty() || !self.plain_views.is_empty();
        self.invalidate_readers(name);
        Ok(if is_read {
            Success::required_by(Rule::RefreshBaseDdl).allowing(AllowedErrors::Any)
        } else {
            Success::PLAIN
        })
    }

    pub(super) fn create_index(&mut self, name: &Name, columns: &[Name], unique: bool) -> Modelled<Success> {
        if let Some(view) = self.views.get_mut(name) {
            Arc::make_mut(view).has_unique_index |= unique;
            return Ok(Success::PLAIN.allowing(AllowedErrors::Any));
        }
        let Some(table) = self.tables.get(name) else { return self.refuse_as_table(name) };
        if let Some(missing) = columns.iter().find(|column| table.def.column_index(column).is_none()) {
            return must_fail(ErrorKind::NoSuchObject, format!("no column {missing}"));
        }
        if unique {
            let mut def = TableDef::clone(&table.def);
            def.unique_keys.push(columns.to_vec());
            let mut indexed = table.redefined(def, table.changed_at, |row| Some(row.clone()))?;
            indexed.former_rows = table.former_rows.clone();
            self.tables.insert(name.clone(), indexed);
        }
        // The model keeps no names of indexes, nor each engine's limits on them.
        Ok(Success::PLAIN.allowing(AllowedErrors::Any))
    }

    pub(super) fn create_plain_view(&mut self, name: &Name, query: &Query) -> Modelled<Success> {
        self.check_name_is_free(name)?;
        let resolved = resolve::query(query, self, self.meaning)?;
        self.plain_views.insert(name.clone(), resolved.into());
        Ok(MAY_BE_REFUSED)
    }

    pub(super) fn drop_plain_view(&mut self, name: &Name) -> Modelled<Success> {
        if self.plain_views.remove(name).is_none() {
            return unmodelled(format!("{name} is not a plain view"));
        }
        // A materialized view has the plain one's query inlined, and no record of having used it.
        edit_where(&mut self.views, |_| true, |view| Arc::make_mut(view).needs_full_refresh = true);
        Ok(Success::PLAIN.allowing(AllowedErrors::Any))
    }
}

fn is_constrained(def: &TableDef, column: &Name) -> bool {
    let in_keys = def.keys().chain(def.foreign_keys.iter().map(|key| &key.columns)).flatten().contains(column);
    let in_expressions = !def.checks.is_empty() || def.columns.iter().any(|column| column.generated.is_some());
    let in_partition_key = def.partitioned_by.iter().any(|key| key.column == *column);
    in_keys || in_expressions || in_partition_key || def.partitioning.as_ref().is_some_and(|it| it.column == *column)
}

fn range_partitions(def: &mut TableDef) -> Modelled<&mut Vec<RangePartition>> {
    match &mut def.partitioning {
        Some(Partitioning { scheme: PartitionScheme::Range(partitions), .. }) => Ok(partitions),
        _ => unmodelled("the table is not partitioned by range"),
    }
}

/// Engines differ in which of these flaws they accept.
fn check_definition(def: &TableDef) -> Modelled<()> {
    let is_sound = def.name.as_str().chars().count() <= NAME_CHARACTERS_MAX
        && !def.columns.is_empty()
        && def.columns.iter().map(|column| &column.name).all_unique()
        && has_keys(&def.fields(), &def.partitioned_by)
        && def.keys().flatten().all(|column| def.column_index(column).is_some())
        && def.partitioning.as_ref().is_none_or(|partitioning| {
            let column = def.column_index(&partitioning.column).map(|index| def.columns[index].ty);
            let rises = match &partitioning.scheme {
                PartitionScheme::Hash { .. } => true,
                PartitionScheme::Range(partitions) => {
                    let bounds = partitions.iter().map(|partition| (partition.below.is_none(), partition.below));
                    !partitions.is_empty() && bounds.tuple_windows().all(|(lower, higher)| lower < higher)
                }
            };
            let in_every_key = def.keys().all(|key| key.contains(&partitioning.column));
            rises
                && in_every_key
                && partitioning.names().iter().all_unique()
                && column.is_some_and(|ty| partitioning.fits(ty))
        });
    if is_sound { Ok(()) } else { unmodelled(format!("the definition of {} is flawed", def.name)) }
}
