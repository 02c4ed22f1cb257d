//! Atoms, from the ordinary to the awkward.

use std::f64::consts::PI;

use molkern_core::vector::{dot, norm, sub};
use molkern_crosscheck::oracle::agreement_of_normals;

use super::*;
use crate::compare::assert_small;

crate::cases![
    surface_of_one_atom_is_a_sphere,
    surface_of_few_atoms_fills_no_idle_lane,
    surface_of_random_scenes_matches_the_oracle,
    surface_cutoff_is_a_box_with_an_open_edge,
    surface_direct_and_binned_differ_by_the_dropped_tail,
    surface_ignores_zero_radii_and_keeps_tiny_ones,
    surface_with_one_huge_radius,
    surface_with_hundreds_of_wide_atoms,
    surface_of_crowded_atoms,
    surface_gathers_from_dozens_of_rows_of_bins,
    surface_far_from_the_origin,
    surface_counts_atoms_outside_a_given_grid,
    surface_at_a_low_isovalue_is_not_clipped,
    surface_on_thin_grids,
    surface_above_the_maximum_is_empty,
    surface_of_one_colour_has_exactly_that_colour,
    surface_colours_stay_in_range,
];

fn surface_of_one_atom_is_a_sphere(target: &Target) {
    let (centre, radius, spacing) = ([0.13, -0.4, 0.27], 2.0016, few_or_many(target, 0.5, 0.2));
    let scene = scene_of([(centre, 1.7)], SurfaceSettings::new().spacing(spacing));
    // A chord across a cell falls short of the sphere by up to 3/8 of this, and interpolation adds or takes an eighth.
    let coarseness = (spacing / radius).powi(2);
    for Outcome { meshed: Meshed { mesh, area, volume, .. }, .. } in checked(target, &scene, "one atom") {
        assert_eq!(mesh.triangles.len(), 2 * mesh.vertices.len() - 4);
        for (vertex, normal) in mesh.vertices.iter().zip(&mesh.normals) {
            let outward = sub(vertex.map(f64::from), centre);
            assert_small("the radius", norm(outward) - radius, radius, coarseness / 8.0);
            assert!(dot(outward, normal.map(f64::from)) / norm(outward) > 0.999);
        }
        assert!(agreement_of_normals(&mesh) > 1.0 - 2.0 * coarseness);
        assert_small("the area", area / (4.0 * PI * radius.powi(2)) - 1.0, 1.0, coarseness / 2.0);
        assert_small("the volume", volume / (4.0 / 3.0 * PI * radius.powi(3)) - 1.0, 1.0, coarseness);
    }
}

fn surface_of_few_atoms_fills_no_idle_lane(target: &Target) {
    for atoms in [0, 1, 2, 31, 32, 33, 63, 64, 65] {
        let settings = if atoms < 32 { SurfaceSettings::new() } else { on_grid([8, 7, 8]) };
        let scene = cloud(atoms as u64, atoms, [6.0; 3], settings);
        let scene = if atoms % 2 == 0 { colored(scene) } else { scene };
        for Outcome { meshed, .. } in checked(target, &scene, &format!("{atoms} atoms")) {
            assert_eq!(meshed.mesh.vertices.is_empty(), atoms == 0);
        }
    }
}

fn surface_of_random_scenes_matches_the_oracle(target: &Target) {
    for seed in 0..few_or_many(target, 6, 30) {
        let mut rng = seeded(seed);
        let (sides, spacing) = ([40.0, 14.0, 14.0].map(|most| rng.random_range(1.0..most)), rng.random_range(0.6..1.5));
        let mut settings = SurfaceSettings::new().spacing(spacing).isovalue(rng.random_range(0.1..1.2));
        settings = settings.radius_scale(rng.random_range(0.6..1.5)).gaussian_cutoff(rng.random_range(1.0..6.0));
        if seed % 3 == 0 {
            let origin = [(); 3].map(|()| rng.random_range(-3.0..3.0));
            settings = settings.grid(grid(origin, spacing, sides.map(|side| 1 + (side / spacing) as usize)));
        }
        let mut scene = cloud(seed, rng.random_range(1..few_or_many(target, 30, 150)), sides, settings);
        scene.positions.iter_mut().for_each(|position| position.rotate_left(seed as usize % 3));
        checked(target, &if seed % 2 == 0 { colored(scene) } else { scene }, &format!("seed {seed}"));
    }
}

