//! Drives the real program.

mod bad_input;
mod bench;
mod demo;
mod energy;
mod outputs;
mod reference;
mod sandbox;
mod validate;
