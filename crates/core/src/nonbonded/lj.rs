//! Lennard-Jones in its four cutoff forms. `kernels/shared/nonbonded/lj.cuh` has the same operations.

use super::PairTerm;
use crate::Switch;

/// A cutoff form with its constants, for a switch from a to the cutoff c.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum LjForm {
    /// No switch.
    Truncated,
    /// Times 1 − 3t² + 2t³.
    Charmm {
        /// t = r²·`scale` + `offset` runs from 0 at a to 1 at c.
        scale: f32,
        /// See `scale`.
        offset: f32,
    },
    /// Times 1 − 10t³ + 15t⁴ − 6t⁵.
    Quintic {
        /// t = r·`scale` + `offset` runs from 0 at a to 1 at c.
        scale: f32,
        /// See `scale`.
        offset: f32,
    },
    /// The force switch; each pair of constants is for the repulsion (n = 6) and the attraction (n = 3).
    Force {
        /// cⁿ/(cⁿ − aⁿ).
        scale: [f32; 2],
        /// c⁻ⁿ.
        at_cutoff: [f32; 2],
        /// (ac)⁻ⁿ, by which the potential is shifted below a.
        shift: [f32; 2],
    },
}

impl LjForm {
    /// Derives the constants.
    pub fn new(switch: Switch, c: f64) -> Self {
        let ramp = |from: f64, to: f64| ((1.0 / (to - from)) as f32, (-from / (to - from)) as f32);
        match switch {
            Switch::None => Self::Truncated,
            Switch::Charmm(a) => {
                let (scale, offset) = ramp(a * a, c * c);
                Self::Charmm { scale, offset }
            }
            Switch::Quintic(a) => {
                let (scale, offset) = ramp(a, c);
                Self::Quintic { scale, offset }
            }
            Switch::Force(a) => {
                let (a3, c3) = (a * a * a, c * c * c);
                let powers = [(a3 * a3, c3 * c3), (a3, c3)];
                Self::Force {
                    scale: powers.map(|(a, c)| (c / (c - a)) as f32),
                    at_cutoff: powers.map(|(_, c)| (1.0 / c) as f32),
                    shift: powers.map(|(a, c)| (1.0 / (a * c)) as f32),
                }
            }
        }
    }
}

/// The factor of a potential switch, and −(d factor/dr)/r. The other forms have 1 and 0.
#[inline(always)]
pub fn potential_switch(form: LjForm, r2: f32, inv_r: f32) -> [f32; 2] {
    match form {
        LjForm::Charmm { scale, offset } => {
            let t = r2.mul_add(scale, offset).max(0.0);
            let rest = 1.0 - t;
            [rest * rest * t.mul_add(2.0, 1.0), t * rest * (12.0 * scale)]
        }
        LjForm::Quintic { scale, offset } => {
            let t = (r2 * inv_r).mul_add(scale, offset).max(0.0);
            let rest = 1.0 - t;
            let both = t * rest;
            [rest * rest * rest * t.mul_add(6.0, 3.0).mul_add(t, 1.0), both * both * (30.0 * scale) * inv_r]
        }
        LjForm::Truncated | LjForm::Force { .. } => [1.0, 0.0],
    }
}

/// One pair inside the cutoff; `[a, b]` is its entry of the table, (12a, 6b).
#[inline(always)]
pub fn lennard_jones(form: LjForm, [a, b]: [f32; 2], r2: f32, inv_r: f32) -> PairTerm<f32> {
    let inv_r2 = inv_r * inv_r;
    let inv_r4 = inv_r2 * inv_r2;
    let inv_r6 = inv_r4 * inv_r2;
    let force_over_r = a.mul_add(inv_r6, -b) * (inv_r4 * inv_r4);
    let energy = (a * (1.0 / 12.0)).mul_add(inv_r6, b * (-1.0 / 6.0)) * inv_r6;
    match form {
        LjForm::Truncated => PairTerm { force_over_r, energy },
        LjForm::Charmm { .. } | LjForm::Quintic { .. } => {
            let [factor, fall] = potential_switch(form, r2, inv_r);
            PairTerm { force_over_r: force_over_r.mul_add(factor, energy * fall), energy: energy * factor }
        }
        LjForm::Force { scale, at_cutoff, shift } => {
            let inv_r3 = inv_r2 * inv_r;
            // Each switched power crosses the plain one at the switch distance, so the smaller is the right one.
            let (gap6, gap3) = (inv_r6 - at_cutoff[0], inv_r3 - at_cutoff[1]);
            let (far6, far3) = (gap6 * scale[0], gap3 * scale[1]);
            // The third power decides for both, since rounding cannot tell the sixth's apart below a fifteenth of c.
            let repulsion = if far3 < inv_r3 { far6 * gap6 } else { inv_r6.mul_add(inv_r6, -shift[0]) };
            let attraction = if far3 < inv_r3 { far3 * gap3 } else { inv_r6 - shift[1] };
            PairTerm {
                force_over_r: (a * far6.min(inv_r6)).mul_add(inv_r3, -(b * far3.min(inv_r3))) * (inv_r3 * inv_r2),
                energy: (a * (1.0 / 12.0)).mul_add(repulsion, b * (-1.0 / 6.0) * attraction),
            }
        }
    }
}
