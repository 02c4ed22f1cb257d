//! Tells amino acids, nucleotides, water and ions apart.

use super::{Atom, Element};

/// What a residue is part of, as its name and its atoms show.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ResidueKind {
    /// An amino acid, or a cap at the end of a peptide.
    Protein,
    /// A nucleotide of DNA or RNA.
    Nucleic,
    /// A water molecule.
    Water,
    /// An ion of one atom.
    Ion,
    /// Anything else, and any atom of a file without residues.
    #[default]
    Other,
}

#[rustfmt::skip]
const AMINO_ACIDS: &[&str] = &[
    "ALA", "ARG", "ASN", "ASP", "CYS", "GLN", "GLU", "GLY", "HIS", "ILE", "LEU", "LYS", "MET", "PHE", "PRO", "SER",
    "THR", "TRP", "TYR", "VAL",
    // Protein Data Bank
    "MSE", "SEC", "PYL", "ASX", "GLX", "HYP", "SEP", "TPO", "PTR", "PCA", "CME", "AIB", "NLE", "ORN", "DAB",
    // Amber
    "HID", "HIE", "HIP", "ASH", "GLH", "LYN", "CYM", "CYX", "AS4", "GL4",
    // CHARMM
    "HSD", "HSE", "HSP", "LSN", "ASPP", "GLUP", "ALAD",
    // GROMACS
    "ARGN", "ASN1", "ASPH", "CYS1", "CYS2", "CYSH", "GLUH", "HIS1", "HIS2", "HISA", "HISB", "HISD", "HISE", "HISH",
    "LYSH", "LYSN", "LYP", "CYN", "PGLU", "QLN",
];
pub const FIRST_CAPS: &[&str] = &["ACE"];
pub const LAST_CAPS: &[&str] = &["NME", "NMA", "NAC", "NHE", "NH2"];

#[rustfmt::skip]
const WATERS: &[&str] = &[
    "HOH", "WAT", "SOL", "H2O", "OH2", "HHO", "OHH", "DOD", "D2O", "TIP", "TIP2", "TIP3", "TIP4", "TIP5", "TIP3P",
    "TIP4P", "TIP5P", "TP3", "TP3M", "TP4", "TP4E", "TP5", "T3P", "T4P", "T4E", "T5P", "SPC", "SPCE", "OPC", "OPC3",
    "SWM4", "SWM6", "HO4", "HO5",
];

/// The names of ions that are not simply a symbol and a charge.
#[rustfmt::skip]
const ION_ALIASES: &[(&str, &str)] = &[
    ("SOD", "Na"), ("POT", "K"), ("CLA", "Cl"), ("CAL", "Ca"), ("LIT", "Li"), ("RUB", "Rb"), ("CES", "Cs"),
    ("BAR", "Ba"), ("CAD", "Cd"), ("MAG", "Mg"), ("ZIN", "Zn"), ("IOD", "I"), ("BRO", "Br"), ("FLU", "F"),
];

pub fn is_among(name: &str, names: &[&str]) -> bool {
    names.iter().any(|known| known.eq_ignore_ascii_case(name))
}

pub fn is_water(name: &str) -> bool {
    is_among(name, WATERS)
}

/// The element of an ion's name, such as `NA`, `Cl-`, `ZN2` or `SOD`.
pub fn ion(name: &str) -> Option<Element> {
    let letters = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '+' || c == '-');
    let alias = ION_ALIASES.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(letters));
    // W is the water bead of coarse-grained models far more often than tungsten.
    Element::from_symbol(alias.map_or(letters, |alias| alias.1)).filter(|ion| ion.forms_ions() && ion.symbol() != "W")
}

/// Amber's force fields put N or C before the name of a chain's first or last amino acid.
pub fn is_terminal(name: &str, end: char) -> bool {
    name.len() == 4 && name.strip_prefix(end).is_some_and(|rest| is_among(rest, AMINO_ACIDS))
}

fn is_amino_acid(name: &str) -> bool {
    is_among(name, AMINO_ACIDS) || is_terminal(name, 'N') || is_terminal(name, 'C')
}

/// A base's letter may follow D or R, and precede 5, 3 or N for a chain's ends or a lone nucleoside.
fn is_nucleotide(name: &str) -> bool {
    let base = name.strip_prefix(['D', 'R']).unwrap_or(name);
    matches!(base.strip_suffix(['5', '3', 'N']).unwrap_or(base), "A" | "C" | "G" | "T" | "U")
        || is_among(name, &["ADE", "CYT", "GUA", "THY", "URA", "DI"])
}

/// The kind of the residue that these atoms make up.
pub fn classify(atoms: &[Atom]) -> ResidueKind {
    let first = &atoms[0];
    let name = first.residue_name.as_str();
    let has = |wanted: &str| atoms.iter().any(|atom| atom.name == wanted);
    // Older files mark the sugar's atoms with an asterisk.
    let has_in_sugar = |wanted| atoms.iter().any(|atom| atom.name.strip_suffix(['\'', '*']) == Some(wanted));
    if is_water(name) {
        ResidueKind::Water
    } else if is_amino_acid(name) || is_cap(atoms) {
        ResidueKind::Protein
    } else if is_nucleotide(name) && (atoms.len() > 1 || !name.starts_with(&first.name)) {
        // A lone C, U or RU in a residue of the same name is that element.
        ResidueKind::Nucleic
    } else if is_ion(atoms) {
        ResidueKind::Ion
    } else if ["N", "CA", "C"].into_iter().all(has) && ["O", "OT1", "OC1", "O1"].into_iter().any(has) {
        ResidueKind::Protein
    } else if has("P") && ["O5", "C5", "C4", "C3", "O3"].into_iter().all(has_in_sugar) && !has("HO3'") && !has("H3T") {
        // A modified nucleotide. A free one has a hydrogen where the chain would go on.
        ResidueKind::Nucleic
    } else {
        ResidueKind::Other
    }
}

/// Small molecules share these names (acetone, N-methylacetamide), but have more atoms than a cap.
fn is_cap(atoms: &[Atom]) -> bool {
    let name = &atoms[0].residue_name;
    atoms.len() <= 6 && (is_among(name, FIRST_CAPS) || is_among(name, LAST_CAPS))
}

/// The name alone is not enough: CLA is also chlorophyll, and CO carbon monoxide.
fn is_ion(atoms: &[Atom]) -> bool {
    let first = &atoms[0];
    let is_drude_particle = |atom: &Atom| atom.name.strip_prefix('D') == Some(&first.name);
    let by_name = || ion(&first.residue_name).or_else(|| ion(&first.name).filter(|_| first.name != "CA")).is_some();
    atoms[1..].iter().all(|atom| atom.name == first.name || is_drude_particle(atom))
        && first.element.map_or_else(by_name, Element::forms_ions)
}
