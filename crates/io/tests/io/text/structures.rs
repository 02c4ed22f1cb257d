//! What PDB and mmCIF files share: alternate locations, and the atoms and radii of real entries.

use std::io::Read;

use molkern_io::Selection;

use super::*;
use crate::fixtures::{edit, pdb_atom};

#[test]
fn both_formats_keep_one_copy_of_each_atom() {
    // The name, the location, the residue's name and number, and whether the record is kept.
    let records = [
        // On part of a residue, and labelled B only.
        ("N", "", "SER", 1, true),
        ("CB", "A", "SER", 1, true),
        ("CB", "B", "SER", 1, false),
        ("CB", "C", "SER", 1, false),
        ("OG", "B", "SER", 1, true),
        ("N", "B", "GLY", 2, true),
        // One copy has no label.
        ("N", "", "ALA", 3, true),
        ("N", "B", "ALA", 3, false),
        ("CB", "A", "ALA", 3, true),
        ("CB", "", "ALA", 3, false),
        // Two amino acids in one place.
        ("N", "A", "PRO", 4, true),
        ("N", "B", "SER", 4, false),
        ("CG", "A", "PRO", 4, true),
        ("OG", "B", "SER", 4, false),
        // One conformer after the other.
        ("N", "1", "GLY", 5, true),
        ("N", "1", "GLY", 6, true),
        ("N", "2", "GLY", 5, false),
        ("N", "2", "GLY", 6, false),
        // A number that comes round again.
        ("CB", "", "SER", 1, true),
    ];
    let (mut pdb, mut rows) = (String::new(), String::new());
    for model in 1..=2 {
        for (x, (name, label, residue, number, _)) in (0..).zip(records) {
            let record = pdb_atom("1", &format!(" {name:3}{label:1}{residue} A{number:4}"), [x.into(), 0.0, 0.0]);
            pdb += &record.replace("  0.00\n", &format!("{x:3}.00\n"));
            rows += &format!("{name} {label:.<1} {residue} A {number} {x} 0 0 {x} {model}\n");
        }
        pdb += "ENDMDL\n";
    }
    let columns = "label_atom_id label_alt_id label_comp_id auth_asym_id auth_seq_id Cartn_x Cartn_y Cartn_z \
                   B_iso_or_equiv pdbx_PDB_model_num";
    let (kept, names): (Vec<f64>, Vec<&str>) =
        (0..).zip(records).filter(|(_, record)| record.4).map(|(x, record)| (f64::from(x), record.0)).unzip();
    for run in [read(&pdb), read(&cif::atom_loop(columns, &rows))] {
        assert_eq!(run.each(|atom| atom.name.as_str()), names);
        assert_eq!((run.frames.len(), run.b_factors.as_ref()), (2, Some(&kept)));
        for frame in &run.frames {
            assert_eq!(frame.positions.iter().map(|position| position[0]).collect::<Vec<_>>(), kept);
        }
        run.assert_notice("alternate locations");
    }
}

#[test]
fn the_fractional_matrix_turns_the_cell() {
    let files = |vectors: [[f64; 3]; 3]| {
        let (mut scale, mut items) = (String::new(), String::new());
        for (row, [x, y, z]) in (1..).zip(*Cell::new(vectors).unwrap().reciprocal()) {
            scale += &format!("SCALE{row}    {x:10.6}{y:10.6}{z:10.6}        0.00000\n");
            for (column, value) in (1..).zip([x, y, z]) {
                items += &format!("_atom_sites.fract_transf_matrix[{row}][{column}] {value:.6}\n");
            }
        }
        let cell = "CRYST1   50.000   50.000   20.000  90.00  90.00  53.13 P 1\n";
        let atom = pdb_atom("1", " C   MOL A   1", [1.0; 3]);
        let cif = "_cell.length_a 50 _cell.length_b 50 _cell.length_c 20 _cell.angle_gamma 53.13\nloop_";
        [
            format!("{cell}{scale}{atom}"),
            format!("{atom}{cell}{scale}END\n"),
            edit(&cif::atom_loop("Cartn_x Cartn_y Cartn_z", "1 1 1\n"), "loop_", &(items + cif)),
        ]
    };
    let usual = [[50.0, 0.0, 0.0], [30.0, 40.0, 0.0], [0.0, 0.0, 20.0]];
    let b_along_y = [[40.0, 30.0, 0.0], [0.0, 50.0, 0.0], [0.0, 0.0, 20.0]];
    let c_along_x = [[0.0, 50.0, 0.0], [0.0, 30.0, 40.0], [20.0, 0.0, 0.0]];
    let mirrored = [[50.0, 0.0, 0.0], [30.0, 40.0, 0.0], [0.0, 0.0, -20.0]];
    let cases = [
        (usual, usual, None),
        ([[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]], usual, None),
        (b_along_y, b_along_y, Some("the cell is turned")),
        (c_along_x, c_along_x, Some("the cell is turned")),
        (mirrored, mirrored, Some("the cell is turned")),
        ([[0.0, 9.0, 0.0], [0.0, 0.0, 9.0], [9.0, 0.0, 0.0]], usual, Some("that of another cell")),
    ];
    for (stated, expected, notice) in cases {
        for text in files(stated) {
            let run = read(&text);
            let found = run.vectors(0);
            let misses =
                found.as_flattened().iter().zip(expected.as_flattened()).map(|(one, other)| (one - other).abs());
            assert!(misses.fold(0.0, f64::max) < 1e-3, "{found:?}\n{text}");
            notice.map_or_else(|| assert_eq!(run.notices, [""; 0]), |notice| run.assert_notice(notice));
        }
    }
}

