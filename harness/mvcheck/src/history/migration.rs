//! Turns a saved history into a race. The file names its statements, which were always the same, and does not spell them.
//!
//! Transaction `n` of a writer sets its counter row to `n`, inserts item `n` and deletes item `n - ITEMS`. So rows tell
//! which transactions they hold, and that fills in the commits that a repro leaves out.

use std::collections::BTreeMap;

use mvcheck_sql::ast::{Maintenance, Query, Refresh, Statement, ViewDef};
use mvcheck_sql::race::{Micros, Operation, RaceHistory};
use mvcheck_sql::{
    Action, Connection, Control, Dialect, ErrorKind, Name, Outcome, Reply, SqlError, Step, Uncertainty, Value, parse,
};

use super::file::{Call, Ending, RelationShape, SavedHistory, SavedOperation, Side, Upkeep};

const ITEMS: i64 = 3;
/// No round had more commits than operations, and so a larger number in a row is only a wrong value.
const NUMBER_MAX: i64 = 1_000_000;
/// The writers' connections come after those that a file has.
const FIRST_WRITER: u8 = 128;

/// The steps that come before the race, and the race.
pub fn migrated(saved: &SavedHistory) -> (Vec<Step>, RaceHistory) {
    let step = |statement| Step::new(Connection::default(), statement);
    let table = |side| statement(&format!("CREATE TABLE {} (id INT PRIMARY KEY, w INT, g INT, n INT)", table_of(side)));
    let mut set_up = vec![step(table(Side::Left)), step(table(Side::Right))];
    let is_created = |index| saved.operations.iter().any(|it| it.call == Call::Create(index));
    let views =
        (0..saved.relations.len()).filter(|it| saved.relations[*it].upkeep != Upkeep::Table && !is_created(*it));
    set_up.extend(views.map(|index| step(creation(saved, index))));

    let mut operations = Vec::from_iter((0..saved.writers.len()).flat_map(|writer| commits(saved, writer)));
    let mut recovered: Vec<Call> = Vec::new();
    let mut is_killed = false;
    for operation in &saved.operations {
        // A server that was killed may give any error until the same work has succeeded again.
        let is_excused = is_killed && !recovered.contains(&operation.call);
        match (operation.call, outcome(&operation.ending)) {
            (Call::Commit { .. }, Outcome::Done(_) | Outcome::Unknown(Uncertainty::LostReply)) => {}
            (_, Outcome::Failed(error)) if is_excused && error.kind != ErrorKind::Internal => {}
            (Call::Commit { .. }, Outcome::Failed(error)) if error.kind == ErrorKind::Other => {}
            (Call::Commit { writer, number }, failed) => {
                operations.extend(transaction(writer, number, operation.invoked, operation.returned, failed))
            }
            (call, outcome) => {
                match (call, &outcome) {
                    (Call::Kill, _) => (is_killed, recovered) = (true, Vec::new()),
                    (_, Outcome::Done(_)) if is_excused => recovered.push(call),
                    _ => {}
                }
                let SavedOperation { invoked, returned, .. } = *operation;
                let step = Step::new(Connection(operation.connection % FIRST_WRITER), action(saved, call));
                operations.push(Operation { step, invoked, returned, outcome });
            }
        }
    }
    operations.sort_by_key(|operation| operation.returned);
    (set_up, RaceHistory { operations, at_rest: Vec::new() })
}

/// A writer's commits, up to the last that is recorded or seen. One that is left out came between its neighbours.
fn commits(saved: &SavedHistory, writer: usize) -> Vec<Operation> {
    let seen =
        Vec::from_iter(saved.operations.iter().filter_map(|it| Some((held_by(saved, it, writer)?, it.returned))));
    let mut recorded: BTreeMap<i64, Option<(Micros, Micros)>> = BTreeMap::new();
    for operation in &saved.operations {
        let Call::Commit { writer: own, number: number @ 1..=NUMBER_MAX } = operation.call else { continue };
        let witness = || seen.iter().find(|(held, at)| *held >= number && *at > operation.invoked).map(|(_, at)| *at);
        match operation.ending {
            _ if own != writer => {}
            Ending::Done(_) => _ = recorded.insert(number, Some((operation.invoked, operation.returned))),
            Ending::Unknown => _ = recorded.insert(number, witness().map(|at| (operation.invoked, at))),
            // A writer tries again until it commits.
            _ if number == saved.writers[writer] => _ = recorded.entry(number).or_insert(None),
            _ => {}
        }
    }
    let known = || recorded.keys().map(|it| it - 1).chain(seen.iter().map(|(held, _)| *held));
    let last = known().chain(recorded.keys().copied()).max().unwrap_or(0).min(saved.writers[writer]).min(NUMBER_MAX);
    let first_in_doubt = known().min().unwrap_or(0);
    let end = saved.operations.last().map_or(0, |it| it.returned) + 1;

    let mut operations = Vec::new();
    let mut previous = 0;
    for number in 1..=last {
        let next = recorded.range(number..).find_map(|(_, span)| Some(span.as_ref()?.0));
        let (invoked, returned) = match recorded.get(&number) {
            Some(Some(span)) => *span,
            Some(None) => break,
            None if number <= first_in_doubt => (0, 0),
            None => (previous, next.unwrap_or(end).max(previous)),
        };
        operations.extend(transaction(writer, number, invoked, returned, Outcome::done()));
        previous = invoked;
    }
    operations
}

