//! The `molkern` program.

fn main() {}
