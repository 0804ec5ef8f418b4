//! Provokes the errors that scenarios expect, and learns the wording of those that nothing recognises yet.

use mvcheck_sql::{EngineError, ErrorKind};

use super::probe::Prober;

const PROBES: [(ErrorKind, &str); 5] = [
    (
        ErrorKind::Constraint,
        "CREATE TABLE t1 (k1 INT PRIMARY KEY); INSERT INTO t1 VALUES (1); !INSERT INTO t1 VALUES (1)",
    ),
    (ErrorKind::Constraint, "CREATE TABLE t1 (k1 INT NOT NULL); !INSERT INTO t1 VALUES (NULL)"),
    (ErrorKind::NoSuchObject, "!SELECT * FROM t1"),
    (ErrorKind::NoSuchObject, "!SELECT k1 FROM t"),
    (ErrorKind::AlreadyExists, "CREATE TABLE t1 (k1 INT); !CREATE TABLE t1 (k1 INT)"),
];

/// Each kind, with a regular expression for its message.
pub fn unrecognised(prober: &mut Prober) -> Result<Vec<(ErrorKind, String)>, EngineError> {
    let mut learnt = Vec::new();
    for (kind, statements) in PROBES {
        let set_up = statements.split('!').next().unwrap_or_default().trim_end_matches("; ");
        if (set_up.is_empty() || prober.probe(set_up)?.is_ok())
            && let Err(failure) = prober.probe(&statements.replace('!', ""))?
            && failure.kind == ErrorKind::Other
            && failure.is_repeated
        {
            learnt.extend(pattern(&failure.message).map(|pattern| (kind, pattern)));
        }
    }
    Ok(learnt)
}

/// The longest run of words with no name and no value in it. The probes' names all have a digit.
fn pattern(message: &str) -> Option<String> {
    let words: Vec<&str> = message.split(' ').collect();
    let runs = words.split(|word| word.contains(char::is_numeric)).map(|run| run.join(" "));
    runs.max_by_key(String::len).filter(|run| run.contains(' ')).map(|run| regex::escape(&run))
}
