//! What every molkern backend shares: cells, topologies, settings, errors, formulas, and one trait per algorithm.
//!
//! Programs use the `molkern` crate, which re-exports the public part of this one. The hidden modules are plumbing
//! between molkern's own crates and change without notice.
//!
//! Units are Å, kcal/mol and e.

mod affine_grid;
mod cell;
mod error;
mod interop;
mod lennard_jones;
mod settings;
mod tabulated;
mod topology;
mod totals;

#[doc(hidden)]
pub mod alchemy;
#[doc(hidden)]
pub mod backend;
#[doc(hidden)]
pub mod bounds;
#[doc(hidden)]
pub mod breakdown;
#[doc(hidden)]
pub mod charges;
#[doc(hidden)]
pub mod clusters;
#[doc(hidden)]
pub mod exclusions;
#[doc(hidden)]
pub mod fixed;
#[doc(hidden)]
pub mod lattice;
#[doc(hidden)]
pub mod neighbors;
#[doc(hidden)]
pub mod nonbonded;
#[doc(hidden)]
pub mod pme;
#[doc(hidden)]
pub mod rdf;
#[doc(hidden)]
pub mod shipment;
#[doc(hidden)]
pub mod surface;
#[doc(hidden)]
pub mod tally;
#[doc(hidden)]
pub mod vector;
#[doc(hidden)]
pub mod zones;

pub use affine_grid::AffineGrid;
pub use alchemy::Alchemy;
pub use alchemy::totals::{AlchemicalTotals, DuDlambda};
pub use breakdown::{EnergyMatrix, PerAtom};
pub use cell::Cell;
pub use clusters::ListStatistics;
pub use error::{Error, Result};
pub use interop::{DeviceVectors, DeviceVectorsMut, Real, Stream};
pub use lennard_jones::{LennardJones, LjTable};
pub use neighbors::{Boundary, NeighborSettings, NeighborSystem, PairAddresses, Pairs};
pub use pme::parts::GridBox;
pub use rdf::{Distribution, RdfBins, RdfPairs};
#[doc(hidden)]
pub use settings::require;
pub use settings::{COULOMB_CONSTANT, NUMERICS_VERSION, PmeMesh, Precision, ResolvedSettings, Settings, Switch};
pub use surface::{Density, Grid, MeshAddresses, ResolvedSurfaceSettings, SurfaceSettings, TriangleMesh};
pub use tabulated::TabulatedPotential;
pub use topology::{OneFour, Topology, TopologyBuilder};
pub use totals::{Energy, Totals, Want};

#[doc(hidden)]
pub use topology::{MAX_ATOMS, MAX_CHARGE, check_atom_count, check_charges};
#[doc(hidden)]
pub use totals::Part;
