//! A finding's title: what is wrong, and when, as a vendor would file it.

use std::collections::BTreeSet;

use mvcheck_model::{Kind, Rule, Section};
use mvcheck_sim::{Circumstance as C, Cure, Failure, Mistake, Phrasing, Symptom};
use mvcheck_sql::Value;
use mvcheck_sql::ast::{Insert, Maintenance, OnConflict, Query, Statement, TableChange};
use mvcheck_sql::profile::Construct;

/// Each of these goes without saying beside any of those after it.
const IMPLIED: [(C, &[C]); 12] = [
    (C::Filter, &[C::Inequality, C::And, C::Or, C::RangeTest]),
    (C::Join, &[C::OuterJoin]),
    (C::Removal, &[C::Update, C::Upsert, C::ReplaceInto, C::KeyUpdate, C::DeleteAll, C::Truncate]),
    (C::Update, &[C::Upsert, C::ReplaceInto, C::KeyUpdate]),
    (C::Transaction, &[C::Rollback, C::Savepoint]),
    (C::Rollback, &[C::Savepoint]),
    (C::Restart, &[C::Crash]),
    (C::Sum, &[C::Avg, C::AggregateFilter, C::DistinctAggregate]),
    (C::Grouping, &[C::Distinct, C::ScalarAggregate]),
    (C::Expression, &[C::Add, C::Subtract, C::Multiply, C::Divide, C::Cast, C::Interval]),
    (C::Text, &[C::Collation, C::EmptyValue, C::LongText, C::NonAscii, C::Punctuation]),
    (C::Temporal, &[C::Fraction, C::FarDate]),
];

/// Without the `cures`, which are what the failure has been shown to need, it names the view or the table.
pub fn title(failure: &Failure, mistake: Option<Mistake>, cures: Option<&BTreeSet<Cure>>) -> String {
    let violation = &failure.violation;
    let symptom = Symptom::of(violation);
    let (complaint, said) = mistake.map_or_else(|| (complaint_of(&symptom, failure), &[][..]), |it| told(it, &symptom));
    if let (Some(view), Kind::WrongResult) = (failure.kept_view(), violation.kind) {
        let suspicion = view.suspicion.as_ref().map(|it| format!(": {it}")).unwrap_or_default();
        let complaint = complaint_of(&symptom, failure);
        let when = cures.map(|_| format!(" {}{}", missed_write(failure), beside(failure))).unwrap_or_default();
        return format!("{} {complaint}{when}{suspicion}", view.name(failure.dialect));
    }
    let mut needs = Needs(cures.cloned().unwrap_or_default());
    needs.leave_out(failure, said);

    let view = needs.view(failure);
    let when = needs.clause(" after", Phrasing::After) + &needs.clause(", given", Phrasing::Given);
    let when = with_thresholds(&when, failure);
    let step = step(failure, &view, &needs);
    match (&symptom, &violation.error) {
        (Symptom::Message(place), _) if violation.kind == Kind::Crash => {
            format!("{step} crashes the engine{when}: {place}")
        }
        _ if violation.kind == Kind::Hang => format!("{step} hangs{when}"),
        (_, Some(error)) if violation.kind == Kind::Error => {
            format!("{step} fails{when}: {}", first_line(&error.to_string()))
        }
        (Symptom::Message(_), _) => capitalized(&first_line(&violation.summary).replacen("the statement", &step, 1)),
        _ => {
            let name = failure.names().first().filter(|_| cures.is_none()).map(ToString::to_string);
            format!("{} {complaint}{when}", subject(failure, name, &view, &needs))
        }
    }
}

/// The last write, without which the shrunk scenario would pass.
fn missed_write(failure: &Failure) -> String {
    let described = |statement: &Statement| {
        Some(match statement {
            Statement::Insert(Insert { table, on_conflict: OnConflict::Fail, source, .. }) => match source.count() {
                1 => format!("an INSERT into {table}"),
                rows => format!("an INSERT of {rows} rows into {table}"),
            },
            Statement::Insert(Insert { table, on_conflict: OnConflict::Ignore, .. }) => {
                format!("an INSERT into {table} that skips a row")
            }
            Statement::Insert(insert) => format!("an upsert into {}", insert.table),
            Statement::Update(update) => {
                let columns = Vec::from_iter(update.assignments.iter().map(|it| it.column.as_str()));
                format!("an UPDATE of {} in {}", columns.join(", "), update.table)
            }
            Statement::Delete(delete) => format!("a DELETE from {}", delete.table),
            Statement::AlterTable { table, change: TableChange::Truncate } => format!("TRUNCATE {table}"),
            Statement::Housekeeping(work) => format!("a {} of {}", work.operation.as_str().to_lowercase(), work.object),
            _ => return None,
        })
    };
    let last = failure.events.iter().rev().find_map(|event| described(event.step.statement()?));
    last.map_or("before any write".into(), |write| format!("after {write}"))
}

