//! Window functions.

use std::collections::BTreeMap;

use itertools::Itertools;
use mvcheck_sql::ast::{Frame, Window, WindowFunction};
use mvcheck_sql::{Type, Value};

use super::expr::Env;
use super::{Cell, Evaluator, KeyList};
use crate::halt::{Modelled, unmodelled};

/// A row of a partition.
struct Member {
    index: usize,
    sort: Vec<Cell>,
    arguments: Vec<Cell>,
}

impl Evaluator<'_> {
    /// The window's value for each of the rows.
    pub(super) fn window(&self, window: &Window, ty: Type, rows: &[Env]) -> Modelled<Vec<Cell>> {
        let mut partitions: BTreeMap<KeyList, Vec<Member>> = BTreeMap::new();
        for (index, env) in rows.iter().enumerate() {
            let sort = self.exprs(window.order_by.iter().map(|key| &key.expr), env)?;
            let member = Member { index, sort, arguments: self.exprs(&window.arguments, env)? };
            partitions.entry(self.keys(&window.partition_by, env)?).or_default().push(member);
        }
        let mut cells = vec![Cell::NULL; rows.len()];
        for mut members in partitions.into_values() {
            let order = |a: &Member, b: &Member| self.compare_sorted(&window.order_by, &a.sort, &b.sort);
            members.sort_by(order);
            let mut start = 0;
            for (rank, peers) in members.chunk_by(|a, b| order(a, b).is_eq()).enumerate() {
                let end = start + peers.len();
                for position in start..end {
                    cells[members[position].index] =
                        self.window_cell(window, ty, &members, position, start..end, rank)?;
                }
                start = end;
            }
        }
        Ok(cells)
    }

    fn window_cell(
        &self,
        window: &Window,
        ty: Type,
        members: &[Member],
        position: usize,
        peers: std::ops::Range<usize>,
        dense_rank: usize,
    ) -> Modelled<Cell> {
        use WindowFunction as W;
        let ordinal = |index: usize| Cell::from(Value::Int(index as i128 + 1));
        let share = |part: usize, whole: usize| {
            Cell::within(Value::Float(if whole == 0 { 0.0 } else { part as f64 / whole as f64 }), 1e-9)
        };
        let frame = window.frame.map_or(0..peers.end, |Frame { start, end }| {
            let at = |offset: isize| position.saturating_add_signed(offset).min(members.len());
            let start = start.map_or(0, |offset| at(offset as isize));
            start..end.map_or(members.len(), |offset| at(offset as isize + 1)).max(start)
        });
        let counts_rows = window.frame.is_some_and(|it| it.start.or(it.end).is_some());
        let order_matters = match window.function {
            W::Aggregate(_) | W::FirstValue | W::LastValue if counts_rows => peers.len() > 1,
            W::RowNumber | W::Lead | W::Lag => peers.len() > 1,
            W::FirstValue | W::LastValue => !members[peers.clone()].iter().map(|peer| &peer.arguments).all_equal(),
            _ => false,
        };
        if order_matters {
            self.mark_ambiguous("a window function depends on the order of tied rows");
        }
        Ok(match window.function {
            W::RowNumber => ordinal(position),
            W::Rank => ordinal(peers.start),
            W::DenseRank => ordinal(dense_rank),
            W::PercentRank => share(peers.start, members.len() - 1),
            W::CumeDist => share(peers.end, members.len()),
            W::FirstValue => members[frame].first().map_or(Cell::NULL, |member| member.arguments[0].clone()),
            W::LastValue => members[frame].last().map_or(Cell::NULL, |member| member.arguments[0].clone()),
            W::Lead | W::Lag => {
                let own = &members[position].arguments;
                let offset = own.get(1).map_or(Some(1), |cell| usize::try_from(cell.value.as_int()?).ok());
                let Some(offset) = offset else { return unmodelled("a NULL or negative offset") };
                let other = if window.function == W::Lead {
                    position.checked_add(offset)
                } else {
                    position.checked_sub(offset)
                };
                let cell = other.and_then(|other| members.get(other)).map(|other| &other.arguments[0]).or(own.get(2));
                self.widen(cell.cloned().unwrap_or(Cell::NULL), ty)
            }
            W::Aggregate(function) => {
                let rows = members[frame].iter().map(|member| member.arguments.clone()).collect();
                self.aggregate(function, &window.arguments, false, rows, ty)?
            }
        })
    }
}
