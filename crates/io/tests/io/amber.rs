//! The prmtop.

use molkern_core::{LennardJones, Switch};
use molkern_io::ForceField;

use crate::fixtures::*;

#[test]
fn a_prmtop_gives_charges_types_exclusions_and_labels() {
    let system = Prmtop::new().load().unwrap();
    assert_close(system.topology.charges(), CHARGES);
    assert_eq!(system.topology.lj_table().types(), 2);
    assert_eq!(lj(&system, 0, 5), LennardJones::new(400.0, 40.0));
    assert_eq!(lj(&system, 3, 5), LennardJones::new(600.0, 60.0));
    let excluded = [[0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [1, 4], [2, 3], [2, 4], [3, 4]];
    assert_eq!(system.topology.exclusions(), excluded);
    assert_eq!(system.atoms[2].to_string(), "CD22 of MOL 1");
    let ion = &system.atoms[5];
    assert_eq!((ion.type_name.as_str(), ion.residue_index, ion.mass), ("IM", Some(1), Some(35.45)));
    assert_eq!(system.force_field, ForceField::Amber);
    assert_eq!(system.notices, [""; 0]);
}

#[test]
fn each_force_field_has_its_usual_cutoff() {
    assert_eq!(ForceField::Charmm.default_settings(None), molkern_core::Settings::new(f64::INFINITY));
    let cell = molkern_core::Cell::orthorhombic([30.0; 3]).ok();
    let resolved =
        [ForceField::Amber, ForceField::Charmm].map(|kind| kind.default_settings(cell.as_ref()).resolve(None).unwrap());
    assert_eq!(resolved.map(|r| (r.cutoff, r.switch)), [(9.0, Switch::None), (12.0, Switch::Force(10.0))]);
}

#[test]
fn types_with_the_same_potentials_are_merged() {
    let system = Prmtop::new().integers("NONBONDED_PARM_INDEX", &[4; 9]).load().unwrap();
    assert_eq!(system.topology.lj_table().types(), 1);
    assert_eq!(lj(&system, 0, 5).a, 400.0);
}

fn strengths(prmtop: Prmtop) -> Vec<f64> {
    prmtop.load().unwrap().topology.one_four().iter().flat_map(|p| [p.coulomb_scale, p.lj.a, p.lj.b]).collect()
}

#[test]
fn one_four_pairs_are_divided_by_scee_and_scnb_or_their_defaults() {
    assert_close(strengths(Prmtop::new()), [1.0 / 1.2, 200.0, 20.0, 1.0 / 1.2, 50.0, 5.0]);
    let scaled = Prmtop::new().reals("SCEE_SCALE_FACTOR", &[2.0, 1.0]).reals("SCNB_SCALE_FACTOR", &[4.0, 1.0]);
    assert_close(strengths(scaled.clone()), [0.5, 100.0, 10.0, 1.0, 100.0, 10.0]);
    assert_refused(scaled.reals("SCEE_SCALE_FACTOR", &[2.0, 0.0]).load(), "SCEE 0");
}

#[test]
fn negative_indices_add_no_pair_and_a_ring_counts_its_pair_once() {
    let dihedrals = [[0, 3, 6, 9, 1], [9, 12, 15, 0, 1], [3, 6, -9, 12, 2], [0, 6, 9, -12, 2]];
    let prmtop = Prmtop::new().dihedrals(&dihedrals).reals("SCEE_SCALE_FACTOR", &[1.2, 0.0]);
    assert_eq!(one_four_atoms(&prmtop.load().unwrap()), [[0, 3]]);
}

#[test]
fn chamber_has_its_own_charge_unit_widths_and_one_four_tables() {
    let chamber = Prmtop::new()
        .labels("CTITLE", &["test"])
        .wide_reals("CHARGE", &CHARGES.map(|charge| charge * 332.0716_f64.sqrt()))
        .wide_reals("LENNARD_JONES_14_ACOEF", &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0])
        .wide_reals("LENNARD_JONES_14_BCOEF", &[0.1, 0.2, 0.3, 0.4, 0.5, 0.6])
        .reals("SCEE_SCALE_FACTOR", &[1.0, 2.0])
        .reals("SCNB_SCALE_FACTOR", &[1.0, 4.0]);
    let system = chamber.load().unwrap();
    assert_eq!(system.force_field, ForceField::Charmm);
    assert_close(system.topology.charges(), CHARGES);
    assert_eq!(lj(&system, 0, 5).a, 400.0);
    assert_close(strengths(chamber), [1.0, 4.0, 0.4, 0.5, 0.25, 0.025]);
}

