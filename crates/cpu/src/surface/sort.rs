//! Orders atoms along a Morton curve through the grid, with a parallel radix sort.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use molkern_core::Result;
use rayon::prelude::*;

use crate::memory::{grow, held};

/// A cell of the curve is at least 2 to this power points wide.
const LEAST_CELL_BITS: u32 = 3;
const KEY_BITS: u32 = 31;
const MOST_DIGIT_BITS: u32 = 12;
const LEAST_CHUNK: usize = 8192;
/// Stands for an atom that is left out.
const NO_ENTRY: u64 = u64::MAX;

/// A Morton curve that gives each axis only the bits that it needs.
pub struct Curve {
    /// What each axis adds to a key, for each cell along it.
    parts: [Vec<u32>; 3],
    cells_per_point: f32,
    bits: u32,
}

impl Curve {
    pub fn through(shape: [usize; 3]) -> Self {
        let depths = |cell_bits| shape.map(|points| points.next_power_of_two().ilog2().saturating_sub(cell_bits));
        let mut cell_bits = LEAST_CELL_BITS;
        while depths(cell_bits).iter().sum::<u32>() > KEY_BITS {
            cell_bits += 1;
        }
        let (depths, mut parts, mut bits) = (depths(cell_bits), [vec![0], vec![0], vec![0]], 0);
        for depth in 0..KEY_BITS {
            for axis in (0..3).filter(|&axis| depth < depths[axis]) {
                parts[axis].extend_from_within(..);
                parts[axis][1 << depth..].iter_mut().for_each(|part| *part |= 1 << bits);
                bits += 1;
            }
        }
        Self { parts, cells_per_point: 1.0 / (1 << cell_bits) as f32, bits }
    }

    /// The key of the cell nearest to a position on the grid.
    #[inline(always)]
    pub fn key(&self, position: [f32; 3]) -> u32 {
        let part = |axis: usize| {
            let cell = (position[axis] * self.cells_per_point) as u32 as usize;
            self.parts[axis][cell.min(self.parts[axis].len() - 1)]
        };
        part(0) | part(1) | part(2)
    }
}

/// Atoms by key, and then by index.
#[derive(Default)]
pub struct Order {
    /// A key above an index. They are atomic so that threads can scatter them.
    entries: Vec<AtomicU64>,
    spare: Vec<AtomicU64>,
    /// For each chunk of the entries, where the next one with each digit goes.
    cursors: Vec<u32>,
    len: usize,
}

impl Order {
    /// Sorts the atoms that have a key. Without a curve they all have the same one.
    pub fn sort(
        &mut self,
        atoms: usize,
        curve: Option<&Curve>,
        key: impl Fn(usize) -> Option<u32> + Sync,
    ) -> Result<()> {
        grow(&mut self.entries, atoms, "the order of the atoms")?;
        grow(&mut self.spare, atoms, "the order of the atoms")?;
        self.entries[..atoms].par_iter_mut().enumerate().with_min_len(LEAST_CHUNK).for_each(|(atom, entry)| {
            *entry.get_mut() = key(atom).map_or(NO_ENTRY, |key| u64::from(key) << 32 | atom as u64);
        });
        self.len = atoms;
        let bits = curve.map_or(0, |curve| curve.bits);
        let passes = bits.div_ceil(MOST_DIGIT_BITS).max(1);
        let digit_bits = bits.div_ceil(passes);
        (0..passes).try_for_each(|pass| self.sort_by_digit(32 + pass * digit_bits, 1 << digit_bits))
    }

    fn sort_by_digit(&mut self, shift: u32, digits: usize) -> Result<()> {
        let chunk = self.len.div_ceil(2 * rayon::current_num_threads()).max(LEAST_CHUNK);
        let cursors = self.len.div_ceil(chunk) * digits;
        grow(&mut self.cursors, cursors, "the order of the atoms")?;
        let (cursors, chunks) = (&mut self.cursors[..cursors], self.entries[..self.len].par_chunks(chunk));
        let digit = |entry: u64| (entry >> shift) as usize & (digits - 1);
        chunks.clone().zip(cursors.par_chunks_mut(digits)).for_each(|(entries, counts)| {
            counts.fill(0);
            present(entries).for_each(|entry| counts[digit(entry)] += 1);
        });
        let mut total = 0;
        for digit in 0..digits {
            for cursor in cursors.iter_mut().skip(digit).step_by(digits) {
                total += std::mem::replace(cursor, total);
            }
        }
        chunks.zip(cursors.par_chunks_mut(digits)).for_each(|(entries, cursors)| {
            for entry in present(entries) {
                self.spare[cursors[digit(entry)] as usize].store(entry, Relaxed);
                cursors[digit(entry)] += 1;
            }
        });
        std::mem::swap(&mut self.entries, &mut self.spare);
        self.len = total as usize;
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The caller's index of the atom at a rank.
    #[inline(always)]
    pub fn atom(&self, rank: usize) -> usize {
        self.entries[rank].load(Relaxed) as u32 as usize
    }

    pub fn bytes(&self) -> usize {
        held(&self.entries) + held(&self.spare) + held(&self.cursors)
    }
}

fn present(entries: &[AtomicU64]) -> impl Iterator<Item = u64> {
    entries.iter().map(|entry| entry.load(Relaxed)).filter(|&entry| entry != NO_ENTRY)
}
