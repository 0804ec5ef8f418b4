//! A progress bar on a terminal, and an occasional plain line anywhere else. Neither has colour.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use mvcheck_reports::counted;

use super::Campaign;
use super::bar::Bar;
use super::state::{CampaignPhase, CampaignState};

const PLAIN_LINE_EVERY: Duration = Duration::from_secs(15);
const RULES_NAMED_MAX: usize = 2;

pub(super) struct Progress<'a> {
    campaign: &'a Campaign,
    phase: CampaignPhase,
    bar: Option<Bar>,
    started: Instant,
    /// Those of earlier runs, which the rate leaves out.
    scenarios_before: u64,
    plain_line_at: Instant,
}

/// All that is shown, taken at once so that a slow terminal holds up no worker.
pub(super) struct Snapshot {
    spent: Duration,
    fraction_done: f64,
    message: String,
}

impl<'a> Progress<'a> {
    pub fn start(campaign: &'a Campaign, phase: CampaignPhase, state: &CampaignState) -> Self {
        let bar = Bar::on_terminal();
        let started = Instant::now();
        Self { campaign, phase, bar, started, scenarios_before: state.statistics.scenarios(), plain_line_at: started }
    }

    pub fn snapshot(&self, state: &CampaignState) -> Snapshot {
        let Campaign { shard, seeds, duration, shrink_time, .. } = self.campaign;
        let (spent, time, (done, total), message) = match self.phase {
            CampaignPhase::Search => {
                let scenarios = state.statistics.scenarios();
                let checks = state.statistics.checks();
                let rate = (scenarios - self.scenarios_before) as f64 / self.started.elapsed().as_secs_f64();
                let decimals = if rate < 10.0 { 2 } else { 0 };
                let failures = failures_so_far(state);
                let message =
                    format!("{} ({rate:.decimals$}/s), {checks} checks, {failures}", counted(scenarios, "scenario"));
                (state.search_time, *duration, (scenarios, shard.share_of(seeds)), message)
            }
            CampaignPhase::Shrinking => {
                let (shrunk, kept) = state.queue.shrunk_of_kept();
                let findings = state.queue.shrunk_findings().len();
                let message = format!(
                    "shrinking: {shrunk} of {kept} failures done, {} so far",
                    counted(findings as u64, "finding")
                );
                (state.shrink_time, Some(*shrink_time), (shrunk as u64, kept as u64), message)
            }
        };
        let by_time = time.map_or(0.0, |time| spent.div_duration_f64(time));
        Snapshot { spent, fraction_done: by_time.max(done as f64 / total as f64), message }
    }

    pub fn show(&mut self, Snapshot { spent, fraction_done, message }: Snapshot) {
        let line = format!("{:>4} s  {message}", spent.as_secs());
        if let Some(bar) = &self.bar {
            bar.show(fraction_done, line);
        } else if self.plain_line_at.elapsed() >= PLAIN_LINE_EVERY {
            self.plain_line_at += PLAIN_LINE_EVERY;
            // A reader that has gone must not end the thread that writes checkpoints.
            let _ = writeln!(io::stderr(), "{line}");
        }
    }
}

fn failures_so_far(state: &CampaignState) -> String {
    let findings = state.queue.shrunk_findings().len();
    if findings > 0 {
        return format!("{} from {}", counted(findings, "finding"), counted(state.queue.failures(), "failure"));
    }
    let failures = counted(state.queue.failures(), "failure");
    let rules = state.queue.broken_rules();
    match rules.len() {
        0 => "no failures".into(),
        1..=RULES_NAMED_MAX => format!("{failures} of {}", Vec::from_iter(rules).join(" and ")),
        rules => format!("{failures} of {rules} rules"),
    }
}
