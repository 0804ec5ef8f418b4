//! The figures of docs/performance.md. `cargo bench` takes them all, and `cargo bench -- jobs steps` some.
//!
//! It measures and never fails on a figure. Run it on an idle machine.

use std::fmt::Write;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use mvcheck_model::Judge;
use mvcheck_reports::{Report, Totals, Verdict};
use mvcheck_sim::Database;
use mvcheck_sim::{Choices, GeneratorOptions, generate, run};
use mvcheck_sqlite::SqliteEngine;

const REPEATS: usize = 3;
const SEEDS: u64 = 2000;
const LARGE_ROWS: usize = 100_000;

fn main() {
    let parts: [(&str, fn()); 8] = [
        ("overhead", overhead),
        ("jobs", jobs),
        ("steps", steps),
        ("scaling", scaling),
        ("memory", memory),
        ("large", large),
        ("races", races),
        ("servers", servers),
    ];
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for (name, part) in parts {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            println!("{name}");
            part();
        }
    }
}

/// What mvcheck adds to the engine, and what the engine adds to SQLite.
fn overhead() {
    let whole = quickest(&format!("sim --seeds 0..{SEEDS} --jobs 1"));
    println!("  {whole}");
    println!("  in the engine {:.2} s; the whole is {:.2} times that", whole.engine, whole.wall / whole.engine);

    let mut engine = Database::of(SqliteEngine::new(None).unwrap());
    let options = GeneratorOptions { mixes_dialects: true, ..GeneratorOptions::new(engine.profile().clone()) };
    engine.transport::<SqliteEngine>().unwrap().start_recording().unwrap();
    for seed in 0..SEEDS {
        run(&mut engine, &generate(&options, Choices::from_seed(seed)));
    }
    let recording = engine.transport::<SqliteEngine>().unwrap().take_recording().unwrap();
    let replay = |_| {
        let start = Instant::now();
        let failed = recording.replay().unwrap();
        (start.elapsed(), failed)
    };
    let (bare, failed) = (0..REPEATS).map(replay).min().unwrap();
    let (count, distinct) = recording.statements();
    let bare = bare.as_secs_f64();
    println!("  {count} SQLite statements, of which {distinct} differ and {failed} fail");
    println!("  in bare rusqlite {bare:.2} s; the engine is {:.2} times that", whole.engine / bare);
}

fn jobs() {
    let [one, two] = [1, 2].map(|jobs| quickest(&format!("sim --seeds 0..{} --jobs {jobs}", 2 * SEEDS)));
    println!("  {one}\n  {two}\n  {:.2} times as fast", one.wall / two.wall);
}

fn steps() {
    let [short, long] = [200, 2000].map(|steps| quickest(&format!("sim --seeds 0..100 --steps {steps} --jobs 1")));
    println!("  {short}\n  {long}\n  {:.1} times as long", long.wall / short.wall);
}

