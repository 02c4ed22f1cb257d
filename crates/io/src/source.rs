//! The text of one file or one frame, and errors that point into it.

use std::fmt::Display;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use molkern_core::Cell;
use molkern_core::lattice::MAX_COORDINATE;

use crate::error::{Error, Result, place};
use crate::fields;
use crate::stream::{Input, Lines};

/// The most text that is scanned for a line's number, so that a notice on every line does not take quadratic time.
const BLOCK: usize = 1 << 14;

/// A text file or a part of one, unzipped and decoded, with `\n` as its only line ending.
///
/// Readers keep slices of the text and no line numbers: an error finds its line from the slice's address.
pub struct Source {
    pub path: Arc<Path>,
    pub text: String,
    /// The number, in the file, of the text's first line.
    pub first_line: usize,
    /// How many lines end in the first block, in the first two, and so on.
    ended: OnceLock<Vec<usize>>,
}

impl Source {
    pub fn new(path: Arc<Path>, text: String, first_line: usize) -> Self {
        Self { path, text, first_line, ended: OnceLock::new() }
    }

    /// Reads a whole file.
    pub fn read(input: Input) -> Result<Self> {
        let mut lines = Lines::new(input);
        lines.advance(usize::MAX)?;
        lines.check_not_cut()?;
        lines.take()
    }

    /// Where `part`, a slice of the text, starts.
    pub fn offset(&self, part: &str) -> usize {
        (part.as_ptr() as usize).wrapping_sub(self.text.as_ptr() as usize).min(self.text.len())
    }

    /// The number of the line on which `part` starts. This scans the text, so it is for messages only.
    pub fn line(&self, part: &str) -> usize {
        let (text, offset) = (self.text.as_bytes(), self.offset(part));
        let count = |bytes| memchr::memchr_iter(b'\n', bytes).count();
        let add = |total: &mut usize, block| {
            *total += count(block);
            Some(*total)
        };
        let ended = |block: usize| self.ended.get_or_init(|| text.chunks(BLOCK).scan(0, add).collect())[block];
        let in_whole_blocks = (offset / BLOCK).checked_sub(1).map_or(0, ended);
        self.first_line + in_whole_blocks + count(&text[offset - offset % BLOCK..offset])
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
        Error::malformed(&self.path, None, reason)
    }

    pub fn malformed_at(&self, part: &str, reason: impl Display) -> Error {
        Error::malformed(&self.path, Some(self.line(part)), reason)
    }

    pub fn unsupported(&self, what: impl Display) -> Error {
        Error::unsupported(&self.path, None, what)
    }

    pub fn unsupported_at(&self, part: &str, what: impl Display) -> Error {
        Error::unsupported(&self.path, Some(self.line(part)), what)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_numbered_across_blocks() {
        let source = Source::new(Path::new("file").into(), "123456\n".repeat(BLOCK), 5);
        for offset in [0, 6, 7, BLOCK - 1, BLOCK, BLOCK + 1, 3 * BLOCK + 100, 7 * BLOCK - 1, 7 * BLOCK] {
            assert_eq!(source.line(&source.text[offset..]), 5 + offset / 7, "{offset}");
        }
    }
}
