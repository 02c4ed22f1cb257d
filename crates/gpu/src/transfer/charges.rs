//! Takes charges from a caller's memory.

use bytemuck::{Pod, Zeroable};
use molkern_core::backend::Stage;
use molkern_core::charges::{ChargeArray, ChargeReader};
use molkern_core::pme::ChargeSum;
use molkern_core::{DeviceVectors, Error, MAX_CHARGE, Result, Stream};

use super::{THREADS, program};
use crate::foreign::ForeignVectors;
use crate::gpu::{Address, Buffer, Gpu};
use crate::runtime::{Kernel, Launch, Queue};

const GROUPS: usize = THREADS / 32;
/// The host adds up what each group has found, so there are few.
const CHARGES_PER_SURVEYOR: usize = 16;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Findings {
    words: [[i64; 3]; 2],
    largest: f64,
    first_unusable: f64,
    unusable: f64,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Charging {
    from: ForeignVectors,
    to: Address,
    factor: f64,
    count: u32,
    is_f64: u32,
}

pub struct GpuCharges {
    queue: Box<dyn Queue>,
    survey: Kernel,
    copy: Kernel,
    findings: Buffer<Findings>,
    kept: Buffer<f64>,
}

impl GpuCharges {
    pub fn new(gpu: &Gpu, atoms: usize) -> Result<Self> {
        let [survey, copy] = gpu.load(&program(), ["survey_charges", "copy_charges"])?;
        let blocks = atoms.div_ceil(THREADS * CHARGES_PER_SURVEYOR).clamp(1, gpu.multiprocessors());
        let (findings, kept) = (gpu.mapped(blocks * GROUPS, "a report")?, gpu.zeros(atoms, "charges")?);
        Ok(Self { queue: gpu.runtime().queue()?, survey, copy, findings, kept })
    }

    fn launch(&self, kernel: Kernel, blocks: usize, charges: DeviceVectors, to: ChargeArray) -> Launch {
        let (count, is_f64) = (self.kept.len() as u32, to.is_f64.into());
        let arguments = Charging { from: charges.into(), to: to.address, factor: to.factor, count, is_f64 };
        kernel.launch(Stage::Copy, blocks, THREADS, &arguments)
    }
}

/// An array that takes charges as they are.
pub fn plain<T: Pod>(buffer: &Buffer<T>) -> ChargeArray {
    ChargeArray { address: buffer.address(), factor: 1.0, is_f64: size_of::<T>() == 8 }
}

impl ChargeReader for GpuCharges {
    fn survey(&mut self, charges: DeviceVectors, stream: Stream) -> Result<(ChargeSum, f64)> {
        let launch = self.launch(self.survey, self.findings.len() / GROUPS, charges, plain(&self.findings));
        self.queue.follow(stream)?;
        self.queue.run(&[launch])?;
        let findings = &*self.findings.on_host()?;
        let worst = findings.iter().min_by(|a, b| a.first_unusable.total_cmp(&b.first_unusable));
        worst.map_or(Ok(()), |at| Error::check_atom(at.first_unusable as usize, "charge", at.unusable, MAX_CHARGE))?;
        let sum = |power: usize| {
            let joined =
                |found: &Findings| found.words[power].iter().fold(0, |sum, &word| (sum << 30) + i128::from(word));
            findings.iter().map(joined).sum()
        };
        Ok((ChargeSum::from_units([sum(0), sum(1)]), findings.iter().fold(0.0, |most, found| found.largest.max(most))))
    }

    fn copy(&mut self, charges: DeviceVectors, arrays: &[ChargeArray]) -> Result<()> {
        let (blocks, arrays) = (self.kept.len().div_ceil(THREADS), arrays.iter().copied().chain([plain(&self.kept)]));
        let launches: Vec<_> = arrays.map(|to| self.launch(self.copy, blocks, charges, to)).collect();
        self.queue.run(&launches)
    }

    fn download(&self) -> Result<Vec<f64>> {
        self.kept.to_vec()
    }
}
