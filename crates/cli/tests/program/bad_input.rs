//! Wrong usage ends with status 2, and any other failure with 1. Both name the cause and leave no file.

use crate::sandbox::Sandbox;

#[test]
fn wrong_usage_has_status_two() {
    let sandbox = Sandbox::new();
    sandbox.fail("", 2, &["Usage"]);
    sandbox.fail("energy", 2, &["FILE"]);
    sandbox.fail("demo --atoms 0", 2, &["--atoms"]);
    sandbox.fail("demo --atoms 999999999999999999M", 2, &["--atoms"]);
    sandbox.fail("bench --seconds nan", 2, &["--seconds"]);
    sandbox.fail("bench --cell 30,30,30", 2, &["FILE"]);
    sandbox.fail("bench --forces f.npy", 2, &["single system"]);
    for (options, word) in [
        ("--precision double", "exact"),
        ("--backend abacus", "abacus"),
        ("--backend cpu,abacus", "abacus"),
        ("--backend cpu,auto", "list"),
        ("--threads 0", "--threads"),
        ("--cutoff -1", "cutoff"),
        ("--cutoff nan", "cutoff"),
        ("--switch-distance 8", "needs --switch"),
        ("--switch force --switch-distance 9", "switch distance"),
        ("--ewald-tolerance 1e-5 --alpha 0.3", "--alpha"),
        ("--alpha 0.3 --grid 22,24,24", "next valid size is 24"),
        ("--grid 24,24", "three"),
        ("--order 3", "order"),
        ("--frames ::0", "zero"),
        ("-o out.txt", ".csv or .json"),
        ("-o out.svg", ".csv or .json"),
        ("--forces out.csv", ".npy"),
        ("-o out.csv -o ./out.csv", "twice"),
    ] {
        sandbox.fail(&format!("energy amber near --cell 30,30,30 {options}"), 2, &[word]);
    }
    for cell in ["30,30", "30,30,0", "30,30,30,120,120,120", "nan,30,30"] {
        sandbox.fail(&format!("energy amber near --cell {cell}"), 2, &["--cell"]);
    }
    sandbox.fail("energy amber near --alpha 0.3", 2, &["no cell"]);
}

#[test]
fn bad_files_have_status_one() {
    let sandbox = Sandbox::new();
    sandbox.write("empty", "");
    sandbox.write("nan", sandbox.read("near").replace("   4.000", "     NaN"));
    sandbox.write("cut", &sandbox.read("amber")[..700]);
    sandbox.write("other_types", sandbox.read("prm").replace("ION ", "OT  "));
    sandbox.write("one_atom", sandbox.read("near").replace("ATOM      2", "REMARK     "));
    for (files, words) in [
        ("amber absent", &["absent"][..]),
        ("amber empty", &["empty"]),
        ("cut near", &["cut"]),
        ("amber nan", &["nan, line 3", "atom 2", "finite"]),
        ("amber", &["coordinate"]),
        ("psf other_types near", &["ION"]),
        ("amber one_atom", &["one_atom", "1 atom", "2"]),
        ("amber near --frames 5:", &["none of", "1 frame"]),
        ("amber near --cell 15,30,30", &["frame 0", "too long", "7.5"]),
    ] {
        sandbox.fail(&format!("energy {files} -o out.csv --forces f.npy"), 1, words);
    }
}

#[test]
fn errors_name_the_frame_and_the_atoms() {
    let sandbox = Sandbox::new();
    sandbox.write_frames("clash", &[([4.0, 0.0, 0.0], None), ([0.0; 3], None)]);
    sandbox.fail("energy amber clash -o out.json", 1, &["frame 1", "SOD of SOD 1 and CLA of CLA 2", "clash"]);
    sandbox.fail("bench amber clash --frames 1", 1, &["frame 1", "SOD of SOD 1 and CLA of CLA 2"]);

    sandbox.write_frames("shrinking", &[([4.0, 0.0, 0.0], Some(30.0)), ([4.0, 0.0, 0.0], Some(20.0))]);
    sandbox.fail("energy psf prm shrinking", 1, &["frame 1", "too long"]);
    sandbox.write_frames("boxed", &[([4.0, 0.0, 0.0], Some(30.0))]);
    sandbox.fail("energy psf prm boxed near", 1, &["frame 0 has a cell", "frame 1 has none"]);
}

#[test]
fn a_named_backend_never_falls_back() {
    Sandbox::new().fail("energy amber near --backend cuda:999", 1, &["cuda", "unavailable"]);
}
