//! Vectors in the caller's own memory. `kernels/shared/common/foreign.cuh` has the same struct.

use bytemuck::{Pod, Zeroable};
use molkern_core::DeviceVectors;

use crate::gpu::Address;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct ForeignVectors {
    pub first: Address,
    /// By atom and by axis, in elements.
    pub strides: [u64; 2],
    pub is_f64: u32,
    pub padding: u32,
}

impl From<DeviceVectors> for ForeignVectors {
    fn from(vectors: DeviceVectors) -> Self {
        let strides = vectors.strides().map(|stride| stride as u64);
        Self { first: vectors.address(), strides, is_f64: vectors.is_f64().into(), padding: 0 }
    }
}
