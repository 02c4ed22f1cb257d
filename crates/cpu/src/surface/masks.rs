//! A bit for each point of a slab that is inside, and from those the numbers of its vertices and triangles.
//!
//! Points, rows and levels are counted from the border. A *part* is one band of rows in one level.

use std::ops::Range;

use molkern_core::Result;
use molkern_core::surface::{Measures, cases};
use rayon::prelude::*;

use super::BLOCK;
use super::block::{TILES, ones};
use super::planes::Field;
use super::tiles::COLUMNS;
use crate::memory::{held, refit};
use crate::simd::{Floats, Level, Simd, dispatch};

/// The points of a word, which are as many as a block has along x.
pub const WORD: usize = 32;
const BAND: usize = BLOCK[1];
const PARTS_PER_TASK: usize = 4;

#[derive(Clone, Default)]
pub struct Part {
    /// The words of its rows that may own anything.
    words: Range<u32>,
    /// The number of its first vertex in the whole mesh.
    pub first_vertex: u32,
    pub vertices: u32,
    pub triangles: u32,
}

#[derive(Default)]
pub struct Masks {
    shape: [usize; 3],
    /// The words from one row to the next, and from one level to the next. Rows and levels end with spare zeros.
    pub strides: [usize; 2],
    bands: usize,
    /// The slab's own. There are parts for one more, and bits for two more.
    pub levels: Range<usize>,
    words: Vec<u32>,
    /// For each part, the words of its rows that may have bits.
    spans: Vec<Range<u32>>,
    /// For each word, the vertices of its part that come before it.
    offsets: Vec<u32>,
    parts: Vec<Part>,
}

/// The cells of one word: the bits of the four rows at their corners, with those of the next word.
#[derive(Clone, Copy)]
pub struct Cells([u64; 4]);

impl Cells {
    /// Those that the surface passes through.
    #[inline(always)]
    pub fn cut(self) -> u32 {
        let [a, b, c, d] = self.0;
        let (any, all) = (a | b | c | d, a & b & c & d);
        ((any | any >> 1) & !(all & all >> 1)) as u32
    }

    #[inline(always)]
    pub fn case(self, cell: usize) -> usize {
        let [a, b, c, d] = self.0;
        (a >> cell & 3 | (b >> cell & 3) << 2 | (c >> cell & 3) << 4 | (d >> cell & 3) << 6) as usize
    }
}

fn union(a: Range<u32>, b: Range<u32>) -> Range<u32> {
    match (a.is_empty(), b.is_empty()) {
        (true, _) => b,
        (_, true) => a,
        _ => a.start.min(b.start)..a.end.max(b.end),
    }
}

impl Masks {
    /// Starts on another grid.
    pub fn reset(&mut self, shape: [usize; 3], thickness: usize) -> Result<()> {
        const WHAT: &str = "the masks of a slab";
        let (row, rows) = (shape[0] / WORD + 2, shape[1] + 3);
        (self.shape, self.strides, self.bands) = (shape, [row, row * rows], rows.div_ceil(BAND));
        refit(&mut self.words, (thickness + 2) * self.strides[1], WHAT)?;
        refit(&mut self.spans, (thickness + 2) * self.bands, WHAT)?;
        self.words.fill(0);
        self.spans.fill(0..0);
        refit(&mut self.offsets, (thickness + 1) * self.strides[1], WHAT)?;
        refit(&mut self.parts, (thickness + 1) * self.bands, WHAT)
    }

