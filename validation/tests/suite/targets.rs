//! The backends under test.

use std::sync::Arc;

use molkern::{Device, Result};
use molkern_cpu::CpuBackend;
use molkern_gpu::GpuBackend;
use molkern_validation::emulator::{Emulator, Order};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Cpu,
    Emulator,
    /// A real card, through CUDA or HIP.
    Gpu,
}

/// Opens a device. Its argument is the number of threads, which only the CPU heeds.
type Open = Box<dyn Fn(usize) -> Result<Device> + Send + Sync>;

pub struct Target {
    pub name: String,
    pub kind: Kind,
    open: Open,
    shared: Result<Device>,
    emulated: Option<(u32, Order)>,
    verbose: bool,
}

impl Target {
    /// Why it cannot run here.
    pub fn absence(&self) -> Option<String> {
        self.shared.as_ref().err().map(ToString::to_string)
    }

    /// The device that the tests share, as the threads of a program would.
    pub fn device(&self) -> &Device {
        self.shared.as_ref().unwrap()
    }

    /// A device that no other test uses.
    pub fn own_device(&self, threads: usize) -> Device {
        (self.open)(threads).unwrap()
    }

    /// An emulator's lanes and order.
    pub fn emulated(&self) -> (u32, Order) {
        self.emulated.unwrap()
    }

    /// Prints a measured error under `--nocapture`.
    pub fn report(&self, line: impl std::fmt::Display) {
        if self.verbose {
            println!("measured on {}: {line}", self.name);
        }
    }
}

pub fn device_on(emulator: &Emulator) -> Device {
    Device::from_backend("emulator", Arc::new(GpuBackend::new(Arc::new(emulator.clone()))))
}

/// The CPU as programs get it, then at each of its other SIMD levels, both emulators, CUDA and HIP.
pub fn all(verbose: bool) -> Vec<Arc<Target>> {
    let target = |name: String, kind, emulated, open: Open| {
        Arc::new(Target { name, kind, shared: open(2), open, emulated, verbose })
    };
    let mut targets = vec![target("cpu".into(), Kind::Cpu, None, Box::new(Device::cpu_with_threads))];
    for level in CpuBackend::simd_levels().into_iter().skip(1) {
        let open = move |threads| Ok(Device::from_backend("cpu", Arc::new(CpuBackend::with_simd(level, threads)?)));
        targets.push(target(format!("cpu_{level}"), Kind::Cpu, None, Box::new(open)));
    }
    for (lanes, order) in [(32, Order::Forward), (64, Order::Reverse)] {
        let open = move |_| Emulator::check_available().map(|()| device_on(&Emulator::new(lanes, order)));
        targets.push(target(format!("emulator{lanes}"), Kind::Emulator, Some((lanes, order)), Box::new(open)));
    }
    for name in ["cuda", "hip"] {
        targets.push(target(name.into(), Kind::Gpu, None, Box::new(move |_| Device::open(name))));
    }
    targets
}
