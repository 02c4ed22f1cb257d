//! The crystallographic cell of a PDB or mmCIF file.

use molkern_core::Cell;

use crate::error::{Error, Result, place};
use crate::fields::starts_with;
use crate::stream::Lines;

/// A cell as a file states it.
pub struct Crystal<'a> {
    /// What the format calls the record, and its line.
    pub record: (&'a str, usize),
    /// Three lengths and three angles.
    pub numbers: [f64; 6],
    pub space_group: &'a str,
}

impl Crystal<'_> {
    pub fn cell(&self, lines: &Lines, notices: &mut Vec<String>) -> Result<Option<Cell>> {
        let ((record, line), path) = (self.record, lines.input().path());
        let mut note = |text: &str| notices.push(format!("{}: {text}", place(path, Some(line))));
        let [a, b, c, angles @ ..] = self.numbers;
        if [a, b, c] == [0.0; 3] || [a, b, c] == [1.0; 3] {
            note(&format!("{record} is a placeholder, not a cell, and is ignored"));
            return Ok(None);
        }
        let group = self.space_group.replace(' ', "");
        if group.starts_with(char::is_alphabetic) && !starts_with("P1", &group) {
            note("the cell is used as if its space group were P 1: no copies are made");
        }
        let cell = Cell::from_lengths_and_angles([a, b, c], angles);
        cell.map(Some).map_err(|error| Error::malformed(path, Some(line), error))
    }
}
