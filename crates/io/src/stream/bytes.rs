//! A part of a file that is read by whichever thread needs it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::limits;

/// The bytes of a frame. Large ones stay in a plain file until they are decoded, so that threads read side by side.
pub enum Bytes {
    Held(Vec<u8>),
    InFile { path: Arc<Path>, section: Section, count: usize },
}

impl Default for Bytes {
    fn default() -> Self {
        Self::Held(Vec::new())
    }
}

impl Bytes {
    /// How many are in memory.
    pub fn held(&self) -> usize {
        match self {
            Self::Held(bytes) => bytes.len(),
            Self::InFile { .. } => 0,
        }
    }

    pub fn read<'a>(&'a self, scratch: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        match self {
            Self::Held(bytes) => Ok(bytes),
            Self::InFile { path, section, count } => {
                let unreadable = |cause| Error::unreadable(path, cause);
                make_room(scratch, *count).map_err(unreadable)?;
                scratch.resize(scratch.len().max(*count), 0);
                section.clone().read_exact(&mut scratch[..*count]).map_err(unreadable)?;
                Ok(&scratch[..*count])
            }
        }
    }
}

/// Lets a buffer grow to `total` bytes.
pub fn make_room(buffer: &mut Vec<u8>, total: usize) -> io::Result<()> {
    limits::hold(total, || buffer.try_reserve(total.saturating_sub(buffer.len())))
}

/// Reads a file from some place on, while other threads read it elsewhere.
#[derive(Clone)]
pub struct Section {
    pub file: Arc<File>,
    pub at: u64,
}

impl Read for Section {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let count = std::os::unix::fs::FileExt::read_at(&*self.file, buffer, self.at)?;
        #[cfg(windows)]
        let count = std::os::windows::fs::FileExt::seek_read(&*self.file, buffer, self.at)?;
        self.at += count as u64;
        Ok(count)
    }
}
