//! A card for each engine: its verdict, how much was checked, and what could not be.

use maud::{Markup, html};

use super::badge;
use crate::output::figures::MutantScore;
use crate::report::Report;
use crate::results::run::Run;
use crate::text::counted;

/// More are folded away.
const REMARKS_OPEN_MAX: usize = 2;

pub(super) fn engines(report: &Report) -> Markup {
    html! { div.engines { @for run in &report.runs { (engine(run, report.strict)) } } }
}

fn engine(run: &Run, strict: bool) -> Markup {
    let mut figures = if run.has_only_mutants() { Vec::new() } else { run.figures() };
    if !run.mutants.is_empty() {
        figures.extend(MutantScore::of(run).figures());
    }
    let wall = run.timing.wall.as_secs_f64();
    let engine = run.timing.engine.as_secs_f64();
    html! {
        div.card.engine {
            h2 { span { (run.engine.label()) " " small { (run.engine.version) } } (badge(run.verdict(strict))) }
            @for reason in run.reasons(strict).iter().filter(|reason| reason.fatal) { p.alert { (reason) } }
            dl {
                @for (name, value) in figures {
                    dt { (name) }
                    dd.fail[name == "survived"] { @if name == "digest" { code { (value) } } @else { (value) } }
                }
                dt { "took" }
                dd { (format!("{wall:.1} s")) @if engine > 0.0 { (format!(", with {engine:.1} s in the engine")) } }
            }
            (remarks(run))
        }
    }
}

fn remarks(run: &Run) -> Markup {
    let set_aside = run.inconclusive.iter().filter(|reason| !reason.fatal).map(|it| format!("Not judged: {it}"));
    let remarks: Vec<String> = set_aside.chain(run.notes.iter().cloned()).collect();
    let list = html! { ul.remarks { @for remark in &remarks { li { (remark) } } } };
    html! {
        @if remarks.len() > REMARKS_OPEN_MAX {
            details.fold { summary { (counted(remarks.len(), "note")) } (list) }
        } @else if !remarks.is_empty() {
            (list)
        }
    }
}
