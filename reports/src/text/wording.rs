//! How findings and the verdict are put into words, and in which order they are read.

use crate::finding::{Finding, Kind};
use crate::report::Report;
use crate::run::Run;
use crate::text::counted;
use crate::verdict::Verdict;

impl Report {
    pub(crate) fn findings_to_read(&self) -> Vec<(&Run, &Finding)> {
        let mut findings = self.findings();
        findings.sort_by_key(|(_, it)| it.reading_order(self.strict));
        findings
    }

    /// What follows the verdict.
    pub(crate) fn reasons(&self) -> String {
        let mutants: usize = self.runs.iter().map(|run| run.mutants.len()).sum();
        if mutants > 0 && self.verdict() == Verdict::Pass && self.findings().is_empty() {
            format!("{} caught, and none survived", counted(mutants, "mutant"))
        } else {
            self.headline()
        }
    }

    /// The engine's name, with its version if the report has another.
    pub(crate) fn label(&self, run: &Run) -> String {
        let is_shared = self.runs.iter().filter(|other| other.engine.name == run.engine.name).count() > 1;
        if is_shared { run.engine.to_string() } else { run.engine.name.clone() }
    }
}

impl Finding {
    /// Those that fail the run come first and known ones last. Within that the gravest, and then the shortest.
    pub(crate) fn reading_order(&self, strict: bool) -> impl Ord + use<> {
        (!self.fails(strict), self.known, self.kind != Kind::DataLoss, self.kind, self.statements)
    }

    /// The summary of a script's finding begins with `file:line: `. This gives that line, and the rest.
    pub(crate) fn line_and_complaint(&self) -> (Option<usize>, &str) {
        let located = || {
            let (place, complaint) = self.summary.split_once(": ")?;
            let (file, line) = place.rsplit_once(':')?;
            let is_script = [".slt", ".sql", ".test"].iter().any(|extension| file.ends_with(extension));
            is_script.then_some((Some(line.parse().ok()?), complaint))
        };
        located().unwrap_or((None, &self.summary))
    }

    /// What went wrong, in a line.
    pub(crate) fn title(&self) -> &str {
        self.line_and_complaint().1.lines().next().unwrap_or(&self.rule)
    }

    /// How big the repro is, how often the defect was met, and where first.
    pub(crate) fn facts(&self) -> Vec<String> {
        let size = (self.statements > 0).then(|| counted(self.statements, "step"));
        let count = (self.count > 1).then(|| format!("seen {}", counted(self.count, "time")));
        let doubt = (self.confirmed == Some(false)).then(|| "did not fail again when replayed".into());
        [size, count, self.seed.map(|seed| format!("seed {seed}")), doubt].into_iter().flatten().collect()
    }
}
