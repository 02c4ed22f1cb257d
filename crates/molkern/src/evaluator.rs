//! The one-call form.

use crate::{
    Cell, Device, Energy, Frame, Nonbonded, Pme, Resolved, Result, Settings, Sums, Topology, Totals, Vectors,
    VectorsMut, Want,
};

/// Computes all nonbonded forces of one system. [`Device::plan`] makes it.
pub struct Evaluator {
    frame: Frame,
    sums: Sums,
    nonbonded: Nonbonded,
    pme: Option<Pme>,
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
        Ok(Self {
            nonbonded: device.plan_nonbonded(topology, cell, settings)?,
            pme: cell.map(|cell| device.plan_pme(topology.charges(), cell, settings)).transpose()?,
            frame: device.frame(topology.atoms())?,
            sums: device.sums(topology.atoms())?,
        })
    }

    /// Every value that the evaluator uses, α and the grid among them.
    pub fn settings(&self) -> &Resolved {
        self.nonbonded.settings()
    }

    /// Replaces the charges, in e.
    pub fn set_charges(&mut self, charges: &[f64]) -> Result<()> {
        self.nonbonded.set_charges(charges)?;
        self.pme.as_mut().map_or(Ok(()), |pme| pme.set_charges(charges))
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
        self.frame.set(positions, cell)?;
        let totals = match &mut self.pme {
            Some(pme) => self.sums.enqueue(&self.frame, [&mut self.nonbonded, pme], want)?.finish()?,
            None => self.sums.enqueue(&self.frame, [&mut self.nonbonded], want)?.finish()?,
        };
        self.sums.read_forces(forces)?;
        Ok(totals)
    }
}
