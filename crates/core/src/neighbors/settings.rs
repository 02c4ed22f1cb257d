//! Which pairs to list, and what to give of each.

use crate::lattice::MAX_COORDINATE;
use crate::{Result, require};

/// The settings of a neighbour list. They are checked when a plan is made.
#[derive(Debug, Clone, Copy, PartialEq)]
#[must_use]
#[non_exhaustive]
pub struct NeighborSettings {
    /// Pairs strictly closer than this, in Å, are listed.
    #[doc(hidden)]
    pub cutoff: f64,
    /// Whether each pair comes in both directions.
    #[doc(hidden)]
    pub full: bool,
    /// In Å. Zero makes every call search anew.
    #[doc(hidden)]
    pub skin: f64,
    /// Whether the result has cell shifts.
    #[doc(hidden)]
    pub shifts: bool,
    /// Whether it has distances.
    #[doc(hidden)]
    pub distances: bool,
    /// Whether it has vectors.
    #[doc(hidden)]
    pub vectors: bool,
}

impl NeighborSettings {
    /// Starts from a cutoff in Å: a half list of indices and shifts, with no skin.
    pub fn new(cutoff: f64) -> Self {
        Self { cutoff, full: false, skin: 0.0, shifts: true, distances: false, vectors: false }
    }

    /// Lists each pair in both directions.
    pub fn full(self, full: bool) -> Self {
        Self { full, ..self }
    }

    /// Keeps the pairs within this many Å past the cutoff, and only tests those again until an atom has moved by half
    /// of it, or a cell or the atom count changes. It never changes the result.
    pub fn skin(self, skin: f64) -> Self {
        Self { skin, ..self }
    }

    /// Sets whether to give cell shifts.
    pub fn shifts(self, shifts: bool) -> Self {
        Self { shifts, ..self }
    }

    /// Sets whether to give distances.
    pub fn distances(self, distances: bool) -> Self {
        Self { distances, ..self }
    }

    /// Sets whether to give vectors.
    pub fn vectors(self, vectors: bool) -> Self {
        Self { vectors, ..self }
    }

    #[doc(hidden)]
    pub fn bytes_per_pair(&self) -> u64 {
        8 + 12 * u64::from(self.shifts) + 8 * u64::from(self.distances) + 24 * u64::from(self.vectors)
    }

    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        for (name, value, least) in [("cutoff", self.cutoff, 1e-3), ("skin", self.skin, 0.0)] {
            let expected = format!("from {least} to {MAX_COORDINATE:e} Å");
            require(name, value, (least..=MAX_COORDINATE).contains(&value), &expected)?;
        }
        Ok(())
    }
}
