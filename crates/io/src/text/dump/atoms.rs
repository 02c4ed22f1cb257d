//! The atoms' lines of a frame, which come in any order.

use molkern_core::vector::combine;

use super::header::{Bounds, Column, Columns, Units};
use crate::error::{Error, Result};
use crate::labels::{self, Atom, Element, is_same, molecules};
use crate::source::Source;
use crate::stream::{Frame, Wanted};
use crate::text::is_in_range;
use crate::text::words::Words;

/// The labels on one line.
#[derive(Clone, Copy, Default)]
struct Row<'a> {
    type_name: &'a str,
    name: &'a str,
    molecule: Option<i64>,
    mass: Option<f64>,
}

/// The atoms' lines of one frame.
pub struct Table<'a> {
    pub source: &'a Source,
    pub heading: &'a str,
    /// At the first line.
    pub start: Words<'a>,
    pub count: usize,
    pub columns: Columns,
    pub units: Units,
}

impl<'a> Table<'a> {
    pub fn read(&self, bounds: &Bounds, frame: &mut Frame) -> Result<()> {
        self.check_width()?;
        let with_labels = !matches!(frame.wanted, Wanted::Nothing);
        let mut ids = Vec::with_capacity(self.count);
        let mut rows = Vec::with_capacity(if with_labels { self.count } else { 0 });
        frame.positions.reserve(self.count);
        let mut words = self.start.clone();
        for index in 0..self.count {
            let (id, values, row) = self.read_row(&mut words)?;
            let position = if self.columns.is_scaled {
                let offset = combine(values, &bounds.vectors);
                [0, 1, 2].map(|axis| bounds.origin[axis] + offset[axis])
            } else {
                values.map(|value| value * self.units.length)
            };
            if !is_in_range(&position) {
                return Err(self.source.malformed_at(self.line(index), "the position is too far out to be real"));
            }
            ids.push(id);
            frame.positions.push(position);
            if with_labels {
                rows.push(row);
            }
        }
        let order = if self.columns.has(Column::Id) { self.order(&ids)? } else { None };
        if let Some(order) = &order {
            let unsorted = frame.positions.clone();
            frame.positions.clear();
            frame.positions.extend(order.iter().map(|&index| unsorted[index as usize]));
        }
        let sorted_rows = (0..rows.len()).map(|at| &rows[order.as_ref().map_or(at, |order| order[at] as usize)]);
        match frame.wanted {
            Wanted::Nothing if !self.columns.has(Column::Id) => {
                let text = "there is no id column, so the atoms may not be in the order of the other files";
                frame.notices.push(self.source.notice_at(self.heading, text));
            }
            Wanted::Nothing => {}
            Wanted::ChangesFrom(known)
                if known.len() == self.count && sorted_rows.clone().zip(known).all(|(row, atom)| row.is(atom)) => {}
            _ => frame.atoms = Some(self.atoms(sorted_rows, &mut frame.notices)),
        }
        Ok(())
    }