#[test]
fn ten_twelve_terms_are_refused_only_where_they_act() {
    let with = |index: [i64; 9], a| {
        Prmtop::new().integers("NONBONDED_PARM_INDEX", &index).reals("HBOND_ACOEF", &[a]).reals("HBOND_BCOEF", &[0.0])
    };
    let (used, unused) = ([1, 2, -1, 2, 3, 5, -1, 5, 6], [1, -1, 4, -1, 3, 5, 4, 5, 6]);
    assert_eq!(lj(&with(used, 0.0).load().unwrap(), 0, 5), LennardJones::default());
    assert_eq!(lj(&with(unused, 7.0).load().unwrap(), 0, 5).a, 400.0);
    assert_refused(with(used, 7.0).load(), "10-12 hydrogen-bond terms, which types CT and CX have");
}

#[test]
fn other_physics_is_refused_by_name_but_still_gives_labels() {
    let plain = Prmtop::new;
    let cases = [
        (plain().reals("LENNARD_JONES_CCOEF", &[0.0, 0.0, 0.0, 9.0, 0.0, 0.0]), "12-6-4"),
        (plain().reals("LENNARD_JONES_DVALUE", &[9.0]), "pairwise 12-6-4"),
        (plain().integers("IPOL", &[1]), "polarisable"),
        (plain().reals("POLARIZABILITY", &[1.0; 6]), "polarisable"),
        (plain().integers("AMOEBA_FORCEFIELD", &[1]), "AMOEBA"),
        (plain().integers("POL_GAUSS_FORCEFIELD", &[1]), "pGM"),
        (plain().integers("LES_NTYP", &[2]), "LES"),
        (
            plain()
                .integers("NONBONDED_PARM_INDEX", &[-1; 9])
                .reals("HBOND_ACOEF", &[7.0])
                .reals("HBOND_BCOEF", &[7.0]),
            "10-12",
        ),
    ];
    for (prmtop, name) in cases {
        assert_refused(prmtop.load(), name);
        assert_eq!(open_atoms(&[prmtop.text(), inpcrd(6, &[])]).unwrap(), plain().load().unwrap().atoms);
    }
    let idle =
        plain().reals("LENNARD_JONES_CCOEF", &[0.0; 6]).integers("IPOL", &[0]).reals("POLARIZABILITY", &[1.0; 6]);
    assert_eq!(idle.load().unwrap().topology, plain().load().unwrap().topology);
}

#[test]
fn extra_points_are_atoms_unless_they_would_inherit_one_four_pairs() {
    let prmtop = Prmtop::new().pointer(30, 1).labels("AMBER_ATOM_TYPE", &["CT", "CT", "CT", "CX", "EP", "IM"]);
    assert_refused(prmtop.load(), "extra points in molecules with 1-4 pairs, such as C5 of MOL 1");
    assert_notice(&prmtop.dihedrals(&[]).load().unwrap(), "extra points (1)");
}

#[test]
fn the_prmtops_box_serves_coordinates_that_have_none() {
    for (kind, angle) in [(1, 90.0), (2, 109.471219)] {
        let system = Prmtop::new().periodic(kind, angle).load().unwrap();
        let cell = system.frames[0].cell.unwrap();
        assert_close([cell.lengths(), cell.angles()].concat(), [40.0, 41.0, 42.0, angle, angle, angle]);
        assert_notice(&system, "the prmtop's is used");
    }
    let own = load(&[Prmtop::new().periodic(1, 90.0).text(), inpcrd(6, &[&BOX])]).unwrap();
    assert_close(own.frames[0].cell.unwrap().lengths(), &BOX[..3]);
    assert_eq!(own.notices, [""; 0]);
}

#[test]
fn disagreement_about_periodicity_gets_a_notice() {
    for prmtop in [Prmtop::new().pointer(27, 1), Prmtop::new().periodic(3, 60.0)] {
        let system = prmtop.load().unwrap();
        assert_eq!(system.frames[0].cell, None);
        assert_notice(&system, "the prmtop is periodic but");
    }
    assert_notice(&load(&[Prmtop::new().text(), inpcrd(6, &[&BOX])]).unwrap(), "the prmtop is not periodic");
}

