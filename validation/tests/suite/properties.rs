//! Random cells, sizes, exclusions and moves, from a fixed seed.

use molkern::{Cell, Settings};
use molkern_core::vector::{Matrix, combine};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use crate::compare::assert_matches;
use crate::rig::{Rig, everything};
use crate::system::*;
use crate::targets::Target;

crate::cases![random_systems_match_the_oracle, the_order_of_the_atoms_changes_nothing];

#[derive(Debug, Clone)]
struct Recipe {
    cell: Option<Cell>,
    atoms: usize,
    /// Whether the atoms gather about the origin instead of filling the cell.
    gathered: bool,
    /// Pairs at any distance, and whether each is a 1-4 pair.
    exclusions: Vec<(Index, Index, bool)>,
    /// As a share of the longest that the cell allows.
    cutoff: f64,
    skin: f64,
    seed: u64,
}

/// Cells of any orientation and handedness, some of them far from reduced.
pub fn cells() -> impl Strategy<Value = Cell> {
    let shape = ([14.0..45.0, 14.0..45.0, 14.0..45.0], prop::array::uniform9(-0.3..0.3));
    (shape, prop::array::uniform3(-2..=2), any::<bool>(), 0..3usize).prop_map(
        |((lengths, tilts), adds, mirror, turn)| {
            let mut rows: Matrix =
                [0, 1, 2].map(|a| [0, 1, 2].map(|b| lengths[a] * if a == b { 1.0 } else { tilts[3 * a + b] }));
            rows.rotate_left(turn);
            let ([p, q, r], sign) = (adds.map(f64::from), if mirror { -1.0 } else { 1.0 });
            Cell::new([[sign, 0.0, 0.0], [p, 1.0, 0.0], [q, r, 1.0]].map(|weights| combine(weights, &rows))).unwrap()
        },
    )
}

fn recipes() -> impl Strategy<Value = Recipe> {
    let exclusions = prop::collection::vec(any::<(Index, Index, bool)>(), 0..200);
    let cutoff = prop_oneof![3 => 0.3..1.0, 1 => Just(1.0)];
    (prop::option::weighted(0.8, cells()), 0..260usize, any::<bool>(), exclusions, cutoff, 0.0..3.0, any::<u64>())
        .prop_map(|(cell, atoms, gathered, exclusions, cutoff, skin, seed)| Recipe {
            cell,
            atoms,
            gathered,
            exclusions,
            cutoff,
            skin,
            seed,
        })
}

impl Recipe {
    fn make(&self) -> (System, Settings) {
        let atoms = self.cell.map_or(self.atoms, |cell| self.atoms.min((0.03 * cell.volume()) as usize));
        let positions = match self.cell {
            Some(cell) if !self.gathered => System::fluid(self.seed, atoms, cell).positions,
            _ => System::droplet(self.seed, atoms, self.cell).positions,
        };
        let chosen = self.exclusions.iter().take(atoms * atoms);
        let pairs =
            chosen.map(|(i, j, scaled)| ([i.index(atoms), j.index(atoms)], *scaled)).filter(|([i, j], _)| i != j);
        let topology = random_atoms(&mut seeded(self.seed), atoms)
            .exclusions(pairs.clone().map(|pair| pair.0))
            .one_four(pairs.filter(|pair| pair.1).map(|pair| one_four(pair.0)));
        let settings = self
            .cell
            .map_or(Settings::new(15.0 * self.cutoff), |cell| ewald_in(&cell, self.cutoff * cell.max_cutoff()));
        (System::new(topology, positions, self.cell), settings.skin(self.skin))
    }
}

fn for_recipes(cases: u32, test: impl Fn(&Recipe)) {
    let config = Config { cases, max_shrink_iters: 40, failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let result = runner.run(&recipes(), |recipe| {
        test(&recipe);
        Ok(())
    });
    result.unwrap_or_else(|failure| panic!("{failure}"));
}

fn random_systems_match_the_oracle(target: &Target) {
    for_recipes(40, |recipe| {
        let ((system, settings), mut rng) = (recipe.make(), seeded(recipe.seed));
        let mut rig = Rig::new(target.device(), &system, settings);
        rig.check(&system.rewrapped(&mut rng, 2), "as built");
        rig.check(&system.shaken(&mut rng, 0.49 * recipe.skin), "moved within the skin");
        rig.check(&system.shaken(&mut rng, 0.2).transformed(&scaling([1.02; 3])), "moved and grown");
    });
}

fn the_order_of_the_atoms_changes_nothing(target: &Target) {
    for_recipes(10, |recipe| {
        let (system, settings) = recipe.make();
        let (topology, flip) = (&system.topology, |atom: usize| system.atoms() - 1 - atom);
        let reversed = molkern::Topology::builder(backwards(topology.charges()))
            .lennard_jones(backwards(topology.lj_types()), topology.lj_table().clone())
            .exclusions(topology.exclusions().iter().map(|pair| pair.map(flip)))
            .one_four(topology.one_four().iter().map(|pair| one_four(pair.atoms.map(flip))));
        let reversed = System::new(reversed, backwards(&system.positions), system.cell);
        let mut rig = Rig::new(target.device(), &reversed, settings);
        let mut got = rig.run(&reversed, everything()).unwrap();
        got.forces.reverse();
        assert_matches(&got, &rig.expected(&system).0, "reversed");
    });
}

fn backwards<T: Copy>(values: &[T]) -> Vec<T> {
    values.iter().rev().copied().collect()
}
