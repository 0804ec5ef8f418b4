//! The checker of races, on small histories whose answers are plain.

use mvcheck_model::{Judge, Objection, RaceRuling};
use mvcheck_sql::profile::built_in;
use mvcheck_sql::race::{Operation, RaceHistory};
use mvcheck_sql::{Connection, Dialect, ErrorKind, Outcome, Reply, SqlError, Step, Uncertainty, Value, parse_action};

const SET_UP: [&str; 5] = [
    "CREATE TABLE t (id INT PRIMARY KEY, a INT)",
    "INSERT INTO t VALUES (9, 0)",
    "CREATE MATERIALIZED VIEW LOG ON t WITH (a)",
    "CREATE MATERIALIZED VIEW v REFRESH FAST AS SELECT id FROM t",
    "CREATE MATERIALIZED VIEW copy REFRESH COMPLETE AS SELECT id FROM t",
];
const REFRESH: &str = "CALL DBMS_MVIEW.REFRESH('v')";

fn step(connection: u8, text: &str) -> Step {
    let mut action = parse_action(text, Dialect::OceanBase).unwrap();
    action.sql_mut().into_iter().for_each(|sql| sql.user_text = None);
    Step::new(Connection(connection), action)
}

fn done(connection: u8, text: &str, (invoked, returned): (u64, u64)) -> Operation {
    Operation { step: step(connection, text), invoked, returned, outcome: Outcome::done() }
}

/// Each writer inserts the row with its own number.
fn insert(writer: u8, span: (u64, u64)) -> Operation {
    done(writer, &format!("INSERT INTO t VALUES ({writer}, 0)"), span)
}

fn query(text: &str, numbers: &[i64], span: (u64, u64)) -> Operation {
    let rows = numbers.iter().map(|it| vec![Value::from(*it)]).collect();
    Operation { outcome: Outcome::Done(Reply::rows(rows)), ..done(span.0 as u8 + 100, text, span) }
}

fn read(view: &str, ids: &[i64], span: (u64, u64)) -> Operation {
    query(&format!("SELECT * FROM {view}"), &[ids, &[9]].concat(), span)
}

fn failed(operation: Operation, kind: ErrorKind) -> Operation {
    Operation { outcome: Outcome::Failed(SqlError::new(kind, "no")), ..operation }
}

fn judge() -> Judge {
    let mut judge = Judge::new(built_in::of(Dialect::OceanBase));
    SET_UP.iter().for_each(|text| judge.observe(&step(0, text), &Outcome::done()).unwrap());
    judge
}

fn ruling(operations: &[Operation]) -> RaceRuling {
    let mut operations = operations.to_vec();
    operations.sort_by_key(|it| it.returned);
    judge().observe_race(&RaceHistory { operations, at_rest: Vec::new() })
}

#[track_caller]
fn passes(before: &[Operation], last: &[Operation]) -> bool {
    let ruling = ruling(&[before, last].concat());
    assert!(ruling.unjudged.is_empty() && !matches!(ruling.objection, Some(Objection::Inconclusive(_))), "{ruling:?}");
    ruling.objection.is_none()
}

#[test]
fn a_view_holds_what_came_before_its_refresh_and_nothing_that_came_after() {
    let before = [insert(1, (1, 2)), done(7, REFRESH, (3, 6)), insert(2, (4, 5)), insert(3, (7, 8))];
    for (ids, expected) in [(&[][..], false), (&[1], true), (&[1, 2], true), (&[2], false), (&[1, 2, 3], false)] {
        assert_eq!(passes(&before, &[read("v", ids, (9, 10))]), expected, "{ids:?}");
    }
}

#[test]
fn overlapping_commits_have_one_order_and_no_read_goes_back() {
    let both = [insert(1, (1, 20)), insert(2, (2, 21))];
    let ids = |ids: &[i64], span| query("SELECT id FROM t", &[ids, &[9]].concat(), span);
    assert!(passes(&both, &[ids(&[2], (3, 4)), ids(&[1, 2], (5, 6))]));
    assert!(passes(&both, &[ids(&[1, 2], (3, 5)), ids(&[1], (4, 6))]));
    assert!(!passes(&both, &[ids(&[1], (3, 6)), ids(&[2], (4, 5))]));
    assert!(!passes(&both, &[ids(&[1, 2], (3, 4)), ids(&[1], (5, 6))]));
}

#[test]
fn only_a_recomputation_may_be_overtaken_by_an_older_one() {
    for (view, expected) in [("copy", true), ("v", false)] {
        let refresh = |connection, span| done(connection, &format!("CALL DBMS_MVIEW.REFRESH('{view}')"), span);
        let before = [refresh(7, (1, 9)), insert(1, (2, 3)), refresh(8, (4, 5)), read(view, &[1], (6, 7))];
        assert_eq!(passes(&before, &[read(view, &[], (10, 11))]), expected, "{view}");
    }
}

#[test]
fn a_transaction_is_seen_whole_and_only_if_it_commits() {
    let with = |end| {
        [
            done(1, "BEGIN", (1, 2)),
            insert(1, (3, 4)),
            done(1, "DELETE FROM t WHERE id = 9", (5, 6)),
            done(1, end, (7, 12)),
        ]
    };
    let ids = |ids: &[i64]| [query("SELECT id FROM t", ids, (8, 9))];
    assert!(passes(&with("COMMIT"), &ids(&[9])) && passes(&with("COMMIT"), &ids(&[1])));
    assert!(!passes(&with("COMMIT"), &ids(&[1, 9])) && !passes(&with("ROLLBACK"), &ids(&[1])));
    assert!(!passes(&[failed(insert(1, (1, 2)), ErrorKind::Conflict)], &ids(&[1, 9])));
}

