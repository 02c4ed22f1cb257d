//! What molkern's CUDA and HIP runtimes share: finding a vendor's libraries, calling its run-time compiler, keeping
//! the results, and pinned memory. This crate is plumbing: programs use the `molkern` crate.

#![allow(unsafe_code, reason = "this crate is the layer over the compilers' C interfaces")]

mod cache;
mod compile;
mod library;
pub mod locate;
mod modules;
mod pinned;

pub use compile::{Compiled, Dialect};
pub use library::Library;
pub use modules::Modules;
pub use pinned::Pinned;
