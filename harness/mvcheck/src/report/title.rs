//! A finding's title: what is wrong, and when.

use mvcheck_model::{Kind, Rule, Section};
use mvcheck_sim::{Failure, Feature, Features, Symptom};
use mvcheck_sql::ast::Statement;
use mvcheck_sql::profile::{Construct, Place};
use mvcheck_sql::{Step, Value};

/// `conditions` are the features that the failure has been shown to need. Without them, it names the view or table.
pub fn title(failure: &Failure, conditions: Option<&Features>) -> String {
    let violation = &failure.violation;
    let symptom = Symptom::of(&failure.violation);
    let clause = |before: &str, places: &[Place]| {
        let phrases = conditions.map(|conditions| phrases(conditions, places)).unwrap_or_default();
        match phrases.split_last() {
            None => String::new(),
            Some((only, [])) => format!("{before} {only}"),
            Some((last, others)) => format!("{before} {} and {last}", others.join(", ")),
        }
    };
    let of_view = clause(" with", &[Place::View]);
    let of_query = clause(" with", &[Place::Query]);
    let has = |construct: Construct| conditions.is_some_and(|conditions| conditions.contains(&construct.into()));
    let view = format!("{}{of_view}", if has(Construct::Projection) { "projection" } else { "view" });
    let under_view =
        if has(Construct::AnyView) || !of_view.is_empty() { format!(" under a {view}") } else { String::new() };
    // An UPDATE that fails does not come after itself.
    let changes = |step: &Step| matches!(step.statement(), Some(Statement::Update(_) | Statement::Delete(_)));
    let is_only_change =
        changes(failure.failing_step()) && failure.events.iter().filter(|it| changes(&it.step)).count() == 1;
    let events = [Place::Write, Place::Step, Place::Ddl, Place::Refresh, Place::Fault];
    let when = clause(", given", &[Place::Data, Place::Type, Place::Table])
        + &clause(", after", &events[usize::from(is_only_change)..]);

    let name = failure.names().first().filter(|_| conditions.is_none()).map(ToString::to_string);
    let subject = match (violation.rule, violation.rule.section()) {
        (_, Section::Rewrite) => format!("A query{of_query}, answered from a {view},"),
        (Rule::QueryMatchesModel, _) => format!("A query{of_query}{under_view}"),
        _ if let Some(name) = name => name,
        (_, Section::Refresh) if failure.is_of_a_new_view() => format!("A new {view}"),
        (Rule::HousekeepingChangesNothing, _) | (_, Section::Refresh) => format!("A {view}"),
        (Rule::LogReplays, _) | (_, Section::Logs | Section::Purge | Section::Binlog) => "A log".into(),
        (_, Section::AnyEngine) => format!("A table{under_view}"),
        (_, Section::Gc) => "The logs' metadata".into(),
        (_, Section::Dependencies) => "The map of dependencies".into(),
    };
    let step = match failure.failing_step().statement() {
        Some(Statement::Refresh(_)) => format!("The refresh of a {view}"),
        Some(Statement::CreateView(_)) => format!("The creation of a {view}"),
        other => format!("{}{of_query}{under_view}", action(other)),
    };
    match (symptom, &violation.error) {
        (Symptom::Message(place), _) if violation.kind == Kind::Crash => {
            format!("{step} crashes the engine{when}: {place}")
        }
        _ if violation.kind == Kind::Hang => format!("{step} hangs{when}"),
        (_, Some(error)) if violation.kind == Kind::Error => {
            format!("{step} fails{when}: {}", first_line(&error.to_string()))
        }
        (Symptom::Message(_), _) => first_line(&violation.summary),
        (Symptom::MissingRows, _) => format!("{subject} lacks rows{when}"),
        (Symptom::ExtraRows, _) => format!("{subject} has extra rows{when}"),
        (Symptom::WrongValues, _) => format!("{subject} has wrong values{when}"),
        (Symptom::WrongOrder, _) => format!("{subject} is in the wrong order{when}"),
        (Symptom::WrongTypes, _) => {
            let floats = |rows: &[Vec<Value>]| rows.iter().flatten().filter(|it| matches!(it, Value::Float(_))).count();
            let has_floats = floats(&violation.difference.extra) > floats(&violation.difference.missing);
            let wrong = if has_floats { "floats for exact numbers" } else { "exact numbers for floats" };
            format!("{subject} has the right values in the wrong type, {wrong}{when}")
        }
    }
}

fn first_line(text: &str) -> String {
    text.lines().next().unwrap_or_default().into()
}

fn action(statement: Option<&Statement>) -> &'static str {
    match statement {
        Some(Statement::Select(_)) => "A query",
        Some(Statement::Insert(_)) => "An INSERT",
        Some(Statement::Update(_)) => "An UPDATE",
        Some(Statement::Delete(_)) => "A DELETE",
        Some(Statement::Commit) => "COMMIT",
        Some(_) => "A statement",
        None => "A step",
    }
}

/// Those of the conditions that stand in these places. A narrow one makes its parents go without saying.
fn phrases(conditions: &Features, places: &[Place]) -> Vec<String> {
    let is_implied = |place: Place, wide: Construct| {
        let is_narrower = |other: &Feature| match other {
            Feature::Construct(own, narrow) => *own == place && narrow.with_parents().skip(1).any(|it| it == wide),
            Feature::Named(_) => false,
        };
        conditions.iter().any(is_narrower)
    };
    let phrase = |wanted: Place, feature: &Feature| match feature {
        Feature::Construct(place, construct) if *place == wanted && !is_implied(wanted, *construct) => {
            construct.row().phrase.map(String::from)
        }
        Feature::Named(name) if wanted == Place::Table => name.strip_prefix("using:").map(String::from),
        Feature::Named(name) if wanted == Place::Step => name.strip_prefix("housekeeping:").map(String::from),
        _ => None,
    };
    places.iter().flat_map(|place| conditions.iter().filter_map(|feature| phrase(*place, feature))).collect()
}
