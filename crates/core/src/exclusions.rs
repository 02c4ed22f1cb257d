//! Pairs of atoms that do not interact.

use crate::{Error, Result};

/// Checks pairs of atoms, and returns each once, sorted and with the lower index first.
pub fn sorted_exclusions(mut pairs: Vec<[usize; 2]>, atoms: usize) -> Result<Vec<[usize; 2]>> {
    for pair in &mut pairs {
        *pair = ordered_pair("exclusion", *pair, atoms)?;
    }
    pairs.sort_unstable();
    pairs.dedup();
    if pairs.len() > i32::MAX as usize {
        return Err(Error::invalid("exclusion", format!("{} pairs are above the limit of 2³¹", pairs.len())));
    }
    Ok(pairs)
}

pub(crate) fn ordered_pair(name: &'static str, [i, j]: [usize; 2], atoms: usize) -> Result<[usize; 2]> {
    if i == j {
        Err(Error::invalid(name, format!("atom index {i} is paired with itself")))
    } else if i.max(j) >= atoms {
        Err(Error::invalid(name, format!("atom indices {i} and {j} are out of range for {atoms} atoms")))
    } else {
        Ok([i.min(j), i.max(j)])
    }
}

/// Each atom's excluded partners, in ascending order: those of atom `i` are `partners[starts[i]..starts[i + 1]]`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Exclusions {
    /// One more entry than there are atoms.
    pub starts: Vec<u32>,
    /// Each pair appears twice, once from each end.
    pub partners: Vec<u32>,
}

impl Exclusions {
    /// Indexes the sorted, distinct pairs of a [`Topology`](crate::Topology).
    pub fn new(atoms: usize, pairs: &[[usize; 2]]) -> Self {
        let mut starts = vec![0u32; atoms + 1];
        for &atom in pairs.as_flattened() {
            starts[atom + 1] += 1;
        }
        for atom in 0..atoms {
            starts[atom + 1] += starts[atom];
        }
        let mut next = starts.clone();
        let mut partners = vec![0; 2 * pairs.len()];
        for (atom, partner) in pairs.iter().flat_map(|&[i, j]| [(i, j), (j, i)]) {
            partners[next[atom] as usize] = partner as u32;
            next[atom] += 1;
        }
        Self { starts, partners }
    }

    /// The partners of one atom.
    #[inline]
    pub fn of(&self, atom: usize) -> &[u32] {
        &self.partners[self.starts[atom] as usize..self.starts[atom + 1] as usize]
    }
}
