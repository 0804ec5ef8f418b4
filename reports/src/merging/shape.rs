//! When two failures are one defect. `docs/findings.md` has an example, and how well the rules do.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::results::finding::FindingKind;

/// One way in which a defect shows: what is broken, how, and what the shrinker could not take out.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shape {
    pub rule: String,
    pub kind: FindingKind,
    /// Empty in a report from before there were signatures.
    #[serde(default)]
    pub signature: String,
    #[serde(rename = "conditions")]
    pub features: Vec<String>,
}

/// The machinery that rows pass through, in order. A defect in one stage also shows in those after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Machinery<'a> {
    Table,
    Log,
    View,
    Rewrite,
    Other(&'a str),
}

const AGGREGATE: &str = "view:aggregate";
const REMOVAL: &str = "write:removal";
/// A statement is seen or left half done.
const INTERRUPTION: &str = "step:interruption";
const KINDS_OF_VIEW: [&str; 4] = ["view:projection", "view:insert-only", "view:eventual", "view:real-time"];
/// These turn into each other as rows come and go: a row that is not removed is also a wrong count.
const OF_ROWS: [&str; 3] = ["missing rows", "extra rows", "wrong values"];
const IN_A_NEW_VIEW: &str = ", in a new view";

impl Shape {
    /// The conditions that one of its features meets. Different ways to the same state count as one condition.
    pub fn met_by<'a>(&self, feature: &'a str) -> Vec<&'a str> {
        let has = |wanted: &str| self.features.iter().any(|other| other == wanted);
        match feature {
            "view:group-by" | "view:scalar-aggregate" | "view:distinct" => vec![AGGREGATE],
            "view:avg" | "view:variance" | "view:count-column" => vec!["view:sum"],
            "write:overwrite" | "ddl:truncate" => vec![REMOVAL],
            "step:time" | "step:purge" => vec!["step:background"],
            "step:overlap" | "fault:injected-error" => vec![INTERRUPTION],
            "step:transaction" if has("step:second-connection") => vec![INTERRUPTION],
            "view:outer-join" | "view:conditional" | "query:outer-join" | "query:conditional" => {
                vec![feature, "data:null"]
            }
            // A projection is read by its own query.
            _ if has("view:projection")
                && feature.strip_prefix("query:").is_some_and(|it| has(&format!("view:{it}"))) =>
            {
                vec![]
            }
            "query:group-by" | "query:scalar-aggregate" => vec!["query:aggregate"],
            "query:avg" | "query:variance" | "query:count-column" => vec!["query:sum"],
            "ddl:alter-table" if has("ddl:truncate") => vec![],
            // The narrower form of another feature, which the shrinker keeps when it happens to be the shorter way.
            "view:self-join" | "query:self-join" | "view:computed-key" | "query:computed-key" | "write:update"
            | "write:upsert" | "fault:crash" | "type:bigint" | "view:scheduled" => vec![],
            // How the defect is brought to light, and not what causes it.
            "data:no-rows"
            | "step:second-connection"
            | "step:setting"
            | "query:binlog"
            | "view:any"
            | "view:constant" => vec![],
            _ if feature.starts_with("error:") => vec![],
            _ => vec![feature],
        }
    }

    pub fn conditions(&self) -> BTreeSet<&str> {
        self.features.iter().flat_map(|feature| self.met_by(feature)).collect()
    }

    /// Whether the other, which has been shrunk too, is this defect again.
    pub fn explains(&self, other: &Self) -> bool {
        let own = self.conditions();
        let others = other.conditions();
        if !own.is_subset(&others) {
            return false;
        }
        let needs_the_same = others.difference(&own).all(|it| KINDS_OF_VIEW.contains(it));
        if self.plain_kind() != other.plain_kind() {
            // Wrong rows make a later statement fail.
            return (self.plain_kind(), other.kind) == (FindingKind::WrongResult, FindingKind::Error)
                && needs_the_same
                && !own.is_empty();
        }
        if self.stage() != other.stage() {
            let is_upstream = self.stage() < other.stage() && other.stage() <= Machinery::Rewrite;
            return is_upstream && needs_the_same && !own.is_empty() && self.shows_like(other);
        }
        if needs_the_same {
            return self.shows_like(other);
        }
        if own.is_empty() {
            // It would explain everything, which is fair only if no view can even be built.
            return self.signature == other.signature && self.signature.ends_with(IN_A_NEW_VIEW);
        }
        // The shrinker has tried the other's view as a plain copy of its table, and that did not fail.
        let is_of_query = |it: &&str| it.starts_with("view:") && !KINDS_OF_VIEW.contains(it);
        let is_of_rows = |it: &&str| ["write:", "data:", "type:"].iter().any(|group| it.starts_with(group));
        if self.stage() == Machinery::View && own.iter().all(is_of_rows) && others.iter().any(is_of_query) {
            return false;
        }
        // Most failures have an aggregate and a removal, so those alone are weak evidence.
        let is_telling = own.iter().any(|it| ![AGGREGATE, REMOVAL].contains(it));
        self.symptom() == other.symptom() || (is_telling && self.shows_like(other))
    }

    /// Whether the other shows in just the same way and has all of its conditions, among any others.
    pub fn is_within(&self, other: &Self) -> bool {
        (self.kind, self.stage(), self.symptom()) == (other.kind, other.stage(), other.symptom())
            && self.conditions().is_subset(&other.conditions())
    }

    /// Whether nothing tells them apart, but perhaps a signature that is not known.
    pub fn is_same_as(&self, other: &Self) -> bool {
        (&self.rule, self.kind) == (&other.rule, other.kind)
            && (self.signature == other.signature || self.signature.is_empty())
            && self.conditions() == other.conditions()
    }

    /// A shape comes before all that it explains.
    pub(crate) fn generality(&self) -> impl Ord {
        (self.conditions().len(), self.kind == FindingKind::Error, self.stage(), self.features.len())
    }

    /// An error, a crash, a wrong order and a wrong type are each like nothing but themselves.
    fn shows_like(&self, other: &Self) -> bool {
        let is_of_rows = |shape: &Self| {
            let has_error = shape.features.iter().any(|feature| feature.starts_with("error:"));
            let is_complaint =
                shape.kind == FindingKind::WrongResult && !has_error && !shape.signature.starts_with("wrong ");
            OF_ROWS.contains(&shape.symptom()) || is_complaint
        };
        self.symptom() == other.symptom() || (is_of_rows(self) && is_of_rows(other))
    }

    fn symptom(&self) -> &str {
        self.signature.trim_end_matches(IN_A_NEW_VIEW)
    }

    fn plain_kind(&self) -> FindingKind {
        if self.kind == FindingKind::DataLoss { FindingKind::WrongResult } else { self.kind }
    }

    fn stage(&self) -> Machinery<'_> {
        match self.rule.split('.').next().unwrap_or_default() {
            "table" => Machinery::Table,
            "log" | "mlog" | "binlog" | "purge" => Machinery::Log,
            "refresh" | "housekeeping" => Machinery::View,
            "rewrite" if self.features.iter().any(|feature| feature == "view:projection") => Machinery::View,
            "rewrite" => Machinery::Rewrite,
            other => Machinery::Other(other),
        }
    }
}
