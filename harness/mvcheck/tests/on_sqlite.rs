//! Every suite, and a simulation, on the embedded engine.

mvcheck::test_engine!(|| mvcheck_sqlite::SqliteEngine::new(None));
