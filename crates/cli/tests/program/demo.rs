//! `molkern demo` and `molkern devices`.

use std::f64::consts::PI;

use serde_json::json;

use crate::interface::assert_results_listed;
use crate::sandbox::{Sandbox, assert_close, number};
use crate::surface_pictures::{Picture, is_red};

#[test]
fn the_demo_is_liquid_water_at_any_size() {
    let sandbox = Sandbox::new();
    let [small, large] = ["1", "6k"].map(|atoms| sandbox.json(&format!("demo --atoms {atoms}")));
    assert_eq!([number(&small["atoms"]), number(&large["atoms"])], [1516.0, 6064.0]);
    let total = number(&small["frames"][0]["total"]);
    assert_close(number(&large["frames"][0]["total"]), 4.0 * total, 1e-4);
    // TIP3P has about −9.6 kcal/mol per molecule, and dissolving a pair of these ions from afar gives about −185.
    assert_close(total, -9.6 * 502.0 - 185.0 * 5.0, 0.03);
    assert!(number(&small["force_error"]) < 5.0 * number(&small["settings"]["ewald_tolerance"]));
}

#[test]
fn the_demo_shows_the_structure_of_water() {
    let sandbox = Sandbox::new();
    let (table, _) = sandbox.succeed("demo --atoms 1 -o demo.json -o demo.svg -o demo.csv -o demo.png");
    assert!(sandbox.path("demo.png").exists() && !sandbox.path("molkern-demo.png").exists());
    let report: serde_json::Value = serde_json::from_str(&sandbox.read("demo.json")).unwrap();
    assert_results_listed("demo", [(report.clone(), sandbox.read("demo.csv"))]);
    let rdf = &report["rdfs"][0];
    // TIP3P peaks at 2.77 Å with g near 2.7, and has about five neighbours within 3.5 Å.
    assert_close(number(&rdf["first_peak"]["r"]), 2.77, 0.03);
    assert_close(number(&rdf["first_peak"]["g"]), 2.7, 0.1);
    assert_eq!(rdf["edges"][28], 3.5);
    assert_close(number(&rdf["coordination"][27]), 5.1, 0.1);
    assert!(table.contains("neighbours within 3.500 Å") && table.contains('█'), "{table}");
    assert!(sandbox.read("demo.svg").contains("g(r)") && sandbox.read("demo.csv").lines().count() == 2);
}

#[test]
fn the_demo_draws_a_droplet_and_replaces_no_file() {
    let sandbox = Sandbox::new();
    sandbox.write("molkern-demo.png", "mine");
    // The second run finds its own picture, and adds no other.
    for _ in 0..2 {
        let surface = &sandbox.json("demo --atoms 1")["surface"];
        assert_eq!(surface["pictures"], json!(["molkern-demo-2.png"]));
        // Water has 0.1 atoms in each Å³.
        assert_close(number(&surface["atoms"]), 0.1 * 4.0 / 3.0 * PI * 11f64.powi(3), 0.1);
    }
    assert_eq!(sandbox.read("molkern-demo.png"), "mine");
    let picture = Picture::read(&sandbox, "molkern-demo-2.png");
    assert!(picture.count(is_red) > picture.pixels.len() / 20);
}

/// A folder that has been removed refuses files even to the superuser.
#[cfg(target_os = "linux")]
#[test]
fn the_demo_runs_where_it_cannot_write() {
    let sandbox = Sandbox::new();
    let script = r#"mkdir gone && cd gone && rmdir ../gone && exec "$0" demo --atoms 1"#;
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", script, env!("CARGO_BIN_EXE_molkern")]).current_dir(sandbox.path(""));
    let (table, notices) = crate::sandbox::expect_status(&mut shell, 0);
    assert!(table.contains("droplet") && !table.contains("Picture"), "{table}");
    assert!(notices.contains("cannot write molkern-demo.png"), "{notices}");
}

#[test]
fn devices_explain_themselves() {
    let sandbox = Sandbox::new();
    let (report, (table, _)) = (sandbox.json("devices"), sandbox.succeed("devices"));
    let devices = report["devices"].as_array().unwrap();
    assert!(devices[0]["name"] == "cpu" && devices[0]["available"] == true);
    assert!(devices[1]["name"].as_str().unwrap().starts_with("cuda"));
    assert!(devices.iter().any(|device| device["name"] == report["backend"] && device["available"] == true));
    for device in devices.iter().filter(|device| device["available"] == false) {
        let reason = device["reason"].as_str().unwrap();
        assert!(!reason.is_empty() && table.contains(reason));
    }
}
