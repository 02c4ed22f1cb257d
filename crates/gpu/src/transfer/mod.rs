//! Arrays on their way between a caller's memory and a plan's. `kernels/shared/common/transfer.cu` has the same structs.

mod courier;
mod intake;

use molkern_core::lattice::MAX_COORDINATE;

use crate::program::Program;
pub use courier::{Courier, Shipper};
pub use intake::{Intake, Picks};

const THREADS: usize = 256;

pub fn program() -> Program {
    Program::new("common/transfer.cu").with("THREADS", THREADS).with("MAX_COORDINATE", MAX_COORDINATE as u32)
}
