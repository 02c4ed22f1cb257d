//! Sharing a frame between devices changes no count.

use molkern::Error;
use molkern_core::rdf::Tally;

use super::*;
use crate::faults::own_emulator;
use crate::system::{cube, triclinic};
use crate::targets::{Kind, device_on};

crate::cases![
    shared_rdf_has_the_counts_of_one_device,
    shared_rdf_adds_up_over_processes,
    shared_rdf_keeps_small_and_large_frames_in_order,
    shared_rdf_refuses_what_one_device_does,
    shared_rdf_reports_a_device_that_fails: Emulator,
    large_shared_rdf_has_the_counts_of_one_device,
];

const WHOLE: [usize; 2] = [0, 1];

fn with_cpu(target: &Target) -> [Device; 2] {
    [target.device().clone(), Device::cpu_with_threads(1).unwrap()]
}

fn run_shared(devices: &[Device], bins: &RdfBins, least_pairs: f64, scenes: &[Scene]) -> Distribution {
    let mut rdf = Rdf::shared_from(devices, bins, least_pairs, WHOLE).unwrap();
    scenes.iter().for_each(|scene| scene.add_to(&mut rdf).unwrap());
    rdf.result().unwrap()
}

/// Each kind of selection, in each kind of cell.
fn scenes(target: &Target) -> Vec<(&'static str, Scene)> {
    let atoms = if target.kind == Kind::Emulator { 60 } else { 700 };
    let (cubic, skewed) = (Scene::gas(1, atoms, cube(20.0)), Scene::gas(2, atoms, triclinic()));
    let far_image = |(atom, &position): (usize, &Vector)| {
        crate::system::add(position, triclinic().cartesian([900.0, -7.0, 31.0].map(|cells| cells * (atom % 3) as f64)))
    };
    let unwrapped = Scene { positions: skewed.positions.iter().enumerate().map(far_image).collect(), ..skewed.clone() };
    // Many atoms share each height, and many pairs lie on edges and on the cell's faces.
    let lattice: Vec<_> = (0..64).map(|at| [at % 4, at / 4 % 4, at / 16].map(|n| 3.0 * f64::from(n))).collect();
    vec![
        ("cubic", cubic.clone()),
        ("triclinic, in molecules", skewed.clone().grouped(|atom| atom / 3)),
        ("unwrapped", unwrapped.between(0..atoms / 4, atoms / 4..atoms)),
        ("overlapping", skewed.between(0..atoms / 2, atoms / 4..atoms)),
        ("open", cubic.open().between(0..atoms / 2, atoms / 4..atoms).grouped(|atom| atom % 7)),
        ("lattice", Scene::new(lattice, Some(cube(12.0)))),
        ("one point", Scene::new(vec![[1.0; 3]; 9], None)),
    ]
}

fn shared_rdf_has_the_counts_of_one_device(target: &Target) {
    let thrice = [0; 3].map(|_| target.device().clone());
    for (name, scene) in scenes(target) {
        let scene = [scene];
        for (devices, bins) in [(&with_cpu(target)[..], bins(1.0, 4.0, 6)), (&thrice, bins(0.0, 30.0, 30))] {
            let context = format!("{name}, on {} devices", devices.len());
            assert_same(&run_shared(devices, &bins, 0.0, &scene), &reference(&bins, &scene), &context);
        }
    }
}

fn shared_rdf_adds_up_over_processes(target: &Target) {
    let (bins, devices) = (bins(0.0, 6.0, 12), [target.device().clone()]);
    for ((name, scene), processes) in scenes(target).into_iter().zip([2, 3, 8].into_iter().cycle()) {
        let part = |place| {
            let mut rdf = Rdf::shared_from(&devices, &bins, f64::INFINITY, [place, processes]).unwrap();
            rdf.keep_frames();
            scene.add_to(&mut rdf).unwrap();
            rdf.take_frames(true).unwrap().remove(0)
        };
        let (weight, mut slots) = part(0);
        (1..processes).for_each(|place| slots.iter_mut().zip(part(place).1).for_each(|(sum, count)| *sum += count));
        let mut tally = Tally::new(&bins);
        tally.record(&weight, &slots);
        assert_same(&tally.distribution().unwrap(), &reference(&bins, &[scene]), name);
    }
}

/// The sums behind g depend on the order, and small frames wait in a batch.
fn shared_rdf_keeps_small_and_large_frames_in_order(target: &Target) {
    let frame = |(seed, atoms)| Scene::gas(seed, atoms, cube(14.0 + 0.37 * seed as f64));
    let (frames, bins) = ((0..).zip([20, 25, 90, 30, 80, 22]).map(frame).collect::<Vec<_>>(), bins(0.0, 30.0, 40));
    assert_same(&run_shared(&with_cpu(target), &bins, 1000.0, &frames), &reference(&bins, &frames), "mixed sizes");
}

fn shared_rdf_refuses_what_one_device_does(target: &Target) {
    let (good, bins) = (Scene::gas(3, 50, cube(15.0)), bins(0.0, 7.0, 7));
    let mut bad = good.clone();
    (bad.positions[41][0], bad.positions[17][2]) = (f64::NAN, f64::INFINITY);
    let mut rdf = Rdf::shared_from(&with_cpu(target), &bins, 0.0, WHOLE).unwrap();
    assert!(matches!(bad.add_to(&mut rdf), Err(Error::BadAtom { atom: 17, .. })));
    good.add_to(&mut rdf).unwrap();
    assert_same(&rdf.result().unwrap(), &reference(&bins, &[good]), "after a refusal");
    assert!(matches!(Rdf::shared(&[], &bins), Err(Error::Invalid { name: "devices", .. })));
}

fn shared_rdf_reports_a_device_that_fails(target: &Target) {
    let (emulator, scene, bins) = (own_emulator(target), Scene::gas(4, 300, cube(15.0)), bins(0.0, 7.0, 7));
    let mut rdf = Rdf::shared_from(&[Device::cpu(), device_on(&emulator)], &bins, 0.0, WHOLE).unwrap();
    emulator.fail_after_launches(Some(0));
    assert!(matches!(scene.add_to(&mut rdf), Err(Error::Device { .. })));
    emulator.fail_after_launches(None);
    scene.add_to(&mut rdf).unwrap();
    assert_same(&rdf.result().unwrap(), &reference(&bins, &[scene]), "after a failure");
}

/// It is large enough to be shared unasked.
fn large_shared_rdf_has_the_counts_of_one_device(target: &Target) {
    let atoms = if target.kind == Kind::Gpu { 300_000 } else { 6000 };
    let (scene, bins) = ([Scene::gas(5, atoms, triclinic())], bins(0.0, 14.0, 200));
    let mut rdf = Rdf::shared(&[&with_cpu(target)[..], &[target.own_device(1)]].concat(), &bins).unwrap();
    scene[0].add_to(&mut rdf).unwrap();
    assert_same(&rdf.result().unwrap(), &run(target.device(), &bins, &scene).unwrap(), "three devices");
}
