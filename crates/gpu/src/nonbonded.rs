//! Pair forces. `kernels/shared/nonbonded` has the same structs.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use molkern_core::backend::{ForcePlan, FrameStore, Outcome, Stage, SumStore, downcast};
use molkern_core::lattice::squared_cutoff;
use molkern_core::neighbors::NeighborList;
use molkern_core::nonbonded::coulomb::{MAX_DEGREE, Screening};
use molkern_core::nonbonded::exact::FORCE_BITS;
use molkern_core::nonbonded::lj::LjForm;
use molkern_core::nonbonded::{NonbondedPlan, NonbondedSpec};
use molkern_core::{Precision, Result, Switch};

use crate::frame::{FrameView, GpuFrame};
use crate::gpu::{Address, Buffer, Gpu};
use crate::neighbors::{GpuList, LANES, ListAccess, ListView, MAX_CHUNK_TILES};
use crate::program::Program;
use crate::runtime::{Kernel, Launch};
use crate::sums::{GpuSums, SumsView};

/// Small blocks free their registers soon for PME's kernels. On an H100, 128 threads are no faster.
const PAIR_THREADS: usize = 64;
const LISTED_THREADS: usize = 128;
const COLLECT_THREADS: usize = 256;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct PairArguments {
    list: ListView,
    geometry: Address,
    lj_table: Address,
    forces: Address,
    ledger: Address,
    slot_capacity: u32,
    lj_types: u32,
    potential: Potential,
}

/// The constants of the pair formulas.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Potential {
    cutoff2: f32,
    lj: [[f32; 2]; 3],
    screening_scale: f32,
    screening_ends_at: f32,
    force: [f32; MAX_DEGREE + 1],
    energy: [f32; MAX_DEGREE + 1],
    padding: u32,
}

