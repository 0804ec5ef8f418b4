//! Which constructs a scenario has put to the test, and which an engine's profile offers.

use mvcheck_sql::profile::RefreshBy;
use std::collections::BTreeSet;

use mvcheck_sql::ast::{Maintenance, Statement, TableChange};
use mvcheck_sql::profile::{Construct, Constructs, Keys, Place};
use mvcheck_sql::{Capability, FullProfile, Name, Outcome, Scenario};

use super::failure::Event;
use super::history::History;
use crate::features::{Feature, Features, row_features, used_by};
use crate::generate::{Experience, is_offered};
use Construct as C;

/// The generator draws these, and no step or outcome shows them.
#[rustfmt::skip]
const UNCOUNTED: &[Construct] = &[
    C::MixedKeys, C::Changelog, C::ExternalTable, C::InexactFloat, C::TextVariant, C::NoRows, C::PartialUpdate,
    C::AnyView, C::ReportFunction, C::HoursOnDate, C::RefusedView, C::AutomaticLog, C::ClockStep, C::FullDisk,
    C::AliasLikeColumn, C::AliasLikeTable, C::GroupByAlias, C::ReplaceTable,
];

impl History {
    /// All that the steps use which the engine has carried out.
    pub fn tested(&self) -> Features {
        let taken: Vec<&Event> = self.events.iter().filter(|it| !matches!(it.outcome, Outcome::Failed(_))).collect();
        let steps = taken.iter().map(|event| event.step.clone()).collect();
        let mut tested = row_features(&Scenario { dialect: self.dialect, steps });
        let mut context = Surroundings::default();
        for event in taken {
            tested.extend(used_by(&event.step, self.dialect));
            tested.extend(context.constructs_of(event).into_iter().map(Feature::from));
        }
        tested.extend(self.events.iter().any(Event::is_failed_write).then(|| C::FailingWrite.into()));
        tested
    }

    pub fn add_to(&self, experience: &mut Experience) {
        let replies = self.events.iter().filter(|it| it.is_rewritten()).filter_map(|it| match &it.outcome {
            Outcome::Done(reply) => Some(reply),
            _ => None,
        });
        let used: BTreeSet<&Name> = replies.flat_map(|reply| &reply.views_used).collect();
        let mut views = BTreeSet::new();
        for event in &self.events {
            match event.step.statement() {
                Some(Statement::CreateView(view)) => {
                    experience.note_view(&view.query);
                    if view.rewrite && !event.is_refused_view() {
                        experience.note_use(&view.query, used.contains(&view.name));
                    }
                    views.extend((!event.is_refused_view()).then_some(&view.name));
                }
                Some(Statement::Select(query))
                    if !views.is_empty()
                        && query.first_select().hint.is_none()
                        && !query.tables().iter().any(|name| views.contains(name)) =>
                {
                    experience.note_query(query, event.is_rewritten());
                }
                _ => {}
            }
        }
    }
}

/// What earlier steps have made.
#[derive(Default)]
struct Surroundings {
    views: BTreeSet<Name>,
    /// Each table's primary key, column by column.
    keys: BTreeSet<(Name, Name)>,
    in_transaction: BTreeSet<u8>,
}

