//! The labels and the models of PDB files, and the labels of CRD files.

use super::*;
use crate::fixtures::{CRYST1, crd, edit, pdb_atom, pdb_atoms};

/// Records whose columns 13 to 27 hold these labels.
fn records(labels: &[&str]) -> String {
    labels.iter().map(|label| pdb_atom("1", label, [1.0, 2.0, 3.0])).collect()
}

#[test]
fn every_label_is_read_from_its_columns() {
    let text = "\
ATOM      1  OG1 THR B -12A      1.000   2.000   3.000  1.00  0.00      PROA O
HETATM    2 CA   XYZ     1       1.000   2.000   3.000  1.00  0.00          CA2+
ATOM  100003  OH2 TIP3W10000      1.000-1000.000   3.000  1.00  0.00      WT1  O
ATOM      4  D1  DODAB   7       1.000   2.000   3.000  1.00  0.00           D
ATOM      5  CA  GLY A   8       1.000   2.000   3.000  1.00  0.00      1ABC 123
";
    let run = read(text);
    let names = ["OG1 of THR -12A", "CA of XYZ 1", "OH2 of TIP3 10000", "D1 of DODA 7", "CA of GLY 8"];
    assert_eq!(run.each(Atom::to_string), names);
    assert_eq!(run.each(|atom| atom.chain.as_str()), ["B", "", "W", "B", "A"]);
    assert_eq!(run.each(|atom| atom.segment.as_str()), ["PROA", "", "WT1", "", ""]);
    assert_eq!(elements(&run.atoms), "O Ca O H C");
}

#[test]
fn autodock_types_and_late_symbols_give_their_elements() {
    let record = |tail| format!("ATOM      1  C1  LIG A   1       1.000   2.000   3.000  1.00  0.00{tail}\n");
    let types = ["A ", "NA", "OS", "SA", "HD", "Cl", "BR", "Fe", "Zn"];
    let tails = types.iter().enumerate().map(|(at, name)| format!("    -0.06{at} {name}"));
    let run = read(&tails.map(record).collect::<String>());
    assert_eq!(elements(&run.atoms), "C N O S H Cl Br Fe Zn");
    assert_eq!(run.each(|atom| (atom.segment.as_str(), atom.residue_index)), [("", Some(0)); 9]);
    let late = ["CL", "Na", "O1-", "OW"].map(|symbol| record(format!("{:11}{symbol}", "")));
    assert_eq!(elements(&read(&late.concat()).atoms), "Cl Na O O");
}

#[test]
fn a_hundred_thousand_atoms_stay_in_order_however_their_numbers_overflow() {
    const ATOMS: usize = 100_020;
    /// A number that is at or past the `limit` of its columns.
    type Overflow = fn(usize, usize) -> String;
    let hybrid36 = |number: usize, limit: usize| {
        let digit = |place| char::from_digit(((number - limit) / 36_usize.pow(place) % 36) as u32, 36).unwrap();
        format!("A{}", (0..limit.ilog10() - 1).rev().map(digit).collect::<String>().to_uppercase())
    };
    let schemes: [(Overflow, bool); 4] = [
        (|number, _| format!("{number:x}"), true),
        (hybrid36, true),
        (|number, limit| (number % limit).to_string(), true),
        (|_, limit| "*".repeat(limit.ilog10() as usize), false),
    ];
    let position = |at: usize| [(at % 1000) as f64, (at / 1000) as f64, 0.0];
    for (overflow, keeps_numbers) in schemes {
        let field = |number: usize, limit| if number < limit { number.to_string() } else { overflow(number, limit) };
        let record = |at: usize| {
            let [serial, residue] = [field(at + 1, 100_000), field(at / 5 + 1, 10_000)];
            let [x, y, _] = position(at).map(|value| value as usize);
            format!("ATOM  {serial:>5}  C{}  MOL A{residue:>4}    {x:4}.000{y:4}.000   0.000\n", at % 5)
        };
        let run = read(&(0..ATOMS).map(record).collect::<String>());
        assert!(run.frames[0].positions.iter().copied().eq((0..ATOMS).map(position)));
        for (at, atom) in run.atoms.iter().enumerate() {
            let number = Some(at as i64 / 5 + 1).filter(|&number| keeps_numbers || number < 10_000);
            assert_eq!((atom.residue_index, atom.residue_number), (Some(at / 5), number));
        }
    }
}

