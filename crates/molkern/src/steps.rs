//! Evaluations on the caller's own device memory and stream.

use molkern_core::backend::{Failure, Streaming};
use molkern_core::lattice::Images;

use crate::sums::Pending;
use crate::{Cell, DeviceVectors, DeviceVectorsMut, Error, Evaluator, Result, Stream, Sums, Totals, Want};

/// What is known of an evaluator's steps.
#[derive(Default)]
pub(crate) struct Steps {
    /// Whether the device may still be using the frame, the sums or the plans.
    busy: bool,
    last: Last,
}

impl Steps {
    pub fn forget_totals(&mut self) {
        self.last = Last::None;
    }
}

#[derive(Default, Clone, Copy)]
enum Last {
    #[default]
    None,
    Running(Want),
    Done(Totals),
}

impl Evaluator {
    /// Like [`Self::compute_into`], on memory of the device and after the work so far on `stream`.
    ///
    /// It waits for the totals and for any error. The forces are overwritten before later work on `stream` runs.
    pub fn compute_on_device(
        &mut self,
        positions: DeviceVectors,
        cell: Option<&Cell>,
        want: Want,
        forces: DeviceVectorsMut,
        stream: Stream,
    ) -> Result<Totals> {
        self.drain()?;
        self.step(positions, cell, want, forces, stream, true)?;
        self.last_totals()
    }

    /// The same, but a steady step neither waits nor allocates device memory, even if the list is rebuilt or the cell
    /// changes. So the host can run many steps ahead. [`Self::finish`] gives the totals.
    ///
    /// A step is not steady if it is the first with its `want` or the first after an error, if the list needs new storage
    /// or bins, or if the cell has changed its shape by a fifth. On the CPU, every step is done when the call returns.
    ///
    /// # Errors
    ///
    /// If a step fails after its call has returned, its forces and those of the steps behind it are NaN, and a later
    /// call of the evaluator returns the error. Beside the errors of any evaluation, that can be [`Error::Outgrown`],
    /// which [`Self::compute_on_device`] never gives.
    pub fn enqueue(
        &mut self,
        positions: DeviceVectors,
        cell: Option<&Cell>,
        want: Want,
        forces: DeviceVectorsMut,
        stream: Stream,
    ) -> Result<()> {
        if self.needs_attention() || !self.is_steady(cell, want) {
            self.drain()?;
        }
        self.step(positions, cell, want, forces, stream, false)
    }

    /// Waits for all steps on the device's memory, and returns the totals of the last or the first error of any.
    pub fn finish(&mut self) -> Result<Totals> {
        self.drain()?;
        self.last_totals()
    }

    fn last_totals(&self) -> Result<Totals> {
        match self.steps.last {
            Last::Done(totals) => Ok(totals),
            _ => Err(Error::invalid("evaluator", "it has no step to finish")),
        }
    }

    fn needs_attention(&mut self) -> bool {
        self.sums.store.streaming().is_some_and(|streaming| streaming.needs_attention())
    }

    fn is_steady(&mut self, cell: Option<&Cell>, want: Want) -> bool {
        let mut plans = self.plans.all().into_iter().filter(|plan| plan.adds_to(want.part()));
        plans.all(|plan| plan.backend_plan().is_steady(cell))
    }

    fn step(
        &mut self,
        positions: DeviceVectors,
        cell: Option<&Cell>,
        want: Want,
        forces: DeviceVectorsMut,
        stream: Stream,
        waits: bool,
    ) -> Result<()> {
        Error::check_count("positions", self.frame.atoms, positions.atoms())?;
        Error::check_count("room for forces", self.frame.atoms, forces.layout().atoms())?;
        positions.check("positions")?;
        forces.layout().check("forces")?;
        self.plans.nonbonded.check_images(&Images::new(cell))?;
        self.steps.last = Last::None;
        self.steps.last = if self.sums.store.streaming().is_none() {
            Last::Done(self.step_on_host(positions, cell, want, forces)?)
        } else {
            // A call that fails must leave nothing that still reads the caller's memory.
            self.step_on_device(positions, cell, want, forces, stream, waits)
                .inspect_err(|_| _ = self.sums.store.wait())?
        };
        Ok(())
    }

