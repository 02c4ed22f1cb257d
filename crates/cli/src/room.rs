//! Refuses work that cannot fit in memory before any of it is done.

use std::fmt::Display;
use std::hint::black_box;

use anyhow::{Result, ensure};
use indicatif::HumanBytes;
use molkern::demo::SaltWater;

/// What the host needs for an atom of salt water on any backend, while its topology is built.
const BYTES_PER_ATOM: f64 = 200.0;

/// Fails if the system would not grant this much, as beyond its memory or `ulimit -v`. No page is touched.
pub fn check(bytes: f64, what: impl Display) -> Result<()> {
    let mut block = Vec::<u8>::new();
    let is_granted = block.try_reserve_exact(bytes as usize).is_ok();
    // The compiler may otherwise drop the request, and take it as granted.
    black_box(block);
    ensure!(is_granted, "out of memory: {what} would take about {}", HumanBytes(bytes as u64));
    Ok(())
}

pub fn salt_water(atoms: usize) -> Result<SaltWater> {
    check(BYTES_PER_ATOM * atoms as f64, format_args!("--atoms {atoms}"))?;
    Ok(SaltWater::tiled(atoms)?)
}
