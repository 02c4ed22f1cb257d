//! The distributed evaluation, with a thread for each rank. The program's tests run it under `mpirun`.

use molkern::{Alchemy, Cell, Precision, Settings, Switch, Topology, Want};

use super::*;
use crate::compare::*;
use crate::rig::everything;
use crate::system::*;
use crate::targets::Target;

crate::cases![
    ranks_give_the_bits_of_one_device,
    ranks_follow_moving_atoms_and_cells,
    ranks_take_empty_domains_distant_exclusions_and_skewed_cells,
    ranks_keep_huge_forces_exact,
    ranks_give_fast_forces_near_the_oracle,
    ranks_weigh_alchemical_grids_and_pairs,
    ranks_that_give_their_own_atoms_send_only_halos,
    large_slow_ranks_hold_less_as_they_multiply,
];

/// Compares each frame with the reference, and returns how often the atoms were dealt out.
#[track_caller]
fn check(target: &Target, settings: Settings, ranks: (usize, Option<[usize; 3]>), frames: &[(&System, Want)]) -> u64 {
    let (got, partitions) = distribute(target.device(), &model_of(frames[0].0, settings), ranks, frames);
    for (index, (got, &(system, want))) in got.iter().zip(frames).enumerate() {
        assert_same_bits(got, &whole(Parts::All, system, settings, want), &format!("{ranks:?}, frame {index}"));
    }
    partitions
}

fn ranks_give_the_bits_of_one_device(target: &Target) {
    for cell in [cube(17.0), triclinic()] {
        let (system, settings) =
            (System::fluid(1, 200, cell).rewrapped(&mut seeded(2), 1), exact().tail_correction(true));
        for ranks in [1, 2, 3, 4, 8] {
            check(target, settings, (ranks, None), &[(&system, everything())]);
        }
    }
}

fn ranks_follow_moving_atoms_and_cells(target: &Target) {
    let (first, mut rng) = (System::fluid(3, 200, triclinic()), seeded(4));
    let near = first.shaken(&mut rng, 0.3).rewrapped(&mut rng, 1).transformed(&scaling([0.999, 1.0, 1.002]));
    let far = near.shaken(&mut rng, 1.5);
    let shrunk = far.transformed(&scaling([0.8; 3]));
    let parts = [everything() | Want::FAST_PART, everything() | Want::SLOW_PART];
    let frames =
        [(&first, Want::FORCES), (&near, parts[0]), (&near, parts[1]), (&far, Want::VIRIAL), (&shrunk, Want::ENERGY)];
    assert_eq!(check(target, exact().skin(1.0), (4, Some([1, 2, 2])), &frames), 3);
    assert_eq!(check(target, exact().skin(0.0), (2, None), &[frames[0], frames[0], frames[2]]), 2);
}

fn ranks_take_empty_domains_distant_exclusions_and_skewed_cells(target: &Target) {
    let droplet = System::droplet(5, 40, Some(cube(36.0))).moved(|_, at| add(at, [8.0, 0.0, 8.0]));
    check(target, exact().alpha(0.4), (6, Some([3, 1, 2])), &[(&droplet, everything())]);
    let nothing = System::new(Topology::builder([]), [], Some(cube(17.0)));
    check(target, exact(), (2, None), &[(&nothing, everything())]);

    let mut system = System::fluid(6, 150, triclinic());
    let topology = system.topology.into_builder().exclusions((0..75).map(|atom| [atom, 149 - atom]));
    system.topology = topology.fixed((0..150).step_by(4)).build().unwrap();
    let field = Settings::new(SHORT_CUTOFF).reaction_field(78.5).switch(Switch::Force(4.5)).precision(Precision::Exact);
    check(target, field, (3, None), &[(&system, everything())]);
    // The same lattice, but the grid no longer follows the domains.
    let [a, b, c] = triclinic().vectors();
    system.cell = Some(Cell::new([a, add(b, a.map(|v| -2.0 * v)), add(c, b)]).unwrap());
    check(target, exact(), (4, None), &[(&system, everything())]);
}

/// From 2²¹ kcal/mol/Å on, f64 no longer holds a force to its last unit.
fn ranks_keep_huge_forces_exact(target: &Target) {
    let mut system = System::fluid(7, 100, cube(17.0));
    let table = molkern::LjTable::lorentz_berthelot(&[(2.0, 0.2)]).unwrap();
    let topology = Topology::builder(system.topology.charges()).lennard_jones([0; 100], table);
    system.topology = topology.build().unwrap();
    (system.positions[0], system.positions[1]) = ([8.2, 4.0, 4.0], [8.8, 4.1, 4.0]);
    assert!(whole(Parts::All, &system, exact(), Want::FORCES).forces[0][0].abs() > f64::from(1 << 22));
    check(target, exact(), (2, Some([2, 1, 1])), &[(&system, everything())]);
}

fn ranks_give_fast_forces_near_the_oracle(target: &Target) {
    let (system, settings) = (System::fluid(8, 200, cube(17.0)), exact().precision(Precision::Fast));
    let frames = [(&system, everything()); 2];
    let (got, _) = distribute(target.device(), &model_of(&system, settings), (4, None), &frames);
    assert_matches(&got[0], &Rig::new(&reference(), &system, settings).expected(&system).0, "fast");
    assert_same_bits(&got[1], &got[0], "again");
}

