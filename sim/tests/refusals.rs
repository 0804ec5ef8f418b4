//! What a refusal leaves behind is one defect, whichever view was refused.

use mvcheck_model::ModelEngine;
use mvcheck_sim::{run, shrink};
use mvcheck_sql::ast::Statement;
use mvcheck_sql::{Connection, Dialect, Engine, EngineError, ErrorKind, Outcome, Profile, Scenario, Sql, Step, parse};

/// The model, except that it refuses a view with a filter, and can make no view after that.
#[derive(Default)]
struct Forgetful {
    model: ModelEngine,
    has_refused: bool,
}

impl Engine for Forgetful {
    fn profile(&self) -> &Profile {
        self.model.profile()
    }

    fn reset(&mut self, dialect: Dialect) -> Result<(), EngineError> {
        self.has_refused = false;
        self.model.reset(dialect)
    }

    fn execute(&mut self, connection: Connection, sql: &Sql) -> Result<Outcome, EngineError> {
        match &sql.statement {
            Statement::CreateView(_) if self.has_refused => Ok(ErrorKind::Internal.fail("its state is there").into()),
            Statement::CreateView(view) if view.query.first_select().filter.is_some() => {
                self.has_refused = true;
                Ok(ErrorKind::Refused.fail("not supported").into())
            }
            _ => self.model.execute(connection, sql),
        }
    }
}

#[test]
fn neither_the_refused_query_nor_the_next_under_its_name_is_a_condition() {
    let script = "CREATE TABLE t (a INT); CREATE TABLE u (b INT);
        CREATE MATERIALIZED VIEW v AS SELECT a FROM t WHERE a IS NULL;
        CREATE MATERIALIZED VIEW v AS SELECT b, COUNT(*) AS n FROM u GROUP BY b";
    let dialect = Dialect::OceanBase;
    let mut engine = mvcheck_sim::Database::of(Forgetful::default());
    let step = |text| Step::new(Connection::default(), parse(text, dialect).unwrap().statement);
    let found =
        run(&mut engine, &Scenario { dialect, steps: script.split(';').map(step).collect() }).failures.remove(0);
    let conditions = shrink(&mut engine, found, &mut |_| true).unwrap().failure.features();
    assert_eq!(
        Vec::from_iter(conditions.iter().map(|it| it.stored())),
        ["view:any", "data:no-rows", "ddl:refused-view"]
    );
}