/// The box's faces fall on points, on and beside the seams of any blocks of 8 or 16.
fn surface_cutoff_is_a_box_with_an_open_edge(target: &Target) {
    // An f32 loses the smaller nudges from a position, but not from a distance.
    for (turn, nudge) in [0.0, 1e-5, -1e-5, 4e-7, -4e-7, 4e-7, -4e-7].into_iter().enumerate() {
        let centre = [0, 1, 2].map(|k| [12, 11, 4][(k + turn) % 3]);
        let position = centre.map(|index| f64::from(index) + nudge);
        let scene = scene_of([(position, 2.0)], on_grid([18; 3]).gaussian_cutoff(2.0));
        for Outcome { density, .. } in checked(target, &scene, "a box") {
            for (at, &value) in density.values.iter().enumerate() {
                let point = point_at([18; 3], at);
                let is_reached = (0..3).all(|k| (point[k] as f64 - position[k]).abs() < 4.0);
                assert_eq!(value > 0.0, is_reached, "point {point:?} from {position:?}");
            }
        }
    }
}

fn surface_direct_and_binned_differ_by_the_dropped_tail(target: &Target) {
    let with = |cutoff| colored(cloud(1, 20, [20.0, 7.0, 7.0], on_grid([22, 8, 9]).gaussian_cutoff(cutoff)));
    let [direct, wide, binned] = [f64::INFINITY, 13.0, 4.0].map(|cutoff| checked(target, &with(cutoff), "a cutoff"));
    assert_same(&direct[0], &wide[0], "exact, where the dropped terms round to zero");
    for (direct, binned) in direct.iter().zip(&binned) {
        let tails = direct.density.values.iter().zip(&binned.density.values).map(|(all, near)| (all - near).abs());
        let longest = f64::from(tails.fold(0.0, f32::max));
        assert!(longest > 1e-5 && longest < 20.0 * (-8f64).exp(), "{longest}");
    }
}

fn surface_ignores_zero_radii_and_keeps_tiny_ones(target: &Target) {
    let atoms = [([2.0; 3], 0.0), ([4.0, 1.0, 3.0], 1e-3), ([5.0, 3.0, 2.0], 1e-25), ([1.5, 3.5, 2.5], 1e-3)];
    let near_a_point = [([6.0 + 1e-6, 0.0, 1.0], 1e-6), ([0.0, 0.0, 4.02], 0.01), ([1e7; 3], 0.0)];
    for settings in [on_grid([9, 5, 5]), on_grid([9, 5, 5]).gaussian_cutoff(f64::INFINITY), SurfaceSettings::new()] {
        let scene = colored(scene_of(atoms.into_iter().chain(near_a_point), settings));
        for Outcome { meshed, .. } in checked(target, &scene, "tiny radii") {
            assert_eq!(meshed.mesh.vertices.len(), 3 * 6);
        }
    }
    for Outcome { density, .. } in checked(target, &scene_of(atoms[..1].to_vec(), SurfaceSettings::new()), "radius 0") {
        assert!(density.values.iter().all(|&value| value == 0.0));
    }
}

fn surface_with_one_huge_radius(target: &Target) {
    for (position, radius) in [([20.0, 3.0, 5.0], 12.0), ([-9e4, 5e4, 2e4], 1e5)] {
        let mut scene = colored(cloud(2, 20, [40.0, 9.0, 9.0], on_grid([41, 10, 9]).isovalue(0.9)));
        (scene.positions[7], scene.radii[7]) = (position, radius);
        checked(target, &scene, &format!("radius {radius}"));
    }
}

