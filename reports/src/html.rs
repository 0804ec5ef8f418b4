//! `report.html`: one file with no script and nothing to fetch.

use std::collections::{BTreeMap, BTreeSet};

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::finding::{Event, Finding};
use crate::report::Report;
use crate::run::{Rule, Run, Sample, Series};
use crate::text::{grouped, printable, span};

const CHART_WIDTH: f64 = 600.0;
const CHART_HEIGHT: f64 = 100.0;

impl Report {
    pub fn to_html(&self) -> String {
        let (verdict, findings) = (self.verdict(), self.findings());
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                    title { "mvcheck: " (verdict) }
                    style { (PreEscaped(include_str!("report.css"))) }
                }
                body {
                    header class=(verdict) { p { "mvcheck" } h1 { (verdict) } p { (self.headline()) } }
                    div.engines { @for run in &self.runs { (engine(run, self.strict)) } }
                    (rules(&self.runs))
                    @if !findings.is_empty() { h2 #findings { "Findings" } }
                    @for (index, (run, found)) in findings.iter().enumerate() { (finding(run, found, index == 0)) }
                    @for run in &self.runs { @if let Some(series) = &run.series { (charts(run, series)) } }
                    (situations(&self.runs))
                    @for run in self.runs.iter().filter(|run| !run.mutants.is_empty()) { (mutants(run)) }
                }
            }
        };
        printable(&page.into_string())
    }
}

fn badge(word: impl ToString) -> Markup {
    let word = word.to_string();
    html! { span.badge.(word) { (word) } }
}

fn engine(run: &Run, strict: bool) -> Markup {
    html! {
        section.card {
            h3 { (run.engine) " " (badge(run.verdict(strict))) }
            dl {
                @for (name, value) in run.figures() { dt { (name) } dd { (value) } }
                dt { "time" }
                dd { (format!("{:.1} s, with {:.1} s in the engine", run.timing.wall.as_secs_f64(), run.timing.engine.as_secs_f64())) }
                @for reason in &run.inconclusive { dt { "inconclusive" } dd { (reason.reason) " (" (grouped(reason.count)) ")" } }
                @for note in &run.notes { dt { "note" } dd { (note) } }
            }
        }
    }
}

