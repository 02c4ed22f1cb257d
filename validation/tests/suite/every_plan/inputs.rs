//! Bad values, thread counts and sizes.

use molkern::{Device, Error, PotentialSettings, Settings, Switch};

use super::*;
use crate::bad_input::UNUSABLE;
use crate::compare::assert_refused;
use crate::targets::Target;

crate::cases![
    every_plan_names_an_unusable_coordinate_and_allocates_nothing_for_it,
    every_plan_names_an_unusable_charge_or_cutoff: Cpu,
    slow_every_plan_ignores_the_thread_count: Cpu,
    large_every_plan_of_1482881_atoms_matches_the_cpu: Gpu,
    large_every_plan_of_2097153_atoms_matches_the_cpu: Gpu,
];

fn every_plan_names_an_unusable_coordinate_and_allocates_nothing_for_it(target: &Target) {
    let (device, system) = (target.own_device(2), usual_system(65));
    for algorithm in ALGORITHMS.into_iter().filter(|algorithm| algorithm.reads_positions()) {
        let mut run = algorithm.plan(&device, &system).unwrap();
        let (before, held) = (run(&system).unwrap(), device.memory_in_use());
        for (index, (value, atom)) in UNUSABLE.into_iter().zip([0, 31, 32, 63, 64]).enumerate() {
            let mut bad = system.clone();
            bad.positions[atom][index % 3] = value;
            let error = run(&bad).unwrap_err();
            assert!(matches!(error, Error::BadAtom { atom: named, .. } if named == atom), "{algorithm:?}: {error}");
            assert!(device.memory_in_use() <= held, "{algorithm:?}, {value}");
        }
        assert!(run(&system).unwrap() == before && before == algorithm.expected(&system), "{algorithm:?}");
    }
}

fn every_plan_names_an_unusable_charge_or_cutoff(target: &Target) {
    let (device, system, settings) = (target.device(), usual_system(65), switched());
    let (topology, cell, groups) = (&system.topology, system.cell.as_ref(), dealt(65, 2));
    let potential = |charges: &[f64]| device.plan_potential(charges, &[[0.0; 3]], cell, &PotentialSettings::new());
    let path = molkern::Alchemy::new().appearing([0]);
    for value in UNUSABLE {
        let charges: Vec<_> = (0..65).map(|atom| if atom == 33 { value } else { 0.5 }).collect();
        for result in [
            device.plan_energy(topology, cell, &settings).unwrap().set_charges(&charges),
            device.plan_alchemy(topology, cell, &settings, &path).unwrap().set_charges(&charges),
            device.plan_group_energies(topology, cell, &settings, &groups, &groups).unwrap().set_charges(&charges),
            device.plan_atom_energies(topology, cell, &settings).unwrap().set_charges(&charges),
            potential(topology.charges()).unwrap().set_charges(&charges),
            potential(&charges).map(drop),
        ] {
            assert_refused(result, &["atom index 33 ", "charge"]);
        }
    }
    for algorithm in [Energy, Alchemy, GroupEnergies, AtomEnergies] {
        for cutoff in [0.0, -1.0, f64::NAN] {
            assert_refused(algorithm.plan_with(device, &system, Settings::new(cutoff)), &["cutoff"]);
        }
    }
}

fn slow_every_plan_ignores_the_thread_count(target: &Target) {
    let (system, devices) = (System::bulk(1, 3000), [1, 2, 7].map(|threads| target.own_device(threads)));
    for algorithm in ALGORITHMS {
        let [one, two, seven] = devices.each_ref().map(|device| algorithm.once(device, &system).unwrap());
        assert!(one == two && one == seven, "{algorithm:?}");
    }
}

fn matches_the_cpu(target: &Target, atoms: usize) {
    let system = System::bulk(2, atoms);
    let settings = Settings::new(CUTOFF).switch(Switch::Force(SWITCH_START)).alpha(0.5).grid([240, 256, 270]);
    for algorithm in ALGORITHMS {
        let [got, expected] = [target.device(), &Device::cpu()]
            .map(|device| algorithm.plan_with(device, &system, settings).unwrap()(&system).unwrap());
        assert!(got == expected, "{algorithm:?}");
    }
}

fn large_every_plan_of_1482881_atoms_matches_the_cpu(target: &Target) {
    matches_the_cpu(target, 1_482_881);
}

fn large_every_plan_of_2097153_atoms_matches_the_cpu(target: &Target) {
    matches_the_cpu(target, 2_097_153);
}
