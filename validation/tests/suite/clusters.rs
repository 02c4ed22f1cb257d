//! Hard geometries and exclusions for a freshly built list.

use molkern::{Cell, Error, Settings, Topology};
use molkern_core::lattice::STEP;
use molkern_core::vector::{Vector, combine};
use rand::Rng;

use crate::compare::{assert_refused, assert_small};
use crate::rig::{Parts, Rig, check, everything};
use crate::system::*;
use crate::targets::Target;

crate::cases![
    atom_counts_around_the_lane_width,
    atoms_far_outside_the_cell,
    atoms_on_the_faces_of_a_wide_cell,
    unreduced_cells,
    left_handed_and_rotated_cells,
    fcc_crystal_has_twelve_neighbours,
    a_pair_at_the_cutoff_is_out,
    cutoff_of_half_the_cell_with_any_skin,
    thin_and_long_cells,
    dense_ball_in_a_huge_cell,
    atoms_on_a_plane_a_line_or_a_point,
    one_distant_outlier,
    droplets_on_the_corner_of_huge_cells,
    sparse_gases_and_long_cutoffs,
    open_systems_with_finite_and_infinite_cutoffs,
    a_slab_drifts_through_the_boundary,
    sparse_dimers_just_inside_the_cutoff,
    awkward_exclusions,
    thousands_of_exclusions_on_one_atom,
];

/// Enough for a few hundred atoms and their grid, and far too little for bins that fill a huge volume.
const MODEST_MEMORY: u64 = 16 << 20;

/// Checks the pair forces on a device of their own, and what they hold there.
#[track_caller]
fn check_within(bytes: u64, target: &Target, system: &System, settings: Settings, context: &str) -> usize {
    let device = target.own_device(2);
    let mut rig = Rig::of(Parts::Pairs, &device, system, settings);
    rig.check(system, context);
    assert!(device.memory_in_use().is_none_or(|used| used < bytes), "{context}: {:?} bytes", device.memory_in_use());
    rig.pairs().len()
}

fn crystal(side: usize, cell: Cell) -> System {
    let site = |at: usize| [at % side, at / side % side, at / side / side].map(|index| index as f64 / side as f64);
    let positions: Vec<Vector> = (0..side.pow(3)).map(|at| combine(site(at), &cell.vectors())).collect();
    System::new(random_atoms(&mut seeded(1), positions.len()), positions, Some(cell))
}

#[track_caller]
fn assert_neighbours_each(target: &Target, system: &System, cutoff: f64, expected: usize) {
    let mut rig = Rig::of(Parts::Pairs, target.device(), system, ewald(cutoff));
    rig.check(system, &format!("cutoff {cutoff}"));
    let mut counts = vec![0; system.atoms()];
    rig.pairs().as_flattened().iter().for_each(|&atom| counts[atom] += 1);
    assert_eq!(counts, vec![expected; system.atoms()], "cutoff {cutoff}");
}

fn atom_counts_around_the_lane_width(target: &Target) {
    for atoms in [0, 1, 2, 7, 8, 9, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 257] {
        // The droplets surround the origin, where padding would be most likely to sit.
        for cell in [Some(triclinic()), None] {
            let system = System::droplet(atoms as u64, atoms, cell);
            check(target.device(), &system, system.settings(), &format!("{atoms} atoms in {cell:?}"));
        }
    }
}

fn atoms_far_outside_the_cell(target: &Target) {
    let contexts = ["all moved by -2 cells", "all moved by 1000 cells", "each moved on its own"];
    for (moved, context) in System::fluid(2, 200, triclinic()).in_other_cells().iter().zip(contexts) {
        check(target.device(), moved, moved.settings(), context);
    }
}

fn atoms_on_the_faces_of_a_wide_cell(target: &Target) {
    let system = System::on_faces(4);
    check(target.device(), &system, system.settings(), "faces");
}

