//! Text is read as a `report.json` and as a known-findings file. Each must survive a round trip.
//!
//! A report must also merge with itself, be covered by its own known findings, and keep its text as text in every form.

use mvcheck_reports::{Known, Report, Style, update};

/// The corpus has this in every text of a report, and no page has such an element of its own.
const MARKUP: &str = "<x-";

pub fn check(bytes: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(bytes) else { return false };
    let is_known = Known::parse("known.txt", text).inspect(|known| check_known(known, text));
    let is_known = is_known.is_ok_and(|known| known != Known::default());
    Report::from_json("report.json", text).inspect(check_report).is_ok() || is_known
}

/// An update with nothing new changes no entry.
fn check_known(known: &Known, text: &str) {
    if !known.entries.is_empty() {
        let updated = update("known.txt", Some(text), &Report::default()).unwrap().text;
        assert_eq!(Known::parse("known.txt", &updated).as_ref(), Ok(known));
    }
}

fn check_report(report: &Report) {
    let json = report.to_json();
    assert_eq!(Report::from_json("report.json", &json).as_ref().map_err(ToString::to_string), Ok(report));

    let mut doubled = report.clone();
    doubled.merge(report.clone());
    assert_eq!((doubled.verdict(), doubled.findings().len()), (report.verdict(), report.findings().len()));

    let known = Known::parse("known.txt", &update("", None, report).unwrap().text).unwrap();
    let (page, junit) = (report.to_html(), report.to_junit());
    assert!(!page.contains(MARKUP), "{page}");
    roxmltree::Document::parse(&junit).unwrap_or_else(|error| panic!("{error}\n{junit}"));
    let mut shown = vec![page, junit, report.summary(Style { verbose: true, ..Style::default() })];
    for (run, finding) in report.findings() {
        assert!(known.covers(finding), "{known:?}");
        let repro = finding.repro(&run.engine);
        assert!(repro.strip_prefix("repros/").is_some_and(|name| !name.contains(['/', '\\'])), "{repro}");
        shown.push(run.markdown(finding));
    }
    for text in shown {
        assert!(!text.contains(|c: char| c.is_control() && c != '\n' && c != '\t'), "{text:?}");
    }
}
