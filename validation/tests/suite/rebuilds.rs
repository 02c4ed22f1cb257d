//! One list across many frames: kept while it holds, rebuilt when it does not.

use molkern::{Cell, Settings, Topology};
use molkern_core::vector::{combine, sub};

use crate::compare::{assert_matches, assert_refused, assert_same_pairs};
use crate::rig::{Parts, Rig, everything};
use crate::system::*;
use crate::targets::Target;

crate::cases![
    moves_within_the_skin_keep_the_list,
    any_one_atom_past_half_the_skin_rebuilds,
    two_atoms_that_approach_are_never_missed,
    a_random_walk_rebuilds_now_and_then,
    cell_changes,
    a_shrinking_cell_brings_images_into_range,
    a_shrinking_cell_brings_second_images_into_range,
    a_collapsed_frame_leaves_no_bloat,
    density_jumps_between_calls,
    the_skin_changes_no_pair,
];

fn moves_within_the_skin_keep_the_list(target: &Target) {
    let mut rng = seeded(1);
    for system in System::both_kinds(1) {
        let mut rig = Rig::new(target.device(), &system, system.settings().skin(1.0));
        rig.check(&system, "as built");
        assert_eq!(rig.builds(), 1);
        rig.check(&system.shaken(&mut rng, 0.49), "moved");
        rig.check(&system.rewrapped(&mut rng, 3), "rewrapped");
        rig.check(&system.shaken(&mut rng, 0.49).rewrapped(&mut rng, 1000), "moved and rewrapped");
        assert_eq!(rig.builds(), 1);
        rig.check(&system.shaken(&mut rng, 1.5), "moved beyond the skin");
        assert_eq!(rig.builds(), 2);
        rig.nonbonded.as_mut().unwrap().list_mut().invalidate();
        rig.check(&system, "invalidated");
        assert_eq!(rig.builds(), 3);
    }
}

fn any_one_atom_past_half_the_skin_rebuilds(target: &Target) {
    let mut system = System::droplet(2, 41, None);
    let mut rig = Rig::new(target.device(), &system, system.settings().skin(0.2));
    rig.check(&system, "as built");
    let mut rng = seeded(2);
    for atom in 0..system.atoms() {
        system.positions[atom] = add(system.positions[atom], of_length(&mut rng, 0.102));
        rig.check(&system, &format!("atom {atom} moved"));
        assert_eq!(rig.builds(), atom as u64 + 2);
    }
}

fn two_atoms_that_approach_are_never_missed(target: &Target) {
    for cell in [None, Some(cube(30.0))] {
        // They start at, or just beyond, the list's reach, on both sides of a face.
        for (start, end) in [(7.001, 5.999), (6.9999, 5.99995), (7.0, 5.99999), (6.99, 5.999)] {
            let apart =
                |r: f64| System::new(Topology::builder([1.0, -1.0]), [[-r / 2.0, 1.0, 1.0], [r / 2.0, 1.0, 1.0]], cell);
            let mut rig = Rig::new(target.device(), &apart(start), apart(start).settings().skin(1.0));
            rig.check(&apart(start), "apart");
            rig.check(&apart(end), &format!("from {start} to {end}"));
            assert_eq!(rig.pairs(), [[0, 1]]);
        }
    }
}

fn a_random_walk_rebuilds_now_and_then(target: &Target) {
    let mut rng = seeded(3);
    for mut system in System::both_kinds(3) {
        let mut rig = Rig::new(target.device(), &system, system.settings().skin(1.0));
        for step in 0..16 {
            rig.check(&system, &format!("step {step}"));
            system = system.shaken(&mut rng, 0.15);
        }
        assert!((2..=4).contains(&rig.builds()), "{} builds", rig.builds());
    }
}

