//! How wrong rows are wrong. Each guess is a scenario or a result that the model works out, and must give just the
//! rows that the engine gave.

use mvcheck_sql::ast::{Insert, InsertSource, Maintenance, Statement};
use mvcheck_sql::{Row, Scenario, Value};

use super::cure::{Circumstance, Cure, Patient};
use crate::judge::{Failure, Symptom, untyped};
use crate::shrink::{DryRun, Edit, edited, statements};

/// Known findings store these words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Mistake {
    ZeroForNull,
    NullForValue,
    DuplicatesMerged,
    FailedWriteKept,
    RolledBackWriteKept,
    AggregateFilterIgnored,
    HavingIgnored,
    LimitIgnored,
    DistinctIgnored,
    BranchIgnored,
    WhereIgnored,
    DeleteLost,
    UpdateLost,
    InsertLost,
    InsertAppliedTwice,
}

impl Mistake {
    /// The first guess that fits. The fewer rows and steps a failure has, the more likely it is that one does.
    pub fn of(failure: &Failure) -> Option<Self> {
        let violation = Some(&failure.violation).filter(|_| failure.last_race().is_none())?;
        let right = violation.expected.as_ref().filter(|_| Symptom::of(violation).is_of_rows())?;
        let mut found = [right.clone(), violation.difference.extra.clone()].concat();
        for missing in &violation.difference.missing {
            found.iter().position(|row| row == missing).map(|at| found.remove(at));
        }
        Self::in_cells(right, &found).or_else(|| {
            let rows = |scenario: &Scenario| DryRun::last_rows(scenario).map(|rows| untyped(&rows));
            let found = Some(untyped(&found));
            let mut scenario = failure.scenario();
            // A view that does not say how it is kept is as the engine's profile has it, which a dry run cannot see.
            if rows(&scenario) != Some(untyped(right)) {
                scenario = edited(&scenario, |_, statement| {
                    if let Statement::CreateView(view) = statement {
                        view.maintenance.get_or_insert(Maintenance::EveryWrite);
                    }
                });
            }
            // The judge may have allowed other rows than the model alone gives, as from a view that is stale.
            let guesses = (rows(&scenario) != found).then(|| guesses(failure, scenario))?;
            guesses.into_iter().find(|(_, guess)| rows(guess) == found).map(|(mistake, _)| mistake)
        })
    }

    fn in_cells(right: &[Row], found: &[Row]) -> Option<Self> {
        let zeroed = |rows: &[Row]| -> Vec<Row> {
            let cell = |value: &Value| if value.is_null() { Value::Int(0) } else { value.clone() };
            rows.iter().map(|row| row.iter().map(cell).collect()).collect()
        };
        let nulls = |rows: &[Row]| rows.iter().flatten().filter(|value| value.is_null()).count();
        let distinct = |rows: &[Row]| std::collections::BTreeSet::from_iter(untyped(rows));
        if right.len() == found.len() && nulls(found) > nulls(right) {
            Some(Self::NullForValue)
        } else if untyped(&zeroed(right)) == untyped(&zeroed(found)) {
            Some(Self::ZeroForNull)
        } else {
            (found.len() < right.len() && distinct(found) == distinct(right)).then_some(Self::DuplicatesMerged)
        }
    }

    /// Whether it names its cause, as an error can. A lost write or a row too many may have any.
    pub(super) fn is_telling(self) -> bool {
        use Mistake as M;
        let is_of_a_clause = matches!(self, M::AggregateFilterIgnored | M::HavingIgnored | M::LimitIgnored);
        is_of_a_clause || matches!(self, M::ZeroForNull | M::FailedWriteKept | M::RolledBackWriteKept)
    }

    /// An UPDATE both takes a row away and adds one.
    pub(super) fn is_like(self, other: Self) -> bool {
        let both = [self.min(other), self.max(other)];
        self == other || both == [Self::DeleteLost, Self::UpdateLost] || both == [Self::UpdateLost, Self::InsertLost]
    }
}

fn guesses(failure: &Failure, scenario: Scenario) -> Vec<(Mistake, Scenario)> {
    let mut guesses = Vec::new();
    let keyless = edited(&scenario, |_, statement| {
        if let Statement::CreateTable(table) = statement {
            (table.primary_key, table.unique_keys) = Default::default();
        }
    });
    for (index, _) in failure.events.iter().enumerate().filter(|(_, event)| event.is_failed_write()) {
        let first_row = edited(&keyless, |at, statement| match statement {
            Statement::Insert(Insert { source: InsertSource::Values(rows), .. }) if at == index => rows.truncate(1),
            _ => {}
        });
        guesses.extend([first_row, keyless.clone()].map(|guess| (Mistake::FailedWriteKept, guess)));
    }

    let without_distinct = edited(&scenario, |_, statement| Edit::DropDistinct.apply_to(statement));
    let patient = Patient::from(scenario);
    let ignoring = |mistake, circumstance| Some((mistake, Cure::Of(circumstance).applied_to(&patient)?));
    let ignored = [
        ignoring(Mistake::RolledBackWriteKept, Circumstance::Rollback),
        ignoring(Mistake::AggregateFilterIgnored, Circumstance::AggregateFilter),
        ignoring(Mistake::HavingIgnored, Circumstance::Having),
        ignoring(Mistake::LimitIgnored, Circumstance::Limit),
        Some((Mistake::DistinctIgnored, without_distinct)),
        ignoring(Mistake::BranchIgnored, Circumstance::Union),
        ignoring(Mistake::WhereIgnored, Circumstance::Filter),
    ];
    guesses.extend(ignored.into_iter().flatten());

    // Rows that a view was built over are not lost by any write.
    let is_view = |(_, statement): &(usize, &Statement)| matches!(statement, Statement::CreateView(_));
    let first = statements(&patient.scenario).find(is_view).map_or(usize::MAX, |(index, _)| index);
    let writes: Vec<_> =
        statements(&patient.scenario).filter(|(at, it)| *at > first && it.subject().is_some()).collect();
    for (index, statement) in writes.into_iter().rev() {
        let mistake = match statement {
            Statement::Insert(_) => Mistake::InsertLost,
            Statement::Update(_) => Mistake::UpdateLost,
            Statement::Delete(_) => Mistake::DeleteLost,
            _ => continue,
        };
        let mut lost = patient.scenario.clone();
        lost.steps.remove(index);
        guesses.push((mistake, lost));
        if mistake == Mistake::InsertLost {
            let mut repeated = keyless.clone();
            repeated.steps.insert(index, keyless.steps[index].clone());
            guesses.push((Mistake::InsertAppliedTwice, repeated));
        }
    }
    guesses
}
