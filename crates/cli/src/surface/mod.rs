//! `molkern surface`.

pub mod cautions;
pub mod coloring;
mod electrostatics;
mod files;
mod formats;
mod pass;
mod radii;
pub mod record;
mod series;
pub mod settings;

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, bail};
use molkern::io::{Atom, ResidueKind, Run, Selection};
use molkern::{Device, Surface};
use serde_json::json;

use crate::console::{self, counted};
use crate::members::{self, Members};
use crate::report::Report;
use crate::{Common, input, picture};
use electrostatics::Shader;
use files::Files;
use formats::Formats;
use pass::Task;

const EXAMPLES: &str = "\
Outputs, by the extension of -o:
  .glb .ply .obj .stl    the mesh, in Å
  .dx .mrc .ccp4 .map    the density
  .png                   a shaded picture
  .csv                   each frame's area and volume
  .json                  those figures and all settings
  With several frames, -o run.png writes run_000000.png, run_000001.png and so on.

Examples:
  molkern surface protein.cif -o protein.glb -o protein.png
  molkern surface complex.pdb --select protein --color chain --spacing 0.5 \\
      -o complex.png
  molkern surface protein.pqr --color potential -o protein.png
  molkern surface system.psf run.dcd --select protein --frames ::10 -o areas.csv";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// A structure (PDB, mmCIF, PQR, GRO, XYZ...), or trajectories and a file that names their atoms; in any order, compressed or not
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// The atoms to enclose, such as "protein and chain A" [default: all but water]
    #[arg(long, value_name = "SELECTION", help_heading = "Atoms")]
    select: Option<String>,
    #[command(flatten)]
    radii: radii::Options,
    #[command(flatten)]
    settings: settings::Options,
    #[command(flatten)]
    coloring: coloring::Options,
    #[command(flatten)]
    electrostatics: electrostatics::Options,
    #[command(flatten)]
    picture: picture::Options,
    #[command(flatten)]
    input: input::Options,
    #[command(flatten)]
    common: Common,
    /// Report the time of each stage, which slows a GPU a little
    #[arg(long, hide = true)]
    timings: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let given = options.select.as_deref().map(|text| members::parse("--select", text)).transpose()?;
    let settings = options.settings.settings(options.common.backend.precision().into())?;
    options.coloring.check()?;
    let charged = options.electrostatics.check(options.coloring.is_potential())?;
    let inputs: Vec<_> = options.files.iter().chain(&options.radii.radii_file).cloned().collect();
    let outputs = options.common.output.check_with(&inputs, &formats::EXTENSIONS)?;
    let rules = options.radii.rules()?;
    let (backend, run) = options.common.backend.open_during(|| molkern::io::open(&options.files))?;
    let mut run = run?;
    let mut stream = options.input.stream(&mut run, options.common.backend.readers())?;
    let cell = stream.first().cell;
    let selection = given.map_or_else(|| all_but_water(&run), Ok)?;

    let plan = |devices: &[Device]| {
        let mut surface = Surface::shared(devices, &[], &settings)?;
        surface.set_memory_limit(options.settings.memory_limit);
        surface.set_timed(options.timings);
        Ok(surface)
    };
    let (resolved, names, is_series) = (settings.resolve()?, outputs.own.clone(), stream.has_several()?);
    let (formats, files) =
        (Formats::new(&names, options.picture, is_series), Mutex::new(Files::new(outputs, is_series)?));
    let range = options.coloring.color_range;
    let shader = || Shader::new(&options.electrostatics, &backend, &run, charged.as_ref(), range);
    let shader = options.coloring.is_potential().then(shader).transpose()?;
    let (members, radii) = (Members::new("--select", &selection, &run)?, rules.assign(&run, None)?);
    let painter = options.coloring.painter(&run)?;
    let mut task = Task { run: &run, members, rules: &rules, radii: &radii, painter, shader, formats };
    let Some((records, stopwatch)) = series::make(stream, &backend, plan, &mut task, &files)? else { return Ok(()) };
    let Task { painter, shader, formats, .. } = task;

    let mut used = json!({"select": selection.to_string()});
    rules.record(&mut used, &run);
    painter.record(&mut used);
    used["potential"] = json!(null);
    shader.iter().for_each(|shader| shader.record(&mut used, &selection));
    options.settings.record(&mut used, &resolved);
    used["picture"] = json!(formats.has_picture().then(|| options.picture.to_json()));
    options.input.record(&mut used, cell);
    let mut report = Report::new(&backend, used);
    report.describe_run(run.atoms().len(), records.len());
    report.labelled("Atoms", format!("{selection}; {}", rules.describe(&run)));
    report.labelled("Settings", settings::describe(&resolved));
    if let Some(legend) = painter.legend().or_else(|| shader.as_ref()?.legend()).filter(|_| formats.shows_colors()) {
        report.labelled("Colours", legend);
    }
    report.labelled("Backend", backend.describe());
    let frames = records.len();
    record::add_to(&mut report, records);
    if options.timings {
        stopwatch.add_to(&mut report, frames);
    }
    files.into_inner().unwrap_or_else(PoisonError::into_inner).deliver(report)
}

/// `not water` would be refused by files that name no residues, and bring a notice from those that have no water.
fn all_but_water(run: &Run) -> Result<Selection> {
    let is_water = |atom: &Atom| atom.residue_kind == ResidueKind::Water;
    let has_water = run.atoms().iter().any(is_water);
    if has_water && run.atoms().iter().all(is_water) {
        bail!("every atom is water, which is left out by default; `--select water` takes it");
    }
    if run.atoms().iter().all(|atom| atom.residue_name.is_empty()) {
        console::notice("the files name no residues, so any water is part of the surface; --select chooses atoms");
    }
    let count = |kind| run.atoms().iter().filter(|atom| atom.residue_kind == kind).count();
    let ions = count(ResidueKind::Ion);
    if has_water && ions > 0 && ions + count(ResidueKind::Water) < run.atoms().len() {
        let ions = counted(ions, "ion");
        console::notice(format_args!("the surface includes {ions}; --select \"not (water or ion)\" leaves ions out"));
    }
    Ok(Selection::parse(if has_water { "not water" } else { "all" })?)
}
