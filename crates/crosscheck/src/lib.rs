//! The cross-checks behind `molkern validate`, and the f64 [`oracle`] that they share with molkern's tests.
//!
//! This crate is plumbing: programs use the `molkern` crate, and this one changes without notice.
//!
//! A [`Harness`] computes the expected results of built-in systems once, and then checks any number of devices against
//! them. An algorithm joins with a module that implements `Algorithm`, and an entry in `ALGORITHMS`.

pub mod caller;
mod checks;
mod digest;
mod fft;
mod forces;
mod neighbors;
pub mod oracle;
mod random;
mod rdf;
pub mod surface;

use std::sync::Arc;

use molkern::{Device, Error, Precision, Result};
use molkern_cpu::CpuBackend;

pub use checks::Check;
use checks::Checks;
pub use digest::Digest;

/// The backend that the checks of the scalar reference itself are listed under.
pub const REFERENCE: &str = "reference";

/// Computes an algorithm's expected results, in the caller's rayon pool.
type Prepare = fn() -> Result<Box<dyn Algorithm>>;

const ALGORITHMS: &[Prepare] = &[
    forces::prepare,
    forces::alchemy::prepare,
    forces::domains::prepare,
    forces::groups::prepare,
    forces::potential::prepare_periodic,
    forces::potential::prepare_open,
    fft::prepare,
    neighbors::prepare,
    rdf::prepare,
    surface::prepare,
];

/// One algorithm's built-in systems, with their expected results.
trait Algorithm: Send + Sync {
    /// Holds the scalar reference to answers that owe nothing to it.
    fn check_reference(&self, checks: &mut Checks);

    /// Holds a device to the reference, and to those answers.
    fn check_device(&self, _device: &Device, _precision: Precision, _checks: &mut Checks) {}

    /// Holds a device to `cpu`, on a system too large for the reference.
    fn check_large(&self, _device: &Device, _precision: Precision, _cpu: &Device, _checks: &mut Checks) {}

    /// One for each system, of the reference's results.
    fn digests(&self) -> Vec<Digest> {
        Vec::new()
    }
}

/// Every algorithm's expected results.
pub struct Harness {
    algorithms: Vec<Box<dyn Algorithm>>,
    cpu: Device,
}

impl Harness {
    /// Runs the reference and the oracle on this many threads.
    pub fn new(threads: usize) -> Result<Self> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        let pool = pool.map_err(|error| Error::device(format!("cannot start {threads} threads: {error}")))?;
        let algorithms = pool.install(|| ALGORITHMS.iter().map(|prepare| prepare()).collect::<Result<_>>())?;
        Ok(Self { algorithms, cpu: Device::cpu_with_threads(threads)? })
    }

    /// What the reference computed here, in short.
    pub fn digests(&self) -> Vec<Digest> {
        self.algorithms.iter().flat_map(|algorithm| algorithm.digests()).collect()
    }

    /// Checks the reference against the pinned digests, the oracle and rustfft.
    pub fn check_reference(&self) -> Vec<Check> {
        let mut checks = Checks::new(REFERENCE);
        for digest in self.digests() {
            checks.about(digest.system, Precision::Exact);
            checks.add("digest", &[], || digest.compare_with_pinned());
        }
        self.algorithms.iter().for_each(|algorithm| algorithm.check_reference(&mut checks));
        checks.into_list()
    }

    /// Checks a device in one precision. Its errors and panics become failed checks.
    pub fn check(&self, device: &Device, precision: Precision) -> Vec<Check> {
        let mut checks = Checks::new(device.name());
        self.algorithms.iter().for_each(|algorithm| algorithm.check_device(device, precision, &mut checks));
        checks.into_list()
    }

    /// Checks the paths that a GPU takes only for large systems, against the CPU's `exact`.
    pub fn check_large(&self, device: &Device, precision: Precision) -> Vec<Check> {
        let mut checks = Checks::new(device.name());
        self.algorithms.iter().for_each(|algorithm| algorithm.check_large(device, precision, &self.cpu, &mut checks));
        checks.into_list()
    }
}

/// The CPU as programs get it, named `cpu`, and then at each of its other SIMD levels, such as `cpu_scalar`.
pub fn cpu_devices(threads: usize) -> Result<Vec<Device>> {
    let open = |(rank, level)| {
        let name = if rank == 0 { "cpu".into() } else { format!("cpu_{level}") };
        Ok(Device::from_backend(&name, Arc::new(CpuBackend::with_simd(level, threads)?)))
    };
    CpuBackend::simd_levels().into_iter().enumerate().map(open).collect()
}
