//! `discover` rules a construct out only on evidence about that construct.

use crate::sandbox::{INCONCLUSIVE, PASS, Printed, Sandbox};

const HAS_MIN: &str = r#"sql.upper().startswith("SELECT MIN(")"#;
/// Discovery ends once it has offered one round of views, if none is accepted.
const REFUSES_VIEWS: &str = r#"len(request["statements"]) == 2"#;

fn failure(kind: &str) -> String {
    format!(r#"{{"outcome": "failed", "kind": "{kind}", "message": "said {kind}"}}"#)
}

fn discover(answer: &str, condition: &str, code: i32) -> Printed {
    let sandbox = Sandbox::new();
    let answer = format!("{} if {REFUSES_VIEWS} else {answer}", failure("refused"));
    let engine = sandbox.adapter_that_answers(&answer, &format!("{REFUSES_VIEWS} or {condition}"));
    sandbox.run(&format!("discover --engine {engine}"), code)
}

#[test]
fn a_repeated_refusal_rules_a_construct_out_and_progress_is_shown() {
    let printed = discover(&failure("refused"), HAS_MIN, PASS);
    printed.says(r#""min",  # said refused"#).says("mvcheck: types, writes and functions: 25 of");
    printed.says("mvcheck: views.copy: round 1 of");
}

#[test]
fn a_lock_a_defect_or_a_single_refusal_does_not() {
    let once = format!(r#"{HAS_MIN} and not hasattr(sys, "refused") and not setattr(sys, "refused", True)"#);
    assert!(!discover(&failure("refused"), &once, PASS).0.contains("min\""));
    for answer in [failure("conflict"), failure("internal"), "sys.exit(1)".into()] {
        let printed = discover(&answer, HAS_MIN, PASS);
        assert!(!printed.says("# `min` stays").0.contains("min\""), "{answer}");
    }
}

#[test]
fn an_engine_that_stops_taking_plain_statements_makes_it_inconclusive() {
    for condition in ["100 < seen < 200", r#"100 < seen < 200 and sql.startswith("SELECT")"#] {
        discover(&failure("refused"), condition, INCONCLUSIVE).says("a plain statement that had worked now fails");
    }
}

#[test]
fn views_that_mostly_fail_without_a_refusal_make_it_inconclusive() {
    let sandbox = Sandbox::new();
    let engine = sandbox.adapter_that_answers(&failure("conflict"), REFUSES_VIEWS);
    sandbox.run(&format!("discover --engine {engine}"), INCONCLUSIVE).says("no refusal: said conflict");
}
