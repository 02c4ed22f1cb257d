//! The neighbour list.
//!
//! Sorted atoms form *blocks* of a few hundred, which are the tasks of every stage, and *clusters* of eight. A block has
//! a [`Halo`] of the atoms around it, and [`Tiles`] that pair each of its clusters with single atoms of that halo.

mod bars;
mod classes;
mod groups;
pub mod halo;
mod inspect;
mod masks;
mod prune;
mod search;
mod sort;
mod sorted;
pub mod tiles;
mod tree;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use molkern_core::Result;
use molkern_core::backend::Stage;
use molkern_core::bounds::greater;
use molkern_core::clusters::ListGeometry;
use molkern_core::lattice::Images;
use molkern_core::nonbonded::NonbondedSpec;
use molkern_core::vector::{Vector, dot, sub};
use rayon::prelude::*;

use crate::frame::Frame;
use crate::host::{Host, Scratch};
use crate::memory::{check_room, filled, held};
use crate::simd::{Level, Quad, dispatch};
use crate::sums::Sums;
use halo::{Halo, position_of};
use prune::Pruner;
use search::Search;
pub use sorted::Sorted;
use tiles::Tiles;
use tree::BoundsTree;

/// Atoms per cluster.
pub const CLUSTER: usize = 8;
/// A tile may need only one half of a cluster.
pub const HALF: usize = CLUSTER / 2;
/// The bits of a list entry that number a slot.
pub const SLOT_BITS: u32 = 20;
/// How many blocks stand for all in an estimate of the list's size.
const SAMPLE_BLOCKS: usize = 32;
const WHAT: &str = "the neighbour list";

#[derive(Default)]
pub struct Block {
    pub halo: Halo,
    /// What the pair kernel reads.
    pub tiles: Tiles,
    /// What they are cut from. Without pruning it is empty.
    outer: Tiles,
}

impl Block {
    /// Counts the forces that the pair kernel keeps for each slot, too.
    fn bytes_needed(&self) -> u64 {
        // An inner list is at most as long as the outer, and is not yet cut when that is built.
        let entries = self.tiles.entries.len().max(2 * self.outer.entries.len());
        (4 * entries + self.halo.members.len() * (2 + size_of::<Quad>())) as u64
    }
}

/// When the list was last built, or pruned.
#[derive(Default)]
struct Milestone {
    /// What that was for, while it is usable.
    geometry: Option<ListGeometry>,
    /// The sorted positions then.
    positions: Vec<Vector>,
    count: u64,
}

pub struct List {
    pub sorted: Sorted,
    pub blocks: Vec<Block>,
    /// For each block, the slots that hold its atoms: whose halo, and where in it.
    pub appearances: Vec<Vec<(usize, Range<usize>)>>,
    /// The images of the last update.
    pub images: Images,
    built: Milestone,
    pruned: Milestone,
    /// Set by `invalidate`.
    outdated: bool,
    searches: Scratch<Search>,
    pruners: Scratch<Pruner>,
    spec: Arc<NonbondedSpec>,
    level: Level,
}

impl List {
    pub fn new(level: Level, spec: &Arc<NonbondedSpec>, lj_types: Vec<u16>, inert_type: Option<u16>) -> Result<Self> {
        let (atoms, sorted) = (spec.atoms(), Sorted::new(lj_types, inert_type)?);
        let blocks = atoms.div_ceil(sorted.block_size);
        let milestone = |atoms| Ok(Milestone { positions: filled(atoms, [0.0; 3], WHAT)?, ..Milestone::default() });
        Ok(Self {
            sorted,
            blocks: std::iter::repeat_with(Block::default).take(blocks).collect(),
            appearances: vec![Vec::new(); blocks],
            images: Images::new(None),
            built: milestone(atoms)?,
            pruned: milestone(if spec.settings.inner_skin.is_some() { atoms } else { 0 })?,
            outdated: false,
            searches: Scratch::default(),
            pruners: Scratch::default(),
            spec: spec.clone(),
            level,
        })
    }

    /// Takes up the frame's positions, and builds or prunes the list anew if it must.
    pub fn update(&mut self, frame: &Frame, charges: &[f64], sums: &mut Sums) -> Result<()> {
        self.images = frame.images;
        let result = self.update_outer(frame, charges, sums).and_then(|()| self.update_inner(sums));
        if result.is_err() {
            self.built.geometry = None;
            self.release_storage();
        }
        result
    }

