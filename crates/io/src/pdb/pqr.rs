//! The atoms of a PQR file: a PDB file in free format, whose records end in a charge and a radius.

use std::path::Path;

use super::{Record, X_COLUMN, atoms};
use crate::error::Result;
use crate::fields::{columns, real, starts_with};
use crate::labels::{self, Atom, Element, Numbering};
use crate::source::Source;
use crate::stream::{Draft, Wanted};
use crate::text::fingerprint::Hash;
use crate::text::tabs;

/// Where PDB's columns have the segment.
const SEGMENT: usize = 72;

/// The fields of an atom's record.
struct Fields<'a> {
    labels: Labels<'a>,
    /// x, y, z, the charge and the radius.
    numbers: [&'a str; 5],
    segment: &'a str,
    element: Option<Element>,
}

struct Labels<'a> {
    name: &'a str,
    residue_name: &'a str,
    chain: &'a str,
    /// The residue's number, and any insertion code.
    id: &'a str,
}

pub fn read(source: &Source, frame: &mut Draft) -> Result<()> {
    let wants_labels = matches!(frame.wanted, Wanted::Labels);
    let (mut atoms, mut breaks, mut numbering) = (Vec::new(), Vec::new(), Numbering::new(4));
    let mut identity = Hash::EMPTY;
    for line in source.text.lines() {
        match Record::of(line) {
            Record::Atom => {}
            Record::Ter => {
                breaks.push(atoms.len());
                continue;
            }
            _ => continue,
        }
        let expected = "expected a PQR record: a serial number, an atom's name, a residue's name, perhaps a chain, a \
                        residue's number, x, y, z, a charge and a radius";
        let Fields { labels, numbers: [x, y, z, charge, radius], segment, element } =
            Fields::of(line).ok_or_else(|| source.malformed_at(line, expected))?;
        let index = frame.positions.len();
        frame.positions.push(source.position([x, y, z], index)?);
        let bits = |number| real(number).map_or(0, f64::to_bits);
        identity = identity.name(labels.name.as_bytes()).number(bits(charge)).number(bits(radius));
        if wants_labels {
            let wrong = || source.expected(format!("a radius of zero or more for atom {}", index + 1), radius);
            frame.columns.radii.push(real(radius).filter(|&radius| radius >= 0.0).ok_or_else(wrong)?);
            frame.columns.charges.push(real(charge).ok_or_else(|| source.expected("a finite charge", charge))?);
            let number = labels.id.strip_suffix(char::is_alphabetic).unwrap_or(labels.id);
            atoms.push(Atom {
                name: labels.name.to_owned(),
                residue_name: labels.residue_name.to_owned(),
                chain: labels.chain.to_owned(),
                residue_number: numbering.read(number),
                insertion_code: labels.id[number.len()..].chars().next(),
                segment: segment.to_owned(),
                element,
                ..Atom::default()
            });
        }
    }
    frame.identity = Some(identity);
    if wants_labels {
        labels::complete_without_bonds(&mut atoms, &breaks);
        frame.atoms = Some(atoms);
    }
    Ok(())
}

/// Whether the first atoms of a text end in charges and radii, and not in occupancies and B-factors.
///
/// `is_named_pqr` is what the file's name says, if anything. It decides only where the numbers could be either.
pub fn is_pqr(text: &str, is_named_pqr: Option<bool>) -> bool {
    let records = text.lines().filter(|line| Record::of(line) == Record::Atom).take(200);
    let records: Vec<_> = records.map(|line| tabs::restore_line(line, X_COLUMN)).collect();
    let free = records.iter().filter(|line| is_named_pqr == Some(true) || !atoms::has_standard_occupancy(line));
    let atoms: Vec<Fields> = free.filter_map(|line| Fields::of(line)).collect();
    let values = |at: usize| atoms.iter().filter_map(move |fields| real(fields.numbers[at]));
    // Only lone ions, which are small, mostly have a charge of one. Only lone beads are large.
    let shares_residue = atoms.windows(2).any(|pair| pair[0].labels.id == pair[1].labels.id);
    let signs =
        [2 * values(3).filter(|&charge| charge == 1.0).count() > atoms.len(), values(4).any(|radius| radius > 5.0)];
    let is_occupied = signs == [true; 2] || (shares_residue && signs.contains(&true));
    let is_named_pdb = is_named_pqr == Some(false) && records.iter().all(|line| atoms::has_coordinates(line));
    let are_occupancies = values(3).all(|charge| (0.0..=1.0).contains(&charge))
        && (is_occupied || is_named_pdb || values(4).all(|radius| radius == 0.0));
    2 * atoms.len() >= records.len() && !are_occupancies
}

