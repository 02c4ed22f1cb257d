//! The CPU backend with one fault, which shows only in one small system, and perhaps in `large`.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use molkern_core::alchemy::{Partitions, State};
use molkern_core::backend::{Backend, ForcePlan, FrameStore, Integers, Outcome, RawTotals, SumStore};
use molkern_core::breakdown::{BreakdownPlan, BreakdownSpec};
use molkern_core::clusters::ClusterList;
use molkern_core::exclusions::Exclusions;
use molkern_core::neighbors::{NeighborPlan, NeighborSettings};
use molkern_core::nonbonded::{NonbondedPlan, NonbondedSpec};
use molkern_core::pme::parts::{PatchPlan, PatchSpec, PencilPlan, PencilSpec};
use molkern_core::pme::{Grids, PmePlan, PmeSpec};
use molkern_core::rdf::{RdfBins, RdfPlan};
use molkern_core::surface::SurfacePlan;
use molkern_core::vector::Vector;
use molkern_core::{Error, Result, Want};
use molkern_cpu::CpuBackend;

use crate::planted_energies::{Breakdown, CHARGED_ATOM, EnergyFault};
use crate::planted_surface::{PlantedSurface, SurfaceFault};

const ATOMS: usize = 541;
pub const ATOM: usize = 321;
/// Within the cutoff, and not excluded.
pub const PAIR: [usize; 2] = [ATOM, 463];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    /// The list leaves out [`PAIR`], so its force is never computed.
    DroppedPair,
    /// These flip the last bit of a result.
    PairForceBit,
    MeshForceBit,
    EnergyBit,
    PotentialBit,
    /// As `PairForceBit`, but in every other plan.
    FickleForceBit,
    /// The mesh gets [`ATOM`]'s charge with the last bit of its f32 flipped.
    SpreadChargeBit,
    /// The same for the first atom of each patch of a divided grid.
    PatchChargeBit,
    /// The pairs get [`ATOM`]'s charge 1% too large.
    WrongCharge,
    /// The potential is too large by a part in 10⁵.
    ScaledPotential,
    PairsFail,
    MeshPanics,
    /// One histogram's edges are off by up to a step of the lattice.
    ShiftedEdges,
    /// Full lists of explicit pairs reach 1% too far.
    LongCutoff,
    Surface(SurfaceFault),
    Energy(EnergyFault),
}

pub struct Planted {
    cpu: CpuBackend,
    fault: Fault,
    pair_plans: AtomicUsize,
}

impl Planted {
    pub fn new(fault: Fault) -> Self {
        Self { cpu: CpuBackend::new(), fault, pair_plans: AtomicUsize::new(0) }
    }

    fn among<const N: usize>(&self, faults: [EnergyFault; N]) -> Option<Fault> {
        faults.map(Fault::Energy).contains(&self.fault).then_some(self.fault)
    }

    fn fault_for(&self, charges: &[f64]) -> Option<Fault> {
        (charges.len() == ATOMS || charges.len() > 100_000).then_some(self.fault)
    }
}

impl Backend for Planted {
    fn description(&self) -> String {
        format!("{:?}", self.fault)
    }

    fn frame(&self, atoms: usize) -> Result<Box<dyn FrameStore>> {
        self.cpu.frame(atoms)
    }

    fn sums(&self, atoms: usize) -> Result<Box<dyn SumStore>> {
        Ok(Box::new(Sums { inner: self.cpu.sums(atoms)?, fault: None }))
    }

