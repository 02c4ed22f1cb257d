//! Who sees whom, in pairs and on the PME grids.

use super::{Schedule, State, Weights};
use crate::Result;
use crate::settings::require;

/// The most PME grids of a transformation.
pub const MAX_GRIDS: usize = 5;

/// An [`Alchemy`](crate::Alchemy) that has been checked against a topology.
#[derive(Debug, Clone, PartialEq)]
pub struct Partitions {
    /// For each atom: 0 for the environment, 1 if it appears, and 2 if it vanishes.
    pub labels: Vec<u16>,
    /// Whether any atom appears, and whether any vanishes.
    pub present: [bool; 2],
    /// Whether the pairs within a partition are plain.
    pub decouple: bool,
    /// The path.
    pub schedule: Schedule,
}

/// What becomes of a pair.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pairing {
    /// It does not depend on λ.
    Plain,
    /// It follows this element of a [`State`].
    Scaled(usize),
    /// One atom appears and the other vanishes.
    Absent,
}

/// One PME grid. Its weight is `constant` plus `slopes` times the two partitions' electrostatic weights.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Grid {
    /// A bit for each label whose atoms it holds.
    pub members: u32,
    constant: f64,
    /// See the struct.
    pub slopes: [f64; 2],
}

impl Grid {
    /// By how much its energy and forces count.
    pub fn weight(&self, state: &State) -> f64 {
        self.constant + self.slopes[0] * state[0].electrostatic + self.slopes[1] * state[1].electrostatic
    }
}

impl Partitions {
    /// The rule for two atoms.
    #[inline(always)]
    pub fn pairing(&self, [i, j]: [usize; 2]) -> Pairing {
        self.pairing_of_labels(self.labels[i], self.labels[j])
    }

    #[inline(always)]
    pub(super) fn pairing_of_labels(&self, a: u16, b: u16) -> Pairing {
        match a | b {
            3 => Pairing::Absent,
            0 => Pairing::Plain,
            _ if a == b && self.decouple => Pairing::Plain,
            label => Pairing::Scaled(usize::from(label) - 1),
        }
    }

    /// Whether either atom appears or vanishes. The ordinary pair kernels leave such pairs out.
    #[inline(always)]
    pub fn is_perturbed(&self, [i, j]: [usize; 2]) -> bool {
        self.labels[i] | self.labels[j] != 0
    }

    /// Checks a λ, and returns its weights. Those of a partition without atoms are zero.
    pub fn state(&self, name: &'static str, lambda: f64) -> Result<State> {
        require(name, lambda, (0.0..=1.0).contains(&lambda), "from 0 to 1")?;
        let weights = [lambda, 1.0 - lambda].map(|progress| self.schedule.weights(progress));
        Ok([0, 1].map(|partition| if self.present[partition] { weights[partition] } else { Weights::default() }))
    }

    /// The environment alone, then with each partition, then each decoupled partition alone.
    pub fn grids(&self) -> Vec<Grid> {
        let [appears, vanishes] = self.present;
        let grids = [
            (true, Grid { members: 0b001, constant: 1.0, slopes: [appears, vanishes].map(|is| -f64::from(is)) }),
            (appears, Grid { members: 0b011, constant: 0.0, slopes: [1.0, 0.0] }),
            (vanishes, Grid { members: 0b101, constant: 0.0, slopes: [0.0, 1.0] }),
            (appears && self.decouple, Grid { members: 0b010, constant: 1.0, slopes: [-1.0, 0.0] }),
            (vanishes && self.decouple, Grid { members: 0b100, constant: 1.0, slopes: [0.0, -1.0] }),
        ];
        grids.into_iter().filter_map(|(is_needed, grid)| is_needed.then_some(grid)).collect()
    }

    /// The members and the weight of each grid that an evaluation needs: with totals, all of them.
    pub fn layers(&self, state: &State, has_totals: bool) -> Vec<(u32, f64)> {
        let layers = self.grids().into_iter().map(|grid| (grid.members, grid.weight(state)));
        layers.filter(|&(_, weight)| has_totals || weight != 0.0).collect()
    }

    /// The charges of a grid's members, and zero for the other atoms.
    pub fn charges_of<'a, R: Copy + Default>(&'a self, members: u32, all: &'a [R]) -> impl Iterator<Item = R> + 'a {
        all.iter().zip(&self.labels).map(move |(&q, label)| if members >> label & 1 != 0 { q } else { R::default() })
    }
}
