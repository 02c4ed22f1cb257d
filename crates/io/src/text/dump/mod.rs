//! The text dumps of LAMMPS, in the styles `atom` and `custom`. Each frame is a series of items, its atoms last.

mod atoms;
mod header;

use self::atoms::Table;
use self::header::{Bounds, Columns, Units, item};
use super::fingerprint::Unchanged;
use super::rows::{self, Rows};
use super::set_cell;
use super::words::Words;
use crate::error::{Error, Result};
use crate::source::Source;
use crate::stream::{Draft, Lines, Split, TextFormat, Wanted};

/// Far more lines than any release writes before the atoms.
const MOST_HEADER_LINES: usize = 100;

/// Whether a text starts as a dump does.
pub fn starts(text: &str) -> bool {
    is_item(text)
}

fn is_item(line: &str) -> bool {
    item(line, "").is_some()
}

#[derive(Default)]
pub struct Dump {
    rows: Rows,
    /// Only a file's first frame states them.
    units: Units,
    unchanged: Unchanged,
}

pub struct Head {
    count: usize,
    units: Units,
    unchanged: Unchanged,
}

impl TextFormat for Dump {
    type Head = Head;

    fn split(&mut self, lines: &mut Lines, notices: &mut Vec<String>) -> Result<Split<Self::Head>> {
        if !rows::skip_blank_lines(lines)? {
            return Ok(Split::End);
        }
        let mut count = None;
        for index in 0..MOST_HEADER_LINES {
            let Some(line) = lines.next()? else { return Ok(Split::Cut) };
            if !is_item(line) {
                if index == 0 {
                    return rows::unexpected(
                        lines,
                        "ITEM: TIMESTEP, after the atoms that the previous frame announces",
                    );
                }
            } else if item(line, "ATOMS").is_some() {
                let Some(count) = count else { return rows::unexpected(lines, "ITEM: NUMBER OF ATOMS first") };
                return self.pass_atoms(lines, count, notices);
            } else if item(line, "NUMBER OF ATOMS").is_some() {
                let Some(value) = lines.next()? else { return Ok(Split::Cut) };
                let Ok(value) = value.trim().parse::<u32>() else {
                    return rows::unexpected(lines, "a number of atoms");
                };
                if count.replace(value as usize).is_some() {
                    return Err(lines.malformed("the frame before this count has no ITEM: ATOMS"));
                }
            } else if item(line, "UNITS").is_some() {
                let Some(name) = lines.next()? else { return Ok(Split::Cut) };
                let Some(units) = Units::named(name) else { return rows::unexpected(lines, "a style of units") };
                self.units = units;
                if units == Units::REDUCED {
                    notices.push(rows::notice(lines, "lengths are in reduced units, and 1 σ is read as 1 Å"));
                }
            } else if ["ENTRIES", "GRID"].iter().any(|word| line.contains(word)) {
                let what = "LAMMPS dumps of the styles local and grid, which have no atoms";
                return Err(Error::unsupported(lines.input().path(), Some(lines.number()), what));
            }
        }
        Err(lines.malformed("the frame has no ITEM: ATOMS"))
    }

    fn decode(Head { count, units, unchanged }: Head, source: &Source, frame: &mut Draft) -> Result<()> {
        let mut words = Words::new(&source.text);
        let mut bounds = None;
        while !words.is_finished() {
            let line = words.next_line();
            if let Some(flags) = item(line, "BOX BOUNDS") {
                bounds = Some(Bounds::read(source, flags, &mut words, units)?);
            } else if let Some(heading) = item(line, "ATOMS") {
                let Some(bounds) = bounds else { break };
                set_cell(source, bounds.line, bounds.vectors, bounds.periodic, frame)?;
                let columns = Columns::new(heading, !matches!(frame.wanted, Wanted::Nothing)).ok_or_else(|| {
                    source.expected(
                        "columns for all three coordinates (x y z, xu yu zu, xs ys zs or xsu ysu zsu)",
                        heading,
                    )
                })?;
                return Table { source, heading, start: words, count, columns, units }.read(&bounds, &unchanged, frame);
            }
        }
        Err(source.malformed_at(&source.text, "the frame has no ITEM: BOX BOUNDS"))
    }
}

impl Dump {
    fn pass_atoms(&mut self, lines: &mut Lines, count: usize, notices: &mut Vec<String>) -> Result<Split<Head>> {
        if lines.is_open_ended() || !self.rows.pass(lines, count, is_item)? {
            return Ok(Split::Cut);
        }
        if lines.is_open_ended() {
            let heading = lines.passed().lines().find_map(|line| item(line, "ATOMS"));
            let used = heading.and_then(|heading| Columns::new(heading, true)).map(|columns| columns.roles.len());
            if used.is_some_and(|used| !self.rows.ends_whole(lines, used, notices)) {
                return Ok(Split::Cut);
            }
        }
        Ok(Split::Frame(Head { count, units: self.units, unchanged: self.unchanged.clone() }))
    }
}
