//! `molkern energy`, `molkern rdf` and `molkern surface` on real systems, against independent results.
//!
//! Run with `--ignored`. MOLKERN_TEST_DATA names the folder of cases, and MOLKERN_TEST_BACKEND the backend.

use std::env;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::sandbox::{Sandbox, assert_close, expect_status, number, numbers, read_npy};

/// Each form's name in the reference, and on the command line.
const FORMS: [(&str, &str); 4] =
    [("truncated", "none"), ("switch_charmm", "charmm"), ("force_switch", "force"), ("switch_quintic", "quintic")];

pub fn read_case(name: &str) -> (PathBuf, Value) {
    let folder = PathBuf::from(env::var_os("MOLKERN_TEST_DATA").expect("MOLKERN_TEST_DATA is not set")).join(name);
    let folder = folder.canonicalize().unwrap();
    let case: Value = serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
    (folder, case)
}

fn backend() -> String {
    env::var("MOLKERN_TEST_BACKEND").unwrap_or("cpu".into())
}

fn check_energy(name: &str) {
    let (folder, case) = read_case(name);
    let forms: Vec<_> = FORMS.into_iter().filter(|(form, _)| case["lj"].get(form).is_some()).collect();
    assert!(!forms.is_empty());
    for (form, switch) in forms {
        let (frame, forces) = run(&folder, &case, switch);
        assert_close(number(&frame["lj"]), number(&case["lj"][form]["total"]), 1e-5);
        assert_close(number(&frame["electrostatic"]), number(&case["elec_production"]["total"]), 3e-6);

        let stride = number(&case["forces"]["atom_stride"]) as usize;
        let found: Vec<_> = forces.chunks(3).step_by(stride).flatten().copied().collect();
        let parts = [&format!("lj_{form}"), "elec_production"].map(|part| reference_forces(&folder, part));
        let error = relative_error(&found, &parts);
        assert!(error < 1e-5, "{form}: the forces are off by {error:e}");

        if let Some(strain) = case.get("strain_derivative") {
            let parts = [&format!("lj_pairs_{form}"), "lj_one_four", "elec_production_total"];
            let found: Vec<_> = flatten(&frame["virial"]).into_iter().map(|value| -value).collect();
            let error = relative_error(&found, &parts.map(|part| flatten(&strain[part])));
            assert!(error < 1e-4, "{form}: the virial is off by {error:e}");
        }
    }
}

fn run(folder: &Path, case: &Value, switch: &str) -> (Value, Vec<f64>) {
    let sandbox = Sandbox::new();
    let mut report = run_case(&sandbox, folder, case, &format!("energy --switch {switch} --virial --forces f.npy"));
    (report["frames"][0].take(), read_npy(&sandbox.path("f.npy")).unwrap().1)
}

/// The cutoff and the switch distance are left to the defaults, which are those of the reference.
pub fn run_case(sandbox: &Sandbox, folder: &Path, case: &Value, command: &str) -> Value {
    let backend = backend();
    let mesh = &case["elec_production"]["settings"];
    let (alpha, grid) = (&mesh["alpha"], &mesh["grid"]);
    let mut line = format!("{command} --backend {backend} --json");
    line += &format!(" --alpha {alpha} --grid {},{},{}", grid[0], grid[1], grid[2]);
    if case["box_is_in_coordinate_file"] == false {
        let cell = &case["box_vectors"];
        line += &format!(" --cell {},{},{}", cell[0][0], cell[1][1], cell[2][2]);
    }
    let inputs = &case["inputs"];
    let parameters = inputs["parameters"].as_array().into_iter().flatten();
    let files = parameters.chain([&inputs["topology"], &inputs["coordinates"]]);
    let (stdout, _) =
        expect_status(sandbox.command(&line).args(files.map(|file| folder.join(file.as_str().unwrap()))), 0);
    serde_json::from_str(&stdout).unwrap()
}

fn reference_forces(folder: &Path, part: &str) -> Vec<f64> {
    let path = folder.join(format!("forces_{part}.npy"));
    let widened = |_| read_npy::<f32>(&path).unwrap().1.into_iter().map(f64::from).collect();
    read_npy(&path).map_or_else(widened, |(_, values)| values)
}

fn flatten(matrix: &Value) -> Vec<f64> {
    (0..9).map(|index| number(&matrix[index / 3][index % 3])).collect()
}

/// The relative RMS difference between `found` and the sum of `parts`.
fn relative_error(found: &[f64], parts: &[Vec<f64>]) -> f64 {
    assert!(parts.iter().all(|part| part.len() == found.len()));
    let expected = (0..found.len()).map(|index| parts.iter().map(|part| part[index]).sum::<f64>());
    let squared_error: f64 = found.iter().zip(expected.clone()).map(|(a, b)| (a - b).powi(2)).sum();
    (squared_error / expected.map(|value| value * value).sum::<f64>()).sqrt()
}

