//! GRO files.

use molkern_io::ResidueKind;

use super::*;
use crate::fixtures::edit;

pub const WATER: &str = "\
water t= 0.0
    4
    1SOL     OW    1   0.126   1.624  -1.679  0.1227 -0.0580  0.0434
    1SOL    HW1    2   0.190   1.661   1.747  0.8085  0.3191 -0.7791
    1SOL    HW2    3  -0.177  11.568 101.613 -0.9045 -2.6469  1.3180
    2NA      NA    4   1.275   0.053   0.622  0.2519  0.3140 -0.1734
   1.82060   1.92060   2.02065
";
const POSITIONS: [[f64; 3]; 4] =
    [[1.26, 16.24, -16.79], [1.9, 16.61, 17.47], [-1.77, 115.68, 1016.13], [12.75, 0.53, 6.22]];
const BOX: &str = "   1.82060   1.92060   2.02065";

fn one_atom(coordinates: &str) -> String {
    format!("title\n1\n    1SOL     OW    1{coordinates}\n{BOX}\n")
}

#[test]
fn nanometres_become_angstroms_with_one_rounding() {
    let run = read(WATER);
    assert_eq!(run.frames[0].positions, POSITIONS);
    assert_eq!(run.vectors(0), [[18.206, 0.0, 0.0], [0.0, 19.206, 0.0], [0.0, 0.0, 20.2065]]);
    assert_eq!(run.each(Atom::to_string), ["OW of SOL 1", "HW1 of SOL 1", "HW2 of SOL 1", "NA of NA 2"]);
    assert_eq!((elements(&run.atoms), run.atoms[3].residue_kind), ("O H H Na".into(), ResidueKind::Ion));
    assert_eq!((run.molecules(), run.atoms[0].molecule_is_guessed, run.atoms[0].mass), (vec![0, 0, 0, 1], true, None));
    assert_eq!(run.notices, [""; 0]);
}

#[test]
fn fields_may_touch_widen_and_have_any_precision() {
    let cases = [
        ("-100.125-200.250-300.375-10.0000", [-1001.25, -2002.5, -3003.75]),
        ("1000.1252000.2503000.375", [10001.25, 20002.5, 30003.75]),
        ("-1000.125   2.250-3000.375", [-10001.25, 22.5, -30003.75]),
        ("   0.12345  -1.23456  12.34567  0.100000", [1.2345, -12.3456, 123.4567]),
        ("1000.123452000.123453000.12345", [10001.2345, 20001.2345, 30001.2345]),
        ("   0.123456789   1.000000001  -2.000000002", [1.23456789, 10.00000001, -20.00000002]),
        ("   0.1  -1.2  12.3", [1.0, -12.0, 123.0]),
        ("   0.125     1.5      -2", [1.25, 15.0, -20.0]),
    ];
    for (coordinates, position) in cases {
        assert_eq!(read(&one_atom(coordinates)).frames[0].positions, [position], "{coordinates}");
    }
    let touching = read(&edit(WATER, "    2NA      NA    4", "12345LONGRNAME512346"));
    assert_eq!(touching.atoms[3].to_string(), "NAME5 of LONGR 12345");
}

#[test]
fn wrapped_residue_numbers_go_on_counting() {
    let atom = |number| format!("{number:5}SOL     OW{number:5}   1.000   1.000   1.000\n");
    let run = read(&format!("title\n5\n{}{BOX}\n", [99_998, 99_999, 0, 1, 2].map(atom).concat()));
    assert_eq!(run.each(|atom| atom.residue_number.unwrap()), [99_998, 99_999, 100_000, 100_001, 100_002]);
    assert_eq!(run.molecules(), [0, 1, 2, 3, 4]);
}

#[test]
fn the_box_has_three_or_nine_numbers() {
    let with = |line| edit(WATER, BOX, line);
    let nine = read(&with("5 6 7 0.1 0.2 0.3 0.4 -0.5 0.6"));
    assert_eq!(nine.vectors(0), [[50.0, 1.0, 2.0], [3.0, 60.0, 4.0], [-5.0, 6.0, 70.0]]);
    assert_eq!(read(&with("1000.0000020000.000003000.00000")).frames[0].cell.unwrap().lengths(), [1e4, 2e5, 3e4]);
    let zero = read(&with("   0.00000   0.00000   0.00000").repeat(3));
    assert_eq!(zero.frames[2].cell, None);
    zero.assert_notice("line 7: the box is all zeros");
    assert_error(&with("1.0 2.0 0.0"), "partly periodic");
    assert_error(&with("1.0 2.0 3.0 4.0"), "line 7: expected a box of three or nine numbers");
    assert_error(&with("1.0 nan 3.0"), "line 7: expected a box");
}

#[test]
fn frames_follow_each_other_whatever_their_titles() {
    for title in ["", "  ", "4", "PSF", "ITEM: TIMESTEP", "[ system ]", "* title", "ATOM  1", "Å"] {
        let frame = edit(WATER, "water t= 0.0", title);
        let run = read(&format!("{frame}{}\n{frame}\n\n", edit(&frame, "1.82060", "3.00000")));
        assert_eq!([0, 1, 2].map(|frame| run.vectors(frame)[0][0]), [18.206, 30.0, 18.206], "{title}");
        assert!(run.frames.iter().all(|frame| frame.positions == POSITIONS) && run.notices.is_empty(), "{title}");
    }
}

#[test]
fn a_damaged_frame_is_named_with_its_line() {
    let second = |from, to| format!("{WATER}{}{WATER}", edit(WATER, from, to));
    for bad in ["********", "     nan", "   1.6x1", "    1e30"] {
        assert_error(&second("   1.661", bad), "frame 1, line 11: expected three finite coordinates of atom 2");
    }
    assert_error(&second("    4\n", "    3\n"), "frame 1, line 13: expected a box");
    assert_error(&second("    4\n", "four\n"), "frame 1, line 9: expected the number of atoms");
    assert_error(&second("    4\n", "4000000000\n"), "frame 1, line 16: the frame announces 4000000000 atoms");
    assert_error(&format!("{WATER}{}", one_atom("   1.000   1.000   1.000")), "have 1 atoms");
    assert_error(&format!("title\n1\n\n{BOX}\n"), "line 3: expected three finite coordinates of atom 1");
    assert_error(&edit(WATER, "    4\n", "4000000000\n"), "announces more atoms than it holds");
}
