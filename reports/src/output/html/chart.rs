//! A step chart. Only its line is SVG, stretched to fit. The labels are HTML, and keep their size at any width.

use maud::{Markup, html};

use crate::text::grouped;

const TICKS_ACROSS_MAX: u64 = 5;
const TICKS_UP_MAX: u64 = 4;

pub(super) struct StepChart<'a> {
    pub title: &'a str,
    pub unit: &'a str,
    /// What runs across, and how far.
    pub axis: &'a str,
    pub length: u64,
    /// Each value with where it begins, from left to right. Before the first it is 0.
    pub values: Vec<(u64, u64)>,
    /// What stands under the number at a place across.
    pub time_at: &'a dyn Fn(u64) -> String,
}

impl StepChart<'_> {
    pub fn draw(&self) -> Markup {
        let peak = self.values.iter().map(|(_, value)| *value).max().unwrap_or(0);
        let rise = round_interval(peak, TICKS_UP_MAX);
        let top = peak.max(1).div_ceil(rise).saturating_mul(rise);
        let stride = round_interval(self.length, TICKS_ACROSS_MAX);
        let percent = |part: u64, whole: u64| format!("{:.2}", 100.0 * part as f64 / whole as f64);

        let changes = self.values.chunk_by(|a, b| a.1 == b.1).map(|level| level[0]);
        let treads = changes.map(|(at, value)| format!("H{}V{}", percent(at, self.length), percent(top - value, top)));
        let line = format!("M0 100{}H100", treads.collect::<String>());
        html! {
            figure.card {
                figcaption { b { (self.title) } " " small { (self.unit) } }
                div.plot {
                    @for level in (0..=top / rise).map(|tick| tick * rise) {
                        div.level style={ "bottom:" (percent(level, top)) "%" } { span { (grouped(level)) } }
                    }
                    svg viewBox="0 0 100 100" preserveAspectRatio="none" role="img"
                        aria-label={ (self.title) ", at most " (grouped(peak)) } {
                        path.area d={ (line) "V100Z" } {}
                        path.line d=(line) {}
                    }
                    @for at in (0..self.length).step_by(stride as usize) {
                        div.tick style={ "left:" (percent(at, self.length)) "%" } {
                            span { (grouped(at)) small { ((self.time_at)(at)) } }
                        }
                    }
                }
                p.hint.axis { (self.axis) }
            }
        }
    }
}

/// The least of 1, 2, 5, 10, 20, 50, … that covers the extent in so many intervals.
fn round_interval(extent: u64, intervals_max: u64) -> u64 {
    let mut candidates = (0..19).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_u64.pow(power)));
    candidates.find(|interval| extent.div_ceil(*interval) <= intervals_max).unwrap_or(extent)
}
