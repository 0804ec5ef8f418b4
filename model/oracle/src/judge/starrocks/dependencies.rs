//! What the inspect functions say. Ids are the engine's own, so the judge learns each, and checks that it never
//! changes.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use mvcheck_sql::ast::{Expr, ExternalName, Inspection, Query, Select, Statement};
use mvcheck_sql::{Name, Row, Step, Value};
use serde::Deserialize;

use crate::eval::Difference;
use crate::judge::read::{Read, certain};
use crate::judge::{Candidate, Judged};
use crate::model::starrocks::Dependencies;
use crate::model::{Choice, CommitPoint};
use crate::rule::Rule;
use crate::violation::Violation;

/// The rule that a text breaks, and how.
type Verified<T> = Result<T, (Rule, &'static str)>;

/// A view, as any of the functions mentions one.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Mention {
    id: u64,
    db_id: Option<u64>,
    name: Option<String>,
}

/// A key of the map, less the `:id` that a real server may add.
fn table_of(key: &str) -> Option<ExternalName> {
    let (catalog, database, table) = key.splitn(3, '.').collect_tuple()?;
    Some(ExternalName::new(catalog, database, table.split(':').next()?))
}

impl Dependencies {
    /// Whether the view can have this id: it has had no other, and no other view has had this one.
    fn admits(&self, view: CommitPoint, id: u64) -> bool {
        self.view_ids.get(&view).map_or_else(|| !self.view_ids.values().contains(&id), |own| *own == id)
    }

    fn learn_database(&mut self, mention: &Mention) -> bool {
        mention.db_id.is_some_and(|id| *self.database_id.get_or_insert(id) == id)
    }
}

impl Candidate {
    /// `inspection` is the first that the query makes.
    pub fn inspection_read(&mut self, read: Read, inspection: &Inspection, rows: &[Row]) -> Judged {
        let is_bare = read.query.limit.is_none()
            && read.query.as_select().is_some_and(|select| {
                let called = select.outputs().map(Expr::as_inspection);
                select.from.is_none() && select.filter.is_none() && called.eq([Some(inspection)])
            });
        let is_map = *inspection == Inspection::Relationships;
        let checked = match rows {
            _ if !is_bare => return self.computed_from_inspection(read, rows),
            [row] if let [Value::Text(text)] = &row[..] => self.check_text(inspection, text),
            _ => Err((if is_map { Rule::DepsJson } else { Rule::DepsRelated }, "is not one text")),
        };
        let expected = self.model.inspect(inspection).unwrap_or_default();
        self.emit_check(read, &expected, !matches!(&*expected, "{}" | "[]"));
        let Err((rule, what)) = checked else {
            self.confirm_inspection(read, is_map);
            return Ok(());
        };
        let expected = vec![vec![Value::text(expected)]];
        let difference = Difference { missing: expected.clone(), extra: rows.to_vec() };
        let summary = format!("the result of {} {what}", inspection.function());
        let violation = Violation::wrong_rows(rule, summary, difference, expected);
        // The expected text is shown only if all its ids are the engine's.
        let expected = violation.expected.filter(|_| self.model.knows_text_of(inspection));
        let violation = Violation { expected, ..violation };
        let diagnostic_reads = if is_map { Vec::new() } else { vec![self.map_read()] };
        Err(violation.with_diagnostic_reads(diagnostic_reads).into())
    }

    /// A query that works on an inspection's text can be judged once the ids in it are known.
    fn computed_from_inspection(&mut self, read: Read, rows: &[Row]) -> Judged {
        let answer = self.model.answer(read.connection, read.query, &Choice::default());
        let answer = match certain(answer) {
            Ok(answer) => answer,
            Err(why) => return self.leave_unjudged(why),
        };
        let Some(difference) = answer.difference(rows) else { return Ok(()) };
        let summary = "a query of the views' dependencies is wrong";
        let violation = Violation::wrong_rows(Rule::DepsRelated, summary, difference, answer.values());
        Err(violation.with_diagnostic_reads(vec![self.map_read()]).into())
    }

    fn map_read(&self) -> Step {
        let items = vec![Expr::inspect(Inspection::Relationships).into()];
        let query = Query::from(Select { items, ..Select::default() });
        self.read_of(query)
    }

    /// The laws that a read of the map tests now, the most specific first.
    fn map_laws(&self) -> Vec<Rule> {
        let is_ddl = |statement: &Statement| {
            statement.is_administrative() && !matches!(statement, Statement::Refresh(_) | Statement::PurgeLog(_))
        };
        let laws = [
            (Rule::DepsReplay, self.model.starrocks.dependencies.restarted),
            (Rule::DepsSnapshot, self.pending.values().any(|it| is_ddl(it.statement()))),
            (Rule::DepsLifecycle, true),
        ];
        laws.into_iter().filter(|(_, applies)| *applies).map(|(rule, _)| rule).collect()
    }

