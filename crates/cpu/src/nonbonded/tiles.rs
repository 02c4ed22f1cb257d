//! What the pair kernels of both precisions share: the walk over a block's tiles, and the loading of their atoms.
//!
//! A tile's slots are gathered into vectors once, and meet the cluster's atoms one after another. Each step is done for
//! all those atoms before the next begins, so that their long chains of dependent operations overlap.

use molkern_core::Part;
use molkern_core::lattice::squared_cutoff;
use molkern_core::nonbonded::coulomb::{Screening, Split};
use molkern_core::nonbonded::{NonbondedSpec, PairTerm};

use super::formulas::{coulomb, lennard_jones, squared_distance, with_tables};
use super::types::LjTypes;
use crate::neighbors::halo::{FAR_AWAY, Offsets};
use crate::neighbors::tiles::needs;
use crate::neighbors::{Block, CLUSTER, SLOT_BITS, Sorted};
use crate::simd::{Floats, Quad, Simd};

pub const HALF: usize = CLUSTER / 2;

/// What is the same for every block.
pub struct Interactions<'a> {
    pub spec: &'a NonbondedSpec,
    pub cutoff2: f32,
    /// That of the part in hand.
    pub screening: Option<&'a Screening>,
    /// Set for the slow part, which has no Lennard-Jones.
    pub slow: Option<Split>,
    /// Times √k, in the caller's order.
    pub charges: &'a [f64],
    pub types: &'a LjTypes,
    pub sorted: &'a Sorted,
}

impl<'a> Interactions<'a> {
    pub fn new(
        spec: &'a NonbondedSpec,
        part: Part,
        charges: &'a [f64],
        types: &'a LjTypes,
        sorted: &'a Sorted,
    ) -> Self {
        let (cutoff2, slow) = (squared_cutoff(spec.settings.cutoff), (part == Part::Slow).then_some(spec.split));
        Self { spec, cutoff2, screening: spec.screening(part), slow, charges, types, sorted }
    }
}

/// One cluster, with each number repeated across a vector.
pub struct Cluster<F> {
    /// The slots of its atoms.
    pub slots: std::ops::Range<usize>,
    fine: [[F; 4]; CLUSTER],
    coarse: [[F; 3]; CLUSTER],
    lj_types: [u16; CLUSTER],
    /// A bit for each atom that has Lennard-Jones.
    lj_atoms: u32,
}

impl<F: Floats> Cluster<F> {
    /// Times √k.
    #[inline(always)]
    pub fn charge(&self, i: usize) -> F {
        self.fine[i][3]
    }

    /// A bit for each of the `count` atoms from `from` on that has Lennard-Jones with some of the tile.
    #[inline(always)]
    pub fn lj_atoms(&self, tile: Tile, from: usize, count: usize) -> u32 {
        if tile.needs & needs::LJ != 0 { self.lj_atoms >> from & ((1 << count) - 1) } else { 0 }
    }
}

/// One tile's part of the list.
#[derive(Clone, Copy)]
pub struct Tile<'a> {
    needs: u8,
    pub entries: &'a [u32],
    masks: &'a [u32],
}

impl Tile<'_> {
    /// The first atom of the only half of the cluster that the tile needs, or `None` if it needs both.
    #[inline(always)]
    pub fn only_half(self) -> Option<usize> {
        let both = self.needs & needs::BOTH_HALVES == needs::BOTH_HALVES;
        (!both).then_some(if self.needs & needs::FIRST_HALF != 0 { 0 } else { HALF })
    }
}

/// The tiles of one cluster that are still to do.
pub struct TileQueue<'a> {
    needs: &'a [u8],
    entries: &'a [u32],
    masks: &'a [u32],
}

impl<'a> TileQueue<'a> {
    #[inline(always)]
    pub fn new<S: Simd>(block: &'a Block, cluster: usize) -> Self {
        let (tiles, masks) = block.tiles.of_cluster(cluster);
        let entries = &block.tiles.entries[tiles.start * S::LANES..tiles.end * S::LANES];
        Self { needs: &block.tiles.needs[tiles], entries, masks }
    }

    pub fn len(&self) -> usize {
        self.needs.len()
    }

    /// There must be one.
    #[inline(always)]
    pub fn pop<S: Simd>(&mut self) -> Tile<'a> {
        let (entries, rest) = self.entries.split_at(S::LANES);
        let tile = Tile { needs: self.needs[0], entries, masks: self.masks };
        (self.needs, self.entries) = (&self.needs[1..], rest);
        if tile.needs & needs::MASKS != 0 {
            self.masks = &self.masks[S::LANES..];
        }
        tile
    }
}

/// A tile against `N` atoms of a cluster.
pub struct Pairs<F, const N: usize> {
    pub d: [[F; 3]; N],
    pub r2: [F; N],
    /// The tile's own, times √k.
    pub charges: F,
}

/// Reads the atoms of one block's halo. `WIDE` is for a wide one. `PLAIN` rules out tables and the slow part.
#[derive(Clone, Copy)]
pub struct HaloReader<'a, S, const WIDE: bool, const PLAIN: bool = false> {
    pub simd: S,
    pub interactions: &'a Interactions<'a>,
    /// Both are as long as the block's other tables: a power of two.
    fine: &'a [Quad],
    coarse: &'a [Quad],
    pub slot_mask: usize,
}

