//! The driver, one device's context, and the handles that live in it.

use std::ffi::CStr;
use std::sync::Arc;

use cudarc::driver::DriverError;
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use molkern_core::{Error, Result};

/// In the driver's numbering, 1000·major + 10·minor. cudarc panics on a function that an older driver lacks.
const OLDEST_DRIVER: i32 = 12_000;

/// Calls a driver function, and names it in the error. The caller answers for its safety.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        // SAFETY: stated at each use.
        let status = unsafe { cudarc::driver::sys::$function($($argument),*) };
        $crate::context::check(stringify!($function), status)
    }};
}

/// Like `call!`, for a function that returns an integer or a pointer through its first parameter, written `_`.
macro_rules! create {
    ($function:ident(_ $(, $argument:expr)* $(,)?)) => {{
        let mut value = Default::default();
        $crate::context::call!($function(&mut value $(, $argument)*)).map(|()| value)
    }};
}

pub(crate) use {call, create};

pub fn check(function: &str, status: CUresult) -> Result<()> {
    match status {
        CUresult::CUDA_SUCCESS => Ok(()),
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => Err(Error::driver_out_of_memory()),
        _ => Err(Error::device(format!("{function}: {}", describe(status)))),
    }
}

fn describe(status: CUresult) -> String {
    let words = DriverError(status).error_string().map(|words| words.to_string_lossy().into_owned());
    words.map_or_else(|_| format!("{status:?}"), |words| format!("{words} ({status:?})"))
}

fn driver_version() -> Result<i32> {
    // SAFETY: it takes only the result's address.
    create!(cuDriverGetVersion(_))
}

/// Starts the driver. The error is the reason why CUDA cannot be used.
pub fn device_count() -> Result<usize, String> {
    // SAFETY: this loads the system's NVIDIA driver, whose initialisers have no requirements.
    if !unsafe { sys::is_culib_present() } {
        return Err("no NVIDIA driver was found (libcuda is not on the library path)".into());
    }
    // SAFETY: the library is present, and every version has this function.
    match unsafe { sys::cuInit(0) } {
        CUresult::CUDA_SUCCESS => {}
        status => return Err(format!("the NVIDIA driver did not start: {}", describe(status))),
    }
    let version = driver_version().map_err(|error| error.to_string())?;
    if version < OLDEST_DRIVER {
        return Err(format!("the driver supports CUDA {}.{}, but 12.0 is needed", version / 1000, version % 1000 / 10));
    }
    // SAFETY: it takes only the result's address.
    match create!(cuDeviceGetCount(_)).map_err(|error| error.to_string())? {
        0 => Err("the NVIDIA driver found no device".into()),
        count => Ok(count as usize),
    }
}

/// A device's primary context, which other libraries in the process share.
pub struct Context {
    device: sys::CUdevice,
    raw: sys::CUcontext,
    pub name: String,
    /// 10·major + minor of the compute capability.
    pub architecture: u32,
    pub multiprocessors: u32,
    pub memory: usize,
    pub driver_version: u32,
}

// SAFETY: the driver lets any thread use a context.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    /// The driver must have started, and `index` be below the count.
    pub fn new(index: usize) -> Result<Arc<Self>> {
        // SAFETY: these calls take a valid device, addresses of results, and a buffer with its length.
        let device = create!(cuDeviceGet(_, index as i32))?;
        let attribute = |which| create!(cuDeviceGetAttribute(_, which, device)).map(|value| value as u32);
        let mut name = [0u8; 256];
        call!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, device))?;
        Ok(Arc::new(Self {
            device,
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned(),
            architecture: 10 * attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
                + attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            multiprocessors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            memory: create!(cuDeviceTotalMem_v2(_, device))?,
            driver_version: driver_version()? as u32,
            raw: create!(cuDevicePrimaryCtxRetain(_, device))?,
        }))
    }

    /// Makes the context current until the guard drops. The caller's own current device is then as it was.
    pub fn enter(&self) -> Result<Current> {
        // SAFETY: the context is retained while `self` lives.
        call!(cuCtxPushCurrent_v2(self.raw)).map(|()| Current(()))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: everything made in the context holds an `Arc` of it, so nothing is left.
        let _ = call!(cuDevicePrimaryCtxRelease_v2(self.device));
    }
}

pub struct Current(());

impl Drop for Current {
    fn drop(&mut self) {
        // SAFETY: it undoes the push of `enter`.
        let _ = create!(cuCtxPopCurrent_v2(_));
    }
}

/// Owns a module, a stream, an event or a graph.
pub struct Handle<T> {
    context: Arc<Context>,
    raw: *mut T,
    destroy: unsafe fn(*mut T) -> CUresult,
}

// SAFETY: the driver lets any thread use these objects, and only `&mut` methods touch the graphs, which it does not lock.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<T> {}

impl<T> Handle<T> {
    pub fn new(context: &Arc<Context>, raw: *mut T, destroy: unsafe fn(*mut T) -> CUresult) -> Self {
        Self { context: context.clone(), raw, destroy }
    }

    pub fn raw(&self) -> *mut T {
        self.raw
    }
}

impl<T> Drop for Handle<T> {
    fn drop(&mut self) {
        let _current = self.context.enter();
        // SAFETY: the handle is owned, and `destroy` is its kind's destructor.
        unsafe { (self.destroy)(self.raw) };
    }
}
