//! A statement that the model cannot follow costs only what it touches.
//!
//! Those tables and views become *unknown*, and stay so. No statement that names one is judged, though an unknown view
//! can still be cross-checked. Where the reach of a statement cannot be told, the model follows no further.

use std::collections::BTreeSet;
use std::sync::Arc;

use imbl::OrdMap;
use mvcheck_sql::ast::{ReferentialAction, Statement};
use mvcheck_sql::header::{Header, Object, Verb};
use mvcheck_sql::oceanbase::without_log;
use mvcheck_sql::tokens::{TokenWithSpan, after, has_any, objects, objects_in_bodies, qualified_name, tokenize};
use mvcheck_sql::{Connection, Effect, Name, Sql, sets_sequence};

use super::{Model, edit_where};
use crate::halt::{Modelled, unmodelled};

/// A routine whose body has none of these words changes no table.
const WRITES: [&str; 8] = ["insert", "update", "delete", "merge", "replace", "truncate", "call", "perform"];
/// One that has any of these may do anything.
const ANYTHING: [&str; 6] = ["execute", "create", "alter", "drop", "refresh", "commit"];

#[derive(Clone, Default)]
pub(crate) struct Unknown {
    relations: OrdMap<Name, Arc<UnknownRelation>>,
    /// Those that may write, each with the names in its body.
    routines: OrdMap<Name, Arc<BTreeSet<Name>>>,
    has_triggers: bool,
}

struct UnknownRelation {
    why: String,
    /// Those in its definition.
    names: BTreeSet<Name>,
    /// A write to it may be a write to those, as through a plain view or to a partition.
    is_alias: bool,
    is_materialized_view: bool,
}

impl Unknown {
    pub fn has(&self, name: &Name) -> bool {
        self.relations.contains_key(name)
    }

    pub fn has_views(&self) -> bool {
        self.relations.values().any(|relation| relation.is_materialized_view)
    }

    /// Whether an unknown relation names the table, and so may make a write to it fail.
    pub(super) fn names(&self, table: &Name) -> bool {
        self.relations.values().any(|relation| relation.names.contains(table))
    }

    pub fn calls_writer(&self, names: &BTreeSet<Name>) -> bool {
        names.iter().any(|name| self.routines.contains_key(name))
    }

    pub fn check(&self, statement: &Statement) -> Modelled<()> {
        if self.relations.is_empty() {
            return Ok(());
        }
        let mut names =
            statement.subject().cloned().into_iter().chain(statement.query().into_iter().flat_map(|it| it.tables()));
        let unknown = names.find_map(|name| self.relations.get(&without_log(name)));
        unknown.map_or(Ok(()), |relation| unmodelled(&relation.why))
    }

    /// These names, and those that writing to them or calling them may change. `None` if that may be anything.
    fn reach(&self, mut names: BTreeSet<Name>) -> Option<BTreeSet<Name>> {
        let mut waiting = Vec::from_iter(names.clone());
        while let Some(name) = waiting.pop() {
            let body = self.routines.get(&name).map(|body| &**body);
            if body.is_some_and(|body| mentions(body, &ANYTHING)) {
                return None;
            }
            let aliased = self.relations.get(&name).filter(|it| it.is_alias).map(|it| &it.names);
            waiting.extend(body.into_iter().chain(aliased).flatten().filter(|it| names.insert((*it).clone())).cloned());
        }
        Some(names)
    }
}

fn mentions(names: &BTreeSet<Name>, words: &[&str]) -> bool {
    words.iter().any(|word| names.contains(&Name::new(word)))
}

impl Model {
    /// Gives up what a statement touches, which may have succeeded. `None` if its reach cannot be told.
    pub fn give_up_on(&mut self, connection: Connection, sql: &Sql, why: &str) -> Option<()> {
        let dialect = self.dialect;
        let text = sql.text(self.dialect);
        let tokens = tokenize(text.trim_end().trim_end_matches(';'), dialect).0;
        let effect = Effect::of(sql, dialect);
        let header = Header::of(&tokens, dialect);
        let named = objects(&tokens, dialect);
        let has_body = header.as_ref().is_some_and(|it| matches!(it.object, Object::Routine | Object::Trigger));
        if (has_any(&tokens, &[";"]) && !has_body) || self.awaits_snapshot(connection) {
            return None;
        }
        if self.meaning.commits_implicitly && !matches!(effect, Effect::Write | Effect::Query) {
            self.commit(connection);
        }
        self.follow_streams(&sql.statement, false);
        let touched = match (header, effect, sql.statement.written_table()) {
            (_, _, Some(table)) => self.unknown.reach([table.clone()].into())?,
            (_, Effect::Write, _) => self.unknown.reach(named)?,
            (_, Effect::Query, _) if sets_sequence(&tokens) => {
                edit_where(&mut self.tables, |_| true, |table| table.next_number = None);
                BTreeSet::new()
            }
            (_, Effect::Query, _) if self.unknown.calls_writer(&named) => {
                self.unknown.reach(named.into_iter().filter(|it| self.unknown.routines.contains_key(it)).collect())?
            }
            (_, Effect::Refresh { name, .. }, _) => [name].into(),
            (_, Effect::Housekeeping, _) if sql.statement != Statement::Opaque => {
                sql.statement.subject().cloned().into_iter().collect()
            }
            (Some(header), ..) => self.touched_by_ddl(&header, &tokens, why)?,
            (None, ..) => [sql.statement.subject()?.clone()].into(),
        };
        touched.iter().for_each(|name| self.forget(name, why));
        Some(())
    }

