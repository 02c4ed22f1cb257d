//! The neighbour list.
//!
//! Sorted atoms form *blocks* of a few hundred, which are the tasks of every stage, and *clusters* of eight. A block has
//! a [`Halo`] of the atoms around it, and [`Tiles`] that pair each of its clusters with single atoms of that halo.

pub mod halo;
mod search;
mod sort;
pub mod tiles;
mod tree;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use molkern_core::Result;
use molkern_core::backend::Stage;
use molkern_core::bounds::{Bounds, greater};
use molkern_core::lattice::{Images, squared_cutoff, squared_distance};
use molkern_core::neighbors::{ListGeometry, NeighborList};
use molkern_core::nonbonded::NonbondedSpec;
use molkern_core::vector::{Vector, dot, sub};
use rayon::prelude::*;

use crate::frame::Frame;
use crate::host::Scratch;
use crate::memory::{check_room, filled, held};
use crate::simd::{Level, Quad, dispatch};
use crate::sums::Sums;
use halo::{Halo, Offsets, Particle, position_of};
use search::Search;
use sort::SortItem;
use tiles::Tiles;
use tree::BoundsTree;

/// Atoms per cluster.
pub const CLUSTER: usize = 8;
/// The bits of a list entry that number a slot.
pub const SLOT_BITS: u32 = 20;
/// How many blocks stand for all in an estimate of the list's size.
const SAMPLE_BLOCKS: usize = 32;
const WHAT: &str = "the neighbour list";

/// The atoms in sorted order.
pub struct Sorted {
    /// Atoms per block: a power of two. The last block may have fewer.
    pub block_size: usize,
    /// The caller's index of the atom at each place, and the place of each of the caller's atoms.
    pub atoms: Vec<u32>,
    pub places: Vec<u32>,
    /// The current positions, each in the image in which it was sorted.
    pub particles: Vec<Particle>,
    pub lj_types: Vec<u16>,
    /// The type that has no Lennard-Jones with any other, if there is one.
    inert_type: Option<u16>,
}

impl Sorted {
    #[inline(always)]
    pub fn has_lj(&self, lj_type: u16) -> bool {
        self.inert_type != Some(lj_type)
    }

    #[inline(always)]
    fn block_and_member(&self, place: usize) -> (usize, u16) {
        (place >> self.block_size.trailing_zeros(), (place & (self.block_size - 1)) as u16)
    }
}

#[derive(Default)]
pub struct Block {
    pub halo: Halo,
    pub tiles: Tiles,
}

impl Block {
    /// Counts the forces that the pair kernel keeps for each slot, too.
    fn bytes_needed(&self) -> u64 {
        (size_of_val(&self.tiles.entries[..]) + self.halo.members.len() * (2 + size_of::<Quad>())) as u64
    }
}

pub struct List {
    pub sorted: Sorted,
    pub blocks: Vec<Block>,
    /// For each block, the slots that hold its atoms: whose halo, and where in it.
    pub appearances: Vec<Vec<(usize, Range<usize>)>>,
    /// The images of the last update.
    pub images: Images,
    /// What the list was built for, while it is usable.
    geometry: Option<ListGeometry>,
    builds: u64,
    /// Set by `invalidate`.
    outdated: bool,
    /// The sorted positions at the last build.
    references: Vec<Vector>,
    /// In the caller's order.
    lj_types: Vec<u16>,
    items: Vec<SortItem>,
    searches: Scratch<Search>,
    spec: Arc<NonbondedSpec>,
    level: Level,
}

/// Larger blocks have less halo per atom; smaller ones give a small system enough tasks. Threads must play no part.
fn block_size_for(atoms: usize) -> usize {
    match atoms {
        ..8_000 => 128,
        8_000..60_000 => 256,
        _ => 512,
    }
}

impl List {
    pub fn new(level: Level, spec: &Arc<NonbondedSpec>, lj_types: Vec<u16>, inert_type: Option<u16>) -> Result<Self> {
        let (atoms, block_size) = (spec.atoms(), block_size_for(spec.atoms()));
        let blocks = atoms.div_ceil(block_size);
        Ok(Self {
            sorted: Sorted {
                block_size,
                atoms: filled(atoms, 0, WHAT)?,
                places: filled(atoms, 0, WHAT)?,
                particles: filled(atoms, [0.0; 4], WHAT)?,
                lj_types: filled(atoms, 0, WHAT)?,
                inert_type,
            },
            blocks: std::iter::repeat_with(Block::default).take(blocks).collect(),
            appearances: vec![Vec::new(); blocks],
            images: Images::new(None),
            geometry: None,
            builds: 0,
            outdated: false,
            references: filled(atoms, [0.0; 3], WHAT)?,
            lj_types,
            items: filled(atoms, SortItem::default(), WHAT)?,
            searches: Scratch::default(),
            spec: spec.clone(),
            level,
        })
    }

