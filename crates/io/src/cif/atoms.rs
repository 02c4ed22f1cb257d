//! The rows of `_atom_site` in one model.

use std::ops::Range;

use super::tokens::{Kind, number, token};
use crate::alternates::{self, Site};
use crate::error::Result;
use crate::labels::{self, Atom, Element};
use crate::source::Source;
use crate::stream::{Draft, Lines, Wanted};
use crate::text::fingerprint::Hash;
use crate::text::{check_no_lost_block, decimal, is_in_range};

/// The columns that are read. A row holds their values in this order, and after them one that takes all others.
const COLUMNS: [&str; 15] = [
    "cartn_x",
    "cartn_y",
    "cartn_z",
    "label_alt_id",
    "type_symbol",
    "b_iso_or_equiv",
    "pdbx_pdb_ins_code",
    "auth_atom_id",
    "label_atom_id",
    "auth_comp_id",
    "label_comp_id",
    "auth_asym_id",
    "label_asym_id",
    "auth_seq_id",
    "label_seq_id",
];
const ALTERNATE: usize = 3;
const ELEMENT: usize = 4;
const B_FACTOR: usize = 5;
const INSERTION_CODE: usize = 6;
// These are the author's labels. The archive's own comes after each.
const NAME: usize = 7;
const RESIDUE_NAME: usize = 9;
const CHAIN: usize = 11;
const RESIDUE_NUMBER: usize = 13;

/// What each of a file's columns holds.
pub struct Layout {
    /// Each one's place in a [`Row`].
    slots: Vec<usize>,
    /// The column of the model's number.
    pub model: Option<usize>,
}

impl Layout {
    /// `names` are in lower case, without their category.
    pub fn new(names: &[String], lines: &Lines) -> Result<Self> {
        let find = |wanted: &str| names.iter().position(|name| name == wanted);
        if let Some(axis) = ["x", "y", "z"].into_iter().find(|axis| find(&format!("cartn_{axis}")).is_none()) {
            let hint = if find("fract_x").is_some() { "fractional ones are not read" } else { "it may be cut short" };
            return Err(lines.malformed(format!("the file has no coordinates in _atom_site.Cartn_{axis}: {hint}")));
        }
        let slot = |name: &String| COLUMNS.iter().position(|known| known == name).unwrap_or(COLUMNS.len());
        let slots: Vec<usize> = names.iter().map(slot).collect();
        if let Some(slot) = (0..COLUMNS.len()).find(|slot| slots.iter().filter(|&other| other == slot).count() > 1) {
            return Err(lines.malformed(format!("there are two columns named _atom_site.{}", COLUMNS[slot])));
        }
        Ok(Self { slots, model: find("pdbx_pdb_model_num") })
    }

    pub fn width(&self) -> usize {
        self.slots.len()
    }

    /// Whether the last column is one whose value would be wrong if it were cut.
    pub fn reads_last_column(&self) -> bool {
        self.slots.last() != Some(&COLUMNS.len())
    }

    /// Reads the row that follows `at`, and moves `at` past it. The tags of a lone atom are skipped.
    #[inline(always)]
    fn row<'a>(&self, text: &'a str, at: &mut usize) -> Option<Row<'a>> {
        let mut row = Row { text, values: [const { 0..0 }; COLUMNS.len() + 1] };
        for &slot in &self.slots {
            row.values[slot] = loop {
                let token = token(text, *at)?;
                *at = token.end;
                if token.kind == Kind::Value {
                    break token.text;
                }
            };
        }
        Some(row)
    }
}

/// One atom's values. Those that are missing are empty.
struct Row<'a> {
    text: &'a str,
    values: [Range<usize>; COLUMNS.len() + 1],
}

