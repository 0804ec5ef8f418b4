//! What a command leaves behind: the summary on the terminal, and the report's files.

use std::io::Write;
use std::path::Path;

use mvcheck_model::Rule;
use mvcheck_reports::{Engine, Inconclusive, Report, Run, Style, Verdict};
use strum::VariantArray;

use super::{Context, Stop, bad_usage};
use crate::engines::EngineSpec;
use crate::known;

const OUT_DEFAULT: &str = "mvcheck-out";

/// A reader that has gone, as `head` does, is no reason to fail.
pub(super) fn print(text: &str) {
    let _ = std::io::stdout().write_all(text.as_bytes());
}

impl Context {
    fn out(&self) -> &Path {
        self.common.out.as_deref().unwrap_or(Path::new(OUT_DEFAULT))
    }

    pub(super) fn add_replay_commands(&self, run: &mut Run) {
        let mut options = Vec::new();
        if self.engine != EngineSpec::Sqlite {
            options.extend(["--engine".into(), self.engine.to_string()]);
        }
        options.extend(self.common.mutant.iter().flat_map(|mutant| ["--mutant".into(), mutant.clone()]));
        options.extend(self.common.allow_global.then(|| "--allow-global".into()));
        for finding in &mut run.findings {
            let repro = self.out().join(finding.repro(&run.engine)).to_string_lossy().into_owned();
            let words = ["mvcheck", "replay", &repro].into_iter().chain(options.iter().map(String::as_str));
            finding.replay = shlex::Quoter::new().allow_nul(true).join(words).unwrap_or_default();
        }
    }

    pub(super) fn publish(&self, mut report: Report) -> Result<Verdict, Stop> {
        report.strict |= self.common.strict || known::has_no_excuse(&report);
        if let Some(known) = &self.known {
            known.mark(&mut report);
            let note = |entry: &mvcheck_reports::KnownFinding| {
                format!("known and not seen in this run: {} {} {}", entry.rule, entry.kind, entry.features.join(" "))
            };
            let unseen: Vec<String> = known.unseen(&report).into_iter().map(note).collect();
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
