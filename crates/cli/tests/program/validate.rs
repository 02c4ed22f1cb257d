//! `molkern validate` and `--precision exact`.

use std::fs;

use serde_json::Value;

use crate::interface::assert_results_listed;
use crate::sandbox::{Sandbox, assert_close, expect_status, number};

fn entries<'a>(report: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> {
    report[key].as_array().unwrap().iter()
}

#[test]
fn every_backend_present_passes_and_the_absent_are_named() {
    let sandbox = Sandbox::new();
    let (table, _) = sandbox.succeed("validate -o report.json -o report.csv");
    let report: Value = serde_json::from_str(&sandbox.read("report.json")).unwrap();
    assert_results_listed("validate", [(report.clone(), sandbox.read("report.csv"))]);
    assert!(report["passed"] == true && entries(&report, "checks").all(|check| check["passed"] == true));
    assert!(table.contains(&format!("numerics version {}", molkern::NUMERICS_VERSION)));
    assert!(entries(&report, "digests").all(|digest| table.contains(digest["digest"].as_str().unwrap())));
    for name in ["cpu", "cuda", "hip"] {
        assert!(entries(&report, "devices").any(|device| device["name"].as_str().unwrap().starts_with(name)));
    }
    for device in entries(&report, "devices") {
        let own: Vec<_> = entries(&report, "checks").filter(|check| check["backend"] == device["name"]).collect();
        if let Some(reason) = device["reason"].as_str() {
            assert!(own.is_empty() && table.contains(reason) && table.contains("Not run"), "{table}");
            continue;
        }
        for stage in ["exact/list", "exact/pairs", "exact/grid", "exact/transform", "exact/gather", "fast/oracle"] {
            assert!(own.iter().any(|check| check["name"] == format!("salt_water/{stage}")), "{stage}");
        }
        for name in ["surf_auto/exact/mesh", "alchemy_5/exact/whole", "groups/fast/oracle", "atoms/exact/whole"] {
            assert!(own.iter().any(|check| check["name"] == name), "{name}");
        }
    }
}

#[test]
fn a_backend_asked_for_by_name_must_run() {
    let sandbox = Sandbox::new();
    sandbox.fail("validate --backend abacus", 2, &["abacus"]);
    let (json, stderr) = expect_status(&mut sandbox.command("validate --backend hip:999 --json"), 1);
    let report: Value = serde_json::from_str(&json).unwrap();
    let others: Vec<_> = entries(&report, "checks").filter(|check| check["backend"] != "reference").collect();
    assert!(others.len() == 1 && others[0]["backend"] == "hip:999" && others[0]["passed"] == false, "{others:?}");
    assert!(report["passed"] == false && stderr.contains("1 of"), "{stderr}");
}

#[test]
fn exact_output_is_the_same_bytes_for_any_threads_and_skin() {
    let sandbox = Sandbox::new();
    sandbox.write_frames("boxed", &[([4.1, 0.7, -0.3], Some(25.0)), ([3.3, 2.0, 1.1], Some(26.0))]);
    let run = |options: &str| {
        let common = format!("--backend cpu --precision exact {options}");
        let energy = sandbox.json(&format!("energy amber boxed --virial --forces ions.npy {common}"));
        let bench = sandbox.json(&format!("bench --atoms 3k --seconds 0.001 --forces water.npy {common}"));
        for report in [&energy, &bench] {
            assert!(
                report["settings"]["precision"] == "exact" && report["numerics_version"] == molkern::NUMERICS_VERSION
            );
        }
        (energy["frames"].to_string(), ["ions.npy", "water.npy"].map(|name| fs::read(sandbox.path(name)).unwrap()))
    };
    assert!(run("--threads 1") == run("--threads 7 --skin 2"));
}

#[test]
fn the_demo_takes_either_precision() {
    let sandbox = Sandbox::new();
    let [one, three, fast] = ["--precision exact --threads 1", "--precision exact --threads 3", ""]
        .map(|options| sandbox.json(&format!("demo --atoms 1 --backend cpu {options}")));
    assert!(one["frames"] == three["frames"] && one["frames"] != fast["frames"]);
    assert_close(number(&one["frames"][0]["total"]), number(&fast["frames"][0]["total"]), 1e-5);
    assert!(fast["settings"]["precision"] == "fast" && fast["numerics_version"].is_null());
}
