//! Memory and streams that belong to the caller.
#![allow(unsafe_code)]

use std::ffi::c_void;

use crate::vector::Vector;
use crate::{Error, Result};

/// A CUDA or HIP stream of the caller's. The CPU ignores it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stream(u64);

impl Stream {
    /// The device's null stream.
    pub const DEFAULT: Self = Self(0);

    /// Takes a `cudaStream_t`, a `CUstream` or a `hipStream_t`.
    ///
    /// # Safety
    ///
    /// During each call that is given it, it must be a live stream of that call's device, and not be capturing a graph.
    pub unsafe fn from_raw(stream: *mut c_void) -> Self {
        Self(stream.expose_provenance() as u64)
    }

    #[doc(hidden)]
    pub fn raw(self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.0 as usize)
    }
}

/// `f32` or `f64`.
pub trait Real: sealed::Sealed {}

impl Real for f32 {}
impl Real for f64 {}

mod sealed {
    pub trait Sealed {}

    impl Sealed for f32 {}
    impl Sealed for f64 {}
}

/// One 3-vector per atom to read from the caller's own memory on a device. For the CPU that is host memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DeviceVectors {
    address: u64,
    atoms: usize,
    strides: [usize; 2],
    is_f64: bool,
}

impl DeviceVectors {
    /// Describes rows of x, y and z with nothing between them.
    ///
    /// # Safety
    ///
    /// As for [`Self::strided`].
    pub unsafe fn new<T: Real>(first: *const T, atoms: usize) -> Self {
        // SAFETY: the caller promises the same.
        unsafe { Self::strided(first, atoms, [3, 1]) }
    }

    /// Describes an array whose element `atom * strides[0] + axis * strides[1]` is that atom's component. So `[4, 1]` is
    /// for `float4`, and `[1, atoms]` for all x, then all y, then all z. Other elements are never touched.
    ///
    /// # Safety
    ///
    /// The device of each call that is given it must be able to read those elements until that call's work is done, which
    /// is before any later work on the call's stream. Nothing else may write them meanwhile.
    pub unsafe fn strided<T: Real>(first: *const T, atoms: usize, strides: [usize; 2]) -> Self {
        Self { address: first.expose_provenance() as u64, atoms, strides, is_f64: size_of::<T>() == 8 }
    }

    /// The number of vectors.
    pub fn atoms(&self) -> usize {
        self.atoms
    }
}

/// Like [`DeviceVectors`], but to write to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DeviceVectorsMut(DeviceVectors);

impl DeviceVectorsMut {
    /// See [`DeviceVectors::new`].
    ///
    /// # Safety
    ///
    /// As for [`Self::strided`].
    pub unsafe fn new<T: Real>(first: *mut T, atoms: usize) -> Self {
        // SAFETY: the caller promises the same.
        unsafe { Self::strided(first, atoms, [3, 1]) }
    }

    /// See [`DeviceVectors::strided`].
    ///
    /// # Safety
    ///
    /// The device of each call that is given it must be able to write those elements until that call's work is done, which
    /// is before any later work on the call's stream. Nothing else may read or write them meanwhile.
    pub unsafe fn strided<T: Real>(first: *mut T, atoms: usize, strides: [usize; 2]) -> Self {
        // SAFETY: the caller promises more.
        Self(unsafe { DeviceVectors::strided(first, atoms, strides) })
    }
}

#[doc(hidden)]
impl DeviceVectorsMut {
    pub fn layout(&self) -> DeviceVectors {
        self.0
    }

    /// # Safety
    ///
    /// As for [`DeviceVectors::read_on_host`].
    #[inline]
    pub unsafe fn write_on_host(&self, atom: usize, vector: Vector) {
        for (axis, value) in vector.into_iter().enumerate() {
            // SAFETY: the constructor's caller promised that the device, which is the host, can write the element.
            unsafe {
                if self.0.is_f64 {
                    *self.0.element(atom, axis) = value
                } else {
                    *self.0.element(atom, axis) = value as f32
                }
            }
        }
    }
}

#[doc(hidden)]
impl DeviceVectors {
    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn strides(&self) -> [usize; 2] {
        self.strides
    }

    pub fn is_f64(&self) -> bool {
        self.is_f64
    }

    /// Fails on the mistakes that show without touching the memory.
    pub fn check(&self, name: &'static str) -> Result<()> {
        let (size, [by_atom, by_axis]) = (if self.is_f64 { 8 } else { 4 }, self.strides);
        if self.atoms > 0 && (self.address == 0 || !self.address.is_multiple_of(size)) {
            return Err(Error::invalid(name, format!("the address {:#x} is null or misaligned", self.address)));
        }
        // Components coincide where one or two steps along the axes equal fewer steps along the atoms than there are.
        let coincide = |axes: usize| {
            let elements = by_axis.saturating_mul(axes);
            elements == 0 || (elements.is_multiple_of(by_atom) && elements / by_atom < self.atoms)
        };
        if (self.atoms > 0 && (coincide(1) || coincide(2))) || (self.atoms > 1 && by_atom == 0) {
            return Err(Error::invalid(name, format!("the strides {:?} make components overlap", self.strides)));
        }
        Ok(())
    }

    #[inline(always)]
    fn element<T>(&self, atom: usize, axis: usize) -> *mut T {
        assert!(atom < self.atoms);
        std::ptr::with_exposed_provenance_mut::<T>(self.address as usize)
            .wrapping_add(atom * self.strides[0] + axis * self.strides[1])
    }

    /// # Safety
    ///
    /// As for [`Self::read_on_host`].
    pub unsafe fn rows_on_host(&self) -> Vec<Vector> {
        // SAFETY: the caller promises the same.
        (0..self.atoms).map(|atom| unsafe { self.read_on_host(atom) }).collect()
    }

    /// # Safety
    ///
    /// The vectors must have been given to the call in hand, of a device that is the host, and have passed [`Self::check`].
    #[inline]
    pub unsafe fn read_on_host(&self, atom: usize) -> Vector {
        // SAFETY: the constructor's caller promised that the device, which is the host, can read the element.
        [0, 1, 2].map(|axis| unsafe {
            if self.is_f64 { *self.element(atom, axis) } else { f64::from(*self.element::<f32>(atom, axis)) }
        })
    }
}
