//! PDB coordinates. Serial and residue numbers are never parsed, so it does not matter how they overflow.

use std::collections::HashMap;
use std::ops::Range;

use molkern_core::Cell;

use crate::error::Result;
use crate::fields::{self, columns, real, starts_with, three_columns};
use crate::legacy::Model;
use crate::snapshot::Snapshot;
use crate::source::Source;

const SERIAL: Range<usize> = 6..11;
const X_COLUMN: usize = 30;
const WIDTH: usize = 8;

pub fn read<'a>(source: &'a Source, notices: &mut Vec<String>) -> Result<Vec<Model<'a>>> {
    let mut reader = Reader::default();
    let mut cut = false;
    for line in fields::lines(&source.text) {
        match reader.record(source, line.trim_start()) {
            Err(_) if !reader.models.is_empty() && source.after(line).is_empty() => cut = true,
            result => result?,
        }
    }
    if let (Some(first), Some(last)) = (reader.models.first(), &reader.open) {
        cut |= last.snapshot.positions.len() < first.snapshot.positions.len();
    }
    if cut || (reader.expects_atoms && !reader.models.is_empty()) {
        let whole = reader.models.len();
        notices.push(source.notice(format!("the file is cut short in model {}, which is left out", whole + 1)));
    } else {
        reader.close();
    }
    if reader.models.is_empty() {
        return Err(source.malformed("the file has no ATOM or HETATM records"));
    }
    if let Some(line) = reader.placeholder {
        notices.push(source.notice_at(line, "CRYST1 is a placeholder, not a cell, and is ignored"));
    }
    if let Some(line) = reader.symmetry {
        notices.push(source.notice_at(line, "the cell is used as if its space group were P 1: no copies are made"));
    }
    if let Some(line) = reader.alternates.first_dropped {
        notices.push(source.notice_at(line, "of an atom's alternate locations, only the first is kept"));
    }
    Ok(reader.models)
}

#[derive(Default)]
struct Reader<'a> {
    models: Vec<Model<'a>>,
    open: Option<Model<'a>>,
    /// Whether a MODEL record still waits for its first atom.
    expects_atoms: bool,
    /// The latest CRYST1, which holds until the next.
    cell: Option<Cell>,
    /// Whether the open model, and the next, have had a CRYST1 of their own.
    open_has_cell: bool,
    next_has_cell: bool,
    placeholder: Option<&'a str>,
    symmetry: Option<&'a str>,
    alternates: Alternates<'a>,
}

impl<'a> Reader<'a> {
    fn record(&mut self, source: &Source, line: &'a str) -> Result<()> {
        if starts_with(line, "ATOM") || starts_with(line, "HETATM") {
            self.atom(source, realigned(line))?;
        } else if starts_with(line, "CRYST1") {
            self.cell = self.crystal(source, line)?;
            match &mut self.open {
                // Some programs write each frame's cell after its atoms.
                Some(model) if !self.open_has_cell => (model.snapshot.cell, self.open_has_cell) = (self.cell, true),
                _ => self.next_has_cell = true,
            }
        } else if starts_with(line, "MODEL") || starts_with(line, "ENDMDL") || is_end(line) {
            self.close();
            self.expects_atoms = starts_with(line, "MODEL");
        }
        Ok(())
    }

    fn atom(&mut self, source: &Source, line: &'a str) -> Result<()> {
        let fields = coordinate_fields(source, line)?;
        if !self.alternates.keeps(line) {
            return Ok(());
        }
        self.expects_atoms = false;
        if self.open.is_none() {
            self.open_has_cell = std::mem::take(&mut self.next_has_cell);
        }
        let snapshot = Snapshot::new(Vec::new(), self.cell);
        let model = self.open.get_or_insert(Model { start: line, names: Vec::new(), snapshot });
        let position = source.position(fields, model.snapshot.positions.len())?;
        model.snapshot.positions.push(position);
        if self.models.is_empty() {
            model.names.push(columns(line, 12..16).trim());
        }
        Ok(())
    }

    fn close(&mut self) {
        self.models.extend(self.open.take());
        self.alternates.labels.clear();
        self.alternates.residues.clear();
    }

