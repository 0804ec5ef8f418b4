//! HetuEngine's policy: its 47 documented decisions, and its general limits.

use mvcheck_rewrite::decisions::{CASES, INSERTS, TABLES};
use mvcheck_rewrite::hetu::{self, Declined};
use mvcheck_rewrite::{CandidateView, Reason};
use mvcheck_sql::Dialect;
use mvcheck_sql::ast::{ExprKind, Function, Query};

use crate::database::Database;

fn decide(database: &Database, view: &Query, query: &str) -> Result<Query, Declined> {
    hetu::rewrite(
        &database.resolved(query),
        CandidateView { name: &"v".into(), query: view },
        mvcheck_sql::Dialect::Hetu,
    )
}

#[test]
fn the_cases_are_decided_as_documented_and_give_the_right_rows() {
    let database = Database::new(Dialect::Hetu, &TABLES);
    INSERTS.iter().for_each(|insert| database.execute(insert));
    for (case, number) in CASES.iter().zip(1..) {
        assert_eq!(case.number, number);
        let decision = decide(&database, &database.resolved(case.view), case.query);
        assert_eq!(decision.is_ok(), case.rewritten, "case {number}: {:?}", decision.err());
        match database.rewrite(case.view, case.query, false) {
            Ok(rewritten) => database.assert_same_rows(case.view, case.query, &rewritten),
            Err(reason) => assert_eq!((number, reason), (28, Reason::Limited)),
        }
    }
}

/// Gives every table and column another name, and moves every number while keeping their order.
fn disguised(text: &str, scale: u32) -> String {
    let names = ["orders", "stock", "id", "qty", "price", "item", "note", "small", "priced"];
    let is_word = |c: char| c.is_alphanumeric();
    let disguise = |piece: &str| {
        let (word, rest) = piece.split_at(piece.find(|c| !is_word(c)).unwrap_or(piece.len()));
        match (word.parse::<u32>(), names.iter().rev().position(|name| *name == word)) {
            (Ok(number), _) => format!("{}{rest}", number * scale + 1),
            (_, Some(index)) => format!("n{scale}_{index}{rest}"),
            _ => piece.to_owned(),
        }
    };
    text.split_inclusive(|c| !is_word(c)).map(disguise).collect()
}

fn mirrored(mut query: Query) -> Query {
    query.walk_mut(&mut |query| {
        for root in query.exprs_mut() {
            root.walk_mut(&mut |expr| {
                if let ExprKind::Binary(left, op, right) = &mut expr.kind
                    && let Some(mirrored) = op.mirrored()
                {
                    std::mem::swap(left, right);
                    *op = mirrored;
                }
            });
        }
    });
    query
}

#[test]
fn the_decisions_hold_with_other_names_constants_and_operand_orders() {
    for scale in [2, 37] {
        let [first, second] = TABLES.map(|table| disguised(table, scale));
        let database = Database::new(Dialect::Hetu, &[&first, &second]);
        for case in CASES {
            let [view, query] = [case.view, case.query].map(|text| database.resolved(&disguised(text, scale)));
            for view in [mirrored(view.clone()), view] {
                for query in [&query, &mirrored(query.clone())] {
                    let decision = hetu::rewrite(
                        query,
                        CandidateView { name: &"other".into(), query: &view },
                        mvcheck_sql::Dialect::Hetu,
                    );
                    assert_eq!(decision.is_ok(), case.rewritten, "case {}: {:?}", case.number, decision.err());
                }
            }
        }
    }
}

#[test]
fn each_limit_declines_a_sound_rewrite() {
    let database = Database::new(Dialect::Hetu, &["CREATE TABLE w (i INT, big BIGINT, s VARCHAR(9), d DATE, j JSON)"]);
    let plain = "SELECT i, big, s, d FROM w";
    let limits = [
        ("SELECT i, j FROM w", "SELECT i FROM w", Declined::UnsupportedType("j".into())),
        ("SELECT i FROM test.w", "SELECT i FROM w", Declined::TwoPartName("w".into())),
        (plain, "SELECT i FROM w WHERE d < NOW()", Declined::NoArguments(Function::Now)),
        (plain, "SELECT COALESCE(i, 0) FROM w WHERE i > 0", Declined::Polymorphic(Function::Coalesce)),
        (plain, "SELECT YEAR(d) FROM w WHERE i > 0", Declined::Unlisted(Function::Year)),
        (plain, "SELECT LENGTH(LTRIM(s)) FROM w WHERE i > 0", Declined::NestedFunctions),
        (plain, "SELECT i / 0 FROM w WHERE i > 0", Declined::Raises),
        (plain, "SELECT UPPER(s) FROM w", Declined::UnfilteredFunction),
        ("SELECT i * big AS p FROM w", "SELECT big * i FROM w", Declined::SwappedOperands),
    ];
    for (view, query, limit) in limits {
        assert_eq!(decide(&database, &database.resolved(view), query).err(), Some(limit), "{view}\n{query}");
    }
    let allowed = [
        ("SELECT i FROM hive.test.w", "SELECT i FROM w"),
        (plain, "SELECT UPPER(s) FROM w WHERE i > 0"),
        (plain, "SELECT i + 1, RANK() OVER (ORDER BY big) FROM w"),
        ("SELECT s, COUNT(i) AS n, SUM(i) AS total FROM w GROUP BY s", "SELECT COUNT(i), AVG(i) FROM w"),
    ];
    for (view, query) in allowed {
        assert_eq!(decide(&database, &database.resolved(view), query).err(), None, "{view}\n{query}");
    }
}