fn unreduced_cells(target: &Target) {
    let cell = Cell::new([[10.0, 0.0, 0.0], [25.0, 10.0, 0.0], [0.0, 0.0, 10.0]]).unwrap();
    let two = System::new(Topology::builder([1.0, -1.0]), [[0.0; 3], [0.0, 3.0, 0.0]], Some(cell));
    assert_neighbours_each(target, &two, 3.0 + STEP, 1);
    assert_neighbours_each(target, &two, 3.0, 0);
    check(target.device(), &System::fluid(5, 35, cell), ewald(4.4), "b = (25, 10, 0)");
    let sheared = Cell::new([[17.0, 0.0, 0.0], [-110.0, 18.0, 0.0], [95.0, 61.0, 19.0]]).unwrap();
    check(target.device(), &System::fluid(6, 150, sheared), ewald(CUTOFF), "sheared by several cells");
}

fn left_handed_and_rotated_cells(target: &Target) {
    let system = System::fluid(7, 200, triclinic());
    let rotation = [[2.0, -1.0, 2.0], [2.0, 2.0, -1.0], [-1.0, 2.0, 2.0]].map(|row| row.map(|v| v / 3.0));
    let mirror = scaling([1.0, -1.0, 1.0]);
    let energy = check(target.device(), &system, system.settings(), "as made").energy.total();
    for matrix in [rotation, mirror, rotation.map(|row| combine(row, &mirror))] {
        let turned = check(target.device(), &system.transformed(&matrix), system.settings(), &format!("{matrix:?}"));
        assert_small("energy", turned.energy.total() - energy, energy, 1e-5);
    }
    let octahedron = Cell::from_lengths_and_angles([20.0; 3], [109.471_220_634_490_69; 3]).unwrap();
    check(target.device(), &System::fluid(8, 200, octahedron), ewald(CUTOFF), "truncated octahedron");
}

fn fcc_crystal_has_twelve_neighbours(target: &Target) {
    let system = crystal(6, Cell::from_lengths_and_angles([18.0; 3], [60.0; 3]).unwrap());
    for (cutoff, neighbours) in [(2.99, 0), (3.01, 12), (4.3, 18), (5.3, 42)] {
        assert_neighbours_each(target, &system, cutoff, neighbours);
    }
    // Rounding decides each of these pairs, and must do so as documented.
    Rig::of(Parts::Pairs, target.device(), &system, ewald(3.0)).check(&system, "a shell at the cutoff");
}

fn a_pair_at_the_cutoff_is_out(target: &Target) {
    let system = crystal(4, cube(12.0));
    assert_neighbours_each(target, &system, 3.0, 0);
    assert_neighbours_each(target, &system, 3.0 + STEP, 6);
    // Both images of the atoms half a cell away are at the cutoff.
    assert_neighbours_each(target, &system, 6.0, 26);
}

fn cutoff_of_half_the_cell_with_any_skin(target: &Target) {
    let skewed = Cell::from_lengths_and_angles([15.0; 3], [60.0, 60.0, 90.0]).unwrap();
    for cell in [cube(12.0), skewed] {
        let (system, cutoff) = (System::fluid(9, 70, cell), cell.max_cutoff());
        for skin in [0.0, 0.5, 2.9, 100.0] {
            let mut rig = Rig::new(target.device(), &system, ewald(cutoff).skin(skin));
            rig.check(&system, &format!("skin {skin}"));
            rig.check(&system.shaken(&mut seeded(10), 1.2), &format!("skin {skin}, moved"));
        }
        let too_long = target.device().plan_energy(&system.topology, Some(&cell), &ewald(cutoff + 0.001));
        assert!(matches!(too_long, Err(Error::CutoffTooLong { .. })));
        assert_refused(too_long, &["cutoff", "too long"]);
    }
}

fn thin_and_long_cells(target: &Target) {
    for lengths in [[12.5, 12.5, 90.0], [90.0, 13.0, 12.0], [14.0, 40.0, 35.0], [12.0, 3000.0, 12.0]] {
        let system = System::dipoles(11, 130, Cell::orthorhombic(lengths).unwrap());
        check(target.device(), &system, system.settings(), &format!("{lengths:?}"));
    }
}

