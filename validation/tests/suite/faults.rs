//! Memory that runs out, launches that fail, and what is left afterwards.

use molkern::{Cell, Error};
use molkern_validation::emulator::Emulator;

use crate::compare::{assert_matches, assert_refused};
use crate::rig::{Parts, Rig, everything};
use crate::system::*;
use crate::targets::{Target, device_on};

crate::cases![
    planning_without_memory_leaks_nothing: Emulator,
    growing_without_memory_leaves_the_plan_usable: Emulator,
    any_launch_may_fail: Emulator,
    dropped_objects_free_their_memory,
];

pub fn own_emulator(target: &Target) -> Emulator {
    let (lanes, order) = target.emulated();
    Emulator::new(lanes, order)
}

fn wide_cell() -> Cell {
    cube(400.0)
}

/// The same atoms spread thin and packed, so that the second outgrows the list of the first.
fn sparse_and_dense(atoms: usize) -> [System; 2] {
    let dense = System::droplet(1, atoms, Some(wide_cell()));
    [dense.moved(|_, at| at.map(|v| 10.0 * v)), dense]
}

fn planning_without_memory_leaks_nothing(target: &Target) {
    let (emulator, system) = (own_emulator(target), System::fluid(1, 200, triclinic()));
    let (device, mut limit, mut refusals) = (device_on(&emulator), 64, 0);
    let idle = (emulator.memory_in_use(), device.memory_in_use());
    loop {
        emulator.set_memory_limit(idle.0 + limit);
        let rig = Rig::plan(Parts::All, &device, &system, system.settings());
        let result = rig.and_then(|mut rig| rig.check_unless_refused(&system, "at the limit"));
        assert_eq!((emulator.memory_in_use(), device.memory_in_use()), idle, "limit {limit}");
        match result {
            Ok(_) => break,
            Err(Error::OutOfMemory { .. }) => (limit, refusals) = (limit * 9 / 8, refusals + 1),
            Err(error) => panic!("limit {limit}: {error}"),
        }
    }
    assert!(refusals > 10);
}

fn growing_without_memory_leaves_the_plan_usable(target: &Target) {
    let (emulator, [sparse, dense]) = (own_emulator(target), sparse_and_dense(1000));
    let mut rig = Rig::new(&device_on(&emulator), &sparse, ewald_in(&wide_cell(), 20.0));
    rig.check(&sparse, "sparse");
    emulator.set_memory_limit(emulator.memory_in_use());
    for _ in 0..2 {
        assert_refused(rig.run(&dense, everything()), &["out of memory"]);
    }
    rig.check(&sparse, "sparse again, with no more memory than before");
    emulator.set_memory_limit(usize::MAX);
    rig.check(&dense, "dense, with memory");
    drop(rig);
    assert_eq!(emulator.memory_in_use(), 0);
}

fn any_launch_may_fail(target: &Target) {
    let (emulator, [sparse, dense]) = (own_emulator(target), sparse_and_dense(100));
    let mut rig = Rig::new(&device_on(&emulator), &dense, ewald_in(&wide_cell(), CUTOFF));
    let expected = [&sparse, &dense].map(|system| rig.expected(system).0);
    rig.check(&sparse, "before");
    for launches in 0.. {
        // The evaluation that fails finds its list stale, so it has every kind of launch.
        emulator.fail_after_launches(Some(launches));
        let result = rig.run(&dense, everything());
        emulator.fail_after_launches(None);
        if result.is_ok() {
            return assert!(launches > 5);
        }
        assert_refused(result, &["made to fail"]);
        for (system, expected) in [(&dense, &expected[1]), (&sparse, &expected[0])].into_iter().skip(launches % 2) {
            assert_matches(&rig.run(system, everything()).unwrap(), expected, &format!("after launch {launches}"));
        }
    }
}

fn dropped_objects_free_their_memory(target: &Target) {
    let (device, [sparse, dense]) = (target.own_device(2), sparse_and_dense(1000));
    let idle = device.memory_in_use();
    let mut rig = Rig::new(&device, &sparse, ewald_in(&wide_cell(), 20.0));
    rig.check(&sparse, "sparse");
    rig.check(&dense, "dense");
    assert!(device.memory_in_use() > idle);
    drop(rig);
    assert_eq!(device.memory_in_use(), idle);
}
