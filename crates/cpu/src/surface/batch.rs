//! Some of the atoms that reach a block: which of its tiles each one reaches, and its factors there.

use molkern_core::surface::colors::Palette;
use molkern_core::surface::gaussians::{EXP2, TO_INTEGER};

use super::BLOCK;
use super::tiles::{SCALES, tile_shape};
use super::tree::{Atom, LEAF, REACH_GROWTH, Region, Tree};
use crate::simd::{Floats, Ints, MAX_LANES, Simd};

/// An entry of a [`List`] has a bit for each tile that its atom reaches along each axis, from these on.
pub const FIRST_BIT: [usize; 3] = [0, 8, 16];
/// Above them is its slot in the batch.
const SLOT_SHIFT: u32 = 23;
const SLOTS: usize = 1 << (32 - SLOT_SHIFT);
/// A block's longest side.
const SIDE: usize = 32;
/// The atoms whose exponentials are interleaved, since each is one long chain.
const ABREAST: usize = 4;

static COUNTING: [f32; SIDE] = {
    let (mut numbers, mut at) = ([0.0; SIDE], 0);
    while at < SIDE {
        (numbers[at], at) = (at as f32, at + 1);
    }
    numbers
};

/// Atoms of a batch. A vector of zeros follows them.
pub struct List {
    entries: [u32; SLOTS + MAX_LANES],
    len: usize,
}

impl Default for List {
    fn default() -> Self {
        Self { entries: [0; SLOTS + MAX_LANES], len: 0 }
    }
}

impl List {
    #[inline(always)]
    pub fn entries(&self) -> &[u32] {
        &self.entries[..self.len]
    }

    /// Takes the entries of another list that have any of `bits`.
    #[inline(always)]
    pub fn select<S: Simd>(&mut self, simd: S, from: &Self, bits: u32) {
        let (mut len, every_lane) = (0, (1 << S::LANES) - 1);
        for entries in from.entries[..from.len.next_multiple_of(S::LANES)].chunks_exact(S::LANES) {
            let lacking = simd.splat(1.0).keep(simd.lacks_bits(entries, bits));
            let chosen = simd.splat(0.0).less_than_bits(lacking) ^ every_lane;
            simd.compress(chosen, entries, &mut self.entries[len % SLOTS..]);
            len += chosen.count_ones() as usize;
        }
        self.end_at::<S>(len);
    }

    #[inline(always)]
    fn end_at<S: Simd>(&mut self, len: usize) {
        self.entries[len..][..S::LANES].fill(0);
        self.len = len;
    }

    /// The bits that any entry has.
    #[inline(always)]
    pub fn union(&self) -> u32 {
        self.entries().iter().fold(0, |union, entry| union | entry)
    }
}

/// One atom of a batch. It fills an odd number of cache lines, so that all sets of a cache are used.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub struct Slot {
    /// Along each axis of the block. Only those in the tiles that it reaches are valid.
    pub factors: [[f32; SIDE]; 3],
    atom: Atom,
    /// Of red, green and blue.
    pub weights: [f32; 3],
}

#[derive(Default)]
pub struct Batch {
    /// The ranks in the tree of the atoms that were admitted.
    ranks: List,
    pub slots: Vec<Slot>,
}

/// The slot of a list's entry.
#[inline(always)]
pub fn slot_of(entry: u32) -> usize {
    (entry >> SLOT_SHIFT) as usize
}

impl Batch {
    pub const SLOTS: usize = SLOTS;

    #[inline(always)]
    pub fn clear(&mut self) {
        self.ranks.len = 0;
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.ranks.len == 0
    }

    #[inline(always)]
    pub fn has_room(&self) -> bool {
        self.ranks.len + LEAF <= SLOTS
    }

    /// Adds the atoms of a leaf that reach a block.
    #[inline(always)]
    pub fn admit<S: Simd>(&mut self, simd: S, tree: &Tree, leaf: usize, block: &Region) {
        let atoms = tree.leaves()[leaf].as_flattened();
        for first in (0..LEAF).step_by(S::LANES) {
            let placed = simd.gather(&atoms[2 * first..][..2 * S::LANES], |lane| 2 * lane);
            let mut gap = simd.splat(0.0);
            for axis in 0..3 {
                let (low, high) = (simd.splat(block.low[axis]), simd.splat(block.high[axis]));
                gap = gap.max((low - placed[axis]).max(placed[axis] - high));
            }
            let hits = gap.less_than_bits(placed[3].mul_add(simd.splat(REACH_GROWTH), simd.splat(tree.slack)));
            let mut ranks = [0; MAX_LANES];
            for lane in 0..S::LANES {
                ranks[lane] = (leaf * LEAF + first + lane) as u32;
            }
            simd.compress(hits, &ranks, &mut self.ranks.entries[self.ranks.len..]);
            self.ranks.len += hits.count_ones() as usize;
        }
    }

