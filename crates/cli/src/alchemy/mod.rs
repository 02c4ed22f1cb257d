//! `molkern alchemy`.

mod files;
mod lambdas;
mod options;
mod partitions;
mod record;
mod table;

use std::rc::Rc;

use anyhow::Result;
use serde_json::json;

use crate::backend::blame_options;
use crate::energy::planner::{self, Planner};
use partitions::Partitions;
use record::Record;

const EXAMPLES: &str = "\
Formats of -o, beside .csv and .json:
  .xvg  dU/dλ and energy differences as GROMACS writes them, for alchemlyb
  .npy  reduced potentials u_kn, for pymbar

Examples:
  molkern alchemy system.prmtop system.rst7 --vanish 'resname LIG' --lambda 0.3 --forces forces.npy
  molkern alchemy system.prmtop window3.nc --vanish 'resname LIG' --decouple --lambda 0.3 \\
      --foreign-lambdas 0:1:11 --temperature 298.15 -o dhdl3.xvg";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    #[command(flatten)]
    system: planner::Options,
    #[command(flatten)]
    change: options::Options,
    #[command(flatten)]
    splits: options::Splits,
}

pub fn run(Options { system, change, splits }: &Options) -> Result<()> {
    splits.refuse()?;
    let (selections, states) = (change.selections()?, Rc::new(change.states()));
    let mut outputs = system.job.check_outputs(&system.files, files::FORMATS)?;
    files::check(&outputs, change, &states)?;
    let (backend, input, stream) = system.open()?;
    let mut planner = system.planner(&backend, &input)?;
    let mut partitions = Partitions::new(&selections, input.labels()?, stream.first())?;
    let alchemy = partitions.add_to(change.schedules());
    let plan = |planner: &Planner| {
        let mut evaluator =
            planner.plan(|device, topology, cell, settings| device.plan_alchemy(topology, cell, settings, &alchemy))?;
        evaluator.set_foreign_lambdas(&states.foreign).map(|()| evaluator)
    };
    let mut evaluator = plan(&planner).map_err(blame_options)?;

    let mut report = system.start_report(&planner, evaluator.settings());
    change.record(&mut report.json["settings"], &states);
    report.json["grids"] = json!(evaluator.grids());
    partitions.describe(&mut report, input.topology.charges());
    report.labelled("Alchemy", format!("λ = {}; {}", states.own, change.describe()));

    let mut forces = vec![[0.0; 3]; if system.job.forces.is_some() { input.topology.atoms() } else { 0 }];
    let mut records = Vec::new();
    stream.for_each(|frame, progress| {
        partitions.check(frame)?;
        let locate = |error| input.locate(frame.index, error);
        if planner.refine(frame, evaluator.settings(), progress).map_err(locate)? {
            evaluator = plan(&planner).map_err(locate)?;
        }
        let totals =
            evaluator.compute(&frame.positions, frame.cell.as_ref(), states.own, system.want()).map_err(locate)?;
        records.push(Record::new(frame, change.picoseconds_per_frame(), evaluator.settings(), &states, totals)?);
        if !forces.is_empty() {
            evaluator.read_forces(&mut forces).map_err(locate)?;
        }
        outputs.add_forces(&forces)
    })?;
    record::note_infinities(&records);
    files::stage(&mut outputs, change, &states, &records)?;
    table::add_to(&mut report, &states, &records);
    report.add_frames(records);
    outputs.deliver(&report)
}