    fn plan_nonbonded(&self, spec: &Arc<NonbondedSpec>, charges: &[f64]) -> Result<Box<dyn NonbondedPlan>> {
        let (mut spec, mut charges, mut fault) = (NonbondedSpec::clone(spec), charges.to_vec(), None);
        match self.fault_for(&charges) {
            Some(Fault::DroppedPair) => spec.exclusions = also_masking(PAIR, &spec.exclusions),
            Some(Fault::WrongCharge) => charges[ATOM] *= 1.01,
            Some(Fault::PairsFail) => return Err(Error::device("planted")),
            Some(Fault::PairForceBit | Fault::EnergyBit) => fault = Some(self.fault),
            Some(Fault::FickleForceBit) if self.pair_plans.fetch_add(1, Ordering::Relaxed) % 2 == 1 => {
                fault = Some(Fault::PairForceBit);
            }
            _ => fault = self.among([EnergyFault::SlopeUnit, EnergyFault::ForeignSoftCore]),
        }
        Ok(Box::new(Plan { inner: self.cpu.plan_nonbonded(&Arc::new(spec), &charges)?, fault }))
    }

    fn plan_pme(
        &self,
        spec: &PmeSpec,
        charges: &[f64],
        partitions: Option<&Arc<Partitions>>,
    ) -> Result<Box<dyn PmePlan>> {
        let (mut charges, mut fault) = (charges.to_vec(), None);
        match self.fault_for(&charges) {
            Some(Fault::SpreadChargeBit) => charges[ATOM] = f32::from_bits((charges[ATOM] as f32).to_bits() ^ 1).into(),
            Some(Fault::MeshPanics) => panic!("planted"),
            Some(Fault::MeshForceBit | Fault::PotentialBit | Fault::ScaledPotential) => fault = Some(self.fault),
            _ => fault = self.among([EnergyFault::GridWeights]),
        }
        Ok(Box::new(Plan { inner: self.cpu.plan_pme(spec, &charges, partitions)?, fault }))
    }

    fn plan_patch(&self, spec: &PatchSpec) -> Result<Box<dyn PatchPlan>> {
        let mut spec = spec.clone();
        if self.fault == Fault::PatchChargeBit {
            spec.charges[0] = f32::from_bits(spec.charges[0].to_bits() ^ 1);
        }
        self.cpu.plan_patch(&spec)
    }

    fn plan_pencil(&self, spec: &PencilSpec) -> Result<Box<dyn PencilPlan>> {
        self.cpu.plan_pencil(spec)
    }

    fn plan_breakdown(&self, spec: &Arc<BreakdownSpec>, charges: &[f64]) -> Result<Box<dyn BreakdownPlan>> {
        let mut charges = charges.to_vec();
        if self.fault == Fault::Energy(EnergyFault::WrongCharge) {
            charges[CHARGED_ATOM] *= 1.001;
        }
        let plan =
            Plan { inner: self.cpu.plan_breakdown(spec, &charges)?, fault: self.among([EnergyFault::ShareUnit]) };
        Ok(Box::new(Breakdown { plan, sums: Vec::new() }))
    }

    fn plan_neighbors(&self, settings: &NeighborSettings) -> Result<Box<dyn NeighborPlan>> {
        let mut settings = *settings;
        if self.fault == Fault::LongCutoff && settings.full {
            settings.cutoff *= 1.01;
        }
        self.cpu.plan_neighbors(&settings)
    }

    fn plan_rdf(&self, bins: &RdfBins) -> Result<Box<dyn RdfPlan>> {
        match self.fault {
            Fault::ShiftedEdges if bins.count() == 1000 => {
                self.cpu.plan_rdf(&RdfBins::new(0.0, bins.r_max() + 2e-6, 1000)?)
            }
            _ => self.cpu.plan_rdf(bins),
        }
    }

    fn plan_surface(&self) -> Result<Box<dyn SurfacePlan>> {
        match self.fault {
            Fault::Surface(fault) => Ok(Box::new(PlantedSurface::new(self.cpu.plan_surface()?, fault))),
            _ => self.cpu.plan_surface(),
        }
    }

    fn memory_in_use(&self) -> Option<u64> {
        None
    }
}

