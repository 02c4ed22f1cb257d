//! Energies by group and by atom, for a batch of sources at once. `kernels/shared/breakdown/finish.cu` has the same struct.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use molkern_core::backend::{ForcePlan, FrameStore, Outcome, Stage, SumStore, downcast};
use molkern_core::breakdown::{AtomTerms, BreakdownPlan, BreakdownSpec};
use molkern_core::charges::ChargeArray;
use molkern_core::pme::PmeSpec;
use molkern_core::{Part, Result};

use super::atoms::AtomFinisher;
use super::formula::{Potential, sharing_program};
use super::listed::ListedView;
use super::walk::{Walk, Walker};
use crate::clusters::ListReport;
use crate::frame::{FrameView, GpuFrame};
use crate::gpu::{Address, Buffer, Gpu};
use crate::pme::{GpuPme, Layers};
use crate::program::Program;
use crate::runtime::Kernel;
use crate::sums::GpuSums;
use crate::transfer::plain;

pub const THREADS: usize = 128;
pub const WHAT: &str = "energies by atom";

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct BreakdownArguments {
    frame: FrameView,
    listed: ListedView,
    report: ListReport,
    types: Address,
    slot_of: Address,
    piece_of: Address,
    charges: Address,
    mesh: Address,
    slot_sums: Address,
    atom_sums: Address,
    piece_sums: Address,
    results: Address,
    root_of_constant: f64,
    atoms: u32,
    slot_capacity: u32,
    pieces: u32,
    first_source: u32,
    sources: u32,
    potentials: u32,
}

pub fn program() -> Program {
    Program::new("breakdown/finish.cu").with("THREADS", THREADS)
}

pub struct GpuBreakdown {
    spec: Arc<BreakdownSpec>,
    sources: Range<usize>,
    walker: Walker,
    pme: Option<GpuPme>,
    pair_kernels: [Kernel; 2],
    kernels: [Kernel; 3],
    piece_of: Buffer<u32>,
    charges: Buffer<f64>,
    /// These two are zero between evaluations, unless one is unsettled.
    atom_sums: Buffer<[i64; 2]>,
    piece_sums: Buffer<[i64; 2]>,
    unsettled: bool,
    /// Unless they are kept on the device, the last kernel writes them to the host, which spares a download.
    results: Buffer<[i64; 2]>,
    keeps_results: bool,
    finisher: Option<AtomFinisher>,
}

impl GpuBreakdown {
    pub fn new(gpu: &Gpu, spec: &Arc<BreakdownSpec>, charges: &[f64]) -> Result<Self> {
        let BreakdownSpec { ref pairs, batch, pieces, .. } = **spec;
        let pme = |pme: PmeSpec| GpuPme::new(gpu, &pme, charges, Layers::of_sources(gpu, &pme, &pairs.labels, batch)?);
        let short_range = (pairs.lj_form, !pairs.tables.is_empty());
        let mut plan = Self {
            spec: spec.clone(),
            sources: 0..1,
            walker: Walker::new(gpu, pairs, 2 * batch)?,
            pme: PmeSpec::of(&pairs.settings).map(pme).transpose()?,
            pair_kernels: gpu.load(
                &sharing_program(short_range, pairs.screening(Part::Whole)),
                ["share_pairs", "wide_share_pairs"],
            )?,
            kernels: gpu.load(&program(), ["share_listed", "add_to_pieces", "report_pieces"])?,
            piece_of: gpu.upload(&spec.piece_of, WHAT)?,
            charges: gpu.upload(charges, "charges")?,
            atom_sums: gpu.zeros(batch * charges.len(), WHAT)?,
            piece_sums: gpu.zeros(batch * pieces, WHAT)?,
            unsettled: false,
            results: gpu.mapped(batch * pieces, WHAT)?,
            keeps_results: false,
            finisher: None,
        };
        plan.walker.set_charges(charges)?;
        Ok(plan)
    }
}

impl ForcePlan for GpuBreakdown {
    fn set_charges(&mut self, charges: &[f64]) -> Result<()> {
        self.charges.write(charges)?;
        self.walker.set_charges(charges)?;
        self.pme.as_mut().map_or(Ok(()), |pme| pme.set_charges(charges))
    }

