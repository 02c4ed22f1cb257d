//! Pair forces: the trait, and the formulas that every backend follows.

pub mod clash;
pub mod coulomb;
pub mod exact;
pub mod listed;
pub mod lj;
pub mod table;
pub mod tail;

use std::collections::HashMap;
use std::sync::Arc;

use crate::alchemy::{Pairing, Partitions};
use crate::backend::ForcePlan;
use crate::clusters::ClusterList;
use crate::exclusions::Exclusions;
use crate::lattice::Images;
use crate::vector::Vector;
use crate::zones::{Bars, Window, ZONES};
use crate::{Part, ResolvedSettings, Result, Topology};
use coulomb::{Screening, Split};
use listed::{ListedPairs, ListedShare};

/// Pair forces over a neighbour list, with 1-4 pairs and the exclusion correction.
pub trait NonbondedPlan: ForcePlan {
    /// The plan's list.
    fn list(&self) -> &dyn ClusterList;
    /// The plan's list.
    fn list_mut(&mut self) -> &mut dyn ClusterList;
}

/// A topology and its settings, in the form that the kernels take.
#[derive(Debug, Clone)]
pub struct NonbondedSpec {
    /// The cutoff, the skin and the rest.
    pub settings: ResolvedSettings,
    /// Each atom's row of `lj_table`.
    pub lj_types: Vec<u32>,
    /// The number of rows.
    pub type_count: usize,
    /// (12a, 6b) for each pair of types, row by row, or else what leads to its [`table`].
    pub lj_table: Vec<[f32; 2]>,
    /// The rows of all tabulated potentials.
    pub tables: Vec<table::Row>,
    /// How Lennard-Jones reaches the cutoff.
    pub lj_form: lj::LjForm,
    /// What the slow part starts from.
    pub split: Split,
    /// The polynomials of Ewald or of a reaction field, or `None` for plain Coulomb.
    whole_screening: Option<Screening>,
    fast_screening: Screening,
    /// The pairs of fixed atoms, and of zones that do not interact.
    pub bars: Bars,
    /// The images that the list holds.
    pub window: Window,
    /// The pairs that the list masks.
    pub exclusions: Exclusions,
    /// The pairs that are computed one by one, and do not depend on λ.
    pub listed: ListedPairs,
    /// Each atom's partition, or its source in a [`breakdown`](crate::breakdown). Otherwise it is empty.
    pub labels: Vec<u16>,
    /// Set for a transformation.
    pub perturbation: Option<Perturbation>,
}

/// What alchemy adds to a [`NonbondedSpec`].
#[derive(Debug, Clone)]
pub struct Perturbation {
    /// Who sees whom.
    pub partitions: Arc<Partitions>,
    /// The 1-4 pairs and the exclusions that are scaled.
    pub listed: ListedPairs,
}

impl NonbondedSpec {
    /// Prepares the tables.
    pub fn new(topology: &Topology, settings: ResolvedSettings) -> Result<Self> {
        let (lj, cutoff) = (topology.lj_table(), settings.cutoff);
        let (type_count, mut tables) = (lj.types(), Vec::new());
        let mut lj_table: Vec<_> = lj.as_slice().iter().map(|lj| [(12.0 * lj.a) as f32, (6.0 * lj.b) as f32]).collect();
        for [a, b] in (0..type_count).flat_map(|a| (a..type_count).map(move |b| [a, b])) {
            if let Some(potential) = topology.tabulated([a, b]) {
                let entry = table::append(&mut tables, potential, [a, b], cutoff)?;
                (lj_table[a * type_count + b], lj_table[b * type_count + a]) = (entry, entry);
            }
        }
        let ewald = settings.mesh.map(|mesh| Screening::new(mesh.alpha, cutoff));
        let field = settings.reaction_field.map(|permittivity| Screening::reaction_field(permittivity, cutoff));
        Ok(Self {
            settings,
            lj_types: topology.lj_types().iter().map(|&kind| kind as u32).collect(),
            type_count,
            lj_table,
            tables,
            lj_form: lj::LjForm::new(settings.switch, cutoff),
            split: Split::new(cutoff),
            whole_screening: ewald.or(field),
            fast_screening: Screening::reaction_field(f64::INFINITY, cutoff),
            bars: Bars::new(std::iter::repeat_n(0, topology.atoms()), [u8::MAX; ZONES], topology.fixed()),
            window: Window::default(),
            exclusions: Exclusions::new(topology.atoms(), topology.exclusions()),
            listed: ListedPairs::new(topology, settings.mesh.is_some(), |_| true),
            labels: Vec::new(),
            perturbation: None,
        })
    }