fn ranks_weigh_alchemical_grids_and_pairs(target: &Target) {
    let mut system = System::fluid(9, 150, triclinic());
    // At λ = 0 this appearing atom is absent, and its energy at λ = 1 is beyond any fixed point.
    let other = (30..150).find(|&other| system.topology.exclusions().binary_search(&[0, other]).is_err()).unwrap();
    let overlapping = system.moved(|atom, at| if atom == 0 { add(system.positions[other], [0.01; 3]) } else { at });
    system = system.rewrapped(&mut seeded(10), 1);
    let (cell, settings, foreign) = (cell_of(&system), exact().tail_correction(true), [0.0, 0.6, 1.0]);
    let alchemy = Alchemy::new().appearing(0..10).vanishing(10..30).decouple(true);
    let frames = [(&system, 0.7, everything()), (&system, 0.2, Want::FORCES), (&overlapping, 0.0, Want::ENERGY)];

    let mut undivided = reference().plan_alchemy(&system.topology, Some(cell), &settings, &alchemy).unwrap();
    undivided.set_foreign_lambdas(&foreign).unwrap();
    let expected = frames.map(|(system, lambda, want)| {
        let mut forces = vec![[0.0; 3]; 150];
        (undivided.compute_into(&system.positions, Some(cell), lambda, want, &mut forces).unwrap(), forces)
    });
    let model = Model::with_alchemy(system.topology.clone(), cell, &settings, &alchemy).unwrap();
    assert_invalid(model.step(cell, Want::FORCES), &["step_at"]);
    on_threads(4, |network| {
        let mut evaluator = target.device().plan_over(network, &model, Some([2, 2, 1])).unwrap();
        // The last rank gives all atoms.
        let count = if network.rank() == 3 { 150 } else { 0 };
        for ((system, lambda, want), expected) in frames.into_iter().zip(&expected) {
            let (step, mut forces) = (model.step_at(cell, want, lambda, &foreign).unwrap(), vec![[0.0; 3]; count]);
            let subtotals =
                evaluator.compute(&Vec::from_iter(0..count), &system.positions[..count], &step, &mut forces);
            assert_eq!(step.alchemical_totals(&subtotals.unwrap()).unwrap(), expected.0, "λ = {lambda}");
            assert!(forces == expected.1[..count], "λ = {lambda}");
        }
    });
}

fn ranks_that_give_their_own_atoms_send_only_halos(target: &Target) {
    let system = System::fluid(11, 200, cube(17.0));
    let (model, expected) = (model_of(&system, exact()), whole(Parts::All, &system, exact(), Want::FORCES));
    let step = model.step(cell_of(&system), Want::FORCES).unwrap();
    let homes = on_threads(3, |network| {
        let mut evaluator = target.device().plan_over(network, &model, None).unwrap();
        let (mut atoms, mut sent) = (Vec::from_iter((0..200).filter(|_| network.rank() == 0)), Vec::new());
        for _ in 0..3 {
            let positions: Vec<_> = atoms.iter().map(|&atom| system.positions[atom]).collect();
            let mut forces = positions.clone();
            evaluator.compute(&atoms, &positions, &step, &mut forces).unwrap();
            assert!(atoms.iter().zip(forces).all(|(&atom, force)| force == expected.forces[atom]));
            atoms = evaluator.home_atoms().to_vec();
            sent.push(evaluator.history());
        }
        assert!(sent[0].1.migration[0] > 0 && sent[2].1.migration == sent[0].1.migration);
        assert!(sent[2].0 == sent[1].0 && sent[2].1.halo[0] == 3 * sent[0].1.halo[0]);
        atoms.len()
    });
    assert!(homes.iter().sum::<usize>() == 200 && homes.iter().all(|&count| count > 40), "{homes:?}");
}

/// The bytes are the device's own count, so they do not vary from run to run.
fn large_slow_ranks_hold_less_as_they_multiply(target: &Target) {
    let system = System::bulk(12, 27_000);
    let (settings, atoms) =
        (Settings::new(SHORT_CUTOFF).grid([72; 3]).precision(Precision::Exact), Vec::from_iter(0..27_000));
    let (model, expected) =
        (model_of(&system, settings), Rig::new(target.device(), &system, settings).run(&system, everything()));
    let (step, expected) = (model.step(cell_of(&system), everything()).unwrap(), expected.unwrap());
    let most_bytes = |ranks: usize| {
        let held = on_threads(ranks, |network| {
            let (device, count) = (target.own_device(1), if network.rank() == 0 { atoms.len() } else { 0 });
            let (mut evaluator, mut forces) = (device.plan_over(network, &model, None).unwrap(), vec![[0.0; 3]; count]);
            let subtotals = evaluator.compute(&atoms[..count], &system.positions[..count], &step, &mut forces).unwrap();
            if network.rank() == 0 {
                assert_same_bits(
                    &answer(forces, step.totals(&subtotals).unwrap()),
                    &expected,
                    &format!("{ranks} ranks"),
                );
            }
            device.memory_in_use().unwrap()
        });
        held.into_iter().max().unwrap()
    };
    let bytes = [1, 2, 4, 8].map(most_bytes);
    target.report(format!("{bytes:?} bytes on the fullest of 1, 2, 4 and 8 ranks"));
    assert!(bytes.is_sorted_by(|fewer, more| more < fewer), "{bytes:?}");
}
