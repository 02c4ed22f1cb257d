//! Pair terms. Only their energies are written out; forces are the numerical derivatives of those.

use std::f64::consts::PI;

use molkern_core::vector::Vector;
use molkern_core::{Cell, LennardJones, Part, ResolvedSettings, Topology};

use super::potentials::{slope, tail_integrals};
use super::terms::{Kind, Term};
use super::{Answer, Input, Pair};

/// Whether either atom of a pair is not fixed.
pub fn moves(topology: &Topology, atoms: [usize; 2]) -> bool {
    !atoms.iter().all(|atom| topology.fixed().contains(atom))
}

/// How strongly a pair counts.
#[derive(Debug, Clone, Copy)]
pub(super) struct Weights {
    pub coulomb: f64,
    pub lj: f64,
    /// What the soft core adds to r².
    pub shift: f64,
}

impl Weights {
    pub const PLAIN: Self = Self { coulomb: 1.0, lj: 1.0, shift: 0.0 };
}

impl Answer {
    /// Adds all that a `Nonbonded` plan computes. `pairs` are those that count as inside the cutoff.
    pub fn add_pair_terms(
        &mut self,
        topology: &Topology,
        positions: &[Vector],
        cell: Option<&Cell>,
        settings: &ResolvedSettings,
        pairs: &[Pair],
    ) {
        self.add_part(Part::Whole, topology, positions, cell, settings, pairs);
    }

    /// The same for one part of the forces.
    pub fn add_part(
        &mut self,
        part: Part,
        topology: &Topology,
        positions: &[Vector],
        cell: Option<&Cell>,
        settings: &ResolvedSettings,
        pairs: &[Pair],
    ) {
        let input = Input { topology, positions, cell, settings, pairs, part };
        for term in input.terms().filter(|term| moves(topology, term.pair.atoms)) {
            self.add_term(&input, &term, Weights::PLAIN);
        }
        self.add_tail(&input, |_| true);
    }

    /// What has no weight adds nothing, even where it is infinite.
    pub(super) fn add_term<'a>(&mut self, input: &Input<'a>, term: &Term<'a>, weights: Weights) {
        let (charges, r) = (weights.coulomb * input.charge_product(term), term.distance);
        if charges != 0.0 {
            let energy = self.add_potential(term, |r| charges * input.coulomb(term, r));
            match term.kind {
                Kind::Ordinary => self.energy.direct += energy,
                Kind::OneFour { .. } => self.energy.coulomb_one_four += energy,
                Kind::Excluded => self.energy.exclusion += energy,
            }
            let square = (charges * input.bare_coulomb(term)).powi(2);
            self.squares.coulomb += square;
            self.squares.force += if square > 0.0 { 2.0 * square / (r * r) } else { 0.0 };
        }
        if weights.lj != 0.0 && (term.table.is_some() || term.lj != LennardJones::default()) {
            let potential = input.short_range(term, weights.shift);
            let energy = self.add_potential(term, |r| weights.lj * potential(r, weights.shift));
            match term.kind {
                Kind::Ordinary => self.energy.lj_pairs += energy,
                _ => self.energy.lj_one_four += energy,
            }
            let [repulsion, attraction] = term.lj_squares(weights.shift).map(|square| weights.lj.powi(2) * square);
            self.squares.lj += repulsion + attraction;
            self.squares.force += 2.0 * (144.0 * repulsion + 36.0 * attraction) * (r / (r * r + weights.shift)).powi(2);
        }
    }

    /// Adds the tail of the ordered pairs that count, each atom with itself among them.
    pub(super) fn add_tail(&mut self, input: &Input, counts: impl Fn([usize; 2]) -> bool) {
        let Some(cell) = input.cell.filter(|_| input.settings.tail_correction) else { return };
        let atoms = input.topology.atoms();
        let pairs = (0..atoms).flat_map(|i| (0..atoms).map(move |j| [i, j])).filter(|&pair| counts(pair));
        let sum = pairs
            .map(|pair| input.lj_between(pair))
            .fold(LennardJones::default(), |sum, lj| LennardJones::new(sum.a + lj.a, sum.b + lj.b));
        let [energy, virial] = tail(sum, cell, input.settings);
        self.energy.lj_tail += energy;
        self.add_virial([0.0; 3], 0.0, virial);
    }

    /// Adds the forces and the virial of one potential, and returns its energy. Atoms on one point push in no direction.
    fn add_potential(&mut self, term: &Term, potential: impl Fn(f64) -> f64) -> f64 {
        let (Pair { atoms, displacement }, r) = (term.pair, term.distance);
        if r >= 1e-6 {
            let slope = slope(&potential, r);
            self.add_force(atoms[0], displacement, slope / r);
            self.add_force(atoms[1], displacement, -slope / r);
            self.add_virial(displacement, -slope / r, 0.0);
        }
        potential(r)
    }
}

/// The tail's energy, and its virial's diagonal element, for one ordered pair.
pub(super) fn tail(lj: LennardJones, cell: &Cell, settings: &ResolvedSettings) -> [f64; 2] {
    tail_integrals(lj, settings.switch, settings.cutoff).map(|integral| 2.0 * PI / cell.volume() * integral)
}
