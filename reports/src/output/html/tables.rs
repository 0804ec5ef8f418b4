//! The views that a run checked, how it differs from its baseline, what the engine refused, and the mutants.

use maud::{Markup, html};

use super::badge;
use crate::output::figures::MutantScore;
use crate::report::Report;
use crate::results::run::{MutantResult, Run};
use crate::text::{counted, grouped};

const REFUSALS_MAX: usize = 10;

pub(super) fn views(report: &Report) -> Option<Markup> {
    let runs: Vec<&Run> = report.runs.iter().filter(|run| !run.views.is_empty()).collect();
    (!runs.is_empty()).then(|| html! {
        @for run in runs {
            @if report.runs.len() > 1 { h3 { (run.engine) } }
            div.card.scroll { table.mutants {
                tr { th { "View" } th { "State" } th.number { "Checks" } th.number { "Not empty" } th { "Created at" } th { "Reason" } }
                @for view in &run.concluded_views() {
                    tr {
                        td { code { (view.name) } }
                        td {
                            span.badge.pass[view.is_checked() && view.wrong == 0].deviates[view.prevents_pass()] { (view.state) }
                            @if view.wrong > 0 { " " span.badge.fail { "wrong in " (counted(view.wrong, "scenario")) } }
                        }
                        td.number { (grouped(view.checks)) }
                        td.number { (grouped(view.nonempty_checks)) }
                        td.wrap { (view.file) ":" (view.line) }
                        td.wrap { (view.reason.as_deref().unwrap_or_default()) }
                    }
                }
            } }
        }
    })
}

pub(super) fn baseline(report: &Report) -> Option<Markup> {
    let differs = |run: &&Run| run.baseline.lists().any(|(_, list)| !list.is_empty());
    let runs: Vec<&Run> = report.runs.iter().filter(differs).collect();
    (!runs.is_empty()).then(|| {
        html! {
            p.hint {
                "The findings are the regressions. What is lost, only the baseline does. What is fixed, only the baseline "
                "gets wrong. What is old, both get wrong in the same way."
            }
            @for run in runs {
                h3 { (run.engine) " beside " (run.baseline.name()) }
                div.card.scroll { table.mutants {
                    tr { th { "It is" } th.number { "Times" } th { "What" } }
                    @for (word, list) in run.baseline.lists() {
                        @for (what, count) in list {
                            tr {
                                td { span.badge.pass[word == "fixed"].deviates[word == "lost"] { (word) } }
                                td.number { (grouped(count)) }
                                td.wrap { (what) }
                            }
                        }
                    }
                } }
            }
        }
    })
}

pub(super) fn refusals(report: &Report) -> Option<Markup> {
    let runs: Vec<&Run> =
        report.runs.iter().filter(|run| !run.refusals.is_empty() && !run.has_only_mutants()).collect();
    (!runs.is_empty()).then(|| {
        html! {
            p.hint { "The commonest reasons for which the engine declined a view or a write. A refusal is no finding." }
            @for run in runs {
                div.card.padded {
                    @if report.runs.len() > 1 { h3 { (run.engine) } }
                    ul { @for refusal in run.commonest_refusals(REFUSALS_MAX) { li { (refusal) } } }
                }
            }
        }
    })
}

pub(super) fn mutants(report: &Report) -> Option<Markup> {
    let runs: Vec<&Run> = report.runs.iter().filter(|run| !run.mutants.is_empty()).collect();
    (!runs.is_empty()).then(|| html! {
        @for run in runs {
            @let longest = run.mutants.iter().map(|mutant| mutant.scenarios).max().unwrap_or(0);
            p.hint { "Faults planted in " (run.engine) " one at a time, the hardest to find first. The bars are logarithmic." }
            div.card.scroll { table.mutants {
                tr {
                    th { "Mutant" } th { "Caught by" } th.number { "Scenarios" } th.bar {}
                    th.number { "Seconds" } th.number { "Repro steps" }
                }
                @for it in MutantScore::of(run).hardest_first { (mutant(it, longest)) }
            } }
        }
    })
}

fn mutant(mutant: &MutantResult, longest: u64) -> Markup {
    let share = (mutant.scenarios as f64).ln_1p() / (longest.max(1) as f64).ln_1p();
    html! {
        tr.survivor[!mutant.caught] {
            td { code { (mutant.name) } }
            td { @if mutant.caught { code { (mutant.rule.as_deref().unwrap_or_default()) } } @else { (badge("survived")) } }
            td.number { (grouped(mutant.scenarios)) }
            td.bar { i style={ "width:" (format!("{:.0}", 100.0 * share)) "%" } {} }
            td.number { (format!("{:.2}", mutant.time.as_secs_f64())) }
            td.number { @if let Some(statements) = mutant.statements { (statements) } }
        }
    }
}
