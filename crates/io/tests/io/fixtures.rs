//! Writers of small valid files, which the tests then vary, and shorthands for loading them.

use std::fmt::Write;
use std::path::PathBuf;

use molkern_core::LennardJones;
use molkern_io::{Atom, Error, System};
use tempfile::TempDir;

/// Writes files named 0, 1, 2 and so on, so that no name gives a format away.
pub fn write(folder: &TempDir, files: &[impl AsRef<[u8]>]) -> Vec<PathBuf> {
    let paths: Vec<_> = (0..files.len()).map(|at| folder.path().join(at.to_string())).collect();
    paths.iter().zip(files).for_each(|(path, content)| std::fs::write(path, content).unwrap());
    paths
}

pub fn load(files: &[impl AsRef<[u8]>]) -> Result<System, Error> {
    molkern_io::load(write(&tempfile::tempdir().unwrap(), files))
}

/// The atoms, read as a command that needs no force field reads them.
pub fn open_atoms(files: &[impl AsRef<[u8]>]) -> Result<Vec<Atom>, Error> {
    molkern_io::open(write(&tempfile::tempdir().unwrap(), files)).map(|run| run.atoms().to_vec())
}

#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(result: Result<T, Error>, cause: &str) {
    let message = result.expect_err(cause).to_string();
    assert!(message.contains(cause), "{message:?} lacks {cause:?}");
}

#[track_caller]
pub fn assert_notice(system: &System, text: &str) {
    assert!(system.notices.iter().any(|notice| notice.contains(text)), "{:?} lacks {text:?}", system.notices);
}

#[track_caller]
pub fn assert_close(found: impl AsRef<[f64]>, expected: impl AsRef<[f64]>) {
    let (found, expected) = (found.as_ref(), expected.as_ref());
    let close = found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 1e-8 * b.abs());
    assert!(close && found.len() == expected.len(), "{found:?} is not {expected:?}");
}

/// Replaces text that must be there.
#[track_caller]
pub fn edit(text: &str, from: &str, to: &str) -> String {
    assert!(text.contains(from), "the fixture lacks {from:?}");
    text.replacen(from, to, 1)
}

pub fn lj(system: &System, i: usize, j: usize) -> LennardJones {
    let types = system.topology.lj_types();
    system.topology.lj_table().get(types[i], types[j]).unwrap()
}

pub fn one_four_atoms(system: &System) -> Vec<[usize; 2]> {
    system.topology.one_four().iter().map(|pair| pair.atoms).collect()
}

fn rows(fields: impl IntoIterator<Item = String>, per_line: usize) -> String {
    let fields: Vec<String> = fields.into_iter().collect();
    fields.chunks(per_line).map(<[String]>::concat).collect::<Vec<_>>().join("\n") + "\n"
}

pub fn positions(atoms: usize) -> Vec<[f64; 3]> {
    (0..atoms).map(|atom| [1.5 * atom as f64, -100.25, -200.125 - atom as f64]).collect()
}

pub const BOX: [f64; 6] = [30.0, 31.0, 32.0, 80.0, 85.0, 95.25];

/// An inpcrd whose y and z fields touch their neighbours. Each of `blocks` starts on a new line.
pub fn inpcrd(atoms: usize, blocks: &[&[f64]]) -> String {
    let block = |values: &[f64]| rows(values.iter().map(|value| format!("{value:12.7}")), 6);
    let rest: String = blocks.iter().map(|values| block(values)).collect();
    format!("title\n{atoms:5}  0.1000000E+01\n{}{rest}", block(positions(atoms).as_flattened()))
}

pub const CRYST1: &str = "CRYST1   30.000   31.000   32.000  80.00  85.00  95.25 P 1           1\n";

/// `label` fills columns 13 to 27: the name, the alternate location, and the residue.
pub fn pdb_atom(serial: &str, label: &str, [x, y, z]: [f64; 3]) -> String {
    format!("ATOM  {serial:>5} {label:15}   {x:8.3}{y:8.3}{z:8.3}  1.00  0.00\n")
}

pub fn pdb_atoms(atoms: usize) -> String {
    let atom = |(at, position): (usize, _)| pdb_atom(&(at + 1).to_string(), " C   MOL A   1", position);
    positions(atoms).into_iter().enumerate().map(atom).collect()
}

pub fn crd(atoms: usize, extended: bool) -> String {
    let mut text = format!("* title\n*\n{atoms:5}{}\n", if extended { "  EXT" } else { "" });
    for (at, [x, y, z]) in (1..).zip(positions(atoms)) {
        match extended {
            true => writeln!(text, "{at:10}{:10}  MOL       C       {x:20.10}{y:20.10}{z:20.10}  A         1", 1),
            false => writeln!(text, "{at:5}{:5} MOL  C   {x:10.5}{y:10.5}{z:10.5} A    1      0.00000", 1),
        }
        .unwrap();
    }
    text
}

