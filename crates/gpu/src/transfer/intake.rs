//! Takes positions from a caller's memory, checks them, and finds their bounds.

use bytemuck::{Pod, Zeroable};
use molkern_core::backend::Stage;
use molkern_core::bounds::Bounds;
use molkern_core::lattice::MAX_COORDINATE;
use molkern_core::vector::Vector;
use molkern_core::{DeviceVectors, Error, Result, Stream};

use super::{THREADS, program};
use crate::foreign::ForeignVectors;
use crate::gpu::{Address, Buffer, Gpu};
use crate::runtime::{Kernel, Launch, Queue};

const BLOCKS_PER_MULTIPROCESSOR: usize = 4;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Gathering {
    from: ForeignVectors,
    atoms: Address,
    to: Address,
    findings: Address,
    count: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Findings {
    low: Vector,
    negated_high: Vector,
    first_unusable: f64,
}

/// Some atoms' indices, on the host and on the device.
#[derive(Clone, Copy)]
pub struct Picks<'a> {
    pub atoms: &'a [u32],
    pub address: Address,
}

pub struct Intake {
    kernel: Kernel,
    findings: Buffer<Findings>,
    unusable: Buffer<Vector>,
}

impl Intake {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let [kernel] = gpu.load(&program(), ["gather_positions"])?;
        let findings = gpu.mapped(BLOCKS_PER_MULTIPROCESSOR * gpu.multiprocessors(), "a report")?;
        Ok(Self { kernel, findings, unusable: gpu.report()? })
    }

    /// Copies the picked positions, or else all, to an array of f64. It leaves none of its work running, even if it fails.
    ///
    /// The launches of `before` run first, and may read the positions too.
    pub fn take(
        &mut self,
        queue: &mut dyn Queue,
        (positions, stream): (DeviceVectors, Stream),
        picks: Option<Picks<'_>>,
        to: Address,
        mut before: Vec<Launch>,
    ) -> Result<Bounds> {
        let (atoms, count) = picks.map_or((0, positions.atoms()), |picks| (picks.address, picks.atoms.len()));
        let launch = self.launch(positions.into(), atoms, count, to);
        let blocks = launch.blocks as usize;
        before.push(launch);
        queue.follow(stream)?;
        queue.run(&before)?;

        let (mut bounds, mut first_unusable) = (Bounds::EMPTY, f64::INFINITY);
        for found in &self.findings.on_host()?[..blocks] {
            bounds = bounds.union(Bounds { low: found.low, high: found.negated_high.map(|v| -v) });
            first_unusable = first_unusable.min(found.first_unusable);
        }
        if first_unusable.is_finite() {
            let at = first_unusable as usize;
            self.blame(queue, positions, picks.map_or(at, |picks| picks.atoms[at] as usize))?;
        }
        Ok(bounds)
    }

    /// A plain copy of the positions whose indices lie at `atoms`. If that is null, they are the first `count`.
    pub fn launch(&self, from: ForeignVectors, atoms: Address, count: usize, to: Address) -> Launch {
        let arguments = Gathering { from, atoms, to, findings: self.findings.address(), count: count as u64 };
        self.kernel.launch(Stage::Copy, count.div_ceil(THREADS).min(self.findings.len()), THREADS, &arguments)
    }

    /// Fails as the host would for this atom.
    fn blame(&self, queue: &mut dyn Queue, positions: DeviceVectors, atom: usize) -> Result<()> {
        let mut from = ForeignVectors::from(positions);
        from.first += atom as u64 * from.strides[0] * if positions.is_f64() { 8 } else { 4 };
        queue.run(&[self.launch(from, 0, 1, self.unusable.address())])?;
        self.unusable.first()?.iter().try_for_each(|&v| Error::check_atom(atom, "coordinate", v, MAX_COORDINATE))?;
        Err(Error::invalid("positions", format!("those of atom index {atom} changed while they were being read")))
    }
}
