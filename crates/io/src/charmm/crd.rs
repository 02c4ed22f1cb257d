//! CHARMM's text coordinates, in the standard and the extended layout.

use crate::error::Result;
use crate::fields::{self, columns, is_integer, three_columns};
use crate::labels::{self, Atom};
use crate::source::Source;
use crate::stream::{Draft, Wanted};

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

pub fn read(source: &Source, frame: &mut Draft) -> Result<()> {
    let mut records = records(source);
    let start = records.next().unwrap_or(&source.text);
    let announced = count(start).ok_or_else(|| source.expected("an atom count", start))?;
    let (mut atoms, positions) = (Vec::new(), &mut frame.positions);
    let wants_labels = matches!(frame.wanted, Wanted::Labels);
    for line in records {
        let (labels, fields) = split(source, line)
            .ok_or_else(|| source.malformed_at(line, "the record is cut short, or lacks one of three coordinates"))?;
        atoms.extend(wants_labels.then(|| atom(labels)));
        positions.push(source.position(fields, positions.len())?);
    }
    // CHARMM takes a count of zero to mean all that follow.
    if announced != 0 && announced != positions.len() {
        let cause = if positions.len() < announced { "the file is cut short: it" } else { "the file" };
        return Err(
            source.malformed_at(start, format!("{cause} announces {announced} atoms, but has {}", positions.len()))
        );
    }
    frame.line = Some(source.line(start));
    if wants_labels {
        labels::complete_without_bonds(&mut atoms, &[]);
        frame.atoms = Some(atoms);
    }
    Ok(())
}

/// `count` numbers the residues through the whole file. `id`, which may be missing, numbers them as the PSF does.
fn atom([count, residue_name, name, segment, id]: [&str; 5]) -> Atom {
    let [residue_name, name, segment] = [residue_name, name, segment].map(str::to_owned);
    Atom { name, residue_name, segment, ..Atom::default() }.with_residue_id(if id.is_empty() { count } else { id })
}

/// An atom's labels and coordinates. Fields can touch only in the standard layout; any other is split at blanks.
fn split<'a>(source: &Source, line: &'a str) -> Option<([&'a str; 5], [&'a str; 3])> {
    let fixed = three_columns(line, 20, 10);
    if fixed.iter().all(|field| field.len() == 10 && matches!(field.as_bytes()[4], b'.' | b'*')) {
        let [count, residue_name, name, segment, id] =
            [5..10, 11..15, 16..20, 51..55, 56..60].map(|range| columns(line, range).trim());
        // Some writers let a long residue number push the weight along.
        let whole_id =
            columns(line, 56..line.len()).split(' ').next().filter(|word| word.len() > 4 && !word.contains('.'));
        return Some(([count, residue_name, name, segment, whole_id.unwrap_or(id)], fixed));
    }
    let after = |part: &str| &line[source.offset(part) + part.len() - source.offset(line)..];
    let [count, residue_name, name] = first_three(line.split_whitespace().skip(1))?;
    // Where tabs have replaced the blanks, full fields still touch.
    let has_five_decimals = |field: &&str| field.split_once('.').is_some_and(|(_, decimals)| decimals.len() == 5);
    let fields = first_three(fields::numbers(after(name), 10))
        .filter(|fields| fields.iter().all(has_five_decimals))
        .or_else(|| first_three(after(name).split_whitespace()))?;
    let words = after(fields[2]).split_whitespace();
    // The weight, which comes last, is the only one of these words with a point.
    let (segment, id) = match words.take_while(|word| !word.contains('.')).collect::<Vec<_>>()[..] {
        [segment, id, ..] => (segment, id),
        [id] if is_integer(id) => ("", id),
        [segment] => (segment, ""),
        [] => ("", ""),
    };
    (!source.after(fields[2]).is_empty()).then_some(([count, residue_name, name, segment, id], fields))
}

fn first_three<'a>(mut words: impl Iterator<Item = &'a str>) -> Option<[&'a str; 3]> {
    Some([words.next()?, words.next()?, words.next()?])
}
