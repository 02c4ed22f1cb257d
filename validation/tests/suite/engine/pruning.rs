//! An inner list cut from an outer one, and what a list tells of itself.

use molkern::{Cell, ListStatistics, Settings, Topology, Want};

use crate::compare::{assert_refused, pairs_in_range};
use crate::rig::{Parts, Rig, everything};
use crate::system::*;
use crate::targets::Target;

crate::cases![
    pruning_follows_a_random_walk,
    pruning_never_misses_two_atoms_that_approach,
    pruning_follows_a_shrinking_cell,
    pruning_in_a_narrow_cell_keeps_its_shorter_skin,
    pruning_of_long_lists_wide_clusters_and_few_atoms,
    statistics_count_the_pairs_and_the_work,
    bad_inner_skins_are_refused: Cpu,
];

fn counts(rig: &mut Rig) -> [u64; 2] {
    let statistics = rig.statistics();
    [statistics.builds, statistics.prunings]
}

fn pruning_follows_a_random_walk(target: &Target) {
    let mut rng = seeded(1);
    for mut system in System::both_kinds(1) {
        let mut rig = Rig::of(Parts::Pairs, target.device(), &system, system.settings().skin(1.6).inner_skin(0.4));
        for step in 0..14 {
            rig.check(&system, &format!("step {step}"));
            system = system.shaken(&mut rng, 0.15).rewrapped(&mut rng, 1);
        }
        let [builds, prunings] = counts(&mut rig);
        assert!((2..=3).contains(&builds) && (7..=9).contains(&prunings), "{builds} builds and {prunings} prunings");
    }
}

fn pruning_never_misses_two_atoms_that_approach(target: &Target) {
    for cell in [None, Some(cube(30.0))] {
        let apart =
            |r: f64| System::new(Topology::builder([1.0, -1.0]), [[-r / 2.0, 1.0, 1.0], [r / 2.0, 1.0, 1.0]], cell);
        for (start, end, prunings) in [(6.501, 5.999, 2), (6.4999, 5.99995, 1), (6.5, 5.99999, 2), (7.9, 5.95, 2)] {
            let settings = apart(start).settings().skin(2.0).inner_skin(0.5);
            let mut rig = Rig::of(Parts::Pairs, target.device(), &apart(start), settings);
            rig.check(&apart(start), "apart");
            rig.check(&apart(end), &format!("from {start} to {end}"));
            assert_eq!((rig.pairs(), counts(&mut rig)), (vec![[0, 1]], [1, prunings]), "from {start} to {end}");
        }
    }
}

fn pruning_follows_a_shrinking_cell(target: &Target) {
    // No atom moves, and none is near a face, so only the cell can tell that the inner list is stale.
    let droplet = System::droplet(5, 60, None).moved(|_, at| add(at, [9.5; 3]));
    let in_cube = |edge: f64| System { cell: Some(cube(edge)), ..droplet.clone() };
    let mut rig = Rig::of(Parts::Pairs, target.device(), &in_cube(20.0), ewald(CUTOFF).skin(3.0).inner_skin(0.3));
    for step in 0..11 {
        rig.check(&in_cube(20.0 - 0.15 * f64::from(step)), &format!("step {step}"));
    }
    assert_eq!(counts(&mut rig), [1, 6]);
}

fn pruning_in_a_narrow_cell_keeps_its_shorter_skin(target: &Target) {
    let frames =
        [([12.0, 30.0, 30.0], 0.0), ([11.0, 30.0, 30.0], 1.1), ([12.0, 28.0, 30.0], 0.48)].map(|(lengths, moved)| {
            let positions = [[5.0, 3.0 + moved, 5.0], [5.0, 27.19 - moved, 5.0]];
            System::new(Topology::builder([1.0, -1.0]), positions, Cell::orthorhombic(lengths).ok())
        });
    let mut rig = Rig::of(Parts::Pairs, target.device(), &frames[0], ewald(5.0).skin(3.5).inner_skin(3.5));
    frames.iter().for_each(|frame| _ = rig.check(frame, "a narrow cell"));
    assert_eq!((rig.pairs(), counts(&mut rig)), (vec![[0, 1]], [1, 1]));
}

fn pruning_of_long_lists_wide_clusters_and_few_atoms(target: &Target) {
    let mut rng = seeded(3);
    let (dense, sparse) =
        (System::droplet(3, 700, None), System::droplet(3, 90, None).transformed(&scaling([1.0, 1.0, 12.0])));
    let few = [0, 1, 2, 33].map(|atoms| (System::droplet(3, atoms, None), CUTOFF));
    for (system, cutoff) in [(dense, 11.0), (sparse, 40.0)].into_iter().chain(few) {
        for inner_skin in [0.0, 0.5] {
            let mut rig = Rig::new(target.device(), &system, Settings::new(cutoff).skin(6.0).inner_skin(inner_skin));
            // The second frame outgrows the storage of the first.
            rig.run(&system.transformed(&scaling([3.0; 3])), Want::FORCES).unwrap();
            rig.check(&system, &format!("{} atoms", system.atoms()));
            rig.check(&system.shaken(&mut rng, 0.3), &format!("{} atoms, moved", system.atoms()));
        }
    }
}

fn statistics_count_the_pairs_and_the_work(target: &Target) {
    let system = System::bulk(4, 1000);
    let pairs = pairs_in_range(&system, CUTOFF).len() as u64;
    let choices = [ewald(CUTOFF).skin(0.5), ewald(CUTOFF).skin(3.0), ewald(CUTOFF).skin(3.0).inner_skin(0.5)];
    let [short, long, pruned] = choices.map(|settings| {
        let mut rig = Rig::of(Parts::Pairs, target.device(), &system, settings);
        assert_eq!(rig.statistics(), ListStatistics::default());
        rig.run(&system, everything()).unwrap();
        let list = rig.statistics();
        assert!(list.pairs_in_range == pairs && list.builds == 1, "{list:?}");
        assert!((4 * list.entries..=8 * list.entries).contains(&list.pairs_computed), "{list:?}");
        assert!((0.02..1.0).contains(&list.share_in_range()), "{list:?}");
        list
    });
    assert_eq!([long.prunings, long.outer_entries], [0, long.entries]);
    assert_eq!([pruned.prunings, pruned.outer_entries], [1, long.entries]);
    assert!(pruned.entries <= short.entries && 3 * pruned.entries < 2 * long.entries, "{short:?} {long:?} {pruned:?}");
}

fn bad_inner_skins_are_refused(_: &Target) {
    let settings = Settings::new(10.0);
    for bad in [-0.1, f64::NAN, f64::INFINITY] {
        assert_refused(settings.inner_skin(bad).resolve(None), &["inner skin"]);
    }
    assert_refused(settings.skin(1.0).inner_skin(1.5).resolve(None), &["inner skin", "skin of 1 Å"]);
    let resolved = settings.inner_skin(0.5).resolve(None).unwrap();
    assert_eq!((resolved.skin, resolved.inner_skin), (2.0, Some(0.5)));
}
