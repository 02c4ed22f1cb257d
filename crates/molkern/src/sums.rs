//! Running plans, and collecting what they add up.

use molkern_core::backend::{Integers, Outcome, Overflow, RawTotals, SumStore};

use crate::plans::check_ewald_parts;
use crate::plans::sealed::{Contribution, Key};
use crate::{Device, DeviceFrame, Error, ForceTerm, Precision, Result, Totals, VectorsMut, Want};

/// A stale list takes one more try, and each storage that turns out too small takes another.
const MAX_TRIES: usize = 8;

pub(crate) type Plans<'a> = Vec<&'a mut dyn Contribution>;

/// Forces, energies and the virial, held on a device and shared by its plans.
///
/// ```
/// # use molkern::{Cell, Device, Settings, Topology, Want};
/// # let topology = Topology::builder([1.0, -1.0]).build()?;
/// # let (cell, positions) = (Cell::orthorhombic([30.0; 3])?, [[0.0; 3], [3.0, 0.0, 0.0]]);
/// let (device, settings) = (Device::auto(), Settings::new(9.0));
/// let mut pairs = device.plan_nonbonded(&topology, Some(&cell), &settings)?;
/// let mut pme = device.plan_pme(topology.charges(), &cell, &settings)?;
/// let (mut frame, mut sums) = (device.frame(2)?, device.sums(2)?);
/// let mut forces = [[0.0f64; 3]; 2];
///
/// frame.set(&positions, Some(&cell))?;
/// let pending = sums.enqueue(&frame, [&mut pairs, &mut pme], Want::ENERGY)?;
/// // A GPU is at work now, and this thread is free.
/// let totals = pending.finish()?;
/// sums.read_forces(&mut forces)?;
/// # assert!(totals.energy.unwrap().total() < 0.0 && forces[0][0] > 0.0);
/// # Ok::<(), molkern::Error>(())
/// ```
pub struct Sums {
    device: Device,
    pub(crate) store: Box<dyn SumStore>,
    atoms: usize,
    /// Those of the last finished evaluation.
    pub(crate) tallies: Vec<f64>,
    /// Whether the last evaluation succeeded, so that its forces may be read.
    complete: bool,
    /// Whether work may still be running.
    in_flight: bool,
    timed: bool,
    times: Vec<(&'static str, f64)>,
}

impl Sums {
    pub(crate) fn new(device: &Device, atoms: usize) -> Result<Self> {
        let store = device.backend.sums(atoms)?;
        Ok(Self {
            device: device.clone(),
            store,
            atoms,
            tallies: Vec::new(),
            complete: false,
            in_flight: false,
            timed: false,
            times: vec![],
        })
    }

    /// Starts one evaluation of `plans` on `frame`. It replaces the last one.
    pub fn enqueue<'a, const N: usize>(
        &'a mut self,
        frame: &'a DeviceFrame,
        plans: [&'a mut dyn ForceTerm; N],
        want: Want,
    ) -> Result<Pending<'a>> {
        self.abandon();
        self.forget_forces();
        self.device.check_same(&frame.device)?;
        Error::check_count("positions", self.atoms, frame.atoms)?;
        self.start(frame, Vec::from(plans.map(|plan| plan.contribution(Key))), want)
    }

    /// The same, behind any work that is still running, for a frame that suits these sums.
    pub(crate) fn start<'a>(&'a mut self, frame: &'a DeviceFrame, plans: Plans<'a>, want: Want) -> Result<Pending<'a>> {
        self.forget_forces();
        plans.iter().try_for_each(|plan| plan.check(frame))?;
        check_ewald_parts(&plans)?;
        let mut pending = Pending::resume(self, frame, plans, want);
        pending.start()?;
        Ok(pending)
    }

    pub(crate) fn forget_forces(&mut self) {
        self.complete = false;
    }

    /// Waits for an evaluation that nobody will finish. If the device has failed, the next one says so.
    fn abandon(&mut self) {
        if std::mem::take(&mut self.in_flight) {
            let _ = self.store.wait();
        }
    }

    /// Copies out the last evaluation's forces, in kcal/mol/Å and in the order of the positions.
    pub fn read_forces(&self, forces: &mut (impl VectorsMut + ?Sized)) -> Result<()> {
        if !self.complete {
            return Err(Error::invalid("sums", "they hold no finished evaluation"));
        }
        forces.fill_rows(&|rows| {
            Error::check_count("room for forces", self.atoms, rows.len())?;
            self.store.read_forces(rows)
        })
    }

    /// Where the last evaluation's forces lie on a GPU, as rows of f64, if it has succeeded.
    #[doc(hidden)]
    pub fn forces_address(&self) -> Option<u64> {
        self.store.forces_address().filter(|_| self.complete)
    }

    /// Makes later evaluations run their stages one after another, and time each.
    #[doc(hidden)]
    pub fn time_stages(&mut self, timed: bool) {
        self.timed = timed;
    }

    /// Microseconds per stage of the last timed evaluation.
    #[doc(hidden)]
    pub fn stage_times(&self) -> &[(&'static str, f64)] {
        &self.times
    }
}

