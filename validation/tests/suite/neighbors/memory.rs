//! Positions and results that stay on the device, and memory that runs out.
#![allow(unsafe_code)]

use molkern::{Boundary, DeviceVectors, Error, NeighborList, NeighborSystem, Real, Result, Stream};

use super::{Batch, Found, SKEWED, all_outputs, assert_same, cubic, downloaded};
use crate::compare::assert_refused;
use crate::faults::own_emulator;
use crate::targets::{Kind, Target, device_on};

crate::cases![
    pairs_of_positions_on_the_device,
    pairs_of_strided_host_memory: Cpu,
    pairs_of_strided_host_memory_in_several_tasks: Cpu,
    pairs_of_strided_emulated_memory: Emulator,
    pairs_free_their_memory,
    pairs_survive_a_lack_of_memory: Emulator,
    pairs_survive_any_failed_launch: Emulator,
];

/// One search's vectors are the other's positions, which needs no other way to put data on a device.
fn pairs_of_positions_on_the_device(target: &Target) {
    let (gas, settings) = (Batch::gas(1, 14, cubic(6.0)), all_outputs(4.0));
    let mut source = gas.plan(target.device(), &settings);
    let list = source.compute_batch(&gas.positions, &gas.systems).unwrap();
    let (vectors, count) = (list.download().unwrap().vectors.unwrap(), list.count());
    let first = std::ptr::with_exposed_provenance_mut::<f64>(list.addresses().vectors.unwrap() as usize);
    let flat = vectors.as_flattened();
    let mut search = target.device().plan_neighbors(&settings).unwrap();
    for (atoms, strides) in [(count, [3, 1]), (count / 2, [5, 2]), (count, [1, count])] {
        let rows: Vec<_> = (0..atoms).map(|atom| [0, 1, 2].map(|k| flat[atom * strides[0] + k * strides[1]])).collect();
        let batch = Batch::one(rows, super::periodic(SKEWED));
        // SAFETY: `list` lives on the same device, and holds the elements that were just read from its copy.
        let positions = unsafe { DeviceVectors::strided(first, atoms, strides) };
        let got = downloaded(search.compute_on_device(positions, &batch.systems, Stream::DEFAULT)).unwrap();
        assert_same(&got, &batch.expected(&settings), &format!("strides {strides:?}"));
    }
}

/// Lays positions out among NaNs, for a device that addresses host memory.
fn find_strided<T: Real + Copy>(
    search: &mut NeighborList,
    batch: &Batch,
    strides: [usize; 2],
    convert: fn(f64) -> T,
) -> Result<Found> {
    let atoms = batch.positions.len();
    let mut elements = vec![convert(f64::NAN); (atoms - 1) * strides[0] + 2 * strides[1] + 1];
    for (at, &value) in batch.positions.as_flattened().iter().enumerate() {
        elements[at / 3 * strides[0] + at % 3 * strides[1]] = convert(value);
    }
    // SAFETY: the vector holds every element and outlives the call, and the device reads host memory.
    let positions = unsafe { DeviceVectors::strided(elements.as_mut_ptr(), atoms, strides) };
    downloaded(search.compute_on_device(positions, &batch.systems, Stream::DEFAULT))
}

