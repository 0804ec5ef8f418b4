//! A finding's title: what is wrong, and when.

use mvcheck_model::{Kind, Rule, Section};
use mvcheck_sim::{Failure, Features, Symptom};
use mvcheck_sql::ast::Statement;
use mvcheck_sql::{Step, Value};

/// The first feature makes the second go without saying.
const IMPLIED: [(&str, &str); 16] = [
    ("window-frame", "window"),
    ("timestamptz", "temporal"),
    ("outer-join", "join"),
    ("self-join", "join"),
    ("union-distinct", "union"),
    ("conditional", "expression"),
    ("cast", "expression"),
    ("update", "removal"),
    ("upsert", "removal"),
    ("replace", "removal"),
    ("crash", "restart"),
    ("savepoint", "rollback"),
    ("savepoint", "transaction"),
    ("rollback", "transaction"),
    ("truncate", "alter-table"),
    ("case-insensitive", "text"),
];

/// `conditions` are the features that the failure has been shown to need. Without them, it names the view or table.
pub fn title(failure: &Failure, conditions: Option<&Features>) -> String {
    let (violation, symptom) = (&failure.violation, Symptom::of(&failure.violation));
    let clause = |before: &str, groups: &[&str]| {
        let phrases = conditions.map(|conditions| phrases(conditions, groups)).unwrap_or_default();
        match phrases.split_last() {
            None => String::new(),
            Some((only, [])) => format!("{before} {only}"),
            Some((last, others)) => format!("{before} {} and {last}", others.join(", ")),
        }
    };
    let (of_view, of_query) = (clause(" with", &["view"]), clause(" with", &["query"]));
    let has = |feature| conditions.is_some_and(|conditions| conditions.contains(feature));
    let view = format!("{}{of_view}", if has("view:projection") { "projection" } else { "view" });
    let under_view = if has("view:any") || !of_view.is_empty() { format!(" under a {view}") } else { String::new() };
    // An UPDATE that fails does not come after itself.
    let changes = |step: &Step| matches!(step.statement(), Some(Statement::Update(_) | Statement::Delete(_)));
    let is_only_change =
        changes(failure.failing_step()) && failure.events.iter().filter(|it| changes(&it.step)).count() == 1;
    let events = ["write", "step", "ddl", "refresh", "housekeeping", "fault"];
    let when = clause(", given", &["data", "type", "table", "using"])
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

fn phrases(conditions: &Features, groups: &[&str]) -> Vec<String> {
    let in_group = |group: &&str| {
        let words: Vec<&str> = conditions.iter().filter_map(|it| it.strip_prefix(group)?.strip_prefix(':')).collect();
        let is_implied = |word: &str| IMPLIED.iter().any(|(narrow, wide)| *wide == word && words.contains(narrow));
        words.iter().filter(|word| !is_implied(word)).filter_map(|word| phrase(group, word)).collect::<Vec<_>>()
    };
    groups.iter().flat_map(in_group).collect()
}

fn phrase(group: &str, word: &str) -> Option<String> {
    let plain = word.replace('-', " ");
    Some(match (group, word) {
        (_, "any" | "projection" | "no-rows" | "setting" | "binlog" | "inspection") => return None,
        (_, "filter") => "WHERE".into(),
        (_, "aggregate-filter") => "FILTER".into(),
        (_, "string-agg") => "STRING_AGG".into(),
        (_, "auto-increment") => "an auto-increment key".into(),
        (_, "scalar-aggregate") => "an ungrouped aggregate".into(),
        (_, "count-column") => "COUNT of a column".into(),
        (_, "min-max") => "MIN or MAX".into(),
        (_, "null-test") => "IS NULL".into(),
        (_, "range-test") => "IN or BETWEEN".into(),
        (_, "conditional") => "CASE or COALESCE".into(),
        (_, "removal") => "a DELETE".into(),
        (_, "failing") => "a failed write".into(),
        (_, "overlap") => "overlapping statements".into(),
        (_, "time") => "time passes".into(),
        (_, "large") => "large numbers".into(),
        (_, "duplicate") => "duplicates".into(),
        (_, "nested") => "a view beneath it".into(),
        (_, "group-by" | "having" | "distinct" | "union" | "sum" | "avg" | "limit" | "order-by" | "null" | "like")
        | (
            _,
            "intersect" | "except" | "rollup" | "distinct-on" | "or" | "cast" | "collate" | "not-null" | "update"
            | "replace",
        )
        | ("ddl", _) => plain.to_uppercase(),
        ("view", "eventual" | "insert-only" | "windowed" | "real-time" | "scheduled") => format!("{word} refresh"),
        ("view" | "table", "partitioned") => "partitions".into(),
        ("type", _) => format!("{word} columns"),
        ("using" | "housekeeping", _) => word.into(),
        ("refresh", _) => format!("a {word} refresh"),
        _ if plain.starts_with(['a', 'e', 'i', 'o', 'u']) => format!("an {plain}"),
        _ => format!("a {plain}"),
    })
}
