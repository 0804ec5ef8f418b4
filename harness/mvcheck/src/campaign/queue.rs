//! The failures that a campaign keeps, the order in which they are shrunk, and the findings that they end as.
//!
//! Shrinking on a server is slow, so a failure that looks like a finding waits until the others have had their turn.
//! If its turn never comes, it is counted with that finding, and as unexamined.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use mvcheck_reports::{Finding, FindingKind, Grouping, joined};
use mvcheck_sim::Failure;

/// Past either limit, failures are counted and not kept.
pub(super) const KEPT_MAX: usize = 2000;
const KEPT_STEPS_MAX: usize = 200_000;
/// Failures take much more room as syntax than as text. Past this many steps, they are run again when their turn comes.
const HELD_STEPS_MAX: usize = 20_000;
/// How many of the kept failures one that is not kept is compared with.
const COMPARED_MAX: usize = 50;

#[derive(Default)]
pub(super) struct Queue {
    /// By name. A seed that runs again after a kill gives its failures the same names, and so they count once.
    cases: BTreeMap<String, KeptFailure>,
    kept_steps: usize,
    held_steps: usize,
    /// What the shrunk cases came to.
    findings: Vec<Finding>,
}

struct KeptFailure {
    /// Only its outline, if the whole is on disk.
    finding: Finding,
    held: Option<Failure>,
    stage: Examination,
    /// It has been seen not to fail the run.
    is_cleared: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Examination {
    Waiting,
    /// It is being shrunk, or could not be.
    Taken,
    Shrunk,
}

/// Which of the waiting failures may have their turn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Due {
    /// Those that look like no finding.
    Novelties,
    /// The others too.
    Repeats,
    /// The search is over.
    All,
}

/// A failure whose turn has come.
pub(super) struct Turn {
    pub name: String,
    pub finding: Finding,
    pub held: Option<Failure>,
}

/// What is left in memory of a finding that is on disk.
pub(super) fn outline_of(finding: Finding) -> Finding {
    Finding {
        script: Default::default(),
        steps: Default::default(),
        right_rows: Default::default(),
        timeline: Default::default(),
        missing: Default::default(),
        extra: Default::default(),
        ..finding
    }
}

pub(super) fn not_fully_shrunk(mut finding: Finding) -> Finding {
    for text in [&mut finding.title, &mut finding.summary].into_iter().filter(|text| !text.is_empty()) {
        text.push_str(" (not fully shrunk)");
    }
    finding
}

fn is_alike(a: &Finding, b: &Finding) -> bool {
    a.kind == b.kind && a.rule == b.rule
}

/// It shows in the same way, and has all that the shrunk one has. That is no evidence, and only sets priorities.
pub(super) fn looks_like(failure: &Finding, shrunk: &Finding) -> bool {
    is_alike(failure, shrunk)
        && failure.signature == shrunk.signature
        && shrunk.features.iter().all(|feature| failure.features.contains(feature))
}

/// How it shows, and what its query does beyond its views. A wrongly rewritten query has been simplified already.
fn sketch(failure: &Finding) -> (&str, &str, Vec<&str>) {
    let at = |place| failure.features.iter().filter_map(move |feature| feature.strip_prefix(place));
    (&failure.rule, &failure.signature, at("query:").filter(|word| !at("view:").any(|it| it == *word)).collect())
}

impl Queue {
    pub fn with_findings(findings: Vec<Finding>) -> Self {
        Self { findings, ..Self::default() }
    }

    pub fn restore(&mut self, name: String, finding: Finding, is_shrunk: bool) {
        self.keep(name.clone(), outline_of(finding), None);
        self.cases
            .entry(name)
            .and_modify(|case| case.stage = if is_shrunk { Examination::Shrunk } else { Examination::Waiting });
    }

    fn at(&self, stage: Examination) -> impl Iterator<Item = (&String, &Finding)> + Clone {
        self.cases.iter().filter(move |(_, case)| case.stage == stage).map(|(name, case)| (name, &case.finding))
    }

    fn unshrunk(&self) -> impl Iterator<Item = (&String, &Finding)> {
        self.at(Examination::Waiting).chain(self.at(Examination::Taken))
    }