    /// Takes up new scaled charges, which are in the caller's order.
    pub fn set_charges(&mut self, charges: &[f64]) {
        let Sorted { atoms, particles, .. } = &mut self.sorted;
        particles.iter_mut().zip(atoms).for_each(|(particle, atom)| particle[3] = charges[*atom as usize]);
    }

    /// Takes up the frame's positions, and builds the list anew if it must.
    pub fn update(&mut self, frame: &Frame, charges: &[f64], sums: &mut Sums) -> Result<()> {
        self.images = frame.images;
        if let Some(geometry) = self.geometry.filter(|_| !self.outdated) {
            let (moved, allowed) = (self.refresh(frame), geometry.allowed_displacement(&frame.images));
            sums.end_stage(Stage::Refresh);
            // A list of all pairs stays true.
            if moved <= allowed || geometry.reach == f64::INFINITY {
                return Ok(());
            }
        }
        self.geometry = None;
        let geometry = ListGeometry::new(frame.images, self.spec.settings.cutoff, self.spec.settings.skin);
        let tree = self.sort(frame, charges);
        sums.end_stage(Stage::Sort);
        if let Err(error) = self.search(&tree, &geometry) {
            self.release_storage();
            return Err(error);
        }
        sums.end_stage(Stage::Search);
        (self.geometry, self.outdated, self.builds) = (Some(geometry), false, self.builds + 1);
        Ok(())
    }

    fn release_storage(&mut self) {
        self.blocks.fill_with(Block::default);
        self.searches = Scratch::default();
    }

    /// Returns how far any atom is from where it was at the build.
    fn refresh(&mut self, frame: &Frame) -> f64 {
        let (Sorted { block_size, atoms, particles, .. }, level) = (&mut self.sorted, self.level);
        let blocks = (particles.par_chunks_mut(*block_size), atoms.par_chunks(*block_size));
        let blocks = blocks.into_par_iter().zip(self.references.par_chunks(*block_size));
        let moves = blocks.map(|((particles, atoms), references)| {
            dispatch!(level, |_| {
                // Alone in a loop, the scattered reads wait for memory together.
                for (particle, &atom) in particles.iter_mut().zip(atoms) {
                    particle[..3].copy_from_slice(&frame.positions[atom as usize]);
                }
                let mut farthest = 0.0;
                for (particle, &reference) in particles.iter_mut().zip(references) {
                    let snapped = frame.images.wrap_and_snap(position_of(particle));
                    let (mut position, mut moved) = (snapped, sub(snapped, reference));
                    // Only an atom that has crossed a face is this far from where it was.
                    if dot(moved, moved) >= 0.5 * frame.images.unique_below {
                        position = frame.images.follow(snapped, reference);
                        moved = sub(position, reference);
                    }
                    farthest = greater(farthest, dot(moved, moved));
                    particle[..3].copy_from_slice(&position);
                }
                farthest
            })
        });
        moves.reduce(|| 0.0, f64::max).sqrt()
    }

