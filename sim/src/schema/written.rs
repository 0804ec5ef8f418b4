//! Sorts the statements of a user's files by the object that each is about. It goes by tokens, and so parses no DDL.

use std::collections::BTreeSet;

use mvcheck_slt::{Entry, Location, Script, with_own_scratch_schema};
use mvcheck_sql::ast::{SessionSetting, Statement};
use mvcheck_sql::header::{Header, Object, Verb};
use mvcheck_sql::tokens::{
    TokenWithSpan, after, find, has_any, objects, objects_in_bodies, qualified_name, starts_with_any, tokenize,
};
use mvcheck_sql::{Action, Dialect, Effect, KeptView, LASTING_SET, Name, Sql};

#[derive(Clone)]
pub(super) struct Definition {
    pub name: Name,
    pub object: Object,
    pub location: Location,
    /// Which statement of its file it is, from 1.
    pub statement: usize,
    /// What makes it, and then any overloads.
    pub statements: Vec<Sql>,
    /// Every word that may name another object.
    pub mentions: BTreeSet<Name>,
    /// Where among all the statements it is first made, and where last.
    pub first: usize,
    pub last: usize,
    /// The set-up makes it, in the user's own words.
    pub is_made: bool,
}

impl Definition {
    pub fn is_view(&self) -> bool {
        matches!(self.object, Object::PlainView | Object::MaterializedView)
    }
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

/// A `CALL mvcheck.view(…)`.
pub(super) struct Declaration {
    pub view: KeptView,
    pub location: Location,
    /// Which statement of its file it is, from 1.
    pub statement: usize,
    /// The words that may name an object: in its query, and in its relation and its refresh.
    pub sources: BTreeSet<Name>,
    pub targets: BTreeSet<Name>,
}

/// A statement that comes before the views.
pub(super) struct Part {
    pub location: Location,
    /// Which statement of its file it is, from 1.
    pub statement: usize,
    pub sql: Sql,
    pub role: Role,
    /// What it makes or changes. If that cannot be told, there is none.
    pub subjects: Vec<Name>,
    pub mentions: BTreeSet<Name>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Ddl(Verb, Object),
    Write,
    Setting,
    /// A setting that the application's connections have, and so every connection of a scenario.
    LastingSetting,
    /// DDL for another kind of object, such as a rule, a policy or a cast.
    OtherDdl,
    /// It runs code, and so may do anything.
    Call,
}

#[derive(Default)]
pub(super) struct Written {
    pub definitions: Vec<Definition>,
    /// Indexes, logs and rows.
    pub additions: Vec<Addition>,
    pub parts: Vec<Part>,
    pub kept: Vec<Declaration>,
    /// Each is a table with all that it inherits from, or is a partition of, and the other way round.
    families: Vec<BTreeSet<Name>>,
    /// The names that stand for two objects, in two cases or in two databases.
    pub ambiguous: BTreeSet<Name>,
    pub names_public: bool,
    /// Views are parts too, since the user's own code may need them.
    makes_views_in_order: bool,
    /// The files make a schema with the name of the scratch one.
    pub has_scratch_schema: bool,
}

impl Written {
    pub fn of(scripts: &[Script]) -> Self {
        let is_declaration = |entry: &Entry| matches!(entry.step.action, Action::Keep(_));
        let makes_views_in_order = scripts.iter().flat_map(|script| &script.entries).any(is_declaration);
        let mut written = Self { makes_views_in_order, ..Self::default() };
        let declares = |script: &Script| script.entries.iter().any(is_declaration);
        let entries = scripts.iter().flat_map(|script| {
            let file = (script.dialect, declares(script));
            (1..).zip(&script.entries).map(move |it| (file, it))
        });
        for (position, ((dialect, is_beside_views), (number, entry))) in entries.enumerate() {
            match entry.step.action.sql() {
                Some(sql) if sql.statement == Statement::Set(SessionSetting::PublicFirst) => {
                    written.has_scratch_schema = true;
                    written.names_public = true;
                }
                Some(sql) if let Some(sql) = as_lasting(sql, is_beside_views, dialect) => {
                    let (location, role) = (entry.location.clone(), Role::LastingSetting);
                    let (subjects, mentions) = Default::default();
                    written.parts.push(Part { location, statement: number, sql, role, subjects, mentions });
                }
                Some(sql) if written.has_scratch_schema => {
                    let sql = Sql::from_text(&with_own_scratch_schema(&sql.text(dialect), dialect), dialect);
                    written.add(&sql, &entry.location, (position, number), dialect);
                }
                Some(sql) => written.add(sql, &entry.location, (position, number), dialect),
                None if let Action::Keep(view) = &entry.step.action => {
                    let refresh = tokenize(view.refresh.as_deref().unwrap_or_default(), dialect).0;
                    let targets = objects(&refresh, dialect).into_iter().chain(view.table(dialect)).collect();
                    let (location, sources) = (entry.location.clone(), view.sources(dialect));
                    written.kept.push(Declaration {
                        view: (**view).clone(),
                        location,
                        statement: number,
                        sources,
                        targets,
                    });
                }
                None => {}
            }
        }
        written.leave_materialized_views_to_scenarios();
        written
    }

