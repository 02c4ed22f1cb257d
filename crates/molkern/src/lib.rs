//! Nonbonded energies, forces and virials of molecular systems, their neighbour lists, radial distribution functions and
//! surfaces, on the CPU and on GPUs.
//!
//! ```
//! use molkern::{Cell, Device, Settings, Topology, Want};
//!
//! let topology = Topology::builder([1.0, -1.0]).build()?;
//! let cell = Cell::orthorhombic([30.0; 3])?;
//! let mut evaluator = Device::auto().plan_energy(&topology, Some(&cell), &Settings::new(9.0))?;
//! let result = evaluator.compute(&[[0.0; 3], [3.0, 0.0, 0.0]], Some(&cell), Want::ENERGY)?;
//! assert!((result.energy.unwrap().total() + 110.9).abs() < 0.1);
//! assert!(result.forces[0][0] > 0.0);
//! # Ok::<(), molkern::Error>(())
//! ```
//!
//! Plan once, then run as often as you like. [`Evaluator`] is the one-call form. An engine that wants the parts
//! separately, or wants to work while the device does, shares one [`DeviceFrame`] and one [`Sums`] between a
//! [`Nonbonded`] and a [`Pme`] plan. [`Evaluator::enqueue`] works on the caller's own device memory and stream.
//! [`AlchemicalEvaluator`] serves free energies, and [`GroupEnergies`] and [`AtomEnergies`] take the energy apart.
//! [`NeighborList`] lists explicit pairs, [`Rdf`] counts pair distances over frames, [`Surface`] makes Gaussian densities
//! and their meshes, [`Potential`] maps the electrostatic potential, and [`io`] reads topologies and trajectories.
//! [`domains`] shares one evaluation between devices and machines.
//!
//! Units are Å, kcal/mol and e. The same calls on the same device and build give the same bits. With
//! [`Precision::Exact`], so does every device.
//!
//! # Features
//!
//! - `cuda` (default): NVIDIA GPUs. The driver and NVRTC are loaded at run time, so neither is needed to build.
//! - `hip` (default): AMD GPUs. ROCm is loaded at run time, so it is not needed to build.
//! - `hip-sys`: the same, but linked to HIP's runtime, so ROCm is needed to build and to start.
//! - `mpi`: `Ranks`, the processes of an MPI job, and `Device::plan_distributed`. An MPI library and libclang are needed to build.
//! - `ndarray`: ndarray views as positions and forces.

mod alchemy;
mod arrays;
mod breakdown;
mod charges;
pub mod demo;
mod device;
pub mod domains;
mod evaluator;
mod frame;
mod groups;
mod isosurface;
mod mesher;
mod messages;
mod neighbors;
mod per_atom;
mod plans;
mod potential;
#[cfg(feature = "mpi")]
mod ranks;
mod rdf;
mod sharing;
mod steps;
mod sums;
mod surface;

pub use alchemy::{AlchemicalEvaluation, AlchemicalEvaluator};
pub use arrays::{Vectors, VectorsMut};
pub use device::{Device, Probe, devices};
pub use evaluator::{Evaluation, Evaluator};
pub use frame::DeviceFrame;
pub use groups::GroupEnergies;
pub use isosurface::Isosurface;
pub use mesher::DeviceMesh;
pub use molkern_core::AffineGrid;
pub use molkern_core::{
    AlchemicalTotals, Alchemy, Boundary, COULOMB_CONSTANT, Cell, Density, DeviceVectors, DeviceVectorsMut,
    Distribution, DuDlambda, Energy, EnergyMatrix, Error, Grid, LennardJones, ListStatistics, LjTable, MeshAddresses,
    NUMERICS_VERSION, NeighborSettings, NeighborSystem, OneFour, PairAddresses, Pairs, PerAtom, PmeMesh, Precision,
    RdfBins, RdfPairs, Real, ResolvedSettings, ResolvedSurfaceSettings, Result, Settings, Stream, SurfaceSettings,
    Switch, TabulatedPotential, Topology, TopologyBuilder, Totals, TriangleMesh, Want,
};
#[doc(inline)]
pub use molkern_io as io;
pub use neighbors::{DevicePairs, NeighborList};
pub use per_atom::AtomEnergies;
pub use plans::{ForceTerm, Nonbonded, Pme};
pub use potential::{Potential, PotentialMap, PotentialSettings};
#[doc(hidden)]
pub use potential::{PotentialSum, SolvedFrame};
#[cfg(feature = "mpi")]
pub use ranks::Ranks;
pub use rdf::Rdf;
pub use sums::{Pending, Sums};
pub use surface::Surface;

/// These hold device memory, which is nothing to print.
macro_rules! debug_by_name {
    ($($name:ty),*) => {$(
        impl std::fmt::Debug for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}

debug_by_name!(
    AlchemicalEvaluator,
    AtomEnergies,
    DeviceMesh<'_>,
    DevicePairs<'_>,
    domains::Distributed<'_>,
    domains::Model,
    domains::Patch,
    domains::Pencil,
    domains::Step,
    domains::ZoneList,
    Evaluator,
    DeviceFrame,
    GroupEnergies,
    Isosurface,
    Nonbonded,
    NeighborList,
    Pending<'_>,
    Pme,
    Potential,
    PotentialMap,
    Rdf,
    Sums,
    Surface
);
