//! Finds the models of a PDB or PQR file, and the cell of each.

mod atoms;
mod pqr;

pub use pqr::{is_named_pqr, is_pqr};

use molkern_core::Cell;

use crate::crystal::{Crystal, Scale};
use crate::error::Result;
use crate::fields::{columns, real, starts_with, three_columns};
use crate::source::Source;
use crate::stream::{Draft, Lines, Split, TextFormat, Wanted};
use crate::text::rows::{last_line, notice};
use crate::text::{check_no_lost_block, tabs};

const X_COLUMN: usize = 30;

/// The kinds of record that matter.
#[derive(Clone, Copy, PartialEq)]
enum Record {
    Atom,
    Ter,
    Crystal,
    Scale,
    Model,
    EndModel,
    /// VMD ends every frame with this.
    End,
    /// HEADER or TITLE, which start a file or a frame.
    Title,
    Other,
}

impl Record {
    #[inline(always)]
    fn of(line: &str) -> Self {
        if line.starts_with("ATOM") { Self::Atom } else { Self::by_keyword(line) }
    }

    fn by_keyword(line: &str) -> Self {
        const KEYWORDS: [(&str, Record); 9] = [
            ("HETATM", Record::Atom),
            ("ATOM", Record::Atom),
            ("TER", Record::Ter),
            ("CRYST1", Record::Crystal),
            ("MODEL", Record::Model),
            ("ENDMDL", Record::EndModel),
            ("HEADER", Record::Title),
            ("TITLE", Record::Title),
            ("SCALE", Record::Scale),
        ];
        let line = line.trim_start();
        match KEYWORDS.iter().find(|(keyword, _)| starts_with(line, keyword)) {
            Some(&(_, record)) => record,
            // ENDROOT, ENDBRANCH and the like end no frame.
            None if columns(line, 0..6).trim_end().eq_ignore_ascii_case("END") => Self::End,
            None => Self::Other,
        }
    }
}

#[derive(Default)]
pub struct Pdb {
    is_pqr: bool,
    /// The number of atom records in the first model.
    first_count: Option<usize>,
    /// The latest CRYST1, which holds until the next.
    cell: Option<Cell>,
    scale: Scale,
    /// Whether END has come since, so that it holds only until the next CRYST1.
    scale_has_ended: bool,
    /// Only the first model is searched for them.
    has_tabs: Option<bool>,
    /// Whether the next model has had a CRYST1 of its own.
    next_has_cell: bool,
    /// Whether the previous model's CRYST1 came after its atoms, as some programs write it.
    cell_came_last: bool,
    /// Whether a record has announced the next model.
    expects_atoms: bool,
}

/// A model whose end has not been reached.
struct Open {
    count: usize,
    cell: Option<Cell>,
    has_cell: bool,
    cell_came_last: bool,
    /// Whether MODEL, HEADER or TITLE came before it. Programs that write those also mark the end.
    expects_end: bool,
}

/// What a model's text does not say.
pub struct Model {
    is_pqr: bool,
    /// What is read in place of a text that has tabs.
    restored: Option<Source>,
    cell: Option<Cell>,
}

impl TextFormat for Pdb {
    type Head = Model;

    fn split(&mut self, lines: &mut Lines, notices: &mut Vec<String>) -> Result<Split<Model>> {
        let mut open = match self.find_first_atom(lines, notices)? {
            Split::Frame(open) => open,
            Split::End => return Ok(Split::End),
            Split::Cut => return Ok(Split::Cut),
        };
        if !self.pass_model(&mut open, lines, notices)? {
            return Ok(Split::Cut);
        }
        if self.first_count.is_some() && open.cell.is_some() && !open.has_cell {
            let text =
                "a model has no CRYST1 of its own and takes the one before, which is right only at constant volume";
            notices.push(notice(lines, text));
        }
        if self.first_count.is_none() && is_named_pqr(lines.input().path()) == Some(!self.is_pqr) {
            let reading = if self.is_pqr {
                "PQR, with charges and radii"
            } else {
                "PDB, with occupancies and B-factors, not radii"
            };
            notices
                .push(format!("{}: despite its name, the file is read as {reading}", lines.input().path().display()));
        }
        self.first_count.get_or_insert(open.count);
        self.cell_came_last = open.cell_came_last;
        let has_tabs = *self.has_tabs.get_or_insert_with(|| lines.passed().contains('\t'));
        let cell = open.cell.map(|cell| self.scale.orient(cell, lines, notices));
        self.scale_has_ended |= Record::of(last_line(lines)) == Record::End;
        let restored = has_tabs.then(|| tabs::restore(lines, X_COLUMN));
        Ok(Split::Frame(Model { is_pqr: self.is_pqr, restored, cell }))
    }