    fn confirm_inspection(&mut self, read: Read, is_map: bool) {
        self.model.emit(if is_map { Rule::DepsJson } else { Rule::DepsRelated });
        if !self.model.is_root(read.connection) {
            self.model.emit(Rule::DepsPrivilege);
        }
        if is_map {
            let names = self.model.views.values().flat_map(|it| it.external_tables()).collect_vec();
            let spellings = names.iter().map(ToString::to_string).unique();
            let has_namesakes = !spellings.map(|it| it.to_lowercase()).all_unique();
            if has_namesakes {
                self.model.emit(Rule::DepsCase);
            }
            for rule in self.map_laws() {
                self.model.emit(rule);
            }
            self.model.starrocks.dependencies.restarted = false;
        }
    }

    /// Learns the ids in the text, if it is right.
    fn check_text(&mut self, inspection: &Inspection, text: &str) -> Verified<()> {
        let (rule, learnt) = match inspection {
            Inspection::Relationships => (Rule::DepsJson, self.check_map(text)?),
            _ => (Rule::DepsRelated, self.check_related(inspection, text)?),
        };
        self.model.starrocks.dependencies = learnt;
        // A simulated engine must give the exact text, whose names may be in any case.
        let is_exact = self.model.inspect(inspection).is_ok_and(|it| it.eq_ignore_ascii_case(text));
        if self.model.simulated && !is_exact {
            return Err((rule, "is not in the documented form"));
        }
        Ok(())
    }

    fn check_map(&self, text: &str) -> Verified<Dependencies> {
        let malformed = (Rule::DepsJson, "is not an object from tables to their views' ids");
        let map: BTreeMap<String, Vec<Mention>> = serde_json::from_str(text).or(Err(malformed))?;
        let entries = map.iter().sorted_by_key(|(key, _)| text.find(&format!("\"{key}\""))).collect_vec();
        let tables: Vec<ExternalName> =
            entries.iter().map(|(key, _)| table_of(key)).collect::<Option<_>>().ok_or(malformed)?;

        let mut learnt = self.model.starrocks.dependencies.clone();
        let mut unclaimed: Vec<(u64, BTreeSet<ExternalName>)> = Vec::new();
        let law = self.map_laws()[0];
        for ((_, mentions), table) in entries.iter().zip(&tables) {
            if mentions.is_empty() || !mentions.iter().map(|it| it.id).all_unique() {
                return Err((law, "has a table with no view, or with one view twice"));
            }
            for mention in *mentions {
                if !learnt.learn_database(mention) {
                    return Err((Rule::DepsJson, "does not give one database one id"));
                }
                match unclaimed.iter_mut().find(|(id, _)| *id == mention.id) {
                    Some((_, own)) => _ = own.insert(table.clone()),
                    None => unclaimed.push((mention.id, [table.clone()].into())),
                }
            }
        }

        // The map has no names, so a view is known by its tables. Those with the same are told apart by order alone.
        let views = self.model.inspected(&Inspection::Relationships).unwrap_or_default();
        for view in &views {
            let own = BTreeSet::from_iter(view.external_tables());
            let fits = |(id, tables): &(u64, _)| *tables == own && learnt.admits(view.created_at, *id);
            let Some(at) = unclaimed.iter().position(fits) else {
                return Err((law, "does not have a live view under just the tables that it reads"));
            };
            let (id, _) = unclaimed.remove(at);
            let alike = views.iter().filter(|other| other.external_tables() == view.external_tables());
            if self.model.simulated || alike.count() == 1 {
                learnt.view_ids.insert(view.created_at, id);
            }
        }
        if !unclaimed.is_empty() {
            return Err((law, "has a view that is gone, or that reads no such table"));
        }
        let is_split = !entries.iter().zip(&tables).map(|((key, _), it)| (it, key.split(':').nth(1))).all_unique();
        if is_split || !tables.is_sorted() {
            return Err((Rule::DepsCase, "does not fold and sort its keys part by part"));
        }
        Ok(learnt)
    }

    fn check_related(&self, inspection: &Inspection, text: &str) -> Verified<Dependencies> {
        let mut learnt = self.model.starrocks.dependencies.clone();
        let malformed = (Rule::DepsRelated, "is not the documented JSON");
        let mentions: Vec<Mention> = match inspection {
            Inspection::Meta(_) => vec![serde_json::from_str(text).or(Err(malformed))?],
            Inspection::RefreshInfo(_) if serde_json::from_str::<serde_json::Value>(text).is_err() => {
                return Err(malformed);
            }
            // A real server has its own fields and wording.
            Inspection::RefreshInfo(_) | Inspection::Plan(_) => return Ok(learnt),
            _ => serde_json::from_str(text).or(Err(malformed))?,
        };
        let views = self.model.inspected(inspection).unwrap_or_default();
        let name = |mention: &Mention| Name::new(mention.name.as_deref().unwrap_or_default());
        if !mentions.iter().map(name).sorted().eq(views.iter().map(|it| it.def.name.clone()).sorted()) {
            return Err((Rule::DepsRelated, "names other views than the catalog has"));
        }
        for mention in &mentions {
            let view = self.model.views[&name(mention)].created_at;
            if !learnt.admits(view, mention.id) || (mention.db_id.is_some() && !learnt.learn_database(mention)) {
                return Err((Rule::DepsRelated, "disagrees with an id that was given before"));
            }
            learnt.view_ids.insert(view, mention.id);
        }
        Ok(learnt)
    }
}
