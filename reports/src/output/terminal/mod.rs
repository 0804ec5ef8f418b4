//! The summary that ends a run: as many findings in full as fit a screen, a table of the rest, and the verdict last.

mod findings;
mod mutants;
mod screen;
mod views;

use std::env;
use std::io::{self, IsTerminal};

use super::figures::MutantScore;
use crate::report::Report;
use crate::results::finding::Finding;
use crate::results::run::Run;
use crate::text::counted;
use crate::verdict::Verdict;
use screen::{Ink, ROWS, Screen};

const FINDINGS_IN_FULL_MAX: usize = 3;
/// What the table of further findings gets, however full the screen is.
const TABLE_ROWS_MIN: usize = 5;
/// For each engine, when findings need the room. A run with findings writes a report, which has them all.
const REMARKS_MAX: usize = 3;
const REFUSALS_MAX: usize = 3;
const CONTRASTS_MAX: usize = 3;
const REASON_LINES_MAX: usize = 24;
/// The figures that say how much a verdict is worth. The report has the others.
const MAIN_FIGURES: [&str; 7] = ["ran", "checked", "set aside", "refused", "rules", "rewrote", "baseline"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Style {
    pub color: bool,
    /// Shows every finding, figure and reason in full.
    pub verbose: bool,
}

impl Style {
    /// Colour on a terminal that has it, unless `NO_COLOR` is set.
    pub fn for_stdout() -> Self {
        let is_declined = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        let is_dumb = env::var_os("TERM").is_some_and(|value| value == "dumb");
        Self { color: io::stdout().is_terminal() && !is_declined && !is_dumb, verbose: false }
    }
}

impl Report {
    pub fn summary(&self, style: Style) -> String {
        let findings = self.findings_to_read();
        let ending = self.ending(style);
        // The command line adds where the report is, and the shell its prompt.
        let room = ROWS.saturating_sub(ending.rows + 2);

        let mut screen = Screen::new(style);
        let mut rest = findings.as_slice();
        for (index, (run, finding)) in findings.iter().enumerate() {
            let mut block = Screen::new(style);
            block.finding(run, finding, self.strict);
            let table_rows = if rest.len() > 1 { (rest.len() - 1).min(TABLE_ROWS_MIN) + 2 } else { 0 };
            let fits = index < FINDINGS_IN_FULL_MAX && screen.rows + block.rows + table_rows <= room;
            let matters = finding.fails(self.strict) || findings.len() == 1;
            if !(style.verbose || matters && (index == 0 || fits)) {
                break;
            }
            screen.append(block);
            rest = &rest[1..];
        }
        if !rest.is_empty() {
            let noun = if rest.len() < findings.len() { "more finding" } else { "finding" };
            screen.line(Ink::Bold, &format!("{}, in full in the report", counted(rest.len(), noun)));
            screen.table_of_findings(self, rest, room.saturating_sub(screen.rows + 1).max(TABLE_ROWS_MIN));
            screen.blank();
        }
        screen.append(ending);
        screen.text
    }

    fn ending(&self, style: Style) -> Screen {
        let mut screen = Screen::new(style);
        let has_findings = !self.findings().is_empty();
        for run in &self.runs {
            if !run.mutants.is_empty() {
                screen.table_of_mutants(run);
            }
            // The reasons for what went untested are needed when they are the reasons for the verdict.
            let gives_reasons = style.verbose || run.verdict(self.strict) == Verdict::Inconclusive;
            screen.figures(run, self.runs.len() > 1 && has_findings, gives_reasons);
            screen.contrasts(run);
            screen.table_of_views(run, has_findings);
            screen.remarks(run, self.strict, if has_findings { REMARKS_MAX } else { usize::MAX }, gives_reasons);
        }
        let verdict = self.verdict();
        let ink = match verdict {
            Verdict::Pass => Ink::Green,
            Verdict::Inconclusive => Ink::Yellow,
            Verdict::Fail => Ink::Red,
        };
        screen.blank();
        screen.line(ink, &format!("{}: {}", verdict.to_string().to_uppercase(), self.reasons()));
        screen
    }
}

impl Run {
    /// One finding as the terminal shows it, without colour.
    pub(crate) fn plain_text(&self, finding: &Finding) -> String {
        let mut screen = Screen::new(Style::default());
        screen.finding(self, finding, false);
        screen.text
    }
}

impl Screen {
    fn figures(&mut self, run: &Run, is_brief: bool, gives_reasons: bool) {
        let time = format!(" in {:.1} s", run.timing.wall.as_secs_f64());
        self.spans(&[(Ink::Bold, &run.engine.label_with_version()), (Ink::Plain, &time)]);
        let mut figures = if run.has_only_mutants() { Vec::new() } else { run.figures() };
        let wanted = if is_brief { &["checked", "rules"][..] } else { &MAIN_FIGURES };
        figures.retain(|(name, _)| self.style.verbose || wanted.contains(name));
        if !run.mutants.is_empty() {
            figures.extend(MutantScore::of(run).figures());
        }
        for (name, value) in figures {
            self.field(name, if name == "survived" { Ink::Red } else { Ink::Plain }, &value);
            // The table of a user's views has their reasons in full.
            if name == "refused" && gives_reasons && run.views.is_empty() {
                for refusal in run.commonest_refusals(REFUSALS_MAX) {
                    self.field("", Ink::Dim, &self.clipped(&refusal));
                }
            }
        }
    }

    fn contrasts(&mut self, run: &Run) {
        for (word, list) in run.baseline.lists() {
            let shown = self.limit(CONTRASTS_MAX);
            for (index, (what, count)) in list.iter().take(shown).enumerate() {
                let ink = if word == "lost" { Ink::Yellow } else { Ink::Plain };
                let text = self.clipped(&format!("{}: {what}", counted(*count, "time")));
                self.field(if index == 0 { word } else { "" }, ink, &text);
            }
            self.more(15, list.len().saturating_sub(shown));
        }
    }

    /// What could not be judged, and the notes. Whatever stopped the run is always shown.
    fn remarks(&mut self, run: &Run, strict: bool, others_max: usize, gives_reasons: bool) {
        let mut room = self.limit(others_max);
        let mut hidden = 0;
        let mut reasons = run.reasons(strict);
        reasons.retain(|reason| reason.fatal || !run.has_only_mutants());
        // In a script, each reason points at a line of the user's own.
        if !gives_reasons && run.totals.seeds > 0 && reasons.iter().any(|it| !it.fatal) {
            let count = reasons.extract_if(.., |it| !it.fatal).fold(0, |sum, it| it.count.saturating_add(sum));
            self.field("not judged", Ink::Plain, &format!("{}; `--verbose` says why", counted(count, "result")));
        }
        let reasons =
            reasons.iter().map(|it| (if it.fatal { "inconclusive" } else { "not judged" }, it.to_string(), it.fatal));
        for (name, text, is_fatal) in reasons.chain(run.notes.iter().map(|note| ("note", note.clone(), false))) {
            if !is_fatal && room == 0 {
                hidden += 1;
                continue;
            }
            room -= usize::from(!is_fatal);
            let ink = if is_fatal { Ink::Yellow } else { Ink::Plain };
            let mut lines = text.lines();
            self.field(name, ink, &self.clipped(lines.next().unwrap_or_default()));
            self.block(ink, "               | ", lines, REASON_LINES_MAX);
        }
        self.more(2, hidden);
    }
}
