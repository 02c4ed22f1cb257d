//! Pair forces. `kernels/shared/nonbonded` has the same structs.

mod formula;

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use molkern_core::backend::{ForcePlan, FrameStore, Outcome, Stage, SumStore, downcast};
use molkern_core::lattice::Images;
use molkern_core::neighbors::NeighborList;
use molkern_core::nonbonded::table::Row;
use molkern_core::nonbonded::{NonbondedPlan, NonbondedSpec};
use molkern_core::{Cell, Part, Result};

use crate::frame::{FrameView, GpuFrame};
use crate::gpu::{Address, Buffer, Gpu};
use crate::neighbors::{GpuList, LANES, ListAccess, ListView, prune_program};
use crate::program::Program;
use crate::runtime::{Kernel, Launch};
use crate::sums::{GpuSums, SumsView};
use formula::{Formula, PAIR_THREADS, Potential};

const LISTED_THREADS: usize = 128;
const COLLECT_THREADS: usize = 256;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct PairArguments {
    list: ListView,
    geometry: Address,
    lj_table: Address,
    tables: Address,
    forces: Address,
    ledger: Address,
    slot_capacity: u32,
    lj_types: u32,
    potential: Potential,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct CollectArguments {
    list: ListView,
    sums: SumsView,
    forces: Address,
    report: Address,
    slot_capacity: u32,
    limits: [u32; 2],
    padding: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct ListedArguments {
    frame: FrameView,
    sums: SumsView,
    atoms: Address,
    one_four: Address,
    charges: Address,
    alpha: f64,
    pairs: u32,
    one_four_pairs: u32,
}

fn collect_program() -> Program {
    Program::new("nonbonded/collect.cu").with("THREADS", COLLECT_THREADS)
}

fn listed_program() -> Program {
    Program::new("nonbonded/listed.cu").with("THREADS", LISTED_THREADS)
}

pub fn sample_programs() -> impl Iterator<Item = Program> {
    formula::sample_programs().chain([prune_program(), collect_program(), listed_program()])
}

pub struct GpuNonbonded {
    spec: Arc<NonbondedSpec>,
    list: GpuList,
    gpu: Gpu,
    /// By part. The fast and the slow one are compiled when they are first asked for.
    formulas: [Option<Formula>; 3],
    collect: Kernel,
    listed_kernels: [Kernel; 2],
    lj_table: Buffer<[f32; 2]>,
    tables: Buffer<Row>,
    charges: Buffer<f32>,
    listed_charges: Buffer<f64>,
    listed_atoms: Buffer<[u32; 2]>,
    one_four: Buffer<[f64; 3]>,
}

impl GpuNonbonded {
    pub fn new(gpu: &Gpu, spec: &Arc<NonbondedSpec>, charges: &[f64]) -> Result<Self> {
        let [collect] = gpu.load(&collect_program(), ["collect_pair_forces"])?;
        let mut plan = Self {
            spec: spec.clone(),
            list: GpuList::new(gpu, spec)?,
            gpu: gpu.clone(),
            formulas: [None; 3],
            collect,
            listed_kernels: gpu.load(&listed_program(), ["listed_forces", "listed_totals"])?,
            lj_table: gpu.upload(&spec.lj_table, "the LJ table")?,
            tables: gpu.upload(&spec.tables, "tabulated potentials")?,
            charges: gpu.zeros(spec.atoms(), "charges")?,
            listed_charges: gpu.zeros(spec.atoms(), "charges")?,
            listed_atoms: gpu.upload(&spec.listed.atoms, "exclusions")?,
            one_four: gpu.upload(&spec.listed.one_four, "1-4 pairs")?,
        };
        plan.formula(Part::Whole)?;
        plan.set_charges(charges)?;
        Ok(plan)
    }

    fn formula(&mut self, part: Part) -> Result<Formula> {
        match &mut self.formulas[part as usize] {
            Some(formula) => Ok(*formula),
            none => Ok(*none.insert(Formula::load(&self.gpu, &self.spec, part)?)),
        }
    }

    fn pair_launches(
        &self,
        formula: Formula,
        frame: &GpuFrame,
        sums: &GpuSums,
        list: &ListAccess,
    ) -> impl Iterator<Item = Launch> + use<> {
        let slot_capacity = list.slot_capacity as u32;
        let arguments = PairArguments {
            list: list.view,
            geometry: frame.view().geometry,
            lj_table: self.lj_table.address(),
            tables: self.tables.address(),
            forces: list.forces,
            ledger: sums.view().ledger,
            slot_capacity,
            lj_types: self.spec.type_count as u32,
            potential: formula.potential,
        };
        let [narrow, wide] = formula.kernels(sums.want);
        let blocks = (list.view.chunk_capacity as usize * LANES).div_ceil(PAIR_THREADS);
        let wide_blocks = blocks.min(list.wide_blocks * self.gpu.multiprocessors());
        let wide = (list.wide_blocks > 0).then(|| wide.launch(Stage::Pairs, wide_blocks, PAIR_THREADS, &arguments));
        let narrow = narrow.launch(Stage::Pairs, blocks, PAIR_THREADS, &arguments);

        let ListAccess { view, forces, report, limits, .. } = *list;
        let arguments =
            CollectArguments { list: view, sums: sums.view(), forces, report, slot_capacity, limits, padding: 0 };
        let blocks = (3 * list.slot_capacity).div_ceil(COLLECT_THREADS);
        [narrow].into_iter().chain(wide).chain([self.collect.launch(
            Stage::Reduce,
            blocks,
            COLLECT_THREADS,
            &arguments,
        )])
    }

    fn listed_launch(&self, frame: &GpuFrame, sums: &GpuSums) -> Option<Launch> {
        let share = self.spec.listed_share(sums.want.part());
        let arguments = ListedArguments {
            frame: frame.view(),
            sums: sums.view(),
            atoms: self.listed_atoms.address(),
            one_four: self.one_four.address(),
            charges: self.listed_charges.address(),
            alpha: share.alpha,
            pairs: share.pairs as u32,
            one_four_pairs: share.one_four as u32,
        };
        let kernel = self.listed_kernels[usize::from(sums.has_totals())];
        (share.pairs > 0)
            .then(|| kernel.launch(Stage::Listed, share.pairs.div_ceil(LISTED_THREADS), LISTED_THREADS, &arguments))
    }
}

impl ForcePlan for GpuNonbonded {
    fn set_charges(&mut self, charges: &[f64]) -> Result<()> {
        let scaled = self.spec.scaled_charges(charges);
        self.charges.write(&scaled.iter().map(|&charge| charge as f32).collect::<Vec<_>>())?;
        self.listed_charges.write(&scaled)
    }

    fn enqueue(&mut self, frame: &dyn FrameStore, sums: &mut dyn SumStore) -> Result<()> {
        let (frame, sums) = downcast::<GpuFrame, GpuSums>(frame, sums)?;
        let formula = self.formula(sums.want.part())?;
        let (mut launches, list) = self.list.update(frame, sums, self.charges.address())?;
        launches.extend(self.pair_launches(formula, frame, sums, &list));
        sums.add_branch(false, launches);
        if let Some(listed) = self.listed_launch(frame, sums) {
            sums.add_branch(false, vec![listed]);
        }
        Ok(())
    }

    fn settle(&mut self) -> Result<Outcome> {
        self.list.settle()
    }

    fn is_steady(&self, cell: Option<&Cell>) -> bool {
        self.list.is_steady(&Images::new(cell))
    }

    fn detach(&mut self) {
        self.list.detach();
    }

    fn review(&mut self, completed: bool) -> Result<()> {
        self.list.review(completed)
    }
}

impl NonbondedPlan for GpuNonbonded {
    fn list(&self) -> &dyn NeighborList {
        &self.list
    }

    fn list_mut(&mut self) -> &mut dyn NeighborList {
        &mut self.list
    }
}
