//! The PSF, and what parameters make of it.

use molkern_io::ForceField;

use crate::fixtures::*;

const ZERO_NNB: &str = "       0 !NNB\n\n       0       0       0       0       0       0";

#[test]
fn parameters_mix_with_half_radii_and_their_own_one_four_columns() {
    let system = load_charmm(&chain_psf(), &[PARAMETERS]).unwrap();
    assert_eq!(system.topology.charges(), [-0.25; 6]);
    assert_well(lj(&system, 0, 5), 0.08, 4.25);
    assert_well(lj(&system, 3, 5), 0.12, 3.25);
    assert_eq!(system.topology.exclusions().len(), 9);
    assert_eq!(one_four_atoms(&system), [[0, 3], [1, 4]]);
    let pairs = system.topology.one_four();
    assert_well(pairs[0].lj, 0.03, 2.5);
    assert_well(pairs[1].lj, 0.01, 3.0);
    assert_eq!((pairs[0].coulomb_scale, system.force_field), (1.0, ForceField::Charmm));
    assert_eq!(system.notices, [""; 0]);
}

#[test]
fn every_layout_of_an_atom_line_is_read() {
    let last = "       6 SEG  1    MOL  C    ION   -0.250000       12.0110           0";
    let layouts = [
        (
            "PSF EXT XPLOR",
            "         6 SEGMENT1 12345    MOLECULE CARBON   LONGTYPE  -0.500000       35.4500    0",
            "SEGMENT1",
        ),
        ("PSF NAMD", "6 S 12345 MOLECULE CARBON LONGTYPE -0.5 35.45 0", "S"),
        ("PSF", "       6 W1   12345 MOLECULE CARBON LONGTYPE  -0.500000E+00   35.4500           0", "W1"),
        ("PSF", "6\tS\t12345\tMOLECULE\tCARBON\tLONGTYPE\t-0.5\t35.45", "S"),
        ("PSF", "       6      12345 MOLECULE CARBON LONGTYPE  -0.500000       35.4500           0", ""),
        ("PSF CMAP CHEQ", "       6      12345 MOLECULE CARBON LONGTYPE -0.5 35.45 0   0.00000     -0.301140E-02", ""),
    ];
    for (header, line, segment) in layouts {
        let psf = edit(&edit(&chain_psf(), "PSF", header), last, line);
        let system = load_charmm(&psf, &[&edit(PARAMETERS, "\nION", "\nLongType")]).unwrap();
        let atom = &system.atoms[5];
        assert_eq!(atom.to_string(), "CARBON of MOLECULE 12345", "{line}");
        assert_eq!((atom.segment.as_str(), atom.type_name.as_str()), (segment, "LONGTYPE"));
        assert_eq!((atom.mass, atom.residue_index, system.topology.charges()[5]), (Some(35.45), Some(1), -0.5));
    }
}

#[test]
fn blank_labels_and_whole_numbers_shift_no_field() {
    let lines = [
        ("       1      7         3    4      0.500000       16.0000           0", ["", "", "3"]),
        ("       1 SEG  7         3    4      0.500000       16.0000           0", ["SEG", "", "3"]),
        ("       1 SEG  7    MOL       4      0.500000       16.0000           0", ["SEG", "MOL", ""]),
        ("         1          7                 3        4      0.500000       16.0000           0", ["", "", "3"]),
        ("1 SEG 7 MOL 3 4 0.5 16", ["SEG", "MOL", "3"]),
        ("1 7 MOL 3 4 0 16 0", ["", "MOL", "3"]),
    ];
    for (line, labels) in lines {
        let atom = &open_atoms(&[format!("PSF\n\n       1 !NATOM\n{line}\n"), inpcrd(1, &[])]).unwrap()[0];
        assert_eq!([&atom.segment, &atom.residue_name, &atom.name], labels, "{line}");
        assert_eq!((atom.residue_number, atom.type_name.as_str(), atom.mass), (Some(7), "4", Some(16.0)), "{line}");
    }
}

#[test]
fn a_psf_that_gives_only_labels_is_not_misread_when_cut() {
    let psf = chain_psf();
    let cut_after = |text: &str| open_atoms(&[&psf[..psf.rfind(text).unwrap() + text.len()], &inpcrd(6, &[])]);
    for text in ["-0.250000       1", "\n       4 !NB", "!NBOND: bonds\n       1       2"] {
        assert_refused(cut_after(text), "cut short");
    }
    assert!(cut_after("12.0110           0").unwrap().iter().all(|atom| atom.molecule_is_guessed));
}

