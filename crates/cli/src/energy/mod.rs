//! `molkern energy`.

mod per_atom;
pub mod planner;
pub mod record;

use std::path::PathBuf;

use anyhow::Result;
use molkern::Device;

use crate::groups::{self, Groups};
use per_atom::PerAtomFile;
use record::Record;

const EXAMPLES: &str = "\
Examples:
  molkern energy system.prmtop system.rst7 --virial --forces forces.npy
  molkern energy system.prmtop run.nc --group protein --group 'resname LIG' -o pairs.csv --time-plot pairs.svg
  molkern energy system.prmtop run.nc --group 'resname LIG' --per-residue --averages residues.csv -o residues.svg";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// Write each atom's Lennard-Jones energy, electrostatic energy and potential: float64, shaped as --forces
    #[arg(long, value_name = "FILE.npy")]
    per_atom: Option<PathBuf>,
    #[command(flatten)]
    system: planner::Options,
    #[command(flatten)]
    groups: groups::Options,
}

pub fn run(options: &Options) -> Result<()> {
    let system = &options.system;
    let selections = options.groups.selections()?;
    let mut outputs = system.job.check_outputs(&system.files, options.groups.formats())?;
    options.groups.reserve(&mut outputs)?;
    let mut per_atom = options.per_atom.as_deref().map(|path| PerAtomFile::new(path, &mut outputs)).transpose()?;
    let (backend, input, stream) = system.open()?;
    let mut planner = system.planner(&backend, &input)?;
    let mut groups = Groups::new(&options.groups, &selections, input.labels()?, &outputs)?;
    let mut evaluator = planner.plan(Device::plan)?;
    let mut report = system.start_report(&planner, evaluator.settings());

    let mut records = Vec::new();
    stream.for_each(|frame, progress| {
        let locate = |error| input.locate(frame.index, error);
        let is_refined = planner.refine(frame, evaluator.settings(), progress).map_err(locate)?;
        if is_refined {
            evaluator = planner.plan(Device::plan).map_err(locate)?;
        }
        let evaluation = evaluator.compute(&frame.positions, frame.cell.as_ref(), system.want()).map_err(locate)?;
        records.push(Record::new(frame.index, frame.cell, evaluator.settings(), &evaluation)?);
        groups.iter_mut().try_for_each(|groups| groups.add(frame, &planner, is_refined))?;
        per_atom.iter_mut().try_for_each(|file| file.add(frame, &planner, is_refined))?;
        outputs.add_forces(&evaluation.forces)
    })?;
    record::add_to(&mut report, records);
    groups.into_iter().try_for_each(|groups| groups.finish(&mut report, &mut outputs))?;
    per_atom.into_iter().try_for_each(|file| file.stage(&mut outputs))?;
    outputs.deliver(&report)
}
