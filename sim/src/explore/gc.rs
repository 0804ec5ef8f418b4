//! The GC task against DDL, restarts, a lagging schema, another collector and errors.

use std::collections::BTreeSet;

use mvcheck_model::gc::{GcEvent, GcProgress, GcTask, LogId, Metadata, Variant};
use mvcheck_sql::oceanbase::{GcResult, GcState};
use mvcheck_sql::{Meddling, Name, Point, SchemaStage, Severity};
use stateright::{Model, Property};

use super::search::{Explorable, Exploration, search};

const SPARES_LIVE: &str = "gc.spares-live";
const DROP_ATOMIC: &str = "gc.drop-atomic";
const COLLECTS: &str = "gc.collects";
const EXAMINES_ALL: &str = "a successful round examined every row";
const TOLERATES_VANISHED: &str = "a vanished row does not fail the round";

#[derive(Clone, Copy, Debug)]
pub struct GcCase {
    pub variant: Variant,
    pub batch_size: u32,
    /// How many logs are ever created. Each may be dropped at any moment.
    pub logs_max: u32,
    /// Restarts, periods of schema lag, actions of another collector and errors, all counted together.
    pub faults_max: u8,
}

impl GcCase {
    pub fn explore(self) -> Exploration {
        search(GcSearch(self))
    }
}

/// Keeps the states and actions out of the public interface.
#[derive(Clone)]
struct GcSearch(GcCase);

#[derive(Clone, PartialEq, Hash)]
struct GcWorld {
    metadata: Metadata,
    task: GcTask,
    faults_left: u8,
    /// The rows that were there when the round left PREPARE, and that it has not looked at.
    unexamined: BTreeSet<LogId>,
    /// In the step that led here.
    has_failed_on_vanished_row: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum GcAction {
    /// The task runs to its next failpoint.
    Step,
    CreateLog,
    DropLog(LogId),
    LoadSchema,
    CatchUp,
    Unlock(LogId),
    Fault(GcFault),
}

#[derive(Clone, Copy, PartialEq)]
enum GcFault {
    Restart,
    Lag,
    Meddle(Meddling, LogId),
    Error(Severity),
}

/// Each log has a table of its own, so that another collector can act on it alone.
fn table_of(log: LogId) -> Name {
    format!("t{log}").into()
}

impl GcWorld {
    fn step(&mut self) -> (GcProgress, Option<GcEvent>) {
        let was_preparing = self.task.state() == GcState::Prepare;
        let (progress, event) = self.task.step(&mut self.metadata);
        if was_preparing && self.task.state() == GcState::GcMlog {
            self.unexamined = self.metadata.rows.keys().copied().collect();
        }
        match event {
            Some(GcEvent::Vanished(_)) => self.has_failed_on_vanished_row = self.task.state() == GcState::Fail,
            Some(GcEvent::Newer(log) | GcEvent::Live(log) | GcEvent::Locked(log)) => {
                self.unexamined.remove(&log);
            }
            _ => {}
        }
        (progress, event)
    }

    fn inject(&mut self, fault: GcFault) {
        self.faults_left -= 1;
        match fault {
            GcFault::Restart => {
                self.metadata.restart(SchemaStage::Core);
                self.task.reset();
            }
            GcFault::Lag => self.metadata.set_lagging(true),
            GcFault::Meddle(meddling, log) => self.metadata.meddle(meddling, &table_of(log), self.task.locked()),
            GcFault::Error(severity) => _ = self.task.fail(severity),
        }
    }

    /// If faults stopped here, whether the rest of this round and two full ones would leave no orphan.
    fn would_collect(&self) -> bool {
        let mut metadata = self.metadata.clone();
        let mut task = self.task.clone();
        metadata.calm();
        let mut rounds_left = if task.state() == GcState::Prepare { 2 } else { 3 };
        // A round takes a few steps for each row. The limit is for a task that never finishes one.
        for _ in 0..100 * metadata.rows.len() {
            if rounds_left == 0 || metadata.orphans().next().is_none() {
                break;
            }
            let (_, event) = task.step(&mut metadata);
            rounds_left -= u8::from(matches!(event, Some(GcEvent::CleanedUp { .. })));
        }
        metadata.orphans().next().is_none()
    }
}

impl Model for GcSearch {
    type State = GcWorld;
    type Action = GcAction;

