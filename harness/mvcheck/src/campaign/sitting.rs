//! One process's part of a campaign: what its workers share, and the thread that shows and saves it.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use mvcheck_reports::{Finding, Run, Shard, Timing};
use mvcheck_sql::Profile;

use super::progress::Progress;
use super::seeds::Seeds;
use super::state::{Checkpoint, Saved, State, StateError};
use super::triage::{Triage, outline_of};
use super::{Campaign, Ending};
use crate::interrupt;
use crate::ledger::Ledger;

const TICK: Duration = Duration::from_millis(100);
/// Between these limits, a kill costs a hundredth of the time spent so far.
const CHECKPOINT_GAP_MIN: Duration = Duration::from_secs(1);
const CHECKPOINT_GAP_MAX: Duration = Duration::from_secs(10);

pub(super) struct Sitting<'a> {
    pub campaign: &'a Campaign,
    pub profile: Profile,
    state: Option<&'a State>,
    /// After a write has failed, no checkpoint may count what it was to hold.
    write_error: OnceLock<StateError>,
    standing: Mutex<Standing>,
}

/// How far the campaign has come. A worker holds the lock for microseconds, and never while it writes.
pub(super) struct Standing {
    pub seeds: Seeds,
    pub ledger: Ledger,
    /// What this sitting's report shows and no checkpoint has, since the next sitting does it again.
    pub cut_short: Ledger,
    pub has_lost_engine: bool,
    pub triage: Triage,
    pub search_time: Duration,
    pub shrink_time: Duration,
    pub engine_time: Duration,
}

#[derive(Clone, Copy)]
pub(super) enum Phase {
    Search,
    Shrinking,
}

impl Standing {
    fn time_of(&mut self, phase: Phase) -> &mut Duration {
        match phase {
            Phase::Search => &mut self.search_time,
            Phase::Shrinking => &mut self.shrink_time,
        }
    }

    fn wall_time(&self) -> Duration {
        self.search_time + self.shrink_time
    }
}

impl<'a> Sitting<'a> {
    pub fn new(campaign: &'a Campaign, profile: Profile, state: Option<&'a State>, saved: Option<Saved>) -> Self {
        let (checkpoint, triage) = saved.map(|it| (it.checkpoint, it.triage)).unwrap_or_default();
        let Checkpoint { next_seed, unfinished_seeds, search_milliseconds, shrink_milliseconds, mut report, .. } =
            checkpoint;
        let mut earlier = report.runs.pop().unwrap_or_default();
        let (index, count) = (campaign.shard.index, campaign.shard.count);
        earlier.shards = Vec::from_iter(campaign.options.clone().map(|campaign| Shard {
            campaign,
            index,
            count,
            stopped_early: false,
        }));
        let mut standing = Standing {
            seeds: Seeds::new(
                campaign.shard,
                next_seed.max(campaign.seeds.start)..campaign.seeds.end,
                unfinished_seeds,
            ),
            engine_time: earlier.timing.engine,
            ledger: Ledger::continuing(earlier),
            cut_short: Ledger::default(),
            has_lost_engine: false,
            triage,
            search_time: Duration::from_millis(search_milliseconds),
            shrink_time: Duration::from_millis(shrink_milliseconds),
        };
        standing.ledger.has_simulated = true;
        let sitting = Self { campaign, profile, state, write_error: OnceLock::new(), standing: Mutex::new(standing) };
        sitting.save();
        sitting
    }

    /// A worker that panics ends the run, so a poisoned lock has nothing to protect.
    pub fn standing(&self) -> MutexGuard<'_, Standing> {
        self.standing.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Does the work, while another thread keeps the time, shows the progress and writes checkpoints.
    pub fn watch(&self, phase: Phase, work: impl FnOnce()) {
        let (start, time_before) = (Instant::now(), *self.standing().time_of(phase));
        let progress = Progress::start(self.campaign, phase, &self.standing());
        let (working, ending) = mpsc::channel::<()>();
        let watch = move || {
            let (mut progress, mut saved_at) = (progress, start);
            while ending.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                let mut standing = self.standing();
                *standing.time_of(phase) = time_before + start.elapsed();
                let gap = (standing.wall_time() / 100).clamp(CHECKPOINT_GAP_MIN, CHECKPOINT_GAP_MAX);
                let glance = progress.glance(&standing);
                drop(standing);
                progress.show(glance);
                if saved_at.elapsed() >= gap {
                    self.save();
                    saved_at = Instant::now();
                }
            }
        };
        std::thread::scope(|scope| {
            scope.spawn(watch);
            // Moved in here, so that a panic drops it too.
            let _working = working;
            work();
        });
        *self.standing().time_of(phase) = time_before + start.elapsed();
        self.save();
    }

    fn save(&self) {
        self.write(|state| state.save(self.checkpoint()));
    }

    /// Returns whether it was written. A full disk is no reason to stop: the campaign goes on in memory.
    fn write(&self, write: impl FnOnce(&State) -> Result<(), StateError>) -> bool {
        let Some(state) = self.state.filter(|_| self.write_error.get().is_none()) else { return false };
        write(state).map_err(|error| self.write_error.get_or_init(|| error)).is_ok()
    }

    fn checkpoint(&self) -> Checkpoint {
        let standing = self.standing();
        let (mut ledger, timing) = (
            standing.ledger.clone(),
            Timing { wall: standing.wall_time(), engine: standing.engine_time, shrink: standing.shrink_time },
        );
        ledger.findings = standing.triage.shrunk_lines().to_vec();
        let checkpoint = Checkpoint {
            next_seed: standing.seeds.next(),
            unfinished_seeds: standing.seeds.unfinished(),
            search_milliseconds: standing.search_time.as_millis() as u64,
            shrink_milliseconds: standing.shrink_time.as_millis() as u64,
            waiting: standing.triage.unshrunk_counts(),
            shrunk: standing.triage.shrunk_names(),
            report: Default::default(),
        };
        drop(standing);
        Checkpoint { report: Run { timing, ..ledger.into_run(&self.profile) }.into(), ..checkpoint }
    }

    /// Writes a failure out, and returns as much of it as must stay in memory.
    pub fn store(&self, name: &str, finding: Finding) -> Finding {
        if self.write(|state| state.save_failure(name, &finding)) { outline_of(finding) } else { finding }
    }

    pub fn stored(&self, name: &str) -> Option<Finding> {
        self.state?.failure(name)
    }

    pub fn end(self) -> Ending {
        let lines = self.standing().triage.lines(|name| self.stored(name));
        let Standing { mut ledger, cut_short, has_lost_engine, seeds, shrink_time, .. } =
            self.standing.into_inner().unwrap_or_else(PoisonError::into_inner);
        let is_failing = self.campaign.fail_fast.as_ref().is_some_and(|it| lines.iter().any(|line| it.stops_at(line)));
        for shard in &mut ledger.earlier.shards {
            shard.stopped_early = is_failing && seeds.has_more();
        }
        ledger.earlier.timing.shrink = shrink_time;
        ledger.findings = lines;
        ledger.add(cut_short);
        let missing = self.campaign.views.missing_from(&ledger.earlier.views);
        ledger.earlier.views.extend(missing);
        ledger
            .notes
            .extend(self.write_error.get().map(|error| format!("the state could not be kept up to date: {error}")));
        Ending { ledger, is_finished: !has_lost_engine && !interrupt::requested() }
    }
}
