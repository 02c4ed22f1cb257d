//! `molkern energy`.

pub mod record;

use std::path::PathBuf;

use anyhow::Result;
use molkern::io::Snapshot;
use molkern::{Device, Evaluation, Evaluator, Settings, Want};
use serde_json::json;

use crate::Job;
use crate::input::Input;
use crate::report::Report;
use crate::settings::describe_grid;
use crate::stream::Progress;
use record::Record;

#[derive(clap::Args)]
pub struct Options {
    /// A prmtop, or a PSF and CHARMM parameter files, with coordinates or trajectories; in any order, gzipped or not
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Also compute the virial, Σ r⊗F
    #[arg(long)]
    virial: bool,
    #[command(flatten)]
    job: Job,
}

pub fn run(options: &Options) -> Result<()> {
    let mut outputs = options.job.check_outputs(&options.files)?;
    let backend = options.job.common.backend.open()?;
    let threads = options.job.common.backend.threads();
    let (input, stream) = options.job.input.open_system(&options.files, threads)?;
    let settings = options.job.settings.settings_for(&input)?.precision(backend.precision.into());
    let evaluator = backend.device.plan(&input.topology, input.first.cell.as_ref(), &settings)?;

    let mut used = options.job.settings.to_json(evaluator.settings());
    options.job.input.record(&mut used, input.first.cell);
    let mut report = Report::new(&backend, used);
    report.json["settings"]["threads"] = json!(threads);
    report.describe(&input, evaluator.settings());
    report.labelled("Backend", backend.describe());

    let want = if options.virial { Want::ENERGY | Want::VIRIAL } else { Want::ENERGY };
    let mut runner = Runner { device: &backend.device, input: &input, settings, evaluator };
    let mut records = Vec::new();
    stream.for_each(|frame, progress| {
        let evaluation = runner.compute(frame, want, progress).map_err(|error| input.locate(frame.index, error))?;
        records.push(Record::new(frame.index, frame.cell, runner.evaluator.settings(), &evaluation)?);
        outputs.add_forces(&evaluation.forces)
    })?;
    report.json["atoms"] = json!(input.topology.atoms());
    record::add_to(&mut report, records);
    outputs.deliver(&report)
}

/// Takes an evaluator through the frames.
struct Runner<'a> {
    device: &'a Device,
    input: &'a Input,
    settings: Settings,
    evaluator: Evaluator,
}

impl Runner<'_> {
    /// Plans again first if the cell has outgrown the grid, which would cost accuracy.
    fn compute(&mut self, frame: &Snapshot, want: Want, progress: &Progress) -> molkern::Result<Evaluation> {
        let cell = frame.cell.as_ref();
        if let Some((needed, planned)) = self.settings.resolve(cell)?.mesh.zip(self.evaluator.settings().mesh)
            && (0..3).any(|axis| needed.grid[axis] > planned.grid[axis])
        {
            let (index, grid) = (frame.index, describe_grid(needed.grid));
            progress.notice(format_args!("from frame {index}, the PME grid is {grid}"));
            self.evaluator = self.device.plan(&self.input.topology, cell, &self.settings)?;
        }
        self.evaluator.compute(&frame.positions, cell, want)
    }
}
