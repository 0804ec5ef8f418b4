//! The command as its docs show it, the released programs, and what the releases stored.

mod api;
#[allow(warnings, clippy::all, reason = "no later lint may ask for an edit")]
#[rustfmt::skip]
#[path = "programs/example.rs"]
mod example;

use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, fs};

use serde_json::{Value, json};

const PASS: i32 = 0;
const FAIL: i32 = 1;
const BAD_USAGE: i32 = 2;
const INCONCLUSIVE: i32 = 3;

const ADAPTER: &str = "--engine 'exec:python3 sqlite_adapter.py'";
const FULL_ADAPTER: &str = "--engine 'exec:python3 full_adapter.py'";
const MUTANT: &str = "--mutant emptied-group-kept";

/// A copy of this folder, in which the command runs.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        fn copy(from: &Path, to: &Path) {
            if from.is_dir() {
                fs::create_dir_all(to).unwrap();
                for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
                    copy(&entry.path(), &to.join(entry.file_name()));
                }
            } else {
                fs::copy(from, to).unwrap();
            }
        }
        let folder = tempfile::tempdir().unwrap();
        let released = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released");
        copy(&released, folder.path());
        copy(&released.join("programs"), folder.path());
        Self(folder)
    }

    fn has(&self, name: &str) -> bool {
        self.0.path().join(name).exists()
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// Gives the standard output. No engine is installed, and none can be.
    #[track_caller]
    fn run_any(&self, arguments: &str, codes: &[i32]) -> String {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mvcheck"));
        command.args(shlex::split(arguments).unwrap()).current_dir(self.0.path());
        let output = command.env("MVCHECK_CACHE", "cache").env("MVCHECK_PYTHON", "false").output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        let is_expected = output.status.code().is_some_and(|code| codes.contains(&code));
        assert!(is_expected, "mvcheck {arguments}: {}, not {codes:?}\n{out}{err}", output.status);
        out
    }

    #[track_caller]
    fn run(&self, arguments: &str, code: i32) -> String {
        self.run_any(arguments, &[code])
    }

    /// Runs with `--out out`, which holds nothing of an earlier run.
    #[track_caller]
    fn report(&self, arguments: &str, code: i32) -> Value {
        let _ = fs::remove_dir_all(self.0.path().join("out"));
        self.run(&format!("{arguments} --out out"), code);
        let report = self.json("out/report.json");
        assert_eq!(report["verdict"], ["pass", "fail", "", "inconclusive"][code as usize]);
        report
    }

    /// A pass that compared views with rows in them.
    #[track_caller]
    fn passes(&self, arguments: &str) -> Value {
        let report = self.report(arguments, PASS);
        assert!(total(&report, "nonempty_checks") > 0, "{arguments}");
        report
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is not a list"))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

fn total(report: &Value, name: &str) -> u64 {
    report["totals"][name].as_u64().unwrap()
}

fn failures(report: &Value) -> u64 {
    list(&report["findings"]).iter().map(|finding| finding["count"].as_u64().unwrap()).sum()
}

fn has_finding(report: &Value, field: &str, value: impl Into<Value>) -> bool {
    let value = value.into();
    list(&report["findings"]).iter().any(|finding| finding[field] == value)
}

/// Whether `new` has all of `old`. Objects may have gained fields, and lists items.
fn keeps(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().all(|(name, old)| new.get(name).is_some_and(|new| keeps(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => old.iter().all(|old| new.iter().any(|new| keeps(new, old))),
        _ => new == old,
    }
}

fn only(object: &Value, fields: &str) -> Value {
    fields.split(' ').map(|name| (name, object.get(name).unwrap_or_else(|| panic!("no {name}")).clone())).collect()
}

#[test]
fn check_is_the_default_and_runs_the_adapter() {
    let folder = Folder::new();
    folder.run(&format!("{ADAPTER} --out out"), PASS);
    let report = folder.json("out/report.json");
    assert_eq!(report["engines"][0]["name"], "plain-sqlite");
    assert!(total(&report, "nonempty_checks") > 0);
    folder.report("check --engine exec:false", INCONCLUSIVE);
}

#[test]
fn the_adapter_simulates_a_schema_and_replays_it() {
    let folder = Folder::new();
    let report = folder.passes(&format!("sim {ADAPTER} --schema scripts/schema.sql --seeds 0..20"));
    assert_eq!((total(&report, "scenarios"), text(&report["engines"][0]["name"])), (20, "plain-sqlite"));
    folder.passes(&format!("replay scripts/schema.sql {ADAPTER}"));

    folder.write("sqlite_adapter.py", &folder.read("sqlite_adapter.py").replace(r#""DELETE FROM {name}", "#, ""));
    let report = folder.report(&format!("sim {ADAPTER} --schema scripts/schema.sql --fail-fast --no-shrink"), FAIL);
    assert!(list(&report["findings"]).iter().all(|it| text(&it["script"]).contains("takings")));
}

#[test]
fn an_adapter_is_sent_the_requests_of_protocol_1() {
    let folder = Folder::new();
    folder.passes(&format!("replay scripts/requests.slt {FULL_ADAPTER}"));
    let sent: Value = folder.read("requests.jsonl").lines().map(|line| line.parse::<Value>().unwrap()).collect();
    for request in [
        json!({"op": "hello", "protocol": 1}),
        json!({"op": "open", "fresh": true, "dialect": "sqlite"}),
        json!({"op": "execute", "connection": 0, "statements": ["INSERT INTO t VALUES (1, 7)"]}),
        json!({"op": "submit", "connection": 0, "statements": ["INSERT INTO t VALUES (2, 7)"]}),
        json!({"op": "poll", "connection": 0}),
        json!({"op": "disconnect", "connection": 0}),
        json!({"op": "restart"}),
        json!({"op": "crash"}),
        json!({"op": "login", "connection": 0, "user": "root"}),
        json!({"op": "changes", "table": "t"}),
        json!({"op": "log_metadata"}),
        json!({"op": "restore_table", "table": "t", "copy": "copied"}),
        json!({"op": "automatic_logs", "on": false}),
    ] {
        assert!(keeps(&sent, &json!([request])), "{request} is not in {sent}");
    }
}

#[test]
fn a_death_is_a_crash_and_a_missed_deadline_a_hang() {
    let folder = Folder::new();
    for (column, options, kind) in [("dies", "", "crash"), ("dawdles", "--deadline 2s", "hang")] {
        folder.write("one.slt", &format!("query I\nSELECT 1 AS {column}\n----\n1\n"));
        assert!(has_finding(&folder.report(&format!("replay one.slt {FULL_ADAPTER} {options}"), FAIL), "kind", kind));
    }
}

/// `changes` needs an engine with a change feed, so it is in `requests.slt`.
#[test]
fn every_call_works() {
    let folder = Folder::new();
    for script in ["connections", "external", "jobs", "rewrite", "watch"] {
        folder.passes(&format!("replay scripts/{script}.slt"));
    }
    folder.report(&format!("replay scripts/watch.slt {MUTANT}"), FAIL);
}

#[test]
fn replay_judges_results_and_override_rewrites_them() {
    let folder = Folder::new();
    let right = folder.read("scripts/rewrite.slt");
    folder.write("wrong.slt", &right.replace("----\n10\n30\n", "----\n10\n99\n"));
    folder.run("replay scripts/schema.sql wrong.slt", FAIL);
    assert_eq!(folder.json("mvcheck-out/report.json")["verdict"], "fail");
    folder.run("replay wrong.slt --override", PASS);
    assert_eq!(folder.read("wrong.slt"), right);

    // In a `.test` file a number is cut to an integer under `I`.
    folder.write("cut.test", &format!("{right}\nquery I\nSELECT 1.5\n----\n1\n"));
    folder.passes("replay cut.test");
    folder.write("empty.sql", "-- nothing\n");
    folder.report("replay empty.sql", INCONCLUSIVE);
}

#[test]
fn shards_add_up_to_the_whole() {
    let folder = Folder::new();
    let sim = "sim --engine sqlite --seeds 100..140 --steps 15";
    let whole = folder.passes(&format!("{sim} --jobs 2 --driver step"));
    assert_eq!(total(&whole, "scenarios"), 40);
    assert!(folder.has("out/report.html") && folder.has("out/junit.xml"));
    for shard in 0..2 {
        folder.run(&format!("{sim} --jobs 1 --shard {shard}/2 --out shard-{shard}"), PASS);
    }
    assert_eq!(total(&folder.json("shard-0/report.json"), "scenarios"), 20);
    assert_eq!(
        only(&folder.passes("merge shard-0 shard-1/report.json"), "totals digest"),
        only(&whole, "totals digest")
    );
}

#[test]
fn steps_and_duration_bound_a_simulation() {
    let folder = Folder::new();
    let steps = |steps| total(&folder.passes(&format!("sim --engine model --seeds 0..20 --steps {steps}")), "steps");
    assert!(steps(10) < steps(60));
    // A busy machine may check nothing in that time. What matters is that endless seeds end.
    folder.run_any("sim --seeds 0.. --duration 1s --jobs 1 --out timed", &[PASS, INCONCLUSIVE]);
    assert!(folder.json("timed/report.json")["timing"]["wall_seconds"].as_f64() >= Some(1.0));
}

#[cfg(madsim)]
#[test]
fn the_cluster_driver_runs() {
    assert_eq!(total(&Folder::new().passes("sim --driver cluster --seeds 0..20 --steps 15"), "scenarios"), 20);
}

#[test]
fn dialect_chooses_what_sql_means() {
    let folder = Folder::new();
    let view = "statement ok\nCREATE TABLE t (a INT)\n\nstatement ok\nINSERT INTO t VALUES (7)\n\n\
                statement ok\nCREATE MATERIALIZED VIEW v AS SELECT a / 2 AS half FROM t\n\n";
    folder.write("half.slt", &format!("{view}query R\nSELECT * FROM v\n----\n3\n"));
    folder.passes("replay half.slt --dialect sqlite");
    folder.report("replay half.slt --dialect oceanbase", FAIL);
}

#[test]
fn a_planted_fault_is_found_shrunk_and_replayed() {
    let folder = Folder::new();
    let sim = format!("sim {MUTANT} --seeds 0..5000 --steps 15 --fail-fast --jobs 1");
    let shortest = |report: &Value| list(&report["findings"]).iter().map(|it| it["statements"].as_u64().unwrap()).min();
    let found = folder.report(&format!("{sim} --no-shrink"), FAIL);
    assert!(total(&found, "scenarios") < 5000);
    let shrunk = folder.report(&format!("{sim} --shrink-time 10m --allow-global"), FAIL);
    assert!(shortest(&shrunk).unwrap() < shortest(&found).unwrap());

    let finding = &shrunk["findings"][0];
    assert_eq!(folder.read(&format!("out/{}", text(&finding["repro"]))), text(&finding["script"]));
    assert!(text(&finding["replay"]).contains("--allow-global"));
    folder.run(text(&finding["replay"]).strip_prefix("mvcheck ").unwrap(), FAIL);
}

#[test]
fn mutants_passes_on_a_catch_and_fails_on_a_survivor() {
    let folder = Folder::new();
    let report = folder.report("mutants emptied-group-kept --seeds 0.. --duration 10m", PASS);
    let line = only(&report["mutants"][0], "name caught scenarios seconds rule statements");
    assert!(keeps(&line, &json!({"name": "emptied-group-kept", "caught": true})), "{line}");
    // This fault is in a feature that the dialect lacks.
    let report = folder.report("mutants dependency-leaked --dialect oceanbase --seeds 0..3", FAIL);
    assert!(keeps(&report["mutants"], &json!([{"caught": false, "scenarios": 3}])));
}

#[test]
fn strict_fails_a_deviation() {
    let folder = Folder::new();
    let deviating = (folder.read("stored-1/report.json").replace("\"sqlite\"", "\"other\""))
        .replace("wrong-result", "deviation")
        .replace("\"strict\": true", "\"strict\": false")
        .replace("\"status\": \"fail\"", "\"status\": \"deviates\"");
    folder.write("other.json", &deviating);
    assert_eq!(folder.passes("merge other.json")["strict"], false);
    assert_eq!(folder.report("merge other.json --strict", FAIL)["strict"], true);
}

#[test]
fn the_other_commands_print() {
    let folder = Folder::new();
    assert!(folder.run("rules", PASS).contains("refresh.equals-recompute"));
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        assert!(folder.run(&format!("completions {shell}"), PASS).contains("fail-fast"));
    }
    for arguments in ["explore --help", "--help", "-h", "help", "help sim", "check --help", "--version", "-V"] {
        assert!(!folder.run(arguments, PASS).is_empty(), "{arguments}");
    }
}

#[test]
#[ignore = "takes a minute in a debug build"]
fn explore_passes() {
    assert!(!Folder::new().run("explore", PASS).is_empty());
}

#[test]
fn every_engine_can_be_named() {
    let folder = Folder::new();
    for engine in ["seekdb", "turso"] {
        folder.run(&format!("install {engine}"), INCONCLUSIVE);
        folder.report(&format!("sim --engine {engine}"), INCONCLUSIVE);
    }
    // `rules` reads the address and connects to nothing.
    for scheme in ["oceanbase", "postgres", "postgresql", "doris", "starrocks"] {
        folder.run(&format!("rules --engine {scheme}://me@db.invalid:1/db"), PASS);
    }
}

#[test]
fn bad_usage_and_bad_input_exit_with_2() {
    let folder = Folder::new();
    folder.write("broken.slt", "statment ok\nSELECT 1\n");
    for arguments in [
        "no-such-command",
        "sim --no-such-flag",
        "sim --seeds 5..4",
        "sim --shard 2/2",
        "sim --engine no-such-engine",
        "sim --mutant no-such-mutant",
        "sim --known missing.txt",
        "replay missing.slt",
        "replay broken.slt",
        "merge missing",
        "known missing",
        "install no-such-engine",
    ] {
        folder.run(arguments, BAD_USAGE);
    }
}

#[test]
fn the_stored_report_opens_whole() {
    let folder = Folder::new();
    let old = folder.json("stored-1/report.json");
    let new = folder.report("merge stored-1/report.json", FAIL);
    let kept = "strict digest totals timing rules situations mutants inconclusive engines";
    for (name, mut value) in only(&old, kept).as_object().unwrap().clone() {
        if name == "rules" {
            // The words of a rule may improve.
            value = list(&value).iter().map(|rule| only(rule, "id checks status engine engine_version")).collect();
        }
        assert!(keeps(&new[&name], &value), "{name} was {value}, and is {}", new[&name]);
    }
    assert_eq!(failures(&new), failures(&old));
    let fields = "rule kind features known statements seed summary missing extra expected actual script timeline \
                  engine engine_version";
    assert!(keeps(&new["findings"], &json!([only(&old["findings"][0], fields)])), "{}", new["findings"]);

    // A group may be folded into a line or have its own.
    let folded = json!([only(&old["findings"][0]["folded"][0], "rule features count")]);
    assert!(keeps(&new["findings"], &folded) || keeps(&new["findings"], &json!([{"folded": folded}])));
}

#[test]
fn the_stored_campaign_gives_up_its_findings_without_its_seeds() {
    let folder = Folder::new();
    let checkpoint = folder.read("stored-1/unfinished/checkpoint.json");
    folder.run("sim --seeds 0..20 --out stored-1", BAD_USAGE);
    assert_eq!(folder.read("stored-1/unfinished/checkpoint.json"), checkpoint);

    let report = folder.report("merge stored-1/unfinished", FAIL);
    assert!(keeps(&report, &only(&folder.json("stored-1/unfinished/checkpoint.json")["report"], "digest totals")));
    assert_eq!(failures(&report), 5);
    for finding in list(&report["findings"]) {
        assert_eq!(finding["rule"], "refresh.equals-recompute");
        folder.run(text(&finding["replay"]).strip_prefix("mvcheck ").unwrap(), FAIL);
    }
}

#[test]
fn the_stored_repro_fails_with_its_fault_and_passes_without() {
    let folder = Folder::new();
    let report = folder.report(&format!("replay stored-1/repro.slt {MUTANT}"), FAIL);
    assert!(has_finding(&report, "rule", "refresh.equals-recompute") && has_finding(&report, "kind", "wrong-result"));
    // Its view may rightly end with no rows, so another script stands beside it.
    folder.passes("replay stored-1/repro.slt scripts/watch.slt");
}

#[test]
fn the_stored_known_file_covers_its_findings_once_they_have_given_it_repros() {
    let folder = Folder::new();
    folder.report("merge stored-1/report.json --known stored-1/known.txt", FAIL);
    folder.write("updated.txt", &folder.read("stored-1/known.txt"));
    assert!(folder.run("known stored-1 --update updated.txt", PASS).starts_with("completed "));
    let report = folder.passes("merge stored-1/report.json --known updated.txt");
    assert!(has_finding(&report, "known", true) && !has_finding(&report, "known", false));
    let replay = format!("replay stored-1/repro.slt scripts/watch.slt {MUTANT}");
    assert!(has_finding(&folder.passes(&format!("{replay} --known updated.txt")), "known", true));
    folder.write("other.txt", &folder.read("updated.txt").replace("wrong-result", "hang"));
    folder.report("merge stored-1/report.json --known other.txt", FAIL);

    folder.write("fresh.txt", &folder.run("known stored-1", PASS));
    folder.passes("merge stored-1/report.json --known fresh.txt");
}

#[test]
fn a_repro_in_format_2_and_known_files_in_formats_2_and_3_open_whole() {
    let folder = Folder::new();
    for known in ["stored-2/known.txt", "stored-3/known.toml"] {
        let report = folder.report(&format!("replay stored-2/repro.slt --profile pg_ivm --known {known}"), PASS);
        assert_eq!((total(&report, "steps"), total(&report, "view_checks")), (5, 1));
        let entries = folder.read(known).matches("[[finding]]").count();
        assert_eq!(report["engines"][0]["known"].as_object().unwrap().len(), entries);
    }
}

#[test]
fn a_profile_in_format_1_means_what_it_meant() {
    for name in ["postgres", "oceanbase", "doris", "clickhouse"] {
        let stored = mvcheck::FullProfile::parse(name, &Folder::new().read(&format!("stored-2/{name}.toml"))).unwrap();
        let today = mvcheck_sql::profile::built_in::get(name).unwrap();
        let mut meaning = today.meaning;
        // The built-in ones have been corrected since, and a stored one keeps its own word.
        if name == "doris" {
            (meaning.date_trunc, meaning.assignments_in_order) = (mvcheck_sql::meaning::TruncatedType::Timestamp, true);
        }
        if name == "clickhouse" {
            meaning.quotient_of_decimals = None;
        }
        assert_eq!(stored.meaning, meaning, "{name}");
        assert_eq!(stored.rewrite.hints, today.rewrite.hints, "{name}");
        assert_eq!(stored.rewrite.bypass.is_some(), today.rewrite.bypass.is_some(), "{name}");
    }
}

/// `test_engine!` reads the process's arguments and variables, so this test starts itself again to be that process.
/// It has the name of the case that it runs there.
#[test]
fn simulation() -> ExitCode {
    const INSIDE: &str = "RELEASE_1_INSIDE";
    if env::var_os(INSIDE).is_some() {
        return api::run_test_engine();
    }
    let folder = Folder::new();
    for (seeds, known, passes) in
        [("0..20", "stored-1/known.txt", true), ("20..0", "stored-1/known.txt", false), ("0..20", "missing.txt", false)]
    {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", "simulation"]).current_dir(folder.0.path());
        let output =
            command.envs([(INSIDE, "1"), ("MVCHECK_SEEDS", seeds), ("MVCHECK_KNOWN", known)]).output().unwrap();
        assert_eq!(output.status.success(), passes, "{seeds} {known}: {output:?}");
    }
    ExitCode::SUCCESS
}
