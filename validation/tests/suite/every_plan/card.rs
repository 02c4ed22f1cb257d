//! Tests that fill a real card or watch its free memory, so nothing else may use it meanwhile.

use molkern::{Error, Want};
use molkern_crosscheck::caller::runtime_of;
use molkern_gpu::runtime::{Memory, Placement, Runtime};

use super::*;
use crate::engine::steps::Step;
use crate::targets::Target;

crate::cases![alone_every_plan_survives_a_full_card: Gpu, alone_100000_steps_leak_nothing: Gpu];

/// Takes all the memory that is left, in ever smaller pieces.
fn fill(runtime: &dyn Runtime) -> Vec<Box<dyn Memory>> {
    let pieces = |bytes| std::iter::from_fn(move || runtime.allocate(bytes, Placement::Device, "ballast").ok());
    [1 << 32, 1 << 28, 1 << 24, 1 << 21, 1 << 16].into_iter().flat_map(pieces).collect()
}

fn alone_every_plan_survives_a_full_card(target: &Target) {
    let (device, system) = (target.own_device(2), System::bulk(1, 100_000));
    let (runtime, settings) = (runtime_of(&device).unwrap(), switched().grid([120, 125, 112]));
    let plan = |algorithm: Algorithm| algorithm.plan_with(&device, &system, settings);
    let expected = ALGORITHMS.map(|algorithm| plan(algorithm).unwrap()(&system).unwrap());
    let is_about_memory = |error: &Error| matches!(error, Error::OutOfMemory { .. } | Error::GridTooLarge { .. });

    let mut planned = ALGORITHMS.map(|algorithm| plan(algorithm).unwrap());
    let (held, ballast) = (device.memory_in_use(), fill(runtime));
    for algorithm in ALGORITHMS {
        let error = plan(algorithm).and_then(|mut run| run(&system)).unwrap_err();
        assert!(is_about_memory(&error), "{algorithm:?}: {error}");
        assert_eq!(device.memory_in_use(), held, "{algorithm:?}");
        target.report(format_args!("{algorithm:?} on a full card: {error}"));
    }
    // A plan that was made in time may have all that it needs.
    for ((run, expected), algorithm) in planned.iter_mut().zip(&expected).zip(ALGORITHMS) {
        match run(&system) {
            Ok(got) => assert!(got == *expected, "{algorithm:?}"),
            Err(error) => assert!(is_about_memory(&error), "{algorithm:?}: {error}"),
        }
    }
    drop(ballast);
    for ((run, expected), algorithm) in planned.iter_mut().zip(&expected).zip(ALGORITHMS) {
        assert!(run(&system).unwrap() == *expected, "{algorithm:?}, with memory again");
    }
}

/// The bytes that malloc has handed out, the driver's among them. Only differences hold, since the count wraps.
#[allow(unsafe_code)]
fn heap_in_use() -> i32 {
    #[cfg(not(target_env = "gnu"))]
    panic!("this test needs glibc");
    #[cfg(target_env = "gnu")]
    {
        // SAFETY: it takes nothing, and returns plain numbers.
        let heap = unsafe { libc::mallinfo() };
        heap.uordblks.wrapping_add(heap.hblkhd)
    }
}

/// Calls `step` so many times, after a tenth as many to settle.
fn assert_no_leak(target: &Target, device: &Device, name: &str, steps: usize, mut step: impl FnMut(usize)) {
    let usage = || (device.memory_in_use(), runtime_of(device).unwrap().free_memory().unwrap(), heap_in_use());
    (0..steps / 10).for_each(&mut step);
    let before = usage();
    (0..steps).for_each(step);
    let after = usage();
    let growth = after.2.wrapping_sub(before.2);
    target.report(format_args!("{name}, {steps} times: the heap grew by {growth} bytes"));
    assert!(after.0 == before.0 && after.1 >= before.1, "{name}: {before:?} became {after:?}");
    // malloc's least block has 32 bytes, and its caches for each thread count as in use.
    assert!(growth < 16 * steps as i32 + (32 << 10), "{name}: the heap grew by {growth} bytes");
}

fn alone_100000_steps_leak_nothing(target: &Target) {
    let (before, planted) = (heap_in_use(), std::hint::black_box(vec![1u8; 50_000]));
    assert!(heap_in_use().wrapping_sub(before) >= planted.len() as i32, "a leak would not show");

    let (device, first, mut rng) = (target.own_device(2), System::fluid(1, 600, usual_cell()), seeded(1));
    // The cell breathes, and the atoms move far enough for the list to be rebuilt every few steps.
    let next = |last: &System| Some(last.shaken(&mut rng, 0.1).transformed(&scaling([1.001; 3])));
    let frames: Vec<_> = std::iter::successors(Some(first.clone()), next).take(10).collect();

    let settings = switched().skin(1.5).inner_skin(0.3);
    let mut evaluator = device.plan_energy(&first.topology, first.cell.as_ref(), &settings).unwrap();
    let wants = [everything(), Want::FORCES, Want::FAST_PART].into_iter().cycle();
    let mut steps: Vec<_> = frames.iter().zip(wants).map(|(frame, want)| Step::new(&device, frame, want)).collect();
    assert_no_leak(target, &device, "an engine's step", 100_000, |step| {
        steps[step % 10].enqueue(&mut evaluator).unwrap();
        if step % 100 == 99 {
            evaluator.finish().unwrap();
        }
    });
    assert!(evaluator.list_statistics().unwrap().builds > 1000);

    for algorithm in ALGORITHMS {
        let (mut run, name) = (algorithm.plan(&device, &first).unwrap(), format!("{algorithm:?}"));
        let calls = if algorithm == Energy { 100_000 } else { 10_000 };
        assert_no_leak(target, &device, &name, calls, |call| drop(run(&frames[call % 10]).unwrap()));
        assert_no_leak(target, &device, &format!("planning {name}"), 200, |_| {
            drop(algorithm.once(&device, &first).unwrap())
        });
    }
}
