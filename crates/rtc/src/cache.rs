//! Compiled kernels on disk. The cache only saves time: whatever goes wrong with it, the kernel is compiled again.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use molkern_core::Result;
use sha2::{Digest, Sha256};

use crate::locate::variable;

pub struct Cache {
    folder: Option<PathBuf>,
}

impl Cache {
    pub fn for_user() -> Self {
        let shared = || variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        Self { folder: variable("MOLKERN_CACHE_DIR").or_else(|| Some(shared()?.join("molkern"))) }
    }

    /// `key` is everything that the result depends on.
    pub fn get_or_make(&self, key: &str, make: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        let Some(folder) = &self.folder else { return make() };
        let path = folder.join(file_name(key));
        if let Some(image) = read_intact(&path) {
            return Ok(image);
        }
        let image = make()?;
        let _ = write_atomically(folder, &path, &image);
        Ok(image)
    }
}

fn file_name(key: &str) -> String {
    format!("{:x}.kernels", Sha256::digest(key))
}

/// An entry starts with the hash of the rest, since the driver trusts the sizes inside an image.
fn read_intact(path: &Path) -> Option<Vec<u8>> {
    let entry = fs::read(path).ok()?;
    let (hash, image) = entry.split_at_checked(Sha256::output_size())?;
    (Sha256::digest(image)[..] == *hash).then(|| image.to_vec())
}

fn write_atomically(folder: &Path, path: &Path, image: &[u8]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&Sha256::digest(image))?;
    file.write_all(image)?;
    file.persist(path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_are_reused_until_they_are_damaged() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache { folder: Some(folder.path().into()) };
        let get = |key, fresh: &[u8]| cache.get_or_make(key, || Ok(fresh.to_vec())).unwrap();
        assert_eq!(get("key", b"first"), b"first");
        assert_eq!(get("key", b"second"), b"first");
        let entry = fs::read_dir(folder.path()).unwrap().next().unwrap().unwrap().path();
        fs::write(&entry, &fs::read(&entry).unwrap()[..35]).unwrap();
        assert_eq!(get("key", b"third"), b"third");
        assert_eq!(get("other key", b"fourth"), b"fourth");
    }

    #[test]
    fn a_folder_that_cannot_be_made_costs_only_time() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let cache = Cache { folder: Some(file.path().join("below a file")) };
        assert_eq!(cache.get_or_make("key", || Ok(vec![1])).unwrap(), [1]);
    }

    /// Its entries are folders, which not even root can read as files or replace by one.
    #[test]
    fn entries_that_cannot_be_replaced_cost_only_time_and_leave_nothing_behind() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache { folder: Some(folder.path().into()) };
        fs::create_dir(folder.path().join(file_name("key"))).unwrap();
        assert_eq!(cache.get_or_make("key", || Ok(vec![1])).unwrap(), [1]);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn any_changed_byte_is_noticed() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, entry) = (Cache { folder: Some(folder.path().into()) }, folder.path().join(file_name("key")));
        cache.get_or_make("key", || Ok(vec![0; 8])).unwrap();
        for turn in 1..=40 {
            let mut bytes = fs::read(&entry).unwrap();
            bytes[usize::from(turn) - 1] ^= 1;
            fs::write(&entry, bytes).unwrap();
            assert_eq!(cache.get_or_make("key", || Ok(vec![turn; 8])).unwrap(), [turn; 8]);
        }
    }

    /// The test starts itself, and each copy deletes and remakes the entries that the others are reading.
    #[test]
    fn processes_that_share_it_see_only_whole_entries() {
        const SHARED: &str = "MOLKERN_TEST_SHARED_CACHE";
        if let Some(folder) = variable(SHARED) {
            let cache = Cache { folder: Some(folder.clone()) };
            for turn in 0..100u8 {
                let (key, image) = (format!("key {}", turn % 3), vec![turn % 3; 20_000]);
                assert!(cache.get_or_make(&key, || Ok(image.clone())).unwrap() == image);
                // Checked here too, since a torn entry would otherwise just be made again.
                let path = folder.join(file_name(&key));
                assert!(fs::read(&path).map_or(true, |entry| entry[Sha256::output_size()..] == image));
                if turn % 2 == 0 {
                    let _ = fs::remove_file(path);
                }
            }
            return;
        }
        let folder = tempfile::tempdir().unwrap();
        let mut copy = std::process::Command::new(env::current_exe().unwrap());
        copy.arg("processes_that_share_it")
            .env(SHARED, folder.path().join("cache"))
            .stdout(std::process::Stdio::piped());
        for child in [(); 3].map(|()| copy.spawn().unwrap()) {
            let output = child.wait_with_output().unwrap();
            assert!(output.status.success() && String::from_utf8_lossy(&output.stdout).contains("1 passed"));
        }
        let mut left = fs::read_dir(folder.path().join("cache")).unwrap();
        assert!(left.all(|entry| read_intact(&entry.unwrap().path()).is_some()));
    }
}
