//! CHARMM's text coordinates, in the standard and the extended layout.

use crate::error::Result;
use crate::fields::{self, columns, is_integer, three_columns};
use crate::legacy::Model;
use crate::snapshot::Snapshot;
use crate::source::Source;

/// The lines after the title.
fn records(source: &Source) -> impl Iterator<Item = &str> {
    fields::lines(&source.text).skip_while(|line| line.trim_start().starts_with('*'))
}

/// The atom count, if the line holds nothing else but `EXT`.
fn count(line: &str) -> Option<usize> {
    let mut words = line.split_whitespace();
    words.next()?.parse().ok().filter(|_| words.all(|word| word.eq_ignore_ascii_case("EXT")))
}

/// Whether the file starts as a CRD file does.
pub fn starts(source: &Source) -> bool {
    let is_atom = |line: &str| {
        let words: Vec<&str> = line.split_whitespace().take(5).collect();
        words.len() == 5 && is_integer(words[0]) && is_integer(words[1]) && !words[2].contains('.')
    };
    let mut records = records(source);
    records.next().and_then(count).is_some() && records.next().is_some_and(is_atom)
}

pub fn read(source: &Source) -> Result<Model<'_>> {
    let mut records = records(source);
    let start = records.next().unwrap_or(&source.text);
    let announced = count(start).ok_or_else(|| source.expected("an atom count", start))?;
    let (mut names, mut positions) = (Vec::new(), Vec::new());
    for line in records {
        let (name, fields) = split(source, line)
            .ok_or_else(|| source.malformed_at(line, "the record is cut short, or lacks one of three coordinates"))?;
        names.push(name);
        positions.push(source.position(fields, positions.len())?);
    }
    // CHARMM takes a count of zero to mean all that follow.
    if announced != 0 && announced != positions.len() {
        let cause = if positions.len() < announced { "the file is cut short: it" } else { "the file" };
        return Err(
            source.malformed_at(start, format!("{cause} announces {announced} atoms, but has {}", positions.len()))
        );
    }
    Ok(Model { start, names, snapshot: Snapshot::new(positions, None) })
}

/// An atom's name and coordinates. Fields can touch only in the standard layout; any other is split at blanks.
fn split<'a>(source: &Source, line: &'a str) -> Option<(&'a str, [&'a str; 3])> {
    let fixed = three_columns(line, 20, 10);
    if fixed.iter().all(|field| field.len() == 10 && matches!(field.as_bytes()[4], b'.' | b'*')) {
        return Some((columns(line, 16..20).trim(), fixed));
    }
    let mut words = line.split_whitespace().skip(3);
    let (name, fields) = (words.next()?, [words.next()?, words.next()?, words.next()?]);
    (!source.after(fields[2]).is_empty()).then_some((name, fields))
}
