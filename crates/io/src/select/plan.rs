//! What is left to do in each frame, once labels have been matched.

use std::sync::Arc;

use molkern_core::Cell;
use molkern_core::vector::Vector;

use super::within::are_within;

/// Whether each atom is selected.
pub(super) type Mask = Vec<bool>;

#[derive(Debug, Clone)]
pub(super) enum Plan {
    Fixed(Mask),
    Not(Box<Plan>),
    And(Vec<Plan>),
    Or(Vec<Plan>),
    Within {
        distance: f64,
        keep_sources: bool,
        sources: Box<Plan>,
    },
    /// Each atom's group, and the atoms whose groups are selected.
    Same(Arc<[usize]>, Box<Plan>),
}

impl Plan {
    /// Whether the labels alone show that nothing is selected. The fixed parts of an `and` have been merged.
    pub fn is_always_empty(&self) -> bool {
        match self {
            Self::Fixed(mask) => !mask.contains(&true),
            Self::Not(_) => false,
            Self::And(parts) => parts.iter().any(Self::is_always_empty),
            Self::Or(parts) => parts.iter().all(Self::is_always_empty),
            Self::Within { sources: inner, .. } | Self::Same(_, inner) => inner.is_always_empty(),
        }
    }

    /// Of the `candidates`, those that are selected. Distances are measured for no others.
    pub fn filter(&self, mut candidates: Mask, positions: &[Vector], cell: Option<&Cell>) -> Mask {
        let atoms = candidates.len();
        let of_all = |plan: &Self| plan.filter(vec![true; atoms], positions, cell);
        let of_these = |plan: &Self, these: &Mask| plan.filter(these.clone(), positions, cell);
        match self {
            Self::Fixed(mask) => keep(candidates, mask, true),
            Self::Not(inner) => {
                let excluded = of_these(inner, &candidates);
                keep(candidates, &excluded, false)
            }
            Self::And(parts) => parts.iter().fold(candidates, |left, part| part.filter(left, positions, cell)),
            Self::Or(parts) => {
                let in_no_part = parts.iter().fold(candidates.clone(), |left, part| {
                    let found = of_these(part, &left);
                    keep(left, &found, false)
                });
                keep(candidates, &in_no_part, false)
            }
            Self::Within { distance, keep_sources, sources } => {
                let sources = of_all(sources);
                let others: Vec<_> = indices(&candidates).filter(|&atom| !sources[atom]).collect();
                let points = others.iter().map(|&atom| positions[atom]).collect();
                let near = are_within(points, indices(&sources).map(|atom| positions[atom]).collect(), *distance, cell);
                others.into_iter().zip(near).for_each(|(atom, is_near)| candidates[atom] = is_near);
                if *keep_sources { candidates } else { keep(candidates, &sources, false) }
            }
            Self::Same(groups, inner) => {
                let mut chosen = vec![false; group_count(groups)];
                indices(&of_all(inner)).for_each(|atom| chosen[groups[atom]] = true);
                candidates.iter_mut().zip(groups.iter()).for_each(|(candidate, &group)| *candidate &= chosen[group]);
                candidates
            }
        }
    }
}

/// Keeps the candidates whose entry in `mask` is `wanted`.
pub(super) fn keep(mut candidates: Mask, mask: &[bool], wanted: bool) -> Mask {
    candidates.iter_mut().zip(mask).for_each(|(candidate, &entry)| *candidate &= entry == wanted);
    candidates
}

pub(super) fn group_count(groups: &[usize]) -> usize {
    groups.iter().max().map_or(0, |last| last + 1)
}

pub(super) fn indices(mask: &[bool]) -> impl Iterator<Item = usize> {
    mask.iter().enumerate().filter(|pair| *pair.1).map(|pair| pair.0)
}
