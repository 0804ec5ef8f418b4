//! An unfinished campaign on disk: a checkpoint, and two files for each failure. `docs/campaigns.md` has the format.
//!
//! Each file is replaced in one step. A failure is written before any checkpoint counts its seed, and is read back
//! whether or not one did, so there is no moment at which a kill loses it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use mvcheck_reports::{Finding, Inconclusive, Report, ReportError, write_atomically};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::queue::Queue;

const FORMAT: u64 = 1;
const FOLDER: &str = "unfinished";
/// The folder takes this name while it is being removed.
const DISCARDED: &str = ".finished";
const CHECKPOINT: &str = "checkpoint.json";
const FAILURES: &str = "failures";
const LOCK: &str = "lock";

pub const UNFINISHED: &str = "a campaign is unfinished; the command that began it resumes it";

/// All that decides what a campaign's seeds mean, by name. It must hold no password.
pub type Identity = BTreeMap<String, String>;

#[derive(Debug, thiserror::Error)]
pub enum FolderError {
    #[error(transparent)]
    Io(#[from] ReportError),
    #[error("another mvcheck is running a campaign in {}: give each its own --out", .0.display())]
    Busy(PathBuf),
    #[error(
        "{}: the campaign's state is damaged: {cause}\n\
         The repros in its `{FAILURES}` folder still replay. Move `{FOLDER}` away to start afresh.", path.display()
    )]
    Damaged { path: PathBuf, cause: String },
    #[error(
        "{}: the state has format {found}, and this version of mvcheck reads format {FORMAT}\n\
         Resume it with the mvcheck that wrote it, or choose another --out.", path.display()
    )]
    UnknownFormat { path: PathBuf, found: u64 },
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Checkpoint {
    /// Every seed below it has been counted, but for `unfinished_seeds`.
    pub next_seed: u64,
    pub unfinished_seeds: BTreeSet<u64>,
    pub search_milliseconds: u64,
    pub shrink_milliseconds: u64,
    /// The failures by name, each with how many it stands for.
    pub waiting: BTreeMap<String, u64>,
    /// The failures that `report` counts among its findings.
    pub shrunk: BTreeSet<String>,
    pub report: Report,
}

#[derive(Serialize, Deserialize)]
struct CheckpointFile {
    format: u64,
    campaign: Identity,
    #[serde(default)]
    replay_options: Option<Vec<String>>,
    #[serde(flatten)]
    checkpoint: Checkpoint,
}

/// A campaign's folder, which no other process can take while this lives.
pub struct Folder {
    folder: PathBuf,
    identity: Identity,
    replay_options: Vec<String>,
    _lock: File,
}

/// What a folder held.
pub struct Saved {
    folder: PathBuf,
    pub identity: Identity,
    /// What its failures need in order to recur. The first release did not store them.
    pub replay_options: Option<Vec<String>>,
    pub(super) checkpoint: Checkpoint,
    pub(super) queue: Queue,
}

impl Folder {
    pub fn path_in(out: &Path) -> PathBuf {
        out.join(FOLDER)
    }

    pub fn lock(out: &Path, identity: Identity, replay_options: Vec<String>) -> Result<Self, FolderError> {
        let folder = Self::path_in(out);
        fs::create_dir_all(&folder).map_err(at(&folder))?;
        let path = folder.join(LOCK);
        let lock = File::create(&path).map_err(at(&path))?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { folder, identity, replay_options, _lock: lock }),
            Err(TryLockError::WouldBlock) => Err(FolderError::Busy(out.into())),
            Err(TryLockError::Error(error)) => Err(at(&path)(error)),
        }
    }

    pub(super) fn save(&self, checkpoint: Checkpoint) -> Result<(), FolderError> {
        let campaign = self.identity.clone();
        let replay_options = Some(self.replay_options.clone());
        let file = CheckpointFile { format: FORMAT, campaign, replay_options, checkpoint };
        write_json(&self.folder.join(CHECKPOINT), &file)
    }

    pub(super) fn save_failure(&self, name: &str, finding: &Finding) -> Result<(), FolderError> {
        write_json(&failure_path(&self.folder, name, "json"), finding)?;
        Ok(write_atomically(&failure_path(&self.folder, name, "slt"), &finding.script)?)
    }

    /// Only after a checkpoint has counted it among the findings.
    pub(super) fn remove_failure(&self, name: &str) -> Result<(), FolderError> {
        let paths = ["slt", "json"].map(|extension| failure_path(&self.folder, name, extension));
        paths.iter().try_for_each(|path| fs::remove_file(path).map_err(at(path)))
    }

    pub(super) fn failure(&self, name: &str) -> Option<Finding> {
        read_failure(&self.folder, name).ok()
    }

    /// The folder goes in one step, or a kill could leave a part that looks like a whole.
    pub fn remove(self) -> Result<(), FolderError> {
        let discarded = self.folder.with_file_name(DISCARDED);
        let _ = fs::remove_dir_all(&discarded);
        fs::rename(&self.folder, &discarded).map_err(at(&self.folder))?;
        // NFS cannot remove a file that is open.
        drop(self);
        fs::remove_dir_all(&discarded).map_err(at(&discarded))
    }
}

