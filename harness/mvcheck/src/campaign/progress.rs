//! A progress bar on a terminal, and an occasional plain line anywhere else.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use mvcheck_sim::Trial;

use super::locked;

const PLAIN_LINE_EVERY: Duration = Duration::from_secs(15);
const BAR_STEPS: u64 = 1000;

pub(super) struct Progress {
    bar: ProgressBar,
    started: Instant,
    total: u64,
    duration: Option<Duration>,
    counts: Mutex<Counts>,
}

#[derive(Default)]
struct Counts {
    done: u64,
    checks: u64,
    failures: u64,
    plain_lines: u32,
}

impl Progress {
    /// The work ends after `total` items or `duration`, whichever comes first.
    pub fn start(total: u64, duration: Option<Duration>) -> Self {
        let style = ProgressStyle::with_template("{bar:30} {elapsed:>4} {msg}")
            .unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::new(BAR_STEPS).with_style(style);
        Self { bar, started: Instant::now(), total, duration, counts: Mutex::default() }
    }

    pub fn count(&self, trial: &Trial) {
        self.advance(|counts, seconds| {
            counts.checks += trial.tally.checks;
            counts.failures += trial.failures.len() as u64;
            let Counts { done, checks, failures, .. } = *counts;
            format!("{done} scenarios, {checks} checks ({:.0} a second), {failures} failures", checks as f64 / seconds)
        });
    }

    pub fn count_shrunk(&self, findings: usize) {
        self.advance(|counts, _| format!("{} of {} failures shrunk, to {findings} findings", counts.done, self.total));
    }

    fn advance(&self, describe: impl FnOnce(&mut Counts, f64) -> String) {
        let (mut counts, elapsed) = (locked(&self.counts), self.started.elapsed());
        counts.done += 1;
        let message = describe(&mut counts, elapsed.as_secs_f64());
        if !self.bar.is_hidden() {
            let by_time = self.duration.map_or(0.0, |duration| elapsed.div_duration_f64(duration));
            self.bar.set_position((by_time.max(counts.done as f64 / self.total as f64) * BAR_STEPS as f64) as u64);
            self.bar.set_message(message);
        } else if elapsed > PLAIN_LINE_EVERY * (counts.plain_lines + 1) {
            counts.plain_lines = elapsed.div_duration_f64(PLAIN_LINE_EVERY) as u32;
            eprintln!("{:>5} s  {message}", elapsed.as_secs());
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
