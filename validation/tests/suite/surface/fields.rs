//! Marching cubes on a caller's values.

use molkern_crosscheck::oracle::agreement_of_normals;
use rand::seq::IndexedRandom;

use super::*;
use crate::compare::assert_small;

crate::cases![
    isosurface_of_every_corner_pattern,
    isosurface_of_random_fields,
    isosurface_of_rows_around_whole_words,
    isosurface_of_a_checkerboard_is_whole,
    isosurface_through_samples_is_closed,
    isosurface_of_a_full_grid_is_its_box,
    isosurface_of_a_hollow_ball_faces_both_ways,
];

/// The 256 patterns side by side, so that the cells between them meet their faces too.
fn isosurface_of_every_corner_pattern(target: &Target) {
    let mut rng = seeded(1);
    let field = field_of([32, 32, 2], 0.0, |[x, y, z]| {
        let is_inside = (y / 2 * 16 + x / 2) >> (4 * z + 2 * (y % 2) + x % 2) & 1 == 1;
        rng.random_range(0.01..1.0) * if is_inside { 1.0 } else { -1.0 }
    });
    extracted(target, &field, "every pattern");
}

/// Samples to draw from, with an isovalue that is one of them.
const FEW_VALUED: [(&[f32], f32); 5] = [
    (&[0.0, 1.0, 2.0], 1.0),
    (&[-0.0, 0.0, 1.0, -1.0], 0.0),
    (&[0.0, 1e-45, 3e-45, -1e-45, 1e-39], 1e-45),
    (&[-1e30, 1e30, 1e-40, -3.0, 0.0], -3.0),
    (&[0.99999994, 1.0, 1.0000001], 1.0),
];

fn random_field(seed: u64, shape: [usize; 3]) -> Field {
    let mut rng = seeded(seed);
    let field = match FEW_VALUED.get(seed as usize % 9) {
        Some(&(values, isovalue)) => field_of(shape, isovalue.into(), |_| *values.choose(&mut rng).unwrap()),
        None => {
            let (scale, level) = ([1.0, 1e30, 1e-41, 1.0][seed as usize % 9 - 5], rng.random_range(-0.95..0.95));
            field_of(shape, level * f64::from(scale), |_| scale * rng.random_range(-1.0..1.0))
        }
    };
    if seed.is_multiple_of(2) { painted(field) } else { field }
}

fn isosurface_of_random_fields(target: &Target) {
    let mut isosurface = target.device().plan_isosurface().unwrap();
    for seed in 0..few_or_many(target, 36, 270) {
        let mut rng = seeded(!seed);
        let shape = [(); 3].map(|()| *[1, 1, 2, 3, 4, 5, 7, 8, 9].choose(&mut rng).unwrap());
        let (field, thickness) = (random_field(seed, shape), rng.random_bool(0.3).then(|| rng.random_range(1..6)));
        isosurface.set_slab_thickness(thickness);
        let context = format!("seed {seed}, {shape:?}, slabs of {thickness:?}");
        assert_right(&field.mesh(&mut isosurface).unwrap(), &field, &context);
    }
}

fn isosurface_of_rows_around_whole_words(target: &Target) {
    for side in (30..=34).chain(62..=66).chain([127, 129, 1057]) {
        for shape in [[side, 3, 2], [1, side, 2], [2, 1, side]].into_iter().take(few_or_many(target, 1, 3)) {
            extracted(target, &random_field(side as u64, shape), &format!("{shape:?}"));
        }
        // Only the ends of a row are inside, or only its ends are not.
        let ends = field_of([side, 2, 1], 0.5, |[x, y, _]| f32::from((x == 0 || x == side - 1) == (y == 0)));
        extracted(target, &ends, &format!("the ends of {side}"));
    }
}

fn isosurface_of_a_checkerboard_is_whole(target: &Target) {
    let shape = few_or_many(target, [35, 6, 5], [67, 20, 13]);
    for parity in 0..2 {
        let field = painted(field_of(shape, 0.5, |[x, y, z]| ((x + y + z + parity) % 2) as f32));
        let inside = field.values.iter().filter(|&&value| value > 0.5).count();
        assert_eq!(extracted(target, &field, "a checkerboard").mesh.vertices.len(), 6 * inside);
    }
}

fn isosurface_through_samples_is_closed(target: &Target) {
    let peak = |point: [usize; 3]| 9.0 - point.map(|index| index.abs_diff(4)).iter().sum::<usize>() as f32;
    let octahedron = extracted(target, &field_of([9; 3], 6.0, peak), "through samples");
    // Vertices stay a thousandth of a spacing inside, of three.
    assert_small("the volume", octahedron.volume / (36.0 * 0.7f64.powi(3)) - 1.0, 1.0, 2e-3);
    assert!(extracted(target, &field_of([9; 3], 9.0, peak), "at the maximum").mesh.vertices.is_empty());
}

fn isosurface_of_a_full_grid_is_its_box(target: &Target) {
    let (meshed, sides) = (extracted(target, &field_of([33, 4, 3], -2.0, |_| -1.0), "full"), [32.0, 3.0, 2.0]);
    let volume = |margin: f64| sides.iter().map(|side| 0.7 * (side + margin)).product::<f64>();
    assert!((volume(0.0)..volume(2.0 / 1024.0)).contains(&meshed.volume));
    assert_eq!(meshed.mesh.triangles.len(), 2 * meshed.mesh.vertices.len() - 4);
}

fn isosurface_of_a_hollow_ball_faces_both_ways(target: &Target) {
    let radius = |point: [usize; 3]| point.map(|index| (index as f32 - 9.4).powi(2)).iter().sum::<f32>().sqrt();
    let meshed = extracted(target, &field_of([20; 3], -4.0, |point| -(radius(point) - 6.0).powi(2)), "a shell");
    assert_eq!(meshed.mesh.triangles.len(), 2 * meshed.mesh.vertices.len() - 8);
    assert!(agreement_of_normals(&meshed.mesh) > 0.9);
    // Interpolating this parabola moves each wall by up to a sixteenth of a spacing, of four, and so do chords.
    let exact = 4.0 / 3.0 * std::f64::consts::PI * (512.0 - 64.0) * 0.7f64.powi(3);
    assert_small("the volume", meshed.volume - exact, exact, 0.04);
}
