//! `molkern alchemy`.

mod files;
mod lambdas;
mod options;
mod partitions;
mod pass;
mod record;
mod table;

use std::sync::Arc;

use anyhow::Result;
use serde_json::json;

use crate::energy::planner;
use crate::sharing;
use partitions::Partitions;
use pass::{Pass, Task};
use record::Record;

const EXAMPLES: &str = "\
Outputs, by the extension of -o:
  .xvg     dU/dλ and energy differences as GROMACS writes them, for alchemlyb
  .npy     reduced potentials u_kn, for pymbar
  .csv     each frame's energies
  .json    all results and settings

Examples:
  molkern alchemy system.prmtop system.rst7 --vanish 'resname LIG' \\
      --lambda 0.3 --forces forces.npy
  molkern alchemy system.prmtop window3.nc --vanish 'resname LIG' --decouple \\
      --lambda 0.3 --foreign-lambdas 0:1:11 --temperature 298.15 -o dhdl3.xvg";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    #[command(flatten)]
    change: options::Options,
    #[command(flatten)]
    pub system: planner::Options,
    #[command(flatten)]
    splits: options::Splits,
}

pub fn run(Options { system, change, splits }: &Options) -> Result<()> {
    splits.refuse()?;
    let (selections, states) = (change.selections()?, Arc::new(change.states()));
    let mut outputs = system.job.check_outputs(&system.files, files::FORMATS)?;
    files::check(&outputs, change, &states)?;
    let (backend, input, stream) = system.open()?;
    let planner = system.planner(&backend, &input)?;
    let partitions = Partitions::new(&selections, input.labels()?, stream.first())?;
    let (alchemy, picoseconds) = (partitions.add_to(change.schedules()), change.picoseconds_per_frame());
    let task = Task { alchemy, states: &states, picoseconds, want: system.want(), forces: system.job.forces.is_some() };
    let mut passes = backend.on_each(|device| Pass::new(planner.on(device), &task, partitions.clone()))?;

    let evaluator = passes[0].evaluator();
    let mut report = system.start_report(&backend, &input, evaluator.settings());
    change.record(&mut report.json["settings"], &states);
    report.json["grid_count"] = json!(evaluator.grids());
    partitions.describe(&mut report, input.topology.charges());
    report.labelled("Alchemy", format!("λ = {}; {}", states.own, change.describe()));

    let mut records = Vec::new();
    let collect = |(record, forces): (Record, Vec<_>)| {
        records.push(record.among(&states));
        outputs.add_forces(&forces)
    };
    if sharing::share(stream, &backend, &mut passes, collect)?.is_none() {
        return Ok(());
    }
    record::note_infinities(&records);
    files::stage(&mut outputs, change, &states, &records)?;
    table::add_to(&mut report, &states, &records);
    report.add_frames(records);
    outputs.deliver(&report)
}
