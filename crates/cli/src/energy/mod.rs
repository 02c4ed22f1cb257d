//! `molkern energy`.

pub mod record;

use std::path::PathBuf;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish};
use molkern::{Device, Evaluation, Evaluator, Settings, Want};
use serde_json::json;

use crate::input::{Frame, Input};
use crate::report::Report;
use crate::settings::describe_grid;
use crate::{Job, console};
use record::Record;

#[derive(clap::Args)]
pub struct Options {
    /// A prmtop and coordinates, or a PSF, coordinates and CHARMM parameter files; in any order, gzipped or not
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Also compute the virial, Σ r⊗F
    #[arg(long)]
    virial: bool,
    #[command(flatten)]
    job: Job,
}

pub fn run(options: &Options) -> Result<()> {
    let outputs = options.job.check_outputs(&options.files)?;
    let backend = options.job.common.backend.open()?;
    let input = options.job.input.load(&options.files)?;
    let settings = options.job.settings.settings_for(&input)?.precision(backend.precision.into());
    let evaluator = backend.device.plan(&input.topology, input.first().cell.as_ref(), &settings)?;

    let mut used = options.job.settings.to_json(evaluator.settings());
    used["cell"] = json!(input.first().cell.map(|cell| cell.vectors()));
    used["frames"] = json!(options.job.input.slice().to_string());
    let mut report = Report::new(&backend, used);
    report.describe(&input, evaluator.settings());
    report.labelled("Backend", backend.describe());

    let want = if options.virial { Want::ENERGY | Want::VIRIAL } else { Want::ENERGY };
    let progress =
        if input.frames.len() > 1 { ProgressBar::new(input.frames.len() as u64) } else { ProgressBar::hidden() };
    let progress = progress.with_finish(ProgressFinish::AndClear);
    let mut runner = Runner { device: &backend.device, input: &input, settings, evaluator, progress };
    let mut records = Vec::new();
    for frame in &input.frames {
        let evaluation = runner.compute(frame, want).map_err(|error| input.locate(frame, error))?;
        records.push(Record::new(frame, runner.evaluator.settings(), &evaluation)?);
        report.forces.extend(options.job.forces.is_some().then_some(evaluation.forces));
    }
    drop(runner);
    report.json["atoms"] = json!(input.topology.atoms());
    record::add_to(&mut report, &records);
    outputs.deliver(&report)
}

/// Takes an evaluator through the frames.
struct Runner<'a> {
    device: &'a Device,
    input: &'a Input,
    settings: Settings,
    evaluator: Evaluator,
    progress: ProgressBar,
}

impl Runner<'_> {
    /// Plans again first if the cell has outgrown the grid, which would cost accuracy.
    fn compute(&mut self, frame: &Frame, want: Want) -> molkern::Result<Evaluation> {
        let cell = frame.cell.as_ref();
        if let Some((needed, planned)) = self.settings.resolve(cell)?.mesh.zip(self.evaluator.settings().mesh)
            && (0..3).any(|axis| needed.grid[axis] > planned.grid[axis])
        {
            let (index, grid) = (frame.index, describe_grid(needed.grid));
            self.progress.suspend(|| console::notice(format_args!("from frame {index}, the PME grid is {grid}")));
            self.evaluator = self.device.plan(&self.input.topology, cell, &self.settings)?;
        }
        self.progress.inc(1);
        self.evaluator.compute(&frame.positions, cell, want)
    }
}
