//! One device, and the handles that live on it.

use std::ffi::{CStr, c_int, c_uint, c_void};

use molkern_core::Result;

use crate::api::{Api, call, create, hipDeviceProp_tR0600, hipError_t, hipStreamNonBlocking};

type Destroy = unsafe extern "C" fn(*mut c_void) -> hipError_t;

#[derive(Clone, Copy)]
pub struct Device {
    pub api: &'static Api,
    index: c_int,
}

pub struct Hardware {
    pub name: String,
    /// With its features, such as `gfx90a:sramecc+:xnack-`.
    pub architecture: String,
    /// Compute units, or on RDNA pairs of them.
    pub multiprocessors: u32,
    pub lanes: u32,
    pub memory: usize,
}

impl Device {
    /// HIP must have started, and `index` be below the count.
    pub fn new(api: &'static Api, index: usize) -> Self {
        Self { api, index: index as c_int }
    }

    pub fn hardware(self) -> Result<Hardware> {
        let api = self.api;
        // SAFETY: the struct holds only integers.
        let mut properties: hipDeviceProp_tR0600 = unsafe { std::mem::zeroed() };
        // SAFETY: the function and the struct are of the same layout.
        call!(api.hipGetDevicePropertiesR0600(&mut properties, self.index))?;
        let text = |bytes: &[u8]| CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into_owned();
        Ok(Hardware {
            name: text(&properties.name),
            architecture: text(&properties.gcnArchName),
            multiprocessors: properties.multiProcessorCount.max(1) as u32,
            lanes: properties.warpSize as u32,
            memory: properties.totalGlobalMem,
        })
    }

    /// Makes this the thread's current device until the guard drops. The caller's own is then as it was.
    pub fn enter(self) -> Result<Current> {
        let api = self.api;
        // SAFETY: they take only the result's address, and an index.
        let previous = create!(api.hipGetDevice(_))?;
        call!(api.hipSetDevice(self.index))?;
        Ok(Current { api, previous: (previous != self.index).then_some(previous) })
    }

    /// Takes over an object of this device. `destroy` is its kind's destructor.
    pub fn own(self, raw: *mut c_void, destroy: Destroy) -> Handle {
        Handle { device: self, raw, destroy }
    }

    /// Makes a stream that does not wait for the null stream. Zero is the normal priority.
    pub fn stream(self, priority: c_int) -> Result<Handle> {
        let (_current, api) = (self.enter()?, self.api);
        // SAFETY: it takes only the result's address and numbers.
        let stream = create!(api.hipStreamCreateWithPriority(_, hipStreamNonBlocking, priority))?;
        Ok(self.own(stream, api.hipStreamDestroy))
    }

    pub fn event(self, flags: c_uint) -> Result<Handle> {
        let (_current, api) = (self.enter()?, self.api);
        // SAFETY: it takes only the result's address and flags.
        Ok(self.own(create!(api.hipEventCreateWithFlags(_, flags))?, api.hipEventDestroy))
    }
}

pub struct Current {
    api: &'static Api,
    previous: Option<c_int>,
}

impl Drop for Current {
    fn drop(&mut self) {
        if let (api, Some(previous)) = (self.api, self.previous) {
            // SAFETY: it takes only an index.
            let _ = call!(api.hipSetDevice(previous));
        }
    }
}

/// Owns a module, a stream, an event or an allocation.
pub struct Handle {
    device: Device,
    raw: *mut c_void,
    destroy: Destroy,
}

// SAFETY: HIP lets any thread use these objects.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

impl Handle {
    pub fn raw(&self) -> *mut c_void {
        self.raw
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        let _current = self.device.enter();
        // SAFETY: the object is owned, and `destroy` is its kind's destructor. Those of memory wait for the device.
        let _ = self.device.api.check("a destructor", unsafe { (self.destroy)(self.raw) });
    }
}
