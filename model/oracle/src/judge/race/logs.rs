//! Reads of a log in a race. Its records must lead from a state that every view has reached to one that real time
//! allows. Only their net effect is judged, since their order is that of the commits.

use std::collections::BTreeSet;

use itertools::Itertools;
use mvcheck_sql::ast::Statement;
use mvcheck_sql::oceanbase::OLD_NEW;
use mvcheck_sql::race::{Micros, Operation};
use mvcheck_sql::{Name, Outcome, Row, resolve};

use super::Checker;
use super::reads::in_race;
use super::spans::Span;
use crate::coverage::CoverageEvent;
use crate::eval::{CellRow, Key, Tolerance};
use crate::judge::Judged;
use crate::judge::net_effect::{NetEffect, exact_key, net_effect};
use crate::model::oceanbase::LogCover;
use crate::model::{CommitPoint, Model, plain_projection};
use crate::rule::Rule;
use crate::violation::{Kind, Violation};

/// Where the logged columns are in the table, and in the result.
struct LoggedColumns {
    in_table: Vec<usize>,
    in_result: Vec<usize>,
    old_new: usize,
}

impl LoggedColumns {
    fn key(&self, row: &CellRow) -> Vec<Key> {
        exact_key(self.in_table.iter().map(|it| &row[*it].value))
    }

    fn rows(&self, model: &Model, table: &Name) -> Vec<(Vec<Key>, i128)> {
        model.tables[table].rows().map(|(_, row)| (self.key(row), 1)).collect()
    }

    /// What takes the records back.
    fn undoing(&self, records: &[Row]) -> Vec<(Vec<Key>, i128)> {
        let sign = |row: &Row| if row.get(self.old_new).and_then(|it| it.as_text()) == Some("O") { 1 } else { -1 };
        records.iter().map(|row| (exact_key(self.in_result.iter().filter_map(|it| row.get(*it))), sign(row))).collect()
    }
}

/// How far a purge can have gone.
#[derive(Clone, Copy)]
struct Watermark {
    before_race: CommitPoint,
    in_race: Micros,
}

impl Checker<'_> {
    pub(super) fn log_read(&mut self, operation: &Operation, table: &Name) -> Judged {
        let (Outcome::Done(reply), Some(columns)) = (&operation.outcome, self.logged_columns(operation, table)) else {
            return self
                .leave_unjudged("a log is read without its flags, or holds records that the model does not know");
        };
        let span = Span::of(operation);
        let undoing = columns.undoing(&reply.rows);
        let states = self.states.iter().flat_map(|it| it.overlapping(span));
        let origins: BTreeSet<NetEffect> = states
            .map(|(_, it)| net_effect(columns.rows(&it.model, table).into_iter().chain(undoing.clone())))
            .collect();
        let leads_from = |watermark| self.origins(table, &columns, watermark).any(|it| origins.contains(&it));

        if leads_from(self.watermark(table, span)) {
            let identity = operation.invoked ^ self.start.point.rotate_left(32);
            let check = CoverageEvent::Checked { identity, nonempty: !reply.rows.is_empty(), views: Vec::new() };
            self.coverage.extend([check, Rule::LogReplays.into(), Rule::PurgeKeepsNeeded.into()]);
            Ok(())
        } else if leads_from(Watermark { before_race: CommitPoint::MAX, in_race: span.until }) {
            let summary = format!("the log of {table} has lost records that a view needs");
            Err(in_race(Violation::new(Rule::PurgeKeepsNeeded, Kind::DataLoss, summary)))
        } else {
            let summary = format!("the log of {table} does not lead to the table");
            Err(in_race(Violation::new(Rule::LogReplays, Kind::WrongResult, summary)))
        }
    }

    /// `None` unless the model knows the records from before the race, and they are exact.
    fn logged_columns(&self, operation: &Operation, table: &Name) -> Option<LoggedColumns> {
        let model = &self.start;
        let Statement::Select(query) = operation.statement()? else { return None };
        let (_, picked) = plain_projection(&resolve::query(query, model, model.meaning).ok()?)?;
        let fields = model.log_fields(table)?;
        let def = &model.tables.get(table)?.def;
        let log = &model.oceanbase.logs[table];
        let records = model.log_records(operation.step.connection, table, log.purged_at_least).ok()?;
        let logged = picked.iter().enumerate().filter_map(|(at, it)| Some((def.column_index(&fields[*it].name)?, at)));
        let (in_table, in_result): (Vec<usize>, _) = logged.unzip();

        let tables = self.states.iter().flat_map(|it| it.all()).map(|(_, state)| &state.model.tables[table]);
        let mut images = tables.flat_map(|it| it.rows()).map(|(_, row)| row).chain(records.iter().map(|it| &it.image));
        let is_exact = images.all(|row| in_table.iter().all(|it| row[*it].tolerance == Tolerance::Exact));
        let old_new = picked.iter().position(|it| fields[*it].name.is(OLD_NEW))?;
        is_exact.then_some(LoggedColumns { in_table, in_result, old_new })
    }

    /// The position of the view that is furthest behind. One that the race makes or drops holds nothing back.
    fn watermark(&self, table: &Name, read: Span) -> Watermark {
        let model = &self.start;
        let mut lowest = Watermark { before_race: CommitPoint::MAX, in_race: read.until };
        for (name, view) in model.views.iter().filter(|(name, _)| !self.events.redefined.contains(name)) {
            let needs_log = view.columns_used.contains_key(table)
                && view.applies_logs()
                && model.log_cover(view, table) == LogCover::Whole;
            if needs_log && !view.is_refreshed_unseen() {
                let runs = self.refreshes(name).map(|it| it.begun_before(read.until)).unwrap_or_default();
                let refreshed = runs.iter().map(|(span, _)| span.until).max();
                lowest.in_race = lowest.in_race.min(refreshed.unwrap_or(0));
                lowest.before_race = lowest.before_race.min(refreshed.map_or(view.newest(), |_| CommitPoint::MAX));
            }
        }
        Watermark { before_race: lowest.before_race.max(model.oceanbase.logs[table].purged_at_most), ..lowest }
    }

    /// The table's rows at each point that the log can have been purged to.
    fn origins(&self, table: &Name, columns: &LoggedColumns, watermark: Watermark) -> impl Iterator<Item = NetEffect> {
        let log = &self.start.oceanbase.logs[table];
        let commits = log.changes.iter().map(|(point, _)| *point).dedup();
        let purged = commits.filter(move |point| log.purged_at_least < *point && *point <= watermark.before_race);
        let before_race = [log.purged_at_least].into_iter().chain(purged).map(move |point| {
            let records = log.changes_after(point).flat_map(|change| change.records());
            let undoing = records.map(|it| (columns.key(&it.image), if it.old_new == "O" { 1 } else { -1 }));
            net_effect(columns.rows(&self.start, table).into_iter().chain(undoing))
        });
        let states = self.states.iter().flat_map(move |it| it.begun_before(watermark.in_race));
        before_race.chain(states.map(move |(_, it)| net_effect(columns.rows(&it.model, table).into_iter())))
    }
}
