//! The plans that add forces to [`Sums`](crate::Sums).

use std::sync::Arc;

use molkern_core::alchemy::{Partitions, State};
use molkern_core::backend::{ForcePlan, RawTotals};
use molkern_core::clusters::ClusterList;
use molkern_core::lattice::Images;
use molkern_core::nonbonded::clash::find_clash;
use molkern_core::nonbonded::tail::Tail;
use molkern_core::nonbonded::{NonbondedPlan, NonbondedSpec};
use molkern_core::pme::{ChargeSum, ChargeTerms, Grids, PmePlan, PmeSpec};
use molkern_core::{Part, check_charges};

use crate::charges::{ChargeInlet, Charges, Resident};
use crate::{
    Cell, Device, DeviceFrame, DeviceVectors, Error, ListStatistics, PmeMesh, Precision, ResolvedSettings, Result,
    Settings, Stream, Topology, Want,
};

/// What [`Sums`](crate::Sums) adds up: a [`Nonbonded`] or a [`Pme`] plan.
pub trait ForceTerm: sealed::Sealed {}

impl ForceTerm for Nonbonded {}
impl ForceTerm for Pme {}

pub(crate) mod sealed {
    use super::{DeviceFrame, ForcePlan, Part, Precision, RawTotals, Result};

    /// A supertrait's methods can be called from anywhere, but only this crate can name their argument.
    pub struct Key;

    pub trait Sealed: Send {
        fn contribution(&mut self, key: Key) -> &mut dyn Contribution;
    }

    impl<T: Contribution> Sealed for T {
        fn contribution(&mut self, _: Key) -> &mut dyn Contribution {
            self
        }
    }

    /// One half of an Ewald sum, with its α and Coulomb constant, or the whole.
    #[derive(Clone, Copy)]
    pub enum EwaldPart {
        Direct([f64; 2]),
        Reciprocal([f64; 2]),
        Both,
    }

    pub trait Contribution: Send {
        /// Fails unless the plan can run on this frame.
        fn check(&self, frame: &DeviceFrame) -> Result<()>;
        fn ewald_part(&self) -> EwaldPart;
        /// Whether it adds anything to this part of the forces.
        fn adds_to(&self, part: Part) -> bool;
        fn precision(&self) -> Precision;
        fn backend_plan(&mut self) -> &mut dyn ForcePlan;
        /// Adds the terms that need no device.
        fn add_host_terms(&self, frame: &DeviceFrame, part: Part, totals: &mut RawTotals) -> Result<()>;
        /// Fails with the pair that made the force on `atom` overflow, if it is one of this plan's.
        fn report_clash(&self, _frame: &DeviceFrame, _atom: usize) -> Result<()> {
            Ok(())
        }
    }
}

use sealed::{Contribution, EwaldPart};

/// Fails on a direct and a reciprocal part that do not add up to one Ewald sum.
pub(crate) fn check_ewald_parts(plans: &[&mut dyn Contribution]) -> Result<()> {
    let parts = || plans.iter().map(|plan| plan.ewald_part());
    for pair in parts().flat_map(|one| parts().map(move |other| (one, other))) {
        if let (EwaldPart::Direct(direct), EwaldPart::Reciprocal(reciprocal)) = pair
            && direct != reciprocal
        {
            let reason =
                format!("alpha and the Coulomb constant are {direct:?} for the pairs, but {reciprocal:?} for PME");
            return Err(Error::invalid("plans", reason));
        }
    }
    Ok(())
}

/// Checks what every plan asks of a frame.
pub(crate) fn check_frame(frame: &DeviceFrame, device: &Device, atoms: usize) -> Result<()> {
    device.check_same(&frame.device)?;
    Error::check_count("positions", atoms, frame.atoms)
}

pub(crate) fn check_periodicity(periodic: bool, images: &Images) -> Result<()> {
    match (periodic, images.cell.is_some()) {
        (true, false) => Err(Error::invalid("cell", "the plan is for a periodic system, but no cell was given")),
        (false, true) => Err(Error::invalid("cell", "the plan is for an open system, but a cell was given")),
        _ => Ok(()),
    }
}

pub(crate) fn check_new_charges(atoms: usize, charges: &[f64]) -> Result<()> {
    Error::check_count("charges", atoms, charges.len())?;
    check_charges(charges)
}