/// The sections of a prmtop.
#[derive(Clone)]
pub struct Prmtop {
    sections: Vec<(&'static str, String)>,
    pointers: [i64; 31],
}

pub const CHARGES: [f64; 6] = [0.5, -0.25, 0.125, -0.125, 0.25, -0.5];

impl Prmtop {
    /// A chain of five atoms and a lone sixth. They have types 1 and 3; type 2 is not in use.
    pub fn new() -> Self {
        let empty = Self { sections: Vec::new(), pointers: [0; 31] };
        let counts = [(0, 6), (1, 3), (10, 11), (11, 2), (17, 2)];
        counts
            .into_iter()
            .fold(empty.labels("TITLE", &["test"]), |prmtop, (at, count)| prmtop.pointer(at, count))
            .labels("ATOM_NAME", &["C1", "CD21", "CD22", "C4", "C5", "Cl-"])
            .reals("CHARGE", &CHARGES.map(|charge| charge * 18.2223))
            .reals("MASS", &[12.01, 12.01, 12.01, 12.01, 12.01, 35.45])
            .integers("ATOM_TYPE_INDEX", &[1, 1, 1, 3, 1, 3])
            .integers("NUMBER_EXCLUDED_ATOMS", &[3, 3, 2, 1, 1, 1])
            .integers("NONBONDED_PARM_INDEX", &[1, 2, 4, 2, 3, 5, 4, 5, 6])
            .labels("RESIDUE_LABEL", &["MOL", "Cl-"])
            .integers("RESIDUE_POINTER", &[1, 6])
            .reals("LENNARD_JONES_ACOEF", &[100.0, 200.0, 300.0, 400.0, 500.0, 600.0])
            .reals("LENNARD_JONES_BCOEF", &[10.0, 20.0, 30.0, 40.0, 50.0, 60.0])
            .integers("DIHEDRALS_INC_HYDROGEN", &[])
            .dihedrals(&[[0, 3, 6, 9, 1], [3, 6, 9, 12, 2]])
            .integers("EXCLUDED_ATOMS_LIST", &[2, 3, 4, 3, 4, 5, 4, 5, 5, 0, 0])
            .labels("AMBER_ATOM_TYPE", &["CT", "CT", "CT", "CX", "CT", "IM"])
            .reals("RADII", &[1.7; 6])
    }

    pub fn pointer(mut self, at: usize, value: i64) -> Self {
        self.pointers[at] = value;
        let pointers = self.pointers;
        self.integers("POINTERS", &pointers)
    }

    pub fn dihedrals(self, list: &[[i64; 5]]) -> Self {
        let count = list.len() as i64;
        self.pointer(7, count).pointer(14, count).integers("DIHEDRALS_WITHOUT_HYDROGEN", list.as_flattened())
    }

    pub fn periodic(self, kind: i64, beta: f64) -> Self {
        self.pointer(27, kind).reals("BOX_DIMENSIONS", &[beta, 40.0, 41.0, 42.0])
    }

    pub fn integers(self, name: &'static str, values: &[i64]) -> Self {
        self.section(name, "10I8", rows(values.iter().map(|value| format!("{value:8}")), 10))
    }

    pub fn reals(self, name: &'static str, values: &[f64]) -> Self {
        self.section(name, "5E16.8", rows(values.iter().map(|value| format!("{value:16.8E}")), 5))
    }

    pub fn wide_reals(self, name: &'static str, values: &[f64]) -> Self {
        self.section(name, "3e24.16", rows(values.iter().map(|value| format!("{value:24.16E}")), 3))
    }

    pub fn labels(self, name: &'static str, values: &[&str]) -> Self {
        self.section(name, "20a4", rows(values.iter().map(|value| format!("{value:4}")), 20))
    }

    fn section(mut self, name: &'static str, format: &str, body: String) -> Self {
        let text = format!("%FLAG {name}\n%COMMENT 100% made up\n%FORMAT({format})\n{body}");
        match self.sections.iter_mut().find(|section| section.0 == name) {
            Some(section) => section.1 = text,
            None => self.sections.push((name, text)),
        }
        self
    }

    pub fn text(&self) -> String {
        let sections: String = self.sections.iter().map(|section| section.1.as_str()).collect();
        format!("%VERSION  VERSION_STAMP = V0001.000\n{sections}")
    }

    pub fn load(&self) -> Result<System, Error> {
        load(&[self.text(), inpcrd(6, &[])])
    }
}

/// A standard PSF of atoms with these types, and bonds between these atom numbers.
pub fn psf(types: &[&str], bonds: &[[usize; 2]]) -> String {
    let mut text = format!("PSF\n\n       1 !NTITLE\n* title\n\n{:8} !NATOM\n", types.len());
    for (at, kind) in (1..).zip(types) {
        writeln!(text, "{at:8} SEG  1    MOL  C    {kind:4}  -0.250000       12.0110           0").unwrap();
    }
    let integers = |values: &[usize]| rows(values.iter().map(|value| format!("{value:8}")), 8);
    let (count, list, ends) = (bonds.len(), integers(bonds.as_flattened()), integers(&vec![0; types.len()]));
    text + &format!("\n{count:8} !NBOND: bonds\n{list}\n       0 !NTHETA: angles\n\n       0 !NNB\n\n{ends}\n")
}

pub const CHAIN: [[usize; 2]; 4] = [[1, 2], [2, 3], [3, 4], [4, 5]];

/// A chain of five atoms of types A, A, A, B, A, and a lone sixth of type ION.
pub fn chain_psf() -> String {
    psf(&["A", "A", "A", "B", "A", "ION"], &CHAIN)
}

pub const PARAMETERS: &str = "\
* title
*
BONDS
A  B  300.0  1.5
NONBONDED nbxmod 5 atom cdiel - ! continued
cutnb 14.0 eps 1.0 e14fac 1.0
A    0.0  -0.04  2.0   0.0  -0.01  1.5 ! with 1-4 columns
B    0.0  -0.09 -
     1.0
ION  0.0  -0.16  2.25
HBOND CUTHB 0.5
END
";

/// Loads a PSF of six atoms.
pub fn load_charmm(psf: &str, parameters: &[&str]) -> Result<System, Error> {
    load(&[&[psf, &inpcrd(6, &[])], parameters].concat())
}

/// Checks a potential against U = ε((Rmin/r)¹² − 2(Rmin/r)⁶).
#[track_caller]
pub fn assert_well(found: LennardJones, epsilon: f64, r_min: f64) {
    assert_close([found.a, found.b], [epsilon * r_min.powi(12), 2.0 * epsilon * r_min.powi(6)]);
}
