//! Input that must be refused by name, and objects that go on working afterwards.

use molkern::{Cell, Error, LjTable, Settings, Switch, Topology, Want};

use crate::compare::assert_refused;
use crate::rig::{Rig, everything};
use crate::system::*;
use crate::targets::Target;

crate::cases![
    unusable_coordinates_and_charges_name_the_atom,
    unusable_settings_are_named,
    flat_cells_and_bad_indices_are_refused: Cpu,
    wrong_counts_and_cells_are_refused,
    counts_past_the_limit_are_refused,
    absent_devices_are_refused_by_name: Cpu,
];

pub const UNUSABLE: [f64; 5] = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 1e30, -1e30];

fn unusable_coordinates_and_charges_name_the_atom(target: &Target) {
    for system in System::both_kinds(1) {
        let mut rig = Rig::new(target.device(), &system, system.settings());
        let before = rig.check(&system, "before");
        for (index, value) in UNUSABLE.into_iter().enumerate() {
            let atom = [0, 31, 64, 100, system.atoms() - 1][index];
            let named = format!("atom index {atom} ");
            let mut bad = system.clone();
            bad.positions[atom][index % 3] = value;
            assert_refused(rig.run(&bad, everything()), &[&named, "coordinate"]);
            let mut charges = vec![0.1; system.atoms()];
            charges[atom] = value;
            assert_refused(Topology::builder(charges.clone()).build(), &[&named, "charge"]);
            assert_refused(target.device().plan_pme(&charges, &triclinic(), &ewald(CUTOFF)), &[&named, "charge"]);
            assert_refused(rig.set_charges(&charges), &[&named, "charge"]);
            rig.pme.iter_mut().for_each(|pme| assert_refused(pme.set_charges(&charges), &[&named, "charge"]));
            assert!(rig.run(&system, everything()).unwrap() == before, "after {value}");
        }
    }
}

fn unusable_settings_are_named(target: &Target) {
    for system in System::both_kinds(2) {
        let plan = |settings: Settings| target.device().plan_energy(&system.topology, system.cell.as_ref(), &settings);
        let good = system.settings();
        for value in [0.0, -1.0, f64::NAN] {
            assert_refused(plan(Settings::new(value)), &["cutoff"]);
            assert_refused(plan(good.switch(Switch::Force(value))), &["switch"]);
            assert_refused(plan(good.ewald_tolerance(value)), &["tolerance"]);
            assert_refused(plan(good.alpha(value)), &["alpha"]);
            assert_refused(plan(good.coulomb_constant(value)), &["Coulomb constant"]);
        }
        for value in [-1.0, f64::NAN, f64::INFINITY] {
            assert_refused(plan(good.skin(value)), &["skin"]);
        }
        assert_refused(plan(good.switch(Switch::Charmm(CUTOFF))), &["switch", "below the cutoff"]);
        assert_refused(plan(Settings::new(f64::INFINITY).switch(Switch::Quintic(5.0))), &["cutoff"]);
    }
}

fn flat_cells_and_bad_indices_are_refused(_: &Target) {
    assert_refused(Cell::new([[9.0, 0.0, 0.0], [0.0, 9.0, 0.0], [9.0, 9.0, 0.0]]), &["cell", "flat"]);
    UNUSABLE.into_iter().for_each(|value| assert_refused(Cell::new(scaling([9.0, value, 9.0])), &["cell"]));
    let three = || Topology::builder([0.0; 3]);
    let table = || LjTable::lorentz_berthelot(&[(3.0, 0.1)]).unwrap();
    assert_refused(three().exclusions([[0, 3]]).build(), &["exclusion", "out of range"]);
    assert_refused(three().exclusions([[1, 1]]).build(), &["exclusion", "itself"]);
    assert_refused(three().one_four([one_four([1 << 31, 0])]).build(), &["1-4", "out of range"]);
    assert_refused(three().lennard_jones([0, 1, 0], table()).build(), &["atom index 1", "type"]);
    assert_refused(three().lennard_jones([0, 0], table()).build(), &["3 atoms", "got 2"]);
    assert_refused(LjTable::lorentz_berthelot(&[(f64::NAN, 0.1)]), &["LJ table"]);
}

fn wrong_counts_and_cells_are_refused(target: &Target) {
    let [periodic, open] = System::both_kinds(3);
    for (system, other_cell) in [(periodic, None), (open, Some(triclinic()))] {
        let mut rig = Rig::new(target.device(), &system, system.settings());
        let atoms = system.atoms();
        let unset = rig.sums.enqueue(&rig.frame, [rig.nonbonded.as_mut().unwrap()], Want::FORCES).map(drop);
        assert_refused(unset, &["frame", "not been set"]);
        assert_refused(rig.sums.read_forces(&mut system.positions.clone()), &["no finished evaluation"]);
        let before = rig.check(&system, "before");
        for count in [0, atoms - 1, atoms + 1] {
            let numbers = [format!("{atoms} atoms"), format!("got {count}")];
            let numbers = [numbers[0].as_str(), &numbers[1]];
            assert_refused(rig.frame.set(&vec![[0.0; 3]; count], system.cell.as_ref()), &numbers);
            assert_refused(rig.sums.read_forces(&mut vec![[0.0; 3]; count]), &numbers);
            assert_refused(rig.set_charges(&vec![0.0; count]), &numbers);
            let sums = std::mem::replace(&mut rig.sums, target.device().sums(count).unwrap());
            assert!(matches!(rig.run(&system, Want::FORCES), Err(Error::AtomCount { .. })));
            rig.sums = sums;
        }
        assert_refused(rig.run(&System { cell: other_cell, ..system.clone() }, Want::FORCES), &["cell"]);
        assert!(rig.run(&system, everything()).unwrap() == before);
    }
}

fn counts_past_the_limit_are_refused(target: &Target) {
    for atoms in [(1 << 31) + 1, usize::MAX] {
        assert_refused(target.device().frame(atoms), &["atom count", "limit"]);
        assert_refused(target.device().sums(atoms), &["atom count", "limit"]);
    }
}

fn absent_devices_are_refused_by_name(_: &Target) {
    assert_refused(molkern::Device::open("cuda:4096"), &["cuda", "unavailable"]);
    assert_refused(molkern::Device::open("abacus"), &["abacus"]);
    let first_usable_gpu = molkern::devices().into_iter().skip(1).find(|probe| probe.device.is_ok());
    assert_eq!(molkern::Device::auto().name(), first_usable_gpu.map_or("cpu".into(), |probe| probe.name));
}