    /// The kept failure that this one should be counted with, if it is not to be kept itself. One that looks like a
    /// known defect gets half the room, so that those cannot crowd out a new one.
    pub fn counted_with(&self, name: &str, failure: &Finding, looks_known: bool) -> Option<String> {
        let share = if looks_known { 2 } else { 1 };
        let is_full = self.cases.len() * share >= KEPT_MAX || self.kept_steps * share >= KEPT_STEPS_MAX;
        let mut alike = self.at(Examination::Waiting).filter(|(_, other)| is_alike(failure, other));
        let shared = |other: &Finding| other.features.iter().filter(|it| failure.features.contains(it)).count();
        let chosen = match failure.kind {
            _ if self.cases.contains_key(name) => None,
            // One example says all that there is to say about a deviation.
            FindingKind::Deviation => alike.find(|(_, other)| other.seed <= failure.seed),
            _ if is_full => alike.take(COMPARED_MAX).max_by_key(|(_, other)| shared(other)),
            _ => None,
        };
        chosen.map(|(name, _)| name.clone())
    }

    pub fn count_with(&mut self, name: &str, count: u64) {
        if let Some(case) = self.cases.get_mut(name) {
            case.finding.count = case.finding.count.saturating_add(count);
        }
    }

    pub fn keep(&mut self, name: String, finding: Finding, failure: Option<Failure>) {
        let held = failure.filter(|_| self.held_steps < HELD_STEPS_MAX);
        self.held_steps += held.as_ref().map_or(0, |it| it.events.len());
        if let Some(case) = self.cases.get_mut(&name) {
            case.finding = Finding { count: case.finding.count, ..finding };
            case.held = held;
        } else {
            self.kept_steps = self.kept_steps.saturating_add(finding.statements.min(KEPT_STEPS_MAX));
            self.cases.insert(name, KeptFailure { finding, held, stage: Examination::Waiting, is_cleared: false });
        }
    }

    /// Jobs finish out of order, so a deviation may have been kept several times. The lowest seed's stands for all.
    pub fn settle_repeated_deviations(&mut self) {
        let waiting = self.cases.values_mut().filter(|it| it.stage == Examination::Waiting);
        let mut deviations: Vec<_> = waiting.filter(|it| it.finding.kind == FindingKind::Deviation).collect();
        deviations.sort_by_key(|it| (it.finding.rule.clone(), it.finding.seed));
        deviations.dedup_by(|later, first| {
            let is_repeat = is_alike(&later.finding, &first.finding);
            if is_repeat {
                first.finding.count = first.finding.count.saturating_add(later.finding.count);
                later.stage = Examination::Shrunk;
            }
            is_repeat
        });
    }

    /// The failure most likely to be something new: unexplained, unlike those being shrunk, and with the least in it.
    pub fn take(&mut self, due: Due, known: &[Finding]) -> Option<Turn> {
        let in_progress: BTreeSet<&str> = self.at(Examination::Taken).map(|(_, it)| it.rule.as_str()).collect();
        let mut turns: BTreeMap<_, usize> = BTreeMap::new();
        for (_, failure) in self.at(Examination::Shrunk).chain(self.at(Examination::Taken)) {
            *turns.entry(sketch(failure)).or_default() += 1;
        }
        // An error's own words say more than what the statement had in it.
        let explains = |failure: &Finding, shrunk: &Finding| {
            looks_like(failure, shrunk)
                || (failure.kind != FindingKind::WrongResult
                    && is_alike(failure, shrunk)
                    && failure.signature == shrunk.signature)
        };
        let explanations =
            |failure: &Finding| self.findings.iter().chain(known).filter(|it| explains(failure, it)).take(3).count();
        let rank = |failure: &Finding| {
            let explanations = explanations(failure);
            let turns = turns.get(&sketch(failure)).map_or(0, |turns| 2.min(*turns));
            // Unless one of its kind has had a turn, it would be reported as new, however well known its defect is.
            let has_finding = self.findings.iter().any(|it| it.defect().is_some() && looks_like(failure, it));
            let is_busy = in_progress.contains(failure.rule.as_str());
            (has_finding, turns, explanations, is_busy, failure.features.len(), failure.seed)
        };
        // A deviation hides nothing, and each attempt at a hang would cost the search a whole deadline.
        // The twin of one that is being shrunk may be explained by it.
        let can_wait = |failure: &Finding| {
            let is_its_twin =
                |(_, other): (_, &Finding)| is_alike(failure, other) && failure.signature == other.signature;
            matches!(failure.kind, FindingKind::Deviation | FindingKind::Hang)
                || self.at(Examination::Taken).any(is_its_twin)
                || (due == Due::Novelties && explanations(failure) > 0)
        };
        let waiting = self.at(Examination::Waiting).filter(|(_, failure)| due == Due::All || !can_wait(failure));
        let name = waiting.min_by_key(|(_, failure)| rank(failure))?.0.clone();
        let case = self.cases.get_mut(&name)?;
        case.stage = Examination::Taken;
        self.held_steps -= case.held.as_ref().map_or(0, |it| it.events.len()).min(self.held_steps);
        Some(Turn { name, finding: case.finding.clone(), held: case.held.take() })
    }

