//! XYZ and extended XYZ. Each frame is a count, a comment, and a line for each atom, in Å.

mod comment;

use molkern_core::lattice::MAX_COORDINATE;

use self::comment::{Columns, Comment};
use super::fingerprint::{Fingerprint, Hash, Unchanged};
use super::rows::{self, Rows};
use super::set_cell;
use super::words::Words;
use crate::error::Result;
use crate::fields::{is_integer, real};
use crate::labels::{self, Atom, Element};
use crate::source::Source;
use crate::stream::{Draft, Lines, Split, TextFormat, Wanted};

/// Whether a text starts as an XYZ file does.
pub fn starts(text: &str) -> bool {
    let mut lines = text.trim_start().lines();
    let (Some(atoms), Some(comment)) = (lines.next().and_then(count), lines.next()) else { return false };
    let is_atom = |line: &str| line.split_whitespace().skip(1).take(3).filter_map(real).count() == 3;
    Comment::parse(comment).properties.is_some()
        || lines.next().is_some_and(|line| if atoms == 0 { count(line).is_some() } else { is_atom(line) })
}

/// The number of atoms, which a remark such as `atoms` may follow, but no number.
fn count(line: &str) -> Option<usize> {
    let mut words = line.split_whitespace();
    let count = words.next()?.parse::<u32>().ok()?;
    words.all(|word| real(word).is_none()).then_some(count as usize)
}

#[derive(Default)]
pub struct Xyz {
    rows: Rows,
    unchanged: Unchanged,
}

impl TextFormat for Xyz {
    /// The number of atoms.
    type Head = (usize, Unchanged);

    fn split(&mut self, lines: &mut Lines, notices: &mut Vec<String>) -> Result<Split<Self::Head>> {
        if !rows::skip_blank_lines(lines)? {
            return Ok(Split::End);
        }
        let Some(atoms) = lines.next()?.and_then(count) else {
            return rows::unexpected(lines, "the number of atoms of a frame, or the end of the file");
        };
        if lines.next()?.is_none() || !self.rows.pass(lines, atoms, |line| is_integer(line.trim()))? {
            return Ok(Split::Cut);
        }
        if lines.is_open_ended() {
            let comment = Comment::parse(lines.passed().lines().nth(1).unwrap_or_default());
            let used = Columns::new(&comment).map(|columns| columns.used());
            if atoms == 0 || used.is_ok_and(|used| !self.rows.ends_whole(lines, used, notices)) {
                return Ok(Split::Cut);
            }
        }
        Ok(Split::Frame((atoms, self.unchanged.clone())))
    }

    fn decode((count, unchanged): Self::Head, source: &Source, frame: &mut Draft) -> Result<()> {
        let mut words = Words::new(&source.text);
        words.next_line();
        let line = words.next_line();
        let comment = Comment::parse(line);
        let columns =
            Columns::new(&comment).map_err(|what| source.expected(what, comment.properties.unwrap_or(line)))?;
        read_cell(source, &comment, frame)?;
        check_width(source, words, count, &columns)?;
        if comment.properties.is_none() && matches!(frame.wanted, Wanted::Labels) {
            check_x_is_no_label(source, words, count)?;
        }
        if comment.properties.is_none() && names_atomic_units(line) {
            frame.notices.push(source.notice_at(line, "the comment speaks of atomic units, but lengths are read as Å"));
        }

        let (start, mut fingerprint) = (words, Fingerprint::default());
        frame.positions.reserve(count);
        for index in 0..count {
            let (species, position) = read_row(source, &mut words, &columns, index)?;
            frame.positions.push(position);
            fingerprint.add(index as u64, Hash::EMPTY.word(species));
        }
        frame.atoms = unchanged.atoms(frame.wanted, fingerprint, || {
            let mut words = start;
            let next = |index| read_row(source, &mut words, &columns, index).map(|(species, _)| species);
            (0..count).map(next).collect::<Result<Vec<_>>>().map(|species| atoms(&species, &columns))
        })?;
        Ok(())
    }
}

/// i-PI labels each quantity with its unit, and other programs say so in words.
fn names_atomic_units(comment: &str) -> bool {
    let is_bohr = |word: &str| word.eq_ignore_ascii_case("bohr") || word.eq_ignore_ascii_case("bohrs");
    comment.contains("positions{atomic_unit}") || comment.split([' ', '\t', '(', ')', '=', ',', '.']).any(is_bohr)
}

