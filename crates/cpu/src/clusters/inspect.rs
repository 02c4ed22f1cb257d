//! What the list tells of itself.

use molkern_core::clusters::ClusterList;
use molkern_core::lattice::{squared_cutoff, squared_distance};
use molkern_core::{ListStatistics, Result};

use super::halo::Offsets;
use super::{Block, List};

impl List {
    /// Calls `visit` with the slots of each pair of a block that counts.
    fn for_each_pair_in_range(&self, block: &Block, offsets: &mut Offsets, mut visit: impl FnMut(usize, usize)) {
        let (halo, cutoff2) = (&block.halo, squared_cutoff(self.spec.settings.cutoff));
        halo.localise(&self.sorted.particles, self.sorted.block_size, &self.images, offsets);
        block.tiles.for_each_pair(self.level.lanes(), |i, j| {
            if i < halo.own_atoms() {
                let coarse = |k: usize| if halo.wide { offsets.coarse[i][k] - offsets.coarse[j][k] } else { 0.0 };
                if squared_distance([0, 1, 2].map(|k| offsets.fine[i][k] - offsets.fine[j][k] + coarse(k))) < cutoff2 {
                    visit(i, j);
                }
            }
        });
    }

    fn built_blocks(&self) -> impl Iterator<Item = &Block> {
        self.blocks.iter().filter(|_| self.built.geometry.is_some())
    }
}

impl ClusterList for List {
    fn builds(&self) -> u64 {
        self.built.count
    }

    fn statistics(&self) -> Result<ListStatistics> {
        let (mut statistics, mut offsets) = (ListStatistics::default(), Offsets::default());
        (statistics.builds, statistics.prunings) = (self.built.count, self.pruned.count);
        for block in self.built_blocks() {
            let outer = if self.spec.settings.inner_skin.is_some() { &block.outer } else { &block.tiles };
            statistics.entries += block.tiles.entries.len() as u64;
            statistics.outer_entries += outer.entries.len() as u64;
            statistics.pairs_computed += block.tiles.pairs_computed(self.level.lanes());
            self.for_each_pair_in_range(block, &mut offsets, |_, _| statistics.pairs_in_range += 1);
        }
        Ok(statistics)
    }

    fn invalidate(&mut self) {
        self.outdated = true;
    }

    fn pairs_in_range(&self) -> Result<Vec<[usize; 2]>> {
        let (sorted, mut pairs, mut offsets) = (&self.sorted, Vec::new(), Offsets::default());
        for block in self.built_blocks() {
            let mut atoms = Vec::new();
            let note = |_, place: usize, _| atoms.push(sorted.atoms[place] as usize);
            block.halo.for_each_slot(&sorted.particles, sorted.block_size, &self.images, note);
            self.for_each_pair_in_range(block, &mut offsets, |i, j| pairs.push([atoms[i], atoms[j]]));
        }
        Ok(pairs)
    }
}
