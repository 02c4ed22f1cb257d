//! A GPU [`Runtime`] that runs the real kernel sources on the host, with a fiber per thread.
//!
//! A wave runs as far as it can before the next one starts, and blocks run one after another. So a missing barrier
//! gives a wrong result in one of the two [`Order`]s, where a GPU might hide it. Shared memory starts as NaNs.
//! Threads that disagree on a barrier or a group call fail the batch. With libasan preloaded, an overrun aborts.
#![allow(unsafe_code)]

mod compiler;
mod memory;
mod module;
mod queue;
#[cfg(test)]
mod tests;

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use molkern_core::{Error, Result};
use molkern_gpu::runtime::{Batch, Kernel, Launch, Memory, Placement, Queue, Runtime};

use memory::{Allocation, Budget};
use module::Module;
use queue::HostQueue;

/// The bytes that an emulated device claims to have, unless a test sets a lower limit.
const MEMORY: usize = 4 << 30;

/// The order of the lanes, the waves, the blocks and a batch's branches.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// Lowest first. A batch runs as early as it may: when it is submitted.
    Forward,
    /// Highest first. A batch runs as late as it may: when it is waited for.
    Reverse,
}

/// One emulated GPU. Clones refer to the same one.
#[derive(Clone)]
pub struct Emulator {
    lanes: u32,
    order: Order,
    budget: Arc<Budget>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    kernels: Vec<(Arc<Module>, String)>,
    launches_before_failure: Option<usize>,
}

impl Emulator {
    /// Emulates hardware whose waves have 32 or 64 `lanes`.
    pub fn new(lanes: u32, order: Order) -> Self {
        assert!(lanes == 32 || lanes == 64, "a wave has 32 or 64 lanes, not {lanes}");
        let budget = Arc::new(Budget { used: 0.into(), limit: usize::MAX.into(), stalls: 0.into() });
        Self { lanes, order, budget, state: Arc::default() }
    }

    /// Fails if the host has no C++ compiler.
    pub fn check_available() -> Result<()> {
        compiler::compiler_version().map(drop)
    }

    /// Makes allocations fail once they would hold more than `bytes` together.
    pub fn set_memory_limit(&self, bytes: usize) {
        self.budget.limit.store(bytes, SeqCst);
    }

    /// The bytes of all live allocations.
    pub fn memory_in_use(&self) -> usize {
        self.budget.used.load(SeqCst)
    }

    /// How often the host has waited, allocated or copied, each of which would hold it up on a GPU.
    pub fn stalls(&self) -> usize {
        self.budget.stalls.load(SeqCst)
    }

    /// Lets so many more launches run, and makes the next one fail. `None` calls that off.
    pub fn fail_after_launches(&self, launches: Option<usize>) {
        self.state.lock().unwrap().launches_before_failure = launches;
    }

    fn launch(&self, launch: &Launch) -> Result<()> {
        let mut state = self.state.lock().unwrap();
        if let Some(left) = state.launches_before_failure {
            state.launches_before_failure = left.checked_sub(1);
            if left == 0 {
                return Err(Error::device("the launch was made to fail"));
            }
        }
        let (module, name) = state.kernels.get(launch.kernel.0).cloned().ok_or(Error::device("unknown kernel"))?;
        drop(state);
        module.run(&name, launch, self.lanes, self.order)
    }

    fn run(&self, batch: &Batch) -> Result<()> {
        let mut branches: Vec<_> = batch.branches.iter().collect();
        if self.order == Order::Reverse {
            branches.reverse();
        }
        let mut launches = branches.into_iter().flat_map(|branch| &branch.launches).chain(&batch.tail);
        launches.try_for_each(|launch| self.launch(launch))
    }
}

impl Runtime for Emulator {
    fn description(&self) -> String {
        format!("host emulator, {} lanes, {:?} order", self.lanes, self.order)
    }

    /// The two widths differ, so that between them small systems run both with their work split and whole.
    fn multiprocessors(&self) -> u32 {
        if self.lanes == 32 { 8 } else { 1 }
    }

    fn load(&self, source: &str, names: &[&str]) -> Result<Vec<Kernel>> {
        let module = Module::of(source);
        names.iter().try_for_each(|name| module.find(name))?;
        let kernels = &mut self.state.lock().unwrap().kernels;
        let handle = |name: &&str| {
            let known = kernels.iter().position(|kernel| Arc::ptr_eq(&kernel.0, &module) && kernel.1 == *name);
            Kernel(known.unwrap_or_else(|| {
                kernels.push((module.clone(), name.to_string()));
                kernels.len() - 1
            }))
        };
        Ok(names.iter().map(handle).collect())
    }

    fn allocate(&self, bytes: usize, _placement: Placement, what: &'static str) -> Result<Box<dyn Memory>> {
        Ok(Box::new(Allocation::new(&self.budget, bytes, what)?))
    }

    fn free_memory(&self) -> Result<u64> {
        Ok(self.budget.limit.load(SeqCst).min(MEMORY).saturating_sub(self.memory_in_use()) as u64)
    }

    /// A queue's work runs only within its own calls.
    fn wait_for_all(&self) -> Result<()> {
        Ok(())
    }

    fn queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(HostQueue::new(self)))
    }
}
