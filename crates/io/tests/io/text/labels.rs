//! Elements, kinds of residue and molecules.

use std::fmt::Write;

use molkern_io::{ResidueKind, Selection, unknown_elements};

use super::*;
use crate::fixtures::{Prmtop, chain_psf, edit, inpcrd, pdb_atom};

/// Reads a PDB file without elements. Each residue is its name and then its atoms' names; `TER` is that record.
fn of_residues(residues: &[&str]) -> Contents {
    let records = |(number, residue): (usize, &&str)| match residue.split_once(' ') {
        Some((name, atoms)) => {
            let record = |atom| pdb_atom("1", &format!("{atom:4} {name:4}A{number:4}"), [0.0; 3]);
            atoms.split(' ').map(record).collect::<String>()
        }
        None => format!("{residue}\n"),
    };
    read(&(1..).zip(residues).map(records).collect::<String>())
}

/// Reads a PSF without parameters. Each atom is its residue's number and name, its own name, and its mass.
fn of_psf(header: &str, atoms: &[(usize, &str, &str, f64)], bonds: Option<&[[usize; 2]]>) -> Contents {
    let mut text = format!("{header}\n\n{:8} !NATOM\n", atoms.len());
    for (at, (number, residue, name, mass)) in (1..).zip(atoms) {
        writeln!(text, "{at:8} SEG  {number} {residue} {name} T  0.000000 {mass:.4} 0").unwrap();
    }
    if let Some(bonds) = bonds {
        writeln!(text, "\n{:8} !NBOND", bonds.len()).unwrap();
        bonds.iter().for_each(|[i, j]| writeln!(text, "{i:8}{j:8}").unwrap());
    }
    read_with(&[text, inpcrd(atoms.len(), &[])], 0, None).unwrap()
}

#[test]
fn symbols_and_atomic_numbers_agree() {
    for number in 1..=118 {
        let element = Element::from_atomic_number(number).unwrap();
        assert_eq!(Element::from_symbol(&element.symbol().to_uppercase()).map(Element::atomic_number), Some(number));
    }
    let numbers = ["H", "ar", "Fe", "I", "Au", "U"].map(|symbol| Element::from_symbol(symbol).unwrap().atomic_number());
    assert_eq!(numbers, [1, 18, 26, 53, 79, 92]);
    assert_eq!(["", "X", "C1", "Cla", "é"].map(Element::from_symbol), [None; 5]);
    assert_eq!([0, 119].map(Element::from_atomic_number), [None; 2]);
}

#[test]
fn a_name_gives_the_element_that_suits_its_residue() {
    let cases = [
        ("SER CA HG 1HB OG", "C H H O"),
        ("NARG CD NE HE NH1", "C N H N"),
        ("MSE SE CE", "Se C"),
        ("ALA CA", "C"),
        ("CA CA", "Ca"),
        ("HG HG", "Hg"),
        ("SOD SOD", "Na"),
        ("CLA CLA", "Cl"),
        ("NA+ NA+", "Na"),
        ("Cl- Cl-", "Cl"),
        ("ZN2 ZN", "Zn"),
        ("ION K", "K"),
        ("ION CA", "Ca"),
        ("DPPC PO4", "P"),
        ("CO2 CO2", "C"),
        ("NH4 NH4", "N"),
        ("LIG CD1", "C"),
        ("CO2+ CO2+", "Co"),
        ("SC3+ SC3+", "Sc"),
        ("NH4+ NH4+", "N"),
        ("PO4- PO4-", "P"),
        ("MMT Ca Si Ob", "Ca Si O"),
        ("AR AR", "Ar"),
        ("SOL OW HW1 MW", "O H -"),
        ("TIP4 OH2 OM LP1 EPW", "O - - -"),
        ("HEM FE NA NB CAA CHA", "Fe N N C C"),
        ("ATP PA PB HO2' N9", "P P H N"),
        ("LIG CL1 BR2 F3 I1 Si CD", "Cl Br F I Si C"),
    ];
    for (residue, expected) in cases {
        let run = of_residues(&[residue]);
        assert_eq!((elements(&run.atoms), unknown_elements(&run.atoms)), (expected.into(), None), "{residue}");
    }
}

