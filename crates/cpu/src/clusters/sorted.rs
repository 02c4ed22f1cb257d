//! The atoms in the list's order.

use molkern_core::Result;
use molkern_core::bounds::{Bounds, greater};
use molkern_core::nonbonded::NonbondedSpec;
use molkern_core::vector::{Vector, dot, sub};
use rayon::prelude::*;

use super::halo::{Particle, position_of};
use super::sort::{self, SortItem};
use super::tree::BoundsTree;
use super::{CLUSTER, WHAT};
use crate::frame::Frame;
use crate::memory::{filled, held};
use crate::simd::{Level, dispatch};

pub struct Sorted {
    /// Atoms per block: a power of two, for at most 64 clusters. The last block may have fewer.
    pub block_size: usize,
    /// The caller's index of the atom at each place, and the place of each of the caller's atoms.
    pub atoms: Vec<u32>,
    pub places: Vec<u32>,
    /// The current positions, each in the image in which it was sorted.
    pub particles: Vec<Particle>,
    pub lj_types: Vec<u16>,
    /// Those of the spec. It is empty if they are.
    pub labels: Vec<u16>,
    /// The type that has no Lennard-Jones with any other, or else a number that no type has.
    inert_type: u16,
    /// In the caller's order.
    given_types: Vec<u16>,
    items: Vec<SortItem>,
    /// Around each cluster, when it was sorted.
    boxes: Vec<Bounds>,
}

/// Larger blocks have less halo per atom; smaller ones give a small system enough tasks. Threads must play no part.
fn block_size_for(atoms: usize) -> usize {
    match atoms {
        ..8_000 => 128,
        8_000..60_000 => 256,
        _ => 512,
    }
}

impl Sorted {
    pub fn new(lj_types: Vec<u16>, inert_type: Option<u16>) -> Result<Self> {
        let atoms = lj_types.len();
        Ok(Self {
            block_size: block_size_for(atoms),
            atoms: filled(atoms, 0, WHAT)?,
            places: filled(atoms, 0, WHAT)?,
            particles: filled(atoms, [0.0; 4], WHAT)?,
            lj_types: filled(atoms, 0, WHAT)?,
            labels: Vec::new(),
            inert_type: inert_type.unwrap_or(u16::MAX),
            given_types: lj_types,
            items: filled(atoms, SortItem::default(), WHAT)?,
            boxes: filled(atoms.div_ceil(CLUSTER), Bounds::EMPTY, WHAT)?,
        })
    }

    #[inline(always)]
    pub fn has_lj(&self, lj_type: u16) -> bool {
        self.inert_type != lj_type
    }

    #[inline(always)]
    pub fn block_and_member(&self, place: usize) -> (usize, u16) {
        (place >> self.block_size.trailing_zeros(), (place & (self.block_size - 1)) as u16)
    }

    /// A block's atoms, and the boxes of its clusters.
    #[inline(always)]
    pub fn of_block(&self, block: usize) -> (&[Particle], &[Bounds]) {
        let (start, end) = (block * self.block_size, self.atoms.len().min((block + 1) * self.block_size));
        (&self.particles[start..end], &self.boxes[start / CLUSTER..end.div_ceil(CLUSTER)])
    }

    /// Takes up new scaled charges, which are in the caller's order.
    pub fn set_charges(&mut self, charges: &[f64]) {
        let Self { atoms, particles, .. } = self;
        particles.iter_mut().zip(atoms).for_each(|(particle, atom)| particle[3] = charges[*atom as usize]);
    }

    /// Takes up the labels, which are in the caller's order, after a sort.
    pub fn set_labels(&mut self, labels: &[u16]) {
        if !labels.is_empty() {
            self.atoms.par_iter().map(|&atom| labels[atom as usize]).collect_into_vec(&mut self.labels);
        }
    }