impl<'a> Row<'a> {
    #[inline(always)]
    fn get(&self, slot: usize) -> &'a str {
        &self.text[self.values[slot].clone()]
    }

    /// The author's label, which is the one in a PDB file, or else the archive's.
    fn label(&self, slot: usize) -> &'a str {
        self.get(slot + usize::from(self.values[slot].is_empty()))
    }

    #[inline(always)]
    fn number(&self, slot: usize) -> Option<f64> {
        let Range { start, end } = self.values[slot];
        match decimal::number(self.text.as_bytes(), start) {
            Some((value, stop)) if stop == end => Some(value),
            _ => number(self.get(slot)),
        }
    }

    #[inline(always)]
    fn position(&self, source: &Source, atom: usize) -> Result<[f64; 3]> {
        let position = [0, 1, 2].map(|axis| self.number(axis).unwrap_or(f64::NAN));
        // The slower path gives the errors.
        if is_in_range(&position) { Ok(position) } else { source.position([0, 1, 2].map(|axis| self.get(axis)), atom) }
    }

    fn atom(&self) -> Atom {
        // A charge may follow the symbol.
        let symbol = self.get(ELEMENT).trim_end_matches(|c: char| !c.is_ascii_alphabetic());
        // The author's number may be any word, and then only the archive's tells the residues apart.
        let is_word =
            self.get(RESIDUE_NUMBER).starts_with(char::is_alphabetic) && !self.get(RESIDUE_NUMBER + 1).is_empty();
        let mut atom = Atom {
            name: self.label(NAME).to_owned(),
            residue_name: self.label(RESIDUE_NAME).to_owned(),
            chain: self.label(CHAIN).trim().to_owned(),
            element: Element::from_symbol(symbol),
            ..Atom::default()
        }
        .with_residue_id(if is_word { self.get(RESIDUE_NUMBER + 1) } else { self.label(RESIDUE_NUMBER) });
        atom.insertion_code = self.get(INSERTION_CODE).trim().chars().next().or(atom.insertion_code);
        atom
    }

    fn site(&self) -> Site<'a, [&'a str; 3]> {
        // Without the author's numbers, only the archive's chain tells one ligand from the next.
        let number = self.label(RESIDUE_NUMBER);
        let chain = if number.is_empty() { self.get(CHAIN + 1) } else { self.label(CHAIN) };
        Site {
            residue: [chain, number, self.get(INSERTION_CODE)],
            residue_name: self.label(RESIDUE_NAME),
            name: self.label(NAME),
            label: self.get(ALTERNATE).trim(),
            record: self.get(0),
        }
    }
}

/// Reads `count` rows, which the splitter has found whole, from byte `at` on.
pub fn read(layout: &Layout, mut at: usize, count: usize, source: &Source, frame: &mut Draft) -> Result<()> {
    let wants_labels = matches!(frame.wanted, Wanted::Labels);
    if wants_labels {
        check_no_lost_block(source)?;
    }
    let mut atoms = Vec::with_capacity(if wants_labels { count } else { 0 });
    let (mut starts, mut labelled, mut breaks) = (Vec::with_capacity(count), Vec::new(), Vec::new());
    let (mut unit, mut identity) = ("", Hash::EMPTY);
    frame.positions.reserve(count);
    for index in 0..count {
        starts.push(at);
        let row = layout.row(&source.text, &mut at).ok_or_else(|| source.malformed("the last atom is cut short"))?;
        frame.positions.push(row.position(source, index)?);
        identity = identity.name(row.label(NAME).as_bytes());
        if !row.values[ALTERNATE].is_empty() {
            labelled.push(index);
        }
        if wants_labels {
            // The archive starts a chain of its own wherever a PDB file has TER.
            if std::mem::replace(&mut unit, row.get(CHAIN + 1)) != unit {
                breaks.push(index);
            }
            atoms.push(row.atom());
            frame.columns.b_factors.push(row.number(B_FACTOR).unwrap_or(f64::NAN));
        }
    }
    (frame.atoms, frame.identity) = (wants_labels.then_some(atoms), Some(identity));
    let site = |index: usize| layout.row(&source.text, &mut { starts[index] }).expect("it was read above").site();
    alternates::keep_first(source, frame, &mut breaks, &labelled, site);
    if let Some(atoms) = &mut frame.atoms {
        labels::complete_without_bonds(atoms, &breaks);
    }
    Ok(())
}
