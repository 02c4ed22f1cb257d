//! Fixed atoms.

use molkern::{Error, Precision, Topology, Want};
use rand::Rng;

use super::changed;
use crate::compare::{assert_refused, assert_small};
use crate::rig::{Parts, Rig, check, everything};
use crate::system::*;
use crate::targets::Target;

crate::cases![
    any_share_of_the_atoms_may_be_fixed,
    moving_atoms_feel_no_difference_from_fixed_ones,
    a_fixed_slab_leaves_the_list,
    fixed_atoms_clash_only_with_moving_ones,
];

fn any_share_of_the_atoms_may_be_fixed(target: &Target) {
    let mut rng = seeded(1);
    let sparse = System::droplet(1, 60, None).transformed(&scaling([1.0, 1.0, 12.0]));
    for base in System::both_kinds(1).into_iter().chain([sparse]) {
        for share in [0.1, 0.9, 1.0] {
            let fixed: Vec<_> = (0..base.atoms()).filter(|_| rng.random_bool(share)).collect();
            let system = changed(&base, |topology| topology.fixed(fixed.iter().rev().chain(&fixed).copied()));
            let settings = if share == 0.9 { system.settings().inner_skin(0.1) } else { system.settings() };
            check(target.device(), &system, settings, &format!("a share of {share}"));
        }
    }
    assert_refused(Topology::builder([0.0; 3]).fixed([1, 3]).build(), &["fixed atom", "index 3", "3 atoms"]);
}

fn moving_atoms_feel_no_difference_from_fixed_ones(target: &Target) {
    let free = System::fluid(2, 200, triclinic());
    let held = changed(&free, |topology| topology.fixed(0..120));
    let shaken = free.shaken(&mut seeded(2), 0.3);
    let [before, after] = [0, 200].map(|moved| {
        [&free, &held].map(|system| {
            let system =
                system.moved(|atom, at| if (120..moved).contains(&atom) { shaken.positions[atom] } else { at });
            let settings = system.settings().precision(Precision::Exact);
            Rig::new(target.device(), &system, settings).run(&system, Want::ENERGY).unwrap()
        })
    });
    assert!(before[0].forces[120..] == before[1].forces[120..] && before[0].forces[..120] != before[1].forces[..120]);
    let [first, second] = [before, after].map(|[free, held]| free.energy.total() - held.energy.total());
    assert_small("the energy that is left out", first - second, first, 1e-12);
}

fn a_fixed_slab_leaves_the_list(target: &Target) {
    let free = System::bulk(3, 1700);
    let slab = (0..free.atoms()).filter(|&atom| free.positions[atom][0] < 28.0);
    let [all, fewer] = [free.clone(), changed(&free, |topology| topology.fixed(slab))].map(|system| {
        let mut rig = Rig::of(Parts::Pairs, target.device(), &system, system.settings());
        rig.check(&system, "a slab");
        rig.statistics()
    });
    assert!(2 * fewer.pairs_computed < all.pairs_computed, "{fewer:?} against {all:?}");
}

fn fixed_atoms_clash_only_with_moving_ones(target: &Target) {
    let positions = [[1.0; 3], [1.0; 3], [4.0, 1.0, 1.0]];
    let system = System::new(random_atoms(&mut seeded(4), 3).fixed([0, 1]), positions, None);
    let mut rig = Rig::new(target.device(), &system, system.settings());
    rig.check(&system, "two fixed atoms on one point");
    let error = rig.run(&system.moved(|_, _| [1.0; 3]), everything()).unwrap_err();
    assert!(matches!(error, Error::Clash { atoms: [0 | 1, 2], .. }), "{error}");
}
