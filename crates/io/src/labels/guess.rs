//! Works out the elements that a file does not give.

use std::collections::HashMap;

use super::residues::{ion, is_among};
use super::{Atom, Element, ResidueKind};

/// Anything lighter is a virtual site or a Drude particle.
const LEAST_MASS: f64 = 0.9;
/// Repartitioning makes a hydrogen up to four times as heavy, at the cost of the atom that carries it.
const HEAVIEST_HYDROGEN: f64 = 4.1;

/// Masses that are no element's own: heavy hydrogens, and carbons united with their hydrogens.
const OTHER_MASSES: &[(Element, f64)] = &[
    (Element::HYDROGEN, 2.014),
    (Element::HYDROGEN, 3.024),
    (Element::HYDROGEN, 4.032),
    (Element::CARBON, 13.019),
    (Element::CARBON, 14.027),
    (Element::CARBON, 15.035),
    (Element::CARBON, 16.043),
];

/// Symbols that are rarely the name of an organic atom, unlike CA, CD, NA, NE, HG and PB.
const UNMISTAKABLE: &[&str] = &["FE", "ZN", "MG", "MN", "MO", "CU", "SI", "SE", "LI", "AL", "AU", "AG", "TI", "ZR"];

/// Gives an element to each atom that has none, where its mass and names leave little doubt.
pub fn fill_elements(atoms: &mut [Atom]) {
    let repartitioned = atoms.iter().any(|atom| atom.mass.is_some_and(|mass| (2.5..3.9).contains(&mass)));
    let mut by_mass = HashMap::new();
    for residue in atoms.chunk_by_mut(|one, next| one.residue_index == next.residue_index) {
        let is_alone = residue.len() == 1;
        let has_lettered_carbons = residue.iter().any(|atom| is_lettered_carbon(&atom.name));
        for atom in residue.iter_mut().filter(|atom| atom.element.is_none()) {
            // Beside `Cb`, `Ca` is a carbon in a polymer, but calcium in a carbonate.
            let is_ambiguous = has_lettered_carbons && matches!(letters(&atom.name), "Ca" | "Cd" | "Ce");
            let named = if is_ambiguous { None } else { from_names(atom, is_alone) };
            atom.element = match atom.mass {
                None => named,
                // Some force fields make hydrogens virtual sites.
                Some(mass) if mass < LEAST_MASS => named.filter(|&element| element == Element::HYDROGEN),
                Some(mass) => {
                    let fits = |element: &Element| may_weigh(*element, mass);
                    let weighed = || *by_mass.entry(mass.to_bits()).or_insert_with(|| from_mass(mass, repartitioned));
                    named.filter(fits).or_else(|| initial(&atom.name).filter(fits)).or_else(weighed)
                }
            };
        }
    }
}

/// The notice that lists the atoms whose element is unknown, if there are any. Virtual sites are not listed.
///
/// Show it when elements matter, as they do to a selection by element.
#[doc(hidden)]
pub fn unknown_elements(atoms: &[Atom]) -> Option<String> {
    const SHOWN: usize = 5;
    let is_site = |atom: &Atom| match atom.mass {
        Some(mass) => mass < LEAST_MASS,
        None => is_site_name(&atom.name) || atom.residue_kind == ResidueKind::Water,
    };
    let mut examples: Vec<&Atom> = Vec::new();
    let mut count = 0;
    for atom in atoms.iter().filter(|atom| atom.element.is_none() && !is_site(atom)) {
        count += 1;
        let is_new = examples.iter().all(|other| (&other.name, &other.type_name) != (&atom.name, &atom.type_name));
        if examples.len() <= SHOWN && is_new {
            examples.push(atom);
        }
    }
    let list: Vec<String> = examples.iter().take(SHOWN).map(ToString::to_string).collect();
    let more = if examples.len() > SHOWN { ", ..." } else { "" };
    let total = atoms.len();
    (count > 0).then(|| format!("the element is unknown for {count} of {total} atoms: {}{more}", list.join(", ")))
}

/// The element of a label that stands alone, as in an XYZ file: a symbol such as `Ca` or `FE2`, or else an atom's name.
///
/// Among the names of a protein's atoms, `CA`, `NE`, `HG` and the like are no symbols.
pub fn from_species(label: &str, has_protein: bool) -> Option<Element> {
    let letters = letters(label);
    let is_in_amino_acid = matches!(letters.as_bytes(), [b'C' | b'H' | b'N' | b'S', b'A' | b'D' | b'E' | b'G' | b'H']);
    if has_protein && is_in_amino_acid && !matches!(letters, "NA" | "SE") {
        return initial(label);
    }
    // No simulation has the elements whose symbols are names such as NH1, SG and OG.
    let symbol = Element::from_symbol(letters).filter(|element| element.atomic_number() <= 103);
    symbol.or_else(|| ion(letters).filter(|_| letters.len() > 2)).or_else(|| in_any_molecule(label))
}

