//! Runs a script on an engine. The judge follows every step, and literal results are checked beside it.

use mvcheck_model::{Kind, Objection, Rule, Violation};
use mvcheck_sim::{Session, Stepped, Trial};
use mvcheck_sql::{Capability, Engine, EngineError, Outcome, Profile};

use crate::{Entry, Location, Mismatch, Script};

#[derive(Clone, Debug)]
pub struct Played {
    pub trial: Trial,
    /// For each of the trial's failures: where it is, and both sides if a literal result is what differs.
    pub sites: Vec<(Location, Option<Mismatch>)>,
}

impl Script {
    /// What the engine would need to run this script, if it lacks anything.
    pub fn unmet_need(&self, profile: &Profile) -> Option<String> {
        if self.dialect != profile.dialect && !profile.has(Capability::AnyDialect) {
            return Some(format!("the {} dialect", self.dialect));
        }
        self.needs
            .iter()
            .find(|need| !profile.has(**need))
            .map(|need| format!("the capability `{need}`"))
    }

    /// Goes on after a finding of the judge's, unless the engine is gone. A literal result that differs ends the
    /// script, since the results after it were written for another state.
    pub fn play(&self, engine: &mut dyn Engine) -> Played {
        let mut sites = Vec::new();
        let mut kept = Vec::new();
        let mut trial = Trial::conduct(engine, self.dialect, |trial, session| {
            for entry in &self.entries {
                let (mut stepped, mismatch) = self.take(entry, session)?;
                let breaks_law =
                    stepped.violation().is_some_and(|violation| violation.kind != Kind::Deviation);
                if let Some(mismatch) = mismatch.as_ref().filter(|_| !breaks_law) {
                    (stepped.objection, stepped.witness) =
                        (Some(literal_violation(entry, mismatch, &stepped.outcome)), None);
                }
                let is_gone = stepped
                    .violation()
                    .is_some_and(|it| matches!(it.kind, Kind::Crash | Kind::Hang));
                kept.extend(shown_rule(entry, &stepped.outcome));
                trial.record(session, &entry.step, stepped);
                let site = (entry.location.clone(), mismatch.clone().filter(|_| !breaks_law));
                sites.resize(trial.failures.len(), site);
                if is_gone || mismatch.is_some() {
                    break;
                }
            }
            Ok(())
        });
        if trial.failures.is_empty() && trial.stopped.is_none() && !self.is_repro {
            kept.into_iter().for_each(|rule| *trial.tally.rules.entry(rule).or_default() += 1);
        }
        Played { trial, sites }
    }

    fn take(
        &self,
        entry: &Entry,
        session: &mut Session<&mut dyn Engine>,
    ) -> Result<(Stepped, Option<Mismatch>), EngineError> {
        let mut retries =
            entry.expected.retry.iter().flat_map(|retry| {
                std::iter::repeat_n(retry.backoff, retry.attempts.saturating_sub(1))
            });
        loop {
            let stepped = session.step(&entry.step)?;
            let mismatch = entry.expected.check(&stepped.outcome).err().filter(|_| !self.is_repro);
            match retries.next().filter(|_| mismatch.is_some() && stepped.violation().is_none()) {
                Some(backoff) => std::thread::sleep(backoff),
                None => return Ok((stepped, mismatch)),
            }
        }
    }
}

/// The rule that a record puts to the test, by listing rows or by expecting an error.
fn shown_rule(entry: &Entry, outcome: &Outcome) -> Option<Rule> {
    let shows = entry.expected.has_rows()
        || (entry.expected.is_stated() && !matches!(outcome, Outcome::Done(_)));
    shows.then(|| rule_of(entry))
}

fn rule_of(entry: &Entry) -> Rule {
    let plain =
        if entry.expected.has_rows() { Rule::QueryMatchesModel } else { Rule::TableMatchesModel };
    entry.rule.as_ref().and_then(|rule| rule.parse().ok()).unwrap_or(plain)
}

fn literal_violation(entry: &Entry, mismatch: &Mismatch, outcome: &Outcome) -> Objection {
    let first_line = |text: &str| text.lines().next().unwrap_or("nothing").to_owned();
    let (kind, summary) = match outcome {
        Outcome::Failed(_) => {
            (Kind::Error, format!("the step gave {}", first_line(&mismatch.actual)))
        }
        _ if entry.expected.has_rows() => {
            (Kind::WrongResult, "the rows are not those that the script lists".into())
        }
        _ => (
            Kind::WrongResult,
            format!("the step should have given {}", first_line(&mismatch.expected)),
        ),
    };
    Violation::new(rule_of(entry), kind, summary).into()
}
