//! The tables that a user's own triggers or jobs keep, and that `CALL mvcheck.view` has given a query.

use std::collections::{BTreeMap, BTreeSet};

use mvcheck_sql::ast::TableDef;
use mvcheck_sql::header::Object;
use mvcheck_sql::profile::Variants;
use mvcheck_sql::{EngineError, KeptView, Name, Sql};

use super::written::{Declaration, Written};
use super::{DeclaredView, Loader, execute, slice};
use crate::database::Database;

const NEEDS_AN_ENGINE: &str = "only an engine that runs the schema as it is written can keep it";

pub(crate) struct UserKeptView {
    /// The functions and plain views that it is the first to need.
    pub before: Vec<Sql>,
    pub view: KeptView,
    /// The table whose merges must leave it right.
    pub merged: Option<Name>,
}

impl Loader {
    /// Finds what only the user's own code may write to.
    pub(super) fn find_fed(&mut self, written: &Written) {
        let tables = |names| slice::reach(names, written).into_iter().filter(|it| it.object == Object::Table);
        for Declaration { view, sources, targets, .. } in &written.kept {
            let sources: BTreeSet<&Name> = tables(sources).map(|it| &it.name).collect();
            let parents: BTreeSet<&Name> =
                tables(targets).flat_map(|it| slice::needs(it, written)).map(|it| &it.name).collect();
            let is_fed = |name: &&Name| !sources.contains(name) && (targets.contains(name) || !parents.contains(name));
            self.schema.fed.extend(tables(targets).map(|it| &it.name).filter(is_fed).cloned());
            if let Some(table) = view.table(self.dialect).filter(|it| sources.contains(it)) {
                self.counters.extend(view.columns(self.dialect).into_iter().map(|(column, _)| (table.clone(), column)));
            }
        }
        // A trigger on one table may fail a write to another, or change it.
        let is_in_doubt = self.is_as_written && !written.kept.is_empty();
        for table in written.of_kind(Object::Table).filter(|_| is_in_doubt) {
            self.give_up_on(&table.name, "the schema's own code may change it");
        }
    }

    /// The columns that are kept, in a table whose other columns are written to.
    pub(super) fn counters_of(&self, table: &TableDef) -> Vec<Name> {
        let is_key = |name: &Name| {
            table.keys().flatten().chain(table.foreign_keys.iter().flat_map(|key| &key.columns)).any(|it| it == name)
        };
        let may_be_left_out =
            table.columns.iter().filter(|it| (it.default.is_some() || !it.not_null) && !is_key(&it.name));
        may_be_left_out
            .map(|it| it.name.clone())
            .filter(|it| self.counters.contains(&(table.name.clone(), it.clone())))
            .collect()
    }

    /// Finds which of the profile's other ways to write this engine has. An old one lacks MERGE, and an adapter COPY.
    pub(super) fn try_spellings(&mut self, engine: &mut Database) -> Result<(), EngineError> {
        let groups = self.profile.writes.triggering.clone();
        if !self.schema.is_wary() || groups.is_empty() {
            return Ok(());
        }
        let own_sql = |text: &str| Sql::from(Sql::from_text(text, self.profile.dialect).statement);
        let table = own_sql("CREATE TABLE mvcheck_trial (a INT)");
        let writes = [
            ("insert", own_sql("INSERT INTO mvcheck_trial (a) VALUES (1)")),
            ("update", own_sql("UPDATE mvcheck_trial SET a = 2")),
            ("delete", own_sql("DELETE FROM mvcheck_trial")),
        ];
        let _ = execute(engine, &table)?;
        for (group, write) in writes {
            for name in groups.get(group).into_iter().flat_map(|it| it.keys()) {
                let spelling = (group.to_owned(), name.to_string());
                match execute(engine, &Sql { variants: Variants([spelling.clone()].into()), ..write.clone() })? {
                    Ok(_) => self.schema.spellings.push(spelling),
                    Err(_) => {
                        self.remark("the engine does not take these ways to write".into(), format!("{group} by {name}"))
                    }
                }
            }
        }
        Ok(())
    }

    pub(super) fn add_kept(&mut self, declaration: &Declaration, written: &Written) {
        let Declaration { view, location, statement, sources, targets } = declaration;
        let name = view.name(self.dialect);
        let needed = slice::reach(&(sources | targets), written);
        let reason_in = |reasons: &BTreeMap<Name, String>| needed.iter().find_map(|it| reasons.get(&it.name)).cloned();
        let is_missing = !needed.iter().any(|it| Some(&it.name) == view.table(self.dialect).as_ref());
        let problem = reason_in(&self.problems)
            .or_else(|| is_missing.then(|| format!("{location}: the schema makes no {}", view.relation)));
        // Without all of the user's code, a difference would prove nothing.
        let caveat = reason_in(&self.caveats).or(self.general_caveat.clone());
        let caveat = if self.is_as_written { caveat } else { Some(NEEDS_AN_ENGINE.into()) };
        match (&problem, &caveat) {
            (Some(problem), _) => _ = self.problems.insert(name.clone(), problem.clone()),
            (_, Some(caveat)) => _ = self.unfollowed.insert(name.clone(), caveat.clone()),
            _ => {
                let before = std::mem::take(&mut self.waiting);
                self.schema.kept.push(UserKeptView { before, view: view.clone(), merged: None });
            }
        }
        let problem = problem.or(caveat);
        let (location, statement, text) = (location.clone(), *statement, view.query.clone());
        self.schema.declared.push(DeclaredView { name, location, statement, text, problem });
    }
}
