//! A part of a file that is read by whichever thread needs it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use crate::error::{Error, Result};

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
                scratch.resize(scratch.len().max(*count), 0);
                let read = section.clone().read_exact(&mut scratch[..*count]);
                read.map_err(|cause| Error::Read { path: path.to_path_buf(), cause })?;
                Ok(&scratch[..*count])
            }
        }
    }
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