fn cell_changes(target: &Target) {
    let system = System::fluid(4, 200, triclinic());
    let mut rig = Rig::new(target.device(), &system, system.settings().skin(1.0));
    rig.check(&system, "as built");
    for scale in [1.002, 0.997] {
        rig.check(&system.transformed(&scaling([scale; 3])), &format!("scaled by {scale}"));
    }
    assert_eq!(rig.builds(), 1, "a barostat's step keeps the list");
    rig.check(&system.transformed(&[[1.1, 0.2, 0.0], [0.0, 1.0, -0.3], [0.1, 0.0, 1.2]]), "sheared");
    assert_eq!(rig.builds(), 2);
    rig.check(&system, "restored");
    let [a, b, c] = triclinic().vectors();
    for rows in
        [[b, c, a], [a, add(a, b), sub(c, b)], [b, a, c], [a, b, c].map(|row| combine(row, &scaling([-1.0; 3])))]
    {
        rig.check(&System { cell: Some(Cell::new(rows).unwrap()), ..system.clone() }, "the same lattice");
    }
    assert_refused(rig.run(&system.transformed(&scaling([0.5; 3])), everything()), &["cutoff", "too long"]);
    rig.check(&system, "after a cell that was too small");
}

fn a_shrinking_cell_brings_images_into_range(target: &Target) {
    // No atom moves, and none is near a face, so only the cell can tell that the list is stale.
    let droplet = System::droplet(5, 60, None).moved(|_, at| add(at, [9.5; 3]));
    let in_cube = |edge: f64| System { cell: Some(cube(edge)), ..droplet.clone() };
    let mut rig = Rig::new(target.device(), &in_cube(24.0), ewald(CUTOFF).skin(1.0));
    let counts = (0..21).map(|step| {
        let edge = 24.0 - 0.28 * f64::from(step);
        rig.check(&in_cube(edge), &format!("edge {edge}"));
        rig.pairs().len()
    });
    let counts: Vec<usize> = counts.collect();
    assert!(counts[20] > counts[0], "{counts:?}");
}

fn density_jumps_between_calls(target: &Target) {
    for cell in [Some(cube(300.0)), None] {
        let dense = System::droplet(6, 700, cell);
        let settings = cell.map_or(Settings::new(14.0), |cell| ewald_in(&cell, 14.0));
        let mut rig = Rig::new(target.device(), &dense, settings);
        for factors in [[8.0; 3], [1.0; 3], [1.0, 1.0, 8.0], [8.0; 3], [2.0; 3], [1.0; 3]] {
            let system = dense.moved(|_, at| combine(at, &scaling(factors)));
            let reused = rig.check(&system, &format!("stretched by {factors:?}"));
            let fresh = Rig::new(target.device(), &system, settings).run(&system, everything()).unwrap();
            assert!(reused == fresh, "stretched by {factors:?}: a reused plan differs from a fresh one");
        }
    }
}

fn the_skin_changes_no_pair(target: &Target) {
    let system = System::fluid(7, 250, triclinic());
    let (expected, pairs) = Rig::new(target.device(), &system, system.settings()).expected(&system);
    for skin in [0.0, 1e-6, 0.3, 2.0, 1e9] {
        let mut rig = Rig::new(target.device(), &system, system.settings().skin(skin));
        for _ in 0..2 {
            assert_matches(&rig.run(&system, everything()).unwrap(), &expected, &format!("skin {skin}"));
            assert_same_pairs(&rig.pairs(), &pairs, &format!("skin {skin}"));
        }
    }
}

fn a_shrinking_cell_brings_second_images_into_range(target: &Target) {
    let pair = |x: [f64; 2], a: f64| {
        let cell = Cell::orthorhombic([a, 20.0, 20.0]).unwrap();
        System::new(Topology::builder([1.0, -1.0]), x.map(|x| [x, 5.0, 5.0]), Some(cell))
    };
    let before = pair([0.125, 19.875], 20.0);
    let mut rig = Rig::of(Parts::Pairs, target.device(), &before, ewald(5.0).skin(10.0));
    rig.check(&before, "before");
    rig.check(&pair([-2.0625, 22.0625], 14.5), "two cells apart");
    assert_eq!(rig.pairs(), [[0, 1]]);
}

fn a_collapsed_frame_leaves_no_bloat(target: &Target) {
    let system = System::bulk(3, 3000);
    let [fresh, reused] = [false, true].map(|collapse| {
        let device = target.own_device(2);
        let mut rig = Rig::of(Parts::Pairs, &device, &system, ewald(CUTOFF));
        if collapse {
            assert_refused(rig.run(&system.moved(|_, _| [0.0; 3]), everything()), &["clash"]);
        }
        rig.run(&system, everything()).unwrap();
        device.memory_in_use().unwrap()
    });
    assert!(reused < 2 * fresh, "{reused} bytes against {fresh}");
}
