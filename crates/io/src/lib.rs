//! Readers of topologies, parameters and coordinates for molkern.
//!
//! [`load`] takes an Amber prmtop, or a PSF with CHARMM parameter files, and coordinates as inpcrd, rst7, PDB or
//! CHARMM CRD.
//!
//! ```no_run
//! let system = molkern_io::load(["system.prmtop", "system.rst7"])?;
//! println!("{} atoms, starting with {}", system.atoms.len(), system.atoms[0]);
//! # Ok::<(), molkern_io::Error>(())
//! ```

mod amber;
mod charmm;
mod error;
mod fields;
mod format;
mod labels;
mod lj_types;
mod load;
mod pdb;
mod select;
mod source;
mod system;

pub use error::Error;
pub use labels::{Element, ResidueKind, unknown_elements};
pub use load::load;
pub use select::{Selection, SelectionError, Selector};
pub use system::{Atom, ForceField, Snapshot, System};
