//! Sorts the statements of a user's files by the object that each is about. It goes by tokens, and so parses no DDL.

use std::collections::BTreeSet;

use mvcheck_slt::{Location, Script};
use mvcheck_sql::ast::Statement;
use mvcheck_sql::header::{Header, Object, Verb};
use mvcheck_sql::tokens::{
    TokenWithSpan, after, find, has_any, objects, objects_in_bodies, qualified_name, starts_with_any, tokenize,
};
use mvcheck_sql::{Dialect, Name, Sql};

#[derive(Clone)]
pub(super) struct Definition {
    pub name: Name,
    pub object: Object,
    pub location: Location,
    /// Which statement of its file it is, from 1.
    pub statement: usize,
    /// What makes it, and then any overloads or partitions.
    pub statements: Vec<Sql>,
    /// Every word that may name another object.
    pub mentions: BTreeSet<Name>,
    /// Where among all the statements it is first made, and where last.
    pub first: usize,
    pub last: usize,
}

/// A statement that is about an object and does not make it.
#[derive(Clone)]
pub(super) struct Addition {
    pub owner: Name,
    /// `None` for a write.
    pub object: Option<Object>,
    pub location: Location,
    pub sql: Sql,
}

#[derive(Default)]
pub(super) struct Written {
    pub definitions: Vec<Definition>,
    /// Indexes, logs, triggers and rows.
    pub additions: Vec<Addition>,
    /// All that may bear on what the tables and types come to, in order.
    pub ddl: Vec<(Location, Sql)>,
    /// The tables that an ALTER could not change, each with its place.
    pub failed_changes: Vec<(Name, Location)>,
    pub names_public: bool,
}

impl Written {
    pub fn of(scripts: &[Script]) -> Self {
        let mut written = Self::default();
        let entries = scripts.iter().flat_map(|script| (1..).zip(&script.entries).map(|it| (script.dialect, it)));
        for (position, (dialect, (number, entry))) in entries.enumerate() {
            if let Some(sql) = entry.step.action.sql() {
                written.add(sql, &entry.location, (position, number), dialect);
            }
        }
        written
    }

    fn add(&mut self, sql: &Sql, location: &Location, (position, number): (usize, usize), dialect: Dialect) {
        use Object as O;
        let tokens = tokenize(&sql.text(dialect), dialect).0;
        self.names_public |= has_any(&tokens, &["public .", "\"public\" .", "schema public"]);
        let addition = |owner, object| Addition { owner, object, location: location.clone(), sql: sql.clone() };
        let Some(Header { verb, object, name, .. }) = Header::of(&tokens, dialect) else {
            let target =
                || name_after(&tokens, "into", dialect).filter(|_| starts_with_any(&tokens, &["insert", "replace"]));
            match sql.statement.written_table().cloned().or_else(target) {
                Some(table) => self.additions.push(addition(table, None)),
                None if sql.statement == Statement::Opaque => self.ddl.push((location.clone(), sql.clone())),
                None => {}
            }
            return;
        };
        if !matches!(object, O::PlainView | O::MaterializedView | O::Log | O::Trigger) {
            self.ddl.push((location.clone(), sql.clone()));
        }
        match (verb, object) {
            (Verb::Create, O::Index | O::Trigger) => {
                self.additions.extend(name_after(&tokens, "on", dialect).map(|owner| addition(owner, Some(object))))
            }
            (Verb::Drop, O::Index) => self.additions.retain(|it| {
                !matches!(&it.sql.statement, Statement::CreateIndex { name: Some(own), .. } if *own == name.name.without_schema())
            }),
            (Verb::Drop, O::Log) => self.additions.retain(|it| (&it.owner, it.object) != (&name.name, Some(object))),
            (_, O::Log) => self.additions.push(addition(name.name, Some(object))),
            (Verb::Drop, _) => {
                self.definitions.retain(|it| (&it.name, it.object) != (&name.name, object));
                self.additions.retain(|it| it.owner != name.name || !matches!(object, O::Table | O::MaterializedView));
            }
            (Verb::Alter, _) => {}
            (Verb::Create, _) => {
                let mentions = if object == O::Routine { objects_in_bodies } else { objects }(name.rest, dialect);
                let (location, statements) = (location.clone(), vec![sql.clone()]);
                self.define(Definition { name: name.name, object, location, statement: number, statements, mentions, first: position, last: position });
            }
        }
    }

    /// A later definition replaces an earlier one, unless it may be an overload.
    pub fn define(&mut self, mut new: Definition) {
        let Some(old) = self.definitions.iter_mut().find(|it| (&it.name, it.object) == (&new.name, new.object)) else {
            return self.definitions.push(new);
        };
        if new.object == Object::Routine {
            new.statements.splice(..0, old.statements.drain(..));
            new.mentions.append(&mut old.mentions);
        }
        *old = Definition { first: old.first, ..new };
    }

    pub fn additions_to<'a>(&'a self, owner: &'a Name, object: Object) -> impl Iterator<Item = &'a Addition> {
        self.additions.iter().filter(move |it| it.owner == *owner && it.object == Some(object))
    }
}

fn name_after(tokens: &[TokenWithSpan], word: &str, dialect: Dialect) -> Option<Name> {
    let rest = &tokens[find(tokens, word)? + 1..];
    Some(qualified_name(after(rest, "only").unwrap_or(rest), dialect)?.name)
}
