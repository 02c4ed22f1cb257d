//! Values, tables and refusals of `molkern alchemy`.

use serde_json::json;

use crate::salt::{assert_within, between, salt};
use crate::sandbox::{COULOMB, Sandbox, assert_close, number, numbers, read_npy};

const OPTIONS: &str = "--electrostatic-start 0.2 --lj-end 0.8 --soft-core 3";

/// The two ions' electrostatic and Lennard-Jones energies under [`OPTIONS`].
fn ions(progress: f64, r: f64) -> [f64; 2] {
    let (e, v) = (((progress - 0.2) / 0.8).max(0.0), (progress / 0.8).min(1.0));
    let sixth = (16.0 / (r * r + 3.0 * (1.0 - v))).powi(3);
    [-e * COULOMB / r, v * 0.25 * (sixth * sixth - 2.0 * sixth)]
}

fn total(progress: f64, r: f64) -> f64 {
    ions(progress, r).iter().sum()
}

fn slope(function: impl Fn(f64) -> f64, at: f64) -> f64 {
    (function(at + 1e-6) - function(at - 1e-6)) / 2e-6
}

#[test]
fn two_ions_give_the_analytic_values() {
    let sandbox = Sandbox::new();
    for (option, kind, other) in [("--appear", "appearing", "vanishing"), ("--vanish", "vanishing", "appearing")] {
        let progress = |lambda: f64| if kind == "appearing" { lambda } else { 1.0 - lambda };
        let change = format!("{option} 'index 1' --lambda 0.4 --foreign-lambdas 0.9,0.1,0.4 {OPTIONS}");
        let frame = &sandbox.json(&format!("alchemy amber near {change} --virial --forces f.npy"))["frames"][0];
        assert_close(number(&frame["lj"]), ions(progress(0.4), 4.0)[1], 1e-5);
        assert_close(number(&frame["du_dlambda"]), slope(|lambda| total(progress(lambda), 4.0), 0.4), 1e-6);
        for (term, key) in ["electrostatic", "lj"].into_iter().enumerate() {
            let (parts, expected) = (&frame["du_dlambda_parts"], slope(|at| ions(progress(at), 4.0)[term], 0.4));
            assert_close(number(&parts[format!("{kind}_{key}")]), expected, 1e-5);
            assert_eq!(parts[format!("{other}_{key}")], 0.0);
        }
        let foreign = numbers(&frame["foreign"]);
        assert_eq!((foreign.len(), foreign[2]), (3, number(&frame["total"])));
        assert_close(foreign[0], total(progress(0.9), 4.0), 1e-5);
        assert_close(foreign[1], total(progress(0.1), 4.0), 1e-5);
        let (force, (shape, forces)) =
            (slope(|r| total(progress(0.4), r), 4.0), read_npy::<f64>(&sandbox.path("f.npy")).unwrap());
        assert_eq!(shape, [2, 3]);
        assert_close(forces[0], force, 1e-5);
        assert_close(number(&frame["virial"][0][0]), -4.0 * force, 1e-5);
    }
}

#[test]
fn settings_hold_every_value_used() {
    let change = format!("--vanish 'index 1' --lambda 0.3333333333 --foreign-lambdas 0.95,0:1:4,0.1:0.7:4 {OPTIONS}");
    let line = format!("alchemy amber near --cell 20,20,20 {change} --decouple --temperature 310 --frame-time 2");
    let report = Sandbox::new().json(&line);
    let third = 0.333_333_333_333_33;
    let expected = json!({
        "appear": null, "vanish": "index 1", "lambda": third, "decouple": true, "electrostatic_start": 0.2,
        "foreign_lambdas": [0.95, 0.0, third, 0.666_666_666_666_67, 1.0, 0.1, 0.3, 0.5, 0.7],
        "lj_end": 0.8, "soft_core": 3.0, "temperature": 310.0, "frame_time": 2.0, "cutoff": 9.0,
    });
    expected.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(&report["settings"][key], value, "{key}"));
    assert_eq!([&report["grid_count"], &report["appearing_atoms"], &report["vanishing_atoms"]], [3, 0, 1]);
}

#[test]
fn the_end_states_are_those_of_plain_runs() {
    let (sandbox, frames) = salt();
    let change = "--appear 'resname LIG' --vanish 'resname ARG' --lambda 0.3 --foreign-lambdas 0,1";
    let (first, second) = (&[2, 3, 4, 5, 6, 7], &[0, 1, 4, 5, 6, 7]);
    for (option, kept) in [("", 0.0), ("--decouple", 1.0)] {
        let report = sandbox.json(&format!("alchemy salt prm run --cell none {change} {option}"));
        for (index, frame) in frames.iter().enumerate() {
            let alone = |atoms: &[usize]| between(frame, atoms, atoms).iter().sum::<f64>();
            let foreign = numbers(&report["frames"][index]["foreign"]);
            assert_within(foreign[0], alone(first) + kept * alone(&[0, 1]), 2e-4);
            assert_within(foreign[1], alone(second) + kept * alone(&[2, 3]), 2e-4);
        }
    }
    let plain = sandbox.json("energy salt prm run --cutoff 9");
    let report = sandbox.json("alchemy salt prm run --cutoff 9 --vanish 'resname LIG' --lambda 1 --foreign-lambdas 0");
    for index in 0..frames.len() {
        let (found, expected) = (&report["frames"][index], &plain["frames"][index]);
        assert_eq!(found["grid"], expected["grid"]);
        assert_within(number(&found["foreign"][0]), number(&expected["total"]), 2e-4);
    }
}

