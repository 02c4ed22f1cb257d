//! The atoms of a list, by zone.

use std::ops::Range;

use molkern_core::zones::{Window, ZONES};

use crate::{Error, Result};

/// How far past a domain's upper face the middle of a halo's images lies. A halo is at most half a cell deep.
const HALO_CENTRE: f64 = 0.25;

/// The atoms of one neighbour list of a domain, in up to eight zones, and which zones interact.
///
/// Zone 0 has the domain's own atoms. In the others, bit 0 of the number says that the atoms come from beyond its upper
/// face along a, bit 1 along b, and bit 2 along c. Along a divided axis a list has no periodic images. An atom may be
/// given in any image, and counts in the one nearest to the middle of the domain or, if its zone has that axis's bit, to
/// a quarter of the cell beyond the upper face.
#[derive(Debug, Clone, PartialEq)]
#[must_use]
pub struct Zones {
    bounds: [Option<Range<f64>>; 3],
    members: Vec<(usize, Vec<usize>)>,
    pairs: Vec<[usize; 2]>,
}

impl Zones {
    /// The pairs that need no communication.
    pub const HOME: [[usize; 2]; 1] = [[0, 0]];
    /// The rest of the eighth shell: the zones that have no bit in common. With these two on every domain, each pair of
    /// atoms is computed once.
    #[rustfmt::skip]
    pub const HALO: [[usize; 2]; 13] = [
        [0, 1], [0, 2], [0, 3], [0, 4], [0, 5], [0, 6], [0, 7], [1, 2], [1, 4], [1, 6], [2, 4], [2, 5], [3, 4],
    ];

    /// Starts with no atoms and no interactions, from the domain's fractional coordinates along a, b and c. An axis that
    /// is not divided has `None`.
    pub fn new(bounds: [Option<Range<f64>>; 3]) -> Self {
        Self { bounds, members: Vec::new(), pairs: Vec::new() }
    }

    /// Adds atoms to a zone from 0 to 7, by their indices in the topology. The list has all atoms in the order in which
    /// they were added.
    pub fn zone(mut self, zone: usize, atoms: impl IntoIterator<Item = usize>) -> Self {
        self.members.push((zone, atoms.into_iter().collect()));
        self
    }

    /// Adds pairs of zones that interact. Order and repeats do not matter.
    pub fn interacting(mut self, pairs: impl IntoIterator<Item = [usize; 2]>) -> Self {
        self.pairs.extend(pairs);
        self
    }

    pub(super) fn atoms(&self) -> Vec<usize> {
        self.members.iter().flat_map(|(_, atoms)| atoms).copied().collect()
    }

    pub(super) fn zone_of_each_atom(&self) -> impl Iterator<Item = u8> {
        self.members.iter().flat_map(|(zone, atoms)| std::iter::repeat_n(*zone as u8, atoms.len()))
    }

    /// For each zone, a bit for each that it interacts with. It checks every zone's number.
    pub(super) fn table(&self) -> Result<[u8; ZONES]> {
        let mut numbers = self.members.iter().map(|(zone, _)| zone).chain(self.pairs.as_flattened());
        if let Some(zone) = numbers.find(|&&zone| zone >= ZONES) {
            return Err(Error::invalid("zone", format!("it is {zone}, but must be from 0 to {}", ZONES - 1)));
        }
        let mut table = [0; ZONES];
        for &[one, other] in &self.pairs {
            table[one] |= 1 << other;
            table[other] |= 1 << one;
        }
        Ok(table)
    }

    pub(super) fn window(&self) -> Result<Window> {
        let mut window = Window::default();
        for (axis, bounds) in self.bounds.iter().enumerate() {
            let Some(Range { start, end }) = *bounds else { continue };
            if !(start >= -1.0 && start < end && end <= 2.0 && end - start < 1.0) {
                let reason = format!("{start} to {end} must be fractional coordinates that span less than the cell");
                return Err(Error::invalid("domain", reason));
            }
            (window.divided[axis], window.centres[axis]) = (true, [0.5 * (start + end), end + HALO_CENTRE]);
        }
        Ok(window)
    }
}
