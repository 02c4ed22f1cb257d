//! Finishes each atom's energies on the device. `kernels/shared/breakdown/finish.cu` has the same struct.

use bytemuck::{Pod, Zeroable};
use molkern_core::Result;
use molkern_core::backend::Stage;
use molkern_core::breakdown::AtomTerms;

use super::breakdown::{THREADS, WHAT, program};
use crate::gpu::{Address, Buffer, Gpu};
use crate::runtime::{Kernel, Queue};

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct AtomArguments {
    sums: Address,
    charges: Address,
    tails: Address,
    results: Address,
    per_volume: f64,
    own: f64,
    background: f64,
    atoms: u64,
}

pub struct AtomFinisher {
    queue: Box<dyn Queue>,
    kernel: Kernel,
    tails: Buffer<f64>,
    results: Buffer<f64>,
}

impl AtomFinisher {
    pub fn new(gpu: &Gpu, atoms: usize, tails: &[f64]) -> Result<Self> {
        let [kernel] = gpu.load(&program(), ["finish_atoms"])?;
        let (tails, results) = (gpu.upload(tails, WHAT)?, gpu.zeros(3 * atoms, WHAT)?);
        Ok(Self { queue: gpu.runtime().queue()?, kernel, tails, results })
    }

    /// It waits, and returns where the results lie.
    pub fn run(&mut self, sums: Address, charges: &Buffer<f64>, terms: &AtomTerms<'_>) -> Result<Address> {
        let arguments = AtomArguments {
            sums,
            charges: charges.address(),
            tails: if self.tails.len() > 0 { self.tails.address() } else { 0 },
            results: self.results.address(),
            per_volume: terms.per_volume,
            own: terms.own,
            background: terms.background,
            atoms: charges.len() as u64,
        };
        let launch = self.kernel.launch(Stage::Reduce, charges.len().div_ceil(THREADS), THREADS, &arguments);
        self.queue.run(&[launch]).map(|()| self.results.address())
    }
}
