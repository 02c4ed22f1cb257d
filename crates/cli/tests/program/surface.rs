//! The measures, radii, colours and files of `molkern surface`, mostly on lone atoms, whose surfaces are spheres.

use std::collections::BTreeSet;
use std::f64::consts::{LN_2, PI};

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, assert_close, number};

/// Name, residue, chain, x, B-factor and element. No atom reaches another.
const SPREAD: [(&str, &str, char, f64, f64, &str); 4] = [
    ("CA", "ALA", 'A', 0.0, 10.0, "C"),
    ("NZ", "LYS", 'A', 16.0, 20.0, "N"),
    ("OD1", "ASP", 'B', 32.0, 30.0, "O"),
    ("O", "HOH", 'B', 48.0, 90.0, "O"),
];
const RED: [u8; 3] = [0xe6, 0x3c, 0x32];
const BLUE: [u8; 3] = [0x37, 0x6e, 0xe6];
const OFF_WHITE: [u8; 3] = [0xf0; 3];

fn pdb(atoms: &[(&str, &str, char, f64, f64, &str)]) -> String {
    let line = |(&(name, residue, chain, x, b, element), n): (&(&str, &str, char, f64, f64, &str), usize)| {
        format!("ATOM  {n:5}  {name:3} {residue:3} {chain}{n:4}    {x:8.3}   0.000   0.000  1.00{b:6.2}{element:>12}\n")
    };
    atoms.iter().zip(1..).map(line).collect::<String>() + "END\n"
}

/// Also holds [`SPREAD`] as `spread`.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("spread", pdb(&SPREAD));
    sandbox
}

/// Expects a sphere for each scaled radius, at the default isovalue.
#[track_caller]
fn assert_spheres(frame: &Value, radii: &[f64]) {
    let sum = |power| radii.iter().map(|radius| (radius * (2.0 * LN_2).sqrt()).powi(power)).sum::<f64>();
    assert_close(number(&frame["area"]), 4.0 * PI * sum(2), 0.01);
    assert_close(number(&frame["volume"]), 4.0 / 3.0 * PI * sum(3), 0.01);
    assert_eq!(number(&frame["triangles"]), 2.0 * number(&frame["vertices"]) - 4.0 * radii.len() as f64);
}

fn measure(sandbox: &Sandbox, line: &str) -> Value {
    sandbox.json(&format!("surface {line} --spacing 0.2"))["frames"][0].take()
}

/// The colours of the vertices around each atom of [`SPREAD`].
fn colors(sandbox: &Sandbox, options: &str) -> Vec<BTreeSet<[u8; 3]>> {
    sandbox.succeed(&format!("surface spread -o c.obj {options}"));
    let mut colors = vec![BTreeSet::new(); 3];
    for vertex in sandbox.read("c.obj").lines().filter_map(|line| line.strip_prefix("v ")) {
        if let [x, _, _, r, g, b] = vertex.split(' ').map(|word| word.parse().unwrap()).collect::<Vec<f64>>()[..] {
            colors[(x / 16.0).round() as usize].insert([r, g, b].map(|share| (255.0 * share) as u8));
        }
    }
    colors
}

#[test]
fn all_but_water_get_bondis_radii() {
    let sandbox = sandbox();
    let report = sandbox.json("surface spread --spacing 0.25 --backend cpu --threads 2");
    assert_spheres(&report["frames"][0], &[1.7, 1.55, 1.52]);
    assert_eq!(
        [&report["atoms"], &report["frames"][0]["atoms"], &report["backend"]],
        [&json!(4), &json!(3), &json!("cpu")]
    );
    let settings = json!({
        "select": "not water", "radii_source": "bondi", "radius_rules": [], "color": "element", "color_range": null,
        "potential": null,
        "radius_scale": 1.0, "isovalue": 0.5, "spacing": 0.25, "gaussian_cutoff": 4.0, "grid": null, "origin": null,
        "memory_limit": null, "picture": null, "cell": null, "frames": "::1", "precision": "fast", "threads": 2,
    });
    assert_eq!(report["settings"], settings);
    assert_spheres(&measure(&sandbox, "spread --select water --radius-scale 1.5"), &[1.5 * 1.52]);
    // A sixteenth is four halvings, which doubles the radius.
    assert_spheres(&measure(&sandbox, "spread --select 'name CA' --isovalue 0.0625"), &[3.4]);
}

