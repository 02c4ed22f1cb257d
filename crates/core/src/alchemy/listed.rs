//! A scaled 1-4 pair or exclusion, in f64. `kernels/shared/alchemy/listed.cuh` has the same operations.

use super::Weights;
use super::pairs::weighted;
use crate::nonbonded::PairTerm;
use crate::nonbonded::listed::one_four;

/// The parameters of an exclusion that is no 1-4 pair.
pub const NO_ONE_FOUR: [f64; 3] = [0.0; 3];

/// All that one pair gives at the λ in hand.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ListedTerm {
    /// Weighted.
    pub force_over_r: f64,
    /// The derivative of the weighted Lennard-Jones energy by v.
    pub lj_slope: f64,
    /// The 1-4 Coulomb energy and the exclusion correction, not weighted.
    pub coulomb: [f64; 2],
}

#[inline]
fn bare(parameters: [f64; 3], r2: f64, weights: &Weights) -> PairTerm<f64> {
    match parameters {
        [_, 0.0, 0.0] => PairTerm { force_over_r: 0.0, energy: 0.0 },
        _ => one_four(parameters, 0.0, r2 + weights.shift)[0],
    }
}

/// The weighted Lennard-Jones energy at any λ.
#[inline]
pub fn listed_lj(parameters: [f64; 3], r2: f64, weights: &Weights) -> f64 {
    weighted(weights.lj, bare(parameters, r2, weights).energy)
}

/// `product` is k·qᵢqⱼ, `smooth` is erf(αr)/r, and `soft_core` is δ.
#[inline]
pub fn listed_term(
    parameters: [f64; 3],
    product: f64,
    r2: f64,
    smooth: PairTerm<f64>,
    weights: &Weights,
    soft_core: f64,
) -> ListedTerm {
    let lj = bare(parameters, r2, weights);
    let coulomb = match parameters[0] * product {
        0.0 => PairTerm { force_over_r: 0.0, energy: 0.0 },
        _ => one_four(parameters, product, r2)[1],
    };
    ListedTerm {
        force_over_r: weighted(weights.lj, lj.force_over_r)
            + weighted(weights.electrostatic, coulomb.force_over_r - product * smooth.force_over_r),
        lj_slope: lj.energy + 0.5 * soft_core * weights.lj * lj.force_over_r,
        coulomb: [coulomb.energy, -product * smooth.energy],
    }
}
