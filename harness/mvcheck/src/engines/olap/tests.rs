//! There is no real server, so a session is tested on scripted replies, and its SQL on the embedded engine.

use std::collections::VecDeque;

use mvcheck_sql::profile::built_in;
use mvcheck_sql::{ErrorKind, Reply, Speller, SqlError, Value, parse};

use super::connection::SqlConnection;
use super::*;
use crate::engines::EngineSpec;
use crate::engines::remote::{Request, ServerConnection};

type CannedAnswer = Result<Vec<Row>, ClientError>;

/// What each statement must start with, and what it gets.
struct Dialogue(VecDeque<(&'static str, CannedAnswer)>);

impl SqlConnection for Dialogue {
    fn id(&self) -> u32 {
        1
    }

    fn query(&mut self, text: &str) -> CannedAnswer {
        let (start, answer) = self.0.pop_front().unwrap_or_else(|| panic!("unscripted: {text}"));
        assert!(text.starts_with(start), "{text} should start with {start}");
        answer
    }
}

fn ok(start: &'static str) -> (&'static str, CannedAnswer) {
    (start, Ok(Vec::new()))
}

fn rows<const N: usize>(start: &'static str, rows: &[[&str; N]]) -> (&'static str, CannedAnswer) {
    (start, Ok(rows.iter().map(|row| row.map(Value::text).into()).collect()))
}

fn tasks(tasks: &[[&str; 3]]) -> (&'static str, CannedAnswer) {
    rows("SELECT T", tasks)
}

fn error(start: &'static str, code: u16, message: &str) -> (&'static str, CannedAnswer) {
    (start, Err(SqlError::new(ErrorKind::Other, message).with_code(code).into()))
}

/// The last statement's result. The whole script must be used.
fn run_script(
    dialect: Dialect,
    statements: &[&str],
    script: Vec<(&'static str, CannedAnswer)>,
) -> Result<Reply, ClientError> {
    let opening = [ok("SET time_zone"), ok("SET enable_materialized_view_rewrite = false")];
    let context = OlapContext { dialect, database: "mvcheck_0".into(), poll_pause: Duration::ZERO, polls_max: 4 };
    let mut session = OlapSession::open(Dialogue(opening.into_iter().chain(script).collect()), context)?;
    let mut last = Ok(Reply::default());
    for text in statements {
        let sql = parse(text, dialect).unwrap();
        let sql = Sql { spelt: Speller::new(built_in::of(dialect), dialect).spell(&sql).unwrap_or_default(), ..sql };
        last = session.run(&Request { sql, wait: mvcheck_sim::Wait::ToTheEnd, contended: false, recovering: false });
    }
    assert!(session.connection.0.is_empty(), "the session stopped early");
    last
}

fn kind_of(result: Result<Reply, ClientError>) -> ErrorKind {
    match result {
        Err(ClientError::Sql(error)) => error.kind,
        other => panic!("{other:?}"),
    }
}

const REFRESH: &[&str] = &["REFRESH MATERIALIZED VIEW v COMPLETE"];
const CREATE: &[&str] = &["CREATE MATERIALIZED VIEW v REFRESH MANUAL AS SELECT a FROM t"];
const OLD: [&str; 3] = ["1", "SUCCESS", ""];

#[test]
fn a_doris_refresh_waits_for_its_own_task() {
    let script = vec![
        tasks(&[OLD]),
        ok("REFRESH"),
        tasks(&[OLD]),
        tasks(&[["2", "PENDING", ""], OLD]),
        tasks(&[OLD, ["2", "RUNNING", ""]]),
        tasks(&[OLD, ["2", "SUCCESS", ""]]),
    ];
    run_script(Dialect::Doris, REFRESH, script).unwrap();
}

#[test]
fn a_failed_task_fails_the_refresh() {
    let script = vec![tasks(&[OLD]), ok("REFRESH"), tasks(&[OLD, ["2", "FAILED", "mvcheck_0.t is gone"]])];
    let message = run_script(Dialect::Doris, REFRESH, script).unwrap_err().to_string();
    assert_eq!(message, "the task ended as FAILED: test.t is gone");
}

#[test]
fn a_task_that_cannot_be_followed_has_an_unknown_outcome() {
    let running = || tasks(&[["2", "RUNNING", ""]]);
    let endless = vec![tasks(&[]), ok("REFRESH"), running(), running(), running(), running()];
    let unseen = vec![tasks(&[]), ok("REFRESH"), error("SELECT T", 1105, "timeout")];
    for script in [endless, unseen] {
        assert!(matches!(run_script(Dialect::Doris, REFRESH, script), Err(ClientError::Lost(_))));
    }
}

#[test]
fn a_refused_refresh_is_not_waited_for() {
    let script = vec![tasks(&[]), error("REFRESH", 1105, "Table [v] does not exist")];
    assert_eq!(kind_of(run_script(Dialect::Doris, REFRESH, script)), ErrorKind::NoSuchObject);
}

#[test]
fn a_starrocks_refresh_waits_by_itself() {
    run_script(Dialect::StarRocks, &["REFRESH MATERIALIZED VIEW v WITH SYNC MODE"], vec![ok("REFRESH")]).unwrap();
}

#[test]
fn a_new_view_is_filled_or_dropped() {
    for dialect in [Dialect::Doris, Dialect::StarRocks] {
        let filled = vec![ok("CREATE"), tasks(&[]), tasks(&[["1", "", ""]]), tasks(&[OLD])];
        run_script(dialect, CREATE, filled).unwrap();
        let failed = vec![ok("CREATE"), tasks(&[["1", "FAILED", ""]]), ok("DROP MATERIALIZED VIEW v")];
        assert_eq!(kind_of(run_script(dialect, CREATE, failed)), ErrorKind::Refused);
    }
}

#[test]
fn a_deferred_view_has_no_task_to_wait_for() {
    let create = ["CREATE MATERIALIZED VIEW v BUILD DEFERRED REFRESH COMPLETE ON MANUAL AS SELECT a FROM t"];
    run_script(Dialect::Doris, &create, vec![ok("CREATE")]).unwrap();
}

#[test]
fn a_synchronous_view_waits_for_its_own_job() {
    let job = |id, state| [id, "t", "", "", "t", "v", "", "", state, ""];
    let jobs = |state| rows("SHOW ALTER TABLE ROLLUP", &[job("1", "FINISHED"), job("2", state)]);
    let before = rows("SHOW ALTER TABLE ROLLUP", &[job("1", "FINISHED")]);
    let script = vec![before, ok("CREATE"), jobs("WAITING_TXN"), jobs("FINISHED")];
    run_script(Dialect::StarRocks, &["CREATE MATERIALIZED VIEW v AS SELECT a, SUM(b) FROM t GROUP BY a"], script)
        .unwrap();
}

#[test]
fn a_starrocks_task_may_be_skipped_or_merged() {
    for state in ["SKIPPED", "MERGED"] {
        let script = vec![ok("CREATE"), tasks(&[["1", "null", ""]]), tasks(&[["1", state, ""]])];
        run_script(Dialect::StarRocks, CREATE, script).unwrap();
    }
}

#[test]
fn doris_is_asked_whether_it_has_a_binlog_and_under_which_name() {
    use mvcheck_sql::ast::Spelling;
    let spelling = |script: Vec<_>| binlog::spelling(&mut Dialogue(script.into())).unwrap();
    let refused = |start| error(start, 1105, "Unknown properties");
    assert_eq!(spelling(vec![ok("CREATE"), ok("SELECT * FROM BINLOG(")]), Some(Spelling::Binlog));
    let later = vec![ok("CREATE"), refused("SELECT"), ok("CREATE"), ok("SELECT * FROM CHANGELOG(")];
    assert_eq!(spelling(later), Some(Spelling::Changelog));
    assert_eq!(spelling(vec![refused("CREATE"), refused("CREATE")]), None);
}

#[test]
fn other_databases_views_are_taken_out_of_the_dependency_map() {
    let map = r#"{"a.t":[{"id":1}],"b.u":[{"id":2}],"b.w":[{"id":2},{"id":3}]}"#;
    let script = vec![rows("SELECT", &[[map]]), rows("SELECT MATERIALIZED_VIEW_ID", &[["2"]])];
    let reply = run_script(Dialect::StarRocks, &["SELECT inspect_mv_relationships()"], script).unwrap();
    assert_eq!(reply.rows, [[Value::text(r#"{"a.t":[{"id":1}],"b.w":[{"id":3}]}"#)]]);
}

#[test]
fn the_plan_tells_which_views_answered() {
    let doris = [
        ["MaterializedViewRewriteSuccessAndChose:"],
        ["  internal.mvcheck_0.used chose,"],
        ["MaterializedViewRewriteSuccessButNotChose:"],
        ["  internal.mvcheck_0.dearer not chose,"],
        ["  not chose: none,"],
        ["MaterializedViewRewriteFail:"],
        ["  internal.mvcheck_0.unfit fail,"],
    ];
    let doris_listed = [
        ["MaterializedViewRewriteSuccessAndChose:"],
        ["  Names: internal#mvcheck_0#used"],
        ["MaterializedViewRewriteSuccessButNotChose:"],
        ["  Names: internal#mvcheck_0#dearer"],
        ["MaterializedViewRewriteFail:"],
        ["  Name: internal#mvcheck_0#unfit"],
        ["  FailSummary: View struct info is invalid"],
    ];
    let starrocks = [
        ["  |----1:OlapScanNode"],
        ["  |       TABLE: u"],
        ["     TABLE: used"],
        ["     PREAGGREGATION: ON"],
        ["     MaterializedView: true"],
        ["     TABLE: named"],
        ["     MaterializedView: true"],
    ];
    for (dialect, plan) in [(Dialect::Doris, doris), (Dialect::Doris, doris_listed), (Dialect::StarRocks, starrocks)] {
        let statements = ["SET query_rewrite_enabled = 'force'", "SELECT * FROM t, u, named"];
        let switch = ok("SET enable_materialized_view_rewrite = true");
        let reply = run_script(dialect, &statements, vec![switch, ok("SELECT"), rows("EXPLAIN SELECT", &plan)]);
        assert_eq!(reply.unwrap().views_used, ["used".into()]);
    }
}

#[test]
fn a_server_that_is_not_there_is_unavailable() {
    let folder = tempfile::tempdir().unwrap();
    for scheme in ["doris", "starrocks"] {
        let spec: EngineSpec = format!("{scheme}://?socket={}/none", folder.path().display()).parse().unwrap();
        let error = spec.open(&EngineOptions::default()).err().unwrap();
        assert!(error.to_string().starts_with(&format!("cannot connect to {scheme}://")), "{error}");
    }
}

/// Whatever would go to a server passes the guard, parses back, and means the same to the embedded engine.
#[cfg(feature = "sqlite")]
#[test]
fn generated_statements_parse_back_and_run() {
    use mvcheck_sim::{Choices, GeneratorOptions, generate, run};
    use mvcheck_sql::Action;

    let mut engine = Database::of(mvcheck_sqlite::SqliteEngine::new(None).unwrap());
    for dialect in [Dialect::Doris, Dialect::StarRocks] {
        let mut checks = 0;
        for seed in 0..10 {
            let mut scenario = generate(
                &GeneratorOptions::new(mvcheck_sql::FullProfile::resolve(
                    None,
                    Some(built_in::of(dialect)),
                    &profile(dialect, false),
                )),
                Choices::from_seed(seed),
            );
            for step in &mut scenario.steps {
                let (Action::Execute(sql) | Action::Send { sql, .. } | Action::LoseReply(sql)) = &mut step.action
                else {
                    continue;
                };
                let text = sql.text(dialect).into_owned();
                assert_eq!(guard::check(&text, dialect, &["shop".into()]), Ok(()), "{text}");
                *sql = parse(&text, dialect).unwrap_or_else(|error| panic!("{text}: {error}"));
            }
            let history = run(&mut engine, &scenario);
            assert!(
                history.failures.is_empty() && history.inconclusive.is_none() && history.stopped.is_none(),
                "{dialect} {seed}"
            );
            checks += history.coverage.nonempty_checks;
        }
        assert!(checks > 50, "{dialect}: {checks}");
    }
}