#[test]
fn an_unknown_commit_may_be_either_way_until_it_is_seen() {
    let unknown = [Operation { outcome: Outcome::Unknown(Uncertainty::LostReply), ..insert(1, (1, 2)) }];
    let count = |count, span| query("SELECT COUNT(*) FROM t", &[count], span);
    assert!(passes(&unknown, &[count(1, (3, 4)), count(2, (5, 6))]));
    assert!(!passes(&unknown, &[count(2, (3, 4)), count(1, (5, 6))]));
}

#[test]
fn writers_of_one_row_may_come_in_either_order_and_none_is_lost() {
    let both =
        [done(1, "UPDATE t SET a = a + 1 WHERE id = 9", (1, 4)), done(2, "UPDATE t SET a = 5 WHERE id = 9", (2, 3))];
    for (a, expected) in [(5, true), (6, true), (1, false)] {
        assert_eq!(passes(&both, &[query("SELECT a FROM t", &[a], (5, 6))]), expected, "{a}");
    }
}

#[test]
fn reads_go_unjudged_where_no_order_of_commits_need_explain_the_rows() {
    let ruling = ruling(&[insert(1, (1, 4)), done(2, "DELETE FROM t WHERE a = 0", (2, 3)), read("v", &[5], (5, 6))]);
    assert!(ruling.objection.is_none() && ruling.unjudged.len() == 1, "{ruling:?}");
}

#[test]
fn a_log_keeps_what_its_view_has_not_applied() {
    let log = |ids: &[i64]| {
        let rows = ids.iter().map(|id| vec![Value::from(*id), Value::text("N")]).collect();
        [Operation {
            outcome: Outcome::Done(Reply::rows(rows)),
            ..done(9, "SELECT id, OLD_NEW$$ FROM mlog$_t", (7, 8))
        }]
    };
    let before = [insert(1, (1, 2)), done(7, REFRESH, (3, 4)), insert(2, (5, 6))];
    for (ids, expected) in [(&[1, 2][..], true), (&[2], true), (&[], false), (&[1], false), (&[1, 2, 2], false)] {
        assert_eq!(passes(&before, &log(ids)), expected, "{ids:?}");
    }
}

#[test]
fn an_error_needs_a_lock_or_some_state_that_explains_it() {
    assert!(passes(&[], &[failed(read("v", &[], (1, 2)), ErrorKind::Conflict)]));
    assert!(!passes(&[], &[failed(read("v", &[], (1, 2)), ErrorKind::NoSuchObject)]));
    assert!(!passes(&[], &[failed(done(7, REFRESH, (1, 2)), ErrorKind::NeedsLog)]));
    assert!(!passes(&[], &[failed(insert(1, (1, 2)), ErrorKind::Constraint)]));
    assert!(passes(&[], &[failed(insert(9, (1, 2)), ErrorKind::Constraint)]));
}

#[test]
fn a_view_whose_creation_has_no_reply_may_run_its_job() {
    let create = "CREATE MATERIALIZED VIEW w REFRESH COMPLETE NEXT sysdate() + INTERVAL 1 HOUR AS SELECT id FROM t";
    for (outcome, may_run) in [(Outcome::Unknown(Uncertainty::LostReply), true), (Outcome::done(), false)] {
        let mut judge = judge();
        let operations = vec![Operation { outcome, ..done(7, create, (1, 2)) }];
        assert!(judge.observe_race(&RaceHistory { operations, at_rest: Vec::new() }).objection.is_none());
        assert_eq!(judge.observe(&step(0, "CALL mvcheck.job('refresh w')"), &Outcome::done()).is_ok(), may_run);
    }
}

#[test]
fn a_projection_whose_creation_has_no_reply_may_answer_with_rewrite_off() {
    let create = done(7, "CREATE MATERIALIZED VIEW w REFRESH AS PROJECTION AS SELECT id FROM t", (1, 2));
    let operations = vec![Operation { outcome: Outcome::Unknown(Uncertainty::LostReply), ..create }];
    let mut judge = judge();
    assert!(judge.observe_race(&RaceHistory { operations, at_rest: Vec::new() }).objection.is_none());
    for (view, is_allowed) in [("w", true), ("copy", false)] {
        let mut reply = Reply::rows(vec![vec![Value::Int(9)]]);
        reply.views_used.push(view.into());
        assert_eq!(judge.clone().observe(&step(0, "SELECT id FROM t"), &Outcome::Done(reply)).is_ok(), is_allowed);
    }
}

#[test]
fn a_view_of_inserts_may_have_the_row_of_an_unknown_commit_that_no_table_shows() {
    let accepts = |outcome: Outcome, ids: &[i64]| {
        let mut judge = judge();
        let create = step(0, "CREATE MATERIALIZED VIEW w REFRESH ON INSERT AS SELECT id FROM t");
        judge.observe(&create, &Outcome::done()).unwrap();
        let commit = Operation { outcome, ..done(1, "COMMIT", (7, 8)) };
        let operations =
            vec![done(1, "BEGIN", (1, 2)), insert(1, (3, 4)), done(1, "DELETE FROM t WHERE id = 1", (5, 6)), commit];
        assert!(
            judge
                .observe_race(&RaceHistory { operations, at_rest: vec![query("SELECT id FROM t", &[9], (9, 10))] })
                .objection
                .is_none()
        );
        let read = read("w", ids, (11, 12));
        judge.observe(&read.step, &read.outcome).is_ok()
    };
    let lost = || Outcome::Unknown(Uncertainty::LostReply);
    assert!(accepts(lost(), &[]) && accepts(lost(), &[1]));
    assert!(!accepts(Outcome::done(), &[]));
}
