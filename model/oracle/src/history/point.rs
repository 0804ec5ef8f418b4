//! A commit point: how many transactions of each writer have been applied. Rows give one, and one gives rows.

use std::collections::BTreeMap;

use itertools::Itertools;
use mvcheck_sql::history::{COUNTERS, ITEMS, Record, Shape, Side, counter, item};

pub(super) type Row = Vec<Option<i64>>;

/// By writer. It is 0 for those that a relation does not read.
pub(super) type Point = Vec<i64>;

pub(super) fn reads(shape: Shape, writer: usize) -> bool {
    match shape {
        Shape::Rows(side) => side == Side::of(writer),
        Shape::Totals | Shape::Groups => Side::of(writer) == Side::Left,
        Shape::Pairs => true,
    }
}

/// The only point that the rows can be of. Whether they are is for [`rows_at`] to tell.
pub(super) fn point_of(shape: Shape, rows: &[Row], writers: usize) -> Point {
    let mut point = vec![0; writers];
    let records = rows.iter().flat_map(|row| row.chunks_exact(4));
    for record in records {
        let (writer, number) = match (shape, record) {
            (Shape::Totals, &[Some(writer), Some(count), _, _]) if count <= ITEMS => (writer, count.saturating_sub(1)),
            (Shape::Totals, &[Some(writer), _, _, Some(sum)]) => {
                (writer, sum.saturating_add(ITEMS * (ITEMS - 1) / 2) / (ITEMS + 1))
            }
            (Shape::Rows(_) | Shape::Pairs, &[_, Some(writer), Some(COUNTERS), Some(number)]) => (writer, number),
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
pub(super) fn rows_at(shape: Shape, point: &Point) -> Vec<Row> {
    let rows: Vec<Vec<i64>> = match shape {
        Shape::Rows(side) => records(side, point).map(Vec::from).collect(),
        Shape::Totals => grouped(point, |[_, writer, _, _]| writer),
        Shape::Groups => grouped(point, |[_, _, group, _]| group),
        Shape::Pairs => {
            let pairs = records(Side::Left, point).cartesian_product(records(Side::Right, point).collect_vec());
            pairs.filter(|(left, right)| left[2] == right[2]).map(|(left, right)| [left, right].concat()).collect()
        }
    };
    rows.into_iter().map(|row| row.into_iter().map(Some).collect()).sorted().collect()
}

fn records(side: Side, point: &Point) -> impl Iterator<Item = Record> {
    let active =
        point.iter().copied().enumerate().filter(move |(writer, number)| Side::of(*writer) == side && *number > 0);
    active.flat_map(|(writer, last)| {
        ((last - ITEMS + 1).max(1)..=last).map(move |it| item(writer, it)).chain([counter(writer, last)])
    })
}

fn grouped(point: &Point, key: fn(Record) -> i64) -> Vec<Vec<i64>> {
    let mut groups = BTreeMap::<i64, (i64, i64)>::new();
    for record in records(Side::Left, point) {
        let (count, sum) = groups.entry(key(record)).or_default();
        (*count, *sum) = (*count + 1, *sum + record[3]);
    }
    groups.into_iter().map(|(key, (count, sum))| vec![key, count, count, sum]).collect()
}
