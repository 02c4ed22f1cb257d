//! The one-call form.

use std::sync::Arc;

use molkern_core::alchemy::State;

use crate::plans::sealed::Contribution;
use crate::steps::Steps;
use crate::sums::Plans;
use crate::{
    Cell, Device, DeviceFrame, DeviceVectors, Energy, ListStatistics, Nonbonded, Pme, ResolvedSettings, Result,
    Settings, Stream, Sums, Topology, Totals, Vectors, VectorsMut, Want,
};

/// Computes all nonbonded forces of one system. [`Device::plan_energy`] makes it, as in
/// [the crate's example](crate).
pub struct Evaluator {
    pub(crate) frame: DeviceFrame,
    pub(crate) sums: Sums,
    pub(crate) plans: OwnPlans,
    pub(crate) steps: Steps,
    /// Room for a step's vectors, if the device is the host.
    pub(crate) rows: Vec<[f64; 3]>,
}

pub(crate) struct OwnPlans {
    pub nonbonded: Nonbonded,
    pme: Option<Pme>,
}

impl OwnPlans {
    pub fn all(&mut self) -> Plans<'_> {
        let pme = self.pme.iter_mut().map(|pme| pme as &mut dyn Contribution);
        [&mut self.nonbonded as &mut dyn Contribution].into_iter().chain(pme).collect()
    }

    pub fn set_states(&mut self, states: &Arc<[State]>) {
        self.nonbonded.set_states(states);
        self.pme.iter_mut().for_each(|pme| pme.backend_plan().set_states(states));
    }
}

/// The result of [`Evaluator::compute`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Evaluation {
    /// The force on each atom, in kcal/mol/Å.
    pub forces: Vec<[f64; 3]>,
    /// The terms of the energy, if they were asked for.
    pub energy: Option<Energy>,
    /// Σ r⊗F in kcal/mol, if it was asked for.
    pub virial: Option<[[f64; 3]; 3]>,
    /// [`NUMERICS_VERSION`](crate::NUMERICS_VERSION) if the precision is exact, and otherwise `None`.
    pub numerics_version: Option<u32>,
}

impl Evaluator {
    pub(crate) fn new(device: &Device, topology: &Topology, cell: Option<&Cell>, settings: &Settings) -> Result<Self> {
        let nonbonded = device.plan_nonbonded(topology, cell, settings)?;
        let meshed = cell.filter(|_| nonbonded.settings().mesh.is_some());
        Self::from_plans(nonbonded, meshed.map(|cell| device.plan_pme(topology.charges(), cell, settings)).transpose()?)
    }

    /// Takes over plans of one device. Without `pme`, it serves an engine that has a reciprocal sum of its own.
    pub fn from_plans(nonbonded: Nonbonded, pme: Option<Pme>) -> Result<Self> {
        let (device, atoms) = (&nonbonded.device, nonbonded.atoms());
        let (frame, sums) = (device.frame(atoms)?, device.sums(atoms)?);
        Ok(Self { frame, sums, plans: OwnPlans { nonbonded, pme }, steps: Steps::default(), rows: Vec::new() })
    }

    /// Every value that the evaluator uses, α and the grid among them.
    pub fn settings(&self) -> &ResolvedSettings {
        self.plans.nonbonded.settings()
    }

    /// Replaces the charges, in e.
    pub fn set_charges(&mut self, charges: &[f64]) -> Result<()> {
        self.drain()?;
        self.plans.nonbonded.set_charges(charges)?;
        self.plans.pme.as_mut().map_or(Ok(()), |pme| pme.set_charges(charges))
    }

    /// For bindings: the same from a GPU's memory, once the work so far on `stream` is done. A charge is the first
    /// component of its vector, and the others are not read. It waits until they are copied.
    #[doc(hidden)]
    pub fn set_charges_on_gpu(&mut self, charges: DeviceVectors, stream: Stream) -> Result<()> {
        self.drain()?;
        self.plans.nonbonded.fill_charges((charges, stream), self.plans.pme.as_mut())
    }

    /// See [`Nonbonded::list_statistics`].
    pub fn list_statistics(&mut self) -> Result<ListStatistics> {
        self.drain()?;
        self.plans.nonbonded.list_statistics()
    }

    /// Evaluates one set of positions, in Å. The cell may change between calls, but not come or go.
    pub fn compute(
        &mut self,
        positions: &(impl Vectors + ?Sized),
        cell: Option<&Cell>,
        want: Want,
    ) -> Result<Evaluation> {
        let mut forces = vec![[0.0; 3]; self.frame.atoms];
        let Totals { energy, virial, numerics_version, .. } = self.compute_into(positions, cell, want, &mut forces)?;
        Ok(Evaluation { forces, energy, virial, numerics_version })
    }

    /// Like [`Self::compute`], but overwrites the caller's `forces`.
    pub fn compute_into(
        &mut self,
        positions: &(impl Vectors + ?Sized),
        cell: Option<&Cell>,
        want: Want,
        forces: &mut (impl VectorsMut + ?Sized),
    ) -> Result<Totals> {
        self.drain()?;
        self.steps.forget_totals();
        let totals = self.evaluate(positions, cell, want)?;
        self.sums.read_forces(forces)?;
        Ok(totals)
    }

    pub(crate) fn evaluate(
        &mut self,
        positions: &(impl Vectors + ?Sized),
        cell: Option<&Cell>,
        want: Want,
    ) -> Result<Totals> {
        self.frame.set(positions, cell)?;
        self.sums.start(&self.frame, self.plans.all(), want)?.finish()
    }
}