impl Surroundings {
    /// Those that the step alone does not show.
    fn constructs_of(&mut self, event: &Event) -> Vec<Construct> {
        let Some(sql) = event.step.action.sql() else { return Vec::new() };
        let statement = &sql.statement;
        let connection = event.step.connection.0;
        let reads_view = statement.query().is_some_and(|it| it.tables().iter().any(|name| self.views.contains(name)));
        let is_of_view = statement.subject().is_some_and(|name| self.views.contains(name));
        let mut found = vec![
            (C::SecondConnection, connection != 0),
            (C::Alternative, !sql.variants.0.is_empty()),
            (C::TransactionalDdl, statement.is_administrative() && self.in_transaction.contains(&connection)),
            (C::Rewrite, event.is_rewritten()),
        ];
        match statement {
            Statement::CreateTable(table) => {
                self.keys.extend(table.primary_key.iter().map(|column| (table.name.clone(), column.clone())))
            }
            Statement::CreateView(view) => {
                found.extend([(C::NestedView, reads_view), (C::ReusedName, is_of_view)]);
                self.views.insert(view.name.clone());
            }
            Statement::Select(query) => {
                found.push((C::QueryOfView, reads_view && query.first_select().outputs().next().is_some()))
            }
            Statement::Update(update) => {
                let is_key = |column: &Name| self.keys.contains(&(update.table.clone(), column.clone()));
                found.push((C::KeyUpdate, update.assignments.iter().any(|it| is_key(&it.column))));
            }
            Statement::AlterTable { change: TableChange::Rename(name), .. } if is_of_view => {
                found.extend([(C::RenameView, true), (C::ViewDdl, true)]);
                self.views.insert(name.clone());
            }
            Statement::AlterTable { .. } | Statement::DropTable(_) => found.push((C::TableDdl, true)),
            Statement::DropView(_) => found.push((C::ViewDdl, true)),
            Statement::Begin => _ = self.in_transaction.insert(connection),
            Statement::Commit | Statement::Rollback => _ = self.in_transaction.remove(&connection),
            _ => {}
        }
        found.into_iter().filter(|(_, is_present)| *is_present).map(|(construct, _)| construct).collect()
    }
}

/// What the profile says that the engine has. A clause or an expression counts in a view, and again in a query.
pub fn offered_by(profile: &FullProfile) -> Features {
    let constructs = Construct::all().filter(|it| !UNCOUNTED.contains(it) && is_offered(*it, profile));
    let placed = |construct: Construct| match construct.row().place {
        Some(place) => vec![(place, construct)],
        None => vec![(Place::View, construct), (Place::Query, construct)],
    };
    let admitted = constructs.flat_map(placed).filter(|(place, construct)| is_admitted(*construct, *place, profile));
    admitted.map(|(place, construct)| Feature::Construct(place, construct)).collect()
}

fn is_admitted(construct: Construct, place: Place, profile: &FullProfile) -> bool {
    let with_parents: Constructs = construct.with_parents().collect();
    let is_in_a_kind = profile.views.is_empty()
        || profile.views.values().any(|kind| !kind.without.iter().any(|lacking| lacking.is_in(place, &with_parents)));
    let has_kind = |maintenance| profile.views.values().any(|kind| kind.maintenance() == maintenance);
    let fits = match construct {
        C::Eventual => profile.offers(Capability::EventualViews),
        C::InsertOnly => profile.offers(Capability::InsertOnlyViews),
        C::Projection => profile.offers(Capability::Projections),
        C::OnRead => profile.offers(Capability::OnReadViews),
        C::Windowed | C::WindowRefresh => profile.offers(Capability::RefreshWindows),
        C::PartitionedView => {
            profile.offers(Capability::PartitionRefresh) || profile.offers(Capability::ViewsByPartition)
        }
        C::PartitionRefresh => {
            profile.offers(Capability::PartitionRefresh)
                || profile.views.values().any(|it| it.refresh_by == Some(RefreshBy::Filter))
        }
        C::PartitionSelection => place == Place::Query && profile.offers(Capability::Partitions),
        C::ConcurrentRefresh => profile.offers(Capability::ConcurrentRefresh),
        C::CompleteRefresh => profile.offers(Capability::Logs) || has_kind(Maintenance::Fast),
        C::BinlogRead | C::Increments => place == Place::Query && profile.offers(Capability::RowBinlog),
        C::Inspection => place == Place::Query,
        C::ExternalRead | C::DropExternal => place != Place::Query && profile.offers(Capability::ExternalTables),
        C::Purge => profile.offers(Capability::Logs),
        C::Setting => profile.offers(Capability::Simulated),
        C::Crash => profile.offers(Capability::Crash),
        C::SecondConnection => profile.offers(Capability::Connections),
        C::Overwrite => profile.tables.keys == Keys::Upsert,
        _ => place != Place::View || is_in_a_kind,
    };
    fits && !profile.without.iter().any(|lacking| lacking.is_in(place, &with_parents))
}
