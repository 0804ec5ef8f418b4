//! Passes that take away whole steps.

use mvcheck_sql::header::{Header, Object};
use mvcheck_sql::tokens::{objects_in_bodies, tokenize};
use std::collections::BTreeSet;

use mvcheck_model::insert_of;
use mvcheck_sql::ast::{Maintenance, Refresh, SessionSetting, Statement};
use mvcheck_sql::oceanbase::without_log;
use mvcheck_sql::{Action, Connection, Control, Dialect, Name, Scenario, Sql, Step};

use super::dry_run::DryRun;
use super::edit::{chunks, edited, edited_at, is_definition, statements};
use super::size::loaded_rows;
use crate::judge::{Event, Failure};

/// The failure without the tables, views and reads that its last step has nothing to do with.
/// It is a guess that has not been run, and good for telling what a failure is about.
pub fn slice(failure: &Failure) -> Failure {
    let mut relevant: BTreeSet<Name> = failure.names().into_iter().map(without_log).collect();
    let definitions: Vec<_> =
        failure.events.iter().filter_map(|event| Defined::by(&event.step, failure.dialect)).collect();
    let names_a_view = definitions.iter().any(|it| it.is_view && relevant.contains(&it.name));
    let is_dropped = |view: &Name| {
        let mut statements = failure.events.iter().filter_map(|event| event.step.statement());
        matches!(statements.rfind(|it| it.subject() == Some(view)), Some(Statement::DropView(_)))
    };
    for Defined { name, needs, is_view } in definitions.into_iter().rev() {
        // With no view named, any view that is still over the tables may be to blame.
        if relevant.contains(&name) || (is_view && !names_a_view && !relevant.is_disjoint(&needs) && !is_dropped(&name))
        {
            relevant.extend(needs.into_iter().chain([name]));
        }
    }
    let last = failure.events.len() - 1;
    let is_read_of_kept = |sql: &Sql| failure.kept_views().any(|view| view.is_read_by(sql, failure.dialect));
    let is_of_kept = failure.kept_view().is_some();
    let is_kept = |(index, event): &(usize, &Event)| match event.step.statement() {
        _ if *index == last || relevant.is_empty() => true,
        _ if event.step.action.sql().is_some_and(is_read_of_kept) => false,
        Some(Statement::Select(query)) if event.step.is_queued() => {
            query.tables().into_iter().all(|name| relevant.contains(&without_log(name)))
        }
        Some(Statement::Select(_)) => false,
        // A trigger on any table may reach it.
        _ if is_of_kept => true,
        Some(Statement::Opaque) => {
            Defined::by(&event.step, failure.dialect).is_none_or(|it| relevant.contains(&it.name))
        }
        Some(statement) => statement.subject().is_none_or(|subject| relevant.contains(subject)),
        None => true,
    };
    let events = failure.events.iter().enumerate().filter(is_kept).map(|(_, event)| event.clone()).collect();
    Failure { events, ..failure.clone() }
}

/// A table or a view, with those that it cannot do without.
struct Defined {
    name: Name,
    needs: BTreeSet<Name>,
    is_view: bool,
}

impl Defined {
    fn by(step: &Step, dialect: Dialect) -> Option<Self> {
        let sql = step.action.sql()?;
        let (name, needs, is_view) = match &sql.statement {
            Statement::CreateTable(table) => {
                (table.name.clone(), table.foreign_keys.iter().map(|key| key.parent.clone()).collect(), false)
            }
            Statement::CreateView(view) => (view.name.clone(), view.query.tables().into_iter().collect(), true),
            Statement::CreatePlainView { name, query } => (name.clone(), query.tables().into_iter().collect(), false),
            Statement::Opaque => {
                let tokens = tokenize(&sql.text(dialect), dialect).0;
                let Header { object, name, .. } = Header::of(&tokens, dialect)
                    .filter(|it| matches!(it.object, Object::MaterializedView | Object::PlainView | Object::Routine))?;
                (name.name, objects_in_bodies(name.rest, dialect), object == Object::MaterializedView)
            }
            _ => return None,
        };
        Some(Self { name, needs, is_view })
    }
}

pub(super) fn sliced(failure: &Failure) -> Vec<Scenario> {
    let sliced = slice(failure).scenario();
    let without_views = retained(&sliced, |step| !matches!(step.statement(), Some(Statement::CreateView(_))));
    let is_read = |step: &Step| matches!(step.statement(), Some(Statement::Select(_))) && !step.is_queued();
    let reads_only_once = retained(&failure.scenario(), |step| !is_read(step));
    vec![without_views, sliced, reads_only_once]
}