/// An evaluation that has been started. Dropping it waits for the device and discards the result.
#[must_use = "errors and results surface in `finish`"]
pub struct Pending<'a> {
    sums: &'a mut Sums,
    frame: &'a DeviceFrame,
    /// Those that add to the part in hand.
    plans: Plans<'a>,
    want: Want,
}

impl<'a> Pending<'a> {
    pub(crate) fn resume(sums: &'a mut Sums, frame: &'a DeviceFrame, mut plans: Plans<'a>, want: Want) -> Self {
        plans.retain(|plan| plan.adds_to(want.part()));
        Self { sums, frame, plans, want }
    }

    /// Lets the evaluation run on unwatched. Its owner must wait before it touches the frame or the plans.
    pub(crate) fn detach(mut self) {
        self.plans.iter_mut().for_each(|plan| plan.backend_plan().detach());
        self.leave();
    }

    /// Lets it run until its owner resumes it, or waits for it.
    pub(crate) fn leave(self) {
        self.sums.in_flight = false;
    }

    fn start(&mut self) -> Result<()> {
        let store = self.sums.store.as_mut();
        store.begin(self.want, self.sums.timed)?;
        for plan in &mut self.plans {
            plan.backend_plan().enqueue(self.frame.store.as_ref(), store)?;
        }
        self.sums.in_flight = true;
        store.submit()
    }

    /// Waits for the device. Clashing atoms and device failures surface here.
    pub fn finish(mut self) -> Result<Totals> {
        let raw = self.wait_until_settled()?;
        self.conclude(raw)
    }

    /// Finishes on sums that keep their integers. Errors name each atom as `indices` does.
    pub(crate) fn finish_as_integers(mut self, forces: &mut [[i64; 3]], indices: &[usize]) -> Result<Integers> {
        let Some(overflow) = self.wait_until_settled()?.overflow else { return self.sums.store.read_integers(forces) };
        Err(match self.explain(overflow) {
            Error::Overflow { .. } => too_large(overflow.atom.map(|atom| indices[atom])),
            error => error.renumbered(|atom| indices[atom]),
        })
    }

    /// Turns the device's totals into the caller's.
    pub(crate) fn conclude(self, mut raw: RawTotals) -> Result<Totals> {
        if let Some(overflow) = raw.overflow {
            return Err(self.explain(overflow));
        }
        self.plans.iter().try_for_each(|plan| plan.add_host_terms(self.frame, self.want.part(), &mut raw))?;
        raw.times.sort_by_key(|&(stage, _)| stage);
        let stages = raw.times.chunk_by(|a, b| a.0 == b.0);
        self.sums.times = stages.map(|parts| (parts[0].0.name(), parts.iter().map(|part| part.1).sum())).collect();
        (self.sums.tallies, self.sums.complete) = (raw.tallies, true);
        let exact = self.plans.iter().all(|plan| plan.precision() == Precision::Exact);
        Ok(Totals::select(self.want, raw.energy, raw.virial, exact))
    }

    fn wait_until_settled(&mut self) -> Result<RawTotals> {
        for _ in 0..MAX_TRIES {
            self.sums.in_flight = false;
            let raw = self.sums.store.wait()?;
            let mut retry = false;
            for plan in &mut self.plans {
                retry |= plan.backend_plan().settle()? == Outcome::Retry;
            }
            if !retry {
                return Ok(raw);
            }
            self.start()?;
        }
        Err(Error::device("the neighbour list did not settle"))
    }

    pub(crate) fn explain(&self, overflow: Overflow) -> Error {
        let clash = |atom| self.plans.iter().find_map(|plan| plan.report_clash(self.frame, atom).err());
        overflow.atom.and_then(clash).unwrap_or_else(|| too_large(overflow.atom))
    }
}

/// The error for an overflow that no pair explains, with the atom that took the largest force if any was large.
pub(crate) fn too_large(atom: Option<usize>) -> Error {
    Error::overflow(atom.map_or("the energy or the virial is too large to sum".into(), |atom| {
        format!("the forces or energies are too large to sum, most of all on atom index {atom}")
    }))
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        // The device may still be using the frame and the plans.
        self.sums.abandon();
    }
}
