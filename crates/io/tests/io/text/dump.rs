//! LAMMPS dumps.

use super::*;
use crate::fixtures::{assert_close, edit, psf};

const CUBE: &str = "pp pp pp\n-1.0e+00 9.0e+00\n0 20\n2 42\n";

/// `bounds` and `atoms` start with the rest of their headings.
pub fn frame(bounds: &str, atoms: &str) -> String {
    let count = atoms.lines().count() - 1;
    format!("ITEM: TIMESTEP\n100\nITEM: NUMBER OF ATOMS\n{count}\nITEM: BOX BOUNDS {bounds}ITEM: ATOMS {atoms}")
}

fn simple() -> String {
    frame(CUBE, "id type x y z\n2 1 4 5 6\n1 2 1.5 2.5 -3.25\n")
}

#[test]
fn columns_and_atoms_may_come_in_any_order() {
    for [first, second, third] in [[1, 2, 3], [5, 7, 12], [7, 5_000_000_000_i64, 9_000_000_000]] {
        let atoms = format!(
            "z q mol element y id mass type x c_pe[1]\n9 0 4 Cl 8 {third} 35.45 3 7 0 \n3 0 17 O 2 {first} 16 1 1 0\n\
             6 0 17 H 5 {second} 1.008 2 4 0\n"
        );
        let run = read(&frame(CUBE, &atoms));
        assert_eq!(run.frames[0].positions, [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 9.0]]);
        assert_eq!(run.frames[0].cell.unwrap().lengths(), [10.0, 20.0, 40.0]);
        assert_eq!(run.each(Atom::to_string), ["O of residue 17", "H of residue 17", "Cl of residue 4"]);
        assert_eq!(run.each(|atom| (&*atom.type_name, atom.mass.unwrap())), [("1", 16.0), ("2", 1.008), ("3", 35.45)]);
        assert_eq!((run.molecules(), run.atoms[0].molecule_is_guessed), (vec![0, 0, 1], false));
        assert_eq!((elements(&run.atoms), run.notices), ("O H Cl".into(), vec![]));
        assert_error(&frame(CUBE, &edit(&atoms, &format!("{second} 1.008"), &format!("{first} 1"))), "line 12: id");
    }
}

#[test]
fn every_kind_of_box_gives_the_same_place_in_every_kind_of_coordinate() {
    let boxes = [
        (CUBE, [[10.0, 0.0, 0.0], [0.0, 20.0, 0.0], [0.0, 0.0, 40.0]], [4.0, 5.0, 52.0]),
        ("\n-1 9\n0 20\n2 42\n", [[10.0, 0.0, 0.0], [0.0, 20.0, 0.0], [0.0, 0.0, 40.0]], [4.0, 5.0, 52.0]),
        (
            "xy xz yz pp pp pp\n-5 11 2\n-8 20 -4\n2 42 -8\n",
            [[10.0, 0.0, 0.0], [2.0, 20.0, 0.0], [-4.0, -8.0, 40.0]],
            [-0.5, -5.0, 52.0],
        ),
        (
            "xy xz yz pp pp pp\n-1 15 2\n0 28 4\n2 42 8\n",
            [[10.0, 0.0, 0.0], [2.0, 20.0, 0.0], [4.0, 8.0, 40.0]],
            [9.5, 15.0, 52.0],
        ),
        (
            "abc origin pp pp pp\n10 2 4 -1\n-4 20 8 0\n8 -4 40 2\n",
            [[10.0, 2.0, 4.0], [-4.0, 20.0, 8.0], [8.0, -4.0, 40.0]],
            [13.0, 1.0, 56.0],
        ),
    ];
    for (bounds, vectors, [x, y, z]) in boxes {
        let plain = ["x y z", "xu yu zu", "x y zu"].map(|names| format!("id {names}\n1 {x} {y} {z}\n"));
        let scaled = ["xs ys zs", "xsu ysu zsu"].map(|names| format!("id {names} ix\n1 0.5 0.25 1.25 3\n"));
        for atoms in plain.iter().chain(&scaled) {
            let run = read(&frame(bounds, atoms));
            assert_eq!((run.vectors(0), run.frames[0].positions[0]), (vectors, [x, y, z]), "{bounds}{atoms}");
        }
    }
    assert_error(&frame(CUBE, "id x y vz\n1 1 2 3\n"), "line 9: expected columns for all three coordinates");
    assert_error(&edit(&simple(), "0 20", "20 0"), "upper bound");
}

#[test]
fn open_boundaries_give_no_cell_and_mixed_ones_need_one() {
    let open = read(&edit(&simple(), "pp pp pp", "ff ss fm").repeat(2));
    assert_eq!(open.frames[1].cell, None);
    open.assert_notice("not periodic");
    let slab = edit(&simple(), "pp pp pp", "pp pp fs");
    assert_error(&slab, "frame 0, line 5: molkern does not support a box that is only partly periodic");
    let cell = Cell::orthorhombic([10.0, 20.0, 80.0]).ok();
    assert_eq!(read_with(&[slab], 1, cell).unwrap().frames[0].cell, cell);
}

#[test]
fn a_mixed_boundary_is_given_to_a_caller_that_allows_it() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, edit(&simple(), "pp pp pp", "pp fs pp")).unwrap();
    let mut run = molkern_io::open([&file]).unwrap();
    run.allow_partial_cells();
    let first = |run: &molkern_io::Run| run.frames(molkern_io::FrameSlice::ALL, 0).next().unwrap().unwrap();
    let slab = first(&run);
    assert_eq!((slab.cell, slab.partial_cell.unwrap().periodic()), (None, [true, false, true]));
    assert_eq!(slab.partial_cell.unwrap().vectors()[0], [10.0, 0.0, 0.0]);
    run.set_cell(None);
    assert_eq!(first(&run).partial_cell, None);
}

