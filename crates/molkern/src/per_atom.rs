//! Each atom's energy and potential.

use molkern_core::fixed::from_fixed;
use molkern_core::nonbonded::tail::{Tail, type_counts};
use molkern_core::pme::{ChargeSum, PmeSpec};

use crate::breakdown::{Breakdown, Positions, Shape};
use crate::{Cell, Device, Frame, PerAtom, Resolved, Result, Settings, Topology, Vectors};

/// Computes a [`PerAtom`] for each frame. [`Device::plan_atom_energies`] makes it.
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
    pub fn settings(&self) -> &Resolved {
        self.breakdown.settings()
    }

    /// Replaces the charges, in e.
    pub fn set_charges(&mut self, charges: &[f64]) -> Result<()> {
        self.breakdown.set_charges(charges)?;
        self.net_charge = ChargeSum::of(charges).net();
        Ok(())
    }

    /// Evaluates one set of positions, in Å. The cell may change between calls, but not come or go.
    pub fn compute(&mut self, positions: &(impl Vectors + ?Sized), cell: Option<&Cell>) -> Result<PerAtom> {
        self.breakdown.upload(positions, cell)?;
        self.evaluate(Positions::Uploaded)
    }

    /// The same for positions that are on the device already.
    pub fn compute_frame(&mut self, frame: &Frame) -> Result<PerAtom> {
        self.evaluate(Positions::Shared(frame))
    }

    fn evaluate(&mut self, positions: Positions) -> Result<PerAtom> {
        let mut atoms = PerAtom::default();
        let per_volume = self.breakdown.run(positions, |sums| {
            (atoms.lj, atoms.potential) =
                sums.iter().map(|&[lj, potential]| (from_fixed(lj), from_fixed(potential))).unzip();
        })?;
        atoms.lj.iter_mut().zip(&self.tails).for_each(|(energy, tail)| *energy += tail * per_volume);
        let charges = self.breakdown.charges();
        if let Some(spec) = PmeSpec::of(self.settings()) {
            let (own, background) = (spec.self_energy(2.0), spec.background_potential(self.net_charge) * per_volume);
            atoms.potential.iter_mut().zip(charges).for_each(|(potential, q)| *potential += own * q + background);
        }
        atoms.electrostatic = atoms.potential.iter().zip(charges).map(|(potential, q)| 0.5 * q * potential).collect();
        atoms.numerics_version = self.breakdown.numerics_version();
        Ok(atoms)
    }
}