#[test]
fn b_factors_may_touch_be_out_of_place_or_be_missing() {
    let tails = ["  1.00112.25", "       12.25", " 1.0 12.5", "  1.00 112.125", "  1.00            7    C", ""];
    let record = |tail| format!("ATOM      1  C   MOL A   1       1.000   2.000   3.000{tail}\n");
    let run = read(&tails.map(record).concat());
    assert_eq!(format!("{:?}", run.b_factors), "Some([112.25, 12.25, 12.5, 112.125, NaN, NaN])");
    assert_eq!(read(&record("")).b_factors, None);
}

#[test]
fn residue_numbers_past_9999_are_decoded() {
    let cases: [(&[&str], &[i64]); 7] = [
        (&["9999", "2710", "2711", "271a", "2720", "   1"], &[9999, 10_000, 10_001, 10_010, 10_016, 1]),
        (&["9999", "A000", "A00F", "A00G", "A010"], &[9999, 10_000, 10_015, 10_016, 10_036]),
        (&["ZZZZ", "a000"], &[1_223_055, 1_223_056]),
        (&["9999", "A000", "A00F", "A010", "A020"], &[9999, 10_000, 10_015, 10_016, 10_032]),
        (&["9999", "   0", "   1", "9999", "   0", "   5", "   2"], &[9999, 10_000, 10_001, 19_999, 20_000, 20_005, 2]),
        (&["9999", "   1", "   2"], &[9999, 1, 2]),
        (&["9999", "10000", "123456"], &[9999, 10_000, 123_456]),
    ];
    for (fields, numbers) in cases {
        let record = |field| format!("ATOM  *****  C   MOL A{field:8}   1.000   2.000   3.000\n");
        let run = read(&fields.iter().map(record).collect::<String>());
        assert_eq!(run.each(|atom| atom.residue_number.unwrap()), numbers);
    }
}

#[test]
fn residues_without_numbers_of_their_own_are_still_told_apart() {
    for number in ["****", "9999"] {
        let water = [" O  ", " H  ", " H  "].map(|name| format!("{name} HOH  {number}"));
        let run = read(&records(&water.each_ref().map(String::as_str)).repeat(2));
        assert_eq!(run.each(|atom| atom.residue_index.unwrap()), [0, 0, 0, 1, 1, 1]);
        assert_eq!(run.atoms[0].residue_number, number.parse().ok());
    }
}

#[test]
fn alternate_locations_leave_one_label_for_each_position() {
    let model = records(&[" N   SER A   1", " CA ASER A   1", " CA BSER A   1", " OG BSER A   1"]);
    let run = read(&format!("MODEL 1\n{model}ENDMDL\n").repeat(3));
    assert_eq!(run.each(|atom| atom.name.as_str()), ["N", "CA", "OG"]);
    assert_eq!(run.frames.iter().map(|frame| frame.positions.len()).collect::<Vec<_>>(), [3; 3]);
    run.assert_notice("alternate locations");
}

/// Three models with cells of 31, 32 and 33 Å, in each of the layouts that programs write.
pub fn trajectories() -> [String; 6] {
    let layouts = ["CMAN", "TCMAN", "MCAN", "MANC", "CAE", "ACE"];
    layouts.map(|layout| {
        let record = |edge: u8, letter| match letter {
            'C' => edit(CRYST1, "30.000", &format!("{edge}.000")),
            'A' => pdb_atoms(2),
            'M' => "MODEL        1\n".into(),
            'N' => "ENDMDL\n".into(),
            'T' => "TITLE     water\n".into(),
            _ => "END\n".into(),
        };
        (31..34).flat_map(|edge| layout.chars().map(move |letter| record(edge, letter))).collect()
    })
}

