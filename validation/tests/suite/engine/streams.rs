//! A caller with kernels of its own on a stream of its own, which only a real card has.

use bytemuck::{Pod, Zeroable};
use molkern::{NeighborSettings, NeighborSystem, Precision, Want};
use molkern_core::backend::Stage;
use molkern_crosscheck::caller::{CallerArray, runtime_of};
use molkern_gpu::runtime::Launch;

use crate::system::*;
use crate::targets::Target;

crate::cases![steps_keep_their_place_in_the_callers_stream: Gpu];

/// It dawdles first, so that work that does not wait for it reads old values.
const COPY: &str = "
struct Copy { const double* from; double* to; u64 count; u64 delay; };
KERNEL(copy_late, 256, Copy) {
    float idle = 1.0f;
    for (u64 turn = 0; turn < args.delay; turn++) idle = sqrtf(idle + (float)turn);
    for (u64 at = thread_index(); at < args.count; at += 256) args.to[at] = idle > 0.0f ? args.from[at] : 0.0;
}";

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Arguments([u64; 4]);

fn steps_keep_their_place_in_the_callers_stream(target: &Target) {
    const STEPS: usize = 24;
    let (device, mut rng, mut system) = (target.device(), seeded(1), System::fluid(1, 300, triclinic()));
    let mut next = || {
        system = system.shaken(&mut rng, 0.1).transformed(&scaling([1.001; 3]));
        system.clone()
    };
    let frames: Vec<System> = (0..STEPS).map(|_| next()).collect();
    let (runtime, count) = (runtime_of(device).unwrap(), 3 * 300);
    let (kernel, mut queue) = (runtime.load(COPY, &["copy_late"]).unwrap()[0], runtime.queue().unwrap());
    let copy = |from: *mut f64, to: *mut f64, delay: u64| {
        let arguments = bytemuck::bytes_of(&Arguments([from as u64, to as u64, count as u64, delay])).to_vec();
        [Launch { kernel, blocks: 1, threads: 256, arguments, stage: Stage::Copy }]
    };
    let all_positions = frames.iter().flat_map(|frame| frame.positions.as_flattened().to_vec()).collect();
    let arrays = [all_positions, vec![0.0; STEPS * count], vec![0.0; count], vec![0.0; count]];
    let [mut source, mut kept, mut positions, mut forces] =
        arrays.map(|values| CallerArray::new(device, values).unwrap());
    let (input, output) = (positions.vectors(300, [3, 1]), forces.vectors_mut(300, [3, 1]));

    let settings = ewald(CUTOFF).precision(Precision::Exact);
    let mut evaluator = device.plan_energy(&frames[0].topology, frames[0].cell.as_ref(), &settings).unwrap();
    for (step, frame) in frames.iter().enumerate() {
        queue.append(&copy(source.first().wrapping_add(step * count), positions.first(), 20_000)).unwrap();
        match step % 8 {
            7 => {
                evaluator.compute_on_device(input, frame.cell.as_ref(), Want::FORCES, output, queue.stream()).map(drop)
            }
            _ => evaluator.enqueue(input, frame.cell.as_ref(), Want::FORCES, output, queue.stream()),
        }
        .unwrap();
        queue.append(&copy(forces.first(), kept.first().wrapping_add(step * count), 0)).unwrap();
    }
    // Only the caller's stream is waited for.
    queue.wait().unwrap();
    for (frame, got) in frames.iter().zip(kept.read().unwrap().chunks(count)) {
        let expected = evaluator.compute(&frame.positions, frame.cell.as_ref(), Want::FORCES).unwrap();
        assert!(got == expected.forces.as_flattened());
    }

    let boundary = molkern::Boundary::of_cell(frames[0].cell.as_ref()).unwrap();
    let mut search = device.plan_neighbors(&NeighborSettings::new(5.0).vectors(true)).unwrap();
    let expected = search.compute(&frames[0].positions, &boundary).unwrap().download().unwrap();
    queue.append(&copy(source.first(), positions.first(), 200_000)).unwrap();
    let got = search.compute_on_device(input, &[NeighborSystem::new(300, boundary)], queue.stream()).unwrap();
    assert!(got.download().unwrap() == expected);
}
