//! The surfaces of two proteins, against NumPy's uncut densities and scikit-image's meshes.

use molkern::{Device, Grid, Precision, SurfaceSettings};
use molkern_crosscheck::oracle::check_closed;
use molkern_crosscheck::surface::Scene;
use serde_json::Value;

use super::{number, open_case, read_text, report_and_assert};
use crate::compare::assert_small;
use crate::surface::{PRECISIONS, agree, grid};
use crate::targets::{Kind, Target};

/// For area and volume at 0.5 Å and finer. Variants of marching cubes differ as the square of the spacing.
const MESH_TOLERANCE: f64 = 3e-3;
/// Beyond it lies 6e-9 of a Gaussian.
const WIDE_CUTOFF: f64 = 6.0;

/// What a density near `value` may be off by: a random walk of a few thousand roundings, and in `exact` also the 2e-6 of
/// each Gaussian that rounds to zero, in densities of up to 17.
fn density_tolerance(value: f64, precision: Precision) -> f64 {
    if precision == Precision::Exact { 1e-4 } else { 1e-5 * value }
}

fn load(name: &str) -> (Scene, Value) {
    let (folder, case) = open_case(name);
    let text = read_text(&folder.join(case["inputs"]["selected_atoms"].as_str().unwrap()));
    let numbers: Vec<f64> = text.split_whitespace().map(|word| word.parse().unwrap()).collect();
    let (positions, radii): (Vec<_>, _) = numbers.as_chunks().0.iter().map(|&[x, y, z, r]| ([x, y, z], r)).unzip();
    assert_eq!(positions.len() as f64, number(&case["n_atoms"]));
    (Scene { positions, radii, colors: None, settings: SurfaceSettings::new() }, case)
}

pub fn data_large_slow_surface_4lzt(target: &Target) {
    check_case(target, "surface_4lzt");
}

pub fn data_large_slow_surface_2src(target: &Target) {
    check_case(target, "surface_2src");
}

fn check_case(target: &Target, name: &str) {
    let (mut scene, case) = load(name);
    for surface in case["surfaces"].as_array().unwrap() {
        let (scale, isovalue) = (number(&surface["radscale"]), number(&surface["isovalue"]));
        for entry in surface["grids"].as_array().unwrap() {
            let spacing = number(&entry["spacing"]);
            scene.settings = SurfaceSettings::new().radius_scale(scale).isovalue(isovalue).spacing(spacing);
            // The finest grids take the CPU seconds, so it does them once.
            let precisions = if spacing < 0.5 && target.kind == Kind::Cpu { &PRECISIONS[1..] } else { &PRECISIONS };
            for &precision in precisions {
                let context = format!("{name}, scale {scale}, {spacing} Å, {precision:?}");
                check_mesh(target, &scene, precision, entry, &context);
                check_density(target, &scene, precision, entry, &context);
            }
        }
    }
}

/// With the default cutoff and the automatic grid, whose points are among the entry's.
fn check_mesh(target: &Target, scene: &Scene, precision: Precision, entry: &Value, context: &str) {
    let mesh_on = |device: &Device| scene.mesh(&mut scene.plan(device, precision).unwrap()).unwrap();
    let got = mesh_on(target.device());
    if got.grid.spacing() >= 0.5 {
        agree(check_closed(&got.mesh), context);
    }
    if precision == Precision::Exact && target.kind == Kind::Gpu {
        agree(got.same_as(&mesh_on(&Device::cpu())), context);
    }
    let tolerance = MESH_TOLERANCE * (got.grid.spacing() / 0.5).powi(2).max(1.0);
    let error = |(what, got): (&'static str, f64)| (what, got - number(&entry[what]), number(&entry[what]), tolerance);
    report_and_assert(target, context, &[("area", got.area), ("volume", got.volume)].map(error));
}

fn check_density(target: &Target, scene: &Scene, precision: Precision, entry: &Value, context: &str) {
    let [origin, shape] = ["origin", "shape"].map(|key| [0, 1, 2].map(|axis| number(&entry[key][axis])));
    let grid = Grid::new(origin, number(&entry["spacing"]), shape.map(|n| n as usize)).unwrap();
    let settings = scene.settings.grid(grid).gaussian_cutoff(WIDE_CUTOFF).precision(precision);
    let mut surface = target.device().plan_surface(&scene.radii, &settings).unwrap();
    let (values, isovalue) = (scene.density(&mut surface).unwrap().values, surface.settings().isovalue);

    let (most, expected) = (values.iter().copied().fold(0.0, f32::max), number(&entry["max_density"]));
    assert_small(context, f64::from(most) - expected, 1.0, density_tolerance(expected, precision));
    let above = |level: f64| values.iter().filter(|&&value| f64::from(value) > level).count() as f64;
    let [surely, perhaps] = [1.0, -1.0].map(|sign| above(isovalue + sign * density_tolerance(isovalue, precision)));
    let expected = number(&entry["grid_points_above_isovalue"]);
    assert!((surely..=perhaps).contains(&expected), "{context}: {surely} to {perhaps} points inside, for {expected}");
}

/// By the direct sum, each on a grid of one point.
pub fn data_surface_densities_at_points(target: &Target) {
    for name in ["surface_4lzt", "surface_2src"] {
        let (mut scene, case) = load(name);
        let points = case["density_at_radscale_1"]["points"].as_array().unwrap();
        for point in points.iter().step_by(if target.kind == Kind::Emulator { 12 } else { 1 }) {
            let [x, y, z, expected] = [0, 1, 2, 3].map(|column| number(&point[column]));
            scene.settings = scene.settings.grid(grid([x, y, z], 1.0, [1; 3])).gaussian_cutoff(f64::INFINITY);
            for precision in PRECISIONS {
                let got = scene.density(&mut scene.plan(target.device(), precision).unwrap()).unwrap().values[0];
                let context = format!("{name}, {precision:?}, {point}");
                assert_small(&context, f64::from(got) - expected, 1.0, density_tolerance(expected, precision));
            }
        }
    }
}
