//! `junit.xml`: a suite for each engine, and a case for each rule and mutant.

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use crate::report::{Report, Verdict};
use crate::run::{Mutant, Rule, Run, Status};
use crate::text::{one_line, printable};

impl Report {
    pub fn to_junit(&self) -> String {
        let mut junit = quick_junit::Report::new("mvcheck");
        junit.set_time(self.timing().wall).add_test_suites(self.runs.iter().map(|run| suite(run, self.strict)));
        junit.to_string().expect("printable text makes valid XML in memory")
    }
}

fn suite(run: &Run, strict: bool) -> TestSuite {
    let mut suite = TestSuite::new(one_line(&run.engine.to_string()));
    suite.set_time(run.timing.wall);
    suite.add_test_cases(run.rules.iter().map(|rule| rule_case(run, rule, strict)));
    suite.add_test_cases(run.mutants.iter().map(mutant_case));
    if run.verdict(strict) == Verdict::Inconclusive {
        let reasons: Vec<&str> = run.inconclusive.iter().map(|inconclusive| inconclusive.reason.as_str()).collect();
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message("inconclusive").set_description(printable(&reasons.join("\n")));
        suite.add_test_case(TestCase::new("run", status));
    }
    suite
}

fn rule_case(run: &Run, rule: &Rule, strict: bool) -> TestCase {
    let findings = run.findings.iter().filter(|finding| finding.rule == rule.id);
    let details = printable(&findings.clone().map(|finding| run.markdown(finding)).collect::<Vec<_>>().join("\n"));
    let mut status = match rule.status {
        _ if run.is_failing(rule, strict) => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Status::Pass => TestCaseStatus::success(),
        // Known findings and deviations do not fail the run, and are no pass either.
        _ => TestCaseStatus::skipped(),
    };
    let summaries = findings.map(|finding| format!(": {}", finding.summary)).next().unwrap_or_default();
    status.set_message(one_line(&format!("{}{summaries}", rule.status))).set_description(details);
    let mut case = TestCase::new(one_line(&rule.id), status);
    case.set_classname(one_line(&run.engine.name)).set_assertions(rule.checks as usize);
    case
}

fn mutant_case(mutant: &Mutant) -> TestCase {
    let mut status =
        if mutant.caught { TestCaseStatus::success() } else { TestCaseStatus::non_success(NonSuccessKind::Failure) };
    status.set_message(format!("survived {} scenarios", mutant.scenarios));
    let mut case = TestCase::new(one_line(&mutant.name), status);
    case.set_classname("mutants").set_time(mutant.time);
    case
}
