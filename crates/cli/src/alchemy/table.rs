//! The results of alchemy for people.

use super::lambdas::States;
use super::record::Record;
use crate::console::counted;
use crate::moments::Moments;
use crate::report::Report;

/// Larger values get an exponent.
const LARGEST_PLAIN: f64 = 1e10;

/// People get the terms of a single frame, or a line for each of several and their averages.
pub fn add_to(report: &mut Report, states: &States, records: &[Record]) {
    if let [record] = records {
        record.plain.add_breakdown(report);
        add_row(report, "\ndU/dλ", 26, &[cell(record.du_dlambda.total())]);
        for (_, label, value) in record.parts() {
            add_row(report, &format!("  {label}"), 26, &[cell(value)]);
        }
        if !states.foreign.is_empty() {
            add_row(report, "\nForeign λ", 16, &["Total", "Less that at λ"]);
        }
        for (lambda, &energy) in states.foreign.iter().zip(&record.foreign) {
            add_row(report, &lambda.to_string(), 16, &[energy, energy - record.total()].map(cell));
        }
    } else {
        add_frames(report, records);
        add_averages(report, states, records);
    }
    records.iter().for_each(|record| record.plain.add_virial(report));
}

fn add_frames(report: &mut Report, records: &[Record]) {
    add_row(report, "\nFrame", 6, &["Lennard-Jones", "Electrostatic", "Total", "dU/dλ", "kcal/mol"]);
    for Record { plain, du_dlambda, .. } in records {
        let values = [plain.energy.lj(), plain.energy.electrostatic(), plain.energy.total(), du_dlambda.total()];
        add_row(report, &plain.index.to_string(), 6, &values.map(cell));
    }
}

fn add_averages(report: &mut Report, states: &States, records: &[Record]) {
    add_row(report, &format!("\nOver {}", counted(records.len(), "frame")), 26, &["Mean", "Std. deviation"]);
    let mut add = |label: &str, value: &dyn Fn(&Record) -> f64| {
        let moments: Moments = records.iter().map(value).collect();
        add_row(report, label, 26, &[moments.mean(), moments.deviation()].map(cell));
    };
    add("dU/dλ", &|record| record.du_dlambda.total());
    for (part, (_, label, _)) in records[0].parts().into_iter().enumerate() {
        add(&format!("  {label}"), &|record| record.parts()[part].2);
    }
    for (place, lambda) in states.foreign.iter().enumerate() {
        add(&format!("U({lambda}) − U(λ)"), &|record| record.foreign[place] - record.total());
    }
}

/// A line break before the label takes none of its width.
fn add_row(report: &mut Report, label: &str, width: usize, cells: &[impl AsRef<str>]) {
    let width = width + usize::from(label.starts_with('\n'));
    let cells: String = cells.iter().map(|cell| format!(" {:>17}", cell.as_ref())).collect();
    report.line(format!("{label:<width$}{cells}"));
}

fn cell(value: f64) -> String {
    // Adding zero turns −0 into 0.
    if value.abs() < LARGEST_PLAIN { format!("{:.4}", value + 0.0) } else { format!("{value:.4e}") }
}
