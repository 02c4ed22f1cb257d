//! The labels of one atom.

use std::fmt;

use super::{Element, ResidueKind};

/// The labels and the mass of one atom. It displays as `OG1 of THR 35`.
///
/// A name that the file does not give is empty, so the default is an atom of which nothing is known.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Atom {
    /// The atom's name, such as `OG1`.
    pub name: String,
    /// The force field's name for its type, such as `OH1`, or a LAMMPS type.
    pub type_name: String,
    /// The residue's name, such as `THR`.
    pub residue_name: String,
    /// The residue's number as the file gives it: 60 for residue `60A`. Numbers may repeat.
    pub residue_number: Option<i64>,
    /// The letter after the residue's number: `A` for residue `60A`.
    pub insertion_code: Option<char>,
    /// The residue's place among all residues, from zero, or `None` if the file has no residues.
    pub residue_index: Option<usize>,
    /// What the residue is part of.
    pub residue_kind: ResidueKind,
    /// The chain's name.
    pub chain: String,
    /// The segment's name.
    pub segment: String,
    /// The molecule's place among all molecules, from zero, or `None` if the file has nothing to tell them by.
    pub molecule_index: Option<usize>,
    /// Whether the molecule was guessed from residues and chains, because the file has no bonds.
    pub molecule_is_guessed: bool,
    /// The element, as the file gives it or as the mass and the names imply. A virtual site has none.
    pub element: Option<Element>,
    /// The mass in g/mol, if the file gives it.
    pub mass: Option<f64>,
}

impl Atom {
    /// Whether this is the N, CA, C or O of a protein's residue.
    pub(crate) fn is_backbone(&self) -> bool {
        self.residue_kind == ResidueKind::Protein && matches!(self.name.as_str(), "N" | "CA" | "C" | "O")
    }

    /// Takes the residue's number and insertion code from a word such as `35` or `60A`.
    pub(crate) fn with_residue_id(mut self, id: &str) -> Self {
        let number = id.strip_suffix(char::is_alphabetic).unwrap_or(id);
        self.residue_number = number.parse().ok();
        self.insertion_code = self.residue_number.and(id[number.len()..].chars().next());
        self
    }
}

impl fmt::Display for Atom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.name.as_str(), self.type_name.as_str()) {
            ("", "") => f.write_str("a nameless atom")?,
            ("", type_name) => write!(f, "type {type_name}")?,
            (name, _) => f.write_str(name)?,
        }
        match (self.residue_name.as_str(), self.residue_number) {
            ("", None) => Ok(()),
            ("", Some(number)) => write!(f, " of residue {number}"),
            (name, None) => write!(f, " of {name}"),
            (name, Some(number)) => write!(f, " of {name} {number}"),
        }?;
        self.insertion_code.map_or(Ok(()), |code| write!(f, "{code}"))
    }
}
