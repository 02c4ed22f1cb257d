//! Drives the real program.

mod alchemy;
mod bad_input;
mod bench;
mod demo;
mod energy;
mod group_files;
mod groups;
mod neighbors;
mod outputs;
mod potential;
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
