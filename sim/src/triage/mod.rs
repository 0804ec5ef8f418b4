//! Triage: finds out by experiment which defect a failure is. `docs/findings.md` has examples.
//!
//! The cures of each defect that shows alike are tried on a failure: as it was found, and again with fewer steps. If no
//! defect explains it, it is shrunk in full and every cure is tried. Its narrowest cure then goes to the whole scenario as it was
//! found, and what still fails is examined afresh.

mod cure;
mod diagnosis;
mod mistake;
mod steering;
mod trial;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use mvcheck_model::Kind;
use mvcheck_sql::EngineError;

pub use self::cure::{Circumstance, Cure, Phrasing};
pub use self::diagnosis::Diagnosis;
pub use self::mistake::Mistake;
pub use self::steering::Steering;
use self::trial::{Response, applies, beyond, cures_race, first_failure, may_have_earlier_cause, try_cure};
use crate::database::Database;
use crate::judge::{Failure, Standing, Symptom};
use crate::shrink::{Fidelity, Raced, Runner, Shrunk, shrink_race, shrink_roughly, shrink_with, slice};

/// What a failure has turned out to be.
#[derive(Clone, Debug)]
pub enum Conclusion {
    /// The defect at this index among those that had been seen.
    Seen(usize),
    /// It has been shrunk in full, and has a diagnosis unless it is a deviation. A defect that has been seen may yet
    /// [explain](Diagnosis::explains) it.
    Shrunk(Failure, Option<Diagnosis>),
    /// The budget ran out, or it did not fail again.
    Unexamined(Failure),
}

pub struct Triage<'a> {
    runner: Runner<'a>,
    seen: &'a [Diagnosis],
    has_budget: &'a mut dyn FnMut(usize) -> bool,
}

impl<'a> Triage<'a> {
    /// `seen` are the defects that need not be shrunk again, the commonest first. `has_budget` is asked before each
    /// run, with the shrinker's round from 0.
    pub fn new(engine: &'a mut Database, seen: &'a [Diagnosis], has_budget: &'a mut dyn FnMut(usize) -> bool) -> Self {
        Self { runner: Runner::new(engine), seen, has_budget }
    }

    /// The failure's own conclusion comes first, and then those of the failures that it was hiding.
    pub fn examine(&mut self, failure: Failure) -> Result<Vec<Conclusion>, EngineError> {
        let failure = match shrink_race(&mut self.runner, failure, self.has_budget)? {
            Raced::Stepped(failure) => failure,
            Raced::Racing(shrunk) => return Ok(vec![self.conclude_race(shrunk)?]),
        };
        let mut conclusions = Vec::new();
        let mut waiting = vec![(failure, BTreeSet::new())];
        while let Some((found, mut ruled_out)) = waiting.pop() {
            // What outlives a cure must not be shrunk back into the defect that the cure is for.
            let absent: Vec<&Cure> = ruled_out.iter().filter(|cure| !applies(cure, &found)).collect();
            let is_faithful = |smaller: &Failure| {
                (ruled_out.is_empty() || Symptom::of(&smaller.violation) == Symptom::of(&found.violation))
                    && !absent.iter().any(|cure| applies(cure, smaller))
            };
            let (conclusion, cure) = self.conclude(found.clone(), &is_faithful)?;
            let Some(cure) = cure.filter(|cure| ruled_out.insert(cure.clone())) else {
                conclusions.push(conclusion);
                continue;
            };
            if self.has_slipped(&found, &conclusion, &cure)? {
                waiting.push((found, ruled_out));
                continue;
            }
            conclusions.push(conclusion);
            if (self.has_budget)(0) {
                waiting.extend(beyond(&mut self.runner, &found, &cure)?.into_iter().map(|it| (it, ruled_out.clone())));
            }
        }
        Ok(conclusions)
    }

