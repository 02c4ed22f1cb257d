//! Runs a plan's work without the GIL: on the calling thread for a GPU, and in a pool for the CPU.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, TryLockError};
use std::time::Duration;

use molkern::Error;
use molkern_cpu::CpuBackend;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::arrays::{Array, Place};
use crate::device::Device;
use crate::errors::{Result, invalid};

/// How often a waiting call looks for Ctrl-C.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// The pool of this size in this process. rayon's global one would hang in a forked child, which has no threads.
///
/// The caller holds the GIL, so no fork can copy the lock while it is taken.
fn pool(_: Python<'_>, threads: usize) -> Result<&'static ThreadPool> {
    static POOLS: Mutex<Vec<((u32, usize), &ThreadPool)>> = Mutex::new(Vec::new());
    let (mut pools, key) = (POOLS.lock().unwrap_or_else(PoisonError::into_inner), (std::process::id(), threads));
    if let Some(&(_, pool)) = pools.iter().find(|(known, _)| *known == key) {
        return Ok(pool);
    }
    let pool = ThreadPoolBuilder::new().num_threads(threads).thread_name(|index| format!("molkern-{index}")).build();
    let pool = pool.map_err(|error| Error::unavailable("cpu", format!("cannot start its threads: {error}")))?;
    pools.push((key, Box::leak(Box::new(pool))));
    Ok(pools[pools.len() - 1].1)
}

/// Runs `work` in a pool. If a signal handler raises, it sets `interrupt` until the work has ended, and raises too.
fn in_pool<T: Send>(
    py: Python<'_>,
    threads: usize,
    interrupt: &AtomicBool,
    work: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    let pool = pool(py, threads)?;
    let outcome = py.detach(|| {
        pool.in_place_scope(|scope| {
            let (sender, receiver) = mpsc::sync_channel(1);
            scope.spawn(move |_| drop(sender.send(work())));
            loop {
                match receiver.recv_timeout(SIGNAL_INTERVAL) {
                    Ok(outcome) => return outcome,
                    // The scope passes the panic on.
                    Err(RecvTimeoutError::Disconnected) => return Err(Error::device("a thread panicked").into()),
                    Err(RecvTimeoutError::Timeout) => {
                        Python::attach(|py| py.check_signals()).inspect_err(|_| interrupt.store(true, Relaxed))?;
                    }
                }
            }
        })
    });
    interrupt.store(false, Relaxed);
    outcome
}

/// For work that belongs to no plan.
pub fn on_cpu<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    in_pool(py, 0, &AtomicBool::new(false), work)
}

/// Where one plan runs.
pub struct Engine {
    pub device: Device,
    /// That of the plan's own backend, on the CPU.
    interrupt: Option<Arc<AtomicBool>>,
}

impl Engine {
    pub fn new(device: &Device) -> Result<Self> {
        device.check_process()?;
        let mut engine = Self { device: device.clone(), interrupt: None };
        if device.place == Place::HOST {
            let backend = CpuBackend::new();
            engine.interrupt = Some(backend.interrupt());
            engine.device.inner = molkern::Device::from_backend("cpu", Arc::new(backend));
        }
        Ok(engine)
    }

    pub fn run<T: Send>(&self, py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        match &self.interrupt {
            Some(interrupt) => in_pool(py, self.device.threads, interrupt, work),
            None => self.device.check_process().and_then(|()| py.detach(work)),
        }
    }

    /// For work of the host that is not the plan's own, whatever its device.
    pub fn run_on_host<T: Send>(&self, py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        in_pool(py, self.device.threads, &AtomicBool::new(false), work)
    }

    /// Fails on an array of another GPU, or of any GPU if this is the CPU. Every plan takes the host's.
    pub fn check_reach(&self, array: &Array) -> Result<()> {
        let (own, other) = (self.device.place, array.place);
        if other == own || other == Place::HOST {
            return Ok(());
        }
        Err(invalid(
            array.name,
            format!("the array is on {other}, but the plan is on {own}; plan with device=\"{other}\""),
        ))
    }
}

/// A plan of the library, which serves one call at a time.
pub struct Planned<T> {
    pub engine: Engine,
    plan: Mutex<T>,
}

impl<T: Send> Planned<T> {
    pub fn new(py: Python<'_>, device: &Device, make: impl FnOnce(&Device) -> Result<T> + Send) -> Result<Self> {
        let engine = Engine::new(device)?;
        let plan = Mutex::new(engine.run(py, || make(&engine.device))?);
        Ok(Self { engine, plan })
    }

    /// Waiting could hang: the holder may be this thread, under a signal handler, or one that a fork has left behind.
    pub fn lock(&self) -> Result<MutexGuard<'_, T>> {
        match self.plan.try_lock() {
            Ok(plan) => Ok(plan),
            Err(TryLockError::Poisoned(_)) => {
                Err(PyRuntimeError::new_err("an earlier call has broken this plan").into())
            }
            Err(TryLockError::WouldBlock) => {
                Err(PyRuntimeError::new_err("another call is using this plan; give each thread its own").into())
            }
        }
    }

    pub fn run<R: Send>(&self, py: Python<'_>, work: impl FnOnce(&mut T) -> Result<R> + Send) -> Result<R> {
        let plan = &mut *self.lock()?;
        self.engine.run(py, || work(plan))
    }
}
