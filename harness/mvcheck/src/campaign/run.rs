//! One process's part of a campaign: what its workers share, and the thread that shows and saves it.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use mvcheck_reports::{Finding, Run, ShardRecord, Timing};
use mvcheck_sim::offered_by;
use mvcheck_sql::{Capability, FullProfile};

use super::folder::{Checkpoint, Folder, FolderError, Saved};
use super::progress::Progress;
use super::queue::outline_of;
use super::seeds::Seeds;
use super::state::{CampaignPhase, CampaignState};
use super::{Campaign, CampaignEnd};
use crate::interrupt;
use crate::report::Statistics;

const TICK: Duration = Duration::from_millis(100);
/// Between these limits, a kill costs a hundredth of the time spent so far.
const CHECKPOINT_GAP_MIN: Duration = Duration::from_secs(1);
const CHECKPOINT_GAP_MAX: Duration = Duration::from_secs(10);

pub(super) struct CampaignRun<'a> {
    pub campaign: &'a Campaign,
    pub profile: FullProfile,
    folder: Option<&'a Folder>,
    /// After a write has failed, no checkpoint may count what it was to hold.
    write_error: OnceLock<FolderError>,
    state: Mutex<CampaignState>,
}

impl<'a> CampaignRun<'a> {
    pub fn new(campaign: &'a Campaign, profile: FullProfile, folder: Option<&'a Folder>, saved: Option<Saved>) -> Self {
        let (checkpoint, queue) = saved.map(|it| (it.checkpoint, it.queue)).unwrap_or_default();
        let Checkpoint { next_seed, unfinished_seeds, search_milliseconds, shrink_milliseconds, mut report, .. } =
            checkpoint;
        let mut earlier = report.runs.pop().unwrap_or_default();
        earlier.shards = Vec::from_iter(campaign.options.clone().map(|options| ShardRecord {
            campaign: options,
            index: campaign.shard.index,
            count: campaign.shard.count,
            first_seed: campaign.seeds.start,
            ..ShardRecord::default()
        }));
        let shrink_time = Duration::from_millis(shrink_milliseconds);
        let mut state = CampaignState {
            seeds: Seeds::new(
                campaign.shard,
                next_seed.max(campaign.seeds.start)..campaign.seeds.end,
                unfinished_seeds,
            ),
            engine_time: earlier.timing.engine,
            shrink_share: earlier.timing.shrink.saturating_sub(shrink_time),
            statistics: Statistics::continuing(earlier),
            cut_short: Statistics::default(),
            has_lost_engine: false,
            queue,
            experience: (campaign.is_open_ended() && !profile.summary().has(Capability::Simulated))
                .then(Default::default),
            search_time: Duration::from_millis(search_milliseconds),
            shrink_time,
        };
        state.statistics.has_simulated = true;
        // A user's schema decides most of what is tested.
        if campaign.generator.schema.is_none() {
            state.statistics.offer(offered_by(&campaign.generator.profile.in_dialect(campaign.generator.dialect)));
        }
        let run = Self { campaign, profile, folder, write_error: OnceLock::new(), state: Mutex::new(state) };
        run.save();
        run
    }

