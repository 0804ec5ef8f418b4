//! How findings and the verdict are put into words, and in which order they are read.

use crate::merging::shape::Shape;
use crate::report::Report;
use crate::results::finding::{Finding, FindingKind, Grouping};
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

    /// Whether its features are known to be needed, or are merely there.
    pub(crate) fn features_verb(&self) -> &'static str {
        if self.grouping == Grouping::Conditions { "needs" } else { "uses" }
    }

    /// A line for each other shape that was attributed to it.
    pub(crate) fn also_seen(&self) -> Vec<String> {
        let line = |(Shape { rule, signature, features, .. }, count): (Shape, u64)| {
            format!("{} as {rule}, {signature}: {}", counted(count, "time"), features.join(", ")).replace(", :", ":")
        };
        self.other_shapes().map(line).collect()
    }
}
