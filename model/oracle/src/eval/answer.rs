//! The set of results that a query may give, and the test of whether an engine's result is one of them.

use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use itertools::Itertools;
use mvcheck_sql::ast::Limit;
use mvcheck_sql::{Type, Value};
use smallvec::SmallVec;

use super::{CellRow, Tolerance, key, values};

#[derive(Clone, Debug)]
pub(crate) struct Answer {
    /// In order, and before LIMIT.
    rows: Arc<[CellRow]>,
    /// Runs of rows that may come in any order. Without ORDER BY, all the rows are one run.
    ties: Vec<Range<usize>>,
    /// The rows that LIMIT keeps.
    kept: Range<usize>,
    /// Why another result might be just as right.
    ambiguity: Option<&'static str>,
}

/// How a result differs from the right one. Both lists are empty if only the order is wrong.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Difference {
    pub missing: Vec<Vec<Value>>,
    pub extra: Vec<Vec<Value>>,
}

impl Answer {
    pub fn bag(rows: Vec<CellRow>) -> Self {
        let count = rows.len();
        Self::sorted(rows, vec![count], None)
    }

    pub(super) fn sorted(rows: Vec<CellRow>, tie_lengths: Vec<usize>, limit: Option<Limit>) -> Self {
        let ends = tie_lengths.into_iter().scan(0, |end, length| {
            *end += length;
            Some(*end - length..*end)
        });
        let clamp = |count: u64| usize::try_from(count).unwrap_or(usize::MAX).min(rows.len());
        let kept = limit.map_or(0..rows.len(), |it| clamp(it.offset)..clamp(it.offset.saturating_add(it.count)));
        Self { ties: ends.collect(), rows: rows.into(), kept, ambiguity: None }
    }

    pub fn with_ambiguity(self, why: Option<&'static str>) -> Self {
        Self { ambiguity: self.ambiguity.or(why), ..self }
    }

    pub fn ambiguity(&self) -> Option<&'static str> {
        self.ambiguity
    }

    /// One of the right results.
    pub fn rows(&self) -> &[CellRow] {
        &self.rows[self.kept.clone()]
    }

    pub fn values(&self) -> Vec<Vec<Value>> {
        self.rows().iter().map(|row| values(row)).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.kept.is_empty()
    }

    /// Why [`Self::rows`] might not be the rows that the engine has, for whatever builds on them.
    pub fn ambiguity_as_input(&self) -> Option<&'static str> {
        self.ambiguity.or(self.is_any_of_several().then_some("a LIMIT cuts through tied rows"))
    }

    /// Whether LIMIT leaves the engine a choice of rows.
    fn is_any_of_several(&self) -> bool {
        let cut =
            |tie: &&Range<usize>| [self.kept.start, self.kept.end].iter().any(|at| tie.start < *at && *at < tie.end);
        !self.is_empty() && self.ties.iter().filter(cut).any(|tie| !self.rows[tie.clone()].iter().all_equal())
    }

    /// The answer as a view stores it, without order.
    pub fn stored(self) -> Self {
        if !self.is_any_of_several() {
            return Self::bag(self.rows().to_vec()).with_ambiguity(self.ambiguity);
        }
        let touched = self.ties.iter().filter(|tie| tie.start < self.kept.end && self.kept.start < tie.end);
        let pool = touched.flat_map(|tie| &self.rows[tie.clone()]).cloned().collect();
        Self { kept: 0..self.kept.len(), ..Self::bag(pool).with_ambiguity(self.ambiguity) }
    }

    /// `None` if `actual` is a right result.
    pub fn difference(&self, actual: &[Vec<Value>]) -> Option<Difference> {
        let in_place = |tie: &Range<usize>| {
            let shown = |at: usize| at.clamp(self.kept.start, self.kept.end) - self.kept.start;
            unmatched(&self.rows[tie.clone()], &actual[shown(tie.start)..shown(tie.end)]).extra.is_empty()
        };
        let is_as_listed = || self.rows().iter().zip(actual).all(|(row, actual)| admits(row, actual));
        let is_right = actual.len() == self.kept.len() && (is_as_listed() || self.ties.iter().all(in_place));
        (!is_right).then(|| unmatched(self.rows(), actual))
    }
}

