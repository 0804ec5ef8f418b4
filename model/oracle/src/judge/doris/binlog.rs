//! Judges the records of a row binlog. A wrong net effect breaks a law; a wrong form or order is a deviation.

use std::collections::BTreeMap;

use itertools::Itertools;
use mvcheck_sql::Row;
use mvcheck_sql::ast::{BinlogOp, TableRef};

use crate::coverage::Unjudged;
use crate::eval::{self, Answer, Cell, Difference, Tolerance, values};
use crate::judge::net_effect::{NetEffect, exact_key, net_effect};
use crate::judge::read::Read;
use crate::judge::{Candidate, Judged};
use crate::model::Position;
use crate::model::doris::Binlog;
use crate::rule::Rule;
use crate::violation::{Kind, Violation};

/// Where a record has what. The table's columns come first, then the operation, the TSO and the LSN.
#[derive(Clone, Copy)]
struct BinlogLayout {
    /// The key is the first columns. A Duplicate Key table has none.
    key: usize,
    columns: usize,
    has_before_images: bool,
}

impl BinlogLayout {
    fn of(binlog: &Binlog) -> Self {
        let def = &binlog.table.def;
        let has_before_images = binlog.options.before_images;
        Self { key: def.primary_key.len(), columns: def.columns.len(), has_before_images }
    }

    fn width(self) -> usize {
        self.columns + 3 + if self.has_before_images { self.columns - self.key } else { 0 }
    }

    fn is(self, operation: BinlogOp, record: &Row) -> bool {
        record[self.columns].as_int() == Some(operation as i128)
    }

    /// A NULL comes before every position that an engine can rightly give.
    fn position(self, record: &Row) -> Position {
        let [tso, lsn] = [1, 2].map(|at| record[self.columns + at].as_int().unwrap_or(i128::MIN));
        Position { tso, lsn }
    }

    /// The table that a consumer gets who stores each record's row under its key.
    fn replayed(self, records: &[Row]) -> NetEffect {
        let mut table = BTreeMap::new();
        for (number, record) in records.iter().enumerate() {
            let place = (exact_key(&record[..self.key]), if self.key == 0 { number } else { 0 });
            if self.is(BinlogOp::Delete, record) {
                table.remove(&place);
            } else {
                table.insert(place, exact_key(&record[..self.columns]));
            }
        }
        net_effect(table.into_values().map(|row| (row, 1)))
    }

    /// The table that a consumer gets who takes away each before-image and adds each new row, as a refresh does.
    fn summed(self, records: &[Row]) -> Option<NetEffect> {
        let terms = records.iter().flat_map(|record| {
            let before = exact_key(record[..self.key].iter().chain(&record[self.columns + 3..]));
            let removed = (!self.is(BinlogOp::Insert, record)).then_some((before, -1));
            let is_added = !self.is(BinlogOp::Delete, record);
            removed.into_iter().chain(is_added.then(|| (exact_key(&record[..self.columns]), 1)))
        });
        self.has_before_images.then(|| net_effect(terms))
    }

    /// The rule for the part of the records that differs.
    fn form_rule(self, Difference { missing, extra }: &Difference) -> Rule {
        let operations = |rows: &[Row]| rows.iter().map(|it| it[self.columns].as_int()).counts();
        if missing.len() != extra.len() {
            Rule::BinlogUnfolded
        } else if operations(missing) != operations(extra) {
            Rule::BinlogOps
        } else if self.has_before_images || missing.iter().any(|it| self.is(BinlogOp::Delete, it)) {
            Rule::BinlogBeforeImage
        } else {
            Rule::BinlogOps
        }
    }
}

