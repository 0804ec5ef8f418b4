//! Text is read as a `report.json`.
//!
//! It must survive a round trip, merge with itself, give a known-findings file that reads back, and keep its text as text.

use mvcheck_reports::{Known, Report, Style, update};

/// The corpus has this in every text of a report, and no page has such an element of its own.
const MARKUP: &str = "<x-";

pub fn check(bytes: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(bytes) else { return false };
    Report::from_json("report.json", text).inspect(check_report).is_ok()
}

fn check_report(report: &Report) {
    let json = report.to_json();
    assert_eq!(Report::from_json("report.json", &json).as_ref().map_err(ToString::to_string), Ok(report));

    let mut doubled = report.clone();
    doubled.merge(report.clone());
    assert_eq!((doubled.verdict(), doubled.findings().len()), (report.verdict(), report.findings().len()));

    let known = Known::parse("known.txt", &update("", None, report).unwrap().text).unwrap();
    let page = report.to_html();
    let junit = report.to_junit();
    assert!(!page.contains(MARKUP), "{page}");
    roxmltree::Document::parse(&junit).unwrap_or_else(|error| panic!("{error}\n{junit}"));
    let mut shown = vec![page, junit, report.summary(Style { verbose: true, ..Style::default() })];
    for (run, finding) in report.findings() {
        assert!(
            finding.known || known.entries.iter().any(|it| it.repro.as_ref() == Some(&finding.script)),
            "{known:?}"
        );
        let repro = finding.repro(&run.engine);
        assert!(repro.strip_prefix("repros/").is_some_and(|name| !name.contains(['/', '\\'])), "{repro}");
        shown.push(run.markdown(finding));
    }
    for text in shown {
        assert!(!text.contains(|c: char| c.is_control() && c != '\n' && c != '\t'), "{text:?}");
    }
}
