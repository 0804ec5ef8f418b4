//! A repro reads back as the scenario that it was written from, whatever its values hold.

use mvcheck_slt::{Options, Script, write_repro};
use mvcheck_sql::Speller;
use mvcheck_sql::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use sqllogictest::{Condition, Record};

const PIECES: &[&str] = &[
    "",
    "a",
    " ",
    "\t",
    "\n",
    "\n\n",
    "\r",
    "\0",
    "'",
    "\\",
    "\"",
    ";",
    "#",
    "----",
    "NULL",
    "(empty)",
    "statement ok",
    "query",
    "I",
    "1.50",
    "東",
    "\u{a0}",
    "\u{2028}",
    "\u{feff}",
    "\u{1b}",
    "\\u{41}",
    "1 values hashing to c0710d6b4f15dfa88f600b0e6b624077",
];

fn hostile() -> impl Strategy<Value = String> {
    vec(select(PIECES), 0..5).prop_map(|pieces| pieces.concat())
}

fn value() -> impl Strategy<Value = Value> {
    prop_oneof![
        6 => hostile().prop_map(Value::text),
        1 => any::<Option<i64>>().prop_map(Value::from),
        1 => any::<f64>().prop_map(Value::Float),
        1 => select(&["1.50", "-0.001"][..]).prop_map(|text| Value::parse_exact(text).unwrap()),
        1 => vec(any::<u8>(), 0..3).prop_map(|bytes| Value::Bytes(bytes.into())),
        1 => Just(Value::parse_temporal("2025-01-01 10:00:00").unwrap()),
    ]
}

fn outcome() -> impl Strategy<Value = Option<Outcome>> {
    proptest::option::of(prop_oneof![
        5 => (1..4usize).prop_flat_map(|width| vec(vec(value(), width), 0..3)).prop_map(|rows| Outcome::Done(Reply::rows(rows))),
        1 => hostile().prop_map(|message| Outcome::Failed(SqlError::new(ErrorKind::NeedsLog, message))),
        1 => select(vec![Outcome::Waiting, Outcome::Unknown(Uncertainty::LostReply)]),
    ])
}

fn action(dialect: Dialect, shape: u8, text: &str) -> Action {
    let mut query = parse_query("SELECT 0", dialect).unwrap();
    query.first_select_mut().items = vec![ast::Expr::literal(Value::text(text)).into()];
    let sql = Sql::from(ast::Statement::Select(query));
    match shape {
        0 => Action::Send { sql, until: Some(Point::CommitLogged) },
        1 => Action::LoseReply(sql),
        2 => Action::Await { until: None },
        3 => Control::Jump(-90).into(),
        4 => Action::Execute(Sql::opaque(format!("BEYOND OUR SYNTAX {text}."))),
        _ => Action::Execute(sql),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_repro_reads_back(
        dialect in select(&[Dialect::OceanBase, Dialect::Turso, Dialect::Postgres, Dialect::Hetu][..]),
        comments in vec(hostile(), 0..3),
        steps in vec((any::<u8>(), 0..8u8, hostile(), outcome()), 0..6),
    ) {
        let step = |(connection, shape, text, _): &(u8, u8, String, _)| Step::new(Connection(*connection), action(dialect, *shape, text));
        let scenario = Scenario { dialect, steps: steps.iter().map(step).collect() };
        let outcomes: Vec<_> = steps.into_iter().map(|step| step.3).collect();
        let text = write_repro(&scenario, Speller::of(scenario.dialect), &comments, &outcomes);

        let stock = sqllogictest::parse::<sqllogictest::DefaultColumnType>(&text).unwrap();
        let is_mvchecks = |record: &&_| match record {
            Record::Statement { conditions, .. } | Record::Query { conditions, .. } => {
                !matches!(conditions[..], [Condition::SkipIf { .. }])
            }
            _ => false,
        };
        prop_assert_eq!(stock.iter().filter(is_mvchecks).count(), 1 + outcomes.len());

        let script = Script::parse("repro.slt", &text, Options::for_engine("sqlite")).unwrap();
        prop_assert!(script.is_repro);
        prop_assert_eq!(script.scenario(), scenario);
        for (entry, outcome) in script.entries.iter().zip(outcomes) {
            prop_assert_eq!(entry.expected.check(&outcome.unwrap_or_else(Outcome::done)), Ok(()), "{}", text);
        }
    }

    #[test]
    fn no_text_makes_a_reader_panic(lines in vec((select(&["", "query TI\nSELECT ", "statement error ", "CALL mvcheck.needs(", "/*!"][..]), hostile()), 0..6)) {
        let text: String = lines.iter().map(|(start, rest)| format!("{start}{rest}\n")).collect();
        for name in ["a.slt", "a.test", "a.sql"] {
            if let Err(error) = Script::parse(name, &text, Options::for_engine("sqlite")) {
                prop_assert_eq!(&*error.location.file, name);
            }
        }
    }
}
