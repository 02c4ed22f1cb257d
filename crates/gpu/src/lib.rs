//! The host side of molkern's GPU algorithms, for any GPU runtime.

pub mod runtime;
