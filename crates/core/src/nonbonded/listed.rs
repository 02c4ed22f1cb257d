//! 1-4 pairs and the exclusion correction. `kernels/shared/nonbonded/listed.cu` has the same operations.
//!
//! These work in f64 on unsnapped positions. The correction nearly cancels the self energy, and like molecules round
//! alike, so f32 errors would add up instead of averaging out. There are only a few such pairs per atom.

use std::f64::consts::FRAC_2_SQRT_PI;

use super::PairTerm;
use crate::{Part, Topology};

/// The excluded pairs that have any energy, the 1-4 pairs first.
#[derive(Debug, Clone, PartialEq)]
pub struct ListedPairs {
    /// The two atoms of each.
    pub atoms: Vec<[u32; 2]>,
    /// (Coulomb scale, a, b) of the first so many.
    pub one_four: Vec<[f64; 3]>,
}

impl ListedPairs {
    /// Lists the 1-4 pairs and, under Ewald, the other exclusions, that are `chosen` and not of two fixed atoms.
    pub fn new(topology: &Topology, ewald: bool, chosen: impl Fn([usize; 2]) -> bool) -> Self {
        let moves = |atom: &usize| topology.fixed().binary_search(atom).is_err();
        let counts = |atoms: &[usize; 2]| chosen(*atoms) && atoms.iter().any(moves);
        let one_four: Vec<_> = topology.one_four().iter().filter(|pair| counts(&pair.atoms)).collect();
        let is_plain = |atoms: &&[usize; 2]| {
            ewald && counts(atoms) && one_four.binary_search_by_key(*atoms, |pair| pair.atoms).is_err()
        };
        let pairs = one_four.iter().map(|pair| &pair.atoms).chain(topology.exclusions().iter().filter(is_plain));
        Self {
            atoms: pairs.map(|atoms| atoms.map(|atom| atom as u32)).collect(),
            one_four: one_four.iter().map(|pair| [pair.coulomb_scale, pair.lj.a, pair.lj.b]).collect(),
        }
    }

    /// Drops the pairs that are not `chosen`.
    pub fn retain(&mut self, chosen: impl Fn([u32; 2]) -> bool) {
        let kept = self.one_four.iter().zip(&self.atoms).filter(|(_, atoms)| chosen(**atoms));
        self.one_four = kept.map(|(parameters, _)| *parameters).collect();
        self.atoms.retain(|&atoms| chosen(atoms));
    }

    /// 1-4 pairs are fast. The exclusion correction is slow, as is the mesh sum that it cancels.
    pub fn share(&self, part: Part, alpha: f64) -> ListedShare {
        let (pairs, one_four) = (self.atoms.len(), self.one_four.len());
        match part {
            Part::Whole => ListedShare { pairs, one_four, alpha },
            Part::Fast => ListedShare { pairs: one_four, one_four, alpha: 0.0 },
            Part::Slow => ListedShare { pairs: if alpha > 0.0 { pairs } else { 0 }, one_four: 0, alpha },
        }
    }
}

/// What one part of the forces computes of the [`ListedPairs`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ListedShare {
    /// The first so many get the exclusion correction for `alpha`.
    pub pairs: usize,
    /// The first so many get their 1-4 terms.
    pub one_four: usize,
    /// Zero makes the correction vanish.
    pub alpha: f64,
}

const MOST_TERMS: usize = 80;

/// The Taylor coefficients of √π/2·erf(x)/x in x²: (−1)ⁿ/(n!(2n+1)).
pub const SERIES: [f64; MOST_TERMS] = {
    let (mut series, mut factorial, mut n) = ([1.0; MOST_TERMS], 1.0, 1);
    while n < MOST_TERMS {
        factorial *= -(n as f64);
        series[n] = 1.0 / (factorial * (2 * n + 1) as f64);
        n += 1;
    }
    series
};

/// How many of them [`smooth_coulomb`] takes for near pairs, and the α²r² below which it does.
pub const SHORT: (usize, f64) = (11, 0.5);
/// The same for further ones. Beyond these it takes all.
pub const LONG: (usize, f64) = (22, 3.0);

/// U = erf(αr)/r for unit charges, from IEEE operations alone. It is finite at r = 0, and zero for α = 0.
#[inline]
pub fn smooth_coulomb(alpha: f64, r2: f64) -> PairTerm<f64> {
    let x2 = alpha * alpha * r2;
    // Here erfc is 3e-10, which is also what the series would lose to cancellation.
    if x2 > 20.0 {
        let inv_r = 1.0 / r2.sqrt();
        return PairTerm { force_over_r: inv_r * inv_r * inv_r, energy: inv_r };
    }
    let terms = if x2 < SHORT.1 {
        SHORT.0
    } else if x2 < LONG.1 {
        LONG.0
    } else {
        MOST_TERMS
    };
    let (mut value, mut slope) = (0.0, 0.0);
    for coefficient in SERIES[..terms].iter().rev() {
        slope = slope * x2 + value;
        value = value * x2 + coefficient;
    }
    let height = FRAC_2_SQRT_PI * alpha;
    PairTerm { force_over_r: -2.0 * alpha * alpha * height * slope, energy: height * value }
}

/// The Lennard-Jones and the Coulomb term of a 1-4 pair; `charges` is k·qᵢqⱼ.
#[inline]
pub fn one_four([coulomb_scale, a, b]: [f64; 3], charges: f64, r2: f64) -> [PairTerm<f64>; 2] {
    let inv_r2 = 1.0 / r2;
    let inv_r6 = inv_r2 * inv_r2 * inv_r2;
    let coulomb = coulomb_scale * charges * inv_r2.sqrt();
    [
        PairTerm { force_over_r: (12.0 * a * inv_r6 - 6.0 * b) * inv_r6 * inv_r2, energy: (a * inv_r6 - b) * inv_r6 },
        PairTerm { force_over_r: coulomb * inv_r2, energy: coulomb },
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_series_is_erf_at_every_distance() {
        for step in 1..700 {
            let r = f64::from(step) / 100.0;
            let energy = libm::erf(r) / r;
            let force = (energy - FRAC_2_SQRT_PI * libm::exp(-r * r)) / (r * r);
            let got = smooth_coulomb(1.0, r * r);
            assert!((got.energy - energy).abs() < 1e-9, "r {r}: {got:?}");
            assert!((got.force_over_r - force).abs() < 1e-8, "r {r}: {got:?}");
        }
    }
}
