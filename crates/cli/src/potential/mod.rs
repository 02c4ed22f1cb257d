//! `molkern potential`.

mod average;
mod placement;
pub mod quantity;

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use molkern::io::{Frame, GridFormat, ResidueKind, Run, Selection};
use molkern::{AffineGrid, Device, Error, Potential};
use molkern_core::lattice::check_positions;
use molkern_core::vector::norm;
use serde_json::json;

use crate::console::{self, counted};
use crate::members::{self, Members};
use crate::report::{Report, rounded_charge};
use crate::settings::describe_grid;
use crate::{Common, input, output, room, usage};
use average::{Average, Sources};
use quantity::rounded;

const EXTENSIONS: [&str; 4] = ["dx", "mrc", "ccp4", "map"];

const EXAMPLES: &str = "\
Outputs, by the extension of -o:
  .dx .mrc .ccp4 .map    the potential
  .csv                   its range
  .json                  its range, its grid and all settings

Examples:
  molkern potential system.psf run.dcd -o potential.dx
  molkern potential system.prmtop run.nc --select protein --units kT/e \\
      --temperature 310 -o protein.mrc
  molkern potential protein.pqr --units V -o protein.dx";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// A PQR file, or a prmtop or a PSF with coordinates or trajectories; in any order, compressed or not
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// The atoms whose charges count, such as "not water"
    #[arg(long, value_name = "SELECTION", default_value = "all", help_heading = "Atoms")]
    select: String,
    #[command(flatten)]
    quantity: quantity::Options,
    #[command(flatten)]
    placement: placement::Options,
    #[command(flatten)]
    input: input::Options,
    #[command(flatten)]
    common: Common,
}

pub fn run(options: &Options) -> Result<()> {
    let Options { files, quantity, placement, common, .. } = options;
    let selection = members::parse("--select", &options.select)?;
    let settings = placement.apply(quantity.settings(common.backend.precision().into())?, quantity.alpha())?;
    let mut outputs = common.output.check_with(files, &EXTENSIONS)?;
    let format_of = |path: &PathBuf| Some((path.clone(), GridFormat::from_extension(&output::extension(path))?));
    let maps: Vec<_> = outputs.own.iter().filter_map(format_of).collect();
    let (backend, run) = common.backend.open_during(|| molkern::io::open(files))?;
    let mut run = run?;
    let dropped_cell = options.input.dropped_cell(&run);
    let stream = options.input.stream(&mut run, common.backend.readers())?;
    let (charges, members) = (quantity::charges_of(&run)?, Members::new("--select", &selection, &run)?);

    let (first, cell) = (stream.first(), stream.first().cell);
    let surrounded = atoms_to_surround(&selection, &run, first)?;
    let is_wet = surrounded.iter().any(|&atom| run.atoms()[atom].residue_kind == ResidueKind::Water);
    if cell.is_none() && dropped_cell.is_none() && is_wet {
        console::notice("there is water but no cell, so the system has no images; --cell supplies one");
    }
    let mut around: Vec<_> = surrounded.into_iter().map(|atom| first.positions[atom]).collect();
    let cubic = placement.cubic_grid(&around, cell)?;
    around.extend(
        cubic.iter().filter(|_| cell.is_none()).flat_map(|grid| [0, grid.points() - 1].map(|at| grid.position(at))),
    );
    let plan = |device: &Device| device.plan_potential(charges, &around, cell.as_ref(), &settings);
    let plans = backend.on_each(|device| plan(device).map_err(|error| blame(error, &run, first)))?;
    let planned = cubic.unwrap_or(plans[0].grid());
    check_room(&plans[0], planned.points())?;
    check_formats(&maps, &planned)?;
    let (mesh, sources) = (*plans[0].mesh(), Sources { run: &run, charges, members, dropped_cell });
    let Some(average) = average::over(stream, &backend, plans, sources)? else { return Ok(()) };

    let grid = cubic.unwrap_or(average.map.grid());
    let mut values = if cubic.is_some() { placement::sample(&average.map, &grid)? } else { average.map.values()? };
    let scale = quantity.scale();
    values.iter_mut().for_each(|value| *value = (scale * f64::from(*value)) as f32);
    let title = format!("molkern electrostatic potential in {}", quantity.unit());
    for (path, format) in &maps {
        outputs.stage(path, |file| Ok(format.write_titled(grid, &values, &title, file)?))?;
    }

    let mut used = json!({"select": selection.to_string(), "pme_grid": mesh.grid, "order": mesh.order});
    quantity.record(&mut used);
    placement.record(&mut used, cell.is_some());
    options.input.record(&mut used, cell);
    let mut report = Report::new(&backend, used);
    describe_input(&mut report, &run, &selection, &average);
    let boundary =
        if cell.is_some() { "periodic, with a mean of zero over the cell" } else { "open, and zero far away" };
    report.labelled("Settings", format!("α {} per Å; {boundary}", quantity.alpha()));
    report.labelled("Backend", backend.describe());
    describe_map(&mut report, &grid, &values, &quantity.unit());
    for (index, (path, _)) in maps.iter().enumerate() {
        report.labelled(if index == 0 { "Wrote" } else { "" }, path.display().to_string());
    }
    outputs.deliver(&report)
}

