//! Which images of a boundary can hold pairs, and the limits that keep their shifts within 32 bits.

use super::Boundary;
use crate::vector::{Vector, combine, dot, norm, project};
use crate::{Error, Result};

/// The most images of a cell that a cutoff and its skin may span.
pub const MAX_IMAGES: usize = 1 << 24;
/// The most multiples of a, b or c in each part of a shift. It has three: one for each atom, and one for the image.
pub const MAX_MULTIPLE: f64 = (1 << 29) as f64;

/// Where an atom lies in the lattice of a boundary.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Home {
    /// The multiples of a, b and c that lead from the compact cell at the origin to the atom's.
    pub shift: [i32; 3],
    /// In Å. Sums of the position and those vectors have no larger term.
    pub magnitude: f64,
}

#[doc(hidden)]
impl Boundary {
    /// Fails if the atom is too many cells from the origin.
    #[inline]
    pub fn home(&self, atom: usize, position: Vector) -> Result<Home> {
        let fractional = project(&self.basis().reciprocal, position);
        let magnitude = position[0].abs() + position[1].abs() + position[2].abs();
        if (0..3).all(|axis| !self.periodic()[axis] || (0.0..1.0).contains(&fractional[axis])) {
            return Ok(Home { shift: [0; 3], magnitude });
        }
        let cells = [fractional[0].floor(), fractional[1].floor(), fractional[2].floor()];
        let Some(translation) = self.magnitude_of(cells) else {
            let reason = format!("atom index {atom} is over 2²⁹ cell vectors from the origin, too far for its shifts");
            return Err(Error::overflow(reason));
        };
        Ok(Home { shift: self.shift_of(cells), magnitude: magnitude + translation })
    }

    /// In Å. No rounding moves a distance below `reach` by more, among atoms of at most this [`Home::magnitude`].
    ///
    /// It fails if there are too many images to go through.
    pub fn rounding_within(&self, reach: f64, magnitude: f64) -> Result<f64> {
        let (basis, periodic) = (self.basis(), self.periodic());
        let spanned = |reach: f64| {
            let along = |axis: usize| if periodic[axis] { (reach * norm(basis.reciprocal[axis])).ceil() } else { 0.0 };
            let cells = [0, 1, 2].map(along);
            let images: f64 = cells.iter().map(|cells| 2.0 * cells + 1.0).product();
            if images > MAX_IMAGES as f64 {
                let reason = format!(
                    "with any skin, its {reach} Å span {images:.2e} images of the cell, above the limit of {MAX_IMAGES}"
                );
                return Err(Error::invalid("cutoff", reason));
            }
            self.magnitude_of(cells.map(|cells| cells + 1.0)).ok_or_else(|| {
                Error::overflow(format!("the cell is so skewed that shifts within {reach} Å pass 2²⁹ cell vectors"))
            })
        };
        // Some twenty operations lie between a candidate's distance and the test's, each good to 2⁻⁵³ of its terms.
        let rounding = (2.0 * magnitude + spanned(reach)? + reach) * 2f64.powi(-48);
        spanned(reach + rounding).map(|_| rounding)
    }

    /// The shifts of all lattice points that may be within `reach` of a box, given in the compact cell's coordinates.
    ///
    /// The box must lie within a cell of the origin, and [`Self::rounding_within`] must accept the reach.
    pub fn shifts_near(&self, low: Vector, high: Vector, reach: f64) -> impl Iterator<Item = [i32; 3]> {
        let [along_a, along_b, along_c] = [0, 1, 2].map(|axis| {
            let cells = reach * norm(self.basis().reciprocal[axis]);
            let [first, last] = [(low[axis] - cells).ceil() as i32, (high[axis] + cells).floor() as i32];
            if self.periodic()[axis] { first..=last } else { 0..=0 }
        });
        let planes = along_a.flat_map(move |a| along_b.clone().map(move |b| (a, b)));
        planes.flat_map(move |(a, b)| along_c.clone().map(move |c| self.shift_of([a, b, c].map(f64::from))))
    }

    /// The vector of a shift.
    #[inline(always)]
    pub fn translation(&self, [a, b, c]: [i32; 3]) -> Vector {
        combine([a.into(), b.into(), c.into()], self.vectors())
    }

    /// Turns whole multiples of the compact vectors into those of a, b and c.
    #[inline]
    fn shift_of(&self, cells: Vector) -> [i32; 3] {
        combine(cells, &self.basis().multiples.map(|row| row.map(f64::from))).map(|multiple| multiple as i32)
    }

    /// How long that sum is if nothing cancels, unless it passes [`MAX_MULTIPLE`].
    #[inline]
    fn magnitude_of(&self, cells: Vector) -> Option<f64> {
        let multiples = combine(cells.map(f64::abs), &self.basis().multiples.map(|row| row.map(|m| m.abs().into())));
        let lengths = self.vectors().map(|[x, y, z]| x.abs() + y.abs() + z.abs());
        multiples.iter().all(|&multiple| multiple <= MAX_MULTIPLE).then(|| dot(multiples, lengths))
    }
}
