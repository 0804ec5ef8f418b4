//! The state of a database as the rules describe it, with a module for each part of them.
//!
//! Tables and transactions are definite. A view keeps every version that it might hold, and a log the least and the
//! most that might have been purged, so that background work does not multiply whole models.
//!
//! A model is cheap to clone, and a statement that halts may leave it half changed: run statements on a clone.

mod access;
mod binlog;
mod catalog;
mod ddl;
mod dependencies;
mod equivalence;
pub mod gc;
mod mlog;
mod olap;
mod purge;
mod read;
mod refresh;
mod schedule;
mod source;
mod table;
mod transaction;
mod view;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mvcheck_sql::ast::{Query, SessionSetting, Statement};
use mvcheck_sql::system::{CATALOG_DATABASE, DATABASE, EPOCH};
use mvcheck_sql::{
    Activity, Capability, Connection, Control, Dialect, ErrorKind, Isolation, Name, Point, Profile, SchemaStage,
    Seconds, Setting, Severity, Sql,
};

pub(crate) use binlog::{Binlog, Position};
pub(crate) use dependencies::Dependencies;
pub(crate) use mlog::{Log, Record};
pub(crate) use read::{Choice, plain_projection, rows_of, whole_source};
pub(crate) use refresh::Owner;
pub(crate) use schedule::Run;
pub(crate) use table::{Change, Table, partition_of};
pub(crate) use view::{Input, Version, View};

use crate::coverage::{CoverageEvent, CoveragePoint};
use crate::halt::{Modelled, must_fail, unmodelled, why_unparsed};
use crate::rule::Rule;
use crate::tracking::Effect;

/// Counts commits, and the other events that a position must be ordered against.
pub(crate) type CommitPoint = u64;

#[derive(Clone)]
pub(crate) struct Model {
    pub dialect: Dialect,
    isolation: Isolation,
    /// Otherwise the engine is on a real clock, and its scheduled jobs may run at any moment.
    pub simulated: bool,
    pub now: Seconds,
    pub point: CommitPoint,
    /// Numbers rows and statements.
    counter: u64,
    pub tables: BTreeMap<Name, Table>,
    plain_views: BTreeMap<Name, Arc<Query>>,
    pub views: BTreeMap<Name, Arc<View>>,
    /// By the name of the logged table.
    pub logs: BTreeMap<Name, Arc<Log>>,
    /// That of the last commit to any row binlog.
    last_tso: i128,
    pub dependencies: Dependencies,
    recycle_bin: Vec<Table>,
    pub sessions: BTreeMap<Connection, Session>,
    users: access::Users,
    pub settings: Settings,
    pub faults: BTreeMap<Point, Severity>,
    pub collector: Arc<schedule::Collector>,
    pub events: Vec<CoverageEvent>,
}

#[derive(Clone, Default)]
pub(crate) struct Session {
    /// `None` is root.
    user: Option<Name>,
    pub transaction: Option<transaction::Transaction>,
    pub rewrite: Option<bool>,
    pub stale_tolerated: bool,
    recycle_bin: bool,
    partial_update: bool,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Settings {
    automatic_logs: bool,
    disk_log_records: Option<u32>,
    pub rewrite: bool,
}

/// What the model expects of a statement that it carried out.
#[derive(Clone, Debug)]
pub(crate) struct Success {
    /// The rule that an engine breaks by failing it.
    pub rule: Rule,
    pub allowed_errors: AllowedErrors,
}

/// The errors with which an engine may fail a valid statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AllowedErrors {
    None,
    Only(ErrorKind),
    Either(ErrorKind, ErrorKind),
    AnyOf(&'static [ErrorKind]),
    Any,
}

impl AllowedErrors {
    pub fn contains(self, kind: ErrorKind) -> bool {
        match self {
            Self::None => false,
            Self::Only(only) => kind == only,
            Self::Either(one, other) => kind == one || kind == other,
            Self::AnyOf(kinds) => kinds.contains(&kind),
            Self::Any => true,
        }
    }

    pub fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::None, only) | (only, Self::None) => only,
            (Self::Only(one), Self::Only(other)) => Self::Either(one, other),
            _ => Self::Any,
        }
    }
}

impl Success {
    pub const PLAIN: Self = Self::required_by(Rule::TableMatchesModel);

    pub const fn required_by(rule: Rule) -> Self {
        Self { rule, allowed_errors: AllowedErrors::None }
    }

    pub fn allowing(self, allowed_errors: AllowedErrors) -> Self {
        Self { allowed_errors, ..self }
    }
}

