//! Judges the records of a materialized view log, from `log_read`.
//!
//! Records that add up to the wrong change break a law. The right change, recorded otherwise than the manual says, is
//! a deviation.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use mvcheck_sql::oceanbase::{DML_TYPE, OLD_NEW, ROW_ID, SEQUENCE};
use mvcheck_sql::{Name, Row, Value};

use crate::coverage::{CoverageEvent, Unjudged};
use crate::eval::{self, Answer, Difference, Tolerance, values};
use crate::judge::net_effect::{NetEffect, exact_key, net_effect};
use crate::judge::read::Read;
use crate::judge::{Candidate, Judged};
use crate::model::oceanbase::LogRecord;
use crate::model::{CommitPoint, partition_of};
use crate::rule::Rule;
use crate::violation::{Kind, Violation};

/// The positions, in a result row, of the log's system columns and of the table's columns.
struct LogLayout {
    dml_type: usize,
    old_new: usize,
    sequence: Option<usize>,
    logged: Vec<usize>,
}

/// The log as it would be if it had been purged up to a point.
struct Suffix<'a> {
    point: CommitPoint,
    records: &'a [LogRecord],
    rows: &'a [eval::CellRow],
}

/// Every record that the log is known to have held. A purge removes the oldest.
struct LogHistory {
    records: Vec<LogRecord>,
    rows: Vec<eval::CellRow>,
    /// Each point to which it could have been purged, rightly or wrongly, and how many records that would have taken.
    points: Vec<(CommitPoint, usize)>,
}

impl LogHistory {
    /// The fullest first.
    fn suffixes(&self) -> Vec<Suffix<'_>> {
        let suffix = |&(point, purged_count)| Suffix {
            point,
            records: &self.records[purged_count..],
            rows: &self.rows[purged_count..],
        };
        self.points.iter().map(suffix).collect()
    }
}

impl LogLayout {
    fn effect<'a>(&self, rows: impl Iterator<Item = &'a Row>) -> NetEffect {
        let sign = |row: &Row| {
            if row.get(self.old_new).and_then(Value::as_text) == Some("O") { -1 } else { 1 }
        };
        net_effect(rows.map(|row| (exact_key(self.logged.iter().filter_map(|column| row.get(*column))), sign(row))))
    }
}

