//! No pair is lost, misplaced or counted twice.

use std::slice::from_ref;

use molkern::{Cell, Device};
use molkern_core::lattice::STEP;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use rand::Rng;

use super::*;
use crate::properties::cells;
use crate::system::{add, cube, in_ball, of_length, triclinic};

crate::cases![
    rdf_of_few_atoms,
    rdf_of_one_atom_against_many,
    rdf_with_any_bins,
    rdf_of_distances_on_edges,
    rdf_of_distances_beside_edges,
    rdf_of_overlapping_selections,
    rdf_leaves_out_groups,
    rdf_past_half_the_cell,
    rdf_counts_tied_images_once,
    rdf_in_odd_cells,
    rdf_of_uneven_atoms,
    rdf_with_a_range_that_laps_the_folded_grid,
    rdf_of_long_tasks,
    rdf_of_moved_atoms,
    rdf_of_random_systems,
    large_slow_rdf_counts_in_64_bits,
    large_rdf_matches_the_cpu: Gpu,
];

fn rdf_of_few_atoms(target: &Target) {
    for atoms in [2, 31, 32, 33, 63, 64, 65, 97] {
        let scene = Scene::gas(atoms as u64, atoms, cube(11.0));
        checked_twice(target, &bins(0.0, 5.0, 50), from_ref(&scene), &format!("{atoms} atoms"));
        let all = checked(target, &bins(0.0, 20.0, 7), &[scene.open()], &format!("{atoms} atoms, open"));
        assert_eq!(total(&all) as usize, atoms * (atoms - 1));
    }
}

fn rdf_of_one_atom_against_many(target: &Target) {
    let scene = Scene::gas(1, 7201, cube(60.0));
    for scene in [scene.clone().between([0], 1..7201), scene.between(1..7201, [0])] {
        let found = total(&checked_twice(target, &bins(0.0, 10.0, 100), &[scene], "one against many"));
        assert!((105..175).contains(&found), "{found}");
    }
}

fn rdf_with_any_bins(target: &Target) {
    let scenes = [Scene::gas(2, 150, triclinic())];
    let in_range = total(&reference(&bins(2.5, 9.0, 1), &scenes));
    // Around the sizes at which a GPU's histogram moves, and up to those at which no guess is sure.
    for count in [1, 2, 63, 65, 1022, 1025, 2046, 2047, 4094, 4095, 100_000, 600_000] {
        let result = checked(target, &bins(2.5, 9.0, count), &scenes, &format!("{count} bins"));
        assert_eq!(total(&result), in_range);
    }
    checked_twice(target, &bins(7.99, 8.0, 1000), &scenes, "the narrowest bins");
    checked_twice(target, &bins(0.0, 1e9, 3), &scenes, "the widest bins");
    assert_eq!(total(&checked(target, &bins(500.0, 600.0, 10), &scenes, "past every pair")), 0);
}

/// A simple cubic crystal with 2 Å between atoms.
fn crystal(side: usize) -> Scene {
    let site = |at: usize| [at % side, at / side % side, at / side / side].map(|index| 2.0 * index as f64);
    Scene::new((0..side.pow(3)).map(site).collect::<Vec<_>>(), Some(cube(2.0 * side as f64)))
}

fn rdf_of_distances_on_edges(target: &Target) {
    // The shells at 2, 2.83, 3.46 and 4 Å have 6, 12, 8 and 6 atoms. A bin holds its lower edge.
    let per_atom = |bins| {
        let result = checked(target, &bins, &[crystal(6)], "a crystal");
        (result.counts().iter().map(|count| count / 216).collect::<Vec<_>>(), result.coordination().to_vec())
    };
    assert_eq!(per_atom(bins(0.0, 4.0, 4)), (vec![0, 0, 18, 8], vec![0.0, 0.0, 18.0, 26.0]));
    assert_eq!(per_atom(bins(2.0, 4.25, 9)).0, [6, 0, 0, 12, 0, 8, 0, 0, 6]);
    assert_eq!(per_atom(bins(3.0, 4.0, 1)), (vec![8], vec![26.0]));
    // Widths that are powers of two keep an edge at 2 Å, where the 6 nearest atoms are.
    for (count, width) in [(63, 1.0 / 32.0), (65, 1.0 / 32.0), (1025, 1.0 / 512.0), (100_000, 1.0 / 65536.0)] {
        let counts = per_atom(bins(1.0, 1.0 + count as f64 * width, count)).0;
        assert_eq!(counts.iter().position(|&count| count > 0), Some((1.0 / width) as usize));
        assert_eq!(counts.iter().sum::<u64>(), if count == 100_000 { 6 } else { 18 });
    }
}

