//! Tells amino acids, nucleotides, water and ions apart.

use super::guess::{is_site_name, letters};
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
    "SWM4", "SWM6", "HO4", "HO5", "WATER",
];

/// The names of ions that are not simply a symbol and a charge.
#[rustfmt::skip]
const ION_ALIASES: &[(&str, &str)] = &[
    ("SOD", "Na"), ("POT", "K"), ("CLA", "Cl"), ("CAL", "Ca"), ("LIT", "Li"), ("RUB", "Rb"), ("CES", "Cs"),
    ("BAR", "Ba"), ("CAD", "Cd"), ("MAG", "Mg"), ("ZIN", "Zn"), ("IOD", "I"), ("BRO", "Br"), ("FLU", "F"),
];

/// Molecules and groups that a model may make one bead of, and whose names read as a symbol and a charge.
const FORMULAS: &[&str] =
    &["CO2", "CO3", "CS2", "CF4", "NH3", "NH3+", "NH4", "NH4+", "NO2", "NO3", "PO3", "PO4", "SC1", "SC2", "SC3", "SC4"];

/// Symbols that name an organic atom or a centre of mass more often than an ion, unless the residue says otherwise.
const ORGANIC_NAMES: &[&str] = &["CA", "CD", "CE", "CM", "CO", "HG", "HO", "NB", "ND", "OS", "PA", "PB", "PO", "SC"];

pub fn is_among(name: &str, names: &[&str]) -> bool {
    names.iter().any(|known| known.eq_ignore_ascii_case(name))
}

pub fn is_water(name: &str) -> bool {
    is_among(name, WATERS)
}

/// The element of an ion's name, such as `NA`, `Cl-`, `ZN2` or `SOD`.
pub fn ion(name: &str) -> Option<Element> {
    // With a plus, CO2+ and SC3+ are metals.
    if FORMULAS.contains(&name.trim_end_matches('-')) {
        return None;
    }
    let letters = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '+' || c == '-');
    let alias = ION_ALIASES.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(letters));
    // W is the water bead of coarse-grained models far more often than tungsten.
    Element::from_symbol(alias.map_or(letters, |alias| alias.1)).filter(|ion| ion.forms_ions() && ion.symbol() != "W")
}

/// Amber's force fields put N or C before the name of a chain's first or last amino acid.
pub fn is_terminal(name: &str, end: char) -> bool {
    name.len() == 4
        && name.strip_prefix([end, end.to_ascii_lowercase()]).is_some_and(|rest| is_among(rest, AMINO_ACIDS))
}

fn is_amino_acid(name: &str) -> bool {
    is_among(name, AMINO_ACIDS) || is_terminal(name, 'N') || is_terminal(name, 'C')
}

/// A base's letter may follow D or R, and precede 5, 3 or N for a chain's ends or a lone nucleoside.
fn is_nucleotide(name: &str) -> bool {
    let base = name.strip_prefix(['D', 'R', 'd', 'r']).unwrap_or(name);
    is_among(base.strip_suffix(['5', '3', 'N', 'n']).unwrap_or(base), &["A", "C", "G", "T", "U"])
        || is_among(name, &["ADE", "CYT", "GUA", "THY", "URA", "DI"])
}

/// The kind of the residue that these atoms make up.
pub fn classify(atoms: &[Atom]) -> ResidueKind {
    let first = &atoms[0];
    let name = first.residue_name.as_str();
    let has = |wanted: &str| atoms.iter().any(|atom| atom.name == wanted);
    // Older files mark the sugar's atoms with an asterisk.
    let has_in_sugar = |wanted| atoms.iter().any(|atom| atom.name.strip_suffix(['\'', '*']) == Some(wanted));
    if is_water(name) || has_atoms_of_water(atoms) {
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

/// GROMOS calls any solvent SOLV, and people make up other names.
fn has_atoms_of_water(atoms: &[Atom]) -> bool {
    atoms.split_first_chunk().is_some_and(|(real, sites)| {
        real.each_ref().map(|atom| letters(&atom.name)) == ["OW", "HW", "HW"]
            && sites.iter().all(|site| is_site_name(&site.name))
    })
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
    let may_be_ion =
        || is_among(&first.residue_name, &["ION", "IONS"]) || !ORGANIC_NAMES.contains(&letters(&first.name));
    let by_name = || ion(&first.residue_name).is_some() || (ion(&first.name).is_some() && may_be_ion());
    atoms[1..].iter().all(|atom| atom.name == first.name || is_drude_particle(atom))
        && first.element.map_or_else(by_name, Element::forms_ions)
}
