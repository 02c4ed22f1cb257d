//! Drives the real program.

mod alchemy;
mod bad_input;
mod bench;
mod completions;
mod cuts;
mod demo;
mod device_lists;
mod energy;
#[cfg(target_os = "linux")]
mod faults;
mod group_files;
mod groups;
mod interface;
mod limits;
#[cfg(feature = "mpi")]
mod mpirun;
mod names;
mod neighbors;
mod outputs;
mod potential;
#[cfg(feature = "mpi")]
mod ranks;
mod rdf;
mod rdf_files;
mod reference;
mod reference_parts;
mod salt;
mod sandbox;
mod surface;
mod surface_pictures;
mod trajectories;
mod validate;
