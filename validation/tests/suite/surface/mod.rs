//! Densities and isosurfaces. Every result is held to the oracle, and in `exact` to the reference's bits.

pub mod densities;
pub mod fields;
pub mod large;
pub mod plans;
pub mod refusals;
pub mod sharing;
pub mod slabs;

use molkern::{Device, Grid, Precision, Result, Surface, SurfaceSettings};
use molkern_core::vector::Vector;
use molkern_crosscheck::oracle::point_at;
use molkern_crosscheck::surface::{Field, Meshed, Outcome, Scene, reference};
use rand::Rng;

use crate::system::seeded;
use crate::targets::{Kind, Target};

pub const PRECISIONS: [Precision; 2] = [Precision::Exact, Precision::Fast];

pub fn grid(origin: Vector, spacing: f64, shape: [usize; 3]) -> Grid {
    Grid::new(origin, spacing, shape).unwrap()
}

/// Settings for a grid that starts at zero, with points 1 Å apart.
fn on_grid(shape: [usize; 3]) -> SurfaceSettings {
    SurfaceSettings::new().grid(grid([0.0; 3], 1.0, shape))
}

/// The first for emulators, which are slow.
fn few_or_many<T>(target: &Target, few: T, many: T) -> T {
    if target.kind == Kind::Emulator { few } else { many }
}

fn scene_of(atoms: impl IntoIterator<Item = (Vector, f64)>, settings: SurfaceSettings) -> Scene {
    let (positions, radii) = atoms.into_iter().unzip();
    Scene { positions, radii, colors: None, settings }
}

/// Atoms of radii from 0.5 to 0.9 Å, in a box that starts at zero.
fn cloud(seed: u64, atoms: usize, sides: Vector, settings: SurfaceSettings) -> Scene {
    let mut rng = seeded(seed);
    scene_of((0..atoms).map(|_| (sides.map(|side| side * rng.random::<f64>()), rng.random_range(0.5..0.9))), settings)
}

fn random_colors(count: usize) -> Option<Vec<[u8; 3]>> {
    let mut rng = seeded(count as u64);
    Some((0..count).map(|_| [rng.random(), rng.random_range(90..200), rng.random()]).collect())
}

fn colored(scene: Scene) -> Scene {
    Scene { colors: random_colors(scene.radii.len()), ..scene }
}

fn field_of(shape: [usize; 3], isovalue: f64, mut value: impl FnMut([usize; 3]) -> f32) -> Field {
    let grid = grid([-3.25, 0.1, 7.0], 0.7, shape);
    Field { grid, values: (0..grid.points()).map(|at| value(point_at(shape, at))).collect(), colors: None, isovalue }
}

fn noise(seed: u64, shape: [usize; 3]) -> Field {
    let mut rng = seeded(seed);
    field_of(shape, 0.5, |_| rng.random())
}

fn painted(field: Field) -> Field {
    Field { colors: random_colors(field.values.len()), ..field }
}

#[track_caller]
pub fn agree<T>(finding: Result<T, String>, context: &str) -> T {
    match finding {
        Ok(value) => value,
        Err(fault) => panic!("{context}: {fault}"),
    }
}

#[track_caller]
fn fresh(scene: &Scene, device: &Device, precision: Precision) -> Outcome {
    Outcome::of(scene, &mut scene.plan(device, precision).unwrap()).unwrap()
}

#[track_caller]
fn assert_same(got: &Outcome, expected: &Outcome, context: &str) {
    agree(got.same_as(expected), context);
}

/// Runs a scene, and holds the results to all that they can be held to.
#[track_caller]
fn checked_in(precision: Precision, target: &Target, scene: &Scene, context: &str) -> Outcome {
    let (got, context) = (fresh(scene, target.device(), precision), &format!("{context}, {precision:?}"));
    if precision == Precision::Exact {
        assert_same(&got, &fresh(scene, &reference(), precision), context);
    }
    agree(scene.check_density(&got.density, precision), context);
    agree(scene.check_mesh(&got.meshed, &got.density), context);
    let (settings, shape) = (scene.settings.resolve().unwrap(), got.density.grid.shape());
    if settings.grid.is_none() {
        let on_face = |at: usize| (0..3).any(|k| [0, shape[k] - 1].contains(&point_at(shape, at)[k]));
        let is_clipped = |(at, &value): (usize, &f32)| value > settings.isovalue as f32 && on_face(at);
        assert!(!got.density.values.iter().enumerate().any(is_clipped), "{context}: the automatic grid clips");
    }
    got
}

/// The same in both precisions.
#[track_caller]
fn checked(target: &Target, scene: &Scene, context: &str) -> [Outcome; 2] {
    [checked_in(PRECISIONS[0], target, scene, context), checked_in(PRECISIONS[1], target, scene, context)]
}

#[track_caller]
fn assert_right(got: &Meshed, field: &Field, context: &str) {
    agree(got.same_as(&field.mesh_on(&reference()).unwrap()), context);
    agree(got.check(&field.samples()), context);
}

#[track_caller]
fn extracted(target: &Target, field: &Field, context: &str) -> Meshed {
    let got = field.mesh_on(target.device()).unwrap();
    assert_right(&got, field, context);
    got
}
