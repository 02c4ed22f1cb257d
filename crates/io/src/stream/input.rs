//! The bytes of a file, unzipped, read from start to end.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::bytes::{Bytes, Section, make_room};
use super::compression::Compression;
use crate::error::{Error, Result};
use crate::limits;

const BUFFER: usize = 1 << 16;
/// What is read after a jump: the header of a frame, before the next jump.
const AFTER_JUMP: usize = 1 << 10;

pub struct Input {
    path: Arc<Path>,
    supply: Supply,
    /// `buffer[at..end]` is read but not consumed.
    buffer: Vec<u8>,
    at: usize,
    end: usize,
    /// How many bytes have been consumed.
    position: u64,
    /// The least that the next read asks for.
    read_size: usize,
    has_ended: bool,
    is_cut: bool,
}

enum Supply {
    /// A plain file, of which any part can be read at any time.
    File { file: Arc<File>, length: u64 },
    /// A pipe or compressed data. `drawn` counts the bytes that have come from the file behind it, of `length` in all.
    Stream {
        stream: Box<dyn Read + Send>,
        compression: Option<Compression>,
        drawn: Arc<AtomicU64>,
        length: Option<u64>,
    },
}

impl Input {
    pub fn from_file(path: Arc<Path>, file: File, length: u64) -> Result<Self> {
        let start = Section { file: Arc::new(file), at: 0 };
        if Compression::recognise(&read_magic(&path, start.clone())?).is_some() {
            return Self::from_stream(path, Box::new(start.take(length)), Some(length));
        }
        Ok(Self::new(path, Supply::File { file: start.file, length }))
    }

    pub fn from_pipe(path: Arc<Path>, pipe: Box<dyn Read + Send>) -> Result<Self> {
        Self::from_stream(path, pipe, None)
    }

    fn from_stream(path: Arc<Path>, mut pipe: Box<dyn Read + Send>, length: Option<u64>) -> Result<Self> {
        let magic = read_magic(&path, &mut pipe)?;
        let (compression, drawn) = (Compression::recognise(&magic), Arc::new(AtomicU64::new(0)));
        let whole = Counted { inner: Cursor::new(magic).chain(pipe), count: drawn.clone() };
        let stream = match compression {
            Some(compression) => compression.unpack(whole),
            None => Box::new(whole),
        };
        Ok(Self::new(path, Supply::Stream { stream, compression, drawn, length }))
    }

    fn new(path: Arc<Path>, supply: Supply) -> Self {
        let (has_ended, is_cut) = (false, false);
        Self { path, supply, buffer: Vec::new(), at: 0, end: 0, position: 0, read_size: BUFFER, has_ended, is_cut }
    }

    pub fn path(&self) -> &Arc<Path> {
        &self.path
    }

    /// How many bytes have been consumed.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// How far the reading is through the file as it is stored, in bytes.
    pub fn stored_position(&self) -> u64 {
        match &self.supply {
            Supply::File { .. } => self.position,
            Supply::Stream { drawn, .. } => drawn.load(Ordering::Relaxed),
        }
    }

    fn compression(&self) -> Option<Compression> {
        match self.supply {
            Supply::File { .. } => None,
            Supply::Stream { compression, .. } => compression,
        }
    }

    /// The size of a compressed file, or of a compressed pipe so far. What is held is judged by the whole, since the
    /// first sections of a prmtop shrink thousands of times.
    fn packed_size(&self) -> Option<u64> {
        let Supply::Stream { compression: Some(_), length, .. } = self.supply else { return None };
        Some(length.unwrap_or_else(|| self.stored_position()))
    }

    /// Fails if the file is compressed, and far too small for this many atoms.
    pub fn check_density(&self, atoms: usize) -> Result<()> {
        self.packed_size().map_or(Ok(()), |size| limits::check_density(&self.path, size, atoms))
    }

    /// Judges all but the `held` bytes by the part of the file read so far, so that endless blanks are refused early.
    pub fn check_passed(&self, held: usize) -> Result<()> {
        let passed = self.position.saturating_sub(held as u64);
        limits::check_expansion(&self.path, self.stored_position(), passed)
    }

    /// Whether the bytes have ended because their compressed data stops early.
    pub fn is_cut(&self) -> bool {
        self.is_cut
    }

    pub fn malformed(&self, reason: impl Display) -> Error {
        Error::malformed(&self.path, None, reason)
    }

    /// The error for a file that has ended too soon to be of use.
    pub fn no_whole_frame(&self, is_inside_one: bool) -> Error {
        match (self.compression().filter(|_| self.is_cut), is_inside_one) {
            (Some(compression), _) => self.malformed(format!("the {compression} data is cut short")),
            (_, true) => {
                self.malformed("the file is cut short in its first frame, or announces more atoms than it holds")
            }
            _ => self.malformed("the file has no frames with positions"),
        }
    }

    /// The next `count` bytes, or as many as there are, without consuming them.
    pub fn peek(&mut self, count: usize) -> Result<&[u8]> {
        while self.end - self.at < count && self.fill()? {}
        Ok(&self.buffer[self.at..self.end.min(self.at.saturating_add(count))])
    }