fn read_cell(source: &Source, comment: &Comment, frame: &mut Draft) -> Result<()> {
    let flags = |pbc| comment::periodicity(pbc).ok_or_else(|| source.expected("three flags, T or F, in pbc", pbc));
    let periodic = comment.pbc.map(flags).transpose()?;
    match (comment.lattice, comment.pbc) {
        (Some(value), _) => {
            let vectors = comment::lattice(value).ok_or_else(|| source.expected("nine numbers in Lattice", value))?;
            set_cell(source, value, vectors, periodic.unwrap_or([true; 3]), frame)?;
        }
        (None, Some(pbc)) if periodic != Some([false; 3]) => {
            frame.notices.push(source.notice_at(pbc, "pbc is set, but with no Lattice there is no cell"));
        }
        _ => {}
    }
    Ok(())
}

/// Properties that do not describe the lines would give other columns as positions.
fn check_width(source: &Source, mut words: Words, count: usize, columns: &Columns) -> Result<()> {
    let line = words.next_line();
    let found = line.split_ascii_whitespace().count();
    match columns.listed {
        Some(listed) if count > 1 && found < listed => {
            Err(source.malformed_at(line, format!("the line has {found} columns, but Properties lists {listed}")))
        }
        _ => Ok(()),
    }
}

/// DFTB+ puts a type before the coordinates, and GAMESS an atomic number. The z would pass for an extra column.
fn check_x_is_no_label(source: &Source, mut words: Words, count: usize) -> Result<()> {
    let first = words.here();
    let has_label = |_| {
        let [species, label, position @ ..] = [(); 5].map(|()| words.word());
        words.next_line();
        let atomic_number = Element::from_symbol(species).map(|element| f64::from(element.atomic_number()));
        position.iter().all(|word| word.contains('.') && real(word).is_some())
            && (label.parse::<u32>().is_ok_and(|number| number > 0)
                || (atomic_number.is_some() && real(label) == atomic_number))
    };
    if count > 1 && (0..count).all(has_label) {
        let reason = "the second column may be x, or a type or an atomic number: name the columns in the comment, as \
                      in Properties=species:S:1:type:I:1:pos:R:3";
        return Err(source.malformed_at(first, reason));
    }
    Ok(())
}

#[inline(always)]
fn read_row<'a>(source: &Source, words: &mut Words<'a>, columns: &Columns, atom: usize) -> Result<(&'a str, [f64; 3])> {
    let (mut species, mut position) = ("", [0.0; 3]);
    let mut column = 0;
    while column < columns.used() {
        if column == columns.position {
            position =
                [coordinate(source, words, atom)?, coordinate(source, words, atom)?, coordinate(source, words, atom)?];
            column += 3;
            continue;
        }
        let word = words.word();
        if word.is_empty() {
            return Err(source.malformed_at(word, format!("the line of atom {} has too few columns", atom + 1)));
        }
        species = if columns.species == Some(column) { word } else { species };
        column += 1;
    }
    words.next_line();
    Ok((species, position))
}

#[inline(always)]
fn coordinate(source: &Source, words: &mut Words, atom: usize) -> Result<f64> {
    let mut before = *words;
    match words.real() {
        Ok(value) if value.abs() <= MAX_COORDINATE => Ok(value),
        _ => source.coordinate(before.word(), atom),
    }
}

/// An atomic number is named by its symbol. The type is always the word as written.
fn atoms(species: &[&str], columns: &Columns) -> Vec<Atom> {
    // Numbers that start at zero count types.
    let has_atomic_numbers = columns.has_atomic_numbers && !species.contains(&"0");
    let has_protein = species.iter().any(|&label| label == "CB" || label == "HA");
    let atom = |&label: &&str| {
        let numbered = label.parse().ok().and_then(Element::from_atomic_number).filter(|_| has_atomic_numbers);
        Atom {
            name: numbered.map_or(label, |element| element.symbol()).to_owned(),
            type_name: label.to_owned(),
            element: numbered.or_else(|| labels::from_species(label, has_protein)),
            ..Atom::default()
        }
    };
    species.iter().map(atom).collect()
}
