//! Simulation in Doris's and StarRocks's dialects, on the embedded engine.

use mvcheck_model::{Coverage, ModelEngine, Rule, Section};
use mvcheck_sim::Database;
use mvcheck_sim::{Choices, GeneratorOptions, generate, run, shrink};
use mvcheck_sql::{Dialect, Scenario, parse_action};
use mvcheck_sqlite::SqliteEngine;
use strum::VariantArray;

const DIALECTS: [(Dialect, Section); 2] =
    [(Dialect::Doris, Section::Binlog), (Dialect::StarRocks, Section::Dependencies)];

fn scenarios(engine: &Database, dialect: Dialect) -> impl Iterator<Item = Scenario> + use<> {
    let options = GeneratorOptions { dialect, ..GeneratorOptions::new(engine.profile().clone()) };
    (0..).map(move |seed| generate(&options, Choices::from_seed(seed)))
}

/// What the scenarios checked. None may fail or be inconclusive.
fn passed(engine: &mut Database, scenarios: impl Iterator<Item = Scenario>) -> Coverage {
    let mut coverage = Coverage::default();
    for (seed, scenario) in scenarios.enumerate() {
        let history = run(engine, &scenario);
        let violations: Vec<_> = history.failures.iter().map(|it| &it.violation.summary).collect();
        assert!(violations.is_empty(), "{} seed {seed}: {violations:?}", scenario.dialect);
        assert_eq!((history.inconclusive, history.stopped), (None, None), "{} seed {seed}", scenario.dialect);
        coverage.add(&history.coverage);
    }
    coverage
}

#[test]
fn the_engine_keeps_every_rule_and_each_is_reached() {
    let mut engine = Database::of(SqliteEngine::new(None).unwrap());
    for (dialect, section) in DIALECTS {
        let scenarios = scenarios(&engine, dialect).take(60);
        let coverage = passed(&mut engine, scenarios);
        let own = Rule::VARIANTS.iter().filter(|rule| rule.section() == section);
        let of_doris = [Rule::LogReplays, Rule::RefreshIncremental];
        for rule in own.chain(of_doris.iter().filter(|_| dialect == Dialect::Doris)) {
            assert!(coverage.rules.contains_key(rule), "{rule} was not reached");
        }
    }
}

/// The model is not a simulated engine, so this is the judge as it runs on a real server, with TSOs and ids to learn.
#[test]
fn the_judge_accepts_the_model() {
    let mut engine = Database::of(ModelEngine::default());
    for (dialect, _) in DIALECTS {
        let scenarios = scenarios(&engine, dialect).take(15);
        assert!(passed(&mut engine, scenarios).nonempty_checks > 100);
    }
}

#[test]
fn every_step_prints_as_text_that_parses_back() {
    let engine = Database::of(SqliteEngine::new(None).unwrap());
    for (dialect, _) in DIALECTS {
        for step in scenarios(&engine, dialect).take(40).flat_map(|scenario| scenario.steps) {
            let text = dialect.print(&step.action);
            let parsed = parse_action(&text, dialect).unwrap_or_else(|error| panic!("{text}: {error}"));
            match parsed.sql().zip(step.statement()) {
                Some((sql, statement)) => {
                    assert_eq!(dialect.print(&sql.statement), dialect.print(statement))
                }
                None => assert_eq!(parsed, step.action),
            }
        }
    }
}

#[test]
fn each_mutant_is_caught_and_shrinks_to_a_few_steps() {
    use Rule::{BinlogIncr, BinlogUnfolded, DepsLifecycle, DepsReplay, LogReplays};
    let mutants: [(&str, Dialect, &[Rule]); 6] = [
        ("before-image-from-new-row", Dialect::Doris, &[LogReplays]),
        ("binlog-folded", Dialect::Doris, &[LogReplays, BinlogUnfolded]),
        ("tso-follows-clock", Dialect::Doris, &[LogReplays]),
        ("filter-before-folding", Dialect::Doris, &[BinlogIncr]),
        ("dependency-leaked", Dialect::StarRocks, &[DepsLifecycle]),
        ("dependency-lost-at-restart", Dialect::StarRocks, &[DepsReplay]),
    ];
    for (name, dialect, rules) in mutants {
        let mut engine = Database::of(SqliteEngine::new(Some(name.parse().unwrap())).unwrap());
        let failure = (scenarios(&engine, dialect).take(200))
            .flat_map(|scenario| run(&mut engine, &scenario).failures)
            .find(|failure| rules.contains(&failure.violation.rule))
            .unwrap_or_else(|| panic!("{name} was not caught"));
        let steps = shrink(&mut engine, failure, &mut |_| true).unwrap().failure.events.len();
        assert!(steps <= 8, "{name} took {steps} steps");
    }
}

#[test]
fn a_mixture_has_every_dialect_and_mostly_the_engines_own() {
    let plain = GeneratorOptions::new(Database::of(SqliteEngine::new(None).unwrap()).profile().clone());
    let mixed = GeneratorOptions { mixes_dialects: true, ..plain.clone() };
    let dialects = Vec::from_iter((0..400).map(|seed| generate(&mixed, Choices::from_seed(seed)).dialect));
    for dialect in [Dialect::Doris, Dialect::StarRocks, Dialect::Turso, Dialect::Hetu, Dialect::Postgres] {
        assert!(dialects.contains(&dialect), "{dialect}");
    }
    assert!(dialects.iter().filter(|dialect| **dialect == plain.dialect).count() > 200);
}
