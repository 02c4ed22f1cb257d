//! One search over many calls: skins, batches, other sizes and other outputs.

use molkern::{Boundary, NeighborSettings};
use molkern_crosscheck::oracle::compare_pairs;

use super::{Batch, SKEWED, all_outputs, assert_same, cubic, few_or_many, periodic};
use crate::system::{add, of_length, seeded};
use crate::targets::Target;

crate::cases![
    pairs_in_every_mix_of_outputs,
    pairs_reuse_a_skin_until_it_is_used_up,
    pairs_that_cross_the_whole_skin_are_found,
    pairs_follow_new_exclusions_under_a_skin,
    pairs_of_a_batch_stay_within_their_systems,
    pairs_of_a_reused_search_equal_fresh_ones,
    pairs_ignore_the_number_of_threads: Cpu,
];

fn pairs_in_every_mix_of_outputs(target: &Target) {
    let gas = Batch::gas(1, 40, SKEWED).excluding([[0, 1], [5, 30]]);
    for mix in 0..16 {
        let [full, shifts, distances, vectors] = [1, 2, 4, 8].map(|bit| mix & bit != 0);
        let settings = NeighborSettings::new(7.0).full(full).shifts(shifts).distances(distances).vectors(vectors);
        let mut search = gas.plan(target.device(), &settings);
        let found = search.compute(&gas.positions, &gas.systems[0].boundary).unwrap();
        assert_eq!(compare_pairs(&found.to_host().unwrap(), &gas.expected(&settings).0), Ok(()), "{settings:?}");
        let at = found.addresses();
        let given = [Some(at.indices), at.shifts, at.distances, at.vectors].map(|at| at.map(|at| at != 0));
        assert_eq!(given, [true, shifts, distances, vectors].map(|wanted| wanted.then_some(true)));
    }
}

fn pairs_reuse_a_skin_until_it_is_used_up(target: &Target) {
    let (atoms, mut rng) = (few_or_many(target, 60, 1200), seeded(2));
    let rows = SKEWED.map(|row| row.map(|v| v * (atoms as f64 / 100.0).cbrt()));
    let gas = Batch::gas(2, atoms, rows);
    let shaken = gas.moved(|_, at| add(at, of_length(&mut rng, 0.49)));
    let one_moved = |by: f64| gas.moved(|atom, at| if atom == atoms - 1 { add(at, [0.0, by, 0.0]) } else { at });
    let shrunk = one_moved(0.51).within(periodic(rows.map(|row| row.map(|v| 0.9 * v))));
    let slab = shrunk.clone().within(Boundary::new(rows, [true, true, false]).unwrap());
    let fewer = Batch::one(&slab.positions[..atoms - 1], slab.systems[0].boundary);
    let split = Batch::joined(fewer.positions.chunks(atoms / 2).map(|part| Batch::one(part, slab.systems[0].boundary)));
    let steps = [
        ("the first call", gas.clone(), 1),
        ("the same again", gas.clone(), 1),
        ("all within half the skin", shaken, 1),
        ("one atom nearly too far", one_moved(0.3), 1),
        ("and then too far in all", one_moved(0.51), 2),
        ("a smaller cell", shrunk, 3),
        ("another periodicity", slab, 4),
        ("an atom fewer", fewer, 5),
        ("two systems", split.clone(), 6),
        ("two systems again", split, 6),
    ];
    for skin in [1.0, 0.0] {
        let settings = all_outputs(4.0).skin(skin).full(skin > 0.0);
        let mut search = gas.plan(target.device(), &settings);
        for (calls, (context, batch, searches)) in (1..).zip(&steps) {
            batch.check_with(&mut search, &settings, context);
            assert_eq!(search.builds(), if skin > 0.0 { *searches } else { calls }, "{context}, skin {skin}");
        }
    }
}