#[test]
fn the_direct_sum_and_slabs_give_the_same_surface() {
    let sandbox = sandbox();
    let whole = sandbox.json("surface spread --precision exact -o whole.ply --timings");
    let cut = sandbox.json("surface spread --precision exact -o cut.ply --memory-limit 80kB");
    assert!(number(&cut["frames"][0]["slabs"]) > 1.0 && cut["settings"]["memory_limit"] == 80_000);
    assert!(sandbox.bytes("whole.ply") == sandbox.bytes("cut.ply"));
    assert!(whole["timings"].as_array().unwrap().iter().any(|timing| timing["stage"] == "whole_mesh"));
    for word in ["none", "inf"] {
        let direct = sandbox.json(&format!("surface spread --gaussian-cutoff {word}"));
        assert_eq!(direct["settings"].get("gaussian_cutoff"), Some(&Value::Null));
        assert_close(number(&direct["frames"][0]["volume"]), number(&whole["frames"][0]["volume"]), 1e-4);
    }
}

#[test]
fn a_given_grid_caps_the_surface() {
    let sandbox = sandbox();
    let (table, notices) =
        sandbox.succeed("surface spread --grid 13,25,25 --origin -3,-3,-3 --spacing 0.25 -o s.json -o s.dx");
    let frame = &serde_json::from_str::<Value>(&sandbox.read("s.json")).unwrap()["frames"][0];
    assert_close(number(&frame["volume"]), 2.0 / 3.0 * PI * 2.0016f64.powi(3), 0.01);
    assert!(notices.contains("leaves out 2 of the 3 atoms") && table.contains("13 × 25 × 25"), "{notices}{table}");
    assert!(sandbox.read("s.dx").contains("counts 13 25 25"));
}

#[test]
fn the_users_radii_override_in_order() {
    let sandbox = sandbox();
    sandbox.write("radii", b"# Mine, in \xc5\rC 2.0\r\n\r\nname NZ = 1.8  # lysine\r\nO 1\r\nZn 1.1\r\n");
    assert_spheres(&measure(&sandbox, "spread --radii-file radii --radius C=0,O=1.9"), &[1.8, 1.9]);
    assert_spheres(&measure(&sandbox, "spread --radius 'all=2' --radius 'chain B=1.6'"), &[2.0, 2.0, 1.6]);
    assert!(sandbox.succeed("surface spread --radius Zn=1").1.contains("Zn=1 matches no atom"));
}

#[test]
fn a_pqr_file_brings_its_own_radii() {
    let sandbox = sandbox();
    sandbox.write("pqr", "ATOM      1  CA  ALA     1       0.000   0.000   0.000  0.0337 2.2750\nEND\n");
    assert_spheres(&measure(&sandbox, "pqr"), &[2.275]);
    assert_spheres(&measure(&sandbox, "pqr --radii-source bondi"), &[1.7]);
    sandbox.fail("surface spread --radii-source input", 1, &["give no radii"]);
}

#[test]
fn no_radius_is_guessed() {
    let sandbox = sandbox();
    sandbox.write("odd", "3\n\nC 0 0 0\nQq 16 0 0\nPm 32 0 0\n");
    sandbox.fail("surface odd -o s.ply", 1, &["2 selected atoms", "Qq", "Pm has no", "--radius \"name Qq=1.5\""]);
    assert_spheres(&measure(&sandbox, "odd --select 'index 0'"), &[1.7]);
    assert_spheres(&measure(&sandbox, "odd --radius unknown=2,Pm=1.8"), &[1.7, 2.0, 1.8]);
    sandbox.write("site", pdb(&[SPREAD[3], ("MW", "HOH", 'B', 48.1, 0.0, "")]));
    assert_spheres(&measure(&sandbox, "site --select water"), &[1.52]);
}

#[test]
fn each_scheme_colours_its_atoms() {
    let sandbox = sandbox();
    let each = |colors: [[u8; 3]; 3]| colors.map(|color| BTreeSet::from([color]));
    assert_eq!(colors(&sandbox, ""), each([[0xd2; 3], BLUE, RED]));
    assert_eq!(colors(&sandbox, "--color residue"), each([OFF_WHITE, BLUE, RED]));
    assert_eq!(colors(&sandbox, "--color sequence"), each([BLUE, RED, BLUE]));
    assert_eq!(colors(&sandbox, "--colour B-factor"), each([BLUE, OFF_WHITE, RED]));
    assert_eq!(colors(&sandbox, "--color bfactor --color-range 20,10"), each([RED, BLUE, BLUE]));
    assert_eq!(colors(&sandbox, "--color #01fe80 -o c.mrc"), each([[1, 254, 128]; 3]));
    assert!(colors(&sandbox, "--color none").iter().all(BTreeSet::is_empty));
    let chains = colors(&sandbox, "--color chain -o c.mrc");
    assert!(chains[0].len() == 1 && chains[0] == chains[1] && chains[1] != chains[2]);
}

