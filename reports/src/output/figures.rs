//! A run in figures.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use crate::results::rule::Status;
use crate::results::run::{MutantResult, Run};
use crate::text::{counted, grouped, span};

const UNREACHED_NAMED_MAX: usize = 2;

impl Run {
    /// Each figure with its name. Those that do not apply are left out.
    pub(crate) fn figures(&self) -> Vec<(&'static str, String)> {
        let totals = self.totals;
        let mut ran =
            vec![counted(totals.scenarios, "scenario"), counted(totals.steps, "step"), counted(totals.views, "view")];
        if totals.simulated_seconds > 0 {
            ran.push(format!("{} simulated", span(totals.simulated_seconds)));
        }
        let mut checked =
            format!("{}, {} of them not empty", counted(totals.checks, "result"), grouped(totals.nonempty_checks));
        // A report of format 1 may lack this count, and has no writes then either.
        if totals.view_checks > 0 || totals.writes > 0 {
            checked += &format!(", and {} of those from views", grouped(totals.view_checks));
        }
        let share = |part, whole, noun| (part > 0).then(|| format!("{} of {}", grouped(part), counted(whole, noun)));
        let refused = [
            share(totals.views_refused, totals.views.saturating_add(totals.views_refused), "view"),
            share(totals.writes_refused, totals.writes, "write"),
        ];
        let figures = [
            ("ran", if totals.steps > 0 { ran.join(", ") } else { String::new() }),
            ("checked", if totals.checks > 0 { checked } else { String::new() }),
            ("set aside", share(totals.set_aside, totals.seeds, "scenario").unwrap_or_default()),
            ("refused", refused.into_iter().flatten().collect::<Vec<_>>().join(" and ")),
            ("rules", self.rule_counts()),
            ("coverage", reached(&self.coverage, |count| counted(count, "point") + " reached")),
            ("constructs", reached(&self.constructs, |count| format!("{count} tested"))),
            ("rewrote", self.rewrites.to_string()),
            ("stored", self.rewrites.stored_share()),
            ("baseline", self.baseline.name()),
            ("ran twice", self.reruns.to_string()),
            ("digest", if self.digest.0 > 0 { self.digest.to_string() } else { String::new() }),
        ];
        figures.into_iter().filter(|(_, value)| !value.is_empty()).collect()
    }

    /// The commonest reasons for which views and writes were refused.
    pub(crate) fn commonest_refusals(&self, count_max: usize) -> Vec<String> {
        let mut refusals: Vec<_> = self.refusals.iter().collect();
        refusals.sort_by_key(|it| (it.what, Reverse(it.count)));
        let commonest = refusals.chunk_by(|a, b| a.what == b.what).flat_map(|kind| kind.iter().take(count_max));
        commonest.map(|it| format!("{}: {}", counted(it.count, &it.what.to_string()), it.reason)).collect()
    }

    /// The run is a search for planted faults and no more, so its figures say nothing of the engine.
    pub(crate) fn has_only_mutants(&self) -> bool {
        !self.mutants.is_empty() && self.rules.is_empty()
    }

    /// The worst first. The rules for what the engine lacks say nothing about it, and are left out.
    fn rule_counts(&self) -> String {
        let words = [
            (Status::Fail, "broken"),
            (Status::Deviates, "unlike the manual"),
            (Status::Pass, "held"),
            (Status::Unreached, "never tested"),
        ];
        let count = |status| self.rules.iter().filter(|rule| rule.status == status).count();
        let counts = words.into_iter().map(|(status, word)| (count(status), word)).filter(|(count, _)| *count > 0);
        counts.map(|(count, word)| format!("{count} {word}")).collect::<Vec<_>>().join(", ")
    }
}

/// How many of the counts are above 0, and how many are not.
fn reached(counts: &BTreeMap<String, u64>, told: fn(usize) -> String) -> String {
    let missed: Vec<&str> = counts.iter().filter(|(_, count)| **count == 0).map(|it| &**it.0).collect();
    let reached = told(counts.len() - missed.len());
    match missed.len() {
        _ if counts.is_empty() => String::new(),
        // A run on a server lists only the points that it reached, so there is no whole to compare with.
        0 => reached,
        1..=UNREACHED_NAMED_MAX => format!("{reached}, but not {}", missed.join(" or ")),
        count => format!("{reached}, {count} never"),
    }
}

/// How well the planted faults were found.
pub(crate) struct MutantScore<'a> {
    /// The survivors, and then the others from the slowest to the quickest.
    pub hardest_first: Vec<&'a MutantResult>,
}

impl<'a> MutantScore<'a> {
    pub fn of(run: &'a Run) -> Self {
        let mut hardest_first: Vec<_> = run.mutants.iter().collect();
        hardest_first.sort_by_key(|mutant| (mutant.caught, Reverse(mutant.time)));
        Self { hardest_first }
    }

    /// The medians and extremes are of those that were caught: a survivor's time is only when the search gave up.
    pub fn figures(&self) -> Vec<(&'static str, String)> {
        let (caught, survivors): (Vec<&MutantResult>, Vec<&MutantResult>) =
            self.hardest_first.iter().partition(|it| it.caught);
        let mut figures = vec![("caught", format!("{} of {}", caught.len(), self.hardest_first.len()))];
        if !survivors.is_empty() {
            figures.push(("survived", survivors.iter().map(|it| &*it.name).collect::<Vec<_>>().join(", ")));
        }
        let scenarios = median(caught.iter().map(|it| it.scenarios));
        let time = median(caught.iter().map(|it| it.time));
        if let (Some(scenarios), Some(time), Some(slowest)) = (scenarios, time, caught.first()) {
            figures.push(("median", effort(scenarios, time, median(caught.iter().filter_map(|it| it.statements)))));
            let effort = effort(slowest.scenarios, slowest.time, slowest.statements);
            figures.push(("slowest", format!("{}: {effort}", slowest.name)));
        }
        figures
    }
}

fn effort(scenarios: u64, time: Duration, steps: Option<usize>) -> String {
    let repro = steps.map(|steps| format!(", a repro of {}", counted(steps, "step"))).unwrap_or_default();
    format!("{}, {:.2} s{repro}", counted(scenarios, "scenario"), time.as_secs_f64())
}

/// Of an even number, the greater of the middle two.
fn median<T: Ord + Copy>(values: impl Iterator<Item = T>) -> Option<T> {
    let mut values: Vec<T> = values.collect();
    values.sort_unstable();
    values.get(values.len() / 2).copied()
}