#[test]
fn numeric_types_need_mass_lines_that_fit() {
    let numeric = psf(&["7", "7", "7", "8", "7", "9"], &CHAIN);
    let rtf = "* title\n*\n36 1\nMASS 7 A 12.011 C\nMASS 8 B 12.01\nMASS 9 ION 12.0\nRESI MOL 0.0\nATOM C A 0.0\nEND\n";
    let system = load_charmm(&numeric, &[PARAMETERS, rtf]).unwrap();
    assert_eq!(system.topology, load_charmm(&chain_psf(), &[PARAMETERS]).unwrap().topology);
    assert_eq!(system.atoms[5].type_name, "ION");
    assert_refused(load_charmm(&numeric, &[PARAMETERS]), "line 7: C of MOL 1 has the numeric type 7, but no MASS line");
    assert_refused(load_charmm(&numeric, &[PARAMETERS, &edit(rtf, "MASS 9", "MASS -1")]), "numeric type 9");
    assert_refused(load_charmm(&numeric, &[PARAMETERS, &edit(rtf, "12.0\n", "14.007\n")]), "other topology files");
    assert_refused(load_charmm(&numeric, &[PARAMETERS, rtf, &edit(rtf, "8 B", "8 Z")]), "number 8 is Z here, but B");

    let repartitioned = edit(&edit(&numeric, "12.0110", " 9.9950"), "9     -0.250000       12.0110", "9 -0.25 3.024");
    let system = load_charmm(&repartitioned, &[PARAMETERS, &edit(rtf, "12.0\n", "1.008\n")]).unwrap();
    assert_eq!(system.atoms[5].mass, Some(3.024));
}

#[test]
fn in_a_ring_the_shortest_path_decides() {
    let ring = |size: usize| {
        let bonds: Vec<_> = (1..=size).map(|atom| [atom, atom % size + 1]).collect();
        load_charmm(&psf(&["A"; 6], &bonds), &[PARAMETERS]).unwrap()
    };
    assert_eq!(one_four_atoms(&ring(6)), [[0, 3], [1, 4], [2, 5]]);
    assert_eq!((ring(5).topology.one_four().len(), ring(5).topology.exclusions().len()), (0, 10));
}

#[test]
fn nbxmod_chooses_the_exclusions_and_whether_the_files_own_count() {
    // Atom 1 excludes atom 4, its 1-4 partner, and atom 6.
    let psf = edit(
        &chain_psf(),
        ZERO_NNB,
        "       2 !NNB\n       4       6\n       2       2       2       2       2       2",
    );
    for (nbxmod, excluded, special) in
        [(5, 10, 1), (-5, 9, 2), (4, 10, 0), (3, 9, 0), (-3, 7, 0), (-2, 4, 0), (1, 2, 0)]
    {
        let system = load_charmm(&psf, &[&edit(PARAMETERS, "nbxmod 5", &format!("nbxmod {nbxmod}"))]).unwrap();
        let found = (system.topology.exclusions().len(), system.topology.one_four().len());
        assert_eq!(found, (excluded, special), "NBXMOD {nbxmod}");
    }
    assert_refused(load_charmm(&psf, &[&edit(PARAMETERS, "nbxmod 5", "nbxmod 6")]), "NBXMOD must be");
}

#[test]
fn the_options_of_nonbonded_are_used_or_announced() {
    let with = |from, to| load_charmm(&chain_psf(), &[&edit(PARAMETERS, from, to)]).unwrap();
    assert_eq!(with("e14fac 1.0", "E14Fac 0.4").topology.one_four()[0].coulomb_scale, 0.4);
    let unjoined = with("- ! continued\ncutnb 14.0 eps 1.0 e14fac 1.0", "\ncutnb 14.0 e14fac 0.5");
    assert_eq!(unjoined.topology.one_four()[0].coulomb_scale, 0.5);
    assert_well(lj(&with("cdiel", "geom"), 3, 5), 0.12, 3.0);
    assert_notice(&with("eps 1.0", "eps 4.0"), "EPS is ignored");
}

#[test]
fn a_lone_pair_shares_the_exclusions_of_its_host() {
    let section = "       1       3 !NUMLP NUMLPH\n 2 1 F 1.64 0.0 0.0\n       6       1       2\n";
    let system = load_charmm(&(chain_psf() + section), &[PARAMETERS]).unwrap();
    let partners: Vec<usize> = system.topology.exclusions().iter().filter(|pair| pair[1] == 5).map(|p| p[0]).collect();
    assert_eq!(partners, [0, 1, 2, 3]);
    assert_eq!(one_four_atoms(&system), [[0, 3], [1, 4], [3, 5]]);
    assert_notice(&system, "lone pairs (1)");
    let hostless = edit(&chain_psf(), "ION   -0.250000       12.0110", "LPH 0.05 0.0");
    assert_refused(load_charmm(&hostless, &[PARAMETERS]), "is a lone pair, but neither");
}

