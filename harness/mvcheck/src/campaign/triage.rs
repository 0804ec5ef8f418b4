//! From many failures to a line for each defect.
//!
//! A shrunk failure's features are its defect's trigger. Shrinking on a server is slow, so a failure that contains
//! a trigger already found waits until those that contain none have had their turn. If its turn never comes, it is
//! counted with that trigger.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use mvcheck_model::{Kind, Rule};
use mvcheck_sim::{Failure, Features, Shrunk, features, shrink, slice};

use super::locked;
use super::progress::Progress;
use crate::ledger::{Ledger, finding};
use crate::workers::Workers;

/// Past this many steps in all, further failures are counted and not kept.
const STEPS_KEPT_MAX: usize = 150_000;

/// After its first round the shrinker gains little, so on a slow engine the next failure goes first.
const LATER_ROUNDS_WITHIN: Duration = Duration::from_secs(25);

#[derive(Default)]
pub(super) struct Triage {
    waiting: Vec<Case>,
    steps_kept: usize,
    /// What the workers are shrinking now.
    in_hand: Vec<(Rule, Features)>,
    shrunk: Vec<Case>,
    /// How many failures of each rule have been taken up.
    turns: BTreeMap<Rule, usize>,
}

struct Case {
    seed: u64,
    failure: Failure,
    features: Features,
    count: u64,
    is_minimal: bool,
}

impl Case {
    fn sort(&self) -> (Rule, Kind) {
        (self.failure.violation.rule, self.failure.violation.kind)
    }

    /// Whether this failure may be nothing but the other's defect again.
    fn contains(&self, other: &Self) -> bool {
        let ((rule, kind), (other_rule, other_kind)) = (self.sort(), other.sort());
        // A trigger of no features at all would swallow everything.
        let has_trigger =
            other.features.is_subset(&self.features) && (!other.features.is_empty() || self.features.is_empty());
        rule.reduces_to(other_rule) && kind == other_kind && has_trigger
    }
}

impl Triage {
    pub fn add(&mut self, seed: u64, failure: Failure) {
        let case = Case { seed, features: features(&slice(&failure)), failure, count: 1, is_minimal: false };
        // One example says all that there is to say about a deviation.
        let is_surplus = self.steps_kept > STEPS_KEPT_MAX || case.sort().1 == Kind::Deviation;
        let shared = |other: &&mut Case| other.features.intersection(&case.features).count();
        match self.waiting.iter_mut().filter(|other| is_surplus && other.sort() == case.sort()).max_by_key(shared) {
            Some(alike) if alike.sort().1 == Kind::Deviation && case.seed < alike.seed => {
                *alike = Case { count: alike.count + 1, ..case }
            }
            Some(alike) => alike.count += 1,
            None => {
                self.steps_kept += case.failure.events.len();
                self.waiting.push(case);
            }
        }
    }

    /// The failure most likely to be something new: unexplained, unlike those in hand, and with the least in it.
    fn take(&mut self) -> Option<Case> {
        let rank = |case: &Case| {
            let rule = case.sort().0;
            let explanations = self.shrunk.iter().filter(|shrunk| case.contains(shrunk)).count().min(3);
            let is_in_hand = self.in_hand.iter().any(|(other, _)| *other == rule);
            let turns = self.turns.get(&rule).copied().unwrap_or(0).min(2);
            (explanations, turns, is_in_hand, case.features.len(), case.seed)
        };
        let index = (0..self.waiting.len()).min_by_key(|index| rank(&self.waiting[*index]))?;
        let case = self.waiting.swap_remove(index);
        *self.turns.entry(case.sort().0).or_default() += 1;
        self.in_hand.push((case.sort().0, case.features.clone()));
        Some(case)
    }

    fn file(&mut self, taken: Case, shrunk: Option<Shrunk>) {
        self.in_hand.retain(|(rule, features)| (*rule, features) != (taken.sort().0, &taken.features));
        match shrunk.filter(|it| it.is_minimal || it.failure.events.len() < taken.failure.events.len()) {
            Some(Shrunk { failure, is_minimal }) => {
                self.group(Case { features: features(&failure), failure, is_minimal, ..taken });
            }
            None => self.waiting.push(taken),
        }
    }

    /// Puts the case with the others that have its trigger. The shortest repro stands for them all.
    fn group(&mut self, case: Case) {
        let Some(same) = self.shrunk.iter_mut().find(|it| it.sort() == case.sort() && it.features == case.features)
        else {
            return self.shrunk.push(case);
        };
        let (count, is_minimal) = (same.count + case.count, same.is_minimal || case.is_minimal);
        if (case.failure.events.len(), case.seed) < (same.failure.events.len(), same.seed) {
            *same = case;
        }
        (same.count, same.is_minimal) = (count, is_minimal);
    }

    /// A case that contains another's trigger is not shown to be another defect, and joins it. Cases that were
    /// never shrunk and contain no trigger get a line for each rule.
    fn into_cases(self) -> Vec<Case> {
        let mut lines: Vec<Case> = Vec::new();
        let mut catch_alls: Vec<Case> = Vec::new();
        for (mut cases, is_shrunk) in [(self.shrunk, true), (self.waiting, false)] {
            cases.sort_by_key(|it| (it.features.len(), it.failure.events.len(), it.seed));
            for case in cases {
                let trigger =
                    lines.iter_mut().filter(|line| case.contains(line)).max_by_key(|line| line.features.len());
                match trigger.or(catch_alls.iter_mut().find(|line| line.sort() == case.sort())) {
                    Some(line) => line.count += case.count,
                    None if is_shrunk => lines.push(case),
                    None => catch_alls.push(case),
                }
            }
        }
        lines.into_iter().chain(catch_alls).collect()
    }
}

/// Shrinks as many failures as the time allows. One that is under way when it runs out gets a quarter as long again.
pub(super) fn resolve(triage: Mutex<Triage>, workers: &mut Workers, time: Duration) -> Ledger {
    let (start, profile) = (Instant::now(), workers.profile().clone());
    let progress = Progress::start(locked(&triage).waiting.len() as u64, Some(time));
    let errors = workers.each(|engine| {
        while start.elapsed() < time && !engine.must_stop() {
            let case = locked(&triage).take()?;
            let began = Instant::now();
            let mut has_budget = |round| {
                let is_worth_it = round == 0 || began.elapsed() < LATER_ROUNDS_WITHIN;
                is_worth_it && start.elapsed() < time + time / 4 && !crate::interrupt::requested()
            };
            let shrunk = shrink(engine, case.failure.clone(), &mut has_budget);
            let mut triage = locked(&triage);
            triage.file(case, shrunk.as_ref().ok().cloned());
            progress.count_shrunk(triage.shrunk.len());
            if let Err(error) = shrunk {
                return Some(error);
            }
        }
        None
    });

    let mut ledger = Ledger::default();
    errors.iter().flatten().for_each(|error| ledger.stopped_by(error));
    for case in std::mem::take(&mut *locked(&triage)).into_cases() {
        let mut finding = finding(&case.failure, case.features, Some(case.seed), &profile);
        finding.count = case.count;
        finding.summary += if case.is_minimal { "" } else { " (not fully shrunk)" };
        ledger.findings.push(finding);
    }
    ledger
}
