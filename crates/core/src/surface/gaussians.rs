//! Atoms as Gaussians on a grid. `kernels/shared/surface/gaussians.cuh` has the same formulas.
//!
//! An atom's term at a point is the product of one [`factor`] per axis. Lengths here are in grid spacings.

use super::colors::Palette;
use super::settings::radii_to_fall_to;
use super::{Grid, ResolvedSurfaceSettings};
use crate::bounds::Bounds;
use crate::vector::Vector;
use crate::{Error, Precision, Result, check_atom_count};

/// The largest radius, in Å.
pub const MAX_RADIUS: f64 = 1e6;
/// Its square is far from overflowing.
const MAX_WIDTH: f64 = 1e12;
/// Beyond this many widths a factor is under 2e-37, where f32 ends.
const FAST_REACH: f64 = 13.0;
/// Beyond this many a factor is under half a [`UNIT`], so `exact` rounds the term to zero anyway.
const EXACT_REACH: f64 = 5.4;
/// What `exact` rounds each term to.
pub const UNIT: f32 = 1.0 / (1 << 20) as f32;
/// From here to twice as much, the last bit of an f32 is one [`UNIT`].
pub const ROUNDER: f32 = 8.0;
/// 2ˣ for |x| ≤ ½, highest power first. With rounding, its relative error is under 2e-7.
#[allow(clippy::approx_constant, reason = "the fitted slope lies near ln 2")]
pub const EXP2: [f32; 6] = [0.001_326_472_7, 0.009_671_513, 0.055_507_336, 0.240_222_42, 0.693_147, 1.0];
/// Adding this leaves the nearest integer in the low bits of an f32.
pub const TO_INTEGER: f32 = (3 << 22) as f32;

/// What stays the same about a plan's atoms from frame to frame.
#[derive(Debug, Clone)]
pub struct Gaussians {
    /// Each atom's scaled radius. One of zero adds nothing.
    pub widths: Vec<f32>,
    /// Their colours, if any.
    pub palette: Option<Palette>,
    /// How many widths an atom reaches along each axis.
    pub cutoff: f32,
    /// Whether every atom is to be tried everywhere, without bins.
    pub direct: bool,
    /// Whether terms are rounded by [`exact_term`] and summed as integers.
    pub exact: bool,
    /// The Å to leave around an atom for each spacing of its width.
    pub padding: f64,
}

impl Gaussians {
    /// Checks radii, in Å.
    pub fn new(radii: &[f64], settings: &ResolvedSurfaceSettings) -> Result<Self> {
        check_atom_count(radii.len())?;
        let scale = settings.radius_scale / settings.spacing;
        let width = |(atom, &radius): (usize, &f64)| {
            Error::check_atom(atom, "radius", radius, MAX_RADIUS.min(MAX_WIDTH / scale))?;
            if radius < 0.0 {
                return Err(Error::invalid("radius", format!("that of atom index {atom} is negative ({radius})")));
            }
            Ok((radius * scale) as f32)
        };
        let exact = settings.precision == Precision::Exact;
        // This far from every atom, all of them together stay under half the isovalue.
        let harmless = radii_to_fall_to(0.5 * settings.isovalue / radii.len() as f64);
        Ok(Self {
            widths: radii.iter().enumerate().map(width).collect::<Result<_>>()?,
            palette: None,
            cutoff: settings.gaussian_cutoff.min(if exact { EXACT_REACH } else { FAST_REACH }) as f32,
            direct: settings.gaussian_cutoff.is_infinite(),
            exact,
            padding: settings.gaussian_cutoff.min(harmless) * settings.spacing * (1.0 + 1e-6),
        })
    }

    /// The same atoms without colours or a direct sum, for a spacing that is `factor` times as wide.
    pub fn coarsened(&self, factor: f64) -> Self {
        let widths = self.widths.iter().map(|width| width / factor as f32).collect();
        Self { widths, palette: None, direct: false, padding: self.padding * factor, ..*self }
    }

    /// The sums at a point: the density, and with colours one more for each of red, green and blue.
    pub fn channels(&self) -> usize {
        if self.palette.is_some() { 4 } else { 1 }
    }

    /// The box, in Å, that an automatic grid must cover for the atoms from index `first` on.
    #[inline]
    pub fn padded_bounds(&self, first: usize, positions: &[Vector]) -> Bounds {
        let mut bounds = Bounds::EMPTY;
        for (&[x, y, z], &width) in positions.iter().zip(&self.widths[first..]) {
            let room = self.padding * f64::from(width);
            if width > 0.0 {
                bounds =
                    bounds.union(Bounds { low: [x - room, y - room, z - room], high: [x + room, y + room, z + room] });
            }
        }
        bounds
    }