    fn decode(model: Model, source: &Source, frame: &mut Draft) -> Result<()> {
        if matches!(frame.wanted, Wanted::Labels) {
            check_no_lost_block(source)?;
        }
        let source = model.restored.as_ref().unwrap_or(source);
        frame.cell = model.cell;
        if model.is_pqr { pqr::read(source, frame) } else { atoms::read(source, frame) }
    }
}

/// Whether a line could be what is left of a frame's first record, or of an atom's.
fn starts_frame(line: &str) -> bool {
    !line.is_empty()
        && ["ATOM", "HETATM", "MODEL", "CRYST1", "TITLE", "REMARK"].iter().any(|word| starts_with(word, line))
}

impl Pdb {
    pub fn pqr() -> Self {
        Self { is_pqr: true, ..Self::default() }
    }

    /// Passes the records before a model, and its first atom.
    fn find_first_atom(&mut self, lines: &mut Lines, notices: &mut Vec<String>) -> Result<Split<Open>> {
        let mut expects_end = self.expects_atoms;
        loop {
            lines.discard();
            let Some(line) = lines.next()? else { break };
            let could_start_frame = starts_frame(line) || starts_with(line, "REMARK");
            match Record::of(line) {
                Record::Atom => {
                    let has_cell = std::mem::take(&mut self.next_has_cell);
                    self.expects_atoms = false;
                    return Ok(Split::Frame(Open {
                        count: 1,
                        cell: self.cell,
                        has_cell,
                        cell_came_last: false,
                        expects_end,
                    }));
                }
                Record::Crystal if !self.read_crystal(lines, notices)? => return Ok(Split::Cut),
                Record::Crystal => (self.next_has_cell, self.expects_atoms) = (true, true),
                Record::Scale => self.read_scale(lines),
                Record::Model | Record::Title => (self.expects_atoms, expects_end) = (true, true),
                end @ (Record::EndModel | Record::End) => {
                    (self.expects_atoms, expects_end) = (false, false);
                    self.scale_has_ended |= end == Record::End;
                }
                _ => self.expects_atoms |= could_start_frame && lines.is_open_ended(),
            }
        }
        if self.first_count.is_none() {
            return Err(lines.input().malformed("the file has no ATOM or HETATM records: it may be cut short"));
        }
        Ok(if self.expects_atoms { Split::Cut } else { Split::End })
    }

    /// Passes the rest of a model, and tells whether it is whole.
    fn pass_model(&mut self, open: &mut Open, lines: &mut Lines, notices: &mut Vec<String>) -> Result<bool> {
        let may_have_late_cell = self.first_count.is_none() || self.cell_came_last;
        while let Some(line) = lines.next()? {
            match Record::of(line) {
                Record::Atom => open.count += 1,
                Record::Crystal if open.has_cell => {
                    self.expects_atoms = !self.read_crystal(lines, notices)?;
                    self.next_has_cell = true;
                }
                Record::Crystal if !self.read_late_cell(open, lines, notices)? => return Ok(false),
                Record::Scale => self.read_scale(lines),
                Record::Model => {
                    self.expects_atoms = true;
                    return Ok(true);
                }
                Record::EndModel | Record::End if open.has_cell || !may_have_late_cell => return Ok(true),
                // Where the first model has no CRYST1 before its ENDMDL, one just after is its own, not the next one's.
                Record::EndModel => {
                    return match lines.peek()?.map(Record::of) {
                        Some(Record::Crystal) => {
                            lines.next()?;
                            self.read_late_cell(open, lines, notices)
                        }
                        _ => Ok(!(self.cell_came_last && lines.has_run_out())),
                    };
                }
                Record::End => return Ok(!(self.cell_came_last && lines.is_open_ended())),
                _ => {}
            }
        }
        Ok(self.is_whole_without_end(open, lines, notices))
    }

