//! Refuses work that cannot fit in memory before any of it is done.

use std::fmt::Display;

use anyhow::{Result, ensure};
use indicatif::HumanBytes;
use molkern::demo::{self, SaltWater};

/// What the host needs for an atom of salt water on any backend, while its topology is built.
const BYTES_PER_ATOM: f64 = 200.0;

/// Fails if the system says that it lacks this much, by the library's own measure.
pub fn check(bytes: f64, what: impl Display) -> Result<()> {
    let is_granted = molkern_cpu::check_room(bytes as u64, "").is_ok();
    ensure!(is_granted, "out of memory: {what} would take about {}", HumanBytes(bytes as u64));
    Ok(())
}

pub fn salt_water(atoms: usize) -> Result<SaltWater> {
    check(BYTES_PER_ATOM * atoms as f64, format_args!("--atoms {atoms}"))?;
    Ok(demo::salt_water(atoms)?)
}