#[test]
fn elements_up_to_einsteinium_have_radii_but_for_promethium() {
    let radius = |symbol| Element::from_symbol(symbol).unwrap().radius().unwrap();
    assert_eq!(["H", "C", "N", "O", "P", "S", "Ca", "Fe"].map(radius), [1.2, 1.7, 1.55, 1.52, 1.8, 1.8, 2.31, 2.44]);
    let lacks_radius = |&number: &u8| Element::from_atomic_number(number).unwrap().radius().is_none();
    assert_eq!((1..=100).filter(lacks_radius).collect::<Vec<_>>(), [61, 100]);
}

#[test]
#[ignore = "needs MOLKERN_TEST_DATA"]
fn real_entries_give_the_reference_atoms_in_both_formats() {
    let data = PathBuf::from(std::env::var_os("MOLKERN_TEST_DATA").expect("MOLKERN_TEST_DATA is not set"));
    for entry in ["4lzt", "2src"] {
        let file = |extension| std::fs::read(data.join(format!("surface_{entry}/{entry}.{extension}.gz"))).unwrap();
        let [pdb, cif] = ["pdb", "cif"].map(|extension| read_with(&[file(extension)], 2, None).unwrap());
        assert!(pdb.atoms == cif.atoms && pdb.frames == cif.frames && pdb.b_factors == cif.b_factors, "{entry}");

        let mut reference = String::new();
        flate2::read::GzDecoder::new(&file("xyzr")[..]).read_to_string(&mut reference).unwrap();
        let reference: Vec<f64> = reference.split_whitespace().map(|word| word.parse().unwrap()).collect();
        let positions = &cif.frames[0].positions;
        let chosen = Selection::parse("not water").unwrap().select(&cif.atoms, positions, None).unwrap();
        let sphere = |at: usize| positions[at].into_iter().chain(cif.atoms[at].element.and_then(Element::radius));
        assert!(chosen.into_iter().flat_map(sphere).eq(reference), "{entry}");
    }
}

#[test]
fn frames_of_other_atoms_get_a_notice() {
    type Frame = fn(&str, usize) -> String;
    let formats: [(&str, Frame); 3] = [
        ("", |name, _| pdb_atom("1", &format!("{name:<4} MOL A   1"), [1.0; 3]) + "END\n"),
        ("", |name, _| format!("title\n1\n    1MOL  {name:>5}    1   0.100   0.100   0.100\n 2.0 2.0 2.0\n")),
        (
            "data_x\nloop_\n_atom_site.label_atom_id\n_atom_site.Cartn_x\n_atom_site.Cartn_y\n_atom_site.Cartn_z\n\
             _atom_site.pdbx_PDB_model_num\n",
            |name, number| format!("{name} 1 1 1 {number}\n"),
        ),
    ];
    for (head, frame) in formats {
        let file = |names: [&str; 4]| (0..4).fold(head.to_owned(), |text, at| text + &frame(names[at], at));
        assert_eq!(read(&file(["H1", " H1", "H1 ", "H1"])).notices, [""; 0]);
        let changed = read(&file(["H1", "H1", "I1", "I1"]));
        changed.assert_notice("have other names");
        changed.assert_notice("in frame 2,");
    }
}
