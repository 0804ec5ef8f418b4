//! Log size and view lag through one scenario.
//!
//! Steps are spaced evenly and labelled with the clock. A scenario takes dozens of steps in one simulated second and
//! then sleeps for days, so on a true time axis everything would happen at a few points.

use maud::{Markup, html};

use crate::report::Report;
use crate::results::run::BacklogSample;
use crate::text::{clock, counted, grouped};

const TICKS_ACROSS_MAX: u64 = 4;
const TICKS_UP_MAX: u64 = 4;

/// A run in which no log grew and no view lagged has none.
pub(super) fn charts(report: &Report) -> Option<Markup> {
    let moves = |sample: &BacklogSample| sample.log_records > 0 || sample.view_lag > 0;
    let all = report.runs.iter().filter_map(|run| Some((run, run.series.as_ref()?)));
    let all: Vec<_> = all.filter(|(_, series)| series.samples.iter().any(moves)).collect();
    (!all.is_empty()).then(|| html! {
        @for (run, series) in all {
            p.hint {
                "One scenario on " (run.engine) " as the model followed it: seed " (series.seed) ", "
                (counted(series.samples.len(), "step")) "."
            }
            div.charts {
                (chart("Log size", "changes not yet purged", &series.samples, |sample| sample.log_records))
                (chart("View lag", "commits that the stalest view is behind", &series.samples, |sample| sample.view_lag))
            }
        }
    })
}

/// Only the line is SVG, stretched to fit. The labels are HTML, and keep their size at any width.
fn chart(title: &str, unit: &str, samples: &[BacklogSample], measure: fn(&BacklogSample) -> u64) -> Markup {
    let peak = samples.iter().map(measure).max().unwrap_or(0);
    let length = samples.len() as u64;
    let rise = round_interval(peak, TICKS_UP_MAX);
    let stride = round_interval(length, TICKS_ACROSS_MAX + 1);
    let top = peak.max(1).div_ceil(rise).saturating_mul(rise);
    let percent = |part: u64, whole: u64| format!("{:.2}", 100.0 * part as f64 / whole as f64);

    let heights: Vec<u64> = samples.iter().map(|sample| top - measure(sample)).collect();
    let treads = heights.chunk_by(|a, b| a == b).map(|level| format!("V{}h{}", percent(level[0], top), level.len()));
    let line = format!("M0 100{}", treads.collect::<String>());
    html! {
        figure.card {
            figcaption { b { (title) } " " small { (unit) } }
            div.plot {
                @for level in (0..=top / rise).map(|tick| tick * rise) {
                    div.level style={ "bottom:" (percent(level, top)) "%" } { span { (grouped(level)) } }
                }
                svg viewBox={ "0 0 " (length) " 100" } preserveAspectRatio="none" role="img"
                    aria-label={ (title) ", at most " (grouped(peak)) } {
                    path.area d={ (line) "V100Z" } {}
                    path.line d=(line) {}
                }
                @for (step, sample) in (0..).zip(samples).step_by(stride as usize) {
                    div.tick style={ "left:" (percent(step, length)) "%" } { span { (step) small { (clock(sample.second)) } } }
                }
            }
            p.hint.axis { "step, and the simulated clock at it" }
        }
    }
}

/// The least of 1, 2, 5, 10, 20, 50, … that covers the extent in so many intervals.
fn round_interval(extent: u64, intervals_max: u64) -> u64 {
    let mut candidates = (0..19).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_u64.pow(power)));
    candidates.find(|interval| extent.div_ceil(*interval) <= intervals_max).unwrap_or(extent)
}