impl Candidate {
    /// `columns` are the ones that the query picks from the log.
    pub fn log_read(&mut self, read: Read, table: &Name, columns: &[usize], rows: &[Row]) -> Judged {
        let fields = self.model.log_fields(table).unwrap_or_default();
        let at = |name: &str| columns.iter().position(|column| fields[*column].name.is(name));
        let (Some(dml_type), Some(old_new), Some(history)) =
            (at(DML_TYPE), at(OLD_NEW), self.history(read, table, columns))
        else {
            return self.leave_unjudged(Unjudged::because(
                "a log is read without its flags, or holds records that the model does not know",
            ));
        };
        let own = [DML_TYPE, OLD_NEW, SEQUENCE, ROW_ID];
        let logged =
            (0..columns.len()).filter(|index| !own.iter().any(|name| fields[columns[*index]].name.is(name))).collect();
        let layout = LogLayout { dml_type, old_new, sequence: at(SEQUENCE), logged };
        if history.rows.iter().any(|row| layout.logged.iter().any(|it| row[*it].tolerance != Tolerance::Exact)) {
            return self.leave_unjudged(Unjudged::because("a log holds rounded values"));
        }

        let log = self.model.oceanbase.logs[table].clone();
        let suffixes = history.suffixes();
        let is_allowed = |suffix: &&Suffix| (log.purged_at_least..=log.purged_at_most).contains(&suffix.point);
        let is_exact = |suffix: &&Suffix| suffix.rows.len() == rows.len() && mismatch_count(suffix, rows) == 0;
        let actual_effect = LazyCell::new(|| layout.effect(rows.iter()));
        let has_effect = |suffix: &&Suffix| {
            layout.effect(suffix.rows.iter().map(|row| values(row)).collect_vec().iter()) == *actual_effect
        };
        let Some(fullest) = suffixes.iter().find(is_allowed) else {
            return self.leave_unjudged(Unjudged::because("how far the log has been purged is not known"));
        };
        self.emit_check(read, (log.changes.last().map(|(point, _)| *point), rows.len()), !rows.is_empty());

        let exact = suffixes.iter().filter(is_allowed).find(is_exact);
        let unpurged = suffixes.iter().find(|suffix| Some(suffix.point) == log.seen_purged_to);
        if let Some(suffix) = exact.filter(|suffix| unpurged.is_none_or(|unpurged| suffix.point <= unpurged.point)) {
            // Records that cancel out could have been skipped rather than purged, so only the effect shows how far the
            // purge went.
            let mut fuller = suffixes.iter().filter(is_allowed).take_while(|other| other.point < suffix.point);
            self.confirm_log(table, fuller.find(has_effect).unwrap_or(suffix).point, suffix);
            return self.check_sequence(table, suffix, &layout, rows);
        }
        let is_too_full = |suffix: &&Suffix| suffix.point < log.purged_at_least;
        let is_atomic = log.rules_for_next_read.contains(&Rule::PurgeAtomic);
        let (suffix, rule, what) = if let (Some(_), Some(unpurged)) = (exact, unpurged) {
            (unpurged, Rule::PurgeAtomic, "has lost records to a purge that has not committed")
        } else if suffixes.iter().filter(is_too_full).any(|suffix| is_exact(&suffix)) {
            (fullest, Rule::PurgeFreesConsumed, "keeps records that every view has applied")
        } else if let Some(suffix) =
            suffixes.iter().filter(is_allowed).filter(has_effect).min_by_key(|suffix| mismatch_count(suffix, rows))
        {
            (suffix, form_rule(&layout, suffix, rows), "has the right effect, in other records than the manual's")
        } else if suffixes.iter().filter(is_too_full).any(|suffix| has_effect(&suffix)) {
            (fullest, Rule::PurgeFreesConsumed, "keeps records that every view has applied")
        } else if log.rules_for_next_read.contains(&Rule::PurgeKeepsNeeded)
            && suffixes.iter().any(|suffix| has_effect(&suffix))
        {
            (fullest, Rule::PurgeKeepsNeeded, "has lost records that a view or a transaction needs")
        } else if log.rules_for_next_read.contains(&Rule::MlogTransactional) && rows.len() > fullest.rows.len() {
            (fullest, Rule::MlogTransactional, "has records of a write that was undone")
        } else {
            (
                fullest,
                if is_atomic { Rule::PurgeAtomic } else { Rule::LogReplays },
                "does not lead to the table as it is",
            )
        };
        let expected = Answer::bag(suffix.rows.to_vec());
        let difference = expected.difference(rows).unwrap_or_default();
        let violation =
            Violation::wrong_rows(rule, format!("the log of {table} {what}"), difference, expected.values());
        let kind = if rule == Rule::PurgeKeepsNeeded { Kind::DataLoss } else { violation.kind };
        let diagnostic_reads = if rule.is_law() {
            self.table_diagnostic_reads(read.connection, std::slice::from_ref(table))
        } else {
            Vec::new()
        };
        Err(Violation { kind, diagnostic_reads, ..violation }.into())
    }

    fn history(&self, read: Read, table: &Name, columns: &[usize]) -> Option<LogHistory> {
        let log = self.model.oceanbase.logs.get(table)?;
        let points = log.changes.iter().map(|(point, _)| *point).chain([0, log.purged_at_least]).sorted().dedup();
        let known = |point| Some((point, self.model.log_records(read.connection, table, point).ok()?));
        // What is known to be purged need not be known in full.
        let (first, records) = points.clone().take_while(|point| *point <= log.purged_at_least).find_map(known)?;
        let row = |record: &LogRecord| {
            let whole = self.model.log_row(table, record, 0);
            columns.iter().map(|column| whole[*column].clone()).collect()
        };
        let mut changes = log.changes.iter().filter(|(point, _)| *point > first).peekable();
        let mut purged_count = 0;
        let with_count = |point| {
            let purged = changes.peeking_take_while(|(committed, _)| *committed <= point);
            purged_count += purged.flat_map(|(_, change)| change.records()).count();
            (point, purged_count)
        };
        let points = points.filter(|point| *point >= first).map(with_count).collect();
        Some(LogHistory { rows: records.iter().map(row).collect(), records, points })
    }

