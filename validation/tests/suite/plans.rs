//! Plans, frames and sums in every combination that the API allows.

use molkern::{Device, Want};

use crate::compare::{assert_matches, assert_refused, assert_small, distance};
use crate::rig::{Parts, Rig, collect, everything};
use crate::system::*;
use crate::targets::Target;

crate::cases![
    the_halves_of_an_ewald_sum_must_agree,
    the_evaluator_equals_its_parts,
    plans_run_alone_together_and_in_any_order,
    one_plan_serves_two_frames_and_two_sums,
    two_lists_share_one_sum,
    two_evaluations_are_in_flight_at_once,
    a_dropped_evaluation_leaves_no_trace,
    charges_can_be_replaced,
    timed_stages_change_no_result,
    objects_outlive_their_device_and_change_threads,
    objects_of_two_devices_do_not_mix,
];

fn fluid_and_rig(target: &Target, seed: u64) -> (System, Rig) {
    let system = System::fluid(seed, 200, triclinic());
    let rig = Rig::new(target.device(), &system, system.settings());
    (system, rig)
}

fn the_evaluator_equals_its_parts(target: &Target) {
    for system in System::both_kinds(1) {
        let parts = Rig::new(target.device(), &system, system.settings()).check(&system, "parts");
        let mut evaluator =
            target.device().plan_energy(&system.topology, system.cell.as_ref(), &system.settings()).unwrap();
        let whole = evaluator.compute(&system.positions, system.cell.as_ref(), everything()).unwrap();
        assert!((whole.forces, whole.energy, whole.virial) == (parts.forces, Some(parts.energy), Some(parts.virial)));
    }
}

fn plans_run_alone_together_and_in_any_order(target: &Target) {
    let (system, mut rig) = fluid_and_rig(target, 2);
    // The mesh goes first, before any list has sorted the atoms.
    let nonbonded = rig.nonbonded.take();
    rig.check(&system, "the mesh alone");
    let pme = rig.pme.take();
    rig.check(&system, "no plan");
    rig.nonbonded = nonbonded;
    rig.check(&system, "the pairs alone");
    rig.pme = pme;
    rig.check(&system, "both");

    let moved = system.shaken(&mut seeded(2), 2.0);
    rig.frame.set(&moved.positions, moved.cell.as_ref()).unwrap();
    let (nonbonded, pme) = (rig.nonbonded.as_mut().unwrap(), rig.pme.as_mut().unwrap());
    let totals = rig.sums.enqueue(&rig.frame, [pme, nonbonded], everything()).unwrap().finish().unwrap();
    assert_matches(&collect(&rig.sums, 200, totals).unwrap(), &rig.expected(&moved).0, "the mesh first");
    rig.nonbonded = None;
    rig.check(&system, "the mesh alone, after its list has gone");
}

fn one_plan_serves_two_frames_and_two_sums(target: &Target) {
    let (system, mut rig) = fluid_and_rig(target, 3);
    let (mut frame, mut sums) = (target.device().frame(200).unwrap(), target.device().sums(200).unwrap());
    let mut last = rig.check(&system, "first");
    for (round, length) in [0.1, 2.0, 0.1].into_iter().enumerate() {
        std::mem::swap(&mut rig.sums, &mut sums);
        if round != 1 {
            std::mem::swap(&mut rig.frame, &mut frame);
        }
        let now = rig.check(&system.shaken(&mut seeded(round as u64), length), &format!("round {round}"));
        // The other sums keep their forces, although the list has been sorted anew.
        let mut kept = vec![[0.0; 3]; 200];
        sums.read_forces(&mut kept).unwrap();
        assert!(kept == std::mem::replace(&mut last, now).forces, "round {round}");
    }
}

fn two_lists_share_one_sum(target: &Target) {
    let system = System::fluid(4, 200, triclinic());
    let [mut short, mut long] = [4.0, 7.0].map(|cutoff| Rig::of(Parts::Pairs, target.device(), &system, ewald(cutoff)));
    let [first, second] = [&mut short, &mut long].map(|rig| rig.check(&system, "alone"));
    let (a, b) = (short.nonbonded.as_mut().unwrap(), long.nonbonded.as_mut().unwrap());
    let totals = short.sums.enqueue(&short.frame, [a, b], everything()).unwrap().finish().unwrap();
    let both = collect(&short.sums, 200, totals).unwrap();
    let summed: Vec<_> = first.forces.iter().zip(&second.forces).map(|(&a, &b)| add(a, b)).collect();
    assert_small("forces", distance(&both.forces, &summed), 1.0, 1e-4);
    let energy = first.energy.total() + second.energy.total();
    assert_small("energy", both.energy.total() - energy, energy, 1e-7);
}

