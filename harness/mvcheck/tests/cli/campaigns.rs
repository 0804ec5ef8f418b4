//! Campaigns in parts: shards that are merged, and runs that are killed and resumed.

use std::fs;
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::sandbox::{BAD_USAGE, FAIL, INCONCLUSIVE, PASS, Printed, Sandbox, files_in, findings};

/// Several of its seeds fail, and they shrink to more than one trigger.
const FAILING: &str = "sim --mutant emptied-group-kept --seeds 0..40 --steps 15 --shrink-time 1h";
const ENDLESS: &str = "sim --seeds 0.. --steps 10 --jobs 1";

/// All of a report that jobs, shards and kills must not change.
fn outcome(sandbox: &Sandbox, folder: &str) -> Value {
    let mut report = sandbox.report(folder);
    report["timing"].take();
    for how_it_ran in ["timing", "shards", "merged"] {
        report["engines"][0][how_it_ran].take();
    }
    serde_json::from_str(&report.to_string().replace(&format!("{folder}/repros"), "repros")).unwrap()
}

fn failures(report: &Value) -> u64 {
    findings(report).iter().map(|finding| finding["count"].as_u64().unwrap()).sum()
}

fn checkpoint(sandbox: &Sandbox, out: &str) -> Value {
    let text = fs::read_to_string(sandbox.path(out).join("unfinished/checkpoint.json"));
    text.map_or(Value::Null, |text| serde_json::from_str(&text).unwrap())
}

fn has_repro(sandbox: &Sandbox, out: &str) -> bool {
    files_in(&sandbox.path(out)).iter().any(|file| file.extension().is_some_and(|it| it == "slt"))
}

/// A command that is running, and that a test which fails does not leave behind.
struct Running(Option<Child>);

impl Running {
    #[track_caller]
    fn until(sandbox: &Sandbox, arguments: &str, is_due: impl Fn() -> bool) -> Self {
        let mut command = sandbox.command(arguments);
        let mut running = Self(Some(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()));
        while !is_due() {
            assert_eq!(running.0.as_mut().unwrap().try_wait().unwrap(), None, "`{arguments}` ended too soon");
            std::thread::sleep(Duration::from_millis(1));
        }
        running
    }

    fn end_with(mut self, signal: Signal) -> Printed {
        let child = self.0.take().unwrap();
        kill_process(Pid::from_child(&child), signal).unwrap();
        child.wait_with_output().unwrap().into()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            let _ = (child.kill(), child.wait());
        }
    }
}

/// A copy of what version 0.1.0 wrote, which every later version must open.
fn with_format_1() -> Sandbox {
    let sandbox = Sandbox::new();
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released/stored-1");
    for file in files_in(&fixture) {
        let copy = sandbox.path("old").join(file.strip_prefix(&fixture).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(file, copy).unwrap();
    }
    sandbox
}

#[test]
fn neither_shards_nor_kills_change_the_report() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{FAILING} --jobs 2 --out whole"), FAIL);
    let whole = outcome(&sandbox, "whole");
    assert!(failures(&whole) > 2, "too few of the seeds fail to test anything");

    for shard in 0..2 {
        sandbox.command(&format!("{FAILING} --jobs 1 --shard {shard}/2 --out shard-{shard}")).output().unwrap();
    }
    sandbox.run("merge shard-1 shard-0 --out merged", FAIL);
    assert_eq!(outcome(&sandbox, "merged"), whole);

    let command = format!("{FAILING} --jobs 1 --out killed");
    let saved = || checkpoint(&sandbox, "killed");
    Running::until(&sandbox, &command, || has_repro(&sandbox, "killed")).end_with(Signal::KILL);
    sandbox.run("merge killed --out so-far", FAIL).says("not fully shrunk");
    let before = saved();
    Running::until(&sandbox, &command, || saved()["next_seed"] != 0 && saved() != before)
        .end_with(Signal::KILL)
        .says("resuming");
    // The search ends with a checkpoint, so this one falls in the shrinking.
    sandbox.write("killed/unfinished/failures/.tmpAbCdEf", "{\"rule\": \"half a wri");
    Running::until(&sandbox, &command, || saved()["next_seed"] == 40).end_with(Signal::KILL);
    sandbox.run(&command, FAIL).says("resuming");
    assert_eq!(outcome(&sandbox, "killed"), whole);
    assert!(!sandbox.path("killed/unfinished").exists());
}