fn rules(runs: &[Run]) -> Markup {
    let mut sections = BTreeMap::<(u8, &str), BTreeMap<&str, &Rule>>::new();
    for rule in runs.iter().flat_map(|run| &run.rules) {
        sections.entry((rule.section, &rule.section_title)).or_default().insert(&rule.id, rule);
    }
    html! {
        @if !sections.is_empty() { h2 #rules { "Rules" } }
        @for ((_, title), rules) in sections {
            div.scroll { table.rules {
                tr { th colspan="2" { (title) } @for run in runs { th.status { (run.engine) } } }
                @for rule in rules.values() {
                    tr {
                        td.id { code { (rule.id) } @if rule.law { " " small { "law" } } }
                        td { (rule.text) }
                        @for run in runs { td.status { @if let Some(rule) = run.rule(&rule.id) { (status(run, rule)) } } }
                    }
                }
            } }
        }
    }
}

fn status(run: &Run, rule: &Rule) -> Markup {
    html! {
        @match run.findings.iter().find(|finding| finding.rule == rule.id) {
            Some(finding) => a href={ "#" (finding.file_stem(&run.engine)) } { (badge(rule.status)) },
            None => (badge(rule.status)),
        }
        @if rule.checks > 0 { " " small title="checks" { (grouped(rule.checks)) } }
    }
}

fn finding(run: &Run, finding: &Finding, is_open: bool) -> Markup {
    html! {
        details.card.finding open[is_open] {
            summary {
                span.badge.(finding.kind.status()) { (finding.kind) } " "
                @if finding.known { (badge("known")) " " }
                code { (finding.rule) } " " (finding.summary) " " small { (run.engine.name) " ×" (finding.count) }
            }
            // A link to something inside a closed element opens it.
            p id=(finding.file_stem(&run.engine)) { (run.rule_text(&finding.rule)) }
            p { small {
                (finding.statements) " statements"
                @if let Some(seed) = finding.seed { ", seed " (seed) }
                @if !finding.features.is_empty() { ", using " (finding.features.join(", ")) }
            } }
            pre { (finding.sql().join("\n")) }
            @if finding.diff().next().is_some() {
                pre {
                    @for row in &finding.missing { del { "- missing  " (row) } "\n" }
                    @for row in &finding.extra { ins { "+ extra    " (row) } "\n" }
                }
            }
            div.sides { @for (side, text) in finding.sides() { div { h4 { (side) } pre { (text) } } } }
            @if !finding.timeline.is_empty() { (timeline(&finding.timeline)) }
            h4 { "Replay " a href=(finding.repro(&run.engine)) { "the script" } }
            pre { (finding.replay) }
        }
    }
}

/// A column for each lane, with time running down.
fn timeline(events: &[Event]) -> Markup {
    let lanes: BTreeSet<&str> = events.iter().map(|event| event.lane.as_str()).collect();
    html! {
        h4 { "Timeline" }
        div.scroll { table.timeline {
            tr { th.number { "second" } @for lane in &lanes { th { (lane) } } }
            @for event in events {
                tr {
                    td.number { (event.second) }
                    @for lane in &lanes { td { @if *lane == event.lane { code { (event.text) } } } }
                }
            }
        } }
    }
}

fn charts(run: &Run, series: &Series) -> Markup {
    html! {
        h2 { "Over time " small { (run.engine) ", seed " (series.seed) } }
        div.sides {
            (chart("Log records", &series.samples, |sample| sample.log_records))
            (chart("View lag, in commits", &series.samples, |sample| sample.view_lag))
        }
    }
}

/// A step chart: each value holds until the next sample.
fn chart(title: &str, samples: &[Sample], measure: fn(&Sample) -> u64) -> Markup {
    let seconds = samples.iter().map(|sample| sample.second);
    let (start, end) = (seconds.clone().min().unwrap_or(0), seconds.max().unwrap_or(0));
    let peak = samples.iter().map(measure).max().unwrap_or(0);
    let steps = samples.iter().enumerate().map(|(index, sample)| {
        let progress = match end.abs_diff(start) {
            0 => index as f64 / samples.len() as f64,
            length => sample.second.abs_diff(start) as f64 / length as f64,
        };
        let height = measure(sample) as f64 / peak.max(1) as f64;
        format!("H{:.1}V{:.1}", CHART_WIDTH * progress, CHART_HEIGHT * (1.0 - height))
    });
    let outline = format!("M0 {CHART_HEIGHT}{}H{CHART_WIDTH}V{CHART_HEIGHT}", steps.collect::<String>());
    html! {
        figure.card {
            figcaption { (title) " " small { "peak " (grouped(peak)) ", over " (span(end.abs_diff(start))) } }
            svg viewBox={ "0 -2 " (CHART_WIDTH) " " (CHART_HEIGHT + 4.0) } role="img" aria-label=(title) { path d=(outline) {} }
        }
    }
}

fn situations(runs: &[Run]) -> Markup {
    let names: BTreeSet<&String> = runs.iter().flat_map(|run| run.situations.keys()).collect();
    html! {
        @if !names.is_empty() {
            h2 #situations { "Situations reached" }
            div.scroll { table {
                tr { th { "situation" } @for run in runs { th.number { (run.engine) } } }
                @for name in names {
                    tr {
                        td { (name) }
                        @for run in runs {
                            td.number {
                                @match run.situations.get(name) {
                                    Some(0) => (badge("unreached")),
                                    Some(count) => (grouped(*count)),
                                    None => "",
                                }
                            }
                        }
                    }
                }
            } }
        }
    }
}

fn mutants(run: &Run) -> Markup {
    html! {
        h2 { "Mutants " small { (run.engine) } }
        div.scroll { table {
            tr {
                th { "mutant" } th { "caught by" }
                @for heading in ["scenarios", "seconds", "statements"] { th.number { (heading) } }
            }
            @for mutant in &run.mutants {
                tr {
                    td { code { (mutant.name) } }
                    td { @if mutant.caught { code { (mutant.rule.as_deref().unwrap_or("")) } } @else { span.badge.fail { "survived" } } }
                    td.number { (grouped(mutant.scenarios)) }
                    td.number { (format!("{:.2}", mutant.time.as_secs_f64())) }
                    td.number { @if let Some(statements) = mutant.statements { (statements) } }
                }
            }
        } }
    }
}
