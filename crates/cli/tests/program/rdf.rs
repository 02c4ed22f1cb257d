//! Values, defaults and errors of `molkern rdf`.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, assert_close, number, numbers};
use crate::trajectories::{
    self, ATOMS, Frame, IONS, WATERS, distance, expected_rdf, is_ion, is_oxygen, liquid, residue,
};

/// The bins of [`expected_rdf`].
const RDF: &str = "rdf system run --r-max 8 --bins 8";

#[track_caller]
fn check(rdf: &Value, frames: &[Frame], counts: impl Fn(&Frame, usize, usize) -> bool) {
    let [counts, g] = expected_rdf(frames, counts);
    assert_eq!(numbers(&rdf["counts"]), counts);
    numbers(&rdf["g"]).into_iter().zip(g).for_each(|(found, expected)| assert_close(found, expected, 1e-9));
}

#[test]
fn counts_and_g_equal_a_double_loop() {
    let (sandbox, frames) = liquid();
    for options in ["", "--threads 1", "--threads 3 --precision exact"] {
        let rdf = &sandbox.json(&format!("{RDF} --a 'name NA' --b 'name OW' {options}"))["rdfs"][0];
        check(rdf, &frames, |_, a, b| is_ion(a) && is_oxygen(b));
        assert_eq!(
            json!([rdf["a"], rdf["b"], rdf["atoms_a"], rdf["atoms_b"]]),
            json!(["name NA", "name OW", IONS, WATERS])
        );
        assert_eq!(numbers(&rdf["edges"]), [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]);
        let per_ion = numbers(&rdf["counts"]).iter().sum::<f64>() / (IONS * frames.len()) as f64;
        assert_close(number(&rdf["coordination"][7]), per_ion, 1e-12);
    }
    check(&sandbox.json(RDF)["rdfs"][0], &frames, |_, _, _| true);
    check(&sandbox.json(&format!("{RDF} --a ion --b noh"))["rdfs"][0], &frames, |_, a, b| {
        is_ion(a) && (is_ion(b) || is_oxygen(b))
    });
}

#[test]
fn repeated_selections_are_paired() {
    let (sandbox, frames) = liquid();
    for (options, expected) in [
        ("--a ion --a water", json!([["ion", "water"], ["ion", "water"]])),
        ("--a ion --b water --b all", json!([["ion", "ion"], ["water", "all"]])),
        ("--a ion --a all --b water", json!([["ion", "all"], ["water", "water"]])),
        ("--a ion --b water --a all --b ion", json!([["ion", "all"], ["water", "ion"]])),
        ("--b ion", json!([["all"], ["ion"]])),
    ] {
        let report = sandbox.json(&format!("{RDF} {options}"));
        assert_eq!(json!([report["settings"]["a"], report["settings"]["b"]]), expected, "{options}");
        for rdf in report["rdfs"].as_array().unwrap() {
            let has = |side: &str, atom| rdf[side] == "all" || (rdf[side] == "ion") == is_ion(atom);
            check(rdf, &frames, |_, a, b| has("a", a) && has("b", b));
        }
    }
    sandbox.fail(&format!("{RDF} --a ion --a all --b ion --b all --b water"), 2, &["2 --a", "3 --b"]);
}

#[test]
fn pairs_within_a_group_can_be_left_out() {
    let (sandbox, frames) = liquid();
    for group in ["molecule", "residue"] {
        let line = format!("{RDF} --a 'name OW' --b water --exclude {group}");
        check(&sandbox.json(&line)["rdfs"][0], &frames, |_, a, b| {
            is_oxygen(a) && !is_ion(b) && residue(a) != residue(b)
        });
        assert_eq!(sandbox.succeed(&line).1.contains("guessed"), group == "molecule");
        sandbox.fail(&format!("rdf run --exclude {group}"), 1, &[&format!("no {group}s")]);
        sandbox.fail(&format!("{RDF} --a 'resid 1' --exclude {group}"), 1, &["no pair", &format!("one {group}")]);
    }
}

#[test]
fn distances_in_a_selection_are_measured_in_every_frame() {
    let (sandbox, frames) = liquid();
    let near_ion = |frame: &Frame, atom| (3 * WATERS..ATOMS).any(|ion| distance(frame, atom, ion) <= 5.0);
    let report = sandbox.json(&format!("{RDF} --a 'name OW and within 5 of ion' --b 'name OW'"));
    check(&report["rdfs"][0], &frames, |frame, a, b| is_oxygen(a) && near_ion(frame, a) && is_oxygen(b));

    sandbox.write_frames("visit", &[9.0, 3.5, 9.0, 2.5].map(|x| ([x, 0.0, 0.0], Some(30.0))));
    let line = "rdf visit --a 'name SOD' --r-max 10 --bins 2 --b";
    let rdf = &sandbox.json(&format!("{line} 'around 4 name SOD'"))["rdfs"][0];
    assert_eq!(json!([rdf["counts"], rdf["coordination"], rdf["atoms_b"]]), json!([[2, 0], [0.5, 0.5], 0.5]));
    assert_eq!(sandbox.succeed(&format!("{line} 'around 4 name SOD'")).1.matches("empty in 2 of 4 frames").count(), 1);
    sandbox.fail(&format!("{line} 'around 1 name SOD'"), 1, &["--b is empty in every frame"]);
}

