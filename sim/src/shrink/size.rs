//! Passes that find the size at which a failure begins: of a bulk load, and of a text.

use mvcheck_sql::Scenario;
use mvcheck_sql::ast::{Expr, Insert, InsertSource, Series, Statement};

use super::edit::{edited, edited_at, statements};
use crate::judge::Failure;

/// A load of this many rows stands for a small one.
const FEW_ROWS: usize = 3;
/// The most that a generated VALUES lists.
const LISTED_ROWS_MAX: usize = 9;
const SHORT_TEXT: usize = 8;

fn loads(scenario: &Scenario) -> impl Iterator<Item = (usize, &Series)> {
    statements(scenario).filter_map(|(index, statement)| match statement {
        Statement::Insert(Insert { source: InsertSource::Series(series), .. }) => Some((index, series)),
        _ => None,
    })
}

pub(super) fn loaded_rows(scenario: &Scenario) -> usize {
    loads(scenario).map(|(_, series)| series.count).sum()
}

/// Half the size, three quarters, and so on up to one less. Taken again after each success, they bisect it.
fn smaller(size: usize) -> impl Iterator<Item = usize> {
    (1..usize::BITS).map(move |halvings| size >> halvings).take_while(|cut| *cut > 0).map(move |cut| size - cut)
}

pub(crate) fn with_few_rows(scenario: &Scenario) -> Scenario {
    edited(scenario, |_, statement| match statement {
        Statement::Insert(Insert { source, .. }) if source.count() > LISTED_ROWS_MAX => {
            *source = source.first_rows(FEW_ROWS)
        }
        _ => {}
    })
}

/// Just enough to make the other passes quick: each load down to a quarter.
pub(super) fn much_smaller_loads(failure: &Failure) -> Vec<Scenario> {
    let scenario = failure.scenario();
    let quartered = edited(&scenario, |_, statement| {
        if let Statement::Insert(Insert { source: InsertSource::Series(series), .. }) = statement {
            series.count = series.count.div_ceil(4);
        }
    });
    if loaded_rows(&scenario) == 0 { Vec::new() } else { vec![with_few_rows(&scenario), quartered] }
}

pub(super) fn smaller_loads(failure: &Failure) -> Vec<Scenario> {
    let scenario = failure.scenario();
    let mut candidates = Vec::new();
    for (index, series) in loads(&scenario) {
        let whole = InsertSource::Series(series.clone());
        let mut sources = vec![whole.first_rows(FEW_ROWS), whole.first_rows(LISTED_ROWS_MAX)];
        // What is left of the values decides the threshold, so they come first.
        for (column, value) in series.row.iter().enumerate() {
            for plainer in value.results().into_iter().cloned().chain([Expr::literal(1), Expr::column(Series::NUMBER)])
            {
                let mut row = series.row.clone();
                row[column] = plainer;
                sources.push(InsertSource::Series(Series { row, ..*series }));
            }
        }
        sources.extend(smaller(series.count).map(|count| InsertSource::Series(Series { count, ..series.clone() })));
        candidates.extend(sources.into_iter().map(|smaller| {
            edited_at(&scenario, index, |statement| {
                if let Statement::Insert(insert) = statement {
                    insert.source = smaller;
                }
            })
        }));
    }
    candidates
}

pub(super) fn shorter_texts(failure: &Failure) -> Vec<Scenario> {
    let scenario = failure.scenario();
    let longest = Some(failure.sizes().1).filter(|length| *length > SHORT_TEXT);
    let lengths = longest.into_iter().flat_map(|longest| [SHORT_TEXT].into_iter().chain(smaller(longest)));
    lengths.map(|length| with_texts_cut(&scenario, length)).collect()
}

pub(crate) fn with_short_texts(scenario: &Scenario) -> Scenario {
    with_texts_cut(scenario, SHORT_TEXT)
}

/// Only a run of one letter is cut, since a date or a zone's name would lose its meaning.
fn with_texts_cut(scenario: &Scenario, length: usize) -> Scenario {
    edited(scenario, |_, statement| {
        statement.each_expr(&mut |expr| {
            let text = expr.as_literal().and_then(|value| value.as_text()).unwrap_or_default();
            if text.len() > length && text.bytes().all(|byte| byte == text.as_bytes()[0]) {
                *expr = Expr::literal(&text[..length]);
            }
        });
    })
}
