//! Pair forces: the trait, and the formulas that every backend follows.

pub mod clash;
pub mod coulomb;
pub mod exact;
pub mod listed;
pub mod lj;

use crate::backend::ForcePlan;
use crate::neighbors::{Exclusions, NeighborList};
use crate::{Resolved, Topology};

/// Pair forces over a neighbour list, with 1-4 pairs and the exclusion correction.
pub trait NonbondedPlan: ForcePlan {
    /// The plan's list.
    fn list(&self) -> &dyn NeighborList;
    /// The plan's list.
    fn list_mut(&mut self) -> &mut dyn NeighborList;
}

/// A topology and its settings, in the form that the kernels take.
#[derive(Debug, Clone)]
pub struct NonbondedSpec {
    /// The cutoff, the skin and the rest.
    pub settings: Resolved,
    /// Each atom's row of `lj_table`.
    pub lj_types: Vec<u32>,
    /// The number of rows.
    pub type_count: usize,
    /// (12a, 6b) for each pair of types, row by row.
    pub lj_table: Vec<[f32; 2]>,
    /// How Lennard-Jones reaches the cutoff.
    pub lj_form: lj::LjForm,
    /// The Ewald direct-space polynomials, or `None` for plain Coulomb.
    pub screening: Option<coulomb::Screening>,
    /// The pairs that the list masks.
    pub exclusions: Exclusions,
    /// The pairs that are computed one by one.
    pub listed: listed::ListedPairs,
}

impl NonbondedSpec {
    /// Prepares the tables.
    pub fn new(topology: &Topology, settings: Resolved) -> Self {
        let table = topology.lj_table();
        Self {
            settings,
            lj_types: topology.lj_types().iter().map(|&kind| kind as u32).collect(),
            type_count: table.types(),
            lj_table: table.as_slice().iter().map(|lj| [(12.0 * lj.a) as f32, (6.0 * lj.b) as f32]).collect(),
            lj_form: lj::LjForm::new(settings.switch, settings.cutoff),
            screening: settings.mesh.map(|mesh| coulomb::Screening::new(mesh.alpha, settings.cutoff)),
            exclusions: Exclusions::new(topology.atoms(), topology.exclusions()),
            listed: listed::ListedPairs::new(topology, settings.mesh.is_some()),
        }
    }

    /// The number of atoms.
    pub fn atoms(&self) -> usize {
        self.lj_types.len()
    }

    /// The splitting parameter; zero for plain Coulomb.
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