fn dense_ball_in_a_huge_cell(target: &Target) {
    let mut rng = seeded(12);
    let positions: Vec<Vector> = (0..2000).map(|_| in_ball(&mut rng, 2.0)).collect();
    let charges: Vec<f64> = random_charges(&mut rng, 2000).iter().map(|charge| 0.02 * charge).collect();
    let system = System::new(Topology::builder(charges), positions, Some(cube(1e5))).snapped();
    assert_eq!(check_within(4 * MODEST_MEMORY, target, &system, ewald(5.0), "ball"), 1_999_000);
}

fn atoms_on_a_plane_a_line_or_a_point(target: &Target) {
    let mut rng = seeded(13);
    for cell in [None, Some(cube(1000.0))] {
        for axis in 0..3 {
            for (shape, mut extent) in [("plane", [0.0, 45.0, 45.0]), ("line", [900.0, 0.0, 0.0])] {
                extent.rotate_right(axis);
                let positions = scatter(200, cell.as_ref(), || combine(rng.random(), &scaling(extent)));
                let system = System::at(&mut rng, positions, cell);
                check_within(MODEST_MEMORY, target, &system, system.settings(), &format!("{shape} {extent:?}"));
            }
        }
        let all_pairs = (0..100).flat_map(|i| (0..i).map(move |j| [i, j]));
        let point = System::new(random_atoms(&mut rng, 100).exclusions(all_pairs), [[1.0, 2.0, 3.0]; 100], cell);
        assert_eq!(check_within(MODEST_MEMORY, target, &point, point.settings(), "excluded, on a point"), 0);
        let point = System::new(random_atoms(&mut rng, 100), point.positions, cell);
        assert_refused(Rig::new(target.device(), &point, point.settings()).run(&point, everything()), &["clash"]);
    }
}

fn one_distant_outlier(target: &Target) {
    let droplet = System::droplet(14, 300, None);
    for outlier in [[1e6, 0.0, 0.0], [-1e6; 3], [0.0, 3.0, 9e7]] {
        let system = droplet.moved(|atom, at| if atom == 77 { outlier } else { at });
        check_within(MODEST_MEMORY, target, &system, system.settings(), &format!("outlier at {outlier:?}"));
    }
    let distant = droplet.moved(|_, at| add(at, [9e7, -5e6, 4097.0]));
    check_within(MODEST_MEMORY, target, &distant, distant.settings(), "all far from the origin");
}

fn droplets_on_the_corner_of_huge_cells(target: &Target) {
    let skewed = Cell::from_lengths_and_angles([1e5, 2e5, 3e5], [70.0, 80.0, 110.0]).unwrap();
    for cell in [cube(100.0), cube(8191.7), skewed, cube(9e7)] {
        let system = System::droplet(15, 300, Some(cell));
        check_within(MODEST_MEMORY, target, &system, system.settings(), &format!("{:?}", cell.lengths()));
    }
}

fn sparse_gases_and_long_cutoffs(target: &Target) {
    // Close dimers need full precision, although a cluster of them is hundreds of Å wide.
    let cell = Cell::from_lengths_and_angles([400.0, 450.0, 500.0], [80.0, 95.0, 105.0]).unwrap();
    let periodic = System::dipoles(16, 150, cell);
    let open = System { cell: None, ..periodic.clone() };
    for cutoff in [CUTOFF, 31.0, 33.0, 70.0, 180.0] {
        check(target.device(), &periodic, ewald_in(&cell, cutoff), &format!("periodic, cutoff {cutoff}"));
        check(target.device(), &open, Settings::new(cutoff), &format!("open, cutoff {cutoff}"));
    }
}

