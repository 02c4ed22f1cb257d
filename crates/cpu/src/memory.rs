//! Allocation that fails with an error, and the count of what is held.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use molkern_core::{Error, Result};

/// Requests below this many bytes are not compared with the free memory.
const SMALL: u64 = 256 << 20;

/// The bytes held by one backend's objects.
#[derive(Default)]
pub struct Ledger(Arc<AtomicU64>);

impl Ledger {
    pub fn total(&self) -> u64 {
        self.0.load(Relaxed)
    }

    pub fn open(&self, bytes: usize) -> Account {
        let mut account = Account { total: self.0.clone(), bytes: 0 };
        account.set(bytes);
        account
    }
}

/// One object's part of a [`Ledger`], given back when it is dropped.
pub struct Account {
    total: Arc<AtomicU64>,
    bytes: u64,
}

impl Account {
    pub fn set(&mut self, bytes: usize) {
        self.total.fetch_add((bytes as u64).wrapping_sub(self.bytes), Relaxed);
        self.bytes = bytes as u64;
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        self.set(0);
    }
}

/// The bytes that a vector holds.
pub fn held<T>(vector: &Vec<T>) -> usize {
    vector.capacity() * size_of::<T>()
}

/// Makes room for `len` elements in all. Growing again leaves a little slack, so that sizes that wobble settle.
pub fn reserve<T>(vector: &mut Vec<T>, len: usize, what: &'static str) -> Result<()> {
    if len <= vector.capacity() {
        return Ok(());
    }
    let capacity = if vector.capacity() == 0 { len } else { len + len / 16 };
    let bytes = capacity as u64 * size_of::<T>() as u64;
    vector.try_reserve_exact(capacity - vector.len()).map_err(|_| Error::out_of_memory(what, bytes))
}

pub fn resize<T: Clone>(vector: &mut Vec<T>, len: usize, value: T, what: &'static str) -> Result<()> {
    reserve(vector, len, what)?;
    vector.resize(len, value);
    Ok(())
}

/// Makes a buffer at least `len` long, and leaves what it holds. A large one is compared with the free memory first.
pub fn grow<T: Default>(vector: &mut Vec<T>, len: usize, what: &'static str) -> Result<()> {
    if len <= vector.len() {
        return Ok(());
    }
    let [all, more] = [len, len - vector.len()].map(|count| count as u64 * size_of::<T>() as u64);
    if all > SMALL && free_bytes().is_some_and(|free| more > free) {
        return Err(Error::out_of_memory(what, all));
    }
    reserve(vector, len, what)?;
    vector.resize_with(len, T::default);
    Ok(())
}

/// Makes a buffer under a limit just `len` long. It gets no slack, and is given back when much less is wanted.
/// What it holds afterwards is arbitrary.
pub fn refit<T: Default>(vector: &mut Vec<T>, len: usize, what: &'static str) -> Result<()> {
    if !(len..=len + len / 8).contains(&vector.capacity()) {
        *vector = Vec::new();
    }
    vector.truncate(len);
    grow(vector, len, what)
}

/// A vector of `len` copies of a value.
pub fn filled<T: Clone>(len: usize, value: T, what: &'static str) -> Result<Vec<T>> {
    let mut vector = Vec::new();
    resize(&mut vector, len, value, what)?;
    Ok(vector)
}

pub fn copy_into<T: Copy>(vector: &mut Vec<T>, values: &[T], what: &'static str) -> Result<()> {
    vector.clear();
    reserve(vector, values.len(), what)?;
    vector.extend_from_slice(values);
    Ok(())
}

/// Fails if the system says that it lacks `bytes` more. Linux grants such requests, and then kills the process.
pub fn check_room(bytes: u64, what: &'static str) -> Result<()> {
    if bytes > SMALL && free_bytes().is_some_and(|free| bytes > free) {
        return Err(Error::out_of_memory(what, bytes));
    }
    Ok(())
}

/// What the machine has available, or less if the limit of a container, a job or `ulimit -v` is closer.
pub fn free_bytes() -> Option<u64> {
    let machine = 1024 * number_after(Path::new("/proc/meminfo"), "MemAvailable:")?;
    let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_else(|_| "0::/".into());
    let limits = [room_in_groups(Path::new("/sys/fs/cgroup"), &groups), address_space_left(Path::new("/proc/self"))];
    Some(limits.into_iter().flatten().fold(machine, u64::min))
}

fn address_space_left(process: &Path) -> Option<u64> {
    let limit = number_after(&process.join("limits"), "Max address space")?;
    Some(limit.saturating_sub(1024 * number_after(&process.join("status"), "VmSize:")?))
}

fn number_after(path: &Path, label: &str) -> Option<u64> {
    let text = std::fs::read_to_string(path).ok()?;
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}

/// The least room in the process's control groups and all above them. `groups` is the text of `/proc/self/cgroup`.
fn room_in_groups(root: &Path, groups: &str) -> Option<u64> {
    let room_in = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (mount, limit, used) = match controllers {
            "" => (root.to_path_buf(), "memory.max", "anon "),
            "memory" => (root.join("memory"), "memory.limit_in_bytes", "total_rss "),
            _ => return None,
        };
        let folders = Path::new(group.trim_start_matches('/')).ancestors().map(|group| mount.join(group));
        let rooms = folders.filter_map(|folder| {
            let limit = number_after(&folder.join(limit), "")?;
            Some(limit.saturating_sub(number_after(&folder.join("memory.stat"), used).unwrap_or(0)))
        });
        rooms.min()
    };
    groups.lines().filter_map(room_in).min()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_group_above_the_process_counts() {
        let root = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("jobs/memory.max", "900\n"),
            ("jobs/memory.stat", "file 5\nanon 100\n"),
            ("jobs/7/memory.max", "max\n"),
            ("memory/old/memory.limit_in_bytes", "500\n"),
        ] {
            let path = root.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let rooms = ["0::/jobs/7\n", "3:cpu:/jobs\n2:memory:/old/step\n", "0::/\n"];
        assert_eq!(rooms.map(|groups| room_in_groups(root.path(), groups)), [Some(800), Some(500), None]);
    }

    #[test]
    fn a_limit_on_the_address_space_counts() {
        let process = tempfile::tempdir().unwrap();
        std::fs::write(process.path().join("status"), "Name: x\nVmSize:\t       2 kB\n").unwrap();
        let left = ["5000  unlimited", "unlimited  unlimited"].map(|limits| {
            std::fs::write(process.path().join("limits"), format!("Max address space    {limits}  bytes\n")).unwrap();
            address_space_left(process.path())
        });
        assert_eq!(left, [Some(2952), None]);
    }

    #[test]
    fn a_request_beyond_the_machine_is_refused() {
        assert!(matches!(check_room(1 << 55, "a test"), Err(Error::OutOfMemory { .. })));
        assert!(matches!(filled(1 << 55, 0u8, "a test"), Err(Error::OutOfMemory { .. })));
    }
}
