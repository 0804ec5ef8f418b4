//! One defect, with the smallest script known to show it.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::engine::EngineId;
use super::rule::Status;
use super::step::{ListedStep, TimelineEvent};

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum FindingKind {
    #[default]
    WrongResult,
    DataLoss,
    Crash,
    Hang,
    Error,
    /// The engine differs from a vendor's manual, and breaks no law.
    Deviation,
}

impl FindingKind {
    pub fn status(self) -> Status {
        if self == Self::Deviation { Status::Deviates } else { Status::Fail }
    }
}

/// What makes other failures the same as a finding's, besides the rule and the kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Grouping {
    /// Having just these features. A script's findings are so.
    #[default]
    Features,
    /// Being the same defect. It has been shrunk in full.
    #[serde(rename = "trigger")]
    Conditions,
    /// Nothing else: one example stands for a deviation, or for the failures that were not shrunk.
    Rule,
}

/// What triage has found out about a defect, in the words that files store.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Fingerprint {
    pub rule: String,
    pub kind: FindingKind,
    pub signature: String,
    /// How the rows are wrong, if the model has worked that out.
    pub mistake: Option<String>,
    /// Each alone makes the shrunk repro pass. The narrowest is first.
    pub cures: Vec<String>,
}

/// Another way in which a finding's defect has shown.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Folded {
    pub rule: String,
    pub special_case_of: Option<String>,
    /// `None` is the finding's own.
    #[serde(default)]
    pub kind: Option<FindingKind>,
    #[serde(default)]
    pub signature: String,
    pub features: Vec<String>,
    #[serde(default)]
    pub fingerprint: Option<Fingerprint>,
    pub count: u64,
    #[serde(default)]
    pub first_seed: Option<u64>,
}

/// Its fingerprint identifies a finding, or else its rule, kind, signature and features. The rest is its best example.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Finding {
    pub rule: String,
    pub kind: FindingKind,
    /// How it shows, with no names and no numbers: an error, the place of a panic, or how the rows differ.
    #[serde(default)]
    pub signature: String,
    /// What the shrunk scenario uses.
    pub features: Vec<String>,
    /// `None` if triage has not examined it.
    #[serde(default)]
    pub fingerprint: Option<Fingerprint>,
    pub count: u64,
    pub known: bool,
    /// The entry that covers it: its name, and its link.
    #[serde(default)]
    pub known_as: Option<String>,
    pub statements: usize,
    /// Its example's.
    pub seed: Option<u64>,
    /// The lowest seed of the failures that it counts, less those that are folded into it.
    #[serde(default)]
    pub first_seed: Option<u64>,
    /// What went wrong, in a line.
    #[serde(default)]
    pub title: String,
    /// The same in full, after its place in a script if it has one.
    pub summary: String,
    pub missing: Vec<String>,
    pub extra: Vec<String>,
    pub expected: String,
    pub actual: String,
    /// The last is the one that goes wrong.
    #[serde(default)]
    pub steps: Vec<ListedStep>,
    /// What the last step should return, if that is known.
    #[serde(default)]
    pub right_rows: Option<Vec<String>>,
    /// The text of the `.slt` repro.
    pub script: String,
    /// The command that runs it again.
    pub replay: String,
    /// Whether the repro failed again from an empty database. `None` if it was not run.
    #[serde(default)]
    pub confirmed: Option<bool>,
    /// The user's file, if only its own literal results show the failure and `script` cannot hold them.
    #[serde(default)]
    pub replay_file: Option<String>,
    pub timeline: Vec<TimelineEvent>,
    #[serde(default)]
    pub grouping: Grouping,
    /// The plainer rule, if this one is that rule under special circumstances.
    #[serde(default)]
    pub special_case_of: Option<String>,
    /// `count` includes theirs.
    #[serde(default)]
    pub folded: Vec<Folded>,
    /// The table or view that its last step names.
    #[serde(default)]
    pub subject: Option<String>,
}

impl Finding {
    /// The fingerprint, if the finding stands for every failure that has it. A script's stands for that script alone.
    pub fn defect(&self) -> Option<&Fingerprint> {
        self.fingerprint.as_ref().filter(|_| self.grouping == Grouping::Conditions)
    }

    /// Its own rule, and those of the failures that are folded into it.
    pub fn rules(&self) -> impl Iterator<Item = &str> {
        [self.rule.as_str()].into_iter().chain(self.folded.iter().map(|group| group.rule.as_str()))
    }

    /// The lowest seed that has shown its defect in any way.
    pub(crate) fn discovered_at(&self) -> Option<u64> {
        self.folded.iter().filter_map(|it| it.first_seed).chain(self.first_seed).min()
    }

    /// Whether it turns the verdict to fail.
    pub fn fails(&self, strict: bool) -> bool {
        !self.known && (strict || self.kind != FindingKind::Deviation)
    }

    /// Where the script goes, relative to the report. It depends only on the engine and the finding's identity.
    pub fn repro(&self, engine: &EngineId) -> String {
        format!("repros/{}.{}", self.file_stem(engine), if is_history(&self.script) { "history" } else { "slt" })
    }

    pub(crate) fn file_stem(&self, engine: &EngineId) -> String {
        let examined = self.fingerprint.iter().flat_map(|it| it.cures.iter().chain(&it.mistake));
        let own = self.features.iter().filter(|_| self.defect().is_none());
        let mut features: Vec<&str> = own.chain(examined).map(String::as_str).collect();
        features.sort_unstable();
        features.dedup();
        let kind = self.kind.to_string();
        let features = features.join("\n");
        let identity = [&engine.name, &engine.version, &self.rule, &kind, &features];
        let signature = Some(&self.signature).filter(|signature| !signature.is_empty());
        let hash =
            xxh3_64(&Vec::from_iter(identity.into_iter().chain(signature).flat_map(|part| part.bytes().chain([0]))));
        // A shrunk finding may have the same features, and has a file of its own.
        let mark = if self.grouping == Grouping::Rule { "-example" } else { "" };
        format!("{}-{}-{:010x}{mark}", file_safe(&engine.name), file_safe(&self.rule), hash >> 24)
    }

    /// The rows missing and extra, as the lines of a diff.
    pub(crate) fn diff(&self) -> impl Iterator<Item = String> {
        self.missing.iter().map(|row| format!("- {row}")).chain(self.extra.iter().map(|row| format!("+ {row}")))
    }

    /// The two sides that are not blank, each with its name.
    pub(crate) fn sides(&self) -> impl Iterator<Item = (&str, &str)> {
        [("expected", self.expected.as_str()), ("actual", &self.actual)]
            .into_iter()
            .filter(|(_, text)| !text.is_empty())
    }
}

/// Whether a repro is no script, but the operations of a concurrent history that prove a finding.
pub fn is_history(repro: &str) -> bool {
    repro.starts_with("{\"history\":")
}

fn file_safe(name: &str) -> String {
    name.chars().take(48).map(|c| if c.is_ascii_alphanumeric() || c == '.' || c == '-' { c } else { '_' }).collect()
}