fn open_systems_with_finite_and_infinite_cutoffs(target: &Target) {
    let system = System::droplet(17, 300, None);
    for cutoff in [0.001, 2.5, 9.0, 1e4, 1e30] {
        check(target.device(), &system, Settings::new(cutoff), &format!("cutoff {cutoff}"));
    }
    let mut rig = Rig::new(target.device(), &system, Settings::new(f64::INFINITY));
    for scale in [1.0, 1.1, 500.0, 1.0] {
        rig.check(&system.transformed(&scaling([scale; 3])), &format!("all pairs, {scale} times as wide"));
        assert_eq!(rig.pairs().len(), 300 * 299 / 2 - system.topology.exclusions().len());
    }
}

fn a_slab_drifts_through_the_boundary(target: &Target) {
    // A GPU's columns start in the vacuum. Pairs cross the thinner one, and atoms move into it with no new bins.
    let (mut rng, cell) = (seeded(20), Cell::from_lengths_and_angles([17.0, 19.0, 40.0], [80.0, 95.0, 105.0]).unwrap());
    for half in [0.25, 0.47] {
        let draw = || combine([rng.random(), rng.random(), rng.random_range(-half..half)], &cell.vectors());
        let positions = scatter(200, Some(&cell), draw);
        let slab = System::at(&mut rng, positions, Some(cell));
        let mut rig = Rig::of(Parts::Pairs, target.device(), &slab, ewald(CUTOFF));
        for lift in [0.0, 0.005, 0.05, 0.5] {
            let lifted = slab.moved(|_, at| add(at, combine([0.0, 0.0, lift], &cell.vectors())));
            rig.check(&lifted, &format!("{half} of the cell each way, lifted by {lift}"));
        }
    }
}

fn sparse_dimers_just_inside_the_cutoff(target: &Target) {
    // With no skin, only the search's allowance for its own rounding keeps these. That grows with a cluster's length.
    let mut rng = seeded(21);
    let mut dimer = |site: usize| {
        let first = add([site % 5, site / 5 % 5, site / 25].map(|index| 60.0 * index as f64), in_ball(&mut rng, 20.0));
        [first, add(first, of_length(&mut rng, CUTOFF - 3.0 * STEP))]
    };
    let positions: Vec<Vector> = (0..125).flat_map(&mut dimer).collect();
    let gas = System::new(random_atoms(&mut rng, 250), positions, None).snapped();
    assert_eq!(check_within(MODEST_MEMORY, target, &gas, Settings::new(CUTOFF).skin(0.0), "dimers"), 125);
}

fn awkward_exclusions(target: &Target) {
    // The droplet's close pairs cross every face, and its random pairs are mostly beyond the cutoff.
    let base = System::droplet(18, 220, Some(triclinic())).rewrapped(&mut seeded(18), 1);
    let mut rng = seeded(19);
    let mut pairs = base.topology.exclusions().to_vec();
    pairs.extend((0..500).map(|_| [rng.random_range(0..110), rng.random_range(110..220)]));
    pairs.push([0, 219]);
    let once = random_atoms(&mut seeded(20), 220).exclusions(pairs.clone()).one_four([one_four([0, 219])]);
    let reversed = pairs.iter().map(|&[i, j]| [j, i]);
    let repeated = once.clone().exclusions(reversed).exclusions(pairs.clone()).one_four([one_four([219, 0])]);
    let [once, repeated] = [once, repeated].map(|topology| {
        check(target.device(), &System::new(topology, base.positions.clone(), base.cell), base.settings(), "exclusions")
    });
    assert!(once == repeated);
}

fn thousands_of_exclusions_on_one_atom(target: &Target) {
    let base = System::bulk(21, 2500);
    let partners = (0..2500).filter(|other| other % 10 != 0);
    let topology = random_atoms(&mut seeded(21), 2500).exclusions(partners.map(|other| [1200, other]));
    let system = System::new(topology, base.positions, base.cell);
    check(target.device(), &system, ewald(9.0), "2,250 exclusions");
}
