//! The f64 oracle, the suite that every backend runs, and the host emulator.

pub mod emulator;
