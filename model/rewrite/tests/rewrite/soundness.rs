//! A view, a query a few changes away from it, and tiny tables in which rows collide, all made from bytes.

use arbitrary::{Result, Unstructured};
use mvcheck_rewrite::Reason;
use mvcheck_sql::Dialect;

use super::database::{Database, TABLES};
use super::shape::Shape;

/// Added to the input's own rows, which may be none, for a second comparison.
const MORE_ROWS: &str = "
    INSERT INTO t VALUES (0, 1, 2, 'k', 'K'), (1, 1, NULL, 'K', 'k'), (1, 1, 1, 'm', 'm'), (2, 0, 3, NULL, 'k'),
        (NULL, 2, 2, 'k', NULL), (3, NULL, 0, 'm', 'K'), (2, 2, 1, 'K', 'm'), (2, 2, 1, 'K', 'm');
    INSERT INTO u VALUES (1, 0, 'k'), (1, 2, 'K'), (2, NULL, 'm'), (NULL, 1, NULL), (4, 3, 'k')";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Declined,
    /// The query is the view's own.
    Unchanged,
    Rewritten,
}

/// Panics if the rewrite is unsound.
pub fn check(bytes: &[u8]) -> Verdict {
    let mut input = Unstructured::new(bytes);
    let (view, query, union) = pair(&mut input).expect("every choice has a default");
    let database = Database::new(Dialect::Sqlite, &TABLES);
    match database.rewrite(&view, &query, union) {
        Ok(rewritten) => {
            for rows in [&inserts(&mut input).expect("every choice has a default"), MORE_ROWS] {
                database.execute(rows);
                database.assert_same_rows(&view, &query, &rewritten);
            }
            if view == query { Verdict::Unchanged } else { Verdict::Rewritten }
        }
        Err(reason) => {
            assert!(!matches!(reason, Reason::Invalid(_) | Reason::ChangedType(_)), "{reason}\n{view}\n{query}");
            assert!(view != query, "a view must answer its own query, but {reason}\n{view}");
            Verdict::Declined
        }
    }
}

/// The view, the query, and whether the rewrite may use a union.
fn pair(input: &mut Unstructured) -> Result<(String, String, bool)> {
    let union = input.arbitrary()?;
    let view = Shape::read(input)?;
    let other = Shape::read(input)?;
    let mut query = view.clone();
    // Many changes leave the text as it was, and those do not count.
    let mut changes_left = *input.choose(&[1, 1, 2, 3])?;
    for _ in 0..8 {
        let before = query.sql();
        query.change(&other, input.int_in_range(0..=19)?);
        changes_left -= i32::from(query.sql() != before);
        if changes_left == 0 {
            break;
        }
    }
    Ok((view.sql(), query.sql(), union))
}

fn inserts(input: &mut Unstructured) -> Result<String> {
    const INT: &[&str] = &["NULL", "0", "1", "1", "2", "3"];
    const TEXT: &[&str] = &["NULL", "'k'", "'K'", "'m'"];
    const T: (&str, &[&[&str]]) = ("t", &[INT, INT, INT, TEXT, TEXT]);
    let insert = |input: &mut Unstructured| {
        let (table, columns) = *input.choose(&[T, T, ("u", &[INT, INT, TEXT])])?;
        let row = columns.iter().map(|values| input.choose(values).copied()).collect::<Result<Vec<_>>>()?;
        Ok(format!("INSERT INTO {table} VALUES ({});", row.join(", ")))
    };
    (0..input.int_in_range(0..=23)?).map(|_| insert(input)).collect()
}
