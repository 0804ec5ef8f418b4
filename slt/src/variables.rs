//! The values of `$NAME` under `control substitution on`: the three that sqllogictest defines, and the environment.

use std::cell::OnceCell;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use mvcheck_sql::system::DATABASE;
use subst::VariableMap;
use tempfile::TempDir;

/// `$__TEST_DIR__`. It is removed when the last copy of its script is dropped.
#[derive(Clone, Debug)]
pub struct TestFolder(Arc<TempDir>);

impl PartialEq for TestFolder {
    fn eq(&self, other: &Self) -> bool {
        self.0.path() == other.0.path()
    }
}

#[derive(Default)]
pub(crate) struct Variables {
    /// Made at first use.
    folder: OnceCell<Result<TestFolder, String>>,
}

impl Variables {
    pub fn substitute(&self, sql: &str) -> Result<String, String> {
        let substituted = subst::substitute(sql, self);
        match self.folder.get() {
            Some(Err(why)) => Err(format!("cannot make a folder for `$__TEST_DIR__`: {why}")),
            _ => substituted.map_err(|error| error.to_string()),
        }
    }

    pub fn into_folder(self) -> Option<TestFolder> {
        self.folder.into_inner()?.ok()
    }
}

impl VariableMap<'_> for Variables {
    type Value = String;

    fn get(&self, name: &str) -> Option<String> {
        match name {
            "__TEST_DIR__" => {
                let TestFolder(folder) = self.folder.get_or_init(new_folder).as_ref().ok()?;
                Some(folder.path().to_string_lossy().into_owned())
            }
            "__NOW__" => Some(SystemTime::now().duration_since(UNIX_EPOCH).ok()?.as_nanos().to_string()),
            "__DATABASE__" => Some(DATABASE.into()),
            _ => subst::Env.get(name),
        }
    }
}

fn new_folder() -> Result<TestFolder, String> {
    let folder = TempDir::with_prefix("mvcheck-script-").map_err(|error| error.to_string())?;
    Ok(TestFolder(folder.into()))
}
