//! The energies and potentials of single atoms.

use super::*;
use crate::compare::assert_small;
use crate::engine::{changed, switched, switched_without_mesh, with_table};
use crate::system::*;

crate::cases![
    atom_energies_sum_to_the_total,
    atom_energies_without_a_mesh,
    large_atom_potentials_are_derivatives_by_the_charges,
    large_atom_energies_sum_to_the_columns_of_a_matrix,
];

/// Every tenth atom has no charge.
fn partly_charged(seed: u64) -> System {
    let (system, mut charges) = (System::fluid(seed, 200, triclinic()), random_charges(&mut seeded(seed), 200));
    charges.iter_mut().step_by(10).for_each(|charge| *charge = 0.0);
    with_table(&system.with_charges(&charges))
}

fn atom_energies_sum_to_the_total(target: &Target) {
    let (system, settings) = (partly_charged(1), switched().tail_correction(true));
    let got = check_atoms(target, &system, settings, "tables and the tail");
    let total = plain(target.device(), &system, settings);
    assert_small("lj", got.lj.iter().sum::<f64>() - total.lj(), total.lj(), 3e-6);
    let sum: f64 = got.electrostatic.iter().sum();
    assert_small("electrostatic", sum - total.electrostatic(), total.electrostatic(), 3e-6);
    for ((energy, potential), charge) in got.electrostatic.iter().zip(&got.potential).zip(system.topology.charges()) {
        assert_small("½qφ", energy - 0.5 * charge * potential, *energy, 1e-7);
    }
    let fixed = changed(&system, |topology| topology.fixed(0..150));
    assert_same_atoms(&per_atom(target.device(), &fixed, exact(settings)).unwrap(), &got, "fixed atoms");
}

fn atom_energies_without_a_mesh(target: &Target) {
    let field = switched_without_mesh().reaction_field(78.3).tail_correction(true);
    check_atoms(target, &partly_charged(2), field, "a reaction field");
    let uncharged = with_table(&System::droplet(2, 100, None)).with_charges(&[0.0; 100]);
    let got = check_atoms(target, &uncharged, switched_without_mesh(), "no charges");
    assert_eq!(got.potential, [0.0; 100]);
}

/// The energy is quadratic in each charge, so a central difference is exact at any step.
fn large_atom_potentials_are_derivatives_by_the_charges(target: &Target) {
    let system = partly_charged(3);
    let listed = [system.topology.one_four()[0].atoms, system.topology.exclusions()[0]];
    for settings in [switched(), switched_without_mesh().reaction_field(78.3)] {
        let potential = per_atom(target.device(), &system, settings).unwrap().potential;
        let mut rig = Rig::new(target.device(), &system, settings);
        for &atom in [0, 10, 7].iter().chain(listed.as_flattened()) {
            let [below, above] = [-1.0, 1.0].map(|step| {
                let mut charges = system.topology.charges().to_vec();
                charges[atom] += step;
                rig.set_charges(&charges).unwrap();
                rig.run(&system, Want::ENERGY).unwrap().energy.electrostatic()
            });
            assert_small(&format!("atom {atom}"), (above - below) / 2.0 - potential[atom], 1.0, 2e-3);
        }
    }
}

fn large_atom_energies_sum_to_the_columns_of_a_matrix(target: &Target) {
    let (system, settings, columns) = (partly_charged(4), exact(switched().tail_correction(true)), dealt(200, 7));
    let atoms = per_atom(target.device(), &system, settings).unwrap();
    let got = matrix(target.device(), &system, settings, [&dealt(200, 1), &columns]).unwrap();
    for (elements, shares) in [(&got.lj, &atoms.lj), (&got.electrostatic, &atoms.electrostatic)] {
        for (element, column) in elements.iter().zip(&columns) {
            let shares = column.iter().map(|&atom| shares[atom]);
            assert_small("a column", element - shares.clone().sum::<f64>(), shares.map(f64::abs).sum(), 1e-6);
        }
    }
}