#[test]
fn a_failure_is_shrunk_from_its_repro_if_its_seed_does_not_give_it_again() {
    let sandbox = Sandbox::new();
    let engine = sandbox.altered_adapter(r#""DELETE FROM {name}", "#, "");
    let command = format!("sim --engine {engine} --fail-fast --steps 10 --jobs 1 --out out");
    Running::until(&sandbox, &command, || has_repro(&sandbox, "out")).end_with(Signal::KILL);
    let mut saved = checkpoint(&sandbox, "out");
    saved["next_seed"] = 1000.into();
    saved["unfinished_seeds"] = json!([]);
    sandbox.write("out/unfinished/checkpoint.json", &saved.to_string());

    let printed = sandbox.run(&command, FAIL);
    let report = sandbox.report("out");
    assert!(findings(&report).iter().all(|it| it["grouping"] == "trigger"), "{}", printed.0);
}

#[test]
fn ctrl_c_gives_a_report_and_the_folder_waits_for_the_same_command() {
    let sandbox = Sandbox::new();
    let command = format!("{ENDLESS} --duration 1h --out out");
    let next = || checkpoint(&sandbox, "out")["next_seed"].as_u64();
    let running = Running::until(&sandbox, &command, || next() > Some(2));
    sandbox.run(&command, BAD_USAGE).says("another mvcheck is running a campaign in out");
    running.end_with(Signal::INT).says("the run was interrupted").says("the same command resumes it");
    assert_eq!(sandbox.report("out")["verdict"], "inconclusive");
    let refusal = sandbox.run("sim --seeds 0..2 --steps 10 --out out", BAD_USAGE);
    refusal
        .says("holds another campaign")
        .says("--seeds was 0.., and is now 0..2")
        .says("mvcheck merge out/unfinished");

    // With the hour spent, nothing is left to do.
    let mut saved = checkpoint(&sandbox, "out");
    saved["search_milliseconds"] = 3_600_000.into();
    saved["report"]["engines"][0]["timing"]["shrink_seconds"] = 1000.into();
    sandbox.write("out/unfinished/checkpoint.json", &saved.to_string());
    assert!(!sandbox.run(&command, PASS).says("resuming").0.contains("interrupted"));
    assert_eq!(sandbox.report("out")["totals"], saved["report"]["totals"]);
    // Or else triage would take its share of the whole search again after each resume.
    assert!(sandbox.report("out")["timing"]["shrink_seconds"].as_f64() >= Some(1000.0));
    assert!(!sandbox.run("sim --seeds 0..2 --out out", PASS).0.contains("resuming"));
}

#[test]
fn a_clean_run_without_a_folder_leaves_nothing_behind() {
    let sandbox = Sandbox::new();
    let has_begun = || !checkpoint(&sandbox, "mvcheck-out").is_null();
    let running = Running::until(&sandbox, ENDLESS, has_begun);
    sandbox.run("sim --seeds 0..2", PASS).says("this run cannot be resumed");
    running.end_with(Signal::TERM).says("the run was interrupted").says("INCONCLUSIVE");
    assert!(!sandbox.path("mvcheck-out").exists());

    Running::until(&sandbox, ENDLESS, has_begun).end_with(Signal::KILL);
    sandbox.run("sim --seeds 0..2", PASS).says("dropping the other campaign");
    assert!(!sandbox.path("mvcheck-out").exists());
}

#[test]
fn the_state_holds_no_password() {
    let sandbox = Sandbox::new();
    sandbox.altered_adapter(r#""DELETE FROM {name}", "#, "");
    let command = "sim --engine 'exec:python3 adapter.py --password hunter2' --seeds 0.. --jobs 1 --out out";
    Running::until(&sandbox, command, || has_repro(&sandbox, "out")).end_with(Signal::KILL);
    for file in files_in(&sandbox.path("out")) {
        assert!(!String::from_utf8_lossy(&fs::read(&file).unwrap()).contains("hunter2"), "{}", file.display());
    }
}

#[test]
fn a_damaged_or_newer_state_is_an_error_and_is_left_alone() {
    let whole = with_format_1().read("old/unfinished/checkpoint.json");
    let mut lacking: Value = serde_json::from_str(&whole).unwrap();
    lacking["waiting"]["9-0-gone"] = 1.into();
    for (checkpoint, words) in [
        (&whole[..100], "checkpoint.json: the campaign's state is damaged"),
        (&lacking.to_string(), "9-0-gone.json: the campaign's state is damaged"),
        (r#"{"format": 2}"#, "the state has format 2"),
    ] {
        let sandbox = with_format_1();
        sandbox.write("old/unfinished/checkpoint.json", checkpoint);
        sandbox.run("sim --seeds 0..2 --out old", BAD_USAGE).says(words);
        assert_eq!(sandbox.read("old/unfinished/checkpoint.json"), checkpoint);
    }
}

#[test]
fn a_merge_says_that_a_part_is_unfinished() {
    let sandbox = Sandbox::new();
    let has_counted = || checkpoint(&sandbox, "out")["next_seed"].as_u64() > Some(2);
    let _running = Running::until(&sandbox, &format!("{ENDLESS} --out out"), has_counted);
    sandbox.run("merge out", INCONCLUSIVE).says("a campaign is unfinished");
}

#[test]
fn a_passing_report_does_not_hide_the_campaign_that_was_killed_after_it() {
    let sandbox = Sandbox::new();
    sandbox.run("sim --seeds 0..2 --out out", PASS);
    Running::until(&sandbox, &format!("{ENDLESS} --out out"), || !checkpoint(&sandbox, "out").is_null())
        .end_with(Signal::KILL);
    sandbox.run("merge out", INCONCLUSIVE).says("a campaign is unfinished");
}

#[test]
fn a_merge_needs_every_seed_exactly_once() {
    let sandbox = Sandbox::new();
    for (shard, out) in [("0/2", "even"), ("1/2", "odd"), ("1/4", "one"), ("3/4", "three")] {
        sandbox.run(&format!("sim --seeds 0..12 --shard {shard} --out {out}"), PASS);
    }
    sandbox.run("merge even one --out part", INCONCLUSIVE).says("the merge lacks shard 3/4");
    sandbox.run("merge part three --out whole", PASS);
    assert_eq!(sandbox.report("whole")["totals"]["scenarios"], 12);
    for twice in ["even odd even", "even odd three", "whole odd"] {
        sandbox.run(&format!("merge {twice}"), BAD_USAGE).says("hold the same shard");
    }
    sandbox.run("sim --seeds 12..24 --shard 1/2 --out later", PASS);
    sandbox.run("merge even later", INCONCLUSIVE).says("lacks shard 1/2").says("lacks shard 0/2");
}

#[test]
fn the_embedded_engines_strictness_does_not_reach_another_engine_in_a_merge() {
    let sandbox = with_format_1();
    let mut other =
        sandbox.read("old/report.json").replace("\"sqlite\"", "\"other\"").replace("wrong-result", "deviation");
    other = other
        .replace("\"strict\": true", "\"strict\": false")
        .replace("\"status\": \"fail\"", "\"status\": \"deviates\"");
    sandbox.write("other.json", &other);
    sandbox.run("sim --seeds 0..2 --out clean", PASS);
    sandbox.run("merge clean other.json", PASS);
    sandbox.run("merge clean other.json --strict", FAIL);
}

#[test]
fn a_finding_of_the_first_release_is_shown_with_its_title_and_steps() {
    let sandbox = with_format_1();
    let old = sandbox.report("old");
    sandbox.run("merge old/report.json --out new", FAIL).says("CREATE MATERIALIZED VIEW");
    let new = sandbox.report("new");
    for (old, new) in findings(&old).iter().zip(findings(&new)) {
        assert_eq!((&new["title"], &new["script"]), (&old["summary"], &old["script"]));
        assert_eq!(new["steps"].as_array().unwrap().len(), old["statements"]);
        let texts = |finding: &Value| {
            finding["timeline"].as_array().unwrap().iter().map(|it| it["text"].clone()).collect::<Vec<_>>()
        };
        assert_eq!(texts(new), texts(old));
    }
}
