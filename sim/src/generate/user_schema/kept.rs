//! Checks the tables that a user's own code keeps, after each kind of write that could slip past that code.

use std::collections::BTreeSet;

use mvcheck_sql::ast::{
    Assignment, ColumnRef, Expr, ExprKind, Housekeeping, Insert, InsertSource, OnConflict, Statement, TableChange,
    TableDef,
};
use mvcheck_sql::profile::Variants;
use mvcheck_sql::{Action, Name, Sql, Step};

use super::rows::{Draft, PartialRow};
use crate::generate::{Generator, MAIN};
use crate::schema::{Schema, UserKeptView};

/// How many views are checked after each write, if there are more.
const CHECKED_MAX: usize = 3;
const OTHER_SPELLING_PERCENT: usize = 20;

#[derive(Clone, Copy)]
enum TriggeringWrite {
    Usual,
    SeveralInserts,
    Upsert,
    SkippedInsert,
    /// Several columns, of which some may keep their values.
    WideUpdate,
    Truncate,
    /// In one transaction, since a deferred trigger may delete a parent that has no child.
    ParentAndChild,
}

impl<'a> Generator<'a> {
    pub(crate) fn kept_views(&self) -> &'a [UserKeptView] {
        self.options.schema.as_ref().map_or(&[], |schema| &schema.kept)
    }

    pub(super) fn declare_kept_views(&mut self) {
        self.give_sources_a_row();
        for kept in self.kept_views() {
            self.run_as_written(&kept.before);
            self.steps.push(Step::new(MAIN, Action::Keep(kept.view.clone().into())));
        }
    }

    /// The first rows were committed one at a time, and the user's code may have deleted each parent.
    fn give_sources_a_row(&mut self) {
        let Some(schema) = self.options.schema.as_ref().filter(|it| it.is_wary()) else { return };
        let sources = BTreeSet::from_iter(schema.kept.iter().flat_map(|it| it.view.sources(self.options.dialect)));
        for table in schema.written_tables().filter(|it| sources.contains(&it.name) && !it.foreign_keys.is_empty()) {
            self.draft().and_then(|draft| self.write_of_kind(TriggeringWrite::ParentAndChild, draft, table));
        }
    }

    pub(crate) fn check_kept_views(&mut self) {
        for kept in self.kept_views() {
            self.check_kept(kept);
            self.merge_and_check(kept);
        }
    }

    fn check_kept(&mut self, kept: &UserKeptView) {
        if kept.view.refresh.is_some() || self.transactions.contains_key(&MAIN) || !self.waiting.is_empty() {
            self.finish_pending();
        }
        let texts = kept.view.refresh.clone().into_iter().chain([kept.view.read_text(self.options.dialect)]);
        self.run_as_written(&Vec::from_iter(texts.map(Sql::opaque)));
    }

    fn merge_and_check(&mut self, kept: &UserKeptView) {
        let merge = |object| Statement::Housekeeping(Housekeeping { operation: "merge".into(), object, column: None });
        if kept.merged.clone().is_some_and(|table| self.run(merge(table))) {
            self.check_kept(kept);
        }
    }

    pub(crate) fn write_and_check_kept(&mut self) {
        let Some(draft) = self.draft() else { return };
        let Some(table) = self.triggering_table(draft.schema) else { return };
        let changes = usize::from(!draft.schema.only_appends);
        let keyed = changes * usize::from(table.keys().next().is_some());
        let has_parent = draft.foreign_keys(table).next().is_some();
        let kinds = [
            (12 * changes, TriggeringWrite::Usual),
            (5, TriggeringWrite::SeveralInserts),
            (3 * keyed, TriggeringWrite::Upsert),
            (keyed, TriggeringWrite::SkippedInsert),
            (4 * changes, TriggeringWrite::WideUpdate),
            (changes, TriggeringWrite::Truncate),
            (6 * changes * usize::from(has_parent), TriggeringWrite::ParentAndChild),
        ];
        let kind = self.choices.weighted(&kinds).unwrap_or(TriggeringWrite::Usual);
        if self.write_of_kind(kind, draft, table).is_none() {
            return;
        }
        let views = self.kept_views();
        for kept in views.iter().cycle().skip(self.choices.below(views.len())).take(views.len().min(CHECKED_MAX)) {
            self.check_kept(kept);
            if self.choices.percent(20) {
                self.merge_and_check(kept);
            }
        }
    }

    fn write_of_kind(&mut self, kind: TriggeringWrite, mut draft: Draft, table: &TableDef) -> Option<()> {
        draft.aims_at_views = self.choices.percent(40);
        self.propose(kind, &mut draft, table)?;
        // Another connection's open transaction would only make it wait.
        self.finish_pending();
        let is_one_transaction = matches!(kind, TriggeringWrite::ParentAndChild) && self.run(Statement::Begin);
        for write in draft.merged_writes() {
            let sql = self.in_any_spelling(write, draft.schema);
            self.emit(MAIN, Action::Execute(sql));
        }
        if is_one_transaction {
            self.run(Statement::Commit);
        }
        self.user_rows = Some(draft.model);
        Some(())
    }

    /// In a large schema, most tables are only the parents of those that a query reads.
    fn triggering_table(&mut self, schema: &'a Schema) -> Option<&'a TableDef> {
        if schema.is_wary() && self.choices.percent(60) {
            let sources = self.choices.pick(&schema.kept)?.view.sources(self.options.dialect);
            if let Some(table) = self.choices.pick(schema.written_tables().filter(|it| sources.contains(&it.name))) {
                return Some(table);
            }
        }
        self.any_written_table(schema)
    }

    /// At times as a COPY or a MERGE.
    fn in_any_spelling(&mut self, write: Statement, schema: &Schema) -> Sql {
        let group = match &write {
            Statement::Insert(plain) if plain.on_conflict == OnConflict::Fail => "insert",
            Statement::Update(_) => "update",
            Statement::Delete(_) => "delete",
            _ => return write.into(),
        };
        let spelling = self.choices.pick(schema.spellings.iter().filter(|it| it.0 == group));
        let spelling = spelling.filter(|_| self.choices.percent(OTHER_SPELLING_PERCENT));
        Sql { variants: Variants(spelling.into_iter().cloned().collect()), ..write.into() }
    }

    fn propose(&mut self, kind: TriggeringWrite, draft: &mut Draft, table: &TableDef) -> Option<()> {
        match kind {
            TriggeringWrite::Usual => self.propose_write(draft, table),
            TriggeringWrite::SeveralInserts => self.insert_alike_rows(draft, table),
            TriggeringWrite::Upsert | TriggeringWrite::SkippedInsert => {
                let key = self.choices.pick(table.keys())?.to_vec();
                let mut old = self.choices.pick(draft.rows(table))?;
                old.retain(|column, _| key.contains(column));
                let row = self.new_row(draft, table, old)?;
                let excluded = |column: &Name| Assignment {
                    column: column.clone(),
                    value: ExprKind::Excluded(ColumnRef { table: None, name: column.clone(), slot: None }).into(),
                };
                let assignments: Vec<_> = row.keys().filter(|it| !key.contains(it)).map(excluded).collect();
                let is_skipped = matches!(kind, TriggeringWrite::SkippedInsert) || assignments.is_empty();
                let on_conflict = if is_skipped { OnConflict::Ignore } else { OnConflict::Update { key, assignments } };
                let literal = |(column, value)| Some(Expr::literal_of(table.column(column)?.ty, Clone::clone(value)));
                let source = InsertSource::Values(vec![row.iter().map(literal).collect::<Option<_>>()?]);
                let columns = row.keys().cloned().collect();
                draft.write(Statement::Insert(Insert { table: table.name.clone(), columns, source, on_conflict }))
            }
            TriggeringWrite::WideUpdate => {
                let mut trial = draft.clone();
                self.propose_write(&mut trial, table)?;
                let Some(Statement::Update(mut update)) = trial.writes.pop().filter(|_| trial.writes.is_empty()) else {
                    return None;
                };
                for (column, value) in self.new_row(draft, table, PartialRow::new())? {
                    let is_taken = table
                        .keys()
                        .flatten()
                        .chain(update.assignments.iter().map(|it| &it.column))
                        .any(|it| *it == column);
                    if !is_taken && self.choices.percent(70) {
                        let value = match self.choices.percent(30) {
                            true => Expr::column(column.clone()),
                            false => Expr::literal_of(table.column(&column)?.ty, value),
                        };
                        update.assignments.push(Assignment { column, value });
                    }
                }
                update.filter.take_if(|_| self.choices.percent(25));
                draft.write(Statement::Update(update))
            }
            TriggeringWrite::ParentAndChild => self.insert_with_new_parents(draft, table),
            TriggeringWrite::Truncate => {
                draft.write(Statement::AlterTable { table: table.name.clone(), change: TableChange::Truncate })
            }
        }
    }

    fn insert_with_new_parents(&mut self, draft: &mut Draft, table: &TableDef) -> Option<()> {
        let mut given = PartialRow::new();
        for key in draft.foreign_keys(table) {
            let is_free = key.columns.iter().all(|it| !given.contains_key(it) && !table.is_optional(it));
            let Some(parent) = draft.table(&key.parent).filter(|_| is_free && self.choices.percent(80)) else {
                continue;
            };
            let Some(row) = self.insert_row(draft, parent, PartialRow::new()) else { continue };
            let pairs = key.columns.iter().zip(key.referred(parent));
            given.extend(pairs.filter_map(|(own, its)| Some((own.clone(), row.get(its)?.clone()))));
        }
        self.insert_row(draft, table, given).map(drop)
    }

    /// Each row shares most of its values with an earlier one, so that groups have several rows, from several inserts.
    fn insert_alike_rows(&mut self, draft: &mut Draft, table: &TableDef) -> Option<()> {
        for _ in 0..self.choices.between(1, 4) {
            let mut shared = self.choices.pick(draft.rows(table)).unwrap_or_default();
            let percent = self.choices.one_of([0, 60, 85]);
            shared.retain(|column, _| !table.keys().flatten().any(|it| it == column) && self.choices.percent(percent));
            self.insert_row(draft, table, shared)?;
        }
        Some(())
    }
}
