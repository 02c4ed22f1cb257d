//! `molkern energy` on real systems, against independent results.
//!
//! Run with `--ignored`. MOLKERN_TEST_DATA names the folder of cases, and MOLKERN_TEST_BACKEND the backend.

use std::env;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::sandbox::{Sandbox, assert_close, expect_status, number, read_npy};

/// Each form's name in the reference, and on the command line.
const FORMS: [(&str, &str); 4] =
    [("truncated", "none"), ("switch_charmm", "charmm"), ("force_switch", "force"), ("switch_quintic", "quintic")];

fn check_case(name: &str) {
    let folder = PathBuf::from(env::var_os("MOLKERN_TEST_DATA").expect("MOLKERN_TEST_DATA is not set")).join(name);
    let folder = folder.canonicalize().unwrap();
    let case: Value = serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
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

/// The cutoff and the switch distance are left to the defaults, which are those of the reference.
fn run(folder: &Path, case: &Value, switch: &str) -> (Value, Vec<f64>) {
    let backend = env::var("MOLKERN_TEST_BACKEND").unwrap_or("cpu".into());
    let mesh = &case["elec_production"]["settings"];
    let (alpha, grid) = (&mesh["alpha"], &mesh["grid"]);
    let mut line = format!("energy --backend {backend} --switch {switch} --json --virial --forces f.npy");
    line += &format!(" --alpha {alpha} --grid {},{},{}", grid[0], grid[1], grid[2]);
    if case["box_is_in_coordinate_file"] == false {
        let cell = &case["box_vectors"];
        line += &format!(" --cell {},{},{}", cell[0][0], cell[1][1], cell[2][2]);
    }
    let inputs = &case["inputs"];
    let parameters = inputs["parameters"].as_array().into_iter().flatten();
    let files = parameters.chain([&inputs["topology"], &inputs["coordinates"]]);

    let sandbox = Sandbox::new();
    let (stdout, _) =
        expect_status(sandbox.command(&line).args(files.map(|file| folder.join(file.as_str().unwrap()))), 0);
    let mut report: Value = serde_json::from_str(&stdout).unwrap();
    (report["frames"][0].take(), read_npy(&sandbox.path("f.npy")).unwrap().1)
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

macro_rules! cases {
    ($($name:ident),*) => {$(
        #[test]
        #[ignore = "needs MOLKERN_TEST_DATA"]
        fn $name() {
            check_case(stringify!($name));
        }
    )*};
}

cases!(amber_dhfr_jac, amber_tz2_truncoct, amber_ff14ipq, charmm_ala3_nbfix, charmm_dhfr);
