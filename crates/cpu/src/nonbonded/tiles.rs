//! What the pair kernels of both precisions share: the walk over a block's tiles, and the loading of their atoms.
//!
//! A tile's slots are gathered into vectors once, and meet the cluster's atoms one after another. Each step is done for
//! all those atoms before the next begins, so that their long chains of dependent operations overlap.

use molkern_core::Part;
use molkern_core::lattice::squared_cutoff;
use molkern_core::nonbonded::coulomb::{Screening, Split};
use molkern_core::nonbonded::{NonbondedSpec, PairTerm};

use super::cubic::Cubic;
use super::formulas::{coulomb, lennard_jones, squared_distance, with_tables};
use super::types::LjTypes;
use crate::clusters::halo::{FAR_AWAY, Offsets};
use crate::clusters::tiles::needs;
use crate::clusters::{Block, CLUSTER, HALF, SLOT_BITS, Sorted};
use crate::simd::{Floats, Quad, Simd};

/// What is the same for every block.
pub struct Interactions<'a> {
    pub spec: &'a NonbondedSpec,
    pub cutoff2: f32,
    /// That of the part in hand.
    pub screening: Option<&'a Screening>,
    /// The same, as `fast` takes it.
    pub cubic: Cubic,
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
        let screening = spec.screening(part);
        Self { spec, cutoff2, screening, cubic: Cubic::new(screening), slow, charges, types, sorted }
    }

    /// Whether there are no tables, this is not the slow part, and Coulomb goes on to the cutoff.
    pub fn are_plain(&self) -> bool {
        self.slow.is_none() && self.spec.tables.is_empty() && self.screening.is_none_or(|all| all.ends_at.is_none())
    }
}

/// One cluster, with each number repeated across a vector.
pub struct Cluster<F> {
    /// The slots of its atoms.
    pub slots: std::ops::Range<usize>,
    /// Each atom's offset and charge.
    pub fine: [[F; 4]; CLUSTER],
    pub coarse: [[F; 3]; CLUSTER],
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
    /// Those of the whole cluster, and where the tile's start if it has any.
    masks: &'a [u32],
    first: usize,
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
    next: usize,
}

impl<'a> TileQueue<'a> {
    #[inline(always)]
    pub fn new<S: Simd>(block: &'a Block, cluster: usize) -> Self {
        let (tiles, masks) = block.tiles.of_cluster(cluster);
        let entries = &block.tiles.entries[tiles.start * S::LANES..tiles.end * S::LANES];
        Self { needs: &block.tiles.needs[tiles], entries, masks, next: 0 }
    }

    pub fn len(&self) -> usize {
        self.needs.len() - self.next
    }

    /// There must be one.
    #[inline(always)]
    pub fn pop<S: Simd>(&mut self) -> Tile<'a> {
        let (needs, first) = (self.needs[self.next], self.next * S::LANES);
        self.next += 1;
        Tile { needs, entries: &self.entries[first..first + S::LANES], masks: self.masks, first }
    }
}

/// A tile against `N` atoms of a cluster.
pub struct Pairs<F, const N: usize> {
    pub d: [[F; 3]; N],
    pub r2: [F; N],
    /// The tile's own, times √k.
    pub charges: F,
}

/// Reads the atoms of one block's halo. `WIDE` is for a wide one. `PLAIN` needs [`Interactions::are_plain`].
#[derive(Clone, Copy)]
pub struct HaloReader<'a, S, const WIDE: bool, const PLAIN: bool = false> {
    pub simd: S,
    pub interactions: &'a Interactions<'a>,
    /// Both are as long as the block's other tables: a power of two.
    pub fine: &'a [Quad],
    pub coarse: &'a [Quad],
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
        let zero = self.simd.splat(0.0);
        let (fine, coarse) = ([[zero; 4]; CLUSTER], [[zero; 3]; CLUSTER]);
        let mut cluster = Cluster { slots: 0..0, fine, coarse, lj_types: [0; CLUSTER], lj_atoms: 0 };
        self.load_cluster(block, index, &mut cluster);
        cluster
    }

    #[inline(always)]
    pub fn load_cluster(self, block: &Block, index: usize, cluster: &mut Cluster<S::Floats>) {
        let (simd, sorted, first) = (self.simd, self.interactions.sorted, index * CLUSTER);
        let count = CLUSTER.min(block.halo.own_atoms() - first);
        let lj_types = &sorted.lj_types[block.halo.runs[0].block * sorted.block_size + first..];
        (cluster.slots, cluster.lj_atoms) = (first..first + count, 0);
        for i in 0..CLUSTER {
            let fine = if i < count { &self.fine[first + i] } else { &[-FAR_AWAY, 0.0, 0.0, 0.0] };
            let coarse = if WIDE && i < count { &self.coarse[first + i] } else { &[0.0; 4] };
            for k in 0..4 {
                cluster.fine[i][k] = simd.splat(fine[k]);
                if WIDE && k < 3 {
                    cluster.coarse[i][k] = simd.splat(coarse[k]);
                }
            }
        }
        for (i, &lj_type) in lj_types[..count].iter().enumerate() {
            cluster.lj_types[i] = lj_type;
            cluster.lj_atoms |= u32::from(self.interactions.slow.is_none() && sorted.has_lj(lj_type)) << i;
        }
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
            let masks = &tile.masks[tile.first..];
            for i in 0..N {
                r2[i] = r2[i].or_else(self.simd.lacks_bits(masks, 1 << (from + i)), self.simd.splat(f32::INFINITY));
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
        coulomb::<S, N, ENERGY>(self.simd, self.interactions.slow, self.interactions.screening, r2, inv_r)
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
