//! `junit.xml`: a suite for each engine, and a case for each rule and mutant. It is red just when the verdict is no pass.

use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use crate::report::Report;
use crate::results::engine::EngineId;
use crate::results::finding::Finding;
use crate::results::rule::{RuleResult, Status};
use crate::results::run::{MutantResult, Run};
use crate::text::{counted, one_line, printable};

impl Report {
    pub fn to_junit(&self) -> String {
        let mut junit = quick_junit::Report::new("mvcheck");
        junit.set_time(self.timing().wall).add_test_suites(self.runs.iter().map(|run| self.suite(run)));
        if self.runs.is_empty() {
            junit.add_test_suite(self.suite(&Run::new(EngineId::new("no engine", ""))));
        }
        let xml = junit.to_string().expect("printable text makes valid XML in memory");
        // The library counts skipped cases as `disabled`, which Jenkins's schema forbids. Any quote in a text is escaped.
        xml.replace(r#"" disabled=""#, r#"" skipped=""#)
    }

    fn suite(&self, run: &Run) -> TestSuite {
        // Readers know a case by its class and name, and take the last dot of a class to end its package.
        let package = format!("mvcheck.{}", one_line(&self.unique_name(run)).replace('.', "_"));
        let case = |class: &str, name: &str, time: Duration, status| {
            let mut case = TestCase::new(one_line(name), status);
            case.set_classname(format!("{package}.{class}")).set_time(time);
            case
        };
        let rule = |rule: &RuleResult| case("rules", &rule.id, Duration::ZERO, self.rule_status(run, rule));
        let mutant = |mutant: &MutantResult| case("mutants", &mutant.name, mutant.time, mutant_status(mutant));

        let mut suite = TestSuite::new(one_line(&run.engine.to_string()));
        suite.set_time(run.timing.wall).add_test_cases(run.rules.iter().map(rule));
        suite.add_test_cases(run.mutants.iter().map(mutant));
        let reasons = run.reasons(self.strict);
        let fatal: Vec<String> = reasons.iter().filter(|it| it.fatal).map(ToString::to_string).collect();
        if !fatal.is_empty() {
            suite.add_test_case(case("run", "completes", Duration::ZERO, inconclusive_status(&fatal)));
        }
        let figures = run.figures().into_iter().map(|(name, value)| format!("{name}: {value}"));
        let views = run
            .concluded_views()
            .into_iter()
            .map(|view| format!("view {}: {}, {}", view.name, view.state, view.details()));
        let remarks = views.chain(reasons.iter().map(ToString::to_string)).chain(run.notes.iter().cloned());
        suite.set_system_out(printable(&figures.chain(remarks).collect::<Vec<_>>().join("\n")));
        suite
    }

    fn rule_status(&self, run: &Run, rule: &RuleResult) -> TestCaseStatus {
        let mut findings: Vec<&Finding> = run.findings.iter().filter(|finding| finding.rule == rule.id).collect();
        findings.sort_by_key(|finding| finding.reading_order(self.strict));
        let (mut status, word) = match (rule.status, findings.first()) {
            (_, first) if run.is_failing(rule, self.strict) => {
                let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
                let kind = first.map_or_else(|| rule.status.to_string(), |finding| finding.kind.to_string());
                status.set_type(kind.as_str());
                (status, kind)
            }
            (Status::Pass, _) => return TestCaseStatus::success(),
            // Known findings and deviations do not fail the run, and are no pass either.
            (_, Some(finding)) if finding.known => (TestCaseStatus::skipped(), "known".into()),
            (status, _) => (TestCaseStatus::skipped(), status.to_string()),
        };
        status.set_message(one_line(&match findings.as_slice() {
            [] => word,
            [only] => format!("{word}: {}", only.title),
            [first, others @ ..] => {
                format!("{word}: {} (and {})", first.title, counted(others.len(), "more finding"))
            }
        }));
        if !findings.is_empty() {
            status.set_description(findings.iter().map(|finding| run.plain_text(finding)).collect::<String>());
        }
        status
    }
}

fn mutant_status(mutant: &MutantResult) -> TestCaseStatus {
    if mutant.caught {
        return TestCaseStatus::success();
    }
    let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
    let message = format!("survived {}", counted(mutant.scenarios, "scenario"));
    status.set_type("survived").set_message(message.as_str()).set_description(message);
    status
}

fn inconclusive_status(reasons: &[String]) -> TestCaseStatus {
    let reasons = printable(&reasons.join("\n"));
    let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
    status.set_type("inconclusive").set_message(one_line(reasons.lines().next().unwrap_or_default()));
    status.set_description(reasons);
    status
}
