//! mmCIF files.

use super::*;
use crate::fixtures::{PARAMETERS, edit, load, psf};

const PDB_FORM: &str = "\
CRYST1   30.000   31.000   32.000  80.00  85.00  95.25 P 1           1
ATOM      1  O5'  DA B  -2       1.500  -2.250   3.000  1.00 11.50           O
ATOM      2  CA  GLY A  60A      4.000   5.000   6.125  1.00 12.00           C
TER
HETATM    3 CA    CA A 301       7.000   8.000-109.000  1.00 13.25          CA
HETATM    4  O   HOH A 401      10.000  11.000  12.000  1.00 14.00           O
";

pub const ENTRY: &str = r#"# A comment
data_TEST
_entry.id TEST
_struct.title
;A text field that mentions
loop_
_atom_site.Cartn_x
data_other
_cell.length_a 99
;
_struct.pdbx_descriptor 'it's _cell.length_b 99 # not a comment'
_cell.length_a 30.000(2)
_cell.length_b
31
_CELL.Length_C 32.0 _cell.angle_alpha 80 # a comment
_cell.angle_beta '85'
_cell.angle_gamma 95.25
_symmetry.space_group_name_H-M 'P 1'
loop_
_citation.id
_citation.title
1 'loop_'
2
;_atom_site.id
;
#
loop_
_atom_site.Cartn_z
_atom_site.auth_seq_id
_atom_site.label_atom_id
_atom_site.label_alt_id
_atom_site.label_comp_id
_atom_site.label_asym_id
_atom_site.label_seq_id
_atom_site.pdbx_PDB_ins_code
_atom_site.type_symbol
_atom_site.Cartn_y
_atom_site.Cartn_x
_atom_site.B_iso_or_equiv
_atom_site.auth_asym_id
_atom_site.pdbx_PDB_model_num
3.000 -2 "O5'" . DA C 1 ? O -2.25 1.5 11.50 B 1
6.125 60 CA . GLY D 7 A C 5 4.000(3) 12 A 1 # a comment
-1.09e2 301 CA . CA E . ? Ca2+ 8.000
7.000 13.25 A 1
12.000 401 O . HOH F . ? ? 11.000 10.000 14.00 A 1
#
loop_
_atom_site_anisotrop.id
1
"#;

/// A loop of atoms with these columns, whose names have blanks between them.
pub fn atom_loop(columns: &str, rows: &str) -> String {
    let tags: String = columns.split(' ').map(|name| format!("_atom_site.{name}\n")).collect();
    format!("data_test\nloop_\n{tags}{rows}")
}

/// Three models of two atoms.
pub fn models() -> String {
    let model = |number| format!("N {number}.125 2.25 3.375 {number}\n\"O5'\" 4.5 5.625\n-6.755 {number}\n");
    atom_loop("label_atom_id Cartn_x Cartn_y Cartn_z pdbx_PDB_model_num", &[1, 2, 13].map(model).concat())
}

#[test]
fn an_entry_reads_like_its_pdb_form() {
    let pdb = read(PDB_FORM);
    let other_forms = [
        ENTRY.to_owned(),
        edit(ENTRY, "\"O5'\"", "'O5''"),
        edit(ENTRY, "\"O5'\"", "O5'"),
        edit(ENTRY, "\"O5'\"", "\n;O5'\n;"),
        edit(ENTRY, "B 1\n6.125", "B 1\t6.125"),
        edit(ENTRY, "model_num\n", "model_num "),
        edit(ENTRY, "data_TEST", "data_first\n_cell.length_a 5\nloop_\n_refln.index_h\n1\nDATA_TEST"),
    ];
    for text in other_forms {
        let cif = read(&text);
        assert_eq!((&cif.atoms, &cif.frames, &cif.b_factors), (&pdb.atoms, &pdb.frames, &pdb.b_factors), "{text}");
        assert_eq!((cif.notices, cif.radii), (vec![], None));
    }
    assert_eq!(pdb.b_factors.unwrap(), [11.5, 12.0, 13.25, 14.0]);
}