/// Whether a file's name says that it is a PQR file, or that it is a PDB file.
pub fn is_named_pqr(path: &Path) -> Option<bool> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    match name.trim_end_matches(".gz").trim_end_matches(".bz2").rsplit_once('.')?.1 {
        "pqr" => Some(true),
        "pdb" | "ent" => Some(false),
        _ => None,
    }
}

/// Whether a record that the file stops in is whole: its radius has no fewer decimals than some earlier one.
pub fn is_whole<'a>(line: &'a str, earlier: impl Iterator<Item = &'a str>) -> bool {
    let decimals = |line| Fields::of(line).map(|fields| fields.numbers[4].rsplit_once('.').map(|(_, rest)| rest.len()));
    decimals(line).is_some_and(|own| earlier.filter_map(decimals).min().is_none_or(|least| own >= least))
}

impl<'a> Fields<'a> {
    /// Reads from the right, since the number of labels varies.
    fn of(line: &'a str) -> Option<Self> {
        let (mut rest, mut element) = (line.trim_end(), None);
        // Some programs add the element.
        if let Some((before, symbol)) = rest.rsplit_once([' ', '\t'])
            && let Some(found) = Element::from_symbol(symbol)
        {
            (rest, element) = (before, Some(found));
        }
        let mut segment = "";
        if let Some((before, word)) = rest.trim_end().split_at_checked(SEGMENT)
            && before.ends_with(' ')
            && word.starts_with(char::is_alphabetic)
            && word.len() <= 4
        {
            (rest, segment) = (before, word);
        }
        let mut numbers = [""; 5];
        for (at, number) in numbers.iter_mut().enumerate().rev() {
            (rest, *number) = split_last_number(rest.trim_end(), if at == 4 { 4 } else { 3 })?;
        }
        let labels = Labels::in_columns(line, rest.trim_end().len()).or_else(|| Labels::in_words(rest))?;
        Some(Self { labels, numbers, segment, element })
    }
}

/// Splits a number from the end of a text. It may touch another, which has so many decimals unless a sign parts them.
fn split_last_number(text: &str, decimals_before: usize) -> Option<(&str, &str)> {
    let mut start = text.rfind([' ', '\t'])? + 1;
    let word = &text.as_bytes()[start..];
    if let Some(before) = word.windows(2).rposition(|pair| pair[0].is_ascii_digit() && pair[1] == b'-') {
        start += before + 1;
    }
    if let Some(point) = text[start..].rmatch_indices('.').nth(1) {
        start += point.0 + 1 + decimals_before;
    }
    text.split_at_checked(start).filter(|(_, number)| real(number).is_some())
}

impl<'a> Labels<'a> {
    /// The two layouts whose labels may touch, which are known by the points of their coordinates.
    ///
    /// `length` is what the five numbers have left of the line. It does not fit if there are more or fewer of them.
    fn in_columns(line: &'a str, length: usize) -> Option<Self> {
        let has_points = |points: [usize; 3]| points.iter().all(|&at| line.as_bytes().get(at) == Some(&b'.'));
        let (chain, end) = if has_points([34, 42, 50]) {
            // PDB's, in which PDB2PQR starts a residue's name of four letters one column early.
            (21, 30)
        } else if has_points([30, 39, 48]) {
            // GROMACS's.
            (20, 26)
        } else {
            return None;
        };
        let fields = [12..16, 16..chain, chain..chain + 1, chain + 1..end].map(|range| columns(line, range).trim());
        let [name, residue_name, chain_name, id] = fields;
        let is_aligned = (chain + 5..=end).contains(&length)
            && columns(line, 11..12) == " "
            && columns(line, chain + 4..chain + 5).starts_with(|c: char| c.is_ascii_digit())
            && !fields.iter().any(|field| field.contains(' '));
        (is_aligned && !name.is_empty() && is_id(id)).then_some(Self { name, residue_name, chain: chain_name, id })
    }

    fn in_words(text: &'a str) -> Option<Self> {
        let text = text.trim_start();
        // A long serial number touches HETATM.
        let mut words = text.get(if starts_with(text, "HETATM") { 6 } else { 4 }..)?.split_ascii_whitespace().skip(1);
        let (name, residue_name) = (words.next()?, words.next()?);
        let (chain, id) = match (words.next()?, words.next(), words.next()) {
            // A residue's number of four digits touches the chain.
            (both, None, _) => both.split_at(usize::from(both.starts_with(|c: char| c.is_ascii_alphabetic()))),
            (chain, Some(id), None) => (chain, id),
            _ => return None,
        };
        is_id(id).then_some(Self { name, residue_name, chain, id })
    }
}

fn is_id(word: &str) -> bool {
    word.strip_suffix(char::is_alphabetic).unwrap_or(word).parse::<i64>().is_ok()
}