/// The last step always stays.
fn retained(scenario: &Scenario, keeps: impl Fn(&Step) -> bool) -> Scenario {
    let steps =
        scenario.steps.iter().enumerate().filter(|(index, step)| index + 1 == scenario.steps.len() || keeps(step));
    Scenario { dialect: scenario.dialect, steps: steps.map(|(_, step)| step.clone()).collect() }
}

/// Replaces all that happened up to some step with one INSERT a table, of the rows that it held at that step.
pub(super) fn folded(failure: &Failure) -> Vec<Scenario> {
    let scenario = failure.scenario();
    let last = scenario.steps.len() - 1;
    let refreshes = statements(&scenario).filter(|(_, it)| matches!(it, Statement::Refresh(_))).map(|(index, _)| index);
    let writes = statements(&scenario).filter(|(_, it)| it.written_table().is_some()).map(|(index, _)| index);
    let latest = |indexes: Vec<usize>, count| indexes.into_iter().rev().take(count);
    if let Some(race) = scenario.steps.iter().position(Step::is_queued) {
        return Vec::from_iter(folded_at(&scenario, race));
    }
    let cuts = [last].into_iter().chain(latest(writes.collect(), 1)).chain(latest(refreshes.collect(), 3));
    cuts.filter_map(|cut| folded_at(&scenario, cut)).collect()
}

pub(super) fn folded_at(scenario: &Scenario, cut: usize) -> Option<Scenario> {
    // A bulk load would have to be listed row by row.
    let (before, after) = (loaded_rows(scenario) == 0).then(|| scenario.steps.split_at(cut))?;
    let mut model = DryRun::of(scenario)?;
    before.iter().for_each(|step| model.take(step));
    let mut steps = Vec::new();
    for sql in before.iter().filter_map(|step| step.action.sql()) {
        let statement = &sql.statement;
        if is_definition(statement) {
            steps.push(sql.clone());
        }
        if let Statement::CreateTable(table) = statement
            && let Some(rows) = model.rows(Connection(u8::MAX), &table.name)
        {
            steps.extend(insert_of(table, &rows).map(Into::into));
        }
    }
    let steps = steps.into_iter().map(|sql| Step::new(Connection::default(), Action::Execute(sql)));
    Some(Scenario { dialect: scenario.dialect, steps: steps.chain(after.iter().cloned()).collect() })
}

pub(super) fn fewer(failure: &Failure) -> Vec<Scenario> {
    let scenario = failure.scenario();
    let steps = &scenario.steps;
    let is_transactional = |step: &Step| {
        use Statement as S;
        matches!(step.statement(), Some(S::Begin | S::Commit | S::Rollback | S::Savepoint(_) | S::RollbackTo(_)))
    };
    let mut serial = retained(&scenario, |step| step.action.sql().is_some() && !is_transactional(step));
    for step in &mut serial.steps {
        *step =
            Step::new(Connection::default(), step.action.sql().cloned().map_or(step.action.clone(), Action::Execute));
    }
    let without_controls = retained(&scenario, |step| !matches!(step.action, Action::Control(_)));
    let without_writes = retained(&serial, |step| step.statement().and_then(Statement::written_table).is_none());
    // Wrong rows seldom come from no rows at all, and an error often does.
    let mut candidates = Vec::from_iter(failure.violation.error.is_some().then_some(without_writes));
    candidates.extend([serial, without_controls]);
    candidates.extend(
        chunks(steps.len() - 1).into_iter().map(|cut| Scenario {
            dialect: scenario.dialect,
            steps: [&steps[..cut.start], &steps[cut.end..]].concat(),
        }),
    );

    for connection in steps.iter().map(|step| step.connection).collect::<BTreeSet<_>>() {
        candidates.push(retained(&scenario, |step| step.connection != connection || !is_transactional(step)));
        let mut merged = scenario.clone();
        for step in merged.steps.iter_mut().filter(|step| step.connection == connection && !step.is_queued()) {
            step.connection = Connection::default();
        }
        candidates.push(merged);
    }
    for (index, step) in steps.iter().enumerate() {
        let plainer = match &step.action {
            Action::Send { sql, .. } | Action::LoseReply(sql) => Some(Action::Execute(sql.clone())),
            Action::Control(Control::Crash(_)) => Some(Control::Restart(Default::default()).into()),
            _ => None,
        };
        // A statement first waits for the one that its connection has sent, and that may be all it is there for.
        let previous = steps[..index].iter().rfind(|it| it.connection == step.connection).map(|it| &it.action);
        let follows_send = matches!(previous, Some(Action::Send { .. } | Action::Await { until: Some(_) }));
        let wait = (follows_send && step.action.sql().is_some()).then_some(Action::Await { until: None });
        for action in wait.into_iter().chain(plainer) {
            let mut candidate = scenario.clone();
            candidate.steps[index].action = action;
            candidates.push(candidate);
        }
    }
    candidates
}

