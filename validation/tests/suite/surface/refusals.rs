//! Bad input, grids that cannot fit, and a device that fails.

use molkern::Error;

use super::*;
use crate::compare::assert_refused;
use crate::faults::own_emulator;
use crate::targets::device_on;

crate::cases![
    surface_refuses_bad_settings_and_radii,
    surface_survives_bad_positions,
    isosurface_survives_bad_samples,
    surface_too_big_names_a_spacing_that_fits,
    surface_foresees_a_mesh_that_cannot_fit: Emulator,
    surface_survives_failed_launches: Emulator,
    surface_survives_a_lack_of_memory: Emulator,
];

fn surface_refuses_bad_settings_and_radii(target: &Target) {
    let (plan, good) =
        (|radii: &[f64], settings| target.device().plan_surface(radii, &settings), SurfaceSettings::new());
    for bad in [0.0, -1.0, f64::NAN, f64::NEG_INFINITY] {
        assert_refused(plan(&[1.0], good.gaussian_cutoff(bad)), &["Gaussian cutoff"]);
    }
    for bad in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        assert_refused(plan(&[1.0], good.spacing(bad)), &["spacing"]);
        assert_refused(plan(&[1.0], good.isovalue(bad)), &["isovalue"]);
        assert_refused(plan(&[1.0], good.radius_scale(bad)), &["radius scale"]);
        assert_refused(Grid::new([0.0; 3], bad, [2; 3]), &["spacing"]);
    }
    assert_refused(plan(&[1.0], good.isovalue(1e-5).precision(Precision::Exact)), &["isovalue", "exact"]);
    assert_refused(Grid::new([0.0, f64::NAN, 0.0], 1.0, [2; 3]), &["origin"]);
    for shape in [[4, 0, 4], [usize::MAX; 3], [1 << 22; 3]] {
        assert_refused(Grid::new([0.0; 3], 1.0, shape), &["grid", "points"]);
    }

    let scene = colored(cloud(1, 3, [2.0; 3], good));
    let mut surface = scene.plan(target.device(), Precision::Exact).unwrap();
    for bad in [-1.0, f64::NAN, f64::INFINITY, 1e30] {
        assert_refused(plan(&[1.0, bad, bad], good), &["radius", "atom index 1"]);
        assert_refused(surface.set_radii(&[1.0, bad]), &["radius", "atom index 1"]);
    }
    assert_refused(surface.set_colors(Some(&[[0; 3]; 2])), &["colours", "3 atoms", "got 2"]);
    assert_as_the_reference(&scene, &mut surface, "after refusals");
}

#[track_caller]
fn assert_as_the_reference(scene: &Scene, surface: &mut Surface, context: &str) {
    assert_same(&Outcome::of(scene, surface).unwrap(), &fresh(scene, &reference(), Precision::Exact), context);
}

fn surface_survives_bad_positions(target: &Target) {
    for settings in [SurfaceSettings::new(), on_grid([5; 3])] {
        let mut scene = cloud(2, few_or_many(target, 300, 40_000), [4.0; 3], settings);
        // An atom that adds nothing is checked all the same.
        scene.radii[5..].fill(0.0);
        let (mut surface, last) = (scene.plan(target.device(), Precision::Exact).unwrap(), scene.radii.len() - 1);
        for (atom, bad) in [(3, f64::NAN), (33, f64::NEG_INFINITY), (last, 1e30), (last, f64::NAN)] {
            let mut broken = scene.positions.clone();
            (broken[atom][atom % 3], broken[last][0]) = (bad, bad);
            for result in [surface.compute(&broken).map(drop), surface.density(&broken).map(drop)] {
                assert!(matches!(result, Err(Error::BadAtom { atom: named, .. }) if named == atom), "{result:?}");
            }
        }
        assert_refused(surface.compute(&scene.positions[1..]), &["positions", &format!("got {last}")]);
        assert_refused(surface.compute_frame(&target.device().frame(last + 1).unwrap()), &["frame"]);
        for (device, atoms, word) in [(target.device(), 2, "got 2"), (&target.own_device(1), last + 1, "device")] {
            let mut frame = device.frame(atoms).unwrap();
            frame.set(&scene.positions[..atoms], None).unwrap();
            assert_refused(surface.compute_frame(&frame), &[word]);
        }
        assert_as_the_reference(&scene, &mut surface, "after refusals");
    }
}

fn isosurface_survives_bad_samples(target: &Target) {
    let (good, mut isosurface) = (painted(noise(3, [4, 3, 2])), target.device().plan_isosurface().unwrap());
    for bad in [f32::NAN, f32::INFINITY, -2e30] {
        let mut broken = good.clone();
        broken.values[21] = bad;
        assert_refused(broken.mesh(&mut isosurface), &["point (1, 2, 1)"]);
        assert_refused(Field { isovalue: bad.into(), ..good.clone() }.mesh(&mut isosurface), &["isovalue"]);
    }
    assert_refused(Field { values: vec![0.0; 23], ..good.clone() }.mesh(&mut isosurface), &["values", "24", "23"]);
    assert_refused(Field { colors: random_colors(25), ..good.clone() }.mesh(&mut isosurface), &["colours", "24", "25"]);
    isosurface.set_memory_limit(Some(100));
    assert_refused(good.mesh(&mut isosurface), &["needs", "the limit is 100 bytes"]);
    isosurface.set_memory_limit(None);
    assert_right(&good.mesh(&mut isosurface).unwrap(), &good, "after refusals");
}