    fn line(&self, index: usize) -> &'a str {
        let mut words = self.start.clone();
        std::iter::repeat_with(|| words.next_line()).nth(index).unwrap_or_default()
    }

    /// A heading that does not describe the lines would give other columns as positions.
    fn check_width(&self) -> Result<()> {
        let (found, listed) = (self.line(0).split_ascii_whitespace().count(), self.columns.listed);
        if self.count > 1 && found != listed {
            let reason = format!("the line has {found} columns, but ITEM: ATOMS lists {listed}");
            return Err(self.source.malformed_at(self.line(0), reason));
        }
        Ok(())
    }

    #[inline(always)]
    fn read_row(&self, words: &mut Words<'a>) -> Result<(i64, [f64; 3], Row<'a>)> {
        let (mut id, mut values, mut row) = (0, [0.0; 3], Row::default());
        let present = |word: &'a str| if word.is_empty() { Err(word) } else { Ok(word) };
        for (column, &role) in self.columns.roles.iter().enumerate() {
            match role {
                Column::Coordinate(axis) => words.real().map(|value| values[axis] = value),
                Column::Id => words.integer().map(|value| id = value),
                Column::Type => present(words.word()).map(|word| row.type_name = word),
                Column::Name => present(words.word()).map(|word| row.name = word),
                Column::Molecule => words.integer().map(|value| row.molecule = Some(value)),
                Column::Mass => words.real().map(|value| row.mass = self.units.has_molar_masses.then_some(value)),
                Column::Unused => present(words.word()).map(drop),
            }
            .map_err(|word| self.bad_word(column, word))?;
        }
        // A lost blank or line ending would otherwise move a number into another column unseen.
        if self.columns.roles.len() == self.columns.listed && !words.word().is_empty() {
            return Err(self.source.malformed_at(words.here(), "the line has more columns than ITEM: ATOMS lists"));
        }
        words.next_line();
        Ok((id, values, row))
    }

    #[cold]
    fn bad_word(&self, column: usize, word: &str) -> Error {
        let name = self.heading.split_whitespace().nth(column).unwrap_or_default();
        let what = match self.columns.roles[column] {
            Column::Id | Column::Molecule => "an integer",
            Column::Coordinate(_) | Column::Mass => "a finite number",
            _ => "a value",
        };
        self.source.expected(format!("{what} in column {name}"), word)
    }

    /// The lines in the order of their ids, unless they are in it already.
    fn order(&self, ids: &[i64]) -> Result<Option<Vec<u32>>> {
        const VACANT: u32 = u32::MAX;
        if ids.is_sorted_by(|one, next| one < next) {
            return Ok(None);
        }
        let repeated =
            |index: usize| self.source.malformed_at(self.line(index), format!("id {} is repeated", ids[index]));
        let (least, most) = ids.iter().fold((i64::MAX, i64::MIN), |(least, most), &id| (least.min(id), most.max(id)));
        // Ids nearly always have few gaps, and can then be put straight into their places.
        if most.abs_diff(least) < 8 * ids.len() as u64 {
            let mut order = vec![VACANT; most.abs_diff(least) as usize + 1];
            for (index, &id) in ids.iter().enumerate() {
                if std::mem::replace(&mut order[id.abs_diff(least) as usize], index as u32) != VACANT {
                    return Err(repeated(index));
                }
            }
            order.retain(|&index| index != VACANT);
            return Ok(Some(order));
        }
        let mut pairs: Vec<(i64, u32)> = ids.iter().copied().zip(0..).collect();
        pairs.sort_unstable();
        match pairs.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            Some(pair) => Err(repeated(pair[1].1 as usize)),
            None => Ok(Some(pairs.into_iter().map(|(_, index)| index).collect())),
        }
    }

    fn atoms<'r>(&self, rows: impl Iterator<Item = &'r Row<'r>>, notices: &mut Vec<String>) -> Vec<Atom> {
        let atom = |row: &Row| Atom {
            name: row.name().to_owned(),
            type_name: row.type_name.to_owned(),
            residue_number: row.molecule,
            element: Element::from_symbol(row.name).filter(|_| self.columns.has_elements),
            mass: row.mass,
            ..Atom::default()
        };
        let mut atoms: Vec<Atom> = rows.map(atom).collect();
        let is_carbon = |atom: &Atom| atom.element == Some(Element::CARBON);
        if atoms.iter().all(is_carbon) && atoms.iter().any(|atom| atom.type_name != atoms[0].type_name) {
            let text = "every type has the element C, which is also what LAMMPS writes without `dump_modify element`";
            notices.push(self.source.notice_at(self.heading, text));
        }
        // A mass of exactly 1, beside none that a real element could have, is in reduced units.
        let masses = || atoms.iter().filter_map(|atom| atom.mass);
        if !(masses().any(|mass| mass == 1.0) && masses().all(|mass| mass < 6.9)) {
            labels::fill_elements(&mut atoms);
        }
        if self.columns.has(Column::Molecule) {
            molecules::from_numbers(&mut atoms);
        }
        atoms
    }
}

impl Row<'_> {
    /// A type that is a label, and not a number, also serves as the name.
    fn name(&self) -> &str {
        let is_label = self.type_name.bytes().next().is_some_and(|byte| !byte.is_ascii_digit());
        if self.name.is_empty() && is_label { self.type_name } else { self.name }
    }

    fn is(&self, atom: &Atom) -> bool {
        is_same(&atom.type_name, self.type_name)
            && is_same(&atom.name, self.name())
            && (atom.residue_number, atom.mass) == (self.molecule, self.mass)
    }
}
