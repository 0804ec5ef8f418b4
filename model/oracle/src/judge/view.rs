//! Reads of views. Each is compared with every version that its views might hold, and rules out those that differ.

use std::collections::BTreeSet;
use std::sync::Arc;

use mvcheck_sql::ast::{Maintenance, Query};
use mvcheck_sql::oceanbase::LOG_CATALOG;
use mvcheck_sql::{Connection, Name, Row};

use super::read::{Read, certain};
use super::{Candidate, Judged};
use crate::coverage::{CoverageEvent, Unjudged};
use crate::model::{Choice, Extent, plain_projection};
use crate::rule::Rule;
use crate::violation::Violation;

/// When several rules have affected a view's rows, a wrong result is reported under the first of them here.
const BLAME: [Rule; 10] = [
    Rule::RefreshBaseDdl,
    Rule::RefreshAtomic,
    Rule::RefreshLateCommit,
    Rule::RefreshNeedsLog,
    Rule::HousekeepingChangesNothing,
    Rule::RefreshWindow,
    Rule::RefreshPartitions,
    Rule::RefreshNested,
    Rule::RefreshEqualsRecompute,
    Rule::RefreshSnapshot,
];

impl Candidate {
    pub(super) fn view_read(&mut self, read: Read, rows: &[Row]) -> Judged {
        let choices = match self.model.choices(read.connection, read.query) {
            Ok(choices) => choices,
            Err(halt) => return self.leave_unjudged(halt.into()),
        };
        let mut matching = Vec::new();
        let mut first_mismatch = None;
        let mut unjudged = None;
        for choice in choices {
            match certain(self.model.answer(read.connection, read.query, &choice)) {
                Ok(answer) if let Some(difference) = answer.difference(rows) => {
                    first_mismatch.get_or_insert((choice, answer, difference));
                }
                answer => {
                    unjudged = unjudged.or(answer.err());
                    matching.push(choice);
                }
            }
        }
        let views: Vec<&Name> = read.tables.iter().filter(|name| self.model.views.contains_key(*name)).collect();
        let input_points =
            |choice: &Choice| choice.versions.values().map(|version| version.inputs_changed_at()).collect::<Vec<_>>();
        let Some(first_match) = matching.first() else {
            // The records of a log are judged when it is read whole, where their form can be told from their effect.
            let Some((choice, answer, difference)) = first_mismatch.filter(|(it, ..)| it.purged.is_empty()) else {
                return self.leave_unjudged(Unjudged::because("a query computes on a log's records"));
            };
            self.emit_check(read, input_points(&choice), !answer.is_empty());
            let (rule, summary, diagnostic_reads) = match views.first() {
                Some(view) if plain_projection(read.query).is_some() => (
                    self.blame(view, read.connection),
                    format!("{view} does not equal its query"),
                    self.view_diagnostic_reads(read.connection, view),
                ),
                Some(view) => {
                    // The query is at fault only if all that it names reads right.
                    let whole = |name: &Name| self.diagnostic_read(read.connection, Query::star(name.clone()));
                    let summary = format!("a query over {view} differs from what its rows give");
                    (self.rule_of_query(read), summary, read.tables.iter().map(whole).collect())
                }
                None => (Rule::MlogCatalog, format!("{LOG_CATALOG} differs from the manual"), Vec::new()),
            };
            return Err(Violation::wrong_rows(rule, summary, difference, answer.values())
                .with_diagnostic_reads(diagnostic_reads)
                .into());
        };
        let is_judged = unjudged.is_none();
        match unjudged {
            Some(why) => self.model.emit(CoverageEvent::Unjudged(why)),
            None => self.emit_check(read, input_points(first_match), !rows.is_empty()),
        }
        if let Some(opaque) = read.query.fields().iter().find(|field| field.ty.is_opaque())
            && is_judged
            && !views.is_empty()
        {
            let why = format!("the model does not compare the values of the column {}", opaque.name);
            self.model.emit(CoverageEvent::Unjudged(Unjudged::because(why)));
        }
        if is_judged && read.tables.iter().any(|it| it.is(LOG_CATALOG)) {
            self.model.emit(Rule::MlogCatalog);
        }
        // What a snapshot shows says nothing of what the view holds now.
        let has_snapshot =
            self.model.transaction(read.connection).is_some_and(|it| !it.views_since_snapshot.is_empty());
        for view in views {
            if !has_snapshot || self.model.views[view].is_live() {
                self.narrow(view, read.connection, &matching, is_judged);
            }
        }
        Ok(())
    }

    /// A real-time view is computed as part of the query that reads it.
    pub(super) fn rule_of_query(&self, read: Read) -> Rule {
        let rule_of = |name| match self.model.views.get(name)? {
            view if view.is_real_time_by_window() => Some(Rule::RefreshWindow),
            view if view.maintenance == Maintenance::OnRead => Some(Rule::RefreshOnRead),
            view => view.def.real_time.then_some(Rule::RefreshRealTime),
        };
        read.tables.iter().find_map(rule_of).unwrap_or(Rule::QueryMatchesModel)
    }

    fn blame(&self, name: &Name, reader: Connection) -> Rule {
        let view = &self.model.views[name];
        let mut own_changes = self.model.transaction(reader).into_iter().flat_map(|own| &own.changes);
        let has_own_writes = own_changes.any(|(table, _)| view.columns_used.contains_key(table));
        match BLAME.into_iter().find(|rule| view.rules_for_next_read.contains(rule)) {
            _ if view.is_real_time_by_log() => Rule::RefreshRealTime,
            Some(rule @ Rule::HousekeepingChangesNothing) => rule,
            _ if view.is_real_time_by_window() => Rule::RefreshWindow,
            _ if view.maintenance == Maintenance::OnRead => Rule::RefreshOnRead,
            _ if view.maintenance == Maintenance::InsertOnly => Rule::RefreshInsertOnly,
            Some(_) if view.maintenance == Maintenance::Eventual => Rule::RefreshEventual,
            _ if view.is_live() && has_own_writes => Rule::RefreshEveryWrite,
            _ if view.is_live() => Rule::RefreshEqualsRecompute,
            rule => rule.unwrap_or(Rule::RefreshSnapshot),
        }
    }

    /// Keeps the versions that explain a read. Since a position never goes back, no older version can be installed
    /// after it.
    fn narrow(&mut self, name: &Name, reader: Connection, matching: &[Choice], is_judged: bool) {
        let rule = self.blame(name, reader);
        let Some(view) = self.model.view_mut(name) else { return };
        let mut held = BTreeSet::from([rule]);
        if !view.is_live() {
            let matches_read = |version: &Arc<_>| {
                matching.iter().any(|it| it.versions.get(name).is_some_and(|v| Arc::ptr_eq(v, version)))
            };
            let mut settled: Vec<_> = view.versions.iter().filter(|version| matches_read(version)).cloned().collect();
            if settled.is_empty() {
                settled = view.possible().filter(|version| matches_read(version)).cloned().collect();
                settled.sort_by_key(|version| version.point);
                if let [only] = &mut view.in_flight[..] {
                    only.is_visible = true;
                }
                // The refresh of one partition moves rows, and not the view's position.
                if view.in_flight.iter().any(|running| matches!(running.part, Extent::Partition(_))) {
                    view.require_full_refresh();
                }
            }
            view.versions = settled;
            held.insert(Rule::RefreshSnapshot);
        }
        if is_judged {
            held.append(&mut view.rules_for_next_read);
            self.model.events.extend(held.into_iter().map(CoverageEvent::RuleHeld));
        }
    }
}
