//! A diagnosis in the words that reports and known findings store, and back.

use std::str::FromStr;

use mvcheck_model::Kind;
use mvcheck_reports::{FindingKind, Fingerprint};
use mvcheck_sim::Diagnosis;

const KINDS: [(Kind, FindingKind); 6] = [
    (Kind::WrongResult, FindingKind::WrongResult),
    (Kind::DataLoss, FindingKind::DataLoss),
    (Kind::Crash, FindingKind::Crash),
    (Kind::Hang, FindingKind::Hang),
    (Kind::Error, FindingKind::Error),
    (Kind::Deviation, FindingKind::Deviation),
];

pub fn kind_of(kind: Kind) -> FindingKind {
    KINDS.into_iter().find(|(own, _)| *own == kind).expect("every kind is listed").1
}

pub fn fingerprint_of(diagnosis: &Diagnosis) -> Fingerprint {
    Fingerprint {
        rule: diagnosis.rule.id().into(),
        kind: kind_of(diagnosis.kind),
        signature: diagnosis.symptom.to_string(),
        mistake: diagnosis.mistake.map(|mistake| mistake.to_string()),
        cures: diagnosis.cures.iter().map(ToString::to_string).collect(),
    }
}

/// The error names a word that this version does not know.
pub fn diagnosis_of(fingerprint: &Fingerprint) -> Result<Diagnosis, String> {
    fn read<T: FromStr>(what: &str, word: &str) -> Result<T, String> {
        word.parse().map_err(|_| format!("this version of mvcheck knows no {what} `{word}`"))
    }
    Ok(Diagnosis {
        rule: read("rule", &fingerprint.rule)?,
        kind: KINDS.into_iter().find(|(_, stored)| *stored == fingerprint.kind).expect("every kind is listed").0,
        symptom: read("signature", &fingerprint.signature)?,
        mistake: fingerprint.mistake.as_ref().map(|word| read("mistake", word)).transpose()?,
        cures: fingerprint.cures.iter().map(|word| read("cure", word)).collect::<Result<_, _>>()?,
    })
}
