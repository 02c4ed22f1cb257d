//! The f64 oracle of molkern. This crate is plumbing, and changes without notice.

pub mod oracle;
