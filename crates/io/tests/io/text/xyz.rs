//! XYZ and extended XYZ files.

use super::*;
use crate::fixtures::{edit, psf};

const ROWS: &str = "O 0.5 -1.25 2e-1\nH +1 .5 -3.5D0\n";
const POSITIONS: [[f64; 3]; 2] = [[0.5, -1.25, 0.2], [1.0, 0.5, -3.5]];
const LATTICE: &str = r#"Lattice="10 1 0 2 11 0.5 3 4 12""#;
const VECTORS: [[f64; 3]; 3] = [[10.0, 1.0, 0.0], [2.0, 11.0, 0.5], [3.0, 4.0, 12.0]];

fn frame(comment: &str) -> String {
    format!("2\n{comment}\n{ROWS}")
}

fn of_species(comment: &str, species: &str) -> String {
    let rows: String = species.split(' ').map(|label| format!("{label} 1.0 2.0 3.0\n")).collect();
    format!("{}\n{comment}\n{rows}", rows.lines().count())
}

#[test]
fn any_comment_extra_columns_and_blank_lines_are_read() {
    for comment in ["", "2", "0 1", "PSF", "it's E = \"-1.5", "1.0 2.0 3.0", "loop_", "a=[ é=\"é"] {
        let run = read(&format!("{0}\n{0}{0}\n \n", frame(comment)));
        assert_eq!(run.frames.len(), 3, "{comment}");
        assert!(run.frames.iter().all(|frame| frame.positions == POSITIONS && frame.cell.is_none()));
        assert_eq!(run.notices, [""; 0]);
    }
    let run = read("  2 atoms\n\n\tO\t0.5\t-1.25\t0.2\t7 x\n  H  1  0.5  -3.5  0.25 # remark\n");
    assert_eq!(run.frames[0].positions, POSITIONS);
    assert_eq!(run.each(|atom| (atom.residue_index, atom.molecule_index)), [(None, None); 2]);
}

#[test]
fn a_comment_that_names_atomic_units_gets_a_notice() {
    for comment in ["# Step: 0 Bead: 0 positions{atomic_unit} cell{atomic_unit}", "geometry (Bohr)", "units=bohr"] {
        let run = read(&frame(comment).repeat(2));
        run.assert_notice("lengths are read as Å");
        assert_eq!(run.frames[1].positions, POSITIONS);
    }
    assert_eq!(read(&frame("positions{angstrom} cell{atomic_unit} gradient in Eh/bohr")).notices, [""; 0]);
}

#[test]
fn a_label_before_the_coordinates_is_not_taken_for_x() {
    for [first, second] in [["1 1", "2 2"], ["O 8", "H 1"], ["O 8.0", "H 1.0"]] {
        let file = |comment| format!("2\n{comment}\n{first} 0.5 -1.25 0.2\n{second} 1.0 0.5 -3.5\n");
        assert_error(&file("O H"), "line 3: the second column may be x");
        assert_eq!(read(&file("Properties=species:S:1:type:I:1:pos:R:3")).frames[0].positions, POSITIONS);
    }
    let flat = read("2\n\nO 0 0.5 1.5 -0.8\nH 0 1.5 2.5 0.4\n");
    assert_eq!(flat.frames[0].positions, [[0.0, 0.5, 1.5], [0.0, 1.5, 2.5]]);
}

#[test]
fn species_are_symbols_atomic_numbers_names_or_types() {
    let of = |comment, species| elements(&read(&of_species(comment, species)).atoms);
    assert_eq!(of("", "Ca CA cl Fe2 Hg D OW HW1 SOD X Q"), "Ca Ca Cl Fe Hg H O H Na - -");
    assert_eq!(of("", "N CA CB HG CD NE NH1 OG SG NA"), "N C C H C N N O S Na");
    assert_eq!(of("", "8 1 118 119"), "O H Og -");
    assert_eq!(of("", "0 1 1"), "- - -");
    assert_eq!(of(" Atoms. Timestep: 0", "1 2"), "- -");
    let numbered = read(&of_species("", "8 1"));
    assert_eq!(numbered.each(|atom| (atom.name.as_str(), atom.type_name.as_str())), [("O", "8"), ("H", "1")]);
}