/// The bytes needed, and the spacing advised.
#[track_caller]
fn advice<T>(result: Result<T>) -> (u64, f64) {
    match result.map(drop) {
        Err(Error::GridTooLarge { reason, bytes, spacing: Some(spacing), .. }) => {
            assert!(reason.contains("needs") && reason.contains(&format!("{spacing} Å would fit")), "{reason}");
            (bytes, spacing)
        }
        other => panic!("the grid should be too large, but the result is {other:?}"),
    }
}

fn surface_too_big_names_a_spacing_that_fits(target: &Target) {
    const LIMIT: u64 = 20_000;
    let device = target.own_device(2);
    for (far, spacing) in [([1e6, -1e6, 1e6], 1.0), ([3.0, 1.0, 0.0], 1e-4), ([90.0, 70.0, 0.0], 0.5)] {
        let run = |spacing: f64, limit: Option<u64>| {
            let scene = scene_of([([0.0; 3], 1.7), (far, 1.5)], SurfaceSettings::new().spacing(spacing));
            let mut surface = scene.plan(&device, Precision::Fast).unwrap();
            surface.set_memory_limit(limit);
            let result = scene.mesh(&mut surface);
            assert!(result.is_ok() || device.memory_in_use() < Some(1 << 20), "a refusal should allocate little");
            result
        };
        let (bytes, wider) = advice(run(spacing, Some(LIMIT)));
        assert!(bytes > LIMIT && run(wider, Some(LIMIT)).is_ok());
        // Advice has two digits.
        advice(run(0.89 * wider, Some(LIMIT)));
        if far[0] == 1e6 {
            advice(run(spacing, None));
        }
    }
    let mut surface = device.plan_surface(&[1.0], &on_grid([10_000; 3])).unwrap();
    assert_eq!(advice(surface.density(&[[0.0; 3]])).0, 4_000_000_000_000);
    assert_eq!(advice(surface.compute(&[[0.0; 3]])).1, 2.5);
}

/// A slab of this grid would fit, and summing all of them would take the emulator hours.
fn surface_foresees_a_mesh_that_cannot_fit(target: &Target) {
    let (emulator, spacing) = (own_emulator(target), 0.005);
    emulator.set_memory_limit(200_000_000);
    let mut surface = device_on(&emulator).plan_surface(&[1.7], &SurfaceSettings::new().spacing(spacing)).unwrap();
    assert_refused(surface.compute(&[[0.0; 3]]).map(drop), &["for its mesh"]);
    // A sphere crosses 1.5 edges for each square of the grid in its area.
    let mesh = 1.5 * 4.0 * std::f64::consts::PI * (2.0016 / spacing).powi(2) * 51.0;
    let slab = 4.0 * 4.75 * (8.0 * 1.7 / spacing).powi(2);
    let (bytes, wider) = advice(surface.compute(&[[0.0; 3]]));
    assert!((bytes as f64 - slab - mesh).abs() < 0.25 * mesh && wider < 0.007, "{bytes} bytes, {wider} Å");
}

fn small_and_big() -> [Scene; 2] {
    [[1.0; 3], [14.0, 3.0, 6.0]].map(|sides| colored(cloud(4, 4, sides, SurfaceSettings::new().gaussian_cutoff(2.0))))
}

fn surface_survives_failed_launches(target: &Target) {
    let (emulator, [small, big]) = (own_emulator(target), small_and_big());
    for launches in 0.. {
        let mut surface = small.plan(&device_on(&emulator), Precision::Exact).unwrap();
        small.mesh(&mut surface).unwrap();
        surface.set_slab_thickness(Some(6));
        emulator.fail_after_launches(Some(launches));
        let result = Outcome::of(&big, &mut surface);
        emulator.fail_after_launches(None);
        if result.is_ok() {
            return assert!(launches > 5);
        }
        assert_refused(result, &["made to fail"]);
        assert_as_the_reference([&small, &big][launches % 2], &mut surface, &format!("after launch {launches}"));
        drop(surface);
        assert_eq!(emulator.memory_in_use(), 0);
    }
}

fn surface_survives_a_lack_of_memory(target: &Target) {
    let (emulator, [_, scene]) = (own_emulator(target), small_and_big());
    let (device, mut limit, mut refusals) = (device_on(&emulator), 64, 0);
    loop {
        emulator.set_memory_limit(limit);
        let result = scene.plan(&device, Precision::Exact).and_then(|mut surface| {
            let result = Outcome::of(&scene, &mut surface);
            emulator.set_memory_limit(usize::MAX);
            assert_as_the_reference(&scene, &mut surface, &format!("after a limit of {limit}"));
            result
        });
        assert_eq!(emulator.memory_in_use(), 0, "limit {limit}");
        match result {
            Ok(got) => break assert_same(&got, &fresh(&scene, &reference(), Precision::Exact), "at the limit"),
            Err(Error::OutOfMemory { .. } | Error::GridTooLarge { .. }) => {
                (limit, refusals) = (limit * 5 / 4, refusals + 1)
            }
            Err(error) => panic!("limit {limit}: {error}"),
        }
    }
    assert!(refusals > 10);
}