#[test]
fn drude_files_are_refused_but_still_give_labels() {
    let anisotropy = chain_psf() + "       1 !NUMANISO\n 100.0 -50.0 10.0\n       1       2       3       4\n";
    for psf in [edit(&chain_psf(), "PSF", "PSF EXT DRUDE"), edit(&chain_psf(), "ION ", "DRUD"), anisotropy] {
        assert_refused(load_charmm(&psf, &[PARAMETERS]), "Drude");
        assert_eq!(open_atoms(&[psf, inpcrd(6, &[])]).unwrap().len(), 6);
    }
}

#[test]
fn nbfix_gives_the_whole_radius_and_its_own_one_four_values() {
    for (values, epsilon_14, r_min_14) in
        [("-0.5 3.5", 0.5, 3.5), ("-0.5 3.5 -0.2", 0.2, 3.5), ("-0.5 3.5 -0.2 3.1", 0.2, 3.1)]
    {
        let nbfix = format!("NBFIX\nB A {values}\nB UNUSED -1.0 1.0\nEND\n");
        let system = load_charmm(&chain_psf(), &[&nbfix, PARAMETERS]).unwrap();
        assert_well(lj(&system, 0, 3), 0.5, 3.5);
        assert_well(lj(&system, 0, 5), 0.08, 4.25);
        assert_well(system.topology.one_four()[0].lj, epsilon_14, r_min_14);
    }
}

#[test]
fn wildcards_match_and_later_lines_refine_them() {
    let psf = psf(&["CT", "CT12", "H1", "HA", "N", "NA+"], &[]);
    let lines =
        "NONBONDED\n* 0 -1 1\nCT# 0 -1 2\nH% 0 -1 3\nH+ 0 -1 4\nNA+ 0 -1 5\nNBFIX\nX NA+ -2 9\nNA+ NA+ -1 10\nEND\n";
    let system = load_charmm(&psf, &[lines]).unwrap();
    for (atom, half) in [2.0, 2.0, 4.0, 3.0, 1.0, 5.0].into_iter().enumerate() {
        assert_well(lj(&system, atom, atom), 1.0, 2.0 * half);
    }
    assert_well(lj(&system, 2, 5), 2.0, 9.0);
    assert_eq!(system.notices, [""; 0]);
}

#[test]
fn a_later_file_overrides_an_earlier_one_and_says_so() {
    let later = "NONBONDED e14fac 0.5\nION 0.0 -1.0 1.0\nEND\n";
    let system = load_charmm(&chain_psf(), &[PARAMETERS, later]).unwrap();
    assert_well(lj(&system, 5, 5), 1.0, 2.0);
    assert_notice(&system, "line 2: the parameters of ION replace those of");
    assert_notice(&system, "E14FAC 0.5 replaces the earlier 1");
    assert_well(lj(&load_charmm(&chain_psf(), &[later, PARAMETERS]).unwrap(), 5, 5), 0.16, 4.5);
}

#[test]
fn missing_and_unusable_parameters_are_named() {
    let with = |from, to| load_charmm(&chain_psf(), &[&edit(PARAMETERS, from, to)]);
    assert_refused(with("\nION", "\nOTHER"), "line 12: no parameter file has a NONBONDED line for type ION");
    assert_refused(with("-0.16", "6.0"), "Slater-Kirkwood");
    assert_refused(with("2.25", "-2.25"), "Rmin must not be negative");
    assert_refused(with("-0.16", "NaN"), "line 10: expected a finite number");
    assert_refused(with("-0.16", ""), "a type and 3 or 6 numbers");
    assert_refused(with("BONDS", "EQUIVALENCE\nB Q R\nBONDS"), "EQUIVALENCE");
    assert_refused(load_charmm(&chain_psf(), &["remark old\nNONBonded A 0.1 3.5 0.1 3.5\n"]), "X-PLOR");
}

#[test]
fn a_damaged_psf_is_named() {
    let with = |from, to| load_charmm(&edit(&chain_psf(), from, to), &[PARAMETERS]);
    assert_refused(with("       6 !NATOM", "4000000000 !NATOM"), "has 6 atoms, but should have 4000000000");
    assert_refused(with("       4 !NBOND", "4000000000 !NBOND"), "has 8 numbers, but should have 8000000000");
    assert_refused(with("       4       5\n", "       4       7\n"), "from 1 to 6 in !NBOND");
    assert_refused(with("       4       5\n", "       4       4\n"), "bonded to itself");
    assert_refused(with("       3 SEG", "       4 SEG"), "expected atom number 3");
    assert_refused(with("-0.250000", "*********"), "line 7: expected a finite charge");
}
