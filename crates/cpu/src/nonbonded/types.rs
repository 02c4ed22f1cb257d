//! The Lennard-Jones table, renumbered for the kernel.

use std::cmp::Reverse;

use molkern_core::Result;
use molkern_core::nonbonded::NonbondedSpec;

use crate::memory::{filled, held};
use crate::simd::MAX_LANES;

/// Types with equal rows are merged and the commonest come first, so that most lookups stay within one vector.
pub struct LjTypes {
    count: usize,
    pairs: Vec<[f32; 2]>,
    /// The start of each row, as a vector of 12a and one of 6b.
    heads: Vec<[[f32; MAX_LANES]; 2]>,
    /// The type whose row is all zero, if there is one.
    pub inert: Option<u16>,
}

impl LjTypes {
    /// Also returns each atom's new type.
    pub fn new(spec: &NonbondedSpec) -> Result<(Self, Vec<u16>)> {
        let (merged, inert) = spec.merged_types();
        let mut atoms_of = vec![0usize; spec.type_count];
        merged.iter().for_each(|&old| atoms_of[old as usize] += 1);
        let mut kept: Vec<usize> = (0..spec.type_count).filter(|&old| atoms_of[old] > 0).collect();
        kept.sort_by_key(|&old| Reverse(atoms_of[old]));

        let count = kept.len();
        let mut renumbered = vec![0; spec.type_count];
        let mut pairs = filled(count * count, [0.0; 2], "the Lennard-Jones table")?;
        let mut heads = vec![[[0.0; MAX_LANES]; 2]; count];
        for (i, &old) in kept.iter().enumerate() {
            renumbered[old] = i as u16;
            for (j, &other) in kept.iter().enumerate() {
                pairs[i * count + j] = spec.lj_row(old)[other];
                if j < MAX_LANES {
                    [heads[i][0][j], heads[i][1][j]] = spec.lj_row(old)[other];
                }
            }
        }
        let inert = inert.filter(|&old| atoms_of[old as usize] > 0).map(|old| renumbered[old as usize]);
        Ok((Self { count, pairs, heads, inert }, merged.iter().map(|&old| renumbered[old as usize]).collect()))
    }

    #[inline(always)]
    pub fn row(&self, lj_type: u16) -> &[[f32; 2]] {
        &self.pairs[usize::from(lj_type) * self.count..][..self.count]
    }

    #[inline(always)]
    pub fn head(&self, lj_type: u16) -> &[[f32; MAX_LANES]; 2] {
        &self.heads[usize::from(lj_type)]
    }

    pub fn bytes(&self) -> usize {
        held(&self.pairs) + held(&self.heads)
    }
}
