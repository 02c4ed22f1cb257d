//! The measures of surfaces and the times of their stages, as text, JSON and CSV.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use molkern::{DeviceMesh, Grid};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::console::{counted, with_commas};
use crate::moments::Moments;
use crate::report::{FrameRecord, Report};

/// What is reported of one frame.
#[derive(Serialize, Deserialize)]
pub struct Record {
    pub frame: usize,
    pub atoms: usize,
    pub vertices: usize,
    pub triangles: usize,
    pub area: f64,
    pub volume: f64,
    #[serde(with = "crate::wire::grid")]
    pub grid: Grid,
    slabs: usize,
}

impl Record {
    pub fn new(frame: usize, atoms: usize, mesh: &DeviceMesh) -> Self {
        let (vertices, triangles) = (mesh.vertex_count(), mesh.triangle_count());
        let (area, volume, grid, slabs) = (mesh.area(), mesh.volume(), mesh.grid(), mesh.slabs());
        Self { frame, atoms, vertices, triangles, area, volume, grid, slabs }
    }

    fn add_details(&self, report: &mut Report) {
        let [nx, ny, nz] = self.grid.shape();
        let slabs = if self.slabs > 1 { format!(", in {} slabs", self.slabs) } else { String::new() };
        report.labelled("Grid", format!("{nx} × {ny} × {nz} points around {}{slabs}", counted(self.atoms, "atom")));
        let (vertices, triangles) = (with_commas(self.vertices), with_commas(self.triangles));
        let mesh = format!("{vertices} vertices, {triangles} triangles");
        report.labelled("Mesh", if self.vertices == 0 { "empty" } else { &mesh });
        report.labelled("Area", format!("{:.2} Å²", self.area));
        report.labelled("Volume", format!("{:.2} Å³", self.volume));
    }
}

impl FrameRecord for Record {
    fn to_json(&self) -> Value {
        let mut object = self.to_row();
        object["grid"] = json!(self.grid.shape());
        object["origin"] = json!(self.grid.origin());
        object["slabs"] = json!(self.slabs);
        object
    }

    fn to_row(&self) -> Value {
        let Self { frame, atoms, vertices, triangles, area, volume, .. } = self;
        json!({"frame": frame, "atoms": atoms, "vertices": vertices, "triangles": triangles, "area": area, "volume": volume})
    }
}

/// People get the details of a single frame, or a line for each of several and their mean.
pub fn add_to(report: &mut Report, records: Vec<Record>) {
    report.line("");
    if let [record] = &records[..] {
        record.add_details(report);
    } else {
        let header = format!("{:<8}{:>11}{:>12}{:>12}", "Frame", "Atoms", "Vertices", "Triangles");
        report.line(format!("{header}{:>16}{:>16}", "Area (Å²)", "Volume (Å³)"));
        for Record { frame, atoms, vertices, triangles, area, volume, .. } in &records {
            report.line(format!("{frame:<8}{atoms:>11}{vertices:>12}{triangles:>12}{area:>16.2}{volume:>16.2}"));
        }
        let spread = |of: fn(&Record) -> f64| {
            let moments: Moments = records.iter().map(of).collect();
            [moments.mean(), moments.deviation()]
        };
        let (area, volume) = (spread(|record| record.area), spread(|record| record.volume));
        for (index, label) in ["Mean", "Standard deviation"].into_iter().enumerate() {
            report.line(format!("{label:<43}{:>16.2}{:>16.2}", area[index], volume[index]));
        }
    }
    report.add_frames(records);
}

/// The time of each stage, summed over the frames.
#[derive(Default, Serialize, Deserialize)]
pub struct Stopwatch(Vec<(Cow<'static, str>, Duration)>);

impl Stopwatch {
    pub fn add(&mut self, stage: impl Into<Cow<'static, str>>, time: Duration) {
        let stage = stage.into();
        match self.0.iter_mut().find(|(name, _)| *name == stage) {
            Some((_, total)) => *total += time,
            None => self.0.push((stage, time)),
        }
    }

    pub fn extend(&mut self, other: Self) {
        other.0.into_iter().for_each(|(stage, time)| self.add(stage, time));
    }

    pub fn time<T>(&mut self, stage: &'static str, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let outcome = work();
        self.add(stage, start.elapsed());
        outcome
    }

    pub fn add_to(&self, report: &mut Report, frames: usize) {
        let means = self.0.iter().map(|(stage, total)| (stage, 1e6 * total.as_secs_f64() / frames as f64));
        report.json["timings"] =
            means.clone().map(|(stage, micros)| json!({"stage": stage, "micros": micros})).collect();
        report.line(format!("\n{:<24}{:>12}", "Stage", "ms a frame"));
        means.for_each(|(stage, micros)| report.line(format!("{stage:<24}{:>12.3}", micros / 1e3)));
    }
}
