//! `molkern demo` and `molkern devices`.

use crate::sandbox::{Sandbox, assert_close, number};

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
    let (table, _) = sandbox.succeed("demo --atoms 1 -o demo.json -o demo.svg -o demo.csv");
    let rdf = &serde_json::from_str::<serde_json::Value>(&sandbox.read("demo.json")).unwrap()["rdfs"][0];
    // TIP3P peaks at 2.77 Å with g near 2.7, and has about five neighbours within 3.5 Å.
    assert_close(number(&rdf["first_peak"]["r"]), 2.77, 0.03);
    assert_close(number(&rdf["first_peak"]["g"]), 2.7, 0.1);
    assert_eq!(rdf["edges"][28], 3.5);
    assert_close(number(&rdf["coordination"][27]), 5.1, 0.1);
    assert!(table.contains("neighbours within 3.500 Å") && table.contains('█'), "{table}");
    assert!(sandbox.read("demo.svg").contains("g(r)") && sandbox.read("demo.csv").lines().count() == 2);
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
