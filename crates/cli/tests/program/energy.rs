//! Values and defaults of `molkern energy`.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::sandbox::{COULOMB, Sandbox, assert_close, number, read_npy};
use crate::trajectories;

/// Caesium chloride's Madelung constant, for the distance between neighbours.
const MADELUNG: f64 = 1.762_674_773;

fn lattice_energy(edge: f64) -> f64 {
    -MADELUNG * COULOMB / (0.5 * 3f64.sqrt() * edge)
}

#[test]
fn two_ions_give_the_analytic_energy_force_and_virial() {
    let sandbox = Sandbox::new();
    for files in ["amber near", "near prm psf"] {
        let frame = &sandbox.json(&format!("energy {files} --virial --forces f.npy"))["frames"][0];
        assert_close(number(&frame["lj"]), -0.25, 1e-5);
        assert_close(number(&frame["electrostatic"]), -COULOMB / 4.0, 1e-6);
        assert_close(number(&frame["total"]), -0.25 - COULOMB / 4.0, 1e-6);
        assert_close(number(&frame["virial"][0][0]), -COULOMB / 4.0, 1e-5);
        let (shape, forces) = read_npy::<f64>(&sandbox.path("f.npy")).unwrap();
        assert_eq!(shape, [2, 3]);
        assert_close(forces[0], COULOMB / 16.0, 1e-5);
        assert_close(forces[3], -COULOMB / 16.0, 1e-5);
    }
}

#[test]
fn an_open_system_has_no_cutoff_unless_asked() {
    let sandbox = Sandbox::new();
    sandbox.write_frames("far", &[([50.0, 0.0, 0.0], Some(200.0))]);
    let open = "energy psf prm far --cell none";
    let report = sandbox.json(open);
    assert_eq!((&report["settings"]["cutoff"], &report["settings"]["switch"]), (&Value::Null, &json!("none")));
    assert_close(number(&report["frames"][0]["electrostatic"]), -COULOMB / 50.0, 1e-6);
    assert!(sandbox.succeed(open).1.contains("no cutoff"));

    for (option, notice) in [("--cutoff 20", "truncated at 20 Å"), ("--switch quintic", "truncated at 12 Å")] {
        assert_eq!(sandbox.json(&format!("{open} {option}"))["frames"][0]["total"], 0.0);
        assert!(sandbox.succeed(&format!("{open} {option}")).1.contains(notice));
    }
}

#[test]
fn defaults_follow_the_force_field() {
    let sandbox = Sandbox::new();
    for (arguments, expected) in [
        ("amber", json!([9.0, "none", null])),
        ("amber --switch charmm", json!([9.0, "charmm", 7.0])),
        ("psf prm", json!([12.0, "force", 10.0])),
        ("psf prm --cutoff 10", json!([10.0, "force", 8.0])),
        ("psf prm --switch none", json!([12.0, "none", null])),
        ("psf prm --switch-distance 11", json!([12.0, "force", 11.0])),
    ] {
        let used = &sandbox.json(&format!("energy near {arguments} --cell 30,30,30"))["settings"];
        assert_eq!(json!([used["cutoff"], used["switch"], used["switch_distance"]]), expected, "{arguments}");
    }
}

#[test]
fn settings_hold_every_value_used() {
    let options = "--cutoff 10 --alpha 0.3 --grid 24,25,27 --order 6 --coulomb-constant 100 --skin 1 --threads 3";
    let report = Sandbox::new().json(&format!("energy amber near --cell 30,31,32 --backend cpu {options}"));
    let expected = json!({
        "cutoff": 10.0, "switch": "none", "switch_distance": null, "ewald_tolerance": null, "alpha": 0.3,
        "grid": [24, 25, 27], "order": 6, "reaction_field": null, "tail_correction": false,
        "coulomb_constant": 100.0, "skin": 1.0, "precision": "fast", "threads": 3, "groups": [], "per_residue": false,
        "strongest": null,
        "cell": [[30.0, 0.0, 0.0], [0.0, 31.0, 0.0], [0.0, 0.0, 32.0]], "frames": "::1",
    });
    assert_eq!((&report["backend"], &report["settings"]), (&json!("cpu"), &expected));

    let frame = &report["frames"][0];
    let terms = frame["terms"].as_object().unwrap();
    let keys = [
        "lj_pairs",
        "lj_one_four",
        "lj_tail",
        "direct",
        "coulomb_one_four",
        "exclusion",
        "reciprocal",
        "self_energy",
        "background",
    ];
    assert!(terms.keys().eq(keys));
    assert_close(terms.values().map(number).sum(), number(&frame["total"]), 1e-12);
    assert_close(number(&terms["self_energy"]), -2.0 * 100.0 * 0.3 / std::f64::consts::PI.sqrt(), 1e-12);
}

