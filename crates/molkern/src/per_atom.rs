//! Each atom's energy and potential.

use molkern_core::breakdown::AtomTerms;
use molkern_core::nonbonded::tail::{Tail, type_counts};
use molkern_core::pme::{ChargeSum, PmeSpec};

use crate::breakdown::{Breakdown, Positions, Shape};
use crate::{
    Cell, Device, DeviceFrame, DeviceVectors, PerAtom, ResolvedSettings, Result, Settings, Stream, Topology, Vectors,
};

/// Computes a [`PerAtom`] for each frame. [`Device::plan_atom_energies`] makes it.
///
/// ```
/// use molkern::{COULOMB_CONSTANT, Device, Settings, Topology};
///
/// let topology = Topology::builder([1.0, -2.0]).build()?;
/// let mut plan = Device::auto().plan_atom_energies(&topology, None, &Settings::new(9.0))?;
/// let atoms = plan.compute(&[[0.0; 3], [4.0, 0.0, 0.0]], None)?;
/// assert!((atoms.potential[1] - COULOMB_CONSTANT / 4.0).abs() < 1e-3);
/// assert!((atoms.electrostatic[0] - atoms.electrostatic[1]).abs() < 1e-3);
/// # Ok::<(), molkern::Error>(())
/// ```
pub struct AtomEnergies {
    breakdown: Breakdown,
    /// Each atom's share of the tail, times the volume. It is empty without one.
    tails: Vec<f64>,
    net_charge: f64,
}

impl AtomEnergies {
    pub(crate) fn new(device: &Device, topology: &Topology, cell: Option<&Cell>, settings: &Settings) -> Result<Self> {
        let (settings, atoms) = (settings.resolve(cell)?, topology.atoms());
        let mut tails = Vec::new();
        if settings.tail_correction {
            let by_type = Tail::by_type(topology, &settings, &type_counts(topology, |_| true));
            tails.extend(topology.lj_types().iter().map(|&kind| 0.5 * by_type[kind]));
        }
        let piece_of = (0..atoms as u32).collect();
        let shape = Shape { sources: 1, labels: vec![0; atoms], piece_of, pieces: atoms, potentials: true };
        let breakdown = Breakdown::new(device, topology, cell.is_some(), settings, shape)?;
        Ok(Self { breakdown, tails, net_charge: ChargeSum::of(topology.charges()).net() })
    }

    /// Every value that the plan uses, α and the grid among them.
    pub fn settings(&self) -> &ResolvedSettings {
        self.breakdown.settings()
    }

    /// Replaces the charges, in e.
    pub fn set_charges(&mut self, charges: &[f64]) -> Result<()> {
        self.breakdown.set_charges(charges)?;
        self.net_charge = ChargeSum::of(charges).net();
        Ok(())
    }

    /// As [`Evaluator::set_charges_on_gpu`](crate::Evaluator::set_charges_on_gpu).
    #[doc(hidden)]
    pub fn set_charges_on_gpu(&mut self, charges: DeviceVectors, stream: Stream) -> Result<()> {
        self.breakdown.fill_charges((charges, stream)).map(|sum| self.net_charge = sum.net())
    }

    /// Evaluates one set of positions, in Å. The cell may change between calls, but not come or go.
    pub fn compute(&mut self, positions: &(impl Vectors + ?Sized), cell: Option<&Cell>) -> Result<PerAtom> {
        self.breakdown.own_frame()?.set(positions, cell)?;
        self.evaluate(Positions::Own)
    }

    /// The same from memory of the device, once the work so far on `stream` is done.
    pub fn compute_on_device(
        &mut self,
        positions: DeviceVectors,
        cell: Option<&Cell>,
        stream: Stream,
    ) -> Result<PerAtom> {
        self.breakdown.own_frame()?.set_on_device(positions, cell, stream)?;
        self.evaluate(Positions::Own)
    }

    /// The same for a frame that other plans share.
    pub fn compute_frame(&mut self, frame: &DeviceFrame) -> Result<PerAtom> {
        self.evaluate(Positions::Shared(frame))
    }

    /// For bindings: the same on a GPU, where it leaves the results until the next call. It returns their numerics version
    /// and their address: all atoms' Lennard-Jones as f64, then their electrostatics, then their potentials.
    #[doc(hidden)]
    pub fn compute_on_gpu(&mut self, frame: &DeviceFrame) -> Result<(Option<u32>, u64)> {
        let (spec, version) = (PmeSpec::of(self.settings()), self.breakdown.numerics_version());
        let (per_volume, plan, _) = self.breakdown.run_one(Positions::Shared(frame), true)?;
        Ok((version, plan.finish_atoms(&terms(spec, &self.tails, self.net_charge, per_volume))?))
    }

    fn evaluate(&mut self, positions: Positions) -> Result<PerAtom> {
        let (spec, mut atoms) = (PmeSpec::of(self.settings()), PerAtom::default());
        atoms.numerics_version = self.breakdown.numerics_version();
        let (per_volume, plan, charges) = self.breakdown.run_one(positions, false)?;
        let charges = charges.on_host()?;
        let (terms, sums) = (terms(spec, &self.tails, self.net_charge, per_volume), plan.sums()?);
        let finished = charges.iter().enumerate().map(|(atom, &charge)| terms.finish(atom, sums[atom], charge));
        (atoms.lj, atoms.electrostatic, atoms.potential) = finished.map(<(f64, f64, f64)>::from).collect();
        Ok(atoms)
    }
}

fn terms(spec: Option<PmeSpec>, tails: &[f64], net_charge: f64, per_volume: f64) -> AtomTerms<'_> {
    let of_mesh = |spec: PmeSpec| (spec.self_energy(2.0), spec.background_potential(net_charge) * per_volume);
    let (own, background) = spec.map_or((0.0, 0.0), of_mesh);
    AtomTerms { tails, per_volume, own, background }
}
