//! Spans of time, and a quick search for those that overlap one.

use mvcheck_sql::race::{Micros, Operation};

/// Something happened at a moment strictly between the two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Span {
    pub from: Micros,
    pub until: Micros,
}

impl Span {
    pub const AFTER_ALL: Self = Self { from: Micros::MAX - 1, until: Micros::MAX };

    pub fn of(operation: &Operation) -> Self {
        Self { from: operation.invoked, until: operation.returned }
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.from < other.until && other.from < self.until
    }

    pub fn ending_by(self, until: Micros) -> Self {
        Self { until: self.until.min(until), ..self }
    }
}

/// In the order in which they begin.
pub(super) struct Spans<T> {
    items: Vec<(Span, T)>,
    /// For each, the latest end so far.
    ends: Vec<Micros>,
}

impl<T> FromIterator<(Span, T)> for Spans<T> {
    fn from_iter<I: IntoIterator<Item = (Span, T)>>(items: I) -> Self {
        let mut items = Vec::from_iter(items);
        items.sort_by_key(|(span, _)| span.from);
        let latest = |end: &mut Micros, (span, _): &(Span, T)| {
            *end = span.until.max(*end);
            Some(*end)
        };
        Self { ends: items.iter().scan(0, latest).collect(), items }
    }
}

impl<T> Spans<T> {
    pub fn begun_before(&self, moment: Micros) -> &[(Span, T)] {
        &self.items[..self.items.partition_point(|(span, _)| span.from < moment)]
    }

    pub fn overlapping(&self, wanted: Span) -> impl Iterator<Item = &(Span, T)> {
        let ended = self.ends.partition_point(|end| *end <= wanted.from);
        let rest = self.begun_before(wanted.until).get(ended..).unwrap_or_default();
        rest.iter().filter(move |(span, _)| span.overlaps(wanted))
    }

    pub fn all(&self) -> &[(Span, T)] {
        &self.items
    }
}
