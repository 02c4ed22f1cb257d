//! Batches, reuse, bad input and failures.

use molkern::{Error, RdfBins, RdfPairs};

use super::*;
use crate::compare::assert_refused;
use crate::faults::own_emulator;
use crate::system::{cube, triclinic};
use crate::targets::device_on;

crate::cases![
    rdf_of_many_frames_spans_batches,
    rdf_plan_is_reused_for_other_shapes,
    rdf_is_the_same_on_any_threads: Cpu,
    rdf_refuses_bad_bins_and_selections,
    rdf_survives_bad_coordinates,
    rdf_memory_is_flat_and_freed,
    rdf_survives_failed_launches: Emulator,
    rdf_reset_forgets_frames_behind_a_failed_batch: Emulator,
    rdf_survives_a_lack_of_memory: Emulator,
];

/// So many bins make a batch of only a few frames.
fn many_bins() -> RdfBins {
    bins(0.0, 9.0, 150_000)
}

fn swelling(frames: u64, atoms: usize) -> Vec<Scene> {
    (0..frames).map(|frame| Scene::gas(frame, atoms, cube(15.0 + frame as f64))).collect()
}

fn rdf_of_many_frames_spans_batches(target: &Target) {
    checked(target, &many_bins(), &swelling(8, 40), "several batches");
    checked(target, &bins(0.0, 9.0, 90), &swelling(40, 40), "one batch");
}

fn rdf_plan_is_reused_for_other_shapes(target: &Target) {
    let (gas, bins) = (|atoms| Scene::gas(atoms as u64, atoms, triclinic()), bins(0.0, 4.0, 40));
    let scenes = [
        gas(50),
        gas(45).open(),
        gas(60).grouped(|atom| atom / 2),
        gas(1200),
        gas(3),
        gas(70).between(0..9, 5..70),
        gas(50),
    ];
    let mut rdf = target.device().plan_rdf(&bins).unwrap();
    for (index, scene) in scenes.iter().enumerate() {
        scene.add_to(&mut rdf).unwrap();
        if [2, 6].contains(&index) {
            assert_same(&rdf.result().unwrap(), &reference(&bins, &scenes[..=index]), "so far");
        }
    }
    scenes[1].add_to(&mut rdf).unwrap();
    rdf.reset().unwrap();
    assert_refused(rdf.result(), &["no frames"]);
    scenes[0].add_to(&mut rdf).unwrap();
    assert_same(&rdf.result().unwrap(), &reference(&bins, &scenes[..1]), "after a reset");
}

fn rdf_is_the_same_on_any_threads(target: &Target) {
    let (scenes, bins) = (swelling(3, 600), bins(0.0, 9.0, 500));
    let expected = reference(&bins, &scenes);
    for threads in [1, 7] {
        assert_same(&run(&target.own_device(threads), &bins, &scenes).unwrap(), &expected, "threads");
    }
}

fn rdf_refuses_bad_bins_and_selections(target: &Target) {
    for bad in [-1.0, f64::NAN, f64::INFINITY, 1e30] {
        assert_refused(RdfBins::new(bad, 10.0, 10), &["r_min"]);
        assert_refused(RdfBins::new(0.0, bad, 10), &["r_max"]);
    }
    assert_refused(RdfBins::new(3.0, 3.0, 10), &["r_max", "above r_min"]);
    assert_refused(RdfBins::new(0.0, 1.0, 0), &["bin count"]);
    assert_refused(RdfBins::new(0.0, 1e6, usize::MAX), &["bin count"]);
    assert_refused(RdfBins::new(0.0, 1.0, 200_000), &["bin width"]);
    assert_refused(RdfPairs::new(&[1, 2, 1], &[0]), &["index 1 twice"]);
    assert_refused(RdfPairs::new(&[0], &[usize::MAX]), &["too large"]);
    assert_refused(RdfPairs::excluding(&[0], &[3], &[0; 3]), &["index 3", "groups for only 3"]);

    let (scene, bins) = (Scene::gas(1, 4, cube(9.0)), bins(0.0, 4.0, 4));
    let refused = |scenes: &[Scene], words| assert_refused(run(target.device(), &bins, scenes), words);
    refused(&[], &["no frames"]);
    refused(&[scene.clone().between([0, 1], [4])], &["index 4", "only 4 atoms"]);
    for pairless in
        [scene.clone().between([], [1]), scene.clone().between([1], [1]), scene.grouped(|_| 7), Scene::new([], None)]
    {
        refused(&[pairless], &["no frame has a pair"]);
    }
}

