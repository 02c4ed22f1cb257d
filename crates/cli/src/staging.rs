//! Files under temporary names. The process keeps one list of them, so that a signal can remove them all.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::TempPath;

type List = BTreeMap<PathBuf, TempPath>;

static STAGED: Mutex<List> = Mutex::new(List::new());

fn list() -> MutexGuard<'static, List> {
    STAGED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A file that vanishes unless it is published.
pub struct Staged {
    name: PathBuf,
    pub target: PathBuf,
}

impl Staged {
    /// Renaming is atomic only within one file system. The file is made as any other, not for its owner's eyes alone.
    pub fn beside(target: &Path) -> io::Result<(Self, File)> {
        let mut list = list();
        let made =
            tempfile::Builder::new().prefix(".molkern-").make_in(folder_of(target), |path| File::create_new(path));
        let (file, path) = made?.into_parts();
        let name = path.to_path_buf();
        list.insert(name.clone(), path);
        Ok((Self { name, target: target.to_owned() }, file))
    }

    /// Fails rather than replace a file.
    pub fn publish_as_new(self) -> io::Result<()> {
        let mut list = list();
        Ok(list.remove(&self.name).map_or(Ok(()), |path| path.persist_noclobber(&self.target))?)
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        let mut list = list();
        list.remove(&self.name);
    }
}

/// Gives the files their names, with no signal between the first and the last. An error comes with its target.
pub fn publish(files: &[Staged]) -> Result<(), (&Path, io::Error)> {
    let mut list = list();
    files.iter().try_for_each(|Staged { name, target }| {
        let renamed = list.remove(name).map_or(Ok(()), |path| path.persist(target));
        renamed.map_err(|error| (target.as_path(), error.into()))
    })
}

/// Removes every staged file. No other is made or published while the result is held.
#[cfg(unix)]
pub fn discard_all() -> impl Sized {
    let mut list = list();
    list.clear();
    list
}

pub fn folder_of(target: &Path) -> &Path {
    target.parent().unwrap_or(target)
}
