//! False alarms: whatever a person types, a sound engine is not blamed for it.

use crate::sandbox::{Printed, Sandbox, findings};
use crate::support::postgres::Cluster;

/// Each column of `t`, with its values. A script gets those that it names, so that no odd type spoils another's case.
const COLUMNS: [(&str, &str, [&str; 4]); 9] = [
    ("id", "INTEGER PRIMARY KEY", ["1", "2", "3", "4"]),
    ("g", "INTEGER", ["1", "1", "2", "NULL"]),
    ("a", "INTEGER", ["1", "-7", "2", "NULL"]),
    ("d", "DECIMAL(8,2)", ["2.50", "-0.25", "17.00", "NULL"]),
    ("f", "DOUBLE PRECISION", ["2.5", "0.1", "-3.5", "NULL"]),
    ("s", "VARCHAR(10)", ["'a'", "'A'", "' a_b '", "NULL"]),
    ("b", "BOOLEAN", ["TRUE", "FALSE", "NULL", "TRUE"]),
    ("day", "DATE", ["'2024-02-29'", "'2024-03-01'", "NULL", "'2023-12-31'"]),
    ("ts", "TIMESTAMP", ["'2024-02-29 10:00:00'", "'2024-03-01 00:00:00'", "NULL", "'2023-12-31 23:59:59'"]),
];
const ALWAYS: usize = 3;
const VIEW: &str = "CREATE MATERIALIZED VIEW v AS SELECT g, COUNT(*) AS n FROM t GROUP BY g;";

fn script(case: &str) -> String {
    let names = |name: &str| case.split(|c: char| !c.is_alphanumeric() && c != '\'').any(|word| word == name);
    let columns: Vec<_> = COLUMNS[..ALWAYS].iter().chain(COLUMNS[ALWAYS..].iter().filter(|it| names(it.0))).collect();
    let definition: Vec<String> = columns.iter().map(|(name, ty, _)| format!("{name} {ty}")).collect();
    let row = |index: usize| columns.iter().map(|(.., values)| values[index]).collect::<Vec<_>>().join(", ");
    let definition = definition.join(", ");
    let rows = [0, 1, 2, 3].map(row).join("), (");
    let view = if names("v") { VIEW } else { "" };
    format!("CREATE TABLE t ({definition}); INSERT INTO t VALUES ({rows}); {view}\n{case};\nSELECT * FROM t;")
}

fn assert_no_alarm(sandbox: &Sandbox, engine: &str) {
    let mut command = sandbox.command(&format!("replay --out out --engine {engine}"));
    let lines = (1..).zip(include_str!("../cases/oddities.txt").lines());
    for (number, case) in lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')) {
        let name = format!("line-{number}.sql");
        sandbox.write(&name, &script(case));
        command.arg(name);
    }
    let printed = Printed::from(command.output().unwrap()).0;
    let report = sandbox.report("out");
    assert!(findings(&report).is_empty(), "{printed}");
    assert!(report["totals"]["checks"].as_u64().unwrap() > 100, "too much went unjudged:\n{printed}");
}

#[test]
fn plain_sqlite_is_not_blamed() {
    let sandbox = Sandbox::new();
    assert_no_alarm(&sandbox, sandbox.altered_adapter("plain-sqlite", "sound"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_is_not_blamed() {
    let cluster = Cluster::start();
    assert_no_alarm(&Sandbox::new(), &format!("'{}'", cluster.url()));
}

#[test]
#[ignore = "needs seekdb"]
fn seekdb_is_not_blamed() {
    assert_no_alarm(&Sandbox::new(), "seekdb");
}
