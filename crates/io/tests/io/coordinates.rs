//! inpcrd, PDB and CRD files.

use molkern_io::{Error, Frame, System};

use crate::fixtures::*;

fn read(atoms: usize, coordinates: &str) -> Result<System, Error> {
    load(&[&psf(&vec!["A"; atoms], &[]), PARAMETERS, coordinates])
}

fn frame(atoms: usize, coordinates: &str) -> Frame {
    read(atoms, coordinates).unwrap().frames.remove(0)
}

fn cell_of(snapshot: &Frame) -> Vec<f64> {
    snapshot.cell.map_or(Vec::new(), |cell| [cell.lengths(), cell.angles()].concat())
}

#[test]
fn an_inpcrd_may_have_velocities_and_a_box_at_any_atom_count() {
    for atoms in 1..=5 {
        let velocities = vec![0.25; 3 * atoms];
        let cases: [(&[&[f64]], &[f64]); 4] =
            [(&[], &[]), (&[&velocities], &[]), (&[&BOX], &BOX), (&[&velocities, &BOX], &BOX)];
        for (blocks, cell) in cases {
            let snapshot = frame(atoms, &inpcrd(atoms, blocks));
            assert_eq!(snapshot.positions, positions(atoms));
            assert_close(cell_of(&snapshot), cell);
        }
    }
}

#[test]
fn the_third_line_of_two_atoms_is_announced_as_box_or_velocities() {
    assert_notice(&read(2, &inpcrd(2, &[&BOX])).unwrap(), "read as a box");
    assert_notice(&read(2, &inpcrd(2, &[&[0.25; 6]])).unwrap(), "read as velocities");
    assert_refused(read(2, &inpcrd(2, &[&[30.0, 30.0, f64::NAN, 90.0, 90.0, 90.0]])), "NaN");
    assert_refused(read(2, &inpcrd(2, &[&[30.0, 30.0, -30.0, 90.0, 90.0, 90.0]])), "must be positive");
}

#[test]
fn a_box_without_angles_takes_the_prmtops() {
    let system = load(&[Prmtop::new().periodic(2, 109.471219).text(), inpcrd(6, &[&[30.0; 3]])]).unwrap();
    assert_close(cell_of(&system.frames[0]), [30.0, 30.0, 30.0, 109.471219, 109.471219, 109.471219]);
    assert_close(cell_of(&frame(3, &inpcrd(3, &[&[30.0; 3]]))), [30.0, 30.0, 30.0, 90.0, 90.0, 90.0]);
}

#[test]
fn any_title_and_free_format_numbers_are_read() {
    for title in ["", "* CHARMM style", "PSF", "REMARK 1", "3", "1.0 2.0 3.0"] {
        assert_eq!(frame(3, &edit(&inpcrd(3, &[]), "title", title)).positions, positions(3), "{title}");
    }
    assert_eq!(frame(1, "title\n1\n1.234567890123456 2 -3.5D0\n").positions, [[1.234567890123456, 2.0, -3.5]]);
}

#[test]
fn a_damaged_inpcrd_is_named() {
    assert_refused(read(3, &edit(&inpcrd(3, &[]), "    3 ", "4000000000 ")), "announces 4000000000 atoms");
    assert_refused(read(4, &inpcrd(4, &[&[0.25; 6]])), "cut short in its velocities");
    assert_refused(read(4, &inpcrd(4, &[&[0.25; 8]])), "neither velocities nor a box");
    assert_refused(read(3, &inpcrd(3, &[&[30.0, 30.0, 30.0, 120.0, 120.0, 120.0]])), "flat");
    assert_notice(&read(3, &inpcrd(3, &[&[0.0; 6]])).unwrap(), "all zeros");
}

#[test]
fn a_coordinate_that_is_no_number_names_its_atom() {
    for (text, field) in [(inpcrd(3, &[]), "-201.1250000"), (pdb_atoms(3), "-201.125"), (crd(3, false), "-201.12500")] {
        for bad in ["NaN", "-inf", "1e30", &"*".repeat(field.len())] {
            let damaged = edit(&text, field, &format!("{bad:>0$}", field.len()));
            assert_refused(read(3, &damaged), "a finite coordinate of atom 2");
        }
    }
    assert_refused(read(1, &pdb_atom("1", " C   MOL A   1", [9999.0; 3])), "atom 1 has no position");
}