#[test]
fn tables_hold_what_json_prints_infinity_included() {
    let sandbox = Sandbox::new();
    sandbox.write_frames("path", &[9.0, 0.3, 0.0, 4.0].map(|x| ([x, 0.0, 0.0], None)));
    let line = "alchemy amber path --appear 'index 1' --lambda 0.00005 --frames 1: --frame-time 0.1";
    let all = format!("{line} --foreign-lambdas 1,0.00005,0");
    let report = sandbox.json(&format!("{all} --temperature 250 -o a.xvg -o a.npy -o a.csv"));
    let (frames, last) = (&report["frames"], &report["frames"][2]);
    assert!(number(&frames[0]["foreign"][0]) > 1e12 && frames[1]["foreign"][0] == "inf", "{frames}");

    let (shape, reduced) = read_npy::<f64>(&sandbox.path("a.npy")).unwrap();
    assert_eq!((shape, reduced[1]), (vec![3, 3], f64::INFINITY));
    assert_close(reduced[2], number(&last["foreign"][0]) / (250.0 * 1.987_204_258_6e-3), 1e-10);

    let xvg = sandbox.read("a.xvg");
    let states = |xvg: &str| xvg.lines().filter_map(|line| Some(line.split_once(" to ")?.1)).collect::<String>();
    assert!(xvg.contains(r#""T = 250 (K) \xl\f{} state 1: fep-lambda = 5e-5""#), "{xvg}");
    assert_eq!(states(&xvg), r#"0.0"5e-5"1.0""#);
    let row: Vec<f64> = xvg.lines().last().unwrap().split(' ').map(|field| field.parse().unwrap()).collect();
    let (energy, foreign) = (number(&last["total"]), numbers(&last["foreign"]));
    let values = [energy, number(&last["du_dlambda"]), foreign[2] - energy, 0.0, foreign[0] - energy];
    assert_eq!((row[0], &row[1..]), (0.3, &values.map(|value| 4.184 * value)[..]));

    let csv = sandbox.read("a.csv");
    let lines: Vec<_> = csv.lines().collect();
    assert!(lines[0].ends_with(",du_dlambda_vanishing_lj,foreign_1,foreign_0.00005,foreign_0"), "{csv}");
    assert!(lines[2].ends_with(&format!(",inf,{},{}", frames[1]["foreign"][1], frames[1]["foreign"][2])), "{csv}");
    let (table, notices) = sandbox.succeed(&all);
    assert!(table.lines().any(|line| line.starts_with("U(1) − U(λ)") && line.ends_with("inf")), "{table}");
    assert!(notices.contains("infinite in 1 frame, first in frame 2"), "{notices}");

    let (_, notices) = sandbox.succeed(&format!("{line} --foreign-lambdas 1,0,1 -o b.xvg"));
    assert!(notices.contains("not among") && notices.contains("300 K"), "{notices}");
    assert_eq!(sandbox.read("b.xvg"), xvg.replace("T = 250", "T = 300"));
}

#[test]
fn bad_changes_are_refused_by_name() {
    let sandbox = Sandbox::new();
    sandbox.fail("alchemy amber near --lambda 0", 2, &["--appear"]);
    sandbox.fail("alchemy amber near --appear all", 2, &["--lambda"]);
    for lambda in ["1.01", "-0.1", "nan"] {
        sandbox.fail(&format!("alchemy amber near --appear all --lambda {lambda}"), 2, &["--lambda", "0 to 1"]);
    }
    for (options, status, words) in [
        ("--vanish all", 1, &["--appear `index 1`", "--vanish `all`", "atom 1"][..]),
        ("--vanish 'name FE'", 1, &["--vanish", "name FE"]),
        ("--vanish 'exwithin 1 of index 1'", 1, &["--vanish", "exwithin 1"]),
        ("--vanish 'name ('", 2, &["--vanish"]),
        ("--foreign-lambdas 0,2", 2, &["--foreign-lambdas", "`2`"]),
        ("--foreign-lambdas 0:1:0.1", 2, &["COUNT", "whole number"]),
        ("--foreign-lambdas 0:1:4096,0.5", 2, &["4096"]),
        ("--foreign-lambdas 0,1 -o u.npy", 2, &["not among", "pymbar"]),
        ("--foreign-lambdas 0.5 -o u.npy --forces u.npy", 2, &["twice"]),
        ("--electrostatic-start 1", 2, &["electrostatic"]),
        ("--soft-core -1", 2, &["soft"]),
        ("--temperature 0", 2, &["--temperature"]),
        ("--frame-time 0", 2, &["--frame-time"]),
        ("--group all", 2, &["molkern energy"]),
        ("--per-residue", 2, &["molkern energy"]),
        ("--per-atom a.npy", 2, &["molkern energy"]),
        ("-o a.svg", 2, &[".xvg or .npy"]),
    ] {
        sandbox.fail(&format!("alchemy amber near --appear 'index 1' --lambda 0.5 {options}"), status, words);
    }
    sandbox.write_frames("path", &[4.0, 9.0, 0.0].map(|x| ([x, 0.0, 0.0], None)));
    sandbox.fail("alchemy amber path --appear 'within 5 of index 0' --lambda 1", 1, &["other atoms in frame 1"]);
    sandbox.fail("alchemy amber path --appear 'index 0' --lambda 1 -o a.xvg", 1, &["frame 2", "SOD", "CLA"]);
}
