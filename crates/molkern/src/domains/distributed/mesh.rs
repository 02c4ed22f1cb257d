//! A rank's share of PME: the patch of its domain's atoms, and its pencil.

use std::convert::identity;

use bytemuck::cast_slice;
use molkern_core::fixed::add_units;
use molkern_core::pme::first_point;
use molkern_core::vector::Vector;

use super::division::Division;
use super::link::{Kind, Link};
use crate::domains::fractions::fractions;
use crate::domains::overlap::Overlap;
use crate::domains::{GridBox, Model, Patch, Pencil, Pencils, Step, Subtotals};
use crate::messages::Messages;
use crate::{Cell, Device, PmeMesh, Result};

const PATCHES: Kind = |traffic| &mut traffic.patches;
const TRANSPOSES: Kind = |traffic| &mut traffic.transposes;

/// The other ranks that a box overlaps, and their boxes.
#[derive(Default)]
struct Overlaps {
    ranks: Vec<usize>,
    regions: Vec<GridBox>,
}

pub struct LocalMesh {
    mesh: PmeMesh,
    pencil: Pencil,
    all_pencils: Vec<GridBox>,
    rank: usize,
    patch: Option<(Patch, GridBox)>,
    /// The points by which an atom may move along each axis, and stay within its patch.
    margins: [usize; 3],
    pencils: Overlaps,
    patches: Overlaps,
    outbox: Messages,
    inbox: Messages,
    forces: Vec<[i64; 3]>,
}

impl LocalMesh {
    /// `None` if the model has no PME.
    pub fn new(device: &Device, model: &Model, division: &Division, rank: usize) -> Result<Option<Self>> {
        let Some(mesh) = model.settings().mesh else { return Ok(None) };
        let (pencils, widths) = (Pencils::even(mesh.grid, division.pencil_pieces())?, model.0.cell.widths());
        Ok(Some(Self {
            mesh,
            pencil: device.plan_pencil(model, &pencils, rank)?,
            all_pencils: pencils.regions(),
            rank,
            patch: None,
            margins: [0, 1, 2].map(|k| (0.5 * model.settings().skin / widths[k] * mesh.grid[k] as f64).ceil() as usize),
            pencils: Overlaps::default(),
            patches: Overlaps::default(),
            outbox: Messages::default(),
            inbox: Messages::default(),
            forces: Vec::new(),
        }))
    }

    /// The margins, as fractions of the cell.
    pub fn slack(&self) -> [f64; 3] {
        [0, 1, 2].map(|axis| self.margins[axis] as f64 / self.mesh.grid[axis] as f64)
    }

    /// The least box that holds the points of some atoms, with the margins. There is at least one atom.
    fn region_around(&self, positions: &[Vector], cell: &Cell) -> GridBox {
        let PmeMesh { grid, order, .. } = self.mesh;
        let mut is_first = grid.map(|size| vec![false; size]);
        for fractions in positions.iter().map(|&position| fractions(cell, position)) {
            (0..3).for_each(|axis| is_first[axis][first_point(fractions[axis], grid[axis]).0] = true);
        }
        let extents = [0, 1, 2].map(|axis| {
            let (length, margin) = (grid[axis], self.margins[axis].min(grid[axis]));
            let firsts: Vec<_> = (0..length).filter(|&point| is_first[axis][point]).collect();
            // The box starts after the widest gap.
            let after_gaps = firsts.iter().zip(firsts[1..].iter().copied().chain([firsts[0] + length]));
            let (gap, start) = after_gaps.map(|(before, after)| (after - before, after)).max().unwrap_or_default();
            ((start + length - margin) % length, (length - gap + order + 2 * margin).min(length))
        });
        GridBox { start: extents.map(|extent| extent.0), size: extents.map(|extent| extent.1) }
    }

    /// Plans the patch of a new partition, and tells the pencils. All ranks call it together.
    pub fn set_atoms(
        &mut self,
        link: &mut Link,
        (device, model): (&Device, &Model),
        (atoms, positions): (&[usize], &[Vector]),
        cell: &Cell,
    ) -> Result<()> {
        (self.patch, self.pencils, self.patches) = Default::default();
        self.forces.resize(atoms.len(), [0; 3]);
        let mut notices = vec![Vec::new(); self.all_pencils.len()];
        link.attempt(|| {
            let Some(region) = (!atoms.is_empty()).then(|| self.region_around(positions, cell)) else { return Ok(()) };
            self.patch = Some((device.plan_patch(model, atoms, region)?, region));
            for (rank, pencil) in self.all_pencils.iter().enumerate() {
                if rank != self.rank && Overlap::new(&region, pencil, self.mesh.grid, 1)?.points() > 0 {
                    notices[rank].push([region.start, region.size]);
                    self.pencils.ranks.push(rank);
                    self.pencils.regions.push(*pencil);
                }
            }
            Ok(())
        });
        for (rank, notice) in link.exchange_all(&notices)?.into_iter().enumerate() {
            self.patches.ranks.extend(notice.iter().map(|_| rank));
            self.patches.regions.extend(notice.into_iter().map(|[start, size]| GridBox { start, size }));
        }
        Ok(())
    }

