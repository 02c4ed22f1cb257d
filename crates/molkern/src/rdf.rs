//! Radial distribution functions.

use molkern_core::backend::Stage;
use molkern_core::rdf::{RdfFrame, RdfPlan, Tally};

use crate::{Cell, Device, Distribution, RdfBins, RdfPairs, Result, Vectors};

/// A histogram of pair distances that frames are added to. Its counts are the same on every backend.
///
/// ```
/// use molkern::{Cell, Device, RdfBins, RdfPairs};
///
/// let mut rdf = Device::auto().plan_rdf(&RdfBins::new(0.0, 4.0, 4)?)?;
/// let (sodium, oxygens) = ([0], [1, 2]);
/// let pairs = RdfPairs::new(&sodium, &oxygens)?;
/// let cell = Cell::orthorhombic([20.0; 3])?;
/// rdf.add(&[[0.0; 3], [2.4, 0.0, 0.0], [0.0, 16.5, 0.0]], Some(&cell), &pairs)?;
/// let result = rdf.result()?;
/// assert_eq!(result.counts(), [0, 0, 1, 1]);
/// assert_eq!(result.coordination(), [0.0, 0.0, 1.0, 2.0]);
/// # Ok::<(), molkern::Error>(())
/// ```
pub struct Rdf {
    plan: Box<dyn RdfPlan>,
    tally: Tally,
}

impl Rdf {
    pub(crate) fn new(device: &Device, bins: &RdfBins) -> Result<Self> {
        Ok(Self { plan: device.backend.plan_rdf(bins)?, tally: Tally::new(bins) })
    }

    /// Adds a frame: the positions of all atoms, in Å. The cell, the pairs and the number of atoms may change each time.
    ///
    /// It copies what it needs and may return before the frame is counted, so that small frames are counted together
    /// and a GPU works while the caller reads. A frame that is refused changes nothing. If the device fails, frames
    /// that were still waiting are left out of the result, and of [`Distribution::frames`].
    pub fn add(&mut self, positions: &(impl Vectors + ?Sized), cell: Option<&Cell>, pairs: &RdfPairs) -> Result<()> {
        let positions = positions.rows_as_f64()?;
        pairs.check_indices(positions.len(), "positions")?;
        let weight = self.tally.weigh(cell, pairs);
        if pairs.is_empty() {
            self.tally.record_empty(&weight);
            return Ok(());
        }
        self.plan.add(RdfFrame { positions: &positions, pairs, weight }, &mut self.tally)
    }

    /// Waits for the frames added so far, and returns their distribution. More can be added afterwards.
    ///
    /// It is an error if there are no frames, or if none has a pair to count.
    pub fn result(&mut self) -> Result<Distribution> {
        self.plan.flush(&mut self.tally)?;
        self.tally.distribution()
    }

    /// Forgets the frames added so far, and keeps the memory.
    pub fn reset(&mut self) -> Result<()> {
        let flushed = self.plan.flush(&mut self.tally);
        self.tally = Tally::new(self.tally.bins());
        flushed
    }

    /// Adds a frame on its own, and returns the microseconds of each piece of work. A stage may repeat.
    #[doc(hidden)]
    pub fn add_timed(
        &mut self,
        positions: &[[f64; 3]],
        cell: Option<&Cell>,
        pairs: &RdfPairs,
    ) -> Result<Vec<(Stage, f64)>> {
        self.plan.flush(&mut self.tally)?;
        self.tally.times = Some(Vec::new());
        let outcome = self.add(positions, cell, pairs).and_then(|()| self.plan.flush(&mut self.tally));
        let times = self.tally.times.take();
        outcome.map(|()| times.unwrap_or_default())
    }
}