#[test]
fn one_cell_for_several_models_gets_a_notice() {
    let model = format!("MODEL 1\n{}ENDMDL\n", pdb_atoms(2));
    let run = read(&format!("{CRYST1}{}", model.repeat(4)));
    run.assert_notice("only at constant volume");
    assert_eq!(run.vectors(3), run.vectors(0));
    assert!(read(&format!("{CRYST1}{model}")).notices.is_empty() && read(&model.repeat(2)).notices.is_empty());
}

#[test]
fn each_model_gets_its_own_cell_wherever_it_is_written() {
    for text in trajectories() {
        let run = read(&text);
        let edges: Vec<f64> = (0..run.frames.len()).map(|frame| run.vectors(frame)[0][0]).collect();
        assert_eq!((edges, run.notices), (vec![31.0, 32.0, 33.0], vec![]), "{text}");
    }
}

#[test]
fn a_lone_model_that_stops_early_does_not_pass_for_whole() {
    let whole = pdb_atoms(3);
    for length in whole.rfind("ATOM").unwrap() + 1..whole.len() - 1 {
        assert_error(&whole[..length], "cut short");
    }
    read(&format!("MODEL 1\n{whole}")).assert_notice("no ENDMDL");
}

#[test]
fn pieces_of_longer_numbers_are_no_coordinates() {
    // FHI-aims starts its lines with the same word.
    assert_error("atom   1.500000000000   2.500000000000  13.500001000000 O\n", "line 1: the record is out of line");
    let typed = read("ATOM      1  C   MOL A   1           0     -12  1.5   \n");
    assert_eq!(typed.frames[0].positions, [[0.0, -12.0, 1.5]]);
}

#[test]
fn a_damaged_model_is_named_with_its_line() {
    let model = format!("MODEL 1\n{}ENDMDL\n", pdb_atoms(2));
    let second = |from, to| format!("{model}{}{model}", edit(&model, from, to));
    assert_error(&second("-201.125", "********"), "frame 1, line 7: expected a finite coordinate of atom 2");
    assert_error(
        &second("   0.000-100.250-200.125", "9999.0009999.0009999.000"),
        "frame 1, line 6: atom 1 has no position",
    );
    assert_error(&second("MODEL 1", "MODEL 2\nCRYST1 1 2"), "frame 1, line 6: CRYST1 needs three lengths");
}

#[test]
fn both_crd_layouts_give_labels() {
    for (extended, id) in [(false, "A    1  "), (true, "A         1")] {
        let run = read(&edit(&crd(2, extended), id, &id.replace('1', "7")));
        assert_eq!(run.each(Atom::to_string), ["C of MOL 7", "C of MOL 1"]);
        assert_eq!((run.atoms[1].segment.as_str(), run.molecules()), ("A", vec![0, 1]));
    }
}

#[test]
fn a_turned_cell_holds_for_later_models_but_not_for_the_next_structure() {
    let (cell, atom) =
        ("CRYST1   20.000   40.000   20.000  90.00  90.00  90.00 P 1\n", pdb_atom("1", " C   MOL A   1", [1.0; 3]));
    let scale = "SCALE1 0 0.05 0 0\nSCALE2 -0.025 0 0 0\nSCALE3 0 0 0.05 0\n";
    for (end, first_vector) in
        [("ENDMDL", [0.0, 20.0, 0.0]), ("END", [20.0, 0.0, 0.0]), ("ENDMDL\nEND", [20.0, 0.0, 0.0])]
    {
        let frames = read(&format!("{cell}{scale}{atom}{end}\n{cell}{atom}{end}\n")).frames;
        assert_eq!(
            [0, 1].map(|frame| frames[frame].cell.unwrap().vectors()[0]),
            [[0.0, 20.0, 0.0], first_vector],
            "{end}"
        );
    }
}
