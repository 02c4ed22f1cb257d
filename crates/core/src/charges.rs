//! Charges that lie on a GPU. They are the first components of a [`DeviceVectors`].

use crate::pme::ChargeSum;
use crate::{DeviceVectors, Result, Stream};

/// One of a plan's copies of the charges.
#[derive(Debug, Clone, Copy)]
pub struct ChargeArray {
    /// Where it lies on the device.
    pub address: u64,
    /// What each charge is multiplied by.
    pub factor: f64,
    /// Whether the products stay f64, and are not rounded to f32.
    pub is_f64: bool,
}

/// Reads the charges of a fixed number of atoms. No call leaves work running, even if it fails.
pub trait ChargeReader: Send + Sync {
    /// Checks them, once the work so far on `stream` is done. It returns their sum, and the size of the largest.
    fn survey(&mut self, charges: DeviceVectors, stream: Stream) -> Result<(ChargeSum, f64)>;
    /// Copies those that were just surveyed into each array, and keeps a copy.
    fn copy(&mut self, charges: DeviceVectors, arrays: &[ChargeArray]) -> Result<()>;
    /// That copy.
    fn download(&self) -> Result<Vec<f64>>;
}
