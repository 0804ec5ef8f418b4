//! Log size and view lag through one scenario.
//!
//! Steps are spaced evenly and labelled with the clock. A scenario takes dozens of steps in one simulated second and
//! then sleeps for days, so on a true time axis everything would happen at a few points.

use maud::{Markup, html};

use super::chart::StepChart;
use crate::report::Report;
use crate::results::run::BacklogSample;
use crate::text::{clock, counted};

/// A run in which no log grew and no view lagged has none.
pub(super) fn backlog(report: &Report) -> Option<Markup> {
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

fn chart(title: &str, unit: &str, samples: &[BacklogSample], measure: fn(&BacklogSample) -> u64) -> Markup {
    StepChart {
        title,
        unit,
        axis: "step, and the simulated clock at it",
        length: samples.len() as u64,
        values: (0..).zip(samples.iter().map(measure)).collect(),
        time_at: &|step| clock(samples[step as usize].second),
    }
    .draw()
}