#[test]
fn unknown_elements_are_reported_only_on_request() {
    let run = of_residues(&["ALA BB SC1", "ALA BB", "SOL OW MW"]);
    assert_eq!(run.notices, [""; 0]);
    let notice = unknown_elements(&run.atoms).unwrap();
    assert_eq!(notice, "the element is unknown for 3 of 5 atoms: BB of ALA 1, SC1 of ALA 1");
}

#[test]
fn masses_settle_what_names_leave_open() {
    let cases = [
        ("CA", 40.08, "Ca"),
        ("CA", 12.011, "C"),
        ("NA", 22.99, "Na"),
        ("CL", 12.011, "C"),
        ("FE", 55.0, "Fe"),
        ("Q", 32.06, "S"),
        // Repartitioned
        ("H1", 3.024, "H"),
        ("H2", 4.032, "H"),
        ("N1", 11.991, "N"),
        ("O1", 13.983, "O"),
        ("C1", 5.963, "C"),
        // United
        ("C2", 14.027, "C"),
        ("C3", 16.043, "C"),
        // A virtual site, a Drude particle and a coarse-grained bead
        ("OM", 0.0, "-"),
        ("DC1", 0.4, "-"),
        ("C1A", 72.0, "-"),
    ];
    let run = of_psf("PSF", &cases.map(|(name, mass, _)| (1, "LIG", name, mass)), None);
    assert_eq!(elements(&run.atoms), cases.map(|case| case.2).join(" "));
    assert!(unknown_elements(&run.atoms).unwrap().ends_with("1 of 16 atoms: C1A of LIG 1"));
}

#[test]
fn a_name_that_could_be_carbon_or_calcium_is_reported() {
    for residue in ["PA Ch1 Ca2 Hn3 Cl4", "CAL1 Cc Ca Oc"] {
        let atoms = of_residues(&[residue]).atoms;
        assert_eq!((atoms[0].element, atoms[1].element), (Element::from_symbol("C"), None), "{residue}");
        assert!(unknown_elements(&atoms).unwrap().contains("unknown for 1 of"), "{residue}");
    }
}

#[test]
fn residues_are_classed_by_name_and_by_their_atoms() {
    let cases: [(ResidueKind, &[&str]); 5] = [
        (
            ResidueKind::Protein,
            &["ALA CA", "HSD N", "HIE N", "LYSH N", "CCYX N", "ACE C O", "NME N", "CSO N CA C O SG"],
        ),
        (ResidueKind::Nucleic, &["U P", "DT5 N1", "RG3 N9", "U3 N1", "dt5 n1", "GUA N9", "PSU P O5' C5' C4' C3' O3'"]),
        (ResidueKind::Water, &["HOH O", "WAT O", "SOL OW", "TIP3 OH2", "SWM4 OH2 DOH2", "SOLV OW HW1 HW2 MW"]),
        (ResidueKind::Ion, &["NA NA", "Na+ Na+", "POT POT", "CA CA", "IOD I", "I I", "SOD SOD DSOD"]),
        (
            ResidueKind::Other,
            &[
                "CLA MG CHA",
                "CO C O",
                "POPC N P",
                "W W",
                "AR AR",
                "C C",
                "DPPC PO4",
                "MOL OW HW1 HW2 C1",
                "ACE C1 C2 C3 O H1 H2 H3",
            ],
        ),
    ];
    for (kind, residues) in cases {
        for residue in residues {
            assert_eq!(of_residues(&[residue]).atoms[0].residue_kind, kind, "{residue}");
        }
    }
    let run = of_residues(&["ALA N CA CB C O OXT", "CA CA", "HOH O"]);
    assert_eq!(Selection::parse("backbone").unwrap().select(&run.atoms, &[], None), Ok(vec![0, 1, 3, 4]));
}

