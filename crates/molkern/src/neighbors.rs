//! Neighbour lists of explicit pairs.

use std::borrow::Cow;

use molkern_core::check_atom_count;
use molkern_core::exclusions::Exclusions;
use molkern_core::exclusions::sorted_exclusions;
use molkern_core::lattice::check_positions;
use molkern_core::neighbors::{NeighborPlan, Positions};
use molkern_cpu::{check_room, filled};

use crate::{
    Boundary, Device, DeviceVectors, Error, NeighborSettings, NeighborSystem, PairAddresses, Pairs, Result, Stream,
    Vectors,
};

/// Lists the pairs of atoms within a cutoff, with the same bits on every backend. [`Device::plan_neighbors`] makes it.
///
/// A pair is two atoms i and j and a shift S, whose vector xⱼ − xᵢ + S·cell is strictly shorter than the cutoff. Pairs
/// come in ascending order of i, then j, then S. A half list has i ≤ j.
///
/// ```
/// use molkern::{Boundary, Device, NeighborSettings};
///
/// // A slab that repeats along a and b, but not along c.
/// let slab = Boundary::new([[10.0, 0.0, 0.0], [0.0, 10.0, 0.0], [0.0; 3]], [true, true, false])?;
/// let positions = [[9.0, 0.0, 0.0], [1.0, 0.0, 0.0], [1.0, 0.0, 9.0]];
/// let mut list = Device::auto().plan_neighbors(&NeighborSettings::new(3.0).distances(true))?;
/// let pairs = list.compute(&positions, &slab)?.download()?;
/// assert_eq!(pairs.indices, [[0, 1]]);
/// assert_eq!(pairs.shifts.unwrap(), [[1, 0, 0]]);
/// assert_eq!(pairs.distances.unwrap(), [2.0]);
/// # Ok::<(), molkern::Error>(())
/// ```
pub struct NeighborList {
    plan: Box<dyn NeighborPlan>,
    settings: NeighborSettings,
    /// The atom count that the exclusions are for, if there are any.
    exclusion_atoms: Option<usize>,
}

impl NeighborList {
    pub(crate) fn new(device: &Device, settings: &NeighborSettings) -> Result<Self> {
        settings.check()?;
        Ok(Self { plan: device.backend.plan_neighbors(settings)?, settings: *settings, exclusion_atoms: None })
    }

    /// Leaves out the nearest image of these pairs from now on. Order and repeats do not matter.
    ///
    /// Later calls must bring `atoms` atoms, unless there are no pairs.
    pub fn set_exclusions(&mut self, atoms: usize, pairs: impl IntoIterator<Item = [usize; 2]>) -> Result<()> {
        let pairs = sorted_exclusions(pairs.into_iter().collect(), check_atom_count(atoms)?)?;
        let exclusions = (!pairs.is_empty()).then(|| Exclusions::new(atoms, &pairs));
        self.plan.set_exclusions(exclusions.as_ref())?;
        self.exclusion_atoms = exclusions.map(|_| atoms);
        Ok(())
    }

    /// Finds the pairs of one system. Its positions, in Å, may lie anywhere.
    pub fn compute(&mut self, positions: &(impl Vectors + ?Sized), boundary: &Boundary) -> Result<DevicePairs<'_>> {
        let positions = positions.rows_as_f64()?;
        self.compute_batch(&*positions, &[NeighborSystem::new(positions.len(), *boundary)])
    }

    /// Finds the pairs within each of many systems, whose positions follow one another.
    pub fn compute_batch(
        &mut self,
        positions: &(impl Vectors + ?Sized),
        systems: &[NeighborSystem],
    ) -> Result<DevicePairs<'_>> {
        let positions = positions.rows_as_f64()?;
        check_positions(&positions)?;
        self.run(Positions::Host(&positions), positions.len(), systems)
    }

    /// The same for positions on the device, once the work so far on `stream` is done.
    pub fn compute_on_device(
        &mut self,
        positions: DeviceVectors,
        systems: &[NeighborSystem],
        stream: Stream,
    ) -> Result<DevicePairs<'_>> {
        positions.check("positions")?;
        self.run(Positions::Device(positions, stream), positions.atoms(), systems)
    }

    /// How many calls have searched anew, and not reused what the skin keeps.
    pub fn builds(&self) -> u64 {
        self.plan.searches()
    }

    fn run(&mut self, positions: Positions<'_>, atoms: usize, systems: &[NeighborSystem]) -> Result<DevicePairs<'_>> {
        let expected = systems.iter().fold(0, |sum: usize, system| sum.saturating_add(system.atoms));
        Error::check_count("positions", check_atom_count(expected)?, atoms)?;
        Error::check_count("positions", self.exclusion_atoms.unwrap_or(atoms), atoms)?;
        let starts = self.plan.find(positions, systems)?;
        Ok(DevicePairs { plan: self.plan.as_ref(), settings: self.settings, starts })
    }
}

/// The pairs of one call in their device's memory, which the list's next call reuses.
pub struct DevicePairs<'a> {
    plan: &'a dyn NeighborPlan,
    settings: NeighborSettings,
    starts: Vec<usize>,
}

impl DevicePairs<'_> {
    /// The number of pairs.
    pub fn count(&self) -> usize {
        self.starts.last().copied().unwrap_or(0)
    }

    /// Where each system's pairs start, and then their count.
    pub fn system_starts(&self) -> &[usize] {
        &self.starts
    }

    /// Where its arrays lie, for another library on the same device. For the CPU they are host addresses.
    ///
    /// Reads of them must end before the list's next call or its drop, or else be on the stream that the next
    /// [`NeighborList::compute_on_device`] is given.
    pub fn addresses(&self) -> PairAddresses {
        self.plan.addresses()
    }

    /// Lends it if the device is the CPU, and otherwise copies it to the host.
    pub fn to_host(&self) -> Result<Cow<'_, Pairs>> {
        self.plan.on_host().map_or_else(|| self.download().map(Cow::Owned), |pairs| Ok(Cow::Borrowed(pairs)))
    }

    /// Copies it to the host.
    pub fn download(&self) -> Result<Pairs> {
        const WHAT: &str = "a copy of the pairs";
        let (NeighborSettings { shifts, distances, vectors, .. }, count) = (self.settings, self.count());
        check_room(self.settings.bytes_per_pair() * count as u64, WHAT)?;
        let mut pairs = Pairs::default();
        pairs.indices = filled(count, [0; 2], WHAT)?;
        pairs.shifts = shifts.then(|| filled(count, [0; 3], WHAT)).transpose()?;
        pairs.distances = distances.then(|| filled(count, 0.0, WHAT)).transpose()?;
        pairs.vectors = vectors.then(|| filled(count, [0.0; 3], WHAT)).transpose()?;
        self.plan.download(&mut pairs)?;
        Ok(pairs)
    }
}
