//! The sums of an evaluation, and the batch that fills them. `kernels/shared/common` has the same structs.

mod current;
mod streaming;
mod tallies;

use bytemuck::{Pod, Zeroable};
use molkern_core::backend::{Integers, RawTotals, Stage, Streaming, SumStore};
use molkern_core::vector::Vector;
use molkern_core::{Result, Want, fixed, lattice};

use crate::clusters::SlotForces;
use crate::gpu::{Address, Buffer, Gpu};
use crate::program::Program;
use crate::runtime::{Batch, Branch, Kernel, Launch, Queue};
pub use current::Current;
use streaming::{STORED_WORDS, Watcher};
use tallies::Tallies;
pub use tallies::{TALLY_COPIES, TalliesView};

pub const TOTAL_COPIES: usize = 64;
pub const TOTAL_WORDS: usize = 16;
const THREADS: usize = 256;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Ledger {
    troubles: [u32; 2],
    last_worst: u64,
    load: u64,
    worst: u64,
    totals: [[[u64; 2]; TOTAL_WORDS]; TOTAL_COPIES],
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Report {
    load: u64,
    worst: u64,
    totals: [[i64; 2]; TOTAL_WORDS],
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct SumsView {
    pub forces: Address,
    pub ledger: Address,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct FinishArguments {
    sums: SumsView,
    pairs: SlotForces,
    forces: Address,
    report: Address,
    tallies: TalliesView,
    tally_values: Address,
    components: u32,
    has_totals: u32,
    keeps_integers: u32,
    padding: u32,
}

pub fn program() -> Program {
    Program::new("common/finish.cu")
        .with("THREADS", THREADS)
        .with("STORED_WORDS", STORED_WORDS)
        .with("MAX_COORDINATE", lattice::MAX_COORDINATE as u32)
}

pub struct GpuSums {
    queue: Box<dyn Queue>,
    gpu: Gpu,
    finish: Kernel,
    collect: Kernel,
    /// What the pair kernels of this evaluation leave by slot.
    by_slot: Vec<SlotForces>,
    /// There is one from the first step on a caller's memory on.
    watcher: Option<Watcher>,
    /// These two are zero between evaluations.
    accumulators: Buffer<[i64; 3]>,
    ledger: Buffer<Ledger>,
    tallies: Option<Tallies>,
    forces: Buffer<Vector>,
    report: Buffer<Report>,
    batch: Batch,
    pub want: Want,
    /// Where a transformation keeps the weights of its λ, for the record of a failed step. Otherwise it is null.
    pub state: Address,
    keeps_integers: bool,
    timed: bool,
    times: Vec<(Stage, f64)>,
    /// Set while a batch is unfinished. If one fails midway, the sums are not zero.
    interrupted: bool,
    /// Whether the whole of this evaluation's batch was started.
    submitted: bool,
}

impl GpuSums {
    pub fn new(gpu: &Gpu, atoms: usize) -> Result<Self> {
        let [finish, collect] = gpu.load(&program(), ["finish_sums", "collect_pair_forces"])?;
        Ok(Self {
            queue: gpu.runtime().queue()?,
            gpu: gpu.clone(),
            finish,
            collect,
            by_slot: Vec::new(),
            watcher: None,
            accumulators: gpu.zeros(atoms, "force sums")?,
            ledger: gpu.zeros(1, "energy sums")?,
            tallies: None,
            forces: gpu.zeros(atoms, "forces")?,
            report: gpu.report()?,
            batch: Batch::default(),
            want: Want::FORCES,
            state: 0,
            keeps_integers: false,
            timed: false,
            times: Vec::new(),
            interrupted: false,
            submitted: false,
        })
    }

    pub fn view(&self) -> SumsView {
        SumsView { forces: self.accumulators.address(), ledger: self.ledger.address() }
    }

    pub fn tallies(&self) -> TalliesView {
        self.tallies.as_ref().map_or(TalliesView::zeroed(), Tallies::view)
    }

    /// Whether the energy or the virial is asked for.
    pub fn has_totals(&self) -> bool {
        self.want.has_totals()
    }

    /// Adds launches that run in order, beside those of the other branches.
    pub fn add_branch(&mut self, urgent: bool, launches: Vec<Launch>) {
        self.batch.branches.push(Branch { urgent, launches });
    }

    /// Adds a launch that waits for all branches.
    pub fn add_to_tail(&mut self, launch: Launch) {
        self.batch.tail.push(launch);
    }

    /// Has a list's forces added after all branches, and its report made.
    pub fn collect(&mut self, forces: SlotForces) {
        self.by_slot.push(forces);
    }

    /// Makes these launches the whole of the evaluation that has begun, and waits for it.
    pub fn run(&mut self, launches: Vec<Launch>) -> Result<()> {
        self.add_branch(true, launches);
        let submitted = self.submit();
        submitted.and(self.wait().map(drop))
    }

    fn read_ledger(&self) -> Result<fixed::Ledger> {
        let Report { load, worst, totals } = self.report.first()?;
        Ok(fixed::Ledger { totals: std::array::from_fn(|word| fixed::from_halves(totals[word])), load, worst })
    }
}

impl SumStore for GpuSums {
    fn set_tallies(&mut self, count: usize) -> Result<()> {
        if self.tallies.as_ref().is_none_or(|tallies| tallies.count() != count) {
            self.tallies = Some(Tallies::new(&self.gpu, count, self.keeps_integers)?);
        }
        Ok(())
    }

    fn begin(&mut self, want: Want, timed: bool) -> Result<()> {
        if self.interrupted {
            // What is left of that batch has failed once already.
            let _ = self.queue.wait();
            self.accumulators.clear()?;
            self.ledger.clear()?;
            self.tallies.as_mut().map_or(Ok(()), Tallies::clear)?;
            self.interrupted = false;
        }
        (self.want, self.timed, self.submitted) = (want, timed, false);
        self.batch.branches.clear();
        self.batch.tail.clear();
        self.by_slot.clear();
        Ok(())
    }

    fn submit(&mut self) -> Result<()> {
        let components = 3 * self.forces.len();
        let arguments = FinishArguments {
            sums: self.view(),
            pairs: self.by_slot.pop().unwrap_or(SlotForces::zeroed()),
            forces: self.forces.address(),
            report: self.report.address(),
            tallies: self.tallies(),
            tally_values: self.tallies.as_ref().map_or(0, |tallies| tallies.values.address()),
            components: components as u32,
            has_totals: self.has_totals().into(),
            keeps_integers: self.keeps_integers.into(),
            padding: 0,
        };
        let launch =
            |kernel: Kernel, arguments| kernel.launch(Stage::Reduce, components.div_ceil(THREADS), THREADS, &arguments);
        // The last kernel serves one list, which is all that most evaluations have.
        self.batch
            .tail
            .extend(self.by_slot.drain(..).map(|pairs| launch(self.collect, FinishArguments { pairs, ..arguments })));
        self.add_to_tail(launch(self.finish, arguments));
        self.interrupted = true;
        if self.timed {
            let stages = self.batch.launches().map(|launch| launch.stage);
            self.times = stages.zip(self.queue.run_timed(&self.batch)?).collect();
        } else {
            self.queue.submit(&self.batch)?;
        }
        self.submitted = true;
        Ok(())
    }

    fn wait(&mut self) -> Result<RawTotals> {
        self.queue.wait().inspect_err(|_| (self.interrupted, self.submitted) = (true, false))?;
        self.interrupted &= !self.submitted;
        let tallies = self.tallies.as_ref().filter(|_| !self.keeps_integers);
        let tallies = tallies.map_or(Ok(Vec::new()), |tallies| tallies.values.to_vec())?;
        Ok(RawTotals { times: std::mem::take(&mut self.times), tallies, ..self.read_ledger()?.raw_totals() })
    }

    fn read_forces(&self, forces: &mut [Vector]) -> Result<()> {
        self.forces.read(forces)
    }

    fn forces_address(&self) -> Option<u64> {
        Some(self.forces.address())
    }

    fn keep_integers(&mut self) {
        self.keeps_integers = true;
    }

    fn read_integers(&self, forces: &mut [[i64; 3]]) -> Result<Integers> {
        self.forces.read(bytemuck::cast_slice_mut(forces))?;
        let mut integers = Integers { ledger: self.read_ledger()?, tallies: Vec::new() };
        if self.has_totals() {
            integers.tallies = self.tallies.as_ref().map_or(Ok(Vec::new()), Tallies::read_integers)?;
        } else {
            // The report still has those of an earlier evaluation.
            integers.ledger.totals = Default::default();
        }
        Ok(integers)
    }

    fn streaming(&mut self) -> Option<&mut dyn Streaming> {
        Some(self)
    }
}
