//! A query that fails with rewrite on is tried again with rewrite off, to see whether rewrite caused the error.

use mvcheck_model::{ModelEngine, Rule};
use mvcheck_sim::run;
use mvcheck_sql::ast::{Query, Statement};
use mvcheck_sql::{Connection, Dialect, Engine, EngineError, ErrorKind, Outcome, Profile, Scenario, Sql, Step, parse};

/// The model, except that it refuses some queries.
struct Refusing(ModelEngine, fn(&Query) -> bool);

impl Engine for Refusing {
    fn profile(&self) -> &Profile {
        self.0.profile()
    }

    fn reset(&mut self, dialect: Dialect) -> Result<(), EngineError> {
        self.0.reset(dialect)
    }

    fn execute(&mut self, connection: Connection, sql: &Sql) -> Result<Outcome, EngineError> {
        match &sql.statement {
            Statement::Select(query) if self.1(query) => Ok(ErrorKind::Refused.fail("not supported").into()),
            _ => self.0.execute(connection, sql),
        }
    }
}

fn broken_rules(refuses: fn(&Query) -> bool) -> Vec<Rule> {
    let script = "CREATE TABLE t (a INT); SET query_rewrite_enabled = 'force';
        CREATE MATERIALIZED VIEW v ENABLE QUERY REWRITE AS SELECT a FROM t; SELECT ABS(a) FROM t";
    let dialect = Dialect::OceanBase;
    let step = |text| Step::new(Connection::default(), parse(text, dialect).unwrap().statement);
    let scenario = Scenario { dialect, steps: script.split(';').map(step).collect() };
    let history = run(&mut mvcheck_sim::Database::of(Refusing(ModelEngine::default(), refuses)), &scenario);
    history.failures.iter().map(|failure| failure.violation.rule).collect()
}

#[test]
fn a_query_refused_only_with_rewrite_on_is_a_finding() {
    assert_eq!(broken_rules(|query| query.first_select().hint.is_none()), [Rule::RewriteNeverFailsQuery]);
}

#[test]
fn a_query_refused_either_way_is_not() {
    assert_eq!(broken_rules(|_| true), []);
}