impl Candidate {
    /// `rows` are all the records, with all their columns.
    pub fn whole_binlog(&mut self, read: Read, named: &TableRef, rows: &[Row]) -> Judged {
        let Ok(binlog) = self.model.binlog(read.connection, named) else {
            return self.leave_unjudged(Unjudged::because("the model does not know the binlog's records"));
        };
        let layout = BinlogLayout::of(&binlog);
        let name = &named.name;
        let records = binlog.table.binlog.iter().map(|entry| binlog.record(entry)).collect_vec();
        if records.iter().flat_map(|it| it.iter()).any(|it| matches!(it.tolerance, Tolerance::Within(_))) {
            return self.leave_unjudged(Unjudged::because("a binlog holds rounded values"));
        }
        self.emit_check(read, (), !rows.is_empty());
        let unplaced = records.iter().map(|record| without_position(layout, record)).collect_vec();
        let difference = Answer::bag(unplaced.clone()).difference(rows);
        let expected = records.iter().map(|record| values(record)).collect_vec();
        let objection = |rule: Rule, what: &str| -> Judged {
            let summary = format!("the binlog of {name} {what}");
            let difference = difference.clone().unwrap_or_default();
            let violation = Violation { difference, ..Violation::new(rule, Kind::WrongResult, summary) };
            let diagnostic_reads = self.table_diagnostic_reads(read.connection, read.tables);
            Err(violation.with_diagnostic_reads(diagnostic_reads).into())
        };
        if rows.iter().any(|row| row.len() != layout.width()) {
            return objection(Rule::BinlogColumns, "has other columns than the manual's");
        }

        let in_order = rows.iter().cloned().sorted_by_key(|row| layout.position(row)).collect_vec();
        if layout.replayed(&in_order) != layout.replayed(&expected) {
            return objection(Rule::LogReplays, "does not lead, by TSO and LSN, to the table as it is");
        }
        if layout.summed(&in_order) != layout.summed(&expected) {
            return objection(Rule::LogReplays, "does not add up, with its before-images, to the table as it is");
        }
        if let Some(difference) = &difference {
            let what = "has the right effect, in other records than the manual's";
            return objection(layout.form_rule(difference), what);
        }
        match self.positions(&binlog, layout, &unplaced, &in_order) {
            Ok(positions) => self.confirm_binlog(named, &binlog, positions),
            Err(what) => return objection(Rule::BinlogOrder, what),
        }
        Ok(())
    }

    /// `binlog.order`: where the engine has put each of the model's records, or what is wrong with that.
    fn positions(
        &self,
        binlog: &Binlog,
        layout: BinlogLayout,
        records: &[eval::CellRow],
        in_order: &[Row],
    ) -> Result<Vec<Position>, &'static str> {
        let entries = binlog.table.binlog.iter().zip(records);
        let mut rest = in_order;
        let mut positions = Vec::new();
        let mut previous: Option<(Position, Position)> = None;
        // The records of one position in the model are those whose order is open.
        for (modelled, group) in &entries.chunk_by(|(entry, _)| entry.position) {
            let group = group.collect_vec();
            let mut unclaimed = rest.split_off(..group.len()).unwrap_or_default().iter().collect_vec();
            let first = positions.len();
            for (entry, record) in group {
                let is_it = |row: &&Row| {
                    record.iter().zip(*row).all(|(cell, value)| cell.admits(value))
                        && entry.seen.is_none_or(|seen| seen == layout.position(row))
                };
                let Some(at) = unclaimed.iter().position(is_it) else {
                    return Err("has a record away from its place among the changes");
                };
                positions.push(layout.position(unclaimed.remove(at)));
            }
            let own = &positions[first..];
            let Some((least, greatest)) = own.iter().minmax().into_option() else { continue };
            if least.tso == i128::MIN || own.iter().any(|it| it.lsn == i128::MIN) {
                return Err("has a record without a TSO or an LSN");
            }
            if self.model.simulated && least.tso != modelled.tso {
                return Err("has a TSO that follows neither the clock nor the last TSO");
            }
            let is_one_commit =
                |(model, engine): (Position, Position)| (model.tso == modelled.tso) == (engine.tso == least.tso);
            if least.tso != greatest.tso || !previous.is_none_or(is_one_commit) {
                return Err("does not give each commit one TSO of its own");
            }
            if previous.is_some_and(|(_, engine)| engine >= *least) {
                return Err("has an LSN that does not rise");
            }
            previous = Some((modelled, *greatest));
        }
        Ok(positions)
    }

    /// From now on, any query of these records can be judged.
    fn confirm_binlog(&mut self, named: &TableRef, binlog: &Binlog, positions: Vec<Position>) {
        let entries = &binlog.table.binlog;
        let has_old_rows = entries.iter().any(|entry| entry.change.old.is_some());
        let held = [
            (Rule::BinlogEnabled, true),
            (Rule::LogReplays, true),
            (Rule::BinlogColumns, !entries.is_empty()),
            (Rule::BinlogOps, !entries.is_empty()),
            (Rule::BinlogOrder, entries.len() > 1),
            (Rule::BinlogBeforeImage, has_old_rows),
            (Rule::BinlogUnfolded, has_old_rows),
        ];
        for (rule, is_tested) in held {
            if is_tested {
                self.model.emit(rule);
            }
        }
        let stored = self.model.tables.get_mut(&named.name).into_iter();
        for (entry, position) in stored.flat_map(|table| table.binlog.iter_mut()).zip(positions) {
            entry.seen = Some(position);
        }
    }
}

fn without_position(layout: BinlogLayout, record: &eval::CellRow) -> eval::CellRow {
    let is_position = |index| index == layout.columns + 1 || index == layout.columns + 2;
    let cell = |(index, cell): (usize, &Cell)| {
        if is_position(index) { Cell::any(cell.value.clone()) } else { cell.clone() }
    };
    record.iter().enumerate().map(cell).collect()
}
