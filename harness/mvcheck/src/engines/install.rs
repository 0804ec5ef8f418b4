//! Engines in the user's cache. pip, npm, conda or Maven fetches each.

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
use super::release::Release;

/// The environment variable that moves the cache.
pub const CACHE_VARIABLE: &str = "MVCHECK_CACHE";
const PYTHON_VARIABLE: &str = "MVCHECK_PYTHON";
const NODE_VARIABLE: &str = "MVCHECK_NODE";
const CONDA_VARIABLE: &str = "MVCHECK_CONDA";
const COPY_DEPENDENCIES: &str = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies";
const DOWNLOAD_TIME_MAX: Duration = Duration::from_secs(60 * 60);

pub(super) struct Package {
    pub name: &'static str,
    version: &'static str,
    installer: Installer,
    /// Its name in the registry.
    package: &'static str,
    /// What the pinned version needs beside it.
    companions: &'static [&'static str],
    /// The file that mvcheck needs from it.
    entry: &'static str,
    /// Where it has builds. Elsewhere `pip` says only that there is no such version.
    platforms: &'static str,
}

#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Installer {
    Pip,
    Npm,
    Conda,
    Maven,
}

/// Version 1.4 has no materialized views, and plain 1.3.0 has no server.
pub(super) const SEEKDB: Package = Package {
    name: "seekdb",
    version: "1.3.0.post5",
    installer: Installer::Pip,
    package: "pylibseekdb",
    companions: &[],
    entry: "pylibseekdb/seekdb",
    platforms: "Linux with glibc 2.28 or later (not musl), or macOS 15 or later",
};

pub(super) const TURSO: Package = Package {
    name: "turso",
    version: "0.8.3",
    installer: Installer::Pip,
    package: "pyturso",
    companions: &["typing_extensions==4.16.0"],
    entry: "turso/__init__.py",
    platforms: "a platform for which pyturso has a wheel",
};

/// The extension works only with this one version of PGlite.
pub(super) const PG_IVM: Package = Package {
    name: "pg_ivm",
    version: "0.1.3",
    installer: Installer::Npm,
    package: "@electric-sql/pglite-pg_ivm",
    companions: &["@electric-sql/pglite@0.6.3"],
    entry: "node_modules/@electric-sql/pglite-pg_ivm/package.json",
    platforms: "any platform",
};

pub(super) const CLICKHOUSE: Package = Package {
    name: "clickhouse",
    version: "26.11.1",
    installer: Installer::Pip,
    package: "chdb-core",
    companions: &[],
    entry: "chdb/__init__.py",
    platforms: "a platform for which chdb-core has a wheel",
};

/// Each of these two brings its own Java.
pub(super) const PRESTO: Package = Package {
    name: "presto",
    version: "0.284",
    installer: Installer::Conda,
    package: "presto-server",
    companions: &[],
    entry: "opt/presto-server/README.txt",
    platforms: "Linux",
};

pub(super) const TRINO: Package = Package {
    name: "trino",
    version: "434",
    installer: Installer::Conda,
    package: "trino-server",
    companions: &[],
    entry: "opt/trino-server/README.txt",
    platforms: "Linux or macOS",
};

pub(super) const CALCITE: Package = Package {
    name: "calcite",
    version: "1.41.0",
    installer: Installer::Maven,
    package: "org.apache.calcite:calcite-server",
    companions: &[],
    entry: "calcite-server.jar",
    platforms: "any platform",
};

const PACKAGES: [Package; 7] = [SEEKDB, TURSO, PG_IVM, CLICKHOUSE, PRESTO, TRINO, CALCITE];

pub fn installable() -> [&'static str; PACKAGES.len()] {
    PACKAGES.map(|package| package.name)
}

#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    #[error("cannot install `{0}`: the engines to install are {all}", all = installable().join(", "))]
    Unknown(String),
    #[error("there is no home folder for the cache: set {CACHE_VARIABLE}")]
    NoCache,
    #[error("cannot write to {}: {cause}; {CACHE_VARIABLE} names another folder", path.display())]
    Cache { path: PathBuf, cause: io::Error },
    #[error("{installer} could not install {name}. It needs {needs}.\n{output}")]
    Download { installer: String, name: &'static str, needs: String, output: String },
    #[error("interrupted")]
    Interrupted,
}

/// Puts `NAME` or `NAME@VERSION` into the cache unless it is there, and returns its folder.
/// The folder appears whole or not at all, however many installations run at once.
pub fn install(text: &str) -> Result<PathBuf, InstallError> {
    let (name, version) = text.split_once('@').unzip();
    let package = PACKAGES.into_iter().find(|package| package.name == name.unwrap_or(text));
    let package = package.ok_or_else(|| InstallError::Unknown(mask_passwords(text)))?;
    package.install(&cache().ok_or(InstallError::NoCache)?, version.unwrap_or(package.version))
}

fn cache() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let standard = || variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    std::path::absolute(variable(CACHE_VARIABLE).or_else(|| Some(standard()?.join("mvcheck")))?).ok()
}

pub(super) fn python() -> OsString {
    env::var_os(PYTHON_VARIABLE).unwrap_or_else(|| "python3".into())
}

pub(super) fn node() -> OsString {
    env::var_os(NODE_VARIABLE).unwrap_or_else(|| "node".into())
}

