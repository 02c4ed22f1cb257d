//! What the GPU algorithms need from a vendor's API.

use molkern_core::backend::Stage;
use molkern_core::{Result, Stream};

/// One GPU: its compiler, its memory and its queues.
pub trait Runtime: Send + Sync {
    /// The hardware, for people.
    fn description(&self) -> String;
    /// The number of multiprocessors, from which small systems decide how finely to split their work.
    fn multiprocessors(&self) -> u32;
    /// Compiles `source` behind the vendor's prelude and returns its kernels of these names, in order.
    ///
    /// Kernels stay valid as long as the runtime, and a source that was loaded before is not compiled again.
    fn load(&self, source: &str, names: &[&str]) -> Result<Vec<Kernel>>;
    /// Allocates zeroed memory, aligned to 16 bytes at least. `bytes` is not zero; `what` is for the error.
    fn allocate(&self, bytes: usize, placement: Placement, what: &'static str) -> Result<Box<dyn Memory>>;
    /// The bytes that could still be allocated on the device.
    fn free_memory(&self) -> Result<u64>;
    /// Waits for all work on the device, that of other libraries too.
    fn wait_for_all(&self) -> Result<()>;
    /// Makes a queue, which runs independently of the others.
    fn queue(&self) -> Result<Box<dyn Queue>>;
}

/// Where memory lies. Kernels can address both kinds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    /// On the device.
    Device,
    /// On the host, which can then read a kernel's report without a copy.
    Host,
}

/// One allocation, freed when dropped. Copies are complete when they return, and no kernel is using it meanwhile.
pub trait Memory: Send + Sync {
    /// Its address in kernels.
    fn address(&self) -> u64;
    /// Overwrites its first bytes.
    fn write(&mut self, bytes: &[u8]) -> Result<()>;
    /// Copies out its first bytes.
    fn read(&self, bytes: &mut [u8]) -> Result<()>;
    /// Its first word, if it lies on the host. Kernels may be writing it.
    fn peek(&self) -> Option<u32> {
        None
    }
    /// All its bytes in place, if it lies on the host. Kernels may meanwhile read those that the host is done with.
    fn host_bytes(&mut self) -> Option<&mut [u8]> {
        None
    }
}

/// Runs its work in order.
pub trait Queue: Send + Sync {
    /// Starts a batch behind all earlier work. The same few come again and again, so it pays to keep them as graphs.
    fn submit(&mut self, batch: &Batch) -> Result<()>;
    /// Starts launches that are not worth keeping as a graph. Each runs after all that was started before it.
    fn append(&mut self, launches: &[Launch]) -> Result<()>;
    /// Makes later work wait for what has been started on the caller's stream. The host does not wait.
    fn follow(&mut self, stream: Stream) -> Result<()>;
    /// Makes later work on the caller's stream wait for what has been started here. The host does not wait.
    fn lead(&mut self, stream: Stream) -> Result<()>;
    /// The stream that its launches end on. It lets tests stand in for a caller.
    fn stream(&self) -> Stream;
    /// Waits until all of it has finished.
    fn wait(&mut self) -> Result<()>;
    /// Appends launches and waits. It does so even if one fails to start, since those before it may have.
    fn run(&mut self, launches: &[Launch]) -> Result<()> {
        let started = self.append(launches);
        started.and(self.wait())
    }
    /// Runs [`Batch::launches`] one after another, waits, and returns the microseconds of each.
    fn run_timed(&mut self, batch: &Batch) -> Result<Vec<f64>>;
}

/// A runtime's handle of a loaded kernel.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Kernel(pub usize);

/// One kernel call, on a one-dimensional grid.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Launch {
    /// What to run.
    pub kernel: Kernel,
    /// The number of blocks; not zero.
    pub blocks: u32,
    /// The threads per block; a multiple of 32.
    pub threads: u32,
    /// The bytes of the kernel's only parameter, a struct.
    pub arguments: Vec<u8>,
    /// What its time counts towards.
    pub stage: Stage,
}

/// Launches that run in order.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Branch {
    /// Whether its blocks go first. A chain of short kernels would otherwise wait behind one long kernel.
    pub urgent: bool,
    /// The launches.
    pub launches: Vec<Launch>,
}

/// Branches that may run at the same time, then launches that wait for all of them.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Batch {
    /// The independent parts.
    pub branches: Vec<Branch>,
    /// What follows them, in order.
    pub tail: Vec<Launch>,
}

impl Batch {
    /// Every launch, in one valid order.
    pub fn launches(&self) -> impl Iterator<Item = &Launch> {
        self.branches.iter().flat_map(|branch| &branch.launches).chain(&self.tail)
    }
}
