//! What a command leaves behind: the summary on the terminal, and the report's files.

use std::fmt::Display;
use std::io::Write;
use std::path::Path;

use mvcheck_model::Rule;
use mvcheck_reports::{Engine, Inconclusive, Report, Run, Style, Verdict, printable};
use strum::VariantArray;

use super::{Context, Stop, bad_usage};
use crate::engines::EngineSpec;
use crate::known;

const OUT_DEFAULT: &str = "mvcheck-out";
pub(super) const NOT_SEEN: &str = "known and not seen in this run";

/// A reader that has gone, as `head` does, is no reason to fail.
pub(super) fn print(text: &str) {
    let _ = std::io::stdout().write_all(text.as_bytes());
}

/// Says something about the run that is no part of its report.
pub(super) fn notify(message: impl Display) {
    let lines: Vec<_> = message.to_string().lines().map(|line| printable(line).to_string()).collect();
    let _ = writeln!(std::io::stderr(), "mvcheck: {}", lines.join("\n"));
}

/// The words as a command to paste.
pub(super) fn quoted<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    shlex::Quoter::new().allow_nul(true).join(words).unwrap_or_default()
}

pub(super) fn replay_options(engine: Option<&str>, mutant: Option<&str>, allow_global: bool) -> Vec<String> {
    let engine =
        engine.filter(|engine| *engine != EngineSpec::default().to_string()).map(|engine| ["--engine", engine]);
    let valued = engine.into_iter().chain(mutant.map(|mutant| ["--mutant", mutant])).flatten();
    valued.chain(allow_global.then_some("--allow-global")).map(String::from).collect()
}

impl Context {
    pub(super) fn out(&self) -> &Path {
        self.common.out.as_deref().unwrap_or(Path::new(OUT_DEFAULT))
    }

    pub(super) fn add_replay_commands(&self, run: &mut Run, options: &[String]) {
        for finding in &mut run.findings {
            let repro = self.out().join(finding.repro(&run.engine)).to_string_lossy().into_owned();
            finding.replay =
                quoted(["mvcheck", "replay", &repro].into_iter().chain(options.iter().map(String::as_str)));
        }
    }

    pub(super) fn publish(&self, mut report: Report) -> Result<Verdict, Stop> {
        report.strict |= self.common.strict || known::has_no_excuse(&report);
        if let Some(known) = &self.known {
            known.mark(&mut report);
            let note = |entry: &mvcheck_reports::KnownFinding| {
                format!("{NOT_SEEN}: {} {} {}", entry.rule, entry.kind, entry.features.join(" "))
            };
            let unseen: Vec<String> = known.unseen(&report).into_iter().map(note).collect();
            report.runs.iter_mut().for_each(|run| run.notes.retain(|note| !note.starts_with(NOT_SEEN)));
            report.runs.iter_mut().take(1).for_each(|run| run.notes.extend(unseen.clone()));
        }
        print(&report.summary(Style::for_stdout()));
        if self.common.out.is_some() || !report.findings().is_empty() {
            report.write_all(self.out()).map_err(bad_usage)?;
            print(&format!("The report is in {}\n", self.out().join("report.html").display()));
        }
        Ok(report.verdict())
    }

    /// An engine that cannot be reached leaves a report too, if one was asked for, so that CI can tell why.
    pub(super) fn unreachable(&self, reason: &str) -> Stop {
        let mut run = Run::new(Engine::new(self.engine.to_string(), ""));
        run.inconclusive.push(Inconclusive { reason: reason.into(), count: 1, fatal: true });
        match self.common.out.as_ref().map(|out| Report::from(run).write_all(out)) {
            Some(Err(error)) => Stop::Inconclusive(format!("{reason}\n{error}")),
            _ => Stop::Inconclusive(reason.into()),
        }
    }
}

/// Every rule by section, as Markdown.
pub(super) fn rules() -> String {
    let mut text = String::from(
        "# Rules\n\nA *law* binds every engine that has the feature, and breaking it is a failure. Any other rule is from one\n\
         vendor's manual, and differing from it is a deviation.\n",
    );
    for section in Rule::VARIANTS.chunk_by(|a, b| a.section() == b.section()) {
        text += &format!("\n## {}\n\n", section[0].section());
        for rule in section {
            text += &format!("- `{rule}`{}: {}\n", if rule.is_law() { " (law)" } else { "" }, rule.text());
        }
    }
    text
}
