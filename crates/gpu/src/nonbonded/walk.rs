//! What forces and breakdowns share: the list, the parameters, and the launches that walk the list.
//! `kernels/shared/nonbonded/arguments.cuh` has the same struct.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use molkern_core::backend::Stage;
use molkern_core::charges::ChargeArray;
use molkern_core::nonbonded::NonbondedSpec;
use molkern_core::nonbonded::table::Row;
use molkern_core::{Part, Result};

use super::formula::{PAIR_THREADS, Potential};
use super::listed::{Listed, ListedView};
use crate::clusters::{GpuList, LANES, ListAccess, ListView};
use crate::frame::GpuFrame;
use crate::gpu::{Address, Buffer, Gpu};
use crate::runtime::{Kernel, Launch};
use crate::sums::GpuSums;
use crate::transfer::plain;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct PairArguments {
    pub list: ListView,
    geometry: Address,
    lj_table: Address,
    tables: Address,
    forces: Address,
    ledger: Address,
    perturbed_tiles: Address,
    slot_capacity: u32,
    lj_types: u32,
    inert_type: u32,
    padding: u32,
    first_source: u32,
    sources: u32,
    potential: Potential,
}

pub struct Walker {
    pub spec: Arc<NonbondedSpec>,
    pub list: GpuList,
    pub gpu: Gpu,
    /// Times √k.
    pub listed_charges: Buffer<f64>,
    charges: Buffer<f32>,
    lj_table: Buffer<[f32; 2]>,
    tables: Buffer<Row>,
    listed: Listed,
}

/// One evaluation's way through the list.
pub struct Walk {
    /// Those that bring the list up to date, and then the two kernels'.
    pub launches: Vec<Launch>,
    pub list: ListAccess,
    pub arguments: PairArguments,
}

impl Walker {
    /// The kernels have `sums_per_slot` integers for each slot.
    pub fn new(gpu: &Gpu, spec: &Arc<NonbondedSpec>, sums_per_slot: usize) -> Result<Self> {
        Ok(Self {
            spec: spec.clone(),
            list: GpuList::new(gpu, spec, sums_per_slot)?,
            gpu: gpu.clone(),
            listed_charges: gpu.zeros(spec.atoms(), "charges")?,
            charges: gpu.zeros(spec.atoms(), "charges")?,
            lj_table: gpu.upload(&spec.lj_table, "the LJ table")?,
            tables: gpu.upload(&spec.tables, "tabulated potentials")?,
            listed: Listed::new(gpu, &spec.listed)?,
        })
    }

    pub fn set_charges(&mut self, charges: &[f64]) -> Result<()> {
        let scaled = self.spec.scaled_charges(charges);
        self.charges.write(&scaled.iter().map(|&charge| charge as f32).collect::<Vec<_>>())?;
        self.listed_charges.write(&scaled)
    }

    pub fn charge_arrays(&self) -> Vec<ChargeArray> {
        let factor = self.spec.settings.coulomb_constant.sqrt();
        [plain(&self.charges), plain(&self.listed_charges)].map(|array| ChargeArray { factor, ..array }).into()
    }

    pub fn listed(&self, part: Part) -> ListedView {
        self.listed.view(self.spec.listed_share(part), &self.listed_charges)
    }

    /// The kernels are for narrow and for wide chunks. Only a breakdown has `sources`.
    pub fn walk(
        &mut self,
        frame: &GpuFrame,
        sums: &mut GpuSums,
        ([narrow, wide], potential): ([Kernel; 2], Potential),
        sources: Range<usize>,
    ) -> Result<Walk> {
        let (mut launches, list) = self.list.update(frame, sums, self.charges.address())?;
        let arguments = PairArguments {
            list: list.view,
            geometry: frame.view().geometry,
            lj_table: self.lj_table.address(),
            tables: self.tables.address(),
            forces: list.forces,
            ledger: sums.view().ledger,
            perturbed_tiles: list.perturbed_tiles,
            slot_capacity: list.slot_capacity as u32,
            lj_types: self.spec.type_count as u32,
            inert_type: self.list.inert_type,
            padding: 0,
            first_source: sources.start as u32,
            sources: sources.len() as u32,
            potential,
        };
        let blocks = (list.view.chunk_capacity as usize * LANES).div_ceil(PAIR_THREADS);
        launches.push(narrow.launch(Stage::Pairs, blocks, PAIR_THREADS, &arguments));
        if list.wide_blocks > 0 {
            let blocks = blocks.min(list.wide_blocks * self.gpu.multiprocessors());
            launches.push(wide.launch(Stage::Pairs, blocks, PAIR_THREADS, &arguments));
        }
        Ok(Walk { launches, list, arguments })
    }
}
