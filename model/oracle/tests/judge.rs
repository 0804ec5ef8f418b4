//! The judge, shown outcomes that no engine produced: what it must accept, and what it must not.

use mvcheck_model::{Judge, Kind, ModelEngine, Objection, Rule};
use mvcheck_sql::{
    Action, Connection, Dialect, Engine, ErrorKind, FullProfile, Isolation, Outcome, Profile, Reply, Sql, SqlError,
    Step, Uncertainty, Value, parse, parse_action,
};

#[derive(Clone)]
struct Case(Judge);

impl Case {
    /// After these statements, separated by semicolons, have all succeeded.
    fn after(script: &str) -> Self {
        let mut case = Self(Judge::new(ModelEngine::default().resolved_profile()));
        case.run(script);
        case
    }

    fn run(&mut self, script: &str) {
        for text in script.split(';') {
            assert_eq!(self.show(text, &Outcome::done()), None, "{text}");
        }
    }

    /// A statement goes on connection 0, or on N if it starts with `N>`.
    fn show(&mut self, text: &str, outcome: &Outcome) -> Option<(Rule, Kind)> {
        let (connection, text) = text.trim().split_once("> ").filter(|(it, _)| it.len() == 1).unwrap_or(("0", text));
        let step = Step::new(Connection(connection.parse().unwrap()), parse_action(text, Dialect::OceanBase).unwrap());
        match self.0.observe(&step, outcome) {
            Ok(()) => None,
            Err(Objection::Violation(violation)) => Some((violation.rule, violation.kind)),
            Err(Objection::Inconclusive(why)) => panic!("{text}: {why}"),
        }
    }

    /// Rows are separated by `|` and cells by commas.
    fn read(&mut self, query: &str, rows: &str) -> Option<Rule> {
        let cell = |text: &str| match text.trim() {
            "NULL" => Value::Null,
            quoted if quoted.starts_with('\'') => Value::text(quoted.trim_matches('\'')),
            float if float.contains('e') => Value::Float(float.parse().unwrap()),
            exact => Value::parse_exact(exact).unwrap(),
        };
        let rows = rows.split_terminator('|').map(|row| row.split(',').map(cell).collect()).collect();
        self.show(query, &Outcome::Done(Reply::rows(rows))).map(|(rule, _)| rule)
    }

    fn accepts(&self, query: &str, rows: &str) -> bool {
        self.clone().read(query, rows).is_none()
    }
}

const SUMS: &str = "CREATE TABLE t (id INT PRIMARY KEY, a INT); INSERT INTO t VALUES (1, 10);
    CREATE MATERIALIZED VIEW LOG ON t WITH (a);
    CREATE MATERIALIZED VIEW v REFRESH FAST AS SELECT SUM(a) AS s FROM t";
const REFRESH: &str = "CALL DBMS_MVIEW.REFRESH('v')";
const VIEW: &str = "SELECT * FROM v";
const LOG: &str = "SELECT id, a, DMLTYPE$$, OLD_NEW$$ FROM mlog$_t";

#[test]
fn rows_are_a_typed_bag() {
    let case = Case::after("CREATE TABLE t (a INT, s TEXT); INSERT INTO t VALUES (1, NULL), (1, NULL), (2, 'a')");
    assert!(case.accepts("SELECT * FROM t", "2,'a' | 1,NULL | 1,NULL"));
    for wrong in ["2,'a' | 1,NULL", "2,'a' | 1,'NULL' | 1,NULL", "2e0,'a' | 1,NULL | 1,NULL", "2,'A' | 1,NULL | 1,NULL"]
    {
        assert!(!case.accepts("SELECT * FROM t", wrong), "{wrong}");
    }
}