pub(super) fn without_rewrite(scenario: &Scenario) -> Scenario {
    let plain = edited(scenario, |_, statement| {
        if let Statement::CreateView(view) = statement {
            view.rewrite = false;
        }
    });
    retained(&plain, |step| {
        !matches!(
            step.statement(),
            Some(Statement::Set(SessionSetting::Rewrite(_) | SessionSetting::StaleTolerated(_)))
        )
    })
}

/// With no logs, and with views that need none.
pub(crate) fn unlogged(scenario: &Scenario) -> Scenario {
    let plain = edited(scenario, |_, statement| match statement {
        Statement::CreateView(view) if view.maintenance.is_none_or(Maintenance::is_on_demand) => {
            (view.maintenance, view.real_time) = (None, false)
        }
        Statement::Refresh(refresh) => refresh.method = None,
        _ => {}
    });
    retained(&plain, |step| !matches!(step.statement(), Some(Statement::CreateLog(_))))
}

/// Goes back to the profile's first alternative: everywhere, and then one at a time.
pub(super) fn usual_spellings(failure: &Failure) -> Vec<Scenario> {
    let scenario = failure.scenario();
    let without = |is_dropped: &dyn Fn(usize, &str) -> bool| {
        let mut candidate = scenario.clone();
        for (index, sql) in
            candidate.steps.iter_mut().enumerate().filter_map(|(index, it)| Some((index, it.action.sql_mut()?)))
        {
            sql.variants.0.retain(|group, _| !is_dropped(index, group));
        }
        candidate
    };
    let mut candidates = vec![without(&|_, _| true)];
    for (index, step) in scenario.steps.iter().enumerate() {
        let groups = step.action.sql().into_iter().flat_map(|sql| sql.variants.0.keys());
        candidates.extend(groups.map(|group| without(&|at, other| (at, other) == (index, group))));
    }
    candidates
}

/// Takes options off tables, logs, views and refreshes.
pub(super) fn plainer_definitions(failure: &Failure) -> Vec<Scenario> {
    let scenario = failure.scenario();
    let mut candidates = vec![unlogged(&scenario)];
    let edits: [fn(&mut Statement); _] = [
        |it| {
            if let Statement::CreateTable(table) = it {
                table.foreign_keys.clear()
            }
        },
        |it| {
            if let Statement::CreateTable(table) = it {
                table.columns.iter_mut().for_each(|column| column.generated = None)
            }
        },
        |it| {
            if let Statement::CreateTable(table) = it {
                table.columns.iter_mut().for_each(|column| column.auto_increment = false)
            }
        },
        |it| {
            if let Statement::CreateView(view) = it {
                view.real_time = false
            }
        },
        |it| {
            if let Statement::CreateView(view) = it {
                view.rewrite = false
            }
        },
        |it| {
            if let Statement::CreateView(view) = it {
                view.schedule = None
            }
        },
        |it| {
            if let Statement::CreateView(view) = it {
                view.partitioning = None
            }
        },
        |it| {
            if let Statement::CreateTable(table) = it {
                table.partitioning = None
            }
        },
        |it| {
            if let Statement::Refresh(refresh) = it {
                refresh.filter = None
            }
        },
        |it| {
            if let Statement::CreateView(view) = it
                && !view.partitioned_by.is_empty()
            {
                view.partitioned_by.remove(0);
            }
        },
        |it| {
            if let Statement::CreateTable(table) = it {
                table.partitioned_by.clear()
            }
        },
        |it| {
            if let Statement::CreateLog(log) = it {
                (log.purge, log.parallel, log.or_replace) = (None, None, false)
            }
        },
        |it| {
            if let Statement::Refresh(refresh) = it {
                *refresh = Refresh::new(refresh.view.clone(), None)
            }
        },
    ];
    for edit in edits {
        candidates.push(edited(&scenario, |_, statement| edit(statement)));
        let is_changed = |(_, statement): &(usize, &Statement)| {
            let mut changed = (*statement).clone();
            edit(&mut changed);
            changed != **statement
        };
        candidates.extend(statements(&scenario).filter(is_changed).map(|(index, _)| edited_at(&scenario, index, edit)));
    }
    candidates
}