/// The first run of letters, as in `1HB` or `CL2`.
pub fn letters(name: &str) -> &str {
    let name = name.trim_start_matches(|c: char| c.is_ascii_digit());
    &name[..name.bytes().take_while(u8::is_ascii_alphabetic).count()]
}

/// The organic element whose symbol the name starts with.
fn initial(name: &str) -> Option<Element> {
    letters(name)
        .get(..1)
        .filter(|letter| is_among(letter, &["H", "C", "N", "O", "S", "P", "F"]))
        .and_then(Element::from_symbol)
}

pub fn is_site_name(name: &str) -> bool {
    let letters = letters(name);
    letters.starts_with("EP") || letters.starts_with("LP") || is_among(letters, &["M", "MW", "OM", "X", "DU", "DUM"])
}

/// Beside a name such as `Cb` or `Ch`, which is no symbol, `Ca` is a carbon too.
fn is_lettered_carbon(name: &str) -> bool {
    matches!(letters(name).as_bytes(), [b'C', b'a'..=b'z']) && Element::from_symbol(letters(name)).is_none()
}

fn from_names(atom: &Atom, is_alone: bool) -> Option<Element> {
    let name = atom.name.as_str();
    let letters = letters(name);
    match atom.residue_kind {
        ResidueKind::Water if is_site_name(name) => None,
        ResidueKind::Water if letters == "D" => Some(Element::HYDROGEN),
        ResidueKind::Water => initial(name).filter(|&element| matches!(element, Element::HYDROGEN | Element::OXYGEN)),
        ResidueKind::Ion if name.starts_with('D') && ion(name).is_none() => None,
        ResidueKind::Ion => ion(name).or_else(|| ion(&atom.residue_name)),
        // The side-chain beads of coarse-grained models.
        ResidueKind::Protein | ResidueKind::Nucleic if letters == "SC" => None,
        ResidueKind::Protein | ResidueKind::Nucleic if is_among(letters, &["SE", "BR", "CL", "I"]) => {
            Element::from_symbol(letters)
        }
        ResidueKind::Protein | ResidueKind::Nucleic => initial(name),
        _ if is_alone && is_among(letters, &["HE", "NE", "AR", "KR", "XE"]) => Element::from_symbol(letters),
        _ => in_any_molecule(name),
    }
}

fn in_any_molecule(name: &str) -> Option<Element> {
    let letters = letters(name);
    let pair = letters.get(..2).unwrap_or(letters);
    let is_spelled_as_symbol = matches!(letters.as_bytes(), [b'A'..=b'Z', b'a'..=b'z']);
    let is_symbol = is_among(pair, &["CL", "BR", "B", "I", "K"])
        || is_among(letters, UNMISTAKABLE)
        // These name the atoms of ester, hydroxyl and other groups more often than the rare elements.
        || (is_spelled_as_symbol && !is_among(pair, &["Os", "Ho", "Hs", "Hf", "Nh", "No", "Cm", "Cn", "Cf", "Sg"]));
    let symbol = is_symbol.then(|| Element::from_symbol(pair)).flatten();
    symbol.or_else(|| initial(name)).filter(|_| !is_site_name(name))
}

/// Whether an atom of this element can have this mass, once hydrogens have taken from it or been united with it.
fn may_weigh(element: Element, mass: f64) -> bool {
    let excess = mass - element.weight();
    match element.symbol() {
        "H" => mass < HEAVIEST_HYDROGEN,
        "C" | "N" | "O" => (-9.2..4.1).contains(&excess),
        "B" | "Si" | "P" | "S" => (-3.1..1.1).contains(&excess),
        _ => excess.abs() < 1.0,
    }
}

/// The element that has this mass. Repartitioning brings nitrogen close to carbon, and oxygen close to nitrogen.
fn from_mass(mass: f64, repartitioned: bool) -> Option<Element> {
    let tolerance = if repartitioned && mass < 16.5 { 0.005 } else { 0.02 + 4e-4 * mass };
    let known = Element::natural().map(|element| (element, element.weight())).chain(OTHER_MASSES.iter().copied());
    let misses = known.map(|(element, weight)| (element, (weight - mass).abs()));
    misses.filter(|&(_, miss)| miss <= tolerance).min_by(|a, b| a.1.total_cmp(&b.1)).map(|(element, _)| element)
}
