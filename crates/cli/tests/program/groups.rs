//! Values and refusals of `molkern energy` with `--group`, `--per-residue` and `--per-atom`.

use serde_json::{Value, json};

use crate::salt::{CHARGES, assert_within, between, salt};
use crate::sandbox::{Sandbox, assert_close, number, numbers, read_npy};

const OPEN: &str = "energy salt prm run --cell none";
const ALL: [usize; 8] = [0, 1, 2, 3, 4, 5, 6, 7];
/// Of Lennard-Jones and electrostatics, whose pairs here reach about 0.3 and 50 kcal/mol.
const ERRORS: [f64; 2] = [1e-5, 2e-4];
const KEYS: [&str; 2] = ["lj", "electrostatic"];

#[track_caller]
fn assert_energies(found: impl Fn(&str) -> Value, expected: [f64; 2]) {
    (0..2).for_each(|term| assert_within(number(&found(KEYS[term])), expected[term], ERRORS[term]));
}

fn sum(list: &Value, key: &str) -> f64 {
    list.as_array().unwrap().iter().map(|item| number(&item[key])).sum()
}

#[test]
fn each_pair_of_groups_comes_once_and_the_rest_last() {
    let (sandbox, frames) = salt();
    let report = sandbox.json(&format!("{OPEN} --group 'resname  GLU' --group 'index 0 3'"));
    let groups = [("resname  GLU", &[4, 5][..]), ("index 0 3", &[0, 3]), ("rest", &[1, 2, 6, 7])];
    assert_eq!(report["settings"]["groups"], json!(["resname  GLU", "index 0 3"]));
    assert_eq!(report["frames"][0]["groups"].as_array().unwrap().len(), 6);
    for (place, (a, b)) in [(0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2)].into_iter().enumerate() {
        let mut totals = Vec::new();
        for (index, frame) in frames.iter().enumerate() {
            let pair = &report["frames"][index]["groups"][place];
            assert_eq!([&pair["a"], &pair["b"]], [groups[a].0, groups[b].0]);
            assert_energies(|key| pair[key].clone(), between(frame, groups[a].1, groups[b].1));
            totals.push(number(&pair["lj"]) + number(&pair["electrostatic"]));
        }
        let (average, mean) = (&report["averages"]["groups"][place], totals.iter().sum::<f64>() / 3.0);
        let variance = totals.iter().map(|total| (total - mean).powi(2)).sum::<f64>() / 3.0;
        assert_close(number(&average["total"]), mean, 1e-12);
        assert_close(number(&average["total_std"]), variance.sqrt(), 1e-10);
    }
    let whole = sandbox.json(&format!("{OPEN} --group 'name A' --group 'name B'"));
    assert_eq!(whole["frames"][2]["groups"].as_array().unwrap().len(), 3);
    assert_eq!(whole["frames"][2]["groups"][2]["a"], "name B");
}

#[test]
fn residues_have_their_energies_with_each_group() {
    let (sandbox, frames) = salt();
    let report = sandbox.json(&format!("{OPEN} --group 'resname LIG' --group 'index 2 4 5' --per-residue"));
    assert_eq!(report["residues"][1], json!({"label": "ARG 2", "name": "ARG", "number": 2, "segment": "SALT"}));
    for (index, frame) in frames.iter().enumerate() {
        for (place, (name, group)) in [("resname LIG", &[0, 1][..]), ("index 2 4 5", &[2, 4, 5])].iter().enumerate() {
            let row = &report["frames"][index]["per_residue"][place];
            assert_eq!((&row["group"], numbers(&row["lj"]).len()), (&json!(name), 4));
            for (residue, atoms) in ALL.chunks(2).enumerate() {
                assert_energies(|key| row[key][residue].clone(), between(frame, group, atoms));
            }
        }
    }
}

#[test]
fn atoms_have_their_energies_and_potentials() {
    let (sandbox, frames) = salt();
    sandbox.succeed(&format!("{OPEN} --per-atom a.npy --frames 1:"));
    let (shape, values) = read_npy::<f64>(&sandbox.path("a.npy")).unwrap();
    assert_eq!(shape, [2, 8, 3]);
    for (place, row) in values.chunks(3).enumerate() {
        let expected = between(&frames[1 + place / 8], &ALL, &[place % 8]);
        (0..2).for_each(|term| assert_within(row[term], expected[term], ERRORS[term]));
        assert_within(0.5 * CHARGES[place % 8] * row[2], expected[1], ERRORS[1]);
    }
    sandbox.succeed(&format!("{OPEN} --per-atom a.npy --frames 1"));
    assert_eq!(read_npy::<f64>(&sandbox.path("a.npy")).unwrap(), (vec![8, 3], values[..24].to_vec()));
}

