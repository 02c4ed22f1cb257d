//! One evaluation on several devices or machines, by domain decomposition. `docs/domains.md` is the manual.
//!
//! Every rank makes the same [`Model`], and from it a [`Step`] for each evaluation. [`Distributed`] then does the rest
//! over MPI. An engine with its own communication uses the parts: [`ZoneList`]s for the pairs, and a [`Patch`] and a
//! [`Pencil`] for PME. Each gives integers, which add up in any order, so [`Precision::Exact`](crate::Precision::Exact)
//! has the bits of one device however the work is cut.
//!
//! Here two domains take their turns on one device:
//!
//! ```
//! use molkern::domains::{FORCE_UNIT, Model, Zones};
//! use molkern::{Cell, Device, Precision, Settings, Topology, Want};
//!
//! let (topology, cell) = (Topology::builder([1.0, -1.0]).build()?, Cell::orthorhombic([30.0; 3])?);
//! let settings = Settings::new(9.0).reaction_field(78.5).precision(Precision::Exact);
//! let (device, model) = (Device::auto(), Model::new(topology.clone(), &cell, &settings)?);
//! let positions = [[14.0, 0.0, 0.0], [17.0, 0.0, 0.0]];
//!
//! let step = model.step(&cell, Want::ENERGY)?;
//! let (mut subtotals, mut sums) = (step.subtotals(), [[0; 3]; 2]);
//! for (home, halo, along_a) in [(0, 1, 0.0..0.5), (1, 0, 0.5..1.0)] {
//!     let zones = Zones::new([Some(along_a), None, None]).zone(0, [home]).zone(1, [halo]).interacting(Zones::HALO);
//!     let (mut list, mut forces) = (device.plan_zones(&model, &zones, &[])?, [[0; 3]; 2]);
//!     list.start(&[positions[home], positions[halo]], &step)?;
//!     list.finish(&mut forces, &mut subtotals)?;
//!     for (atom, force) in [home, halo].into_iter().zip(forces) {
//!         (0..3).for_each(|axis| sums[atom][axis] += force[axis]);
//!     }
//! }
//!
//! let whole = device.plan_energy(&topology, Some(&cell), &settings)?.compute(&positions, Some(&cell), Want::ENERGY)?;
//! assert_eq!(step.totals(&subtotals)?.energy, whole.energy);
//! assert_eq!(sums[0][0] as f64 * FORCE_UNIT, whole.forces[0][0]);
//! # Ok::<(), molkern::Error>(())
//! ```

mod distributed;
mod fractions;
mod list;
mod model;
mod overlap;
mod patch;
mod pencil;
mod pencils;
mod subtotals;
mod zones;

#[doc(hidden)]
pub use crate::messages::Messages;
pub use distributed::Distributed;
#[doc(hidden)]
pub use distributed::{Network, Traffic, on_threads};
pub use list::ZoneList;
pub use model::{Model, Step};
pub use molkern_core::GridBox;
pub use patch::Patch;
pub use pencil::{Pencil, Transpose};
pub use pencils::Pencils;
pub use subtotals::Subtotals;
pub use zones::Zones;

/// The kcal/mol/Å of one unit of an integer force: 2⁻³².
pub const FORCE_UNIT: f64 = 1.0 / molkern_core::fixed::SCALE;
