//! One large result on several devices. `docs/sharing.md` gives the method.
//!
//! A shared plan stands in for a backend's, and has one of those on each device.

mod blocks;
mod rdf;
mod surface;
mod turns;

pub use rdf::SharedRdf;
pub use surface::SharedSurface;

use crate::{Device, Error, Result};

/// The device that takes whatever is too small to share.
pub fn first_of(devices: &[Device]) -> Result<&Device> {
    devices.first().ok_or_else(|| Error::invalid("devices", "there are none"))
}

/// The least work that repays sharing, which depends on how fast the first device would do it alone.
pub fn threshold(devices: &[Device], [on_cpu, on_gpu]: [f64; 2]) -> f64 {
    if devices.first().is_some_and(|device| device.name() == "cpu") { on_cpu } else { on_gpu }
}