/// Pair forces: Lennard-Jones or tables, direct-space Coulomb, 1-4 pairs, the exclusion correction and the tail.
///
/// The plan keeps a neighbour list, which it rebuilds when an atom or the cell has used up the skin.
/// [`Device::plan_nonbonded`] makes it, and [`Sums`](crate::Sums) runs it, as the example there shows.
pub struct Nonbonded {
    pub(crate) device: Device,
    plan: Box<dyn NonbondedPlan>,
    spec: Arc<NonbondedSpec>,
    charges: Charges,
    periodic: bool,
    tail: Option<Tail>,
    /// That of a transformation's last evaluation, from which a clash is explained.
    pub(crate) state: State,
}

impl Nonbonded {
    /// With `partitions`, the tail is the caller's to add.
    pub(crate) fn new(
        device: &Device,
        topology: &Topology,
        cell: Option<&Cell>,
        settings: &Settings,
        partitions: Option<&Arc<Partitions>>,
    ) -> Result<Self> {
        let settings = settings.resolve(cell)?;
        let spec = NonbondedSpec::new(topology, settings)?;
        let (spec, tail) = match partitions {
            Some(partitions) => (spec.perturbed(topology, partitions), None),
            None => (spec, settings.tail_correction.then(|| Tail::new(topology, &settings))),
        };
        Self::from_spec(device, spec, topology.charges(), cell.is_some(), tail)
    }

    pub(crate) fn from_spec(
        device: &Device,
        spec: NonbondedSpec,
        charges: &[f64],
        periodic: bool,
        tail: Option<Tail>,
    ) -> Result<Self> {
        let spec = Arc::new(spec);
        let plan = device.backend.plan_nonbonded(&spec, charges)?;
        Ok(Self {
            device: device.clone(),
            plan,
            spec,
            charges: Charges::new(charges),
            periodic,
            tail,
            state: State::default(),
        })
    }

    pub(crate) fn set_states(&mut self, states: &Arc<[State]>) {
        self.plan.set_states(states);
        self.state = states[0];
    }

    /// Every value that the plan uses.
    pub fn settings(&self) -> &ResolvedSettings {
        &self.spec.settings
    }

    /// Replaces the charges, in e. Those of 1-4 pairs follow.
    pub fn set_charges(&mut self, charges: &[f64]) -> Result<()> {
        check_new_charges(self.charges.len(), charges)?;
        self.plan.set_charges(charges)?;
        self.charges.set(charges);
        Ok(())
    }

    /// Replaces its charges and those of its PME by some on the device.
    pub(crate) fn fill_charges(&mut self, charges: Resident, mut pme: Option<&mut Pme>) -> Result<()> {
        if let Some(pme) = &pme {
            self.device.check_same(&pme.device)?;
            Error::check_count("charges", pme.atoms, self.charges.len())?;
        }
        let plans = [self.plan.as_mut() as &mut dyn ForcePlan].into_iter();
        let sum = self.charges.fill(&self.device, charges, plans.chain(pme.as_mut().map(|pme| pme.backend_plan())))?;
        pme.into_iter().for_each(|pme| pme.set_sum(sum));
        Ok(())
    }

    /// How many times the neighbour list has been built.
    #[doc(hidden)]
    pub fn list_builds(&self) -> u64 {
        self.plan.list().builds()
    }

    /// Counts the list's entries and the pairs of the last evaluation, which takes longer than an evaluation does.
    pub fn list_statistics(&mut self) -> Result<ListStatistics> {
        self.plan.list().statistics()
    }

    pub(crate) fn check_images(&self, images: &Images) -> Result<()> {
        check_periodicity(self.periodic, images)?;
        images.check_cutoff(self.settings().cutoff)
    }

    pub(crate) fn atoms(&self) -> usize {
        self.charges.len()
    }

    /// The list itself, for tests and benchmarks.
    #[doc(hidden)]
    pub fn list_mut(&mut self) -> &mut dyn ClusterList {
        self.plan.list_mut()
    }
}

impl Contribution for Nonbonded {
    fn check(&self, frame: &DeviceFrame) -> Result<()> {
        check_frame(frame, &self.device, self.charges.len())?;
        self.check_images(&frame.geometry()?.images)
    }

    fn ewald_part(&self) -> EwaldPart {
        EwaldPart::Direct([self.spec.alpha(), self.settings().coulomb_constant])
    }

    fn adds_to(&self, _: Part) -> bool {
        true
    }

    fn precision(&self) -> Precision {
        self.settings().precision
    }

    fn backend_plan(&mut self) -> &mut dyn ForcePlan {
        self.plan.as_mut()
    }

