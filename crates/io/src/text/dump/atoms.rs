//! The atoms' lines of a frame, which come in any order.

use molkern_core::lattice::MAX_COORDINATE;
use molkern_core::vector::combine;

use super::header::{Bounds, Column, Columns, Units};
use crate::error::{Error, Result};
use crate::labels::{self, Atom, Element, molecules};
use crate::source::Source;
use crate::stream::{Draft, Wanted};
use crate::text::fingerprint::{Fingerprint, Hash, Unchanged};
use crate::text::is_in_range;
use crate::text::words::Words;

/// What takes the labels of one line.
trait Labels {
    fn word(&mut self, column: Column, word: &str);
    fn molecule(&mut self, number: i64);
    fn mass(&mut self, mass: f64);
}

impl Labels for Hash {
    #[inline(always)]
    fn word(&mut self, _: Column, word: &str) {
        *self = Hash::word(*self, word);
    }

    #[inline(always)]
    fn molecule(&mut self, number: i64) {
        *self = self.number(number as u64);
    }

    #[inline(always)]
    fn mass(&mut self, mass: f64) {
        *self = self.number(mass.to_bits());
    }
}

impl Labels for Atom {
    fn word(&mut self, column: Column, word: &str) {
        *if column == Column::Type { &mut self.type_name } else { &mut self.name } = word.to_owned();
    }

    fn molecule(&mut self, number: i64) {
        self.residue_number = Some(number);
    }

    fn mass(&mut self, mass: f64) {
        self.mass = Some(mass);
    }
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
    pub fn read(&self, bounds: &Bounds, unchanged: &Unchanged, frame: &mut Draft) -> Result<()> {
        self.check_width()?;
        let has_ids = self.columns.has(Column::Id);
        if !has_ids && matches!(frame.wanted, Wanted::Nothing) {
            let text = "there is no id column, so the atoms may not be in the order of the other files";
            frame.notices.push(self.source.notice_at(self.heading, text));
        }
        let (mut ids, mut fingerprint) = (Vec::with_capacity(self.count), Fingerprint::default());
        frame.positions.reserve(self.count);
        let mut words = self.start;
        for index in 0..self.count {
            let mut labels = Hash::EMPTY;
            let (id, values) = self.read_row(&mut words, &mut labels)?;
            let id = if has_ids { id } else { index as i64 };
            fingerprint.add(id as u64, labels);
            ids.push(id);
            frame.positions.push(values);
        }
        self.convert(bounds, &mut frame.positions)?;
        let order = self.order(&ids)?;
        if let Some(order) = &order {
            frame.positions = order.iter().map(|&index| frame.positions[index as usize]).collect();
        }
        let read = || self.atoms(order.as_deref(), &mut frame.notices);
        frame.atoms = unchanged.atoms(frame.wanted, fingerprint, read)?;
        Ok(())
    }

    /// Turns the file's coordinates into Å.
    fn convert(&self, bounds: &Bounds, positions: &mut [[f64; 3]]) -> Result<()> {
        if self.columns.is_scaled {
            for position in positions.iter_mut() {
                let offset = combine(*position, &bounds.vectors);
                *position = [0, 1, 2].map(|axis| bounds.origin[axis] + offset[axis]);
            }
        } else if self.units.length != 1.0 {
            positions.as_flattened_mut().iter_mut().for_each(|value| *value *= self.units.length);
        }
        match positions.iter().position(|position| !is_in_range(position)) {
            Some(index) => {
                let reason = format!("a coordinate is beyond ±{MAX_COORDINATE:e} Å");
                Err(self.source.malformed_at(self.line(index), reason))
            }
            None => Ok(()),
        }
    }

    fn line(&self, index: usize) -> &'a str {
        let mut words = self.start;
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
    fn read_row(&self, words: &mut Words<'a>, labels: &mut impl Labels) -> Result<(i64, [f64; 3])> {
        let (mut id, [mut x, mut y, mut z]) = (0, [0.0; 3]);
        for (column, &role) in self.columns.roles.iter().enumerate() {
            let bad = |word| self.bad_word(column, word);
            match role {
                Column::X => x = words.real().map_err(bad)?,
                Column::Y => y = words.real().map_err(bad)?,
                Column::Z => z = words.real().map_err(bad)?,
                Column::Id => id = words.integer().map_err(bad)?,
                Column::Molecule => labels.molecule(words.integer().map_err(bad)?),
                Column::Mass => labels.mass(words.real().map_err(bad)?),
                Column::Type | Column::Name | Column::Unused => match words.word() {
                    word if word.is_empty() => return Err(bad(word)),
                    word if role != Column::Unused => labels.word(role, word),
                    _ => {}
                },
            }
        }
        // A lost blank or line ending would otherwise move a number into another column unseen.
        if self.columns.roles.len() == self.columns.listed && !words.word().is_empty() {
            return Err(self.source.malformed_at(words.here(), "the line has more columns than ITEM: ATOMS lists"));
        }
        words.next_line();
        Ok((id, [x, y, z]))
    }

    #[cold]
    fn bad_word(&self, column: usize, word: &str) -> Error {
        let name = self.heading.split_whitespace().nth(column).unwrap_or_default();
        let what = match self.columns.roles[column] {
            Column::Id | Column::Molecule => "an integer",
            Column::X | Column::Y | Column::Z | Column::Mass => "a finite number",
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

    fn atoms(&self, order: Option<&[u32]>, notices: &mut Vec<String>) -> Result<Vec<Atom>> {
        let (mut atoms, mut words) = (vec![Atom::default(); self.count], self.start);
        for atom in &mut atoms {
            self.read_row(&mut words, atom)?;
            atom.mass = atom.mass.filter(|_| self.units.has_molar_masses);
            atom.element = Element::from_symbol(&atom.name).filter(|_| self.columns.has_elements);
            // A type that is a label, and not a number, also serves as the name.
            if atom.name.is_empty() && !atom.type_name.starts_with(|c: char| c.is_ascii_digit()) {
                atom.name.clone_from(&atom.type_name);
            }
        }
        if let Some(order) = order {
            atoms = order.iter().map(|&index| std::mem::take(&mut atoms[index as usize])).collect();
        }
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
        Ok(atoms)
    }
}
