//! What identifies a defect, and the one definition of "the same defect".

use std::collections::BTreeSet;

use mvcheck_model::{Kind, Rule, Section, Violation};
use strum::VariantArray;

use super::cure::{Circumstance, Cure};
use super::mistake::Mistake;
use crate::judge::{Failure, Symptom};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnosis {
    pub rule: Rule,
    pub kind: Kind,
    /// The engine's own word, if it has given one.
    pub symptom: Symptom,
    pub mistake: Option<Mistake>,
    /// Each of these alone makes the shrunk repro pass.
    pub cures: BTreeSet<Cure>,
}

/// How alike two failures show. The more alike they do, the less their cures must agree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Likeness {
    /// The same error, or the same mistake, and one that says what is wrong.
    SameCause,
    /// The same panic or internal error, which several defects may end in.
    SameAssertion,
    /// Rows that are wrong by the same mistake, or by none that the model can tell.
    SameMistake,
    /// Rows that are wrong alike, or an error that says nothing.
    SameSymptom,
    /// The one could lead to the other.
    Related,
    Unrelated,
}

impl Diagnosis {
    /// Before any cure has been tried.
    pub(super) fn of(failure: &Failure) -> Self {
        let violation = &failure.violation;
        Self {
            rule: violation.rule,
            kind: violation.kind,
            symptom: Symptom::of(violation),
            mistake: Mistake::of(failure),
            cures: BTreeSet::new(),
        }
    }

    /// How its rows are wrong changes with the interleaving.
    pub(super) fn of_race(failure: &Failure) -> Self {
        let Violation { rule, kind, .. } = failure.violation;
        Self {
            rule,
            kind,
            symptom: Symptom::of(&failure.violation),
            mistake: None,
            cures: [Circumstance::Race.into()].into(),
        }
    }

    /// Whether the other is this defect again.
    pub fn explains(&self, other: &Self) -> bool {
        match self.likeness(other) {
            _ if self.is_shown_by(other) => true,
            Likeness::Unrelated => false,
            _ if self.cures == other.cures => self.narrowest_cure().is_some() || self.shows_like(other),
            Likeness::SameCause => self.narrowest_cure().is_none(),
            // The defect was first seen with more than it needs.
            Likeness::SameAssertion => other.is_within(self),
            Likeness::SameMistake => self.mistake.is_some() && other.is_within(self),
            Likeness::SameSymptom => false,
            Likeness::Related => {
                let (cause, effect) = if self.is_wrong_result() { (self, other) } else { (other, self) };
                cause.is_within(effect) && self.narrow_cures().eq(other.narrow_cures())
            }
        }
    }

    /// Whether the other's cures are enough to show that it is this defect, whatever further ones it may have.
    pub(super) fn is_shown_by(&self, other: &Self) -> bool {
        let works = |cure: &Cure| other.cures.contains(cure);
        let first = self.cures.first();
        match self.likeness(other) {
            // A rollback that is ignored is not the defect of ROLLBACK TO, though the model sees one mistake in both.
            Likeness::SameCause if self.symptom.is_of_rows() && self.is_narrow() => first.is_some_and(works),
            Likeness::SameCause => self.cures.iter().any(|cure| !cure.is_broad() && works(cure)),
            Likeness::SameAssertion if self.is_narrow() => first.is_some_and(works),
            // Such cures say so much that it does not matter whether the failure has a join or a filter.
            Likeness::SameMistake if first.is_some_and(Cure::is_of_syntax) => first.is_some_and(works),
            Likeness::SameMistake if self.narrow_cures().any(Cure::is_of_syntax) => self.narrow_cures().all(works),
            Likeness::SameMistake if self.mistake.is_some() && self.is_narrow() => self.is_within(other),
            Likeness::Related | Likeness::Unrelated => false,
            // With no cure of its own, it would explain whatever shows alike.
            _ => !self.cures.is_empty() && self.cures.iter().all(works),
        }
    }