    /// Makes it that of a transformation.
    pub fn perturbed(self, topology: &Topology, partitions: &Arc<Partitions>) -> Self {
        let ewald = self.settings.mesh.is_some();
        let plain = ListedPairs::new(topology, ewald, |atoms| partitions.pairing(atoms) == Pairing::Plain);
        let listed = ListedPairs::new(topology, ewald, |atoms| matches!(partitions.pairing(atoms), Pairing::Scaled(_)));
        let perturbation = Some(Perturbation { partitions: partitions.clone(), listed });
        Self { listed: plain, labels: partitions.labels.clone(), perturbation, ..self }
    }

    /// Keeps only the `chosen` 1-4 pairs and exclusion corrections.
    pub fn retain_listed(&mut self, chosen: impl Fn([u32; 2]) -> bool) {
        self.listed.retain(&chosen);
        self.perturbation.iter_mut().for_each(|perturbation| perturbation.listed.retain(&chosen));
    }

    /// Where a list keeps an atom: snapped, and in the image that its zone asks for.
    #[inline(always)]
    pub fn place(&self, images: &Images, atom: usize, position: Vector) -> Vector {
        self.window.place(images, position, self.bars.class_of(atom))
    }

    /// What a part takes from 1/r; or, for the slow part, from [`Self::split`].
    #[inline]
    pub fn screening(&self, part: Part) -> Option<&Screening> {
        if part == Part::Fast { Some(&self.fast_screening) } else { self.whole_screening.as_ref() }
    }

    /// What a part computes of [`Self::listed`].
    pub fn listed_share(&self, part: Part) -> ListedShare {
        self.listed.share(part, self.alpha())
    }

    /// The entry of `lj_table` for two atoms.
    #[inline(always)]
    pub fn lj_entry(&self, i: usize, j: usize) -> [f32; 2] {
        self.lj_row(self.lj_types[i] as usize)[self.lj_types[j] as usize]
    }

    /// One row of `lj_table`.
    pub fn lj_row(&self, lj_type: usize) -> &[[f32; 2]] {
        &self.lj_table[lj_type * self.type_count..][..self.type_count]
    }

    /// Each atom's type, with the first of equal rows standing for them all; and the type whose row is zero, if any is.
    pub fn merged_types(&self) -> (Vec<u32>, Option<u32>) {
        // Rows of zeros share one key, whatever their signs.
        let key = |kind: usize| {
            let row = self.lj_row(kind);
            row.iter().any(|&pair| pair != [0.0; 2]).then(|| bytemuck::cast_slice::<_, u32>(row))
        };
        let mut first_with_row = HashMap::new();
        let firsts: Vec<u32> =
            (0..self.type_count).map(|kind| *first_with_row.entry(key(kind)).or_insert(kind as u32)).collect();
        let inert = first_with_row.get(&None).copied();
        (self.lj_types.iter().map(|&kind| firsts[kind as usize]).collect(), inert)
    }

    /// Whether a list holds two atoms if they are near: they are neither excluded nor barred.
    pub fn interact(&self, i: usize, j: usize) -> bool {
        !self.bars.separate(i, j) && self.exclusions.of(i).binary_search(&(j as u32)).is_err()
    }

    /// The number of atoms.
    pub fn atoms(&self) -> usize {
        self.lj_types.len()
    }

    /// The splitting parameter; zero without PME.
    pub fn alpha(&self) -> f64 {
        self.settings.mesh.map_or(0.0, |mesh| mesh.alpha)
    }

    /// Charges times √k, so that a pair's product is symmetric. The pair kernel rounds them to f32.
    pub fn scaled_charges(&self, charges: &[f64]) -> Vec<f64> {
        let root = self.settings.coulomb_constant.sqrt();
        charges.iter().map(|charge| charge * root).collect()
    }
}

/// One pair's contribution.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PairTerm<R> {
    /// −(dU/dr)/r: the force on atom i is this times xᵢ − xⱼ.
    pub force_over_r: R,
    /// U.
    pub energy: R,
}
