//! Drives the real program.

mod alchemy;
mod bad_input;
mod bench;
mod cuts;
mod demo;
mod device_lists;
mod energy;
mod group_files;
mod groups;
#[cfg(feature = "mpi")]
mod mpirun;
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
