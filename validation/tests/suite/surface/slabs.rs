//! Cutting the grid changes no bit, and keeps within a limit.

use super::*;
use crate::faults::own_emulator;
use crate::targets::device_on;

crate::cases![
    surface_is_the_same_in_any_slabs,
    isosurface_is_the_same_in_any_slabs,
    surface_in_slabs_follows_a_grid_that_wobbles,
    surface_obeys_a_memory_limit,
    isosurface_obeys_a_memory_limit,
    surface_beyond_the_device_goes_through_in_slabs: Emulator,
];

/// With 19 planes there are 20 levels, so these leave last slabs of 1 to 4 levels and more. On the way down, a plan has
/// more room than it needs.
fn thicknesses(target: &Target) -> Vec<usize> {
    few_or_many(target, vec![1, 8, 19, 17, 6], (1..=21).chain((1..21).rev()).collect())
}

fn surface_is_the_same_in_any_slabs(target: &Target) {
    let (atoms, shape) = few_or_many(target, (14, [9, 6, 19]), (300, [35, 18, 19]));
    let mut plain = cloud(1, atoms, shape.map(|n| n as f64), on_grid(shape).isovalue(0.7));
    plain.radii[3] = 5.0;
    for scene in [colored(plain.clone()), plain] {
        for (precision, whole) in PRECISIONS.into_iter().zip(checked(target, &scene, "one pass")) {
            let mut surface = scene.plan(target.device(), precision).unwrap();
            for thickness in thicknesses(target) {
                surface.set_slab_thickness(Some(thickness));
                let got = Outcome::of(&scene, &mut surface).unwrap();
                assert_same(&got, &whole, &format!("{precision:?}, slabs of {thickness}"));
                assert_eq!([whole.meshed.slabs, got.meshed.slabs], [1, 20usize.div_ceil(thickness)]);
            }
        }
    }
}

fn isosurface_is_the_same_in_any_slabs(target: &Target) {
    // Empty planes leave some slabs without a vertex.
    let mut field = painted(noise(2, [33, 3, 19]));
    field.values[33 * 3 * 9..33 * 3 * 14].fill(0.0);
    let (whole, mut isosurface) = (extracted(target, &field, "one pass"), target.device().plan_isosurface().unwrap());
    for thickness in thicknesses(target) {
        isosurface.set_slab_thickness(Some(thickness));
        agree(field.mesh(&mut isosurface).unwrap().same_as(&whole), &format!("slabs of {thickness}"));
    }
}

/// As along a trajectory, each frame finds buffers that a slightly different grid has left.
fn surface_in_slabs_follows_a_grid_that_wobbles(target: &Target) {
    let (atoms, side, frames) = few_or_many(target, (10, 4.0, 4), (200, 24.0, 24));
    let plain = cloud(7, atoms, [side, side, 40.0], SurfaceSettings::new());
    for (mut scene, precision) in [(colored(plain.clone()), Precision::Exact), (plain, Precision::Fast)] {
        let (mut surface, mut rng) = (scene.plan(target.device(), precision).unwrap(), seeded(7));
        for frame in 0..frames {
            scene.positions[0] = [side, side, 40.0].map(|end| end + rng.random_range(0.0..3.0));
            surface.set_slab_thickness(Some(rng.random_range(14..17)));
            let expected = scene.mesh(&mut scene.plan(target.device(), precision).unwrap()).unwrap();
            agree(scene.mesh(&mut surface).unwrap().same_as(&expected), &format!("{precision:?}, frame {frame}"));
        }
    }
}

const TALL: [usize; 3] = [30, 24, 120];
/// Of the 350 kB that [`TALL`] takes without colours.
const LIMIT: u64 = 100_000;
/// For the few atoms and the small mesh, which come on top of a limit.
const ON_TOP: u64 = 40_000;
/// What the manual gives for each CPU thread, which also comes on top. Colours double it.
const WORKSPACE: u64 = 550_000;

/// On [`TALL`], with planes so many times as wide and as deep.
fn tall_scene(widening: usize) -> Scene {
    let shape = [widening * TALL[0], widening * TALL[1], TALL[2]];
    cloud(3, 12, shape.map(|n| n as f64), on_grid(shape))
}

fn assert_held_at_most(most: u64, device: &Device, idle: Option<u64>) {
    let held = device.memory_in_use().unwrap() - idle.unwrap();
    assert!(held <= most, "the plan holds {held} bytes, for {most} allowed");
}

fn surface_obeys_a_memory_limit(target: &Target) {
    // Only a wider grid dwarfs the workspaces of the CPU's two threads.
    let widening = if target.kind == Kind::Cpu { 6 } else { 1 };
    let (plain, limit) = (tall_scene(widening), LIMIT * widening.pow(2) as u64);
    for (scene, precision) in [(plain.clone(), Precision::Fast), (colored(plain), Precision::Exact)] {
        let (device, limit) = (target.own_device(2), limit * if scene.colors.is_some() { 3 } else { 1 });
        let workspace = WORKSPACE * if scene.colors.is_some() { 2 } else { 1 };
        let on_top = ON_TOP + if target.kind == Kind::Cpu { 2 * workspace } else { 0 };
        let (idle, mut surface) = (device.memory_in_use(), scene.plan(&device, precision).unwrap());
        surface.set_memory_limit(Some(limit));
        let cut = Outcome::of(&scene, &mut surface).unwrap();
        assert_held_at_most(limit + on_top, &device, idle);
        surface.set_memory_limit(None);
        let whole = Outcome::of(&scene, &mut surface).unwrap();
        assert_same(&cut, &whole, "under a limit");
        assert!(cut.meshed.slabs > 3 && whole.meshed.slabs < cut.meshed.slabs && whole.meshed.volume > 0.0);
        // A limit also holds for a plan that has had more.
        surface.set_memory_limit(Some(limit));
        agree(scene.mesh(&mut surface).unwrap().same_as(&whole.meshed), "under the limit again");
        assert_held_at_most(limit + on_top, &device, idle);
    }
}

fn isosurface_obeys_a_memory_limit(target: &Target) {
    let (device, field) =
        (target.own_device(2), field_of(TALL, 0.5, |[x, y, z]| f32::from(x == 29 && y == z / 5 && z % 5 == 0)));
    let (idle, mut isosurface) = (device.memory_in_use(), device.plan_isosurface().unwrap());
    isosurface.set_memory_limit(Some(LIMIT));
    let got = field.mesh(&mut isosurface).unwrap();
    assert_right(&got, &field, "under a limit");
    assert!(got.slabs > 3);
    assert_held_at_most(LIMIT + ON_TOP, &device, idle);
}

fn surface_beyond_the_device_goes_through_in_slabs(target: &Target) {
    let (emulator, scene) = (own_emulator(target), tall_scene(1));
    emulator.set_memory_limit(250_000);
    let got = fresh(&scene, &device_on(&emulator), Precision::Exact);
    assert_same(&got, &fresh(&scene, &reference(), Precision::Exact), "on a small device");
    assert!(got.meshed.slabs > 1);
}
