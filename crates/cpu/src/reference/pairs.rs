//! Pair forces. Each pair is a fixed sequence of IEEE operations, and is rounded to integers before any sum.

use std::sync::Arc;

use molkern_core::alchemy::State;
use molkern_core::backend::{ForcePlan, FrameStore, SumStore, downcast};
use molkern_core::clusters::ClusterList;
use molkern_core::fixed::{Ledger, TENSOR_ELEMENTS, Term, add_units, magnitude_of};
use molkern_core::lattice::{Images, STEPS_PER_ANGSTROM, squared_distance};
use molkern_core::nonbonded::coulomb::{coulomb, slow_coulomb};
use molkern_core::nonbonded::exact::{FORCE_BITS, FORCE_SCALE, inverse_root};
use molkern_core::nonbonded::listed::{ListedShare, one_four, smooth_coulomb};
use molkern_core::nonbonded::lj::lennard_jones;
use molkern_core::nonbonded::table::{MARK, tabulated};
use molkern_core::nonbonded::{NonbondedPlan, NonbondedSpec, PairTerm};
use molkern_core::vector::{Vector, dot, sub};
use molkern_core::{ListStatistics, Part, Result, Want};

use super::clusters::for_each_pair;
use super::perturbed::Perturbed;
use super::{Frame, Sums};

/// Computes one pair within the cutoff, enters it in the ledger, and returns the force on atom i in units of 2⁻²⁰.
///
/// `charges` are times √k, and `d` is xᵢ − xⱼ on the lattice. Swapping the atoms changes only the sign of the force.
#[inline(always)]
pub fn pair_force(
    spec: &NonbondedSpec,
    charges: &[f64],
    [i, j]: [usize; 2],
    d: Vector,
    want: Want,
    ledger: &mut Ledger,
) -> [i64; 3] {
    let r2 = squared_distance(d.map(|v| v as f32));
    let inv_r = inverse_root(r2);

    let (is_slow, screening) = (want.part() == Part::Slow, spec.screening(want.part()));
    let lj = match if is_slow { [0.0; 2] } else { spec.lj_entry(i, j) } {
        [0.0, 0.0] => PairTerm { force_over_r: 0.0, energy: 0.0 },
        [MARK, first_row] => tabulated(&spec.tables, first_row, r2, inv_r),
        coefficients => lennard_jones(spec.lj_form, coefficients, r2, inv_r),
    };
    let unit = if is_slow { slow_coulomb(spec.split, screening, r2, inv_r) } else { coulomb(screening, r2, inv_r) };
    let product = charges[i] as f32 * charges[j] as f32;
    if want.has_totals() {
        ledger.add_energy(Term::LjPairs, lj.energy.into());
        ledger.add_energy(Term::Direct, (product * unit.energy).into());
    }
    round_pair_force([i, j], d, product.mul_add(unit.force_over_r, lj.force_over_r), want, ledger)
}

/// Weighs and rounds a pair's force, and enters its virial in the ledger.
#[inline(always)]
pub fn round_pair_force(atoms: [usize; 2], d: Vector, force_over_r: f32, want: Want, ledger: &mut Ledger) -> [i64; 3] {
    let scaled = d.map(|v| force_over_r * FORCE_SCALE * v as f32);
    for atom in atoms {
        ledger.weigh(magnitude_of(scaled) / FORCE_SCALE, Some(atom));
    }
    // `map` might not be inlined, and then each rounding would be a call and not the caller's instruction.
    let [x, y, z] = scaled;
    let force = [x.round_ties_even() as i64, y.round_ties_even() as i64, z.round_ties_even() as i64];
    if want.has_totals() {
        // A product of integers, so a kernel may instead sum position ⊗ force over atoms, in any grouping.
        for (total, (row, column)) in ledger.totals.iter_mut().zip(TENSOR_ELEMENTS) {
            let steps = (d[row] * STEPS_PER_ANGSTROM) as i64;
            *total = total.wrapping_add(i128::from(steps) * i128::from(force[column]));
        }
    }
    force
}

/// Converts a sum of [`pair_force`]s to the units of all forces.
#[inline(always)]
pub fn to_force_units(sum: [i64; 3]) -> [i64; 3] {
    sum.map(|v| v << (32 - FORCE_BITS))
}

