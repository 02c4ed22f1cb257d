//! The text of one file, and errors that point into it.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use molkern_core::Cell;
use molkern_core::lattice::MAX_COORDINATE;

use crate::error::{Error, Result, place};
use crate::{fields, format};

const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];
/// Enough of a file to recognise a binary format, so that a large trajectory is refused without being read.
const HEAD_BYTES: u64 = 64;

/// A text file, unzipped and decoded, with `\n` as its only line ending.
///
/// Readers keep slices of the text and no line numbers: an error finds its line from the slice's address.
pub struct Source {
    pub path: PathBuf,
    pub text: String,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self> {
        let mut source = Self { path: path.to_owned(), text: String::new() };
        let unreadable = |cause| Error::Read { path: path.to_owned(), cause };
        let mut stream: Box<dyn Read> = Box::new(File::open(path).map_err(unreadable)?);
        let mut bytes = Vec::new();
        stream.by_ref().take(HEAD_BYTES).read_to_end(&mut bytes).map_err(unreadable)?;
        let zipped = bytes.starts_with(GZIP_MAGIC);
        let failed = |cause: io::Error| match cause.kind() {
            io::ErrorKind::UnexpectedEof if zipped => source.malformed("the gzip data is cut short"),
            io::ErrorKind::InvalidInput if zipped => source.malformed(format!("the gzip data is damaged: {cause}")),
            _ => unreadable(cause),
        };
        if zipped {
            stream = Box::new(MultiGzDecoder::new(Cursor::new(std::mem::take(&mut bytes)).chain(stream)));
            stream.by_ref().take(HEAD_BYTES).read_to_end(&mut bytes).map_err(failed)?;
        }
        if let Some(name) = format::binary_name(&bytes) {
            return Err(source.unsupported(name));
        }
        stream.read_to_end(&mut bytes).map_err(failed)?;
        source.text = decode(bytes);
        if source.text.trim().is_empty() {
            return Err(source.malformed("the file is empty"));
        }
        Ok(source)
    }

    /// Where `part`, a slice of the text, starts.
    pub fn offset(&self, part: &str) -> usize {
        (part.as_ptr() as usize).wrapping_sub(self.text.as_ptr() as usize).min(self.text.len())
    }

    /// The number of the line on which `part` starts. This scans the text, so it is for messages only.
    pub fn line(&self, part: &str) -> usize {
        1 + self.text.as_bytes()[..self.offset(part)].iter().filter(|&&byte| byte == b'\n').count()
    }

    /// The text that follows `part`.
    pub fn after(&self, part: &str) -> &str {
        &self.text[self.offset(part) + part.len()..]
    }

    /// The last line if no newline ends it, which is so in nearly every file that was cut. Otherwise, nothing.
    pub fn open_line(&self) -> &str {
        &self.text[self.text.rfind('\n').map_or(0, |at| at + 1)..]
    }

    /// Fails if the file stops inside one of a row of right-aligned fields.
    pub fn check_last_field(&self, width: usize) -> Result<()> {
        let line = self.open_line();
        if line.len().is_multiple_of(width) || line.ends_with(char::is_whitespace) {
            return Ok(());
        }
        Err(self.malformed_at(line, "the file is cut short inside a number (if it is whole, end it with a newline)"))
    }

    pub fn place(&self, part: &str) -> String {
        place(&self.path, Some(self.line(part)))
    }

    pub fn notice(&self, text: impl Display) -> String {
        format!("{}: {text}", self.path.display())
    }

    pub fn notice_at(&self, part: &str, text: impl Display) -> String {
        format!("{}: {text}", self.place(part))
    }

    pub fn malformed(&self, reason: impl Display) -> Error {
        Error::Malformed { path: self.path.clone(), line: None, reason: reason.to_string() }
    }

    pub fn malformed_at(&self, part: &str, reason: impl Display) -> Error {
        Error::Malformed { path: self.path.clone(), line: Some(self.line(part)), reason: reason.to_string() }
    }

    pub fn unsupported(&self, what: impl Display) -> Error {
        Error::Unsupported { path: self.path.clone(), line: None, what: what.to_string() }
    }

    pub fn unsupported_at(&self, part: &str, what: impl Display) -> Error {
        Error::Unsupported { path: self.path.clone(), line: Some(self.line(part)), what: what.to_string() }
    }

    /// The error for a field that does not hold what it should.
    pub fn expected(&self, what: impl Display, field: &str) -> Error {
        let shown: String = field.trim().chars().take(40).collect();
        self.malformed_at(field, format!("expected {what}, but found {shown:?}"))
    }

    /// Reads a coordinate of the atom with this index.
    pub fn coordinate(&self, field: &str, atom: usize) -> Result<f64> {
        fields::real(field.trim()).filter(|value| value.abs() <= MAX_COORDINATE).ok_or_else(|| {
            self.expected(format!("a finite coordinate of atom {}, within ±{MAX_COORDINATE:e} Å", atom + 1), field)
        })
    }

    /// Reads a position from a format in which CHARMM marks the atoms that it has not placed with 9999.
    pub fn position(&self, [x, y, z]: [&str; 3], atom: usize) -> Result<[f64; 3]> {
        let position = [self.coordinate(x, atom)?, self.coordinate(y, atom)?, self.coordinate(z, atom)?];
        if position == [9999.0; 3] || position == [9999.999; 3] {
            return Err(self.malformed_at(x, format!("atom {} has no position: 9999 marks it as undefined", atom + 1)));
        }
        Ok(position)
    }

    /// Makes the cell that `part` describes.
    pub fn cell(&self, part: &str, lengths: [f64; 3], angles: [f64; 3]) -> Result<Cell> {
        Cell::from_lengths_and_angles(lengths, angles).map_err(|error| self.malformed_at(part, error))
    }
}

fn decode(bytes: Vec<u8>) -> String {
    // Nearly every file is plain UTF-8, which needs no copy.
    let text = match String::from_utf8(bytes) {
        Ok(text) if !text.starts_with('\u{feff}') => text,
        Ok(text) => encoding_rs::UTF_8.decode(text.as_bytes()).0.into(),
        Err(error) => encoding_rs::UTF_8.decode(error.as_bytes()).0.into(),
    };
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text }
}
