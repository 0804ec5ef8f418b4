//! Applies triage to a report: which findings are known, and which are one defect.

use std::mem;

use mvcheck_reports::{Finding, FindingKind, Fingerprint, Folded, Grouping, Known, KnownFinding, Report, joined};
use mvcheck_sim::Diagnosis;

use crate::report::diagnosis_of;

/// Marks the known findings, if there is a file of them, and then makes one finding of each defect.
pub fn settle(report: &mut Report, known: Option<&Known>) {
    for run in &mut report.runs {
        if let Some(open) = known.map(|known| known.open_in(run)) {
            for finding in &mut run.findings {
                finding.known_as = entry_for(&open, finding).map(KnownFinding::label);
                finding.known = finding.known_as.is_some();
            }
        }
        run.findings = folded(mem::take(&mut run.findings));
    }
}

/// Of the entries that cover the finding, the one that says the most about it.
pub fn entry_for<'a>(open: &'a Known, finding: &Finding) -> Option<&'a KnownFinding> {
    let covering = open.entries.iter().filter(|entry| covers(entry, finding));
    let closeness =
        |entry: &&KnownFinding| (entry.fingerprint() == finding.fingerprint, entry.cures.as_ref().map(Vec::len));
    covering.rev().max_by_key(closeness)
}

fn covers(entry: &KnownFinding, finding: &Finding) -> bool {
    let shows_alike = (&entry.rule, entry.kind) == (&finding.rule, finding.kind);
    match (diagnosis(entry.fingerprint().as_ref()), diagnosis(finding.fingerprint.as_ref())) {
        (Some(defect), Some(found)) => defect.explains(&found),
        // One example says all that there is to say about a deviation.
        _ if finding.kind == FindingKind::Deviation && finding.seed.is_some() => shows_alike,
        // No experiment can be made on a saved history, a suite's hang or a literal result, so it must be just the same.
        _ => {
            let is_same_repro = entry.repro.as_ref() == Some(&finding.script);
            let has_same_features = entry.cures.is_none() && entry.conditions == finding.features;
            shows_alike && entry.signature == finding.signature && (is_same_repro || has_same_features)
        }
    }
}

fn diagnosis(fingerprint: Option<&Fingerprint>) -> Option<Diagnosis> {
    diagnosis_of(fingerprint?).ok()
}

/// Counts each finding with the nearest more general one that explains it, or that the same entry covers.
///
/// The result depends on the set of fingerprints alone, so merged shards have the findings of the unsharded run. What
/// is folded stays so whatever is added, and needs no example.
fn folded(findings: Vec<Finding>) -> Vec<Finding> {
    let mut defects = Vec::new();
    let mut others = Vec::new();
    for finding in joined(findings.into_iter().flat_map(unfolded).collect()) {
        match diagnosis(finding.defect()) {
            Some(diagnosis) => defects.push((diagnosis, finding)),
            None => others.push(finding),
        }
    }
    defects.sort_by_key(|(diagnosis, _)| diagnosis.generality());

    let mut findings: Vec<Finding> = Vec::new();
    // Each diagnosis so far, with the index of its finding.
    let mut placed: Vec<(Diagnosis, usize)> = Vec::new();
    for (diagnosis, finding) in defects {
        let is_same_defect = |(earlier, index): &&(Diagnosis, usize)| {
            findings[*index].known_as == finding.known_as && (finding.known || earlier.explains(&diagnosis))
        };
        let has_no_example = finding.script.is_empty();
        let nearest = placed
            .iter()
            .rfind(is_same_defect)
            .or_else(|| placed.iter().rfind(|(earlier, _)| has_no_example && earlier.explains(&diagnosis)));
        let index = nearest.map_or(findings.len(), |(_, index)| *index);
        placed.push((diagnosis, index));
        match findings.get_mut(index) {
            Some(general) => {
                let Finding { rule, special_case_of, kind, signature, fingerprint, count, first_seed, .. } = finding;
                general.count = general.count.saturating_add(count);
                general.folded.push(Folded {
                    rule,
                    special_case_of,
                    kind: Some(kind),
                    signature,
                    // They were its example's, and shards keep other examples than a whole run does.
                    features: Vec::new(),
                    fingerprint,
                    count,
                    first_seed,
                });
            }
            None => findings.push(finding),
        }
    }
    joined([findings, others].concat())
}

/// What an earlier release has folded has no fingerprint, and stays where it is.
fn unfolded(mut finding: Finding) -> Vec<Finding> {
    let mut findings = Vec::new();
    for group in Vec::from_iter(finding.folded.extract_if(.., |group| group.fingerprint.is_some())) {
        let Folded { rule, special_case_of, kind, signature, features, fingerprint, count, first_seed } = group;
        finding.count = finding.count.saturating_sub(count);
        findings.push(Finding {
            rule,
            special_case_of,
            kind: kind.unwrap_or(finding.kind),
            signature,
            features,
            fingerprint,
            count,
            first_seed,
            grouping: Grouping::Conditions,
            known: finding.known,
            known_as: finding.known_as.clone(),
            ..Finding::default()
        });
    }
    findings.push(finding);
    findings
}
