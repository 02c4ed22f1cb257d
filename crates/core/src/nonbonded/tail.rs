//! The Lennard-Jones that the cutoff and the switch leave out, for atoms that are spread evenly.

use std::f64::consts::PI;

use crate::{Switch, Topology};

/// Of Simpson's rule over the switch, in log r.
const INTERVALS: usize = 2048;

/// Both are times the cell's volume.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Tail {
    /// The energy.
    pub energy: f64,
    /// Each diagonal element of the virial.
    pub virial: f64,
}

impl Tail {
    /// Sums over all pairs of types that are not tabulated.
    pub fn new(topology: &Topology, switch: Switch, cutoff: f64) -> Self {
        let types = topology.lj_table().types();
        let mut atoms = vec![0.0; types];
        topology.lj_types().iter().for_each(|&kind| atoms[kind] += 1.0);
        let mut tail = Self { energy: 0.0, virial: 0.0 };
        let [repulsion, attraction] = [12, 6].map(|power| integrals(power, switch, cutoff));
        for (at, lj) in topology.lj_table().as_slice().iter().enumerate() {
            if topology.tabulated([at / types, at % types]).is_none() {
                let weight = 2.0 * PI * atoms[at / types] * atoms[at % types];
                tail.energy += weight * (lj.a * repulsion.energy - lj.b * attraction.energy);
                tail.virial += weight * (lj.a * repulsion.virial - lj.b * attraction.virial);
            }
        }
        tail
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
