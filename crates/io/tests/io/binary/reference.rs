//! Real trajectories, against what MDAnalysis reads. Run with `--ignored`; MOLKERN_TEST_DATA names the folder of cases.

use std::path::PathBuf;

use serde_json::{Value, from_value};

use super::*;

#[test]
#[ignore = "needs MOLKERN_TEST_DATA"]
fn real_trajectories_match_an_independent_reader() {
    let data = PathBuf::from(std::env::var_os("MOLKERN_TEST_DATA").expect("MOLKERN_TEST_DATA is not set"));
    let mut checked = 0;
    for folder in ["rdf_ace_tip3p", "rdf_cobrotoxin", "rdf_tz2_truncoct"].map(|name| data.join(name)) {
        let case: Value = serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
        for (name, expected) in case["trajectories"].as_object().unwrap() {
            let outcome = read_paths(&[folder.join(case["topology"].as_str().unwrap()), folder.join(name)], ":", 2);
            assert_eq!(outcome.error, None);
            let frames = outcome.frames;
            assert_eq!(frames.len(), expected["n_frames"]);
            // The reference holds a DCD's lengths and angles in single precision.
            let tolerance = if name.ends_with(".dcd") { 1e-5 } else { 0.0 };
            for (frame, key) in [(&frames[0], "first_frame"), (&frames[frames.len() - 1], "last_frame")] {
                assert_eq!(frame.positions.len(), expected["n_atoms"]);
                let ends = ["first_atom", "last_atom"]
                    .map(|atom| from_value::<[f64; 3]>(expected[key][atom].clone()).unwrap());
                assert_eq!([frame.positions[0], frame.positions[frame.positions.len() - 1]], ends, "{name}");
                let vectors: [[f64; 3]; 3] = from_value(expected[key]["box_vectors"].clone()).unwrap();
                for (found, expected) in frame.cell.unwrap().vectors().as_flattened().iter().zip(vectors.as_flattened())
                {
                    assert!((found - expected).abs() <= tolerance, "{name}: {found} is not {expected}");
                }
            }
            for (frame, volume) in frames.iter().zip(expected["volumes"].as_array().unwrap()) {
                assert!((frame.cell.unwrap().volume() / volume.as_f64().unwrap() - 1.0).abs() < 1e-6, "{name}");
            }
            checked += 1;
        }
    }
    assert_eq!(checked, 4);
}
