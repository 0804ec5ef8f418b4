//! The aggregates from which SUM, AVG and the statistics are put together. Each also works over a window.

use mvcheck_sql::ErrorKind;
use rusqlite::Connection;
use rusqlite::functions::{Aggregate, Context, WindowAggregate};

use super::{PURE, raise};
use crate::cell::{Cell, exact};
use crate::{Result, limits};

pub fn register(connection: &Connection) -> rusqlite::Result<()> {
    connection.create_window_function::<ExactSum, _, _, _>("exact_sum", 1, PURE, Folding)?;
    connection.create_window_function::<Comoment, _, _, _>("comoment", -1, PURE, Folding)?;
    connection.create_window_function::<Only, _, _, _>("only_row", 1, PURE, Folding)
}

trait Fold: Default + std::panic::UnwindSafe + std::panic::RefUnwindSafe {
    /// Takes a row's first and last arguments, which are the same if there is one.
    fn take(&mut self, first: Cell, last: Cell) -> Result<()>;
    fn value(&self) -> Cell;

    /// Takes out a row that has left a window's frame.
    fn give_back(&mut self, _: Cell) -> Result<()> {
        limits::cannot("compute this aggregate over a moving frame")
    }
}

/// The sum of the digits, as a wide cell, and how many values are in it.
#[derive(Default)]
struct ExactSum(i128, u64);

impl Fold for ExactSum {
    fn take(&mut self, cell: Cell, _: Cell) -> Result<()> {
        if cell != Cell::Null {
            let sum = exact::read(&cell)?.checked_add(self.0).ok_or_else(|| limits::exceeded("38 digits in a sum"))?;
            *self = Self(sum, self.1 + 1);
        }
        Ok(())
    }

    fn value(&self) -> Cell {
        if self.1 == 0 { Cell::Null } else { exact::wide(self.0) }
    }

    fn give_back(&mut self, cell: Cell) -> Result<()> {
        if cell != Cell::Null {
            *self = Self(self.0.wrapping_sub(exact::read(&cell)?), self.1 - 1);
        }
        Ok(())
    }
}

/// Σ(x − x̄)(y − ȳ), by Welford's method. Decimals count as their digits, and the caller scales the result.
#[derive(Default)]
struct Comoment {
    /// The first pair. Measuring from it keeps apart large integers that one float would stand for.
    origin: Option<(Cell, Cell)>,
    count: f64,
    means: (f64, f64),
    sum: f64,
}

fn distance(cell: &Cell, origin: &Cell) -> Result<f64> {
    match (cell, origin) {
        (Cell::Real(float), Cell::Real(origin)) => Ok(float - origin),
        _ => Ok(exact::read(cell)?.saturating_sub(exact::read(origin)?) as f64),
    }
}

impl Fold for Comoment {
    fn take(&mut self, x: Cell, y: Cell) -> Result<()> {
        if x == Cell::Null || y == Cell::Null {
            return Ok(());
        }
        let origin = self.origin.get_or_insert_with(|| (x.clone(), y.clone()));
        let x = distance(&x, &origin.0)?;
        let y = distance(&y, &origin.1)?;
        self.count += 1.0;
        let surprise = x - self.means.0;
        self.means.0 += surprise / self.count;
        self.means.1 += (y - self.means.1) / self.count;
        self.sum += surprise * (y - self.means.1);
        Ok(())
    }

    fn value(&self) -> Cell {
        self.origin.as_ref().map(|_| self.sum).into()
    }
}

/// The value of a scalar subquery.
#[derive(Default)]
struct Only(Option<Cell>);

impl Fold for Only {
    fn take(&mut self, cell: Cell, _: Cell) -> Result<()> {
        self.0.replace(cell).map_or(Ok(()), |_| ErrorKind::Data.fail("the subquery gives more than one row"))
    }

    fn value(&self) -> Cell {
        self.0.clone().unwrap_or(Cell::Null)
    }
}

struct Folding;

impl<F: Fold> Aggregate<F, Cell> for Folding {
    fn init(&self, _: &mut Context) -> rusqlite::Result<F> {
        Ok(F::default())
    }

    fn step(&self, context: &mut Context, fold: &mut F) -> rusqlite::Result<()> {
        fold.take(context.get(0)?, context.get(context.len() - 1)?).map_err(raise)
    }

    fn finalize(&self, _: &mut Context, fold: Option<F>) -> rusqlite::Result<Cell> {
        Ok(fold.map_or(Cell::Null, |fold| fold.value()))
    }
}

impl<F: Fold> WindowAggregate<F, Cell> for Folding {
    fn value(&self, fold: Option<&mut F>) -> rusqlite::Result<Cell> {
        Ok(fold.map_or(Cell::Null, |fold| fold.value()))
    }

    fn inverse(&self, context: &mut Context, fold: &mut F) -> rusqlite::Result<()> {
        fold.give_back(context.get(0)?).map_err(raise)
    }
}
