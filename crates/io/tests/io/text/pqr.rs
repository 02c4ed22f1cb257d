//! PQR files, and how they are told from PDB files.

use super::*;
use crate::fixtures::{CRYST1, edit, pdb_atoms};

const FIXED: &str = "\
ATOM      1 HH11NARG A1000    -100.250-200.1251000.000 -0.3000 0.2245
HETATM10000  OH2TIP3    -7B      1.000   2.000   3.000  0.417010.5000
";

pub fn models() -> String {
    format!("REMARK   1 radii\n{}", format!("{CRYST1}MODEL 1\n{FIXED}TER\nENDMDL\n").repeat(3))
}

#[test]
fn every_layout_gives_the_same_atoms() {
    let fixed = read(FIXED);
    assert_eq!(fixed.each(Atom::to_string), ["HH11 of NARG 1000", "OH2 of TIP3 -7B"]);
    assert_eq!(fixed.each(|atom| atom.chain.as_str()), ["A", ""]);
    assert_eq!(fixed.frames[0].positions, [[-100.25, -200.125, 1000.0], [1.0, 2.0, 3.0]]);
    assert_eq!((fixed.radii.as_deref(), &fixed.b_factors), (Some(&[0.2245, 10.5][..]), &None));
    assert_eq!(elements(&fixed.atoms), "H O");
    let others = [
        "ATOM       1 HH11 NARG A1000    -100.250 -200.125 1000.000 -0.3000 0.2245\n\
         HETATM 10000  OH2 TIP3    -7B      1.000    2.000    3.000  0.417010.5000\n",
        "ATOM 1 HH11 NARG A 1000 -100.25 -200.125 1e3 -0.3 0.2245 H\nHETATM10000\tOH2\tTIP3\t-7B\t1\t2\t3\t0\t10.5\n",
    ];
    for text in others {
        let run = read(text);
        assert_eq!((&run.atoms, &run.frames, &run.radii), (&fixed.atoms, &fixed.frames, &fixed.radii));
    }
}

#[test]
fn the_layout_of_gromacs_is_read() {
    let run = read(
        "ATOM      1 N    META   1  -11.921   26.307   10.410  -0.30   1.85\n\
         ATOM      2 HW12TIP3 9999    1.000    2.000    3.000   0.42   0.00\n\
         ATOM      3 OW   SOL    0    1.000    2.000    3.000  -0.83   1.58\n",
    );
    assert_eq!(run.each(Atom::to_string), ["N of MET 1", "HW12 of TIP3 9999", "OW of SOL 10000"]);
    assert_eq!((run.atoms[0].chain.as_str(), run.radii.unwrap()), ("A", vec![1.85, 0.0, 1.58]));
}

#[test]
fn occupancies_and_b_factors_are_not_taken_for_charges_and_radii() {
    let file =
        |tails: [&str; 2]| tails.map(|tail| format!("ATOM      1  N   MET A   1       1.000   2.000   3.000{tail}\n"));
    let pdb = [
        [""; 2],
        ["  1.00"; 2],
        ["  1.00  1.50"; 2],
        [" -0.30  1.85           N"; 2],
        ["  1.00100.00"; 2],
        [" 1.0 0.0"; 2],
        [" 1.000 2.500"; 2],
        [" 1.0000 20.0000", " 1.0000 0.0000"],
        ["   0.0  12.2           N"; 2],
        [" 0.500 12.25  N"; 2],
    ];
    for tails in pdb {
        assert_eq!(read(&file(tails).concat()).radii, None, "{tails:?}");
    }
    for tails in [[" -0.300 1.850", "  1.000 0.000"], ["  0.0000 1.8500", "  0.0000 0.0000"]] {
        assert_eq!(read(&file(tails).concat()).radii.unwrap(), [1.85, 0.0]);
    }
    assert_eq!(read("ATOM 1 I ION 1 0.000 0.000 0.000 1.00 3.00\n").radii.unwrap(), [3.0]);
    assert_error("ATOM 1 N MET A 1 1.0 2.0 3.0 1.00 20.00 N\n", "PDB coordinates belong in columns");
}