impl<'a, S: Simd, const WIDE: bool, const PLAIN: bool> HaloReader<'a, S, WIDE, PLAIN> {
    #[inline(always)]
    pub fn new(simd: S, interactions: &'a Interactions<'a>, block: &Block, offsets: &'a Offsets) -> Self {
        let slot_mask = block.halo.table_len() - 1;
        let coarse = if WIDE { &offsets.coarse[..slot_mask + 1] } else { &[] };
        Self { simd, interactions, fine: &offsets.fine[..slot_mask + 1], coarse, slot_mask }
    }

    #[inline(always)]
    pub fn cluster(self, block: &Block, index: usize) -> Cluster<S::Floats> {
        let (simd, sorted, zero) = (self.simd, self.interactions.sorted, self.simd.splat(0.0));
        let first = index * CLUSTER;
        let count = CLUSTER.min(block.halo.own_atoms() - first);
        let mut cluster = Cluster {
            slots: first..first + count,
            fine: [[simd.splat(-FAR_AWAY), zero, zero, zero]; CLUSTER],
            coarse: [[zero; 3]; CLUSTER],
            lj_types: [0; CLUSTER],
            lj_atoms: 0,
        };
        let lj_types = &sorted.lj_types[block.halo.runs[0].block * sorted.block_size + first..];
        for i in 0..count {
            for k in 0..4 {
                cluster.fine[i][k] = simd.splat(self.fine[first + i][k]);
                if WIDE && k < 3 {
                    cluster.coarse[i][k] = simd.splat(self.coarse[first + i][k]);
                }
            }
            cluster.lj_types[i] = lj_types[i];
            cluster.lj_atoms |= u32::from(self.interactions.slow.is_none() && sorted.has_lj(lj_types[i])) << i;
        }
        cluster
    }

    /// The displacements of the `N` atoms of the cluster that start at `from`.
    #[inline(always)]
    pub fn pairs<const N: usize>(self, tile: Tile, cluster: &Cluster<S::Floats>, from: usize) -> Pairs<S::Floats, N> {
        let (simd, zero) = (self.simd, self.simd.splat(0.0));
        let slot = |lane: usize| tile.entries[lane] as usize & self.slot_mask;
        let fine = simd.gather(self.fine, slot);
        let coarse = if WIDE { simd.gather(self.coarse, slot) } else { [zero; 4] };
        let (mut d, mut r2) = ([[zero; 3]; N], [zero; N]);
        for i in 0..N {
            for axis in 0..3 {
                d[i][axis] = cluster.fine[from + i][axis] - fine[axis];
                if WIDE {
                    d[i][axis] = d[i][axis] + (cluster.coarse[from + i][axis] - coarse[axis]);
                }
            }
            r2[i] = squared_distance(d[i]);
        }
        Pairs { d, r2, charges: fine[3] }
    }

    /// Makes the squared distances of masked pairs infinite, so that they fail the cutoff test.
    #[inline(always)]
    pub fn apply_masks<const N: usize>(self, tile: Tile, from: usize, r2: &mut [S::Floats; N]) {
        if tile.needs & needs::MASKS != 0 {
            for i in 0..N {
                r2[i] =
                    r2[i].or_else(self.simd.lacks_bits(tile.masks, 1 << (from + i)), self.simd.splat(f32::INFINITY));
            }
        }
    }

    /// Pairs of unit charges. The energies are meaningful if `ENERGY` is set.
    #[inline(always)]
    pub fn coulomb<const N: usize, const ENERGY: bool>(
        self,
        r2: &[S::Floats; N],
        inv_r: &[S::Floats; N],
    ) -> PairTerm<[S::Floats; N]> {
        let slow = if PLAIN { None } else { self.interactions.slow };
        coulomb::<S, N, ENERGY>(self.simd, slow, self.interactions.screening, r2, inv_r)
    }

    /// Lennard-Jones, or the tabulated potential, of atom `i` of the cluster with a tile.
    #[inline(always)]
    pub fn short_range(
        self,
        tile: Tile,
        cluster: &Cluster<S::Floats>,
        i: usize,
        [r2, inv_r]: [S::Floats; 2],
    ) -> PairTerm<S::Floats> {
        let (spec, coefficients) = (self.interactions.spec, self.lj_coefficients(tile, cluster, i));
        let term = lennard_jones(self.simd, &spec.lj_form, coefficients, r2, inv_r);
        if PLAIN || spec.tables.is_empty() {
            term
        } else {
            with_tables(self.simd, &spec.tables, coefficients, r2, inv_r, term)
        }
    }

    #[inline(always)]
    fn lj_coefficients(self, tile: Tile, cluster: &Cluster<S::Floats>, i: usize) -> [S::Floats; 2] {
        let (simd, types, lj_type) = (self.simd, self.interactions.types, cluster.lj_types[i]);
        if tile.needs & needs::RARE_TYPE != 0 {
            return simd.gather_pairs(types.row(lj_type), |lane| (tile.entries[lane] >> SLOT_BITS) as usize);
        }
        let [a, b] = types.head(lj_type);
        [simd.permute(a, tile.entries, SLOT_BITS), simd.permute(b, tile.entries, SLOT_BITS)]
    }
}
