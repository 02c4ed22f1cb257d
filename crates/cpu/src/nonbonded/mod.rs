//! Pair forces.
//!
//! Each block sums the forces on its halo. Each atom then adds up its appearances in the order of the blocks. So no
//! thread writes where another does, and their number changes no bit.

mod breakdown;
mod cubic;
mod energy_sum;
mod exact;
mod fast;
mod formulas;
mod listed;
mod perturbed;
mod shares;
mod tiles;
mod types;

use std::sync::Arc;

use molkern_core::alchemy::State;
use molkern_core::backend::{ForcePlan, FrameStore, Stage, SumStore, downcast};
use molkern_core::clusters::ClusterList;
use molkern_core::lattice::Images;
use molkern_core::nonbonded::{NonbondedPlan, NonbondedSpec};
use molkern_core::{Precision, Result, Want};
use rayon::prelude::*;

use crate::clusters::halo::Offsets;
use crate::clusters::{Block, List};
use crate::frame::Frame;
use crate::host::{Host, Scratch};
use crate::memory::{Account, copy_into, filled, held};
use crate::reference::perturbed::Perturbed;
use crate::simd::{Level, dispatch};
use crate::sums::{ForceChunk, Sums};
pub use breakdown::Breakdown;
use listed::Listed;
use tiles::Interactions;
use types::LjTypes;

const WHAT: &str = "pair forces";
/// Atoms per task when forces return to the caller's order.
const UNSORT_CHUNK: usize = 2048;

pub fn plan(host: &Arc<Host>, spec: &Arc<NonbondedSpec>, charges: &[f64]) -> Result<Box<dyn NonbondedPlan>> {
    Ok(match spec.settings.precision {
        Precision::Exact => Box::new(Nonbonded::<exact::Exact>::new(host, spec, charges)?),
        _ => Box::new(Nonbonded::<fast::Fast>::new(host, spec, charges)?),
    })
}

/// What differs between the precisions: the kernel, and the numbers that it sums.
trait PairSums {
    /// The force on one slot.
    type Force: Copy + Default + Send + Sync;
    /// One block's energies and virial.
    type Totals: Send;

    /// Adds to `forces`, which is as long as the halo's tables.
    fn compute_block(task: &BlockTask, forces: &mut [Self::Force]) -> Self::Totals;
    fn add_totals(totals: &Self::Totals, sums: &mut Sums);
    fn merge(sum: &mut Self::Force, part: &Self::Force);
    fn add_force(force: Self::Force, chunk: &mut ForceChunk, offset: usize);
}

/// One block, with its halo's current offsets.
struct BlockTask<'a> {
    level: Level,
    interactions: &'a Interactions<'a>,
    images: &'a Images,
    block: &'a Block,
    offsets: &'a Offsets,
    want: Want,
}

/// Adds up each sorted atom's appearances in the halos, in the order of the blocks. A halo without values adds nothing.
fn merge_appearances<T: Copy + Default + Send + Sync>(
    List { sorted, blocks, appearances, .. }: &List,
    halos: &[Vec<T>],
    sums: &mut [T],
    merge: impl Fn(&mut T, &T) + Sync,
) {
    sums.par_chunks_mut(sorted.block_size).zip(appearances).for_each(|(sums, appearances)| {
        sums.fill(T::default());
        for (block, slots) in appearances.iter().filter(|(block, _)| !halos[*block].is_empty()) {
            for (&member, part) in blocks[*block].halo.members[slots.clone()].iter().zip(&halos[*block][slots.clone()])
            {
                merge(&mut sums[usize::from(member)], part);
            }
        }
    });
}

struct Nonbonded<P: PairSums> {
    spec: Arc<NonbondedSpec>,
    /// Times √k, in the caller's order.
    charges: Vec<f64>,
    /// Those of a transformation.
    states: Arc<[State]>,
    types: LjTypes,
    list: List,
    listed: Listed,
    /// For each block, the force on each slot of its halo.
    halo_forces: Vec<Vec<P::Force>>,
    sorted_forces: Vec<P::Force>,
    workspaces: Scratch<Workspace<P::Force>>,
    host: Arc<Host>,
    account: Account,
}