    fn init_states(&self) -> Vec<GcWorld> {
        vec![GcWorld {
            metadata: Metadata::default(),
            task: GcTask::new(self.0.variant, self.0.batch_size),
            faults_left: self.0.faults_max,
            unexamined: BTreeSet::new(),
            has_failed_on_vanished_row: false,
        }]
    }

    fn actions(&self, GcWorld { metadata, task, faults_left, .. }: &GcWorld, all: &mut Vec<GcAction>) {
        all.push(GcAction::Step);
        if metadata.schema_version < self.0.logs_max {
            all.push(GcAction::CreateLog);
        }
        all.extend(metadata.live.iter().copied().map(GcAction::DropLog));
        if metadata.stage != SchemaStage::User {
            all.push(GcAction::LoadSchema);
        }
        if metadata.lagging.is_some() {
            all.push(GcAction::CatchUp);
        }
        all.extend(metadata.locked.iter().copied().map(GcAction::Unlock));
        if *faults_left > 0 {
            let meddlings = metadata.orphans().flat_map(|log| {
                [Meddling::Lock, Meddling::RemoveJob, Meddling::RemoveRow]
                    .map(|meddling| GcFault::Meddle(meddling, log))
            });
            let errors = [Severity::Transient, Severity::Fatal].map(GcFault::Error);
            let errors = errors.into_iter().filter(|_| task.paused_at().is_some());
            let faults = [GcFault::Restart, GcFault::Lag].into_iter().chain(meddlings).chain(errors);
            all.extend(faults.map(GcAction::Fault));
        }
    }

    fn next_state(&self, before: &GcWorld, action: GcAction) -> Option<GcWorld> {
        let mut state = GcWorld { has_failed_on_vanished_row: false, ..before.clone() };
        match action {
            GcAction::Step => _ = state.step(),
            GcAction::CreateLog => {
                let log = state.metadata.create_log(&table_of(before.metadata.schema_version + 1));
                state.metadata.add_job(log);
            }
            GcAction::DropLog(log) => state.metadata.drop_log(log),
            GcAction::LoadSchema => state.metadata.load_next_stage(),
            GcAction::CatchUp => state.metadata.set_lagging(false),
            GcAction::Unlock(log) => state.metadata.meddle(Meddling::Unlock, &table_of(log), None),
            GcAction::Fault(fault) => state.inject(fault),
        }
        let is_scanning = matches!(state.task.state(), GcState::GcMlog | GcState::Success);
        state.unexamined.retain(|log| is_scanning && state.metadata.rows.contains_key(log));
        Some(state)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![
            Property::always(SPARES_LIVE, |_, GcWorld { metadata, .. }| {
                let is_whole = |log| metadata.rows.contains_key(log) && metadata.jobs.contains(log);
                metadata.live.iter().all(is_whole)
            }),
            Property::always(DROP_ATOMIC, |_, GcWorld { metadata, .. }| {
                metadata.jobs.iter().all(|log| metadata.rows.contains_key(log))
            }),
            Property::always(COLLECTS, |_, state: &GcWorld| state.would_collect()),
            Property::always(EXAMINES_ALL, |_, state: &GcWorld| {
                state.task.state() != GcState::Success || state.unexamined.is_empty()
            }),
            Property::always(TOLERATES_VANISHED, |_, it: &GcWorld| !it.has_failed_on_vanished_row),
        ]
    }
}

impl Explorable for GcSearch {
    fn subject(&self) -> String {
        format!("GC task, {}, batches of {}", self.0.variant, self.0.batch_size)
    }

