//! Which pairs of atoms a histogram counts.

use std::collections::HashMap;

use crate::{Error, Result, check_atom_count};

/// The pairs of an atom of selection A with another atom of selection B.
///
/// The selections are atom indices in any order, and may be the same, overlapping or disjoint.
#[derive(Debug, Clone, PartialEq)]
pub struct RdfPairs {
    /// The larger selection, then the other unless it is the same. Each is ascending.
    atoms: Vec<u32>,
    split: usize,
    same: bool,
    /// For each of `atoms`, or empty if no pairs are left out.
    groups: Vec<u32>,
    pub(super) centres: u64,
    /// The ordered pairs that can be counted.
    pub(super) eligible: u64,
    /// The atoms that a backend pairs with themselves.
    pub(super) self_pairs: u64,
}

impl RdfPairs {
    /// Takes all pairs of two different atoms.
    pub fn new(a: &[usize], b: &[usize]) -> Result<Self> {
        let (mut atoms, mut other) = (sorted(a)?, sorted(b)?);
        if atoms.len() < other.len() {
            std::mem::swap(&mut atoms, &mut other);
        }
        let (split, same) = (atoms.len(), atoms == other);
        let shared = if same { split } else { other.iter().filter(|atom| atoms.binary_search(atom).is_ok()).count() };
        if !same {
            atoms.extend(other);
        }
        let eligible = a.len() as u64 * b.len() as u64 - shared as u64;
        let self_pairs = if same { 0 } else { shared as u64 };
        Ok(Self { atoms, split, same, groups: Vec::new(), centres: a.len() as u64, eligible, self_pairs })
    }

    /// Leaves out the pairs within a group. `groups` labels every atom of the system, by its molecule for example.
    pub fn excluding(a: &[usize], b: &[usize], groups: &[usize]) -> Result<Self> {
        let mut pairs = Self::new(a, b)?;
        pairs.check_indices(groups.len(), "groups")?;
        let mut numbers = HashMap::new();
        let mut sizes: Vec<[u64; 2]> = Vec::new();
        for (at, &atom) in pairs.atoms.iter().enumerate() {
            let number = *numbers.entry(groups[atom as usize]).or_insert_with(|| {
                sizes.push([0; 2]);
                sizes.len() - 1
            });
            sizes[number][usize::from(at >= pairs.split)] += 1;
            pairs.groups.push(number as u32);
        }
        let within: u64 = sizes.iter().map(|&[first, second]| first * if pairs.same { first } else { second }).sum();
        let eligible = a.len() as u64 * b.len() as u64 - within;
        if eligible == pairs.eligible {
            pairs.groups = Vec::new();
        } else {
            (pairs.eligible, pairs.self_pairs) = (eligible, 0);
        }
        Ok(pairs)
    }

    /// Whether there is no pair to count.
    pub fn is_empty(&self) -> bool {
        self.eligible == 0
    }
}

#[doc(hidden)]
impl RdfPairs {
    /// The first selection's atoms, then the second's unless it is the same. The first is the larger.
    pub fn atoms(&self) -> &[u32] {
        &self.atoms
    }

    /// The size of the first selection.
    pub fn split(&self) -> usize {
        self.split
    }

    pub fn is_same(&self) -> bool {
        self.same
    }

    /// The group of each of [`Self::atoms`], or nothing if no pairs are left out.
    pub fn groups(&self) -> &[u32] {
        &self.groups
    }

    /// Some of the pairs: those among `first`, or else those between it and `second`. Both hold ascending places in
    /// [`Self::atoms`]. A backend can count the block, but only the whole can be weighed.
    pub fn block(&self, first: &[u32], second: Option<&[u32]>) -> Self {
        let other = second.unwrap_or_default();
        let (larger, smaller) = if first.len() < other.len() { (other, first) } else { (first, other) };
        let pick = |of: &[u32]| larger.iter().chain(smaller).filter_map(|&at| of.get(at as usize).copied()).collect();
        let partners = second.map_or(first.len().saturating_sub(1), <[_]>::len);
        let (split, same, eligible) = (larger.len(), second.is_none(), first.len() as u64 * partners as u64);
        Self { atoms: pick(&self.atoms), split, same, groups: pick(&self.groups), centres: 0, eligible, self_pairs: 0 }
    }

    /// Fails unless every selected atom is one of the `count` that `what` describes.
    pub fn check_indices(&self, count: usize, what: &str) -> Result<()> {
        let (first, second) = self.atoms.split_at(self.split);
        match first.last().max(second.last()) {
            Some(&atom) if atom as usize >= count => {
                let reason = format!("it has atom index {atom}, but there are {what} for only {count} atoms");
                Err(Error::invalid("selection", reason))
            }
            _ => Ok(()),
        }
    }
}

fn sorted(selection: &[usize]) -> Result<Vec<u32>> {
    check_atom_count(selection.iter().max().map_or(0, |last| last.saturating_add(1)))
        .map_err(|error| Error::invalid("selection", format!("an atom index is too large ({error})")))?;
    let mut atoms: Vec<u32> = selection.iter().map(|&atom| atom as u32).collect();
    atoms.sort_unstable();
    match atoms.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(pair) => Err(Error::invalid("selection", format!("it has atom index {} twice", pair[0]))),
        None => Ok(atoms),
    }
}
