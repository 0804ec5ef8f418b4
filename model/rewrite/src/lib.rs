//! Which materialized view can answer which query, and how.
//!
//! - [`rewrite`] says what is *sound*: it answers a query from a view, or gives the [`Reason`] why it cannot.
//! - [`hetu::rewrite`] puts HetuEngine's limits on top of that, and so declines more.
//! - [`decisions`] holds the 47 examples of HetuEngine's manual, to measure any engine's coverage by.
//!
//! A rewrite depends on its arguments alone, and takes the view's rows to be what its query gives.
//! Freshness, switches, hints and timeouts are the caller's business.
//!
//! ```
//! use std::collections::BTreeMap;
//!
//! use mvcheck_rewrite::{CandidateView, Reason, RewriteOptions, rewrite};
//! use mvcheck_sql::{Dialect, Field, Name, Type, parse_query, resolve};
//!
//! let dialect = Dialect::Postgres;
//! let fields = ["shop", "amount"].map(|name| Field::new(name, Type::INT));
//! let catalog = BTreeMap::from([(Name::new("sales"), fields.to_vec())]);
//! let resolved = |text| resolve::query(&parse_query(text, dialect).unwrap(), &catalog, dialect).unwrap();
//!
//! let definition = resolved("SELECT shop, MAX(amount) AS top FROM sales WHERE shop < 9 GROUP BY shop");
//! let view = CandidateView { name: &"tops".into(), query: &definition };
//!
//! let narrower = resolved("SELECT MAX(amount) FROM sales WHERE shop IN (1, 2)");
//! assert_eq!(rewrite(&narrower, view, RewriteOptions::new(dialect)).unwrap().tables(), ["tops".into()]);
//!
//! let wider = resolved("SELECT MAX(amount) FROM sales");
//! assert!(matches!(rewrite(&wider, view, RewriteOptions::new(dialect)), Err(Reason::MissingRows(_))));
//! ```

mod block;
mod conditions;
pub mod decisions;
pub mod hetu;
mod join_side;
mod labels;
mod matching;
mod outer_join;
mod reason;
mod rollup;
mod search;
mod spelling;
mod table_mapping;
mod typing;
mod union_compensation;
mod view_outputs;
mod view_variant;

use mvcheck_sql::ast::Query;
use mvcheck_sql::{Meaning, Name};

pub use reason::Reason;

/// A materialized view: a table of this name, whose columns are `query.fields()`.
#[derive(Clone, Copy, Debug)]
pub struct CandidateView<'a> {
    pub name: &'a Name,
    /// The [resolved](mvcheck_sql::resolve) definition.
    pub query: &'a Query,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RewriteOptions {
    /// That with which the query and the view were resolved.
    pub meaning: Meaning,
    /// If nothing else serves, add the rows that the view's filter left out, from the base tables, by `UNION ALL`.
    pub union: bool,
}

impl RewriteOptions {
    pub fn new(meaning: impl Into<Meaning>) -> Self {
        Self { meaning: meaning.into(), union: false }
    }
}

/// Rewrites a resolved query to read the view wherever it can. Other parts may still read base tables.
///
/// The result is resolved too, so it can be printed, run or rewritten with another view. It has the query's column
/// names and types, and gives its rows in its ORDER BY order, up to what SQL leaves open.
pub fn rewrite(query: &Query, view: CandidateView<'_>, options: RewriteOptions) -> Result<Query, Reason> {
    let tables = [query.table_refs(), view.query.table_refs()].concat();
    if tables.iter().any(|table| table.access.is_some()) {
        return Err(Reason::SpecialSource);
    }
    let mut selects = [query, view.query].into_iter().flat_map(Query::all_queries).filter_map(Query::as_select);
    if selects.any(|select| !select.distinct_on.is_empty()) {
        return Err(Reason::DistinctOn);
    }
    let rewritten = search::rewrite(query, view, options)?;
    typing::resolve_like(&rewritten, query, options.meaning)
}
