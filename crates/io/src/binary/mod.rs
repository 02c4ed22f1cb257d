//! The binary trajectory formats.

mod dcd;
mod netcdf;
mod numbers;
mod trr;
mod xtc;

use std::path::Path;
use std::sync::Arc;

use crate::error::Result;
use crate::stream::{Bytes, Input, Split, Splitter, Undecoded};

/// A binary format that has a reader.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Binary {
    Xtc,
    Trr,
    Dcd,
    NetCdf,
}

impl Binary {
    /// Recognises a format from a file's first bytes.
    pub fn recognise(head: &[u8]) -> Option<Self> {
        let starts = [xtc::starts, trr::starts, dcd::starts, netcdf::starts];
        let formats = [Self::Xtc, Self::Trr, Self::Dcd, Self::NetCdf];
        formats.into_iter().zip(starts).find(|(_, starts)| starts(head)).map(|(format, _)| format)
    }

    pub fn splitter(self, mut input: Input) -> Result<Box<dyn Splitter>> {
        Ok(match self {
            Self::Xtc => Box::new(Reader { format: xtc::Xtc, input }),
            Self::Trr => Box::new(Reader { format: trr::Trr::default(), input }),
            Self::Dcd => Box::new(Reader { format: dcd::Dcd::open(&mut input)?, input }),
            Self::NetCdf => Box::new(Reader { format: netcdf::NetCdf::open(&mut input)?, input }),
        })
    }
}

/// The reader of one binary file.
trait BinaryFormat: Send {
    /// Moves past one frame. Skipping takes the same path, and drops the result.
    fn split(&mut self, file: &mut Pass, notices: &mut Vec<String>) -> Result<Split<Undecoded>>;

    fn is_trajectory(&self) -> bool {
        true
    }
}

/// A file, as one frame is taken from it or skipped.
struct Pass<'a> {
    input: &'a mut Input,
    is_skipping: bool,
}

impl Pass<'_> {
    /// The next `count` bytes, or `None` if the file ends first. They are empty if the frame is being skipped.
    fn take(&mut self, count: u64) -> Result<Option<Bytes>> {
        if self.is_skipping { Ok(self.input.skip(count)?.then(Bytes::default)) } else { self.input.take(count) }
    }

    fn path(&self) -> Arc<Path> {
        self.input.path().clone()
    }
}

struct Reader<F> {
    format: F,
    input: Input,
}

impl<F: BinaryFormat> Splitter for Reader<F> {
    fn next(&mut self, notices: &mut Vec<String>) -> Result<Split<Undecoded>> {
        self.format.split(&mut Pass { input: &mut self.input, is_skipping: false }, notices)
    }

    fn skip(&mut self, notices: &mut Vec<String>) -> Result<Split<()>> {
        Ok(self.format.split(&mut Pass { input: &mut self.input, is_skipping: true }, notices)?.map(drop))
    }

    fn input(&self) -> &Input {
        &self.input
    }

    fn is_trajectory(&self) -> bool {
        self.format.is_trajectory()
    }
}

/// The notice for a header whose number of frames is wrong, as it is after a crash or while a simulation runs.
fn miscount_notice(input: &Input, announced: u64, found: u64) -> String {
    let path = input.path().display();
    format!("{path}: the header announces {announced} frame(s), but the file holds {found}, which are used")
}
