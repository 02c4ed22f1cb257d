//! Readers of topologies, parameters, structures and trajectories for molkern, and writers of meshes and grids.
//!
//! [`open`] takes any mix of such files, and gives the atoms' labels and a stream of frames.
//!
//! ```no_run
//! let run = molkern_io::open(["system.gro", "run.xtc"])?;
//! for frame in run.frames("::10".parse()?, 4) {
//!     let frame = frame?;
//!     println!("frame {}: {} is at {:?}", frame.index, run.atoms()[0], frame.positions[0]);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`open_with_force_field`] adds the force field, from an Amber prmtop or from a PSF with CHARMM parameter files. [`load`] also
//! reads every frame into memory.
//!
//! ```no_run
//! let system = molkern_io::load(["system.prmtop", "system.rst7"])?;
//! println!("{} atoms, starting with {}", system.atoms.len(), system.atoms[0]);
//! # Ok::<(), molkern_io::Error>(())
//! ```
//!
//! [`MeshFormat`] and [`GridFormat`] write surfaces and densities.

mod alternates;
mod amber;
mod binary;
mod charmm;
mod cif;
mod coordinates;
mod crystal;
mod error;
mod fields;
mod format;
mod frame;
mod labels;
mod limits;
mod lj_types;
mod load;
mod open;
mod pdb;
mod run;
mod select;
mod slice;
mod source;
mod stream;
mod system;
mod text;
mod write;

pub use error::Error;
pub use frame::Frame;
pub use labels::{Element, ResidueKind, unknown_elements};
pub use load::load;
pub use open::{RunWithForceField, open, open_with_force_field};
pub use run::Run;
pub use select::{Selection, SelectionError, Selector};
pub use slice::FrameSlice;
pub use stream::Frames;
#[doc(hidden)]
pub use stream::{Picked, Picks};
pub use system::{Atom, ForceField, System};
pub use write::{GridFormat, MeshFormat};