    fn update_outer(&mut self, frame: &Frame, charges: &[f64], sums: &mut Sums) -> Result<()> {
        if let Some(geometry) = self.built.geometry.filter(|_| !self.outdated) {
            let moved = self.sorted.refresh(self.level, frame, &self.built.positions);
            sums.end_stage(Stage::Refresh);
            // A list of all pairs stays true.
            if moved <= geometry.allowed_displacement(&frame.images) || geometry.reach == f64::INFINITY {
                return Ok(());
            }
        }
        (self.built.geometry, self.pruned.geometry) = (None, None);
        let geometry = ListGeometry::new(frame.images, self.spec.settings.cutoff, self.spec.settings.skin);
        let tree = self.sorted.sort(self.level, &self.spec, frame, charges, &mut self.built.positions);
        self.sorted.set_labels(&self.spec.labels);
        sums.end_stage(Stage::Sort);
        self.search(&sums.host, &tree, &geometry)?;
        sums.end_stage(Stage::Search);
        (self.built.geometry, self.built.count, self.outdated) = (Some(geometry), self.built.count + 1, false);
        Ok(())
    }

    fn update_inner(&mut self, sums: &mut Sums) -> Result<()> {
        let Self { sorted, blocks, pruned, pruners, spec, level, images, .. } = self;
        let Some(skin) = spec.settings.inner_skin else { return Ok(()) };
        let particles = sorted.particles.par_chunks(sorted.block_size);
        if let Some(geometry) = pruned.geometry {
            let moves = particles.clone().zip(pruned.positions.par_chunks(sorted.block_size)).map(|(now, then)| {
                let moves = now.iter().zip(then).map(|(now, &then)| sub(position_of(now), then));
                moves.map(|moved| dot(moved, moved)).fold(0.0, greater)
            });
            let holds = moves.reduce(|| 0.0, f64::max).sqrt() <= geometry.allowed_displacement(images);
            sums.end_stage(Stage::Refresh);
            if holds {
                return Ok(());
            }
        }
        let geometry = ListGeometry::new(*images, spec.settings.cutoff, skin);
        pruners.prepare();
        let tasks = blocks.par_iter_mut().zip(particles).zip(pruned.positions.par_chunks_mut(sorted.block_size));
        tasks.with_max_len(1).try_for_each(|((block, now), then)| {
            then.iter_mut().zip(now).for_each(|(then, now)| *then = position_of(now));
            let pruner = &mut *pruners.local();
            dispatch!(*level, |simd| pruner.run(simd, &block.halo, &block.outer, sorted, &geometry))?;
            block.tiles.copy_from(&pruner.tiles)
        })?;
        (pruned.geometry, pruned.count) = (Some(geometry), pruned.count + 1);
        sums.end_stage(Stage::Prune);
        Ok(())
    }

    fn release_storage(&mut self) {
        self.blocks.fill_with(Block::default);
        (self.searches, self.pruners) = Default::default();
    }

    fn search(&mut self, host: &Host, tree: &BoundsTree, geometry: &ListGeometry) -> Result<()> {
        self.searches.prepare();
        let Self { sorted, blocks, searches, spec, level, .. } = self;
        // A sample of the blocks goes first, and shows early whether the whole list would fit.
        let stride = if blocks.len() < 4 * SAMPLE_BLOCKS { 1 } else { blocks.len() / SAMPLE_BLOCKS };
        let (before, estimate) = (blocks.iter().map(Block::bytes_needed).sum::<u64>(), AtomicU64::new(0));
        for sample in [true, false] {
            let chosen =
                blocks.par_iter_mut().with_max_len(1).enumerate().filter(|(at, _)| (at % stride == 0) == sample);
            chosen.try_for_each(|(index, block)| {
                host.check_interrupt()?;
                let search = &mut *searches.local();
                dispatch!(*level, |simd| {
                    block.halo.collect(index, tree, sorted, geometry, &spec.window)?;
                    search.run(simd, &block.halo, sorted, geometry, spec)
                })?;
                block.tiles.clear();
                let tiles = if spec.settings.inner_skin.is_some() { &mut block.outer } else { &mut block.tiles };
                tiles.copy_from(&search.tiles)?;
                if sample {
                    let share = block.bytes_needed() * stride as u64;
                    check_room((estimate.fetch_add(share, Relaxed) + share).saturating_sub(before), WHAT)?;
                }
                Ok(())
            })?;
        }
        // One crowded frame must not hold its memory for good.
        if 4 * blocks.iter().map(Block::bytes_needed).sum::<u64>() < before {
            self.release_storage();
            return self.search(host, tree, geometry);
        }
        self.appearances.iter_mut().for_each(Vec::clear);
        for (index, block) in self.blocks.iter().enumerate() {
            block.halo.runs.iter().for_each(|run| self.appearances[run.block].push((index, run.slots.clone())));
        }
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        let blocks: usize =
            self.blocks.iter().map(|block| block.halo.bytes() + block.tiles.bytes() + block.outer.bytes()).sum();
        let appearances: usize = self.appearances.iter().map(held).sum();
        let scratch = self.searches.bytes(Search::bytes) + self.pruners.bytes(Pruner::bytes);
        self.sorted.bytes()
            + blocks
            + appearances
            + scratch
            + held(&self.built.positions)
            + held(&self.pruned.positions)
    }
}