fn rdf_survives_bad_coordinates(target: &Target) {
    let (scenes, bins) = (swelling(2, 40), bins(0.0, 9.0, 9));
    let mut rdf = target.device().plan_rdf(&bins).unwrap();
    scenes[0].add_to(&mut rdf).unwrap();
    for (atoms, bad) in [(40, f64::NAN), (40, f64::NEG_INFINITY), (40_000, 1e30)] {
        let mut broken = Scene::gas(1, atoms, cube(20.0));
        (broken.positions[33][1], broken.positions[atoms - 1][0]) = (bad, bad);
        assert!(matches!(broken.add_to(&mut rdf), Err(Error::BadAtom { atom: 33, .. })));
    }
    // An atom that is not selected is not looked at.
    let mut second = scenes[1].clone();
    second.positions.push([f64::NAN; 3]);
    second.add_to(&mut rdf).unwrap();
    assert_same(&rdf.result().unwrap(), &reference(&bins, &scenes), "after refusals");
}

fn rdf_memory_is_flat_and_freed(target: &Target) {
    let (device, scene) = (target.own_device(2), Scene::gas(1, 10, cube(9.0)));
    let (idle, mut rdf) = (device.memory_in_use(), device.plan_rdf(&many_bins()).unwrap());
    let [few, many] = [4, 12].map(|frames| {
        (0..frames).for_each(|_| scene.add_to(&mut rdf).unwrap());
        device.memory_in_use()
    });
    assert!(few > idle && many == few, "{idle:?} {few:?} {many:?}");
    drop(rdf);
    assert_eq!(device.memory_in_use(), idle);
}

fn rdf_survives_failed_launches(target: &Target) {
    let (emulator, scenes, bins) = (own_emulator(target), swelling(2, 40), bins(0.0, 9.0, 9));
    let mut rdf = device_on(&emulator).plan_rdf(&bins).unwrap();
    for launches in 0.. {
        scenes[0].add_to(&mut rdf).unwrap();
        rdf.result().unwrap();
        emulator.fail_after_launches(Some(launches));
        let result = scenes[1].add_to(&mut rdf).and_then(|()| rdf.result());
        emulator.fail_after_launches(None);
        if result.is_ok() {
            return assert!(launches > 5);
        }
        assert_refused(result, &["made to fail"]);
        assert_same(&rdf.result().unwrap(), &reference(&bins, &scenes[..1]), "without the lost frame");
        rdf.reset().unwrap();
    }
}

fn rdf_reset_forgets_frames_behind_a_failed_batch(target: &Target) {
    let emulator = own_emulator(target);
    let mut rdf = device_on(&emulator).plan_rdf(&many_bins()).unwrap();
    emulator.fail_after_launches(Some(0));
    // The first three fill a batch, whose failure shows only once the fourth has been started.
    swelling(4, 10).iter().for_each(|scene| scene.add_to(&mut rdf).unwrap());
    assert_refused(rdf.reset(), &["made to fail"]);
    assert_refused(rdf.result(), &["no frames"]);
}

fn rdf_survives_a_lack_of_memory(target: &Target) {
    let (emulator, scenes, bins) = (own_emulator(target), swelling(2, 40), bins(0.0, 9.0, 9));
    let mut rdf = device_on(&emulator).plan_rdf(&bins).unwrap();
    scenes[0].add_to(&mut rdf).unwrap();
    emulator.set_memory_limit(emulator.memory_in_use());
    assert_refused(Scene::gas(1, 400_000, cube(200.0)).add_to(&mut rdf), &["out of memory"]);
    scenes[1].add_to(&mut rdf).unwrap();
    assert_same(&rdf.result().unwrap(), &reference(&bins, &scenes), "with no frame lost");
    drop(rdf);
    assert_eq!(emulator.memory_in_use(), 0);
}
