//! StarRocks's external tables, and the functions that show which views depend on them.
//!
//! The comments here are the contract that the model and every simulated engine keep.

use std::fmt;

use super::{Access, Expr, ExprKind, From, Item, Query, Relation, Select, Source, TableRef};
use crate::name::Name;
use crate::types::{Collation, Field, Type};

/// The catalog of a server's own tables.
pub const INTERNAL_CATALOG: &str = "default_catalog";

/// `catalog.database.table`: in StarRocks, any three-part name outside [`INTERNAL_CATALOG`].
/// Only the catalog's case matters, and names sort part by part.
///
/// Such a table is made and dropped by an [`ExternalChange`]. It has columns and no rows, shares no name space with
/// the server's own tables, and can only be read: by root, or with SELECT on `*`. A missing one is `NoSuchObject`.
///
/// A materialized view that reads one has no FAST refresh (`Refused`), and is never used for rewrite. It follows
/// the name: its refresh fails while the table is missing, and works again once the columns that it uses are back
/// with the types that they had.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub struct ExternalName {
    pub catalog: String,
    pub database: Name,
    pub table: Name,
}

impl ExternalName {
    pub fn new(catalog: &str, database: &str, table: &str) -> Self {
        Self { catalog: catalog.into(), database: database.into(), table: table.into() }
    }

    /// Its key in the dependency map, where the database and the table are in ASCII lower case.
    /// A real server may keep another case there, and may add `:` and an id.
    pub fn key(&self) -> String {
        let [database, table] = [&self.database, &self.table].map(|name| name.as_str().to_ascii_lowercase());
        format!("{}.{database}.{table}", self.catalog)
    }
}

impl fmt::Display for ExternalName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.catalog, self.database, self.table)
    }
}

/// What another system does to an external catalog. It takes effect at once, whoever the user is, touches no
/// transaction, and survives a crash. A catalog or database exists for as long as it has a table.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ExternalChange {
    /// `create_external('lake.sales.orders', 'id INT, amount INT')`. It is `AlreadyExists` if the name is taken,
    /// and else `Invalid` if two columns have one name.
    Create { name: ExternalName, fields: Vec<Field> },
    /// `drop_external('lake.sales.orders')`, whatever reads it. It is `NoSuchObject` if there is none.
    Drop(ExternalName),
}

/// A call of an `inspect_*` function. It gives one text, from the catalog as it is at one moment.
///
/// Each needs [OPERATE](super::Statement::Operate): without it, it is `Denied` with code 5203 and a message that
/// names OPERATE and the function, before its argument is looked at. (A real server also lets a user who has any
/// privilege on the argument call the last four.)
///
/// A view *depends on* every table, materialized view and external table that its resolved query names, at any
/// depth. So it depends on what a plain view named when the materialized view was made, and not on what an inner
/// materialized view reads. Only creating and dropping the view change that: no [`ExternalChange`] does, no
/// dropping of a plain view and no restart.
///
/// JSON has no spaces. Ids are the engine's own: a view keeps its id for life, no other view ever has it, and
/// `dbId` is the same for all. A simulated engine lists views oldest first; a real server's order is open.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Inspection {
    /// `inspect_mv_relationships()`: `{"lake.sales.orders":[{"dbId":1,"id":2},…],…}`, or `{}`. There is a
    /// [key](ExternalName::key) for each external table that a view depends on, in the names' order.
    Relationships,
    /// `inspect_related_mv('t')`: `[{"id":2,"name":"v"},…]`, the views that depend on this table or materialized
    /// view. A missing one is `NoSuchObject`, and any other kind of relation `Refused`.
    Related(Name),
    /// `inspect_related_mv('lake.sales.orders')`: the same of an external table, which must exist.
    RelatedToExternal(ExternalName),
    /// `inspect_mv_meta('v')`: `{"dbId":1,"id":2,"name":"v"}`, to which a real server adds much.
    /// Here and below, anything but a materialized view is `NoSuchObject`.
    Meta(Name),
    /// `inspect_mv_refresh_info('v')`: `{"baseTables":["t",…],"mvName":"v"}`. It lists what the view depends on:
    /// the server's own relations sorted by name, then the external tables' keys. A real server's fields differ.
    RefreshInfo(Name),
    /// `inspect_mv_plan('v')`: `SCAN t, SCAN …`, over that same list. A real server's wording differs.
    Plan(Name),
}

impl Inspection {
    pub fn function(&self) -> &'static str {
        match self {
            Self::Relationships => "inspect_mv_relationships",
            Self::Related(_) | Self::RelatedToExternal(_) => "inspect_related_mv",
            Self::Meta(_) => "inspect_mv_meta",
            Self::RefreshInfo(_) => "inspect_mv_refresh_info",
            Self::Plan(_) => "inspect_mv_plan",
        }
    }

    /// The one column of the [relation](Access::Inspect) that holds its result.
    pub fn fields(&self) -> Vec<Field> {
        vec![Field { name: self.function().into(), ty: Type::text(Collation::Binary) }]
    }
}

impl From {
    pub fn external(name: ExternalName, alias: Option<Name>) -> Self {
        Self::accessed(name.table.clone(), Access::External(name), alias)
    }

    pub fn accessed(name: Name, access: Access, alias: Option<Name>) -> Self {
        let table = TableRef { access: Some(access), ..TableRef::new(name) };
        Self::Source(Source { relation: Relation::Named(table), alias, fields: Vec::new() })
    }
}

impl Expr {
    /// The call, as the subquery that reads its result. It prints as a call.
    pub fn inspect(inspection: Inspection) -> Self {
        let from = From::accessed(inspection.function().into(), Access::Inspect(inspection), None);
        let select = Select { items: vec![Item::Star(None)], from: Some(from), ..Select::default() };
        ExprKind::Subquery(Query::from(select).into()).into()
    }

    pub fn as_inspection(&self) -> Option<&Inspection> {
        let ExprKind::Subquery(query) = &self.kind else { return None };
        match &query.as_select()?.sources().first()?.table()?.access {
            Some(Access::Inspect(inspection)) => Some(inspection),
            _ => None,
        }
    }
}

impl Query {
    /// The external tables that the query names at any depth, sorted, each once.
    pub fn external_tables(&self) -> Vec<ExternalName> {
        let external = |table: &TableRef| match &table.access {
            Some(Access::External(name)) => Some(name.clone()),
            _ => None,
        };
        let mut names: Vec<_> = self.table_refs().into_iter().filter_map(external).collect();
        names.sort();
        names.dedup();
        names
    }
}