    fn add_host_terms(&self, frame: &DeviceFrame, part: Part, totals: &mut RawTotals) -> Result<()> {
        if let Some((tail, cell)) = self.tail.zip(frame.geometry()?.cell).filter(|_| part != Part::Slow) {
            tail.add_to(&cell, totals);
        }
        Ok(())
    }

    fn report_clash(&self, frame: &DeviceFrame, atom: usize) -> Result<()> {
        let (positions, images) = (frame.store.positions()?, &frame.geometry()?.images);
        find_clash(&self.spec, &self.charges.on_host()?, &positions, images, &self.state, atom).map_or(Ok(()), Err)
    }
}

/// The reciprocal part of an Ewald sum by smooth PME, with the self energy and the neutralising background.
///
/// [`Device::plan_pme`] makes it, and [`Sums`](crate::Sums) runs it, as the example there shows.
pub struct Pme {
    device: Device,
    plan: Box<dyn PmePlan>,
    spec: PmeSpec,
    atoms: usize,
    /// A transformation weighs its own.
    charge_terms: Option<ChargeTerms>,
    inlet: ChargeInlet,
}

impl Pme {
    /// The charges have been checked.
    pub(crate) fn new(
        device: &Device,
        charges: &[f64],
        spec: PmeSpec,
        partitions: Option<&Arc<Partitions>>,
    ) -> Result<Self> {
        let plan = device.backend.plan_pme(&spec, charges, partitions)?;
        let charge_terms = partitions.is_none().then(|| ChargeTerms::new(&spec, charges));
        Ok(Self {
            device: device.clone(),
            plan,
            spec,
            atoms: charges.len(),
            charge_terms,
            inlet: ChargeInlet::default(),
        })
    }

    /// α, the grid and the order.
    pub fn mesh(&self) -> &PmeMesh {
        &self.spec.mesh
    }

    /// Replaces the charges, in e.
    pub fn set_charges(&mut self, charges: &[f64]) -> Result<()> {
        check_new_charges(self.atoms, charges)?;
        self.plan.set_charges(charges)?;
        self.charge_terms = self.charge_terms.map(|_| ChargeTerms::new(&self.spec, charges));
        Ok(())
    }

    /// As [`Evaluator::set_charges_on_gpu`](crate::Evaluator::set_charges_on_gpu).
    #[doc(hidden)]
    pub fn set_charges_on_gpu(&mut self, charges: DeviceVectors, stream: Stream) -> Result<()> {
        let plans = [self.plan.as_mut() as &mut dyn ForcePlan];
        self.inlet.fill((&self.device, self.atoms), (charges, stream), plans).map(|sum| self.set_sum(sum))
    }

    fn set_sum(&mut self, sum: ChargeSum) {
        self.charge_terms = self.charge_terms.map(|_| ChargeTerms::of_sum(&self.spec, sum));
    }

    /// The mesh potential of the evaluation that has just finished, as [`Grids::potential`].
    pub(crate) fn potential(&self) -> Result<Vec<f32>> {
        self.plan.potential()
    }

    /// Evaluates a frame, and returns the density and the potential. It serves cross-checks.
    #[doc(hidden)]
    pub fn grids(&mut self, frame: &DeviceFrame) -> Result<Grids> {
        let mut sums = self.device.sums(self.atoms)?;
        sums.enqueue(frame, [self], Want::FORCES)?.finish()?;
        self.plan.grids(frame.store.as_ref(), sums.store.as_mut())
    }
}

impl Contribution for Pme {
    fn check(&self, frame: &DeviceFrame) -> Result<()> {
        check_frame(frame, &self.device, self.atoms)?;
        check_periodicity(true, &frame.geometry()?.images)
    }

    fn ewald_part(&self) -> EwaldPart {
        EwaldPart::Reciprocal([self.spec.mesh.alpha, self.spec.coulomb_constant])
    }

    fn adds_to(&self, part: Part) -> bool {
        part != Part::Fast
    }

    fn precision(&self) -> Precision {
        self.spec.precision
    }

    fn backend_plan(&mut self) -> &mut dyn ForcePlan {
        self.plan.as_mut()
    }

    fn add_host_terms(&self, frame: &DeviceFrame, _: Part, totals: &mut RawTotals) -> Result<()> {
        if let Some((terms, cell)) = self.charge_terms.zip(frame.geometry()?.cell) {
            terms.add_to(&cell, totals);
        }
        Ok(())
    }
}
