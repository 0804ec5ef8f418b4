//! The rules by section, with a column for each engine. Broken rules are in sight, and the rest unfold.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::badge;
use crate::report::Report;
use crate::results::rule::{RuleResult, Status};
use crate::results::run::Run;
use crate::text::{counted, grouped};

const LEGEND: [(Status, &str); 5] = [
    (Status::Pass, "held at every check"),
    (Status::Fail, "broken"),
    (Status::Deviates, "differs from a manual"),
    (Status::Unreached, "never tested"),
    (Status::Unsupported, "the engine lacks the feature"),
];

pub(super) fn rules(report: &Report) -> Option<Markup> {
    let runs: Vec<&Run> = report.runs.iter().filter(|run| !run.rules.is_empty()).collect();
    let mut sections = BTreeMap::<(u8, &str), BTreeMap<&str, &RuleResult>>::new();
    for rule in runs.iter().flat_map(|run| &run.rules) {
        sections.entry((rule.section, &rule.section_title)).or_default().insert(&rule.id, rule);
    }
    (!sections.is_empty()).then(|| html! {
        ul.legend { @for (status, meaning) in LEGEND { li { i.square.(status) {} (meaning) } } }
        div.card.matrix {
            div.row.head { span.what { "Section" } span.cells { @for run in &runs { span { (report.label(run)) } } } }
            @for ((_, title), rules) in sections { (section(report, &runs, title, rules.into_values().collect())) }
        }
    })
}

fn section(report: &Report, runs: &[&Run], title: &str, rules: Vec<&RuleResult>) -> Markup {
    let is_broken =
        |rule: &&&RuleResult| runs.iter().filter_map(|run| run.rule(&rule.id)).any(|it| it.status > Status::Pass);
    html! {
        details {
            summary.row {
                span.what { b { @if title.is_empty() { "Other" } @else { (title) } } " " small { (counted(rules.len(), "rule")) } }
                span.cells {
                    @for run in runs {
                        span.squares {
                            @for rule in rules.iter().filter_map(|rule| run.rule(&rule.id)) {
                                i.square.(rule.status) title={ (rule.id) ": " (rule.status) } {}
                            }
                        }
                    }
                }
            }
            @for rule in rules.iter().filter(|rule| !is_broken(rule)) { (row(report, runs, rule)) }
        }
        @for rule in rules.iter().filter(is_broken) { (row(report, runs, rule)) }
    }
}

fn row(report: &Report, runs: &[&Run], rule: &RuleResult) -> Markup {
    html! {
        div.row.rule {
            span.what {
                code { (rule.id) }
                @if rule.law { " " small title="It binds every engine that has the feature." { "law" } }
                span.words { (rule.text) }
            }
            span.cells {
                @for run in runs { span title=(run.engine) { @if let Some(it) = run.rule(&rule.id) { (cell(report, run, it)) } } }
            }
        }
    }
}

fn cell(report: &Report, run: &Run, rule: &RuleResult) -> Markup {
    let mut findings: Vec<_> = run.findings.iter().filter(|finding| finding.rule == rule.id).collect();
    findings.sort_by_key(|finding| finding.reading_order(report.strict));
    html! {
        @if !findings.is_empty() && findings.iter().all(|finding| finding.known) { (badge("known")) } @else { (badge(rule.status)) }
        " "
        @if let Some(first) = findings.first() {
            a href={ "#" (first.file_stem(&run.engine)) } { (counted(findings.len(), "finding")) }
        } @else if rule.checks > 0 {
            small title="checks" { (grouped(rule.checks)) "×" }
        }
    }
}
