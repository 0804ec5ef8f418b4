//! The soundness check on random bytes. The `rewrite` fuzz target steers the same check by coverage.

use std::cell::RefCell;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::soundness::{Verdict, check};

/// `PROPTEST_CASES` asks for a longer run.
#[test]
fn rewritten_queries_give_the_rows_of_the_originals() {
    let cases = Config::default().cases.max(1500);
    let config = Config { cases, rng_seed: RngSeed::Fixed(47), failure_persistence: None, ..Config::default() };
    let verdicts = RefCell::new(Vec::new());
    let outcome = TestRunner::new(config).run(&vec(any::<u8>(), 256), |bytes| {
        let verdict = check(&bytes);
        verdicts.borrow_mut().push(verdict);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    let count = |verdict| verdicts.borrow().iter().filter(|it| **it == verdict).count() as u32;
    let rewritten = count(Verdict::Rewritten);
    let declined = count(Verdict::Declined);
    assert!(rewritten > cases / 4, "only {rewritten} of {cases} were changed and rewritten");
    assert!(declined > cases / 10, "only {declined} of {cases} were refused");
}