    pub fn classify(&mut self, simd: Level, field: &Field<'_>, levels: Range<usize>, isovalue: f32) {
        let ([columns, rows, planes], [stride, level_stride]) = (self.shape, self.strides);
        let slots = self.words.par_chunks_mut(level_stride).zip(self.spans.par_chunks_mut(self.bands));
        slots.zip(levels.start..levels.end + 2).for_each(|((words, spans), level)| {
            let plane = level.checked_sub(1).filter(|&plane| plane < planes);
            let bands = words.par_chunks_mut(BAND * stride).zip(spans).enumerate();
            bands.with_min_len(PARTS_PER_TASK).for_each(|(band, (words, span))| {
                let old = std::mem::take(span);
                if !old.is_empty() {
                    words.chunks_mut(stride).for_each(|row| row[old.start as usize..old.end as usize].fill(0));
                }
                let Some(plane) = plane else { return };
                let blocks = union(field.span(plane, band.saturating_sub(1)), field.span(plane, band));
                if blocks.is_empty() {
                    return;
                }
                *span = blocks.start..(blocks.end + 1).min(stride as u32 - 1);
                let (first, values) = (blocks.start as usize, field.plane(plane));
                let points = first * WORD..columns.min(blocks.end as usize * WORD);
                dispatch!(simd, |simd| {
                    for (row, words) in (band * BAND..=rows).zip(words.chunks_mut(stride)).filter(|&(row, _)| row > 0) {
                        classify_row(
                            simd,
                            &values[(row - 1) * columns..][points.clone()],
                            isovalue,
                            &mut words[first..],
                        );
                    }
                });
            });
        });
        self.levels = levels;
    }

    /// Numbers the vertices, from `first_vertex` on. Returns the slab's counts, and the vertices of one more level.
    pub fn count(&mut self, simd: Level, first_vertex: u64) -> Result<(Measures, usize)> {
        let (mut offsets, mut parts) = (std::mem::take(&mut self.offsets), std::mem::take(&mut self.parts));
        let levels = offsets.par_chunks_mut(self.strides[1]).zip(parts.par_chunks_mut(self.bands));
        levels.take(self.levels.len() + 1).enumerate().for_each(|(level, (offsets, parts))| {
            let bands = offsets.par_chunks_mut(BAND * self.strides[0]).zip(parts).enumerate();
            bands.with_min_len(PARTS_PER_TASK).for_each(|(band, (offsets, part))| {
                *part = dispatch!(simd, |_| self.count_part(level * self.bands + band, offsets));
            });
        });
        (self.offsets, self.parts) = (offsets, parts);
        let (own, next) = self.parts.split_at_mut(self.levels.len() * self.bands);
        let mut vertices = first_vertex;
        for part in own.iter_mut().chain(&mut next[..self.bands]) {
            part.first_vertex = vertices as u32;
            vertices += u64::from(part.vertices);
        }
        Measures { vertices, ..Measures::default() }.check_size()?;
        let triangles = own.iter().map(|part| u64::from(part.triangles)).sum();
        let own_end = u64::from(next[0].first_vertex);
        Ok((
            Measures { vertices: own_end - first_vertex, triangles, ..Measures::default() },
            (vertices - own_end) as usize,
        ))
    }

    #[inline(always)]
    fn count_part(&self, index: usize, offsets: &mut [u32]) -> Part {
        let next_band = index + usize::from(!(index + 1).is_multiple_of(self.bands));
        let beside = |index: usize| union(self.spans[index].clone(), self.spans[index + self.bands].clone());
        let mut part = Part { words: union(beside(index), beside(next_band)), ..Part::default() };
        if part.words.is_empty() {
            return part;
        }
        let (level, rows) = self.place_of(index);
        let (cases, first) = (cases(), self.word_at(level, rows.start, 0));
        for row in rows {
            for word in part.words() {
                let at = self.word_at(level, row, word);
                offsets[at - first] = part.vertices;
                let cells = self.cells(at);
                if cells.cut() != 0 {
                    let [x, y, z] = self.edges(at);
                    part.vertices += (x as u32).count_ones() + (y as u32).count_ones() + (z as u32).count_ones();
                    for cell in ones(cells.cut()) {
                        part.triangles += cases[cells.case(cell)].count;
                    }
                }
            }
        }
        part
    }

    /// The parts of the slab's own levels, and those of the next level.
    pub fn parts(&self) -> (&[Part], &[Part]) {
        self.parts[..(self.levels.len() + 1) * self.bands].split_at(self.levels.len() * self.bands)
    }

