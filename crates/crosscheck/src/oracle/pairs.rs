//! Pair terms. Only their energies are written out; forces are the numerical derivatives of those.

use std::f64::consts::PI;

use molkern_core::vector::{Vector, norm, sub};
use molkern_core::{Cell, LennardJones, Resolved, Switch, Topology};

use super::{Answer, Lattice, Pair};

/// Lennard-Jones at r, on the given side of the switch distance, so that a derivative never straddles it.
fn lennard_jones(LennardJones { a, b, .. }: LennardJones, switch: Switch, c: f64, beyond: bool, r: f64) -> f64 {
    let plain = a / r.powi(12) - b / r.powi(6);
    match (switch, beyond) {
        (Switch::None, _) | (Switch::Charmm(_) | Switch::Quintic(_), false) => plain,
        (Switch::Charmm(on), true) => {
            plain * (c * c - r * r).powi(2) * (c * c + 2.0 * r * r - 3.0 * on * on) / (c * c - on * on).powi(3)
        }
        (Switch::Quintic(on), true) => {
            let t = (r - on) / (c - on);
            plain * (1.0 - 10.0 * t.powi(3) + 15.0 * t.powi(4) - 6.0 * t.powi(5))
        }
        (Switch::Force(on), false) => plain - a / (on * c).powi(6) + b / (on * c).powi(3),
        (Switch::Force(on), true) => {
            let power = |n: i32| c.powi(n) / (c.powi(n) - on.powi(n)) * (r.powi(-n) - c.powi(-n)).powi(2);
            a * power(6) - b * power(3)
        }
        _ => unreachable!("the oracle has no formula for {switch:?}"),
    }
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
        let Resolved { cutoff, switch, coulomb_constant, mesh, .. } = *settings;
        let alpha = mesh.map_or(0.0, |mesh| mesh.alpha);
        let product = |[i, j]: [usize; 2]| coulomb_constant * topology.charges()[i] * topology.charges()[j];
        for pair in pairs {
            let [row, column] = pair.atoms.map(|atom| topology.lj_types()[atom]);
            let (lj, charges) = (topology.lj_table().get(row, column).unwrap(), product(pair.atoms));
            let beyond = switch.distance().is_some_and(|on| norm(pair.displacement) > on);
            self.energy.lj_pairs += self.add_potential(pair, |r| lennard_jones(lj, switch, cutoff, beyond, r));
            self.energy.direct += self.add_potential(pair, |r| charges * libm::erfc(alpha * r) / r);
            self.add_squares(pair, lj, charges);
        }
        let lattice = Lattice::new(cell);
        let nearest = |atoms: [usize; 2]| {
            let [from, to] = atoms.map(|atom| positions[atom]);
            Pair { atoms, displacement: lattice.nearest_image(sub(to, from)) }
        };
        for scaled in topology.one_four() {
            let (pair, charges) = (nearest(scaled.atoms), scaled.coulomb_scale * product(scaled.atoms));
            let plain = |r| lennard_jones(scaled.lj, Switch::None, cutoff, false, r);
            self.energy.lj_one_four += self.add_potential(&pair, plain);
            self.energy.coulomb_one_four += self.add_potential(&pair, |r| charges / r);
            self.add_squares(&pair, scaled.lj, charges);
        }
        for pair in topology.exclusions().iter().map(|&atoms| nearest(atoms)) {
            self.energy.exclusion -= if norm(pair.displacement) < 1e-6 {
                product(pair.atoms) * 2.0 * alpha / PI.sqrt()
            } else {
                -self.add_potential(&pair, |r| -product(pair.atoms) * libm::erf(alpha * r) / r)
            };
        }
    }

    /// Adds the forces and the virial of one potential, and returns its energy. The stencil is good to about 1e-11.
    fn add_potential(&mut self, pair: &Pair, potential: impl Fn(f64) -> f64) -> f64 {
        let r = norm(pair.displacement);
        let step = 1e-4 * r;
        let across = |h: f64| potential(r + h) - potential(r - h);
        let slope = (8.0 * across(step) - across(2.0 * step)) / (12.0 * step);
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