fn also_masking(pair: [usize; 2], exclusions: &Exclusions) -> Exclusions {
    let all = (0..ATOMS).flat_map(|i| exclusions.of(i).iter().map(move |&j| [i, j as usize]));
    let mut pairs: Vec<_> = all.filter(|[i, j]| i < j).chain([pair]).collect();
    pairs.sort_unstable();
    Exclusions::new(ATOMS, &pairs)
}

fn flip(value: &mut f64) {
    *value = f64::from_bits(value.to_bits() ^ 1);
}

struct Sums {
    inner: Box<dyn SumStore>,
    /// That of the plans in this evaluation.
    fault: Option<Fault>,
}

impl Sums {
    fn behind(sums: &mut dyn SumStore) -> &mut Self {
        (sums as &mut dyn Any).downcast_mut().unwrap()
    }
}

impl SumStore for Sums {
    fn set_tallies(&mut self, count: usize) -> Result<()> {
        self.inner.set_tallies(count)
    }

    fn begin(&mut self, want: Want, timed: bool) -> Result<()> {
        self.fault = None;
        self.inner.begin(want, timed)
    }

    fn submit(&mut self) -> Result<()> {
        self.inner.submit()
    }

    fn wait(&mut self) -> Result<RawTotals> {
        let mut totals = self.inner.wait()?;
        match self.fault {
            Some(Fault::EnergyBit) => flip(&mut totals.energy.direct),
            Some(Fault::Energy(fault)) => fault.change_tallies(&mut totals.tallies),
            _ => {}
        }
        Ok(totals)
    }

    fn read_forces(&self, forces: &mut [Vector]) -> Result<()> {
        self.inner.read_forces(forces)?;
        if matches!(self.fault, Some(Fault::PairForceBit | Fault::MeshForceBit)) {
            flip(&mut forces[ATOM][1]);
        }
        Ok(())
    }

    fn keep_integers(&mut self) {
        self.inner.keep_integers();
    }

    fn read_integers(&self, forces: &mut [[i64; 3]]) -> Result<Integers> {
        self.inner.read_integers(forces)
    }
}

pub struct Plan<P: ?Sized> {
    pub inner: Box<P>,
    pub fault: Option<Fault>,
}

impl<P: ForcePlan + ?Sized> ForcePlan for Plan<P> {
    fn set_charges(&mut self, charges: &[f64]) -> Result<()> {
        self.inner.set_charges(charges)
    }

    fn set_states(&mut self, states: &Arc<[State]>) {
        match self.fault {
            Some(Fault::Energy(fault)) => self.inner.set_states(&fault.changed_states(states)),
            _ => self.inner.set_states(states),
        }
    }

    fn enqueue(&mut self, frame: &dyn FrameStore, sums: &mut dyn SumStore) -> Result<()> {
        let sums = Sums::behind(sums);
        sums.fault = sums.fault.or(self.fault);
        self.inner.enqueue(frame, sums.inner.as_mut())
    }

    fn settle(&mut self) -> Result<Outcome> {
        self.inner.settle()
    }
}

impl NonbondedPlan for Plan<dyn NonbondedPlan> {
    fn list(&self) -> &dyn ClusterList {
        self.inner.list()
    }

    fn list_mut(&mut self) -> &mut dyn ClusterList {
        self.inner.list_mut()
    }
}

impl PmePlan for Plan<dyn PmePlan> {
    fn potential(&self) -> Result<Vec<f32>> {
        self.inner.potential()
    }

    fn grids(&mut self, frame: &dyn FrameStore, sums: &mut dyn SumStore) -> Result<Grids> {
        let mut grids = self.inner.grids(frame, Sums::behind(sums).inner.as_mut())?;
        match self.fault {
            Some(Fault::PotentialBit) => {
                let point = &mut grids.potential[(35 + 2) * 32 + 3];
                *point = f32::from_bits(point.to_bits() ^ 1);
            }
            Some(Fault::ScaledPotential) => grids.potential.iter_mut().for_each(|value| *value *= 1.00001),
            _ => {}
        }
        Ok(grids)
    }
}
