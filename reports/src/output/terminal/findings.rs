//! Findings on the terminal: one in full, or many in a table.

use super::screen::{COLUMNS, Ink, Screen, width};
use crate::report::Report;
use crate::results::finding::Finding;
use crate::results::run::Run;
use crate::results::step::ListedStep;
use crate::text::{counted, cut, one_line};

const SUMMARY_LINES_MAX: usize = 4;
const ROWS_MAX: usize = 4;
const SHAPES_MAX: usize = 2;
const SCRIPT_LINES_MAX: usize = 18;

impl Screen {
    pub fn finding(&mut self, run: &Run, finding: &Finding, strict: bool) {
        let facts = finding.facts().iter().map(|fact| format!(", {fact}")).collect::<String>();
        self.spans(&[
            (ink(finding, strict), &kind(finding)),
            (Ink::Bold, &format!(" {}", finding.rule)),
            (Ink::Dim, &format!(" on {}{facts}", run.engine.label())),
        ]);
        self.paragraph(Ink::Bold, &cut(&one_line(&finding.title), 2 * COLUMNS - 20));
        let text = run.rule_text(&finding.rule);
        if !text.is_empty() {
            self.paragraph(Ink::Dim, &format!("The rule: {text}"));
        }
        self.blank();
        if let Some((place, definition)) = run.users_view(finding) {
            self.line(Ink::Dim, &format!("    -- Your view, from {place}"));
            self.block(Ink::Dim, "    ", definition.lines(), SCRIPT_LINES_MAX);
            self.blank();
        }
        self.script(&finding.steps);
        self.blank();

        let mut summary = finding.summary.lines();
        self.block(Ink::Plain, "  ", summary.next(), 1);
        self.block(Ink::Plain, "  | ", summary, SUMMARY_LINES_MAX);
        self.block(Ink::Yellow, "  - missing  ", &finding.missing, ROWS_MAX);
        self.block(Ink::Red, "  + extra    ", &finding.extra, ROWS_MAX);
        if finding.diff().next().is_none() {
            for (side, text) in finding.sides() {
                self.block(Ink::Plain, &format!("  {side:<11}"), text.lines(), ROWS_MAX);
            }
        }
        if let (verb, list @ [_, ..]) = finding.circumstances() {
            let list = self.clipped(&list.join(", "));
            self.line(Ink::Dim, &format!("  {verb:<11}{list}"));
        }
        self.block(Ink::Dim, "  also       ", finding.also_seen(), SHAPES_MAX);
        if !finding.replay.is_empty() {
            self.spans(&[(Ink::Dim, "  replay     "), (Ink::Plain, &finding.replay)]);
        }
        self.blank();
    }

    /// A long script loses whole steps from its middle: it begins with the tables, and ends with what goes wrong.
    fn script(&mut self, steps: &[ListedStep]) {
        let texts: Vec<String> = steps.iter().map(|step| step.text().replace('\t', "    ")).collect();
        let (first, rest) = texts.split_at(fitting(texts.iter(), self.limit(SCRIPT_LINES_MAX / 3)));
        let room = self.limit(SCRIPT_LINES_MAX) - lines(first).count();
        let (hidden, last) = rest.split_at(rest.len().saturating_sub(fitting(rest.iter().rev(), room).max(1)));
        self.block(Ink::Plain, "    ", lines(first), usize::MAX);
        if !hidden.is_empty() {
            self.line(Ink::Dim, &format!("    -- … {}, which the repro has", counted(hidden.len(), "more step")));
        }
        self.block(Ink::Plain, "    ", lines(last), room);
    }

    /// A line for each finding if there is room, and otherwise for each kind of finding against a rule.
    pub fn table_of_findings(&mut self, report: &Report, findings: &[(&Run, &Finding)], rows_max: usize) {
        let mut groups: Vec<([String; 3], Vec<&Finding>)> = Vec::new();
        for (run, finding) in findings {
            let engine = if report.runs.len() > 1 { report.label(run) + "  " } else { String::new() };
            let key = [kind(finding), engine, finding.rule.clone()];
            match groups.iter_mut().find(|(other, _)| findings.len() > rows_max && *other == key) {
                Some((_, members)) => members.push(finding),
                None => groups.push((key, vec![finding])),
            }
        }
        let (shown, rest) = groups.split_at(if groups.len() > rows_max { rows_max - 1 } else { groups.len() });
        let [kinds, engines, rules] = [0, 1, 2].map(|column| width(shown.iter().map(|(key, _)| &key[column])));
        for ([kind, engine, rule], members) in shown {
            let about = match members.as_slice() {
                [only] => only.title.clone(),
                several => counted(several.len(), "finding"),
            };
            let rest = one_line(&format!("{engine:engines$}{rule:rules$}  {about}"));
            let kind = format!("  {kind:kinds$}  ");
            self.spans(&[(ink(members[0], report.strict), &kind), (Ink::Plain, &cut(&rest, COLUMNS - kind.len()))]);
        }
        self.more(2, rest.iter().map(|(_, members)| members.len()).sum());
    }
}

fn kind(finding: &Finding) -> String {
    let known = if finding.known { "known " } else { "" };
    let unconfirmed = if finding.confirmed == Some(false) { "unconfirmed " } else { "" };
    format!("{known}{unconfirmed}{}", finding.kind)
}

fn ink(finding: &Finding, strict: bool) -> Ink {
    match finding {
        _ if finding.fails(strict) => Ink::Red,
        _ if finding.known => Ink::Dim,
        _ => Ink::Yellow,
    }
}

fn lines(steps: &[String]) -> impl Iterator<Item = &str> {
    steps.iter().flat_map(|step| step.split('\n'))
}

/// How many whole steps fit into this many lines.
fn fitting<'a>(steps: impl Iterator<Item = &'a String>, mut room: usize) -> usize {
    steps.map_while(|step| room.checked_sub(step.split('\n').count()).map(|left| room = left)).count()
}
