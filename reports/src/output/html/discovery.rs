//! Findings over the course of each campaign. A curve that still rises at its end says that a longer one would pay.

use maud::{Markup, html};

use super::chart::StepChart;
use crate::report::Report;
use crate::results::run::Run;
use crate::results::shard::ShardRecord;
use crate::text::{clock, counted};

pub(super) fn discovery(report: &Report) -> Option<Markup> {
    let campaigns = report.runs.iter().flat_map(|run| {
        run.shards.chunk_by(|a, b| a.campaign == b.campaign).filter_map(move |shards| curve(report, run, shards))
    });
    let curves: Vec<Markup> = campaigns.collect();
    (!curves.is_empty()).then(|| {
        html! {
            p.hint { "Each finding counts from the first scenario that showed it. While the curve still rises, a longer run will find more." }
            div.charts { @for curve in curves { (curve) } }
        }
    })
}

/// Shards run side by side, and take their seeds in order. So the furthest stands for all, and a seed tells the time.
fn curve(report: &Report, run: &Run, shards: &[ShardRecord]) -> Option<Markup> {
    let furthest = shards.iter().max_by_key(|shard| shard.next_seed).filter(|it| !it.stopped_early)?;
    let length = furthest.next_seed.saturating_sub(furthest.first_seed);
    let places = run.findings.iter().filter_map(|finding| finding.discovered_at()?.checked_sub(furthest.first_seed));
    let mut places: Vec<u64> = places.filter(|place| *place < length).collect();
    places.sort_unstable();
    let late = places.iter().filter(|place| **place >= length.div_ceil(2)).count();
    let chart = StepChart {
        title: &report.label(run),
        unit: &format!("{}, of which {late} first showed in the second half", counted(places.len(), "finding")),
        axis: "scenarios, and roughly the time that they took",
        length,
        values: places.iter().copied().zip(1..).collect(),
        time_at: &|place| clock((furthest.search_time.as_secs_f64() * place as f64 / length as f64) as i64),
    };
    (!places.is_empty()).then(|| chart.draw())
}
