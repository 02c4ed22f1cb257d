//! g(r) and the coordination number. They are the host's work, so most of these run on the CPU alone.

use std::f64::consts::PI;

use molkern::Cell;

use super::*;
use crate::compare::assert_refused;
use crate::system::cube;

crate::cases![
    rdf_of_one_pair_has_its_closed_form,
    rdf_of_an_ideal_gas_tends_to_one: Cpu,
    rdf_without_a_cell_has_no_g,
    rdf_counts_frames_with_an_empty_selection,
];

fn rdf_of_one_pair_has_its_closed_form(target: &Target) {
    let frame = |distance, edge| Scene::new([[0.0; 3], [0.0, distance, 0.0]], Some(cube(edge)));
    let result = checked(target, &bins(1.0, 3.0, 2), &[frame(1.5, 10.0), frame(2.5, 20.0), frame(0.5, 30.0)], "a pair");
    let expected = [1000.0 / 7.0, 8000.0 / 19.0].map(|ratio| ratio / (3.0 * 4.0 / 3.0 * PI));
    assert!(result.g().unwrap().iter().zip(expected).all(|(g, expected)| (g / expected - 1.0).abs() < 1e-14));
    assert_eq!((result.coordination(), result.frames()), (&[2.0 / 3.0, 1.0][..], 3));
}

fn rdf_of_an_ideal_gas_tends_to_one(target: &Target) {
    let skewed =
        |scale: f64| Cell::from_lengths_and_angles([9.0, 12.0, 16.0].map(|v| scale * v), [70.0, 100.0, 115.0]).unwrap();
    let runs: [(&str, &dyn Fn(u64) -> Scene); 5] = [
        ("20 atoms", &|frame| Scene::gas(frame, 20, cube(12.0))),
        ("molecules left out", &|frame| Scene::gas(frame, 20, cube(12.0)).grouped(|atom| atom / 5)),
        ("overlapping selections", &|frame| Scene::gas(frame, 20, skewed(1.0)).between(0..12, 4..20)),
        ("a changing volume", &|frame| Scene::gas(frame, 20, skewed(1.0 + 0.1 * (frame % 6) as f64))),
        ("a changing count", &|frame| Scene::gas(frame, 2 + frame as usize % 30, cube(10.0 + (frame % 4) as f64))),
    ];
    for (name, scene) in runs {
        let result = run(target.device(), &bins(0.0, 20.0, 20), &(0..2000).map(scene).collect::<Vec<_>>()).unwrap();
        let (g, mut tested) = (result.g().unwrap(), 0);
        for (bin, &count) in result.counts().iter().enumerate().filter(|(_, count)| **count > 200) {
            // Five standard deviations, where each pair may have been counted twice.
            assert!((g[bin] - 1.0).abs() < 5.0 * (2.0 / count as f64).sqrt(), "{name}: g is {} in bin {bin}", g[bin]);
            tested += 1;
        }
        // Half the cell is 6 Å at most, and no image is as far as the last bin.
        assert!(tested > 8 && g[19].is_nan(), "{name}: {g:?}");
    }
}

fn rdf_without_a_cell_has_no_g(target: &Target) {
    let scene = Scene::gas(1, 10, cube(9.0));
    let result = checked(target, &bins(0.0, 20.0, 2), &[scene.clone(), scene.open()], "one frame open");
    assert_refused(result.g(), &["needs a volume", "1 of 2 frames"]);
    assert_eq!(result.coordination()[1], 9.0);
}

fn rdf_counts_frames_with_an_empty_selection(target: &Target) {
    let (scene, bins) = (Scene::gas(2, 10, cube(9.0)).between(0..2, 2..10), bins(0.0, 20.0, 1));
    let scenes = [scene.clone().between(0..2, []), scene.clone(), scene.clone().between([], 2..10)];
    let (result, alone) = (checked(target, &bins, &scenes, "empty frames"), reference(&bins, &[scene]));
    assert_eq!((result.frames(), result.coordination(), result.g()), (3, &[4.0][..], alone.g()));
}
