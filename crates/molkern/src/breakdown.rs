//! What energies by group and by atom share: running a backend's plan over its sources.

use std::sync::Arc;

use molkern_core::backend::{ForcePlan, RawTotals};
use molkern_core::breakdown::{BATCH, BreakdownPlan, BreakdownSpec};
use molkern_core::nonbonded::NonbondedSpec;
use molkern_core::nonbonded::clash::find_clash;
use molkern_core::pme::ChargeSum;
use molkern_core::{NUMERICS_VERSION, Part};

use crate::charges::{Charges, Resident};
use crate::plans::sealed::{Contribution, EwaldPart};
use crate::plans::{check_frame, check_new_charges, check_periodicity};
use crate::{Device, DeviceFrame, Precision, ResolvedSettings, Result, Sums, Topology, Want};

/// What to sum, as in a [`BreakdownSpec`].
pub(crate) struct Shape {
    pub sources: usize,
    pub labels: Vec<u16>,
    pub piece_of: Vec<u32>,
    pub pieces: usize,
    pub potentials: bool,
}

pub(crate) struct Breakdown {
    plan: Planned,
    sources: usize,
    /// Of no atoms, since there are no forces.
    sums: Sums,
    /// For positions that come in no frame.
    frame: Option<DeviceFrame>,
}

struct Planned {
    device: Device,
    plan: Box<dyn BreakdownPlan>,
    spec: Arc<BreakdownSpec>,
    charges: Charges,
    periodic: bool,
}

/// The positions of one evaluation.
pub(crate) enum Positions<'a> {
    /// Those in [`Breakdown::own_frame`].
    Own,
    Shared(&'a DeviceFrame),
}

impl Breakdown {
    pub fn new(
        device: &Device,
        topology: &Topology,
        periodic: bool,
        settings: ResolvedSettings,
        shape: Shape,
    ) -> Result<Self> {
        let Shape { sources, labels, piece_of, pieces, potentials } = shape;
        let mut pairs = NonbondedSpec::new(&topology.set_free(), settings)?;
        pairs.labels = labels;
        let (pairs, batch) = (Arc::new(pairs), sources.clamp(1, BATCH));
        let spec = Arc::new(BreakdownSpec { pairs, batch, piece_of, pieces, potentials });
        let plan = device.backend.plan_breakdown(&spec, topology.charges())?;
        let plan = Planned { device: device.clone(), plan, spec, charges: Charges::new(topology.charges()), periodic };
        Ok(Self { plan, sources, sums: device.sums(0)?, frame: None })
    }

    pub fn settings(&self) -> &ResolvedSettings {
        &self.plan.spec.pairs.settings
    }

    pub fn numerics_version(&self) -> Option<u32> {
        (self.settings().precision == Precision::Exact).then_some(NUMERICS_VERSION)
    }

    pub fn set_charges(&mut self, charges: &[f64]) -> Result<()> {
        check_new_charges(self.plan.charges.len(), charges)?;
        self.plan.plan.set_charges(charges)?;
        self.plan.charges.set(charges);
        Ok(())
    }

    pub fn fill_charges(&mut self, charges: Resident) -> Result<ChargeSum> {
        self.plan.charges.fill(&self.plan.device, charges, [self.plan.plan.as_mut() as &mut dyn ForcePlan])
    }

    /// The frame of [`Positions::Own`].
    pub fn own_frame(&mut self) -> Result<&mut DeviceFrame> {
        Ok(match &mut self.frame {
            Some(frame) => frame,
            none => none.insert(self.plan.device.frame(self.plan.charges.len())?),
        })
    }

    /// Hands each source's sums by piece to `take`, in order. Returns one over the volume, or zero without a cell.
    pub fn run(&mut self, positions: Positions, mut take: impl FnMut(&[[i64; 2]])) -> Result<f64> {
        let pieces = self.plan.spec.pieces;
        self.run_batches(positions, |plan, sources| {
            let sums = plan.sums()?;
            (0..sources).for_each(|source| take(&sums[source * pieces..][..pieces]));
            Ok(())
        })
    }

    /// The same for one source, whose sums stay with the backend's plan. It lends that, and the charges.
    pub fn run_one(&mut self, positions: Positions, on_gpu: bool) -> Result<(f64, &mut dyn BreakdownPlan, &Charges)> {
        self.plan.plan.keep_sums_on_gpu(on_gpu)?;
        Ok((self.run_batches(positions, |_, _| Ok(()))?, self.plan.plan.as_mut(), &self.plan.charges))
    }

    fn run_batches(
        &mut self,
        positions: Positions,
        mut take: impl FnMut(&mut dyn BreakdownPlan, usize) -> Result<()>,
    ) -> Result<f64> {
        let frame = match positions {
            Positions::Shared(frame) => frame,
            Positions::Own => self.frame.as_ref().expect("`own_frame` comes first"),
        };
        self.plan.check(frame)?;
        let batch = self.plan.spec.batch;
        for first in (0..self.sources).step_by(batch) {
            let sources = first..self.sources.min(first + batch);
            self.plan.plan.set_sources(sources.clone());
            self.sums.start(frame, vec![&mut self.plan], Want::FORCES)?.finish()?;
            take(self.plan.plan.as_mut(), sources.len())?;
        }
        Ok(frame.geometry()?.cell.map_or(0.0, |cell| 1.0 / cell.volume()))
    }

    pub fn sums_mut(&mut self) -> &mut Sums {
        &mut self.sums
    }
}

impl Contribution for Planned {
    fn check(&self, frame: &DeviceFrame) -> Result<()> {
        check_frame(frame, &self.device, self.charges.len())?;
        let images = &frame.geometry()?.images;
        check_periodicity(self.periodic, images)?;
        images.check_cutoff(self.spec.pairs.settings.cutoff)
    }

    fn ewald_part(&self) -> EwaldPart {
        EwaldPart::Both
    }

    fn adds_to(&self, _: Part) -> bool {
        true
    }

    fn precision(&self) -> Precision {
        self.spec.pairs.settings.precision
    }

    fn backend_plan(&mut self) -> &mut dyn ForcePlan {
        self.plan.as_mut()
    }

    fn add_host_terms(&self, _: &DeviceFrame, _: Part, _: &mut RawTotals) -> Result<()> {
        Ok(())
    }

    fn report_clash(&self, frame: &DeviceFrame, atom: usize) -> Result<()> {
        let (positions, images) = (frame.store.positions()?, &frame.geometry()?.images);
        find_clash(&self.spec.pairs, &self.charges.on_host()?, &positions, images, &Default::default(), atom)
            .map_or(Ok(()), Err)
    }
}
