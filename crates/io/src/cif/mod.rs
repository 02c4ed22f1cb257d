//! Finds the models of an mmCIF (PDBx) file.

mod atoms;
mod header;
mod tokens;

use std::collections::HashSet;
use std::sync::Arc;

use molkern_core::Cell;

use crate::error::{Error, Result};
use crate::fields::{self, starts_with};
use crate::source::Source;
use crate::stream::{Draft, Lines, Split, TextFormat};
use crate::text::rows::{MAY_BE_CUT, notice};
use atoms::Layout;
use header::{Header, Stop, atom_column};
use tokens::{Kind, Scanner, count_plain_values};

/// Whether a text starts as a CIF file of any kind does, or has the atoms of one near its start.
pub fn starts(text: &str) -> bool {
    let mut lines = fields::lines(text).map(str::trim_start).filter(|line| !line.starts_with('#')).take(200);
    lines.clone().next().is_some_and(|line| starts_with(line, "data_"))
        || lines.any(|line| ["_atom_site", "_entry.id", "loop_"].iter().any(|word| starts_with(line, word)))
}

#[derive(Default)]
pub struct Cif {
    header: Header,
    cell: Option<Cell>,
    /// The columns of the atoms, once they have been reached.
    layout: Option<Arc<Layout>>,
    /// The number of rows in the first model.
    first_count: Option<usize>,
    /// The numbers of the models that have begun.
    models: HashSet<String>,
    is_past_atoms: bool,
    is_past_rest: bool,
}

/// Where a model's rows are in its text.
pub struct Model {
    layout: Arc<Layout>,
    start: usize,
    count: usize,
    cell: Option<Cell>,
}

/// What comes next in the loop of atoms.
enum Step {
    Row,
    /// A row of another model, which has not been passed.
    NextModel,
    /// An item that is no atom, whose line has not been passed.
    OtherItem,
    End,
    /// The file stops inside a row.
    Cut,
}

impl TextFormat for Cif {
    type Head = Model;

    fn split(&mut self, lines: &mut Lines, notices: &mut Vec<String>) -> Result<Split<Model>> {
        let mut scanner = Scanner { lines, at: 0, keeps_lines: false };
        if self.is_past_atoms {
            self.pass_rest(&mut scanner, notices)?;
            return Ok(Split::End);
        }
        let columns = if self.layout.is_none() { self.find_atoms(&mut scanner)? } else { None };
        if let Some(columns) = columns {
            self.layout = Some(Arc::new(Layout::new(&columns, scanner.lines)?));
        }
        let start = scanner.at;
        scanner.keeps_lines = true;
        let (layout, count) = match self.layout.clone() {
            None => (Arc::new(self.pass_lone_atom(&mut scanner)?), 1),
            Some(layout) => match self.pass_model(&layout, &mut scanner, notices)? {
                Some(count) => (layout, count),
                None => return Ok(Split::Cut),
            },
        };
        if self.first_count.is_none() {
            // The order of the items is free, so the cell of a lone model is looked for after it too.
            if self.is_past_atoms && !self.header.has_cell() {
                self.pass_rest(&mut scanner, notices)?;
            }
            (self.first_count, self.cell) = (Some(count), self.header.cell(scanner.lines, notices)?);
        }
        Ok(Split::Frame(Model { layout, start, count, cell: self.cell }))
    }

    fn decode(model: Model, source: &Source, frame: &mut Draft) -> Result<()> {
        frame.cell = model.cell;
        atoms::read(&model.layout, model.start, model.count, source, frame)
    }
}

impl Cif {
    /// Passes all that comes before the atoms, and gives their columns if they are in a loop.
    fn find_atoms(&mut self, scanner: &mut Scanner) -> Result<Option<Vec<String>>> {
        loop {
            match self.header.read(scanner)? {
                Stop::AtomLoop(columns) => return Ok(Some(columns)),
                Stop::LoneAtom => return Ok(None),
                Stop::Block => {
                    let other_content = std::mem::take(&mut self.header).other_content;
                    self.header.other_content = other_content;
                }
                Stop::End => {
                    let input = scanner.lines.input();
                    return Err(match self.header.other_content {
                        Some(what) => Error::unsupported(input.path(), None, what),
                        None => input.malformed("the CIF file has no _atom_site: it may be cut short"),
                    });
                }
            }
        }
    }

    fn pass_lone_atom(&mut self, scanner: &mut Scanner) -> Result<Layout> {
        let mut columns = Vec::new();
        while let Some(tag) = scanner.peek()? {
            let name = scanner.lines.passed()[tag.text].to_ascii_lowercase();
            let Some(column) = atom_column(&name) else { break };
            scanner.at = tag.end;
            if scanner.next_if(Kind::Value)?.is_none() {
                return Err(scanner.lines.malformed(format!("{name} has no value: it needs one, or else loop_")));
            }
            columns.push(column.to_owned());
        }
        self.is_past_atoms = true;
        Layout::new(&columns, scanner.lines)
    }

