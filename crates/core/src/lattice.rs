//! The integer lattice that positions are snapped to, so that every backend finds the same pairs.
//!
//! A position is wrapped into the reduced cell in f64 and rounded to a multiple of [`STEP`]; so are the cell's
//! vectors. A pair's displacement is then an exact integer vector, rounded once to f32. Below [`EXACT_RANGE`] that
//! rounding changes nothing, so subtracting f32 offsets from any nearby origin gives the same bits.

use crate::vector::{Matrix, Vector, combine, dot, sub};
use crate::{Cell, Error, Result};

/// Lattice steps per Å.
pub const STEPS_PER_ANGSTROM: f64 = (1 << 19) as f64;
/// The lattice's spacing, in Å.
pub const STEP: f64 = 1.0 / STEPS_PER_ANGSTROM;
/// Offsets up to this many Å along each axis are exact in f32.
pub const EXACT_RANGE: f64 = 32.0;
/// The largest coordinate accepted, in Å. There f64 still resolves a hundredth of a step.
pub const MAX_COORDINATE: f64 = 1e8;
/// The number of images that a list can refer to: -1, 0 or 1 along each cell vector.
pub const SHIFTS: usize = 27;
/// The index of the shift (0, 0, 0). Shifts `s` and `SHIFTS - 1 - s` are opposite.
pub const NO_SHIFT: usize = 13;

/// The whole multiples of a, b and c that a shift index stands for.
pub fn shift_multiples(shift: usize) -> Vector {
    [shift / 9, shift / 3 % 3, shift % 3].map(|digit| digit as f64 - 1.0)
}

/// Fails on the first coordinate that is not finite or is beyond [`MAX_COORDINATE`].
pub fn check_positions(positions: &[Vector]) -> Result<()> {
    let coordinates = positions.as_flattened();
    // Without an early exit the common case vectorises.
    if coordinates.iter().fold(true, |good, v| good & (v.abs() <= MAX_COORDINATE)) {
        return Ok(());
    }
    coordinates.iter().enumerate().try_for_each(|(at, &v)| Error::check_atom(at / 3, "coordinate", v, MAX_COORDINATE))
}

/// Rounds a length to a whole number of steps. The result is in Å and exact.
#[inline]
pub fn snap(length: f64) -> f64 {
    (length * STEPS_PER_ANGSTROM).round_ties_even() * STEP
}

/// The squared length of a displacement, as every backend computes it.
#[inline(always)]
pub fn squared_distance(d: [f32; 3]) -> f32 {
    d[2].mul_add(d[2], d[1].mul_add(d[1], d[0] * d[0]))
}

/// The bound of the one cutoff test: a pair is in range when `squared_distance(d) < squared_cutoff(cutoff)`.
pub fn squared_cutoff(cutoff: f64) -> f32 {
    (cutoff * cutoff) as f32
}

/// The periodic images of one frame.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Images {
    /// The reduced cell, or none for an open system.
    pub cell: Option<Cell>,
    /// That cell's vectors, snapped; zero for an open system.
    pub snapped: Matrix,
    /// Below this squared length, a displacement is its own nearest image.
    pub unique_below: f64,
}

impl Images {
    /// Reduces and snaps a cell.
    pub fn new(cell: Option<&Cell>) -> Self {
        let cell = cell.map(Cell::reduced);
        let snapped = cell.map_or([[0.0; 3]; 3], |cell| cell.vectors().map(|row| row.map(snap)));
        let half_width = cell.map_or(f64::INFINITY, |cell| 0.5 * cell.least_width());
        Self { cell, snapped, unique_below: half_width * half_width }
    }

    /// Wraps a position into the cell and snaps it. Rounding may leave it up to a step outside.
    #[inline(always)]
    pub fn wrap_and_snap(&self, mut position: Vector) -> Vector {
        // `map` might not be inlined, and then each rounding would be a call and not the caller's instruction.
        if let Some(cell) = &self.cell {
            let [a, b, c] = cell.fractional(position);
            position = sub(position, cell.cartesian([a.floor(), b.floor(), c.floor()]));
        }
        [snap(position[0]), snap(position[1]), snap(position[2])]
    }

    /// Moves a snapped position by snapped cell vectors to its image beside `reference`.
    ///
    /// A list stays valid when an atom crosses a face, and displacements do not depend on when it was built.
    #[inline]
    pub fn follow(&self, snapped: Vector, reference: Vector) -> Vector {
        let Some(cell) = &self.cell else { return snapped };
        let multiples = cell.fractional(sub(snapped, reference)).map(f64::round_ties_even);
        sub(snapped, combine(multiples, &self.snapped))
    }

    /// The snapped translation, in Å, of a shift index.
    pub fn shift(&self, shift: usize) -> Vector {
        combine(shift_multiples(shift), &self.snapped)
    }

    /// The shortest image of a displacement, in f64 and with nothing snapped.
    #[inline(always)]
    pub fn nearest_image(&self, displacement: Vector) -> Vector {
        match &self.cell {
            Some(cell) if dot(displacement, displacement) >= self.unique_below => self.reduce(cell, displacement),
            _ => displacement,
        }
    }

    #[cold]
    fn reduce(&self, cell: &Cell, displacement: Vector) -> Vector {
        // Opposite displacements take the same path, so that it does not matter which atom of a pair comes first.
        let [x, y, z] = displacement;
        let leading = if x != 0.0 {
            x
        } else if y != 0.0 {
            y
        } else {
            z
        };
        let sign = if leading < 0.0 { -1.0 } else { 1.0 };
        let start = displacement.map(|v| sign * v);
        let mut nearest = sub(start, cell.cartesian(cell.fractional(start).map(f64::round_ties_even)));
        // In a skewed cell, rounding finds the nearest image only within half the width. Beyond, walk downhill.
        let mut improved = dot(nearest, nearest) >= self.unique_below;
        while std::mem::take(&mut improved) {
            for shift in 0..SHIFTS {
                let candidate = sub(nearest, cell.cartesian(shift_multiples(shift)));
                if dot(candidate, candidate) < dot(nearest, nearest) {
                    nearest = candidate;
                    improved = true;
                }
            }
        }
        nearest.map(|v| sign * v)
    }

    /// Fails if an atom could reach two images of another. Exactly half the width is allowed.
    pub fn check_cutoff(&self, cutoff: f64) -> Result<()> {
        let limit = self.unique_below.sqrt();
        if cutoff <= limit * (1.0 + 1e-12) { Ok(()) } else { Err(Error::CutoffTooLong { cutoff, limit }) }
    }
}
