//! Known findings, format 1. An entry is a pattern with no repro, and covers nothing until it has been given one.
//!
//! ```text
//! format 1
//! rewrite.sound wrong-result query:having, query:group-by  # the view's HAVING is dropped
//! ```

use strum::VariantNames;

use super::{KnownFinding, Problem};
use crate::results::finding::{Finding, FindingKind};

pub(super) enum Line {
    /// Without its `#`.
    Comment(String),
    /// Its comment is its title.
    Pattern(Box<KnownFinding>),
}

pub(super) fn parse(text: &str) -> Result<Vec<Line>, Problem> {
    let text = text.replace("\r\n", "\n");
    let mut lines = Vec::new();
    let mut has_format = false;
    for (line, content) in (1..).zip(text.split(['\n', '\r'])) {
        let (content, comment) =
            content.split_once('#').map_or((content, None), |(code, comment)| (code, Some(comment)));
        let comment = comment.map(|comment| comment.replace(char::is_control, " "));
        let content = content.to_lowercase();
        let words: Vec<&str> = content.split(is_separator).filter(|word| !word.is_empty()).collect();
        let bad_entry = || {
            (line, format!("an entry is a rule, then one of {}, then any features", FindingKind::VARIANTS.join(", ")))
        };
        match words[..] {
            [] | ["format", "1"] => {
                has_format |= !words.is_empty();
                lines.extend(comment.map(Line::Comment));
            }
            _ if !has_format => {
                return Err((line, "the entries must follow a line that says `format = 3` or `format 1`".into()));
            }
            [_] => return Err(bad_entry()),
            [rule, kind, ref features @ ..] => lines.push(Line::Pattern(Box::new(KnownFinding {
                name: format!("line-{line}"),
                title: comment.unwrap_or_default().trim().into(),
                rule: rule.into(),
                kind: kind.parse().map_err(|_| bad_entry())?,
                conditions: features.iter().map(ToString::to_string).collect(),
                ..KnownFinding::default()
            }))),
        }
    }
    Ok(lines)
}

/// The rule and the kind are the same, and the finding has at least the pattern's features.
pub(super) fn matches(pattern: &KnownFinding, finding: &Finding) -> bool {
    // The format is older than the rules for each kind of view, and lists their findings under the general one.
    let of_a_kind = ["refresh.every-write", "refresh.eventual", "refresh.insert-only", "refresh.window"];
    let is_split = |rule: &str| pattern.rule == "refresh.equals-recompute" && of_a_kind.contains(&rule);
    pattern.kind == finding.kind
        && (pattern.rule == word(&finding.rule) || is_split(&finding.rule))
        && pattern.conditions.iter().all(|feature| finding.features.iter().any(|found| word(found) == *feature))
}

fn is_separator(character: char) -> bool {
    character.is_whitespace() || character.is_control() || character == ',' || character == '#'
}

/// A name as the file spells it.
fn word(name: &str) -> String {
    name.to_lowercase().replace(is_separator, "-")
}