fn surface_with_hundreds_of_wide_atoms(target: &Target) {
    let (atoms, shape) = few_or_many(target, (560, [12, 5, 4]), (1500, [40, 20, 12]));
    let mut scene = cloud(3, atoms, [60.0, 30.0, 30.0], on_grid(shape).isovalue(atoms as f64 / 60.0));
    scene.radii.iter_mut().step_by(2).for_each(|radius| *radius *= 20.0);
    for Outcome { meshed, .. } in checked(target, &scene, "wide and narrow") {
        assert!(!meshed.mesh.vertices.is_empty());
    }
}

/// A reach of 8 spacings is where a block of points has the most bins around it.
fn surface_gathers_from_dozens_of_rows_of_bins(target: &Target) {
    let mut scene = colored(cloud(9, 70, [3.0, 40.0, 40.0], on_grid([3, 40, 40]).isovalue(1.0)));
    scene.radii.fill(2.0);
    scene.radii[40] = 30.0;
    checked(target, &scene, "a sheet");
}

/// A density of 4096 overfills 32 bits of `exact`'s units, and so do the sums of the colours.
fn surface_of_crowded_atoms(target: &Target) {
    let atoms = few_or_many(target, 4400, 9000);
    let mut scene =
        cloud(4, atoms, [0.05; 3], SurfaceSettings::new().grid(grid([-1.0; 3], 1.0, [4, 3, 3])).isovalue(900.0));
    scene.colors = Some((0..atoms).map(|atom| [if atom == 0 { 0 } else { 255 }, atom as u8, 7]).collect());
    for Outcome { density, .. } in checked(target, &scene, "a crowd") {
        assert!(density.values.iter().any(|&value| value > 4096.0));
    }
}

fn surface_far_from_the_origin(target: &Target) {
    let near = cloud(5, 8, [5.0; 3], SurfaceSettings::new());
    let [expected, _] = checked(target, &near, "at the origin");
    for shift in [[-2000.0, 1000.0, -17.0], [9e7, -9e7, 1e6]] {
        let far = Scene { positions: near.positions.iter().map(|&at| sub(at, shift)).collect(), ..near.clone() };
        for Outcome { meshed, .. } in checked(target, &far, &format!("moved by {shift:?}")) {
            // A few steps along each edge, of 65,536.
            assert_small("the area", meshed.area - expected.meshed.area, meshed.area, 1e-4);
            assert_small("the volume", meshed.volume - expected.meshed.volume, meshed.volume, 1e-4);
        }
    }
}

fn surface_counts_atoms_outside_a_given_grid(target: &Target) {
    let beyond = |axis: usize, place: f64| std::array::from_fn(|k| if k == axis { place } else { 4.2 });
    let places = [-1e8, -5e4, -30.0, -5.9, -0.7, 9.8, 14.9, 40.0, 3e9 / 64.0, 1e8];
    let atoms = (0..3).flat_map(|axis| places.map(|place| (beyond(axis, place), 1.5)));
    let mut scene = colored(scene_of(atoms.chain([([-1.0; 3], 2.0), ([1e8; 3], 1.0)]), on_grid([10; 3])));
    for Outcome { meshed, .. } in checked(target, &scene, "around the grid") {
        assert!(meshed.volume > 0.0);
    }
    // Here the far atoms are more spacings away than 32 bits can count.
    scene.settings = scene.settings.grid(grid([-0.4, 4.0, 4.0], 1e-3, [9, 3, 3]));
    checked(target, &scene, "around a fine grid");
    scene.settings = scene.settings.grid(grid([500.0; 3], 1.0, [9; 3]));
    for Outcome { meshed, .. } in checked(target, &scene, "out of reach") {
        assert!(meshed.mesh.vertices.is_empty());
    }
}

