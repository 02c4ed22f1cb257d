//! Cells and arrangements of atoms whose pairs are known, or that break a naive search.

use molkern::{Boundary, NeighborSettings};
use molkern_core::vector::{Vector, combine};
use rand::Rng;

use super::{Batch, SKEWED, all_outputs, cubic, few_or_many, periodic};
use crate::system::{add, in_ball, of_length, scaling, seeded};
use crate::targets::Target;

crate::cases![
    pairs_follow_the_documented_convention,
    pairs_of_atom_counts_around_a_wave,
    pairs_in_unreduced_cells,
    pairs_of_an_fcc_crystal,
    pairs_at_the_cutoff_are_left_out,
    pairs_within_a_rounding_of_the_cutoff,
    pairs_in_cells_of_one_or_two_bins,
    pairs_of_atoms_far_outside_the_cell,
    pairs_of_atoms_on_the_faces,
    pairs_on_a_plane_a_line_and_a_point,
    pairs_of_a_ball_in_a_huge_cell,
    pairs_lose_only_the_nearest_excluded_image,
    pairs_with_awkward_exclusions,
];

fn pairs_follow_the_documented_convention(target: &Target) {
    let two = Batch::one([[9.0, 0.0, 0.0], [1.0, 0.0, 0.0]], periodic(cubic(10.0)));
    let pairs = two.check(target, 3.0, "across a face");
    assert_eq!((pairs.indices, pairs.shifts), (vec![[0, 1]], Some(vec![[1, 0, 0]])));
    assert_eq!((pairs.distances, pairs.vectors), (Some(vec![2.0]), Some(vec![[2.0, 0.0, 0.0]])));

    let sheet = Boundary::new(cubic(2.0), [true, true, false]).unwrap();
    let pairs = Batch::one([[0.3, -7.0, 1.0]], sheet).check(target, 3.0, "one atom");
    assert_eq!(pairs.shifts.unwrap(), [[-1, 1, 0], [0, 1, 0], [1, 0, 0], [1, 1, 0]]);
}

fn pairs_of_atom_counts_around_a_wave(target: &Target) {
    for atoms in [0, 1, 2, 31, 32, 33, 63, 64, 65].into_iter().chain(511..few_or_many(target, 0, 514)) {
        let gas = Batch::gas(atoms as u64, atoms, SKEWED);
        gas.check(target, 4.5, &format!("{atoms} atoms"));
        let all = gas.within(Boundary::OPEN).check(target, 100.0, &format!("all pairs of {atoms}"));
        assert_eq!(all.indices.len(), atoms * atoms.saturating_sub(1) / 2);
    }
}

fn pairs_in_unreduced_cells(target: &Target) {
    let rows = [[10.0, 0.0, 0.0], [25.0, 10.0, 0.0], [0.0, 0.0, 10.0]];
    let pairs = Batch::one([[0.0; 3], [0.0, 3.0, 0.0]], periodic(rows)).check(target, 4.0, "two atoms");
    assert_eq!(pairs.distances.unwrap(), [3.0]);
    let rows = [[7.0, 0.0, 0.0], [7001.0, 8.0, 0.0], [-20.0, 0.5, -9.0]];
    let pairs = Batch::gas(1, 12, rows).check(target, 6.0, "sheared a thousandfold");
    assert!(pairs.shifts.unwrap().iter().any(|shift| shift[0].abs() > 500));
}

fn pairs_of_an_fcc_crystal(target: &Target) {
    let primitive = [[0.0, 2.0, 2.0], [2.0, 0.0, 2.0], [2.0, 2.0, 0.0]];
    for side in [1, 2, few_or_many(target, 3, 9)] {
        let site = |n: usize| combine([n / side / side, n / side % side, n % side].map(|k| k as f64), &primitive);
        let rows = primitive.map(|row| row.map(|v| v * side as f64));
        let crystal = Batch::one((0..side.pow(3)).map(site).collect::<Vec<_>>(), periodic(rows));
        // The second shell is at exactly 4 Å.
        for (cutoff, neighbours) in [(4.0, 12), (4f64.next_up(), 18)] {
            let pairs = crystal.check(target, cutoff, &format!("{side}³ cells within {cutoff}"));
            assert_eq!(2 * pairs.indices.len(), neighbours * side.pow(3));
        }
    }
}

fn pairs_at_the_cutoff_are_left_out(target: &Target) {
    let positions = [[0.0; 3], [3.0, 4.0, 0.0], [0.0, 0.0, 5f64.next_down()], [-5.0, 0.0, 0.0], [0.0, 25.0, 0.0]];
    assert_eq!(Batch::one(positions, periodic(cubic(30.0))).check(target, 5.0, "at 5 Å").indices, [[0, 2]]);
}

fn pairs_within_a_rounding_of_the_cutoff(target: &Target) {
    let (mut rng, shell) = (seeded(1), few_or_many(target, 40, 400));
    for (centre, boundary) in
        [([1.0; 3], periodic(SKEWED)), ([9e7, -3e5, 0.1], Boundary::OPEN), ([-9e7; 3], periodic(SKEWED))]
    {
        let mut positions = vec![centre];
        for k in 0..shell {
            let error = rng.random_range(-1.0..1.0) * 0.1f64.powi(5 + k as i32 % 12);
            positions.push(add(centre, of_length(&mut rng, 3.7 + error)));
        }
        let pairs = Batch::one(positions, boundary).check(target, 3.7, &format!("about {centre:?}"));
        let inside = pairs.indices.iter().filter(|pair| pair[0] == 0).count();
        assert!((shell / 5..4 * shell / 5).contains(&inside), "{inside} of {shell}");
    }
}