    /// Those that a later statement drops stay among the parts.
    fn leave_materialized_views_to_scenarios(&mut self) {
        let views: BTreeSet<Name> = self.of_kind(Object::MaterializedView).map(|it| it.name.clone()).collect();
        self.parts.retain(|part| {
            !matches!(part.role, Role::Ddl(_, Object::MaterializedView | Object::Index))
                || part.subjects.iter().all(|it| !views.contains(it))
        });
    }

    fn add(&mut self, sql: &Sql, location: &Location, (position, number): (usize, usize), dialect: Dialect) {
        use Object as O;
        let tokens = tokenize(&sql.text(dialect), dialect).0;
        self.names_public |= has_any(&tokens, &["public .", "\"public\" .", "schema public", "schema \"public\""]);
        let addition = |owner, object| Addition { owner, object, location: location.clone(), sql: sql.clone() };
        let part = |role, subjects| {
            let mentions = if role == Role::Write { objects } else { objects_in_bodies }(&tokens, dialect);
            Part { location: location.clone(), statement: number, sql: sql.clone(), role, subjects, mentions }
        };
        let Some(Header { verb, object, name, is_conditional }) = Header::of(&tokens, dialect) else {
            if let Some(table) = written_table(sql, &tokens, dialect) {
                self.additions.push(addition(table.clone(), None));
                self.parts.push(part(Role::Write, vec![table]));
            } else if starts_with_any(&tokens, &["select pg_catalog . setval"]) {
                let sequences = objects_in_bodies(&tokens[4..], dialect).into_iter().collect();
                self.parts.push(part(Role::Ddl(Verb::Alter, O::Sequence), sequences));
            } else if let Some(role) = other_role(sql, &tokens, dialect) {
                self.parts.push(part(role, Vec::new()));
            }
            return;
        };
        let owner = name_after(&tokens, "on", dialect).filter(|_| matches!(object, O::Index | O::Trigger));
        let is_of_view = matches!(object, O::PlainView | O::MaterializedView | O::Log)
            || self.is_view(owner.as_ref().unwrap_or(&name.name));
        if !is_of_view || (self.makes_views_in_order && object != O::Log) {
            let mut subjects = Vec::from_iter(owner.clone().into_iter().chain([name.name.clone()]));
            if object == O::Table {
                let relatives = relatives(name.rest, dialect);
                self.relate(&name.name, &relatives);
                subjects.extend(relatives);
            }
            if verb != Verb::Create {
                subjects.extend(name_after(name.rest, "rename to", dialect));
                subjects.extend(objects(name.rest, dialect).into_iter().filter(|_| verb == Verb::Drop));
            }
            // No name tells which extension a type or a function is from.
            subjects.retain(|_| !matches!(object, O::Schema | O::Extension));
            self.parts.push(part(Role::Ddl(verb, object), subjects));
        }
        match (verb, object) {
            (Verb::Create, O::Index) => self.additions.extend(owner.map(|owner| addition(owner, Some(object)))),
            (Verb::Drop, O::Index) => self.additions.retain(|it| {
                !matches!(&it.sql.statement, Statement::CreateIndex { name: Some(own), .. } if *own == name.name.without_schema())
            }),
            (Verb::Drop, O::Log) => self.additions.retain(|it| (&it.owner, it.object) != (&name.name, Some(object))),
            (_, O::Log) => self.additions.push(addition(name.name, Some(object))),
            (Verb::Drop, _) => {
                self.definitions.retain(|it| it.object != object || !is_same_spelling(&it.name, &name.name, dialect));
                self.additions.retain(|it| it.owner != name.name || !matches!(object, O::Table | O::MaterializedView));
            }
            (Verb::Alter, _) | (_, O::Trigger) => {}
            (Verb::Create, _) => {
                let definition = Definition {
                    mentions: if object == O::Routine { objects_in_bodies } else { objects }(name.rest, dialect),
                    name: name.name,
                    object,
                    location: location.clone(),
                    statement: number,
                    statements: vec![sql.clone()],
                    first: position,
                    last: position,
                    is_made: false,
                };
                self.create(definition, is_conditional, has_any(&tokens[..3], &["or replace"]), dialect);
            }
        }
    }

