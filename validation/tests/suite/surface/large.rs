//! Millions of atoms, and billions of points.

use super::*;
use crate::compare::assert_small;

crate::cases![
    large_surface_of_thousands_matches_the_oracle,
    large_surface_on_a_long_grid_keeps_its_precision,
    large_slow_surface_on_2048_by_2048_by_100,
    large_slow_surface_on_1300_cubed,
    large_surface_of_1482881_atoms_matches_the_cpu: Gpu,
    large_surface_of_2097153_atoms_matches_the_cpu: Gpu,
    large_isosurface_of_noise_matches_the_cpu: Gpu,
];

/// With the radii and the packing of a protein.
fn bulk(atoms: usize, settings: SurfaceSettings) -> Scene {
    let side = (atoms as f64 / 0.05).cbrt();
    cloud(1, atoms, [1.3 * side, side, side / 1.3], settings.radius_scale(2.2).isovalue(3.0))
}

fn large_surface_of_thousands_matches_the_oracle(target: &Target) {
    checked(target, &colored(bulk(2500, SurfaceSettings::new())), "2,500 atoms");
}

/// At the far end, an f32 holds a position only to a sixteenth of a spacing.
fn large_surface_on_a_long_grid_keeps_its_precision(target: &Target) {
    const SIDE: usize = 600_000;
    for axis in 0..if target.kind == Kind::Gpu { 3 } else { 1 } {
        let mut scene = cloud(2, 12, [1.0; 3], on_grid(std::array::from_fn(|k| if k == axis { SIDE } else { 1 })));
        (0..12).for_each(|atom| scene.positions[atom][axis] += (SIDE - 7 * atom) as f64);
        checked(target, &scene, &format!("along axis {axis}"));
    }
}

/// Copies of a few atoms, in the corners and the middle. Each must give what it gives on a small grid.
fn check_copies(target: &Target, shape: [usize; 3]) {
    const SMALL: usize = 16;
    let mut one = cloud(3, 10, [6.0; 3], on_grid([SMALL; 3]));
    // These stay exact when they move.
    one.positions.as_flattened_mut().iter_mut().for_each(|v| *v = 5.0 + (*v * 64.0).round() / 64.0);
    let corner = |corner: usize| [0, 1, 2].map(|k| (corner >> k & 1) * (shape[k] - SMALL));
    let shifts: Vec<_> = (0..8).map(corner).chain([shape.map(|n| n / 2)]).collect();
    let moved = |shift: &[usize; 3], atom: usize| [0, 1, 2].map(|k| one.positions[atom][k] + shift[k] as f64);
    let atoms = shifts.iter().flat_map(|shift| (0..10).map(|atom| (moved(shift, atom), one.radii[atom])));
    let scene = scene_of(atoms, on_grid(shape));

    let expected = fresh(&one, &reference(), Precision::Exact).meshed;
    let mut surface = scene.plan(target.device(), Precision::Exact).unwrap();
    let got = scene.mesh(&mut surface).unwrap();
    agree(molkern_crosscheck::oracle::check_closed(&got.mesh), "the copies");
    assert_eq!(got.mesh.triangles.len(), 9 * expected.mesh.triangles.len());
    assert_small("the area", got.area - 9.0 * expected.area, got.area, 1e-14);
    assert_small("the volume", got.volume - 9.0 * expected.volume, got.volume, 1e-14);
    if target.kind == Kind::Gpu {
        let on_cpu = scene.mesh(&mut scene.plan(&Device::cpu(), Precision::Exact).unwrap()).unwrap();
        agree(got.same_as(&on_cpu), "against the CPU");
        // In one slab, indices pass 2³¹.
        surface.set_slab_thickness(Some(usize::MAX));
        agree(scene.mesh(&mut surface).unwrap().same_as(&on_cpu), "in one slab");
    }
}

fn large_slow_surface_on_2048_by_2048_by_100(target: &Target) {
    check_copies(target, [2048, 2048, 100]);
}

fn large_slow_surface_on_1300_cubed(target: &Target) {
    check_copies(target, [1300; 3]);
}

fn matches_the_cpu(target: &Target, scene: &Scene) {
    let expected = fresh(scene, &Device::cpu(), Precision::Exact);
    for precision in PRECISIONS {
        let mut surface = scene.plan(target.device(), precision).unwrap();
        let whole = Outcome::of(scene, &mut surface).unwrap();
        if precision == Precision::Exact {
            assert_same(&whole, &expected, "against the CPU");
        }
        target.report(agree(expected.compare_fast(&whole.density), "against the CPU"));
        surface.set_memory_limit(Some(40 << 20));
        let cut = Outcome::of(scene, &mut surface).unwrap();
        assert_same(&cut, &whole, "in slabs");
        assert!(cut.meshed.slabs > whole.meshed.slabs);
    }
}

fn large_surface_of_1482881_atoms_matches_the_cpu(target: &Target) {
    matches_the_cpu(target, &colored(bulk(1_482_881, SurfaceSettings::new())));
}

fn large_surface_of_2097153_atoms_matches_the_cpu(target: &Target) {
    matches_the_cpu(target, &bulk(2_097_153, SurfaceSettings::new()));
}

/// Some 18 million vertices, more than an f32 can count.
fn large_isosurface_of_noise_matches_the_cpu(target: &Target) {
    let field = painted(noise(4, [257, 230, 201]));
    let [got, expected] = [target.device(), &Device::cpu()].map(|device| field.mesh_on(device).unwrap());
    agree(got.same_as(&expected), "against the CPU");
    assert!(got.mesh.vertices.len() > 1 << 24);
}
