//! Pair-distance histograms. `docs/rdf.md` gives the definition and the method.
//!
//! A pair's squared distance is an exact integer on the [lattice](crate::lattice), and so are the squared edges. Backends
//! guess each bin in f32, and use the integers wherever the guess could be wrong.
//!
//! A histogram has *slots*: one for the pairs below the range, one per bin, and one for those beyond, which is ignored.

mod bins;
mod fit;
mod gather;
mod grid;
mod guess;
mod layout;
mod pairs;
mod periodic;
mod shells;
mod tally;

pub use bins::RdfBins;
pub use fit::sample_of;
pub use grid::{CLUSTER, ENTRIES_PER_ATOM, Grid};
pub use guess::Guess;
pub use layout::{Image, Layout, Placing};
pub use pairs::RdfPairs;
pub use periodic::{FACES, Periodic, Steps, exact_dot, is_nearest, steps_of};
pub use tally::{Distribution, Tally, Weight};

use crate::backend::host_positions_only;
use crate::vector::Vector;
use crate::{DeviceVectors, Result, Stream};

/// One frame, whose selections both hold atoms and whose indices have been checked. The coordinates have not.
pub struct RdfFrame<'a> {
    /// Those of all atoms, selected or not.
    pub positions: &'a [Vector],
    /// The atoms to pair.
    pub pairs: &'a RdfPairs,
    /// What to hand to [`Tally::record`] with the frame's slots.
    pub weight: Weight,
}

/// Counts the pairs of frames, and records the frames in order.
///
/// Within one selection it counts each pair once. Between two it counts every combination, even of an atom with itself.
pub trait RdfPlan: Send + Sync {
    /// Takes a frame, and may record earlier ones. Bad coordinates refuse only this frame; a device failure may drop some
    /// that were waiting too.
    fn add(&mut self, frame: RdfFrame<'_>, tally: &mut Tally) -> Result<()>;
    /// The same for positions in a caller's memory, once the work so far on the stream is done. It has read them when it
    /// returns.
    fn add_on_device(&mut self, _: (DeviceVectors, Stream), _: &RdfPairs, _: Weight, _: &mut Tally) -> Result<()> {
        Err(host_positions_only())
    }
    /// Records every frame that is still waiting.
    fn flush(&mut self, tally: &mut Tally) -> Result<()>;
}