impl Model {
    pub fn new(profile: &Profile, dialect: Dialect) -> Self {
        Self {
            dialect,
            isolation: profile.isolation,
            simulated: profile.has(Capability::Simulated),
            now: EPOCH,
            point: 0,
            counter: 0,
            tables: BTreeMap::new(),
            plain_views: BTreeMap::new(),
            views: BTreeMap::new(),
            logs: BTreeMap::new(),
            last_tso: 0,
            dependencies: Dependencies::default(),
            recycle_bin: Vec::new(),
            sessions: BTreeMap::new(),
            users: access::Users::default(),
            settings: Settings::default(),
            faults: BTreeMap::new(),
            collector: Arc::new(schedule::Collector::new(EPOCH)),
            events: Vec::new(),
        }
    }

    pub fn emit(&mut self, event: impl Into<CoverageEvent>) {
        self.events.push(event.into());
    }

    fn session(&mut self, connection: Connection) -> &mut Session {
        self.sessions.entry(connection).or_default()
    }

    pub fn view_mut(&mut self, name: &Name) -> Option<&mut View> {
        self.views.get_mut(name).map(Arc::make_mut)
    }

    fn next_number(&mut self) -> u64 {
        self.counter += 1;
        self.counter
    }

    fn next_point(&mut self) -> CommitPoint {
        self.point += 1;
        self.point
    }

    /// The checks that come before any statement, reads included.
    pub fn admit(&self, connection: Connection, sql: &Sql) -> Modelled<()> {
        if let Some(other) = sql.databases.iter().find(|name| !name.is(DATABASE) && !name.is(CATALOG_DATABASE)) {
            return unmodelled(format!("the statement names the database {other}"));
        }
        self.check_transaction_allows(connection, &sql.statement)?;
        self.check_privileges(connection, &sql.statement)?;
        if let Some(table) = sql.statement.subject().and_then(|name| self.tables.get(name)) {
            olap::check_key_model_allows(&table.def, &sql.statement)?;
        }
        self.check_sources(&sql.statement)
    }

    /// Carries out a statement that returns no rows, from start to end.
    pub fn execute(&mut self, connection: Connection, sql: &Sql) -> Modelled<Success> {
        self.admit(connection, sql)?;
        let owner = Owner::Connection(connection);
        let success = match &sql.statement {
            Statement::Insert(_) | Statement::Update(_) | Statement::Delete(_) => {
                let autocommit = self.begin_unless_open(connection);
                let success = self.write(connection, &sql.statement)?;
                if autocommit {
                    self.commit(connection);
                }
                success
            }
            Statement::Begin
            | Statement::Commit
            | Statement::Rollback
            | Statement::Savepoint(_)
            | Statement::RollbackTo(_)
            | Statement::Release(_) => self.control_transaction(connection, &sql.statement)?,
            Statement::CreateTable(table) => self.create_table(table)?,
            Statement::AlterTable { table, change } => self.alter_table(connection, table, change)?,
            Statement::DropTable(table) => self.drop_table(connection, table)?,
            Statement::Flashback(table) => self.flashback(table)?,
            Statement::CreateIndex { table, columns, unique, .. } => self.create_index(table, columns, *unique)?,
            Statement::CreatePlainView { name, query } => self.create_plain_view(name, query)?,
            Statement::DropPlainView(name) => self.drop_plain_view(name)?,
            Statement::CreateLog(log) => self.create_log(connection, log)?,
            Statement::AlterLog { table, actions } => self.alter_log(table, actions)?,
            Statement::DropLog(table) => self.drop_log(connection, table)?,
            Statement::PurgeLog(table) => {
                let success = self.begin_purge(owner, table)?;
                self.finish_purge(owner, table);
                success
            }
            Statement::CreateView(view) => self.create_view(view)?,
            Statement::DropView(view) => self.drop_view(view)?,
            Statement::Refresh(refresh) => {
                let success = self.begin_refresh(owner, refresh)?;
                self.finish_refresh(owner, &refresh.view);
                success
            }
            Statement::Set(setting) => self.set(connection, setting),
            Statement::CreateUser(_)
            | Statement::DropUser(_)
            | Statement::Grant(_)
            | Statement::Revoke(_)
            | Statement::Operate { .. } => self.manage_users(&sql.statement)?,
            Statement::Opaque => return self.unparsed(connection, sql),
            Statement::Select(_) | Statement::Describe(_) | Statement::Verify { .. } => {
                return unmodelled("the model does not know the statement");
            }
        };
        Ok(success)
    }

    /// Of what mvcheck cannot parse, the model follows only housekeeping. Inside a transaction even that may commit.
    fn unparsed(&self, connection: Connection, sql: &Sql) -> Modelled<Success> {
        if Effect::of(sql, self.dialect) == Effect::Housekeeping && self.transaction(connection).is_none() {
            return Ok(Success::PLAIN.allowing(AllowedErrors::Any));
        }
        unmodelled(why_unparsed(sql, self.dialect))
    }