fn admits(expected: &CellRow, actual: &[Value]) -> bool {
    expected.len() == actual.len() && expected.iter().zip(actual).all(|(cell, value)| cell.admits(value))
}

/// A type under which each of a column's cells has the same key as all that it admits, if there is one.
fn sorting_type(cells: impl Iterator<Item = Tolerance>) -> Option<Type> {
    match cells.filter(|tolerance| *tolerance != Tolerance::Exact).all_equal_value() {
        Err(None) => Some(Type::Unknown),
        Ok(Tolerance::Spelling(collation)) => Some(Type::text(collation)),
        _ => None,
    }
}

/// Pairs as many actual rows as possible with expected rows that admit them, and returns the rest of both.
fn unmatched<'a>(expected: &'a [CellRow], actual: &'a [Vec<Value>]) -> Difference {
    // Rows can pair only if they agree in the columns that have keys, which keeps the search small.
    let width = expected.first().map_or(0, |row| row.len());
    let keyed = |column: usize| Some((column, sorting_type(expected.iter().map(|row| row[column].tolerance))?));
    let columns = (0..width).filter_map(keyed).collect_vec();
    let has_tolerance = expected.iter().flat_map(|row| row.iter()).any(|cell| cell.tolerance != Tolerance::Exact);
    // Rows whose hashes collide only make a larger bucket.
    let hash = |value_at: &dyn Fn(usize) -> &'a Value| {
        let mut hasher = FixedState::default().build_hasher();
        columns.iter().for_each(|(column, ty)| key(value_at(*column), *ty).hash(&mut hasher));
        hasher.finish()
    };
    let mut buckets: HashMap<u64, Bucket> = HashMap::with_capacity_and_hasher(expected.len(), Default::default());
    for (index, row) in expected.iter().enumerate() {
        buckets.entry(hash(&|column| &row[column].value)).or_default().free.push(index);
    }

    let mut matching = Matching { expected, actual, partner: vec![None; expected.len()] };
    let mut extra = Vec::new();
    for (index, row) in actual.iter().enumerate() {
        let bucket = (row.len() == width).then(|| buckets.get_mut(&hash(&|column| &row[column]))).flatten();
        if !bucket.is_some_and(|bucket| matching.place(index, bucket, has_tolerance, &mut Vec::new())) {
            extra.push(row.clone());
        }
    }
    let missing = expected.iter().zip(&matching.partner).filter(|(_, partner)| partner.is_none());
    Difference { missing: missing.map(|(row, _)| values(row)).collect(), extra }
}

/// Indexes of expected rows.
#[derive(Default)]
struct Bucket {
    free: SmallVec<[usize; 2]>,
    taken: SmallVec<[usize; 2]>,
}

struct Matching<'a> {
    expected: &'a [CellRow],
    actual: &'a [Vec<Value>],
    /// For each expected row, the actual row paired with it.
    partner: Vec<Option<usize>>,
}

impl Matching<'_> {
    fn admits(&self, expected: usize, actual: usize) -> bool {
        admits(&self.expected[expected], &self.actual[actual])
    }

    /// Finds a partner for an actual row. Tolerances overlap, so that may mean moving an earlier row to another.
    fn place(&mut self, actual: usize, bucket: &mut Bucket, may_move: bool, tried: &mut Vec<usize>) -> bool {
        if let Some(at) = bucket.free.iter().rposition(|expected| self.admits(*expected, actual)) {
            let expected = bucket.free.swap_remove(at);
            bucket.taken.push(expected);
            self.partner[expected] = Some(actual);
            return true;
        }
        if !may_move || bucket.free.is_empty() {
            return false;
        }
        for expected in bucket.taken.clone() {
            if !tried.contains(&expected) && self.admits(expected, actual) {
                tried.push(expected);
                if self.partner[expected].is_some_and(|earlier| self.place(earlier, bucket, may_move, tried)) {
                    self.partner[expected] = Some(actual);
                    return true;
                }
            }
        }
        false
    }
}
