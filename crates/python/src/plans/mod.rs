//! One class for each kind of plan. Positions are a NumPy array or a DLPack capsule, and `stream` is as in [`Order`].

mod atoms;
mod forces;
mod groups;
mod neighbors;
mod rdf;
mod surface;

use molkern::{Cell, DeviceFrame};

use crate::arrays::{Array, Order};
use crate::errors::Result;
pub use atoms::AtomEnergies;
pub use forces::Forces;
pub use groups::GroupEnergies;
pub use neighbors::NeighborList;
pub use rdf::{Rdf, RdfPairs};
pub use surface::Surface;

fn load(frame: &mut DeviceFrame, positions: &Array, cell: Option<&Cell>, order: Order) -> Result<()> {
    if positions.is_on_host() {
        Ok(frame.set(&*positions.rows()?, cell)?)
    } else {
        Ok(frame.set_on_device(positions.readable_on_device()?, cell, order.stream)?)
    }
}
