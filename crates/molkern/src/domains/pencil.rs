//! The transforms and the convolution on a part of the grid.

use bytemuck::{cast_slice, cast_slice_mut};
use molkern_core::pme::parts::{Pass, PencilPlan, PencilSpec};

use super::overlap::Overlap;
use super::{GridBox, Model, Pencils, Step, Subtotals};
use crate::{Device, Error, Result};

/// One of the [`Pencils`] of a PME grid. [`Device::plan_pencil`] makes it.
///
/// An evaluation is [`Self::start`], [`Self::add_density`] for each patch that the pencil overlaps, [`Self::advance`]
/// until it returns `None`, and [`Self::potential_in`] for the same patches.
pub struct Pencil {
    model: Model,
    index: usize,
    region: GridBox,
    /// Those of the transpose after each pass but the last.
    peers: [Vec<usize>; 4],
    spec: PencilSpec,
    plan: Box<dyn PencilPlan>,
    /// The step in hand, and how many of its passes have run.
    progress: Option<(Step, usize)>,
}

/// One of the four exchanges between pencils: from xyz order to zxy and on to yzx, and back again.
///
/// Each batch holds complex numbers, is contiguous in host memory, and is already in its destination's order. Empty
/// batches and the pencil's own are left out.
#[derive(Debug)]
#[non_exhaustive]
pub struct Transpose<'a> {
    /// What to send to each of these pencils.
    pub outgoing: Vec<(usize, &'a [[f32; 2]])>,
    /// Where to put what each of these sends, before the next [`Pencil::advance`].
    pub incoming: Vec<(usize, &'a mut [[f32; 2]])>,
}

impl Device {
    /// Plans one pencil of the model's grid, by its number.
    pub fn plan_pencil(&self, model: &Model, pencils: &Pencils, index: usize) -> Result<Pencil> {
        let (pme, regions) = (model.pme()?, pencils.regions());
        if pencils.grid != pme.mesh.grid {
            let reason = format!("they cut the grid {:?}, but the model's is {:?}", pencils.grid, pme.mesh.grid);
            return Err(Error::invalid("pencils", reason));
        }
        let missing =
            || Error::invalid("pencil", format!("it is number {index}, but there are only {}", regions.len()));
        let region = *regions.get(index).ok_or_else(missing)?;
        let spec = PencilSpec {
            pme,
            units_per_charge: model.0.units_per_charge,
            is_alchemical: model.partitions().is_some(),
            layers: model.partitions().map_or(1, |partitions| partitions.grids().len()),
            lines: pencils.lines(index),
        };
        let (plan, peers) =
            (self.backend.plan_pencil(&spec)?, std::array::from_fn(|at| pencils.peers(index, Pass::ALL[at])));
        Ok(Pencil { model: model.clone(), index, region, peers, spec, plan, progress: None })
    }
}

impl Pencil {
    /// Starts an evaluation from a density of zero.
    pub fn start(&mut self, step: &Step) -> Result<()> {
        self.progress = None;
        self.model.check_step(step)?;
        self.plan.buffers()?.0[..step.layers() * self.region.points()].fill(0);
        self.progress = Some((step.clone(), 0));
        Ok(())
    }

    /// Fails unless so many passes have run.
    fn overlap(&self, patch: &GridBox, passes: usize, otherwise: &str) -> Result<Overlap> {
        let progress = self.progress.as_ref().filter(|progress| progress.1 == passes);
        let (step, _) = progress.ok_or_else(|| Error::invalid("pencil", otherwise))?;
        Overlap::new(&self.region, patch, self.spec.pme.mesh.grid, step.layers())
    }

    /// Adds what [`Patch::density_in`](super::Patch::density_in) gives for a patch with this region.
    pub fn add_density(&mut self, patch: &GridBox, values: &[i64]) -> Result<()> {
        let overlap = self.density_overlap(patch)?;
        self.add_stretches(&overlap, overlap.unpack(values)?)
    }

    pub(super) fn density_overlap(&self, patch: &GridBox) -> Result<Overlap> {
        self.overlap(patch, 0, "it takes a density only between `start` and `advance`")
    }

    pub(super) fn add_stretches<'a, T: Copy + Into<i64> + 'a>(
        &mut self,
        overlap: &Overlap,
        stretches: impl Iterator<Item = &'a [T]>,
    ) -> Result<()> {
        let sums = cast_slice_mut(self.plan.buffers()?.0);
        overlap.merge(stretches, sums, |sum: &mut i64, value| *sum = sum.wrapping_add(value.into()));
        Ok(())
    }

    /// Transforms the pencil's lines, and returns the exchange that must follow, or `None` once it has the potential.
    ///
    /// All pencils of a step have the same number of exchanges. The energy and the virial go to `subtotals`.
    pub fn advance(&mut self, subtotals: &mut Subtotals) -> Result<Option<Transpose<'_>>> {
        let (step, _) = self.progress.as_ref().ok_or_else(|| Error::invalid("pencil", "it has not been started"))?;
        subtotals.check(step.tallies())?;
        let Some((step, done)) = self.progress.take_if(|progress| progress.1 < Pass::ALL.len()) else {
            return Ok(None);
        };
        let (pass, layers) = (Pass::ALL[done], step.layers());
        if layers * self.spec.lines[done].count() > 0 {
            subtotals.add(&self.plan.run(pass, layers, &step.cell, step.want)?, &[]);
        }
        self.progress = Some((step, done + 1));
        if pass == Pass::BackwardZ { Ok(None) } else { self.transpose(done, layers).map(Some) }
    }

    fn transpose(&mut self, pass: usize, layers: usize) -> Result<Transpose<'_>> {
        let (input, output) = self.plan.buffers()?;
        let (mut input, mut output): (&mut [[f32; 2]], &[[f32; 2]]) = (cast_slice_mut(input), cast_slice(output));
        let (before, after) = (&self.spec.lines[pass], &self.spec.lines[pass + 1]);
        let mut transpose = Transpose { outgoing: Vec::new(), incoming: Vec::new() };
        for (&peer, (sent, received)) in self.peers[pass].iter().zip(before.batches(1).zip(after.batches(0))) {
            let (outgoing, incoming);
            (outgoing, output) = output.split_at(layers * before.count() * sent.len());
            (incoming, input) = input.split_at_mut(layers * after.count() * received.len());
            if peer == self.index {
                incoming.copy_from_slice(outgoing);
            } else {
                transpose.outgoing.extend((!outgoing.is_empty()).then_some((peer, outgoing)));
                transpose.incoming.extend((!incoming.is_empty()).then_some((peer, incoming)));
            }
        }
        Ok(transpose)
    }

    /// The pencils that an exchange goes to, and those that it comes from. They are known even after a failure.
    pub(super) fn partners(&self, exchange: usize, step: &Step) -> [Vec<usize>; 2] {
        [(exchange, 1), (exchange + 1, 0)].map(|(pass, side)| {
            let lines = &self.spec.lines[pass];
            let batches = self.peers[exchange].iter().zip(lines.batches(side));
            let filled = batches.filter(|(_, batch)| step.layers() * lines.count() * batch.len() > 0);
            filled.map(|(&peer, _)| peer).filter(|&peer| peer != self.index).collect()
        })
    }

    /// Appends the potential at the points that the pencil shares with a patch, for
    /// [`Patch::set_potential`](super::Patch::set_potential).
    pub fn potential_in(&mut self, patch: &GridBox, values: &mut Vec<f32>) -> Result<()> {
        let (overlap, potential) = self.potential(patch)?;
        overlap.read(potential).for_each(|run| values.extend_from_slice(run));
        Ok(())
    }

    pub(super) fn potential(&mut self, patch: &GridBox) -> Result<(Overlap, &[f32])> {
        let overlap = self.overlap(patch, Pass::ALL.len(), "it has no potential until `advance` returns None")?;
        Ok((overlap, cast_slice(self.plan.buffers()?.1)))
    }
}