/// One thread's tables for the block in hand.
#[derive(Default)]
struct Workspace<F> {
    offsets: Offsets,
    forces: Vec<F>,
}

impl<F> Workspace<F> {
    fn bytes(&self) -> usize {
        held(&self.offsets.fine) + held(&self.offsets.coarse) + held(&self.forces)
    }
}

impl<P: PairSums> Nonbonded<P> {
    fn new(host: &Arc<Host>, spec: &Arc<NonbondedSpec>, charges: &[f64]) -> Result<Self> {
        let (types, atom_types) = LjTypes::new(spec)?;
        let list = List::new(host.level, spec, atom_types, types.inert)?;
        let mut plan = Self {
            spec: spec.clone(),
            charges: spec.scaled_charges(charges),
            states: Arc::default(),
            types,
            listed: Listed::new(spec),
            halo_forces: vec![Vec::new(); list.blocks.len()],
            sorted_forces: filled(spec.atoms(), P::Force::default(), WHAT)?,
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
        if let Some(perturbed) = Perturbed::new(&self.spec, &self.charges, &self.states, sums.want) {
            perturbed::add(self.host.level, perturbed, &self.list, frame, sums);
            sums.end_stage(Stage::Perturbed);
        }
        Ok(())
    }

    fn compute_blocks(&mut self, sums: &mut Sums) -> Result<()> {
        self.workspaces.prepare();
        let (List { sorted, images, blocks, .. }, level, want) = (&self.list, self.host.level, sums.want);
        let interactions = &Interactions::new(&self.spec, want.part(), &self.charges, &self.types, sorted);
        let blocks = blocks.par_iter().zip(&mut self.halo_forces).with_max_len(1).map(|(block, kept)| {
            self.host.check_interrupt()?;
            let Workspace { offsets, forces } = &mut *self.workspaces.local();
            let (halo, slots) = (&block.halo, block.halo.members.len());
            dispatch!(level, |_| halo.localise(&sorted.particles, sorted.block_size, images, offsets));
            if self.spec.perturbation.is_some() {
                perturbed::hide(halo, sorted, offsets);
            }
            forces.resize(forces.len().max(halo.table_len()), P::Force::default());
            forces[..slots].fill(P::Force::default());
            let totals = P::compute_block(&BlockTask { level, interactions, images, block, offsets, want }, forces);
            copy_into(kept, &forces[..slots], WHAT).map(|()| totals)
        });
        for totals in blocks.collect::<Vec<_>>() {
            P::add_totals(&totals?, sums);
        }
        Ok(())
    }

    fn merge_blocks(&mut self, sums: &mut Sums) {
        merge_appearances(&self.list, &self.halo_forces, &mut self.sorted_forces, P::merge);
        sums.add_forces(UNSORT_CHUNK, |chunk| {
            for (offset, &place) in self.list.sorted.places[chunk.first..][..chunk.atoms()].iter().enumerate() {
                P::add_force(self.sorted_forces[place as usize], chunk, offset);
            }
        });
    }

    fn count_memory(&mut self) {
        let forces = self.halo_forces.iter().map(held).sum::<usize>() + held(&self.sorted_forces);
        let tables = held(&self.charges) + self.types.bytes() + self.listed.bytes();
        self.account.set(forces + tables + self.list.bytes() + self.workspaces.bytes(Workspace::bytes));
    }
}

impl<P: PairSums> ForcePlan for Nonbonded<P> {
    fn set_charges(&mut self, charges: &[f64]) -> Result<()> {
        self.charges = self.spec.scaled_charges(charges);
        self.list.sorted.set_charges(&self.charges);
        Ok(())
    }

    fn set_states(&mut self, states: &Arc<[State]>) {
        self.states = states.clone();
    }

    fn enqueue(&mut self, frame: &dyn FrameStore, sums: &mut dyn SumStore) -> Result<()> {
        let (frame, sums) = downcast(frame, sums)?;
        let result = self.host.clone().run(|| self.evaluate(frame, sums));
        self.count_memory();
        result
    }
}

impl<P: PairSums> NonbondedPlan for Nonbonded<P> {
    fn list(&self) -> &dyn ClusterList {
        &self.list
    }

    fn list_mut(&mut self) -> &mut dyn ClusterList {
        &mut self.list
    }
}
