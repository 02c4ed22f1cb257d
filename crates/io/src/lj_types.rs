//! Keeps the Lennard-Jones table small, since the kernels hold it in their fastest memory.

use std::collections::HashMap;
use std::hash::Hash;

use molkern_core::{LennardJones, LjTable, TopologyBuilder};

/// The distinct values of a sequence, numbered in order of appearance.
pub struct Classes {
    /// Each item's class.
    pub of: Vec<usize>,
    /// Each class's first item.
    pub first: Vec<usize>,
}

impl Classes {
    pub fn new<Key: Hash + Eq>(keys: impl IntoIterator<Item = Key>) -> Self {
        let (mut numbers, mut first) = (HashMap::new(), Vec::new());
        let classify = |(item, key)| {
            *numbers.entry(key).or_insert_with(|| {
                first.push(item);
                first.len() - 1
            })
        };
        Self { of: keys.into_iter().enumerate().map(classify).collect(), first }
    }
}

/// Gives the atoms their `types` and the potentials between them, merging the types that no partner tells apart.
pub fn assign(
    builder: TopologyBuilder,
    types: &Classes,
    pair: impl Fn(usize, usize) -> LennardJones,
) -> molkern_core::Result<TopologyBuilder> {
    let full = LjTable::from_fn(types.first.len(), &pair)?;
    let bits = |row: &[LennardJones]| row.iter().map(|lj| [lj.a, lj.b].map(f64::to_bits)).collect::<Vec<_>>();
    let merged = Classes::new(full.as_slice().chunks(full.types()).map(bits));
    let table = LjTable::from_fn(merged.first.len(), |i, j| pair(merged.first[i], merged.first[j]))?;
    Ok(builder.lennard_jones(types.of.iter().map(|&kind| merged.of[kind]).collect::<Vec<_>>(), table))
}
