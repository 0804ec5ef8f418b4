//! `mvcheck mutants`.

use crate::sandbox::{BAD_USAGE, FAIL, PASS, Sandbox};

#[test]
fn a_catch_has_its_rule_its_effort_and_its_size() {
    let sandbox = Sandbox::new();
    let printed =
        sandbox.run("mutants emptied-group-kept savepoint-keeps-records --seeds 900.. --duration 1h --out o", PASS);
    printed.says("2 of 2").says("savepoint-keeps-records");
    for line in sandbox.report("o")["mutants"].as_array().unwrap() {
        assert!(
            line["caught"] == true && line["rule"].is_string() && line["statements"].as_u64() <= Some(12),
            "{line}"
        );

        // It is the catch that `sim` makes on the same seeds, and no earlier seed fails.
        let name = line["name"].as_str().unwrap();
        let last = 899 + line["scenarios"].as_u64().unwrap();
        sandbox.run(&format!("sim --mutant {name} --seeds 900.. --fail-fast --jobs 1 --no-shrink --out sim"), FAIL);
        assert_eq!(sandbox.report("sim")["findings"][0]["seed"], last);
    }
}

#[test]
fn a_survivor_fails_the_run() {
    let sandbox = Sandbox::new();
    sandbox.run("mutants dependency-leaked --dialect oceanbase --seeds 0..3 --out out", FAIL).says("SURVIVED");
    assert_eq!(sandbox.report("out")["mutants"][0]["scenarios"], 3);
}

#[test]
fn only_the_embedded_engines_own_mutants_can_be_named() {
    let sandbox = Sandbox::new();
    sandbox.run("mutants emptied-group", BAD_USAGE).says("there is no mutant `emptied-group`");
    sandbox.run("mutants --engine model", BAD_USAGE).says("takes no --engine");
}