    fn bounds(&self) -> String {
        let GcCase { logs_max, faults_max, .. } = self.0;
        format!("up to {logs_max} logs and {faults_max} faults, over any number of rounds")
    }

    fn is_known_to_break(&self, property: &str) -> bool {
        match self.0.variant {
            Variant::Described => false,
            Variant::DropsBatchOnEagain => property == EXAMINES_ALL,
            Variant::FailsOnVanishedRow => property == TOLERATES_VANISHED,
            Variant::NoSchemaWait => property == SPARES_LIVE,
        }
    }

    fn describe(&self, before: &GcWorld, action: &GcAction) -> String {
        match *action {
            GcAction::Step => describe_step(before),
            GcAction::CreateLog => format!("log {} is created", before.metadata.schema_version + 1),
            GcAction::DropLog(log) => format!("log {log} is dropped"),
            GcAction::LoadSchema => "the next stage of the schema loads".into(),
            GcAction::CatchUp => "the task's copy of the schema catches up".into(),
            GcAction::Unlock(log) => describe_meddling(Meddling::Unlock, log),
            GcAction::Fault(GcFault::Meddle(meddling, log)) => describe_meddling(meddling, log),
            GcAction::Fault(GcFault::Restart) => "the server restarts, with only the core schema loaded".into(),
            GcAction::Fault(GcFault::Lag) => "the task's copy of the schema begins to lag".into(),
            GcAction::Fault(GcFault::Error(severity)) => {
                let progress = before.task.clone().fail(severity);
                format!("the task gets a {severity} error, and {}", describe_progress(progress))
            }
        }
    }
}

fn describe_meddling(meddling: Meddling, log: LogId) -> String {
    let what = match meddling {
        Meddling::Lock => "locks the row",
        Meddling::Unlock => "unlocks the row",
        Meddling::RemoveJob => "removes the purge job",
        Meddling::RemoveRow => "removes the row and the purge job",
    };
    format!("another collector {what} of log {log}")
}

fn describe_step(before: &GcWorld) -> String {
    let (progress, event) = before.clone().step();
    let Some(event) = event else { return format!("the task {}", describe_progress(progress)) };
    let outcome = match event {
        GcEvent::TenantOutdated => "finds the tenant's data version too old".into(),
        GcEvent::SchemaNotLoaded => "finds the schema not loaded".into(),
        GcEvent::Fetched { full: true } => "fetches a full batch".into(),
        GcEvent::Fetched { full: false } => "fetches its last batch".into(),
        GcEvent::Vanished(log) => format!("finds the row of log {log} gone"),
        GcEvent::Newer(log) => format!("skips log {log} as newer than its schema"),
        GcEvent::Live(log) => format!("keeps log {log}"),
        GcEvent::Locked(log) => format!("finds the row of log {log} locked"),
        GcEvent::Collected(log) if before.metadata.live.contains(&log) => {
            format!("collects log {log}, which is live")
        }
        GcEvent::Collected(log) => format!("collects log {log}"),
        GcEvent::CleanedUp { .. } => "cleans up".into(),
    };
    format!("the task {outcome}, and {}", describe_progress(progress))
}

fn describe_progress(progress: GcProgress) -> String {
    match progress {
        GcProgress::At(Point::GcPreparing) => "begins a round".into(),
        GcProgress::At(Point::GcFetching) => "moves to its next batch".into(),
        GcProgress::At(Point::GcExamining) => "moves to the next row".into(),
        GcProgress::At(Point::GcCondemned) => "decides that the row is an orphan".into(),
        GcProgress::At(Point::GcJobRemoved) => "locks the row and removes its purge job".into(),
        GcProgress::At(point) => format!("reaches {point}"),
        GcProgress::Ended(tick) if tick.result == GcResult::Eagain => {
            format!("answers EAGAIN with {} ids left in its batch", tick.held)
        }
        GcProgress::Ended(tick) => format!("ends the tick in {}", tick.state),
    }
}