#[test]
fn the_parts_sum_to_the_total_with_pme_and_follow_its_grid() {
    let (sandbox, _) = salt();
    let line = "energy salt prm run --cutoff 9 --tail-correction --group 'resname LIG' --per-residue --per-atom a.npy";
    let report = sandbox.json(line);
    assert_ne!(report["frames"][0]["grid"], report["frames"][2]["grid"]);
    let atoms = read_npy::<f64>(&sandbox.path("a.npy")).unwrap().1;
    for (frame, atoms) in report["frames"].as_array().unwrap().iter().zip(atoms.chunks(24)) {
        for (term, key) in KEYS.into_iter().enumerate() {
            assert_within(sum(&frame["groups"], key), number(&frame[key]), ERRORS[term]);
            assert_within(atoms.iter().skip(term).step_by(3).sum(), number(&frame[key]), ERRORS[term]);
            let residues = numbers(&frame["per_residue"][0][key]);
            assert_within(residues[0], number(&frame["groups"][0][key]), ERRORS[term]);
            assert_within(residues[1..].iter().sum(), number(&frame["groups"][1][key]), ERRORS[term]);
        }
    }
}

#[test]
fn a_group_by_distance_that_cuts_a_residue_gets_a_notice() {
    let (sandbox, _) = salt();
    let (table, notices) = sandbox.succeed(&format!("{OPEN} --group 'within 1 of index 0'"));
    assert!(notices.matches("cuts a residue in two").count() == 1 && table.contains("net charge 0.7 e"), "{notices}");
    let (table, notices) = sandbox.succeed(&format!("{OPEN} --group 'same residue as (within 1 of index 0)'"));
    assert!(!notices.contains("cuts") && table.contains("net charge 0.5 e") && table.contains("net charge 0.6 e"));
}

#[test]
fn a_group_by_distance_is_chosen_in_each_frame() {
    let sandbox = Sandbox::new();
    sandbox.write_frames("path", &[8.0, 4.0, 8.0].map(|x| ([x, 0.0, 0.0], None)));
    let line = "energy amber path --group 'index 0' --group 'exwithin 5 of index 0'";
    assert!(sandbox.succeed(line).1.contains("empty in 2 of 3 frames"));
    for (frame, place) in sandbox.json(line)["frames"].as_array().unwrap().iter().zip([2, 1, 2]) {
        assert_close(number(&frame["groups"][place]["total"]), number(&frame["total"]), 1e-6);
        assert_eq!(frame["groups"][3 - place]["total"], 0.0);
    }
    sandbox.fail(&format!("{line} --group 'index 1'"), 1, &["overlap in frame 1"]);
    sandbox.fail("energy amber path --group 'exwithin 1 of index 0'", 1, &["--group", "exwithin 1 of index 0"]);
}

#[test]
fn bad_groups_are_refused_by_name() {
    let (sandbox, _) = salt();
    for (options, status, words) in [
        (
            "--group 'name B' --group 'resname ARG' -o g.csv",
            1,
            &["`name B`", "`resname ARG`", "atom 3, B of ARG 2"][..],
        ),
        ("--group all --group 'resname HEM'", 1, &["--group", "resname HEM"]),
        ("--group 'name ('", 2, &["--group"]),
        ("--per-residue", 2, &["--group"]),
        ("--time-plot t.svg", 2, &["--group"]),
        ("--group all --strongest 3", 2, &["--per-residue"]),
        ("--group all --averages a.svg", 2, &[".csv"]),
        ("--group all --time-plot t.svg -o t.svg", 2, &["twice"]),
        ("--group all -o g.xvg", 2, &[".csv, .json or .svg"]),
        ("--per-atom a.csv", 2, &[".npy"]),
        ("--per-atom a.npy --forces a.npy", 2, &["twice"]),
    ] {
        sandbox.fail(&format!("{OPEN} {options}"), status, words);
    }
}
