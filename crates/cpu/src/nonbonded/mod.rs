//! Pair forces.
//!
//! Each block sums the forces on its halo in f32, in an order that the list fixes. Each atom then adds up its
//! appearances in the order of the blocks. So no thread writes where another does, and their number changes no bit.

mod formulas;
mod kernel;
mod listed;
mod types;

use std::sync::Arc;

use molkern_core::backend::{ForcePlan, FrameStore, Stage, SumStore, downcast};
use molkern_core::lattice::{Images, squared_cutoff};
use molkern_core::neighbors::NeighborList;
use molkern_core::nonbonded::{NonbondedPlan, NonbondedSpec};
use molkern_core::{Result, Want};
use rayon::prelude::*;

use crate::frame::Frame;
use crate::host::{Host, Scratch};
use crate::memory::{Account, copy_into, filled, held};
use crate::neighbors::halo::Offsets;
use crate::neighbors::{Block, List};
use crate::simd::{Level, Quad, dispatch};
use crate::sums::{Sums, add_outer_product};
use kernel::{BlockTotals, Interactions, Kernel};
use listed::Listed;
use types::LjTypes;

const WHAT: &str = "pair forces";
/// Atoms per task when forces return to the caller's order.
const UNSORT_CHUNK: usize = 2048;

pub struct Nonbonded {
    spec: Arc<NonbondedSpec>,
    /// Times √k, in the caller's order.
    charges: Vec<f64>,
    types: LjTypes,
    list: List,
    listed: Listed,
    /// For each block, the force on each slot of its halo.
    halo_forces: Vec<Vec<Quad>>,
    sorted_forces: Vec<Quad>,
    workspaces: Scratch<Workspace>,
    host: Arc<Host>,
    account: Account,
}

/// One thread's tables for the block in hand.
#[derive(Default)]
struct Workspace {
    offsets: Offsets,
    forces: Vec<Quad>,
}

impl Workspace {
    fn compute(
        &mut self,
        level: Level,
        shared: &Interactions,
        images: &Images,
        block: &Block,
        want: Want,
    ) -> BlockTotals {
        let (Self { offsets, forces }, halo, slots) = (self, &block.halo, block.halo.members.len());
        dispatch!(level, |_| halo.localise(&shared.sorted.particles, shared.sorted.block_size, images, offsets));
        forces.resize(forces.len().max(halo.table_len()), [0.0; 4]);
        forces[..slots].fill([0.0; 4]);
        macro_rules! run {
            ($energy:literal, $wide:literal) => {
                dispatch!(level, |simd| {
                    Kernel::<_, $energy, $wide> { simd, interactions: shared }.run(block, offsets, forces)
                })
            };
        }
        let mut totals = match (halo.wide, want.energy()) {
            (false, false) => run!(false, false),
            (false, true) => run!(true, false),
            (true, _) if want == Want::FORCES => run!(false, true),
            (true, _) => run!(true, true),
        };
        // Every pair of the block has both ends in the halo, in the right image. In a wide one this sum would cancel badly.
        if want.virial() && !halo.wide {
            let widened = |quad: &Quad| [0, 1, 2].map(|axis| f64::from(quad[axis]));
            for (offset, force) in offsets.fine[..slots].iter().zip(forces.iter()) {
                add_outer_product(&mut totals.virial, 1.0, widened(offset), widened(force));
            }
        }
        totals
    }

    fn bytes(&self) -> usize {
        held(&self.offsets.fine) + held(&self.offsets.coarse) + held(&self.forces)
    }
}

impl Nonbonded {
    pub fn new(host: &Arc<Host>, spec: &Arc<NonbondedSpec>, charges: &[f64]) -> Result<Self> {
        let (types, atom_types) = LjTypes::new(spec)?;
        let list = List::new(host.level, spec, atom_types, types.inert)?;
        let mut plan = Self {
            spec: spec.clone(),
            charges: spec.scaled_charges(charges),
            types,
            listed: Listed::new(spec),
            halo_forces: vec![Vec::new(); list.blocks.len()],
            sorted_forces: filled(spec.atoms(), [0.0; 4], WHAT)?,
            list,
            workspaces: Scratch::default(),
            host: host.clone(),
            account: host.ledger.open(0),
        };
        plan.count_memory();
        Ok(plan)
    }

