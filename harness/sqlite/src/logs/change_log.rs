//! What a FAST refresh reads, whether a materialized view log or a row binlog holds it.

/// Old and new images of rows. Their ids rise with each row's changes, and their tags are
/// their commit points.
pub struct ChangeLog {
    pub relation: String,
    /// The table's columns that come first in it.
    pub columns: Vec<usize>,
    pub place_of_old_new: usize,
    pub place_of_row_id: usize,
}
