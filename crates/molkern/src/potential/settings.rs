//! How to smooth a potential, and where to tabulate it.

use molkern_core::require;

use crate::{COULOMB_CONSTANT, Precision, Result};

/// The settings of a [`Potential`](crate::Potential). They are checked when a plan is made.
#[derive(Debug, Clone, Copy, PartialEq)]
#[must_use]
pub struct PotentialSettings {
    pub(super) alpha: f64,
    pub(super) spacing: f64,
    pub(super) padding: f64,
    pub(super) coulomb_constant: f64,
    pub(super) precision: Precision,
}

impl Default for PotentialSettings {
    fn default() -> Self {
        Self::new()
    }
}

impl PotentialSettings {
    /// The α that [`Self::new`] starts from, in 1/Å.
    #[doc(hidden)]
    pub const DEFAULT_ALPHA: f64 = 0.25;
    /// The spacing that it starts from, in Å.
    #[doc(hidden)]
    pub const DEFAULT_SPACING: f64 = 1.0;
    /// The padding that it starts from, in Å.
    #[doc(hidden)]
    pub const DEFAULT_PADDING: f64 = 10.0;

    /// Starts from the defaults.
    pub fn new() -> Self {
        Self {
            alpha: Self::DEFAULT_ALPHA,
            spacing: Self::DEFAULT_SPACING,
            padding: Self::DEFAULT_PADDING,
            coulomb_constant: COULOMB_CONSTANT,
            precision: Precision::Fast,
        }
    }

    /// Sets the sharpness, from 0.01 to 10 per Å: each charge is spread as exp(−α²r²). Time and memory grow as α³.
    /// The default is 0.25.
    pub fn alpha(self, alpha: f64) -> Self {
        Self { alpha, ..self }
    }

    /// Sets the longest step of the result's grid, in Å. The accuracy of each value does not depend on it. The
    /// default is 1.
    pub fn spacing(self, spacing: f64) -> Self {
        Self { spacing, ..self }
    }

    /// Sets how far the grid of an open system reaches past the points that it is planned around, in Å. The default
    /// is 10.
    pub fn padding(self, padding: f64) -> Self {
        Self { padding, ..self }
    }

    /// Replaces [`COULOMB_CONSTANT`].
    pub fn coulomb_constant(self, coulomb_constant: f64) -> Self {
        Self { coulomb_constant, ..self }
    }

    /// Sets which results have the same bits. The default is [`Precision::Fast`].
    pub fn precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// Fails on an α, a spacing or a padding outside its range, as planning would.
    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        let Self { alpha, spacing, padding, .. } = *self;
        require("alpha", alpha, (0.01..=10.0).contains(&alpha), "from 0.01 to 10 per Å")?;
        require("spacing", spacing, (0.01..=100.0).contains(&spacing), "from 0.01 to 100 Å")?;
        require("padding", padding, (0.0..=1000.0).contains(&padding), "from 0 to 1000 Å")
    }
}