#[test]
fn the_lattice_may_be_written_in_several_ways() {
    let comments = [
        LATTICE,
        r#"note="Lattice=\"1\" pbc=F" pbc="T T T" lattice = "10 1 0 2 11 0.5 3 4 12" flag"#,
        "Lattice=[[10, 1, 0], [2, 11, 0.5], [3, 4, 12]] pbc=[True, True, True]",
        r#"folder="C:\\runs\\" Lattice="10 1 0 2 11 0.5 3 4 12" name="a""#,
        r#"empty= Lattice="10 1 0 2 11 0.5 3 4 12""#,
        r#"step=1,Lattice="10 1 0 2 11 0.5 3 4 12";pbc=T"#,
        "old_Lattice=3 Lattice={10 1 0 2 11 0.5 3 4 12} pbc=T",
        "Lattice='10 1 0 2 11 0.5 3 4 12' Properties=species:S:1:pos:R:3",
    ];
    comments.into_iter().for_each(|comment| assert_eq!(read(&frame(comment)).vectors(0), VECTORS, "{comment}"));
    assert_error(&frame(r#"Lattice="10 11 12""#), "line 2: expected nine numbers in Lattice");
    assert_error(&frame(r#"Lattice="1 0 0 2 0 0 0 0 1""#), "flat");
    assert_error(&frame(&format!("{LATTICE} pbc=\"T T\"")), "expected three flags");
}

#[test]
fn a_box_is_periodic_in_all_directions_or_none_unless_a_cell_is_given() {
    let open = [
        (format!("{LATTICE} pbc=\"F F F\""), "not periodic"),
        ("pbc=\"T T T\"".into(), "no Lattice"),
        ("Lattice=\"0 0 0 0 0 0 0 0 0\"".into(), "all zeros"),
    ];
    for (comment, notice) in open {
        let run = read(&frame(&comment));
        assert_eq!(run.frames[0].cell, None);
        run.assert_notice(notice);
    }
    let slab = frame(&format!("{LATTICE} pbc=\"T F T\""));
    assert_error(&slab, "is open along b");
    let cell = Cell::orthorhombic([10.0, 50.0, 12.0]).ok();
    assert_eq!(read_with(&[slab], 0, cell).unwrap().frames[0].cell, cell);
}

#[test]
fn properties_may_come_in_any_order() {
    let layouts = [
        ("id:I:1:velo:R:3:pos:R:3:species:S:1", "1 9 9 9 0.5 -1.25 0.2 O\n2 9 9 9 1 0.5 -3.5 H\n"),
        ("pos:R:3:fixed:L:1:Z:I:1:forces:R:3", "0.5 -1.25 0.2 T 8 9 9 9\n1 0.5 -3.5 F 1 9 9 9\n"),
        ("species:S:1:old_pos:R:3:pos:R:3", "O 9 9 9 0.5 -1.25 0.2\nH 9 9 9 1 0.5 -3.5\n"),
    ];
    for (properties, rows) in layouts {
        let run = read(&format!("2\nProperties={properties}\n{rows}"));
        assert_eq!((&run.frames[0].positions[..], elements(&run.atoms)), (&POSITIONS[..], "O H".into()));
    }
    assert_error(&frame("Properties=species:S:1:velo:R:3"), "Properties that include pos:R:3");
    assert_error(&frame("Properties=species:S:1:pos:R"), "name:type:count");
    assert_error(&frame("Properties=species:S:1:pos:R:3:q:R:1"), "line 3: the line has 4 columns");
}

#[test]
fn only_a_frame_whose_atoms_differ_has_its_own() {
    let text = ["O H", "O H", "H O", "O H", "O H Na", "O", "O H"].map(|species| of_species("", species)).concat();
    for threads in [0, 2] {
        let run = read_with(&[&text], threads, None).unwrap();
        let own: Vec<String> = run.frames.iter().map(|frame| elements(frame.atoms.as_deref().unwrap_or(&[]))).collect();
        assert_eq!(own, ["", "", "H O", "", "O H Na", "O", ""]);
    }
    let error = read_with(&[psf(&["A"; 2], &[]), text], 0, None).unwrap_err();
    assert!(matches!(error, Error::AtomCount { found: 3, expected: 2, frame: Some(4), .. }), "{error}");
}

#[test]
fn a_short_or_damaged_frame_is_an_error() {
    let whole = frame("");
    assert_error(&edit(&whole, "2\n", "3\n"), "cut short in its first frame");
    assert_error(&edit(&whole, "2\n", "4000000000\n"), "announces more atoms than it holds");
    assert_error(&edit(&whole, "0.5", "nan"), "line 3: expected a finite coordinate of atom 1");
    let second = |from, to| format!("{whole}{}{whole}", edit(&whole, from, to));
    for bad in ["", "inf", "1e30", "****", "1,5"] {
        assert_error(&second("-3.5D0", bad), "frame 1, line 8: expected a finite coordinate of atom 2");
    }
    assert_error(&second("2\n", "3\n"), "frame 1, line 9: expected a finite coordinate of atom 3");
    assert_error(&second("2\n", "1\n"), "frame 2, line 8: expected the number of atoms");
    assert_error(&second("2\n", "99\n"), "frame 1, line 9: the frame announces 99 atoms");
}

#[test]
fn a_last_line_without_an_ending_is_judged_by_its_decimals() {
    let regular = "2\n\nO 1.000 2.000 3.000\nH 4.000 5.000 6.125";
    assert_eq!(read(regular).notices, [""; 0]);
    assert_error(&regular[..regular.len() - 1], "cut short");
    let typed = "2\n\nO 0 0 0\nH 0 0.757 0.59";
    read(typed).assert_notice("line 4: the last line has no ending");
    read(&format!("{typed}\n{typed}")).assert_notice("cut short after 1 whole frame");
}
