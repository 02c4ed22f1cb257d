//! How far a backend may be from the oracle.

use std::fmt;

use super::Answer;

/// Relative RMS.
pub const FORCE_TOLERANCE: f64 = 1e-5;
/// For the electrostatic energy, and for each of its terms against it.
pub const ELECTROSTATIC_TOLERANCE: f64 = 3e-6;
/// For each Lennard-Jones term, against their sum.
pub const LJ_TOLERANCE: f64 = 1e-5;
/// For Lennard-Jones of a few pairs. The lattice can move a distance of 2 Å by 5e-6 Å, and so its repulsion by this.
pub(super) const FEW_PAIRS_TOLERANCE: f64 = 3e-5;
/// Relative RMS.
pub const VIRIAL_TOLERANCE: f64 = 1e-4;
/// Lets sums that should be nearly zero differ by a few units of their fixed point.
const RESOLUTION: f64 = 1e-9;

/// The error in one quantity.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Deviation {
    /// The quantity.
    pub what: &'static str,
    /// How far off it is.
    pub error: f64,
    /// What the error counts against.
    pub scale: f64,
    /// The relative error allowed.
    pub tolerance: f64,
}

impl Deviation {
    /// Between two arrays, as a root sum of squares, against the second's or `least_scale`.
    pub fn between(what: &'static str, got: &[f64], expected: &[f64], least_scale: f64, tolerance: f64) -> Self {
        assert_eq!(got.len(), expected.len(), "the sizes of {what}");
        let error = got.iter().zip(expected).map(|(got, expected)| (got - expected).powi(2)).sum::<f64>().sqrt();
        let scale = expected.iter().map(|value| value * value).sum::<f64>().sqrt().max(least_scale);
        Self { what, error, scale, tolerance }
    }

    /// The error over the scale.
    pub fn relative(&self) -> f64 {
        (self.error / self.scale).abs()
    }

    /// False for NaN and infinity.
    pub fn is_allowed(&self) -> bool {
        self.error.is_finite() && self.error.abs() <= self.tolerance * self.scale.abs() + RESOLUTION
    }
}

impl fmt::Display for Deviation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { what, error, scale, tolerance }, relative) = (self, self.relative());
        write!(
            formatter,
            "{what}: off by {error:.3e} in {scale:.3e}, which is {relative:.2e}; {tolerance:e} is allowed"
        )
    }
}

/// The totals of random charges can cancel to nothing, so an error counts against the total or the root sum of squares
/// of its parts, whichever is larger.
impl Answer {
    /// How far these forces are from this answer's.
    pub fn force_deviation(&self, forces: &[[f64; 3]]) -> Deviation {
        let parts = self.squares.force.sqrt();
        Deviation::between("forces", forces.as_flattened(), self.forces.as_flattened(), parts, FORCE_TOLERANCE)
    }

    pub(super) fn lj_scale(&self) -> f64 {
        self.energy.lj().abs().max(self.squares.lj.sqrt())
    }

    pub(super) fn electrostatic_scale(&self) -> f64 {
        self.energy.electrostatic().abs().max(self.energy.reciprocal.abs()).max(self.squares.coulomb.sqrt())
    }

    /// How far each of these terms is from this answer's.
    pub fn energy_deviations(&self, got: &molkern_core::Energy) -> [Deviation; 10] {
        let (expected, scale) = (&self.energy, self.lj_scale());
        let lj = |what, error| Deviation { what, error, scale, tolerance: LJ_TOLERANCE };
        let scale = self.electrostatic_scale();
        let coulomb = |what, error| Deviation { what, error, scale, tolerance: ELECTROSTATIC_TOLERANCE };
        [
            lj("lj_pairs", got.lj_pairs - expected.lj_pairs),
            lj("lj_one_four", got.lj_one_four - expected.lj_one_four),
            lj("lj_tail", got.lj_tail - expected.lj_tail),
            coulomb("direct", got.direct - expected.direct),
            coulomb("coulomb_one_four", got.coulomb_one_four - expected.coulomb_one_four),
            coulomb("exclusion", got.exclusion - expected.exclusion),
            coulomb("reciprocal", got.reciprocal - expected.reciprocal),
            coulomb("self_energy", got.self_energy - expected.self_energy),
            coulomb("background", got.background - expected.background),
            coulomb("electrostatic", got.electrostatic() - expected.electrostatic()),
        ]
    }

    /// How far this virial is from this answer's.
    pub fn virial_deviation(&self, virial: &[[f64; 3]; 3]) -> Deviation {
        let parts = (36.0 * self.squares.lj + self.squares.coulomb).sqrt();
        Deviation::between("virial", virial.as_flattened(), self.virial.as_flattened(), parts, VIRIAL_TOLERANCE)
    }
}
