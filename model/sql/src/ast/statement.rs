//! Statements.

use chrono::NaiveDateTime;

use super::{
    ColumnDef, Constraint, Expr, LogAction, LogDef, Maintenance, Query, RangePartition, Series, StreamDef, TableDef,
    TypeDef, ViewDef,
};
use crate::name::Name;
use crate::value::{Seconds, Value};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Statement {
    Select(Query),
    Insert(Insert),
    Update(Update),
    Delete(Delete),

    Begin,
    Commit,
    Rollback,
    Savepoint(Name),
    RollbackTo(Name),
    Release(Name),

    CreateType(TypeDef),
    CreateTable(TableDef),
    AlterTable {
        table: Name,
        change: TableChange,
    },
    DropTable(Name),
    /// `FLASHBACK TABLE t TO BEFORE DROP`: brings a table back from the recycle bin.
    Flashback(Name),
    CreateIndex {
        name: Option<Name>,
        table: Name,
        columns: Vec<Name>,
        unique: bool,
    },
    CreatePlainView {
        name: Name,
        query: Query,
    },
    DropPlainView(Name),
    /// `DESC t`: a row a column, with Field, Type, Null, Key, Default and Extra as MySQL gives them.
    Describe(Name),

    CreateLog(LogDef),
    AlterLog {
        table: Name,
        actions: Vec<LogAction>,
    },
    DropLog(Name),
    PurgeLog(Name),
    CreateStream(StreamDef),

    CreateView(ViewDef),
    DropView(Name),
    Refresh(Refresh),
    /// HetuEngine's `VERIFY MATERIALIZED VIEW MVNAME (v) ORIGINALSQL query`: one row, with 1 or 0 for
    /// whether the view can answer the query, whatever the switch says and however stale the view is.
    Verify {
        view: Name,
        query: Query,
    },

    Housekeeping(Housekeeping),
    Set(SessionSetting),
    CreateUser(Name),
    DropUser(Name),
    Grant(Grant),
    Revoke(Grant),
    /// StarRocks's `GRANT OPERATE ON SYSTEM TO USER u`, or its REVOKE: the right to make an
    /// [`Inspection`](super::Inspection). Only root may run it, and it is `NoSuchObject` unless CREATE USER made the
    /// user. It takes effect at once, may be repeated, survives a crash and goes with the user.
    Operate {
        user: Name,
        granted: bool,
    },

    /// SQL that mvcheck cannot parse. Its text is in [`Sql::user_text`](crate::Sql::user_text).
    Opaque,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Insert {
    pub table: Name,
    /// Empty for all of them, in order.
    pub columns: Vec<Name>,
    pub source: InsertSource,
    pub on_conflict: OnConflict,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum InsertSource {
    Values(Vec<Vec<Expr>>),
    Series(Series),
    Query(Query),
}

/// What an INSERT does with a row whose key is taken. Rows are tried one at a time, in order.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum OnConflict {
    Fail,
    /// Skips the row.
    Ignore,
    /// Deletes every conflicting row, then inserts.
    Replace,
    /// Updates the conflicting row. `key` is the conflict target, for the dialects that want one.
    Update {
        key: Vec<Name>,
        assignments: Vec<Assignment>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Assignment {
    pub column: Name,
    pub value: Expr,
}

/// In MySQL an assignment sees the ones before it; elsewhere all see the old row.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Update {
    pub table: Name,
    pub assignments: Vec<Assignment>,
    pub filter: Option<Expr>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Delete {
    pub table: Name,
    pub filter: Option<Expr>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[expect(clippy::large_enum_variant, reason = "a script has few of them")]
pub enum TableChange {
    AddColumn(ColumnDef),
    AddConstraint(Constraint),
    SetDefault(Name, Expr),
    DropColumn(Name),
    RenameColumn { from: Name, to: Name },
    Rename(Name),
    Truncate,
    AddPartition(RangePartition),
    DropPartition(Name),
    TruncatePartition(Name),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Refresh {
    pub view: Name,
    /// `None` is the view's own.
    pub method: Option<Maintenance>,
    pub concurrently: bool,
    /// `REFRESH MATERIALIZED VIEW v PARTITION (p)`: recomputes that partition's rows, and no others.
    /// Until its next complete refresh, the view then has no one position to apply a log from.
    pub partition: Option<Name>,
    /// For a view by partition, it covers those that the window touches.
    pub window: RefreshWindow,
    /// `WHERE …`: recomputes the partitions whose keys pass.
    pub filter: Option<Expr>,
}

/// `REFRESH MATERIALIZED VIEW v [FROM 'time'] [TO 'time']`. It includes its start and not its end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RefreshWindow {
    pub from: Option<NaiveDateTime>,
    pub to: Option<NaiveDateTime>,
}

impl RefreshWindow {
    pub fn is_whole(self) -> bool {
        self == Self::default()
    }
}

/// `HOUSEKEEPING operation ON object [(column)]`: work on a table or a view that must change no result, such as a
/// merge or compression. The profile spells each operation.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Housekeeping {
    pub operation: Name,
    pub object: Name,
    pub column: Option<Name>,
}

impl Housekeeping {
    /// From now on the engine leaves its work on the table undone, and waits for none.
    pub const PAUSE: &str = "pause";
    /// It catches up.
    pub const RESUME: &str = "resume";
}

impl Refresh {
    pub fn new(view: Name, method: Option<Maintenance>) -> Self {
        Self { view, method, concurrently: false, partition: None, window: RefreshWindow::default(), filter: None }
    }

    pub fn is_whole(&self) -> bool {
        self.partition.is_none() && self.window.is_whole() && self.filter.is_none()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum SessionSetting {
    /// OceanBase's `query_rewrite_enabled`, or another vendor's name for it. Off by default.
    Rewrite(bool),
    /// OceanBase's `query_rewrite_integrity`. Unless this is on, it rewrites only to real-time views.
    /// HetuEngine has no such setting, and uses any view that is fresh.
    StaleTolerated(bool),
    /// `materialized_view_rewrite_timeout`.
    RewriteTimeout(Seconds),
    /// `recyclebin`: DROP TABLE keeps the table for FLASHBACK. Off by default.
    RecycleBin(bool),
    /// Doris's `enable_unique_key_partial_update`. Off by default. While it is on, an INSERT into a Unique Key table
    /// whose column list leaves a column out is a *partial update*: an existing row keeps its values there, and a
    /// new row takes the defaults. A list that leaves out a key column is `Invalid`.
    PartialUpdate(bool),
    /// `search_path = public, test`: PostgreSQL makes what has no qualifier in `public`, as it does by default.
    PublicFirst,
    /// PostgreSQL's `TIME ZONE`, which is otherwise UTC.
    TimeZone(String),
    /// `SET SETTING name`: one of the profile's `[settings]`.
    OfProfile(Name),
    /// A setting that mvcheck takes to change no result.
    Other { name: Name, value: Value },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Grant {
    pub privileges: Vec<Privilege>,
    /// `None` is `*`: every object of the database.
    pub object: Option<Name>,
    pub user: Name,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, strum::Display, strum::EnumString, strum::VariantArray,
)]
#[strum(serialize_all = "UPPERCASE", ascii_case_insensitive)]
pub enum Privilege {
    Select,
    Insert,
    Update,
    Delete,
    Create,
    Alter,
    Drop,
}

impl Statement {
    /// The table that an INSERT, UPDATE or DELETE writes.
    pub fn written_table(&self) -> Option<&Name> {
        match self {
            Self::Insert(Insert { table, .. })
            | Self::Update(Update { table, .. })
            | Self::Delete(Delete { table, .. }) => Some(table),
            _ => None,
        }
    }

    /// The table or view that the statement creates, changes or drops. For a log it is the log's table.
    pub fn subject(&self) -> Option<&Name> {
        match self {
            Self::CreateTable(TableDef { name, .. })
            | Self::AlterTable { table: name, .. }
            | Self::DropTable(name)
            | Self::Flashback(name)
            | Self::CreateIndex { table: name, .. }
            | Self::CreatePlainView { name, .. }
            | Self::DropPlainView(name)
            | Self::CreateLog(LogDef { table: name, .. })
            | Self::AlterLog { table: name, .. }
            | Self::DropLog(name)
            | Self::PurgeLog(name)
            | Self::CreateStream(StreamDef { name, .. })
            | Self::CreateView(ViewDef { name, .. })
            | Self::DropView(name)
            | Self::Housekeeping(Housekeeping { object: name, .. })
            | Self::Refresh(Refresh { view: name, .. }) => Some(name),
            _ => self.written_table(),
        }
    }

    /// Whether it is DDL, a grant, a refresh or a purge: what [commits implicitly](crate::Dialect::commits_implicitly).
    pub fn is_administrative(&self) -> bool {
        let about_users = matches!(
            self,
            Self::CreateUser(_) | Self::DropUser(_) | Self::Grant(_) | Self::Revoke(_) | Self::Operate { .. }
        );
        about_users
            || matches!(self, Self::CreateType(_))
            || (self.subject().is_some() && self.written_table().is_none())
    }

    /// The query that the statement runs or defines.
    pub fn query(&self) -> Option<&Query> {
        match self {
            Self::Select(query)
            | Self::Insert(Insert { source: InsertSource::Query(query), .. })
            | Self::CreatePlainView { query, .. }
            | Self::CreateView(ViewDef { query, .. })
            | Self::Verify { query, .. } => Some(query),
            _ => None,
        }
    }

    pub fn query_mut(&mut self) -> Option<&mut Query> {
        match self {
            Self::Select(query)
            | Self::Insert(Insert { source: InsertSource::Query(query), .. })
            | Self::CreatePlainView { query, .. }
            | Self::CreateView(ViewDef { query, .. })
            | Self::Verify { query, .. } => Some(query),
            _ => None,
        }
    }
}