#[test]
fn a_polymer_is_one_molecule_up_to_any_sign_of_its_end() {
    let cases: [(&[&str], &[usize]); 7] = [
        (&["ACE C", "ALA CA", "NME N", "ALA CA"], &[0, 0, 0, 1]),
        (&["ALA CA", "TER", "ALA CA", "GLY CA"], &[0, 1, 1]),
        (&["ALA CA", "ALA OXT", "ALA OT2", "ALA CA"], &[0, 0, 1, 2]),
        (&["ALA CA", "ALA CA H3", "CALA CA", "ALA CA"], &[0, 1, 1, 1, 2]),
        (&["DA5 P", "DC P", "DG3 P", "DA P", "ALA CA"], &[0, 0, 0, 1, 2]),
        (&["ALA CA", "LIG C1 C2", "LIG C1", "ALA CA"], &[0, 1, 1, 2, 3]),
        (&["HOH O", "HOH O", "NA NA", "NA NA"], &[0, 1, 2, 3]),
    ];
    for (residues, molecules) in cases {
        assert_eq!(of_residues(residues).molecules(), molecules, "{residues:?}");
    }
    let labels = ["A   5", "A   9", "B  10", "B   1"].map(|id| pdb_atom("1", &format!(" CA  ALA {id}"), [0.0; 3]));
    assert_eq!(read(&labels.concat()).molecules(), [0, 0, 1, 2]);
}

#[test]
fn a_psf_gives_molecules_from_its_bonds_without_parameters() {
    let atoms = [
        (1, "CYS", "SG", 32.06),
        (2, "SOD", "SOD", 22.99),
        (3, "CYS", "SG", 32.06),
        (3, "CYS", "LP1", 0.0),
        (4, "TIP3", "OH2", 15.999),
        (4, "TIP3", "H1", 1.008),
    ];
    for header in ["PSF", "PSF DRUDE"] {
        let run = of_psf(header, &atoms, Some(&[[3, 1]]));
        assert_eq!((run.molecules(), run.atoms[0].molecule_is_guessed), (vec![0, 1, 0, 0, 2, 2], false));
    }
    for bonds in [None, Some(&[][..])] {
        let run = of_psf("PSF", &atoms, bonds);
        assert_eq!((run.molecules(), run.atoms[0].molecule_is_guessed), (vec![0, 1, 2, 2, 3, 3], true));
    }
    let inserted = read_with(&[edit(&chain_psf(), "SEG  1  ", "SEG  60A"), inpcrd(6, &[])], 0, None).unwrap();
    assert_eq!((inserted.atoms[0].residue_number, inserted.atoms[0].insertion_code), (Some(60), Some('A')));
}

#[test]
fn a_prmtop_gives_labels_whatever_its_physics() {
    let prmtop = Prmtop::new()
        .integers("BONDS_INC_HYDROGEN", &[0, 3, 1])
        .integers("BONDS_WITHOUT_HYDROGEN", &[12, 6, 1, 3, 12, 1])
        .integers("ATOMIC_NUMBER", &[6, 7, -1, 6, 6, 17])
        .reals("LENNARD_JONES_CCOEF", &[1.0; 6]);
    assert!(prmtop.load().is_err());
    let labels = |prmtop: &Prmtop| read_with(&[prmtop.text(), inpcrd(6, &[])], 0, None);
    let run = labels(&prmtop).unwrap();
    assert_eq!((elements(&run.atoms), run.molecules()), ("C N C C C Cl".into(), vec![0, 0, 0, 1, 0, 2]));
    assert_eq!(run.atoms[5].residue_kind, ResidueKind::Ion);
    let error = labels(&prmtop.integers("BONDS_INC_HYDROGEN", &[0, 18, 1])).unwrap_err();
    assert!(error.to_string().contains("bond 1 an atom that does not exist"), "{error}");
}
