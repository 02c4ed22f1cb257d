//! Turns an atom's marks into its row of the result, in buffers that stay in the cache.

use molkern_core::Result;
use molkern_core::neighbors::displacement;
use molkern_core::vector::{Matrix, Vector, norm};

use super::WHAT;
use super::block::Block;
use super::columns::{WORD, Word, expand};
use super::halo::Candidate;
use super::scan::Marks;
use crate::memory::{grow, held, reserve};
use crate::simd::{Level, dispatch};

/// The pairs of one atom. Arrays that were not asked for may be empty.
#[derive(Default)]
pub struct Row<'a> {
    pub indices: &'a [[u32; 2]],
    pub shifts: &'a [[i32; 3]],
    pub distances: &'a [f64],
    pub vectors: &'a [Vector],
}

/// One thread's space for a group, and for a row of it.
#[derive(Default)]
pub struct RowBuilder {
    /// The group's near candidates and their positions, side by side so that looking them up hits the first cache.
    near: Vec<Candidate>,
    near_positions: Vec<Vector>,
    hits: Vec<u32>,
    indices: Vec<[u32; 2]>,
    shifts: Vec<[i32; 3]>,
    distances: Vec<f64>,
    vectors: Vec<Vector>,
}

impl RowBuilder {
    pub fn start_group(&mut self, block: &Block, marks: &Marks) -> Result<()> {
        let longest = marks.counts.into_iter().max().unwrap_or(0) as usize;
        grow(&mut self.hits, longest + WORD, WHAT)?;
        grow(&mut self.indices, longest, WHAT)?;
        grow(&mut self.shifts, longest, WHAT)?;
        self.near.clear();
        reserve(&mut self.near, marks.near.len(), WHAT)?;
        self.near.extend(marks.near.iter().map(|&slot| block.halo[slot as usize]));
        if block.settings.distances || block.settings.vectors {
            grow(&mut self.distances, longest, WHAT)?;
            grow(&mut self.vectors, longest, WHAT)?;
            self.near_positions.clear();
            reserve(&mut self.near_positions, marks.near.len(), WHAT)?;
            self.near_positions.extend(self.near.iter().map(|candidate| block.positions[candidate.atom as usize]));
        }
        Ok(())
    }

    /// `words` are those of this atom of the group.
    pub fn build(&mut self, level: Level, block: &Block, atom: usize, words: &[Word]) -> Row<'_> {
        let (near, hits) = (&self.near[..], &mut self.hits[..]);
        let count = dispatch!(level, |simd| expand(simd, near.len().div_ceil(WORD) - words.len(), words, hits));
        let (hits, indices, shifts) = (&hits[..count], &mut self.indices[..count], &mut self.shifts[..count]);
        let (first, [a, b, c]) = (block.system.first as u32, block.system.homes[atom]);
        for ((&entry, pair), shift) in hits.iter().zip(&mut *indices).zip(&mut *shifts) {
            let candidate = near[entry as usize];
            *pair = [first + atom as u32, first + candidate.atom];
            *shift = [candidate.shift[0] + a, candidate.shift[1] + b, candidate.shift[2] + c];
        }
        if !(block.settings.distances || block.settings.vectors) {
            return Row { indices, shifts, ..Row::default() };
        }
        let (distances, vectors, positions) =
            (&mut self.distances[..count], &mut self.vectors[..count], &self.near_positions[..]);
        vectors.iter_mut().zip(hits).for_each(|(vector, &entry)| *vector = positions[entry as usize]);
        let (from, cell) = (block.positions[atom], *block.system.boundary.vectors());
        dispatch!(level, |_simd| measure(from, cell, shifts, vectors, distances));
        Row { indices, shifts, distances, vectors }
    }

    pub fn bytes(&self) -> usize {
        let row = held(&self.indices) + held(&self.shifts) + held(&self.distances) + held(&self.vectors);
        held(&self.near) + held(&self.near_positions) + held(&self.hits) + row
    }
}

/// Replaces the positions of second atoms by the vectors to them. With no lookup in it, the loop vectorises.
#[inline(always)]
fn measure(from: Vector, cell: Matrix, shifts: &[[i32; 3]], vectors: &mut [Vector], distances: &mut [f64]) {
    for ((vector, distance), &shift) in vectors.iter_mut().zip(distances).zip(shifts) {
        *vector = displacement(from, *vector, shift, &cell);
        *distance = norm(*vector);
    }
}