fn pairs_of_strided_host_memory(target: &Target) {
    assert_ne!(target.kind, Kind::Gpu);
    let batch = Batch::joined([Batch::gas(2, 37, SKEWED), Batch::gas(3, 5, cubic(3.0))]);
    let rounded = batch.moved(|_, at| at.map(|v| f64::from(v as f32)));
    for settings in [all_outputs(4.0), all_outputs(4.0).skin(1.0)] {
        let mut search = batch.plan(target.device(), &settings);
        for strides in [[3, 1], [4, 1], [1, 42]] {
            let wide = find_strided(&mut search, &batch, strides, |v| v).unwrap();
            assert_same(&wide, &batch.expected(&settings), &format!("f64, {strides:?}"));
            let narrow = find_strided(&mut search, &batch, strides, |v| v as f32).unwrap();
            assert_same(&narrow, &rounded.expected(&settings), &format!("f32, {strides:?}"));
        }
        assert_eq!(search.builds(), if settings.skin > 0.0 { 1 } else { 6 });
        for bad in [f64::NAN, f64::NEG_INFINITY, 1e30] {
            let spoilt = batch.moved(|atom, at| if atom == 17 || atom == 40 { [at[0], bad, at[2]] } else { at });
            assert_refused(find_strided(&mut search, &spoilt, [3, 1], |v| v), &["atom index 17", "coordinate"]);
            assert_refused(find_strided(&mut search, &spoilt, [4, 1], |v| v as f32), &["atom index 17", "coordinate"]);
            batch.check_with(&mut search, &settings, "after a refusal");
        }
        assert_refused(find_strided(&mut search, &batch, [2, 1], |v| v), &["positions", "overlap"]);
        // SAFETY: a null address is refused before anything is read.
        let null = unsafe { DeviceVectors::new(std::ptr::null_mut::<f32>(), 2) };
        let systems = [NeighborSystem::new(2, Boundary::OPEN)];
        assert_refused(search.compute_on_device(null, &systems, Stream::DEFAULT), &["positions", "null"]);
    }
}

fn pairs_of_strided_host_memory_in_several_tasks(target: &Target) {
    let (gas, settings) = (Batch::gas(8, 9000, cubic(50.0)), all_outputs(3.0));
    let mut search = gas.plan(target.device(), &settings);
    let strided = find_strided(&mut search, &gas, [4, 1], |v| v).unwrap();
    assert_same(&strided, &gas.run(&mut search).unwrap(), "against plain positions");
    let spoilt = gas.moved(|atom, at| if atom == 5000 || atom == 8500 { [f64::NAN; 3] } else { at });
    assert_refused(find_strided(&mut search, &spoilt, [4, 1], |v| v), &["atom index 5000", "coordinate"]);
}

fn pairs_of_strided_emulated_memory(target: &Target) {
    pairs_of_strided_host_memory(target);
}

fn pairs_free_their_memory(target: &Target) {
    let (device, gas, settings) = (target.own_device(2), Batch::gas(4, 100, SKEWED), all_outputs(4.0).skin(1.0));
    let idle = device.memory_in_use();
    let mut search = gas.plan(&device, &settings);
    gas.check_with(&mut search, &settings, "a gas");
    assert!(device.memory_in_use() > idle);
    drop(search);
    assert_eq!(device.memory_in_use(), idle);
}

fn pairs_survive_a_lack_of_memory(target: &Target) {
    let (emulator, gas, settings) = (own_emulator(target), Batch::gas(5, 60, SKEWED), all_outputs(6.0).skin(1.0));
    let mut search = gas.plan(&device_on(&emulator), &settings);
    let (planned, mut more) = (emulator.memory_in_use(), 64);
    emulator.set_memory_limit(planned);
    while let Err(error) = gas.run(&mut search) {
        assert!(matches!(error, Error::OutOfMemory { .. }), "{error}");
        more += more / 2;
        emulator.set_memory_limit(planned + more);
    }
    assert!(more > 10_000, "only {more} bytes were needed");
    gas.check_with(&mut search, &settings, "with enough memory");
    drop(search);
    assert_eq!(emulator.memory_in_use(), 0);
}

fn pairs_survive_any_failed_launch(target: &Target) {
    let (emulator, settings) = (own_emulator(target), all_outputs(5.0).skin(1.0));
    let gases = [6, 7].map(|seed| Batch::gas(seed, 20, SKEWED));
    let mut search = gases[0].plan(&device_on(&emulator), &settings);
    gases[0].check_with(&mut search, &settings, "before");
    for launches in 0.. {
        emulator.fail_after_launches(Some(launches));
        let result = gases[1].run(&mut search);
        emulator.fail_after_launches(None);
        if result.is_ok() {
            return assert!(launches > 1);
        }
        assert_refused(result, &["made to fail"]);
        for gas in gases.iter().rev().skip(launches % 2) {
            gas.check_with(&mut search, &settings, &format!("after launch {launches}"));
        }
    }
}