    fn read_late_cell(&mut self, open: &mut Open, lines: &Lines, notices: &mut Vec<String>) -> Result<bool> {
        let is_whole = self.read_crystal(lines, notices)?;
        (open.cell, open.has_cell, open.cell_came_last) = (self.cell, true, true);
        Ok(is_whole)
    }

    /// Judges a model that the end of the file ends.
    fn is_whole_without_end(&self, open: &Open, lines: &Lines, notices: &mut Vec<String>) -> bool {
        let restored = lines.passed().contains('\t').then(|| tabs::restore(lines, X_COLUMN));
        let mut earlier = restored.as_ref().map_or(lines.passed(), |source| &source.text).lines();
        let unfinished = earlier.next_back().filter(|_| lines.is_open_ended()).unwrap_or_default();
        let is_atom = Record::of(unfinished) == Record::Atom;
        let atoms = earlier.filter(|line| Record::of(line) == Record::Atom);
        let is_readable =
            || if self.is_pqr { pqr::is_whole(unfinished, atoms.clone()) } else { atoms::has_coordinates(unfinished) };
        if is_atom && !is_readable() {
            return false;
        }
        if let Some(first_count) = self.first_count {
            return open.count >= first_count && (open.cell_came_last || !self.cell_came_last);
        }
        let is_short = is_atom
            && !self.is_pqr
            && atoms.map(|line| line.trim_end().len()).min().is_some_and(|least| unfinished.len() < least);
        if open.expects_end {
            notices.push(notice(lines, "the model has no ENDMDL or END: check that the file is not cut short"));
        }
        !(is_short || (!is_atom && starts_frame(unfinished)))
    }

    /// Reads the line last passed. Without three numbers, it says nothing.
    fn read_scale(&mut self, lines: &Lines) {
        let mut words = last_line(lines).trim_start()["SCALE".len()..].split_whitespace();
        if let Some(row @ 1..=3) = words.next().and_then(|word| word.parse::<usize>().ok())
            && let [Some(x), Some(y), Some(z)] = [(); 3].map(|()| words.next().and_then(real))
        {
            (self.scale.rows[row - 1], self.scale.line) = ([x, y, z], lines.number());
            self.scale_has_ended = false;
        }
    }

    /// Reads the line last passed, and tells whether it is whole.
    fn read_crystal(&mut self, lines: &Lines, notices: &mut Vec<String>) -> Result<bool> {
        let expanded = tabs::expand(last_line(lines));
        let line = expanded.trim_start();
        let parse = |fields: &[&str]| fields.iter().map(|field| real(field.trim())).collect::<Option<Vec<f64>>>();
        let words: Vec<&str> = line["CRYST1".len()..].split_whitespace().take(6).collect();
        let fixed = [three_columns(line, 6, 9), three_columns(line, 33, 7)];
        let values = parse(&words).filter(|values| values.len() == 6).or_else(|| parse(fixed.as_flattened()));
        if lines.is_open_ended() && (values.is_none() || line.len() < 54) {
            return Ok(false);
        }
        let values = values.ok_or_else(|| lines.malformed("CRYST1 needs three lengths and three angles"))?;
        if self.scale_has_ended {
            self.scale = Scale::default();
        }
        let (numbers, space_group) = (std::array::from_fn(|at| values[at]), columns(line, 55..66));
        self.cell = Crystal { record: ("CRYST1", lines.number()), numbers, space_group }.cell(lines, notices)?;
        Ok(true)
    }
}