    fn evaluate(&mut self, frame: &Frame, sums: &mut Sums) -> Result<()> {
        self.list.update(frame, &self.charges, sums)?;
        self.compute_blocks(sums)?;
        sums.end_stage(Stage::Pairs);
        self.merge_blocks(sums);
        sums.end_stage(Stage::Reduce);
        self.listed.add(self.host.level, &self.spec, frame, &self.charges, sums);
        sums.end_stage(Stage::Listed);
        Ok(())
    }

    fn compute_blocks(&mut self, sums: &mut Sums) -> Result<()> {
        self.workspaces.prepare();
        let (list, want) = (&self.list, sums.want);
        let interactions = Interactions {
            cutoff2: squared_cutoff(self.spec.settings.cutoff),
            screening: self.spec.screening.as_ref(),
            lj_form: self.spec.lj_form,
            types: &self.types,
            sorted: &list.sorted,
        };
        let blocks = list.blocks.par_iter().zip(&mut self.halo_forces).with_max_len(1).map(|(block, kept)| {
            let workspace = &mut *self.workspaces.local();
            let totals = workspace.compute(self.host.level, &interactions, &list.images, block, want);
            copy_into(kept, &workspace.forces[..block.halo.members.len()], WHAT).map(|()| totals)
        });
        for totals in blocks.collect::<Vec<_>>() {
            let totals = totals?;
            sums.totals.energy.lj_pairs += totals.lj;
            sums.totals.energy.direct += totals.coulomb;
            sums.add_virial(totals.virial);
        }
        Ok(())
    }

    fn merge_blocks(&mut self, sums: &mut Sums) {
        let List { sorted, blocks, appearances, .. } = &self.list;
        self.sorted_forces.par_chunks_mut(sorted.block_size).zip(appearances).for_each(|(forces, appearances)| {
            forces.fill([0.0; 4]);
            for (block, slots) in appearances {
                let members = &blocks[*block].halo.members[slots.clone()];
                for (&member, part) in members.iter().zip(&self.halo_forces[*block][slots.clone()]) {
                    let force = &mut forces[usize::from(member)];
                    *force = std::array::from_fn(|k| force[k] + part[k]);
                }
            }
        });
        sums.add_forces(UNSORT_CHUNK, |chunk| {
            for (offset, &place) in sorted.places[chunk.first..][..chunk.atoms()].iter().enumerate() {
                let [x, y, z, _] = self.sorted_forces[place as usize];
                chunk.add(offset, [x.into(), y.into(), z.into()]);
            }
        });
    }

    fn count_memory(&mut self) {
        let forces = self.halo_forces.iter().map(held).sum::<usize>() + held(&self.sorted_forces);
        let tables = held(&self.charges) + self.types.bytes() + self.listed.bytes();
        self.account.set(forces + tables + self.list.bytes() + self.workspaces.bytes(Workspace::bytes));
    }
}

impl ForcePlan for Nonbonded {
    fn set_charges(&mut self, charges: &[f64]) -> Result<()> {
        self.charges = self.spec.scaled_charges(charges);
        self.list.set_charges(&self.charges);
        Ok(())
    }

    fn enqueue(&mut self, frame: &dyn FrameStore, sums: &mut dyn SumStore) -> Result<()> {
        let (frame, sums) = downcast(frame, sums)?;
        let result = self.host.clone().run(|| self.evaluate(frame, sums));
        self.count_memory();
        result
    }
}

impl NonbondedPlan for Nonbonded {
    fn list(&self) -> &dyn NeighborList {
        &self.list
    }

    fn list_mut(&mut self) -> &mut dyn NeighborList {
        &mut self.list
    }
}
