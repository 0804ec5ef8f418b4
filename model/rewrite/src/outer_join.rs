//! Outer join simplification. An ON condition does not hold of NULL-padded rows, so a join that stays outer is
//! matched whole, or one side at a time.

use mvcheck_sql::ast::{Expr, From, Join, JoinKind};

use crate::conditions::canonical::split;
use crate::conditions::ranges::rejects_null;
use crate::labels::{columns, is_column_of, labels};

/// Narrows each join whose padded rows the conditions would drop anyway, and turns RIGHT joins into LEFT ones.
pub fn simplified(from: From, conditions: &[Expr]) -> From {
    let From::Join(join) = from else { return from };
    let Join { left, kind, right, on } = *join;
    let padding_survives = |side: &From| {
        let side = labels([side]);
        !conditions.iter().any(|condition| {
            columns(condition).into_iter().any(|column| is_column_of(column, &side) && rejects_null(condition, column))
        })
    };
    let pads_left = matches!(kind, JoinKind::Right | JoinKind::Full) && padding_survives(&left);
    let pads_right = matches!(kind, JoinKind::Left | JoinKind::Full) && padding_survives(&right);
    let own = split(on.as_ref());
    match (pads_left, pads_right) {
        (false, false) => {
            let all = [conditions, &own].concat();
            simplified(left, &all).join(JoinKind::Inner, simplified(right, &all), on)
        }
        (false, true) => simplified(left, conditions).join(JoinKind::Left, simplified(right, &own), on),
        (true, false) => simplified(right, conditions).join(JoinKind::Left, simplified(left, &own), on),
        (true, true) => simplified(left, &[]).join(JoinKind::Full, simplified(right, &[]), on),
    }
}
