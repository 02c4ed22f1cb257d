//! What the list tells of itself. `kernels/shared/clusters/prune.cu` has the same struct.

use bytemuck::{Pod, Zeroable};
use molkern_core::backend::Stage;
use molkern_core::clusters::ClusterList;
use molkern_core::lattice::squared_cutoff;
use molkern_core::{Error, ListStatistics, Result};

use super::launches::SEARCH_THREADS;
use super::storage::{ListView, Sorted, Tiles};
use super::{CLUSTER, GpuList, LANES, prune_program};
use crate::frame::Geometry;
use crate::gpu::Address;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct CountArguments {
    list: ListView,
    geometry: Address,
    counts: Address,
    cutoff2: f32,
    padding: u32,
}

impl GpuList {
    fn usable(&self) -> Option<(&Sorted, &Tiles)> {
        let parts = self.sorted.as_ref().zip(self.storage.as_ref()).filter(|_| self.built && !self.unsettled);
        parts.map(|(sorted, storage)| (sorted, storage.innermost()))
    }

    /// The tiles of a list, and its pairs in range.
    fn count(&self, list: ListView) -> Result<[u64; 2]> {
        const WHAT: &str = "list statistics";
        let [kernel] = self.gpu.load(&prune_program(), ["count_list"])?;
        let geometry = self.gpu.upload(&[Geometry::new(self.images.cell.as_ref(), &self.images)], WHAT)?;
        let (counts, cutoff2) = (self.gpu.zeros(1, WHAT)?, squared_cutoff(self.spec.settings.cutoff));
        let arguments =
            CountArguments { list, geometry: geometry.address(), counts: counts.address(), cutoff2, padding: 0 };
        let blocks = (list.chunk_capacity as usize * LANES).div_ceil(SEARCH_THREADS);
        self.gpu.runtime().queue()?.run(&[kernel.launch(Stage::Prune, blocks, SEARCH_THREADS, &arguments)])?;
        counts.first()
    }
}

impl ClusterList for GpuList {
    fn builds(&self) -> u64 {
        self.builds
    }

    fn statistics(&self) -> Result<ListStatistics> {
        let mut statistics = ListStatistics::default();
        (statistics.builds, statistics.prunings) = (self.builds, if self.prune.is_some() { self.prunings } else { 0 });
        if let Some((sorted, tiles)) = self.usable() {
            let [tiles, pairs] = self.count(sorted.view(Some(tiles)))?;
            statistics.entries = tiles * LANES as u64;
            statistics.outer_entries = self.report.first()?.tiles * LANES as u64;
            (statistics.pairs_computed, statistics.pairs_in_range) = (statistics.entries * CLUSTER as u64, pairs);
        }
        Ok(statistics)
    }

    fn invalidate(&mut self) {
        self.built = false;
    }

    fn pairs_in_range(&self) -> Result<Vec<[usize; 2]>> {
        let (sorted, tiles) = self.usable().ok_or_else(|| Error::invalid("neighbour list", "it has not been built"))?;
        sorted.pairs_in_range(tiles, &self.images, squared_cutoff(self.spec.settings.cutoff))
    }
}