/// Scripts of each kind, and the same at ten times the size.
fn scaling() {
    const TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY, g INT, a INT);";
    const VIEW: &str = "CREATE MATERIALIZED VIEW v AS SELECT g, COUNT(*) AS n, SUM(a) AS s FROM t GROUP BY g;";
    const REFRESH: &str = "CALL DBMS_MVIEW.REFRESH('v');";
    fn each(count: usize, statement: impl Fn(usize) -> String) -> String {
        (0..count).map(|n| statement(n) + "\n").collect()
    }
    fn inserts(count: usize) -> String {
        each(count, |n| format!("INSERT INTO t VALUES ({n}, {}, {n});", n % 7))
    }
    let transaction = |count| format!("{VIEW} BEGIN; {} COMMIT; {REFRESH}", inserts(count));
    let updates = |count| {
        let updates = each(count, |n| format!("UPDATE t SET a = a + 1 WHERE id = {n};"));
        format!("{} {VIEW} {updates} {REFRESH}", inserts(count))
    };
    let tables = |count| {
        let table = |n| format!("CREATE TABLE t{n} (id INT PRIMARY KEY, a INT); INSERT INTO t{n} VALUES (1, {n});");
        format!("{} {VIEW} {} {REFRESH}", inserts(5), each(count, table))
    };
    let views = |count| {
        let view =
            |n| format!("CREATE MATERIALIZED VIEW v{n} AS SELECT g, COUNT(*) AS n FROM t WHERE a <> {n} GROUP BY g;");
        inserts(20) + &each(count, view)
    };
    let file = tempfile::Builder::new().suffix(".sql").tempfile().unwrap();
    for (what, count, script) in [
        ("INSERTs in one transaction", 400, transaction as fn(usize) -> String),
        ("keyed UPDATEs, on as many rows", 500, updates),
        ("tables", 100, tables),
        ("views", 100, views),
    ] {
        let [short, long] = [count, 10 * count].map(|count| {
            std::fs::write(&file, format!("{TABLE}\n{}", script(count))).unwrap();
            quickest(&format!("replay {}", file.path().display()))
        });
        let whole = long.wall / short.wall;
        let own = (long.wall - long.engine) / (short.wall - short.engine);
        println!(
            "  {} {what}: {:.2} s, or {whole:.1} times as long as {count}; outside the engine, {own:.1} times",
            10 * count,
            long.wall
        );
    }
}

/// It needs `mvcheck install` for both.
fn servers() {
    for options in ["turso --duration 30s --jobs 1", "seekdb --duration 1m"] {
        let run = measure(&format!("sim --no-shrink --engine {options}"));
        let Totals { steps, views, .. } = run.totals;
        println!("  {run}; {views} views; {:.0} statements a second", steps as f64 / run.wall);
    }
}

fn memory() {
    for seeds in [SEEDS, 10 * SEEDS] {
        println!("  {}", passing(&format!("sim --seeds 0..{seeds} --jobs 2")));
    }
}

fn large() {
    let file = tempfile::Builder::new().suffix(".sql").tempfile().unwrap();
    for (how, load) in [("in bulk", bulk_load as fn(usize) -> String), ("as a dump", dump)] {
        for rows in [LARGE_ROWS / 10, LARGE_ROWS] {
            std::fs::write(&file, large_schema(&load(rows))).unwrap();
            let run = passing(&format!("sim --schema {} --seeds 1..3 --jobs 1", file.path().display()));
            println!(
                "  {rows} rows {how}: {run}; {:.2} s a scenario outside the engine",
                (run.wall - run.engine) / 2.0
            );
        }
    }
}

fn bulk_load(rows: usize) -> String {
    let series = format!("FROM generate_series(1, {rows}) AS series (i)");
    format!(
        "INSERT INTO buyers SELECT i, CONCAT('b', CAST(i AS CHAR), '@example.com'), i % 50 {series};
         INSERT INTO orders SELECT i, i * 7 % {rows}, i % 900 + 0.25 {series};"
    )
}

fn dump(rows: usize) -> String {
    let mut sql = String::new();
    for first in (0..rows).step_by(1000) {
        let values = |row: &dyn Fn(usize) -> String| (first..first + 1000).map(row).collect::<Vec<_>>().join(", ");
        let buyers = values(&|id| format!("({id}, 'b{id}@example.com', {})", id % 50));
        let orders = values(&|id| format!("({id}, {}, {}.25)", id * 7 % rows, id % 900));
        writeln!(sql, "INSERT INTO buyers VALUES {buyers};\nINSERT INTO orders VALUES {orders};").unwrap();
    }
    sql
}