/// The guess in f32 cannot tell these apart, so each needs the integers.
fn rdf_of_distances_beside_edges(target: &Target) {
    let mut rng = seeded(3);
    for bins in [bins(0.0, 10.0, 1000), bins(0.0, 70.0, 700), bins(37.0, 45.0, 2000), bins(0.0, 3000.0, 30)] {
        let (centre, mut positions) = ([11.3, -7.7, 5.1], vec![[11.3, -7.7, 5.1]]);
        positions.extend((0..1500).map(|_| {
            let edge = bins.edges()[rng.random_range(0..bins.edges().len())];
            let distance = edge + rng.random_range(-1.0..1.0) * (STEP + 4e-7 * edge);
            add(centre, of_length(&mut rng, distance))
        }));
        checked(target, &bins, &[Scene::new(positions, None).between([0], 1..1501)], &format!("to {}", bins.r_max()));
    }
}

fn rdf_of_overlapping_selections(target: &Target) {
    let mut scene = Scene::gas(4, 160, triclinic());
    (scene.positions[70], scene.positions[71]) = (scene.positions[69], scene.positions[69]);
    // The first bin is too narrow for any but the three atoms on one point.
    for (a, b, on_one_point) in [(0..160, 0..160, 6), (0..100, 60..160, 6), (0..70, 70..160, 2), (69..70, 0..160, 2)] {
        let context = format!("{a:?} and {b:?}");
        let scene = scene.clone().between(a, b.rev());
        assert_eq!(checked_twice(target, &bins(0.0, 8.0, 800), from_ref(&scene), &context).counts()[0], on_one_point);
        checked_twice(target, &bins(1.0, 8.0, 7), &[scene], &context);
    }
}

fn rdf_leaves_out_groups(target: &Target) {
    let (scene, all) = (Scene::gas(5, 210, cube(14.0)), bins(0.0, 13.0, 130));
    let found = |scene: Scene| total(&checked_twice(target, &all, &[scene], "groups"));
    assert_eq!(found(scene.clone().grouped(|atom| atom / 3)), 210 * 207);
    assert_eq!(found(scene.clone().grouped(|atom| usize::MAX - atom % 2)), 210 * 105);
    assert_eq!(found(scene.clone().grouped(|atom| atom)), 210 * 209);
    let oxygens_and_all = scene.between((0..210).step_by(3), 0..210);
    assert_eq!(found(oxygens_and_all.grouped(|atom| atom / 3)), 70 * 207);
}

fn rdf_past_half_the_cell(target: &Target) {
    let shapes = [
        ([16.0; 3], [90.0; 3]),
        ([18.0; 3], [109.4712206; 3]),
        ([18.0; 3], [60.0, 60.0, 90.0]),
        ([9.0, 14.0, 50.0], [70.0, 100.0, 115.0]),
    ];
    for (lengths, angles) in shapes {
        let (scene, context) =
            (Scene::gas(6, 170, Cell::from_lengths_and_angles(lengths, angles).unwrap()), format!("{angles:?}"));
        for r_max in [8.0, 10.0] {
            checked_twice(target, &bins(0.0, r_max, 100), from_ref(&scene), &context);
        }
        assert_eq!(total(&checked_twice(target, &bins(0.0, 40.0, 400), from_ref(&scene), &context)), 170 * 169);
        assert_eq!(
            total(&checked(target, &bins(0.0, 40.0, 400), &[scene.between(0..90, 80..170)], &context)),
            90 * 90 - 10
        );
    }
}

