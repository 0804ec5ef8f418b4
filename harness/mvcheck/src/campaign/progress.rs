//! A progress bar on a terminal, and an occasional plain line anywhere else. Neither has colour.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::Campaign;
use super::sitting::{Phase, Standing};

const PLAIN_LINE_EVERY: Duration = Duration::from_secs(15);
const BAR_STEPS: u64 = 1000;
const RULES_NAMED_MAX: usize = 2;

pub(super) struct Progress<'a> {
    campaign: &'a Campaign,
    phase: Phase,
    bar: ProgressBar,
    started: Instant,
    /// Those of earlier sittings, which the rate leaves out.
    scenarios_before: u64,
    plain_line_at: Instant,
}

/// All that is shown, taken at once so that a slow terminal holds up no worker.
pub(super) struct Glance {
    spent: Duration,
    fraction_done: f64,
    message: String,
}

impl<'a> Progress<'a> {
    pub fn start(campaign: &'a Campaign, phase: Phase, standing: &Standing) -> Self {
        let style =
            ProgressStyle::with_template("{bar:12} {wide_msg}").unwrap_or_else(|_| ProgressStyle::default_bar());
        let (bar, started) = (ProgressBar::new(BAR_STEPS).with_style(style), Instant::now());
        Self { campaign, phase, bar, started, scenarios_before: standing.ledger.scenarios(), plain_line_at: started }
    }

    pub fn glance(&self, standing: &Standing) -> Glance {
        let Campaign { shard, seeds, duration, shrink_time, .. } = self.campaign;
        let (spent, time, (done, total), message) = match self.phase {
            Phase::Search => {
                let (scenarios, checks) = (standing.ledger.scenarios(), standing.ledger.checks());
                let rate = (scenarios - self.scenarios_before) as f64 / self.started.elapsed().as_secs_f64();
                let decimals = if rate < 10.0 { 2 } else { 0 };
                let failures = failures_so_far(standing);
                let message = format!("{scenarios} scenarios ({rate:.decimals$}/s), {checks} checks, {failures}");
                (standing.search_time, *duration, (scenarios, shard.share_of(seeds)), message)
            }
            Phase::Shrinking => {
                let ((shrunk, kept), lines) = (standing.triage.shrunk_of_kept(), standing.triage.shrunk_lines().len());
                let message = format!("{shrunk} of {kept} failures shrunk, to {}", counted(lines as u64, "finding"));
                (standing.shrink_time, Some(*shrink_time), (shrunk as u64, kept as u64), message)
            }
        };
        let by_time = time.map_or(0.0, |time| spent.div_duration_f64(time));
        Glance { spent, fraction_done: by_time.max(done as f64 / total as f64), message }
    }

    pub fn show(&mut self, Glance { spent, fraction_done, message }: Glance) {
        let line = format!("{:>4} s  {message}", spent.as_secs());
        if !self.bar.is_hidden() {
            self.bar.set_position((fraction_done * BAR_STEPS as f64) as u64);
            self.bar.set_message(line);
        } else if self.plain_line_at.elapsed() >= PLAIN_LINE_EVERY {
            self.plain_line_at += PLAIN_LINE_EVERY;
            // A reader that has gone must not end the thread that writes checkpoints.
            let _ = writeln!(io::stderr(), "{line}");
        }
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

fn failures_so_far(standing: &Standing) -> String {
    let (failures, rules) = (counted(standing.triage.failures(), "failure"), standing.triage.broken_rules());
    match rules.len() {
        0 => "no failures".into(),
        1..=RULES_NAMED_MAX => format!("{failures} of {}", Vec::from_iter(rules).join(" and ")),
        rules => format!("{failures} of {rules} rules"),
    }
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
