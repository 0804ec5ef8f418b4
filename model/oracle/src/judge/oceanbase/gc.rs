//! Judges the GC task: each tick against the model's, and the metadata that it leaves.

use std::collections::BTreeSet;

use mvcheck_sql::oceanbase::log_name;
use mvcheck_sql::{Collation, Connection, Control, Outcome, Point, Row, Step, Type, Value};

use crate::eval::{Answer, Cell, Difference};
use crate::judge::{Candidate, Judged};
use crate::model::oceanbase::gc::GcProgress;
use crate::rule::Rule;
use crate::violation::{Kind, Violation};

impl Candidate {
    pub fn gc_tick(&mut self, until: Option<Point>, outcome: &Outcome) -> Judged {
        let (progress, rule) = self.model.run_gc(until);
        let expected = match progress {
            GcProgress::At(_) => None,
            GcProgress::Ended(tick) => Some(vec![tick.to_row()]),
        };
        let actual = if let Outcome::Done(reply) = outcome { Some(reply.rows.clone()) } else { None };
        if expected == actual && !matches!(outcome, Outcome::Failed(_)) {
            for rule in BTreeSet::from([rule, Rule::GcTransitions, Rule::GcKeepsRunning]) {
                self.model.emit(rule);
            }
            return Ok(());
        }
        let difference =
            Difference { missing: expected.clone().unwrap_or_default(), extra: actual.unwrap_or_default() };
        let summary = "a tick of the GC task did not end in the state, result and batch that it should";
        let violation = Violation { difference, expected, ..Violation::new(rule, Kind::Deviation, summary) };
        // A wrong tick may also have broken a law.
        Err(violation.with_diagnostic_reads(vec![Step::new(Connection::default(), Control::LogMetadata)]).into())
    }

    /// Each row is a log's name or NULL, whether it has its metadata row, and whether it has a purge job.
    pub fn log_metadata(&mut self, rows: &[Row]) -> Judged {
        let collector = self.model.oceanbase.collector.clone();
        let metadata = &collector.metadata;
        let row = |(log, table)| -> crate::eval::CellRow {
            let name = if metadata.live.contains(log) { Value::text(log_name(table).as_str()) } else { Value::Null };
            // A server may keep its names in lower case.
            let name = Cell::from(name).representative(Type::text(Collation::NoCase));
            [name, Some(true).into(), Some(metadata.jobs.contains(log)).into()].into()
        };
        let expected = Answer::bag(metadata.rows.iter().map(row).collect());
        let difference = expected.difference(rows).unwrap_or_default();
        let is_live = |row: &Row| row.first().is_some_and(|name| !name.is_null());
        let lacks_row = |row: &Row| row.get(1) == Some(&false.into());
        let is_overdue = collector.collected.values().any(|round| round + 2 <= collector.rounds);
        let (rule, summary) = if difference.missing.iter().any(is_live) {
            (Rule::GcSparesLive, "a log that exists has lost its metadata row or its purge job")
        } else if rows.iter().any(lacks_row) {
            (Rule::GcDropAtomic, "a purge job has been left without its row")
        } else if !self.model.simulated || difference == Default::default() {
            // A real engine may collect its orphans at any time.
            if !metadata.live.is_empty() {
                self.model.emit(Rule::GcSparesLive);
            }
            if self.model.simulated || metadata.rows.len() > metadata.live.len() {
                self.model.emit(Rule::GcDropAtomic);
            }
            if !collector.collected.is_empty() {
                self.model.emit(Rule::GcCollects);
            }
            self.model.collector_mut().collected.clear();
            return Ok(());
        } else if difference.missing.len() == difference.extra.len() {
            (Rule::GcDropAtomic, "an orphan has lost its purge job and kept its row")
        } else if is_overdue && difference.missing.is_empty() {
            (Rule::GcCollects, "an orphan has outlived two full rounds")
        } else {
            (Rule::GcTransitions, "the orphans are not those that the task's ticks should have left")
        };
        Err(Violation::wrong_rows(rule, summary, difference, expected.values()).into())
    }
}