fn pairs_that_cross_the_whole_skin_are_found(target: &Target) {
    let settings = all_outputs(3.0).skin(2.0);
    let facing = |gap: f64| Batch::one([[gap / 2.0, 1.0, 1.0], [20.0 - gap / 2.0, 1.0, 1.0]], periodic(cubic(20.0)));
    let mut search = target.device().plan_neighbors(&settings).unwrap();
    for (gap, pairs, searches) in [(4.9999, 0, 1), (2.99995, 1, 1), (6.9, 0, 1), (2.9, 1, 2), (0.95, 1, 2)] {
        assert_eq!(facing(gap).check_with(&mut search, &settings, &format!("gap {gap}")).indices.len(), pairs);
        assert_eq!(search.builds(), searches, "gap {gap}");
    }
    // An atom that its owner wraps into the cell keeps its pairs, with other shifts.
    let wrapped = facing(0.95).moved(|atom, at| add(at, [-20.0 * atom as f64, 0.0, 0.0]));
    assert_eq!(wrapped.check_with(&mut search, &settings, "wrapped").shifts.unwrap(), [[0; 3]]);

    // Within the skin, another image of an excluded pair becomes the nearest.
    let apart = |x: f64| Batch::one([[0.0; 3], [x, 0.0, 0.0]], periodic(cubic(4.0))).excluding([[0, 1]]);
    let mut search = apart(1.9).plan(target.device(), &settings);
    for (x, shift) in [(1.9, -1), (2.1, 0)] {
        assert_eq!(apart(x).check_with(&mut search, &settings, "excluded").shifts.unwrap(), [[shift, 0, 0]]);
    }
}

fn pairs_follow_new_exclusions_under_a_skin(target: &Target) {
    let (gas, settings) = (Batch::gas(3, 30, cubic(7.0)), all_outputs(4.0).skin(1.0));
    let mut search = gas.plan(target.device(), &settings);
    for step in [1, 7, 30, 2] {
        let batch = gas.clone().excluding((step..30).map(|atom| [atom - step, atom]));
        search.set_exclusions(30, batch.exclusions.iter().copied()).unwrap();
        batch.check_with(&mut search, &settings, &format!("atoms {step} apart"));
    }
}

fn pairs_of_a_batch_stay_within_their_systems(target: &Target) {
    let (empty, gas) = (Batch::gas(0, 0, SKEWED), Batch::gas(4, 33, cubic(8.0)));
    let slab = gas.clone().within(Boundary::new(SKEWED, [false, true, true]).unwrap());
    let [lone, tiny] = [30.0, 1.5].map(|edge| Batch::gas(5, 1, cubic(edge)));
    let parts = [&empty, &gas, &gas, &empty, &empty, &lone, &tiny, &slab, &lone, &empty];
    // Exclusions between systems have no pair to remove.
    let batch = Batch::joined(parts.map(Batch::clone)).excluding([[0, 33], [40, 41], [66, 67]]);
    batch.check(target, 4.0, "mixed");
    Batch::default().check(target, 4.0, "no systems");
    Batch::joined([empty.clone(), empty]).check(target, 4.0, "no atoms");
    let crowd = (0..few_or_many(target, 70, 3000)).map(|n| Batch::gas(n as u64, n % 4, cubic(3.0 + (n % 5) as f64)));
    Batch::joined(crowd).check(target, 4.0, "many small systems");
}

fn pairs_of_a_reused_search_equal_fresh_ones(target: &Target) {
    let many = few_or_many(target, 130, 1500);
    for settings in [all_outputs(3.5), all_outputs(3.5).full(true).skin(0.5)] {
        let mut search = target.device().plan_neighbors(&settings).unwrap();
        for (atoms, edge) in [(5, 9.0), (many, 60.0), (many, 14.0), (0, 9.0), (3, 1.5), (many / 2, 11.0)] {
            let context = format!("{atoms} atoms in {edge} Å");
            Batch::gas(6, atoms, cubic(edge)).check_with(&mut search, &settings, &context);
        }
    }
}

fn pairs_ignore_the_number_of_threads(target: &Target) {
    let (gas, settings) = (Batch::gas(7, 3000, cubic(31.0)), all_outputs(5.0));
    let expected = gas.expected(&settings);
    for threads in [1, 3, 8] {
        let got = gas.run(&mut gas.plan(&target.own_device(threads), &settings)).unwrap();
        assert_same(&got, &expected, &format!("{threads} threads"));
    }
}