    pub fn set(&mut self, connection: Connection, setting: &SessionSetting) -> Success {
        let session = self.session(connection);
        match setting {
            SessionSetting::Rewrite(on) => session.rewrite = Some(*on),
            SessionSetting::StaleTolerated(on) => session.stale_tolerated = *on,
            SessionSetting::RecycleBin(on) => session.recycle_bin = *on,
            SessionSetting::PartialUpdate(on) => session.partial_update = *on,
            SessionSetting::RewriteTimeout(_) | SessionSetting::Other { .. } => {}
        }
        Success::PLAIN.allowing(AllowedErrors::Any)
    }

    /// Follows a control that changes the engine and returns no rows. Job steps are the judge's to follow.
    pub fn control(&mut self, connection: Connection, control: &Control) -> Modelled<()> {
        match control {
            Control::Restart(stage) | Control::Crash(stage) => self.restart(*stage),
            Control::LoadSchema => self.collector_mut().metadata.load_next_stage(),
            Control::Disconnect => self.disconnect(connection),
            Control::Login(user) => {
                self.disconnect(connection);
                self.session(connection).user = self.users.login(user)?;
            }
            Control::Jump(seconds) => {
                self.now += seconds;
                if *seconds < 0 {
                    self.emit(CoveragePoint::ClockSteppedBack);
                }
            }
            Control::Fail { point, severity } => drop(self.faults.insert(*point, *severity)),
            Control::Configure(setting) => self.configure(*setting),
            Control::Meddle { meddling, table } => {
                let schedule::Collector { metadata, task, .. } = self.collector_mut();
                metadata.meddle(*meddling, table, task.locked());
            }
            Control::Calm => {
                self.faults.clear();
                self.collector_mut().metadata.calm();
                self.configure(Setting::DiskLogRecords(None));
                self.configure(Setting::GcRunning(true));
            }
            Control::Outside(change) => self.change_external_table(change)?,
            Control::RestoreTable { table, copy } => self.restore_table(table, copy)?,
            Control::Advance(_) | Control::Job { .. } | Control::LogMetadata | Control::Changes(_) => {}
        }
        Ok(())
    }

    fn configure(&mut self, setting: Setting) {
        match setting {
            Setting::AutomaticLogs(on) => self.settings.automatic_logs = on,
            Setting::DiskLogRecords(records) => self.settings.disk_log_records = records,
            Setting::RewriteEnabled(on) => self.settings.rewrite = on,
            Setting::RewriteTimeout(_) | Setting::RewriteCost(_) => {}
            _ => {
                let now = self.now;
                self.collector_mut().configure(setting, now);
            }
        }
    }

    fn disconnect(&mut self, connection: Connection) {
        self.roll_back(connection);
        self.sessions.remove(&connection);
        self.abandon(|owner| owner == Owner::Connection(connection));
    }

    fn restart(&mut self, stage: SchemaStage) {
        if self.views.values().any(|view| view.in_flight.iter().any(|running| running.owner != Owner::Clock)) {
            self.emit(CoveragePoint::CrashInsideRefresh);
        }
        if self.logs.values().any(|log| log.purges.iter().any(|purge| purge.owner != Owner::Clock)) {
            self.emit(CoveragePoint::CrashInsidePurge);
        }
        if self.collector.task.locked().is_some() {
            self.emit(CoveragePoint::CrashInsideGcDrop);
        }
        for connection in self.sessions.keys().copied().collect::<Vec<_>>() {
            self.disconnect(connection);
        }
        self.abandon(|owner| owner != Owner::Clock);
        self.faults.clear();
        for table in self.tables.values_mut() {
            table.restarted = true;
        }
        self.dependencies.restarted = true;
        let now = self.now;
        self.collector_mut().restart(stage, now);
    }

    /// Ends refreshes and purges whose outcome will never be known.
    fn abandon(&mut self, owned: impl Fn(Owner) -> bool) {
        self.abandon_refreshes(&owned);
        self.abandon_purges(&owned);
    }

    /// Brings work that is in flight up to date with the step just taken.
    pub fn catch_up(&mut self) {
        self.follow_refreshes();
        self.follow_purges();
        self.follow_snapshots();
    }

    /// Whether a read on this connection sees just what is committed.
    pub fn is_idle(&self, connection: Connection) -> bool {
        let is_plain = |it: &Session| it.user.is_none() && it.transaction.is_none() && it.rewrite != Some(true);
        self.sessions.get(&connection).is_none_or(is_plain)
    }

    pub fn has_fault_armed(&self, activity: Activity) -> bool {
        self.faults.keys().any(|point| point.activity() == activity)
    }

    fn check_name_is_free(&self, name: &Name) -> Modelled<()> {
        if self.tables.contains_key(name) || self.views.contains_key(name) || self.plain_views.contains_key(name) {
            return must_fail(ErrorKind::AlreadyExists, format!("{name} already exists"));
        }
        Ok(())
    }

    /// The views that read a table or a view directly.
    fn readers(&self, source: &Name) -> BTreeSet<Name> {
        let reading = self.views.iter().filter(|(_, view)| view.columns_used.contains_key(source));
        reading.map(|(name, _)| name.clone()).collect()
    }
}
