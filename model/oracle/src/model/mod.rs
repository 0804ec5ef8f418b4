//! The state of a database as the rules describe it.
//!
//! What only one vendor has is in [`oceanbase`], [`doris`] or [`starrocks`], each with its own state.
//!
//! Tables and transactions are definite. A view keeps every version that it might hold, and a log the least and the
//! most that might have been purged, so that background work does not multiply whole models.
//!
//! A model is cheap to clone, and a statement that halts may leave it half changed: run statements on a clone.

mod adoption;
mod control;
mod ddl;
pub mod doris;
mod equivalence;
mod housekeeping;
pub mod oceanbase;
mod read;
mod sessions;
mod source;
pub mod starrocks;
mod statement;
mod success;
mod tables;
mod unknown;
mod views;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use imbl::OrdMap;
use mvcheck_sql::ast::{Query, TypeDefs};
use mvcheck_sql::system::EPOCH;
use mvcheck_sql::{
    Activity, Capability, Connection, Dialect, ErrorKind, FullProfile, Isolation, Meaning, Name, Point, Seconds,
    Severity,
};

use self::doris::Doris;
use self::oceanbase::OceanBase;
use self::starrocks::StarRocks;
use crate::coverage::CoverageEvent;
use crate::halt::{Modelled, must_fail};

pub use self::adoption::insert_of;
pub(crate) use read::{Choice, plain_projection, whole_source};
pub(crate) use success::{AllowedErrors, Success};
pub(crate) use tables::table::{Change, Position, Table, partition_of, rows_of};
pub(crate) use views::view::{Extent, Input, Version, View};

/// Counts commits, and the other events that a position must be ordered against.
pub(crate) type CommitPoint = u64;

#[derive(Clone)]
pub(crate) struct Model {
    pub profile: FullProfile,
    pub dialect: Dialect,
    pub meaning: Meaning,
    isolation: Isolation,
    /// Otherwise the engine is on a real clock, and its scheduled jobs may run at any moment.
    pub simulated: bool,
    pub now: Seconds,
    pub point: CommitPoint,
    /// Numbers rows and statements.
    counter: u64,
    pub tables: OrdMap<Name, Table>,
    plain_views: BTreeMap<Name, Arc<Query>>,
    pub views: OrdMap<Name, Arc<View>>,
    types: Arc<TypeDefs>,
    pub unknown: unknown::Unknown,
    pub sessions: BTreeMap<Connection, SessionModel>,
    users: sessions::access::Users,
    /// Whether rewrite is on for a session that has not set it.
    pub rewrite_by_default: bool,
    pub faults: BTreeMap<Point, Severity>,
    pub oceanbase: OceanBase,
    doris: Doris,
    pub starrocks: StarRocks,
    /// Emitted since the judge last took them.
    pub events: Vec<CoverageEvent>,
}

#[derive(Clone, Default)]
pub(crate) struct SessionModel {
    /// `None` is root.
    user: Option<Name>,
    pub transaction: Option<sessions::transaction::Transaction>,
    pub rewrite: Option<bool>,
    pub stale_tolerated: bool,
    /// OceanBase's `recyclebin`.
    recycle_bin: bool,
    /// Doris's `enable_unique_key_partial_update`.
    partial_update: bool,
    /// Its time zone may be other than UTC.
    has_time_zone: bool,
}

/// Who started a refresh or a purge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Owner {
    Connection(Connection),
    /// A job step.
    Job,
    /// A schedule on a real clock, or what keeps an eventual view fresh. It is always in flight, and never ends.
    Clock,
}

impl Model {
    pub fn new(profile: &FullProfile) -> Self {
        Self {
            profile: profile.clone(),
            dialect: profile.dialect,
            meaning: profile.meaning,
            isolation: profile.summary().isolation,
            simulated: profile.summary().has(Capability::Simulated),
            now: EPOCH,
            point: 0,
            counter: 0,
            tables: OrdMap::new(),
            plain_views: BTreeMap::new(),
            views: OrdMap::new(),
            types: Arc::default(),
            unknown: unknown::Unknown::default(),
            sessions: BTreeMap::new(),
            users: sessions::access::Users::default(),
            rewrite_by_default: false,
            faults: BTreeMap::new(),
            oceanbase: OceanBase::new(EPOCH),
            doris: Doris::default(),
            starrocks: StarRocks::default(),
            events: Vec::new(),
        }
    }

    pub fn emit(&mut self, event: impl Into<CoverageEvent>) {
        self.events.push(event.into());
    }

    fn session(&mut self, connection: Connection) -> &mut SessionModel {
        self.sessions.entry(connection).or_default()
    }

    pub fn view_mut(&mut self, name: &Name) -> Option<&mut View> {
        self.views.get_mut(name).map(Arc::make_mut)
    }

    fn next_number(&mut self) -> u64 {
        self.counter += 1;
        self.counter
    }

    pub fn next_point(&mut self) -> CommitPoint {
        self.point += 1;
        self.point
    }

    /// Brings work that is in flight up to date with the step just taken.
    pub fn catch_up(&mut self) {
        self.follow_refreshes();
        self.follow_purges();
        self.follow_snapshots();
    }

    /// Whether a read on this connection sees just what is committed.
    pub fn is_idle(&self, connection: Connection) -> bool {
        let is_plain = |it: &SessionModel| it.user.is_none() && it.transaction.is_none() && it.rewrite != Some(true);
        self.sessions.get(&connection).is_none_or(is_plain)
    }

    pub fn has_fault_armed(&self, activity: Activity) -> bool {
        self.faults.keys().any(|point| point.activity() == activity)
    }

    fn check_name_is_free(&self, name: &Name) -> Modelled<()> {
        let is_view = self.views.contains_key(name) || self.plain_views.contains_key(name);
        if is_view || self.tables.contains_key(name) || self.is_stream(name) {
            return must_fail(ErrorKind::AlreadyExists, format!("{name} already exists"));
        }
        Ok(())
    }

    /// The views that read a table or a view directly.
    pub fn readers(&self, source: &Name) -> BTreeSet<Name> {
        let reading = self.views.iter().filter(|(_, view)| view.columns_used.contains_key(source));
        reading.map(|(name, _)| name.clone()).collect()
    }
}

/// Edits the chosen entries of a shared map, and copies no others.
fn edit_where<T: Clone>(map: &mut OrdMap<Name, T>, is_chosen: impl Fn(&T) -> bool, mut edit: impl FnMut(&mut T)) {
    let names: Vec<Name> = map.iter().filter(|(_, it)| is_chosen(it)).map(|(name, _)| name.clone()).collect();
    names.iter().for_each(|name| edit(&mut map[name]));
}
