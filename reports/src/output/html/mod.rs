//! `report.html`: one file with no script and nothing to fetch.

mod backlog;
mod chart;
mod discovery;
mod findings;
mod overview;
mod rules;
mod sql;
mod tables;
mod tested;
mod timeline;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::report::Report;
use crate::text::printable;
use crate::verdict::Verdict;

const STYLE: &str = concat!(include_str!("page.css"), include_str!("parts.css"));

impl Report {
    pub fn to_html(&self) -> String {
        let verdict = self.verdict();
        let reasons = self.reasons();
        let mut sections = [
            ("views", "Views", tables::views(self)),
            ("engines", "The run", Some(overview::engines(self))),
            ("findings", "Findings", findings::findings(self)),
            ("baseline", "Beside the baseline", tables::baseline(self)),
            ("discovery", "Findings over time", discovery::discovery(self)),
            ("rules", "Rules", rules::rules(self)),
            ("tested", "What was tested", tested::tested(self)),
            ("refusals", "Refusals", tables::refusals(self)),
            ("over-time", "Logs and lag", backlog::backlog(self)),
            ("mutants", "Mutants", tables::mutants(self)),
        ];
        sections.sort_by_key(|(id, ..)| !(*id == "findings" && verdict == Verdict::Fail));
        let sections: Vec<_> = sections.into_iter().filter_map(|(id, title, body)| Some((id, title, body?))).collect();
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                    title { (verdict.to_string().to_uppercase()) ": " (reasons) " · mvcheck" }
                    style { (PreEscaped(STYLE)) }
                }
                body {
                    header {
                        h1 { span.verdict.(verdict) { (verdict) } " " (reasons) }
                        nav { @for (id, title, _) in &sections { a href={ "#" (id) } { (title) } } b { "mvcheck" } }
                    }
                    main {
                        @for (id, title, body) in sections { section id=(id) { h2 { (title) } (body) } }
                    }
                }
            }
        };
        printable(&page.into_string())
    }
}

/// The word is its own class, which gives it its colour.
fn badge(word: impl ToString) -> Markup {
    let word = word.to_string();
    html! { span.badge.(word) { (word) } }
}
