//! From λ to the weights of a partition.

/// A progress this near to a kink is at it, so that 1 − 0.7 meets a start of 0.3.
const AT_KINK: f64 = 1e-12;

/// How strongly a partition is present. `kernels/shared/alchemy/state.cuh` has the same struct.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub struct Weights {
    /// e.
    pub electrostatic: f64,
    /// v.
    pub lj: f64,
    /// What the soft core adds to r², in Å².
    pub shift: f64,
}

impl Weights {
    /// Those of a pair that is not scaled.
    pub const WHOLE: Self = Self { electrostatic: 1.0, lj: 1.0, shift: 0.0 };
}

/// The weights of the appearing and of the vanishing partition at one λ.
pub type State = [Weights; 2];

/// The three numbers of [`Alchemy`](crate::Alchemy) that shape the path.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Schedule {
    /// λₑ.
    pub electrostatic_start: f64,
    /// λᵥ.
    pub lj_end: f64,
    /// δ.
    pub soft_core: f64,
}

impl Schedule {
    /// The weights at a progress from 0 to 1.
    pub fn weights(&self, progress: f64) -> Weights {
        let [electrostatic, lj] = self.ramps(progress).map(|[value, _]| value);
        Weights { electrostatic, lj, shift: self.soft_core * (1.0 - lj) }
    }

    /// The derivatives of e and of v by the progress.
    pub fn slopes(&self, progress: f64) -> [f64; 2] {
        self.ramps(progress).map(|[_, slope]| slope)
    }

    fn ramps(&self, progress: f64) -> [[f64; 2]; 2] {
        [ramp(progress, self.electrostatic_start, 1.0), ramp(progress, 0.0, self.lj_end)]
    }
}

/// The value and the slope of what rises from 0 to 1 between `from` and `to`.
///
/// A kink gets the mean of its two slopes, with which the trapezoid rule on even steps is right across it. The ends of
/// the path have only one side.
fn ramp(progress: f64, from: f64, to: f64) -> [f64; 2] {
    let slope = 1.0 / (to - from);
    if (progress - from).abs() <= AT_KINK {
        [0.0, if from == 0.0 { slope } else { 0.5 * slope }]
    } else if (progress - to).abs() <= AT_KINK {
        [1.0, if to == 1.0 { slope } else { 0.5 * slope }]
    } else if (from..to).contains(&progress) {
        [(progress - from) / (to - from), slope]
    } else {
        [if progress < from { 0.0 } else { 1.0 }, 0.0]
    }
}
