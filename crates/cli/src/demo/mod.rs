//! `molkern demo`.

mod droplet;

use anyhow::Result;
use molkern::demo::SaltWater;
use molkern::{Device, Evaluation, RdfBins, RdfPairs, Want};
use serde_json::json;

use crate::bench::Workload;
use crate::console::with_commas;
use crate::energy::record::{self, Record};
use crate::input::Input;
use crate::rdf::curve::{Curve, Side};
use crate::rdf::features::Features;
use crate::rdf::table;
use crate::report::Report;
use crate::{Common, output, parse, room, settings};

const TIMING_SECONDS: f64 = 0.2;
const TIGHT_TOLERANCE: f64 = 1e-5;
/// The RDF reaches 8 Å in bins of 0.125 Å, so that its sketch fits a terminal.
const RDF_REACH: f64 = 8.0;
const RDF_BINS: usize = 64;
/// The bin that ends at 3.5 Å, where water's first shell is usually taken to end.
const SHELL_BIN: usize = 27;
const SKETCH_LINES: usize = 6;

const OUTPUTS: &str = "\
Outputs, by the extension of -o:
  .png         the picture of a droplet's surface, in place of molkern-demo.png
  .svg .xvg    the RDF
  .csv         the energies
  .json        all results and settings";

#[derive(clap::Args)]
#[command(after_help = OUTPUTS)]
pub struct Options {
    /// The least number of atoms, such as 5000, 96k or 1M
    #[arg(long, value_name = "N", default_value = "12k", value_parser = parse::atom_count)]
    atoms: usize,
    #[command(flatten)]
    common: Common,
}

pub fn run(options: &Options) -> Result<()> {
    let mut outputs = options.common.output.check_with(&[], &[output::PLOTS, &["png"]].concat())?;
    let backend = options.common.backend.open_one()?;
    let system = room::salt_water(options.atoms)?;
    let (atoms, waters) = (system.positions.len(), system.waters.len());
    let oxygens = oxygen_rdf(backend.device(), &system)?;
    let input = Input::from(system);
    let (frame, settings) = (&input.first, input.defaults.precision(backend.precision.into()));
    let cell = frame.cell.as_ref();
    let compute = |settings| {
        backend.device().plan_energy(&input.topology, cell, &settings)?.compute(&frame.positions, cell, Want::ENERGY)
    };

    let evaluation = compute(settings)?;
    let force_error = force_difference(&evaluation, &compute(settings.ewald_tolerance(TIGHT_TOLERANCE).order(6))?);
    let mut workload = Workload::new(backend.device(), &input, &settings)?;
    let micros = workload.time_whole(TIMING_SECONDS)?;

    let resolved = workload.settings();
    let mut report = Report::new(&backend, settings::Options::default().to_json(resolved));
    let (waters, ion_pairs) = (with_commas(waters), with_commas((atoms - 3 * waters) / 2));
    report.line(format!("Salt water at 300 K: {waters} TIP3P molecules and {ion_pairs} NaCl\n"));
    report.describe(&input, resolved);
    report.labelled("Backend", backend.describe());
    report.json["atoms"] = json!(atoms);
    record::add_to(&mut report, vec![Record::new(frame.index, frame.cell, resolved, &evaluation)?]);
    report.json["force_error"] = json!(force_error);
    report.json["micros"] = json!(micros);
    report.line("");
    report.labelled(
        "Accuracy",
        format!("forces are within {force_error:.1e} (relative RMS) of a much tighter Ewald sum"),
    );
    let rate = atoms as f64 / micros;
    report.labelled("Speed", format!("{:.3} ms for all forces, or {rate:.2} million atoms a second", micros / 1e3));
    add_structure(&mut report, oxygens);
    droplet::add_to(&mut report, &mut outputs, &backend)?;
    report.line("\nNext, try `molkern demo --atoms 96k -o rdf.svg`, `molkern bench`, or your own files:");
    report.line("  molkern energy system.prmtop system.rst7\n  molkern rdf system.gro run.xtc --a 'name OW'");
    report.line("  molkern surface protein.cif -o protein.glb -o protein.png");
    outputs.deliver(&report)
}

fn oxygen_rdf(device: &Device, system: &SaltWater) -> molkern::Result<Curve> {
    let oxygens: Vec<_> = system.waters.iter().map(|water| water[0]).collect();
    let mut rdf = device.plan_rdf(&RdfBins::new(0.0, RDF_REACH, RDF_BINS)?)?;
    rdf.add(&system.positions, Some(&system.cell), &RdfPairs::new(&oxygens, &oxygens)?)?;
    let side = Side { text: "water and element O".into(), atoms: oxygens.len() as f64 };
    Curve::new(side.clone(), side, &rdf.result()?, true)
}

fn add_structure(report: &mut Report, oxygens: Curve) {
    let peak =
        Features::of(&oxygens).peak.map(|peak| format!("peaks with {}; ", table::describe_point(&oxygens, peak)));
    let shell = table::describe_shell(&oxygens, SHELL_BIN);
    report.line("");
    report.labelled("O–O RDF", peak.unwrap_or_default() + &shell);
    table::add_sketch(report, &oxygens, SKETCH_LINES);
    report.add_curves(vec![oxygens]);
}

fn force_difference(evaluation: &Evaluation, reference: &Evaluation) -> f64 {
    let (forces, reference) = (evaluation.forces.as_flattened(), reference.forces.as_flattened());
    let squared_error: f64 = forces.iter().zip(reference).map(|(force, exact)| (force - exact).powi(2)).sum();
    (squared_error / reference.iter().map(|exact| exact * exact).sum::<f64>()).sqrt()
}
