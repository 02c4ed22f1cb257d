//! What shapes a Gaussian surface.

use super::Grid;
use super::grid::check_spacing;
use crate::{Error, Precision, Result, require};

const DEFAULT_CUTOFF: f64 = 4.0;
/// The default cutoff widens until the isovalue is this many times a dropped term.
const ISOVALUE_PER_DROPPED_TERM: f64 = 149.0;
/// Lower terms lie beyond the reach of f32, or are too few of `exact`'s units.
const LEAST_FAST_ISOVALUE: f64 = 1e-20;
const LEAST_EXACT_ISOVALUE: f64 = 1e-4;
const MAX_ISOVALUE: f64 = 1e20;

/// The settings of a Gaussian density and its surface. They are checked when a plan is made.
///
/// The density is ρ = Σ exp(−d²/(2(s·R)²)) over the atoms, where d is the distance from an atom, R its radius and s the
/// radius scale. The surface encloses the points where ρ is above the isovalue.
#[derive(Debug, Clone, Copy, PartialEq)]
#[must_use]
pub struct SurfaceSettings {
    radius_scale: f64,
    isovalue: f64,
    spacing: f64,
    grid: Option<Grid>,
    gaussian_cutoff: Option<f64>,
    precision: Precision,
}

impl Default for SurfaceSettings {
    fn default() -> Self {
        Self::new()
    }
}

impl SurfaceSettings {
    /// Starts from a radius scale of 1, an isovalue of 0.5 and a spacing of 1 Å.
    pub fn new() -> Self {
        let precision = Precision::Fast;
        Self { radius_scale: 1.0, isovalue: 0.5, spacing: 1.0, grid: None, gaussian_cutoff: None, precision }
    }

    /// Sets the factor on every radius.
    pub fn radius_scale(self, radius_scale: f64) -> Self {
        Self { radius_scale, ..self }
    }

    /// Sets the density at the surface. [`Precision::Exact`] sums in units of 1e-6, and so takes none below 1e-4.
    pub fn isovalue(self, isovalue: f64) -> Self {
        Self { isovalue, ..self }
    }

    /// Asks for a grid of this spacing, in Å, that is laid around each frame's atoms with room for the whole surface.
    /// It replaces any [`Self::grid`].
    pub fn spacing(self, spacing: f64) -> Self {
        Self { spacing, grid: None, ..self }
    }

    /// Asks for this grid. Atoms outside it count too, and a surface that reaches its faces is capped there.
    pub fn grid(self, grid: Grid) -> Self {
        Self { spacing: grid.spacing(), grid: Some(grid), ..self }
    }

    /// Sets how many scaled radii an atom reaches along each axis. `f64::INFINITY` asks for the direct sum over all atoms.
    ///
    /// The default is 4. For an isovalue under 0.05 it is wider, so that a dropped term stays under 0.7% of that.
    pub fn gaussian_cutoff(self, radii: f64) -> Self {
        Self { gaussian_cutoff: Some(radii), ..self }
    }

    /// Sets which results have the same bits. The default is [`Precision::Fast`].
    pub fn precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// Checks the settings, and derives whatever was left open.
    pub fn resolve(&self) -> Result<ResolvedSurfaceSettings> {
        let Self { radius_scale, isovalue, spacing, grid, gaussian_cutoff, precision } = *self;
        check_spacing(spacing)?;
        require("radius scale", radius_scale, radius_scale > 0.0 && radius_scale <= 1e6, "positive and at most 1e6")?;
        let (least, why) = match precision {
            Precision::Fast => (LEAST_FAST_ISOVALUE, ""),
            Precision::Exact => (LEAST_EXACT_ISOVALUE, " in exact precision, which sums in units of 1e-6"),
        };
        if !(least..=MAX_ISOVALUE).contains(&isovalue) {
            let reason = format!("it is {isovalue:?}, but must be from {least:e} to {MAX_ISOVALUE:e}{why}");
            return Err(Error::invalid("isovalue", reason));
        }
        let gaussian_cutoff = gaussian_cutoff.unwrap_or_else(|| radii_to_fall_to(isovalue / ISOVALUE_PER_DROPPED_TERM));
        require("Gaussian cutoff", gaussian_cutoff, gaussian_cutoff > 0.0, "a positive number of radii")?;
        Ok(ResolvedSurfaceSettings { radius_scale, isovalue, spacing, grid, gaussian_cutoff, precision })
    }
}

/// How many scaled radii from its atom a term is as small as this, or else the default cutoff if that is more.
pub(super) fn radii_to_fall_to(term: f64) -> f64 {
    (-2.0 * libm::log(term)).max(DEFAULT_CUTOFF * DEFAULT_CUTOFF).sqrt()
}

/// Every value of [`SurfaceSettings`] that a plan uses.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct ResolvedSurfaceSettings {
    /// The factor on every radius.
    pub radius_scale: f64,
    /// The density at the surface.
    pub isovalue: f64,
    /// The grid's spacing, in Å.
    pub spacing: f64,
    /// The caller's grid, or `None` if each frame gets its own.
    pub grid: Option<Grid>,
    /// In scaled radii; infinite for the direct sum. Terms too small for the precision vanish even within it.
    pub gaussian_cutoff: f64,
    /// Which results have the same bits.
    pub precision: Precision,
}
