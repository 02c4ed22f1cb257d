//! Reuse, and the several ways to one result.

use molkern::NUMERICS_VERSION;
use molkern_validation::emulator::{Emulator, Order};
use rand::seq::SliceRandom;

use super::*;
use crate::system::cube;
use crate::targets::device_on;

crate::cases![
    surface_plan_is_reused_for_other_atoms,
    isosurface_plan_is_reused_for_other_fields,
    surface_colours_are_set_changed_and_removed,
    surface_is_the_isosurface_of_its_density,
    surface_of_a_frame_is_that_of_its_positions,
    surface_on_its_reported_grid_is_the_same,
    surface_is_the_same_in_any_order_of_atoms,
    surface_is_the_same_on_any_threads: Cpu,
    surface_is_the_same_in_any_order_of_threads: Emulator,
    surface_reports_its_stages_and_version,
    surface_memory_is_flat_and_freed,
];

fn small() -> Scene {
    colored(cloud(1, 14, [9.0, 4.0, 5.0], SurfaceSettings::new().spacing(0.9)))
}

/// The grid, the atoms and the mesh each outgrow their buffers, shrink, and vanish.
fn surface_plan_is_reused_for_other_atoms(target: &Target) {
    let most = few_or_many(target, 40, 900);
    let shapes = [(2, [2.0; 3]), (most, [30.0, 9.0, 9.0]), (3, [1.0, 1.0, 25.0]), (0, [1.0; 3]), (9, [3.0, 20.0, 1.0])];
    for precision in PRECISIONS {
        let mut surface = target.device().plan_surface(&[], &SurfaceSettings::new().precision(precision)).unwrap();
        for (atoms, sides) in shapes {
            let scene = cloud(2, atoms, sides, SurfaceSettings::new());
            surface.set_radii(&scene.radii).unwrap();
            // The mesh comes first here, so that it is what grows the buffers.
            let got =
                Outcome { meshed: scene.mesh(&mut surface).unwrap(), density: scene.density(&mut surface).unwrap() };
            assert_same(
                &got,
                &checked_in(precision, target, &scene, "fresh"),
                &format!("{precision:?}, {atoms} atoms"),
            );
        }
        let (mut scene, context) = (cloud(2, 9, [3.0, 20.0, 1.0], SurfaceSettings::new()), "moved");
        scene.positions.iter_mut().for_each(|position| position.rotate_left(1));
        assert_same(
            &Outcome::of(&scene, &mut surface).unwrap(),
            &checked_in(precision, target, &scene, context),
            context,
        );
    }
}

fn isosurface_plan_is_reused_for_other_fields(target: &Target) {
    let (mut isosurface, shape) = (target.device().plan_isosurface().unwrap(), [34, 6, 7]);
    let at = |isovalue| Field { isovalue, ..noise(3, shape) };
    let fields =
        [at(0.99), painted(at(0.5)), at(0.98), painted(at(2.0)), noise(4, [2, 9, 30]), painted(noise(5, [3; 3]))];
    for (index, field) in fields.iter().enumerate() {
        assert_right(&field.mesh(&mut isosurface).unwrap(), field, &format!("field {index}"));
        // In slabs, a mesh grows while it holds the earlier slabs' part.
        let mut sliced = target.device().plan_isosurface().unwrap();
        sliced.set_slab_thickness(Some(3));
        assert_right(&field.mesh(&mut sliced).unwrap(), field, &format!("field {index}, in slabs"));
    }
}

fn surface_colours_are_set_changed_and_removed(target: &Target) {
    for precision in PRECISIONS {
        let mut scene = Scene { colors: None, ..small() };
        let mut surface = scene.plan(target.device(), precision).unwrap();
        for colors in [None, small().colors, Some([[9, 0, 200], [10, 255, 100]].repeat(7)), None] {
            scene.colors = colors;
            surface.set_colors(scene.colors.as_deref()).unwrap();
            let expected = checked_in(precision, target, &scene, "fresh");
            assert_same(&Outcome::of(&scene, &mut surface).unwrap(), &expected, "recoloured");
        }
        surface.set_colors(small().colors.as_deref()).unwrap();
        surface.set_radii(&scene.radii).unwrap();
        assert_eq!(surface.compute(&scene.positions).unwrap().addresses().colors, None);
    }
}

fn surface_is_the_isosurface_of_its_density(target: &Target) {
    for precision in PRECISIONS {
        let Outcome { density, meshed } = fresh(&Scene { colors: None, ..small() }, target.device(), precision);
        let field = Field { grid: density.grid, values: density.values, colors: None, isovalue: 0.5 };
        agree(meshed.same_as(&extracted(target, &field, "its density")), "against its density");
    }
}

