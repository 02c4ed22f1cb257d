//! The part of HIP's C interface that molkern uses, as one table. `tests/headers.rs` holds it to AMD's headers.

#![allow(non_snake_case, non_camel_case_types, non_upper_case_globals, reason = "the names are those of the headers")]

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use molkern_core::{Error, Result};

pub type hipError_t = c_uint;
pub type hipMemcpyKind = c_uint;
pub type hipStream_t = *mut c_void;
pub type hipEvent_t = *mut c_void;
pub type hipModule_t = *mut c_void;
pub type hipFunction_t = *mut c_void;

macro_rules! constants {
    ($($name:ident = $value:literal),* $(,)?) => {
        $(pub const $name: c_uint = $value;)*
        #[cfg(test)]
        pub const CONSTANTS: &[(&str, c_uint)] = &[$((stringify!($name), $name)),*];
    };
}

constants! {
    hipSuccess = 0,
    hipErrorOutOfMemory = 2,
    hipMemcpyHostToDevice = 1,
    hipMemcpyDeviceToHost = 2,
    hipHostMallocMapped = 2,
    hipHostMallocCoherent = 0x4000_0000,
    hipStreamNonBlocking = 1,
    hipEventDefault = 0,
    hipEventDisableTiming = 2,
}

/// The fields that molkern reads. The suffix names the layout, which came with ROCm 6.0 and has a function of its own.
#[repr(C)]
pub struct hipDeviceProp_tR0600 {
    pub name: [u8; 256],
    _identity: [u8; 32],
    pub totalGlobalMem: usize,
    _blocks: [u8; 12],
    pub warpSize: c_int,
    _limits: [u8; 76],
    pub multiProcessorCount: c_int,
    _features: [u8; 768],
    pub gcnArchName: [u8; 256],
    _rest: [u8; 56],
}

macro_rules! functions {
    ($($origin:ident fn $name:ident($($parameter:ty),*) -> $result:ty;)*) => {
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> $result,)*
        }

        impl Api {
            #[cfg(not(feature = "hip-sys"))]
            pub fn load(library: &molkern_rtc::Library) -> Result<Self, String> {
                // SAFETY: the types are those of the headers.
                Ok(unsafe { Self { $($name: library.get(stringify!($name))?,)* } })
            }

            /// `hip-sys` returns errors as a Rust enum, for which a code that ROCm added later would be undefined
            /// behaviour. So only its functions' addresses are taken, and they are called by the types here.
            #[cfg(feature = "hip-sys")]
            pub fn linked() -> Self {
                use hip_sys::hiprt as bound;
                Self {$(
                    // SAFETY: the types are those of the headers.
                    $name: unsafe {
                        type Function = unsafe extern "C" fn($($parameter),*) -> $result;
                        std::mem::transmute::<*const (), Function>($origin::$name as *const ())
                    },
                )*}
            }
        }

        #[cfg(test)]
        impl Api {
            /// A table for tests to fill in.
            pub fn unsupported() -> Self {
                $(extern "C" fn $name($(_: $parameter),*) -> $result {
                    panic!("{} was not expected", stringify!($name))
                })*
                Self { $($name),* }
            }
        }

        /// Each function's name, parameters and result.
        #[cfg(test)]
        pub const SIGNATURES: &[(&str, &[&str], &str)] =
            &[$((stringify!($name), &[$(stringify!($parameter)),*], stringify!($result))),*];
    };
}

