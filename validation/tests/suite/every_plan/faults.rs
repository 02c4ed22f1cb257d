//! Memory that runs out and launches that fail, at each point of a plan's life.

use molkern::Error;

use super::*;
use crate::compare::assert_refused;
use crate::faults::own_emulator;
use crate::targets::{Target, device_on};

crate::cases![
    host_code_of_every_plan_survives_any_lack_of_memory: Emulator,
    host_code_of_every_plan_survives_any_failed_launch: Emulator,
    every_plan_frees_its_memory,
];

fn host_code_of_every_plan_survives_any_lack_of_memory(target: &Target) {
    let (emulator, system) = (own_emulator(target), usual_system(40));
    let device = device_on(&emulator);
    for algorithm in ALGORITHMS {
        let (expected, mut limit) = (algorithm.expected(&system), 16);
        loop {
            emulator.set_memory_limit(limit);
            let result = algorithm.plan(&device, &system).and_then(|mut run| {
                let first = run(&system);
                emulator.set_memory_limit(usize::MAX);
                assert!(run(&system).unwrap() == expected, "{algorithm:?}, after a limit of {limit}");
                first
            });
            assert_eq!((emulator.memory_in_use(), device.memory_in_use()), (0, Some(0)), "{algorithm:?}, {limit}");
            match result {
                Ok(got) => break assert!(got == expected && limit > 16, "{algorithm:?}, {limit}"),
                Err(Error::OutOfMemory { .. } | Error::GridTooLarge { .. }) => limit = limit * 5 / 4,
                Err(error) => panic!("{algorithm:?}, {limit}: {error}"),
            }
        }
    }
}

fn host_code_of_every_plan_survives_any_failed_launch(target: &Target) {
    let (emulator, system) = (own_emulator(target), usual_system(40));
    // Each call then finds any list stale, and so has every kind of launch.
    let systems = [system.shaken(&mut seeded(1), 2.0), system];
    for algorithm in ALGORITHMS {
        let mut run = algorithm.plan(&device_on(&emulator), &systems[0]).unwrap();
        let expected = systems.each_ref().map(|system| algorithm.expected(system));
        for launches in 0.. {
            let (own, other) = (launches % 2, 1 - launches % 2);
            emulator.fail_after_launches(Some(launches));
            let result = run(&systems[own]);
            emulator.fail_after_launches(None);
            if let Ok(got) = result {
                assert!(got == expected[own] && launches > 0, "{algorithm:?}");
                break;
            }
            assert_refused(result, &["made to fail"]);
            // The next failure comes on the other system.
            let again = if launches % 3 == 0 { vec![other, own] } else { vec![own] };
            for next in again {
                assert!(run(&systems[next]).unwrap() == expected[next], "{algorithm:?}, after launch {launches}");
            }
        }
        drop(run);
        assert_eq!(emulator.memory_in_use(), 0, "{algorithm:?}");
    }
}

fn every_plan_frees_its_memory(target: &Target) {
    let (device, system) = (target.own_device(2), usual_system(40));
    for algorithm in ALGORITHMS {
        let mut run = algorithm.plan(&device, &system).unwrap();
        run(&system).unwrap();
        assert!(device.memory_in_use() > Some(0), "{algorithm:?}");
        drop(run);
        assert_eq!(device.memory_in_use(), Some(0), "{algorithm:?}");
    }
}