fn pairs_in_cells_of_one_or_two_bins(target: &Target) {
    for edges in [[4.0; 3], [8.0; 3], [3.99, 8.01, 12.0], [7.99, 4.01, 0.7], [60.0, 1.0, 2.0]] {
        let gas = Batch::gas(2, few_or_many(target, 14, 90), scaling(edges));
        assert!(!gas.check(target, 4.0, &format!("{edges:?}")).indices.is_empty());
    }
    Batch::gas(3, 2, cubic(1.0)).check(target, few_or_many(target, 5, 20) as f64 + 0.3, "many images of each atom");
}

fn pairs_of_atoms_far_outside_the_cell(target: &Target) {
    let (gas, mut rng) = (Batch::gas(4, few_or_many(target, 50, 700), SKEWED), seeded(4));
    let indices = |batch: &Batch, context: &str| batch.check(target, 4.0, context).indices;
    let expected = indices(&gas, "in the cell");
    for multiple in [-2.0, 1000.0] {
        let mut jump = || [(); 3].map(|()| multiple * f64::from(rng.random_range(-1..=1)));
        let moved = gas.moved(|_, at| add(at, combine(jump(), &SKEWED)));
        assert_eq!(indices(&moved, &format!("moved by {multiple} vectors")), expected);
    }
}

fn pairs_of_atoms_on_the_faces(target: &Target) {
    let along = [0.0, 2892.0, -2.6e-5, -1e-300];
    let positions: Vec<_> = (0..64).map(|n| [n / 16, n / 4 % 4, n % 4].map(|k| along[k])).collect();
    assert_eq!(Batch::one(positions, periodic(cubic(2892.0))).check(target, 1.0, "corners").indices.len(), 64 * 63 / 2);
}

fn pairs_on_a_plane_a_line_and_a_point(target: &Target) {
    let gas = Batch::gas(5, few_or_many(target, 70, 700), cubic(30.0));
    let shapes: [fn(Vector) -> Vector; 4] =
        [|[x, y, _]| [x, y, 3.0], |[_, y, _]| [0.0, y, 0.0], |[x, ..]| [x; 3], |_| [7.0; 3]];
    for (shape, flatten) in shapes.into_iter().enumerate() {
        let flat = gas.moved(|_, at| flatten(at));
        flat.check(target, 3.0, &format!("shape {shape}"));
        let stray = flat.moved(|atom, at| if atom == 9 { [1e6, -1e6, 1e6] } else { at }).within(Boundary::OPEN);
        stray.check(target, 3.0, &format!("shape {shape} with an outlier"));
        let (device, settings) = (target.own_device(2), NeighborSettings::new(3.0));
        let mut list = stray.plan(&device, &settings);
        let count = stray.check_with(&mut list, &settings, "its memory").indices.len() as u64;
        assert!(device.memory_in_use().unwrap() < 60 * count + (16 << 20), "shape {shape}");
    }
}

fn pairs_of_a_ball_in_a_huge_cell(target: &Target) {
    let (device, mut rng, atoms) = (target.own_device(2), seeded(6), few_or_many(target, 300, 2000));
    let ball = Batch::one((0..atoms).map(|_| in_ball(&mut rng, 2.0)).collect::<Vec<_>>(), periodic(cubic(1e5)));
    let (settings, idle) = (NeighborSettings::new(5.0), device.memory_in_use().unwrap());
    let mut search = ball.plan(&device, &settings);
    let count = ball.check_with(&mut search, &settings, "a ball").indices.len();
    assert_eq!(count, atoms * (atoms - 1) / 2);
    let held = device.memory_in_use().unwrap() - idle;
    assert!((20 * count as u64..60 * count as u64 + (16 << 20)).contains(&held), "{held} bytes for {count} pairs");
}

fn pairs_lose_only_the_nearest_excluded_image(target: &Target) {
    let wire = Boundary::new(cubic(4.0), [true, false, false]).unwrap();
    let shifts = |x: f64, cutoff: f64| -> Vec<i32> {
        let pairs = Batch::one([[0.0; 3], [x, 0.0, 0.0]], wire).excluding([[1, 0]]).check(target, cutoff, "a wire");
        pairs.shifts.unwrap().iter().map(|shift| shift[0]).collect()
    };
    assert_eq!(shifts(3.0, 3.5), [0]);
    assert_eq!(shifts(41.0, 3.5), [-11]);
    assert_eq!(shifts(2.0, 3.5), [0], "of two equally near images, the first goes");
    assert_eq!(shifts(2.0, 1.5), [0; 0]);
    Batch::gas(7, 6, cubic(2.0)).excluding([[0, 5], [3, 2], [2, 4]]).check(target, 4.5, "a tiny cell");
}

fn pairs_with_awkward_exclusions(target: &Target) {
    let atoms = few_or_many(target, 150, 2500);
    let (gas, settings) = (Batch::gas(8, atoms, cubic((10.0 * atoms as f64).cbrt())), all_outputs(4.0));
    let near: Vec<_> = gas.expected(&settings).0.indices.iter().map(|pair| pair.map(|atom| atom as usize)).collect();
    let repeated = near.iter().step_by(3).flat_map(|&[i, j]| [[j, i], [i, j], [j, i]]);
    let one_sided = near.iter().skip(1).step_by(3).map(|&[i, j]| [j, i]);
    let hub = (0..atoms).filter(|&atom| atom != 77).map(|atom| [77, atom]);
    let pairs = gas.excluding(repeated.chain(one_sided).chain(hub)).check(target, 4.0, "exclusions");
    assert_eq!(pairs.indices.len(), near.iter().skip(2).step_by(3).filter(|pair| !pair.contains(&77)).count());
}
