//! `molkern._native`, the module behind the Python package. It is private: `python/molkern` is the API, and
//! `python/molkern/_native.pyi` describes this.

mod arguments;
mod arrays;
mod device;
mod engine;
mod errors;
mod files;
mod plans;
mod topology;
mod writers;

use pyo3::prelude::*;

/// Runs the `molkern` program.
#[pyfunction]
fn run_program(py: Python<'_>, arguments: Vec<std::ffi::OsString>) -> u8 {
    py.detach(|| molkern_cli::run(arguments))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        arguments::cell_vectors,
        arrays::Buffer,
        device::{Device, offer_libraries, probe},
        errors::ClashError,
        files::{Frames, Run, read_force_field},
        plans::{AtomEnergies, Forces, GroupEnergies, NeighborList, Rdf, RdfPairs, Surface},
        run_program,
        topology::{Topology, salt_water},
        writers::{write_density, write_mesh},
    };

    #[pymodule_export]
    const COULOMB_CONSTANT: f64 = molkern::COULOMB_CONSTANT;
    #[pymodule_export]
    const NUMERICS_VERSION: u32 = molkern::NUMERICS_VERSION;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
