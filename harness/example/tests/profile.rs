//! An engine in Rust that carries a profile, and so needs to know nothing of views.

use mvcheck::{Connection, Control, Dialect, Engine, EngineError, FullProfile, Outcome, Profile, Sql};
use mvcheck_example::Recomputing;

const PROFILE: &str = r#"
format = 1
extends = "sqlite"

[views.plain]
fresh = "every-write"
create = "CREATE VIEW {name} AS {query}"
drop = "DROP VIEW {name}"
"#;

struct PlainViews(Recomputing, FullProfile);

impl Engine for PlainViews {
    fn profile(&self) -> &Profile {
        self.0.profile()
    }

    fn full_profile(&self) -> Option<&FullProfile> {
        Some(&self.1)
    }

    fn reset(&mut self, dialect: Dialect) -> Result<(), EngineError> {
        self.0.reset(dialect)
    }

    fn execute(&mut self, connection: Connection, sql: &Sql) -> Result<Outcome, EngineError> {
        let text = sql.text(Dialect::Sqlite);
        assert!(!text.contains("CREATE MATERIALIZED"), "{text}");
        self.0.execute(connection, &Sql::opaque(text))
    }

    fn control(&mut self, connection: Connection, control: &Control) -> Result<Outcome, EngineError> {
        self.0.control(connection, control)
    }
}

fn open() -> Result<PlainViews, EngineError> {
    Ok(PlainViews(Recomputing::open()?, FullProfile::parse("plain", PROFILE).unwrap()))
}

mvcheck::test_engine!(open);
