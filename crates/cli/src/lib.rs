//! The `molkern` program, as a function that its binary and the Python package both call. This crate offers no API.

mod alchemy;
mod atom_array;
mod backend;
mod bench;
mod chart;
mod console;
mod demo;
mod devices;
mod energy;
mod failure;
mod groups;
mod input;
mod members;
mod moments;
mod neighbors;
mod output;
mod parse;
mod picture;
mod potential;
mod progress;
mod rdf;
mod report;
mod settings;
mod sharing;
mod stream;
mod surface;
mod team;
mod units;
mod validate;
mod wire;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Parser, Subcommand};

/// Nonbonded energies, forces, neighbour lists, radial distributions and surfaces of molecular systems, on the CPU and
/// on GPUs. Units are Å, kcal/mol and e.
#[derive(Parser)]
#[command(name = "molkern", version, propagate_version = true)]
struct Program {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Compute the energy, forces and virial of an Amber or CHARMM system, and the energies between its groups
    Energy(energy::Options),
    /// Compute dU/dλ and the energy at every λ, for free energies by FEP, MBAR or TI
    Alchemy(alchemy::Options),
    /// List the pairs of atoms within a cutoff, with their cell shifts, distances and vectors
    Neighbors(neighbors::Options),
    /// Compute radial distribution functions and coordination numbers over a trajectory
    Rdf(rdf::Options),
    /// Make a molecular surface: its area and volume, a coloured mesh, its density and a picture
    Surface(surface::Options),
    /// Map the smoothed electrostatic potential, averaged over frames
    Potential(potential::Options),
    /// Try molkern on built-in salt water
    Demo(demo::Options),
    /// List the backends, and say why any is unavailable
    Devices(devices::Options),
    /// Time whole evaluations and each stage
    Bench(bench::Options),
    /// Cross-check every backend present against the reference, on built-in systems
    Validate(validate::Options),
}

/// The options of the commands that compute on the chosen devices.
#[derive(clap::Args)]
struct Common {
    #[command(flatten)]
    backend: backend::Options,
    #[command(flatten)]
    output: output::Options,
}

/// The options of the commands that evaluate a system of the user's choice.
#[derive(clap::Args)]
struct Job {
    /// Write the forces, in kcal/mol/Å: float64 of shape (atoms, 3), with a leading axis for several frames
    #[arg(long, value_name = "FILE.npy")]
    forces: Option<PathBuf>,
    #[command(flatten)]
    input: input::Options,
    #[command(flatten)]
    settings: settings::Options,
    #[command(flatten)]
    common: Common,
}

impl Job {
    /// The command itself writes the files with the extensions `own`.
    fn check_outputs(&self, inputs: &[PathBuf], own: &[&str]) -> anyhow::Result<output::Outputs> {
        self.common.output.check_own(inputs, self.forces.as_deref(), own)
    }
}

/// A mistake on the command line that the parser could not see.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

/// Makes an error that ends the program with status 2.
fn usage(message: impl ToString) -> anyhow::Error {
    Usage(message.to_string()).into()
}

impl Command {
    /// The inputs of a command whose frames can be shared.
    fn trajectory(&self) -> Option<&[PathBuf]> {
        match self {
            Self::Energy(options) => Some(&options.system.files),
            Self::Alchemy(options) => Some(&options.system.files),
            Self::Neighbors(options) => Some(&options.files),
            Self::Rdf(options) => Some(&options.files),
            Self::Surface(options) => Some(&options.files),
            Self::Potential(options) => Some(&options.files),
            Self::Demo(_) | Self::Devices(_) | Self::Bench(_) | Self::Validate(_) => None,
        }
    }

    fn run(&self) -> anyhow::Result<()> {
        match self {
            Self::Energy(options) => energy::run(options),
            Self::Alchemy(options) => alchemy::run(options),
            Self::Neighbors(options) => neighbors::run(options),
            Self::Rdf(options) => rdf::run(options),
            Self::Surface(options) => surface::run(options),
            Self::Potential(options) => potential::run(options),
            Self::Demo(options) => demo::run(options),
            Self::Devices(options) => devices::run(options),
            Self::Bench(options) => bench::run(options),
            Self::Validate(options) => validate::run(options),
        }
    }
}

/// Runs the program, once in a process, and returns its exit status. The arguments start with its name.
#[doc(hidden)]
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    team::run(|| {
        let command = match Program::try_parse_from(arguments) {
            Ok(program) => program.command,
            Err(error) if team::count() == 1 => error.exit(),
            Err(error) if error.use_stderr() => {
                return Err(usage(error.to_string().trim_start_matches("error: ").trim_end()));
            }
            Err(help) => return if team::is_leader() { console::print(&help.to_string()) } else { Ok(()) },
        };
        match command.trajectory() {
            Some(files) if team::count() > 1 => team::refuse_pipes(files).and_then(|()| command.run()),
            Some(_) => command.run(),
            None => team::leave_to_leader(|| command.run()),
        }
    })
}
