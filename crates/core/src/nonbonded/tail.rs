//! The Lennard-Jones that the cutoff and the switch leave out, for atoms that are spread evenly.

use std::f64::consts::PI;

use crate::backend::RawTotals;
use crate::{Cell, ResolvedSettings, Switch, Topology};

/// Of Simpson's rule over the switch, in log r.
const INTERVALS: usize = 2048;

/// Both are times the cell's volume.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub struct Tail {
    /// The energy.
    pub energy: f64,
    /// Each diagonal element of the virial.
    pub virial: f64,
}

/// How many of the `chosen` atoms have each type.
pub fn type_counts(topology: &Topology, chosen: impl Fn(usize) -> bool) -> Vec<f64> {
    let mut counts = vec![0.0; topology.lj_table().types()];
    topology.lj_types().iter().enumerate().for_each(|(atom, &kind)| counts[kind] += f64::from(chosen(atom)));
    counts
}

impl Tail {
    /// That of all atoms.
    pub fn new(topology: &Topology, settings: &ResolvedSettings) -> Self {
        let counts = type_counts(topology, |_| true);
        Self::between(topology, settings, [&counts; 2])
    }

    /// Adds it to the totals of a frame.
    pub fn add_to(&self, cell: &Cell, totals: &mut RawTotals) {
        totals.energy.lj_tail += self.energy / cell.volume();
        totals.virial[..3].iter_mut().for_each(|diagonal| *diagonal += self.virial / cell.volume());
    }

    /// Half of that between two sets of atoms, from their [`type_counts`].
    pub fn between(topology: &Topology, settings: &ResolvedSettings, counts: [&[f64]; 2]) -> Self {
        let mut tail = Self::default();
        for ([a, b], pair) in Self::of_pairs(topology, settings) {
            let weight = 2.0 * PI * counts[0][a] * counts[1][b];
            tail.energy += weight * pair.energy;
            tail.virial += weight * pair.virial;
        }
        tail
    }

    /// The energy of one atom of each type with a set of atoms.
    pub fn by_type(topology: &Topology, settings: &ResolvedSettings, counts: &[f64]) -> Vec<f64> {
        let mut energies = vec![0.0; counts.len()];
        Self::of_pairs(topology, settings).for_each(|([a, b], pair)| energies[a] += 4.0 * PI * counts[b] * pair.energy);
        energies
    }

    /// The integrals of each ordered pair of types that is not tabulated.
    fn of_pairs(topology: &Topology, settings: &ResolvedSettings) -> impl Iterator<Item = ([usize; 2], Self)> {
        let types = topology.lj_table().types();
        let [repulsion, attraction] = [12, 6].map(|power| integrals(power, settings.switch, settings.cutoff));
        let pairs = topology.lj_table().as_slice().iter().enumerate().map(move |(at, lj)| {
            let energy = lj.a * repulsion.energy - lj.b * attraction.energy;
            ([at / types, at % types], Self { energy, virial: lj.a * repulsion.virial - lj.b * attraction.virial })
        });
        pairs.filter(|&(types, _)| topology.tabulated(types).is_none())
    }
}

/// ∫r²·ΔU dr and −⅓∫r³·ΔU′ dr, where ΔU is what is missing of r⁻ⁿ.
fn integrals(n: i32, switch: Switch, c: f64) -> Tail {
    let power = |r: f64, exponent: i32| libm::pow(r, exponent.into());
    let beyond = power(c, 3 - n) / f64::from(n - 3);
    let Some(a) = switch.distance() else { return Tail { energy: beyond, virial: beyond * f64::from(n) / 3.0 } };
    let missing = |r: f64| match switch {
        Switch::Force(_) => {
            let gap = power(r, -n / 2) - power(c, -n / 2);
            power(r, -n) - gap * gap / (1.0 - power(a / c, n / 2))
        }
        Switch::Charmm(_) => {
            let t = (r * r - a * a) / (c * c - a * a);
            power(r, -n) * t * t * (3.0 - 2.0 * t)
        }
        _ => {
            let t = (r - a) / (c - a);
            power(r, -n) * t * t * t * (10.0 - 15.0 * t + 6.0 * t * t)
        }
    };
    let step = libm::log(c / a) / INTERVALS as f64;
    let term = |point: usize| {
        let r = a * libm::exp(step * point as f64);
        let weight = if point.is_multiple_of(INTERVALS) { 1.0 } else { [2.0, 4.0][point % 2] };
        weight * step / 3.0 * r * r * r * missing(r)
    };
    // The force switch shifts the potential below its start.
    let shift = if matches!(switch, Switch::Force(_)) { power(a * c, -n / 2) } else { 0.0 };
    let energy = shift * a * a * a / 3.0 + (0..=INTERVALS).map(term).sum::<f64>() + beyond;
    // ΔU has no step, so by parts the two integrals are equal.
    Tail { energy, virial: energy }
}
