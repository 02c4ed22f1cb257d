//! A pair within the cutoff that has a perturbed atom. `kernels/shared/alchemy/soft_core.cuh` has the same operations.

use super::Weights;
use crate::Part;
use crate::lattice::squared_cutoff;
use crate::nonbonded::NonbondedSpec;
use crate::nonbonded::coulomb::{coulomb, slow_coulomb};
use crate::nonbonded::exact::inverse_root;
use crate::nonbonded::lj::{LjForm, lennard_jones, potential_switch};

/// `weight` times `value`, but zero for no weight even if the value is not finite.
#[inline(always)]
pub fn weighted<R: Default + PartialEq + std::ops::Mul<Output = R>>(weight: R, value: R) -> R {
    if weight == R::default() { R::default() } else { weight * value }
}

/// What the Lennard-Jones energy of a pair at any λ depends on.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct SoftPair {
    /// Not shifted.
    pub r2: f32,
    /// (12a, 6b).
    pub coefficients: [f32; 2],
    /// That of a potential switch, or else 1.
    pub factor: f32,
}

/// The form that takes the shifted distance. A potential switch is a factor apart, but the force switch is not.
pub fn shifted_form(form: LjForm) -> LjForm {
    if matches!(form, LjForm::Force { .. }) { form } else { LjForm::Truncated }
}

/// The shifted r² from which on [`shifted_form`] is zero.
pub fn shifted_end(spec: &NonbondedSpec) -> f32 {
    if matches!(spec.lj_form, LjForm::Force { .. }) { squared_cutoff(spec.settings.cutoff) } else { f32::INFINITY }
}

impl SoftPair {
    /// The force over r and the energy at the shifted distance, with no weight and no factor.
    #[inline(always)]
    fn bare(&self, spec: &NonbondedSpec, shift: f32) -> [f32; 2] {
        let r2 = self.r2 + shift;
        let term = lennard_jones(shifted_form(spec.lj_form), self.coefficients, r2, inverse_root(r2));
        if r2 < shifted_end(spec) { [term.force_over_r, term.energy] } else { [0.0; 2] }
    }

    /// The weighted energy.
    #[inline(always)]
    pub fn energy(&self, spec: &NonbondedSpec, weights: &Weights) -> f32 {
        weighted(weights.lj as f32, self.bare(spec, weights.shift as f32)[1] * self.factor)
    }
}

/// All that one pair gives at the λ in hand.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PerturbedTerm {
    /// Weighted.
    pub force_over_r: f32,
    /// The weighted Lennard-Jones energy.
    pub lj: f32,
    /// Its derivative by v.
    pub lj_slope: f32,
    /// The Coulomb energy, not weighted.
    pub direct: f32,
    /// `None` if the pair has no Lennard-Jones.
    pub soft: Option<SoftPair>,
}

/// `product` is k·qᵢqⱼ, and `soft_core` is δ.
#[inline(always)]
pub fn perturbed_term(
    spec: &NonbondedSpec,
    part: Part,
    (coefficients, product): ([f32; 2], f32),
    r2: f32,
    weights: &Weights,
    soft_core: f64,
) -> PerturbedTerm {
    let (inv_r, screening, v) = (inverse_root(r2), spec.screening(part), weights.lj as f32);
    let mut term = PerturbedTerm { force_over_r: 0.0, lj: 0.0, lj_slope: 0.0, direct: 0.0, soft: None };
    if part != Part::Slow && coefficients != [0.0; 2] {
        let [factor, fall] = potential_switch(spec.lj_form, r2, inv_r);
        let soft = term.soft.insert(SoftPair { r2, coefficients, factor });
        let [force_over_r, energy] = soft.bare(spec, weights.shift as f32);
        term.force_over_r = weighted(v, force_over_r.mul_add(factor, energy * fall));
        term.lj = weighted(v, energy * factor);
        term.lj_slope = (0.5 * soft_core as f32 * v).mul_add(force_over_r, energy) * factor;
    }
    let unit = match part {
        Part::Slow => slow_coulomb(spec.split, screening, r2, inv_r),
        _ => coulomb(screening, r2, inv_r),
    };
    // The inverse root of zero is finite.
    term.direct = weighted(product, if r2 == 0.0 && part != Part::Slow { f32::INFINITY } else { unit.energy });
    let charges = weights.electrostatic as f32 * product;
    if charges != 0.0 {
        term.force_over_r = charges.mul_add(unit.force_over_r, term.force_over_r);
    }
    term
}
