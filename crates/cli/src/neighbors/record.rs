//! The counts of pairs, as text, JSON and CSV.

use molkern_core::vector::Matrix;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::console::with_commas;
use crate::report::{FrameRecord, Report};

/// What is kept of one frame.
#[derive(Serialize, Deserialize)]
pub struct Record {
    pub frame: usize,
    /// The selected ones.
    pub atoms: usize,
    pub pairs: usize,
    /// Rows that do not repeat are zero.
    pub cell: Matrix,
    pub periodic: [bool; 3],
}

impl FrameRecord for Record {
    fn to_json(&self) -> Value {
        let mut json = self.to_row();
        json["cell"] = json!(self.periodic.contains(&true).then_some(self.cell));
        json["periodic"] = json!(self.periodic);
        json
    }

    fn to_row(&self) -> Value {
        json!({"frame": self.frame, "atoms": self.atoms, "pairs": self.pairs})
    }
}

pub fn add_to(report: &mut Report, records: Vec<Record>, full: bool) {
    let row = |label: &str, atoms: usize, pairs: usize| {
        let neighbours = if full { 1.0 } else { 2.0 } * pairs as f64 / atoms.max(1) as f64;
        format!("{label:<8}{:>13}{:>17}{neighbours:>21.2}", with_commas(atoms), with_commas(pairs))
    };
    report.line(format!("\n{:<8}{:>13}{:>17}{:>21}", "Frame", "Atoms", "Pairs", "Neighbours per atom"));
    records.iter().for_each(|record| report.line(row(&record.frame.to_string(), record.atoms, record.pairs)));
    if records.len() > 1 {
        let total = |of: fn(&Record) -> usize| records.iter().map(of).sum();
        report.line(row("All", total(|record| record.atoms), total(|record| record.pairs)));
    }
    report.add_frames(records);
}
