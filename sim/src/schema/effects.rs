//! Finds what acts on a table's rows besides the writes to it: triggers, rules, and views that write to a table.

use std::collections::BTreeSet;

use mvcheck_model::UNKNOWN_KIND;
use mvcheck_sql::header::{Object, Verb, WrittenView};
use mvcheck_sql::tokens::{TokenWithSpan, after, has_any, objects, starts_with_any, text_in, tokenize};
use mvcheck_sql::{Effect, Name, Sql};

use super::Loader;
use super::written::{Part, Role, Written, name_after};

const WRITES: &[&str] = &[
    "insert into",
    "replace into",
    "merge into",
    "update",
    "delete from",
    "truncate table",
    "truncate",
    "refresh materialized view concurrently",
    "refresh materialized view",
];
const UNDECLARED: &str =
    "a table that a trigger writes to is not checked until CALL mvcheck.view says what it should hold";
const AMBIGUOUS: &str = "another table or view has the same name, in another database or in another case";

impl Loader {
    pub(super) fn find_effects(&mut self, written: &Written) {
        self.unfollowed.extend(written.ambiguous.iter().map(|name| (name.clone(), AMBIGUOUS.to_owned())));
        for part in &written.parts {
            let tokens = self.tokens(&part.sql);
            match part.role {
                Role::Ddl(Verb::Create, Object::Trigger) => {
                    self.follow_trigger(part, &part.subjects[0], "trigger", written)
                }
                Role::OtherDdl if has_any(&tokens[..tokens.len().min(4)], &["rule"]) => {
                    let Some(table) = name_after(&tokens, "to", self.dialect) else { continue };
                    self.follow_trigger(part, &table, "rule", written);
                }
                Role::LastingSetting if self.is_as_written => {}
                Role::Setting | Role::LastingSetting if !has_any(&tokens, &["foreign_key_checks"]) => {
                    let why = format!("the setting at {} is left out", part.location);
                    self.general_caveat.get_or_insert(why);
                }
                _ => {}
            }
        }
        for view in written.of_kind(Object::MaterializedView) {
            let sql = self.speller.as_meant(&view.statements[0]);
            if self.speller.is_of_unknown_kind(&sql) {
                self.unfollowed.insert(view.name.clone(), UNKNOWN_KIND.into());
                let text = sql.text(self.dialect);
                let options = WrittenView::of(&text, self.dialect).map(|it| it.options).unwrap_or_default();
                if let Some(target) = name_after(&options, "to", self.dialect) {
                    self.caveats
                        .insert(target.clone(), format!("{target} is filled by {}, which is left out", view.name));
                }
            }
        }
    }

    /// Notes a statement that the engine has run, and whose effect on the tables that it names is not known.
    pub(super) fn follow_unread(&mut self, part: &Part, written: &Written) {
        let is_harmless = Effect::of(&part.sql, self.dialect) == Effect::Housekeeping
            || starts_with_any(&self.tokens(&part.sql), &["create statistics", "alter statistics"])
            || part
                .mentions
                .iter()
                .any(|name| written.of_kind(Object::MaterializedView).any(|it| it.is_made && it.name == *name));
        for table in written.of_kind(Object::Table).filter(|it| part.mentions.contains(&it.name)) {
            self.guarded.insert(table.name.clone());
            if !is_harmless {
                self.give_up_on(&table.name, format!("the statement at {}", part.location));
            }
        }
    }

    /// Notes a statement that no scenario runs.
    pub(super) fn do_without(&mut self, part: &Part, why: &str, written: &Written) {
        let caveat = format!("the statement at {} is left out: {why}", part.location);
        let tables: Vec<&Name> = match part.role {
            Role::Ddl(_, Object::Table | Object::Index | Object::Trigger | Object::Type) | Role::Write => {
                part.subjects.iter().collect()
            }
            Role::OtherDdl | Role::Call => {
                written.of_kind(Object::Table).map(|it| &it.name).filter(|it| part.mentions.contains(it)).collect()
            }
            Role::Ddl(..) | Role::Setting | Role::LastingSetting => Vec::new(),
        };
        let is_about_views_alone = tables.is_empty() && part.mentions.iter().any(|name| written.is_view(name));
        if matches!(part.role, Role::Call | Role::LastingSetting) && !is_about_views_alone {
            self.general_caveat.get_or_insert(caveat.clone());
        } else if tables.is_empty() {
            self.leave_out(format!("a statement: {why}"), &part.location);
        }
        for name in tables.into_iter().flat_map(|table| written.family(table).chain([table])) {
            self.caveats.entry(name.clone()).or_insert(caveat.clone());
        }
    }

    fn follow_trigger(&mut self, part: &Part, table: &Name, kind: &str, written: &Written) {
        let what = format!("the {kind} at {}", part.location);
        for name in written.family(table).chain([table]) {
            self.give_up_on(name, &what);
        }
        let bodies = self.bodies_reached_by(part, written);
        let own = self.tokens(&part.sql);
        let fed: BTreeSet<Name> = bodies.iter().chain([&own]).flat_map(|it| self.targets(it)).collect();
        for name in fed.iter().filter(|name| *name != table && written.family(table).all(|it| it != *name)) {
            let is_declared = written.kept.iter().any(|it| it.targets.contains(name) || it.sources.contains(name));
            if !is_declared && written.of_kind(Object::Table).any(|it| it.name == *name) {
                self.remark(UNDECLARED.into(), name);
            }
            for name in written.family(name).chain([name]) {
                self.give_up_on(name, &what);
                if written.kept.is_empty() {
                    self.caveats.insert(name.clone(), format!("{name} is kept by {what}, and {UNDECLARED}"));
                }
            }
        }
        // What dynamic SQL writes to cannot be told.
        if bodies.iter().any(|body| has_any(body, &["execute"])) {
            for other in written.of_kind(Object::Table) {
                self.give_up_on(&other.name, format!("{what}, which runs dynamic SQL"));
            }
        }
    }

    /// The routines that the statement calls, however indirectly, with the SQL in their texts.
    fn bodies_reached_by(&self, part: &Part, written: &Written) -> Vec<Vec<TokenWithSpan>> {
        let mut names = part.mentions.clone();
        let mut left: Vec<_> = written.of_kind(Object::Routine).collect();
        let mut bodies = Vec::new();
        while let Some(at) = left.iter().position(|routine| names.contains(&routine.name)) {
            for sql in &left.remove(at).statements {
                let tokens = self.tokens(sql);
                let texts = tokens.iter().filter_map(|it| text_in(&it.token));
                let body = [Vec::from_iter(texts.flat_map(|text| tokenize(text, self.dialect).0)), tokens].concat();
                names.extend(objects(&body, self.dialect));
                bodies.push(body);
            }
        }
        bodies
    }

    /// Every name that follows a word of writing.
    fn targets(&self, tokens: &[TokenWithSpan]) -> Vec<Name> {
        let target_at = |at: usize| {
            let phrase = WRITES.iter().find(|phrase| after(&tokens[at..], phrase).is_some())?;
            name_after(&tokens[at..], phrase, self.dialect)
        };
        (0..tokens.len()).filter_map(target_at).collect()
    }

    pub(super) fn tokens(&self, sql: &Sql) -> Vec<TokenWithSpan> {
        tokenize(&sql.text(self.dialect), self.dialect).0
    }
}