/// The selected atoms of the first frame, or all if later frames may select others.
fn atoms_to_surround(selection: &Selection, run: &Run, first: &Frame) -> Result<Vec<usize>> {
    check_positions(&first.positions).map_err(|error| input::locate(run.atoms(), first.index, error))?;
    if selection.is_dynamic() {
        return Ok((0..first.positions.len()).collect());
    }
    let selected = selection.resolve(run.atoms()).and_then(|selector| selector.select(&first.positions, None));
    selected.context("--select")
}

/// A grid that is too large is wrong usage, and a bad charge is not.
fn blame(error: Error, run: &Run, first: &Frame) -> anyhow::Error {
    match error {
        Error::Invalid { .. } => usage(error),
        Error::OutOfMemory { .. } => anyhow!("{error}; a wider --spacing or a smaller --alpha takes less"),
        _ => input::locate(run.atoms(), first.index, error),
    }
}

/// Fails unless a sum on the plan's mesh and its mean would fit in memory, with this many values of the result.
pub fn check_room(plan: &Potential, values: usize) -> Result<()> {
    let mesh = plan.mesh().grid;
    let bytes = 2 * size_of::<f64>() * mesh.iter().product::<usize>() + size_of::<f32>() * values;
    let (values, mesh) = (counted(values, "point"), describe_grid(mesh));
    room::check(bytes as f64, format_args!("the potential at {values} (--spacing) from a mesh of {mesh} (--alpha)"))
}

/// Fails before the frames are read.
fn check_formats(maps: &[(PathBuf, GridFormat)], grid: &AffineGrid) -> Result<()> {
    for (path, format) in maps {
        format.check(grid).map_err(|error| anyhow!("{}: {error}; use --cubic, or a .dx file", path.display()))?;
    }
    if maps.is_empty() {
        console::notice("no map is written; -o FILE.dx or -o FILE.mrc writes one");
    } else if placement::is_skewed(grid) {
        console::notice(
            "the grid follows the cell's vectors, which are not along x, y and z; some programs misplace or refuse such \
             a grid, as GridDataFormats does, and --cubic writes one that all can read",
        );
    }
    Ok(())
}

fn describe_input(report: &mut Report, run: &Run, selection: &Selection, average: &Average) {
    let Average { map, selected, net_charge } = average;
    report.describe_run(run.atoms().len(), map.frames());
    report.json["selected_atoms"] = json!(selected);
    report.json["net_charge"] = json!(net_charge);
    report.json["cell"] = json!(map.cell().map(|cell| cell.vectors()));
    let (count, charge) = (counted(selected.round() as usize, "atom"), rounded_charge(*net_charge));
    let on_average = if selection.is_dynamic() && map.frames() > 1 { " on average" } else { "" };
    report.labelled("Charges", format!("{selection}: {count} and a net charge of {charge} e{on_average}"));
    report.describe_cell(map.cell().as_ref());
}

fn describe_map(report: &mut Report, grid: &AffineGrid, values: &[f32], unit: &str) {
    let wide = || values.iter().map(|&value| f64::from(value));
    let (least, greatest) = (wide().fold(f64::INFINITY, f64::min), wide().fold(f64::NEG_INFINITY, f64::max));
    let mean = wide().sum::<f64>() / values.len() as f64;
    report.json["grid"] = json!(grid.shape());
    report.json["origin"] = json!(grid.origin());
    report.json["steps"] = json!(grid.steps());
    for (key, value) in [("minimum", least), ("maximum", greatest), ("mean", mean)] {
        report.json[key] = json!(value);
    }
    report.rows.push(json!({"minimum": least, "maximum": greatest, "mean": mean, "units": unit}));
    let ([na, nb, nc], [a, b, c], [x, y, z]) = (grid.shape(), grid.steps().map(norm), grid.origin());
    report.line("");
    let steps = format!("{a:.3} × {b:.3} × {c:.3} Å apart");
    report.labelled("Grid", format!("{na} × {nb} × {nc} points, {steps}, from ({x:.3}, {y:.3}, {z:.3})"));
    report.labelled("Potential", format!("from {} to {} {unit}", rounded(least, 4), rounded(greatest, 4)));
}
