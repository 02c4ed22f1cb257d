//! The items around the atoms of an mmCIF file. Only the cell is kept, and nothing else is checked.

use molkern_core::Cell;

use super::tokens::{Kind, Scanner, number};
use crate::crystal::{Crystal, Scale};
use crate::error::{Result, place};
use crate::stream::Lines;

const ATOM_SITE: &str = "_atom_site.";
const CELL: [&str; 6] = ["length_a", "length_b", "length_c", "angle_alpha", "angle_beta", "angle_gamma"];
const SPACE_GROUP: [&str; 2] = ["_symmetry.space_group_name_h-m", "_space_group.name_h-m_alt"];

/// Where a search through the items stopped.
pub enum Stop {
    /// Before the values of a loop of atoms, with the names of its columns in lower case.
    AtomLoop(Vec<String>),
    /// Before the first tag of an atom that has no loop.
    LoneAtom,
    /// After the start of a block.
    Block,
    End,
}

/// What the items of one block have shown.
#[derive(Default)]
pub struct Header {
    cell: [Option<f64>; 6],
    cell_line: usize,
    space_group: String,
    scale: Scale,
    /// The columns of the scale's inverse, which a file may give in its place.
    vectors: [[f64; 3]; 3],
    /// Whether the block names its dictionary and its status, as the entries of an archive do.
    marks_of_archive: [bool; 2],
    /// What the block holds, if it turns out to have no atoms.
    pub other_content: Option<&'static str>,
    has_entry: bool,
}

/// The column that a tag in lower case names, if it is one of an atom's.
pub fn atom_column(tag: &str) -> Option<&str> {
    tag.strip_prefix(ATOM_SITE)
}

impl Header {
    /// Reads items up to the next atoms or block.
    pub fn read(&mut self, scanner: &mut Scanner) -> Result<Stop> {
        while let Some(token) = scanner.peek()? {
            let word = scanner.lines.passed()[token.text].to_ascii_lowercase();
            if token.kind == Kind::Tag && atom_column(&word).is_some() {
                return Ok(Stop::LoneAtom);
            }
            scanner.at = token.end;
            match token.kind {
                Kind::Block => return Ok(Stop::Block),
                Kind::Value => scanner.skip_value_lines()?,
                Kind::Tag => self.read_value(&word, scanner)?,
                Kind::Loop => {
                    let mut tags = Vec::new();
                    while let Some(tag) = scanner.next_if(Kind::Tag)? {
                        tags.push(tag.to_ascii_lowercase());
                    }
                    if tags.iter().any(|tag| atom_column(tag).is_some()) {
                        let columns = tags.iter().map(|tag| atom_column(tag).unwrap_or(tag).to_owned());
                        return Ok(Stop::AtomLoop(columns.collect()));
                    }
                    // Some programs write the cell as a loop of one row.
                    tags.iter().try_for_each(|tag| self.read_value(tag, scanner))?;
                }
            }
        }
        Ok(Stop::End)
    }

    fn read_value(&mut self, tag: &str, scanner: &mut Scanner) -> Result<()> {
        let Some(value) = scanner.next_if(Kind::Value)?.map(str::to_owned) else { return Ok(()) };
        match tag.split_once('.').unwrap_or((tag, "")) {
            ("_cell", name) if !value.is_empty() => {
                if let Some(at) = CELL.iter().position(|&known| known == name) {
                    let wrong = || scanner.lines.malformed(format!("expected a number for {tag}, but found {value:?}"));
                    (self.cell[at], self.cell_line) = (Some(number(&value).ok_or_else(wrong)?), scanner.lines.number());
                }
            }
            ("_atom_sites", name) => {
                if let Some((matrix @ ("fract" | "cartn"), place)) = name.split_once("_transf_matrix[")
                    && let &[row @ b'1'..=b'3', b']', b'[', column @ b'1'..=b'3', b']'] = place.as_bytes()
                {
                    let [row, column] = [row, column].map(|digit| usize::from(digit - b'1'));
                    let entry = if matrix == "fract" {
                        &mut self.scale.rows[row][column]
                    } else {
                        &mut self.vectors[column][row]
                    };
                    (*entry, self.scale.line) = (number(&value).unwrap_or_default(), scanner.lines.number());
                }
            }
            _ if SPACE_GROUP.contains(&tag) && !value.is_empty() => self.space_group = value,
            ("_audit_conform", _) => self.marks_of_archive[0] = true,
            ("_pdbx_database_status", _) => self.marks_of_archive[1] = true,
            ("_entry", _) => self.has_entry = true,
            ("_refln" | "_diffrn_refln", _) => {
                self.other_content = Some("structure-factor CIF files, which have no atoms: give the entry's model");
            }
            ("_chem_comp_atom", _) if !self.has_entry => {
                self.other_content = Some("CIF files of chemical components or restraints: give a model's mmCIF file");
            }
            ("_atom_site_label" | "_atom_site_fract_x" | "_atom_site_cartn_x", _) => {
                self.other_content = Some("small-molecule CIF files: convert them to extended XYZ, with ASE for one");
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether the block is an archive's entry, which has more after its last atom, if only a comment.
    pub fn is_from_archive(&self) -> bool {
        self.marks_of_archive == [true; 2]
    }

    /// The last line that has said anything of the cell, or zero.
    pub fn last_cell_line(&self) -> usize {
        self.cell_line.max(self.scale.line)
    }

    pub fn has_cell(&self) -> bool {
        self.cell[..3].iter().any(Option::is_some)
    }

    pub fn cell(&self, lines: &Lines, notices: &mut Vec<String>) -> Result<Option<Cell>> {
        if !self.has_cell() {
            return Ok(None);
        }
        if let Some(at) = self.cell[..3].iter().position(Option::is_none) {
            let place = place(lines.input().path(), Some(self.cell_line));
            notices.push(format!("{place}: the cell has no _cell.{}, and is ignored", CELL[at]));
            return Ok(None);
        }
        // The dictionary's default for an angle.
        let numbers = self.cell.map(|number| number.unwrap_or(90.0));
        let crystal = Crystal { record: ("_cell", self.cell_line), numbers, space_group: &self.space_group };
        let inverse = Cell::new(self.vectors).ok().filter(|_| self.scale.rows == [[0.0; 3]; 3]);
        let scale = Scale { rows: inverse.map_or(self.scale.rows, |cell| *cell.reciprocal()), line: self.scale.line };
        Ok(crystal.cell(lines, notices)?.map(|cell| scale.orient(cell, lines, notices)))
    }
}
