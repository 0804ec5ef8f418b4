//! Bounds on input, far above real use. Within them no pass runs out of stack or memory.

/// How deep a statement's syntax may be. A chain of operators, joins or unions is a tree as deep as it is long.
pub const DEPTH_MAX: usize = 500;

/// The rows of one result, whether a script lists them or an engine sends them.
pub const ROWS_MAX: usize = 1_000_000;

/// The time that one step may pass. A thousand years is far beyond any scenario, and far from overflow.
pub const SPAN_SECONDS_MAX: u64 = 1000 * 365 * 86_400;
