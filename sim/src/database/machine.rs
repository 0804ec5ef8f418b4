//! Tells when the machine under an engine has run out of something. What an engine does then is no evidence about it,
//! so the run stops.

use std::fs;

use mvcheck_sql::{Capability, EngineError, ErrorKind, FullProfile, Outcome, SqlError, Uncertainty};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Shortage {
    #[strum(to_string = "the disk is full")]
    Disk,
    #[strum(to_string = "the machine is out of memory")]
    Memory,
    #[strum(to_string = "too many files are open")]
    Files,
    #[strum(to_string = "the server has too many connections")]
    Connections,
    #[strum(to_string = "the server has run out of a resource")]
    Other,
}

/// The words of operating systems and language runtimes, which engines pass on. They are in lower case.
const PHRASES: [(&str, Shortage); 12] = [
    ("no space left on device", Shortage::Disk),
    ("disk quota exceeded", Shortage::Disk),
    ("disk is full", Shortage::Disk),
    ("out of memory", Shortage::Memory),
    ("cannot allocate memory", Shortage::Memory),
    ("memory allocation of", Shortage::Memory),
    ("std::bad_alloc", Shortage::Memory),
    ("memoryerror", Shortage::Memory),
    ("too many open files", Shortage::Files),
    ("out of file descriptors", Shortage::Files),
    ("too many connections", Shortage::Connections),
    ("too many clients", Shortage::Connections),
];

impl Shortage {
    pub fn named_in(text: &str) -> Option<Self> {
        let text = text.to_lowercase();
        PHRASES.into_iter().find(|(phrase, _)| text.contains(phrase)).map(|(_, shortage)| shortage)
    }

    pub fn of(error: &SqlError, profile: &FullProfile) -> Option<Self> {
        let named = Self::named_in(&error.message);
        match profile.errors.kind_of(error) {
            // A scenario can fill a simulated engine's disk, so only the system's own words count there.
            ErrorKind::DiskFull if profile.summary().has(Capability::Simulated) => {
                named.filter(|_| error.message.to_lowercase().contains("on device"))
            }
            ErrorKind::DiskFull => Some(Self::Disk),
            _ if profile.errors.is_exhausted(error) => Some(named.unwrap_or(Self::Other)),
            ErrorKind::Internal | ErrorKind::Other => named,
            // Any other may quote a value that has the same words.
            _ => None,
        }
    }

    /// What ends the run.
    pub fn error(self, evidence: impl std::fmt::Display) -> EngineError {
        EngineError::Unavailable(format!("{self}, which is not the engine's fault: {evidence}"))
    }
}

/// Watches one scenario.
pub(super) struct Machine {
    /// `None` for a simulated engine, whose crashes are steps.
    oom_kills: Option<u64>,
}

impl Machine {
    pub fn under(profile: &FullProfile) -> Self {
        Self { oom_kills: if profile.summary().has(Capability::Simulated) { None } else { oom_kills() } }
    }

    /// The outcome, unless it comes of a shortage.
    pub fn check(&self, outcome: Outcome, profile: &FullProfile) -> Result<Outcome, EngineError> {
        match &outcome {
            Outcome::Failed(error) if let Some(shortage) = Shortage::of(error, profile) => Err(shortage.error(error)),
            Outcome::Unknown(Uncertainty::Crashed(output)) => match Shortage::named_in(output) {
                Some(shortage) => Err(shortage.error(output)),
                None if oom_kills() > self.oom_kills && !profile.summary().has(Capability::Simulated) => {
                    Err(Shortage::Memory.error(format!("the kernel has killed a process, and {output}")))
                }
                None => Ok(outcome),
            },
            _ => Ok(outcome),
        }
    }
}

/// How many processes Linux has killed for lack of memory. Such a process cannot say so itself.
fn oom_kills() -> Option<u64> {
    let counters = fs::read_to_string("/proc/vmstat").ok()?;
    counters.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
}

#[cfg(test)]
mod tests {
    use mvcheck_sql::Dialect;
    use mvcheck_sql::profile::built_in;

    use super::*;

    #[test]
    fn an_error_is_a_shortage_by_its_code_or_by_the_systems_words() {
        for (code, message, shortage) in [
            ("53100", "could not extend file", Some(Shortage::Disk)),
            ("53200", "out of memory", Some(Shortage::Memory)),
            ("53300", "sorry, too many clients already", Some(Shortage::Connections)),
            ("53400", "temporary file size exceeds temp_file_limit", Some(Shortage::Other)),
            ("XX000", "could not open file: Too many open files in system", Some(Shortage::Files)),
            ("XX000", "invalid memory alloc request size 18446744073709551613", None),
            ("22P02", "invalid input syntax for type integer: \"out of memory\"", None),
        ] {
            let error = SqlError::new(ErrorKind::Other, message).with_code(code);
            assert_eq!(Shortage::of(&error, built_in::of(Dialect::Postgres)), shortage, "{message}");
        }
    }

    #[test]
    fn a_simulated_disk_may_be_full() {
        let real = built_in::of(Dialect::OceanBase);
        let simulated = real.clone().with_summary(|it| _ = it.capabilities.insert(Capability::Simulated));
        let error = SqlError::new(ErrorKind::DiskFull, "the disk is full");
        assert_eq!(Shortage::of(&error, real), Some(Shortage::Disk));
        assert_eq!(Shortage::of(&error, &simulated), None);
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_crash_stands_unless_the_kernel_has_killed_for_memory_meanwhile() {
        let profile = built_in::of(Dialect::Postgres);
        let crash = Outcome::Unknown(Uncertainty::Crashed("the adapter ended with signal: 9".into()));
        assert_eq!(Machine::under(profile).check(crash.clone(), profile), Ok(crash.clone()));
        // Any count is above none.
        let stop = Machine { oom_kills: None }.check(crash, profile).unwrap_err();
        assert!(stop.to_string().starts_with("the machine is out of memory"), "{stop}");
    }
}
