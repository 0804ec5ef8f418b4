//! How findings and the verdict are put into words, and in which order they are read.

use crate::report::Report;
use crate::results::finding::{Finding, FindingKind, Folded, Grouping};
use crate::results::run::Run;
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
    pub(crate) fn unique_name(&self, run: &Run) -> String {
        let is_shared = self.runs.iter().filter(|other| other.engine.name == run.engine.name).count() > 1;
        if is_shared { run.engine.to_string() } else { run.engine.name.clone() }
    }

    /// The same for people.
    pub(crate) fn label(&self, run: &Run) -> String {
        self.unique_name(run).replacen(&run.engine.name, run.engine.label(), 1)
    }
}

impl Finding {
    /// Those that fail the run come first and known ones last. Within that the gravest, and then the shortest.
    pub(crate) fn reading_order(&self, strict: bool) -> impl Ord + use<> {
        (!self.fails(strict), self.known, self.kind != FindingKind::DataLoss, self.kind, self.statements)
    }

    /// How big the repro is, how often the defect was met, and where first.
    pub(crate) fn facts(&self) -> Vec<String> {
        let size = (self.statements > 0).then(|| counted(self.statements, "step"));
        let count = (self.count > 1).then(|| format!("seen {}", counted(self.count, "time")));
        let doubt = (self.confirmed == Some(false)).then(|| "did not fail again when replayed".into());
        let entry = self.known_as.as_ref().map(|entry| format!("known as {entry}"));
        [size, count, self.seed.map(|seed| format!("seed {seed}")), doubt, entry].into_iter().flatten().collect()
    }

    /// What it has been shown to need, or else what it merely uses, after that verb.
    pub(crate) fn circumstances(&self) -> (&'static str, &[String]) {
        match &self.fingerprint {
            Some(fingerprint) => ("needs", &fingerprint.cures),
            None => (if self.grouping == Grouping::Conditions { "needs" } else { "uses" }, &self.features),
        }
    }

    /// A line for each other way in which its defect has shown.
    pub(crate) fn also_seen(&self) -> Vec<String> {
        let line = |Folded { rule, signature, features, fingerprint, count, .. }: &Folded| {
            let needs = fingerprint.as_ref().map_or(features, |it| &it.cures).join(", ");
            format!("{} as {rule}, {signature}: {needs}", counted(*count, "time")).replace(", :", ":")
        };
        self.folded.iter().map(line).collect()
    }
}