    /// Its turn is over. Returns how many failures it stood for.
    pub fn close(&mut self, name: &str) -> u64 {
        self.cases.get_mut(name).map_or(0, |case| {
            case.stage = Examination::Shrunk;
            case.finding.count
        })
    }

    pub fn file(&mut self, finding: Finding) {
        self.findings.push(finding);
        self.findings = joined(mem::take(&mut self.findings));
    }

    /// It is counted with a finding that it looks like, or else listed as far as it got.
    pub fn file_unexamined(&mut self, failure: Finding) {
        match self.findings.iter_mut().find(|finding| finding.defect().is_some() && looks_like(&failure, finding)) {
            Some(finding) => finding.count = finding.count.saturating_add(failure.count),
            None => self.file(failure),
        }
    }

    /// Failures that were never shrunk and that no finding explains get one for each rule. `whole` reads one from disk.
    pub fn findings(&self, whole: impl Fn(&str) -> Option<Finding>) -> Vec<Finding> {
        let mut unshrunk: Vec<_> = self.unshrunk().collect();
        unshrunk.sort_by_key(|(_, it)| (it.features.len(), it.statements, it.seed));
        let mut findings = self.findings.clone();
        for (name, failure) in unshrunk {
            let is_catch_all = |finding: &Finding| finding.grouping == Grouping::Rule && is_alike(finding, failure);
            let looks_alike = |finding: &Finding| finding.defect().is_some() && looks_like(failure, finding);
            let fitting = findings.iter_mut().filter(|finding| looks_alike(finding) || is_catch_all(finding));
            match fitting.max_by_key(|finding| (finding.grouping == Grouping::Conditions, finding.features.len())) {
                Some(finding) => finding.count = finding.count.saturating_add(failure.count),
                None => {
                    let found = whole(name).unwrap_or_else(|| failure.clone());
                    findings.push(not_fully_shrunk(Finding {
                        count: failure.count,
                        grouping: Grouping::Rule,
                        ..found
                    }));
                }
            }
        }
        findings
    }

    pub fn shrunk_findings(&self) -> &[Finding] {
        &self.findings
    }

    pub fn unexamined(&self) -> u64 {
        self.unshrunk().filter(|(_, failure)| failure.kind != FindingKind::Deviation).count() as u64
    }

    /// Once there are many, drops those of these shrunk failures that no seed will give again, and returns their names.
    pub fn forget(
        &mut self,
        shrunk: &BTreeSet<String>,
        is_done_with: impl Fn(Option<u64>, bool) -> bool,
    ) -> Vec<String> {
        if shrunk.len() < KEPT_MAX / 8 {
            return Vec::new();
        }
        let is_stale = |name: &String, case: &mut KeptFailure| {
            shrunk.contains(name) && is_done_with(case.finding.seed, case.is_cleared)
        };
        let forgotten: Vec<(String, KeptFailure)> = self.cases.extract_if(.., is_stale).collect();
        for (_, case) in &forgotten {
            self.kept_steps = self.kept_steps.saturating_sub(case.finding.statements.min(KEPT_STEPS_MAX));
        }
        forgotten.into_iter().map(|(name, _)| name).collect()
    }

    pub fn shrunk_names(&self) -> BTreeSet<String> {
        self.at(Examination::Shrunk).map(|(name, _)| name.clone()).collect()
    }

    pub fn unshrunk_counts(&self) -> BTreeMap<String, u64> {
        self.unshrunk().map(|(name, failure)| (name.clone(), failure.count)).collect()
    }

    /// How many of the kept failures have been shrunk, and how many there are.
    pub fn shrunk_of_kept(&self) -> (usize, usize) {
        (self.at(Examination::Shrunk).count(), self.cases.len())
    }

    pub fn has_waiting(&self) -> bool {
        self.at(Examination::Waiting).next().is_some()
    }

    pub fn failures(&self) -> u64 {
        self.unshrunk().map(|(_, it)| it).chain(&self.findings).fold(0, |sum, it| sum.saturating_add(it.count))
    }

    pub fn broken_rules(&self) -> BTreeSet<&str> {
        self.cases.values().map(|case| case.finding.rule.as_str()).collect()
    }

    pub fn first_uncleared_seed(&self) -> Option<u64> {
        self.cases.values().filter(|case| !case.is_cleared).filter_map(|case| case.finding.seed).min()
    }

    pub fn clear_all(&mut self) {
        for case in self.cases.values_mut() {
            case.is_cleared = true;
        }
    }
}