#[test]
fn only_what_sql_leaves_open_is_tolerated() {
    let case = Case::after("CREATE TABLE t (a INT, s VARCHAR(4)); INSERT INTO t VALUES (1, 'a'), (1, 'a'), (2, 'b')");
    for (query, right, wrong) in [
        ("SELECT AVG(a) FROM t", "1.333333", "1.33"),
        ("SELECT s FROM t WHERE a = 1 GROUP BY s", "'A '", "'b'"),
        ("SELECT CASE a WHEN 1 THEN 'B' ELSE s END FROM t GROUP BY CASE a WHEN 1 THEN 'B' ELSE s END", "'b'", "'a'"),
        ("SELECT a FROM t LIMIT 2", "2 | 1", "2 | 2"),
        ("SELECT a FROM t ORDER BY a DESC", "2 | 1 | 1", "1 | 1 | 2"),
    ] {
        assert!(case.accepts(query, right) && !case.accepts(query, wrong), "{query}");
    }
}

#[test]
fn a_key_is_spelt_as_its_own_collation_allows() {
    let case = Case::after("CREATE TABLE t (s VARCHAR(4) COLLATE utf8mb4_bin); INSERT INTO t VALUES ('a'), ('A')");
    let query = "SELECT s COLLATE utf8mb4_general_ci FROM t GROUP BY s COLLATE utf8mb4_general_ci";
    assert!(case.accepts(query, "'a'") && case.accepts(query, "'A'") && !case.accepts(query, "'a' | 'A'"));
}

#[test]
fn a_partition_that_is_seen_refreshed_frees_no_record() {
    let mut case = Case::after(
        "CREATE TABLE t (id INT PRIMARY KEY, a INT); CREATE MATERIALIZED VIEW LOG ON t WITH (a);
         CREATE MATERIALIZED VIEW v PARTITION BY HASH (a) PARTITIONS 2 REFRESH FAST AS SELECT a FROM t;
         INSERT INTO t VALUES (1, 10)",
    );
    case.show("1> CALL mvcheck.send('REFRESH MATERIALIZED VIEW v PARTITION (p0)')", &Outcome::Waiting);
    assert_eq!(case.read(VIEW, "10"), None);
    case.run("CALL DBMS_MVIEW.PURGE_LOG('t')");
    assert!(case.accepts(LOG, "1,10,'I','N'"));
}

#[test]
fn a_float_sum_may_drift_until_its_view_is_rebuilt() {
    let mut case = Case::after(
        "CREATE TABLE t (id INT PRIMARY KEY, a DOUBLE); INSERT INTO t VALUES (1, 1e20), (2, 1e0);
         CREATE MATERIALIZED VIEW LOG ON t WITH (a);
         CREATE MATERIALIZED VIEW v REFRESH FAST AS SELECT SUM(a) AS s FROM t; DELETE FROM t WHERE id = 1",
    );
    case.run(REFRESH);
    assert!(case.accepts(VIEW, "0e0") && !case.accepts(VIEW, "1e20"));
    case.run("CALL DBMS_MVIEW.REFRESH('v', 'c')");
    assert!(case.accepts(VIEW, "1e0") && !case.accepts(VIEW, "0e0"));
}

#[test]
fn a_commit_whose_reply_was_lost_is_either_until_it_is_read() {
    let mut case = Case::after("CREATE TABLE t (a INT)");
    case.show("CALL mvcheck.lose_reply('INSERT INTO t VALUES (1), (2)')", &Outcome::Unknown(Uncertainty::LostReply));
    assert_eq!(case.0.read_backs().len(), 1);
    assert!(case.accepts("SELECT * FROM t", "") && !case.accepts("SELECT * FROM t", "1"));
    assert_eq!(case.read("SELECT * FROM t", "1 | 2"), None);
    assert_eq!(case.read("SELECT * FROM t", ""), Some(Rule::TableMatchesModel));
}

#[test]
fn an_in_flight_refresh_shows_one_commit_point_and_never_goes_back() {
    let mut case = Case::after(SUMS);
    case.run("INSERT INTO t VALUES (2, 1)");
    case.show("1> CALL mvcheck.send('CALL DBMS_MVIEW.REFRESH(''v'')')", &Outcome::Waiting);
    case.run("INSERT INTO t VALUES (3, 100)");
    assert!(["10", "11", "111"].iter().all(|sum| case.accepts(VIEW, sum)) && !case.accepts(VIEW, "110"));
    assert_eq!(case.read(VIEW, "111"), None);
    assert_eq!(case.read(VIEW, "11"), Some(Rule::RefreshSnapshot));
}