/// The last of the writer's transactions that a read holds, if its relation can tell.
fn held_by(saved: &SavedHistory, read: &SavedOperation, writer: usize) -> Option<i64> {
    let (Call::Read(relation), Ending::Done(rows)) = (read.call, &read.ending) else { return None };
    let shape = saved.relations[relation].shape;
    let is_read = match shape {
        RelationShape::Rows(side) => side == side_of(writer),
        RelationShape::Totals => side_of(writer) == Side::Left,
        RelationShape::Groups => false,
        RelationShape::Pairs => true,
    };
    let number = |record: &[Option<i64>]| match (shape, record) {
        (RelationShape::Totals, &[Some(own), Some(count), _, Some(sum)]) if own == writer as i64 => {
            Some(if count <= ITEMS { count.saturating_sub(1) } else { sum.saturating_add(ITEMS) / (ITEMS + 1) })
        }
        (RelationShape::Totals, _) => None,
        (_, &[_, Some(own), Some(0), number]) if own == writer as i64 => number,
        _ => None,
    };
    is_read.then(|| rows.iter().flat_map(|row| row.chunks_exact(4)).filter_map(number).max().unwrap_or(0).max(0))
}

fn transaction(writer: usize, number: i64, invoked: Micros, returned: Micros, ending: Outcome) -> Vec<Operation> {
    let table = table_of(side_of(writer));
    let counter = 1000 * writer as i64;
    let item = |number: i64| counter + 1 + number % 900;
    let texts = [
        "BEGIN".into(),
        match number {
            1 => format!("INSERT INTO {table} VALUES ({counter}, {writer}, 0, 1)"),
            _ => format!("UPDATE {table} SET n = n + 1 WHERE id = {counter}"),
        },
        format!("INSERT INTO {table} VALUES ({}, {writer}, {}, {number})", item(number), 1 + number % 2),
        format!("DELETE FROM {table} WHERE id = {}", item(number.saturating_sub(ITEMS).max(0))),
    ];
    let step = |statement| Step::new(Connection(FIRST_WRITER + writer as u8), statement);
    let returned = returned.max(invoked + 1);
    // They are sorted with their COMMIT, since the file does not say when they ran.
    let early = |text: &String| Operation { step: step(statement(text)), invoked, returned, outcome: Outcome::done() };
    texts
        .iter()
        .map(early)
        .chain([Operation { step: step(Statement::Commit), invoked, returned, outcome: ending }])
        .collect()
}

fn action(saved: &SavedHistory, call: Call) -> Action {
    match call {
        Call::Kill => Control::Crash(Default::default()).into(),
        Call::Commit { .. } | Call::Rollback => Statement::Rollback.into(),
        Call::Create(view) => creation(saved, view).into(),
        Call::Refresh(view) => Statement::Refresh(Refresh::new(name_of(saved, view), None)).into(),
        Call::Read(relation) => Statement::Select(Query::star(name_of(saved, relation))).into(),
        Call::Drop(view) => Statement::DropView(name_of(saved, view)).into(),
        Call::Purge(table) => Statement::PurgeLog(name_of(saved, table)).into(),
    }
}

fn creation(saved: &SavedHistory, index: usize) -> Statement {
    let grouped =
        |key| format!("SELECT {key} AS k, COUNT(*) AS c, COUNT(n) AS cn, SUM(n) AS s FROM lefts GROUP BY {key}");
    let text = match saved.relations[index].shape {
        RelationShape::Rows(side) => format!("SELECT id, w, g, n FROM {}", table_of(side)),
        RelationShape::Totals => grouped("w"),
        RelationShape::Groups => grouped("g"),
        RelationShape::Pairs => {
            "SELECT l.*, r.id AS id2, r.w AS w2, r.g AS g2, r.n AS n2 FROM lefts l JOIN rights r ON l.g = r.g".into()
        }
    };
    let query = statement(&text).query().cloned().expect("it is a query");
    let maintenance = match saved.relations[index].upkeep {
        Upkeep::Table | Upkeep::AlwaysFresh => Maintenance::EveryWrite,
        Upkeep::OnDemand if saved.is_whole() => Maintenance::Complete,
        // A repro leaves out most refreshes.
        Upkeep::Refreshed | Upkeep::OnDemand => Maintenance::Eventual,
    };
    Statement::CreateView(ViewDef { maintenance: Some(maintenance), ..ViewDef::new(name_of(saved, index), query) })
}

fn outcome(ending: &Ending) -> Outcome {
    let value = |cell: &Option<i64>| cell.map_or(Value::Null, |number| Value::Int(number.into()));
    match ending {
        Ending::Done(rows) => {
            Outcome::Done(Reply::rows(rows.iter().map(|row| row.iter().map(value).collect()).collect()))
        }
        Ending::Failed { kind, message } => {
            Outcome::Failed(SqlError::new(kind.parse().unwrap_or(ErrorKind::Other), message))
        }
        Ending::Unknown => Outcome::Unknown(Uncertainty::LostReply),
        Ending::Crashed(output) => Outcome::Unknown(Uncertainty::Crashed(output.clone())),
        Ending::Hung => Outcome::Unknown(Uncertainty::Hung { after: 0 }),
    }
}

fn name_of(saved: &SavedHistory, index: usize) -> Name {
    match (saved.relations[index].upkeep, saved.relations[index].shape) {
        (Upkeep::Table, RelationShape::Rows(side)) => table_of(side).into(),
        _ => Name::new(&saved.relations[index].name),
    }
}

fn statement(text: &str) -> Statement {
    parse(text, Dialect::Postgres).expect("it is valid SQL").statement
}

fn side_of(writer: usize) -> Side {
    if writer.is_multiple_of(2) { Side::Left } else { Side::Right }
}

fn table_of(side: Side) -> &'static str {
    match side {
        Side::Left => "lefts",
        Side::Right => "rights",
    }
}