#[test]
fn another_atom_count_gives_both_numbers() {
    for coordinates in [inpcrd(4, &[]), pdb_atoms(4), crd(4, false)] {
        let error = read(3, &coordinates).unwrap_err();
        assert!(matches!(error, Error::AtomCount { found: 4, expected: 3, .. }));
        assert!(error.to_string().contains("have 4 atoms") && error.to_string().ends_with("has 3"), "{error}");
    }
}

#[test]
fn both_crd_layouts_are_read() {
    for extended in [false, true] {
        assert_eq!(frame(3, &crd(3, extended)).positions, positions(3));
        assert_refused(read(3, &edit(&crd(3, extended), "*\n    3", "*\n    9")), "announces 9 atoms, but has 3");
        assert_refused(read(3, &edit(&crd(3, extended), "*\n    3", "*\n4000000000")), "announces 4000000000 atoms");
    }
}

#[test]
fn a_crd_residue_number_may_outgrow_its_columns_or_touch_the_weight() {
    for (end, number) in [("12345   0.00000", 12345), ("12341000.00000", 1234), ("1   1000.00000", 1)] {
        let atoms = open_atoms(&[edit(&crd(1, false), "1      0.00000", end)]).unwrap();
        assert_eq!(atoms[0].residue_number, Some(number));
    }
}

#[test]
fn overflowing_pdb_numbers_keep_every_atom_in_order() {
    let numbers =
        [("99999", "9999"), ("186a0", "2710"), ("A0000", "A000"), ("*****", "****"), ("0", "   0"), ("0", "   0")];
    let atom = |((serial, residue), position)| pdb_atom(serial, &format!(" C   MOL A{residue}"), position);
    let text: String = numbers.into_iter().zip(positions(6)).map(atom).collect();
    assert_eq!(frame(6, &text).positions, positions(6));
    for wide in ["ATOM 100000", "ATOM  100000", "ATOM  1000000"] {
        assert_eq!(frame(6, &edit(&text, "ATOM  99999", wide)).positions, positions(6), "{wide}");
    }
}

#[test]
fn cryst1_gives_the_cell_unless_it_is_a_placeholder() {
    let with = |cryst1: &str| read(2, &format!("{cryst1}{}", pdb_atoms(2))).unwrap();
    assert_close(cell_of(&with(CRYST1).frames[0]), BOX);
    assert_close(cell_of(&with("CRYST1 30 31 32 80 85 95.25\n").frames[0]), BOX);
    let touching = with("CRYST110000.00011000.00012000.000  90.00  90.00  90.00\n");
    assert_close(touching.frames[0].cell.unwrap().lengths(), [1e4, 1.1e4, 1.2e4]);
    for placeholder in ["CRYST1    1.000    1.000    1.000  90.00  90.00  90.00 P 1\n", "CRYST1 0 0 0 0 0 0\n"] {
        let system = with(placeholder);
        assert_eq!(system.frames[0].cell, None);
        assert_notice(&system, "placeholder");
    }
    assert_notice(&with(&edit(CRYST1, "P 1 ", "P 21")), "space group");
}

#[test]
fn each_atom_keeps_one_alternate_location() {
    let labels = [
        (" C1  SER A   1", true),
        (" C2 ASER A   1", true),
        (" C2 BSER A   1", false),
        (" C3 BSER A   1", true),
        (" C2 BSER A   2", true),
        (" C1 ASER A   3", true),
        (" C9 BTHR A   3", false),
    ];
    let text: String = labels.iter().zip(positions(7)).map(|((label, _), at)| pdb_atom("1", label, at)).collect();
    let kept: Vec<_> = labels.iter().zip(positions(7)).filter(|((_, kept), _)| *kept).map(|(_, at)| at).collect();
    let system = read(5, &format!("{text}END\n{text}END\n")).unwrap();
    assert_eq!([&system.frames[0].positions, &system.frames[1].positions], [&kept; 2]);
    assert_notice(&system, "line 3: of an atom's alternate locations");
}