#[test]
fn the_authors_labels_come_before_the_archives() {
    let labels = ["atom_id", "comp_id", "asym_id", "seq_id"].map(|name| format!("label_{name} auth_{name}")).join(" ");
    let rows = "O OW HOH SOL C AAA-2 1 123456 0 0 0 ?\nN ? ALA . D ? 7 ? 0 0 0 9\n";
    let run = read(&atom_loop(&format!("{labels} Cartn_x Cartn_y Cartn_z B_iso_or_equiv"), rows));
    assert_eq!(run.each(Atom::to_string), ["OW of SOL 123456", "N of ALA 7"]);
    assert_eq!(run.each(|atom| atom.chain.as_str()), ["AAA-2", "D"]);
    assert_eq!(format!("{:?}", run.b_factors), "Some([NaN, 9.0])");
}

#[test]
fn a_lone_atom_needs_no_loop() {
    let run = read(
        "data_ion\n_atom_site.type_symbol ZN\n_atom_site.Cartn_x 1\n_atom_site.Cartn_z\n3\n_atom_site.Cartn_y 2\n",
    );
    assert_eq!((elements(&run.atoms).as_str(), &run.frames[0].positions[..]), ("Zn", &[[1.0, 2.0, 3.0]][..]));
    assert_eq!(run.b_factors, None);
}

#[test]
fn models_are_frames_for_any_topology() {
    let system = load(&[&models(), &psf(&["A"; 2], &[]), PARAMETERS]).unwrap();
    let positions: Vec<_> = system.frames.into_iter().map(|frame| frame.positions).collect();
    assert_eq!(positions, [1.125, 2.125, 13.125].map(|x| [[x, 2.25, 3.375], [4.5, 5.625, -6.755]]));
    assert_error(
        &edit(&models(), "3.375 13", "3.375 1"),
        "line 14: molkern does not support a model whose atoms are not",
    );
    assert_error(&edit(&models(), "N 2.125 2.25 3.375 2\n", ""), "frame 1, line 11: the coordinates have 1 atoms");
}

#[test]
fn a_cell_may_follow_the_atoms_or_be_a_placeholder() {
    let atom = atom_loop("Cartn_x Cartn_y Cartn_z", "1 2 3\n");
    let cell = |edge: &str| format!("loop_ _cell.length_a _cell.length_b _cell.length_c {edge} {edge} {edge}\n");
    assert_eq!(read(&(atom.clone() + &cell("9"))).frames[0].cell.unwrap().lengths(), [9.0; 3]);
    assert_eq!(read(&(atom.clone() + &cell("?"))).frames[0].cell, None);
    read(&(atom.clone() + &cell("1.000"))).assert_notice("_cell is a placeholder");
    read(&(models() + &cell("9"))).assert_notice("the cell is ignored");
    let partial = read(&edit(ENTRY, "\n31\n", "\n?\n"));
    partial.assert_notice("the cell has no _cell.length_b, and is ignored");
    assert_eq!(partial.frames[0].cell, None);
    read(&edit(ENTRY, "'P 1'", "'P 21 21 21'")).assert_notice("no copies are made");
    let two_blocks = read(&(atom + ENTRY));
    two_blocks.assert_notice("only those of the first data block");
    assert_eq!((two_blocks.notices.len(), two_blocks.frames.len(), two_blocks.frames[0].cell), (1, 1, None));
}

#[test]
fn a_closing_word_is_no_cut_row() {
    for atoms in [models(), atom_loop("Cartn_x Cartn_y Cartn_z", "1 2 3\n")] {
        for ending in ["END", "END\n", "#\nstop_\n\n"] {
            let run = read(&(atoms.clone() + ending));
            assert_eq!((run.frames, run.notices), (read(&atoms).frames, Vec::new()), "{ending}");
        }
    }
}

#[test]
fn other_kinds_of_cif_are_refused_by_name() {
    assert_error("data_salt\nloop_\n_atom_site_label\n_atom_site_fract_x\nNa 0.5\n", "small-molecule CIF");
    assert_error("data_r1abcsf\n_entry.id 1abc\nloop_\n_refln.index_h\n1\n2\n", "structure-factor CIF");
    assert_error("data_HOH\nloop_\n_chem_comp_atom.atom_id\nO\nH1\n", "chemical components");
}