    /// Fills `sorted` and `references`, and returns the boxes of the blocks.
    fn sort(&mut self, frame: &Frame, charges: &[f64]) -> BoundsTree {
        let Sorted { block_size, atoms, places, particles, lj_types, .. } = &mut self.sorted;
        let (size, level) = (*block_size, self.level);
        self.items.par_chunks_mut(size).enumerate().for_each(|(chunk, items)| {
            dispatch!(level, |_| {
                for (item, atom) in items.iter_mut().zip(chunk * size..) {
                    let [x, y, z] = frame.images.wrap_and_snap(frame.positions[atom]);
                    *item = SortItem { position: [x as f32, y as f32, z as f32], atom: atom as u32 };
                }
            })
        });
        sort::sort(&mut self.items, size);
        for (place, item) in self.items.iter().enumerate() {
            (atoms[place], places[item.atom as usize]) = (item.atom, place as u32);
        }
        let blocks = (
            atoms.par_chunks(size),
            particles.par_chunks_mut(size),
            self.references.par_chunks_mut(size),
            lj_types.par_chunks_mut(size),
        );
        let boxes = blocks.into_par_iter().map(|(atoms, particles, references, lj_types)| {
            dispatch!(level, |_| {
                for (member, &atom) in atoms.iter().enumerate() {
                    let [x, y, z] = frame.positions[atom as usize];
                    particles[member] = [x, y, z, charges[atom as usize]];
                    lj_types[member] = self.lj_types[atom as usize];
                }
                let mut bounds = Bounds::EMPTY;
                for (particle, reference) in particles.iter_mut().zip(references) {
                    let position = frame.images.wrap_and_snap(position_of(particle));
                    particle[..3].copy_from_slice(&position);
                    *reference = position;
                    bounds = bounds.union(Bounds::point(position));
                }
                bounds
            })
        });
        BoundsTree::new(boxes.collect())
    }

    fn search(&mut self, tree: &BoundsTree, geometry: &ListGeometry) -> Result<()> {
        self.searches.prepare();
        let Self { sorted, blocks, searches, spec, level, .. } = self;
        // A sample of the blocks goes first, and shows early whether the whole list would fit.
        let stride = if blocks.len() < 4 * SAMPLE_BLOCKS { 1 } else { blocks.len() / SAMPLE_BLOCKS };
        let (before, estimate) = (blocks.iter().map(Block::bytes_needed).sum::<u64>(), AtomicU64::new(0));
        for sample in [true, false] {
            let chosen =
                blocks.par_iter_mut().with_max_len(1).enumerate().filter(|(at, _)| (at % stride == 0) == sample);
            chosen.try_for_each(|(index, block)| {
                let search = &mut *searches.local();
                dispatch!(*level, |simd| {
                    block.halo.collect(index, tree, &sorted.particles, sorted.block_size, geometry)?;
                    search.run(simd, &block.halo, sorted, geometry, &spec.exclusions)
                })?;
                block.tiles.copy_from(&search.tiles)?;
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
            return self.search(tree, geometry);
        }
        self.appearances.iter_mut().for_each(Vec::clear);
        for (index, block) in self.blocks.iter().enumerate() {
            block.halo.runs.iter().for_each(|run| self.appearances[run.block].push((index, run.slots.clone())));
        }
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        let Sorted { atoms, places, particles, lj_types, .. } = &self.sorted;
        let sorted = held(atoms) + held(places) + held(particles) + held(lj_types);
        let blocks: usize = self.blocks.iter().map(|block| block.halo.bytes() + block.tiles.bytes()).sum();
        let appearances: usize = self.appearances.iter().map(held).sum();
        let scratch = held(&self.items) + self.searches.bytes(Search::bytes);
        sorted + blocks + appearances + scratch + held(&self.references) + held(&self.lj_types)
    }
}

impl NeighborList for List {
    fn builds(&self) -> u64 {
        self.builds
    }

    fn invalidate(&mut self) {
        self.outdated = true;
    }

    fn pairs_in_range(&self) -> Result<Vec<[usize; 2]>> {
        let (sorted, cutoff2) = (&self.sorted, squared_cutoff(self.spec.settings.cutoff));
        let (mut pairs, mut offsets) = (Vec::new(), Offsets::default());
        for Block { halo, tiles } in self.blocks.iter().filter(|_| self.geometry.is_some()) {
            let mut atoms = Vec::new();
            let note = |_, place: usize, _| atoms.push(sorted.atoms[place] as usize);
            halo.for_each_slot(&sorted.particles, sorted.block_size, &self.images, note);
            halo.localise(&sorted.particles, sorted.block_size, &self.images, &mut offsets);
            tiles.for_each_pair(self.level.lanes(), |i, j| {
                let coarse = |axis: usize| offsets.coarse[i][axis] - offsets.coarse[j][axis];
                let along =
                    |k: usize| offsets.fine[i][k] - offsets.fine[j][k] + if halo.wide { coarse(k) } else { 0.0 };
                if i < halo.own_atoms() && squared_distance([0, 1, 2].map(along)) < cutoff2 {
                    pairs.push([atoms[i], atoms[j]]);
                }
            });
        }
        Ok(pairs)
    }
}