    fn crystal(&mut self, source: &Source, line: &'a str) -> Result<Option<Cell>> {
        let parse = |fields: &[&str]| fields.iter().map(|field| real(field.trim())).collect::<Option<Vec<f64>>>();
        let words: Vec<&str> = line["CRYST1".len()..].split_whitespace().take(6).collect();
        let fixed = [three_columns(line, 6, 9), three_columns(line, 33, 7)];
        let (values, last) = match (parse(&words), parse(fixed.as_flattened())) {
            (Some(values), _) if values.len() == 6 => (values, words[5]),
            (_, Some(values)) => (values, fixed[1][2]),
            _ => return Err(source.malformed_at(line, "CRYST1 needs three lengths and three angles")),
        };
        if source.after(last).is_empty() && line.len() < 54 {
            return Err(source.malformed_at(line, "the file is cut short inside CRYST1"));
        }
        let [lengths, angles] = [0, 3].map(|at| [values[at], values[at + 1], values[at + 2]]);
        if lengths == [0.0; 3] || lengths == [1.0; 3] {
            self.placeholder.get_or_insert(line);
            return Ok(None);
        }
        let group = columns(line, 55..66).replace(' ', "");
        if group.starts_with(char::is_alphabetic) && !group.eq_ignore_ascii_case("P1") {
            self.symmetry.get_or_insert(line);
        }
        source.cell(line, lengths, angles).map(Some)
    }
}

/// VMD ends every frame with END. ENDROOT, ENDBRANCH and the like end none.
fn is_end(line: &str) -> bool {
    columns(line, 0..6).trim_end().eq_ignore_ascii_case("END")
}

/// The line without as many leading characters as an overlong serial number has pushed the other fields to the right.
fn realigned(line: &str) -> &str {
    let digits = line.bytes().skip(SERIAL.start).take_while(u8::is_ascii_digit).count();
    let is_serial = digits > SERIAL.len() && line.as_bytes().get(SERIAL.start + digits) == Some(&b' ');
    if is_serial { line.get(digits - SERIAL.len()..).unwrap_or(line) } else { line }
}

/// Splits x, y and z after their third decimals, which holds even where a long name or number has widened a field.
fn split_at_third_decimals(line: &str) -> Option<[&str; 3]> {
    let mut rest = line.get(X_COLUMN..)?;
    let mut next = || {
        let end = rest.find('.')? + 4;
        let (field, after) = rest.split_at_checked(end)?;
        rest = after;
        let has_decimals = field.as_bytes()[end - 3..].iter().all(u8::is_ascii_digit);
        (has_decimals && (WIDTH..WIDTH + 4).contains(&end)).then_some(field)
    };
    Some([next()?, next()?, next()?])
}

fn coordinate_fields<'a>(source: &Source, line: &'a str) -> Result<[&'a str; 3]> {
    if let Some(fields) = split_at_third_decimals(line).filter(|_| line.is_ascii()) {
        return Ok(fields);
    }
    let fields = three_columns(line, X_COLUMN, WIDTH);
    if line.contains('\t') {
        return Err(source.malformed_at(line, "the record has tabs, but PDB coordinates belong in columns 31 to 54"));
    }
    if fields[2].len() < WIDTH {
        return Err(source.malformed_at(line, "the record is cut short: PDB coordinates belong in columns 31 to 54"));
    }
    Ok(fields)
}

/// Picks one location of each atom in a model.
#[derive(Default)]
struct Alternates<'a> {
    /// The label first seen for each residue and atom name.
    labels: HashMap<([&'a str; 2], &'a str), &'a str>,
    /// The label and the name first seen for each residue, since its alternatives may be different amino acids.
    residues: HashMap<[&'a str; 2], (&'a str, &'a str)>,
    first_dropped: Option<&'a str>,
}

impl<'a> Alternates<'a> {
    fn keeps(&mut self, line: &'a str) -> bool {
        let label = columns(line, 16..17);
        if label == " " {
            return true;
        }
        let residue = [columns(line, 21..27), columns(line, 72..76).trim()];
        let residue_name = columns(line, 17..21);
        let (first_label, first_name) = *self.residues.entry(residue).or_insert((label, residue_name));
        let keep = (label == first_label || residue_name == first_name)
            && *self.labels.entry((residue, columns(line, 12..16))).or_insert(label) == label;
        if !keep {
            self.first_dropped.get_or_insert(line);
        }
        keep
    }
}
