//! `molkern neighbors`.

mod archive;
mod latch;
mod pass;
mod periodicity;
mod record;

use std::path::PathBuf;
use std::str::FromStr;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use molkern::NeighborSettings;
use molkern::io::{self, Run};
use serde_json::json;

use crate::backend::blame_options;
use crate::members::{self, Members};
use crate::report::Report;
use crate::{Common, console, input, parse, sharing};
use archive::{Archive, Quantities};
use pass::{Destination, Outcome, Pass};
use periodicity::Axes;

const EXAMPLES: &str = "\
Outputs, by the extension of -o:
  .npz     the pairs, for numpy.load: i, j, S, d and D, with D = x[j] - x[i] + S @ cell[frame].
           Frames follow one another, and `starts` says where each begins
  .csv     each frame's number of pairs
  .json    those numbers and all settings

Examples:
  molkern neighbors crystal.xyz --cutoff 5 --full -o pairs.npz
  molkern neighbors slab.gro run.xtc --cutoff 3.5 --select 'name OW' \\
      --periodic ab --quantities ijd -o oxygens.npz
  molkern neighbors system.prmtop run.nc --cutoff 9 --exclusions -o counts.csv";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// A structure (XYZ, PDB, mmCIF, GRO...), or trajectories and a file that names their atoms; in any order, compressed or not
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// The atoms to pair, such as "name OW"; their indices stay those of the file
    #[arg(long, value_name = "SELECTION", default_value = "all", help_heading = "Atoms")]
    select: String,
    /// List the pairs that are strictly closer than this, in Å; it may be longer than the cell
    #[arg(long, value_name = "DISTANCE", value_parser = parse::positive, help_heading = "Pairs")]
    cutoff: f64,
    /// List each pair in both directions
    #[arg(long, help_heading = "Pairs")]
    full: bool,
    /// The cell vectors along which the system repeats, such as ab, or none [default: from the files]
    #[arg(long, value_name = "AXES", help_heading = "Pairs", hide_possible_values = true)]
    #[arg(value_parser = parse::with_words(Axes::from_str, ["a", "b", "c", "ab", "ac", "bc", "abc", "none"]))]
    periodic: Option<Axes>,
    /// Leave out the pairs that the topology excludes, 1-4 pairs included; needs a prmtop, or a PSF and its parameters
    #[arg(long, help_heading = "Pairs")]
    exclusions: bool,
    /// How far past the cutoff a search reaches, in Å, so that later frames can reuse it; the pairs are the same
    #[arg(long, value_name = "DISTANCE", default_value_t = 0.0, value_parser = parse::not_negative, help_heading = "Pairs")]
    skin: f64,
    #[command(flatten)]
    input: input::Options,
    #[command(flatten)]
    common: Common,
    /// The arrays of an .npz file: any of i, j, S (shifts), d (distances) and D (vectors)
    #[arg(long, value_name = "LETTERS", default_value = "ijSdD", help_heading = "Output")]
    quantities: Quantities,
}

impl Options {
    /// The run, and the excluded pairs of its atoms.
    fn open(&self) -> Result<(Run, Vec<[usize; 2]>)> {
        if !self.exclusions {
            return Ok((io::open(&self.files)?, Vec::new()));
        }
        let system = io::open_with_force_field(&self.files).map_err(|error| match error {
            io::Error::Inputs { .. } => anyhow::Error::new(error).context("--exclusions"),
            _ => error.into(),
        })?;
        Ok((system.run, system.topology.exclusions().to_vec()))
    }
}

pub fn run(options: &Options) -> Result<()> {
    let selection = members::parse("--select", &options.select)?;
    let mut outputs = options.common.output.check_with(&options.files, &["npz"])?;
    let paths = outputs.own.clone();
    let archive = paths.first().map(|path| Archive::new(options.quantities.clone(), path)).transpose()?;
    let wants = |letter| archive.is_some() && options.quantities.has(letter);
    let settings = NeighborSettings::new(options.cutoff).full(options.full).skin(options.skin);
    let settings = settings.shifts(wants('S')).distances(wants('d')).vectors(wants('D'));
    settings.check().map_err(blame_options)?;
    let (backend, opened) = options.common.backend.open_during(|| options.open())?;
    let (mut run, exclusions) = opened?;
    run.allow_partial_cells();
    let mut stream = options.input.stream(&mut run, options.common.backend.readers())?;
    if run.may_relabel() {
        // Such a file may be a collection of unrelated structures, each of which states its own box.
        stream.allow_mixed_cells();
    }
    let boundary = periodicity::boundary_of(stream.first(), options.periodic)?;

    let mut members = Members::new("--select", &selection, &run)?;
    let (archive, is_shared) = (archive.map(Mutex::new), sharing::is_shared(&backend));
    let destination =
        |archive| if is_shared { Destination::Outcome(&options.quantities) } else { Destination::Archive(archive) };
    let mut passes = backend.on_each(|device| {
        let (list, destination) = (device.plan_neighbors(&settings)?, archive.as_ref().map(destination));
        Ok(Pass {
            list,
            run: &run,
            members: members.clone(),
            exclusions: &exclusions,
            axes: options.periodic,
            destination,
        })
    })?;
    let (mut records, mut builds) = (Vec::new(), 0);
    let collect = |outcome: Outcome| {
        members.count(outcome.record.atoms);
        builds += outcome.builds;
        records.push(outcome.record);
        archive
            .iter()
            .try_for_each(|archive| archive.lock().unwrap_or_else(PoisonError::into_inner).add_encoded(&outcome.arrays))
    };
    let Some(done) = sharing::share(stream, &backend, &mut passes, collect)? else { return Ok(()) };
    drop(passes);
    members.finish(done.frames)?;
    let mut archive = archive.map(|archive| archive.into_inner().unwrap_or_else(PoisonError::into_inner));
    if let Some(archive) = &mut archive {
        paths.iter().try_for_each(|path| outputs.stage(path, |file| archive.write(file, &records)))?;
    }

    let other = records.iter().find(|record| record.periodic != boundary.periodic());
    if let Some(other) = other {
        let frames = format!("frames {} and {}", records[0].frame, other.frame);
        console::notice(format_args!("{frames} differ in what repeats; each is searched as its file states it"));
    }
    let mut used = json!({
        "cutoff": options.cutoff,
        "full": options.full,
        "select": selection.to_string(),
        "periodic": other.is_none().then(|| boundary.periodic()),
        "exclusions": options.exclusions,
        "skin": options.skin,
        "quantities": archive.map(|_| options.quantities.to_string()),
    });
    options.input.record(&mut used, None);
    used["cell"] = json!(periodicity::vectors_if_any(&boundary));
    let mut report = Report::new(&backend, used);
    report.describe_run(run.atoms().len(), records.len());
    report.json["builds"] = json!(builds);
    report.labelled("Periodic", other.map_or_else(|| periodicity::describe(&boundary), |_| "varies by frame".into()));
    report.labelled("Atoms", selection.to_string());
    let kind = if options.full { "full" } else { "half" };
    let without = if options.exclusions { ", without the topology's exclusions" } else { "" };
    report.labelled("Settings", format!("a {kind} list within {} Å{without}", options.cutoff));
    report.labelled("Backend", backend.describe());
    record::add_to(&mut report, records, options.full);
    outputs.deliver(&report)
}