    /// The log has been seen to hold just the records of this suffix, and nothing up to `purged`.
    fn confirm_log(&mut self, table: &Name, purged: CommitPoint, suffix: &Suffix) {
        let Some(log) = self.model.oceanbase.logs.get_mut(table).map(Arc::make_mut) else { return };
        log.purged_at_least = purged;
        // A server may be purging in the background. A simulated engine does only what a step tells it to.
        log.seen_purged_to = self.model.simulated.then_some(suffix.point);
        log.changes.retain(|(point, _)| *point > purged);
        let forms = suffix.records.iter().map(|record| rule_of(record.dml_type));
        let held = log.rules_for_next_read.drain(..).chain(forms).chain([Rule::LogReplays]).unique();
        self.model.events.extend(held.map(CoverageEvent::RuleHeld));
    }

    /// Within a partition, the records in the engine's order must be those of one statement, then of the next.
    fn check_sequence(&mut self, table: &Name, suffix: &Suffix, layout: &LogLayout, rows: &[Row]) -> Judged {
        let Some(sequence) = layout.sequence.filter(|_| rows.len() > 1) else { return Ok(()) };
        let def = self.model.tables[table].def.clone();
        let partition = |record: &LogRecord| partition_of(def.partitioning.as_ref()?, &def.fields(), &record.image);
        let identity =
            |row: &Row| exact_key(layout.logged.iter().chain([&layout.dml_type, &layout.old_new]).map(|it| &row[*it]));
        let expected = suffix.records.iter().zip(suffix.rows).sorted_by_key(|(record, _)| record.statement);
        let mut statements = expected.map(|(record, row)| (identity(&values(row)), record)).into_group_map();
        if statements.values().any(|records| !records.iter().map(|record| partition(record)).all_equal()) {
            return Ok(());
        }
        for records in statements.values_mut() {
            records.reverse();
        }

        let mut latest: BTreeMap<Option<Name>, u64> = BTreeMap::new();
        for row in rows.iter().sorted_by_key(|row| row[sequence].as_int()) {
            let Some(record) = statements.get_mut(&identity(row)).and_then(Vec::pop) else {
                continue;
            };
            if latest.insert(partition(record), record.statement).is_some_and(|before| before > record.statement) {
                let summary = format!("SEQUENCE$$ in the log of {table} does not follow the statements");
                return Err(Violation::new(Rule::MlogSequence, Kind::Deviation, summary).into());
            }
        }
        self.model.emit(Rule::MlogSequence);
        Ok(())
    }
}

fn rule_of(dml_type: &str) -> Rule {
    match dml_type {
        "I" => Rule::MlogInsert,
        "D" => Rule::MlogDelete,
        _ => Rule::MlogUpdate,
    }
}

fn mismatch_count(suffix: &Suffix, rows: &[Row]) -> usize {
    Answer::bag(suffix.rows.to_vec()).difference(rows).map_or(0, |it| it.missing.len() + it.extra.len())
}

/// The rule for the kind of record that differs. Records that cancel out can only come of a change to a row.
fn form_rule(layout: &LogLayout, suffix: &Suffix, rows: &[Row]) -> Rule {
    let Difference { missing, extra } = Answer::bag(suffix.rows.to_vec()).difference(rows).unwrap_or_default();
    let kinds = missing.iter().filter_map(|row| row[layout.dml_type].as_text()).map(rule_of);
    if missing.len() == extra.len() { kinds.max().unwrap_or(Rule::MlogUpdate) } else { Rule::MlogUpdate }
}
