//! Bytes interleave the GC task with DDL, restarts, lag, another collector and errors.
//!
//! `mvcheck explore` visits every order of three logs and two faults. This samples far larger cases.

use std::collections::BTreeSet;

use arbitrary::{Result, Unstructured};
use mvcheck_model::Rule;
use mvcheck_model::gc::{GcEvent, GcProgress, GcTask, LogId, Metadata, Variant};
use mvcheck_sql::oceanbase::{GcResult, GcState};
use mvcheck_sql::{Meddling, Name, SchemaStage, Severity};
use strum::VariantArray;

/// Few, so that one action of another collector affects several logs.
const TABLES: [&str; 4] = ["t", "u", "v", "w"];
/// Each step is checked against every row, so a longer input costs more than it can show.
const MAX_BYTES: usize = 512;

pub fn check(bytes: &[u8]) -> bool {
    let state = FuzzedGc::after(bytes, Variant::Described);
    assert_eq!(state.broken, BTreeSet::new());
    state.collected > 0
}

/// The rules that this form of the task breaks on this input.
pub fn broken_rules(bytes: &[u8], variant: Variant) -> BTreeSet<Rule> {
    FuzzedGc::after(bytes, variant).broken
}

struct FuzzedGc {
    metadata: Metadata,
    task: GcTask,
    /// The rows that were there when the round left PREPARE, and that it has not looked at.
    unexamined: BTreeSet<LogId>,
    collected: usize,
    broken: BTreeSet<Rule>,
}

impl FuzzedGc {
    fn after(bytes: &[u8], variant: Variant) -> Self {
        let mut input = Unstructured::new(&bytes[..bytes.len().min(MAX_BYTES)]);
        let task = GcTask::new(variant, input.int_in_range(1..=8).unwrap_or(1));
        let mut state = Self {
            metadata: Default::default(),
            task,
            unexamined: Default::default(),
            collected: 0,
            broken: Default::default(),
        };
        while !input.is_empty() && state.operate(&mut input).is_ok() {
            state.check_rows();
        }
        state.quiesce();
        state
    }

    fn require(&mut self, rule: Rule, holds: bool) {
        if !holds {
            self.broken.insert(rule);
        }
    }

    fn operate(&mut self, input: &mut Unstructured) -> Result<()> {
        let Self { metadata, task, .. } = self;
        match input.int_in_range(0..=31u8)? {
            0..=3 => {
                let log = metadata.create_log(&Name::new(input.choose(&TABLES)?));
                metadata.add_job(log);
            }
            4..=6 if !metadata.live.is_empty() => {
                let log = input.choose_iter(metadata.live.iter().copied())?;
                metadata.drop_log(log);
            }
            7 => {
                metadata.restart(*input.choose(&[SchemaStage::Core, SchemaStage::System, SchemaStage::User])?);
                task.reset();
            }
            8 | 9 => metadata.load_next_stage(),
            10 => metadata.set_lagging(input.arbitrary()?),
            11 => metadata.outdated = input.ratio(1, 4u8)?,
            12 | 13 => {
                metadata.meddle(*input.choose(Meddling::VARIANTS)?, &Name::new(input.choose(&TABLES)?), task.locked());
            }
            14 if task.paused_at().is_some() => self.fail(*input.choose(&[Severity::Transient, Severity::Fatal])?),
            _ => _ = self.step(),
        }
        Ok(())
    }

    fn fail(&mut self, severity: Severity) {
        let expected = match severity {
            Severity::Transient => (self.task.state(), GcResult::Eagain),
            Severity::Fatal => (GcState::Fail, GcResult::Injected),
        };
        let ended = self.task.fail(severity);
        self.require(
            Rule::GcTransitions,
            matches!(ended, GcProgress::Ended(tick) if (tick.state, tick.result) == expected),
        );
    }

    fn step(&mut self) -> Option<GcEvent> {
        use GcState as S;
        let before = self.metadata.clone();
        let from = self.task.state();
        let (progress, event) = self.task.step(&mut self.metadata);
        let to = self.task.state();

        let is_edge =
            matches!((from, to), (S::Prepare, S::Prepare | S::GcMlog) | (S::GcMlog, S::GcMlog | S::Success | S::Fail));
        self.require(Rule::GcTransitions, is_edge || to == S::Prepare && from != S::GcMlog);
        // Only an injected error may fail a round.
        self.require(Rule::GcLockConflict, to != S::Fail);
        if let GcProgress::Ended(tick) = progress {
            self.require(Rule::GcBatches, tick.held <= self.task.batch_size);
        }
        if (from, to) == (S::Prepare, S::GcMlog) {
            self.require(Rule::GcVersionGate, !before.outdated);
            self.unexamined = before.rows.keys().copied().collect();
        }

        let mut rows = before.rows;
        match event {
            Some(GcEvent::Collected(log)) => {
                self.require(Rule::GcWaitsForSchema, before.stage == SchemaStage::User);
                self.require(Rule::GcLockConflict, !before.locked.contains(&log));
                self.collected += 1;
                rows.remove(&log);
            }
            Some(GcEvent::Newer(log) | GcEvent::Live(log) | GcEvent::Locked(log)) => _ = self.unexamined.remove(&log),
            _ => {}
        }
        self.require(Rule::GcDropAtomic, self.metadata.rows == rows);
        self.require(Rule::GcBatches, to != S::Success || !self.unexamined.iter().any(|log| rows.contains_key(log)));
        event
    }

    fn check_rows(&mut self) {
        let Metadata { rows, jobs, live, .. } = &self.metadata;
        let spares_live = live.iter().all(|log| rows.contains_key(log) && jobs.contains(log));
        let is_atomic = jobs.iter().all(|log| rows.contains_key(log));
        self.require(Rule::GcSparesLive, spares_live);
        self.require(Rule::GcDropAtomic, is_atomic);
    }

    /// Runs GC for the rest of the current round, and two whole ones.
    fn quiesce(&mut self) {
        self.metadata.calm();
        let mut rounds = 0;
        // A round takes a few steps for each row. The limit is for a task that never finishes one.
        for _ in 0..100 * (self.metadata.rows.len() + 1) {
            rounds += u8::from(matches!(self.step(), Some(GcEvent::CleanedUp { .. })));
            if rounds == 3 {
                break;
            }
        }
        self.check_rows();
        self.require(Rule::GcKeepsRunning, rounds == 3);
        let orphans = self.metadata.orphans().count();
        self.require(Rule::GcCollects, orphans == 0);
    }
}
