//! A script's views and queries come back over the generator's own tables.

use std::sync::Arc;

use mvcheck_sim::{Choices, Corpus, Database, GeneratorOptions, generate, run};
use mvcheck_slt::{Options, Script};
use mvcheck_sql::Scenario;
use mvcheck_sql::profile::built_in;
use mvcheck_sqlite::SqliteEngine;

/// The generator makes neither 77 nor 99 by itself.
const SHOP: &str = "
    CREATE TABLE orders (shop INT, amount INT, state VARCHAR(9));
    CREATE MATERIALIZED VIEW totals AS
        SELECT shop, SUM(amount + 77) AS total FROM orders WHERE state <> 'refunded' GROUP BY shop HAVING total > 0;
    SELECT COUNT(*) + 99 FROM orders GROUP BY shop;";

fn corpus(text: &str) -> Option<Arc<Corpus>> {
    let mut corpus = Corpus::default();
    corpus.add(&Script::parse("shop.sql", text, Options::for_engine("sqlite")).unwrap()).then(|| corpus.into())
}

fn statements(scenario: &Scenario) -> Vec<String> {
    scenario.steps.iter().map(|step| scenario.dialect.print(&step.action)).collect()
}

#[test]
fn a_view_and_its_query_are_varied_and_judged() {
    let mut engine = Database::of(SqliteEngine::new(None).unwrap());
    let options = GeneratorOptions { corpus: corpus(SHOP), ..GeneratorOptions::new(engine.profile().clone()) };
    let mut sent = Vec::new();
    for seed in 0..60 {
        let scenario = generate(&options, Choices::from_seed(seed));
        assert!(run(&mut engine, &scenario).failures.is_empty(), "seed {seed}");
        sent.extend(statements(&scenario));
    }
    let mut views = Vec::from_iter(sent.iter().filter(|it| it.starts_with("CREATE") && it.contains(" + 77")));
    views.sort();
    views.dedup();
    assert!(views.len() > 10, "{views:?}");
    assert!(sent.iter().any(|it| it.starts_with("SELECT") && it.contains(" + 99")));
    assert!(!sent.iter().any(|it| it.contains("orders") || it.contains("refunded")));
}

#[test]
fn what_an_engine_lacks_is_not_sent_to_it() {
    let text = "CREATE TABLE t (a INT, b INT);
                CREATE MATERIALIZED VIEW v AS SELECT a + 77 AS c, COUNT(*) FROM t GROUP BY a, b WITH ROLLUP;";
    let has_it = |profile| {
        let options =
            GeneratorOptions { corpus: corpus(text), ..GeneratorOptions::new(built_in::get(profile).unwrap().clone()) };
        (0..60)
            .flat_map(|seed| statements(&generate(&options, Choices::from_seed(seed))))
            .any(|it| it.contains(" + 77"))
    };
    assert!(has_it("postgres"));
    assert!(!has_it("clickhouse"));
}

#[test]
fn a_script_that_only_reads_its_tables_back_has_nothing_to_vary() {
    assert!(corpus("CREATE TABLE t (a INT); INSERT INTO t VALUES (1); SELECT * FROM t; SELECT 1;").is_none());
}
