//! The files that hold a matrix: CSV tables and pictures.

use std::io::{self, Write};

use anyhow::Result;
use serde_json::json;

use super::json::AVERAGES;
use super::matrix::{Matrix, TERMS, Terms};
use super::residues::Residues;
use super::{Options, heat_map, time_plot};
use crate::output::{self, Outputs};
use crate::plain::csv_field;

/// `residues` are the matrix's columns, unless those are groups.
pub fn stage(options: &Options, outputs: &mut Outputs, matrix: &Matrix, residues: Option<&Residues>) -> Result<()> {
    let table = Table::new(matrix, residues.is_some());
    for path in std::mem::take(&mut outputs.own) {
        outputs.stage(&path, |file| {
            if output::extension(&path) == "csv" {
                return Ok(table.write_frames(file)?);
            }
            let picture = match residues {
                Some(residues) => heat_map::of_residues(matrix, options.strongest, &residues.solute())?,
                None => heat_map::of_pairs(matrix)?,
            };
            Ok(file.write_all(picture.as_bytes())?)
        })?;
    }
    if let Some(path) = &options.averages {
        outputs.stage(path, |file| Ok(table.write_averages(file)?))?;
    }
    if let Some(path) = &options.time_plot {
        outputs.stage(path, |file| Ok(file.write_all(time_plot::draw(matrix)?.as_bytes())?))?;
    }
    Ok(())
}

/// A CSV table with a row for each entry.
struct Table<'a> {
    matrix: &'a Matrix,
    header: &'static str,
    /// The fields that name each entry.
    names: Vec<String>,
}

impl<'a> Table<'a> {
    /// Residues also get their index, since their labels may repeat.
    fn new(matrix: &'a Matrix, has_residues: bool) -> Self {
        let names = matrix.entries.iter().map(|entry| {
            let [a, b] = [&matrix.rows[entry.row], &matrix.columns[entry.column]].map(|name| csv_field(&json!(name)));
            if has_residues { format!("{a},{b},{}", entry.column) } else { format!("{a},{b}") }
        });
        Self { matrix, header: if has_residues { "a,b,residue" } else { "a,b" }, names: names.collect() }
    }

    fn write_frames(&self, file: &mut impl Write) -> io::Result<()> {
        writeln!(file, "frame,{},{}", self.header, keys(""))?;
        for (place, frame) in self.matrix.frames.iter().enumerate() {
            let values = self.matrix.read(place)?;
            for (entry, name) in self.matrix.entries.iter().zip(&self.names) {
                writeln!(file, "{frame},{name},{}", fields(values[entry.place]))?;
            }
        }
        Ok(())
    }

    fn write_averages(&self, file: &mut impl Write) -> io::Result<()> {
        writeln!(file, "{},{}", self.header, AVERAGES.map(|(suffix, _)| keys(suffix)).join(","))?;
        for (entry, name) in self.matrix.entries.iter().zip(&self.names) {
            writeln!(file, "{name},{}", AVERAGES.map(|(_, values)| fields(values(entry))).join(","))?;
        }
        Ok(())
    }
}

fn keys(suffix: &str) -> String {
    TERMS.map(|(key, _)| format!("{key}{suffix}")).join(",")
}

fn fields(terms: Terms) -> String {
    terms.map(|value| csv_field(&json!(value))).join(",")
}
