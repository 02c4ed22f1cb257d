//! Radial distribution functions.

use molkern_core::backend::Stage;
use molkern_core::rdf::{RdfFrame, RdfPlan, Tally, Weight};

use crate::sharing::{self, SharedRdf};
use crate::{Cell, Device, DeviceVectors, Distribution, RdfBins, RdfPairs, Result, Stream, Vectors};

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

    /// As [`Device::plan_rdf`], but each large frame is cut into blocks of pairs, which the devices take as they come
    /// free. The results have the bits of one device's.
    pub fn shared(devices: &[Device], bins: &RdfBins) -> Result<Self> {
        Self::shared_from(devices, bins, sharing::threshold(devices, SharedRdf::THRESHOLDS), [0, 1])
    }

    /// The same for frames of `least_pairs` in range or more. With a `share` of `[k, n]`, it counts the kth of n parts
    /// of every frame, and the slots that all n [keep](Self::keep_frames) add up to the frame's.
    #[doc(hidden)]
    pub fn shared_from(devices: &[Device], bins: &RdfBins, least_pairs: f64, share: [usize; 2]) -> Result<Self> {
        if let ([device], [_, 1]) = (devices, share) {
            return Self::new(device, bins);
        }
        Ok(Self { plan: Box::new(SharedRdf::new(devices, bins, least_pairs, share)?), tally: Tally::new(bins) })
    }

    /// From now on, frames are not summed but wait for [`Self::take_frames`].
    #[doc(hidden)]
    pub fn keep_frames(&mut self) {
        self.tally.kept = Some(Vec::new());
    }

    /// The weights and slots of the frames that have been counted since the last call, or else of all, by waiting.
    #[doc(hidden)]
    pub fn take_frames(&mut self, waits: bool) -> Result<Vec<(Weight, Vec<u64>)>> {
        if waits {
            self.plan.flush(&mut self.tally)?;
        }
        Ok(self.tally.kept.as_mut().map(std::mem::take).unwrap_or_default())
    }

    /// Adds a frame: the positions of all atoms, in Å. The cell, the pairs and the number of atoms may change each time.
    ///
    /// It copies what it needs and may return before the frame is counted, so that small frames are counted together
    /// and a GPU works while the caller reads. A frame that is refused changes nothing. If the device fails, frames
    /// that were still waiting are left out of the result, and of [`Distribution::frames`].
    pub fn add(&mut self, positions: &(impl Vectors + ?Sized), cell: Option<&Cell>, pairs: &RdfPairs) -> Result<()> {
        let positions = positions.rows_as_f64()?;
        let Some(weight) = self.weigh(positions.len(), cell, pairs)? else { return Ok(()) };
        self.plan.add(RdfFrame { positions: &positions, pairs, weight }, &mut self.tally)
    }

    /// The same from memory of the device, once the work so far on `stream` is done. It waits until the selected atoms
    /// are copied. A plan that several devices share refuses it.
    pub fn add_on_device(
        &mut self,
        positions: DeviceVectors,
        cell: Option<&Cell>,
        pairs: &RdfPairs,
        stream: Stream,
    ) -> Result<()> {
        positions.check("positions")?;
        let Some(weight) = self.weigh(positions.atoms(), cell, pairs)? else { return Ok(()) };
        self.plan.add_on_device((positions, stream), pairs, weight, &mut self.tally)
    }

    /// The weight of a frame that the device must count. One with no pairs is recorded here.
    fn weigh(&mut self, atoms: usize, cell: Option<&Cell>, pairs: &RdfPairs) -> Result<Option<Weight>> {
        pairs.check_indices(atoms, "positions")?;
        let weight = self.tally.weigh(cell, pairs);
        if pairs.is_empty() {
            self.tally.record_empty(&weight);
        }
        Ok((!pairs.is_empty()).then_some(weight))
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