    fn prepare_for_charges(&mut self, largest: f64) -> Result<Vec<ChargeArray>> {
        let of_mesh = self.pme.as_mut().map(|pme| pme.prepare_for_charges(largest)).transpose()?;
        Ok([vec![plain(&self.charges)], self.walker.charge_arrays(), of_mesh.unwrap_or_default()].concat())
    }

    fn enqueue(&mut self, frame: &dyn FrameStore, sums: &mut dyn SumStore) -> Result<()> {
        if self.unsettled {
            // The last evaluation may have stopped anywhere.
            self.atom_sums.clear()?;
            self.piece_sums.clear()?;
        }
        self.unsettled = true;
        let mut mesh = 0;
        if let Some(pme) = &mut self.pme {
            mesh = pme.layers.choose_sources(self.sources.clone());
            pme.enqueue(frame, sums)?;
        }
        let (frame, sums) = downcast::<GpuFrame, GpuSums>(frame, sums)?;
        let (spec, formula) = (&self.spec, (self.pair_kernels, Potential::new(&self.spec.pairs, Part::Whole)));
        let Walk { launches, list, .. } = self.walker.walk(frame, sums, formula, self.sources.clone())?;
        sums.add_branch(false, launches);

        let (atoms, sources, listed) = (spec.pairs.atoms(), self.sources.len(), self.walker.listed(Part::Whole));
        let arguments = BreakdownArguments {
            frame: frame.view(),
            listed,
            report: list.report,
            types: self.walker.list.types(),
            slot_of: self.walker.list.slot_of(),
            piece_of: self.piece_of.address(),
            charges: self.charges.address(),
            mesh,
            slot_sums: list.forces,
            atom_sums: self.atom_sums.address(),
            piece_sums: self.piece_sums.address(),
            results: self.results.address(),
            root_of_constant: spec.pairs.settings.coulomb_constant.sqrt(),
            atoms: atoms as u32,
            slot_capacity: list.slot_capacity as u32,
            pieces: spec.pieces as u32,
            first_source: self.sources.start as u32,
            sources: sources as u32,
            potentials: spec.potentials.into(),
        };
        let [share_listed, add, report] = self.kernels;
        let launch = |kernel: Kernel, stage, threads: usize| {
            kernel.launch(stage, threads.div_ceil(THREADS), THREADS, &arguments)
        };
        if listed.pairs > 0 {
            sums.add_branch(false, vec![launch(share_listed, Stage::Listed, listed.pairs as usize)]);
        }
        sums.add_to_tail(launch(add, Stage::Reduce, sources * atoms));
        sums.add_to_tail(launch(report, Stage::Copy, 2 * sources * spec.pieces));
        Ok(())
    }

    fn settle(&mut self) -> Result<Outcome> {
        self.unsettled = false;
        let (list, mesh) = (self.walker.list.settle()?, self.pme.as_mut().map(GpuPme::settle).transpose()?);
        Ok(if mesh == Some(Outcome::Retry) { Outcome::Retry } else { list })
    }
}

impl BreakdownPlan for GpuBreakdown {
    fn set_sources(&mut self, sources: Range<usize>) {
        self.sources = sources;
    }

    fn keep_sums_on_gpu(&mut self, keep: bool) -> Result<()> {
        if keep != self.keeps_results {
            let (gpu, len) = (&self.walker.gpu, self.results.len());
            self.results = if keep { gpu.zeros(len, WHAT) } else { gpu.mapped(len, WHAT) }?;
            self.keeps_results = keep;
        }
        Ok(())
    }

    fn sums(&mut self) -> Result<&[[i64; 2]]> {
        Ok(self.results.on_host()?)
    }

    fn finish_atoms(&mut self, terms: &AtomTerms<'_>) -> Result<u64> {
        let finisher = match &mut self.finisher {
            Some(finisher) => finisher,
            none => none.insert(AtomFinisher::new(&self.walker.gpu, self.charges.len(), terms.tails)?),
        };
        finisher.run(self.results.address(), &self.charges, terms)
    }
}
