//! Lennard-Jones parameters.

use crate::{Error, Result};

const MAX_LJ_TYPES: usize = 4096;
const MAX_LJ_COEFFICIENT: f64 = 1e30;

/// The Lennard-Jones potential of one pair, U = a/r¹² − b/r⁶.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
#[non_exhaustive]
pub struct LennardJones {
    /// The repulsive coefficient, in kcal/mol·Å¹².
    pub a: f64,
    /// The attractive coefficient, in kcal/mol·Å⁶.
    pub b: f64,
}

impl LennardJones {
    /// U = a/r¹² − b/r⁶.
    pub fn new(a: f64, b: f64) -> Self {
        Self { a, b }
    }

    /// U = 4ε((σ/r)¹² − (σ/r)⁶).
    pub fn from_sigma_epsilon(sigma: f64, epsilon: f64) -> Self {
        let sigma6 = sixth_power(sigma);
        Self { a: 4.0 * epsilon * sigma6 * sigma6, b: 4.0 * epsilon * sigma6 }
    }

    /// U = ε((Rmin/r)¹² − 2(Rmin/r)⁶), where `r_min` is the whole distance of the minimum.
    pub fn from_rmin_epsilon(r_min: f64, epsilon: f64) -> Self {
        let r_min6 = sixth_power(r_min);
        Self { a: epsilon * r_min6 * r_min6, b: 2.0 * epsilon * r_min6 }
    }

    pub(crate) fn is_usable(self) -> bool {
        self.a.abs() <= MAX_LJ_COEFFICIENT && self.b.abs() <= MAX_LJ_COEFFICIENT
    }
}

/// Unlike `powi`, this rounds alike on every platform.
fn sixth_power(x: f64) -> f64 {
    let cube = x * x * x;
    cube * cube
}

/// The Lennard-Jones potential of every pair of atom types.
#[derive(Debug, Clone, PartialEq)]
pub struct LjTable {
    types: usize,
    pairs: Vec<LennardJones>,
}

impl LjTable {
    /// Makes a symmetric table of up to 4,096 types, calling `pair(i, j)` once for each i ≤ j.
    pub fn from_fn(types: usize, mut pair: impl FnMut(usize, usize) -> LennardJones) -> Result<Self> {
        if types > MAX_LJ_TYPES {
            return Err(Error::invalid("LJ table", format!("{types} types are above the limit of {MAX_LJ_TYPES}")));
        }
        let mut pairs = vec![LennardJones::default(); types * types];
        for i in 0..types {
            for j in i..types {
                let entry = pair(i, j);
                if !entry.is_usable() {
                    return Err(Error::invalid("LJ table", format!("types {i} and {j} have {entry:?}")));
                }
                (pairs[i * types + j], pairs[j * types + i]) = (entry, entry);
            }
        }
        Ok(Self { types, pairs })
    }

    /// Mixes each type's (σ, ε) by the Lorentz–Berthelot rule: the mean σ and the geometric mean ε.
    pub fn lorentz_berthelot(sigma_epsilon: &[(f64, f64)]) -> Result<Self> {
        if let Some(at) = sigma_epsilon.iter().position(|&(sigma, epsilon)| sigma < 0.0 || epsilon < 0.0) {
            return Err(Error::invalid("LJ table", format!("type {at} has a negative sigma or epsilon")));
        }
        Self::from_fn(sigma_epsilon.len(), |i, j| {
            let ((sigma_i, epsilon_i), (sigma_j, epsilon_j)) = (sigma_epsilon[i], sigma_epsilon[j]);
            LennardJones::from_sigma_epsilon(0.5 * (sigma_i + sigma_j), (epsilon_i * epsilon_j).sqrt())
        })
    }

    /// One type with no potential.
    pub(crate) fn none() -> Self {
        Self { types: 1, pairs: vec![LennardJones::default()] }
    }

    /// The number of types.
    pub fn types(&self) -> usize {
        self.types
    }

    /// The potential between two types, or `None` if either is out of range.
    pub fn get(&self, i: usize, j: usize) -> Option<LennardJones> {
        (i < self.types && j < self.types).then(|| self.pairs[i * self.types + j])
    }

    /// All pairs, row by row.
    #[doc(hidden)]
    pub fn as_slice(&self) -> &[LennardJones] {
        &self.pairs
    }
}
