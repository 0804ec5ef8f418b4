//! Exit codes, mistakes in the arguments, and the commands that only print.

use crate::sandbox::{BAD_USAGE, FAIL, INCONCLUSIVE, PASS, Sandbox};

#[test]
fn the_exit_code_is_the_verdict() {
    let sandbox = Sandbox::new();
    sandbox.write("right.slt", "query I\nSELECT 1 + 1\n----\n2\n");
    sandbox.write("wrong.slt", "query I\nSELECT 1 + 1\n----\n3\n");
    sandbox.write("empty.sql", "-- nothing to check\n");
    sandbox.run("replay right.slt", PASS).says("PASS");
    assert!(!sandbox.path("mvcheck-out").exists());
    sandbox.run("replay empty.sql", INCONCLUSIVE).says("empty.sql has no statements");
    sandbox.run("replay right.slt empty.sql wrong.slt", FAIL).says("wrong.slt:1");
    assert_eq!(sandbox.report("mvcheck-out")["verdict"], "fail");
}

#[test]
fn a_mistake_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("broken.slt", "statement ok\nSELECT 1\n\nstatment ok\nSELECT 2\n");
    sandbox.write("plain.sql", "SELECT 1;");
    sandbox.write("known.txt", "format 1\nrefresh.atomic sometimes\n");
    for (arguments, hint) in [
        ("simulate", "unrecognized subcommand"),
        ("sim --seeds 5..5", "A below B"),
        ("sim --shard 2/2", "I from 0 to N - 1"),
        ("sim --engine seek", "no engine is called `seek`"),
        ("sim --dialect oracle", "the dialects are"),
        ("sim --mutant none", "there is no mutant `none`"),
        ("sim --known known.txt", "known.txt:2"),
        ("replay missing.slt", "missing.slt"),
        ("replay broken.slt", "broken.slt:4"),
        ("replay plain.sql --override", "no results to override"),
        ("merge missing", "missing"),
    ] {
        sandbox.run(arguments, BAD_USAGE).says(hint);
    }
}

#[test]
fn the_page_of_rewrite_cases_has_what_the_profiles_pin() {
    let word = |is_rewritten| if is_rewritten { "yes" } else { "" };
    let row = |case: &mvcheck_rewrite::decisions::Case| {
        let [presto, calcite] = ["presto", "calcite"].map(|name| {
            let pinned = &mvcheck_sql::profile::built_in::get(name).unwrap().rewrite.cases;
            word(pinned.as_ref().unwrap().contains(&case.number))
        });
        format!(
            "| {} | {} | {presto} | {calcite} | `{}` | `{}` |\n",
            case.number,
            word(case.rewritten),
            case.view,
            case.query
        )
    };
    let rows: String = mvcheck_rewrite::decisions::CASES.iter().map(row).collect();
    let page = include_str!("../../../../docs/rewrite-cases.md");
    assert!(page.ends_with(&rows), "docs/rewrite-cases.md should end with these rows:\n{rows}");
}

#[test]
fn the_page_of_rules_is_what_the_command_prints() {
    let page = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/rules.md");
    assert!(
        Sandbox::new().run("rules", PASS).0 == std::fs::read_to_string(page).unwrap(),
        "docs/rules.md is out of date: run `cargo run -q -- rules > docs/rules.md`"
    );
}

#[test]
fn completions_know_the_commands_and_their_options() {
    for shell in ["bash", "fish", "zsh"] {
        Sandbox::new().run(&format!("completions {shell}"), PASS).says("replay").says("no-shrink");
    }
}

#[test]
fn a_file_in_place_of_the_output_folder_is_refused_before_the_run() {
    let sandbox = Sandbox::new();
    sandbox.write("taken", "");
    sandbox.run("check --out taken", BAD_USAGE).says("taken is a file");
}