#[test]
fn frames_with_their_own_atoms_are_selected_anew() {
    let sandbox = Sandbox::new();
    let header = "Lattice=\"30 0 0 0 30 0 0 0 30\"";
    let frames = [
        "Ar 0 0 0\nAr 1.5 0 0\n",
        "Ar 0 0 0\nKr 2.5 0 0\nAr 9 0 0\n",
        "Kr 0 0 0\nAr 3.5 0 0\n",
        "Ar 0 0 0\nAr 0.5 0 0\n",
    ];
    sandbox.write("open", frames.map(|atoms| format!("{}\n{header}\n{atoms}", atoms.lines().count())).concat());
    let report = sandbox.json("rdf open --a 'name Ar' --b 'name Ar' --b 'element Kr' --r-max 4 --bins 4");
    assert_eq!(json!([report["rdfs"][0]["counts"], report["rdfs"][1]["counts"]]), json!([[2, 2, 0, 0], [0, 0, 1, 1]]));
    sandbox.fail("rdf open --a 'name Xe'", 1, &["every frame", "names are Ar"]);
}

#[test]
fn a_dump_is_selected_by_type_and_a_slab_needs_a_cell() {
    let sandbox = Sandbox::new();
    let dump = |boundaries: &str| {
        let head =
            format!("ITEM: TIMESTEP\n0\nITEM: NUMBER OF ATOMS\n3\nITEM: BOX BOUNDS {boundaries}\n0 9\n0 9\n0 9\n");
        head + "ITEM: ATOMS id mol type x y z\n3 2 2 0 0 7.5\n1 1 1 0 0 0\n2 1 2 0.5 0 0\n"
    };
    sandbox.write("bulk", dump("pp pp pp"));
    sandbox.write("slab", dump("pp pp ff"));
    let counts = |more| {
        sandbox.json(&format!("rdf --a 'type 1' --b 'type 2' --r-max 2 --bins 2 {more}"))["rdfs"][0]["counts"].take()
    };
    assert_eq!([counts("bulk"), counts("bulk --exclude molecule")], [json!([1, 1]), json!([0, 1])]);
    assert_eq!(counts("slab --cell 9,9,30"), json!([1, 0]));
    sandbox.fail("rdf slab", 1, &["slab", "periodic"]);
}

#[test]
fn frames_and_files_are_chosen() {
    let (sandbox, frames) = liquid();
    check(
        &sandbox.json(&format!("{RDF} --frames -1::-3"))["rdfs"][0],
        &[4, 1].map(|n| frames[n].clone()),
        |_, _, _| true,
    );
    sandbox.write("more", trajectories::dcd(&frames[2..3]));
    let both = [4, 2].map(|n| frames[n].clone());
    check(&sandbox.json(&format!("{RDF} more --frames 4:"))["rdfs"][0], &both, |_, _, _| true);
    check(&sandbox.json("rdf run --r-max 8 --bins 8 --a 'index 0:9'")["rdfs"][0], &frames, |_, a, b| a.max(b) < 10);
    let widened: Vec<_> = frames.iter().map(|frame| (frame.0.clone(), 25.0)).collect();
    check(&sandbox.json(&format!("{RDF} --cell 25,25,25"))["rdfs"][0], &widened, |_, _, _| true);
    sandbox.fail(&format!("{RDF} --frames 5:"), 1, &["none of", "5 frames"]);
}

#[test]
fn rubbish_after_the_last_frame_gets_the_slice_that_avoids_it() {
    let (sandbox, frames) = liquid();
    sandbox.write("run", [trajectories::dcd(&frames[..2]), vec![0; 20_000]].concat());
    sandbox.fail("rdf system run", 1, &["frame 2", "--frames :2 stops before"]);
    assert_eq!(sandbox.json("rdf system run --frames :2")["frame_count"], 2);
}

#[test]
fn a_cut_file_gives_its_whole_frames_and_a_damaged_one_an_error() {
    let (sandbox, mut frames) = liquid();
    let whole = trajectories::dcd(&frames);
    sandbox.write("run", &whole[..whole.len() - 100]);
    check(&sandbox.json(RDF)["rdfs"][0], &frames[..4], |_, _, _| true);
    assert!(sandbox.succeed(RDF).1.contains("cut"));

    frames[3].0[7][1] = f64::NAN;
    sandbox.write("run", trajectories::dcd(&frames));
    sandbox.fail(&format!("{RDF} -o out.csv"), 1, &["frame 3"]);
}