    /// Adds the mesh forces of the domain's atoms. All ranks call it together.
    pub fn evaluate(
        &mut self,
        link: &mut Link,
        (positions, step): (&[Vector], &Step),
        forces: &mut [[i64; 3]],
        subtotals: &mut Subtotals,
    ) -> Result<()> {
        if step.layers() > 0 {
            self.spread(link, positions, step)?;
            self.transform(link, step, subtotals)?;
            self.gather(link, subtotals)?;
            forces.iter_mut().zip(&self.forces).for_each(|(sum, &force)| add_units(sum, force));
        }
        Ok(())
    }

    fn spread(&mut self, link: &mut Link, positions: &[Vector], step: &Step) -> Result<()> {
        self.outbox.clear();
        link.attempt(|| {
            self.pencil.start(step)?;
            let Some((patch, region)) = &mut self.patch else { return Ok(()) };
            patch.spread(positions, step)?;
            for pencil in &self.pencils.regions {
                pack_density(&patch.overlap(pencil)?, patch.density()?, &mut self.outbox);
            }
            let own = patch.overlap(&self.all_pencils[self.rank])?;
            self.pencil.add_stretches(&self.pencil.density_overlap(region)?, own.read(patch.density()?))
        });
        link.exchange(PATCHES, [&self.pencils.ranks, &self.patches.ranks], self.outbox.iter(), &mut self.inbox)?;
        link.attempt(|| {
            self.patches.regions.iter().zip(self.inbox.iter::<i32>()).try_for_each(|(patch, message)| {
                let overlap = self.pencil.density_overlap(patch)?;
                match message.len() == overlap.values() {
                    true => self.pencil.add_stretches(&overlap, overlap.unpack(message)?),
                    false => self.pencil.add_density(patch, cast_slice(message)),
                }
            })
        });
        Ok(())
    }

    fn transform(&mut self, link: &mut Link, step: &Step, subtotals: &mut Subtotals) -> Result<()> {
        for exchange in 0..4 {
            let [to, from] = self.pencil.partners(exchange, step);
            let transpose = link.attempt(|| self.pencil.advance(subtotals)).flatten();
            let (outgoing, incoming) = transpose.map(|both| (both.outgoing, both.incoming)).unwrap_or_default();
            let batches = outgoing.into_iter().map(|(_, batch)| cast_slice(batch));
            link.exchange(TRANSPOSES, [&to, &from], batches, &mut self.inbox)?;
            for ((_, batch), message) in incoming.into_iter().zip(self.inbox.iter()) {
                batch.copy_from_slice(message);
            }
        }
        link.attempt(|| self.pencil.advance(subtotals).map(drop));
        Ok(())
    }

    fn gather(&mut self, link: &mut Link, subtotals: &mut Subtotals) -> Result<()> {
        self.outbox.clear();
        link.attempt(|| {
            self.patches.regions.iter().try_for_each(|patch| {
                let (overlap, potential) = self.pencil.potential(patch)?;
                overlap.pack(potential, self.outbox.push(overlap.values()), identity);
                Ok(())
            })
        });
        link.exchange(PATCHES, [&self.patches.ranks, &self.pencils.ranks], self.outbox.iter(), &mut self.inbox)?;
        link.attempt(|| {
            let Some((patch, region)) = &mut self.patch else { return Ok(()) };
            for (pencil, message) in self.pencils.regions.iter().zip(self.inbox.iter()) {
                patch.set_potential(pencil, message)?;
            }
            let (own, potential) = self.pencil.potential(region)?;
            patch.set_stretches(&patch.overlap(&self.all_pencils[self.rank])?, own.read(potential));
            patch.gather(&mut self.forces, subtotals)
        });
        Ok(())
    }
}

/// A density travels in 32 bits if it fits them. The message's length tells whether it does.
fn pack_density(overlap: &Overlap, density: &[i64], outbox: &mut Messages) {
    let mut lost_bits = 0;
    overlap.pack(density, outbox.push(overlap.values()), |sum| {
        lost_bits |= sum ^ i64::from(sum as i32);
        sum as i32
    });
    if lost_bits != 0 {
        outbox.pop();
        overlap.pack(density, outbox.push(overlap.values()), identity);
    }
}
