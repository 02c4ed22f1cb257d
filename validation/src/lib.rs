//! The f64 oracle and the host emulator. The suite that every backend runs is this crate's `suite` test.

pub mod emulator;
pub mod oracle;
