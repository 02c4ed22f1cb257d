//! Pair forces between zones.

use molkern_core::nonbonded::NonbondedSpec;
use molkern_core::zones::Bars;

use super::{Model, Step, Subtotals, Zones};
use crate::sums::Pending;
use crate::{Device, DeviceFrame, Error, ListStatistics, Nonbonded, Result, Sums, Vectors};

/// One neighbour list of a domain, with its pair forces. [`Device::plan_zones`] makes it.
///
/// It has its own positions, sums and queue. So the lists of one device run side by side, and may start and finish in
/// any order, or on a thread each. It rebuilds itself as its atoms move; plan another when they change.
pub struct ZoneList {
    model: Model,
    atoms: Vec<usize>,
    is_divided: bool,
    nonbonded: Nonbonded,
    frame: DeviceFrame,
    sums: Sums,
    running: Option<Step>,
}

impl Device {
    /// Plans the pairs between zones.
    ///
    /// Excluded pairs never count among those. Their 1-4 terms and their Ewald correction have no cutoff, so they are
    /// computed where the caller says: give each of [`Topology::exclusions`](crate::Topology::exclusions) as `listed` to
    /// one list of one rank, which has both atoms in any zones.
    pub fn plan_zones(&self, model: &Model, zones: &Zones, listed: &[[usize; 2]]) -> Result<ZoneList> {
        let (atoms, table, window) = (zones.atoms(), zones.table()?, zones.window()?);
        let index = model.index("zones", &atoms)?;
        let place_of = |atom: usize| index.binary_search_by_key(&atom, |entry| entry.0).ok().map(|at| index[at].1);
        let topology = model.0.topology.only(&atoms, place_of)?;
        let local = |&pair: &[usize; 2]| {
            let refuse = |reason| Error::invalid("listed pair", format!("atom indices {pair:?} {reason}"));
            let (i, j) = place_of(pair[0]).zip(place_of(pair[1])).ok_or_else(|| refuse("are not both in the zones"))?;
            topology.exclusions().binary_search(&[i.min(j), i.max(j)]).map_err(|_| refuse("are not excluded"))?;
            Ok([i.min(j) as u32, i.max(j) as u32])
        };
        let mut listed = listed.iter().map(local).collect::<Result<Vec<_>>>()?;
        listed.sort_unstable();

        let mut spec = NonbondedSpec::new(&topology, *model.settings())?;
        if let Some(partitions) = model.partitions_of(&atoms) {
            spec = spec.perturbed(&topology, &partitions);
        }
        spec.retain_listed(|pair| listed.binary_search(&pair).is_ok());
        (spec.bars, spec.window) = (Bars::new(zones.zone_of_each_atom(), table, topology.fixed()), window);
        let (frame, mut sums) = (self.frame(atoms.len())?, self.sums(atoms.len())?);
        sums.store.keep_integers();
        let nonbonded = Nonbonded::from_spec(self, spec, topology.charges(), true, None)?;
        let is_divided = window.divided.contains(&true);
        Ok(ZoneList { model: model.clone(), atoms, is_divided, nonbonded, frame, sums, running: None })
    }
}

impl ZoneList {
    /// The index in the topology of each of its atoms, in the order of their positions and forces.
    pub fn atoms(&self) -> &[usize] {
        &self.atoms
    }

    /// Starts an evaluation, which replaces any that is unfinished. A GPU works on it while the caller goes on.
    ///
    /// For the bits of one device, give each position as its owner has it, and shift none by a cell vector. If any axis
    /// is divided, the step's cell must be [reduced](crate::Cell::reduced).
    pub fn start(&mut self, positions: &(impl Vectors + ?Sized), step: &Step) -> Result<()> {
        self.abandon();
        self.model.check_step(step)?;
        if self.is_divided && step.cell.reduced() != step.cell {
            return Err(Error::invalid("cell", "it is too skewed to divide; divide `Cell::reduced` of it instead"));
        }
        self.frame.set(positions, Some(&step.cell)).map_err(|error| error.renumbered(|atom| self.atoms[atom]))?;
        if step.tallies() > 0 {
            self.sums.store.set_tallies(step.tallies())?;
            self.nonbonded.set_states(&step.states);
        }
        self.sums.start(&self.frame, vec![&mut self.nonbonded], step.want)?.leave();
        self.running = Some(step.clone());
        Ok(())
    }

    /// Waits for this list alone. It overwrites `forces`, in [`FORCE_UNIT`](super::FORCE_UNIT)s, and adds to `subtotals`.
    pub fn finish(&mut self, forces: &mut [[i64; 3]], subtotals: &mut Subtotals) -> Result<()> {
        let step = self.running.as_ref().ok_or_else(|| Error::invalid("list", "it has no evaluation to finish"))?;
        Error::check_count("room for forces", self.atoms.len(), forces.len())?;
        subtotals.check(step.tallies())?;
        let pending = Pending::resume(&mut self.sums, &self.frame, vec![&mut self.nonbonded], step.want);
        self.running = None;
        subtotals.add(&pending.finish_as_integers(forces, &self.atoms)?, &self.atoms);
        Ok(())
    }

    /// See [`Nonbonded::list_statistics`]. It discards an unfinished evaluation.
    pub fn list_statistics(&mut self) -> Result<ListStatistics> {
        self.abandon();
        self.nonbonded.list_statistics()
    }

    /// The pairs of the last evaluation, by their indices in the topology. It serves tests.
    #[doc(hidden)]
    pub fn pairs_in_range(&mut self) -> Result<Vec<[usize; 2]>> {
        let pairs = self.nonbonded.list_mut().pairs_in_range()?;
        Ok(pairs.into_iter().map(|pair| pair.map(|atom| self.atoms[atom])).collect())
    }

    /// If the device has failed, the next evaluation says so.
    pub(super) fn abandon(&mut self) {
        if self.running.take().is_some() {
            let _ = self.sums.store.wait();
        }
    }
}

impl Drop for ZoneList {
    fn drop(&mut self) {
        // The device may still be using the list's memory.
        self.abandon();
    }
}
