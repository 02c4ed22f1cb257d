//! The energies of frames as text, JSON and CSV.

use anyhow::{Context, Result};
use molkern::{Cell, Energy, Evaluation, ResolvedSettings};
use molkern_core::vector::Matrix;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::report::{FrameRecord, Report};

const AXES: [char; 3] = ['x', 'y', 'z'];
/// The table leaves out terms that would print as zero.
const SMALLEST_SHOWN: f64 = 5e-5;

/// What is reported of one frame.
#[derive(Serialize, Deserialize)]
pub struct Record {
    pub index: usize,
    cell: Option<Matrix>,
    grid: Option<[usize; 3]>,
    #[serde(with = "crate::wire::energy")]
    pub energy: Energy,
    virial: Option<[[f64; 3]; 3]>,
}

/// A term's key in JSON and CSV, its label for people, and its value.
type Term = (&'static str, &'static str, f64);

impl Record {
    pub fn new(index: usize, cell: Option<Cell>, settings: &ResolvedSettings, evaluation: &Evaluation) -> Result<Self> {
        Self::from_totals(index, cell, settings, evaluation.energy, evaluation.virial)
    }

    pub fn from_totals(
        index: usize,
        cell: Option<Cell>,
        settings: &ResolvedSettings,
        energy: Option<Energy>,
        virial: Option<[[f64; 3]; 3]>,
    ) -> Result<Self> {
        let energy = energy.context("the energy was not computed")?;
        let (cell, grid) = (cell.map(|cell| cell.vectors()), settings.mesh.map(|mesh| mesh.grid));
        Ok(Self { index, cell, grid, energy, virial })
    }

    fn lj_terms(&self) -> [Term; 3] {
        let energy = &self.energy;
        [
            ("lj_pairs", "pairs", energy.lj_pairs),
            ("lj_one_four", "1-4", energy.lj_one_four),
            ("lj_tail", "tail", energy.lj_tail),
        ]
    }

    fn electrostatic_terms(&self) -> [Term; 6] {
        let energy = &self.energy;
        [
            ("direct", "direct", energy.direct),
            ("coulomb_one_four", "1-4", energy.coulomb_one_four),
            ("exclusion", "exclusion", energy.exclusion),
            ("reciprocal", "reciprocal", energy.reciprocal),
            ("self_energy", "self", energy.self_energy),
            ("background", "background", energy.background),
        ]
    }

    fn terms(&self) -> Map<String, Value> {
        let terms = self.lj_terms().into_iter().chain(self.electrostatic_terms());
        terms.map(|(key, _, value)| (key.to_owned(), json!(value))).collect()
    }

    fn totals(&self) -> Value {
        let energy = &self.energy;
        json!({"frame": self.index, "lj": energy.lj(), "electrostatic": energy.electrostatic(), "total": energy.total()})
    }

    pub fn add_breakdown(&self, report: &mut Report) {
        report.line(format!("\n{:<16}{:>18}", "Energy", "kcal/mol"));
        let groups = [
            ("Lennard-Jones", self.energy.lj(), &self.lj_terms()[..]),
            ("Electrostatic", self.energy.electrostatic(), &self.electrostatic_terms()),
            ("Total", self.energy.total(), &[]),
        ];
        for (label, sum, terms) in groups {
            report.line(format!("{label:<16}{sum:>18.4}"));
            for (_, label, value) in terms.iter().filter(|term| term.2.abs() >= SMALLEST_SHOWN) {
                report.line(format!("  {label:<14}{value:>18.4}"));
            }
        }
    }

    pub fn add_virial(&self, report: &mut Report) {
        let Some(virial) = self.virial else { return };
        report.line(format!("\nVirial of frame {}, Σ r⊗F in kcal/mol", self.index));
        for (axis, [x, y, z]) in AXES.into_iter().zip(virial) {
            report.line(format!("  {axis}{x:>18.4}{y:>18.4}{z:>18.4}"));
        }
    }
}

impl FrameRecord for Record {
    fn to_json(&self) -> Value {
        let mut object = self.totals();
        object["terms"] = self.terms().into();
        if let Some(virial) = self.virial {
            object["virial"] = json!(virial);
        }
        object["cell"] = json!(self.cell);
        object["grid"] = json!(self.grid);
        object
    }

    fn to_row(&self) -> Value {
        let mut row = self.totals();
        self.terms().into_iter().for_each(|(key, value)| row[key] = value);
        for (index, value) in self.virial.iter().flatten().flatten().enumerate() {
            row[format!("virial_{}{}", AXES[index / 3], AXES[index % 3])] = json!(value);
        }
        row
    }
}

/// People get the terms of a single frame, or a line for each of several.
pub fn add_to(report: &mut Report, records: Vec<Record>) {
    if let [record] = &records[..] {
        record.add_breakdown(report);
    } else {
        report.line(format!("\n{:<6}{:>18}{:>18}{:>18}  kcal/mol", "Frame", "Lennard-Jones", "Electrostatic", "Total"));
        for Record { index, energy, .. } in &records {
            report.line(format!(
                "{index:<6}{:>18.4}{:>18.4}{:>18.4}",
                energy.lj(),
                energy.electrostatic(),
                energy.total()
            ));
        }
    }
    records.iter().for_each(|record| record.add_virial(report));
    report.add_frames(records);
}
