//! Who did what, and when: a lane for each connection and job, with simulated time running down.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::sql;
use crate::results::finding::Finding;
use crate::results::step::TimelineEvent;
use crate::text::{clock, counted};

/// There is none for a single lane, which would only repeat the script.
pub(super) fn timeline(finding: &Finding) -> Option<Markup> {
    let events = &finding.timeline;
    let lanes: BTreeSet<_> = events.iter().map(|event| (event.actor, &event.lane)).collect();
    if lanes.len() < 2 {
        return None;
    }
    let earlier = finding.statements.saturating_sub(events.len());
    Some(html! {
        div.scroll { table.timeline {
            tr { th.time { "time" } @for (actor, lane) in &lanes { th.lane.(actor) { span { (lane) } } } th {} }
            @for (index, event) in events.iter().enumerate() {
                @let previous = events[..index].last();
                tr {
                    td.time { @if previous.is_none_or(|it| it.second != event.second) { (clock(event.second)) } }
                    @for (actor, lane) in &lanes {
                        @let was_busy = previous.is_some_and(|it| it.busy.contains(lane));
                        td.lane.(actor).busy-before[was_busy].busy-after[event.busy.contains(lane)] {
                            @if event.lane == **lane { i.dot role="img" aria-label=(lane) {} }
                        }
                    }
                    (step(event))
                }
            }
        } }
        p.hint {
            "Time is simulated. A lane is thick from BEGIN to COMMIT or ROLLBACK, and while its step is under way."
            @if earlier > 0 { " The script has " (counted(earlier, "earlier step")) "." }
        }
    })
}

fn step(TimelineEvent { step, ending, .. }: &TimelineEvent) -> Markup {
    html! {
        td.step {
            @if !step.sql.is_empty() { code { (sql::highlighted(&step.sql)) } " " }
            (step.remark)
            @if let Some(ending) = ending { " " span.badge.deviates { (ending) } }
        }
    }
}
