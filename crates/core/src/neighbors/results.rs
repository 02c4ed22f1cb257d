//! What a search for explicit pairs gives.

use super::NeighborSettings;

/// Explicit pairs on the host. All arrays that were asked for have one entry per pair.
#[derive(Debug, Clone, PartialEq, Default)]
#[non_exhaustive]
pub struct Pairs {
    /// The atoms i and j. In a batch they count through all systems.
    pub indices: Vec<[u32; 2]>,
    /// S: the multiples of a, b and c by which j is moved.
    pub shifts: Option<Vec<[i32; 3]>>,
    /// The lengths of the vectors, in Å.
    pub distances: Option<Vec<f64>>,
    /// xⱼ − xᵢ + S·cell, in Å.
    pub vectors: Option<Vec<[f64; 3]>>,
}

#[doc(hidden)]
impl Pairs {
    /// No pairs, in the arrays that the settings ask for.
    pub fn empty(settings: &NeighborSettings) -> Self {
        Self {
            indices: Vec::new(),
            shifts: settings.shifts.then(Vec::new),
            distances: settings.distances.then(Vec::new),
            vectors: settings.vectors.then(Vec::new),
        }
    }

    pub fn addresses(&self) -> PairAddresses {
        fn address<T>(array: &[T]) -> u64 {
            if array.is_empty() { 0 } else { array.as_ptr().expose_provenance() as u64 }
        }
        PairAddresses {
            indices: address(&self.indices),
            shifts: self.shifts.as_deref().map(address),
            distances: self.distances.as_deref().map(address),
            vectors: self.vectors.as_deref().map(address),
        }
    }
}

/// Where the arrays of [`Pairs`] lie on a device, with the same layout. Those of an empty list may be zero.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub struct PairAddresses {
    /// Two u32 for each pair.
    pub indices: u64,
    /// Three i32.
    pub shifts: Option<u64>,
    /// One f64.
    pub distances: Option<u64>,
    /// Three f64.
    pub vectors: Option<u64>,
}
