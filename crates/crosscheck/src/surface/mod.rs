//! The checks of densities and isosurfaces. The suite builds its own cases from the same parts.

mod compare;
mod inputs;

pub use compare::{Meshed, same_density};
pub use inputs::{Field, Scene, reference};
