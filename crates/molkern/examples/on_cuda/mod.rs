//! What lets a timer stand in for a caller with its own arrays on a GPU.

use cudarc::driver::{CudaContext, CudaSlice, DevicePtr, DriverError};

/// Returns the copy, and its address.
pub fn copy_to_cuda(values: &[f64]) -> Result<(CudaSlice<f64>, *mut f64), DriverError> {
    let stream = CudaContext::new(0)?.default_stream();
    let copy = stream.clone_htod(values)?;
    let address = copy.device_ptr(&stream).0;
    Ok((copy, std::ptr::with_exposed_provenance_mut(address as usize)))
}
