//! What is kept of each frame, as JSON and CSV.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use molkern::io::Frame;
use molkern::{AlchemicalTotals, DuDlambda, ResolvedSettings};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::lambdas::States;
use crate::console::{self, counted};
use crate::energy::record::Record as EnergyRecord;
use crate::rdf::bins::tidy;
use crate::report::FrameRecord;

#[derive(Serialize, Deserialize)]
pub struct Record {
    /// At the own λ.
    pub plain: EnergyRecord,
    /// In ps.
    pub time: f64,
    #[serde(with = "crate::wire::du_dlambda")]
    pub du_dlambda: DuDlambda,
    pub foreign: Vec<f64>,
    /// The same for every frame, so they join a record where it is collected.
    #[serde(skip)]
    states: Arc<States>,
}

impl Record {
    pub fn new(frame: &Frame, frame_time: f64, settings: &ResolvedSettings, totals: AlchemicalTotals) -> Result<Self> {
        let record = Self {
            plain: EnergyRecord::from_totals(frame.index, frame.cell, settings, totals.energy, totals.virial)?,
            time: tidy(frame.index as f64 * frame_time),
            du_dlambda: totals.du_dlambda.context("dU/dλ was not computed")?,
            foreign: totals.foreign,
            states: Arc::default(),
        };
        // alchemlyb would drop the frame without a word.
        ensure!(
            !record.unbounded().any(f64::is_nan),
            "frame {}: atoms on one point leave dU/dλ or a foreign energy undefined",
            frame.index
        );
        Ok(record)
    }

    pub fn among(self, states: &Arc<States>) -> Self {
        Self { states: Arc::clone(states), ..self }
    }

    pub fn total(&self) -> f64 {
        self.plain.energy.total()
    }

    /// The parts of dU/dλ, each with its key in JSON and CSV and its label for people.
    pub fn parts(&self) -> [(&'static str, &'static str, f64); 4] {
        let slope = &self.du_dlambda;
        [
            ("appearing_electrostatic", "appearing, electrostatic", slope.appearing_electrostatic),
            ("appearing_lj", "appearing, Lennard-Jones", slope.appearing_lj),
            ("vanishing_electrostatic", "vanishing, electrostatic", slope.vanishing_electrostatic),
            ("vanishing_lj", "vanishing, Lennard-Jones", slope.vanishing_lj),
        ]
    }

    /// The values that overlapping atoms can make infinite.
    fn unbounded(&self) -> impl Iterator<Item = f64> {
        self.foreign.iter().copied().chain([self.du_dlambda.total()])
    }
}

impl FrameRecord for Record {
    fn to_json(&self) -> Value {
        let mut object = self.plain.to_json();
        object["time"] = json!(self.time);
        object["du_dlambda"] = number(self.du_dlambda.total());
        object["du_dlambda_parts"] = self.parts().into_iter().map(|(key, _, value)| (key, number(value))).collect();
        object["foreign"] = self.foreign.iter().copied().map(number).collect();
        object
    }

    fn to_row(&self) -> Value {
        let mut row = self.plain.to_row();
        row["time"] = json!(self.time);
        row["lambda"] = json!(self.states.own);
        row["du_dlambda"] = number(self.du_dlambda.total());
        self.parts().into_iter().for_each(|(key, _, value)| row[format!("du_dlambda_{key}")] = number(value));
        for (lambda, &energy) in self.states.foreign.iter().zip(&self.foreign) {
            row[format!("foreign_{lambda}")] = number(energy);
        }
        row
    }
}

/// JSON has no infinity, and null would pass for a missing value.
fn number(value: f64) -> Value {
    if value.is_finite() { json!(value) } else { json!(value.to_string()) }
}

pub fn note_infinities(records: &[Record]) {
    let mut affected = records.iter().filter(|record| record.unbounded().any(f64::is_infinite));
    if let Some(first) = affected.next() {
        console::notice(format_args!(
            "atoms on one point make a foreign energy or dU/dλ infinite in {}, first in frame {}",
            counted(1 + affected.count(), "frame"),
            first.plain.index
        ));
    }
}
