//! Where atoms lie in the cell, for the checks that every step makes of every atom.

use molkern_core::Cell;
use molkern_core::vector::Vector;

/// Fractional coordinates are integers of 32 bits.
pub const FRACTION_UNITS: f64 = (1u64 << 32) as f64;
/// Adding it rounds a number within [`ROUNDABLE`] to an integer, which the sum has in its low bits.
const ROUNDER: f64 = (3u64 << 51) as f64;
const ROUNDABLE: f64 = (1u64 << 51) as f64;

/// The bits of [`molkern_core::pme::grid_fractions`], whose roundings are library calls on plain x86-64.
#[inline]
pub fn fractions(cell: &Cell, position: Vector) -> [u32; 3] {
    cell.fractional(position).map(|s| {
        let nearest = (s + ROUNDER) - ROUNDER;
        let floor = if s.abs() < ROUNDABLE { nearest - f64::from(nearest > s) } else { s.floor() };
        (FRACTION_UNITS * (s - floor) + ROUNDER).to_bits() as u32
    })
}

#[cfg(test)]
mod tests {
    use molkern_core::pme::grid_fractions;

    use super::*;

    #[test]
    fn they_equal_the_references_at_ties_faces_and_far_away() {
        let (cell, unit) = (Cell::orthorhombic([1.0, 32.0, 24.7]).unwrap(), 1.0 / FRACTION_UNITS);
        for whole in [0.0, 0.3, 0.5, 1.0, 1.5, 32.0, 12_345.678, 1e8, ROUNDABLE - 0.5, ROUNDABLE + 0.5, 1e17] {
            for step in [0.0, 1e-20, 0.5 * unit, 0.5 * unit + 1e-17, unit, 1.5 * unit, 16.0 * unit] {
                for x in [whole + step, whole - step, step - whole, -whole - step] {
                    assert_eq!(fractions(&cell, [x; 3]), grid_fractions(&cell, [x; 3]), "{x}");
                }
            }
        }
    }
}