impl Saved {
    pub fn is_in(folder: &Path) -> bool {
        folder.join(CHECKPOINT).exists() || folder.join(FAILURES).exists()
    }

    pub fn read(folder: &Path) -> Result<Self, FolderError> {
        #[derive(Deserialize)]
        struct CheckpointFormat {
            format: u64,
        }
        let path = folder.join(CHECKPOINT);
        let CheckpointFile { campaign: identity, replay_options, mut checkpoint, .. } = match read_json(&path)? {
            CheckpointFormat { format: FORMAT } => read_json(&path)?,
            CheckpointFormat { format } => return Err(FolderError::UnknownFormat { path, found: format }),
        };
        let [run] = &mut checkpoint.report.runs[..] else {
            return Err(FolderError::Damaged { path, cause: "its report must have one engine".into() });
        };

        let mut queue = Queue::with_findings(std::mem::take(&mut run.findings));
        let mut names = failure_names(folder)?;
        names.extend(checkpoint.waiting.keys().cloned());
        for name in names {
            let finding = read_failure(folder, &name)?;
            let count = checkpoint.waiting.get(&name).map_or(1, |it| *it);
            let is_shrunk = checkpoint.shrunk.contains(&name);
            queue.restore(name, Finding { count, ..finding }, is_shrunk);
        }
        Ok(Self { folder: folder.into(), identity, replay_options, checkpoint, queue })
    }

    pub fn has_findings(&self) -> bool {
        self.queue.failures() > 0
    }

    pub fn scenarios(&self) -> u64 {
        self.checkpoint.report.totals().scenarios
    }

    /// What the campaign had found. It needs no engine and no seed, so any version can give it.
    pub fn into_report(self) -> Report {
        let mut findings = self.queue.findings(|name| read_failure(&self.folder, name).ok());
        let mut report = Report::default();
        for mut run in self.checkpoint.report.runs {
            run.findings.append(&mut findings);
            run.inconclusive.push(Inconclusive::fatal(UNFINISHED));
            report.add(run);
        }
        report
    }
}

fn failure_path(folder: &Path, name: &str, extension: &str) -> PathBuf {
    folder.join(FAILURES).join(format!("{name}.{extension}"))
}

fn read_failure(folder: &Path, name: &str) -> Result<Finding, FolderError> {
    read_json(&failure_path(folder, name, "json"))
}

/// A write that was cut short leaves a hidden file, which is no failure.
fn failure_names(folder: &Path) -> Result<BTreeSet<String>, FolderError> {
    let folder = folder.join(FAILURES);
    let mut names = BTreeSet::new();
    if folder.exists() {
        for entry in fs::read_dir(&folder).map_err(at(&folder))? {
            let file = entry.map_err(at(&folder))?.file_name();
            let name = file.to_str().and_then(|it| it.strip_suffix(".json")).filter(|it| !it.starts_with('.'));
            names.extend(name.map(String::from));
        }
    }
    Ok(names)
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, FolderError> {
    let damaged = |cause: String| FolderError::Damaged { path: path.into(), cause };
    let bytes = fs::read(path).map_err(|error| damaged(error.to_string()))?;
    serde_json::from_slice(&bytes).map_err(|error| damaged(error.to_string()))
}

fn write_json(path: &Path, value: &impl Serialize) -> Result<(), FolderError> {
    let text = serde_json::to_string(value).map_err(|error| at(path)(error.into()))?;
    Ok(write_atomically(path, &(text + "\n"))?)
}

fn at(path: &Path) -> impl Fn(io::Error) -> FolderError {
    |source| ReportError::Io { path: path.into(), source }.into()
}