impl Potential {
    fn new(spec: &NonbondedSpec) -> Self {
        let lj = match spec.lj_form {
            LjForm::Truncated => Default::default(),
            LjForm::Charmm { scale, offset } | LjForm::Quintic { scale, offset } => [[scale; 2], [offset; 2], [0.0; 2]],
            LjForm::Force { scale, at_cutoff, shift } => [scale, at_cutoff, shift],
        };
        let mut potential = Self { cutoff2: squared_cutoff(spec.settings.cutoff), lj, ..Self::zeroed() };
        if let Some(Screening { scale, ends_at, force, energy }) = &spec.screening {
            (potential.screening_scale, potential.screening_ends_at) = (*scale, ends_at.unwrap_or(f32::INFINITY));
            potential.force[..force.len()].copy_from_slice(force);
            potential.energy[..energy.len()].copy_from_slice(energy);
        }
        potential
    }
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct CollectArguments {
    list: ListView,
    sums: SumsView,
    forces: Address,
    report: Address,
    slot_capacity: u32,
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

fn pair_program(precision: Precision, form: LjForm, screening: Option<&Screening>) -> Program {
    let form = match form {
        LjForm::Truncated => 0,
        LjForm::Charmm { .. } => 1,
        LjForm::Quintic { .. } => 2,
        LjForm::Force { .. } => 3,
    };
    let program = match precision {
        Precision::Exact => Program::new("nonbonded/exact_pairs.cu")
            .with("FORCE_BITS", FORCE_BITS)
            .with("MAX_CHUNK_TILES", MAX_CHUNK_TILES),
        _ => Program::new("nonbonded/pairs.cu"),
    };
    program
        .with("THREADS", PAIR_THREADS)
        .with("LJ_FORM", form)
        .with("DEGREE", screening.map_or(0, Screening::degree))
        .with("SCREENING_ENDS", u32::from(screening.is_some_and(|screening| screening.ends_at.is_some())))
}

/// The kernels for forces, with energies, and with the virial too; then the first and the last of those for wide chunks.
fn pair_kernel_names(precision: Precision) -> [&'static str; 5] {
    match precision {
        Precision::Exact => [
            "exact_pair_forces",
            "exact_pair_totals",
            "exact_pair_totals",
            "wide_exact_pair_forces",
            "wide_exact_pair_totals",
        ],
        _ => ["pair_forces", "pair_energies", "pair_virials", "wide_pair_forces", "wide_pair_virials"],
    }
}

fn collect_program() -> Program {
    Program::new("nonbonded/collect.cu").with("THREADS", COLLECT_THREADS)
}

fn listed_program() -> Program {
    Program::new("nonbonded/listed.cu").with("THREADS", LISTED_THREADS)
}

pub fn sample_programs() -> impl Iterator<Item = Program> {
    let switches = [Switch::None, Switch::Force(10.0), Switch::Charmm(10.0), Switch::Quintic(10.0)];
    let screenings =
        [Some(0.219), Some(0.26), Some(0.5), None].map(|alpha| alpha.map(|alpha| Screening::new(alpha, 12.0)));
    let pairs = switches.into_iter().zip(screenings);
    let pairs = pairs.flat_map(|(switch, screening)| {
        [Precision::Fast, Precision::Exact]
            .map(|precision| pair_program(precision, LjForm::new(switch, 12.0), screening.as_ref()))
    });
    pairs.chain([collect_program(), listed_program()])
}

pub struct GpuNonbonded {
    spec: Arc<NonbondedSpec>,
    list: GpuList,
    potential: Potential,
    multiprocessors: usize,
    pair_kernels: [Kernel; 5],
    collect: Kernel,
    listed_kernels: [Kernel; 2],
    lj_table: Buffer<[f32; 2]>,
    charges: Buffer<f32>,
    listed_charges: Buffer<f64>,
    listed_atoms: Buffer<[u32; 2]>,
    one_four: Buffer<[f64; 3]>,
}

impl GpuNonbonded {
    pub fn new(gpu: &Gpu, spec: &Arc<NonbondedSpec>, charges: &[f64]) -> Result<Self> {
        let precision = spec.settings.precision;
        let pairs = pair_program(precision, spec.lj_form, spec.screening.as_ref());
        let [collect] = gpu.load(&collect_program(), ["collect_pair_forces"])?;
        let mut plan = Self {
            spec: spec.clone(),
            list: GpuList::new(gpu, spec)?,
            potential: Potential::new(spec),
            multiprocessors: gpu.multiprocessors(),
            pair_kernels: gpu.load(&pairs, pair_kernel_names(precision))?,
            collect,
            listed_kernels: gpu.load(&listed_program(), ["listed_forces", "listed_totals"])?,
            lj_table: gpu.upload(&spec.lj_table, "the LJ table")?,
            charges: gpu.zeros(spec.atoms(), "charges")?,
            listed_charges: gpu.zeros(spec.atoms(), "charges")?,
            listed_atoms: gpu.upload(&spec.listed.atoms, "exclusions")?,
            one_four: gpu.upload(&spec.listed.one_four, "1-4 pairs")?,
        };
        plan.set_charges(charges)?;
        Ok(plan)
    }

    fn pair_launches(&self, frame: &GpuFrame, sums: &GpuSums, list: &ListAccess) -> impl Iterator<Item = Launch> {
        let slot_capacity = list.slot_capacity as u32;
        let arguments = PairArguments {
            list: list.view,
            geometry: frame.view().geometry,
            lj_table: self.lj_table.address(),
            forces: list.forces,
            ledger: sums.view().ledger,
            slot_capacity,
            lj_types: self.spec.type_count as u32,
            potential: self.potential,
        };
        let [forces, energies, virials, wide_forces, wide_virials] = self.pair_kernels;
        let (narrow, wide) = match (sums.want.energy(), sums.want.virial()) {
            (false, false) => (forces, wide_forces),
            (true, false) => (energies, wide_virials),
            (_, true) => (virials, wide_virials),
        };
        let blocks = (list.view.chunk_capacity as usize * LANES).div_ceil(PAIR_THREADS);
        let wide = list
            .wide
            .then(|| wide.launch(Stage::Pairs, blocks.min(32 * self.multiprocessors), PAIR_THREADS, &arguments));
        let narrow = narrow.launch(Stage::Pairs, blocks, PAIR_THREADS, &arguments);

        let ListAccess { view, forces, report, .. } = *list;
        let arguments = CollectArguments { list: view, sums: sums.view(), forces, report, slot_capacity, padding: 0 };
        let blocks = (3 * list.slot_capacity).div_ceil(COLLECT_THREADS);
        [narrow].into_iter().chain(wide).chain([self.collect.launch(
            Stage::Reduce,
            blocks,
            COLLECT_THREADS,
            &arguments,
        )])
    }

    fn listed_launch(&self, frame: &GpuFrame, sums: &GpuSums) -> Launch {
        let pairs = self.listed_atoms.len();
        let arguments = ListedArguments {
            frame: frame.view(),
            sums: sums.view(),
            atoms: self.listed_atoms.address(),
            one_four: self.one_four.address(),
            charges: self.listed_charges.address(),
            alpha: self.spec.alpha(),
            pairs: pairs as u32,
            one_four_pairs: self.one_four.len() as u32,
        };
        let kernel = self.listed_kernels[usize::from(sums.has_totals())];
        kernel.launch(Stage::Listed, pairs.div_ceil(LISTED_THREADS), LISTED_THREADS, &arguments)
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
        let (mut launches, list) = self.list.update(frame, self.charges.address())?;
        launches.extend(self.pair_launches(frame, sums, &list));
        sums.add_branch(false, launches);
        if self.listed_atoms.len() > 0 {
            sums.add_branch(false, vec![self.listed_launch(frame, sums)]);
        }
        Ok(())
    }

    fn settle(&mut self) -> Result<Outcome> {
        self.list.settle()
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