    /// A worker that panics ends the run, so a poisoned lock has nothing to protect.
    pub fn state(&self) -> MutexGuard<'_, CampaignState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Does the work, while another thread keeps the time, shows the progress and writes checkpoints.
    pub fn watch(&self, phase: CampaignPhase, work: impl FnOnce()) {
        let start = Instant::now();
        let time_before = *self.state().time_of(phase);
        let progress = Progress::start(self.campaign, phase, &self.state());
        let (working, ending) = mpsc::channel::<()>();
        let watch = move || {
            let mut progress = progress;
            let mut saved_at = start;
            while ending.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                let mut state = self.state();
                *state.time_of(phase) = time_before + start.elapsed();
                let gap = (state.wall_time() / 100).clamp(CHECKPOINT_GAP_MIN, CHECKPOINT_GAP_MAX);
                let snapshot = progress.snapshot(&state);
                drop(state);
                progress.show(snapshot);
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
        *self.state().time_of(phase) = time_before + start.elapsed();
        self.save();
    }

    fn save(&self) {
        let checkpoint = self.checkpoint();
        let shrunk = checkpoint.shrunk.clone();
        let unfinished = checkpoint.unfinished_seeds.clone();
        let is_saved = self.write(|folder| folder.save(checkpoint));
        // Where failures are shrunk as they come, no limit on those that wait would bound the memory or the disk.
        if !self.campaign.is_repeatable() && (is_saved || self.folder.is_none()) {
            let is_done_with = |seed: Option<u64>, is_cleared: bool| {
                seed.is_none_or(|seed| !unfinished.contains(&seed)) && (is_cleared || self.campaign.fail_fast.is_none())
            };
            let forgotten = self.state().queue.forget(&shrunk, is_done_with);
            self.write(|folder| forgotten.iter().try_for_each(|name| folder.remove_failure(name)));
        }
    }

    /// Returns whether it was written. A full disk is no reason to stop: the campaign goes on in memory.
    fn write(&self, write: impl FnOnce(&Folder) -> Result<(), FolderError>) -> bool {
        let Some(folder) = self.folder.filter(|_| self.write_error.get().is_none()) else { return false };
        write(folder).map_err(|error| self.write_error.get_or_init(|| error)).is_ok()
    }

    fn checkpoint(&self) -> Checkpoint {
        let mut state = self.state();
        state.note_progress();
        let mut statistics = state.statistics.clone();
        let shrink = state.shrink_time + state.shrink_share;
        let timing = Timing { wall: state.wall_time(), engine: state.engine_time, shrink };
        statistics.findings = state.queue.shrunk_findings().to_vec();
        let checkpoint = Checkpoint {
            next_seed: state.seeds.next(),
            unfinished_seeds: state.seeds.unfinished(),
            search_milliseconds: state.search_time.as_millis() as u64,
            shrink_milliseconds: state.shrink_time.as_millis() as u64,
            waiting: state.queue.unshrunk_counts(),
            shrunk: state.queue.shrunk_names(),
            report: Default::default(),
        };
        drop(state);
        Checkpoint { report: Run { timing, ..statistics.into_run(self.profile.summary()) }.into(), ..checkpoint }
    }

    /// Writes a failure out, and returns as much of it as must stay in memory.
    pub fn store(&self, name: &str, finding: Finding) -> Finding {
        if self.write(|folder| folder.save_failure(name, &finding)) { outline_of(finding) } else { finding }
    }

    pub fn stored(&self, name: &str) -> Option<Finding> {
        self.folder?.failure(name)
    }

    pub fn end(self) -> CampaignEnd {
        let findings = self.state().queue.findings(|name| self.stored(name));
        let CampaignState {
            mut statistics, cut_short, has_lost_engine, seeds, shrink_time, shrink_share, queue, ..
        } = self.state.into_inner().unwrap_or_else(PoisonError::into_inner);
        let is_failing =
            self.campaign.fail_fast.as_ref().is_some_and(|it| findings.iter().any(|finding| it.stops_at(finding)));
        for shard in &mut statistics.earlier.shards {
            shard.stopped_early = is_failing && seeds.has_more();
        }
        statistics.earlier.timing.shrink = shrink_time + shrink_share;
        statistics.earlier.totals.unexamined += queue.unexamined();
        statistics.findings = findings;
        statistics.add(cut_short);
        let missing = self.campaign.views.missing_from(&statistics.earlier.views);
        statistics.earlier.views.extend(missing);
        if let Some(error) = self.write_error.get() {
            statistics.notes.insert(format!("the state could not be kept up to date: {error}"));
        }
        CampaignEnd { statistics, is_finished: !has_lost_engine && !interrupt::requested() }
    }
}
