//! Where a vendor's libraries may lie.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

static OFFERED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Names folders of libraries that only the host program knows, such as those of Python's packages.
pub fn offer(folders: Vec<PathBuf>) {
    *OFFERED.lock().unwrap_or_else(PoisonError::into_inner) = folders;
}

/// Existing files of these names in the folders of [`offer`]. The first name comes first.
pub fn offered(names: &[&str]) -> Vec<PathBuf> {
    let folders = OFFERED.lock().unwrap_or_else(PoisonError::into_inner);
    let files = names.iter().flat_map(|name| folders.iter().map(move |folder| folder.join(name)));
    files.filter(|file| file.is_absolute() && file.is_file()).collect()
}

/// The path in an environment variable, unless that is unset or empty.
pub fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The file of a library whose name starts like this, if this process has loaded one and Linux tells.
pub fn loaded(name: &str) -> Option<PathBuf> {
    let maps = std::fs::read_to_string("/proc/self/maps").ok()?;
    let mut files = maps.lines().filter_map(|line| Some(Path::new(&line[line.find('/')?..])));
    files
        .find(|file| file.file_name().is_some_and(|found| found.to_string_lossy().starts_with(name)))
        .map(PathBuf::from)
}

/// One vendor's habits.
pub struct Places {
    /// Variables that name an installation.
    pub variables: &'static [&'static str],
    /// Where installations usually are. These and the folders may hold wildcards.
    pub usual: &'static [&'static str],
    /// The folders of libraries, within an installation.
    pub folders: &'static [&'static str],
}

impl Places {
    /// Existing files of these names: in the installations that variables name, in conda and Python environments that
    /// are active or on `PATH`, and in the usual places.
    pub fn files(&self, names: &[&str]) -> Vec<PathBuf> {
        let named = self.variables.iter().chain(&["CONDA_PREFIX", "VIRTUAL_ENV"]).filter_map(|name| variable(name));
        let programs = env::var_os("PATH").unwrap_or_default();
        let above_programs = env::split_paths(&programs).filter_map(|folder| Some(folder.parent()?.to_owned()));
        let usual = self.usual.iter().flat_map(|pattern| matches(pattern));
        let prefixes = named.chain(above_programs).chain(usual).chain(env::home_dir().map(|home| home.join(".local")));
        // A relative prefix would load a library from wherever the program happens to run.
        prefixes.filter(|prefix| prefix.is_absolute()).flat_map(|prefix| self.files_under(&prefix, names)).collect()
    }

    /// Those of [`Self::files`] that are in the installations that this vendor's variables name.
    pub fn named_files(&self, names: &[&str]) -> Vec<PathBuf> {
        let prefixes = self.variables.iter().filter_map(|name| variable(name));
        prefixes.filter(|prefix| prefix.is_absolute()).flat_map(|prefix| self.files_under(&prefix, names)).collect()
    }

    fn files_under(&self, prefix: &Path, names: &[&str]) -> Vec<PathBuf> {
        let prefix = glob::Pattern::escape(&prefix.to_string_lossy());
        let folders = self.folders.iter().flat_map(|folder| matches(&format!("{prefix}/{folder}")));
        let files = folders.flat_map(|folder| names.iter().map(move |name| folder.join(name)));
        files.filter(|file| file.is_file()).collect()
    }
}

fn matches(pattern: &str) -> Vec<PathBuf> {
    glob::glob(pattern).into_iter().flatten().flatten().collect()
}
