//! `molkern rdf`.

pub mod bins;
mod count;
pub mod curve;
pub mod features;
mod pairing;
mod pass;
pub mod plot;
pub mod table;

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use crate::console::{self, counted};
use crate::report::Report;
use crate::{Common, input, output};
use curve::Curve;
use pairing::Exclude;

const EXAMPLES: &str = "\
Outputs, by the extension of -o:
  .csv     g(r), coordination numbers and counts
  .xvg     g(r), for Grace
  .svg     a plot
  .json    all results and settings

Examples:
  molkern rdf system.gro run.xtc --a 'name OW' --b 'name NA' -o rdf.csv \\
      -o rdf.svg
  molkern rdf system.psf run.dcd --a 'name SOD' --b 'name OH2' \\
      --b 'name CLA' --frames 100:

Selections:
  name OW HW*    resname SOL    resid 1 to 20    index 0:99    type, element, chain, segid
  protein    backbone    nucleic    water    ion    hydrogen    noh    all
  not A    A and (B or C)    water and within 3.5 of protein    same residue as A";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// Trajectories, and a topology or structure file that names their atoms; in any order, compressed or not
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    #[command(flatten)]
    atoms: pairing::Options,
    #[command(flatten)]
    bins: bins::Options,
    #[command(flatten)]
    input: input::Options,
    #[command(flatten)]
    common: Common,
}

pub fn run(options: &Options) -> Result<()> {
    let (pairing, exclude) = (options.atoms.pairing()?, options.atoms.exclude);
    let outputs = options.common.output.check_with(&options.files, output::PLOTS)?;
    let (backend, run) = options.common.backend.open_during(|| molkern::io::open(&options.files))?;
    let mut run = run?;
    let stream = options.input.stream(&mut run, options.common.backend.readers())?;
    let cell = stream.first().cell;
    let bins = options.bins.bins(cell.as_ref())?;
    pairing.check_size(&bins)?;
    let task = count::task(&run, &pairing, exclude, &bins)?;
    if cell.is_none() {
        console::notice(
            "there is no cell, and g(r) needs a volume, so only counts and coordination numbers are given; \
             --cell a,b,c supplies a cell",
        );
    }
    let Some(curves) = count::curves(stream, &backend, &task, &bins)? else { return Ok(()) };

    let first = &curves[0];
    if curves.iter().all(|curve| curve.counts.iter().all(|&count| count == 0)) {
        console::notice(format_args!(
            "no pair lies between {} and {} Å (the unit is Å, not nm)",
            first.r_min(),
            first.r_max()
        ));
    }
    let mut used = json!({
        "a": curves.iter().map(|curve| &curve.a.text).collect::<Vec<_>>(),
        "b": curves.iter().map(|curve| &curve.b.text).collect::<Vec<_>>(),
        "exclude": exclude.map(Exclude::name),
        "r_min": first.r_min(),
        "r_max": first.r_max(),
        "bins": first.bins(),
        "bin_width": first.bin_width(),
    });
    options.input.record(&mut used, cell);
    let mut report = Report::new(&backend, used);
    report.describe_run(run.atoms().len(), first.frames);
    report.describe_cell(cell.as_ref());
    report.labelled("Settings", describe(first, exclude));
    report.labelled("Backend", backend.describe());
    table::add_to(&mut report, &curves);
    report.add_curves(curves);
    outputs.deliver(&report)
}

fn describe(curve: &Curve, exclude: Option<Exclude>) -> String {
    let bins = format!("{} from {} to {} Å", counted(curve.bins(), "bin"), curve.r_min(), curve.r_max());
    let pairs = exclude
        .map_or("pairs within a molecule count".into(), |kind| format!("pairs within a {} are left out", kind.name()));
    format!("{bins}; {pairs}")
}