/// One 1-4 pair or other exclusion, in f64. Returns the force on its first atom, and adds to `totals` if given.
///
/// `d` is the nearest image of xᵢ − xⱼ, with nothing snapped, and `smooth` is its [`smooth_coulomb`].
#[inline(always)]
pub fn listed_force(
    spec: &NonbondedSpec,
    share: ListedShare,
    charges: &[f64],
    pair: usize,
    d: Vector,
    smooth: PairTerm<f64>,
    totals: Option<&mut Ledger>,
) -> Vector {
    let [i, j] = spec.listed.atoms[pair];
    let product = charges[i as usize] * charges[j as usize];
    let [lj, coulomb] = match spec.listed.one_four[..share.one_four].get(pair) {
        Some(&parameters) => one_four(parameters, product, dot(d, d)),
        None => [PairTerm { force_over_r: 0.0, energy: 0.0 }; 2],
    };
    let force_over_r = lj.force_over_r + coulomb.force_over_r - product * smooth.force_over_r;
    let force = [force_over_r * d[0], force_over_r * d[1], force_over_r * d[2]];
    if let Some(ledger) = totals {
        ledger.add_energy(Term::LjOneFour, lj.energy);
        ledger.add_energy(Term::CoulombOneFour, coulomb.energy);
        ledger.add_energy(Term::Exclusion, -product * smooth.energy);
        ledger.add_virial(TENSOR_ELEMENTS.map(|(row, column)| d[row] * force[column]));
    }
    force
}

pub(super) struct Pairs {
    spec: Arc<NonbondedSpec>,
    /// Times √k.
    charges: Vec<f64>,
    states: Arc<[State]>,
    /// Those of the last evaluation.
    pairs: Vec<[usize; 2]>,
    evaluations: u64,
}

impl Pairs {
    pub fn new(spec: &Arc<NonbondedSpec>, charges: &[f64]) -> Self {
        Self {
            spec: spec.clone(),
            charges: spec.scaled_charges(charges),
            states: Arc::default(),
            pairs: Vec::new(),
            evaluations: 0,
        }
    }
}

impl ForcePlan for Pairs {
    fn set_charges(&mut self, charges: &[f64]) -> Result<()> {
        self.charges = self.spec.scaled_charges(charges);
        Ok(())
    }

    fn set_states(&mut self, states: &Arc<[State]>) {
        self.states = states.clone();
    }

    fn enqueue(&mut self, frame: &dyn FrameStore, sums: &mut dyn SumStore) -> Result<()> {
        let (Frame { positions, cell }, Sums { forces, ledger, tallies, want }) = downcast(frame, sums)?;
        let (spec, images) = (&*self.spec, Images::new(cell.as_ref()));
        self.pairs.clear();
        self.evaluations += 1;

        let perturbed = Perturbed::new(spec, &self.charges, &self.states, *want);

        for_each_pair(spec, positions, &images, |[i, j], d| {
            let force =
                to_force_units(match perturbed.filter(|all| all.perturbation.partitions.is_perturbed([i, j])) {
                    None => pair_force(spec, &self.charges, [i, j], d, *want, ledger),
                    Some(perturbed) => {
                        let (force, soft) = perturbed.pair_force([i, j], d, ledger, tallies);
                        soft.iter().for_each(|(partition, pair)| perturbed.add_foreign(*partition, pair, tallies));
                        force
                    }
                });
            add_units(&mut forces[i], force);
            add_units(&mut forces[j], force.map(i64::wrapping_neg));
            self.pairs.push([i, j]);
        });

        let share = spec.listed_share(want.part());
        for (pair, atoms) in spec.listed.atoms[..share.pairs].iter().enumerate() {
            let [i, j] = atoms.map(|atom| atom as usize);
            let d = images.nearest_image(sub(positions[i], positions[j]));
            let smooth = smooth_coulomb(share.alpha, dot(d, d));
            let force = listed_force(spec, share, &self.charges, pair, d, smooth, want.has_totals().then_some(ledger));
            ledger.add_force(&mut forces[i], i, force);
            ledger.add_force(&mut forces[j], j, force.map(|v| -v));
        }
        for (perturbed, pair) in perturbed.iter().flat_map(|all| (0..all.listed_pairs()).map(move |pair| (all, pair))) {
            let ([i, j], force) = perturbed.listed_force(pair, (positions, &images), ledger, tallies);
            ledger.add_force(&mut forces[i], i, force);
            ledger.add_force(&mut forces[j], j, force.map(|v| -v));
        }
        Ok(())
    }
}

impl NonbondedPlan for Pairs {
    fn list(&self) -> &dyn ClusterList {
        self
    }

    fn list_mut(&mut self) -> &mut dyn ClusterList {
        self
    }
}

/// Every evaluation searches anew.
impl ClusterList for Pairs {
    fn builds(&self) -> u64 {
        self.evaluations
    }

    fn statistics(&self) -> Result<ListStatistics> {
        let (mut statistics, pairs) = (ListStatistics::default(), self.pairs.len() as u64);
        (statistics.builds, statistics.pairs_computed, statistics.pairs_in_range) = (self.evaluations, pairs, pairs);
        Ok(statistics)
    }

    fn invalidate(&mut self) {}

    fn pairs_in_range(&self) -> Result<Vec<[usize; 2]>> {
        Ok(self.pairs.clone())
    }
}
