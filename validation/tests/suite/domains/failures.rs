//! What fails on one rank fails on all, and leaves the evaluator usable.

use molkern::domains::Distributed;
use molkern::{Error, Want};

use super::*;
use crate::compare::*;
use crate::faults::own_emulator;
use crate::rig::everything;
use crate::system::*;
use crate::targets::{Target, device_on};

crate::cases![
    ranks_refuse_domains_thinner_than_the_cutoff,
    ranks_fail_together_on_bad_input,
    ranks_name_an_atom_if_only_their_sum_overflows,
    ranks_fail_together_wherever_a_device_does: Emulator,
];

fn ranks_refuse_domains_thinner_than_the_cutoff(target: &Target) {
    let system = System::fluid(1, 20, Cell::orthorhombic([12.0, 17.0, 12.0]).unwrap());
    let model = model_of(&system, exact());
    let refused = |ranks, domains, words: &[&str]| {
        on_threads(ranks, |network| assert_invalid(target.device().plan_over(network, &model, domains), words));
    };
    refused(5, None, &["5 ranks", "5.5 Å", "at most 2×3×2", "on 4 rank(s) would work"]);
    refused(3, Some([3, 1, 1]), &["3×1×1", "1×3×1 on 3 rank(s) would work"]);
    refused(3, Some([2, 1, 1]), &["2×1×1", "each of 3"]);
    refused(1, Some([0, 1, 1]), &["0×1×1"]);
    on_threads(3, |network| {
        let mut evaluator = target.device().plan_over(network, &model, None).unwrap();
        assert_eq!(evaluator.domains(), [1, 3, 1]);
        let (step, none) = (model.step(&cube(12.0), Want::FORCES).unwrap(), [[0.0f64; 3]; 0]);
        assert_invalid(evaluator.compute(&[], &none, &step, &mut none.clone()), &["at most 2×2×2", "on 2 rank(s)"]);
    });
}

fn compute(evaluator: &mut Distributed, model: &Model, system: &System, atoms: &[usize]) -> Result<Vec<[f64; 3]>> {
    let positions: Vec<_> = atoms.iter().map(|&atom| *system.positions.get(atom).unwrap_or(&[0.0; 3])).collect();
    let (step, mut forces) = (model.step(cell_of(system), everything())?, positions.clone());
    evaluator.compute(atoms, &positions, &step, &mut forces).map(|_| forces)
}

fn ranks_fail_together_on_bad_input(target: &Target) {
    let system = System::fluid(2, 60, cube(17.0));
    let (model, expected) = (model_of(&system, exact()), whole(Parts::All, &system, exact(), Want::FORCES).forces);
    let partner = (4..60).find(|&other| system.topology.exclusions().binary_search(&[3, other]).is_err()).unwrap();
    on_threads(3, |network| {
        let (rank, own) = (network.rank(), Vec::from_iter((network.rank()..60).step_by(3)));
        let other = model_of(&system, exact().alpha(if rank == 2 { 0.5 } else { 0.55 }));
        assert_invalid(target.device().plan_over(network, &other, None), &["model", "not the same"]);
        let topology = system.topology.clone().into_builder().fixed([rank]).build().unwrap();
        let other = model_of(&System { topology, ..system.clone() }, exact());
        assert_invalid(target.device().plan_over(network, &other, None), &["model", "not the same"]);

        let mut evaluator = target.device().plan_over(network, &model, None).unwrap();
        let mut run = |faulty: &System, atoms: &[usize]| {
            let result = compute(&mut evaluator, &model, faulty, atoms);
            let forces = compute(&mut evaluator, &model, &system, &own).unwrap();
            assert!(own.iter().zip(forces).all(|(&atom, force)| force == expected[atom]));
            result
        };
        let on_rank_1 = |atoms: Vec<usize>| if rank == 1 { atoms } else { own.clone() };
        assert_refused(run(&system, &on_rank_1(own[1..].to_vec())), &["atom index 1 is given by no rank"]);
        assert_refused(run(&system, &on_rank_1([&own[..], &[59]].concat())), &["atom index 59 is given twice"]);
        assert_refused(run(&system, &on_rank_1(vec![60])), &["atom index 60 is out of range"]);
        let stretched = system.transformed(&scaling([if rank == 1 { 1.1 } else { 1.0 }; 3]));
        assert_invalid(run(&stretched, &own), &["step", "not the same"]);
        match run(&system.moved(|atom, at| if atom == 5 { [f64::NAN; 3] } else { at }), &own).unwrap_err() {
            Error::BadAtom { atom: 5, .. } => assert_eq!(rank, 2),
            Error::Remote { rank: 2, reason, .. } => assert!(rank != 2 && reason.contains("atom index 5")),
            error => panic!("{error}"),
        }
        let clash = run(&system.moved(|atom, at| if atom == 3 { system.positions[partner] } else { at }), &own);
        assert!(matches!(clash, Err(Error::Clash { atoms, .. }) if atoms == [3, partner]), "{clash:?}");
    });
}

/// Each of two domains has a close pair that it can sum alone. The second is the closer.
fn ranks_name_an_atom_if_only_their_sum_overflows(target: &Target) {
    let table = molkern::LjTable::lorentz_berthelot(&[(2.0, 0.2)]).unwrap();
    let topology = molkern::Topology::builder([0.0; 4]).lennard_jones([0; 4], table);
    let pairs = [[4.0, 4.0, 4.0], [4.5, 4.0, 4.0], [12.0, 4.0, 4.0], [12.498, 4.0, 4.0]];
    let system = System::new(topology, pairs, Some(cube(17.0)));
    let model = model_of(&system, exact());
    on_threads(2, |network| {
        let mut evaluator = target.device().plan_over(network, &model, Some([2, 1, 1])).unwrap();
        let error = compute(&mut evaluator, &model, &system, &[network.rank(), network.rank() + 2]).unwrap_err();
        let names = |atom: usize| error.to_string().ends_with(&format!("most of all on atom index {atom}"));
        assert!(matches!(error, Error::Overflow { .. }) && (names(2) || names(3)), "{error}");
    });
}

fn ranks_fail_together_wherever_a_device_does(target: &Target) {
    let system = System::fluid(3, 30, cube(17.0));
    let (model, expected) = (model_of(&system, exact()), whole(Parts::All, &system, exact(), Want::FORCES).forces);
    on_threads(2, |network| {
        let (emulator, own) = (own_emulator(target), Vec::from_iter((network.rank()..30).step_by(2)));
        let device = device_on(&emulator);
        let mut evaluator = device.plan_over(network, &model, None).unwrap();
        emulator.set_memory_limit(if network.rank() == 1 { emulator.memory_in_use() } else { usize::MAX });
        assert_refused(compute(&mut evaluator, &model, &system, &own), &["out of memory"]);
        emulator.set_memory_limit(usize::MAX);
        // The stride still meets each list, the spread, each pass and the gather.
        for launches in (0..).step_by(2) {
            emulator.fail_after_launches((network.rank() == 1).then_some(launches));
            match compute(&mut evaluator, &model, &system, &own) {
                Ok(forces) => {
                    return assert!(
                        launches > 30 && own.iter().zip(forces).all(|(&atom, force)| force == expected[atom])
                    );
                }
                failed => assert_refused(failed, &["made to fail"]),
            }
        }
    });
}