#[test]
fn every_format_is_written() {
    let sandbox = sandbox();
    let outputs = "-o s.PLY -o s.glb -o s.stl -o s.mrc -o s.ccp4 -o s.map -o s.csv";
    let frame = &sandbox.json(&format!("surface spread {outputs}"))["frames"][0];
    assert!(sandbox.bytes("s.PLY").starts_with(b"ply") && sandbox.bytes("s.glb").starts_with(b"glTF"));
    assert_eq!(sandbox.bytes("s.stl").len() as f64, 84.0 + 50.0 * number(&frame["triangles"]));
    assert!(["s.mrc", "s.ccp4", "s.map"].iter().all(|name| &sandbox.bytes(name)[208..212] == b"MAP "));
    let columns = ["frame", "atoms", "vertices", "triangles", "area", "volume"];
    let row = columns.map(|key| frame[key].to_string()).join(",");
    assert_eq!(sandbox.read("s.csv"), format!("{}\n{row}\n", columns.join(",")));
}

#[test]
fn each_frame_has_its_own_atoms_and_files() {
    let sandbox = Sandbox::new();
    sandbox.write("grows", "1\n\nC 0 0 0\n2\n\nS 0 0 0\nN 16 0 0\n1\n\nC 1 1 1\n");
    let frames = &sandbox.json("surface grows --spacing 0.25")["frames"];
    [&[1.7][..], &[1.8, 1.55], &[1.7]].iter().enumerate().for_each(|(n, radii)| assert_spheres(&frames[n], radii));

    sandbox.write_frames("leaves", &[([16.0, 0.0, 0.0], None), ([30.0, 0.0, 0.0], None), ([0.0, 16.0, 0.0], None)]);
    let line = "surface leaves --select 'name CLA and within 20 of name SOD' --spacing 0.25";
    let frames = &sandbox.json(&format!("{line} --frames 1: -o run.stl"))["frames"];
    assert_eq!([&frames[0]["frame"], &frames[0]["atoms"], &frames[0]["vertices"]], [1, 0, 0]);
    assert_spheres(&frames[1], &[1.75]);
    assert!(sandbox.succeed(line).1.contains("empty in 1 of 3 frames"));
    sandbox.succeed(&format!("{line} --frames 2 -o one.stl"));
    let written: Vec<_> = sandbox.file_names().into_iter().filter(|name| name.contains('.')).collect();
    assert_eq!(written, ["one.stl", "run_000001.stl", "run_000002.stl"]);
    assert!(sandbox.bytes("one.stl") == sandbox.bytes("run_000002.stl"));
    sandbox.fail(&format!("{line} --frames 1 -o none.stl"), 1, &["--select is empty"]);
    sandbox.fail("surface leaves --select 'name CLA and within 1 of name SOD' -o run.stl", 1, &["--select is empty"]);
    assert!(sandbox.bytes("one.stl") == sandbox.bytes("run_000002.stl"));
}

#[test]
fn no_input_is_replaced() {
    let sandbox = sandbox();
    sandbox.write("radii.csv", "C 2");
    sandbox.fail("surface spread --radii-file radii.csv -o radii.csv", 2, &["is an input"]);
    sandbox.write_frames("run_000000.ply", &[([4.0, 0.0, 0.0], None); 2]);
    sandbox.fail("surface run_000000.ply -o run.dx -o run.ply", 2, &["run_000000.ply is an input"]);
}

