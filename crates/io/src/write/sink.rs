//! Encodes records on all threads, and writes them in order.

use std::io::Write;

use rayon::prelude::*;

use crate::error::{Error, Result};

/// The records that a thread encodes at a time.
const RECORDS: usize = 1 << 13;
const MOST_PIECES: usize = 64;

/// Where a file goes. It holds a few megabytes, whatever the file's size.
pub struct Sink<'a> {
    out: &'a mut dyn Write,
    pieces: Vec<Piece>,
}

impl<'a> Sink<'a> {
    pub fn new(out: &'a mut dyn Write) -> Self {
        Self { out, pieces: vec![Piece::default(); (4 * rayon::current_num_threads()).min(MOST_PIECES)] }
    }

    pub fn bytes(&mut self, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.out.write_all(bytes.as_ref()).map_err(failed)
    }

    /// Writes what `encode` appends for each index below `count`.
    pub fn records(&mut self, count: usize, encode: impl Fn(usize, &mut Piece) + Sync) -> Result<()> {
        for first in (0..count).step_by(RECORDS * self.pieces.len()) {
            self.pieces.par_iter_mut().enumerate().for_each(|(at, shared)| {
                // Neighbouring pieces share a cache line, which every append would write to.
                let mut piece = std::mem::take(shared);
                piece.0.clear();
                let start = first + at * RECORDS;
                (start..count.min(start + RECORDS)).for_each(|index| encode(index, &mut piece));
                *shared = piece;
            });
            self.pieces.iter().try_for_each(|piece| self.out.write_all(&piece.0)).map_err(failed)?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        self.out.flush().map_err(failed)
    }
}

fn failed(cause: std::io::Error) -> Error {
    Error::Write { cause }
}

/// Encoded bytes. Binary numbers are little-endian.
#[derive(Clone, Default)]
pub struct Piece(pub Vec<u8>);

impl Piece {
    #[inline]
    pub fn bytes(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.0.extend_from_slice(bytes.as_ref());
        self
    }

    #[inline]
    pub fn words<const N: usize>(&mut self, words: [u32; N]) -> &mut Self {
        self.bytes(words.map(u32::to_le_bytes).as_flattened())
    }

    #[inline]
    pub fn floats<const N: usize>(&mut self, floats: [f32; N]) -> &mut Self {
        self.words(floats.map(f32::to_bits))
    }

    /// The shortest text that reads back as this finite number.
    #[inline]
    pub fn decimal(&mut self, number: f32) -> &mut Self {
        self.bytes(zmij::Buffer::new().format_finite(number))
    }
}
