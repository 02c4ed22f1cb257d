//! `molkern energy`.

mod domains;
mod pass;
mod per_atom;
pub mod planner;
pub mod record;

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use crate::groups::{self, Groups};
use crate::settings::describe_grid;
use crate::{parse, sharing, team};
use domains::{Choice, Domain};
use pass::{Outcome, Pass, Wanted};
use per_atom::PerAtomFile;

const EXAMPLES: &str = "\
Outputs, by the extension of -o:
  .csv     each frame's energies, or with --group its matrix
  .json    all results and settings
  .svg     with --group, a heat map of the mean matrix

Examples:
  molkern energy system.prmtop system.rst7 --virial --forces forces.npy
  molkern energy system.prmtop run.nc --group protein --group 'resname LIG' \\
      -o pairs.csv --time-plot pairs.svg
  molkern energy system.prmtop run.nc --group 'resname LIG' --per-residue \\
      --averages residues.csv -o residues.svg
  mpirun -n 8 molkern energy capsid.prmtop capsid.rst7 --domains 2,2,2";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    #[command(flatten)]
    groups: groups::Options,
    #[command(flatten)]
    pub system: planner::Options,
    /// Write each atom's Lennard-Jones energy, electrostatic energy and potential: float64, shaped as --forces
    #[arg(long, value_name = "FILE.npy", help_heading = "Output")]
    per_atom: Option<PathBuf>,
    /// Cut the cell into a domain for each MPI rank: auto, none, or their numbers along a, b and c [default: auto if there
    /// are more ranks than frames, and otherwise none]
    #[arg(long, value_name = "auto|none|na,nb,nc", help_heading = "Backend", hide_possible_values = true)]
    #[arg(value_parser = parse::with_words(Choice::parse, ["auto", "none"]))]
    domains: Option<Choice>,
}

pub fn run(options: &Options) -> Result<()> {
    let system = &options.system;
    let selections = options.groups.selections()?;
    let mut outputs = system.job.check_outputs(&system.files, options.groups.formats())?;
    options.groups.reserve(&mut outputs)?;
    let mut per_atom = options.per_atom.as_deref().map(|path| PerAtomFile::new(path, &mut outputs)).transpose()?;
    let (mut backend, input, mut stream) = system.open()?;
    let planner = system.planner(&backend, &input)?;
    let mut groups = Groups::new(&options.groups, &selections, input.labels()?, &outputs)?;
    let wanted = Wanted { want: system.want(), forces: system.job.forces.is_some(), per_atom: per_atom.is_some() };
    let obstacle = groups.as_ref().map(|_| "--group").or(wanted.per_atom.then_some("--per-atom"));
    let choice = Choice::settle(options.domains, obstacle, &input, &mut stream)?;
    let cast = groups.as_ref().map(Groups::cast);

    let mut records = Vec::new();
    let collect = |outcome: Outcome| {
        groups.iter_mut().zip(outcome.groups).try_for_each(|(groups, own)| groups.add(outcome.record.index, own))?;
        per_atom.iter_mut().try_for_each(|file| file.add(&outcome.per_atom))?;
        records.push(outcome.record);
        outputs.add_forces(&outcome.forces)
    };
    let (settings, pieces) = match choice {
        Choice::Cut(pieces) => {
            let network = team::Network::new();
            let mut domain = Domain::new(planner, (&backend, &network), pieces, wanted)?;
            let first = (*domain.settings(), Some(domain.pieces));
            domain.run(stream, collect).map(|_| first)?
        }
        Choice::None => {
            let mut passes = backend.on_each(|device| Pass::new(planner.on(device), wanted, cast.clone()))?;
            let first = (*passes[0].settings(), None);
            sharing::share(stream, &backend, &mut passes, collect).map(|_| first)?
        }
    };
    if !team::is_leader() {
        return Ok(());
    }
    if pieces.is_some() {
        backend.roster.dedup_by_key(|member| member.rank);
    }
    let mut report = system.start_report(&backend, &input, &settings);
    options.groups.record(&mut report.json["settings"]);
    report.json["domains"] = json!(pieces);
    pieces.iter().for_each(|&pieces| report.labelled("Domains", describe_grid(pieces)));
    record::add_to(&mut report, records);
    groups.into_iter().try_for_each(|groups| groups.finish(&mut report, &mut outputs))?;
    per_atom.into_iter().try_for_each(|file| file.stage(&mut outputs))?;
    outputs.deliver(&report)
}
