//! Explicit pairs. Every result is held to the oracle's, or to the CPU's, in order and in every bit.

pub mod geometry;
pub mod gpu;
pub mod large;
pub mod memory;
pub mod plans;
pub mod properties;
pub mod refusals;

use molkern::{Boundary, Device, DevicePairs, NeighborList, NeighborSettings, NeighborSystem, Pairs, Result};
use molkern_core::vector::{Matrix, Vector, combine};
use molkern_crosscheck::oracle::{compare_pairs, explicit_pairs};
use rand::Rng;

use crate::system::{scaling, seeded};
use crate::targets::{Kind, Target};

pub const SKEWED: Matrix = [[11.0, 0.5, -1.0], [4.0, 12.0, 0.0], [-3.0, 5.0, 13.0]];

/// A list, and where each system's pairs start.
pub type Found = (Pairs, Vec<usize>);

/// Systems and their exclusions.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub positions: Vec<Vector>,
    pub systems: Vec<NeighborSystem>,
    pub exclusions: Vec<[usize; 2]>,
}

impl Batch {
    pub fn one(positions: impl Into<Vec<Vector>>, boundary: Boundary) -> Self {
        let positions = positions.into();
        Self { systems: vec![NeighborSystem::new(positions.len(), boundary)], positions, exclusions: Vec::new() }
    }

    /// Atoms spread evenly over a cell that repeats along all its vectors.
    pub fn gas(seed: u64, atoms: usize, rows: Matrix) -> Self {
        let mut rng = seeded(seed);
        Self::one((0..atoms).map(|_| combine(rng.random(), &rows)).collect::<Vec<_>>(), periodic(rows))
    }

    pub fn joined(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.exclusions.extend(part.exclusions.iter().map(|pair| pair.map(|atom| atom + all.positions.len())));
            all.positions.extend(part.positions);
            all.systems.extend(part.systems);
        }
        all
    }

    pub fn within(mut self, boundary: Boundary) -> Self {
        self.systems.iter_mut().for_each(|system| system.boundary = boundary);
        self
    }

    pub fn excluding(self, pairs: impl IntoIterator<Item = [usize; 2]>) -> Self {
        Self { exclusions: pairs.into_iter().collect(), ..self }
    }

    pub fn moved(&self, mut to: impl FnMut(usize, Vector) -> Vector) -> Self {
        Self { positions: self.positions.iter().enumerate().map(|(atom, &at)| to(atom, at)).collect(), ..self.clone() }
    }

    pub fn plan(&self, device: &Device, settings: &NeighborSettings) -> NeighborList {
        let mut search = device.plan_neighbors(settings).unwrap();
        search.set_exclusions(self.positions.len(), self.exclusions.iter().copied()).unwrap();
        search
    }

    /// The search must have the exclusions already.
    pub fn run(&self, search: &mut NeighborList) -> Result<Found> {
        downloaded(search.compute_batch(&self.positions, &self.systems))
    }

    pub fn expected(&self, settings: &NeighborSettings) -> Found {
        explicit_pairs(&self.positions, &self.systems, &self.exclusions, settings)
    }

    /// Runs a search with these settings, and holds it to the oracle.
    #[track_caller]
    pub fn check_with(&self, search: &mut NeighborList, settings: &NeighborSettings, context: &str) -> Pairs {
        let got = self.run(search).unwrap_or_else(|error| panic!("{context}: {error}"));
        assert_same(&got, &self.expected(settings), context);
        got.0
    }

    /// Checks the full and the half list with all outputs, and returns the latter.
    #[track_caller]
    pub fn check(&self, target: &Target, cutoff: f64, context: &str) -> Pairs {
        let (full, half) = (all_outputs(cutoff).full(true), all_outputs(cutoff));
        self.check_with(&mut self.plan(target.device(), &full), &full, &format!("{context}, full"));
        self.check_with(&mut self.plan(target.device(), &half), &half, &format!("{context}, half"))
    }
}

pub fn periodic(rows: Matrix) -> Boundary {
    Boundary::new(rows, [true; 3]).unwrap()
}

pub fn cubic(edge: f64) -> Matrix {
    scaling([edge; 3])
}

pub fn all_outputs(cutoff: f64) -> NeighborSettings {
    NeighborSettings::new(cutoff).distances(true).vectors(true)
}

/// A size that an emulator can afford, or a larger one.
pub fn few_or_many(target: &Target, few: usize, many: usize) -> usize {
    if target.kind == Kind::Emulator { few } else { many }
}

pub fn downloaded(found: Result<DevicePairs<'_>>) -> Result<Found> {
    let found = found?;
    let pairs = found.download()?;
    assert_eq!(found.count(), pairs.indices.len());
    Ok((pairs, found.system_starts().to_vec()))
}

#[track_caller]
pub fn assert_same(got: &Found, expected: &Found, context: &str) {
    assert_eq!(compare_pairs(&got.0, &expected.0), Ok(()), "{context}");
    assert_eq!(got.1, expected.1, "{context}: where the systems start");
}
