//! Random batches from a fixed seed: any cell, periodicity and arrangement of atoms.

use std::sync::Arc;

use molkern::{Boundary, Device, NeighborSettings};
use molkern_core::vector::{Matrix, Vector, combine};
use molkern_cpu::reference::Reference;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use rand::Rng;

use super::{Batch, all_outputs, few_or_many};
use crate::properties::cells;
use crate::system::{add, in_ball, of_length, seeded};
use crate::targets::Target;

crate::cases![pairs_of_random_batches_match_the_oracle, slow_pairs_of_the_reference_match_the_oracle: Cpu];

#[derive(Debug, Clone, Copy)]
enum Shape {
    Even,
    Clumps,
    Plane,
    Line,
    Point,
    /// On a grid, so that many distances are equal and some atoms coincide.
    Sites,
    Outliers,
    Unwrapped,
}

#[derive(Debug, Clone)]
struct Recipe {
    rows: Matrix,
    periodic: [bool; 3],
    atoms: usize,
    shape: Shape,
    exclusions: usize,
    seed: u64,
}

/// Each vector of a cell of 14 to 45 Å may shrink to a fraction of the cutoff.
fn recipes(most_atoms: usize) -> impl Strategy<Value = Recipe> {
    use Shape::*;
    let shapes = prop::sample::select(&[Even, Even, Clumps, Plane, Line, Point, Sites, Outliers, Unwrapped][..]);
    let scale = prop_oneof![3 => Just(1.0), 2 => 0.3..0.6, 2 => 0.06..0.2];
    let periodic = prop_oneof![Just([true; 3]), any::<[bool; 3]>()];
    let atoms = prop_oneof![1 => 0..3usize, 5 => 0..most_atoms];
    let exclusions = prop_oneof![Just(0), 0..4usize];
    (cells(), scale, periodic, atoms, shapes, exclusions, any::<u64>()).prop_map(
        |(cell, scale, periodic, atoms, shape, exclusions, seed)| Recipe {
            rows: cell.vectors().map(|row| row.map(|v| v * scale)),
            periodic,
            // Small cells get fewer atoms, since each has many images.
            atoms: (atoms as f64 * scale * scale).ceil() as usize,
            shape,
            exclusions,
            seed,
        },
    )
}

impl Recipe {
    fn make(&self) -> Batch {
        let mut rng = seeded(self.seed);
        let (rows, centres) = (&self.rows, rng.random::<[Vector; 3]>());
        let place = |atom: usize| {
            let (even, jump) = (rng.random::<Vector>(), [(); 3].map(|()| f64::from(rng.random_range(-1000..=1000))));
            match self.shape {
                Shape::Clumps => add(combine(centres[atom % 3], rows), in_ball(&mut rng, 2.0)),
                Shape::Plane => combine([even[0], 0.0, even[2]], rows),
                Shape::Line => combine(centres[0].map(|v| 3.0 * v * even[0]), rows),
                Shape::Point => combine(centres[0], rows),
                Shape::Sites => combine(even.map(|v| (5.0 * v).floor() / 4.0), rows),
                Shape::Outliers if atom % 11 < 2 => add(centres[atom % 33 / 11].map(|v| 1e6 * (v - 0.3)), even),
                Shape::Unwrapped => combine(add(even, [0, 1, 2].map(|k| jump[k] * f64::from(self.periodic[k]))), rows),
                Shape::Even | Shape::Outliers => combine(even, rows),
            }
        };
        let positions: Vec<_> = (0..self.atoms).map(place).collect();
        let pairs = (0..self.exclusions * self.atoms).map(|_| [(); 2].map(|()| rng.random_range(0..self.atoms)));
        Batch::one(positions, Boundary::new(self.rows, self.periodic).unwrap()).excluding(pairs.filter(|[i, j]| i != j))
    }
}

fn check_random_batches(device: &Device, cases: usize, most_atoms: usize) {
    let config = Config { cases: cases as u32, max_shrink_iters: 60, failure_persistence: None, ..Config::default() };
    let settings = (1.0..7.0, any::<bool>(), prop_oneof![Just(0.0), 0.1..2.0])
        .prop_map(|(cutoff, full, skin)| all_outputs(cutoff).full(full).skin(skin));
    let batches = prop_oneof![vec(recipes(most_atoms), 1), vec(recipes(most_atoms), 2..5)];
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let result = runner.run(&(batches, settings), |(recipes, settings): (Vec<Recipe>, NeighborSettings)| {
        let (batch, mut rng) = (Batch::joined(recipes.iter().map(Recipe::make)), seeded(recipes[0].seed));
        let mut search = batch.plan(device, &settings);
        batch.check_with(&mut search, &settings, "as made");
        if settings.skin > 0.0 {
            let shaken = batch.moved(|_, at| add(at, of_length(&mut rng, 0.499 * settings.skin)));
            shaken.check_with(&mut search, &settings, "moved within the skin");
        }
        Ok(())
    });
    result.unwrap_or_else(|failure| panic!("{failure}"));
}

fn pairs_of_random_batches_match_the_oracle(target: &Target) {
    check_random_batches(target.device(), few_or_many(target, 40, 100), few_or_many(target, 80, 640));
}

fn slow_pairs_of_the_reference_match_the_oracle(_: &Target) {
    check_random_batches(&Device::from_backend("reference", Arc::new(Reference)), 150, 80);
}