#[test]
fn the_name_decides_only_where_the_numbers_could_be_either() {
    let cases = [
        // The numbers, the name, whether they are radii, and whether the name is overruled.
        ("  0.00  1.225", "a.PDB", false, false),
        ("  0.00  1.225", "a", true, false),
        (" -0.25  1.55", "a.pqr.gz", true, false),
        (" -0.25  1.55", "a.pdb", false, false),
        (" -0.2500 1.5500", "a.pdb", true, true),
        ("  1.00 20.00", "a.pqr", false, true),
    ];
    let folder = tempfile::tempdir().unwrap();
    for (tail, name, has_radii, is_overruled) in cases {
        let path = folder.path().join(name);
        let atom = format!("ATOM      1  N   MET A   1       1.000   2.000   3.000{tail}\n");
        std::fs::write(&path, atom.repeat(2)).unwrap();
        let run = molkern_io::open([path]).unwrap();
        let mut frames = run.frames(FrameSlice::ALL, 0);
        assert_eq!(frames.by_ref().map(Result::unwrap).count(), 1);
        let notices = frames.take_notices().iter().filter(|notice| notice.contains("despite its name")).count();
        assert_eq!((run.radii().is_some(), notices), (has_radii, usize::from(is_overruled)), "{tail} in {name}");
    }
}

#[test]
fn a_segment_may_follow_in_its_columns() {
    let run = read(
        "ATOM      1  N   MET A   1       1.000   2.000   3.000 -0.2500 1.5500   PROA\n\
         ATOM      2  CA  MET A   1       1.000   2.000   3.000  0.2500 1.7000   P1   C\n",
    );
    assert_eq!(run.each(|atom| atom.segment.as_str()), ["PROA", "P1"]);
    assert_eq!(run.radii.unwrap(), [1.55, 1.7]);
}

#[test]
fn later_radii_that_differ_get_a_notice() {
    let other = edit(FIXED, "0.2245", "1.2000");
    let files = read_with(&[FIXED, FIXED, &other, &other], 0, None).unwrap();
    files.assert_notice("its radii differ");
    files.assert_notice("/2: its radii differ");
    read(&[FIXED, FIXED, &other, &other].join("END\n"))
        .assert_notice("in frame 2, the atoms have other names, charges or radii");
    assert_eq!(read_with(&[FIXED, FIXED], 0, None).unwrap().notices, [""; 0]);
}

#[test]
fn models_are_frames_and_radii_go_with_any_labels() {
    let run = read(&models());
    assert_eq!((run.frames.len(), run.vectors(2)[0][0]), (3, 30.0));
    let run = read_with(&[&pdb_atoms(2), FIXED], 0, None).unwrap();
    assert_eq!(run.atoms[0].name, "C");
    assert_eq!((run.radii.unwrap(), run.b_factors.unwrap()), (vec![0.2245, 10.5], vec![0.0; 2]));
}

#[test]
fn damaged_and_cut_records_are_errors() {
    let text = format!("{FIXED}ATOM 3 N MET A 1 1.500 2.500 3.500 -0.3000 1.8500\n");
    for (from, to) in [(" 1.8500", ""), (" 1.8500", " 1.8500 7.0"), ("2.500", "*****"), ("MET A 1", "MET")] {
        assert_error(&edit(&text, from, to), "line 3: expected a PQR record");
    }
    let in_columns = "ATOM      3  N   MET A   1       1.500   2.500   3.500 -0.3000";
    for tail in ["", " 1.8500 7.0"] {
        assert_error(&format!("{FIXED}{in_columns}{tail}\n"), "line 3: expected a PQR record");
    }
    assert_error(&edit(&text, "1.8500", "-1.85"), "line 3: expected a radius of zero or more for atom 3");
    assert_error(&edit(&text, "2.500", "1e30"), "line 3: expected a finite coordinate of atom 3");
    for length in FIXED.len() + 1..text.len() - 1 {
        assert_error(&text[..length], "cut short");
    }
    assert_eq!(read(text.trim_end()).atoms.len(), 3);
}

#[test]
fn a_residue_number_beyond_32_bits_is_no_number() {
    let atom = |number: i64| format!("ATOM 1 N MET A {number} 1.000 2.000 3.000 0.0 1.5\n");
    let atoms = read(&[i64::MAX, 2, i64::MIN, i32::MAX.into(), 0].map(atom).concat()).atoms;
    let numbers: Vec<_> = atoms.iter().map(|atom| atom.residue_number).collect();
    assert_eq!(numbers, [None, Some(2), None, Some(i32::MAX.into()), Some(0)]);
}