fn two_evaluations_are_in_flight_at_once(target: &Target) {
    let system = System::fluid(5, 200, triclinic());
    let [mut pairs, mut mesh] =
        [Parts::Pairs, Parts::Mesh].map(|p| Rig::of(p, target.device(), &system, ewald(CUTOFF)));
    for system in [system.clone(), system.shaken(&mut seeded(5), 2.0)] {
        pairs.frame.set(&system.positions, system.cell.as_ref()).unwrap();
        let first = pairs.sums.enqueue(&pairs.frame, [pairs.nonbonded.as_mut().unwrap()], everything()).unwrap();
        let second = mesh.sums.enqueue(&pairs.frame, [mesh.pme.as_mut().unwrap()], everything()).unwrap();
        for (totals, rig) in [(second.finish().unwrap(), &mesh), (first.finish().unwrap(), &pairs)] {
            assert_matches(&collect(&rig.sums, 200, totals).unwrap(), &rig.expected(&system).0, "in flight");
        }
    }
}

fn a_dropped_evaluation_leaves_no_trace(target: &Target) {
    let dense = System::droplet(6, 400, Some(cube(200.0)));
    let sparse = dense.moved(|_, at| at.map(|v| 6.0 * v));
    let clashing = dense.moved(|atom, at| if atom < 40 { [0.0; 3] } else { at });
    let mut rig = Rig::new(target.device(), &dense, ewald_in(&cube(200.0), 12.0));
    // What is dropped would have built the first list, outgrown one, found it stale, kept it, and overflowed.
    let rounds = [(&sparse, &sparse), (&dense, &dense), (&sparse, &dense), (&dense, &dense), (&clashing, &dense)];
    for (round, (dropped, next)) in rounds.into_iter().enumerate() {
        rig.frame.set(&dropped.positions, dropped.cell.as_ref()).unwrap();
        let (nonbonded, pme) = (rig.nonbonded.as_mut().unwrap(), rig.pme.as_mut().unwrap());
        drop(rig.sums.enqueue(&rig.frame, [nonbonded, pme], everything()).unwrap());
        assert_refused(rig.sums.read_forces(&mut dense.positions.clone()), &["no finished evaluation"]);
        rig.check(next, &format!("round {round}"));
    }
}

fn charges_can_be_replaced(target: &Target) {
    let mut rng = seeded(7);
    for system in System::both_kinds(7) {
        let neutral = system.with_charges(&vec![0.0; system.atoms()]);
        let mut rig = Rig::new(target.device(), &neutral, system.settings());
        let mut evaluator =
            target.device().plan_energy(&neutral.topology, system.cell.as_ref(), &system.settings()).unwrap();
        let [first, second] = [(); 2].map(|()| random_charges(&mut rng, system.atoms()));
        for charges in [&first, &second, neutral.topology.charges(), &first] {
            rig.set_charges(charges).unwrap();
            evaluator.set_charges(charges).unwrap();
            let parts = rig.check(&system.with_charges(charges), "new charges");
            let whole = evaluator.compute(&system.positions, system.cell.as_ref(), Want::ENERGY).unwrap();
            assert_eq!(whole.energy, Some(parts.energy));
        }
    }
}

fn timed_stages_change_no_result(target: &Target) {
    let (system, mut rig) = fluid_and_rig(target, 8);
    rig.sums.time_stages(true);
    let timed = rig.check(&system, "timed");
    let stages: Vec<&str> = rig.sums.stage_times().iter().map(|stage| stage.0).collect();
    assert!(["pairs", "spread", "transform", "gather"].iter().all(|stage| stages.contains(stage)), "{stages:?}");
    rig.sums.time_stages(false);
    assert!(timed == rig.run(&system, everything()).unwrap());
}

fn objects_outlive_their_device_and_change_threads(target: &Target) {
    let system = System::fluid(9, 200, triclinic());
    let mut rig = Rig::new(&target.own_device(2), &system, system.settings());
    let here = rig.check(&system, "on this thread");
    let there = std::thread::spawn(move || rig.check(&system, "on another thread")).join().unwrap();
    assert!(here == there);
}

fn objects_of_two_devices_do_not_mix(target: &Target) {
    let (system, mut rig) = fluid_and_rig(target, 10);
    let swaps: [fn(&mut Rig, &mut Rig); 4] = [
        |a, b| std::mem::swap(&mut a.frame, &mut b.frame),
        |a, b| std::mem::swap(&mut a.sums, &mut b.sums),
        |a, b| std::mem::swap(&mut a.nonbonded, &mut b.nonbonded),
        |a, b| std::mem::swap(&mut a.pme, &mut b.pme),
    ];
    for device in [Device::cpu(), target.own_device(1)] {
        let mut other = Rig::new(&device, &system, system.settings());
        for swap in swaps {
            swap(&mut rig, &mut other);
            assert_refused(rig.run(&system, everything()), &["one Device"]);
            swap(&mut rig, &mut other);
        }
        rig.check(&system, "after mixing");
    }
}

fn the_halves_of_an_ewald_sum_must_agree(target: &Target) {
    let system = System::fluid(1, 20, triclinic());
    let mut rig = Rig::new(target.device(), &system, ewald(CUTOFF));
    rig.pme = Rig::of(Parts::Mesh, target.device(), &system, ewald(CUTOFF).alpha(0.3)).pme;
    assert_refused(rig.run(&system, everything()), &["alpha", "0.3"]);
}