fn beside(failure: &Failure) -> &'static str {
    let writes = failure.events.iter().filter(|it| it.step.statement().is_some_and(|it| it.written_table().is_some()));
    let mut connections = writes.map(|it| it.step.connection);
    let first = connections.next();
    if connections.any(|it| Some(it) != first) { ", beside another writer" } else { "" }
}

/// The shrinker has brought each size down to where the failure begins.
fn with_thresholds(clause: &str, failure: &Failure) -> String {
    let (rows, characters) = failure.sizes();
    let phrase = |circumstance: C| Cure::from(circumstance).phrase().1;
    clause
        .replace(&phrase(C::ManyRows), &format!("{rows} rows or more"))
        .replace(&phrase(C::LongText), &format!("a text of {characters} characters or more"))
}

/// What the rows do, and the circumstances that this says already.
fn told(mistake: Mistake, symptom: &Symptom) -> (&'static str, &'static [C]) {
    match mistake {
        Mistake::ZeroForNull => ("has 0 where it should have NULL", &[C::Null]),
        Mistake::NullForValue => ("has NULL where it should have a value", &[]),
        Mistake::DuplicatesMerged => ("loses one of two equal rows", &[C::DuplicateRows]),
        Mistake::FailedWriteKept => ("keeps a row of a write that failed", &[C::FailedWrite]),
        Mistake::RolledBackWriteKept => ("keeps a write that was rolled back", &[C::Rollback, C::Savepoint]),
        Mistake::AggregateFilterIgnored => ("ignores an aggregate's FILTER", &[C::AggregateFilter]),
        Mistake::HavingIgnored => ("ignores HAVING", &[C::Having]),
        Mistake::LimitIgnored => ("ignores LIMIT", &[C::Limit]),
        Mistake::DistinctIgnored => ("ignores DISTINCT", &[C::Distinct, C::SetDistinct]),
        Mistake::BranchIgnored => ("ignores its second branch", &[]),
        Mistake::WhereIgnored => ("keeps a row that its WHERE rejects", &[C::Filter]),
        Mistake::DeleteLost if *symptom == Symptom::ExtraRows => ("keeps a row after its DELETE", &[C::Removal]),
        Mistake::DeleteLost => ("misses a DELETE", &[C::Removal]),
        Mistake::UpdateLost => ("misses an UPDATE", &[C::Update, C::Removal]),
        Mistake::InsertLost => ("misses an INSERT", &[]),
        Mistake::InsertAppliedTwice => ("counts an inserted row twice", &[]),
    }
}

fn complaint_of(symptom: &Symptom, failure: &Failure) -> &'static str {
    let floats = |rows: &[Vec<Value>]| rows.iter().flatten().filter(|it| matches!(it, Value::Float(_))).count();
    let difference = &failure.violation.difference;
    match symptom {
        Symptom::MissingRows => "lacks a row",
        Symptom::ExtraRows => "has an extra row",
        Symptom::WrongOrder => "is in the wrong order",
        Symptom::WrongTypes if floats(&difference.extra) > floats(&difference.missing) => {
            "gives a float for an exact number"
        }
        Symptom::WrongTypes => "gives an exact number for a float",
        Symptom::WrongValues | Symptom::Message(_) => "has a wrong value",
    }
}

/// What has the wrong rows.
fn subject(failure: &Failure, name: Option<String>, view: &str, needs: &Needs) -> String {
    let rule = failure.violation.rule;
    let query = needs.described("query");
    match (rule, rule.section()) {
        (_, Section::Rewrite) => format!("{}, answered from {},", capitalized(&query), Needs::default().view(failure)),
        (Rule::QueryMatchesModel, _) => capitalized(&query) + if has_view(failure) { " over a view" } else { "" },
        _ if let Some(name) = name => name,
        (Rule::HousekeepingChangesNothing, _) | (_, Section::Refresh) => capitalized(view),
        (Rule::LogReplays, _) | (_, Section::Logs | Section::Purge | Section::Binlog) => "A change log".into(),
        (_, Section::AnyEngine) => format!("A table{}", under(failure, view)),
        (_, Section::Gc) => "The logs' metadata".into(),
        (_, Section::Dependencies) => "The map of dependencies".into(),
    }
}