fn check_rdfs(name: &str) {
    let (folder, case) = read_case(name);
    let mut checked = 0;
    for (trajectory, facts) in case["trajectories"].as_object().unwrap() {
        for (label, expected) in facts["rdf"].as_object().unwrap() {
            let [a, b] = ["selection_a", "selection_b"].map(|key| expected[key].as_str().unwrap());
            let (backend, r_max, bins) = (backend(), &expected["r_max"], &expected["n_bins"]);
            let line = format!("rdf --backend {backend} --a '{a}' --b '{b}' --r-max {r_max} --bins {bins} --json");
            let files = [case["topology"].as_str().unwrap(), trajectory].map(|file| folder.join(file));
            let (stdout, _) = expect_status(Sandbox::new().command(&line).args(files), 0);
            let report: Value = serde_json::from_str(&stdout).unwrap();
            let found = &report["rdfs"][0];
            let sizes = [&found["atoms_a"], &found["atoms_b"], &report["frame_count"]];
            assert_eq!(sizes, [&expected["n_a"], &expected["n_b"], &facts["n_frames"]], "{trajectory}, {label}");
            compare_rdf(found, expected, facts, &format!("{trajectory}, {label}"));
            checked += 1;
        }
    }
    assert!(checked >= 2);
}

fn compare_rdf(found: &Value, expected: &Value, facts: &Value, label: &str) {
    let [counts, g, coordination] = ["counts", "g", "coordination"].map(|key| numbers(&found[key]));
    let [true_counts, true_g, near] =
        ["counts", "g_per_frame_volume", "pairs_near_edge"].map(|key| numbers(&expected[key]));
    assert_eq!(counts.len(), true_counts.len());
    let (mut below, mut truly_below) = (0.0, 0.0);
    for bin in 0..counts.len() {
        (below, truly_below) = (below + counts[bin], truly_below + true_counts[bin]);
        assert!((below - truly_below).abs() <= near[bin + 1], "{label}, bin {bin}: {below} for {truly_below}");
        assert_close(coordination[bin], below / number(&facts["n_frames"]) / number(&expected["n_a"]), 1e-12);
        // A pair that crosses an edge weighs as its frame's volume, which is within a quarter of the mean. The
        // reference is rounded to seven decimals.
        let allowed = 5e-8 + true_g[bin] * (1e-6 + 1.25 * (near[bin] + near[bin + 1]) / true_counts[bin].max(1.0));
        // Even past half the least width, these ranges end before the nearest face cuts a shell.
        assert!((g[bin] - true_g[bin]).abs() <= allowed, "{label}, bin {bin}: g is {}, not {}", g[bin], true_g[bin]);
    }
}

/// Everything but the three settings is left to the defaults. `--nocapture` shows the deviations.
fn check_surfaces(name: &str) {
    let (folder, case) = read_case(name);
    let surfaces = case["surfaces"].as_array().unwrap();
    assert_eq!(surfaces.len(), 3);
    for (surface, format) in surfaces.iter().flat_map(|surface| [(surface, "pdb"), (surface, "mmcif")]) {
        let expected = surface["grids"].as_array().unwrap().iter().find(|grid| grid["spacing"] == 0.5).unwrap();
        let settings =
            format!("--radius-scale {} --isovalue {} --spacing 0.5", surface["radscale"], surface["isovalue"]);
        let line = format!("surface --backend {} {settings} --json", backend());
        let file = folder.join(case["inputs"][format].as_str().unwrap());
        let (stdout, _) = expect_status(Sandbox::new().command(&line).arg(file), 0);
        let found = &serde_json::from_str::<Value>(&stdout).unwrap()["frames"][0];
        assert_eq!(found["atoms"], case["n_atoms"], "{format}");
        for key in ["area", "volume"] {
            let (found, expected) = (number(&found[key]), number(&expected[key]));
            println!("{name} {format} {settings}: the {key} is off by {:+.4}%", 100.0 * (found / expected - 1.0));
            assert_close(found, expected, 0.003);
        }
    }
}

macro_rules! cases {
    ($check:ident: $($name:ident),*) => {$(
        #[test]
        #[ignore = "needs MOLKERN_TEST_DATA"]
        fn $name() {
            $check(stringify!($name));
        }
    )*};
}

cases!(check_surfaces: surface_4lzt, surface_2src);
cases!(check_rdfs: rdf_cobrotoxin, rdf_ace_tip3p, rdf_tz2_truncoct);
cases!(check_energy: amber_dhfr_jac, amber_tz2_truncoct, amber_ff14ipq, charmm_ala3_nbfix, charmm_dhfr);
