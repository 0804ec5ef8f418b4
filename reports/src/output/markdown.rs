//! One finding as an issue for the vendor's tracker. Its reader needs a SQL client, and not mvcheck.

use crate::results::finding::{Finding, FindingKind, is_history};
use crate::results::run::Run;
use crate::results::step::ListedStep;
use crate::text::{counted, cut, one_line, printable};

const TITLE_CHARACTERS_MAX: usize = 160;
const ROWS_MAX: usize = 40;
const SHAPES_MAX: usize = 5;

impl Run {
    pub fn markdown(&self, finding: &Finding) -> String {
        let mut facts = vec![
            format!("- Engine: {}", code(&self.engine.label_with_version())),
            format!("- Symptom: {}", symptom(finding.kind)),
        ];
        if let (verb, list @ [_, ..]) = finding.circumstances() {
            facts.push(format!("- It {verb}: {}", code(&list.join(", "))));
        }
        facts.extend(finding.also_seen().iter().take(SHAPES_MAX).map(|shape| format!("- Also seen {}", prose(shape))));
        if finding.confirmed == Some(false) {
            facts.push("- Not confirmed: the script did not fail again from an empty database".into());
        }
        let title = format!("# {}", prose(&cut(&finding.title, TITLE_CHARACTERS_MAX)));
        let parts = [
            vec![title, facts.join("\n")],
            if is_history(&finding.script) { proof(&finding.steps) } else { reproduction(&finding.steps) },
            self.users_view(finding)
                .map_or(Vec::new(), |(_, text)| vec!["## The view before shrinking".into(), fenced("sql", text)]),
            expected(finding, self.rule_text(&finding.rule)),
            actual(finding),
            with_mvcheck(finding),
        ];
        parts.concat().join("\n\n") + "\n"
    }
}

fn symptom(kind: FindingKind) -> &'static str {
    match kind {
        FindingKind::WrongResult => "a wrong result",
        FindingKind::DataLoss => "committed data is lost",
        FindingKind::Crash => "a crash",
        FindingKind::Hang => "a statement that does not end",
        FindingKind::Error => "an unexpected error",
        FindingKind::Deviation => "behaviour that differs from the manual",
    }
}

fn proof(steps: &[ListedStep]) -> Vec<String> {
    let advice = "It is a race, from a saved history. The last statement shows it.";
    vec![
        "## What happened".into(),
        advice.into(),
        fenced("sql", &Vec::from_iter(steps.iter().map(ListedStep::text)).join("\n")),
    ]
}

fn reproduction(steps: &[ListedStep]) -> Vec<String> {
    let sql = steps.iter().map(ListedStep::text).collect::<Vec<_>>().join("\n");
    let mut advice = vec!["Run this in an empty database. The last step goes wrong."];
    if steps.iter().any(|step| step.connection.is_some()) {
        advice.push("Each name in `/* */` is a connection of its own.");
    }
    if steps.iter().any(|step| step.sql.is_empty() && !step.remark.is_empty()) {
        advice.push("A line with only a comment is a step that is not SQL.");
    }
    if printable(&sql) != sql {
        advice.push("Characters that cannot be shown are spelt out, as in `\\u{1b}`: put the real ones back.");
    }
    vec!["## To reproduce".into(), advice.join(" "), fenced("sql", &sql)]
}

fn expected(finding: &Finding, rule: &str) -> Vec<String> {
    let mut parts = vec!["## Expected".into(), format!("Rule {}: {}", code(&finding.rule), prose(rule))];
    match &finding.right_rows {
        _ if !finding.expected.is_empty() => parts.push(fenced("text", &finding.expected)),
        Some(rows) if rows.is_empty() => parts.push("The last step returns no rows.".into()),
        Some(rows) => parts.extend(["The last step returns:".into(), fenced("text", &first_rows(rows, ""))]),
        None => {}
    }
    parts
}

fn actual(finding: &Finding) -> Vec<String> {
    let mut parts = vec!["## Actual".into(), fenced("text", &finding.summary)];
    if !finding.actual.is_empty() {
        parts.push(fenced("text", &finding.actual));
    }
    let sides = [("missing", "-", &finding.missing), ("extra", "+", &finding.extra)];
    let (legend, diff): (Vec<String>, Vec<String>) = (sides.iter().filter(|(.., rows)| !rows.is_empty()))
        .map(|(word, mark, rows)| {
            (format!("{} {word} (`{mark}`)", counted(rows.len(), "row")), first_rows(rows, &format!("{mark} ")))
        })
        .unzip();
    if !diff.is_empty() {
        parts.extend([format!("The result has {}:", legend.join(" and ")), fenced("diff", &diff.join("\n"))]);
    }
    parts
}

fn with_mvcheck(finding: &Finding) -> Vec<String> {
    if finding.replay.is_empty() {
        return Vec::new();
    }
    vec![
        format!(
            "<details><summary>The same as {}, which mvcheck replays</summary>",
            if is_history(&finding.script) { "a history" } else { "a sqllogictest script" }
        ),
        fenced("sh", &one_line(&finding.replay)),
        fenced("text", finding.script.trim_end()),
        "</details>".into(),
    ]
}

fn first_rows(rows: &[String], mark: &str) -> String {
    let mut lines: Vec<String> = rows.iter().take(ROWS_MAX).map(|row| format!("{mark}{}", one_line(row))).collect();
    if rows.len() > ROWS_MAX {
        lines.push(format!("… and {} more", rows.len() - ROWS_MAX));
    }
    lines.join("\n")
}

/// Trackers find links, mentions and issue numbers after they undo escapes, but leave code alone.
fn prose(text: &str) -> String {
    let word = |word: &str| {
        if word.contains(['@', '#']) || word.contains("://") || word.contains("www.") {
            return code(word);
        }
        word.chars().flat_map(|it| "\\`*_[]<>&|~$".contains(it).then_some('\\').into_iter().chain([it])).collect()
    };
    one_line(text).split(' ').map(word).collect::<Vec<_>>().join(" ")
}

/// More backticks than the text has in a row, so that it cannot close them.
fn backticks(text: &str, at_least: usize) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(at_least.max(longest + 1))
}

fn code(text: &str) -> String {
    let ticks = backticks(text, 1);
    let pad = if text.contains('`') || text.is_empty() { " " } else { "" };
    format!("{ticks}{pad}{}{pad}{ticks}", one_line(text))
}

fn fenced(language: &str, text: &str) -> String {
    let fence = backticks(text, 3);
    format!("{fence}{language}\n{}\n{fence}", printable(text))
}