/// Two tables under a join, a grouped join and an anti-join.
fn large_schema(load: &str) -> String {
    let tables = "CREATE TABLE buyers (id INT PRIMARY KEY, email VARCHAR(30) UNIQUE, region INT);
                  CREATE TABLE orders (id INT PRIMARY KEY, buyer INT, amount DECIMAL(8, 2));";
    let views = "CREATE MATERIALIZED VIEW LOG ON buyers WITH (email, region);
           CREATE MATERIALIZED VIEW LOG ON orders WITH (buyer, amount);
           CREATE MATERIALIZED VIEW lines REFRESH FAST AS
             SELECT o.id AS id, b.id AS buyer, b.email, o.amount FROM orders o JOIN buyers b ON o.buyer = b.id;
           CREATE MATERIALIZED VIEW sales REFRESH FAST AS
             SELECT b.region, COUNT(*) AS n, COUNT(o.amount) AS priced, SUM(o.amount) AS total
             FROM orders o JOIN buyers b ON o.buyer = b.id GROUP BY b.region;
           CREATE MATERIALIZED VIEW lapsed REFRESH COMPLETE AS
             SELECT COUNT(*) AS n FROM buyers WHERE id NOT IN (SELECT buyer FROM orders WHERE amount > 450);";
    [tables, load, views].join("\n")
}

/// Judges the races of generated scenarios a second time, from their histories, so that nothing else is timed.
fn races() {
    let mut engine = Database::of(SqliteEngine::new(None).unwrap());
    let profile = engine.profile().clone();
    let options = GeneratorOptions { races: true, ..GeneratorOptions::new(profile.clone()) };
    let mut seeds = 0..;
    let (mut operations, mut time) = (0, Duration::ZERO);
    for wanted in [25_000, 100_000] {
        while operations < wanted {
            let history = run(&mut engine, &generate(&options, Choices::from_seed(seeds.next().unwrap())));
            assert!(history.failures.is_empty());
            let mut judge = Judge::new(&profile);
            for event in history.events.iter().filter(|event| !event.step.is_queued()) {
                let start = Instant::now();
                let is_followed = match &event.race {
                    Some(race) => judge.observe_race(&race.history).objection.is_none(),
                    None => judge.observe(&event.step, &event.outcome).is_ok(),
                };
                // The events leave out the jobs that an `advance` has run.
                if !is_followed {
                    break;
                } else if let Some(race) = &event.race {
                    time += start.elapsed();
                    operations += race.history.operations.len();
                }
            }
        }
        println!("  {operations} operations: {:.2} s", time.as_secs_f64());
    }
}

struct Measure {
    arguments: String,
    verdict: Verdict,
    totals: Totals,
    wall: f64,
    engine: f64,
    /// Known on Linux alone.
    peak_kilobytes: Option<u64>,
}

impl std::fmt::Display for Measure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { arguments, totals: Totals { checks, .. }, wall, .. } = self;
        write!(f, "{arguments}: {wall:.2} s, {checks} checks ({:.0} a second)", *checks as f64 / wall)?;
        self.peak_kilobytes.map_or(Ok(()), |peak| write!(f, ", {} MB", peak / 1024))
    }
}

fn quickest(arguments: &str) -> Measure {
    (0..REPEATS).map(|_| passing(arguments)).min_by(|a, b| a.wall.total_cmp(&b.wall)).unwrap()
}

fn passing(arguments: &str) -> Measure {
    let run = measure(arguments);
    assert_eq!(run.verdict, Verdict::Pass, "{arguments}");
    run
}

fn measure(arguments: &str) -> Measure {
    let out = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_mvcheck"));
    command.args(arguments.split(' ')).arg("--out").arg(out.path());
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let mut peak_kilobytes = None;
    while child.try_wait().unwrap().is_none() {
        peak_kilobytes = high_water_mark(child.id()).or(peak_kilobytes);
        std::thread::sleep(Duration::from_millis(50));
    }
    let report = Report::read(out.path()).unwrap();
    let wall = report.timing().wall.as_secs_f64();
    let engine = report.timing().engine.as_secs_f64();
    Measure {
        arguments: arguments.into(),
        verdict: report.verdict(),
        totals: report.totals(),
        wall,
        engine,
        peak_kilobytes,
    }
}

fn high_water_mark(process: u32) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?.parse().ok()
}
