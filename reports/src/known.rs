//! The known-findings file: defects that are reported, and do not fail the run.
//!
//! ```text
//! format 1
//! rewrite.sound wrong-result query:having, query:group-by  # the view's HAVING is dropped
//! ```

use std::fmt;

use strum::VariantNames;

use crate::finding::{Finding, Kind};
use crate::report::Report;
use crate::text::one_line;

const FORMAT: &str = "1";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Known {
    pub entries: Vec<KnownFinding>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KnownFinding {
    pub rule: String,
    pub kind: Kind,
    pub features: Vec<String>,
    pub comment: String,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KnownError {
    #[error("{file}:{line}: the entries must follow a line that says `format {FORMAT}`")]
    UnknownFormat { file: String, line: usize },
    #[error("{file}:{line}: an entry is a rule, then one of {}, then any features", Kind::VARIANTS.join(", "))]
    BadEntry { file: String, line: usize },
}

impl Known {
    /// `file` is for messages.
    pub fn parse(file: &str, text: &str) -> Result<Self, KnownError> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let (mut entries, mut has_format) = (Vec::new(), false);
        for (line, content) in (1..).zip(text.split(['\n', '\r'])) {
            let (content, comment) = content.split_once('#').unwrap_or((content, ""));
            let content = content.to_lowercase();
            let words: Vec<&str> = content.split(is_separator).filter(|word| !word.is_empty()).collect();
            let bad_entry = || KnownError::BadEntry { file: file.into(), line };
            match words[..] {
                [] => {}
                ["format", FORMAT] => has_format = true,
                _ if !has_format => {
                    return Err(KnownError::UnknownFormat { file: file.into(), line });
                }
                [_] => return Err(bad_entry()),
                [rule, kind, ref features @ ..] => entries.push(KnownFinding {
                    rule: rule.into(),
                    kind: kind.parse().map_err(|_| bad_entry())?,
                    features: features.iter().map(ToString::to_string).collect(),
                    comment: comment.trim().into(),
                }),
            }
        }
        Ok(Self { entries })
    }

    /// An entry for each of the report's findings.
    pub fn from_report(report: &Report) -> Self {
        let entry = |finding: &Finding| KnownFinding {
            rule: word(&finding.rule),
            kind: finding.kind,
            features: finding.features.iter().map(|feature| word(feature)).collect(),
            comment: one_line(&finding.summary).trim().into(),
        };
        let mut entries: Vec<_> = report.runs.iter().flat_map(|run| &run.findings).map(entry).collect();
        entries.sort_by_key(KnownFinding::identity);
        entries.dedup_by_key(|entry| entry.identity());
        Self { entries }
    }

    pub fn covers(&self, finding: &Finding) -> bool {
        self.entries.iter().any(|entry| entry.matches(finding))
    }

    /// Marks each of the report's findings as known or not.
    pub fn mark(&self, report: &mut Report) {
        for finding in report.runs.iter_mut().flat_map(|run| &mut run.findings) {
            finding.known = self.covers(finding);
        }
    }

    /// The entries that match nothing in the report: fixed, or not reached by this run.
    pub fn unseen(&self, report: &Report) -> Vec<&KnownFinding> {
        let findings = report.findings();
        self.entries.iter().filter(|entry| !findings.iter().any(|(_, finding)| entry.matches(finding))).collect()
    }
}

impl KnownFinding {
    /// The rule and the kind are the same, and the finding has at least the entry's features.
    pub fn matches(&self, finding: &Finding) -> bool {
        let has = |feature: &String| finding.features.iter().any(|found| word(found) == word(feature));
        // Format 1 is older than the rules for each kind of view, and lists their findings under the general one.
        let of_a_kind = ["refresh.every-write", "refresh.eventual", "refresh.insert-only", "refresh.window"];
        let is_split = word(&self.rule) == "refresh.equals-recompute" && of_a_kind.contains(&&*finding.rule);
        self.kind == finding.kind
            && (is_split || word(&self.rule) == word(&finding.rule))
            && self.features.iter().all(has)
    }

    fn identity(&self) -> (String, Kind, Vec<String>) {
        (self.rule.clone(), self.kind, self.features.clone())
    }
}

fn is_separator(character: char) -> bool {
    character.is_whitespace() || character.is_control() || character == ',' || character == '#'
}

/// A name as the file spells it.
fn word(name: &str) -> String {
    name.to_lowercase().replace(is_separator, "-")
}

impl fmt::Display for KnownFinding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{} {} {}", self.rule, self.kind, self.features.join(", ")).trim_end())?;
        if self.comment.is_empty() { Ok(()) } else { write!(f, "  # {}", one_line(&self.comment)) }
    }
}

/// The text of the file.
impl fmt::Display for Known {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "# Findings that mvcheck reports without failing: a rule, a kind, then features.")?;
        writeln!(f, "# An entry covers any finding that has at least its features.")?;
        writeln!(f, "format {FORMAT}\n")?;
        self.entries.iter().try_for_each(|entry| writeln!(f, "{entry}"))
    }
}
