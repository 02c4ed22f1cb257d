//! The pairs that have an appearing or a vanishing atom, in both precisions.

use molkern_core::Want;
use molkern_core::alchemy::listed::{NO_ONE_FOUR, listed_lj, listed_term};
use molkern_core::alchemy::pairs::{SoftPair, perturbed_term};
use molkern_core::alchemy::totals::place;
use molkern_core::alchemy::{Pairing, State, Weights};
use molkern_core::fixed::{Ledger, TENSOR_ELEMENTS, Term};
use molkern_core::lattice::{Images, squared_distance};
use molkern_core::nonbonded::listed::smooth_coulomb;
use molkern_core::nonbonded::{NonbondedSpec, Perturbation};
use molkern_core::tally::Tally;
use molkern_core::vector::{Vector, dot, sub};

use super::pairs::round_pair_force;

/// One evaluation of a transformation.
#[derive(Clone, Copy)]
pub struct Perturbed<'a> {
    pub spec: &'a NonbondedSpec,
    pub perturbation: &'a Perturbation,
    /// Times √k.
    pub charges: &'a [f64],
    /// That of the λ in hand, then the foreign ones whose energy is wanted.
    pub states: &'a [State],
    pub want: Want,
}

impl<'a> Perturbed<'a> {
    /// `None` unless the spec is that of a transformation.
    pub fn new(spec: &'a NonbondedSpec, charges: &'a [f64], states: &'a [State], want: Want) -> Option<Self> {
        let perturbation = spec.perturbation.as_ref()?;
        Some(Self { spec, perturbation, charges, states: if want.energy() { states } else { &states[..1] }, want })
    }

    /// Like `pair_force`. For a scaled pair with Lennard-Jones, it also returns the partition and what foreign λ need.
    #[inline(always)]
    pub fn pair_force(
        &self,
        [i, j]: [usize; 2],
        d: Vector,
        ledger: &mut Ledger,
        tallies: &mut [Tally],
    ) -> ([i64; 3], Option<(usize, SoftPair)>) {
        let (partitions, want) = (&self.perturbation.partitions, self.want);
        let (partition, weights) = match partitions.pairing([i, j]) {
            Pairing::Absent => return ([0; 3], None),
            Pairing::Plain => (None, &Weights::WHOLE),
            Pairing::Scaled(partition) => (Some(partition), &self.states[0][partition]),
        };
        let parameters = (self.spec.lj_entry(i, j), self.charges[i] as f32 * self.charges[j] as f32);
        let r2 = squared_distance([d[0] as f32, d[1] as f32, d[2] as f32]);
        let term = perturbed_term(self.spec, want.part(), parameters, r2, weights, partitions.schedule.soft_core);
        match partition {
            _ if !want.has_totals() => {}
            None => {
                ledger.add_energy(Term::LjPairs, term.lj.into());
                ledger.add_energy(Term::Direct, term.direct.into());
            }
            Some(partition) => {
                tallies[place::lj(0)].add(term.lj.into());
                tallies[place::LJ_SLOPE + partition].add(term.lj_slope.into());
                tallies[place::DIRECT + partition].add(term.direct.into());
            }
        }
        (round_pair_force([i, j], d, term.force_over_r, want, ledger), partition.zip(term.soft))
    }

    /// Tallies a pair's energy at each foreign λ.
    pub fn add_foreign(&self, partition: usize, pair: &SoftPair, tallies: &mut [Tally]) {
        for (index, state) in self.states.iter().enumerate().skip(1) {
            tallies[place::lj(index)].add(pair.energy(self.spec, &state[partition]).into());
        }
    }

    /// How many scaled 1-4 pairs and exclusions the part in hand has.
    pub fn listed_pairs(&self) -> usize {
        self.perturbation.listed.share(self.want.part(), self.spec.alpha()).pairs
    }

    /// One of those. Returns its atoms and the force on the first, and adds its totals if they are wanted.
    #[inline(always)]
    pub fn listed_force(
        &self,
        pair: usize,
        (positions, images): (&[Vector], &Images),
        ledger: &mut Ledger,
        tallies: &mut [Tally],
    ) -> ([usize; 2], Vector) {
        let Perturbation { partitions, listed } = self.perturbation;
        let (share, [i, j]) =
            (listed.share(self.want.part(), self.spec.alpha()), listed.atoms[pair].map(|at| at as usize));
        let partition = usize::from(partitions.labels[i] | partitions.labels[j]) - 1;
        let parameters = listed.one_four[..share.one_four].get(pair).copied().unwrap_or(NO_ONE_FOUR);
        let d = images.nearest_image(sub(positions[i], positions[j]));
        let (r2, product, soft_core) = (dot(d, d), self.charges[i] * self.charges[j], partitions.schedule.soft_core);
        let smooth = smooth_coulomb(share.alpha, r2);
        let term = listed_term(parameters, product, r2, smooth, &self.states[0][partition], soft_core);
        let force = d.map(|v| term.force_over_r * v);
        if self.want.has_totals() {
            ledger.add_virial(TENSOR_ELEMENTS.map(|(row, column)| d[row] * force[column]));
            tallies[place::COULOMB_ONE_FOUR + partition].add(term.coulomb[0]);
            tallies[place::EXCLUSION + partition].add(term.coulomb[1]);
            tallies[place::LJ_SLOPE + partition].add(term.lj_slope);
            for (index, state) in self.states.iter().enumerate().filter(|_| pair < share.one_four) {
                tallies[place::lj(index) + 1].add(listed_lj(parameters, r2, &state[partition]));
            }
        }
        ([i, j], force)
    }
}
