//! Results for libraries whose own arrays cannot be written to, as JAX's cannot. molkern allocates them, and hands them
//! over through DLPack.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use molkern_core::backend::gpus_only;
use molkern_gpu::runtime::{Memory, Placement};
use pyo3::exceptions::PyBufferError;
use pyo3::prelude::*;

use super::{Element, Place, dlpack};
use crate::device::{Device, gpu_of};
use crate::errors::{Result, invalid};

const WHAT: &str = "a result";
/// The most that a GPU keeps of results that have been dropped.
const KEPT_BYTES: usize = 256 << 20;
const KEPT_BLOCKS: usize = 64;
/// XLA copies host memory that is less aligned.
const HOST_ALIGNMENT: usize = 64;

struct Block {
    memory: Box<dyn Memory>,
    bytes: usize,
    /// Whether no work that its last owner started can still be using it.
    is_idle: bool,
}

/// Keeps a GPU's blocks for later results, since allocating takes longer than most calls do.
pub struct Store {
    device: molkern::Device,
    /// The last to come back is last.
    spare: Mutex<Vec<Block>>,
}

impl Store {
    pub fn new(device: molkern::Device) -> Self {
        Self { device, spare: Mutex::default() }
    }

    fn spare(&self) -> MutexGuard<'_, Vec<Block>> {
        self.spare.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take(&self, bytes: usize) -> Result<Block> {
        let runtime = gpu_of(&self.device).ok_or_else(gpus_only)?.runtime();
        // The lock is not held while waiting: a library may give a block back from work that the wait is for.
        let mut spare = std::mem::take(&mut *self.spare());
        let fitting = spare.iter().position(|block| (bytes..=2 * bytes).contains(&block.bytes));
        // Libraries drop an array once its uses are enqueued, on streams that they do not name.
        let waited = match fitting.filter(|&at| !spare[at].is_idle) {
            Some(_) => runtime.wait_for_all().map(|()| spare.iter_mut().for_each(|block| block.is_idle = true)),
            None => Ok(()),
        };
        let block = fitting.map(|at| spare.remove(at));
        self.spare().splice(..0, spare);
        waited?;
        // The slack lets sizes that wobble settle.
        let bytes = bytes + bytes / 16;
        let fresh = || Ok(Block { memory: runtime.allocate(bytes, Placement::Device, WHAT)?, bytes, is_idle: true });
        block.map_or_else(fresh, Ok)
    }

    /// It calls no driver, since a library may call it from a stream's callback, where that is forbidden.
    fn give_back(&self, block: Block) {
        let (mut spare, mut surplus) = (self.spare(), Vec::new());
        spare.push(Block { is_idle: false, ..block });
        while spare.len() > KEPT_BLOCKS || spare.iter().map(|block| block.bytes).sum::<usize>() > KEPT_BYTES {
            surplus.push(spare.remove(0));
        }
        if !surplus.is_empty() {
            let _ = std::thread::Builder::new().spawn(move || drop(surplus));
        }
    }
}

enum Allocation {
    Host { _bytes: Vec<u8> },
    Gpu(Option<Block>, Arc<Store>),
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Self::Gpu(block, store) = self {
            block.take().into_iter().for_each(|block| store.give_back(block));
        }
    }
}

/// A contiguous array. A call that fills it waits, so it is ready on every stream.
#[pyclass(frozen, module = "molkern._native")]
pub struct Buffer {
    allocation: Arc<Allocation>,
    place: Place,
    address: usize,
    element: Element,
    shape: Vec<usize>,
}

#[pymethods]
impl Buffer {
    #[new]
    fn new(py: Python<'_>, device: &Device, shape: Vec<usize>, dtype: &str) -> Result<Self> {
        device.check_process()?;
        let element = Element::named(dtype).ok_or_else(|| invalid("dtype", dtype))?;
        let bytes = shape.iter().fold(element.size(), |bytes, &size| bytes.saturating_mul(size)).clamp(256, 1 << 60);
        let (address, allocation) = py.detach(|| -> Result<_> {
            if device.place == Place::HOST {
                molkern_cpu::check_room(bytes as u64, WHAT)?;
                let mut host = molkern_cpu::filled(bytes + HOST_ALIGNMENT, 0, WHAT)?;
                let address = host.as_mut_ptr().expose_provenance().next_multiple_of(HOST_ALIGNMENT);
                return Ok((address, Allocation::Host { _bytes: host }));
            }
            let block = device.store.take(bytes)?;
            Ok((block.memory.address() as usize, Allocation::Gpu(Some(block), device.store.clone())))
        })?;
        Ok(Self { allocation: Arc::new(allocation), place: device.place, address, element, shape })
    }

    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None, copy=None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<Bound<'py, PyAny>>,
        max_version: Option<(i64, i64)>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let _ = (stream, max_version);
        if copy == Some(true) || dl_device.is_some_and(|device| device != self.__dlpack_device__()) {
            return Err(PyBufferError::new_err("a result is handed over where it lies, without a copy"));
        }
        dlpack::capsule(py, (self.place, self.address), self.element, &self.shape, Box::new(self.allocation.clone()))
    }

    fn __dlpack_device__(&self) -> (i32, i32) {
        (self.place.kind, self.place.index)
    }
}
