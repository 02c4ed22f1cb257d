//! The `molkern` program, as a function that its binary and the Python package both call. This crate offers no API.

mod alchemy;
mod atom_array;
mod backend;
mod bench;
mod chart;
mod completions;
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
mod plain;
mod potential;
mod progress;
mod rdf;
mod report;
mod room;
mod settings;
mod sharing;
mod signals;
mod staging;
mod stream;
mod surface;
mod team;
mod units;
mod validate;
mod wire;

use std::any::TypeId;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Context;
use clap::error::ErrorKind;
use clap::{Arg, CommandFactory, FromArgMatches, Parser, Subcommand, ValueHint};

/// Nonbonded energies, forces, neighbour lists, radial distributions and surfaces of molecular systems, on the CPU and
/// on GPUs. Units are Å, kcal/mol and e.
#[derive(Parser)]
#[command(name = "molkern", version, max_term_width = 120)]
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
    /// Print a script that completes molkern's commands and options in a shell
    Completions(completions::Options),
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
    #[command(flatten)]
    settings: settings::Options,
    #[command(flatten)]
    input: input::Options,
    #[command(flatten)]
    common: Common,
    /// Write the forces, in kcal/mol/Å: float64 of shape (atoms, 3), with a leading axis for several frames
    #[arg(long, value_name = "FILE.npy", help_heading = "Output")]
    forces: Option<PathBuf>,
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
            Self::Demo(_) | Self::Devices(_) | Self::Bench(_) | Self::Validate(_) | Self::Completions(_) => None,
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
            Self::Completions(options) => completions::run(options),
        }
    }
}

/// The commands and their options.
#[doc(hidden)]
pub fn command() -> clap::Command {
    Program::command().mut_subcommands(|command| command.mut_args(by_common_rules))
}

/// Words may have any letter case. A number may have a minus sign, so that its own option refuses or takes it.
fn by_common_rules(option: Arg) -> Arg {
    let kind = option.get_value_parser().type_id();
    if !option.get_action().takes_values() || option.is_positional() || kind == TypeId::of::<PathBuf>() {
        return option;
    }
    // Shells would otherwise offer files.
    let hint = if option.get_possible_values().is_empty() { ValueHint::Other } else { ValueHint::Unknown };
    option.ignore_case(true).allow_hyphen_values(kind != TypeId::of::<String>()).value_hint(hint)
}

/// Runs the program, once in a process, and returns its exit status. The arguments start with its name.
#[doc(hidden)]
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let status = team::run(|| {
        signals::watch().context("cannot watch for signals")?;
        let parsed = command().try_get_matches_from(arguments).and_then(|found| Program::from_arg_matches(&found));
        let command = match parsed {
            Ok(program) => program.command,
            Err(help) if !help.use_stderr() => {
                return if team::is_leader() { console::print_help(&help) } else { Ok(()) };
            }
            Err(bare) if bare.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand && team::count() == 1 => {
                bare.exit()
            }
            Err(error) => return Err(usage(error.to_string().trim_start_matches("error: ").trim_end())),
        };
        match command.trajectory() {
            Some(files) if team::count() > 1 => team::refuse_pipes(files).and_then(|()| command.run()),
            Some(_) => command.run(),
            None => team::leave_to_leader(|| command.run()),
        }
    });
    signals::end_if_caught();
    status
}
