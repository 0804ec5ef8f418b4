//! Each finding as a line that unfolds into all that is needed to believe it and to run it again.

use maud::{Markup, html};

use super::{badge, sql, timeline};
use crate::report::Report;
use crate::results::finding::Finding;
use crate::results::run::Run;
use crate::results::step::ListedStep;
use crate::text::{counted, cut, one_line};

const TITLE_CHARACTERS_MAX: usize = 160;
const ROWS_MAX: usize = 50;
/// With more findings than this, only the first is unfolded.
const ALL_OPEN_MAX: usize = 3;

pub(super) fn findings(report: &Report) -> Option<Markup> {
    let findings = report.findings_to_read();
    (!findings.is_empty()).then(|| {
        html! {
            div.card {
                @for (index, (run, finding)) in findings.iter().enumerate() {
                    details.finding open[index == 0 || findings.len() <= ALL_OPEN_MAX] {
                        (heading(report, run, finding))
                        (body(run, finding))
                    }
                }
            }
        }
    })
}

fn heading(report: &Report, run: &Run, finding: &Finding) -> Markup {
    html! {
        summary {
            span.kind {
                span.badge.(finding.kind.status()) { (finding.kind) }
                @if finding.known { " " (badge("known")) }
                @if finding.confirmed == Some(false) { " " (badge("unconfirmed")) }
            }
            span.what {
                b { (cut(&finding.title, TITLE_CHARACTERS_MAX)) }
                span.tags {
                    code { (finding.rule) }
                    @let (verb, circumstances) = finding.circumstances();
                    @if !circumstances.is_empty() { " " small { (verb) } }
                    @for feature in circumstances { " " span.tag { (feature) } }
                }
            }
            span.where { b { (report.label(run)) } " " small { (finding.facts().join(" · ")) } }
        }
    }
}

fn body(run: &Run, finding: &Finding) -> Markup {
    let stem = finding.file_stem(&run.engine);
    html! {
        // A link to something inside a closed element opens it.
        div.body id=(stem) {
            p.rule-text { b { "The rule: " } (run.rule_text(&finding.rule)) }
            @if let Some((place, definition)) = run.users_view(finding) {
                h3 { "Your view, from " (place) }
                pre.replay { (sql::highlighted(definition)) }
            }
            div.evidence {
                div { h3 { "Script" } (script(&finding.steps)) }
                div { h3 { "At the last step" } (outcome(finding)) }
            }
            @if !finding.folded.is_empty() {
                h3 { "Also seen" }
                ul { @for shape in finding.also_seen() { li { (one_line(&shape)) } } }
            }
            @if let Some(timeline) = timeline::timeline(finding) { h3 { "Timeline" } (timeline) }
            h3 {
                "Replay"
                a href=(finding.repro(&run.engine)) { "the repro" }
                a href={ "repros/" (stem) ".md" } { "as an issue" }
            }
            @if !finding.replay.is_empty() { pre.replay { (one_line(&finding.replay)) } }
        }
    }
}

fn script(steps: &[ListedStep]) -> Markup {
    html! {
        ol.script {
            @for line in steps {
                li {
                    @if let Some(name) = &line.connection { span.connection { "/* " (name) " */" } " " }
                    (sql::highlighted(&line.sql))
                    @if !line.remark.is_empty() { @if !line.sql.is_empty() { "  " } span.remark { "-- " (line.remark) } }
                }
            }
        }
    }
}

fn outcome(finding: &Finding) -> Markup {
    html! {
        p.complaint { (finding.summary) }
        @if finding.diff().next().is_some() {
            table.diff {
                (rows("missing", "−", &finding.missing))
                (rows("extra", "+", &finding.extra))
            }
        }
        @for (side, text) in finding.sides() { h3 { (side) } pre { (text) } }
        @if let Some(right) = finding.right_rows.as_ref().filter(|_| finding.expected.is_empty()) {
            h3 { "The right answer has " @if right.is_empty() { "no rows" } @else { (counted(right.len(), "row")) } }
            @if !right.is_empty() {
                pre { (right[..right.len().min(ROWS_MAX)].join("\n")) @if right.len() > ROWS_MAX { "\n…" } }
            }
        }
    }
}

fn rows(side: &str, mark: &str, rows: &[String]) -> Markup {
    html! {
        @for row in rows.iter().take(ROWS_MAX) { tr.(side) { th { (mark) " " (side) } td { (one_line(row)) } } }
        @if rows.len() > ROWS_MAX { tr.(side) { th {} td { "… and " (rows.len() - ROWS_MAX) " more" } } }
    }
}