    /// One atom on a grid.
    #[inline(always)]
    pub fn place(&self, atom: usize, position: Vector, grid: &Grid) -> Placed {
        let width = self.widths[atom];
        let falloff = (-0.5 * std::f32::consts::LOG2_E / (width * width)).max(-1e30);
        let mut placed = Placed { centre: [0.0; 3], reach: self.cutoff * width, residue: [0.0; 3], falloff };
        for axis in 0..3 {
            let centre = (position[axis] - grid.origin()[axis]) * grid.spacing().recip();
            placed.centre[axis] = centre as f32;
            placed.residue[axis] = (centre - f64::from(placed.centre[axis])) as f32;
        }
        placed
    }
}

/// An atom on a grid.
#[derive(Debug, Clone, Copy, Default)]
#[repr(C)]
pub struct Placed {
    /// Its position from the origin, rounded.
    pub centre: [f32; 3],
    /// It adds to the points that are nearer than this along every axis.
    pub reach: f32,
    /// What rounding took from `centre`.
    pub residue: [f32; 3],
    /// The power of two of its Gaussian, one spacing away.
    pub falloff: f32,
}

/// 2ˣ for x from −125 to 0.
#[inline(always)]
pub fn exp2(x: f32) -> f32 {
    let shifted = x + TO_INTEGER;
    let fraction = x - (shifted - TO_INTEGER);
    let power = EXP2[1..].iter().fold(EXP2[0], |sum, &coefficient| sum.mul_add(fraction, coefficient));
    f32::from_bits(power.to_bits().wrapping_add(shifted.to_bits() << 23))
}

/// An atom's Gaussian along one axis, at the points of one index.
#[inline(always)]
pub fn factor(atom: &Placed, axis: usize, index: usize) -> f32 {
    let distance = (index as f32 - atom.centre[axis]) - atom.residue[axis];
    if distance.abs() < atom.reach { exp2(distance * distance * atom.falloff) } else { 0.0 }
}

/// Lowers a positive number by up to one ulp, so that its last bit is set.
///
/// Its product with any f32 then has at least 24 significant bits. Below 1 that is never halfway between two [`UNIT`]s,
/// so a chain of up to eight FMAs that starts from [`ROUNDER`] rounds each term just as it would be rounded alone.
#[inline(always)]
pub fn odd(value: f32) -> f32 {
    f32::from_bits(value.to_bits().wrapping_sub(1) | 1)
}

/// An atom's term in `exact`, in [`UNIT`]s. `weight` is 1 for the density and [`Palette::weight`] for a colour.
#[inline(always)]
pub fn exact_term([x, y, z]: [f32; 3], weight: f32) -> u32 {
    if x > 0.0 { (y * weight * z).mul_add(odd(x), ROUNDER).to_bits() - ROUNDER.to_bits() } else { 0 }
}

/// The value of a sum of [`exact_term`]s.
#[inline(always)]
pub fn from_units(sum: u64) -> f32 {
    sum as f32 * UNIT
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_exponential_is_as_accurate_as_stated() {
        let error = |x: f32| (f64::from(exp2(x)) / libm::exp2(x.into()) - 1.0).abs();
        assert!((0..1_000_000).map(|step| error(step as f32 * -1.25e-4)).fold(0.0, f64::max) < 2e-7);
        assert_eq!(exp2(0.0), 1.0);
    }

    #[test]
    fn a_chain_rounds_its_terms_as_they_are_rounded_alone() {
        // Without the odd factor, most of these products would be ties.
        let terms: Vec<[f32; 3]> = (0..4000).map(|n| [0.5, (n % 37) as f32 * UNIT, 1.0]).chain([[1.0; 3]; 8]).collect();
        for eight in terms.chunks(8) {
            let chain = eight.iter().fold(ROUNDER, |sum, [x, y, z]| (y * z).mul_add(odd(*x), sum));
            let alone: u32 = eight.iter().map(|&factors| exact_term(factors, 1.0)).sum();
            assert_eq!(chain.to_bits() - ROUNDER.to_bits(), alone);
        }
    }

    #[test]
    fn exact_loses_nothing_by_its_shorter_reach() {
        let last = libm::exp(-0.5 * EXACT_REACH * EXACT_REACH) as f32 * 1.001;
        assert_eq!((exact_term([last, 1.0, 1.0], 1.0), exact_term([1.0, last, 1.0], 1.0)), (0, 0));
    }
}