    /// Takes up the frame's positions, and returns how far any is from its reference.
    pub fn refresh(&mut self, level: Level, frame: &Frame, references: &[Vector]) -> f64 {
        let Self { block_size, atoms, particles, .. } = self;
        let blocks = (particles.par_chunks_mut(*block_size), atoms.par_chunks(*block_size));
        let blocks = blocks.into_par_iter().zip(references.par_chunks(*block_size));
        let moves = blocks.map(|((particles, atoms), references)| {
            dispatch!(level, |_| {
                // Alone in a loop, the scattered reads wait for memory together.
                for (particle, &atom) in particles.iter_mut().zip(atoms) {
                    particle[..3].copy_from_slice(&frame.positions[atom as usize]);
                }
                // With a copy, the compiler keeps the cell in registers.
                let (images, mut farthest) = (frame.images, 0.0);
                for (particle, &reference) in particles.iter_mut().zip(references) {
                    let snapped = images.wrap_and_snap(position_of(particle));
                    let (mut position, mut moved) = (snapped, sub(snapped, reference));
                    // Only an atom that has crossed a face, or that its zone has moved, is this far from where it was.
                    if dot(moved, moved) >= 0.5 * images.unique_below {
                        position = images.follow(snapped, reference);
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

    /// Sorts the frame's atoms anew, copies their positions to `references`, and returns the boxes of the blocks.
    pub fn sort(
        &mut self,
        level: Level,
        spec: &NonbondedSpec,
        frame: &Frame,
        charges: &[f64],
        references: &mut [Vector],
    ) -> BoundsTree {
        let Self { block_size, atoms, places, particles, lj_types, given_types, items, boxes, .. } = self;
        let size = *block_size;
        items.par_chunks_mut(size).enumerate().for_each(|(chunk, items)| {
            dispatch!(level, |_| {
                for (item, atom) in items.iter_mut().zip(chunk * size..) {
                    let [x, y, z] = spec.place(&frame.images, atom, frame.positions[atom]);
                    *item = SortItem { position: [x as f32, y as f32, z as f32], atom: atom as u32 };
                }
            })
        });
        sort::sort(items, size);
        let blocks = (
            items.par_chunks(size),
            atoms.par_chunks_mut(size),
            particles.par_chunks_mut(size),
            references.par_chunks_mut(size),
            lj_types.par_chunks_mut(size),
            boxes.par_chunks_mut(size / CLUSTER),
        );
        let boxes = blocks.into_par_iter().map(|(items, atoms, particles, references, lj_types, boxes)| {
            dispatch!(level, |_| {
                for (member, &SortItem { atom, .. }) in items.iter().enumerate() {
                    atoms[member] = atom;
                    let [x, y, z] = frame.positions[atom as usize];
                    particles[member] = [x, y, z, charges[atom as usize]];
                    lj_types[member] = given_types[atom as usize];
                }
                for ((particle, reference), &atom) in particles.iter_mut().zip(&mut *references).zip(&*atoms) {
                    let position = spec.place(&frame.images, atom as usize, position_of(particle));
                    particle[..3].copy_from_slice(&position);
                    *reference = position;
                }
                for (bounds, positions) in boxes.iter_mut().zip(references.chunks(CLUSTER)) {
                    *bounds = positions.iter().fold(Bounds::EMPTY, |bounds, &at| bounds.union(Bounds::point(at)));
                }
                boxes.iter().copied().fold(Bounds::EMPTY, Bounds::union)
            })
        });
        let note_places = || items.iter().zip(0..).for_each(|(item, place)| places[item.atom as usize] = place);
        BoundsTree::new(rayon::join(note_places, || boxes.collect()).1)
    }

    pub fn bytes(&self) -> usize {
        let types = held(&self.lj_types) + held(&self.given_types) + held(&self.labels);
        held(&self.atoms) + held(&self.places) + held(&self.particles) + types + held(&self.items) + held(&self.boxes)
    }
}