#[test]
fn a_late_commit_must_arrive() {
    let mut case = Case::after(SUMS);
    case.run(&format!("1> BEGIN; 1> INSERT INTO t VALUES (2, 1); {REFRESH}; 1> COMMIT; {REFRESH}"));
    assert!(case.accepts(VIEW, "11"));
    assert_eq!(case.read(VIEW, "10"), Some(Rule::RefreshLateCommit));
}

#[test]
fn a_refresh_that_fails_must_change_nothing() {
    let mut case = Case::after(SUMS);
    case.run("INSERT INTO t VALUES (2, 1)");
    let failed = Outcome::Failed(SqlError::new(ErrorKind::Data, "truncated"));
    assert_eq!(case.show(REFRESH, &failed), Some((Rule::RefreshAdmitsOrRefuses, Kind::Error)));
    assert_eq!(case.read(VIEW, "11"), Some(Rule::RefreshAtomic));
}

#[test]
fn a_logs_effect_is_law_and_its_form_is_not() {
    let mut case = Case::after(SUMS);
    case.run("UPDATE t SET a = 11");
    assert!(case.accepts(LOG, "1,10,'U','O' | 1,11,'U','N'"));
    assert_eq!(case.clone().read(LOG, "1,10,'D','O' | 1,11,'I','N'"), Some(Rule::MlogUpdate));
    assert_eq!(case.clone().read(LOG, "1,11,'U','N'"), Some(Rule::LogReplays));
    case.run("CALL DBMS_MVIEW.PURGE_LOG('t')");
    assert_eq!(case.clone().read(LOG, ""), Some(Rule::PurgeKeepsNeeded));
    case.run(&format!("{REFRESH}; CALL DBMS_MVIEW.PURGE_LOG('t')"));
    assert!(case.accepts(LOG, ""));
    assert_eq!(case.read(LOG, "1,10,'U','O' | 1,11,'U','N'"), Some(Rule::PurgeFreesConsumed));
}

#[test]
fn a_write_may_fail_for_either_of_two_reasons() {
    let case = Case::after(&format!(
        "{SUMS}; INSERT INTO t VALUES (2, 1); {REFRESH}; CALL mvcheck.configure('disk.log_records', 4)"
    ));
    for (kind, is_excused) in [(ErrorKind::Constraint, true), (ErrorKind::DiskFull, true), (ErrorKind::Data, false)] {
        let objection = case.clone().show("UPDATE t SET id = 3 - id", &Outcome::Failed(SqlError::new(kind, "no")));
        assert_eq!(objection.is_none(), is_excused, "{kind}");
    }
}

#[test]
fn a_table_beside_a_view_may_be_read_from_a_stale_view() {
    let mut case = Case::after(
        "CREATE TABLE t (a INT); INSERT INTO t VALUES (1); SET query_rewrite_enabled = 'force';
         CREATE MATERIALIZED VIEW v ENABLE QUERY REWRITE AS SELECT a FROM t; DELETE FROM t",
    );
    let query = "SELECT a FROM v WHERE a IN (SELECT a FROM t)";
    assert!(!case.accepts(query, "1"));
    case.run("SET query_rewrite_integrity = 'stale_tolerated'");
    assert!(case.accepts(query, "1") && !case.accepts(VIEW, "2"));
}

#[test]
fn a_repeated_read_is_one_check() {
    let mut case = Case::after(SUMS);
    (0..3).for_each(|_| assert_eq!(case.read(VIEW, "10"), None));
    assert_eq!(case.0.coverage().checks, 1);
}

#[test]
fn a_log_need_hold_only_the_columns_that_its_own_table_gives() {
    let mut case = Case::after(
        "CREATE TABLE t (a INT); CREATE TABLE u (a INT);
         CREATE MATERIALIZED VIEW LOG ON t WITH (a); CREATE MATERIALIZED VIEW LOG ON u;
         CREATE MATERIALIZED VIEW v REFRESH FAST AS SELECT x.a FROM t x UNION ALL SELECT 7 FROM u x;
         INSERT INTO u VALUES (1)",
    );
    case.run(REFRESH);
    assert!(case.accepts(VIEW, "7") && !case.accepts(VIEW, ""));
}