fn surface_at_a_low_isovalue_is_not_clipped(target: &Target) {
    for (precision, isovalue) in [(Precision::Exact, 1e-4), (Precision::Fast, 1e-4), (Precision::Fast, 1e-20)] {
        let settings = SurfaceSettings::new().isovalue(isovalue);
        let lone = checked_in(precision, target, &scene_of([([0.3; 3], 1.0)], settings), "one atom").meshed;
        let radius = (-2.0 * isovalue.ln()).sqrt();
        // So steep a tail puts a vertex anywhere on its edge.
        let is_near = |vertex: &[f32; 3]| (norm(sub(vertex.map(f64::from), [0.3; 3])) - radius).abs() < 1.0;
        assert!(lone.volume > 0.0 && lone.mesh.vertices.iter().all(is_near));
        // Together these pass the isovalue well beyond where one does.
        let heap = cloud(6, 12, [0.1; 3], settings.gaussian_cutoff(f64::INFINITY));
        checked_in(precision, target, &if precision == Precision::Fast { colored(heap) } else { heap }, "a heap");
    }
}

fn surface_on_thin_grids(target: &Target) {
    for planes in 1..=7 {
        for axis in few_or_many(target, planes % 3..planes % 3 + 1, 0..3) {
            let shape = std::array::from_fn(|k| if k == axis { planes } else { 9 });
            let scene = colored(cloud(planes as u64, 8, shape.map(|n| n as f64 - 1.0), on_grid(shape)));
            checked(target, &scene, &format!("{shape:?}"));
        }
    }
}

fn surface_above_the_maximum_is_empty(target: &Target) {
    let scene = colored(cloud(7, 5, [4.0; 3], SurfaceSettings::new().isovalue(5.5)));
    for Outcome { meshed: Meshed { mesh, area, volume, .. }, .. } in checked(target, &scene, "nothing inside") {
        assert!(mesh.vertices.is_empty() && mesh.triangles.is_empty() && mesh.colors == Some(Vec::new()));
        assert_eq!([area, volume], [0.0; 2]);
    }
}

fn surface_of_one_colour_has_exactly_that_colour(target: &Target) {
    let (mut scene, [first, second]) = (cloud(8, 12, [5.0; 3], on_grid([20, 6, 6])), [[255, 1, 77], [3, 254, 78]]);
    scene.colors = Some(vec![first; 12]);
    for Outcome { density, meshed } in checked(target, &scene, "one colour") {
        assert!(density.colors.iter().chain(&meshed.mesh.colors).flatten().all(|&color| color == first));
    }
    // Out of each other's reach, two groups keep their own.
    scene.positions[6..].iter_mut().for_each(|position| position[0] += 14.0);
    scene.colors = Some([[first; 6], [second; 6]].concat());
    for Outcome { meshed: Meshed { mesh, .. }, .. } in checked(target, &scene, "two colours") {
        let expected = mesh.vertices.iter().map(|vertex| if vertex[0] < 9.5 { first } else { second });
        assert!(expected.eq(mesh.colors.unwrap()));
    }
}

/// At the least isovalue of `exact`, rounding alone would carry a mean past the greatest colour.
fn surface_colours_stay_in_range(target: &Target) {
    let mut scene = cloud(10, 12, [3.0; 3], SurfaceSettings::new().isovalue(1e-4));
    scene.colors = Some((0..12).map(|atom| if atom == 0 { [20, 0, 1] } else { [200, 131, 255] }).collect());
    let got = fresh(&scene, target.device(), Precision::Exact);
    assert_same(&got, &fresh(&scene, &reference(), Precision::Exact), "a low isovalue");
    let mut colors = got.density.colors.iter().chain(&got.meshed.mesh.colors).flatten();
    assert!(colors.all(|&[red, green, blue]| (20..=200).contains(&red) && green <= 131 && blue >= 1));
}
