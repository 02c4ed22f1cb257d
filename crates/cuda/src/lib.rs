//! The CUDA runtime of molkern.
#![allow(missing_docs)]
use molkern_core::{Error, Result, backend::Backend};
pub fn device_count() -> Result<usize> {
    Err(Error::unavailable("cuda", "it is not written yet"))
}
pub fn open(_: usize) -> Result<std::sync::Arc<dyn Backend>> {
    Err(Error::unavailable("cuda", "it is not written yet"))
}
