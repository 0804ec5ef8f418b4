//! The runs of one or more engines, and the one verdict on them.

use crate::merging::combine::Merge;
use crate::results::digest::Digest;
use crate::results::finding::Finding;
use crate::results::run::{Run, Timing, Totals};
use crate::verdict::Verdict;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// Deviations fail the run.
    pub strict: bool,
    /// One for each engine and version, in order, as [`Report::add`] keeps them.
    pub runs: Vec<Run>,
}

impl From<Run> for Report {
    fn from(run: Run) -> Self {
        let mut report = Self::default();
        report.add(run);
        report
    }
}

impl Report {
    /// Merges the run into its engine's.
    pub fn add(&mut self, run: Run) {
        let index = self.runs.binary_search_by(|ours| ours.engine.cmp(&run.engine)).unwrap_or_else(|index| {
            self.runs.insert(index, Run::new(run.engine.clone()));
            index
        });
        self.runs[index].merge(run);
    }

    pub fn merge(&mut self, other: Self) {
        self.strict |= other.strict;
        for run in other.runs {
            self.add(run);
        }
    }

    pub fn is_of_built_in_engines(&self) -> bool {
        self.runs.iter().all(|run| run.engine.is_built_in())
    }

    pub fn verdict(&self) -> Verdict {
        self.runs.iter().map(|run| run.verdict(self.strict)).max().unwrap_or(Verdict::Inconclusive)
    }

    pub fn digest(&self) -> Digest {
        self.runs.iter().map(|run| run.digest).sum()
    }

    pub fn totals(&self) -> Totals {
        self.sum(|run| run.totals)
    }

    pub fn timing(&self) -> Timing {
        self.sum(|run| run.timing)
    }

    /// Every finding with its run: those that fail the run first, known ones last.
    pub fn findings(&self) -> Vec<(&Run, &Finding)> {
        let mut findings: Vec<_> =
            self.runs.iter().flat_map(|run| run.findings.iter().map(move |finding| (run, finding))).collect();
        findings.sort_by_key(|(_, finding)| (!finding.fails(self.strict), finding.known));
        findings
    }

    /// The reasons for the verdict, in a line.
    pub(crate) fn headline(&self) -> String {
        let findings = self.findings();
        let failing = findings.iter().filter(|(_, finding)| finding.fails(self.strict)).count();
        let known = findings.iter().filter(|(_, finding)| finding.known).count();
        let survivors = self.runs.iter().flat_map(|run| &run.mutants).filter(|mutant| !mutant.caught).count();
        let is_gate = !self.runs.is_empty() && self.runs.iter().all(|run| !run.baseline.is_absent());
        let (one, many) = if is_gate { ("regression", "regressions") } else { ("finding", "findings") };
        let counts = [
            (failing, one, many),
            (findings.len() - failing - known, "deviation", "deviations"),
            (known, "known finding", "known findings"),
            (survivors, "mutant survived", "mutants survived"),
        ];
        let phrase = |(count, one, many)| format!("{count} {}", if count == 1 { one } else { many });
        let mut parts: Vec<String> = counts.into_iter().filter(|(count, ..)| *count > 0).map(phrase).collect();
        if self.runs.iter().any(Run::is_unfinished) {
            parts.push("the work was not finished".into());
        } else if self.runs.is_empty() {
            parts.push("nothing was checked".into());
        } else if let Some(shortfall) = self.runs.iter().flat_map(|run| run.shortfalls(self.strict)).next() {
            parts.push(shortfall.headline);
        }
        if parts.is_empty() { format!("no {many}") } else { parts.join(", ") }
    }

    fn sum<T: Merge + Default>(&self, part: impl Fn(&Run) -> T) -> T {
        let mut sum = T::default();
        for run in &self.runs {
            sum.merge(part(run));
        }
        sum
    }
}
