//! The same calls give the same bits.

use molkern::{Device, Want};
use molkern_validation::emulator::{Emulator, Order};

use crate::rig::{Rig, everything};
use crate::system::*;
use crate::targets::{Target, device_on};

crate::cases![
    two_runs_give_the_same_bits,
    large_runs_give_the_same_bits,
    large_thread_counts_give_the_same_bits: Cpu,
    opposite_orders_give_the_same_bits: Emulator,
];

/// Every bit and pair of a sequence of calls that builds, keeps and rebuilds a list, with and without a cell.
fn trace(device: &Device, atoms: usize) -> Vec<u64> {
    let (periodic, mut rng, mut bits) = (System::bulk(1, atoms), seeded(1), Vec::new());
    for system in [System { cell: None, ..periodic.clone() }, periodic] {
        let mut rig = Rig::new(device, &system, system.settings());
        for (length, want) in [(0.0, everything()), (0.1, Want::FORCES), (0.4, everything()), (0.4, Want::ENERGY)] {
            let answer = rig.run(&system.moved(|_, at| add(at, of_length(&mut rng, length))), want).unwrap();
            let energy = answer.energy;
            let terms = [[energy.lj(), energy.direct, energy.reciprocal], [energy.exclusion, energy.total(), 0.0]];
            bits.extend(
                [&answer.forces[..], &answer.virial, &terms].concat().as_flattened().iter().map(|v| v.to_bits()),
            );
        }
        bits.extend(rig.pairs().as_flattened().iter().map(|&atom| atom as u64));
        bits.push(rig.builds());
    }
    bits
}

fn two_runs_give_the_same_bits(target: &Target) {
    assert!(trace(target.device(), 1500) == trace(&target.own_device(2), 1500));
}

fn large_runs_give_the_same_bits(target: &Target) {
    assert!(trace(target.device(), 50_000) == trace(target.device(), 50_000));
}

fn large_thread_counts_give_the_same_bits(target: &Target) {
    for atoms in [300, 20_000] {
        let [one, two, seven] = [1, 2, 7].map(|threads| trace(&target.own_device(threads), atoms));
        assert!(one == two && one == seven, "{atoms} atoms");
    }
}

/// A GPU may schedule blocks and waves in any order, and the bits must not show which it chose.
fn opposite_orders_give_the_same_bits(target: &Target) {
    let [forward, reverse] = [Order::Forward, Order::Reverse].map(|order| Emulator::new(target.emulated().0, order));
    assert!(trace(&device_on(&forward), 1500) == trace(&device_on(&reverse), 1500));
}
