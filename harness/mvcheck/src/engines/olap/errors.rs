//! What an error means. Doris gives most of them the number 1105 and StarRocks 1064, 5609 or 5610, so the message decides.

use mvcheck_sql::{ErrorKind, SqlError};

use crate::engines::mysql::code;

/// The first that matches decides.
const PHRASES: [(ErrorKind, &[&str]); 6] = [
    (ErrorKind::Internal, &["nullpointerexception", "indexoutofboundsexception", "classcastexception"]),
    (ErrorKind::Denied, &["access denied"]),
    (ErrorKind::AlreadyExists, &["already exists"]),
    (ErrorKind::NoSuchObject, &["unknown table", "unknown column", "does not exist", "cannot be resolved"]),
    (ErrorKind::Data, &["filtered data", "no partition for this tuple", "overflow"]),
    (ErrorKind::Invalid, &["syntax error", "mismatched input", "no viable alternative"]),
];

/// Any other of the catch-all errors counts as a limit of the product, not a defect.
pub fn kind(error: &SqlError) -> ErrorKind {
    match code(error) {
        Some(5203) => ErrorKind::Denied,
        Some(1064 | 1105 | 5609 | 5610) => {
            let message = error.message.to_lowercase();
            let known = PHRASES.iter().find(|(_, phrases)| phrases.iter().any(|it| message.contains(it)));
            known.map_or(ErrorKind::Refused, |(kind, _)| *kind)
        }
        _ => error.kind,
    }
}
