//! The atoms of one model. Serial numbers are never parsed, so it does not matter how they overflow.

use std::ops::Range;

use super::{Record, X_COLUMN};
use crate::alternates::{self, Site};
use crate::error::Result;
use crate::fields::{columns, is_integer, real, three_columns};
use crate::labels::{self, Atom, Element, Numbering};
use crate::source::Source;
use crate::stream::{Draft, Wanted};
use crate::text::decimal;
use crate::text::fingerprint::Hash;
use crate::text::words::Words;

const SERIAL: Range<usize> = 6..11;
const NAME: Range<usize> = 12..16;
const ALTERNATE: usize = 16;
const WIDTH: usize = 8;

pub fn read(source: &Source, frame: &mut Draft) -> Result<()> {
    let wants_labels = matches!(frame.wanted, Wanted::Labels);
    let (mut atoms, mut breaks) = (Vec::new(), Vec::new());
    let (mut labelled, mut numbering) = (Vec::new(), Numbering::new(4));
    let (mut lines, mut identity) = (Words::new(&source.text), Hash::EMPTY);
    while !lines.is_finished() {
        let line = lines.next_line();
        match Record::of(line) {
            Record::Atom => {}
            Record::Ter if wants_labels => {
                breaks.push(atoms.len());
                continue;
            }
            _ => continue,
        }
        if let Some(position) = usual_position(line).filter(|_| !wants_labels) {
            frame.positions.push(position);
            identity = identity.name(&line.as_bytes()[NAME]);
            continue;
        }
        let line = realigned(line.trim_start());
        let fields = coordinate_fields(line).map_err(|reason| source.malformed_at(line, reason))?;
        identity = identity.name(columns(line, NAME).as_bytes());
        if columns(line, ALTERNATE..ALTERNATE + 1) != " " {
            labelled.push(frame.positions.len());
        }
        frame.positions.push(source.position(fields, frame.positions.len())?);
        if wants_labels {
            let tail = &line[source.offset(fields[2]) + fields[2].len() - source.offset(line)..];
            atoms.push(atom(line, tail, &mut numbering));
            frame.columns.b_factors.push(b_factor(tail).unwrap_or(f64::NAN));
        }
    }
    (frame.atoms, frame.identity) = (wants_labels.then_some(atoms), Some(identity));
    if !labelled.is_empty() {
        keep_first_locations(source, frame, &mut breaks, &labelled);
    }
    if let Some(atoms) = &mut frame.atoms {
        labels::complete_without_bonds(atoms, &breaks);
    }
    Ok(())
}

/// The position of a record that has every field in its place, and no alternate location.
#[inline(always)]
fn usual_position(line: &str) -> Option<[f64; 3]> {
    let labels = line.as_bytes().first_chunk::<X_COLUMN>()?;
    let is_plain = labels[0] != b' ' && labels[SERIAL.end] == b' ' && labels[ALTERNATE] == b' ' && labels.is_ascii();
    // The slower path reports CHARMM's mark for an undefined position.
    decimal::three_fields(line, X_COLUMN, 1000.0).filter(|position| is_plain && position[0] < 9999.0)
}

/// `tail` follows the coordinates, and has moved with them if they were pushed to the right.
fn atom<'a>(line: &'a str, tail: &str, numbering: &mut Numbering<'a>) -> Atom {
    // A residue's number of five or more digits runs on into the column of the insertion code.
    let overflow = columns(line, 26..X_COLUMN).bytes().take_while(u8::is_ascii_digit).count();
    let code = columns(line, 26 + overflow..27 + overflow).chars().next();
    let residue_name = columns(line, 17..21);
    // Some programs put a chain's name of two letters after a residue's name of up to three.
    let chain_start = if residue_name.get(2..3) == Some(" ") { 20 } else { 21 };
    let (segment, element) = segment_and_element(tail);
    Atom {
        name: columns(line, NAME).trim().to_owned(),
        residue_name: columns(line, 17..chain_start).trim().to_owned(),
        chain: columns(line, chain_start..22).trim().to_owned(),
        residue_number: numbering.read(columns(line, 22..26 + overflow)),
        insertion_code: code.filter(|code| code.is_alphabetic()),
        segment: segment.to_owned(),
        element: Element::from_symbol(element),
        ..Atom::default()
    }
}

