//! The reference cases in the folder that MOLKERN_TEST_DATA names.

mod groups;
mod lattice_sums;
mod proteins;
mod rdf;
mod surfaces;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use libtest_mimic::Trial;
use molkern::{Cell, Precision};
use molkern_core::vector::{Matrix, Vector};
use serde_json::Value;

use crate::compare::{assert_same_bits, assert_small};
use crate::domains::{distribute, model_of};
use crate::rig::{Rig, everything};
use crate::targets::Target;
use groups::*;
use lattice_sums::{data_large_madelung, data_large_nist};
use rdf::{data_large_rdf_cobrotoxin, data_large_rdf_tz2_truncoct, data_rdf_ace_tip3p};
use surfaces::{data_large_slow_surface_2src, data_large_slow_surface_4lzt, data_surface_densities_at_points};

/// Each case at its production settings, and over a range of tolerances. The DHFR cases are too large to emulate.
macro_rules! protein_cases {
    ($($folder:literal: $production:ident, $tolerances:ident, $orders:expr;)*) => {
        $(
            fn $production(target: &Target) {
                proteins::Protein::load($folder).check_production(target);
            }

            fn $tolerances(target: &Target) {
                proteins::Protein::load($folder).check_tolerances(target, $orders);
            }
        )*
        crate::cases![
            data_large_slow_groups_amber_tz2_truncoct,
            data_large_slow_groups_charmm_ala3_nbfix,
            data_large_slow_groups_sum_to_the_total,
            data_large_slow_proteins_keep_their_bits_in_domains,
            data_large_madelung,
            data_large_nist,
            data_rdf_ace_tip3p,
            data_large_rdf_cobrotoxin,
            data_large_rdf_tz2_truncoct,
            data_large_slow_surface_2src,
            data_large_slow_surface_4lzt,
            data_surface_densities_at_points,
            $($production, $tolerances),*
        ];
    };
}

protein_cases! {
    "amber_ff14ipq": data_amber_ff14ipq, data_large_tolerances_amber_ff14ipq, 4..=8;
    "amber_tz2_truncoct": data_amber_tz2_truncoct, data_large_tolerances_amber_tz2_truncoct, 4..=8;
    "charmm_ala3_nbfix": data_charmm_ala3_nbfix, data_large_tolerances_charmm_ala3_nbfix, 4..=8;
    "amber_dhfr_jac": data_large_amber_dhfr_jac, data_large_tolerances_amber_dhfr_jac, 5..=5;
    "charmm_dhfr": data_large_slow_charmm_dhfr, data_large_tolerances_charmm_dhfr, 5..=5;
}

/// A truncated octahedron, and a cube.
fn data_large_slow_proteins_keep_their_bits_in_domains(target: &Target) {
    for name in ["amber_tz2_truncoct", "amber_dhfr_jac"] {
        let protein = proteins::Protein::load(name);
        let (system, settings) = (&protein.system, protein.production().precision(Precision::Exact));
        let expected = Rig::new(target.device(), system, settings).run(system, everything()).unwrap();
        for ranks in [1, 2, 3, 4, 8] {
            let (got, _) =
                distribute(target.device(), &model_of(system, settings), (ranks, None), &[(system, everything())]);
            assert_same_bits(&got[0], &expected, &format!("{name} on {ranks} ranks"));
        }
    }
}

/// The oracle itself against the reference data.
pub fn oracle_trials() -> Vec<Trial> {
    let trial = |name: &'static str| {
        Trial::test(format!("oracle::data_{name}"), move || {
            proteins::Protein::load(name).check_oracle();
            Ok(())
        })
    };
    ["amber_tz2_truncoct", "charmm_ala3_nbfix"].map(|name| trial(name).with_ignored_flag(folder().is_none())).into()
}

pub fn folder() -> Option<PathBuf> {
    std::env::var_os("MOLKERN_TEST_DATA").filter(|path| !path.is_empty()).map(PathBuf::from)
}

/// A case's folder and its `expected.json`.
fn open_case(name: &str) -> (PathBuf, Value) {
    let folder = folder().expect("MOLKERN_TEST_DATA is not set").join(name);
    let expected = serde_json::from_str(&read_text(&folder.join("expected.json"))).unwrap();
    (folder, expected)
}

fn open(path: &Path) -> File {
    File::open(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

fn read_text(path: &Path) -> String {
    let (mut file, mut text) = (open(path), String::new());
    match path.extension() {
        Some(extension) if extension == "gz" => flate2::read::GzDecoder::new(file).read_to_string(&mut text).unwrap(),
        _ => file.read_to_string(&mut text).unwrap(),
    };
    text
}

fn read_forces(path: &Path) -> Vec<Vector> {
    let values = match npyz::NpyFile::new(std::io::BufReader::new(open(path))).unwrap().try_data::<f64>() {
        Ok(wide) => wide.map(Result::unwrap).collect::<Vec<_>>(),
        Err(narrow) => narrow.into_vec::<f32>().unwrap().into_iter().map(f64::from).collect(),
    };
    values.as_chunks().0.to_vec()
}

#[track_caller]
fn number(value: &Value) -> f64 {
    value.as_f64().expect("a number in expected.json")
}

fn matrix(value: &Value) -> Matrix {
    [0, 1, 2].map(|row| [0, 1, 2].map(|column| number(&value[row][column])))
}

fn cell_of(case: &Value) -> Cell {
    Cell::new(matrix(&case["box_vectors"])).unwrap()
}

/// Reports errors, each with its name, scale and tolerance, and then asserts them all.
#[track_caller]
fn report_and_assert(target: &Target, context: &str, errors: &[(&str, f64, f64, f64)]) {
    let relative = errors.iter().map(|(what, error, scale, _)| format!("{what} {:.1e}", (error / scale).abs()));
    target.report(format_args!("{context}: {}", relative.collect::<Vec<_>>().join(", ")));
    for &(what, error, scale, tolerance) in errors {
        assert_small(&format!("{context}: {what}"), error, scale, tolerance);
    }
}