    /// A part's level, and those of its rows that own anything.
    #[inline(always)]
    pub fn place_of(&self, part: usize) -> (usize, Range<usize>) {
        let row = part % self.bands * BAND;
        (self.levels.start + part / self.bands, row..(row + BAND).min(self.shape[1] + 1))
    }

    #[inline(always)]
    pub fn word_at(&self, level: usize, row: usize, word: usize) -> usize {
        (level - self.levels.start) * self.strides[1] + row * self.strides[0] + word
    }

    /// The number of a word's first vertex. It means nothing outside the words of the word's part.
    #[inline(always)]
    pub fn first_vertex(&self, level: usize, row: usize, word: usize) -> u32 {
        let part = &self.parts[(level - self.levels.start) * self.bands + row / BAND];
        part.first_vertex.wrapping_add(self.offsets[self.word_at(level, row, word)])
    }

    #[inline(always)]
    fn two_words(&self, at: usize) -> u64 {
        let words = &self.words[at..at + 2];
        u64::from(words[0]) | u64::from(words[1]) << WORD
    }

    #[inline(always)]
    pub fn cells(&self, at: usize) -> Cells {
        let [y, z] = self.strides;
        Cells([self.two_words(at), self.two_words(at + y), self.two_words(at + z), self.two_words(at + y + z)])
    }

    /// For each axis, the points of a word, and of most of the next, that own a vertex.
    #[inline(always)]
    pub fn edges(&self, at: usize) -> [u64; 3] {
        let (own, [y, z]) = (self.two_words(at), self.strides);
        [own ^ own >> 1, own ^ self.two_words(at + y), own ^ self.two_words(at + z)]
    }

    /// The tiles of a row of them that may hold an end of an edge with one of the slab's vertices. Their first column,
    /// their rows and their planes are those of the grid itself.
    pub fn tiles_near(&self, column: usize, rows: Range<usize>, planes: Range<usize>) -> u8 {
        let (mut any, mut all) = (0, u64::MAX);
        for level in planes.start.max(self.levels.start)..=(planes.end + 1).min(self.levels.end) {
            for row in rows.start..rows.end + 2 {
                let bits = self.two_words(self.word_at(level, row, column / WORD));
                (any, all) = (any | bits, all & bits);
            }
        }
        let around = |tile: usize| ((1 << (COLUMNS + 2)) - 1) << (tile * COLUMNS);
        (0..TILES[0]).map(|tile| u8::from(any & around(tile) != 0 && !all & around(tile) != 0) << tile).sum()
    }

    pub fn bytes(&self) -> usize {
        held(&self.words) + held(&self.spans) + held(&self.offsets) + held(&self.parts)
    }
}

impl Part {
    #[inline(always)]
    pub fn words(&self) -> Range<usize> {
        self.words.start as usize..self.words.end as usize
    }
}

/// Sets the bits of values, one place up for the border.
#[inline(always)]
fn classify_row<S: Simd>(simd: S, values: &[f32], isovalue: f32, words: &mut [u32]) {
    let ((whole, rest), mut carry) = (values.as_chunks::<WORD>(), 0);
    let limit = simd.splat(isovalue);
    for (values, word) in whole.iter().zip(&mut *words) {
        let mut bits = 0;
        for vector in 0..WORD / S::LANES {
            bits |= limit.less_than_bits(simd.load(&values[vector * S::LANES..])) << (vector * S::LANES);
        }
        (*word, carry) = (bits << 1 | carry, bits >> (WORD - 1));
    }
    let mut bits = 0;
    if rest.len() >= S::LANES {
        // The last vector overlaps the one before.
        for first in (0..rest.len()).step_by(S::LANES) {
            let first = first.min(rest.len() - S::LANES);
            bits |= limit.less_than_bits(simd.load(&rest[first..])) << first;
        }
    } else {
        for (at, &value) in rest.iter().enumerate() {
            bits |= u32::from(value > isovalue) << at;
        }
    }
    words[whole.len()] = bits << 1 | carry;
}
