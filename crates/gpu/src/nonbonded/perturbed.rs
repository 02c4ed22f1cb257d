//! The pairs that have an appearing or a vanishing atom. `kernels/shared/alchemy` has the same structs.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use molkern_core::alchemy::State;
use molkern_core::alchemy::totals::place;
use molkern_core::backend::Stage;
use molkern_core::nonbonded::Perturbation;
use molkern_core::nonbonded::coulomb::Screening;
use molkern_core::nonbonded::exact::FORCE_BITS;
use molkern_core::{Part, Result};

use super::formula::form_number;
use super::listed::{Listed, ListedView};
use super::walk::{PairArguments, Walker};
use crate::clusters::LANES;
use crate::frame::{FrameView, GpuFrame};
use crate::gpu::{Address, Gpu};
use crate::program::Program;
use crate::runtime::{Kernel, Launch};
use crate::stretchy::Stretchy;
use crate::sums::{Current, GpuSums, SumsView, TalliesView};

const THREADS: usize = 128;
/// As many as are resident at once.
const BLOCKS_PER_MULTIPROCESSOR: usize = 4;
const WHAT: &str = "the weights of λ";

type DeviceState = [[f64; 3]; 2];

fn device_state(state: &State) -> DeviceState {
    state.map(|weights| [weights.electrostatic, weights.lj, weights.shift])
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Path {
    own: Address,
    foreign: Address,
    tallies: TalliesView,
    soft_core: f64,
    foreign_states: u32,
    decouple: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct PerturbedArguments {
    pairs: PairArguments,
    path: Path,
    /// The form of Lennard-Jones, the polynomials' degree, whether the part is the slow one, and padding.
    forms: [u32; 4],
    has_totals: u32,
    padding: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct PerturbedListedArguments {
    frame: FrameView,
    sums: SumsView,
    listed: ListedView,
    types: Address,
    path: Path,
    has_totals: u32,
    padding: u32,
}

pub fn program() -> Program {
    Program::new("alchemy/perturbed.cu")
        .with("THREADS", THREADS)
        .with("FORCE_BITS", FORCE_BITS)
        .with("DIRECT_PLACE", place::DIRECT)
        .with("COULOMB_ONE_FOUR_PLACE", place::COULOMB_ONE_FOUR)
        .with("EXCLUSION_PLACE", place::EXCLUSION)
        .with("LJ_SLOPE_PLACE", place::LJ_SLOPE)
        .with("LJ_PLACE", place::lj(0))
}

pub struct Perturbed {
    kernels: [Kernel; 2],
    listed: Listed,
    /// That of the λ in hand, then the foreign ones.
    pub states: Arc<[State]>,
    pub own: Current<DeviceState>,
    foreign: Stretchy<DeviceState>,
    /// What that holds.
    uploaded: Vec<State>,
}

impl Perturbed {
    pub fn new(gpu: &Gpu, perturbation: &Perturbation) -> Result<Self> {
        Ok(Self {
            kernels: gpu.load(&program(), ["perturbed_pairs", "perturbed_listed"])?,
            listed: Listed::new(gpu, &perturbation.listed)?,
            states: Arc::new([State::default()]),
            own: Current::new(gpu, WHAT)?,
            foreign: Stretchy::default(),
            uploaded: Vec::new(),
        })
    }

    /// The launch that follows the pair kernel, and that of the scaled 1-4 pairs and exclusions.
    pub fn launches(
        &mut self,
        (walker, perturbation): (&Walker, &Perturbation),
        frame: &GpuFrame,
        sums: &mut GpuSums,
        pairs: PairArguments,
    ) -> Result<(Launch, Option<Launch>)> {
        let (spec, part, has_totals) = (&walker.spec, sums.want.part(), sums.has_totals().into());
        let path = self.path(&walker.gpu, perturbation, sums)?;
        let degree = spec.screening(part).map_or(0, Screening::degree) as u32;
        let forms = [form_number(spec.lj_form), degree, (part == Part::Slow).into(), 0];
        let most = (pairs.list.tile_capacity as usize * LANES).div_ceil(THREADS);
        let blocks = most.min(BLOCKS_PER_MULTIPROCESSOR * walker.gpu.multiprocessors());
        let arguments = PerturbedArguments { pairs, path, forms, has_totals, padding: 0 };
        let in_list = self.kernels[0].launch(Stage::Perturbed, blocks, THREADS, &arguments);

        let listed = self.listed.view(perturbation.listed.share(part, spec.alpha()), &walker.listed_charges);
        let (frame, types, blocks) = (frame.view(), walker.list.types(), (listed.pairs as usize).div_ceil(THREADS));
        let arguments =
            PerturbedListedArguments { frame, sums: sums.view(), listed, types, path, has_totals, padding: 0 };
        Ok((in_list, (blocks > 0).then(|| self.kernels[1].launch(Stage::Listed, blocks, THREADS, &arguments))))
    }

    fn path(&mut self, gpu: &Gpu, perturbation: &Perturbation, sums: &mut GpuSums) -> Result<Path> {
        let foreign = &self.states[1..];
        if foreign != self.uploaded {
            self.uploaded.clear();
            self.foreign.fit(gpu, foreign.len(), WHAT)?;
            self.foreign.write(&foreign.iter().map(device_state).collect::<Vec<_>>())?;
            self.uploaded.extend_from_slice(foreign);
        }
        sums.state = self.own.set(sums, device_state(&self.states[0]))?;
        Ok(Path {
            own: sums.state,
            foreign: self.foreign.address(),
            tallies: sums.tallies(),
            soft_core: perturbation.partitions.schedule.soft_core,
            foreign_states: if sums.want.energy() { foreign.len() as u32 } else { 0 },
            decouple: perturbation.partitions.decouple.into(),
        })
    }
}
