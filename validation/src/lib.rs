//! The host emulator, and the f64 oracle of `molkern-crosscheck`.
//!
//! The suite that every backend runs is this crate's `suite` test.

pub mod emulator;
pub use molkern_crosscheck::oracle;

/// Compiles and runs the Rust in the manual.
#[cfg(doctest)]
#[doc = include_str!("../../docs/alchemy.md")]
#[doc = include_str!("../../docs/engines.md")]
#[doc = include_str!("../../docs/formats.md")]
#[doc = include_str!("../../docs/groups.md")]
#[doc = include_str!("../../docs/library.md")]
#[doc = include_str!("../../docs/neighbors.md")]
#[doc = include_str!("../../docs/nonbonded.md")]
#[doc = include_str!("../../docs/pme.md")]
#[doc = include_str!("../../docs/potential.md")]
#[doc = include_str!("../../docs/rdf.md")]
#[doc = include_str!("../../docs/selections.md")]
#[doc = include_str!("../../docs/sharing.md")]
#[doc = include_str!("../../docs/surface.md")]
#[doc = include_str!("../../docs/surface-files.md")]
#[doc = include_str!("../../docs/trajectories.md")]
#[doc = include_str!("../../README.md")]
struct Manual;
