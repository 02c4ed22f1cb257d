//! Group energies as JSON.

use serde_json::{Value, json};

use super::matrix::{Entry, Matrix, TERMS, Terms};
use crate::report::Report;

/// What is added to each term's key, and the values that go under those keys.
type Statistic<'a> = (&'a str, &'a dyn Fn(&Entry) -> Terms);

pub const AVERAGES: [Statistic; 2] = [
    ("", &|entry| entry.terms.map(|moments| moments.mean())),
    ("_std", &|entry| entry.terms.map(|moments| moments.deviation())),
];

pub fn add_to(report: &mut Report, pairs: Matrix, residues: Option<Matrix>) {
    let mut averages = json!({"groups": of_pairs(&pairs, &AVERAGES)});
    if let Some(residues) = &residues {
        averages["per_residue"] = of_residues(residues, &AVERAGES);
    }
    report.json["averages"] = averages;
    report.supplement = Some(Box::new(move |place, frame| {
        let values = pairs.read(place)?;
        frame["groups"] = of_pairs(&pairs, &[("", &|entry| values[entry.place])]);
        if let Some(residues) = &residues {
            let values = residues.read(place)?;
            frame["per_residue"] = of_residues(residues, &[("", &|entry| values[entry.place])]);
        }
        Ok(())
    }));
}

fn of_pairs(matrix: &Matrix, statistics: &[Statistic]) -> Value {
    let pair = |entry: &Entry| {
        let names = json!({"a": matrix.rows[entry.row], "b": matrix.columns[entry.column]});
        with_terms(names, statistics, |values, term| json!(values(entry)[term]))
    };
    matrix.entries.iter().map(pair).collect()
}

/// An array for each group and term, since an object for each of thousands of residues would be mostly keys.
fn of_residues(matrix: &Matrix, statistics: &[Statistic]) -> Value {
    let row = |(group, entries): (&String, &[Entry])| {
        let name = json!({"group": group});
        with_terms(name, statistics, |values, term| entries.iter().map(|entry| values(entry)[term]).collect())
    };
    matrix.rows.iter().zip(matrix.by_row()).map(row).collect()
}

fn with_terms(
    mut object: Value,
    statistics: &[Statistic],
    value: impl Fn(&dyn Fn(&Entry) -> Terms, usize) -> Value,
) -> Value {
    for (suffix, values) in statistics {
        for (term, (key, _)) in TERMS.iter().enumerate() {
            object[format!("{key}{suffix}")] = value(values, term);
        }
    }
    object
}
