//! The summary that ends a run: a few findings in full, the rest a line each, and the verdict last.

use std::env;
use std::io::{self, IsTerminal};

use crate::finding::Finding;
use crate::report::{Report, Verdict};
use crate::run::{Run, Status};
use crate::text::{grouped, one_line, printable, span};

const FINDINGS_IN_FULL_MAX: usize = 3;
const FINDINGS_LISTED_MAX: usize = 60;
const SCRIPT_LINES_MAX: usize = 24;
const DIFF_LINES_MAX: usize = 6;
const NAMES_MAX: usize = 6;
const LINE_CHARACTERS_MAX: usize = 400;
const LISTED_CHARACTERS_MAX: usize = 160;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Style {
    pub color: bool,
    /// Shows every finding in full.
    pub verbose: bool,
}

impl Style {
    /// Colour on a terminal, unless `NO_COLOR` is set.
    pub fn for_stdout() -> Self {
        let is_declined = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        Self { color: io::stdout().is_terminal() && !is_declined, verbose: false }
    }
}

/// ANSI's numbers.
#[derive(Clone, Copy, PartialEq)]
enum Ink {
    Plain = 0,
    Bold = 1,
    Dim = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
}

struct Screen {
    style: Style,
    text: String,
}

impl Report {
    pub fn summary(&self, style: Style) -> String {
        let mut screen = Screen { style, text: String::new() };
        let findings = self.findings();
        let in_full = match findings.iter().filter(|(_, finding)| finding.fails(self.strict)).count() {
            _ if style.verbose => findings.len(),
            0 if findings.len() == 1 => 1,
            failing => failing.min(FINDINGS_IN_FULL_MAX),
        };
        let (in_full, listed) = findings.split_at(in_full);
        for (run, finding) in in_full {
            screen.finding(run, finding, self.strict);
        }
        for (run, finding) in listed.iter().take(FINDINGS_LISTED_MAX) {
            let engine = if self.runs.len() > 1 { format!("{}: ", run.engine.name) } else { String::new() };
            let line = one_line(&format!("{engine}{}: {}", title(finding), finding.summary));
            screen.line(ink(finding, self.strict), &cut(&line, LISTED_CHARACTERS_MAX));
        }
        screen.more("", listed.len(), FINDINGS_LISTED_MAX);
        if !listed.is_empty() {
            screen.line(Ink::Plain, "");
        }
        self.runs.iter().for_each(|run| screen.run(run));

        let verdict = self.verdict();
        let ink = match verdict {
            Verdict::Pass => Ink::Green,
            Verdict::Inconclusive => Ink::Yellow,
            Verdict::Fail => Ink::Red,
        };
        screen.line(ink, &format!("{}: {}", verdict.to_string().to_uppercase(), self.headline()));
        screen.text
    }
}

impl Screen {
    /// Everything reaches the screen through here, and so is printable.
    fn line(&mut self, ink: Ink, text: &str) {
        let text = printable(text).replace('\n', " ");
        if self.style.color && ink != Ink::Plain {
            self.text += &format!("\x1b[{}m{text}\x1b[0m\n", ink as u8);
        } else {
            self.text += &format!("{}\n", text.trim_end());
        }
    }

    fn block(&mut self, ink: Ink, indent: &str, text: &str, lines_max: usize) {
        let (lines_max, width) =
            if self.style.verbose { (usize::MAX, usize::MAX) } else { (lines_max, LINE_CHARACTERS_MAX) };
        for line in text.lines().take(lines_max) {
            self.line(ink, &format!("{indent}{}", cut(line, width)));
        }
        self.more(indent, text.lines().count(), lines_max);
    }

    fn more(&mut self, indent: &str, total: usize, shown: usize) {
        if total > shown {
            self.line(Ink::Dim, &format!("{indent}… and {} more", total - shown));
        }
    }

    fn field(&mut self, name: &str, value: &str) {
        if !value.is_empty() {
            self.line(Ink::Plain, &format!("  {name:<13}{value}"));
        }
    }

