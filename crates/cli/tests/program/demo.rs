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
