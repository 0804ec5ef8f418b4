//! Pinned engines in the user's cache. Both are published as Python packages, so `pip` fetches them.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use mvcheck_sql::EngineError;

use super::deadline::Deadline;
use super::mask::mask_passwords;
use super::process::{Process, tail};

/// The environment variable that moves the cache.
pub const CACHE_VARIABLE: &str = "MVCHECK_CACHE";
const PYTHON_VARIABLE: &str = "MVCHECK_PYTHON";
const DOWNLOAD_TIME_MAX: Duration = Duration::from_secs(60 * 60);

pub(super) struct Package {
    name: &'static str,
    version: &'static str,
    requirements: &'static [&'static str],
    /// The file that mvcheck needs from it.
    entry: &'static str,
}

/// Version 1.4 has no materialized views, and plain 1.3.0 has no server.
pub(super) const SEEKDB: Package = Package {
    name: "seekdb",
    version: "1.3.0.post5",
    requirements: &["pylibseekdb==1.3.0.post5"],
    entry: "pylibseekdb/seekdb",
};

pub(super) const TURSO: Package = Package {
    name: "turso",
    version: "0.8.3",
    requirements: &["pyturso==0.8.3", "typing_extensions==4.16.0"],
    entry: "turso/__init__.py",
};

#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    #[error("cannot install `{0}`: the engines to install are seekdb and turso")]
    Unknown(String),
    #[error("there is no home folder for the cache: set {CACHE_VARIABLE}")]
    NoCache,
    #[error("cannot write to {}: {cause}; {CACHE_VARIABLE} names another folder", path.display())]
    Cache { path: PathBuf, cause: io::Error },
    #[error(
        "pip could not install {name}. It needs Python 3.11 or later, as python3 or in {PYTHON_VARIABLE}.\n{output}"
    )]
    Pip { name: &'static str, output: String },
    #[error("interrupted")]
    Interrupted,
}

/// Puts `seekdb` or `turso` into the cache unless it is there, and returns its folder.
/// The folder appears whole or not at all, however many installations run at once.
pub fn install(name: &str) -> Result<PathBuf, InstallError> {
    let package = [SEEKDB, TURSO].into_iter().find(|package| package.name == name);
    package.ok_or_else(|| InstallError::Unknown(mask_passwords(name)))?.install(&cache().ok_or(InstallError::NoCache)?)
}

fn cache() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let standard = || variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    std::path::absolute(variable(CACHE_VARIABLE).or_else(|| Some(standard()?.join("mvcheck")))?).ok()
}

pub(super) fn python() -> OsString {
    env::var_os(PYTHON_VARIABLE).unwrap_or_else(|| "python3".into())
}

impl Package {
    fn folder(&self, cache: &Path) -> PathBuf {
        cache.join(format!("{}-{}", self.name, self.version))
    }

    /// The folder that holds the installed package.
    pub(super) fn locate(&self) -> Result<PathBuf, EngineError> {
        let folder = cache().map(|cache| self.folder(&cache)).filter(|folder| self.entry(folder).is_file());
        let name = self.name;
        folder.ok_or_else(|| EngineError::Unavailable(format!("{name} is not installed: run `mvcheck install {name}`")))
    }

    pub(super) fn entry(&self, folder: &Path) -> PathBuf {
        folder.join(self.entry)
    }

    fn install(&self, cache: &Path) -> Result<PathBuf, InstallError> {
        let folder = self.folder(cache);
        if self.entry(&folder).is_file() {
            return Ok(folder);
        }
        let unwritable = |cause| InstallError::Cache { path: cache.into(), cause };
        fs::create_dir_all(cache).map_err(unwritable)?;
        let lock = File::create(cache.join(format!("{}.lock", self.name))).map_err(unwritable)?;
        let locked = Deadline::after(DOWNLOAD_TIME_MAX).poll(|| Ok(lock.try_lock().ok()));
        locked.map_err(|_| InstallError::Interrupted)?.ok_or_else(|| unwritable(io::ErrorKind::ResourceBusy.into()))?;
        if self.entry(&folder).is_file() {
            return Ok(folder);
        }

        let staging = tempfile::Builder::new().prefix(".partial-").tempdir_in(cache).map_err(unwritable)?;
        let target = staging.path().join("package");
        let failed = |output| InstallError::Pip { name: self.name, output };
        match self.run_pip(staging.path(), &target) {
            Ok(_) if crate::interrupt::requested() => return Err(InstallError::Interrupted),
            Ok((true, _)) if self.entry(&target).is_file() => {}
            Ok((_, output)) => return Err(failed(output)),
            Err(error) => return Err(failed(format!("{}: {error}", python().display()))),
        }
        if folder.exists() {
            fs::remove_dir_all(&folder).map_err(unwritable)?;
        }
        fs::rename(&target, &folder).map_err(unwritable)?;
        Ok(folder)
    }

    /// Whether pip succeeded, and the end of what it said.
    fn run_pip(&self, staging: &Path, target: &Path) -> io::Result<(bool, String)> {
        let mut log = tempfile::tempfile_in(staging)?;
        let mut pip = Process::spawn(
            Command::new(python())
                .args(["-m", "pip", "install", "--no-deps", "--no-input", "--only-binary=:all:", "--target"])
                .arg(target)
                .args(self.requirements)
                .env("TMPDIR", staging)
                .stdin(Stdio::null())
                .stdout(log.try_clone()?)
                .stderr(log.try_clone()?),
        )?;
        let succeeded = matches!(pip.wait(Deadline::after(DOWNLOAD_TIME_MAX)), Ok(Some(status)) if status.success());
        let mut output = Vec::new();
        log.rewind()?;
        log.read_to_end(&mut output)?;
        Ok((succeeded, tail(&output)))
    }
}