#[test]
fn damage_is_named_with_its_line() {
    let cases = [
        ("-2.25", "?", "line 42: expected a finite coordinate of atom 1"),
        ("11.000", "1e30", "line 46: expected a finite coordinate of atom 4"),
        (" GLY", "", "line 43: this row does not have one value for each of the 14 columns"),
        (" DA", " DA DA", "does not have one value for each"),
        (" HOH", "", "line 46: this row does not have one value"),
        ("\"O5'\"", "\"O5'", "line 42: this row does not have one value"),
        ("_atom_site.Cartn_y", "_atom_site.fract_x", "Cartn_y: fractional ones are not read"),
        ("_atom_site.auth_seq_id", "_atom_site.Cartn_y", "two columns named _atom_site.cartn_y"),
        (";_atom_site.id\n;", ";text", "line 24: no line that starts with ; closes"),
        ("\n31\n", "\n31,5\n", "line 14: expected a number for _cell.length_b"),
    ];
    for (from, to, cause) in cases {
        assert_error(&edit(ENTRY, from, to), cause);
    }
}

#[test]
fn a_cut_file_gives_its_whole_models_or_an_error() {
    let text = models();
    let whole = read(&text);
    let ends: Vec<usize> = text.match_indices("\nN ").map(|(at, _)| at + 1).chain([text.len()]).collect();
    for length in 10..text.len() {
        let kept = &text[..length];
        match read_with(&[kept], 0, None) {
            Err(_) => assert!(length < ends[1] + "N 2.125 2.25 3.375 2".len(), "{kept}"),
            // Nothing marks a cut between the rows of the first model.
            Ok(run) if length < ends[1] - 1 => assert_eq!(run.frames[0].positions, whole.frames[0].positions[..1]),
            Ok(run) => {
                let found = run.frames.len();
                assert!(run.frames == whole.frames[..found] && length + 1 >= ends[found], "{kept}");
                assert!(found == 3 || length < ends[found + 1], "{kept}");
                if length > ends[found] {
                    run.assert_notice(&format!("cut short after {found} whole frame"));
                }
            }
        }
    }
    let archived = edit(ENTRY, "_entry.id", "_audit_conform.dict_name pdbx\n_pdbx_database_status.entry_id");
    read(&archived[..archived.find("12.000 401").unwrap()]).assert_notice("no # follows the last atom");
    read(&atom_loop("Cartn_x Cartn_y Cartn_z", "1 2 3")).assert_notice("no ending");
}

#[test]
fn a_cartesian_matrix_turns_the_cell_and_late_items_of_it_get_a_notice() {
    let with = |items: &str| {
        let cell = format!("_cell.length_a 10 _cell.length_b 20 _cell.length_c 30\n{items}loop_");
        atom_loop("Cartn_x Cartn_y Cartn_z", "1 2 3\n").replace("loop_", &cell)
    };
    let entry = |entry: &str| format!("_atom_sites.Cartn_transf_matrix{entry}\n");
    let matrix = ["[1][2] -20", "[2][1] 10", "[3][3] 30"].map(entry).concat();
    let turned = read(&with(&matrix));
    assert_eq!(turned.vectors(0), [[0.0, 10.0, 0.0], [-20.0, 0.0, 0.0], [0.0, 0.0, 30.0]]);
    turned.assert_notice("the cell is turned");
    for late in [&matrix, "_cell.angle_gamma 120\n"] {
        read(&(with("") + late)).assert_notice("after them are ignored");
    }
}

#[test]
fn residues_whose_authors_numbers_are_words_take_the_archives() {
    let rows = "1 2 3 ALA X1 1\n2 2 3 ALA X1 1\n8 2 3 ALA X2 2\n";
    let atoms = read(&atom_loop("Cartn_x Cartn_y Cartn_z label_comp_id auth_seq_id label_seq_id", rows)).atoms;
    assert_eq!(Vec::from_iter(atoms.iter().map(|atom| atom.residue_index)), [0, 0, 1].map(Some));
}
