use molkern_core::vector::{combine, norm, sub};
use molkern_core::{COULOMB_CONSTANT, Cell, LennardJones, LjTable, OneFour, Settings, Switch, Topology};

use super::*;

const SKEWED: Matrix = [[11.0, 0.5, 0.0], [3.0, 12.0, -1.0], [-2.0, 4.0, 13.0]];
const POSITIONS: [Vector; 5] = [[0.1, 0.2, 0.3], [2.9, 0.4, 1.0], [-2.0, 3.5, 1.0], [9.0, 9.0, 9.0], [1.0, -2.5, 3.0]];

fn five_atoms() -> Topology {
    Topology::builder([0.7, -0.4, 0.5, -1.0, 0.6])
        .lennard_jones([0, 1, 0, 1, 0], LjTable::lorentz_berthelot(&[(3.0, 0.2), (2.5, 0.1)]).unwrap())
        .exclusions([[0, 3]])
        .one_four([OneFour::new([1, 2], 0.8, LennardJones::from_sigma_epsilon(3.0, 0.1))])
        .build()
        .unwrap()
}

fn evaluate(topology: &Topology, positions: &[Vector], rows: Matrix, settings: Settings, mesh: bool) -> Answer {
    let cell = Cell::new(rows).unwrap();
    let settings = settings.resolve(Some(&cell)).unwrap();
    let pairs = pairs_within(positions, Some(&cell), topology.exclusions(), settings.cutoff);
    let mut answer = Answer::new(positions.len());
    answer.add_pair_terms(topology, positions, Some(&cell), &settings, &pairs);
    let add_reciprocal = if mesh { Answer::add_mesh_terms } else { Answer::add_ewald_terms };
    add_reciprocal(&mut answer, topology.charges(), positions, &cell, &settings);
    answer
}

#[test]
fn one_charge_in_a_cube_has_the_known_energy_at_any_splitting() {
    let cube = Cell::orthorhombic([10.0; 3]).unwrap().vectors();
    for alpha in [0.5, 1.0] {
        let topology = Topology::builder([1.0]).build().unwrap();
        let answer = evaluate(&topology, &POSITIONS[..1], cube, Settings::new(5.0).alpha(alpha), false);
        assert!((answer.energy.total() / COULOMB_CONSTANT + 2.837_297_479 / 20.0).abs() < 1e-10);
        assert!((answer.virial[1][1] - answer.energy.total() / 3.0).abs() < 1e-7);
    }
}

#[test]
fn a_fine_mesh_gives_the_direct_sum() {
    let settings = Settings::new(5.0).alpha(0.4).order(8).grid([48, 45, 50]);
    let [mesh, direct] = [true, false].map(|mesh| evaluate(&five_atoms(), &POSITIONS, SKEWED, settings, mesh));
    assert!((mesh.energy.total() - direct.energy.total()).abs() < 1e-7);
    let rows = mesh.forces.iter().chain(&mesh.virial).zip(direct.forces.iter().chain(&direct.virial));
    rows.for_each(|(&mesh, &direct)| assert!(norm(sub(mesh, direct)) < 1e-6, "{mesh:?} {direct:?}"));
}

#[test]
fn forces_and_virial_are_derivatives_of_the_energy() {
    let switches = [Switch::None, Switch::Charmm(3.5), Switch::Quintic(3.5), Switch::Force(3.5)];
    for (switch, mesh) in switches.into_iter().zip([false, true, false, true]) {
        let settings = Settings::new(5.0).switch(switch).alpha(0.5).grid([9, 15, 7]);
        let at = |positions: &[Vector], rows| evaluate(&five_atoms(), positions, rows, settings, mesh);
        let slope =
            |energy: &dyn Fn(f64) -> Answer| (energy(1e-5).energy.total() - energy(-1e-5).energy.total()) / 2e-5;
        let answer = at(&POSITIONS, SKEWED);
        for (a, b) in [(0, 0), (1, 2), (2, 1), (2, 0)] {
            let moved = |h: f64| {
                let mut positions = POSITIONS;
                positions[a][b] += h;
                at(&positions, SKEWED)
            };
            let strained = |h: f64| {
                let mut strain = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
                strain[a][b] += h;
                at(&POSITIONS.map(|v| combine(v, &strain)), SKEWED.map(|v| combine(v, &strain)))
            };
            assert!((slope(&moved) + answer.forces[a][b]).abs() < 1e-6, "{switch:?}");
            assert!((slope(&strained) + answer.virial[a][b]).abs() < 1e-5, "{switch:?}");
        }
    }
}

#[test]
fn the_search_finds_every_image_in_an_unreduced_cell() {
    let cell = Cell::new([[10.0, 0.0, 0.0], [25.0, 10.0, 0.0], [0.0, 0.0, 10.0]]).unwrap();
    let pairs = pairs_within(&[[0.0; 3], [0.0, 3.0, 0.0]], Some(&cell), &[], 9.0);
    let mut found: Vec<_> = pairs.iter().map(|pair| pair.displacement.map(|v| v as i32)).collect();
    found.sort();
    assert_eq!(found, [[-5, -7, 0], [0, 3, 0], [5, -7, 0]]);
    assert_eq!(Lattice::new(Some(&cell)).nearest_image([25.0, 13.0, 0.0]), [0.0, 3.0, 0.0]);
}

