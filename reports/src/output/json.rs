//! The layout of `report.json`: flat lists whose items name their engine, under figures for the whole.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::report::Report;
use crate::results::baseline::Baseline;
use crate::results::digest::Digest;
use crate::results::engine::EngineId;
use crate::results::finding::{Finding, Fingerprint};
use crate::results::rule::RuleResult;
use crate::results::run::{
    ClaimTally, Curve, Inconclusive, MutantResult, Refusal, Replay, Reruns, Rewrites, Run, Timing, Totals,
};
use crate::results::shard::ShardRecord;
use crate::results::view::ViewResult;
use crate::verdict::Verdict;

pub(crate) const FORMAT: u64 = 1;

/// `verdict`, `digest`, `totals` and `timing` follow from the rest, and are worked out afresh after reading.
#[derive(Serialize, Deserialize)]
struct Document {
    format: u64,
    verdict: Verdict,
    strict: bool,
    digest: Digest,
    totals: Totals,
    timing: Timing,
    engines: Vec<EngineSummary>,
    #[serde(default)]
    views: Vec<Of<ViewResult>>,
    #[serde(default)]
    refusals: Vec<Of<Refusal>>,
    rules: Vec<Of<RuleResult>>,
    findings: Vec<Of<Filed>>,
    mutants: Vec<Of<MutantResult>>,
    situations: Vec<Of<Situation>>,
    inconclusive: Vec<Of<Inconclusive>>,
}

#[derive(Serialize, Deserialize)]
struct EngineSummary {
    name: String,
    version: String,
    verdict: Verdict,
    digest: Digest,
    totals: Totals,
    timing: Timing,
    rewrites: Rewrites,
    #[serde(default)]
    reruns: Reruns,
    #[serde(default)]
    claims: BTreeMap<String, ClaimTally>,
    #[serde(default)]
    constructs: BTreeMap<String, u64>,
    #[serde(default, skip_serializing_if = "Baseline::is_absent")]
    baseline: Baseline,
    #[serde(default)]
    shards: Vec<ShardRecord>,
    #[serde(default)]
    merged: bool,
    #[serde(default)]
    known: BTreeMap<String, Replay>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    fingerprints: BTreeMap<String, Fingerprint>,
    notes: BTreeSet<String>,
    series: Option<Curve>,
}

#[derive(Serialize, Deserialize)]
struct Of<T> {
    #[serde(flatten)]
    item: T,
    #[serde(flatten)]
    engine: EngineId,
}

#[derive(Serialize, Deserialize)]
struct Filed {
    #[serde(flatten)]
    finding: Finding,
    repro: String,
}

#[derive(Serialize, Deserialize)]
struct Situation {
    name: String,
    count: u64,
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Document::from(self).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Report {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Document::deserialize(deserializer)?.try_into().map_err(de::Error::custom)
    }
}

impl From<&Report> for Document {
    fn from(report: &Report) -> Self {
        fn listed<T>(report: &Report, items: impl Fn(&Run) -> Vec<T>) -> Vec<Of<T>> {
            let of = |run: &Run| items(run).into_iter().map(|item| Of { item, engine: run.engine.clone() }).collect();
            report.runs.iter().flat_map::<Vec<_>, _>(of).collect()
        }
        let summary = |run: &Run| EngineSummary {
            name: run.engine.name.clone(),
            version: run.engine.version.clone(),
            verdict: run.verdict(report.strict),
            digest: run.digest,
            totals: run.totals,
            timing: run.timing,
            rewrites: run.rewrites.clone(),
            reruns: run.reruns,
            claims: run.claims.clone(),
            constructs: run.constructs.clone(),
            baseline: run.baseline.clone(),
            shards: run.shards.clone(),
            merged: run.is_merged,
            known: run.known.clone(),
            fingerprints: run.fingerprints.clone(),
            notes: run.notes.clone(),
            series: run.series.clone(),
        };
        Self {
            format: FORMAT,
            verdict: report.verdict(),
            strict: report.strict,
            digest: report.digest(),
            totals: report.totals(),
            timing: report.timing(),
            engines: report.runs.iter().map(summary).collect(),
            views: listed(report, Run::concluded_views),
            refusals: listed(report, |run| run.refusals.clone()),
            rules: listed(report, |run| run.rules.clone()),
            findings: listed(report, |run| {
                let filed = |finding: &Finding| Filed { repro: finding.repro(&run.engine), finding: finding.clone() };
                run.findings.iter().map(filed).collect()
            }),
            mutants: listed(report, |run| run.mutants.clone()),
            situations: listed(report, |run| {
                run.coverage.iter().map(|(name, &count)| Situation { name: name.clone(), count }).collect()
            }),
            inconclusive: listed(report, |run| run.reasons(report.strict)),
        }
    }
}

impl TryFrom<Document> for Report {
    type Error = String;

    fn try_from(document: Document) -> Result<Self, String> {
        fn hand_out<T>(
            runs: &mut BTreeMap<EngineId, Run>,
            list: Vec<Of<T>>,
            give: fn(&mut Run, T),
        ) -> Result<(), String> {
            for Of { item, engine } in list {
                give(runs.get_mut(&engine).ok_or_else(|| format!("`engines` lacks {engine}"))?, item);
            }
            Ok(())
        }
        if document.format != FORMAT {
            return Err(format!("format {} is not {FORMAT}", document.format));
        }
        let mut runs = BTreeMap::new();
        for summary in document.engines {
            let EngineSummary { name, version, digest, totals, timing, rewrites, reruns, notes, series, .. } = summary;
            let engine = EngineId { name, version };
            let run = Run {
                shards: summary.shards,
                is_merged: summary.merged,
                known: summary.known,
                fingerprints: summary.fingerprints,
                claims: summary.claims,
                constructs: summary.constructs,
                baseline: summary.baseline,
                digest,
                totals,
                timing,
                rewrites,
                reruns,
                notes,
                series,
                ..Run::new(engine.clone())
            };
            runs.entry(engine.clone()).or_insert_with(|| Run::new(engine)).merge(run);
        }
        hand_out(&mut runs, document.rules, |run, rule| run.rules.push(rule))?;
        hand_out(&mut runs, document.findings, |run, filed| run.findings.push(filed.finding))?;
        hand_out(&mut runs, document.mutants, |run, mutant| run.mutants.push(mutant))?;
        hand_out(&mut runs, document.views, |run, view| run.views.push(view))?;
        hand_out(&mut runs, document.refusals, |run, refusal| run.refusals.push(refusal))?;
        let recorded = document.inconclusive.into_iter().filter(|reason| !reason.item.derived).collect();
        hand_out(&mut runs, recorded, |run, reason| run.inconclusive.push(reason))?;
        hand_out(&mut runs, document.situations, |run, Situation { name, count }| {
            run.coverage.insert(name, count);
        })?;

        let mut report = Self { strict: document.strict, runs: Vec::new() };
        for run in runs.into_values() {
            report.add(run);
        }
        Ok(report)
    }
}
