//! A file that keeps its first error for later.

use std::io::{self, Seek, SeekFrom, Write};

/// It passes for a good file to the end, since a zip writer that fails prints its own complaint when it is dropped.
pub struct Latch<W> {
    file: io::Result<W>,
    position: u64,
    length: u64,
}

impl<W> Latch<W> {
    /// The file must be empty.
    pub fn new(file: W) -> Self {
        Self { file: Ok(file), position: 0, length: 0 }
    }

    pub fn finish(self) -> io::Result<()> {
        self.file.map(drop)
    }

    fn attempt<T>(&mut self, work: impl FnOnce(&mut W) -> io::Result<T>) {
        if let Ok(Err(error)) = self.file.as_mut().map(work) {
            self.file = Err(error);
        }
    }
}

impl<W: Write> Write for Latch<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.attempt(|file| file.write_all(bytes));
        self.position += bytes.len() as u64;
        self.length = self.length.max(self.position);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.attempt(W::flush);
        Ok(())
    }
}

impl<W: Seek> Seek for Latch<W> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.attempt(|file| file.seek(to));
        self.position = match to {
            SeekFrom::Start(position) => position,
            SeekFrom::Current(offset) => self.position.saturating_add_signed(offset),
            SeekFrom::End(offset) => self.length.saturating_add_signed(offset),
        };
        Ok(self.position)
    }
}
