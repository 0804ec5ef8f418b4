//! What was tested and what was not: a square for each construct and each rare state, darker the more often it came up.

use std::collections::BTreeMap;

use maud::{Markup, html};

use crate::report::Report;
use crate::results::run::Run;
use crate::text::grouped;

/// The least count of each shade, and its words.
const SHADES: [(u64, &str); 4] = [(0, "never"), (1, "1 to 9 times"), (10, "10 to 99"), (100, "100 or more")];
const RARE_STATES: &str = "rare states";

type Counts<'a> = Vec<(&'a str, u64)>;

pub(super) fn tested(report: &Report) -> Option<Markup> {
    let has_counts = |run: &&Run| !(run.has_only_mutants() || run.constructs.is_empty() && run.coverage.is_empty());
    let runs: Vec<&Run> = report.runs.iter().filter(has_counts).collect();
    (!runs.is_empty()).then(|| html! {
        p.hint { "A square for each construct that the profile offers, by where it stands, and for each state that takes luck to reach." }
        ul.legend { @for (shade, (_, words)) in SHADES.iter().enumerate() { li { i.square.{ "shade-" (shade) } {} (words) } } }
        @for run in runs {
            div.card.matrix {
                div.row.head { span.what { (report.label(run)) } }
                @for (place, counts) in by_place(run) { (row(place, &counts)) }
            }
        }
    })
}

/// A construct is named with its place, as in `view:outer-join`.
fn by_place(run: &Run) -> Vec<(&str, Counts<'_>)> {
    let mut places = BTreeMap::<&str, Counts>::new();
    for (name, count) in &run.constructs {
        let (place, construct) = name.split_once(':').unwrap_or(("scenario", name));
        places.entry(place).or_default().push((construct, *count));
    }
    let states: Counts = run.coverage.iter().map(|(name, count)| (&**name, *count)).collect();
    places.into_iter().chain((!states.is_empty()).then_some((RARE_STATES, states))).collect()
}

fn row(place: &str, counts: &Counts) -> Markup {
    let shade = |count: u64| SHADES.iter().rposition(|(least, _)| count >= *least).unwrap_or(0);
    let never: Vec<&str> = counts.iter().filter(|(_, count)| *count == 0).map(|(name, _)| *name).collect();
    html! {
        details {
            summary.row.place {
                span { b { (place) } " " small { (counts.len() - never.len()) " of " (counts.len()) } }
                span {
                    span.squares {
                        @for (name, count) in counts { i.square.{ "shade-" (shade(*count)) } title={ (name) ": " (grouped(*count)) } {} }
                    }
                    @if !never.is_empty() { span.never { "Never: " (never.join(", ")) } }
                }
            }
            ul.coverage {
                @for (name, count) in counts {
                    li { span { (name) } @if *count == 0 { span.badge.deviates { "never" } } @else { b { (grouped(*count)) } } }
                }
            }
        }
    }
}