#[test]
fn wrong_counts_and_indices_are_named() {
    let plain = Prmtop::new;
    assert_refused(plain().pointer(0, 99_999_999).load(), "but should have 99999999");
    assert_refused(plain().pointer(1, 99_999_999).load(), "NONBONDED_PARM_INDEX has 9 values");
    assert_refused(plain().pointer(0, -1).load(), "expected a count in POINTERS");
    assert_refused(plain().integers("ATOM_TYPE_INDEX", &[1, 1, 1, 4, 1, 3]).load(), "from 1 to 3 in ATOM_TYPE_INDEX");
    assert_refused(plain().integers("NONBONDED_PARM_INDEX", &[7; 9]).load(), "the entry 7");
    assert_refused(plain().integers("NONBONDED_PARM_INDEX", &[1, 2, 4, 2, 3, 5, 5, 5, 6]).load(), "not symmetric");
    assert_refused(plain().integers("NUMBER_EXCLUDED_ATOMS", &[1; 6]).load(), "adds up to 6");
    assert_refused(plain().integers("RESIDUE_POINTER", &[2, 6]).load(), "must start at 1");
    assert_refused(plain().dihedrals(&[[0, 3, 6, 18, 1]]).load(), "an atom that does not exist");
    assert_refused(plain().dihedrals(&[[0, 3, 6, 9, 0]]).load(), "a type that does not exist");
    let stray = edit(&plain().text(), "%FLAG MASS\n", "%FLAG MASS\n%STRAY\n");
    assert_refused(load(&[stray, inpcrd(6, &[])]), "expected %FORMAT or %COMMENT after %FLAG MASS");
    assert_refused(plain().reals("CHARGE", &[f64::NAN; 6]).load(), "line 20: expected a finite number in CHARGE");
}

#[test]
fn chains_may_be_blank_and_too_few_or_too_many_are_left_out() {
    let singles = Prmtop::new().pointer(11, 6).integers("RESIDUE_POINTER", &[1, 2, 3, 4, 5, 6]);
    let head = singles.labels("RESIDUE_LABEL", &["MOL"; 6]).text() + "%FLAG RESIDUE_CHAINID\n%FORMAT(2a4)\n";
    let chains = |lines: &str| {
        let atoms = open_atoms(&[format!("{head}{lines}"), inpcrd(6, &[])])?;
        Ok::<_, molkern_io::Error>(atoms.iter().map(|atom| atom.chain.as_str()).collect::<Vec<_>>().join(","))
    };
    for lines in ["A       \n        \n    B   \n", "A\n\n    B\n"] {
        assert_eq!(chains(lines).unwrap(), "A,,,,,B");
    }
    for (lines, words) in
        [("A   A   \nA   A   \nB   \n", "has 5 values"), ("A   A   \nA   A   \nB   B   \nC   \n", "has 7 values")]
    {
        assert_eq!(chains(lines).unwrap(), ",,,,,");
        let folder = tempfile::tempdir().unwrap();
        let run =
            molkern_io::open(crate::fixtures::write(&folder, &[format!("{head}{lines}"), inpcrd(6, &[])])).unwrap();
        assert!(run.notices().iter().any(|notice| notice.contains("chains are left out") && notice.contains(words)));
    }
}

#[test]
fn labels_that_are_parted_by_single_blanks_are_not_cut_into_columns() {
    let text = edit(&Prmtop::new().text(), "MOL Cl- ", "NA WAT");
    assert_eq!(open_atoms(&[text, inpcrd(6, &[])]).unwrap()[5].residue_name, "WAT");
}

#[test]
fn other_fortran_forms_of_an_exponent_are_read() {
    let topology = |text: String| crate::fixtures::load(&[text, inpcrd(6, &[])]).unwrap().topology;
    let text = Prmtop::new().text();
    assert!(text.contains("5E16.8"));
    for format in ["1P5E16.8", "1P,5E16.8", "5ES16.8"] {
        assert_eq!(topology(text.replace("5E16.8", format)), topology(text.clone()), "{format}");
    }
}
