//! One finding as an issue for the vendor's tracker.

use crate::finding::Finding;
use crate::run::Run;
use crate::text::{one_line, printable};

impl Run {
    pub fn markdown(&self, finding: &Finding) -> String {
        let mut facts = vec![
            format!("- Engine: {}", code(&self.engine.to_string())),
            format!("- Kind: {}", finding.kind),
            format!("- Rule: {} {}", code(&finding.rule), prose(self.rule_text(&finding.rule))),
        ];
        if !finding.features.is_empty() {
            facts.push(format!("- Uses: {}", code(&finding.features.join(", "))));
        }
        let mut parts = vec![
            format!("# {}", prose(&finding.summary)),
            facts.join("\n"),
            format!("## To reproduce\n\nIn an empty database:\n\n{}", fenced("sql", &finding.sql().join("\n"))),
        ];
        parts.extend(finding.sides().map(|(side, text)| format!("The {side} outcome:\n\n{}", fenced("text", text))));
        let diff: Vec<String> = finding.diff().collect();
        if !diff.is_empty() {
            parts.push(format!("Rows missing (-) and extra (+):\n\n{}", fenced("diff", &diff.join("\n"))));
        }
        if !finding.replay.is_empty() {
            parts.push(format!("## With mvcheck\n\n{}", fenced("sh", &finding.replay)));
            parts.push(fenced("text", finding.script.trim_end()));
        }
        parts.join("\n\n") + "\n"
    }
}

fn prose(text: &str) -> String {
    let mut escaped = String::new();
    for character in one_line(text).chars() {
        if "\\`*_[]<>&#|~$!@:".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

/// More backticks than the text has in a row, so that it cannot close them.
fn backticks(text: &str, at_least: usize) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(at_least.max(longest + 1))
}

fn code(text: &str) -> String {
    let (ticks, pad) = (backticks(text, 1), if text.contains('`') { " " } else { "" });
    format!("{ticks}{pad}{}{pad}{ticks}", one_line(text))
}

fn fenced(language: &str, text: &str) -> String {
    let fence = backticks(text, 3);
    format!("{fence}{language}\n{}\n{fence}", printable(text))
}
