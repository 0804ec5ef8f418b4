//! Known findings, format 1. An entry has no repro, and covers whatever has at least its features.
//!
//! ```text
//! format 1
//! rewrite.sound wrong-result query:having, query:group-by  # the view's HAVING is dropped
//! ```

use std::fmt;

use strum::VariantNames;

use crate::results::finding::{Finding, FindingKind};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    pub line: usize,
    pub rule: String,
    pub kind: FindingKind,
    pub features: Vec<String>,
}

/// The error is a line, and what is wrong with it.
pub(super) fn parse(text: &str) -> Result<Vec<Pattern>, (usize, String)> {
    let text = text.replace("\r\n", "\n");
    let mut patterns = Vec::new();
    let mut has_format = false;
    for (line, content) in (1..).zip(text.split(['\n', '\r'])) {
        let content = content.split('#').next().unwrap_or_default().to_lowercase();
        let words: Vec<&str> = content.split(is_separator).filter(|word| !word.is_empty()).collect();
        let bad_entry = || {
            (line, format!("an entry is a rule, then one of {}, then any features", FindingKind::VARIANTS.join(", ")))
        };
        match words[..] {
            [] => {}
            ["format", "1"] => has_format = true,
            _ if !has_format => {
                return Err((line, "the entries must follow a line that says `format = 2` or `format 1`".into()));
            }
            [_] => return Err(bad_entry()),
            [rule, kind, ref features @ ..] => patterns.push(Pattern {
                line,
                rule: rule.into(),
                kind: kind.parse().map_err(|_| bad_entry())?,
                features: features.iter().map(ToString::to_string).collect(),
            }),
        }
    }
    Ok(patterns)
}

impl Pattern {
    /// The rule and the kind are the same, and the finding has at least the entry's features.
    pub(super) fn matches(&self, finding: &Finding) -> bool {
        // The format is older than the rules for each kind of view, and lists their findings under the general one.
        let of_a_kind = ["refresh.every-write", "refresh.eventual", "refresh.insert-only", "refresh.window"];
        let is_split = |rule: &str| self.rule == "refresh.equals-recompute" && of_a_kind.contains(&rule);
        self.kind == finding.kind
            && (self.rule == word(&finding.rule) || is_split(&finding.rule))
            && self.features.iter().all(|feature| finding.features.iter().any(|found| word(found) == *feature))
    }
}

fn is_separator(character: char) -> bool {
    character.is_whitespace() || character.is_control() || character == ',' || character == '#'
}

/// A name as the file spells it.
fn word(name: &str) -> String {
    name.to_lowercase().replace(is_separator, "-")
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.rule, self.kind, self.features.join(" "))
    }
}