#[test]
fn default_bins_fit_the_cell() {
    let (sandbox, _) = liquid();
    for (options, expected) in [
        ("", json!([0.0, 8.0, 160, 0.05])),
        ("--cell 50,50,50", json!([0.0, 10.0, 200, 0.05])),
        ("--cell 17.33,50,50", json!([0.0, 8.65, 173, 0.05])),
        ("--r-min 2 --bins 3", json!([2.0, 8.0, 3, 2.0])),
        ("--r-max 0.01", json!([0.0, 0.01, 1, 0.01])),
        ("--r-max 0.3 --bin-width 0.1", json!([0.0, 0.3, 3, 0.1])),
        ("--r-max 7 --bin-width 2", json!([0.0, 6.0, 3, 2.0])),
    ] {
        let line = format!("rdf system run {options}");
        let used = &sandbox.json(&line)["settings"];
        assert_eq!(json!([used["r_min"], used["r_max"], used["bins"], used["bin_width"]]), expected, "{options}");
        assert!(!sandbox.succeed(&line).1.contains("half the cell"));
    }
    let report = sandbox.json("rdf system run --a ion --exclude residue --frames 1: --backend cpu --threads 2");
    let expected = json!({
        "a": ["ion"], "b": ["ion"], "exclude": "residue", "r_min": 0.0, "r_max": 8.5, "bins": 170, "bin_width": 0.05,
        "cell": [[17.0, 0.0, 0.0], [0.0, 17.0, 0.0], [0.0, 0.0, 17.0]], "frames": "1::1", "precision": "fast", "threads": 2,
    });
    assert_eq!(report["settings"], expected);
}

#[test]
fn past_half_the_cell_g_stays_at_one_until_no_image_is_left() {
    let (sandbox, _) = liquid();
    let line = "rdf system run --r-max 20 --bins 10";
    let rdf = &sandbox.json(line)["rdfs"][0];
    (3..6).for_each(|bin| assert_close(number(&rdf["g"][bin]), 1.0, 0.05));
    assert_eq!((&rdf["g"][9], number(&rdf["coordination"][9])), (&Value::Null, ATOMS as f64 - 1.0));
    assert_eq!(sandbox.succeed(line).1.matches("half the cell").count(), 1);
}

#[test]
fn without_a_cell_there_is_no_g() {
    let sandbox = Sandbox::new();
    let line = "rdf near --r-max 6 --bins 2";
    let rdf = &sandbox.json(line)["rdfs"][0];
    assert_eq!(json!([rdf["counts"], rdf["coordination"], rdf["g"]]), json!([[0, 2], [0.0, 1.0], null]));
    let (_, notices) = sandbox.succeed(line);
    assert!(notices.contains("volume") && notices.contains("--cell"), "{notices}");
    sandbox.write_frames("boxed", &[([4.0, 0.0, 0.0], Some(30.0))]);
    sandbox.fail("rdf near boxed", 1, &["frame 1 has a cell", "frame 0 has none"]);
}

#[test]
fn mistakes_are_named() {
    let (sandbox, _) = liquid();
    for (options, status, words) in [
        ("--a 'name OW and protien'", 2, &["--a: ", "`protein`", "\n                ^^^^^^^"][..]),
        ("--b 'resname WAT'", 1, &["--b: ", "SOL, NA"]),
        ("--a 'within 3 of name K'", 1, &["OW, HW1, HW2, NA"]),
        ("--a 'type OT'", 1, &["no atom types"]),
        ("--a 'index 3'", 1, &["no pair", "single atom"]),
        ("--r-min -1", 2, &["--r-min"]),
        ("--r-max nan", 2, &["--r-max"]),
        ("--r-max 0", 2, &["--r-max"]),
        ("--r-min 9", 2, &["--r-max", "8 by default"]),
        ("--bins 0", 2, &["bin"]),
        ("--bins 99999999999999", 2, &["bin"]),
        ("--bin-width 1e-300", 2, &["bin"]),
        ("--bin-width 9", 2, &["wider"]),
        ("--bins 5 --bin-width 1", 2, &["--bin-width"]),
        ("-o out.png", 2, &[".xvg or .svg"]),
        ("absent", 1, &["absent"]),
        ("amber", 1, &["124", "2"]),
    ] {
        sandbox.fail(&format!("rdf system run {options} -o out.csv"), status, words);
    }
    sandbox.fail("rdf run --a 'name OW'", 1, &["no atom names", "add a topology"]);
    assert!(sandbox.succeed("rdf near --r-max 1.2").1.contains("not nm"));
    assert!(sandbox.succeed("rdf system run --a 'name OW OH2'").1.contains("matches `OH2`"));
}
