//! The built-in suites are well formed. Running them takes an engine, and is the harness's job.

use mvcheck_slt::suites;
use mvcheck_sql::ast::Statement;

#[test]
fn every_suite_says_what_it_is_for_and_expects_something() {
    assert!(!suites().is_empty());
    for suite in suites() {
        let script = suite.script("sqlite").unwrap_or_else(|error| panic!("{error}"));
        assert!(suite.text.starts_with("# "), "{} opens without a comment", suite.name);
        assert!(script.entries.iter().all(|entry| entry.rule.is_some()), "{} has a step without a rule", suite.name);
        assert!(script.entries.iter().any(|entry| entry.expected.is_stated()), "{} expects nothing", suite.name);
    }
}

/// The model cannot judge a statement that it cannot read, so only one that must fail may be opaque.
#[test]
fn suites_keep_to_the_syntax_that_mvcheck_reads() {
    for suite in suites() {
        for entry in suite.script("sqlite").unwrap().entries {
            let may_succeed = entry.expected.has_rows() || entry.expected.check(&mvcheck_sql::Outcome::done()).is_ok();
            assert!(!(may_succeed && entry.step.statement() == Some(&Statement::Opaque)), "{}", entry.location);
        }
    }
}
