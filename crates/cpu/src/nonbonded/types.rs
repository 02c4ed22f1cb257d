//! The Lennard-Jones table, renumbered for the kernel.

use std::cmp::Reverse;
use std::collections::HashMap;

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
        let mut atoms_of = vec![0usize; spec.type_count];
        spec.lj_types.iter().for_each(|&old| atoms_of[old as usize] += 1);
        let row = |old: usize| &spec.lj_table[old * spec.type_count..][..spec.type_count];
        let mut first_with_row: HashMap<&[u32], usize> = HashMap::new();
        let twins: Vec<usize> = (0..spec.type_count)
            .map(|old| *first_with_row.entry(bytemuck::cast_slice(row(old))).or_insert(old))
            .collect();
        for (old, &twin) in twins.iter().enumerate() {
            atoms_of[twin] += std::mem::take(&mut atoms_of[old]);
        }
        let mut kept: Vec<usize> = (0..spec.type_count).filter(|&old| atoms_of[old] > 0).collect();
        kept.sort_by_key(|&old| Reverse(atoms_of[old]));

        let count = kept.len();
        let mut renumbered = vec![0; spec.type_count];
        let mut pairs = filled(count * count, [0.0; 2], "the Lennard-Jones table")?;
        let mut heads = vec![[[0.0; MAX_LANES]; 2]; count];
        for (i, &old) in kept.iter().enumerate() {
            renumbered[old] = i as u16;
            for (j, &other) in kept.iter().enumerate() {
                pairs[i * count + j] = row(old)[other];
                if j < MAX_LANES {
                    [heads[i][0][j], heads[i][1][j]] = row(old)[other];
                }
            }
        }
        let inert = (0..count).find(|&i| pairs[i * count..][..count].iter().all(|&pair| pair == [0.0; 2]));
        let atom_types = spec.lj_types.iter().map(|&old| renumbered[twins[old as usize]]).collect();
        Ok((Self { count, pairs, heads, inert: inert.map(|i| i as u16) }, atom_types))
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
