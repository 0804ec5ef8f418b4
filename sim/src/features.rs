//! What a scenario uses, and where, such as `view:join`.

use std::collections::BTreeSet;
use std::fmt;

use itertools::Itertools;
use mvcheck_sql::ast::{Expr, Insert, InsertSource, SessionSetting, Statement};
use mvcheck_sql::profile::{Construct, Place};
use mvcheck_sql::{Dialect, Scenario, Step};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feature {
    Construct(Place, Construct),
    /// What a profile, an engine or a suite has named, with its prefix: `housekeeping:merge`, `error:1235`.
    Named(String),
}

pub type Features = BTreeSet<Feature>;

impl Feature {
    /// Whether a finding lists it, and the shrinker counts it. The expressions of a write only pick its rows and values.
    pub fn is_listed(&self) -> bool {
        match self {
            Self::Construct(place, construct) => {
                construct.row().is_listed && (construct.row().place.is_some() || *place != Place::Write)
            }
            Self::Named(_) => true,
        }
    }

    /// The word that findings store.
    pub fn stored(&self) -> String {
        match self {
            Self::Construct(place, construct) => format!("{place}:{}", construct.row().stored_word),
            Self::Named(name) => name.clone(),
        }
    }
}

/// For a construct that has a place of its own.
impl From<Construct> for Feature {
    fn from(construct: Construct) -> Self {
        Self::Construct(construct.row().place.expect("the construct has one place"), construct)
    }
}

/// In the words of profiles.
impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Construct(place, construct) => write!(f, "{place}:{construct}"),
            Self::Named(name) => f.write_str(name),
        }
    }
}

/// All that the step uses, conditions or not.
pub(crate) fn used_by(step: &Step, dialect: Dialect) -> impl Iterator<Item = Feature> {
    let place = step.statement().map_or(Place::Step, Place::of);
    let constructs = step.constructs(dialect).into_iter();
    let variants = step.action.sql().into_iter().flat_map(|sql| &sql.variants.0);
    let own = match step.statement() {
        Some(Statement::Housekeeping(work)) => Some(format!("housekeeping:{}", work.operation.as_str().to_lowercase())),
        Some(Statement::Set(SessionSetting::OfProfile(name))) => Some(format!("setting:{name}")),
        _ => None,
    };
    let named = variants.map(|(group, name)| format!("using:{group}={name}")).chain(own);
    constructs.map(move |it| Feature::Construct(it.row().place.unwrap_or(place), it)).chain(named.map(Feature::Named))
}

pub(crate) fn step_features(step: &Step, dialect: Dialect) -> Features {
    used_by(step, dialect).filter(Feature::is_listed).collect()
}

/// The conditions that are known without running the scenario.
pub(crate) fn scenario_features(scenario: &Scenario) -> Features {
    let mut found: Features = scenario.steps.iter().flat_map(|step| step_features(step, scenario.dialect)).collect();
    let statements = scenario.steps.iter().filter_map(Step::statement);
    let views: Vec<_> =
        statements.filter_map(|it| if let Statement::CreateView(view) = it { Some(view) } else { None }).collect();
    let is_nested = views.iter().any(|outer| views.iter().any(|inner| outer.query.tables().contains(&inner.name)));
    found.extend(is_nested.then(|| Construct::NestedView.into()));
    found
}

/// What the inserted rows have in common: a value in some column, or the key of a table whose INSERT is an upsert.
pub(crate) fn row_features(scenario: &Scenario) -> Features {
    let statements = || scenario.steps.iter().filter_map(Step::statement);
    let mut found = Features::new();
    for statement in statements() {
        let Statement::CreateTable(table) = statement else { continue };
        let rows =
            statements().filter(|it| it.written_table() == Some(&table.name)).flat_map(inserted_rows).collect_vec();
        let repeats = |columns: &[usize]| {
            !rows.iter().map(|row| columns.iter().map(|column| row.get(*column)).collect_vec()).all_unique()
        };
        let key = table.primary_key.iter().filter_map(|name| table.column_index(name)).collect_vec();
        if table.olap.is_some() && !key.is_empty() && repeats(&key) {
            found.insert(Construct::Overwrite.into());
        }
        if (0..table.columns.len()).any(|column| repeats(&[column])) {
            found.insert(Construct::Duplicate.into());
        }
    }
    found
}

fn inserted_rows(statement: &Statement) -> &[Vec<Expr>] {
    if let Statement::Insert(Insert { source: InsertSource::Values(rows), .. }) = statement { rows } else { &[] }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_word_stands_for_one_construct() {
        assert!(Construct::all().map(|it| it.to_string()).all_unique());
    }
}