#[test]
fn an_error_is_allowed_only_where_user_written_sql_may_have_caused_it() {
    use ErrorKind::{Data, Internal, Invalid, NoSuchObject, Other};
    let case = Case::after(SUMS);
    for (text, kind, is_excused) in [
        ("UPDATE t SET a = IFNULL(a, 0)", Invalid, true),
        ("UPDATE t SET a = IFNULL(a, 0)", Data, false),
        ("SELECT IFNULL(s, 0) FROM v", Data, true),
        ("SELECT IFNULL(s, 0) FROM v", Internal, false),
        (VIEW, Data, false),
        ("UPDATE t SET a = t.a", NoSuchObject, true),
        ("SELECT * FROM T", NoSuchObject, true),
        ("SELECT * FROM t", NoSuchObject, false),
        ("INSERT INTO t (id) VALUES (2)", Other, false),
        (VIEW, Invalid, false),
        (REFRESH, Other, false),
    ] {
        let failed = Outcome::Failed(SqlError::new(kind, "no"));
        assert_eq!(case.clone().show(text, &failed).is_none(), is_excused, "{text}: {kind}");
        let printed = Step::new(Connection(0), parse(text, Dialect::OceanBase).unwrap().statement);
        assert!(case.clone().0.observe(&printed, &failed).is_err(), "{text}: {kind}");
    }
}

#[test]
fn an_unparsed_statement_is_inconclusive_unless_it_only_reads() {
    for (text, only_reads) in [
        ("SELECT GROUP_CONCAT(a) FROM t;", true),
        ("SHOW TABLES", true),
        ("SELECT refresh_all()", false),
        ("SELECT a INTO @x FROM t", false),
        ("SELECT a FROM t FOR UPDATE", false),
        ("EXPLAIN ANALYZE DELETE FROM t", false),
        ("SELECT a FROM t; DROP TABLE t", false),
    ] {
        let step = Step::new(Connection(0), Action::Execute(Sql::opaque(text)));
        assert_eq!(Case::after(SUMS).0.observe(&step, &Outcome::done()).is_ok(), only_reads, "{text}");
    }
}

/// A server's statements run beside each other, and take effect when they please.
fn on_server(isolation: Isolation, script: &str) -> Case {
    let profile = Profile { isolation, ..ModelEngine::default().profile().clone() };
    let mut case = Case(Judge::new(&FullProfile::resolve(None, None, &profile)));
    case.run(script);
    case
}

fn send(case: &mut Case, connection: usize, sql: &str) {
    assert_eq!(case.show(&format!("{connection}> CALL mvcheck.send('{sql}')"), &Outcome::Waiting), None);
}

#[test]
fn pending_statements_may_take_effect_in_any_order() {
    let mut case = on_server(Isolation::ReadCommitted, "CREATE TABLE t (a INT); INSERT INTO t VALUES (5)");
    send(&mut case, 1, "UPDATE t SET a = a + 1");
    send(&mut case, 2, "UPDATE t SET a = a * 2");
    let accepted: Vec<i32> = (0..25).filter(|a| case.accepts("SELECT * FROM t", &a.to_string())).collect();
    assert_eq!(accepted, [5, 6, 10, 11, 12]);
}

#[test]
fn independent_pending_inserts_do_not_exhaust_the_states() {
    for (set_up, count) in [("CREATE TABLE t (id INT PRIMARY KEY, a INT); INSERT INTO t VALUES (1, 10)", 7), (SUMS, 4)]
    {
        let mut case = on_server(Isolation::ReadCommitted, set_up);
        for connection in 1..=count {
            send(&mut case, connection, &format!("INSERT INTO t VALUES ({}, 0)", connection + 1));
        }
        assert!(case.accepts("SELECT id FROM t", "1 | 3 | 5") && !case.accepts("SELECT id FROM t", "3 | 5"));
        for connection in 1..=count {
            case.run(&format!("{connection}> CALL mvcheck.await()"));
        }
        let count_is = |rows: usize| case.accepts("SELECT COUNT(*) FROM t", &rows.to_string());
        assert!(count_is(count + 1) && !count_is(count));
    }
}