/// Runs a test on the five atoms, with every kind of term.
fn with_input(switch: Switch, topology: &Topology, test: impl FnOnce(Input)) {
    let (cell, settings) = (Cell::new(SKEWED).unwrap(), Settings::new(5.0).switch(switch).alpha(0.5).grid([9, 15, 7]));
    let settings = settings.tail_correction(true).resolve(Some(&cell)).unwrap();
    let pairs = pairs_within(&POSITIONS, Some(&cell), topology.exclusions(), settings.cutoff);
    let (positions, cell, part) = (&POSITIONS, Some(&cell), molkern_core::Part::Whole);
    test(Input { topology, positions, cell, settings: &settings, pairs: &pairs, part });
}

/// The plain energy of some of the five atoms. The others lose their charge and their Lennard-Jones.
fn energy_of(switch: Switch, present: &[usize]) -> f64 {
    let all = five_atoms();
    let charges = [0, 1, 2, 3, 4].map(|atom| if present.contains(&atom) { all.charges()[atom] } else { 0.0 });
    let types = [0, 1, 2, 3, 4].map(|atom| if present.contains(&atom) { all.lj_types()[atom] } else { 2 });
    let topology = Topology::builder(charges)
        .lennard_jones(types, LjTable::lorentz_berthelot(&[(3.0, 0.2), (2.5, 0.1), (1.0, 0.0)]).unwrap())
        .exclusions(all.exclusions().iter().copied())
        .one_four(all.one_four().iter().copied().filter(|pair| pair.atoms.iter().all(|atom| present.contains(atom))));
    let settings = Settings::new(5.0).switch(switch).alpha(0.5).grid([9, 15, 7]).tail_correction(true);
    evaluate(&topology.build().unwrap(), &POSITIONS, SKEWED, settings, true).energy.total()
}

#[test]
fn alchemy_joins_the_end_states_and_its_slope_is_that_of_its_energy() {
    for (switch, decouple) in [(Switch::Charmm(3.5), false), (Switch::Force(3.5), true)] {
        let perturbation = Perturbation { lj_end: 0.9, ..Perturbation::new([vec![0, 1], vec![4]], decouple) };
        with_input(switch, &five_atoms(), |input| {
            let alchemical = Alchemical::new(input, &perturbation);
            let energy = |lambda| alchemical.at(lambda).energy.total();
            for (lambda, present, absent) in [(0.0, &[2, 3, 4][..], &[0, 1][..]), (1.0, &[0, 1, 2, 3], &[4])] {
                let expected = energy_of(switch, present) + if decouple { energy_of(switch, absent) } else { 0.0 };
                assert!((energy(lambda) - expected).abs() < 1e-9, "{switch:?} at {lambda}");
            }
            // A central difference at a kink is the mean of the two sides.
            for lambda in [0.1, 0.3, 0.5, 0.7, 0.9, 0.95] {
                let parts = [0, 1].map(|partition| alchemical.slopes(partition, lambda));
                let slope: f64 = parts.as_flattened().iter().map(|part| part[0]).sum();
                let expected = (energy(lambda + 1e-6) - energy(lambda - 1e-6)) / 2e-6;
                assert!((slope - expected).abs() < 1e-4, "{switch:?} at {lambda}: {slope} for {expected}");
            }
        });
    }
}

#[test]
fn a_soft_core_has_the_value_of_its_formula() {
    let table = LjTable::from_fn(1, |_, _| LennardJones::new(4096.0, 32.0)).unwrap();
    let topology = Topology::builder([0.0; 2]).lennard_jones([0; 2], table).build().unwrap();
    let (positions, perturbation) = ([[0.0; 3], [2.0, 0.0, 0.0]], Perturbation::new([vec![1], vec![]], false));
    let (pairs, settings) = (pairs_within(&positions, None, &[], 5.0), Settings::new(5.0).resolve(None).unwrap());
    let (positions, part) = (&positions, molkern_core::Part::Whole);
    let input = Input { topology: &topology, positions, cell: None, settings: &settings, pairs: &pairs, part };
    // At λ = 0.2, the square of the distance grows from 4 to 8.
    let energy = Alchemical::new(input, &perturbation).at(0.2).energy.total();
    assert!((energy - 0.2 * (1.0 / 64.0 - 1.0 / 16.0)).abs() < 1e-15);
}

#[test]
fn group_energies_are_differences_of_plain_ones() {
    let (switch, groups) = (Switch::Quintic(3.5), [vec![0, 1], vec![2, 3]]);
    let [first, second, both, all] =
        [&groups[0][..], &groups[1], &[0, 1, 2, 3], &[0, 1, 2, 3, 4]].map(|atoms| energy_of(switch, atoms));
    with_input(switch, &five_atoms(), |input| {
        let (matrix, between) = (Shares::of_groups(input, &groups, &groups), both - first - second);
        for (at, expected) in [first, between, between, second].into_iter().enumerate() {
            assert!((matrix.lj[at].value + matrix.electrostatic[at].value - expected).abs() < 1e-9, "{at}");
        }
        let atoms = Shares::of_atoms(input);
        assert!((atoms.lj.iter().chain(&atoms.electrostatic).map(|sum| sum.value).sum::<f64>() - all).abs() < 1e-9);
    });
}
