//! Radial distribution functions of real trajectories, read from their own files.

use molkern::Device;
use molkern::io::{self, FrameSlice, Selection};
use serde_json::Value;

use super::{number, open_case};
use crate::rdf::{Scene, assert_same, bins, run};
use crate::targets::Target;

pub fn data_rdf_ace_tip3p(target: &Target) {
    check_case(target, "rdf_ace_tip3p");
}

pub fn data_large_rdf_cobrotoxin(target: &Target) {
    check_case(target, "rdf_cobrotoxin");
}

pub fn data_large_rdf_tz2_truncoct(target: &Target) {
    check_case(target, "rdf_tz2_truncoct");
}

fn check_case(target: &Target, name: &str) {
    let (folder, case) = open_case(name);
    for (file, trajectory) in case["trajectories"].as_object().unwrap() {
        let files = io::open([case["topology"].as_str().unwrap(), file].map(|file| folder.join(file))).unwrap();
        let frames: Vec<_> = files.frames(FrameSlice::ALL, 1).map(Result::unwrap).collect();
        for (label, expected) in trajectory["rdf"].as_object().unwrap() {
            let [a, b] = ["selection_a", "selection_b"].map(|key| {
                let selection = Selection::parse(expected[key].as_str().unwrap()).unwrap();
                selection.select(files.atoms(), &frames[0].positions, None).unwrap()
            });
            let scene =
                |frame: &io::Frame| Scene::new(frame.positions.clone(), frame.cell).between(a.clone(), b.clone());
            let scenes: Vec<_> = frames.iter().map(scene).collect();
            let bins = bins(0.0, number(&expected["r_max"]), number(&expected["n_bins"]) as usize);
            let [got, on_cpu] = [target.device(), &Device::cpu()].map(|device| run(device, &bins, &scenes).unwrap());
            let context = format!("{file}, {label}");
            assert_same(&got, &on_cpu, &context);
            let moved = moved_across_edges(got.counts(), expected, &context);
            target.report(format_args!("{context}: {moved} of {} pairs moved across an edge", crate::rdf::total(&got)));
        }
    }
}

/// Asserts that no more pairs have crossed an edge than lie near it.
fn moved_across_edges(counts: &[u64], expected: &Value, context: &str) -> u64 {
    let (mut excess, mut moved) = (0, 0);
    for (bin, &count) in counts.iter().enumerate() {
        excess += count as i64 - expected["counts"][bin].as_i64().unwrap();
        assert!(
            excess.abs() <= expected["pairs_near_edge"][bin + 1].as_i64().unwrap(),
            "{context}: {excess} at bin {bin}"
        );
        moved += excess.unsigned_abs();
    }
    moved
}
