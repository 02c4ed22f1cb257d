//! The fast and the slow forces of multiple time stepping.

use molkern::{COULOMB_CONSTANT, Precision, Settings, Topology, Want};
use molkern_core::vector::dot;
use molkern_validation::oracle::Answer;

use super::{switched, switched_without_mesh, with_table};
use crate::compare::{assert_matches, assert_small, magnitude};
use crate::nonbonded::{DIFFERENCE_TOLERANCE, slope};
use crate::rig::{Rig, everything};
use crate::system::*;
use crate::targets::Target;

crate::cases![
    fast_and_slow_add_up_to_the_whole,
    large_parts_of_every_kind_of_electrostatics,
    each_part_is_the_gradient_of_its_energy,
    the_fast_coulomb_ends_smoothly_at_the_cutoff,
    every_mix_of_options_gives_the_same_forces,
];

/// Holds each part to the oracle and to the reference's bits, and their sum to the whole. They share one list.
#[track_caller]
fn check_parts(target: &Target, system: &System, settings: Settings) {
    let mut rig = Rig::new(target.device(), system, settings);
    let [fast, slow] = [Want::FAST_PART, Want::SLOW_PART].map(|part| {
        rig.part = part;
        rig.check(system, &format!("{part:?}, {settings:?}"))
    });
    assert_eq!(
        [slow.energy.lj(), slow.energy.coulomb_one_four, fast.energy.reciprocal, fast.energy.exclusion],
        [0.0; 4]
    );
    let mut sum = Answer { energy: slow.energy, ..fast.clone() };
    (sum.energy.lj_pairs, sum.energy.lj_one_four) = (fast.energy.lj_pairs, fast.energy.lj_one_four);
    (sum.energy.lj_tail, sum.energy.coulomb_one_four) = (fast.energy.lj_tail, fast.energy.coulomb_one_four);
    sum.energy.direct += fast.energy.direct;
    let rows = sum.forces.iter_mut().zip(&slow.forces).chain(sum.virial.iter_mut().zip(&slow.virial));
    rows.for_each(|(sum, &part)| *sum = add(*sum, part));
    rig.part = Want::FAST_PART | Want::SLOW_PART;
    let whole = Answer { squares: rig.expected(system).0.squares, ..rig.check(system, "both parts") };
    assert_matches(&sum, &whole, &format!("the sum of the parts, {settings:?}"));
    assert_eq!(rig.builds(), 1);
}

fn fast_and_slow_add_up_to_the_whole(target: &Target) {
    let system = with_table(&System::fluid(1, 200, triclinic()));
    check_parts(target, &system, switched().tail_correction(true));
    // Sparse atoms take the wide kernels.
    let sparse = with_table(&System::dipoles(1, 40, cube(90.0)));
    let mut rig = Rig::of(crate::rig::Parts::Pairs, target.device(), &sparse, switched());
    for part in [Want::FAST_PART, Want::SLOW_PART] {
        rig.part = part;
        rig.check(&sparse, &format!("sparse, {part:?}"));
    }
}

fn large_parts_of_every_kind_of_electrostatics(target: &Target) {
    let [periodic, open] = System::both_kinds(2);
    check_parts(target, &periodic, ewald(CUTOFF));
    // The polynomials end before the cutoff.
    check_parts(target, &periodic, Settings::new(CUTOFF).alpha(0.9).grid([45, 45, 49]));
    check_parts(target, &periodic, switched_without_mesh().reaction_field(20.0));
    check_parts(target, &open, Settings::new(CUTOFF));
    check_parts(target, &open, Settings::new(f64::INFINITY));
}

fn each_part_is_the_gradient_of_its_energy(target: &Target) {
    let (system, mut rng) = (with_table(&System::fluid(3, 150, triclinic())), seeded(3));
    let mut rig = Rig::new(target.device(), &system, switched());
    for part in [Want::FAST_PART, Want::SLOW_PART] {
        rig.part = part;
        let Answer { forces, virial, .. } = rig.run(&system, everything()).unwrap();
        let direction: Vec<_> = (0..system.atoms()).map(|_| of_length(&mut rng, 1.0)).collect();
        let along = |h: f64| system.moved(|atom, at| add(at, direction[atom].map(|v| v * h)));
        let numeric = -slope(0.01, |h| rig.run(&along(h), Want::ENERGY).unwrap().energy.total());
        let analytic: f64 = forces.iter().zip(&direction).map(|(&force, &v)| dot(force, v)).sum();
        assert_small(&format!("{part:?}"), numeric - analytic, magnitude(&forces), DIFFERENCE_TOLERANCE);
        let sheared = |h: f64| system.transformed(&[[1.0 + h, h, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]);
        let numeric = -slope(0.005, |h| rig.run(&sheared(h), Want::ENERGY).unwrap().energy.total());
        let analytic = virial[0][0] + virial[0][1];
        assert_small(&format!("{part:?}, virial"), numeric - analytic, magnitude(&virial), DIFFERENCE_TOLERANCE);
    }
}

fn the_fast_coulomb_ends_smoothly_at_the_cutoff(target: &Target) {
    let table = molkern::LjTable::lorentz_berthelot(&[(0.0, 0.0); 4]).unwrap();
    let ions = || Topology::builder([1.0, 1.0]).lennard_jones([0, 0], table.clone());
    let apart = |r: f64| with_table(&System::new(ions(), [[0.0; 3], [r, 0.0, 0.0]], Some(cube(16.0))));
    let mut rig = Rig::new(target.device(), &apart(3.0), switched());
    let at_half = rig.run(&apart(3.0), Want::FAST_PART | Want::ENERGY).unwrap();
    // At half the cutoff c, the energy is 5k/8c and the force 7k/2c².
    assert_small("energy", at_half.energy.total() - COULOMB_CONSTANT * 5.0 / 48.0, 35.0, 1e-6);
    assert_small("force", at_half.forces[1][0] - COULOMB_CONSTANT * 7.0 / 72.0, 32.0, 1e-6);
    let near_end = rig.run(&apart(CUTOFF - 1e-3), Want::FAST_PART | Want::ENERGY).unwrap();
    assert!(near_end.energy.total().abs() < 2e-5 && near_end.forces[1][0].abs() < 5e-3, "{near_end:?}");
}

fn every_mix_of_options_gives_the_same_forces(target: &Target) {
    let system = with_table(&System::fluid(4, 150, triclinic()));
    for precision in [Precision::Fast, Precision::Exact] {
        let settings = switched().precision(precision);
        let mut rigs =
            [settings, settings.inner_skin(0.2)].map(|settings| Rig::new(target.device(), &system, settings));
        for part in [Want::FORCES, Want::FAST_PART, Want::SLOW_PART] {
            let [plain, pruned] = rigs.each_mut().map(|rig| {
                rig.part = part;
                let full = rig.run(&system, everything()).unwrap();
                for want in [Want::FORCES, Want::ENERGY, Want::VIRIAL] {
                    let got = rig.run(&system, want).unwrap();
                    let same_energy = !want.energy() || got.energy == full.energy;
                    let same_virial = !want.virial() || got.virial == full.virial;
                    assert!(got.forces == full.forces && same_energy && same_virial, "{want:?}, {part:?}");
                }
                full
            });
            // Pruning changes the order of `fast`'s sums.
            assert!(precision == Precision::Fast || pruned == plain, "{part:?}");
            let squares = rigs[0].expected(&system).0.squares;
            assert_matches(&pruned, &Answer { squares, ..plain }, &format!("pruned, {part:?}"));
        }
    }
}
