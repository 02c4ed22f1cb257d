//! What the readers refuse for its size, so that a small or damaged file cannot demand hours or all of the memory.

use std::collections::TryReserveError;
use std::io;
use std::path::Path;

use crate::error::{Error, Result};

const MAX_ATOMS: usize = 250_000_000;

const MAX_LINE_BYTES: usize = 32 << 20;

/// Of one frame, or of one topology or parameter file. A prmtop takes a few hundred bytes for each atom.
const MAX_HELD_BYTES: u64 = 64 << 30;

/// A compressed file may unpack to this much whatever its size.
const FREE_BYTES: u64 = 64 << 20;

/// And to this many times its size beyond that. Simulations shrink 2 to 20 times, and perfect lattices up to 200.
const MAX_EXPANSION: u64 = 250;

/// An atom's labels take about 300 bytes, however few the file spends on it, so a compressed file may have only this
/// many atoms whatever its size, and so many more for each of its bytes.
const FREE_ATOMS: u64 = 1_000_000;
const MAX_ATOMS_PER_BYTE: u64 = 4;

const UNPACK: &str = "if the file is sound, unpack it first";

pub fn check_atoms(path: &Path, line: Option<usize>, count: usize) -> Result<()> {
    if count <= MAX_ATOMS {
        return Ok(());
    }
    Err(Error::unsupported(path, line, format!("more than {MAX_ATOMS} atoms: there are {count}")))
}

/// `number` is asked for only if the line is too long.
pub fn check_line(path: &Path, length: usize, number: impl FnOnce() -> usize) -> Result<()> {
    if length <= MAX_LINE_BYTES {
        return Ok(());
    }
    let what = format!("lines longer than {} MiB: check that the file is not damaged", MAX_LINE_BYTES >> 20);
    Err(Error::unsupported(path, Some(number()), what))
}

pub fn check_expansion(path: &Path, stored: u64, unpacked: u64) -> Result<()> {
    if unpacked.saturating_sub(FREE_BYTES) <= stored.saturating_mul(MAX_EXPANSION) {
        return Ok(());
    }
    let what = format!(
        "compressed data that grows past {} MiB and {MAX_EXPANSION} times its size: {UNPACK}",
        FREE_BYTES >> 20
    );
    Err(Error::unsupported(path, None, what))
}

/// In a text file, the lines that are held together count as atoms.
pub fn check_density(path: &Path, stored: u64, atoms: usize) -> Result<()> {
    if (atoms as u64).saturating_sub(FREE_ATOMS) <= stored.saturating_mul(MAX_ATOMS_PER_BYTE) {
        return Ok(());
    }
    let what = format!(
        "compressed data with more than {FREE_ATOMS} atoms or lines and {MAX_ATOMS_PER_BYTE} for each byte: {UNPACK}"
    );
    Err(Error::unsupported(path, None, what))
}

/// Lets a buffer of a file's bytes grow to `total` through `reserve`, where plain growth would abort if memory ran out.
pub fn hold(total: usize, reserve: impl FnOnce() -> std::result::Result<(), TryReserveError>) -> io::Result<()> {
    let reason = if total as u64 > MAX_HELD_BYTES {
        format!("more than the limit of {} GiB of it would have to be in memory at once", MAX_HELD_BYTES >> 30)
    } else if reserve().is_err() {
        format!("there is not enough memory for {} MiB of it at once", total >> 20)
    } else {
        return Ok(());
    };
    Err(io::Error::new(io::ErrorKind::OutOfMemory, reason))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_real_files_are_within_the_limits() {
        let path = Path::new("file");
        check_atoms(path, None, 200_000_000).unwrap();
        check_expansion(path, 100 << 30, 2000 << 30).unwrap();
        check_density(path, 100 << 20, 200_000_000).unwrap();
        hold(40 << 30, || Ok(())).unwrap();
    }

    #[test]
    fn too_many_bytes_are_refused_before_they_are_asked_for_and_a_failed_request_is_an_error() {
        let past_limit = hold(65 << 30, || panic!("memory was asked for")).unwrap_err();
        assert!(past_limit.to_string().contains("limit of 64 GiB"), "{past_limit}");
        let failed = hold(1 << 30, || Vec::<u8>::new().try_reserve(usize::MAX)).unwrap_err();
        assert!(failed.to_string().contains("not enough memory for 1024 MiB"), "{failed}");
    }
}