#[test]
fn a_pending_write_may_have_failed_before_its_obstacle_went() {
    let duplicate = Outcome::Failed(SqlError::new(ErrorKind::Constraint, "duplicate key"));
    for (key, objection) in [(1, None), (2, Some((Rule::TableMatchesModel, Kind::Error)))] {
        let mut case =
            on_server(Isolation::ReadCommitted, "CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)");
        send(&mut case, 1, &format!("INSERT INTO t VALUES ({key})"));
        case.run("DELETE FROM t WHERE id = 1");
        assert_eq!(case.show("1> CALL mvcheck.await()", &duplicate), objection);
    }
}

#[test]
fn a_snapshot_may_keep_an_old_view_and_keys_are_enforced_past_it() {
    let mut case = on_server(Isolation::Snapshot, &format!("{SUMS}; 1> BEGIN"));
    assert_eq!(case.read("1> SELECT * FROM v", "10"), None);
    case.run(&format!("DELETE FROM t; INSERT INTO t VALUES (2, 20); {REFRESH}"));
    assert!(case.accepts("1> SELECT * FROM v", "20") && !case.accepts("1> SELECT * FROM v", "30"));
    assert_eq!(case.read("1> SELECT * FROM v", "10"), None);
    assert!(case.accepts(VIEW, "20") && !case.accepts(VIEW, "10"));

    assert!(case.clone().show("1> INSERT INTO t VALUES (2, 0)", &Outcome::done()).is_some());
    case.run("1> INSERT INTO t VALUES (1, 5); 1> COMMIT");
    assert!(case.accepts("SELECT * FROM t", "1,5 | 2,20"));
}

#[test]
fn a_concurrent_refresh_may_not_fail_for_just_any_reason() {
    let view = "CREATE TABLE t (a INT); CREATE MATERIALIZED VIEW v REFRESH COMPLETE AS SELECT a FROM t";
    let refresh = |script: &str| {
        let error = Outcome::Failed(SqlError::new(ErrorKind::Other, "something else"));
        Case::after(script).show("REFRESH MATERIALIZED VIEW CONCURRENTLY v", &error)
    };
    assert_eq!(refresh(view), None);
    assert!(refresh(&format!("{view}; CREATE UNIQUE INDEX i ON v (a)")).is_some());
}

#[test]
fn a_write_that_the_model_cannot_follow_may_be_seen_before_it_replies_and_in_the_log() {
    let mut case = Case::after(
        "CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(8)); INSERT INTO t VALUES (1, 'a日');
         CREATE MATERIALIZED VIEW LOG ON t WITH (s)",
    );
    assert!(!case.accepts("SELECT id FROM t", ""));
    let delete = "1> CALL mvcheck.send('DELETE FROM t WHERE s LIKE ''A%''', 'commit.durable')";
    assert_eq!(case.show(delete, &Outcome::Waiting), None);
    assert!(case.accepts("SELECT id FROM t", "") && case.accepts("SELECT id FROM mlog$_t", "1"));
}

#[test]
fn a_transaction_at_another_isolation_level_is_judged_until_another_commits() {
    let after = |level, rest| {
        Case::after(&format!("CREATE TABLE t (a INT); INSERT INTO t VALUES (1);/* using begin={level} */ BEGIN{rest}"))
    };
    let select = "SELECT a FROM t";
    assert!(!after(1, "; 1> DELETE FROM t").accepts(select, "1"));
    assert!(after(2, "; 1> DELETE FROM t").accepts(select, "1"));
    assert!(!after(2, "").accepts(select, ""));
    assert!(!after(2, "; 1> DELETE FROM t; COMMIT").accepts(select, "1"));
}