#[test]
fn doubtful_results_get_one_notice() {
    let sandbox = sandbox();
    sandbox.write("far", "1\n\nC 90000 0 0\n");
    sandbox.write("unplaced", "1\n\nC 9999.999 9999.999 9999.999\n");
    let split = pdb(&[("C1", "LIG", 'A', 0.5, 0.0, "C"), ("C2", "LIG", 'A', 29.0, 0.0, "C")]);
    sandbox.write("split", split.replace("A   2", "A   1").repeat(2));
    sandbox.write("site", pdb(&[SPREAD[0], ("LP", "LIG", 'B', 1.0, 0.0, "")]));
    sandbox.write("salty", pdb(&[SPREAD[0], ("NA", "NA", 'B', 9.0, 0.0, "NA"), SPREAD[3]]));
    sandbox.write("miss", "name ca 3\nZn 1\n");
    sandbox.write("hit", "name CA 2\nZn 1\n");
    for (options, words) in [
        ("site", "taken for virtual sites"),
        ("salty", "includes 1 ion;"),
        ("spread --radii-file miss", "no line of --radii-file"),
        ("spread --radius C=170 --grid 2,2,2 --origin 0,0,0", "very fine"),
        ("spread --grid 37,7,7 --origin -3,-3,-3", "reaches the faces"),
        ("spread --grid 39,7,7 --origin -3,-2,-3", "reaches the faces"),
        ("spread --isovalue 2 -o s.glb", "is empty"),
        ("spread --gaussian-cutoff 2", "will have steps"),
        ("unplaced", "unknown position"),
        ("far -o s.ply", "vertices may coincide"),
        ("split --cell 30,30,30", "split across the cell"),
        ("near --color bfactor -o s.ply", "every selected atom has a B-factor of 0"),
    ] {
        let notices = sandbox.succeed(&format!("surface {options}")).1;
        assert_eq!(notices.matches(words).count(), 1, "{options}: {notices}");
    }
    for options in [
        "spread --gaussian-cutoff 3 -o s.ply",
        "split --cell 40,40,40",
        "spread --grid 39,7,7 --origin -3,-3,-3",
        "spread --radii-file hit --gaussian-cutoff None --view X --background Transparent",
        "salty --select 'not water'",
    ] {
        assert_eq!(sandbox.succeed(&format!("surface --backend cpu {options}")).1, "", "{options}");
    }
}

#[test]
fn wrong_usage_is_named() {
    let sandbox = sandbox();
    for (options, words) in [
        ("--spacing 0", "spacing"),
        ("--isovalue -1", "isovalue"),
        ("--isovalue 1e-6 --precision exact", "exact"),
        ("--radius-scale nan", "--radius-scale"),
        ("--gaussian-cutoff 0", "cutoff"),
        ("--grid 4,4,4", "--origin"),
        ("--grid 0,4,4 --origin 0,0,0", "grid"),
        ("--memory-limit 500", "unit"),
        ("--select 'name CA and'", "--select"),
        ("--color plaid", "bfactor"),
        ("--color-range 1,2", "--color bfactor"),
        ("--radius CA=2", "`name CA`"),
        ("--radius OD1=2", "`name OD1`"),
        ("--radius 'resid 1 2 3'", "atoms and a radius"),
        ("--radius C=-1", "zero or more"),
        ("--radius 'within 3 of name CA=2'", "distances"),
        ("--size 0x10", "1600x1200"),
        ("--zoom 0", "factor"),
        ("--rotate 90", "three angles"),
        ("-o s.svg", ".glb"),
        ("-o s.png -o ./s.png", "twice"),
    ] {
        sandbox.fail(&format!("surface spread {options}"), 2, &[words]);
    }
}

#[test]
fn unusable_input_is_named() {
    let sandbox = sandbox();
    sandbox.write("wet", pdb(&SPREAD[3..]));
    sandbox.write("plain", "1\n\nC 0 0 0\n");
    sandbox.write("radii", "C 2\nN big\n");
    sandbox.fail("surface wet", 1, &["--select water"]);
    sandbox.fail("surface spread --select 'chain Z'", 1, &["--select", "A, B"]);
    sandbox.fail("surface plain --color bfactor", 1, &["no B-factors"]);
    sandbox.fail("surface plain --color chain", 1, &["no chains"]);
    sandbox.fail("surface plain --color residue", 1, &["no residues"]);
    sandbox.fail("surface spread --radii-file radii", 1, &["radii, line 2", "big"]);
    sandbox.fail("surface spread --select 'name NZ' --radius N=1e9", 1, &["NZ of LYS 2", "atom index 1"]);
    sandbox.write("wide", b"C\x00 \x002\x00");
    sandbox.fail("surface spread --radii-file wide", 1, &["wide is not plain text"]);
    sandbox.fail("surface spread -o movie/s.ply", 1, &["the folder movie does not exist"]);
    sandbox.fail(
        "surface spread --grid 9000,9000,9000 --origin 0,0,0",
        1,
        &["2.2 Å would fit, with 4092 × 4092 × 4092"],
    );
    sandbox.fail("surface spread --spacing 0.00001 -o s.ply", 1, &["needs", "would fit"]);
    sandbox.fail("surface spread --spacing 0.1 --memory-limit 1MiB -o s.dx", 1, &["the limit is 1.0 MiB", "would fit"]);
}
