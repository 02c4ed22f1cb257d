//! Sharing a grid between devices changes no bit.

use molkern::Error;

use super::*;
use crate::faults::own_emulator;
use crate::targets::device_on;

crate::cases![
    shared_surface_has_the_bits_of_one_device,
    shared_surface_is_exact_on_unlike_devices,
    shared_surface_refuses_what_it_cannot_do,
    shared_surface_reports_a_device_that_fails: Emulator,
    large_shared_surface_has_the_bits_of_one_device,
];

fn shared(scene: &Scene, devices: &[Device], precision: Precision, least_points: f64) -> Surface {
    let settings = scene.settings.precision(precision);
    let mut surface = Surface::shared_from(devices, &scene.radii, &settings, least_points).unwrap();
    surface.set_colors(scene.colors.as_deref()).unwrap();
    surface
}

/// A gap along z leaves some parts without a vertex, and the grid's faces cap the rest.
fn two_clouds(target: &Target) -> Scene {
    let (atoms, shape) = few_or_many(target, (14, [9, 6, 24]), (400, [35, 18, 70]));
    let mut scene = cloud(1, atoms, shape.map(|n| n as f64), on_grid(shape).isovalue(0.7));
    let gap = 2.0..0.4 * shape[2] as f64;
    scene.positions.iter_mut().filter(|at| gap.contains(&at[2])).for_each(|at| at[2] += 0.6 * shape[2] as f64);
    scene
}

fn shared_surface_has_the_bits_of_one_device(target: &Target) {
    let devices = [0; 3].map(|_| target.device().clone());
    let plain = two_clouds(target);
    for (mut scene, precision) in [(colored(plain.clone()), Precision::Fast), (plain, Precision::Exact)] {
        let mut surface = shared(&scene, &devices, precision, 0.0);
        for thickness in [None, Some(2)] {
            surface.set_slab_thickness(thickness);
            let (got, expected) = (Outcome::of(&scene, &mut surface).unwrap(), fresh(&scene, &devices[0], precision));
            assert!(!expected.meshed.mesh.triangles.is_empty());
            assert_same(&got, &expected, &format!("{precision:?}, slabs of {thickness:?}"));
            // The next frame must not find this one's atoms.
            scene.positions.iter_mut().for_each(|at| at[2] -= 1.3);
        }
    }
}

fn shared_surface_is_exact_on_unlike_devices(target: &Target) {
    let (scene, devices) =
        (colored(two_clouds(target)), [target.device().clone(), Device::cpu_with_threads(1).unwrap()]);
    for least_points in [0.0, f64::INFINITY] {
        let got = Outcome::of(&scene, &mut shared(&scene, &devices, Precision::Fast, least_points)).unwrap();
        assert_same(&got, &fresh(&scene, &reference(), Precision::Exact), &format!("from {least_points} points"));
    }
}

fn shared_surface_refuses_what_it_cannot_do(target: &Target) {
    let (mut scene, devices) = (two_clouds(target), [0; 2].map(|_| target.device().clone()));
    let mut surface = shared(&scene, &devices, Precision::Exact, 0.0);
    let mut frame = devices[0].frame(scene.radii.len()).unwrap();
    frame.set(&scene.positions, None).unwrap();
    assert!(matches!(surface.compute_frame(&frame), Err(Error::Invalid { name: "frame", .. })));
    scene.positions[5][1] = f64::NAN;
    assert!(matches!(surface.compute(&scene.positions), Err(Error::BadAtom { atom: 5, .. })));
    assert!(matches!(Surface::shared(&[], &[], &scene.settings), Err(Error::Invalid { name: "devices", .. })));
}

fn shared_surface_reports_a_device_that_fails(target: &Target) {
    let (emulator, scene) = (own_emulator(target), two_clouds(target));
    let mut surface = shared(&scene, &[Device::cpu(), device_on(&emulator)], Precision::Exact, 0.0);
    emulator.fail_after_launches(Some(3));
    assert!(matches!(surface.compute(&scene.positions), Err(Error::Device { .. })));
    emulator.fail_after_launches(None);
    let got = Outcome::of(&scene, &mut surface).unwrap();
    assert_same(&got, &fresh(&scene, &reference(), Precision::Exact), "after a failure");
}

/// It is large enough to be shared unasked.
fn large_shared_surface_has_the_bits_of_one_device(target: &Target) {
    let (atoms, side) = if target.kind == Kind::Gpu { (300_000, 330.0) } else { (3000, 66.0) };
    let scene = colored(cloud(2, atoms, [side; 3], SurfaceSettings::new().precision(Precision::Exact)));
    let devices = [target.device().clone(), Device::cpu_with_threads(1).unwrap(), target.own_device(1)];
    let mut surface = Surface::shared(&devices, &scene.radii, &scene.settings).unwrap();
    surface.set_colors(scene.colors.as_deref()).unwrap();
    assert_same(
        &Outcome::of(&scene, &mut surface).unwrap(),
        &fresh(&scene, &devices[0], Precision::Exact),
        "three devices",
    );
}
