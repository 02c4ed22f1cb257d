//! Pair terms. Only their energies are written out; forces are the numerical derivatives of those.

use std::f64::consts::PI;

use molkern_core::vector::{Vector, norm, sub};
use molkern_core::{Cell, LennardJones, Part, Resolved, Switch, Topology};

use super::potentials::{coulomb, lennard_jones, slope, tabulated, tail_integrals};
use super::{Answer, Lattice, Pair};

/// Whether either atom of a pair is not fixed.
pub fn moves(topology: &Topology, atoms: [usize; 2]) -> bool {
    !atoms.iter().all(|atom| topology.fixed().contains(atom))
}

impl Answer {
    /// Adds all that a `Nonbonded` plan computes. `pairs` are those that count as inside the cutoff.
    pub fn add_pair_terms(
        &mut self,
        topology: &Topology,
        positions: &[Vector],
        cell: Option<&Cell>,
        settings: &Resolved,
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
        settings: &Resolved,
        pairs: &[Pair],
    ) {
        let Resolved { cutoff, switch, coulomb_constant, mesh, .. } = *settings;
        let (has_fast, alpha) =
            (part != Part::Slow, mesh.filter(|_| part != Part::Fast).map_or(0.0, |mesh| mesh.alpha));
        let product = |[i, j]: [usize; 2]| coulomb_constant * topology.charges()[i] * topology.charges()[j];
        for pair in pairs {
            let (types, distance) = (pair.atoms.map(|atom| topology.lj_types()[atom]), norm(pair.displacement));
            let (table, charges) = (topology.tabulated(types).filter(|_| has_fast), product(pair.atoms));
            let lj = topology.lj_table().get(types[0], types[1]).filter(|_| has_fast && table.is_none());
            let (lj, beyond) = (lj.unwrap_or_default(), switch.distance().is_some_and(|on| distance > on));
            self.energy.lj_pairs += match table {
                Some(table) => self.add_potential(pair, |r| tabulated(table, distance, r)),
                None => self.add_potential(pair, |r| lennard_jones(lj, switch, cutoff, beyond, r)),
            };
            self.energy.direct += self.add_potential(pair, |r| charges * coulomb(settings, part, r));
            self.add_squares(pair, lj, charges);
        }
        let lattice = Lattice::new(cell);
        let nearest = |atoms: [usize; 2]| {
            let [from, to] = atoms.map(|atom| positions[atom]);
            Pair { atoms, displacement: lattice.nearest_image(sub(to, from)) }
        };
        for scaled in topology.one_four().iter().filter(|scaled| has_fast && moves(topology, scaled.atoms)) {
            let (pair, charges) = (nearest(scaled.atoms), scaled.coulomb_scale * product(scaled.atoms));
            let plain = |r| lennard_jones(scaled.lj, Switch::None, cutoff, false, r);
            self.energy.lj_one_four += self.add_potential(&pair, plain);
            self.energy.coulomb_one_four += self.add_potential(&pair, |r| charges / r);
            self.add_squares(&pair, scaled.lj, charges);
        }
        for pair in topology.exclusions().iter().filter(|&&atoms| moves(topology, atoms)).map(|&atoms| nearest(atoms)) {
            self.energy.exclusion -= if norm(pair.displacement) < 1e-6 {
                product(pair.atoms) * 2.0 * alpha / PI.sqrt()
            } else {
                -self.add_potential(&pair, |r| -product(pair.atoms) * libm::erf(alpha * r) / r)
            };
        }
        if let Some(cell) = cell.filter(|_| settings.tail_correction && has_fast) {
            self.add_tail(topology, cell, settings);
        }
    }

    fn add_tail(&mut self, topology: &Topology, cell: &Cell, settings: &Resolved) {
        let mut sum = LennardJones::default();
        for types in topology.lj_types().iter().flat_map(|&i| topology.lj_types().iter().map(move |&j| [i, j])) {
            let lj = topology.lj_table().get(types[0], types[1]).filter(|_| topology.tabulated(types).is_none());
            sum = lj.map_or(sum, |lj| LennardJones::new(sum.a + lj.a, sum.b + lj.b));
        }
        let integrals = tail_integrals(sum, settings.switch, settings.cutoff);
        let [energy, virial] = integrals.map(|integral| 2.0 * PI / cell.volume() * integral);
        self.energy.lj_tail += energy;
        self.add_virial([0.0; 3], 0.0, virial);
    }

    /// Adds the forces and the virial of one potential, and returns its energy.
    fn add_potential(&mut self, pair: &Pair, potential: impl Fn(f64) -> f64) -> f64 {
        let r = norm(pair.displacement);
        let slope = slope(&potential, r);
        self.add_force(pair.atoms[0], pair.displacement, slope / r);
        self.add_force(pair.atoms[1], pair.displacement, -slope / r);
        self.add_virial(pair.displacement, -slope / r, 0.0);
        potential(r)
    }

    fn add_squares(&mut self, pair: &Pair, lj: LennardJones, charges: f64) {
        let r = norm(pair.displacement);
        let [repulsion, attraction, coulomb] = [lj.a / r.powi(12), lj.b / r.powi(6), charges / r].map(|u| u * u);
        self.squares.lj += repulsion + attraction;
        self.squares.coulomb += coulomb;
        self.squares.force += 2.0 * (144.0 * repulsion + 36.0 * attraction + coulomb) / (r * r);
    }
}