/// What fails, crashes or hangs.
fn step(failure: &Failure, view: &str, needs: &Needs) -> String {
    let step = failure.failing_step();
    let action = match step.statement() {
        Some(Statement::Refresh(_)) => return format!("The refresh of {view}"),
        Some(Statement::CreateView(_)) => return format!("The creation of {view}"),
        Some(Statement::Select(_)) if failure.violation.rule.section() == Section::Rewrite => {
            return format!(
                "{}, which {} could answer,",
                capitalized(&needs.described("query")),
                Needs::default().view(failure)
            );
        }
        Some(Statement::Select(query)) if has_view(failure) && is_plain_read(query) => {
            return format!("A read of {view}");
        }
        Some(Statement::Select(_)) => {
            return capitalized(&needs.described("query")) + if has_view(failure) { " over a view" } else { "" };
        }
        Some(Statement::Insert(_)) => "An INSERT",
        Some(Statement::Update(_)) => "An UPDATE",
        Some(Statement::Delete(_)) => "A DELETE",
        Some(Statement::Commit) => "COMMIT",
        Some(Statement::Rollback) => "ROLLBACK",
        Some(_) => "A statement",
        None if step.constructs(failure.dialect).contains(&Construct::Restart) => "A restart",
        None => "Background work",
    };
    format!("{action}{}", under(failure, view))
}

fn is_plain_read(query: &Query) -> bool {
    query.all_queries().len() == 1 && query.table_refs().len() == 1 && !query.is_grouped()
}

fn under(failure: &Failure, view: &str) -> String {
    if has_view(failure) { format!(" under {view}") } else { String::new() }
}

fn has_view(failure: &Failure) -> bool {
    failure.events.iter().any(|event| matches!(event.step.statement(), Some(Statement::CreateView(_))))
}

#[derive(Default)]
struct Needs(BTreeSet<Cure>);

impl Needs {
    fn has(&self, circumstance: C) -> bool {
        self.0.contains(&circumstance.into())
    }

    fn leave_out(&mut self, failure: &Failure, said: &[C]) {
        let implied = IMPLIED.iter().filter(|(_, narrower)| narrower.iter().any(|it| self.has(*it)));
        let mut unsaid: Vec<C> = implied.map(|(wide, _)| *wide).chain(said.iter().copied()).collect();
        unsaid.extend(self.0.iter().any(|it| matches!(it, Cure::Function(_))).then_some(C::Expression));
        // A step that fails does not come after itself.
        unsaid.extend(match failure.failing_step().statement() {
            Some(Statement::Update(_)) => &[C::Update, C::Removal][..],
            Some(Statement::Delete(_)) => &[C::Removal],
            Some(Statement::Commit) => &[C::Transaction],
            None if failure.violation.error.is_some() => &[C::Restart],
            _ => &[],
        });
        self.0.retain(|cure| !unsaid.iter().any(|it| *cure == (*it).into()));
    }

    fn phrases(&self, wanted: Phrasing) -> Vec<String> {
        self.0.iter().map(Cure::phrase).filter(|(phrasing, _)| *phrasing == wanted).map(|(_, phrase)| phrase).collect()
    }

    fn clause(&self, before: &str, phrasing: Phrasing) -> String {
        match self.phrases(phrasing).split_last() {
            None => String::new(),
            Some((only, [])) => format!("{before} {only}"),
            Some((last, others)) => format!("{before} {} and {last}", others.join(", ")),
        }
    }

    /// As in "a grouped join view with HAVING".
    fn described(&self, noun: &str) -> String {
        let kinds: String = self.phrases(Phrasing::Kind).iter().rev().map(|kind| format!("{kind} ")).collect();
        format!("a {kinds}{noun}{}", self.clause(" with", Phrasing::With))
    }

    fn view(&self, failure: &Failure) -> String {
        let is_projection = failure.events.iter().any(|event| {
            matches!(event.step.statement(), Some(Statement::CreateView(view)) if view.maintenance == Some(Maintenance::Projection))
        });
        self.described(if is_projection { "projection" } else { "view" })
    }
}

/// A phrase may begin with a name, which keeps its case.
fn capitalized(phrase: &str) -> String {
    let article =
        [("a ", "A "), ("an ", "An "), ("the ", "The ")].into_iter().find(|(lower, _)| phrase.starts_with(lower));
    article.map_or(phrase.into(), |(lower, upper)| phrase.replacen(lower, upper, 1))
}

fn first_line(text: &str) -> String {
    text.lines().next().unwrap_or_default().into()
}
