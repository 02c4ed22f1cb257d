//! `molkern energy`.

mod pass;
mod per_atom;
pub mod planner;
pub mod record;

use std::path::PathBuf;

use anyhow::Result;

use crate::groups::{self, Groups};
use crate::sharing;
use pass::{Outcome, Pass, Wanted};
use per_atom::PerAtomFile;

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
    pub system: planner::Options,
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
    let planner = system.planner(&backend, &input)?;
    let mut groups = Groups::new(&options.groups, &selections, input.labels()?, &outputs)?;
    let wanted = Wanted { want: system.want(), forces: system.job.forces.is_some(), per_atom: per_atom.is_some() };
    let cast = groups.as_ref().map(Groups::cast);
    let mut passes = backend.on_each(|device| Pass::new(planner.on(device), wanted, cast.clone()))?;
    let mut report = system.start_report(&backend, &input, passes[0].settings());

    let mut records = Vec::new();
    let collect = |outcome: Outcome| {
        groups.iter_mut().zip(outcome.groups).try_for_each(|(groups, own)| groups.add(outcome.record.index, own))?;
        per_atom.iter_mut().try_for_each(|file| file.add(&outcome.per_atom))?;
        records.push(outcome.record);
        outputs.add_forces(&outcome.forces)
    };
    if sharing::share(stream, &backend, &mut passes, collect)?.is_none() {
        return Ok(());
    }
    record::add_to(&mut report, records);
    groups.into_iter().try_for_each(|groups| groups.finish(&mut report, &mut outputs))?;
    per_atom.into_iter().try_for_each(|file| file.stage(&mut outputs))?;
    outputs.deliver(&report)
}