    fn step_on_device(
        &mut self,
        positions: DeviceVectors,
        cell: Option<&Cell>,
        want: Want,
        forces: DeviceVectorsMut,
        stream: Stream,
        waits: bool,
    ) -> Result<Last> {
        self.steps.busy = true;
        let streaming = streaming_of(&mut self.sums)?;
        self.frame.fill(cell, |store| streaming.import(store, positions, cell, stream))?;
        let is_steady = self.is_steady(cell, want);
        if !is_steady {
            // The plans may read the positions.
            self.drain()?;
            self.steps.busy = true;
        }
        let pending = self.sums.start(&self.frame, self.plans.all(), want)?;
        let last = if is_steady && !waits {
            pending.detach();
            Last::Running(want)
        } else {
            let totals = pending.finish();
            // An unusable position comes before anything that follows from it.
            self.take_failure()?;
            Last::Done(totals?)
        };
        streaming_of(&mut self.sums)?.export(self.frame.store.as_ref(), forces, stream)?;
        Ok(last)
    }

    #[allow(unsafe_code)]
    fn step_on_host(
        &mut self,
        positions: DeviceVectors,
        cell: Option<&Cell>,
        want: Want,
        forces: DeviceVectorsMut,
    ) -> Result<Totals> {
        let mut rows = std::mem::take(&mut self.rows);
        rows.clear();
        // SAFETY: the device is the host, and the vectors are this call's and have been checked.
        rows.extend((0..positions.atoms()).map(|atom| unsafe { positions.read_on_host(atom) }));
        let totals = self.evaluate(&rows, cell, want)?;
        self.sums.read_forces(&mut rows)?;
        // SAFETY: as above.
        rows.iter().enumerate().for_each(|(atom, &force)| unsafe { forces.write_on_host(atom, force) });
        self.rows = rows;
        Ok(totals)
    }

    /// Waits for any steps that are running, and lets the plans learn from them.
    pub(crate) fn drain(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.steps.busy) && !self.needs_attention() {
            return Ok(());
        }
        let (last, waited) = (std::mem::take(&mut self.steps.last), self.sums.store.wait());
        let completed = waited.is_ok();
        let raw = waited.and_then(|raw| self.take_failure().map(|()| raw));
        let reviews: Vec<_> = self.plans.all().into_iter().map(|plan| plan.backend_plan().review(completed)).collect();
        let raw = raw?;
        reviews.into_iter().collect::<Result<()>>()?;
        self.steps.last = match last {
            Last::Running(want) => {
                Last::Done(Pending::resume(&mut self.sums, &self.frame, self.plans.all(), want).conclude(raw)?)
            }
            other => other,
        };
        Ok(())
    }

    /// The device must be idle.
    fn take_failure(&mut self) -> Result<()> {
        match streaming_of(&mut self.sums)?.take_failure()? {
            None => Ok(()),
            Some(Failure::Other(error)) => Err(error),
            Some(Failure::Overflow(overflow, cell, state)) => {
                // The frame has kept the failed step's positions, but later steps have brought other cells and λ.
                self.plans.nonbonded.state = state;
                self.frame.fill(cell.as_deref(), |_| Ok(()))?;
                Err(Pending::resume(&mut self.sums, &self.frame, self.plans.all(), Want::FORCES).explain(overflow))
            }
        }
    }
}

fn streaming_of(sums: &mut Sums) -> Result<&mut dyn Streaming> {
    sums.store.streaming().ok_or_else(|| Error::device("the backend has no streams"))
}

impl Drop for Evaluator {
    fn drop(&mut self) {
        if self.steps.busy {
            let _ = self.sums.store.wait();
        }
    }
}
