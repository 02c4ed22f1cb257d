//! Amber's topology and coordinate files.

pub mod inpcrd;
pub mod prmtop;
mod sections;