    fn create(&mut self, new: Definition, is_conditional: bool, replaces: bool, dialect: Dialect) {
        let is_relation = matches!(new.object, Object::Table | Object::MaterializedView);
        match self.definitions.iter().find(|it| it.name == new.name && it.object == new.object) {
            Some(old) if is_relation && !is_same_spelling(&old.name, &new.name, dialect) => self.add_twin(new),
            Some(_) if is_conditional => {}
            Some(_) if new.object == Object::MaterializedView && !replaces => self.add_twin(new),
            _ => self.define(new),
        }
    }

    fn add_twin(&mut self, twin: Definition) {
        self.ambiguous.insert(twin.name.clone());
        self.definitions.push(twin);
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

    /// Defines an object by what all the statements about it have come to.
    pub fn redefine(&mut self, name: Name, object: Object, sql: Sql, is_made: bool, dialect: Dialect) {
        let is_about = |part: &&Part| part.subjects.contains(&name);
        let mentions_it =
            |part: &&Part| part.mentions.contains(&name.without_schema()) || part.mentions.contains(&name);
        let parts = || self.parts.iter();
        let Some(part) = parts().find(is_about).or_else(|| parts().find(mentions_it)).or(parts().next()) else {
            return;
        };
        let mentions = objects(&tokenize(&sql.text(dialect), dialect).0, dialect);
        let location = part.location.clone();
        let statement = part.statement;
        self.define(Definition {
            name,
            object,
            location,
            statement,
            statements: vec![sql],
            mentions,
            first: 0,
            last: 0,
            is_made,
        });
    }

    pub fn additions_to<'a>(&'a self, owner: &'a Name, object: Object) -> impl Iterator<Item = &'a Addition> {
        self.additions.iter().filter(move |it| it.owner == *owner && it.object == Some(object))
    }

    pub fn of_kind(&self, object: Object) -> impl Iterator<Item = &Definition> {
        self.definitions.iter().filter(move |it| it.object == object)
    }

    pub fn is_view(&self, name: &Name) -> bool {
        self.definitions.iter().any(|it| it.is_view() && it.name == *name)
    }

    /// The table's parents, children and partitions, however distant, and itself. It is empty if it has none.
    pub fn family(&self, table: &Name) -> impl Iterator<Item = &Name> {
        self.families.iter().find(|family| family.contains(table)).into_iter().flatten()
    }

    fn relate(&mut self, table: &Name, relatives: &[Name]) {
        if !relatives.is_empty() {
            let mut family: BTreeSet<Name> = relatives.iter().chain([table]).cloned().collect();
            let joined = Vec::from_iter(self.families.extract_if(.., |other| !other.is_disjoint(&family)));
            family.extend(joined.into_iter().flatten());
            self.families.push(family);
        }
    }
}

/// A setting is the application's if it has a name like `app.tenant`, or is in a file that declares views. Any other may
/// be meant only for the load.
fn as_lasting(sql: &Sql, is_beside_views: bool, dialect: Dialect) -> Option<Sql> {
    let text = sql.text(dialect);
    let setting = text.get(..3).filter(|it| it.eq_ignore_ascii_case("set")).map(|verb| &text[verb.len()..])?;
    let tokens = tokenize(setting, dialect).0;
    let name = qualified_name(after(&tokens, "session").unwrap_or(&tokens), dialect)?;
    let is_passing = starts_with_any(&tokens, &["local", "transaction", "constraints"])
        || has_any(&tokens, &["check_function_bodies", "foreign_key_checks"]);
    (!is_passing && (is_beside_views || name.tokens.len() > 1)).then(|| Sql::opaque(format!("{LASTING_SET}{setting}")))
}

fn is_same_spelling(ours: &Name, theirs: &Name, dialect: Dialect) -> bool {
    if dialect.tells_case_apart() { ours.as_str() == theirs.as_str() } else { ours == theirs }
}

fn written_table(sql: &Sql, tokens: &[TokenWithSpan], dialect: Dialect) -> Option<Name> {
    let truncated = if let Statement::AlterTable { table, .. } = &sql.statement { Some(table) } else { None };
    let unread = || match Effect::of(sql, dialect) {
        Effect::Write => ["into", "delete from", "update"].into_iter().find_map(|it| name_after(tokens, it, dialect)),
        _ => None,
    };
    sql.statement
        .written_table()
        .or(truncated.filter(|_| starts_with_any(tokens, &["truncate"])))
        .cloned()
        .or_else(unread)
}

/// `None` for a statement that leaves nothing behind, such as a query or a COMMIT.
fn other_role(sql: &Sql, tokens: &[TokenWithSpan], dialect: Dialect) -> Option<Role> {
    let is_maintenance = starts_with_any(tokens, &["vacuum", "analyze", "refresh", "begin", "start", "commit", "show"]);
    match &sql.statement {
        Statement::Set(SessionSetting::TimeZone(zone)) if !zone.eq_ignore_ascii_case("utc") => Some(Role::Setting),
        Statement::AlterTable { .. } => Some(Role::OtherDdl),
        Statement::Opaque if starts_with_any(tokens, &["set"]) => Some(Role::Setting),
        Statement::Opaque if starts_with_any(tokens, &["create", "alter", "drop", "rename"]) => Some(Role::OtherDdl),
        Statement::Opaque if !is_maintenance && !matches!(Effect::of(sql, dialect), Effect::Refresh { .. }) => {
            Some(Role::Call)
        }
        _ => None,
    }
}

/// The tables that a CREATE TABLE or an ALTER TABLE makes parents or partitions of its own.
fn relatives(rest: &[TokenWithSpan], dialect: Dialect) -> Vec<Name> {
    let named =
        ["partition of", "attach partition", "inherit"].into_iter().filter_map(|it| name_after(rest, it, dialect));
    let listed = find(rest, "inherits (").map(|at| &rest[at + 2..]).unwrap_or_default();
    let listed = &listed[..find(listed, ")").unwrap_or(0)];
    named.chain(objects(listed, dialect)).collect()
}

pub(super) fn name_after(tokens: &[TokenWithSpan], phrase: &str, dialect: Dialect) -> Option<Name> {
    let rest = after(&tokens[find(tokens, phrase)?..], phrase)?;
    Some(qualified_name(after(rest, "only").unwrap_or(rest), dialect)?.name)
}