fn segment_and_element(tail: &str) -> (&str, &str) {
    let (segment, element) = (columns(tail, 18..22).trim(), columns(tail, 22..24).trim());
    // Before 1996, these columns held the entry's code and the line's number.
    if columns(tail, 22..26).trim().parse::<u32>().is_ok() && columns(tail, 25..26).trim() != "" {
        return ("", "");
    }
    // A symbol of two letters that starts one column late, or one of AutoDock's types.
    let late =
        columns(tail, 22..25).strip_prefix(' ').filter(|word| word.bytes().all(|byte| byte.is_ascii_alphabetic()));
    // A PDBQT file has a charge here. Its types mark acceptors and donors, as in NA, OS and HD.
    if columns(tail, 18..19) == "." && real(columns(tail, 16..22).trim()).is_some() {
        let is_marked = |word: &&str| matches!(word.as_bytes(), [b'H' | b'N' | b'O' | b'S', b'A' | b'D' | b'S']);
        return ("", late.filter(|word| !is_marked(word)).unwrap_or(element));
    }
    (segment, late.filter(|word| Element::from_symbol(word).is_some()).unwrap_or(element))
}

/// Some programs write the occupancy and the B-factor in other widths, with blanks between them.
fn b_factor(tail: &str) -> Option<f64> {
    let is_in_place = columns(tail, 9..10) == "." && !columns(tail, 12..13).starts_with(|c: char| c.is_ascii_digit());
    let in_place = is_in_place.then(|| real(columns(tail, 6..12).trim())).flatten();
    in_place.or_else(|| real(tail.split_whitespace().nth(1).filter(|word| word.contains('.'))?))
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

/// The error says why the line has none.
fn coordinate_fields(line: &str) -> std::result::Result<[&str; 3], &'static str> {
    if let Some(fields) = split_at_third_decimals(line).filter(|_| line.is_ascii()) {
        return Ok(fields);
    }
    let fields = three_columns(line, X_COLUMN, WIDTH);
    if line.contains('\t') {
        return Err("the record has tabs, but PDB coordinates belong in columns 31 to 54");
    }
    if fields[2].len() < WIDTH {
        return Err("the record is cut short: PDB coordinates belong in columns 31 to 54");
    }
    // Columns that cut through longer numbers can leave pieces that are numbers too.
    let is_piece = |field: &&str| is_integer(field.trim()) && (!field.starts_with(' ') || field.ends_with(' '));
    if fields.iter().any(is_piece) {
        return Err("the record is out of line, or in another format: PDB coordinates belong in columns 31 to 54");
    }
    Ok(fields)
}

/// Whether a record that the file stops in has all of its coordinates, even if they were pushed to the right.
pub fn has_coordinates(line: &str) -> bool {
    let line = realigned(line.trim_start());
    let is_aligned = |fields: [&str; 3]| fields.iter().all(|field| field.find('.') == fields[0].find('.'));
    split_at_third_decimals(line).is_some() || coordinate_fields(line).is_ok_and(is_aligned)
}

/// Whether a record has an occupancy and a B-factor exactly as the format prescribes, with two decimals each.
pub fn has_standard_occupancy(line: &str) -> bool {
    let line = realigned(line.trim_start());
    let Ok([.., z]) = coordinate_fields(line) else { return false };
    let tail = &line.as_bytes()[z.as_ptr().addr() - line.as_ptr().addr() + z.len()..];
    matches!(tail, [_, _, _, b'.', _, _, _, _, _, b'.', _, _, rest @ ..] if !rest.first().is_some_and(u8::is_ascii_digit))
}

/// `labelled` lists the atoms that have an alternate location.
fn keep_first_locations(source: &Source, frame: &mut Draft, breaks: &mut [usize], labelled: &[usize]) {
    // Each record comes with the number of TER before it, since chains may have the same name.
    let (mut records, mut chains) = (Vec::with_capacity(frame.positions.len()), 0_usize);
    for line in source.text.lines() {
        match Record::of(line) {
            Record::Atom => records.push((line, chains)),
            record => chains += usize::from(record == Record::Ter),
        }
    }
    alternates::keep_first(source, frame, breaks, labelled, |index| {
        let (record, chains) = records[index];
        let field = |range| columns(realigned(record.trim_start()), range);
        Site {
            residue: (chains, field(21..27), segment_and_element(field(X_COLUMN + 3 * WIDTH..80)).0),
            residue_name: field(17..21),
            name: field(NAME),
            label: field(ALTERNATE..ALTERNATE + 1).trim(),
            record,
        }
    });
}