/// In these crystals many pairs have two, four or eight nearest images.
fn rdf_counts_tied_images_once(target: &Target) {
    let fcc = Cell::new([[0.0, 8.0, 8.0], [8.0, 0.0, 8.0], [8.0, 8.0, 0.0]]).unwrap();
    let bcc = Cell::new([[-4.0, 4.0, 4.0], [4.0, -4.0, 4.0], [4.0, 4.0, -4.0]]).unwrap();
    for cell in [cube(8.0), fcc, bcc] {
        let sites = crystal(4).positions.iter().map(|site| cell.cartesian(site.map(|v| v / 8.0))).collect::<Vec<_>>();
        let (scene, all) = (Scene::new(sites, Some(cell)), bins(0.0, 9.0, 36));
        assert_eq!(total(&checked(target, &all, from_ref(&scene), "ties")), 64 * 63);
        assert_eq!(total(&checked(target, &all, &[scene.between(0..40, 30..64)], "ties")), 40 * 34 - 10);
    }
    let half = |r_max| total(&checked(target, &bins(3.9, r_max, 1), &[crystal(4)], "half the cell"));
    assert_eq!([half(4.0), half(4.0 + STEP)], [0, 64 * 3]);
}

fn rdf_in_odd_cells(target: &Target) {
    let unreduced = Cell::new([[10.0, 0.0, 0.0], [25.0, 10.0, 0.0], [-700.0, 130.0, -10.0]]).unwrap();
    let pair = Scene::new([[0.0; 3], [0.0, 3.0, 0.0]], Some(unreduced));
    assert_eq!(checked(target, &bins(0.0, 4.0, 4), &[pair], "unreduced").counts(), [0, 0, 0, 2]);
    let needle = Cell::new([[0.01, 0.0, 0.0], [0.003, 0.02, 0.0], [37.0, -11.0, 9000.0]]).unwrap();
    let sheet = Cell::new([[800.0, 0.0, 0.0], [0.0, 0.0, 0.5], [300.0, 900.0, 3.3]]).unwrap();
    for cell in [unreduced, needle, sheet, cube(0.01), cube(1e7)] {
        let (scenes, context) = ([Scene::gas(7, 70, cell)], format!("{:?}", cell.vectors()));
        checked(target, &bins(0.0, 0.2 * cell.lengths()[2], 100), &scenes, &context);
        assert_eq!(total(&checked(target, &bins(0.0, 1e7, 100), &scenes, &context)), 70 * 69);
    }
}

fn rdf_of_uneven_atoms(target: &Target) {
    // Enough atoms for the grid to be refined and folded.
    const ATOMS: usize = 1100;
    let mut rng = seeded(8);
    let ball: Vec<_> = (0..ATOMS).map(|_| in_ball(&mut rng, 22.0)).collect();
    let shaped = |shape: &dyn Fn(usize, Vector) -> Vector| {
        (0..).zip(&ball).map(|(atom, &at)| shape(atom, at)).collect::<Vec<_>>()
    };
    let shapes = [
        ("a droplet", ball.clone()),
        ("two droplets", shaped(&|atom, at| if atom % 2 == 0 { at } else { add(at, [4096.0, 0.0, 8192.0]) })),
        ("a droplet and its vapour", shaped(&|atom, at| at.map(|v| if atom % 10 == 0 { 4e4 * v } else { v }))),
        ("a plane", shaped(&|_, [x, y, _]| [3.0 * x, 3.0 * y, 1.0])),
        ("a line", shaped(&|_, [x, _, _]| [2.0, 40.0 * x, 1.0])),
    ];
    for (index, (name, positions)) in shapes.into_iter().enumerate() {
        let scene = Scene::new(positions, Some(Cell::from_lengths_and_angles([1e5; 3], [80.0, 95.0, 100.0]).unwrap()));
        let other =
            if index % 2 == 0 { scene.clone().open() } else { scene.clone().open().between(0..1050, 700..ATOMS) };
        checked(target, &bins(0.0, 6.0, 60), &[scene, other], name);
    }
    let point = checked(target, &bins(0.0, 5.0, 5), &[Scene::new([[3.3; 3]; 70], None)], "a point");
    assert_eq!(point.counts(), [70 * 69, 0, 0, 0, 0]);
}