#[test]
fn a_growing_cell_gets_a_finer_grid() {
    let sandbox = Sandbox::new();
    let edges = [20.0, 60.0, 58.0];
    sandbox.write_frames("crystal", &edges.map(|edge| ([0.5 * edge; 3], Some(edge))));
    let report = sandbox.json("energy psf prm crystal --cutoff 9 --ewald-tolerance 1e-5");
    let frames = report["frames"].as_array().unwrap();
    for (frame, edge) in frames.iter().zip(edges) {
        assert_close(number(&frame["electrostatic"]), lattice_energy(edge), 1e-4);
    }
    assert!(number(&frames[1]["grid"][0]) > 2.5 * number(&frames[0]["grid"][0]));
    assert_eq!(frames[2]["grid"], frames[1]["grid"]);
}

#[test]
fn chosen_frames_keep_their_numbers_and_their_forces() {
    let sandbox = Sandbox::new();
    sandbox.write_frames("path", &[20.0, 30.0, 40.0, 50.0].map(|x| ([x, 0.0, 0.0], None)));
    let report = sandbox.json("energy amber path --frames -1::-2 --forces f.npy");
    assert_eq!(json!([report["frames"][0]["frame"], report["frames"][1]["frame"]]), json!([3, 1]));
    let (shape, forces) = read_npy::<f64>(&sandbox.path("f.npy")).unwrap();
    assert_eq!(shape, [2, 2, 3]);
    assert_close(forces[0], COULOMB / 2500.0, 1e-4);
    assert_close(forces[6], COULOMB / 900.0, 1e-4);
}

#[test]
fn a_cut_trajectory_gives_the_forces_of_its_whole_frames() {
    let sandbox = Sandbox::new();
    let frames: Vec<_> = (0..300).map(|n| (vec![[0.0; 3], [20.0 + n as f64, 0.0, 0.0]], 1000.0)).collect();
    let dcd = trajectories::dcd(&frames);
    sandbox.write("run", &dcd[..dcd.len() - 5]);
    let (_, notices) = sandbox.succeed("energy amber run --cell none --forces f.npy -o e.csv");
    assert!(notices.contains("run") && notices.contains("cut"), "{notices}");
    let (shape, forces) = read_npy::<f64>(&sandbox.path("f.npy")).unwrap();
    assert_eq!((shape, sandbox.read("e.csv").lines().count()), (vec![299, 2, 3], 300));
    for (frame, forces) in forces.chunks(6).enumerate() {
        assert_close(forces[0], COULOMB / (20.0 + frame as f64).powi(2), 1e-3);
    }
}

#[test]
fn gzipped_input_gives_the_same_table() {
    let sandbox = Sandbox::new();
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(sandbox.read("amber").as_bytes()).unwrap();
    sandbox.write("packed", encoder.finish().unwrap());
    let (table, notices) = sandbox.succeed("energy packed near");
    assert_eq!(table, sandbox.succeed("energy amber near").0);
    assert!(table.lines().any(|line| line.starts_with("Total") && line.ends_with("-83.2659")), "{table}");
    assert!(notices.contains("auto chose") && !table.contains("auto chose"));
}

#[test]
fn a_reaction_field_and_the_tail_are_options() {
    let sandbox = Sandbox::new();
    let periodic = "energy amber near --cell 30,30,30 --cutoff 8";
    let report = sandbox.json(&format!("{periodic} --reaction-field inf --tail-correction"));
    let (used, frame) = (&report["settings"], &report["frames"][0]);
    assert_eq!(json!([used["reaction_field"], used["tail_correction"], used["grid"]]), json!(["inf", true, null]));
    assert_close(number(&frame["electrostatic"]), -COULOMB * 5.0 / 64.0, 1e-6);
    // Two atoms whose well is 0.25 deep at half the cutoff.
    let tail = 8.0 * std::f64::consts::PI / 27e3 * 0.25 * 512.0 * (1.0 / 4096.0 / 9.0 - 2.0 / 64.0 / 3.0);
    assert_close(number(&frame["terms"]["lj_tail"]), tail, 1e-6);
    assert_close(number(&frame["lj"]), tail - 0.25, 1e-5);
    assert!(
        sandbox.succeed("energy amber near --reaction-field 78").0.contains("cutoff 9 Å, no switch; reaction field")
    );
    sandbox.fail(&format!("{periodic} --reaction-field 0.5"), 2, &["reaction field", "1 or more"]);
    sandbox.fail(&format!("{periodic} --reaction-field 78 --alpha 0.3"), 2, &["--alpha"]);
    sandbox.fail("energy amber near --tail-correction", 2, &["tail", "no cell"]);
}
