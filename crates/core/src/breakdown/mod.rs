//! Energies by group and by atom: the trait, and the formulas that every backend follows.
//!
//! An atom's label names the *source* that it belongs to. For each source, a backend finds the Lennard-Jones energy and
//! the electrostatic potential that it gives to every atom. That takes one pass over the pairs near the source, and one
//! PME solve. It then adds the atoms' energies by *piece*: a few atoms of one column, few enough for 64 bits.

pub mod columns;
mod results;

use std::ops::Range;
use std::sync::Arc;

pub use results::{EnergyMatrix, PerAtom};

use crate::Result;
use crate::backend::{ForcePlan, gpus_only};
use crate::fixed::from_fixed;
use crate::nonbonded::NonbondedSpec;
use crate::nonbonded::coulomb::coulomb;
use crate::nonbonded::exact::inverse_root;
use crate::nonbonded::listed::{one_four, smooth_coulomb};
use crate::nonbonded::lj::lennard_jones;
use crate::nonbonded::table::{MARK, tabulated};

/// The label of an atom that belongs to no source.
pub const NO_SOURCE: u16 = u16::MAX;
/// The piece of an atom that belongs to no column.
pub const NO_PIECE: u32 = u32::MAX;
/// The most sources of one evaluation.
pub const BATCH: usize = 8;

/// It adds no forces, and nothing to the totals but their load.
pub trait BreakdownPlan: ForcePlan {
    /// Chooses the sources of the next evaluations: from one to [`BATCH`].
    fn set_sources(&mut self, sources: Range<usize>);
    /// Chooses whether the next evaluations leave their sums on a GPU, for [`Self::finish_atoms`], or give [`Self::sums`].
    fn keep_sums_on_gpu(&mut self, _keep: bool) -> Result<()> {
        Ok(())
    }
    /// What the finished evaluation summed of [`BreakdownSpec::atom_terms`], by source and piece, in units of 2⁻³².
    fn sums(&mut self) -> Result<&[[i64; 2]]>;
    /// In place of that, on a GPU and with an atom to each piece, applies [`AtomTerms::finish`] there. It returns where the
    /// three arrays lie, one after another. The tails are the same in every call.
    fn finish_atoms(&mut self, _terms: &AtomTerms<'_>) -> Result<u64> {
        Err(gpus_only())
    }
}

/// What an atom's sums lack.
pub struct AtomTerms<'a> {
    /// Each atom's share of the tail, times the volume. It is empty without one.
    pub tails: &'a [f64],
    /// One over the volume.
    pub per_volume: f64,
    /// The potential that a unit charge gives itself.
    pub own: f64,
    /// That of the background.
    pub background: f64,
}

impl AtomTerms<'_> {
    /// An atom's Lennard-Jones, electrostatics and potential. `kernels/shared/breakdown/finish.cu` has the same operations.
    #[inline]
    pub fn finish(&self, atom: usize, [lj, potential]: [i64; 2], charge: f64) -> [f64; 3] {
        let tail = self.tails.get(atom).map_or(0.0, |tail| tail * self.per_volume);
        let potential = from_fixed(potential) + (self.own * charge + self.background);
        [from_fixed(lj) + tail, 0.5 * charge * potential, potential]
    }
}

/// What a plan is made from.
#[derive(Debug, Clone)]
pub struct BreakdownSpec {
    /// With each atom's source as its label.
    pub pairs: Arc<NonbondedSpec>,
    /// The most sources of one evaluation.
    pub batch: usize,
    /// For each atom.
    pub piece_of: Vec<u32>,
    /// The number of pieces.
    pub pieces: usize,
    /// Whether potentials are wanted in the place of electrostatic energies.
    pub potentials: bool,
}

impl BreakdownSpec {
    /// What an atom adds to its piece. `kernels/shared/breakdown/finish.cu` has the same operations.
    ///
    /// `sums` are those of its pairs with the source, and `mesh` is the source's mesh potential at the atom.
    #[inline(always)]
    pub fn atom_terms(&self, sums: [i64; 2], mesh: f32, charge: f64, is_member: bool) -> [f64; 2] {
        let potential = self.pairs.settings.coulomb_constant.sqrt() * from_fixed(sums[1]) + f64::from(mesh);
        // A pair within the source is met from both ends.
        let share = if is_member { 0.5 } else { 1.0 };
        [share * from_fixed(sums[0]), if self.potentials { potential } else { share * charge * potential }]
    }
}

/// The Lennard-Jones energy and the Coulomb energy of unit charges, for a pair within the cutoff.
/// `kernels/shared/breakdown/pairs.cu` has the same operations.
#[inline(always)]
pub fn pair_energies(spec: &NonbondedSpec, [i, j]: [usize; 2], r2: f32) -> [f32; 2] {
    let inv_r = inverse_root(r2);
    let lj = match spec.lj_entry(i, j) {
        [0.0, 0.0] => 0.0,
        [MARK, first_row] => {
            let term = tabulated(&spec.tables, first_row, r2, inv_r);
            // Below a table's start the force is infinite, and this NaN.
            term.force_over_r.mul_add(0.0, term.energy)
        }
        coefficients => lennard_jones(spec.lj_form, coefficients, r2, inv_r).energy,
    };
    [lj, coulomb(spec.screening(crate::Part::Whole), r2, inv_r).energy]
}

/// The same for a 1-4 pair or another exclusion. `kernels/shared/breakdown/finish.cu` has the same operations.
#[inline(always)]
pub fn listed_energies(spec: &NonbondedSpec, pair: usize, r2: f64) -> [f64; 2] {
    let terms = spec.listed.one_four.get(pair).map(|&parameters| one_four(parameters, 1.0, r2).map(|term| term.energy));
    let [lj, coulomb] = terms.unwrap_or([0.0; 2]);
    [lj, coulomb - smooth_coulomb(spec.alpha(), r2).energy]
}