    /// Up to `most` bytes, and at least one unless the file has ended. This does not wait for a pipe to give more.
    pub fn peek_some(&mut self, most: usize) -> Result<&[u8]> {
        self.peek(1)?;
        self.peek(most.min(self.end - self.at))
    }

    /// Passes bytes that have been peeked at.
    pub fn consume(&mut self, count: usize) {
        self.at += count;
        self.position += count as u64;
    }

    /// Whether there are `count` more bytes. To find out, a stream reads them.
    pub fn has(&mut self, count: u64) -> Result<bool> {
        Ok(match self.supply {
            Supply::File { length, .. } => count <= length - self.position,
            Supply::Stream { .. } => self.peek(usize::try_from(count).unwrap_or(usize::MAX))?.len() as u64 == count,
        })
    }

    /// Consumes `count` bytes and gives them, unless the file ends first.
    pub fn take(&mut self, count: u64) -> Result<Option<Bytes>> {
        let (true, Ok(size)) = (self.has(count)?, usize::try_from(count)) else { return Ok(None) };
        let bytes = match &self.supply {
            Supply::File { file, .. } if size > BUFFER => {
                let section = Section { file: file.clone(), at: self.position };
                Bytes::InFile { path: self.path.clone(), section, count: size }
            }
            _ => {
                let mut held = Vec::new();
                make_room(&mut held, size).map_err(|cause| Error::unreadable(&self.path, cause))?;
                held.extend_from_slice(self.peek(size)?);
                Bytes::Held(held)
            }
        };
        Ok(self.skip(count)?.then_some(bytes))
    }

    /// Consumes `count` bytes, or all that are left. Returns whether there were enough.
    pub fn skip(&mut self, count: u64) -> Result<bool> {
        self.seek(self.position.saturating_add(count))
    }

    /// Moves to a place in the file, or to its end. Returns whether the place exists.
    pub fn seek(&mut self, place: u64) -> Result<bool> {
        let buffered = |input: &Self| (input.end - input.at) as u64;
        match (&self.supply, place.checked_sub(self.position)) {
            (_, Some(ahead)) if ahead <= buffered(self) => self.consume(ahead as usize),
            (&Supply::File { length, .. }, _) => {
                (self.at, self.end, self.position) = (0, 0, place.min(length));
                (self.read_size, self.has_ended) = (AFTER_JUMP, false);
            }
            (Supply::Stream { .. }, Some(_)) => {
                while self.position < place && !self.peek(1)?.is_empty() {
                    self.consume(buffered(self).min(place - self.position) as usize);
                }
            }
            (Supply::Stream { .. }, None) => {
                let what =
                    "this file's layout in a pipe or in compressed data, since it is not in order: give the plain file";
                return Err(Error::unsupported(&self.path, None, what));
            }
        }
        Ok(self.position == place)
    }

    /// Reads more into the buffer, unless the file has ended. The buffer grows only with bytes that exist.
    fn fill(&mut self) -> Result<bool> {
        if self.has_ended {
            return Ok(false);
        }
        if self.at > 0 {
            self.buffer.copy_within(self.at..self.end, 0);
            (self.at, self.end) = (0, self.end - self.at);
        }
        let limit = self.end + std::mem::replace(&mut self.read_size, BUFFER);
        if let Some(size) = self.packed_size() {
            limits::check_expansion(&self.path, size, self.position + self.end as u64)?;
        }
        make_room(&mut self.buffer, limit).map_err(|cause| Error::unreadable(&self.path, cause))?;
        self.buffer.resize(self.buffer.len().max(limit), 0);
        let room = &mut self.buffer[self.end..limit];
        let read = match &mut self.supply {
            Supply::File { file, length } => {
                let at = self.position + self.end as u64;
                match (Section { file: file.clone(), at }).take(*length - at).read(room) {
                    Ok(0) if at < *length => Err(io::Error::other("the file has shrunk since it was opened")),
                    read => read,
                }
            }
            Supply::Stream { stream, .. } => stream.read(room),
        };
        match read {
            Ok(count) => (self.end, self.has_ended) = (self.end + count, count == 0),
            Err(cause) => match (cause.kind(), self.compression()) {
                (io::ErrorKind::Interrupted, _) => {}
                (io::ErrorKind::UnexpectedEof, Some(_)) => (self.has_ended, self.is_cut) = (true, true),
                (io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData, Some(compression)) => {
                    return Err(self.malformed(format!("the {compression} data is damaged: {cause}")));
                }
                _ => return Err(Error::unreadable(&self.path, cause)),
            },
        }
        Ok(!self.has_ended)
    }
}

fn read_magic(path: &Path, bytes: impl Read) -> Result<Vec<u8>> {
    let mut magic = Vec::new();
    let read = bytes.take(Compression::MAGIC_BYTES).read_to_end(&mut magic);
    read.map(|_| magic).map_err(|cause| Error::unreadable(path, cause))
}

struct Counted<R> {
    inner: R,
    count: Arc<AtomicU64>,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.count.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}
