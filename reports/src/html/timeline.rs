//! Who did what, and when: a lane for each connection and job, with simulated time running down.

use maud::{Markup, html};

use super::sql;
use crate::finding::{Event, Finding};
use crate::text::{Line, clock, counted};

/// Lanes stand in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Actor {
    Client,
    Job,
    Clock,
    Faults,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Lane<'a> {
    actor: Actor,
    name: &'a str,
    is_in_transaction: bool,
    is_waiting: bool,
}

impl<'a> Lane<'a> {
    fn new(name: &'a str) -> Self {
        let actor = match name {
            "clock" => Actor::Clock,
            "faults" => Actor::Faults,
            _ if name == "gc" || name.contains(' ') => Actor::Job,
            _ => Actor::Client,
        };
        Self { actor, name, is_in_transaction: false, is_waiting: false }
    }

    fn is_busy(self) -> bool {
        self.is_in_transaction || self.is_waiting
    }

    fn after(self, event: &Event) -> Self {
        let (step, ending) = step_and_ending(event);
        let calls = |names: &[&str]| names.iter().any(|name| step.starts_with(&format!("CALL mvcheck.{name}(")));
        let is_ours = event.lane == self.name;
        if calls(&["crash", "restart"]) || (is_ours && calls(&["disconnect", "login", "lose_reply"])) {
            return Self::new(self.name);
        } else if !is_ours {
            return self;
        }
        let is_in_transaction = match Line::of_step(step).sql.to_uppercase().as_str() {
            "BEGIN" | "START TRANSACTION" => true,
            "COMMIT" | "ROLLBACK" => false,
            _ => self.is_in_transaction,
        };
        Self { is_in_transaction, is_waiting: ending == Some("waiting"), ..self }
    }
}

/// An event's text is its step, and then ` → ` and one word if the step did not simply succeed.
fn step_and_ending(event: &Event) -> (&str, Option<&str>) {
    let is_word = |ending: &str| ending.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-');
    let parts = event.text.rsplit_once(" → ").filter(|(_, ending)| is_word(ending));
    parts.map_or((&event.text, None), |(step, ending)| (step, Some(ending)))
}

/// There is none for a single lane, which would only repeat the script.
pub(super) fn timeline(finding: &Finding) -> Option<Markup> {
    let events = &finding.timeline;
    let mut lanes: Vec<Lane> = events.iter().map(|event| Lane::new(&event.lane)).collect();
    lanes.sort();
    lanes.dedup();
    if lanes.len() < 2 {
        return None;
    }
    let earlier = finding.statements.saturating_sub(events.len());
    Some(html! {
        div.scroll { table.timeline {
            tr { th.time { "time" } @for lane in &lanes { th.lane.(lane.actor) { span { (lane.name) } } } th {} }
            @for (index, event) in events.iter().enumerate() {
                @let is_new_time = index == 0 || events[index - 1].second != event.second;
                tr { td.time { @if is_new_time { (clock(event.second)) } } (marks(&mut lanes, event)) (step(event)) }
            }
        } }
        p.hint {
            "Time is simulated. A lane is thick from BEGIN to COMMIT or ROLLBACK, and while its step waits."
            @if earlier > 0 { " The script has " (counted(earlier, "earlier step")) "." }
        }
    })
}

/// One row of the lanes, which it moves on past the event.
fn marks(lanes: &mut [Lane], event: &Event) -> Markup {
    html! {
        @for lane in lanes {
            @let before = std::mem::replace(lane, lane.after(event));
            td.lane.(lane.actor).busy-before[before.is_busy()].busy-after[lane.is_busy()] {
                @if event.lane == lane.name { i.dot role="img" aria-label=(lane.name) {} }
            }
        }
    }
}

fn step(event: &Event) -> Markup {
    let (step, ending) = step_and_ending(event);
    let line = Line::of_step(step);
    html! {
        td.step {
            @if !line.sql.is_empty() { code { (sql::highlighted(&line.sql)) } " " }
            (line.remark)
            @if let Some(ending) = ending { " " span.badge.deviates { (ending) } }
        }
    }
}
