//! What stands for the interactions past the cutoff: a reaction field, and the Lennard-Jones tail.

use std::f64::consts::PI;

use molkern::{COULOMB_CONSTANT, LjTable, Settings, Switch, Topology, Want};

use super::{changed, switched, switched_without_mesh, with_table};
use crate::compare::{assert_refused, assert_small};
use crate::rig::{Parts, Rig, check, everything};
use crate::system::*;
use crate::targets::Target;

crate::cases![
    a_reaction_field_of_any_permittivity,
    the_tail_of_argon_is_the_textbook_one,
    the_tail_makes_up_for_each_switch,
    bad_corrections_are_refused: Cpu,
];

fn a_reaction_field_of_any_permittivity(target: &Target) {
    for system in System::both_kinds(1).map(|system| with_table(&system)) {
        for permittivity in [1.0, 78.3, f64::INFINITY] {
            let settings = switched_without_mesh().reaction_field(permittivity);
            let energy = check(target.device(), &system, settings, &format!("ε = {permittivity}")).energy;
            assert_eq!([energy.exclusion, energy.reciprocal, energy.self_energy, energy.background], [0.0; 4]);
        }
    }
    // With ε = 4, U/k is 1/r + r²/3c³ − 4/3c.
    let ions =
        Topology::builder([1.0, -1.0]).lennard_jones([0; 2], LjTable::lorentz_berthelot(&[(0.0, 0.0); 4]).unwrap());
    let system = with_table(&System::new(ions, [[0.5, 0.0, 0.0], [13.5, 0.0, 0.0]], Some(cube(16.0))));
    let settings = switched_without_mesh().reaction_field(4.0);
    let mut evaluator = target.device().plan_energy(&system.topology, system.cell.as_ref(), &settings).unwrap();
    let energy = evaluator.compute(&system.positions, system.cell.as_ref(), Want::ENERGY).unwrap().energy.unwrap();
    assert_small("energy", energy.total() + COULOMB_CONSTANT / 8.0, 41.5, 1e-6);
    assert_refused(evaluator.compute(&system.positions, None, Want::FORCES), &["periodic", "no cell"]);
}

fn the_tail_of_argon_is_the_textbook_one(target: &Target) {
    let (sigma, epsilon, atoms) = (2.0, 0.238, 100.0);
    let table = LjTable::lorentz_berthelot(&[(sigma, epsilon)]).unwrap();
    let argon = changed(&System::fluid(2, 100, triclinic()), |topology| topology.lennard_jones([0; 100], table));
    let mut rigs =
        [false, true].map(|tail| Rig::of(Parts::Pairs, target.device(), &argon, ewald(CUTOFF).tail_correction(tail)));
    for system in [argon.clone(), argon.transformed(&scaling([1.0, 1.1, 1.2]))] {
        let [without, with] = rigs.each_mut().map(|rig| rig.run(&system, everything()).unwrap());
        let (density, x) = (atoms / system.cell.unwrap().volume(), (sigma / CUTOFF).powi(3));
        let scale = PI * atoms * density * epsilon * sigma.powi(3);
        let (energy, virial) =
            (8.0 / 3.0 * scale * (x.powi(3) / 3.0 - x), 16.0 / 3.0 * scale * (2.0 * x.powi(3) / 3.0 - x));
        assert_small("energy", with.energy.total() - without.energy.total() - energy, energy, 1e-9);
        for (a, b) in [(0, 0), (1, 1), (2, 2), (0, 1)] {
            let expected = if a == b { virial } else { 0.0 };
            assert_small("virial", with.virial[a][b] - without.virial[a][b] - expected, virial, 1e-9);
        }
        assert!(with.forces == without.forces && without.energy.lj_tail == 0.0);
    }
}

fn the_tail_makes_up_for_each_switch(target: &Target) {
    let system = System::fluid(3, 100, triclinic());
    let tabulated = (with_table(&system), switched());
    let forms = SWITCHES.map(smooth).into_iter().chain([ewald(CUTOFF), switched().switch(Switch::Force(2.0))]);
    for (system, settings) in forms.map(|settings| (system.clone(), settings)).chain([tabulated]) {
        let mut rig = Rig::of(Parts::Pairs, target.device(), &system, settings.tail_correction(true));
        let (got, expected) = (rig.check(&system, &format!("{settings:?}")), rig.expected(&system).0);
        assert_small("the tail", got.energy.lj_tail - expected.energy.lj_tail, expected.energy.lj_tail, 1e-6);
    }
}

fn bad_corrections_are_refused(target: &Target) {
    let (settings, cell) = (Settings::new(CUTOFF), cube(20.0));
    for bad in [0.5, -1.0, f64::NAN] {
        assert_refused(settings.reaction_field(bad).resolve(Some(&cell)), &["reaction field", "1 or more"]);
    }
    assert_refused(settings.reaction_field(80.0).alpha(0.3).resolve(Some(&cell)), &["replaces PME", "alpha"]);
    assert_refused(target.device().plan_pme(&[1.0], &cell, &settings.reaction_field(80.0)), &["replaces PME"]);
    assert_refused(settings.tail_correction(true).resolve(None), &["tail", "no cell"]);
}
