//! GROMACS coordinates. Each frame is a title, a count, a line of fixed columns for each atom, and a box, all in nm.

use std::ops::Range;

use super::fingerprint::Hash;
use super::rows::{self, Rows};
use super::words::Words;
use super::{decimal, is_in_range, set_cell, tabs};
use crate::error::Result;
use crate::fields::{columns, real};
use crate::labels::{self, Atom, Numbering};
use crate::source::Source;
use crate::stream::{Draft, Lines, Split, TextFormat, Wanted};

const NAME: Range<usize> = 10..15;
const X_COLUMN: usize = 20;
const BOX_DECIMALS: usize = 5;

/// Whether a text starts as a GRO file does.
pub fn starts(text: &str) -> bool {
    let blank_lines = text.lines().take_while(|line| line.trim().is_empty()).count();
    let has_header_at = |title: usize| {
        let mut lines = text.lines().skip(title + 1);
        lines.next().and_then(count).is_some()
            && lines.next().is_some_and(|line| is_atom(&tabs::restore_line(line, X_COLUMN)))
    };
    has_header_at(blank_lines) || has_header_at(blank_lines.saturating_sub(1))
}

fn count(line: &str) -> Option<usize> {
    line.trim().parse::<u32>().ok().map(|count| count as usize)
}

/// An atom's line has labels, with a serial number last, before its coordinates.
fn is_atom(line: &str) -> bool {
    let labels = columns(line, 0..X_COLUMN);
    labels.trim_start().starts_with(|c: char| c.is_ascii_digit() || c == '-' || c == '*')
        && columns(labels, 5..15).contains(char::is_alphabetic)
        && !columns(labels, 15..X_COLUMN).contains('.')
        && line[labels.len()..].matches('.').count() >= 2
}

#[derive(Default)]
pub struct Gro {
    rows: Rows,
    /// How many numbers the previous frame's box had.
    box_numbers: Option<usize>,
    /// Only the first frame is searched for them.
    has_tabs: Option<bool>,
}

pub struct Head {
    count: usize,
    /// The lines before the atoms.
    header_lines: usize,
    /// What is read in place of a text that has tabs.
    restored: Option<Source>,
}

impl TextFormat for Gro {
    type Head = Head;

    fn split(&mut self, lines: &mut Lines, notices: &mut Vec<String>) -> Result<Split<Self::Head>> {
        let start = lines.number();
        if !rows::skip_blank_lines(lines)? {
            return Ok(Split::End);
        }
        let title_may_be_blank = lines.number() > start;
        let first = lines.next()?.and_then(count);
        let atoms = match first {
            Some(atoms) if title_may_be_blank && lines.peek()?.and_then(count).is_none() => atoms,
            _ => match lines.next()?.map(count) {
                Some(Some(atoms)) => atoms,
                Some(None) => return rows::unexpected(lines, "the number of atoms, after the title"),
                None => return Ok(Split::Cut),
            },
        };
        let header_lines = lines.passed().lines().count();
        if !self.rows.pass(lines, atoms, |line| count(line).is_some())? {
            return Ok(Split::Cut);
        }
        let Some(line) = lines.next()? else { return Ok(Split::Cut) };
        let decimals = |word: &str| word.split_once('.').map_or(0, |(_, rest)| rest.len());
        let shapes: Vec<usize> = box_fields(line).map(decimals).collect();
        let previous = self.box_numbers.replace(shapes.len());
        if lines.is_open_ended() {
            let is_whole = matches!(shapes[..], [_, usual, last] | [_, _, _, _, _, _, _, usual, last] if last >= usual);
            if !is_whole || previous.is_some_and(|numbers| numbers > shapes.len()) {
                return Ok(Split::Cut);
            }
            // Six more numbers could have followed.
            if previous.is_none() && shapes.len() == 3 {
                notices.push(rows::notice(lines, rows::MAY_BE_CUT));
            }
        }
        let has_tabs = *self.has_tabs.get_or_insert_with(|| lines.passed().contains('\t'));
        let restored = has_tabs.then(|| tabs::restore(lines, X_COLUMN));
        Ok(Split::Frame(Head { count: atoms, header_lines, restored }))
    }

    fn decode(Head { count, header_lines, restored }: Head, source: &Source, frame: &mut Draft) -> Result<()> {
        let source = restored.as_ref().unwrap_or(source);
        let mut lines = Words::new(&source.text);
        for _ in 0..header_lines {
            lines.next_line();
        }
        if restored.is_some() {
            check_tabs(source, lines, count)?;
        }
        let mut for_labels = lines;
        let decimals = decimals({ lines }.next_line());
        frame.positions.reserve(count);
        let mut identity = Hash::EMPTY;
        for atom in 0..count {
            let line = lines.next_line();
            identity = line.as_bytes().get(NAME).map_or(identity, |name| identity.name(name));
            let usual = if decimals == 3 { decimal::three_fields(line, X_COLUMN, 100.0) } else { None };
            frame.positions.push(match usual {
                Some(position) => position,
                None => position(source, line, decimals, atom)?,
            });
        }
        frame.identity = Some(identity);
        read_box(source, lines.next_line(), frame)?;
        if matches!(frame.wanted, Wanted::Labels) {
            let mut numbering = Numbering::new(5);
            let mut atoms: Vec<Atom> = (0..count).map(|_| atom(for_labels.next_line(), &mut numbering)).collect();
            labels::complete_without_bonds(&mut atoms, &[]);
            frame.atoms = Some(atoms);
        }
        Ok(())
    }
}

