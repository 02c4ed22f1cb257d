//! Drives the real program.

mod bad_input;
mod bench;
mod demo;
mod energy;
mod neighbors;
mod outputs;
mod potential;
mod rdf;
mod rdf_files;
mod reference;
mod sandbox;
mod surface;
mod surface_pictures;
mod trajectories;
mod validate;