    fn likeness(&self, other: &Self) -> Likeness {
        let is_special_case = other.rule.reduces_to(self.rule) && !self.rule.reduces_to(other.rule);
        let is_of_same_part = self.is_narrow()
            && self.rule.section() == other.rule.section()
            && self.rule.section() != Section::AnyEngine;
        let is_telling = self.mistake == other.mistake && self.mistake.is_some_and(Mistake::is_telling);
        if !self.shows_like(other) {
            // Wrong rows lead to an error, whichever of the two was seen first. And a syntax error quotes its text.
            let can_follow = |cause: &Self, effect: &Self| {
                cause.is_wrong_result() && !matches!(effect.kind, Kind::Hang | Kind::Deviation)
            };
            let fails_alike = (self.rule, self.kind, other.kind) == (other.rule, Kind::Error, Kind::Error)
                && self.is_narrow()
                && self.cures == other.cures;
            if can_follow(self, other) || (can_follow(other, self) && self.is_narrow()) || fails_alike {
                Likeness::Related
            } else {
                Likeness::Unrelated
            }
        } else if self.symptom.is_specific() && (self.rule == Rule::EngineResponds || self.kind == Kind::Crash) {
            Likeness::SameAssertion
        } else if self.symptom.is_specific() || (is_telling && (self.is_narrow() || self.rule == other.rule)) {
            Likeness::SameCause
        } else if self.rule != other.rule && !is_special_case && !is_of_same_part {
            Likeness::Related
        } else if self.mistake != other.mistake || !self.symptom.is_of_rows() {
            Likeness::SameSymptom
        } else {
            Likeness::SameMistake
        }
    }

    /// Missing rows, extra rows and wrong values turn into each other. To take them for one defect, the rule or a
    /// narrow cure must point to its cause.
    fn shows_like(&self, other: &Self) -> bool {
        let are_of_rows = self.symptom.is_of_rows() && other.symptom.is_of_rows();
        let is_of_one_cause = self.rule == other.rule && is_special(self.rule);
        let mistakes_agree = self.mistake.zip(other.mistake).is_none_or(|(own, others)| own.is_like(others));
        let shows_alike = self.symptom == other.symptom || (are_of_rows && self.is_narrow());
        (self.kind == other.kind || (self.is_wrong_result() && other.is_wrong_result()))
            && ((shows_alike && mistakes_agree) || (are_of_rows && is_of_one_cause))
    }

    /// It has a narrow cure, and each of its cures that is not broad works for the other too.
    fn is_within(&self, other: &Self) -> bool {
        self.is_narrow() && self.cures.iter().all(|cure| cure.is_broad() || other.cures.contains(cure))
    }

    pub(super) fn narrow_cures(&self) -> impl Iterator<Item = &Cure> {
        self.cures.iter().filter(|cure| cure.is_narrow())
    }

    fn is_wrong_result(&self) -> bool {
        matches!(self.kind, Kind::WrongResult | Kind::DataLoss)
    }

    fn is_narrow(&self) -> bool {
        self.cures.first().is_some_and(Cure::is_narrow)
    }

    /// A defect comes before all that it explains.
    pub fn generality(&self) -> impl Ord + use<> {
        (self.cures.len(), !self.symptom.is_of_rows(), is_special(self.rule), self.rule)
    }

    /// The cure that takes the least out of a scenario.
    pub(super) fn narrowest_cure(&self) -> Option<&Cure> {
        self.cures.first().filter(|cure| !cure.is_broad())
    }

    /// After it, the engine's tables or its process are in doubt, and not just one view or one answer.
    pub(super) fn ends_scenarios(&self) -> bool {
        let is_of_one_result =
            matches!(self.rule.section(), Section::Refresh | Section::Rewrite) || self.rule == Rule::QueryMatchesModel;
        matches!(self.kind, Kind::Crash | Kind::Hang) || !(is_of_one_result || self.kind == Kind::Deviation)
    }
}

/// Whether it is another rule under special circumstances, such as a late commit.
fn is_special(rule: Rule) -> bool {
    Rule::VARIANTS.iter().any(|other| rule.reduces_to(*other) && !other.reduces_to(rule))
}