fn check_tabs(source: &Source, mut lines: Words, count: usize) -> Result<()> {
    let is_shifted = |line: &&str| columns(line, 0..X_COLUMN).contains('\t') && !tabs::is_aligned(line, X_COLUMN);
    match (0..count).map(|_| lines.next_line()).find(is_shifted) {
        Some(line) => Err(source.malformed_at(line, "the line has tabs, but a GRO file has fixed columns")),
        None => Ok(()),
    }
}

fn coordinates(line: &str) -> &str {
    &line[columns(line, 0..X_COLUMN).len()..]
}

/// The precision of a frame, from its first atom. A field is five columns wider than its decimals.
fn decimals(line: &str) -> usize {
    let between_points = coordinates(line).split('.').nth(1).unwrap_or_default();
    let digits = between_points.bytes().take_while(u8::is_ascii_digit).count();
    if digits < between_points.len() { digits } else { digits.saturating_sub(4) }
}

/// A length in nm, as Å. Moving the point rounds once, where multiplying by ten would round twice.
fn angstroms(field: &str) -> Option<f64> {
    let field = field.trim_ascii_start();
    let exact = decimal::prefix(field.as_bytes(), 0, 1).filter(|&(_, end)| end == field.len());
    exact.map(|(value, _)| value).or_else(|| real(field).map(|value| 10.0 * value))
}

/// Splits after each number's decimals, which holds even where a large number has widened its field, or else by columns.
fn position(source: &Source, line: &str, decimals: usize, atom: usize) -> Result<[f64; 3]> {
    let read = |length: &dyn Fn(&str) -> Option<usize>| {
        let mut rest = coordinates(line);
        let mut next = || {
            let field;
            (field, rest) = rest.split_at_checked(length(rest)?)?;
            angstroms(field)
        };
        let position = [next()?, next()?, next()?];
        (is_in_range(&position) && !rest.starts_with(|c: char| c.is_ascii_digit())).then_some(position)
    };
    let by_decimals = read(&|rest| Some(rest.bytes().position(|byte| byte == b'.')? + 1 + decimals));
    by_decimals.or_else(|| read(&|_| Some(decimals + 5))).ok_or_else(|| {
        let found = Some(coordinates(line)).filter(|rest| !rest.is_empty()).unwrap_or(line);
        source.expected(format!("three finite coordinates of atom {}, from column 21 on", atom + 1), found)
    })
}

fn atom<'a>(line: &'a str, numbering: &mut Numbering<'a>) -> Atom {
    Atom {
        residue_number: numbering.read(columns(line, 0..5)),
        residue_name: columns(line, 5..10).trim().to_owned(),
        name: columns(line, NAME).trim().to_owned(),
        ..Atom::default()
    }
}

/// The box is in free format, but numbers of 1000 nm or more touch.
fn box_fields(line: &str) -> impl Iterator<Item = &str> {
    let mut rest = line;
    std::iter::from_fn(move || {
        let word = rest.split_ascii_whitespace().next()?;
        let first_of_several = word.find('.').filter(|&point| word[point + 1..].contains('.'));
        let field = first_of_several.and_then(|point| word.get(..=point + BOX_DECIMALS)).unwrap_or(word);
        rest = &rest.trim_ascii_start()[field.len()..];
        Some(field)
    })
}

fn read_box(source: &Source, line: &str, frame: &mut Draft) -> Result<()> {
    let values: Option<Vec<f64>> = box_fields(line).map(angstroms).collect();
    let vectors = match values.as_deref() {
        Some(&[ax, by, cz]) => [[ax, 0.0, 0.0], [0.0, by, 0.0], [0.0, 0.0, cz]],
        Some(&[ax, by, cz, ay, az, bx, bz, cx, cy]) => [[ax, ay, az], [bx, by, bz], [cx, cy, cz]],
        _ => {
            return Err(
                source.expected("a box of three or nine numbers after the atoms that the count announces", line)
            );
        }
    };
    // GROMACS can leave the third vector zero for a system that repeats only in x and y.
    let is_slab = vectors[2] == [0.0; 3] && vectors[0] != [0.0; 3];
    set_cell(source, line, vectors, [true, true, !is_slab], frame)
}