    /// Passes the rows of one model, and counts them unless the file is cut among them.
    fn pass_model(
        &mut self,
        layout: &Layout,
        scanner: &mut Scanner,
        notices: &mut Vec<String>,
    ) -> Result<Option<usize>> {
        let (mut model, mut count, mut last_line) = (None, 0, 0);
        let step = loop {
            match pass_row(layout, scanner, &mut model)? {
                Step::Row => (count, last_line) = (count + 1, scanner.lines.number()),
                step => break step,
            }
            if count == 1 && !self.models.insert(model.clone().unwrap_or_default()) {
                if scanner.lines.is_open_ended() {
                    return Ok(None);
                }
                let what = format!("a model whose atoms are not together: {} began earlier", model.unwrap_or_default());
                return Err(Error::unsupported(scanner.lines.input().path(), Some(last_line), what));
            }
        };
        let ends_file = matches!(step, Step::End) && scanner.lines.number() <= last_line;
        let is_doubtful = ends_file && scanner.lines.is_open_ended() && layout.reads_last_column();
        self.is_past_atoms = matches!(step, Step::OtherItem | Step::End);
        match (step, self.first_count) {
            // The row that is cut belongs to the next model, which reports it.
            (Step::Cut, Some(first_count)) if count == first_count => scanner.rewind_to_line(last_line),
            (Step::Cut, _) => return Ok(None),
            (_, Some(first_count)) if is_doubtful || (ends_file && count < first_count) => return Ok(None),
            _ if count == 0 => {
                return Err(scanner.lines.malformed("_atom_site has no rows: the file may be cut short"));
            }
            (_, None) if is_doubtful => notices.push(notice(scanner.lines, MAY_BE_CUT)),
            (_, None) if ends_file && self.header.is_from_archive() => {
                notices.push(notice(scanner.lines, "no # follows the last atom: check that the file is not cut short"));
            }
            _ => {}
        }
        Ok(Some(count))
    }

    /// Passes what follows the atoms, and reports what is left out of it.
    fn pass_rest(&mut self, scanner: &mut Scanner, notices: &mut Vec<String>) -> Result<()> {
        if std::mem::replace(&mut self.is_past_rest, true) {
            return Ok(());
        }
        let (had_cell, last_cell_line) = (self.header.has_cell(), self.header.last_cell_line());
        let mut stop = self.header.read(scanner)?;
        if self.first_count.is_some() && !had_cell && self.header.has_cell() {
            notices.push(notice(scanner.lines, "the cell is ignored, since it comes after several models"));
        } else if self.cell.is_some() && self.header.last_cell_line() != last_cell_line {
            let text = "the cell's lengths come before the atoms, so its angles or matrix after them are ignored";
            notices.push(notice(scanner.lines, text));
        }
        while matches!(stop, Stop::Block) {
            stop = Header::default().read(scanner)?;
        }
        if !matches!(stop, Stop::End) {
            notices.push(notice(scanner.lines, "these atoms are ignored: only those of the first data block are read"));
        }
        Ok(())
    }
}

/// Passes a row if it belongs to `model`, which the first row sets.
#[inline]
fn pass_row(layout: &Layout, scanner: &mut Scanner, model: &mut Option<String>) -> Result<Step> {
    if scanner.is_at_line_end()
        && let Some(line) = scanner.lines.peek()?.filter(|line| count_plain_values(line) == Some(layout.width()))
    {
        let number =
            layout.model.and_then(|column| line.split_ascii_whitespace().nth_back(layout.width() - 1 - column));
        if model.as_deref() == Some(number.unwrap_or_default()) {
            scanner.lines.next()?;
            scanner.at = scanner.lines.passed().len();
            return Ok(Step::Row);
        }
    }
    pass_any_row(layout, scanner, model)
}

/// A row may have quotes and comments, take several lines, or share one.
fn pass_any_row(layout: &Layout, scanner: &mut Scanner, model: &mut Option<String>) -> Result<Step> {
    let shares_line = !scanner.is_at_line_end();
    let (line_before, mut first_line, mut number) = (scanner.lines.number(), 0, 0..0);
    // Some programs end the file as PDB or STAR does.
    let mut may_be_end = false;
    let uneven = |lines: &Lines, line| {
        let reason = format!("this row does not have one value for each of the {} columns", layout.width());
        Error::malformed(lines.input().path(), Some(line), reason)
    };
    for column in 0..layout.width() {
        let token = match scanner.peek()? {
            Some(token) if token.kind == Kind::Value => token,
            None => return Ok(if column == 0 || (column == 1 && may_be_end) { Step::End } else { Step::Cut }),
            Some(_) if column == 0 => {
                if !shares_line {
                    scanner.rewind_to_line(line_before);
                }
                return Ok(Step::OtherItem);
            }
            Some(_) => return Err(uneven(scanner.lines, first_line)),
        };
        scanner.at = token.end;
        if column == 0 {
            first_line = scanner.lines.number();
            let word = &scanner.lines.passed()[token.text.clone()];
            may_be_end = word == "END" || word.eq_ignore_ascii_case("stop_");
        }
        if layout.model == Some(column) {
            number = token.text;
        }
    }
    // A row that lacks a value takes one from the next line, and every later row would be shifted.
    if scanner.lines.number() > first_line && !scanner.is_at_line_end() {
        return Err(uneven(scanner.lines, first_line));
    }
    let number = &scanner.lines.passed()[number];
    let model = model.get_or_insert_with(|| number.to_owned());
    if model == number {
        return Ok(Step::Row);
    }
    if scanner.lines.is_open_ended() && model.starts_with(number) {
        return Ok(Step::Cut);
    }
    // A surplus value, too, can put something else in the model's column.
    if shares_line || !scanner.is_at_line_end() {
        return Err(uneven(scanner.lines, first_line));
    }
    scanner.rewind_to_line(line_before);
    Ok(Step::NextModel)
}
