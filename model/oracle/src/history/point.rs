//! A commit point: how many transactions of each writer have been applied. Rows give one, and one gives rows.

use std::collections::BTreeMap;

use itertools::Itertools;
use mvcheck_sql::history::{COUNTERS, ITEMS, Record, RelationShape, Side, counter, item};

pub(super) type Numbers = Vec<Option<i64>>;

/// By writer. It is 0 for those that a relation does not read.
pub(super) type Cut = Vec<i64>;

pub(super) fn reads(shape: RelationShape, writer: usize) -> bool {
    match shape {
        RelationShape::Rows(side) => side == Side::of(writer),
        RelationShape::Totals | RelationShape::Groups => Side::of(writer) == Side::Left,
        RelationShape::Pairs => true,
    }
}

/// The only point that the rows can be of. Whether they are is for [`rows_at`] to tell.
pub(super) fn point_of(shape: RelationShape, rows: &[Numbers], writers: usize) -> Cut {
    let mut point = vec![0; writers];
    let records = rows.iter().flat_map(|row| row.chunks_exact(4));
    for record in records {
        let (writer, number) = match (shape, record) {
            (RelationShape::Totals, &[Some(writer), Some(count), _, _]) if count <= ITEMS => {
                (writer, count.saturating_sub(1))
            }
            (RelationShape::Totals, &[Some(writer), _, _, Some(sum)]) => {
                (writer, sum.saturating_add(ITEMS * (ITEMS - 1) / 2) / (ITEMS + 1))
            }
            (RelationShape::Rows(_) | RelationShape::Pairs, &[_, Some(writer), Some(COUNTERS), Some(number)]) => {
                (writer, number)
            }
            _ => continue,
        };
        if let Some(own) = usize::try_from(writer).ok().filter(|it| reads(shape, *it)).and_then(|it| point.get_mut(it))
        {
            *own = number.clamp(*own, i32::MAX.into());
        }
    }
    point
}

/// Sorted.
pub(super) fn rows_at(shape: RelationShape, point: &Cut) -> Vec<Numbers> {
    let rows: Vec<Vec<i64>> = match shape {
        RelationShape::Rows(side) => records(side, point).map(Vec::from).collect(),
        RelationShape::Totals => grouped(point, |[_, writer, _, _]| writer),
        RelationShape::Groups => grouped(point, |[_, _, group, _]| group),
        RelationShape::Pairs => {
            let pairs = records(Side::Left, point).cartesian_product(records(Side::Right, point).collect_vec());
            pairs.filter(|(left, right)| left[2] == right[2]).map(|(left, right)| [left, right].concat()).collect()
        }
    };
    rows.into_iter().map(|row| row.into_iter().map(Some).collect()).sorted().collect()
}

fn records(side: Side, point: &Cut) -> impl Iterator<Item = Record> {
    let active =
        point.iter().copied().enumerate().filter(move |(writer, number)| Side::of(*writer) == side && *number > 0);
    active.flat_map(|(writer, last)| {
        ((last - ITEMS + 1).max(1)..=last).map(move |it| item(writer, it)).chain([counter(writer, last)])
    })
}

fn grouped(point: &Cut, key: fn(Record) -> i64) -> Vec<Vec<i64>> {
    let mut groups = BTreeMap::<i64, (i64, i64)>::new();
    for record in records(Side::Left, point) {
        let (count, sum) = groups.entry(key(record)).or_default();
        *count += 1;
        *sum += record[3];
    }
    groups.into_iter().map(|(key, (count, sum))| vec![key, count, count, sum]).collect()
}
