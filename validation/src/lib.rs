//! The f64 oracle and the host emulator. The suite that every backend runs is this crate's `suite` test.

pub mod emulator;
pub mod oracle;

/// Compiles and runs the Rust in the manual.
#[cfg(doctest)]
#[doc = include_str!("../../docs/library.md")]
#[doc = include_str!("../../README.md")]
struct Manual;
