//! Group energies for people.

use anyhow::Result;

use super::matrix::{self, Entry, Matrix, TERMS, TOTAL};
use crate::console::{counted, with_commas};
use crate::plain;
use crate::report::{Report, describe_charge};

/// More pairs than this do not fit across a terminal.
const MOST_COLUMNS: usize = 6;
/// In characters. The list of groups has their whole selections.
const LONGEST_NAME: usize = 16;

/// `sizes` are the mean numbers of atoms, and `charges` the net charges summed over the frames.
pub fn add_pairs(report: &mut Report, pairs: &Matrix, sizes: &[f64], charges: &[f64]) -> Result<()> {
    report.line("");
    for ((name, &size), number) in pairs.rows.iter().zip(sizes).zip(1..) {
        let atoms =
            if size.fract() == 0.0 { counted(size as usize, "atom") } else { format!("{size:.2} atoms on average") };
        let charge = describe_charge(charges[number - 1] / pairs.frames.len() as f64);
        report.labelled(&format!("Group {number}"), format!("{name}; {atoms}, {charge}"));
    }
    if pairs.frames.len() > 1 {
        add_frames(report, pairs)?;
    }
    let label = |entry: &Entry| format!("{:<6}{}", numbers(entry), pairs.label(entry, LONGEST_NAME));
    report.line(format!("\nWithin and between groups, {}", describe_values(pairs)));
    add_rows(report, pairs, "Groups", pairs.entries.iter().map(|entry| (label(entry), entry)).collect());
    Ok(())
}

pub fn add_residues(report: &mut Report, residues: &Matrix, count: usize) {
    for (group, entries) in residues.rows.iter().zip(residues.by_row()) {
        let shown = matrix::strongest(entries, count);
        let scope = if shown.iter().any(|entry| entry.is_internal) { "of" } else { "outside" };
        let group = plain::line(group);
        report.line(format!("\nThe strongest residues {scope} `{group}`, {}", describe_values(residues)));
        let label = |entry: &Entry| format!("{:<7}{}", entry.column, residues.columns[entry.column]);
        add_rows(report, residues, "Index  Residue", shown.into_iter().map(|entry| (label(entry), entry)).collect());
    }
    let all = with_commas(residues.columns.len());
    report.line(format!("\nOf {all} residues, --strongest N shows more; --averages FILE.csv writes the means of all,"));
    report.line("and -o FILE.csv or --json gives all in every frame.");
}

fn numbers(entry: &Entry) -> String {
    format!("{}–{} ", entry.row + 1, entry.column + 1)
}

fn add_frames(report: &mut Report, pairs: &Matrix) -> Result<()> {
    if pairs.entries.len() > MOST_COLUMNS {
        report.line(format!("\nThe {} pairs of each frame are not shown; --json gives them.", pairs.entries.len()));
        return Ok(());
    }
    report.line("\nTotals within and between groups, in kcal/mol");
    let header: String = pairs.entries.iter().map(|entry| format!("{:>16}", numbers(entry).trim_end())).collect();
    report.line(format!("{:<6}{header}", "Frame"));
    for (place, frame) in pairs.frames.iter().enumerate() {
        let values = pairs.read(place)?;
        let totals: String =
            pairs.entries.iter().map(|entry| format!(" {:>15.4}", values[entry.place][TOTAL])).collect();
        report.line(format!("{frame:<6}{totals}"));
    }
    Ok(())
}

fn describe_values(matrix: &Matrix) -> String {
    match matrix.frames.len() {
        1 => "in kcal/mol".into(),
        frames => format!("in kcal/mol: mean ± standard deviation of {}", counted(frames, "frame")),
    }
}

fn add_rows(report: &mut Report, matrix: &Matrix, heading: &str, rows: Vec<(String, &Entry)>) {
    let rows: Vec<_> = rows.into_iter().map(|(label, entry)| (plain::line(&label), entry)).collect();
    let width = rows.iter().map(|(label, _)| label.chars().count()).fold(heading.len(), usize::max);
    let has_spread = matrix.frames.len() > 1;
    let cell = |value: String, spread: String| format!(" {value:>15}{spread:<0$}", if has_spread { 11 } else { 0 });
    let header = TERMS.map(|(_, label)| cell(label.into(), String::new())).concat();
    report.line(format!("{heading:<width$}{header}").trim_end());
    for (label, entry) in rows {
        let cells = entry.terms.map(|moments| {
            let spread = if has_spread { format!(" ± {:.4}", moments.deviation()) } else { String::new() };
            cell(format!("{:.4}", moments.mean()), spread)
        });
        report.line(format!("{label:<width$}{}", cells.concat()).trim_end());
    }
}
