//! Merging, the verdict, known findings, and text that must stay text.

use std::time::Duration;

use mvcheck_reports::*;
use proptest::collection::{btree_map, btree_set, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

fn finding(rule: &str, kind: FindingKind, features: &[&str]) -> Finding {
    let features = features.iter().map(ToString::to_string).collect();
    Finding { rule: rule.into(), kind, features, count: 1, summary: "the view lost a row".into(), ..Finding::default() }
}

fn run_with(findings: Vec<Finding>) -> Run {
    let totals = Totals { checks: 9, ..Totals::default() };
    Run { totals, findings, ..Run::new(EngineId::new("seekdb", "1.3.0")) }
}

fn name() -> impl Strategy<Value = String> {
    select(&["a", "b", "c"][..]).prop_map(String::from)
}

prop_compose! {
    fn any_finding()(
        rule in name(), kind in select(&[FindingKind::Hang, FindingKind::Deviation][..]), features in vec(name(), 0..3),
        count in 1..4u64, known: bool, statements in 1..3usize, seed in proptest::option::of(any::<u64>()), script in name(),
        grouping in select(&[Grouping::Features, Grouping::Conditions, Grouping::Conditions, Grouping::Rule][..]),
    ) -> Finding {
        let special_case_of = (rule != "b").then(|| "b".into());
        Finding { rule, kind, features, count, known, statements, seed, first_seed: seed, script, grouping, special_case_of, ..Finding::default() }
    }
}

prop_compose! {
    fn any_rule()(
        id in name(), checks in 0..3u64, section in 0..3u8, text in name(),
        status in select(&[Status::Unreached, Status::Unsupported, Status::Pass, Status::Fail][..]),
    ) -> RuleResult {
        RuleResult { id, checks, section, text, status, ..RuleResult::default() }
    }
}

prop_compose! {
    fn any_report()(
        engine in (name(), name()), digest: u128, micros in 0..9_000_000u64, strict: bool,
        lists in (vec(any_rule(), 0..4), vec(any_finding(), 0..8), vec((name(), any::<bool>(), 0..3u64), 0..3)),
        maps in (btree_map(name(), 0..3u64, 0..3), btree_set(name(), 0..2), btree_map(0..3u32, any::<bool>(), 0..3)),
        series in proptest::option::of((0..3u64, 0..3usize)),
    ) -> Report {
let time = Duration::from_micros(micros);
let (rules, findings, flagged) = lists;
let (coverage, notes, cases) = maps;
        let mutant = |(name, caught, scenarios)| MutantResult { name, caught, scenarios, time, ..MutantResult::default() };
        let view = |(name, is_checked, checks): (String, bool, u64)| {
            let state = if is_checked { ViewState::Judged } else { ViewState::Unchecked };
            ViewResult { reason: (!is_checked).then(|| engine.1.clone()), name, state, checks, wrong: checks, is_doubtful: !is_checked && strict, allowed: strict, ..ViewResult::default() }
        };
        let replay = |(name, fails, _)| (name, if fails { Replay::StillFails } else { Replay::Fixed });
        let run = Run {
            baseline: Baseline { old: flagged.iter().cloned().map(|(what, _, count)| (what, count)).collect(), ..Baseline::default() },
            constructs: flagged.iter().cloned().map(|(construct, _, count)| (construct, count)).collect(),
            claims: flagged.iter().cloned().map(|(claim, _, tried)| (claim, ClaimTally { tried, seen: tried / 2 })).collect(),
            known: flagged.iter().cloned().map(replay).collect(),
            fingerprints: flagged.iter().cloned().map(|(name, _, count)| (name, Fingerprint { cures: vec![count.to_string()], ..Fingerprint::default() })).collect(),
            views: flagged.iter().cloned().map(view).collect(),
            refusals: flagged.iter().cloned().map(|(reason, _, count)| Refusal { what: RefusedKind::View, reason, count }).collect(),
            shards: vec![ShardRecord { campaign: engine.0.clone(), count: 3, index: micros % 3, next_seed: micros, search_time: time, ..ShardRecord::default() }],
            is_merged: strict,
            engine: EngineId::new(&engine.0, if engine.1 == "a" { "2" } else { "1" }),
            digest: Digest(digest),
            totals: Totals { checks: micros, ..Totals::default() },
            timing: Timing { wall: time, engine: time, shrink: time },
            mutants: flagged.iter().cloned().map(mutant).collect(),
            inconclusive: flagged.into_iter().map(|(reason, fatal, count)| Inconclusive { reason, count, fatal, ..Inconclusive::default() }).collect(),
            rewrites: Rewrites { asked: micros, rewritten: 1, cases, ..Default::default() },
            reruns: Reruns { seeds: micros, differing: 1, first_differing: series.map(|(seed, _)| seed) },
            series: series.map(|(seed, length)| Curve { seed, samples: vec![BacklogSample::default(); length] }),
            rules, findings, coverage, notes,
        };
        Report { strict, ..run.into() }
    }
}

fn merged(reports: impl IntoIterator<Item = Report>) -> Report {
    let mut all = Report::default();
    reports.into_iter().for_each(|report| all.merge(report));
    all
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn merging_ignores_order_and_grouping(
        (reports, shuffled) in vec(any_report(), 2..7).prop_flat_map(|all| (Just(all.clone()), Just(all).prop_shuffle())),
        group in 1..4usize,
    ) {
        let grouped = shuffled.chunks(group).map(|chunk| merged(chunk.to_vec()));
        prop_assert_eq!(merged(grouped), merged(reports));
    }

    #[test]
    fn json_reads_back(reports in vec(any_report(), 0..4)) {
        let report = merged(reports);
        prop_assert_eq!(Report::from_json("report.json", &report.to_json()).unwrap(), report);
    }
}

#[test]
fn one_defect_is_one_finding_for_each_engine_with_its_shortest_script() {
    let sized = |statements, features| Finding { statements, ..finding("r", FindingKind::Crash, features) };
    let mut report = Report::from(run_with(vec![sized(9, &["sum", "join"])]));
    report.add(run_with(vec![sized(4, &["join", "sum"])]));
    report.add(Run { engine: EngineId::new("turso", "0.8"), ..run_with(vec![sized(6, &["join", "sum"])]) });
    let found: Vec<_> =
        report.findings().iter().map(|(run, f)| (run.engine.name.as_str(), f.count, f.statements)).collect();
    assert_eq!(found, [("seekdb", 2, 4), ("turso", 1, 6)]);
    assert_eq!(report.runs[0].rule("r").unwrap().status, Status::Fail);
}

#[test]
fn the_verdict_follows_the_worst_thing_that_is_not_excused() {
    let code = |run: Run, strict| Report { strict, ..run.into() }.verdict().exit_code();
    let wrong = finding("r", FindingKind::WrongResult, &[]);
    let deviation = finding("r", FindingKind::Deviation, &[]);
    let stopped = |fatal, run| Run {
        inconclusive: vec![Inconclusive { reason: "gone".into(), count: 1, fatal, ..Inconclusive::default() }],
        ..run
    };
    assert_eq!(code(run_with(vec![]), true), 0);
    assert_eq!(code(Run::default(), false), 3);
    assert_eq!(Report::default().verdict(), Verdict::Inconclusive);
    assert_eq!(code(stopped(true, run_with(vec![])), false), 3);
    assert_eq!(code(stopped(false, run_with(vec![])), false), 0);
    assert_eq!(code(stopped(true, run_with(vec![wrong.clone()])), false), 1);
    assert_eq!(code(run_with(vec![deviation.clone()]), false), 0);
    assert_eq!(code(run_with(vec![deviation]), true), 1);
    assert_eq!(code(run_with(vec![Finding { known: true, ..wrong }]), true), 0);
    assert_eq!(code(Run { mutants: vec![MutantResult::default()], ..run_with(vec![]) }, false), 1);
}

#[test]
fn json_has_the_fields_that_scripts_depend_on() {
    let mutant =
        MutantResult { name: "m".into(), caught: true, time: Duration::from_millis(100), ..MutantResult::default() };
    let run = Run { mutants: vec![mutant], ..run_with(vec![finding("table.durable", FindingKind::DataLoss, &[])]) };
    let folder = tempfile::tempdir().unwrap();
    Report::from(run).write_all(folder.path()).unwrap();

    let text = std::fs::read_to_string(folder.path().join("report.json")).unwrap();
    let json: serde_json::Value = serde_json::from_str(&text).unwrap();
    for (pointer, value) in [
        ("/format", "1"),
        ("/verdict", "\"fail\""),
        ("/totals/checks", "9"),
        ("/timing/wall_seconds", "0.0"),
        ("/rules/0/status", "\"fail\""),
        ("/findings/0/kind", "\"data-loss\""),
        ("/findings/0/engine", "\"seekdb\""),
        ("/mutants/0/seconds", "0.1"),
    ] {
        assert_eq!(json.pointer(pointer).unwrap().to_string(), value, "{pointer}");
    }
    assert!(folder.path().join(json["findings"][0]["repro"].as_str().unwrap()).is_file());
    assert_eq!(Report::read(folder.path()).unwrap().verdict(), Verdict::Fail);
    assert!(matches!(Report::from_json("r", r#"{"format": 2}"#), Err(ReportError::UnknownFormat { found: 2, .. })));
    assert!(matches!(Report::from_json("r", "[1"), Err(ReportError::Malformed { .. })));
}

#[test]
fn a_pattern_of_format_1_covers_nothing_until_an_update_gives_it_a_repro() {
    let text = "# ours\r\nFORMAT 1 \r\n\r\nrewrite.sound\tWrong-Result  having, SUM # filed\r\nr hang";
    let matching = finding("rewrite.sound", FindingKind::WrongResult, &["having", "join", "sum"]);
    let run = run_with(vec![Finding { script: "SELECT 1".into(), ..matching }]);
    assert_eq!(Known::parse("known.txt", text).unwrap().open_in(&run), Known::default());

    let updated = update("known.txt", Some(text), &run.clone().into()).unwrap();
    assert_eq!((updated.completed, updated.added), (vec!["line-4".to_owned()], vec![]));
    assert!(updated.text.contains("# ours\n"), "{}", updated.text);
    let known = Known::parse("known.txt", &updated.text).unwrap();
    let entries = Vec::from_iter(known.entries.iter().map(|it| (&*it.title, &*it.rule, it.repro.as_deref())));
    assert_eq!(entries, [("filed", "rewrite.sound", Some("SELECT 1")), ("", "r", None)]);
    assert_eq!(known.open_in(&run).entries.len(), 1);
}

#[test]
fn an_entry_of_format_2_gains_its_cures_and_keeps_every_comment() {
    let text = r#"format = 2  # one
[[finding]]
name = "ours"  # two
title = "A title"
engine = "seekdb 1"
rule = "r"
kind = "hang"
signature = "extra rows, in a new view"
# three
conditions = ["view:join"]  # four
# five
also = [
    { rule = "r", kind = "hang", signature = "", conditions = ["view:sum"] },  # six
]
repro = "SELECT 1"
"#;
    assert_eq!(Known::parse("k", text).unwrap().entries[0].signature, "extra rows");
    let mut run = run_with(vec![]);
    let fingerprint = Fingerprint { rule: "r".into(), cures: vec!["join".into()], ..Fingerprint::default() };
    run.fingerprints.insert("ours".into(), fingerprint.clone());
    let updated = update("k", Some(text), &run.into()).unwrap().text;
    assert_eq!(Known::parse("k", &updated).unwrap().entries[0].fingerprint(), Some(fingerprint));
    for kept in ["format = 3  # one", "# two", "# three", "# four", "# five", "# six", "view:sum"] {
        assert!(updated.contains(kept), "{kept}: {updated}");
    }
    assert!(Known::parse("k", &text.replace("repro =", "repo =")).unwrap_err().to_string().starts_with("k:15: "));
}

#[test]
fn a_bad_known_file_names_its_line() {
    let error = |text| Known::parse("k", text).unwrap_err().to_string();
    assert!(error("format 1\n\nr wrong-reslt").starts_with("k:3: an entry is"));
    assert!(error("format 2\nr hang").starts_with("k:1: the entries must follow"));
}

const HOSTILE: &str = "<script>x</script>]]>\"&\u{1b}[2J\r\0\u{202e}\n```\n# big";

fn hostile_report() -> Report {
    let text = || HOSTILE.to_string();
    let finding = Finding {
        summary: text(),
        missing: vec![text()],
        actual: text(),
        title: HOSTILE.lines().next().unwrap().into(),
        script: text(),
        steps: vec![ListedStep { connection: Some("c1".into()), sql: format!("SELECT '{HOSTILE}';"), remark: text() }],
        replay: text(),
        timeline: vec![TimelineEvent { second: 0, lane: text(), text: text(), ..TimelineEvent::default() }],
        ..finding(HOSTILE, FindingKind::Crash, &[HOSTILE])
    };
    Report::from(Run { engine: EngineId::new("../..", text()), notes: [text()].into(), ..run_with(vec![finding]) })
}

#[test]
fn text_from_an_engine_stays_text() {
    let report = hostile_report();
    let (run, finding) = report.findings()[0];
    let screen = report.summary(Style::default());
    let page = report.to_html();
    let junit = report.to_junit();
    let markdown = run.markdown(finding);
    for output in [&screen, &page, &junit, &markdown] {
        assert!(!output.contains(['\u{1b}', '\r', '\0', '\u{202e}']), "{output}");
    }
    assert!(screen.contains("/* c1 */ SELECT '<script>x</script>]]>\"&\\u{1b}[2J"), "{screen}");
    assert!(!page.contains("<script") && page.contains("&lt;script&gt;"));
    assert!(markdown.starts_with("# \\<script\\>") && markdown.contains("````sql\n"), "{markdown}");
    assert_eq!(finding.repro(&run.engine).matches('/').count(), 1);

    let xml = roxmltree::Document::parse(&junit).unwrap();
    let failure = xml.descendants().find(|node| node.has_tag_name("failure")).unwrap();
    assert!(failure.text().unwrap().contains("<script>x</script>]]>"));
}

#[test]
fn markdown_makes_no_markup_of_an_engines_text() {
    use pulldown_cmark::{Event as Markup, Options, Parser, Tag};
    let mut report = hostile_report();
    report.runs[0].findings[0].title = "*a* [b](c) ![d](e) <f> `g` @h #1 https://i.example | j".into();
    let (run, finding) = report.findings()[0];
    let mut headings = 0;
    let mut html = String::new();
    for markup in Parser::new_ext(&run.markdown(finding), Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH) {
        match markup {
            Markup::Start(Tag::Heading { .. }) => headings += 1,
            Markup::Start(tag @ (Tag::Link { .. } | Tag::Image { .. } | Tag::Emphasis | Tag::Table(_))) => {
                panic!("{tag:?}")
            }
            Markup::Html(text) | Markup::InlineHtml(text) => html += &text,
            // A tracker would make a mention or a link of these.
            Markup::Text(text) if headings == 1 => assert!(!text.contains(['@', '#']) && !text.contains("://")),
            _ => {}
        }
    }
    assert_eq!((headings, html.matches('<').count()), (4, 4), "{html}");
}

#[test]
fn junit_is_red_just_when_the_verdict_is_no_pass() {
    let wrong = finding("r", FindingKind::WrongResult, &[]);
    for run in [
        run_with(vec![]),
        run_with(vec![wrong.clone()]),
        run_with(vec![Finding { known: true, ..wrong }]),
        run_with(vec![finding("r", FindingKind::Deviation, &[])]),
        Run { mutants: vec![MutantResult::default()], ..run_with(vec![]) },
        Run::default(),
    ] {
        let report = Report::from(run);
        let junit = report.to_junit();
        let xml = roxmltree::Document::parse(&junit).unwrap();
        let is_red = xml.descendants().any(|node| node.has_tag_name("failure") || node.has_tag_name("error"));
        assert_eq!(is_red, report.verdict() != Verdict::Pass, "{junit}");
    }
}

#[test]
fn junit_has_only_attributes_that_the_schema_of_jenkins_allows() {
    let title = r#"a "view" disabled="1""#;
    let known = Finding { known: true, title: title.into(), ..finding("r", FindingKind::WrongResult, &[]) };
    let junit = Report::from(run_with(vec![known])).to_junit();
    let xml = roxmltree::Document::parse(&junit).unwrap();
    for node in xml.descendants() {
        let allowed: &[&str] = match node.tag_name().name() {
            "testsuites" => &["name", "tests", "failures", "errors", "time"],
            "testsuite" => &["name", "tests", "failures", "errors", "skipped", "time"],
            "testcase" => &["name", "classname", "time"],
            _ => &["type", "message"],
        };
        assert!(node.attributes().all(|it| allowed.contains(&it.name())), "{junit}");
    }
    let named = |name| xml.descendants().find(|node| node.has_tag_name(name)).unwrap();
    assert_eq!(named("testsuite").attribute("skipped"), Some("1"));
    assert!(named("skipped").text().unwrap().contains(title), "{junit}");
}

#[test]
fn the_summary_fits_a_screen_however_many_findings_there_are() {
    let long = |number: usize| Finding {
        steps: vec![ListedStep { sql: "INSERT INTO t VALUES (1);".into(), ..ListedStep::default() }; 300],
        extra: vec!["1".into(); 500],
        ..finding(&format!("rule-{}", number % 70), FindingKind::WrongResult, &[&number.to_string()])
    };
    let notes = (0..80).map(|number| format!("note {number}")).collect();
    let screen = Report::from(Run { notes, ..run_with((0..200).map(long).collect()) }).summary(Style::default());
    assert!(screen.lines().count() <= 50 && screen.ends_with("FAIL: 200 findings\n"), "{screen}");
}

#[test]
fn the_summary_shows_a_few_findings_in_full_and_ends_with_the_verdict() {
    let numbered = |number: u32| Finding {
        steps: vec![ListedStep { sql: "SELECT * FROM v;".into(), ..ListedStep::default() }],
        missing: vec!["(1)".into()],
        replay: "mvcheck replay it.slt".into(),
        ..finding("refresh.atomic", FindingKind::WrongResult, &[&number.to_string()])
    };
    let rule = RuleResult {
        id: "refresh.atomic".into(),
        text: "Rows and position move together.".into(),
        ..RuleResult::default()
    };
    let report = Report::from(Run { rules: vec![rule], ..run_with((0..8).map(numbered).collect()) });
    let screen = report.summary(Style::default());
    for part in ["move together", "    SELECT * FROM v;", "- missing  (1)", "mvcheck replay it.slt"] {
        assert_eq!(screen.matches(part).count(), 3, "{screen}");
    }
    assert!(screen.ends_with("FAIL: 8 findings\n"), "{screen}");
    assert!(report.summary(Style { color: true, verbose: false }).contains("\u{1b}[31mFAIL"));
}

#[test]
fn the_summary_leaves_out_whole_steps_of_a_long_script() {
    let step = |n| ListedStep { sql: format!("INSERT INTO t\nSELECT {n}\nFROM u\nLIMIT 1;"), ..ListedStep::default() };
    let long = Finding { steps: (0..10).map(step).collect(), ..finding("a", FindingKind::WrongResult, &[]) };
    let report = Report::from(run_with(vec![long]));
    let screen = report.summary(Style::default());
    assert!(
        screen.contains("LIMIT 1;\n    -- … 6 more steps, which the repro has\n    INSERT INTO t\n    SELECT 7"),
        "{screen}"
    );
    assert_eq!(report.summary(Style { color: false, verbose: true }).matches("LIMIT 1;").count(), 10);
}