    /// Each experiment takes many runs, so a race is told from others only by the kinds of step and of view that it needs.
    fn conclude_race(&mut self, Shrunk { failure, is_minimal, .. }: Shrunk) -> Result<Conclusion, EngineError> {
        if !is_minimal {
            return Ok(Conclusion::Unexamined(failure));
        }
        let mut diagnosis = Diagnosis::of_race(&failure);
        for cure in Cure::all_for(&failure.scenario()).into_iter().filter(Cure::tells_races_apart) {
            let cures = cures_race(&mut self.runner, &failure, &cure, &mut || (self.has_budget)(0))?;
            // Runs that were cut short would look like a cure.
            if !(self.has_budget)(0) {
                return Ok(Conclusion::Unexamined(failure));
            } else if cures {
                diagnosis.cures.insert(cure);
            }
        }
        Ok(Conclusion::Shrunk(failure, Some(diagnosis)))
    }

    /// Whether shrinking has led to a defect that has been seen, by bringing in what the failure never had. To drop a
    /// table's rows, for one, brings in every defect of empty tables.
    fn has_slipped(&mut self, found: &Failure, conclusion: &Conclusion, cure: &Cure) -> Result<bool, EngineError> {
        let defect = match conclusion {
            Conclusion::Seen(index) => &self.seen[*index],
            Conclusion::Shrunk(_, Some(own)) if self.seen.iter().any(|seen| seen.explains(own)) => own,
            _ => return Ok(false),
        };
        if !cure.is_narrow() || applies(cure, found) {
            return Ok(false);
        }
        // Its narrowest cure may be only the shortest way to the same symptom.
        for other in defect.narrow_cures().filter(|_| Symptom::of(&found.violation) == defect.symptom) {
            if matches!(try_cure(&mut self.runner, found, other, 1)?, Response::Passes) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Also gives the narrowest cure that has been seen to work.
    fn conclude(&mut self, found: Failure, fidelity: Fidelity) -> Result<(Conclusion, Option<Cure>), EngineError> {
        // Most failures of a large scenario need none of its size, and every experiment would pay for it.
        let mut failure = found;
        let mut needs_size = false;
        if (self.has_budget)(0) {
            match try_cure(&mut self.runner, &slice(&failure), &Circumstance::ManyRows.into(), 1)? {
                Response::Fails(small) if small.standing == failure.standing && fidelity(&small) => failure = *small,
                response => needs_size = matches!(response, Response::Passes),
            }
        }
        // Plainer values and fewer columns make many rows equal, and a defect of duplicates would take the blame.
        let is_distinct = |it: &Failure| it.violation.expected.as_ref().is_some_and(|rows| rows.iter().all_unique());
        let stays_distinct = needs_size && is_distinct(&failure);
        let fidelity: Fidelity = &|smaller| fidelity(smaller) && (!stays_distinct || is_distinct(smaller));
        // Only its own repro can show that a failure which the baseline has in another form is a regression.
        if failure.standing == Standing::New && !self.seen.is_empty() {
            if let Some(seen) = self.recognise(&slice(&failure))? {
                return Ok(seen);
            }
            failure = shrink_roughly(&mut self.runner, failure, fidelity, self.has_budget)?;
            if let Some(seen) = self.recognise(&failure)? {
                return Ok(seen);
            }
        }
        let mut taken_out = BTreeSet::new();
        loop {
            let Shrunk { failure: shrunk, is_minimal, tries } =
                shrink_with(&mut self.runner, failure, fidelity, self.has_budget)?;
            if !is_minimal {
                return Ok((Conclusion::Unexamined(shrunk), None));
            } else if shrunk.violation.kind == Kind::Deviation || shrunk.standing == Standing::Old {
                return Ok((Conclusion::Shrunk(shrunk, None), None));
            }
            match self.diagnose(&shrunk, tries, &mut taken_out)? {
                Diagnosing::Diagnosed(diagnosis) => {
                    let cure = diagnosis.narrowest_cure().cloned();
                    return Ok((Conclusion::Shrunk(shrunk, Some(diagnosis)), cure));
                }
                Diagnosing::Compound(part) => failure = *part,
                Diagnosing::OutOfBudget => return Ok((Conclusion::Unexamined(shrunk), None)),
            }
        }
    }

    /// Tries the cures of each defect that shows alike, on a failure that is not yet minimal.
    fn recognise(&mut self, failure: &Failure) -> Result<Option<(Conclusion, Option<Cure>)>, EngineError> {
        let unexamined = Diagnosis::of(failure);
        let at_best = |defect: &Diagnosis| Diagnosis { cures: defect.cures.clone(), ..unexamined.clone() };
        if !may_have_earlier_cause(failure) && !self.seen.iter().any(|defect| defect.is_shown_by(&at_best(defect))) {
            return Ok(None);
        }
        // A failure that comes and goes would seem to be cured by anything, so it must fail once more.
        let first = if (self.has_budget)(0) { first_failure(&mut self.runner, failure)? } else { None };
        let Some(failure) = first else { return Ok(None) };
        let mut shown = Diagnosis::of(&failure);
        let mut responses = BTreeMap::new();
        let mut is_applicable = BTreeMap::new();
        for (index, defect) in self.seen.iter().enumerate() {
            // There is no point in a run unless the best outcome would be enough.
            let applicable = defect
                .cures
                .iter()
                .filter(|cure| *is_applicable.entry(*cure).or_insert_with(|| applies(cure, &failure)));
            if !defect.is_shown_by(&Diagnosis { cures: defect.cures.clone(), ..shown.clone() }) {
                continue;
            }
            let mut hoped = Diagnosis { cures: applicable.cloned().collect(), ..shown.clone() };
            shown.cures.clear();
            for cure in &defect.cures {
                if !defect.is_shown_by(&hoped) || !(self.has_budget)(0) {
                    break;
                }
                let response = match responses.entry(cure) {
                    Entry::Occupied(entry) => entry.into_mut(),
                    Entry::Vacant(entry) => entry.insert(try_cure(&mut self.runner, &failure, cure, 1)?),
                };
                match response {
                    Response::Passes => shown.cures.insert(cure.clone()),
                    // Beside a cure that has been seen to work, one that only drops the failing step does no harm.
                    Response::NotReached if !shown.cures.is_empty() => shown.cures.insert(cure.clone()),
                    _ => hoped.cures.remove(cure),
                };
                if defect.is_shown_by(&shown) {
                    return Ok(Some((Conclusion::Seen(index), shown.narrowest_cure().cloned())));
                }
            }
        }
        Ok(None)
    }

    /// Tries every cure on a minimal failure. `taken_out` are those that have split it before.
    fn diagnose(
        &mut self,
        failure: &Failure,
        tries: usize,
        taken_out: &mut BTreeSet<Cure>,
    ) -> Result<Diagnosing, EngineError> {
        let mut diagnosis = Diagnosis::of(failure);
        for cure in Cure::all_for(&failure.scenario()) {
            // Rows that a view is built over are often just the shortest way to have some.
            let is_telling = |it: &Cure| it.is_narrow() || it.is_broad();
            if cure == Circumstance::Build.into() && diagnosis.cures.iter().any(is_telling) {
                continue;
            } else if !(self.has_budget)(0) {
                return Ok(Diagnosing::OutOfBudget);
            }
            match try_cure(&mut self.runner, failure, &cure, tries)? {
                Response::Passes => _ = diagnosis.cures.insert(cure),
                // The shrinker has shown that whatever is left is needed, even where nothing valid remains without it.
                Response::NotReached if !cure.is_swap() => _ = diagnosis.cures.insert(cure),
                Response::Fails(part)
                    if diagnosis.symptom == Symptom::WrongValues
                        && Symptom::of(&part.violation) != Symptom::WrongValues
                        && part.standing == failure.standing
                        && cure.is_narrow()
                        && taken_out.insert(cure.clone()) =>
                {
                    return Ok(Diagnosing::Compound(part));
                }
                _ => {}
            }
        }
        Ok(Diagnosing::Diagnosed(diagnosis))
    }
}

enum Diagnosing {
    Diagnosed(Diagnosis),
    /// A cure has mended the missing rows or the extra ones, and left this: they were two defects.
    Compound(Box<Failure>),
    OutOfBudget,
}