// The first word says whether `hip-sys`, whose bindings are of ROCm 5.4, has the function.
functions! {
    bound fn hipInit(c_uint) -> hipError_t;
    bound fn hipRuntimeGetVersion(*mut c_int) -> hipError_t;
    bound fn hipGetErrorName(hipError_t) -> *const c_char;
    bound fn hipGetErrorString(hipError_t) -> *const c_char;
    bound fn hipGetLastError() -> hipError_t;
    bound fn hipGetDeviceCount(*mut c_int) -> hipError_t;
    bound fn hipGetDevice(*mut c_int) -> hipError_t;
    bound fn hipSetDevice(c_int) -> hipError_t;
    newer fn hipGetDevicePropertiesR0600(*mut hipDeviceProp_tR0600, c_int) -> hipError_t;
    bound fn hipDeviceSynchronize() -> hipError_t;
    bound fn hipMalloc(*mut *mut c_void, usize) -> hipError_t;
    bound fn hipMemGetInfo(*mut usize, *mut usize) -> hipError_t;
    bound fn hipFree(*mut c_void) -> hipError_t;
    bound fn hipHostMalloc(*mut *mut c_void, usize, c_uint) -> hipError_t;
    bound fn hipHostFree(*mut c_void) -> hipError_t;
    bound fn hipHostGetDevicePointer(*mut *mut c_void, *mut c_void, c_uint) -> hipError_t;
    bound fn hipMemsetAsync(*mut c_void, c_int, usize, hipStream_t) -> hipError_t;
    bound fn hipMemcpyAsync(*mut c_void, *const c_void, usize, hipMemcpyKind, hipStream_t) -> hipError_t;
    bound fn hipModuleLoadData(*mut hipModule_t, *const c_void) -> hipError_t;
    bound fn hipModuleUnload(hipModule_t) -> hipError_t;
    bound fn hipModuleGetFunction(*mut hipFunction_t, hipModule_t, *const c_char) -> hipError_t;
    bound fn hipModuleLaunchKernel(
        hipFunction_t, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, hipStream_t, *mut *mut c_void,
        *mut *mut c_void
    ) -> hipError_t;
    bound fn hipDeviceGetStreamPriorityRange(*mut c_int, *mut c_int) -> hipError_t;
    bound fn hipStreamCreateWithPriority(*mut hipStream_t, c_uint, c_int) -> hipError_t;
    bound fn hipStreamDestroy(hipStream_t) -> hipError_t;
    bound fn hipStreamSynchronize(hipStream_t) -> hipError_t;
    bound fn hipStreamWaitEvent(hipStream_t, hipEvent_t, c_uint) -> hipError_t;
    bound fn hipEventCreateWithFlags(*mut hipEvent_t, c_uint) -> hipError_t;
    bound fn hipEventDestroy(hipEvent_t) -> hipError_t;
    bound fn hipEventRecord(hipEvent_t, hipStream_t) -> hipError_t;
    bound fn hipEventSynchronize(hipEvent_t) -> hipError_t;
    bound fn hipEventElapsedTime(*mut f32, hipEvent_t, hipEvent_t) -> hipError_t;
}

#[cfg(feature = "hip-sys")]
mod newer {
    use super::{c_int, hipDeviceProp_tR0600, hipError_t};

    unsafe extern "C" {
        pub fn hipGetDevicePropertiesR0600(properties: *mut hipDeviceProp_tR0600, device: c_int) -> hipError_t;
    }
}

/// Calls a function of the table, and names it in the error. The caller answers for its safety.
macro_rules! call {
    ($api:ident.$function:ident($($argument:expr),* $(,)?)) => {{
        // SAFETY: stated at each use.
        let status = unsafe { ($api.$function)($($argument),*) };
        $api.check(stringify!($function), status)
    }};
}

/// Like `call!`, for a function that returns a number or a handle through its first parameter, written `_`.
macro_rules! create {
    ($api:ident.$function:ident(_ $(, $argument:expr)* $(,)?)) => {{
        let mut value = Default::default();
        $crate::api::call!($api.$function(&mut value $(, $argument)*)).map(|()| value)
    }};
}

pub(crate) use {call, create};

impl Api {
    pub fn check(&self, function: &str, status: hipError_t) -> Result<()> {
        if status == hipSuccess {
            return Ok(());
        }
        // HIP also remembers the error for the thread, where another library would take it for its own.
        // SAFETY: it takes no argument.
        unsafe { (self.hipGetLastError)() };
        if status == hipErrorOutOfMemory {
            return Err(Error::driver_out_of_memory());
        }
        Err(Error::device(format!("{function}: {}", self.describe(status))))
    }

    pub fn check_allocation(&self, function: &str, status: hipError_t, bytes: usize, what: &'static str) -> Result<()> {
        let full = status == hipErrorOutOfMemory;
        self.check(function, status)
            .map_err(|error| if full { Error::out_of_memory(what, bytes as u64) } else { error })
    }

    pub fn describe(&self, status: hipError_t) -> String {
        // SAFETY: both functions return a static string for any code.
        let [words, name] = [self.hipGetErrorString, self.hipGetErrorName].map(|get| unsafe {
            let text = get(status);
            if text.is_null() { format!("error {status}") } else { CStr::from_ptr(text).to_string_lossy().into_owned() }
        });
        format!("{words} ({name})")
    }
}
