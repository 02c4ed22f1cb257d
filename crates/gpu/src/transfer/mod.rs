//! Arrays on their way between a caller's memory and a plan's. `kernels/shared/common/transfer.cu` has the same structs.

mod charges;
mod courier;
mod intake;

use molkern_core::MAX_CHARGE;
use molkern_core::lattice::MAX_COORDINATE;

use crate::program::Program;
pub use charges::{GpuCharges, plain};
pub use courier::{Courier, Shipper};
pub use intake::{Intake, Picks};

const THREADS: usize = 256;
/// Those of one launch.
const SHIPMENTS: usize = 5;

pub fn program() -> Program {
    let program = Program::new("common/transfer.cu").with("THREADS", THREADS).with("SHIPMENTS", SHIPMENTS);
    program.with("MAX_COORDINATE", MAX_COORDINATE as u32).with("MAX_CHARGE", MAX_CHARGE as u32)
}