/// One of the JDK's programs.
pub(super) fn java(program: &str) -> PathBuf {
    env::var_os("JAVA_HOME")
        .filter(|home| !home.is_empty())
        .map_or(program.into(), |home| Path::new(&home).join("bin").join(program))
}

impl Package {
    fn folder(&self, cache: &Path, version: &str) -> PathBuf {
        cache.join(format!("{}-{version}", self.name))
    }

    /// The folder that holds the package.
    pub(super) fn locate(&self, release: Option<&Release>) -> Result<PathBuf, EngineError> {
        let Self { name, entry, .. } = self;
        let cached = |version| cache().map(|cache| self.folder(&cache, version));
        let not_installed = |what: &str| format!("{what} is not installed: run `mvcheck install {what}`");
        let (folder, missing) = match release {
            None => (cached(self.version), not_installed(name)),
            Some(Release::Version(version)) => (cached(version), not_installed(&format!("{name}@{version}"))),
            Some(Release::Folder(folder)) => {
                (folder.canonicalize().ok(), format!("{} is no build of {name}: it has no {entry}", folder.display()))
            }
        };
        folder.filter(|folder| self.entry(folder).is_file()).ok_or(EngineError::Unavailable(missing))
    }

    pub(super) fn entry(&self, folder: &Path) -> PathBuf {
        folder.join(self.entry)
    }

    fn install(&self, cache: &Path, version: &str) -> Result<PathBuf, InstallError> {
        let folder = self.folder(cache, version);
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
        let needs = match self.installer {
            Installer::Pip => format!("Python 3.11 or later, as python3 or in {PYTHON_VARIABLE}"),
            Installer::Npm => "npm on the PATH, and Node.js 20 or later".into(),
            Installer::Conda => format!("micromamba on the PATH, or conda or mamba in {CONDA_VARIABLE}"),
            Installer::Maven => "mvn on the PATH, and JDK 17 or later".into(),
        };
        let needs = format!("{needs}, on {}", self.platforms);
        let failed =
            |output| InstallError::Download { installer: self.installer.to_string(), name: self.name, needs, output };
        let mut command = self.download(&target, version).map_err(unwritable)?;
        match run(&mut command, staging.path()) {
            Ok(_) if crate::interrupt::requested() => return Err(InstallError::Interrupted),
            Ok((true, _)) if self.entry(&target).is_file() => {}
            Ok((_, output)) => return Err(failed(output)),
            Err(error) => return Err(failed(format!("{}: {error}", command.get_program().display()))),
        }
        if folder.exists() {
            fs::remove_dir_all(&folder).map_err(unwritable)?;
        }
        fs::rename(&target, &folder).map_err(unwritable)?;
        Ok(folder)
    }

    fn download(&self, target: &Path, version: &str) -> io::Result<Command> {
        let Self { package, companions, .. } = self;
        let mut command = Command::new(match self.installer {
            Installer::Pip => python(),
            Installer::Npm => "npm".into(),
            Installer::Conda => env::var_os(CONDA_VARIABLE).unwrap_or_else(|| "micromamba".into()),
            Installer::Maven => "mvn".into(),
        });
        match self.installer {
            Installer::Pip => command
                .args(["-m", "pip", "install", "--no-deps", "--no-input", "--only-binary=:all:", "--target"])
                .arg(target)
                .arg(format!("{package}=={version}"))
                .args(*companions),
            // For another version, npm picks the peers that it asks for.
            Installer::Npm => command
                .args(["install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix"])
                .arg(target)
                .arg(format!("{package}@{version}"))
                .args(companions.iter().filter(|_| version == self.version)),
            Installer::Conda => command
                .args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"])
                .arg(target)
                .arg(format!("{package}=={version}")),
            Installer::Maven => {
                fs::create_dir(target)?;
                fs::write(target.join("pom.xml"), self.project(version))?;
                let options = ["--batch-mode", "--quiet", "-DoutputDirectory=.", "-Dmdep.stripVersion"];
                command.current_dir(target).args(options).arg(COPY_DEPENDENCIES)
            }
        };
        Ok(command)
    }

    /// Maven fetches a jar with all that it needs only for a project that depends on it.
    fn project(&self, version: &str) -> String {
        let (group, artifact) = self.package.split_once(':').unwrap_or_default();
        let id = |group, artifact| {
            format!("<groupId>{group}</groupId><artifactId>{artifact}</artifactId><version>{version}</version>")
        };
        let (own, needed) = (id("mvcheck", self.name), id(group, artifact));
        format!(
            "<project><modelVersion>4.0.0</modelVersion>{own}<dependencies><dependency>{needed}</dependency></dependencies></project>"
        )
    }
}

/// Whether the command succeeded, and the end of what it said.
fn run(command: &mut Command, staging: &Path) -> io::Result<(bool, String)> {
    let mut log = tempfile::tempfile_in(staging)?;
    let command = command.env("TMPDIR", staging).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
    let status = Process::spawn(command)?.wait(Deadline::after(DOWNLOAD_TIME_MAX));
    let mut output = Vec::new();
    log.rewind()?;
    log.read_to_end(&mut output)?;
    Ok((matches!(status, Ok(Some(status)) if status.success()), tail(&output)))
}