    fn finding(&mut self, run: &Run, finding: &Finding, strict: bool) {
        let seed = finding.seed.map(|seed| format!(", seed {seed}")).unwrap_or_default();
        self.line(ink(finding, strict), &format!("{} on {}{seed}", title(finding), run.engine.name));
        self.block(Ink::Dim, "  ", run.rule_text(&finding.rule), DIFF_LINES_MAX);
        self.block(Ink::Bold, "  ", &finding.summary, DIFF_LINES_MAX);
        self.line(Ink::Plain, "");
        self.block(Ink::Plain, "    ", &finding.sql().join("\n"), SCRIPT_LINES_MAX);
        self.line(Ink::Plain, "");
        for (ink, mark, rows) in
            [(Ink::Red, "  - missing  ", &finding.missing), (Ink::Green, "  + extra    ", &finding.extra)]
        {
            let rows: Vec<String> = rows.iter().map(|row| row.replace('\n', "\\n")).collect();
            self.block(ink, mark, &rows.join("\n"), DIFF_LINES_MAX);
        }
        if finding.diff().next().is_none() {
            for (side, text) in finding.sides() {
                self.block(Ink::Plain, &format!("  {side:<11}"), text, DIFF_LINES_MAX);
            }
        }
        if !finding.replay.is_empty() {
            self.line(Ink::Bold, &format!("  replay     {}", finding.replay));
        }
        self.line(Ink::Plain, "");
    }

    fn run(&mut self, run: &Run) {
        self.line(Ink::Bold, &format!("{} in {:.1} s", run.engine, run.timing.wall.as_secs_f64()));
        for (name, value) in run.figures() {
            self.field(name, &value);
        }
        for reason in &run.inconclusive {
            let times = if reason.count > 1 { format!(" ({} times)", grouped(reason.count)) } else { String::new() };
            self.block(Ink::Yellow, "  ", &format!("inconclusive {}{times}", reason.reason), SCRIPT_LINES_MAX);
        }
        run.notes.iter().for_each(|note| self.field("note", note));
    }
}

impl Run {
    /// The run in figures, each with its name. Those that do not apply are left out.
    pub(crate) fn figures(&self) -> Vec<(&'static str, String)> {
        let totals = self.totals;
        let counts = [(totals.scenarios, "scenarios"), (totals.steps, "steps"), (totals.views, "views")];
        let mut ran: Vec<_> = counts.map(|(count, what)| format!("{} {what}", grouped(count))).into();
        if totals.simulated_seconds > 0 {
            ran.push(format!("{} simulated", span(totals.simulated_seconds)));
        }
        let checked =
            format!("{} results, {} of them not empty", grouped(totals.checks), grouped(totals.nonempty_checks));
        let statuses = [Status::Pass, Status::Fail, Status::Deviates, Status::Unsupported, Status::Unreached];
        let rules = statuses.into_iter().filter_map(|status| {
            let count = self.rules.iter().filter(|rule| rule.status == status).count();
            (count > 0).then(|| format!("{count} {status}"))
        });
        let situations = self.situations.iter().map(|(name, count)| (name.as_str(), *count > 0));
        let mutants = self.mutants.iter().map(|mutant| (mutant.name.as_str(), mutant.caught));
        let figures = [
            ("ran", if totals.steps > 0 { ran.join(", ") } else { String::new() }),
            ("checked", if totals.checks > 0 { checked } else { String::new() }),
            ("rules", rules.collect::<Vec<_>>().join(", ")),
            ("situations", score("reached", situations.collect())),
            ("rewrote", self.rewrites.to_string()),
            ("mutants", score("caught", mutants.collect())),
            ("digest", if self.digest.0 > 0 { self.digest.to_string() } else { String::new() }),
        ];
        figures.into_iter().filter(|(_, value)| !value.is_empty()).collect()
    }
}

/// `3 of 5 caught; not a, b`.
fn score(verb: &str, items: Vec<(&str, bool)>) -> String {
    let missed: Vec<&str> = items.iter().filter(|(_, hit)| !hit).map(|(name, _)| *name).collect();
    let score = format!("{} of {} {verb}", items.len() - missed.len(), items.len());
    match missed.len() {
        _ if items.is_empty() => String::new(),
        0 => score,
        1..=NAMES_MAX => format!("{score}; not {}", missed.join(", ")),
        _ => format!("{score}; not {}, …", missed[..NAMES_MAX].join(", ")),
    }
}

fn title(finding: &Finding) -> String {
    let known = if finding.known { "known " } else { "" };
    let features =
        if finding.features.is_empty() { String::new() } else { format!(" [{}]", finding.features.join(", ")) };
    let times = if finding.count > 1 { format!(" ×{}", finding.count) } else { String::new() };
    format!("{known}{} {}{features}{times}", finding.kind, finding.rule)
}

fn ink(finding: &Finding, strict: bool) -> Ink {
    match finding {
        _ if finding.fails(strict) => Ink::Red,
        _ if finding.known => Ink::Dim,
        _ => Ink::Yellow,
    }
}

fn cut(line: &str, characters_max: usize) -> String {
    match line.char_indices().nth(characters_max) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.into(),
    }
}