    /// Lists all its atoms, with their tiles in the block that starts at `corner`.
    #[inline(always)]
    pub fn list<S: Simd>(&mut self, simd: S, tree: &Tree, corner: [f32; 3], into: &mut List) {
        let (atoms, ranks) = (tree.leaves().as_flattened(), self.ranks.entries());
        let slots = &mut self.slots[..SLOTS];
        for (first, ranks) in (0..).step_by(S::LANES).zip(ranks.chunks(S::LANES)) {
            let mut rows = [[0.0; 4]; MAX_LANES];
            for lane in 0..S::LANES {
                let atom = atoms[ranks[lane.min(ranks.len() - 1)] as usize];
                (slots[(first + lane) % SLOTS].atom, rows[lane]) = (atom, atom[0]);
            }
            let placed = simd.gather(&rows, |lane| lane);
            let reach = placed[3].mul_add(simd.splat(REACH_GROWTH), simd.splat(tree.slack));
            // A run of bits is the difference of two powers of two, and an f32 has room for all three runs.
            let mut bits = simd.splat(0.0);
            for axis in 0..3 {
                let centre = placed[axis] - simd.splat(corner[axis]);
                let last_in_tile = simd.splat(tile_shape::<S>()[axis] as f32 - 1.0);
                let start = bit_of_next_tile(simd, axis, centre - reach - last_in_tile);
                bits = bits + (bit_of_next_tile(simd, axis, centre + reach) - start);
            }
            let slot = (simd.load(&COUNTING) + simd.splat(first as f32)).round_to_ints();
            (slot.to_exponent() | bits.round_to_ints()).store(bytemuck::cast_slice_mut(&mut into.entries[first..]));
        }
        into.end_at::<S>(ranks.len());
    }

    #[inline(always)]
    pub fn weigh(&mut self, tree: &Tree, palette: &Palette, atoms: &List) {
        for &entry in atoms.entries() {
            let atom = tree.order.atom(self.ranks.entries[slot_of(entry)] as usize);
            for k in 0..3 {
                self.slots[slot_of(entry)].weights[k] = palette.weight(atom, k);
            }
        }
    }

    /// Computes one vector of `factor`s for each of these atoms, from `first` points after the block's `corner` on.
    /// In `exact` those along x are `odd`, and in `fast` all are scaled.
    #[inline(always)]
    pub fn tabulate<S: Simd, const EXACT: bool>(
        &mut self,
        simd: S,
        atoms: &List,
        axis: usize,
        corner: f32,
        first: usize,
    ) {
        assert!(axis < 3 && first <= SIDE - S::LANES);
        let indices = simd.load(&COUNTING[first..]) + simd.splat(corner);
        let to_integer = simd.splat(TO_INTEGER + if EXACT { 0.0 } else { SCALES[axis] as f32 });
        let last_bit = simd.splat_int(i32::from(EXACT && axis == 0));
        let slots = &mut self.slots[..SLOTS];
        // The zeros after the list stand for the first slot, whose factors are then merely computed again.
        for entries in atoms.entries[..atoms.len.next_multiple_of(ABREAST)].as_chunks::<ABREAST>().0 {
            let [mut distances, mut shifted, mut fractions, mut powers] = [[simd.splat(EXP2[0]); ABREAST]; 4];
            for at in 0..ABREAST {
                let [near, fine] = &slots[slot_of(entries[at])].atom;
                distances[at] = (indices - simd.splat(near[axis])) - simd.splat(fine[axis]);
                let exponent = distances[at] * distances[at] * simd.splat(fine[3]);
                shifted[at] = exponent + to_integer;
                fractions[at] = exponent - (shifted[at] - to_integer);
            }
            for k in 1..EXP2.len() {
                for at in 0..ABREAST {
                    powers[at] = powers[at].mul_add(fractions[at], simd.splat(EXP2[k]));
                }
            }
            for at in 0..ABREAST {
                let Slot { factors, atom: [near, _], .. } = &mut slots[slot_of(entries[at])];
                let mut bits = powers[at].to_bits() + shifted[at].to_bits().to_exponent();
                if EXACT {
                    bits = (bits - last_bit) | last_bit;
                }
                let is_near = distances[at].max(simd.splat(0.0) - distances[at]).less_than(simd.splat(near[3]));
                S::Floats::from_bits(bits).keep(is_near).store(&mut factors[axis][first..]);
            }
        }
    }
}

/// As a number, the bit of the first tile that starts after `offset`, or the one after the last tile's.
#[inline(always)]
fn bit_of_next_tile<S: Simd>(simd: S, axis: usize, offset: S::Floats) -> S::Floats {
    let side = tile_shape::<S>()[axis];
    let tile = offset.mul_add(simd.splat(1.0 / side as f32), simd.splat(0.5));
    let tile = tile.max(simd.splat(0.0)).min(simd.splat((BLOCK[axis] / side) as f32));
    let biased = tile + simd.splat(TO_INTEGER + (127 + FIRST_BIT[axis]) as f32);
    S::Floats::from_bits(biased.to_bits().to_exponent())
}