#[test]
fn the_units_of_the_first_frame_hold_for_all() {
    let with = |units| format!("ITEM: UNITS\n{units}\nITEM: TIME\n0\n{0}ITEM: TIME\n0.5\n{0}", simple());
    for (units, scale) in [("real", 1.0), ("metal", 1.0), ("lj", 1.0), ("nano", 10.0), ("electron", 0.52917721)] {
        let run = read(&with(units));
        assert_close(run.frames[1].positions[1], [4.0, 5.0, 6.0].map(|value| value * scale));
        assert_close([run.vectors(1)[0][0]], [10.0 * scale]);
    }
    read(&with("lj")).assert_notice("reduced units");
    assert_error(&with("furlong"), "line 2: expected a style of units");
}

#[test]
fn elements_come_from_their_column_or_from_masses_or_labels() {
    let of = |heading: &str, labels: &[&str]| {
        let rows: String = labels.iter().map(|label| format!("{label} 0 0 0\n")).collect();
        read(&frame(CUBE, &format!("{heading} x y z\n{rows}")))
    };
    let masses = ["15.9994", "1.0", "14.0067", "14.027", "39.948", "40.078", "72", "0"];
    assert_eq!(elements(&of("mass", &masses).atoms), "O H N C Ar Ca - -");
    assert_eq!(elements(&of("mass", &["3.024", "11.991", "12.011"]).atoms), "H - C");
    assert_eq!(elements(&of("mass", &["1", "2"]).atoms), "- -");
    assert_eq!(elements(&of("type", &["OW", "ca", "Na", "Si"]).atoms), "O C Na Si");
    assert_eq!(of("type typelabel", &["1 OW"]).each(|atom| (&*atom.name, &*atom.type_name)), [("OW", "1")]);
    of("type element", &["1 C", "2 C"]).assert_notice("dump_modify element");
    assert_eq!(of("mol", &["0", "3", "0", "3"]).molecules(), [0, 1, 2, 1]);
    let bare = of("type", &["1", "2", "1"]);
    assert_eq!(bare.each(|atom| atom.molecule_index), [None; 3]);
    assert!(molkern_io::unknown_elements(&bare.atoms).unwrap().ends_with("3 of 3 atoms: type 1, type 2"));
}

#[test]
fn only_a_frame_whose_atoms_differ_has_its_own() {
    let rows = ["1 1 1|2 2 1", "2 2 1|1 1 1", "1 2 1|2 1 1", "1 1 1|2 2 2", "4 1 1|9 2 1", "2 2 1", "", "1 1 1|2 2 1"];
    let atoms = |rows: &str| rows.split_terminator('|').map(|row| format!("{row} 0 0 0\n")).collect::<String>();
    let text = rows.map(|rows| frame(CUBE, &format!("id type mol x y z\n{}", atoms(rows)))).concat();
    let describe = |atoms: &[Atom]| atoms.iter().map(|atom| atom.to_string().replace(" of residue ", "/")).collect();
    for threads in [0, 2] {
        let run = read_with(&[&text], threads, None).unwrap();
        let own = run.frames.iter().filter_map(|frame| Some((frame.index, describe(frame.atoms.as_ref()?))));
        let own: Vec<(usize, String)> = own.collect();
        let expected = [(2, "type 2/1type 1/1"), (3, "type 1/1type 2/2"), (5, "type 2/1"), (6, "")];
        assert_eq!(own, expected.map(|(index, atoms)| (index, atoms.to_owned())));
    }
}

#[test]
fn a_topology_is_matched_by_id() {
    let topology = psf(&["A"; 2], &[]);
    assert_eq!(read_with(&[&topology, &simple()], 0, None).unwrap().frames[0].positions[1], [4.0, 5.0, 6.0]);
    let unnumbered = frame(CUBE, "x y z\n1 2 3\n4 5 6\n");
    read_with(&[topology, unnumbered], 0, None).unwrap().assert_notice("no id column");
}

#[test]
fn a_damaged_frame_is_named_with_its_line() {
    let second = |from, to| format!("{0}{1}{0}", simple(), edit(&simple(), from, to));
    let cases = [
        ("2.5", "-nan", "line 22: expected a finite number in column y"),
        ("2.5", "1e30", "line 22: a coordinate is beyond"),
        (" -3.25", "", "line 22: expected a finite number in column z"),
        ("2.5", "2 5", "line 22: the line has more columns"),
        ("1 2 1.5", "1.5 2 1.5", "line 22: expected an integer in column id"),
        ("id type", "id", "line 21: the line has 5 columns"),
        ("0 20", "0", "line 18: expected 2 finite numbers for the box"),
        ("pp pp pp", "pp pq pp", "line 16: expected a boundary"),
        ("BOX BOUNDS", "BOX", "line 12: the frame has no ITEM: BOX BOUNDS"),
        ("ATOMS\n2", "ATOMS\n-2", "line 15: expected a number of atoms"),
        ("ATOMS\n2", "ATOMS\n4000000000", "line 23: the frame announces 4000000000 atoms"),
        ("ITEM: ATOMS", "ATOMS", "line 26: the frame before this count has no ITEM: ATOMS"),
    ];
    cases.into_iter().for_each(|(from, to, cause)| assert_error(&second(from, to), &format!("frame 1, {cause}")));
    assert_error(&edit(&simple(), "OF ATOMS", "OF ENTRIES"), "styles local and grid");
}
