//! Bounds on input, far above real use. Within them no pass runs out of stack or memory.

/// How deep a statement's syntax may be. Each operator, call, CASE, pair of parentheses, subquery, join and union is
/// a level. A chain of them is a tree as deep as it is long.
pub const DEPTH_MAX: usize = 500;

/// How deep queries may nest once CTEs and plain views are expanded, and also how deep expressions may.
/// One level as written, such as `NOT IN`, can be two in the syntax tree.
pub const EXPANDED_DEPTH_MAX: usize = 2 * DEPTH_MAX;

/// The uses of CTEs and plain views in one query. Each is copied in, so those that use each other twice multiply.
pub const EXPANSIONS_MAX: usize = 1000;

/// The tables in one FROM, as in MySQL. SQLite allows only three more.
pub const JOINED_TABLES_MAX: usize = 61;

/// The rows of one result, whether a script lists them or an engine sends them.
pub const ROWS_MAX: usize = 1_000_000;

/// The time that one step may pass. A thousand years is far beyond any scenario, and far from overflow.
pub const SPAN_SECONDS_MAX: u64 = 1000 * 365 * 86_400;