    fn touched_by_ddl(&mut self, header: &Header, tokens: &[TokenWithSpan], why: &str) -> Option<BTreeSet<Name>> {
        use Object as O;
        let name = &header.name.name;
        let names = objects(header.name.rest, self.dialect);
        let itself = || names.iter().chain([name]).cloned().collect();
        match (header.verb, header.object) {
            // The GC task would come across logs that the model does not have.
            (_, O::Log) => None,
            (Verb::Create, O::MaterializedView) if self.oceanbase.automatic_logs => None,
            (Verb::Create, O::Table | O::PlainView | O::MaterializedView) => {
                self.forget(name, why);
                let is_alias = header.object == O::PlainView || has_any(tokens, &["partition of", "inherits"]);
                let is_materialized_view = header.object == O::MaterializedView;
                if is_materialized_view {
                    self.give_up_on_logs(&names);
                }
                self.unknown.relations.insert(
                    name.clone(),
                    UnknownRelation { why: why.into(), names, is_alias, is_materialized_view }.into(),
                );
                Some(BTreeSet::new())
            }
            (Verb::Create, O::Routine) => {
                let body = objects_in_bodies(header.name.rest, self.dialect);
                if mentions(&body, &WRITES) || mentions(&body, &ANYTHING) || self.unknown.calls_writer(&body) {
                    self.unknown.routines.insert(name.clone(), body.into());
                }
                // A trigger that is already there may call it.
                if self.unknown.has_triggers {
                    self.unknown.reach([name.clone()].into())
                } else {
                    Some(BTreeSet::new())
                }
            }
            (Verb::Create, O::Trigger) => {
                self.unknown.has_triggers = true;
                self.unknown.reach(names)
            }
            (Verb::Create, O::Type | O::Collation | O::Sequence | O::Schema | O::Extension)
            | (Verb::Alter, O::Index) => {
                (header.object != O::Schema || !has_any(header.name.rest, &["create"])).then(BTreeSet::new)
            }
            (Verb::Alter, O::Sequence) => {
                edit_where(&mut self.tables, |_| true, |table| table.next_number = None);
                Some(BTreeSet::new())
            }
            (Verb::Create, O::Index) | (Verb::Alter | Verb::Drop, O::Table | O::PlainView | O::MaterializedView) => {
                let renamed = ["rename to", "rename"].into_iter().find_map(|words| after(header.name.rest, words));
                if let Some(new) =
                    renamed.and_then(|rest| qualified_name(rest, self.dialect)).filter(|it| it.rest.is_empty())
                {
                    let is_materialized_view = header.object == O::MaterializedView;
                    let relation = UnknownRelation {
                        why: why.into(),
                        names: BTreeSet::new(),
                        is_alias: false,
                        is_materialized_view,
                    };
                    self.forget(&new.name, why);
                    self.unknown.relations.insert(new.name, relation.into());
                }
                Some(itself())
            }
            _ => None,
        }
    }

    /// An unknown view may hold back the purge of any log that it reads.
    fn give_up_on_logs(&mut self, sources: &BTreeSet<Name>) {
        for source in sources {
            if let Some(log) = self.oceanbase.logs.get_mut(source) {
                Arc::make_mut(log).has_unknown_records = true;
            }
        }
    }

    pub fn forget_tables(&mut self, why: &str) {
        for name in Vec::from_iter(self.tables.keys().cloned()) {
            self.forget(&name, why);
        }
    }

    /// Makes a table or a view unknown, with all that follows from its rows. Any other name is passed over.
    pub fn forget(&mut self, name: &Name, why: &str) {
        let view = self.views.remove(name);
        let table = self.tables.remove(name);
        let plain = self.plain_views.remove(name);
        let names: BTreeSet<Name> = match (&view, &table, &plain) {
            (Some(view), ..) => view.columns_used.keys().cloned().collect(),
            (_, Some(table), _) => table.def.foreign_keys.iter().map(|key| key.parent.clone()).collect(),
            (.., Some(query)) => query.tables().into_iter().collect(),
            _ => return,
        };
        if view.is_some() {
            self.give_up_on_logs(&names);
        }
        self.oceanbase.logs.remove(name);
        let relation =
            UnknownRelation { why: why.into(), names, is_alias: plain.is_some(), is_materialized_view: view.is_some() };
        self.unknown.relations.insert(name.clone(), relation.into());

        let cascades = self
            .references_to(name)
            .into_iter()
            .filter(|(_, key)| [key.on_delete, key.on_update] != [ReferentialAction::NoAction; 2]);
        let views = self
            .views
            .values()
            .filter(|view| view.columns_used.contains_key(name) || view.def.query.tables().contains(name));
        let plain =
            self.plain_views.iter().filter(|(_, query)| query.tables().contains(name)).map(|(name, _)| name.clone());
        let dependents: Vec<Name> =
            cascades.map(|(child, _)| child).chain(views.map(|view| view.def.name.clone())).chain(plain).collect();
        dependents.iter().for_each(|dependent| self.forget(dependent, why));
    }
}