fn surface_of_a_frame_is_that_of_its_positions(target: &Target) {
    let (mut scene, mut frame) = (small(), target.device().frame(14).unwrap());
    for precision in PRECISIONS {
        let mut surface = scene.plan(target.device(), precision).unwrap();
        // A cell wraps nothing.
        for cell in [None, Some(cube(4.0))] {
            scene.positions.iter_mut().for_each(|position| position[1] -= 100.3);
            frame.set(&scene.positions, cell.as_ref()).unwrap();
            let got = Meshed::of(surface.compute_frame(&frame).unwrap()).unwrap();
            agree(got.same_as(&scene.mesh(&mut surface).unwrap()), "from a frame");
        }
    }
}

fn surface_on_its_reported_grid_is_the_same(target: &Target) {
    for precision in PRECISIONS {
        let (scene, device) = (small(), target.device());
        let automatic = fresh(&scene, device, precision);
        let given = Scene { settings: scene.settings.grid(automatic.meshed.grid), ..scene };
        assert_same(&fresh(&given, device, precision), &automatic, "on the reported grid");
    }
}

fn surface_is_the_same_in_any_order_of_atoms(target: &Target) {
    let scene = colored(cloud(6, few_or_many(target, 70, 2000), [7.0; 3], SurfaceSettings::new()));
    let mut order: Vec<_> = (0..scene.radii.len()).collect();
    order.shuffle(&mut seeded(6));
    let mut shuffled = scene_of(order.iter().map(|&atom| (scene.positions[atom], scene.radii[atom])), scene.settings);
    shuffled.colors = scene.colors.as_ref().map(|colors| order.iter().map(|&atom| colors[atom]).collect());
    let expected = fresh(&scene, &reference(), Precision::Exact);
    assert_same(&fresh(&shuffled, target.device(), Precision::Exact), &expected, "shuffled");
}

fn surface_is_the_same_on_any_threads(target: &Target) {
    let scene = colored(cloud(7, 3000, [45.0, 30.0, 40.0], SurfaceSettings::new()));
    for (precision, expected) in PRECISIONS.into_iter().zip(checked(target, &scene, "two threads")) {
        for threads in [1, 7] {
            assert_same(&fresh(&scene, &target.own_device(threads), precision), &expected, "other threads");
        }
    }
}

/// On a real card the threads arrive in another order each time.
fn surface_is_the_same_in_any_order_of_threads(target: &Target) {
    let scene = colored(cloud(8, 70, [0.01, 5.0, 5.0], on_grid([4, 6, 6])));
    let [forward, reverse] = [Order::Forward, Order::Reverse]
        .map(|order| fresh(&scene, &device_on(&Emulator::new(target.emulated().0, order)), Precision::Fast));
    assert_same(&forward, &reverse, "in reverse");
}

fn surface_reports_its_stages_and_version(target: &Target) {
    let names = |timings: Vec<(&'static str, _)>| timings.into_iter().map(|(name, _)| name).collect::<Vec<_>>();
    let (scene, field) = (small(), noise(8, [5; 3]));
    for (precision, version) in PRECISIONS.into_iter().zip([Some(NUMERICS_VERSION), None]) {
        let mut surface = scene.plan(target.device(), precision).unwrap();
        let untimed = Outcome::of(&scene, &mut surface).unwrap();
        assert!(surface.timings().is_empty() && untimed.density.numerics_version == version);
        surface.set_timed(true);
        assert_same(&Outcome::of(&scene, &mut surface).unwrap(), &untimed, "timed");
        let of_mesh = names(surface.timings());
        scene.density(&mut surface).unwrap();
        let of_density = names(surface.timings());
        assert!(!of_density.is_empty() && of_mesh.iter().any(|name| !of_density.contains(name)), "{of_mesh:?}");
        surface.set_timed(false);
        assert_eq!(surface.compute(&scene.positions).unwrap().numerics_version(), version);
        assert!(surface.timings().is_empty());
    }
    let mut isosurface = target.device().plan_isosurface().unwrap();
    isosurface.set_timed(true);
    assert_right(&field.mesh(&mut isosurface).unwrap(), &field, "timed");
    assert!(!isosurface.timings().is_empty());
}

fn surface_memory_is_flat_and_freed(target: &Target) {
    // A second thread would get its workspace only when it first found work.
    let (device, scene) = (target.own_device(1), small());
    let (idle, mut surface) = (device.memory_in_use(), scene.plan(&device, Precision::Fast).unwrap());
    let [first, _, third] =
        [(); 3].map(|()| (surface.compute(&scene.positions).unwrap().addresses(), device.memory_in_use()));
    assert!(first.1 > idle && third == first, "{idle:?} {first:?} {third:?}");
    drop(surface);
    assert_eq!(device.memory_in_use(), idle);
}