fn rdf_with_a_range_that_laps_the_folded_grid(target: &Target) {
    let mut rng = seeded(17);
    for (radius, r_max) in [(14.0, 18.0), (40.0, 24.0)] {
        // A dense core narrows the columns, and the rest reaches over more of them than the table has.
        let positions: Vec<_> =
            (0..1100).map(|atom| in_ball(&mut rng, if atom % 2 == 0 { 3.0 } else { radius })).collect();
        let scene =
            Scene::new(positions.into_iter().map(|at| add(at, [300.0; 3])).collect::<Vec<_>>(), Some(cube(5000.0)));
        checked(target, &bins(0.0, r_max, 40), &[scene], "a lapped grid");
    }
}

/// A GPU splits each cluster's work into parts, and empties a block's histogram on the way.
fn rdf_of_long_tasks(target: &Target) {
    let scene = Scene::gas(18, 3400, cube(32.0)).between(0..1700, 1700..3400);
    assert_eq!(total(&checked(target, &bins(0.0, 60.0, 300), &[scene.open()], "long tasks")), 1700 * 1700);
}

fn rdf_of_moved_atoms(target: &Target) {
    let (cell, mut rng) = (triclinic(), seeded(9));
    let mut scene = Scene::gas(9, 120, cell);
    for position in &mut scene.positions {
        *position = add(*position, cell.cartesian([0; 3].map(|_| [-2.0, 0.0, 1000.0][rng.random_range(0..3)])));
    }
    checked_twice(target, &bins(0.0, 9.0, 90), &[scene], "far from the cell");
    let faces = Scene::new([[0.0; 3], [2892.0, 0.5, 0.0], [-2.6e-5, 2892.0, 1.5]], Some(cube(2892.0)));
    assert_eq!(checked(target, &bins(0.0, 2.0, 2), &[faces], "on the faces").counts(), [2, 4]);
}

fn rdf_of_random_systems(target: &Target) {
    let selections = ([0..140_usize, 0..140_usize], any::<bool>(), 1..5_usize);
    let ranges = (prop_oneof![Just(0.0), 0.0..8.0], 0.5..30.0, 1..3000_usize);
    let recipes = (prop::option::weighted(0.85, cells()), 6..140_usize, selections, ranges, any::<u64>());
    let config = Config { cases: 40, failure_persistence: None, max_shrink_iters: 50, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let outcome = runner.run(&recipes, |(cell, atoms, ([a, b], same, group), (r_min, range, count), seed)| {
        let scene = Scene { cell, ..Scene::gas(seed, atoms, cell.unwrap_or(cube(25.0))) }.grouped(|atom| atom / group);
        let scene = if same { scene } else { scene.between(0..=a % atoms, b % atoms..atoms) };
        let check = if seed % 4 == 0 { checked_twice } else { checked };
        check(target, &bins(r_min, r_min + range, count), &[scene], "a random system");
        Ok(())
    });
    outcome.unwrap();
}

fn large_slow_rdf_counts_in_64_bits(target: &Target) {
    let scenes = [Scene::gas(10, 100_000, cube(100.0)).open()];
    assert_eq!(run(target.device(), &bins(0.0, 200.0, 1), &scenes).unwrap().counts(), [9_999_900_000]);
}

fn large_rdf_matches_the_cpu(target: &Target) {
    let octahedron = |edge| Cell::from_lengths_and_angles([edge; 3], [109.4712206; 3]).unwrap();
    let cases = [
        (Scene::gas(11, 1_482_881, cube(245.0)), bins(0.0, 10.0, 1000)),
        (Scene::gas(12, 2_097_153, octahedron(300.0)).between(0..1_500_000, 1_000_000..2_097_153), bins(2.0, 8.0, 77)),
        (Scene::gas(13, 100_000, cube(100.0)), bins(0.0, 50.0, 1000)),
        (Scene::gas(14, 60_000, octahedron(90.0)).grouped(|atom| atom / 3), bins(0.0, 60.0, 3000)),
        (Scene::gas(15, 30_000, cube(70.0)), bins(0.0, 40.0, 100_000)),
    ];
    for (scene, bins) in cases {
        let (context, scenes) = (format!("{} atoms", scene.positions.len()), [scene]);
        let [got, expected] = [target.device(), &Device::cpu()].map(|device| run(device, &bins, &scenes).unwrap());
        assert_same(&got, &expected, &context);
        target.report(format_args!("{context}: the same {} pairs", total(&got)));
    }
}