#[test]
fn models_and_files_follow_each_other_as_frames() {
    let (atoms, larger) = (pdb_atoms(2), edit(CRYST1, "30.000", "35.000"));
    let models =
        format!("{CRYST1}MODEL 1\n{atoms}ENDMDL\nMODEL 2\n{atoms}TER\nENDMDL\n{larger}MODEL 3\n{atoms}ENDMDL\nEND\n");
    let system = load(&[&models, &psf(&["A"; 2], &[]), &crd(2, true), PARAMETERS]).unwrap();
    let widths: Vec<_> = system.frames.iter().map(|frame| frame.cell.map(|cell| cell.lengths()[0])).collect();
    assert_eq!(widths, [Some(30.0), Some(30.0), Some(35.0)]);
    assert!(system.notices[0].ends_with("beside a trajectory, this file gives no frame"));
    assert!(system.frames.iter().all(|frame| frame.positions == positions(2)));
}

#[test]
fn a_pdb_cut_in_a_later_model_gives_its_whole_models_and_a_notice() {
    let whole = format!("MODEL 1\n{0}ENDMDL\nMODEL 2\n{0}", pdb_atoms(2));
    for length in whole.find("MODEL 2").unwrap() + 5..whole.rfind("  1.00").unwrap() {
        let system = read(2, &whole[..length]).unwrap();
        assert_eq!(system.frames.len(), 1);
        assert_notice(&system, "cut short after 1 whole frame");
    }
    assert_refused(
        read(2, &format!("{}END\n{}END\n", pdb_atoms(2), pdb_atoms(1))),
        "line 4: the coordinates have 1 atoms",
    );
}

#[test]
fn atoms_in_another_order_get_a_notice() {
    assert_notice(&read(2, &edit(&pdb_atoms(2), " C   MOL", " O   MOL")).unwrap(), "atom 1, O, is C of MOL 1");
    assert_eq!(read(2, &edit(&pdb_atoms(2), " C   MOL", "1CB  MOL")).unwrap().notices, [""; 0]);
}

/// Loads six atoms whose PDB records `record` writes.
fn load_records(record: impl Fn(usize) -> String) -> Vec<[f64; 3]> {
    load(&[Prmtop::new().text(), (0..6).map(record).collect()]).unwrap().frames.remove(0).positions
}

#[test]
fn pdb_coordinates_that_overflow_their_columns_keep_every_digit() {
    let wide = [
        [-1055.495, 2.0, 3.0],
        [10055.495, 2.0, 3.0],
        [1.0, -1000.125, 12345.625],
        [-1000.5; 3],
        [1.0, 2.0, -1000.125],
        [1.0; 3],
    ];
    assert_eq!(load_records(|at| pdb_atom("1", " C   MOL A   1", wide[at])), wide);
}

#[test]
fn pdb_serials_that_push_the_line_along_lose_no_atom() {
    let record = |at: usize| pdb_atom(&(100_001 + at).to_string(), &format!(" CT{at} MOL A   1"), positions(6)[at]);
    assert_eq!(load_records(record), positions(6));
}

#[test]
fn pdb_coordinates_may_have_two_decimals() {
    let record = |at: usize| format!("ATOM      1  C   MOL A   1    {:8.2}{:8.2}{:8.2}\n", at as f64, -2.25, 3.5);
    assert_eq!(load_records(record)[4], [4.0, -2.25, 3.5]);
}

#[test]
fn a_pdb_cell_after_the_atoms_belongs_to_their_frame() {
    let frame = |edge: f64| format!("{}CRYST1{edge:9.3}{edge:9.3}{edge:9.3}  90.00  90.00  90.00\nEND\n", pdb_atoms(6));
    let system = load(&[Prmtop::new().text(), frame(34.0) + &frame(36.0)]).unwrap();
    assert_eq!(system.frames.iter().map(|frame| frame.cell.unwrap().lengths()[0]).collect::<Vec<_>>(), [34.0, 36.0]);
}
